//! JSON Schemas for editors, made from the types that read the files.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::{definition::Definition, project::Project};

pub fn benchmark() -> Value {
    of::<Definition>()
}

pub fn project() -> Value {
    of::<Project>()
}

fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(accept_what_the_reader_does));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn accept_what_the_reader_does(schema: &mut Schema) {
    if schema.get("additionalProperties") == Some(&json!(false)) {
        schema.insert("patternProperties".into(), json!({"^(x-|\\$schema$|<<$)": true}));
    }
    let Some(kind) = schema.get("type") else { return };
    let mut kinds = kind.as_array().cloned().unwrap_or_else(|| vec![kind.clone()]);
    // A template may stand for a number or a flag, and a number for text.
    let others: &[&str] = match kinds.first().and_then(Value::as_str) {
        Some("integer" | "boolean") => &["string"],
        Some("string") if schema.get("const").or(schema.get("enum")).or(schema.get("examples")).is_none() => {
            &["number"]
        }
        _ => return,
    };
    for other in others.iter().map(|other| json!(other)) {
        if !kinds.contains(&other) {
            kinds.push(other);
        }
    }
    schema.insert("type".into(), kinds.into());
}
