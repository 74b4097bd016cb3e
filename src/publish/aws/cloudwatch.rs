//! One CloudWatch data point for each metric of each result.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use aws_sdk_cloudwatch::{
    Client,
    primitives::DateTime,
    types::{Dimension, MetricDatum, StandardUnit},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::Batch;
use crate::{
    clients::{aws, console},
    config::{
        aws::{CloudWatch, TimeUnit},
        patterns::Matcher,
    },
    model::{error::OrServiceError, metric::Metric, result::BenchResult, text, vars},
};

/// CloudWatch's limit on one `PutMetricData`.
const MAX_POINTS: usize = 1000;
/// CloudWatch's limit of 1 MB on a request, less a margin.
const MAX_REQUEST_BYTES: usize = 900_000;
/// CloudWatch's limit on one metric.
const MAX_DIMENSIONS: usize = 30;
/// CloudWatch takes points up to two weeks old; the hour less is our margin for sending them.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(14 * 24 - 1);
/// CloudWatch's limit on a time in the future.
const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(2);

/// CloudWatch takes values up to two to this power.
const MAX_EXPONENT: i32 = 360;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Series {
    name: String,
    dimensions: Vec<(String, String)>,
}

#[derive(Debug)]
struct Point {
    series: Series,
    value: f64,
    unit: StandardUnit,
    time: Timestamp,
}

/// Sends the metrics of the results that passed, and returns how many.
pub async fn record(settings: &CloudWatch, batch: Batch<'_>) -> Result<usize> {
    let (points, left_out) = points(settings, batch, Timestamp::now())?;
    left_out.iter().for_each(|what| console::warning(format!("CloudWatch does not take {what}")));
    if points.is_empty() {
        return Ok(0);
    }
    let client = Client::new(&aws::config(settings.region.as_deref()).await?);
    for request in requests(&points) {
        let data = request.iter().map(Point::datum).collect();
        let sent = client.put_metric_data().namespace(&*settings.namespace).set_metric_data(Some(data)).send().await;
        sent.map_err(|error| aws::Error::new("cloudwatch:PutMetricData", error)).or_service_error()?;
    }
    Ok(points.len())
}

/// Returns the points to send, and what had to be left out.
fn points(settings: &CloudWatch, batch: Batch<'_>, now: Timestamp) -> Result<(Vec<Point>, Vec<String>)> {
    let wanted = Matcher::new(&settings.metrics);
    let is_wanted = |metric: &&Metric| settings.metrics.is_empty() || wanted.matches(&metric.name);
    let (mut points, mut left_out, mut owners) = (Vec::new(), Vec::new(), HashMap::new());
    for result in batch.passed() {
        if !(-MAX_AHEAD..MAX_AGE).contains(&now.duration_since(result.started)) {
            left_out.push(format!("{}, measured at {}: only the last two weeks fit", result.title(), result.started));
            continue;
        }
        for metric in result.metrics.iter().filter(is_wanted) {
            let title = format!("`{}` of {}", metric.title(), result.title());
            let (value, unit) = in_legal_unit(metric, settings.time_unit);
            if value.is_nan() || value.abs() > 2_f64.powi(MAX_EXPONENT) {
                left_out.push(format!("{title}, which is {value:e}"));
                continue;
            }
            let series = Series::of(settings, batch, result, metric)
                .with_context(|| format!("cannot name {title} by the templates of `record.cloudwatch`"))?;
            if let Some(other) = owners.insert(series.clone(), title.clone()) {
                bail!(
                    "{other} and {title} would both be `{}` in CloudWatch, which would average them; tell them apart in `name` or `dimensions`, such as by `{{{{ id }}}}` and `{{{{ case }}}}`",
                    series.name
                );
            }
            points.push(Point { series, value, unit, time: result.started });
        }
    }
    Ok((points, left_out))
}

impl Series {
    fn of(settings: &CloudWatch, batch: Batch<'_>, result: &BenchResult, metric: &Metric) -> Result<Self> {
        let metric_name = settings.rename.get(&metric.name).unwrap_or(&metric.name);
        let values = json!({
            "metric": metric_name,
            "id": result.id,
            "name": result.name,
            "vars": result.vars,
            "case": vars::label(&metric.case),
            "cases": metric.case,
            "info": result.info,
            "runner": result.runner,
            "instance_type": batch.instance_type(result).unwrap_or_default(),
            "image": result.image.as_deref().unwrap_or_default(),
            "branch": result.branch.as_deref().unwrap_or_default(),
        });
        let name = settings.name.as_ref().map_or(Ok(metric_name.clone()), |name| name.render(&values))?;
        ensure!(!name.trim().is_empty(), "its name is empty");
        let dimensions: Vec<(&str, String)> = match &settings.dimensions {
            Some(templates) => templates
                .iter()
                .map(|(name, template)| Ok((&**name, template.render(&values)?)))
                .collect::<Result<_>>()?,
            None => [
                ("Benchmark", "id"),
                ("Case", "case"),
                ("Runner", "runner"),
                ("InstanceType", "instance_type"),
                ("Branch", "branch"),
            ]
            .map(|(name, key)| (name, vars::to_text(&values[key])))
            .into(),
        };
        let filled = dimensions.into_iter().filter(|(_, value)| !value.trim().is_empty());
        let dimensions: Vec<_> = filled.map(|(name, value)| (name.to_owned(), legal_text(&value, 1024))).collect();
        ensure!(dimensions.len() <= MAX_DIMENSIONS, "it has more than {MAX_DIMENSIONS} dimensions; remove some");
        Ok(Self { name: legal_text(&name, 255), dimensions })
    }
}

