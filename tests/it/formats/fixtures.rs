//! What holds for every format, shown on every fixture.

use std::{collections::BTreeSet, fs};

use bench_action::formats::{self, Reading};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::{damage, fixture, fixture_path, line, read};

/// Each fixture's format, path and text.
fn fixtures() -> Vec<(&'static str, String, String)> {
    let mut fixtures = Vec::new();
    for format in formats::names().filter(|format| *format != "regex") {
        let files = fs::read_dir(fixture_path(format)).unwrap_or_else(|_| panic!("`{format}` has no fixtures"));
        let paths: BTreeSet<_> =
            files.map(|file| format!("{format}/{}", file.unwrap().file_name().display())).collect();
        fixtures.extend(paths.into_iter().map(|path| (format, path.clone(), fixture(&path))));
    }
    fixtures
}

/// The format to ask for where detection is wanted. The custom ones have one shape, and must be named.
fn detected(format: &str) -> &str {
    if format.starts_with("custom-") { format } else { "auto" }
}

#[test]
fn every_fixture_reads_as_its_snapshot() {
    let mut text = String::new();
    for (format, path, output) in fixtures() {
        let parsed = read(format, &output);
        assert_eq!(parsed.problems.is_empty(), !path.contains("/failed."), "{path}: {:?}", parsed.problems);
        assert!(!parsed.problems.is_empty() || parsed.metrics.iter().any(|metric| metric.gate), "{path}");
        text += &format!("\n{path}\n");
        text.extend(parsed.problems.iter().map(|problem| format!("  invalid: {problem}\n")));
        text.extend(parsed.metrics.iter().map(|metric| format!("  {}\n", line(metric))));
    }
    insta::assert_snapshot!(text);
}

#[test]
fn a_format_with_fixed_names_expects_every_metric_that_it_gives() {
    let mut count = 0;
    for (format, path, output) in fixtures() {
        let Some(expected) = Reading::named(format).unwrap().expected() else { continue };
        for metric in read(format, &format!("{output}\n{output}")).metrics.iter().chain(&read(format, &output).metrics)
        {
            for name in metric.names() {
                let found = expected.iter().find(|expected| expected.may_be_called(name));
                let found = found.map(|found| (found.unit, found.has_direction));
                assert_eq!(found, Some((Some(&*metric.unit), metric.better.is_some())), "`{name}` in {path}");
                count += 1;
            }
        }
    }
    assert!(count > 500, "{count}");
}

#[test]
fn detection_finds_what_naming_the_format_does() {
    for (format, path, output) in fixtures() {
        assert_eq!(read(detected(format), &output), read(format, &output), "{path}");
    }
}

#[test]
fn no_format_takes_another_tools_results_for_its_own() {
    // These are meant to read each other's output, or any at all, once they are named.
    let alike = [&["vllm", "sglang", "jetstream"][..], &["json", "custom-bigger", "custom-smaller"]];
    for (format, path, output) in fixtures() {
        for other in formats::names().filter(|other| ![format, "regex", "json", "csv", "js-time"].contains(other)) {
            let parsed = formats::read(output.as_bytes(), &Reading::named(other).unwrap());
            let is_alike = alike.iter().any(|group| group.contains(&format) && group.contains(&other));
            assert!(is_alike || !parsed.is_ok_and(|parsed| parsed.problems.is_empty()), "{path} as {other}");
        }
    }
}

