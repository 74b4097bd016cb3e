//! The five formats. Each fixture has the same calls: `main` calls `write` (2 parts) and `parse` (1), which calls
//! `next` (3).

use std::io::{Cursor, Write};

use bench_action::{
    model::{profile::Profile, secrets::Masker},
    profile::{self, CallTree, Difference, Format, Side, flame_graph},
};
use flate2::{Compression, write::GzEncoder};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{difference, names};

const FIXTURES: [(&str, Format, &str, f64); 5] = [
    ("folded", Format::Folded, "samples", 100.0),
    ("perf", Format::Perf, "s", 0.1),
    ("callgrind", Format::Callgrind, "instructions", 100.0),
    ("json", Format::Chrome, "s", 0.1),
    ("pprof", Format::Pprof, "s", 0.1),
];

fn fixture(suffix: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/profiles/demo.{suffix}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Reads it once for the base and so often for the head that every function is beyond noise.
fn against_many(bytes: &[u8], format: Option<Format>) -> anyhow::Result<Profile> {
    let mut tree = CallTree::new(Masker::default());
    for side in [Side::Base].into_iter().chain([Side::Head; 20]) {
        profile::read(&mut Cursor::new(bytes), format, side, &mut tree)?;
    }
    Ok(Difference::new(tree, &[])?.profile(String::new()))
}

fn base_costs(profile: &Profile, part: f64) -> Vec<(&str, f64, f64)> {
    let in_parts = |cost: f64| (cost / part * 1e6).round() / 1e6;
    let mut rows: Vec<_> =
        profile.rows.iter().map(|it| (&*it.name, in_parts(it.base), in_parts(it.base_inclusive))).collect();
    rows.sort_by_key(|row| row.0);
    rows
}

fn refusal(bytes: &[u8], format: Option<Format>) -> String {
    format!("{:#}", against_many(bytes, format).unwrap_err())
}

#[test]
fn every_format_gives_the_same_costs_named_or_not_and_however_it_was_saved() {
    for (suffix, format, unit, part) in FIXTURES {
        let bytes = fixture(suffix);
        let mut forms = vec![(bytes.clone(), Some(format)), (bytes.clone(), None), (gzipped(&bytes), None)];
        if format != Format::Pprof {
            let text = String::from_utf8(bytes).unwrap();
            let others = [format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), text.trim_end().to_owned()];
            forms.extend(others.map(|text| (text.into_bytes(), None)));
        }
        for (bytes, format) in forms {
            let profile = against_many(&bytes, format).unwrap_or_else(|error| panic!("{suffix}: {error:#}"));
            let expected = [("main", 0.0, 6.0), ("next", 3.0, 3.0), ("parse", 1.0, 4.0), ("write", 2.0, 2.0)];
            assert_eq!((&*profile.unit, base_costs(&profile, part)), (unit, expected.to_vec()), "{suffix}");
        }
    }
}

#[test]
fn noise_follows_the_count_of_samples_whatever_each_stands_for() {
    for (suffix, noise_of_next) in
        [("folded", 3.0 * 6300_f64.sqrt()), ("pprof", 0.003 * 6300_f64.sqrt()), ("perf", 0.9 * 21_f64.sqrt())]
    {
        let profile = against_many(&fixture(suffix), None).unwrap();
        let next = profile.rows.iter().find(|row| row.name == "next").unwrap();
        assert!((next.noise / noise_of_next - 1.0).abs() < 1e-9, "{suffix}: {next:?}");
    }
}

#[test]
fn perf_needs_no_call_graph_and_code_without_symbols_goes_by_its_program() {
    let flat = "    gzip  4711  10.500000:  250000 cpu_core/cycles/:  cc5c [unknown] (/usr/bin/gzip)\n\
                \x20   demo  4712  10.600000:  250000 cpu_atom/cycles/:  116a f(int (*)(), char) const+0x1 (/demo)\n";
    let profile = against_many(flat.as_bytes(), None).unwrap();
    assert_eq!((&*profile.unit, names(&profile)), ("cycles", vec!["[gzip]", "f(int (*)(), char) const"]));
}

