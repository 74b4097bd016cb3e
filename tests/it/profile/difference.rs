//! Which functions are listed, in which order, and for what amount of work.

use bench_action::model::{
    metric::{Better, Metric},
    profile::Profile,
    verdict::Verdict,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{difference, names};

/// Each of `stacks` has its samples on the base and on the head.
fn compared(stacks: &[(&str, u32, u32)], metrics: &[&Metric]) -> Profile {
    let base: String = stacks.iter().map(|(stack, base, _)| format!("{stack} {base}\n")).collect();
    let head: String = stacks.iter().map(|(stack, _, head)| format!("{stack} {head}\n")).collect();
    difference(base.as_bytes(), head.as_bytes(), metrics).unwrap().profile(String::new())
}

fn measured(name: &str, change: f64, verdict: Verdict) -> Metric {
    Metric { change: Some(change), verdict: Some(verdict), ..Metric::new(name, 1.0, "ns/op").headline() }
}

#[test]
fn a_slower_function_comes_before_its_callers_and_an_untouched_one_is_not_listed() {
    let stacks = [("start;libc;main;run;load;slow", 500, 1500), ("start;libc;main;run;untouched", 2000, 2030)];
    let profile = compared(&stacks, &[]);
    assert_eq!(names(&profile), ["slow", "load", "run"]);
    let [slow, load, _] = &profile.rows[..] else { unreachable!() };
    assert_eq!(
        [slow.base, slow.head, load.head, load.base_inclusive, load.head_inclusive],
        [500., 1500., 0., 500., 1500.]
    );
    assert_eq!([profile.base, profile.head], [2500.0, 3530.0]);
}

#[test]
fn a_function_whose_own_cost_fell_comes_first_if_it_made_its_callees_work() {
    let stacks = [
        ("start;main;run;guilty", 600, 400),
        ("start;main;run;guilty;malloc", 0, 300),
        ("start;main;run;guilty;malloc;int_malloc", 0, 700),
        ("start;main;run;guilty;free;int_free", 0, 800),
        ("start;main;run;untouched", 2000, 2000),
    ];
    assert_eq!(names(&compared(&stacks, &[]))[0], "guilty");
}

#[test]
fn a_function_that_only_calls_a_deep_library_more_often_is_among_the_first_three() {
    for own in [0, 500] {
        let stacks = [
            ("start;main;run;guilty", own, own),
            ("start;main;run;guilty;sort;slice;entry;quick;partition", 400, 1200),
            ("start;main;run;guilty;sort;slice;entry;quick;partition;less", 300, 900),
            ("start;main;run;guilty;sort;slice;entry;quick;insertion;swap", 300, 900),
            ("start;main;run;untouched", 2000, 2000),
        ];
        let profile = compared(&stacks, &[]);
        assert!(names(&profile)[..3].contains(&"guilty"), "{:?}", names(&profile));
    }
}

#[test]
fn a_caller_is_listed_although_the_total_is_within_noise() {
    let stacks = [("main;guilty;sort", 100, 200), ("main;untouched", 5000, 5000)];
    assert_eq!(names(&compared(&stacks, &[])), ["sort", "guilty"]);
}

#[test]
fn a_function_with_a_new_call_that_dwarfs_all_else_is_among_the_first_three() {
    let stacks = [
        ("main;step;guilty;method;sort", 0, 100_000),
        ("main;step;guilty;norm", 3000, 3000),
        ("main;step;multiply", 10_000, 10_000),
    ];
    assert_eq!(names(&compared(&stacks, &[])), ["sort", "method", "guilty"]);
}

#[test]
fn a_function_that_is_on_a_stack_twice_has_its_cost_once() {
    let profile = compared(&[("value;list;value;list;value", 1000, 2000), ("value;value;value", 1000, 2000)], &[]);
    let value = profile.rows.iter().find(|row| row.name == "value").unwrap();
    assert_eq!([value.head, value.head_inclusive], [4000.0, 4000.0]);
}

#[test]
fn sampling_alone_seldom_lists_a_function() {
    let mut random = StdRng::seed_from_u64(1);
    let stacks: Vec<_> = (0..20).map(|index| format!("main;f{index}")).collect();
    let mut listed = 0;
    for _ in 0..100 {
        let mut counts: Vec<_> = stacks.iter().map(|stack| (&**stack, 0, 0)).collect();
        for _ in 0..2000 {
            counts[random.random_range(0..20)].1 += 1;
            counts[random.random_range(0..20)].2 += 1;
        }
        listed += compared(&counts, &[]).rows.len();
    }
    // Three standard deviations are passed by 0.27% of the 2,000.
    assert!(listed <= 12, "{listed}");
    assert_eq!(names(&compared(&[("within", 100, 147), ("beyond", 100, 148)], &[])), ["beyond"]);
}

#[test]
fn under_a_fixed_time_the_head_is_scaled_to_the_bases_work() {
    let stacks = [("main;slow", 1000, 1500), ("main;untouched", 1000, 500)];
    let rate = Metric { unit: "op/s".into(), ..measured("rate", -0.5, Verdict::Regressed).better(Better::Higher) };
    for metric in [measured("time", 1.0, Verdict::Regressed), rate] {
        let profile = compared(&stacks, &[&metric]);
        assert!(profile.scaled && !names(&profile).contains(&"untouched"), "{profile:?}");
        assert_eq!((&*profile.rows[0].name, profile.rows[0].head), ("slow", 3000.0));
    }
}

#[test]
fn fixed_work_is_not_scaled_although_its_start_or_a_wait_is_not_in_both_figures() {
    let time = measured("BenchmarkA (demo)", 1.0, Verdict::Regressed);
    for stacks in [
        [("main;slow", 1000, 2000), ("main;load", 3000, 3000)],
        [("main;waits", 1000, 1000), ("main;load", 3000, 3000)],
        [("demo.BenchmarkA;slow", 2000, 4000), ("demo.BenchmarkA;load", 1000, 1000)],
    ] {
        assert!(!compared(&stacks, &[&time]).scaled, "{stacks:?}");
    }
}

#[test]
fn each_benchmark_of_a_harness_is_scaled_by_its_own_figure() {
    let stacks = [
        ("runN;demo.BenchmarkA.func1;slow", 1000, 1000),
        ("runN;demo.BenchmarkAB;untouched", 1000, 1800),
        ("run;test_c (test_all.py:3);shared (lib.py:9)", 2000, 1200),
        ("compile", 700, 700),
    ];
    let metrics = [
        measured("BenchmarkA/large (acme/demo)", 1.0, Verdict::Regressed),
        measured("BenchmarkAB (acme/demo)", 0.02, Verdict::Unchanged),
        measured("tests/test_all.py::test_c[a::b]", -0.01, Verdict::Unchanged),
    ];
    let profile = compared(&stacks, &metrics.each_ref());
    assert_eq!(names(&profile), ["slow", "demo.BenchmarkA.func1", "runN"]);
    assert_eq!(profile.head - profile.base, 1000.0);
}
