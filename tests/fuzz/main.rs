//! Feeds made-up input to one of our parsers, named by `FUZZ`. `scripts/fuzz` builds and runs it.
#![no_main]

use std::sync::LazyLock;

use bench_action::{
    clients::git::index,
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
    profile::{CallTree, Difference, Format, Side, flame_graph},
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
    Ok("index") => |bytes| drop(index::links(bytes, &[0; 20])),
    Ok("pprof") => |bytes| profile(Some(Format::Pprof), bytes),
    Ok("folded") => |bytes| profile(None, bytes),
    Ok("chrome") => |bytes| profile(Some(Format::Chrome), bytes),
    Ok("perf") => |bytes| profile(Some(Format::Perf), bytes),
    Ok("callgrind") => |bytes| profile(Some(Format::Callgrind), bytes),
    _ => panic!(
        "set FUZZ to formats, benchmark, project, djl, results, import, accept, index or the format of a profile"
    ),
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
        assert!(mistakes.to_string().ends_with("to fix"));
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
    dashboard::page(&timeline, &dashboard::Curves::with_views(&[]), &ProjectLink::default(), None).expect("a page");
}

/// The base gets the first half of `bytes`, if that is a profile too.
fn profile(format: Option<Format>, bytes: &[u8]) {
    let mut tree = CallTree::new(Default::default());
    let mut read = |side, bytes| bench_action::profile::read(&mut std::io::Cursor::new(bytes), format, side, &mut tree);
    let read = read(Side::Head, bytes)
        .and_then(|()| read(Side::Base, &bytes[..bytes.len() / 2]).or_else(|_| read(Side::Base, bytes)));
    if let Ok(difference) = read.and_then(|()| Difference::new(tree, &[])) {
        for row in difference.profile(String::new()).rows {
            assert!(row.head_inclusive.is_finite() && row.head <= row.head_inclusive * (1.0 + 1e-9), "{row:?}");
        }
        assert_eq!(flame_graph::page(&difference, "").matches("<script").count(), 2);
    }
}
