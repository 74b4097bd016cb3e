//! CloudWatch and DynamoDB, through `report`.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{moto::Moto, scene::aws_env};
use crate::support::{Exits, Repo, github::FakeGitHub, repo::pull_request};

/// A repository with one result that passed and one that is invalid.
fn measured(project: &str, metrics: Value) -> Repo {
    let repo = Repo::with(&[(".github/bench.yaml", project)]);
    for (id, status) in [("llama-tp-2", "passed"), ("broken", "invalid")] {
        let result = json!({"version": 1, "id": id, "name": "llama", "vars": {"tp": 2}, "status": status, "runner": "a10g",
            "commit": repo.head(), "started": Timestamp::now() - SignedDuration::from_mins(5), "info": {"model": "llama3"},
            "overrides": {"instance-type": "g5.12xlarge"}, "metrics": metrics});
        repo.write(format!("bench-results/{id}/result.json"), result.to_string());
    }
    repo
}

fn serving() -> Value {
    json!([
        {"name": "p50-latency", "unit": "s", "value": 0.25, "case": {"clients": 8}},
        {"name": "throughput", "unit": "tok/s", "value": 1750.5, "case": {"clients": 8}},
    ])
}

fn report(repo: &Repo, url: &str, stores: &str) -> Command {
    let mut command = repo.step("workflow_dispatch", &json!({}), &["report", "--fail-on=never", "--record", stores]);
    command.envs(aws_env(url));
    command
}

impl Moto {
    fn cloudwatch(&self, action: &str, body: &Value) -> Value {
        self.json("monitoring", &format!("GraniteServiceVersion20100801.{action}"), body)
    }

    pub fn series(&self, namespace: &str) -> Vec<Value> {
        let mut request = json!({"Namespace": namespace});
        let mut series = Vec::new();
        loop {
            let page = self.cloudwatch("ListMetrics", &request);
            series.extend(page["Metrics"].as_array().unwrap().clone());
            let Some(next) = page["NextToken"].as_str() else { return series };
            request["NextToken"] = next.into();
        }
    }

    fn latest(&self, series: &Value) -> (f64, String) {
        let (mut request, now) = (series.clone(), Timestamp::now().as_second());
        let window = json!({"StartTime": now - 3600, "EndTime": now, "Period": 3600, "Statistics": ["Average"]});
        request.as_object_mut().unwrap().extend(window.as_object().unwrap().clone());
        let point = &self.cloudwatch("GetMetricStatistics", &request)["Datapoints"][0];
        (point["Average"].as_f64().unwrap(), point["Unit"].as_str().unwrap().to_owned())
    }

    pub fn create_table(&self, name: &str, keys: &[(&str, &str)]) {
        let roles = keys.iter().zip(["HASH", "RANGE"]);
        let table = json!({
            "TableName": name,
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": roles.map(|((key, _), role)| json!({"AttributeName": key, "KeyType": role})).collect::<Value>(),
            "AttributeDefinitions": keys.iter().map(|(key, kind)| json!({"AttributeName": key, "AttributeType": kind})).collect::<Value>(),
        });
        self.json("dynamodb", "DynamoDB_20120810.CreateTable", &table);
    }

    pub fn items(&self, table: &str) -> Vec<Value> {
        self.json("dynamodb", "DynamoDB_20120810.Scan", &json!({"TableName": table}))["Items"]
            .as_array()
            .unwrap()
            .clone()
    }
}

