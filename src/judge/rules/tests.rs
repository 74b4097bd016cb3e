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

#[test]
fn a_limit_may_be_written_as_any_other_duration_or_size() {
    for (limit, value, unit) in [
        ("2m", 120.0, "s"),
        ("1h30m", 5400.0, "s"),
        ("1m 30s", 90.0, "s"),
        ("2d", 172_800.0, "s"),
        ("12g", 12.0, "GiB"),
        ("2m", 2.0, "MiB"),
        ("10gb", 10.0, "GB"),
        ("2.5M", 2_500_000.0, ""),
        ("1.5k tok/s", 1500.0, "tok/s"),
    ] {
        let judged = |value| applied(json!({"x": {"max": limit}}), Metric::new("x", value, unit));
        assert_eq!((judged(value).0.verdict, judged(value).1), (None, Vec::new()), "{limit}");
        assert_eq!(judged(value * 1.001).0.verdict, Some(Verdict::OutOfBounds), "{limit}");
    }
}

#[test]
fn limits_in_different_spellings_are_compared_by_their_values() {
    let check = |min, max| serde_json::from_value::<Rule>(json!({"min": min, "max": max})).unwrap().check();
    assert_eq!([check("30s", "2m"), check("512m", "2g")], [Ok(()), Ok(())]);
    assert!(check("2m", "30s").unwrap_err().contains("is above `max`"));
    let up_to = |max| rules(json!({"time": {"max": max}}));
    assert_eq!(up_to("2m").loosened_since(&up_to("90s")).len(), 1);
    assert_eq!(up_to("90s").loosened_since(&up_to("2m")).len(), 0);
}
