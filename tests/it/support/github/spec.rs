//! Holds requests and replies to GitHub's OpenAPI description, where that is at hand.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

use super::{Reply, Request, exchange::captures, lock};

static DESCRIPTION: LazyLock<Option<Value>> = LazyLock::new(|| {
    let bytes = std::fs::read("../shared/github/openapi.json").ok()?;
    Some(serde_json::from_slice(&bytes).unwrap())
});

/// Any route may answer with these, though few say so.
const ANYWHERE: [u16; 3] = [401, 403, 404];

/// GitHub documents it, but the excerpt of the description may lack it.
const ANNOTATIONS: &str = "/repos/{owner}/{repo}/check-runs/{id}/annotations";

pub fn is_present() -> bool {
    DESCRIPTION.is_some()
}

/// Fills in the required fields that `reply` left out, and lists what contradicts the description.
pub fn check(request: &Request, reply: &mut Reply) -> Vec<String> {
    let Some(description) = &*DESCRIPTION else { return Vec::new() };
    let operations = description["paths"].as_object().unwrap().iter().filter_map(|(pattern, methods)| {
        Some((captures(pattern, &request.path)?.len(), methods.get(request.method.to_lowercase())?))
    });
    let Some((_, operation)) = operations.min_by_key(|(params, _)| *params) else {
        return Vec::from_iter(captures(ANNOTATIONS, &request.path).is_none().then(|| "there is no such route".into()));
    };
    let mut violations = Vec::new();

    let parameters: Vec<_> = items(&operation["parameters"]).map(resolved).collect();
    for (name, text) in &request.query {
        match parameters.iter().find(|parameter| parameter["in"] == "query" && parameter["name"] == *name) {
            Some(parameter) => {
                let number = text.parse::<i64>().ok().filter(|_| parameter["schema"]["type"] == "integer");
                violations
                    .extend(Schema::of(&parameter["schema"]).errors(name, &number.map_or(json!(text), Value::from)));
            }
            None => violations.push(format!("there is no query parameter `{name}`")),
        }
    }

    match (json_schema(&operation["requestBody"]), &request.body) {
        (_, Value::Null) if operation["requestBody"]["required"] != true => {}
        (Some(schema), body) => violations.extend(schema.errors("request", body)),
        (None, _) => violations.push("it takes no body".to_owned()),
    }

    match operation["responses"].get(reply.status.to_string()).map(json_schema) {
        Some(Some(schema)) => {
            complete(&schema.plain, &mut reply.body);
            violations.extend(schema.errors("reply", &reply.body));
        }
        None if !ANYWHERE.contains(&reply.status) => violations.push(format!("it never answers {}", reply.status)),
        _ => {}
    }
    violations
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn resolved(node: &'static Value) -> &'static Value {
    let target = node["$ref"].as_str().and_then(|reference| DESCRIPTION.as_ref()?.pointer(&reference[1..]));
    target.map_or(node, resolved)
}

fn json_schema(body: &'static Value) -> Option<Arc<Schema>> {
    resolved(body)["content"]["application/json"].get("schema").map(Schema::of)
}

struct Schema {
    plain: Value,
    validator: Validator,
}

impl Schema {
    fn of(node: &'static Value) -> Arc<Self> {
        static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Schema>>>> = LazyLock::new(Mutex::default);
        let compile = || {
            let plain = plain(node);
            let options = jsonschema::options().with_draft(Draft::Draft7).should_validate_formats(false);
            Arc::new(Self { validator: options.build(&plain).unwrap(), plain })
        };
        lock(&COMPILED).entry(node.to_string()).or_insert_with(compile).clone()
    }

    fn errors(&self, what: &str, value: &Value) -> Vec<String> {
        let describe =
            |error: jsonschema::ValidationError| format!("{what}{}: {:.300}", error.instance_path(), error.to_string());
        self.validator.iter_errors(value).map(describe).collect()
    }
}

/// An OpenAPI 3.0 schema as JSON Schema without references, in which a field that is not listed is an error.
fn plain(node: &'static Value) -> Value {
    let mut schema = json!({});
    let node = resolved(node);
    for (key, value) in node.as_object().into_iter().flatten() {
        match key.as_str() {
            "type" | "enum" | "required" | "format" | "minItems" | "maxItems" | "maxLength" => {
                schema[key] = value.clone()
            }
            "items" => schema[key] = plain(value),
            "allOf" => items(value).for_each(|part| absorb(&mut schema, plain(part))),
            // The choices overlap once some fields are left out.
            "oneOf" | "anyOf" => schema["anyOf"] = items(value).map(plain).collect(),
            "properties" => {
                schema[key] = value.as_object().unwrap().iter().map(|(name, field)| (name, plain(field))).collect();
                // The description requires a few fields that it does not list, such as a label's `archived_at`.
                for name in items(&node["required"]).filter_map(Value::as_str) {
                    schema[key].as_object_mut().unwrap().entry(name).or_insert(json!({}));
                }
                schema["additionalProperties"] =
                    node.get("additionalProperties").is_some_and(|more| more != false).into();
            }
            _ => {}
        }
    }
    if node["nullable"] == true { json!({"if": {"type": "null"}, "else": schema}) } else { schema }
}

/// Adds `part` to `schema`. Side by side, each would refuse the other's fields.
fn absorb(schema: &mut Value, part: Value) {
    match (schema, part) {
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(key, field)| absorb(fields.entry(key).or_insert(Value::Null), field));
        }
        (Value::Array(list), Value::Array(more)) => list.extend(more),
        (schema, part) => *schema = part,
    }
}

/// Gives `value` the required fields that it lacks.
fn complete(schema: &Value, value: &mut Value) {
    let parts = schema.get("else").into_iter().chain(items(&schema["anyOf"]).take(1));
    parts.for_each(|part| complete(part, value));
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| complete(&schema["items"], item)),
        Value::Object(fields) => {
            for name in items(&schema["required"]).filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| placeholder(&schema["properties"][name]));
            }
            fields.iter_mut().for_each(|(name, field)| complete(&schema["properties"][name], field));
        }
        _ => {}
    }
}

fn placeholder(schema: &Value) -> Value {
    if let Some(part) = items(&schema["anyOf"]).next() {
        return placeholder(part);
    }
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("string") if schema["format"] == "date-time" => json!("2026-01-01T00:00:00Z"),
        Some("string") => json!(""),
        Some("integer" | "number") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => json!({}),
        _ => Value::Null,
    }
}