#[track_caller]
fn assert_makes_no_difference(what: &str, change: impl Fn(&str) -> Vec<u8>) {
    for (format, path, output) in fixtures() {
        let changed = formats::read(&change(&output), &Reading::named(detected(format)).unwrap());
        assert_eq!(changed.map_err(|error| error.to_string()), Ok(read(format, &output)), "{path} with {what}");
    }
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> Vec<u8> {
    text.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect::<String>().into()
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    let wide = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    assert_makes_no_difference("a BOM", |text| format!("\u{feff}{text}").into());
    assert_makes_no_difference("CRLF", |text| text.replace('\n', "\r\n").into());
    assert_makes_no_difference("no-break spaces", |text| text.replace(' ', "\u{a0}").into());
    assert_makes_no_difference("signs encoded twice", |text| text.replace('±', "Â±").replace('µ', "Âµ").into());
    assert_makes_no_difference("CR", |text| text.replace('\n', "\r").into());
    assert_makes_no_difference("no last newline", |text| text.trim_end_matches('\n').into());
    assert_makes_no_difference("UTF-16LE", |text| {
        wide(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)
    });
    assert_makes_no_difference("UTF-16BE", |text| wide(&format!("\u{feff}{text}"), u16::to_be_bytes));
}

#[test]
fn colours_and_progress_bars_make_no_difference() {
    assert_makes_no_difference("colours", |text| each_line(text, |_, line| format!("\x1b[1;32m{line}\x1b[0m")));
    assert_makes_no_difference("a bar", |text| {
        each_line(&format!("\n{text}"), |_, line| format!(" 10%|#   |\r100%|####|\r\x1b[2K{line}"))
    });
}

#[test]
fn prefixes_before_each_line_make_no_difference() {
    for prefix in [
        "2026-03-01T10:00:0%.1234567Z ",
        "bench\tRun benchmarks\t2026-03-01T10:00:0%.1234567Z ",
        "2026-03-01T10:00:0%.123456789+01:00 stdout F ",
        "[2026-03-01 10:00:0%] ",
        "2026-03-01 10:00:0%,123 - INFO - ",
        "Mar  1 10:00:0% ",
        "Sun Mar  1 10:00:0% 2026 ",
        "2026-03-01T10:00:0%.123456Z 01O ",
        "2026-03-01 10:00:0%.123 | INFO     | bench.main:run:4% - ",
        "I0301 10:00:0%.123456    417 main.py:4%] ",
        "INFO:bench.main:",
        "(task, pid=41) ",
        "(head, rank=0, pid=41, ip=10.0.0.1) ",
        "[prterun-node1-41@1,0]<stdout>: ",
        "[10:00:0%] ",
        "[  1%.000123] ",
        "client-1  | ",
        "client_1  | 2026-03-01T10:00:0%.000000000Z ",
        "[pod/bench-x7k2p/client] ",
        "#8 1%.25 ",
        "[1,%]<stdout>:",
        "    [1,%]<stdout>:",
        "[rank%]: ",
        "(Worker pid=4%) ",
        "%: ",
        "client  | ",
        "[client] ",
        "[bench/run]   | ",
        "node1: ",
    ] {
        assert_makes_no_difference(prefix, |text| {
            let text = format!("starting\n{text}");
            each_line(&text, |index, line| prefix.replace('%', &(index % 10).to_string()) + line)
        });
    }
}

#[test]
fn other_log_lines_make_no_difference() {
    let log = "[INFO] starting {worker 1}\n{\"level\":\"info\",\"msg\":\"listening\",\"port\":8080}\n[3/40] Building\n{'a': 1}\n\n";
    assert_makes_no_difference("a log around it", |text| format!("{log}{text}\n\n{log}").into());
}

#[test]
fn json_may_follow_a_banner_on_its_line() {
    for (format, path, output) in fixtures().into_iter().filter(|(_, path, _)| path.ends_with(".json")) {
        assert_eq!(read(detected(format), &format!("Results: {output}")), read(format, &output), "{path}");
    }
}

#[test]
fn json_that_is_cut_short_is_never_a_valid_run() {
    for (format, path, output) in fixtures().into_iter().filter(|(_, path, _)| path.ends_with(".json")) {
        for tenths in 1..10 {
            let cut = &output.as_bytes()[..output.len() * tenths / 10];
            for format in [format, "auto"] {
                let parsed = formats::read(cut, &Reading::named(format).unwrap());
                assert!(!parsed.is_ok_and(|parsed| parsed.problems.is_empty()), "{tenths} tenths of {path}");
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_output_never_panics_or_passes_with_a_gating_nan(damages in prop::collection::vec(damage::any_kind(), 1..5)) {
        for (format, path, output) in fixtures() {
            let mut bytes = output.into_bytes();
            damages.iter().for_each(|damage| damage.apply(&mut bytes));
            for format in [format, "auto"] {
                let Ok(parsed) = formats::read(&bytes, &Reading::named(format).unwrap()) else { continue };
                let names: BTreeSet<_> = parsed.metrics.iter().map(|metric| &metric.name).collect();
                prop_assert_eq!(names.len(), parsed.metrics.len(), "{}", path);
                let is_sound = parsed.metrics.iter().all(|metric| !metric.gate || metric.value.is_finite());
                prop_assert!(is_sound || !parsed.problems.is_empty(), "{}", path);
            }
        }
    }
}
