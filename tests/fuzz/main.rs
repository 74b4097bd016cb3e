//! Feeds made-up input to one of our parsers, named by `FUZZ`. `scripts/fuzz` builds and runs it.
#![no_main]

use std::sync::LazyLock;

use bench_action::{
    config::{load, tree::Tree},
    formats::{self, Reading},
    history::{export::ExportFormat, import, series::Timeline},
    model::{
        acceptance::{self, Acceptance},
        budget::Budget,
        plan::{Overrides, Plan},
        result::BenchResult,
        unit::Quantity,
    },
    report::{
        dashboard::{self, ProjectLink, changes},
        markdown, terminal,
    },
};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ").as_deref() {
    Ok("formats") => tool_output,
    Ok("benchmark") => |bytes| file("benchmarks/a.yaml", bytes),
    Ok("project") => |bytes| file(".github/bench.yaml", bytes),
    Ok("djl") => |bytes| file("template.txt", bytes),
    Ok("results") => stored,
    Ok("import") => imported,
    Ok("accept") => commit_message,
    _ => panic!("set FUZZ to formats, benchmark, project, djl, results, import or accept"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fn tool_output(bytes: &[u8]) {
    let names: Vec<_> = formats::names().collect();
    let named = Reading::named(names[bytes.len() % names.len()]).unwrap_or_default();
    for parsed in [Reading::default(), named].iter().filter_map(|reading| formats::read(bytes, reading).ok()) {
        let names: std::collections::HashSet<_> = parsed.metrics.iter().map(|metric| &metric.name).collect();
        assert_eq!(names.len(), parsed.metrics.len(), "two metrics share a name");
        assert!(
            !parsed.problems.is_empty() || parsed.metrics.iter().all(|metric| !metric.gate || metric.value.is_finite())
        );
    }
}

fn file(path: &str, bytes: &[u8]) {
    let root = tempfile::tempdir().expect("a temporary folder");
    bench_action::clients::files::write(&root.path().join(path), bytes).expect("room for the input");
    if let Err(mistakes) = load::load(&Tree::Folder(root.path().to_owned()), &[path.to_owned()], &Overrides::default())
    {
        assert!(mistakes.to_string().ends_with("to mend"));
    }
}

fn stored(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = (text.parse::<Budget>(), text.parse::<Quantity>().map(|quantity| quantity.to_string()));
    if let Ok(plan) = Plan::parse(&text) {
        markdown::plan_summary(&plan);
    }
    if let Ok(result) = serde_json::from_str::<BenchResult>(&text) {
        let results = [result];
        assert!(!markdown::summary(&results).is_empty() && !terminal::table(&results).is_empty());
    }
}

fn commit_message(bytes: &[u8]) {
    let message = String::from_utf8_lossy(bytes);
    let name = message.lines().next().unwrap_or_default().to_owned();
    for acceptance in acceptance::lines_in(&message).filter_map(|line| line.parse::<Acceptance>().ok()) {
        assert!(acceptance.up_to.is_none_or(|up_to| up_to >= 0.0));
        acceptance.metrics_in(&[name.clone(), String::new(), String::new()]);
        assert!(!acceptance.metrics_in(&[acceptance.names.clone(), String::new(), String::new()]).is_empty());
    }
}

fn imported(bytes: &[u8]) {
    let mut timeline = Timeline::default();
    for record in import::read(bytes).unwrap_or_default().records {
        let line = ExportFormat::Jsonl.lines(&record).expect("a line of JSON");
        assert!(import::read(line.as_bytes()).is_ok_and(|again| again.records.len() == 1), "an export imports");
        ExportFormat::Csv.lines(&record).expect("rows of CSV");
        timeline.add(record);
    }
    let timeline = timeline.finish();
    changes::table(&changes::list(&timeline, None));
    dashboard::page(&timeline, &ProjectLink::default(), None).expect("a page");
}
