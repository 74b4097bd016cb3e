//! One DynamoDB item for each result.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use aws_sdk_dynamodb::{
    Client,
    types::{AttributeValue, KeyType, ScalarAttributeType, TableDescription},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::Batch;
use crate::{
    clients::{aws, console},
    config::aws::DynamoDb,
    model::{error::OrServiceError, result::BenchResult},
};

/// DynamoDB's limit of 400 KB on an item, less room for its keys.
const MAX_ITEM_BYTES: usize = 390_000;
/// DynamoDB's limit of 32 levels of nesting, less a margin.
const MAX_DEPTH: usize = 30;

type Item = HashMap<String, AttributeValue>;

/// Writes the results that passed, and returns how many. Writing one again replaces its item.
pub async fn record(settings: &DynamoDb, batch: Batch<'_>) -> Result<usize> {
    if batch.passed().next().is_none() {
        return Ok(0);
    }
    let client = Client::new(&aws::config(settings.region.as_deref()).await?);
    let table = client.describe_table().table_name(&*settings.table).send().await;
    let table = table.map_err(|error| aws::Error::new("dynamodb:DescribeTable", error)).or_service_error()?.table;
    let keys = Keys::of(&table.unwrap_or_else(|| TableDescription::builder().build()))?;
    let write = async |result| {
        let (mut item, omitted) = item(batch, result)?;
        if !omitted.is_empty() {
            let omitted = omitted.join(", ");
            console::warning(format!("{} is too large for DynamoDB, so its item lacks: {omitted}", result.title()));
        }
        item.extend(keys.values(batch.repository, result));
        let written = client.put_item().table_name(&*settings.table).set_item(Some(item)).send().await;
        written.map_err(|error| aws::Error::new("dynamodb:PutItem", error)).or_service_error()
    };
    let outcomes: Vec<_> = stream::iter(batch.passed()).map(write).buffered(8).collect().await;
    outcomes.into_iter().try_fold(0, |count, outcome| outcome.map(|_| count + 1))
}

/// The names of a table's keys.
struct Keys {
    partition: String,
    sort: Option<(String, ScalarAttributeType)>,
}

impl Keys {
    fn of(table: &TableDescription) -> Result<Self> {
        let key = |role: KeyType| {
            let name = &table.key_schema().iter().find(|key| key.key_type == role)?.attribute_name;
            let definition = table.attribute_definitions().iter().find(|known| known.attribute_name == *name)?;
            Some((name.clone(), definition.attribute_type.clone()))
        };
        match (key(KeyType::Hash), key(KeyType::Range)) {
            (
                Some((partition, ScalarAttributeType::S)),
                sort @ (None | Some((_, ScalarAttributeType::S | ScalarAttributeType::N))),
            ) => Ok(Self { partition, sort }),
            _ => bail!(
                "the keys of the DynamoDB table do not fit; use one whose partition key is a string, and whose sort key, if any, is a string or a number"
            ),
        }
    }

    /// Returns the item's keys. They depend on the result alone, so that a repeated report makes no second item.
    fn values(&self, repository: &str, result: &BenchResult) -> Item {
        let benchmark = format!("{repository}#{}", result.id);
        let workflow = result.workflow.unwrap_or_default();
        let run_key = format!("{:.3}#{}.{}", result.started, workflow.run, workflow.attempt);
        let Some((sort, kind)) = &self.sort else {
            return [(self.partition.clone(), AttributeValue::S(format!("{benchmark}#{run_key}")))].into();
        };
        let run_key = match kind {
            ScalarAttributeType::N => AttributeValue::N(result.started.as_millisecond().to_string()),
            _ => AttributeValue::S(run_key),
        };
        [(self.partition.clone(), AttributeValue::S(benchmark)), (sort.clone(), run_key)].into()
    }
}