#[test]
#[ignore = "needs moto"]
fn cloudwatch_gets_what_passed_in_legal_units_under_the_names_asked_for() {
    let moto = Moto::start();
    let repo = measured("record: {cloudwatch: {namespace: Bench}}", serving());
    report(&repo, &moto.url, "cloudwatch").exits(0).says("Recorded 2 data points");
    let series = moto.series("Bench");
    let values: Vec<_> = series.iter().map(|series| moto.latest(series)).collect();
    assert_eq!(values, [(0.25, "Seconds".into()), (1750.5, "Count/Second".into())]);
    let dimensions = series[0]["Dimensions"].as_array().unwrap().iter();
    let dimensions: Value = dimensions.map(|each| (each["Name"].as_str().unwrap(), each["Value"].clone())).collect();
    assert_eq!(
        dimensions,
        json!({"Benchmark": "llama-tp-2", "Case": "clients=8", "Runner": "a10g", "InstanceType": "g5.12xlarge", "Branch": "main"})
    );

    let project = "record:
      cloudwatch:
        namespace: Old
        name: lmi_{{ instance_type }}_{{ info.model }}_{{ metric }}
        dimensions: {}
        metrics: '*-latency'
        rename: {p50-latency: p50Latency}
        time-unit: ms";
    report(&measured(project, serving()), &moto.url, "cloudwatch").exits(0);
    let [series] = &moto.series("Old")[..] else { panic!("not one series") };
    assert_eq!(series["MetricName"], "lmi_g5.12xlarge_llama3_p50Latency");
    assert_eq!(moto.latest(series), (250.0, "Milliseconds".into()));

    // More than one request, and large enough to be compressed.
    let many = (0..1200).map(|index| json!({"name": format!("m{index}"), "unit": "B", "value": index})).collect();
    report(&measured("record: {cloudwatch: {namespace: Many}}", many), &moto.url, "cloudwatch").exits(0);
    assert_eq!(moto.series("Many").len(), 1200);
}

#[test]
#[ignore = "needs moto"]
fn dynamodb_gets_one_item_a_result_whatever_the_tables_keys() {
    let moto = Moto::start();
    for (table, keys) in
        [("ById", &[("id", "S")][..]), ("Sorted", &[("pk", "S"), ("sk", "S")]), ("Timed", &[("pk", "S"), ("at", "N")])]
    {
        moto.create_table(table, keys);
        let repo = measured(&format!("record: {{dynamodb: {{table: {table}}}}}"), serving());
        for spelling in ["dynamodb", "table"] {
            report(&repo, &moto.url, spelling).exits(0).says("Recorded 1 item");
        }
        let [item] = &moto.items(table)[..] else { panic!("not one item") };
        assert!(item[keys[0].0]["S"].as_str().unwrap().starts_with("acme/demo#llama-tp-2"), "{item}");
        assert_eq!(item["metrics"]["L"][1]["M"]["value"]["N"], "1750.5");
        assert_eq!(
            (&item["benchmark"]["S"], &item["instance_type"]["S"]),
            (&json!("llama-tp-2"), &json!("g5.12xlarge"))
        );

        report(&measured(&repo.read(".github/bench.yaml"), serving()), &moto.url, "table").exits(0);
        assert_eq!(moto.items(table).len(), 2, "a new measurement is a new item");
    }

    moto.create_table("Large", &[("id", "S")]);
    let large = json!([{"name": "time", "unit": "s", "value": 0.5, "samples": vec![0.123_456_789; 60_000]}]);
    report(&measured("record: {dynamodb: {table: Large}}", large), &moto.url, "table").exits(0).says("lacks: samples");
    assert_eq!(moto.items("Large")[0]["omitted"]["L"][0]["S"], "samples");
}

#[test]
#[ignore = "needs moto"]
fn a_missing_table_stops_neither_cloudwatch_nor_the_comment_and_report_can_run_again() {
    let moto = Moto::start();
    let repo = measured("record: {cloudwatch: {namespace: Bench}, dynamodb: {table: Late}}", serving());
    let github = FakeGitHub::start();
    let report = || {
        let event = pull_request(&repo.head(), &repo.head(), "acme/demo");
        let mut command =
            repo.step("pull_request", &event, &["report", "--fail-on=never", "--record=table,cloudwatch"]);
        command.envs(aws_env(&moto.url)).envs(github.env());
        command
    };
    report().exits(3).says("cannot record to the DynamoDB table Late").says("ResourceNotFoundException");
    assert_eq!((moto.series("Bench").len(), github.comments(1).len()), (2, 1));

    moto.create_table("Late", &[("id", "S")]);
    report().exits(0);
    assert_eq!((moto.items("Late").len(), github.comments(1).len()), (1, 1));
    assert_eq!(moto.latest(&moto.series("Bench")[0]).0, 0.25);
}