/// Reduces text to printable ASCII of at most `max_chars` characters. Where that loses something, a hash keeps it
/// distinct.
fn legal_text(original: &str, max_chars: usize) -> String {
    let legal: String =
        original.trim().chars().map(|letter| if matches!(letter, ' '..='~') { letter } else { '_' }).collect();
    if legal == original.trim() && legal.len() <= max_chars {
        return legal;
    }
    format!("{legal:.kept$}-{}", text::short_hash(original, 8), kept = max_chars - 9)
}

fn in_legal_unit(metric: &Metric, time: TimeUnit) -> (f64, StandardUnit) {
    let (factor, unit) = match (metric.unit.as_str(), time) {
        ("s", TimeUnit::S) => (1.0, StandardUnit::Seconds),
        ("s", TimeUnit::Ms) => (1e3, StandardUnit::Milliseconds),
        ("s", TimeUnit::Us) => (1e6, StandardUnit::Microseconds),
        ("B", _) => (1.0, StandardUnit::Bytes),
        ("B/s", _) => (1.0, StandardUnit::BytesSecond),
        ("bit/s", _) => (1.0, StandardUnit::BitsSecond),
        ("op/s" | "req/s" | "tok/s" | "flop/s", _) => (1.0, StandardUnit::CountSecond),
        ("%", _) => (1.0, StandardUnit::Percent),
        _ => (1.0, StandardUnit::None),
    };
    (metric.value * factor, unit)
}

impl Point {
    /// Returns an upper bound for its share of a request.
    fn bytes(&self) -> usize {
        let dimensions = self.series.dimensions.iter().map(|(name, value)| name.len() + value.len() + 32);
        self.series.name.len() + 128 + dimensions.sum::<usize>()
    }

    fn datum(&self) -> MetricDatum {
        let dimensions = self.series.dimensions.iter();
        let dimensions = dimensions.map(|(name, value)| Dimension::builder().name(name).value(value).build());
        dimensions
            .fold(MetricDatum::builder(), |datum, dimension| datum.dimensions(dimension))
            .metric_name(&self.series.name)
            .value(self.value)
            .unit(self.unit.clone())
            .timestamp(DateTime::from_secs(self.time.as_second()))
            .build()
    }
}

fn requests(mut points: &[Point]) -> impl Iterator<Item = &[Point]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = points.iter().take(MAX_POINTS).take_while(|point| {
            bytes += point.bytes();
            bytes <= MAX_REQUEST_BYTES
        });
        points.split_off(..fitting.count().max(1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::verdict::Status;

    fn points_of(mut settings: serde_json::Value, results: &[BenchResult]) -> Result<(Vec<Point>, Vec<String>)> {
        settings["namespace"] = json!("Bench");
        points(&serde_json::from_value(settings).unwrap(), Batch { results, ..Batch::default() }, Timestamp::UNIX_EPOCH)
    }

    fn result(id: &str, metrics: Vec<Metric>) -> BenchResult {
        BenchResult { id: id.into(), metrics, ..BenchResult::default() }
    }

    #[test]
    fn a_template_that_would_mix_two_series_is_refused() {
        let results = ["a", "b"].map(|id| result(id, vec![Metric::new("time", 1.0, "s")]));
        let error = points_of(json!({"dimensions": {}}), &results).unwrap_err();
        assert!(error.to_string().contains("`time` of a and `time` of b would both be `time`"), "{error}");
        assert!(points_of(json!({"dimensions": {}, "name": "{{ id }}_{{ metric }}"}), &results).is_ok());
    }

    #[test]
    fn what_would_spoil_a_whole_request_is_left_out_and_named() {
        let metrics = [f64::NAN, f64::INFINITY, 1e300, 2.0].map(|value| Metric::new(value.to_string(), value, ""));
        let old = BenchResult { started: Timestamp::from_second(-15 * 86_400).unwrap(), ..result("old", vec![]) };
        let broken = BenchResult { status: Status::Invalid, ..result("broken", metrics.to_vec()) };
        let (points, left_out) = points_of(json!({}), &[result("a", metrics.to_vec()), old, broken]).unwrap();
        assert_eq!(points.iter().map(|point| point.value).collect::<Vec<_>>(), [2.0]);
        assert_eq!(left_out.len(), 4);
    }

    #[test]
    fn names_that_lose_letters_stay_distinct() {
        assert_eq!(legal_text("p99 (ms)", 255), "p99 (ms)");
        assert_ne!(legal_text("größe", 255), legal_text("grüße", 255));
        let long = legal_text(&"é".repeat(300), 255);
        assert!(long.is_ascii() && long.len() == 255);
    }

    #[test]
    fn a_request_stays_within_both_limits() {
        let results = [result("a", (0..2500).map(|index| Metric::new(format!("m{index}"), 1.0, "s")).collect())];
        let sizes =
            |settings| requests(&points_of(settings, &results).unwrap().0).map(<[Point]>::len).collect::<Vec<_>>();
        assert_eq!(sizes(json!({})), [1000, 1000, 500]);
        let wide = sizes(json!({"dimensions": {"A": "a".repeat(1000), "B": "b".repeat(1000)}}));
        assert!(wide.iter().all(|points| points * 2000 < 1_000_000) && wide.iter().sum::<usize>() == 2500);
    }
}