/// Returns the result as in `result.json`, and the names of the parts that were dropped to make it fit.
fn item(batch: Batch<'_>, result: &BenchResult) -> Result<(Item, Vec<&'static str>)> {
    type Reduce = fn(&mut BenchResult);
    let mut reductions = <[(&str, Reduce); 5]>::into_iter([
        ("samples", |result| result.metrics.iter_mut().for_each(|metric| metric.samples.clear())),
        ("report", |result| result.report = None),
        ("metrics that do not gate", |result| result.metrics.retain(|metric| metric.gate)),
        ("info", |result| result.info.clear()),
        ("metrics", |result| result.metrics.clear()),
    ]);
    let (mut kept, mut omitted) = (result.clone(), Vec::new());
    kept.metrics.iter_mut().for_each(|metric| metric.trend.clear());
    loop {
        let mut json = serde_json::to_value(&kept)?;
        // A table's key is often named `id`, and then takes that field's place.
        json["benchmark"] = json!(result.id);
        json["repository"] = json!(batch.repository);
        if let Some(instance_type) = batch.instance_type(result) {
            json["instance_type"] = json!(instance_type);
        }
        if !omitted.is_empty() {
            json["omitted"] = json!(omitted);
        }
        if let AttributeValue::M(item) = attribute(&json, 0)
            && bytes_of_map(&item) <= MAX_ITEM_BYTES
        {
            return Ok((item, omitted));
        }
        let before = kept.clone();
        let reduce = reductions.find(|(_, reduce)| {
            reduce(&mut kept);
            kept != before
        });
        ensure!(reduce.is_some(), "{} does not fit DynamoDB's 400 KB even without its metrics", result.id);
        omitted.extend(reduce.map(|(what, _)| what));
    }
}

fn attribute(value: &Value, depth: usize) -> AttributeValue {
    let is_legal = |number: f64| number == 0.0 || (1e-130..1e126).contains(&number.abs());
    match value {
        Value::Null => AttributeValue::Null(true),
        Value::Bool(flag) => AttributeValue::Bool(*flag),
        Value::String(text) => AttributeValue::S(text.clone()),
        Value::Number(number) if number.as_f64().is_some_and(is_legal) => AttributeValue::N(number.to_string()),
        Value::Array(items) if depth < MAX_DEPTH => {
            AttributeValue::L(items.iter().map(|item| attribute(item, depth + 1)).collect())
        }
        Value::Object(fields) if depth < MAX_DEPTH && !fields.contains_key("") => {
            AttributeValue::M(fields.iter().map(|(name, field)| (name.clone(), attribute(field, depth + 1))).collect())
        }
        // DynamoDB has no way to hold it but as JSON text.
        _ => AttributeValue::S(value.to_string()),
    }
}

/// Returns an upper bound for what DynamoDB counts.
fn bytes(value: &AttributeValue) -> usize {
    match value {
        AttributeValue::S(text) => text.len(),
        AttributeValue::N(digits) => digits.len() + 2,
        AttributeValue::L(items) => 3 + items.iter().map(|item| 1 + bytes(item)).sum::<usize>(),
        AttributeValue::M(fields) => bytes_of_map(fields),
        _ => 1,
    }
}

fn bytes_of_map(fields: &Item) -> usize {
    3 + fields.iter().map(|(name, field)| 1 + name.len() + bytes(field)).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::metric::Metric;

    #[test]
    fn a_large_result_sheds_detail_before_any_value() {
        let metric = Metric { samples: vec![0.123_456_789; 50_000], ..Metric::new("time", 0.5, "s") };
        let result = BenchResult { metrics: vec![metric], ..BenchResult::default() };
        let (item, omitted) = item(Batch::default(), &result).unwrap();
        assert_eq!(omitted, ["samples"]);
        assert_eq!(item["metrics"].as_l().unwrap()[0].as_m().unwrap()["value"], AttributeValue::N("0.5".into()));
    }

    #[test]
    fn only_what_was_there_is_said_to_be_omitted() {
        let result = BenchResult { info: [("log".into(), json!("x".repeat(500_000)))].into(), ..Default::default() };
        assert_eq!(item(Batch::default(), &result).unwrap().1, ["info"]);
    }

    #[test]
    fn what_dynamodb_would_refuse_becomes_text() {
        assert_eq!(attribute(&json!(1e-200), 0), AttributeValue::S("1e-200".into()));
        assert_eq!(attribute(&json!(f64::NAN), 0), AttributeValue::Null(true));
        assert_eq!(attribute(&json!([1]), MAX_DEPTH), AttributeValue::S("[1]".into()));
    }
}
