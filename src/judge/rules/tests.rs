use serde_json::{Value, json};

use super::*;

pub fn rules(by_name: Value) -> Rules {
    Rules::new(&serde_json::from_value(by_name).unwrap(), None).unwrap()
}

fn applied(by_name: Value, mut metric: Metric) -> (Metric, Vec<String>) {
    let (rules, metrics) = (rules(by_name), std::slice::from_mut(&mut metric));
    let problems = rules.apply(metrics);
    rules.check_bounds(metrics);
    (metric, problems)
}

#[test]
fn a_name_wins_over_globs_wherever_it_stands() {
    let rules = rules(json!({"sort[1]/a": {"threshold": "1%"}, "*": {"gate": false}, "sort[*]*": {"exact": true}}));
    let mut metrics = ["sort[1]/a", "sort[2]/a", "sort1/a"].map(|name| Metric::new(name, 1.0, "s").headline());
    assert_eq!(rules.apply(&mut metrics), [""; 0]);
    assert_eq!(
        metrics.map(|metric| (metric.gate, metric.threshold.unwrap(), rules.is_exact(&metric))),
        [(true, 0.01, true), (false, 0.05, true), (false, 0.05, false)]
    );
}

#[test]
fn one_case_can_have_its_own_limit() {
    let metric = Metric { case: [("clients".to_owned(), 8.into())].into(), ..Metric::new("ttft", 0.7, "s") };
    let (metric, problems) = applied(json!({"ttft (clients=8)": {"max": "1s"}, "ttft": {"max": "500ms"}}), metric);
    assert_eq!((metric.verdict, problems.len()), (None, 0));
}

#[test]
fn a_limit_gates_and_is_met_by_an_equal_value() {
    let judged = |value| applied(json!({"ttft": {"max": "0.7s"}}), Metric::new("ttft", value, "ms")).0;
    assert_eq!((judged(700.0).gate, judged(700.0).verdict), (true, None));
    assert_eq!(judged(701.0).verdict, Some(Verdict::OutOfBounds));
    assert_eq!(judged(701.0).note.unwrap(), "above the maximum of 700 ms");
}

#[test]
fn a_limit_needs_no_direction() {
    let (metric, problems) = applied(json!({"errors": {"max": "0"}}), Metric::new("errors", 1.0, ""));
    assert_eq!((metric.gate, metric.verdict, problems.len()), (true, Some(Verdict::OutOfBounds), 0));
}

#[test]
fn a_unit_scales_a_bare_number_and_never_one_that_has_it_already() {
    for metric in [Metric::new("wait", 250.0, ""), Metric::new("wait", 250.0, "ms")] {
        let (metric, _) = applied(json!({"wait": {"unit": "ms", "max": "200"}}), metric);
        assert_eq!((metric.value, metric.unit.as_str(), metric.better), (0.25, "s", Some(Better::Lower)));
        assert_eq!(metric.verdict, Some(Verdict::OutOfBounds));
    }
}

#[test]
fn a_rule_that_could_never_fire_makes_the_run_invalid() {
    for (by_name, value, unit, says) in [
        (json!({"tiem": {}}), 1.0, "s", "did you mean `time`?"),
        (json!({"p9*": {"threshold": "1%"}}), 1.0, "s", "it has `time`"),
        (json!({"time": {"gate": true}}), f64::NAN, "s", "`time` is NaN"),
        (json!({"time": {"max": "5 MB"}}), 1.0, "s", "is in B, but its values are in s"),
        (json!({"time": {"max": "500"}}), 1.0, "s", "needs a unit"),
        (json!({"time": {"max": "5s"}}), 1.0, "", "its values have no unit"),
        (json!({"time": {"threshold": "1%"}}), 1.0, "", "`better: lower`"),
    ] {
        let (_, problems) = applied(by_name, Metric::new("time", value, unit));
        assert!(problems.len() == 1 && problems[0].contains(says), "{problems:?}");
    }
}

#[test]
fn rules_that_contradict_themselves_are_refused() {
    let check = |rule| serde_json::from_value::<Rule>(rule).unwrap().check();
    assert!(check(json!({"min": "2s", "max": "500ms"})).unwrap_err().contains("is above `max`"));
    assert!(check(json!({"threshold": "0%"})).unwrap_err().contains("`exact: true`"));
    assert_eq!(check(json!({"threshold": "0%", "exact": true})), Ok(()));
    assert!(Rules::new(&IndexMap::new(), "0%".parse().ok()).is_err());
}