#[test]
fn callgrind_keeps_own_costs_exact_where_functions_call_each_other_in_a_circle() {
    let circle = "events: Ir\nfn=main\ncfn=even\ncalls=1 0\n0 1000\n\
        fn=even\n0 900\ncfn=odd\ncalls=9 0\n0 4500\nfn=odd\n0 100\ncfn=even\ncalls=9 0\n0 4400\n";
    let profile = against_many(circle.as_bytes(), None).unwrap();
    let own = |name| profile.rows.iter().find(|row| row.name == name).unwrap().base;
    assert_eq!([own("even"), own("odd"), profile.base], [900.0, 100.0, 1000.0]);
}

#[test]
fn a_list_of_events_may_end_early_but_not_within_an_event_or_an_object() {
    let events = r#"[{"ph": "B", "name": "open", "ts": 0}, {"ph": "X", "name": "shut", "ts": 1e6, "dur": 1e6},"#;
    let profile = against_many(events.as_bytes(), None).unwrap();
    assert_eq!(base_costs(&profile, 1.0), [("open", 1.0, 2.0), ("shut", 1.0, 1.0)]);
    for cut in [format!(r#"{events} {{"ph": "X""#), format!(r#"{{"traceEvents": {events}"#)] {
        assert!(refusal(cut.as_bytes(), None).contains("EOF"), "{cut}");
    }
}

#[test]
fn what_is_no_profile_is_refused_with_the_way_out() {
    let pprof = fixture("pprof");
    for (bytes, words) in [
        (&b"<?xml version=\"1.0\"?><svg/>"[..], "py-spy record --format raw"),
        (b"PERFILE2h\0\0\0", "`perf script`"),
        (b"{\"profiles\": []}", "no `traceEvents`"),
        (b"main;a 1\nsomething went wrong\n", "line 2: it is not like `main;parse 12`"),
        (b"main;a -3\n", "a cost of -3"),
        (b"main;a NaN\n", "a cost of NaN"),
        (b"", "the base's profile has no samples"),
        (&pprof[..pprof.len() - 1], "ends in the middle"),
        (&gzipped(&pprof)[..40], "incomplete deflate stream"),
    ] {
        let refusal = refusal(bytes, None);
        assert!(refusal.contains(words), "{words}: {refusal}");
    }
    let mixed = difference(&fixture("folded"), &pprof, &[]).err().unwrap();
    assert!(format!("{mixed:#}").contains("it counts `s`, and an earlier one `samples`"), "{mixed:#}");
}

#[test]
fn what_would_not_fit_in_memory_is_refused() {
    let endless = "x".repeat(9 << 20);
    for (text, words) in [
        (endless.clone(), "line 1 is over 4 MB long"),
        (format!(r#"[{{"name": "{endless}"}}]"#), "over 8 MB without a whole event"),
        ("a;b;".repeat(500_000) + "c 1", "over 900000 distinct call paths"),
    ] {
        let refusal = refusal(text.as_bytes(), None);
        assert!(refusal.contains(words), "{words}: {refusal}");
    }
}

#[test]
fn a_damaged_profile_is_read_or_refused_and_never_gives_a_number_that_json_lacks() {
    let mut random = StdRng::seed_from_u64(1);
    for (suffix, ..) in FIXTURES {
        let whole = fixture(suffix);
        for _ in 0..100 {
            let mut damaged = whole.clone();
            for _ in 0..random.random_range(1..4) {
                let (from, to) = (random.random_range(0..whole.len()), random.random_range(0..whole.len()));
                damaged[to] = if random.random() { whole[from] } else { random.random() };
            }
            let Ok(difference) = difference(&whole, &damaged, &[]) else { continue };
            let json = serde_json::to_string(&difference.profile(String::new())).unwrap();
            serde_json::from_str::<Profile>(&json).unwrap_or_else(|error| panic!("{error} in {json}"));
            assert_eq!(flame_graph::page(&difference, "").matches("<script").count(), 2);
        }
    }
}
