//! The formats for any tool, and the settings of a reading.

use bench_action::{
    formats::{self, Pick, Reading},
    model::shorthand::{List, Short},
};
use serde_json::json;

use super::{fixture, lines, read, read_with, refusal, settings};

#[test]
fn a_wide_table_has_a_metric_for_each_column_and_text_names_its_rows() {
    let table =
        "date,test,time (ms),rate [MB/s]\n2026-03-01,parse,10,5\n2026-03-02,parse,30,\n2026-03-02,print,1 s,7\n";
    assert_eq!(
        lines(&read("csv", table)),
        [
            "*parse:time = 0.02 s, lower, 2 samples",
            "*parse:rate = 5000000.0 B/s, higher",
            "*print:time = 1.0 s, lower",
            "*print:rate = 7000000.0 B/s, higher"
        ]
    );
}

#[test]
fn a_spreadsheets_total_is_no_benchmark_but_a_scripts_is() {
    let last_row = |name: &str| lines(&read("csv", &format!("name,value\nparse,1\nprint,2\n{name},3\n")));
    assert_eq!([last_row("Total"), last_row("Grand Total")], [["*parse = 1.0", "*print = 2.0"]; 2]);
    assert_eq!(last_row("total")[2], "*total = 3.0");
    assert_eq!(lines(&read("csv", "name,value\nTotal,3\n")), ["*Total = 3.0"]);
}

#[test]
fn columns_may_be_chosen() {
    let reading = |column: &str| Reading {
        columns: List(vec![column.into()]),
        name_columns: List(vec!["size".into()]),
        ..Reading::default()
    };
    let table = "size,runs,time (s)\n64,10,1.5\n128,10,2.5\n";
    assert_eq!(lines(&read_with(&reading("time"), table)), ["*64:time = 1.5 s, lower", "*128:time = 2.5 s, lower"]);
    assert!(refusal(&reading("rusn"), table).contains("there is no column `rusn`; did you mean `runs`?"));
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
    let expected = lines(&read("csv", &fixture("csv/long.csv")));
    for table in [
        "sep=;\nName;Value;Unit;Better\nparse;12,5;ms;\nindex, cold;1.250,750;ms;lower\naccuracy;0,910;;Higher\n",
        "name\tvalue\tunit\tbetter\nparse\t12.5\tms\n\nindex, cold\t1,250.75\tms\tlower\naccuracy\t0.91\t\thigher\n",
        "Nightly,,,\n,,,\nname, value, unit, better\nparse, 12.5, ms,\n\"index, cold\",\"1,250.75\",ms,lower\naccuracy,.91,,higher\n,,,\n",
    ] {
        assert_eq!(lines(&read("auto", table)), expected, "{table}");
    }
}

#[test]
fn other_cells_tell_what_a_point_or_comma_means() {
    assert_eq!(lines(&read("csv", "a;b\n1,5;1.200\n")), ["*a = 1.5", "*b = 1200.0"]);
    assert_eq!(lines(&read("csv", "a;b\n1.5;1,200\n")), ["*a = 1.5", "*b = 1200.0"]);
    assert_eq!(lines(&read("csv", "a;b\n2;1.200\n")), ["*a = 2.0", "*b = 1.2"]);
    assert_eq!(lines(&read("csv", "a;b\n2;1,200\n")), ["*a = 2.0", "*b = 1.2"]);
}

#[test]
fn rows_that_look_like_a_logs_prefix_are_not_lost() {
    let timed = "when,rows\n2026-03-01 10:00:00,125\n2026-03-01 10:00:01,130.5\n";
    assert_eq!(lines(&read("csv", timed)), ["*rows = 127.75, 2 samples"]);
    let bars = settings(json!({"pattern": r"^(?<name>\S+) \| (?<value>\d+)"}));
    assert_eq!(lines(&read_with(&bars, "md5 | 3\nsha-256 | 8\n")), ["*md5 = 3.0", "*sha-256 = 8.0"]);
}

#[test]
fn units_may_have_a_row_of_their_own() {
    assert_eq!(lines(&read("csv", "test,time\n,ms\nparse,12\n")), ["*parse:time = 0.012 s, lower"]);
    assert_eq!(lines(&read("csv", "time (ms),rows\nms,-\n12,5\n")), ["*time = 0.012 s, lower", "*rows = 5.0"]);
}

#[test]
fn columns_that_differ_in_every_run_are_neither_names_nor_metrics() {
    let table = "test,Date,timestamp,commit,rows\nparse,1 Mar 2026,1772359200,c0ffee1,5\n";
    assert_eq!(lines(&read("csv", table)), ["*parse:rows = 5.0"]);
}

#[test]
fn json_that_a_log_quotes_is_not_the_result() {
    let log = "config: {\"batch\": 8}\nretrying after {\"error\": \"busy\"}\nsent {\"text\": \"abc…\n[1 2 3]\n{\"rows\": 5}\n";
    assert_eq!(lines(&read("auto", log)), ["*rows = 5.0"]);
}

#[test]
fn a_row_with_a_stray_comma_is_not_misread() {
    let problems = read("csv", "name,value\nparse,12\nindex,1,250\n").problems;
    assert_eq!(problems, ["the header has 2 cells, but this row has 3: index,1,250"]);
}

#[test]
fn named_groups_are_metrics() {
    let found = |pattern: &str, text| lines(&read_with(&settings(json!({"pattern": pattern})), text));
    assert_eq!(
        found(r"^took (?<time>\S+ \w+), (?<rows>\S+) rows$", "took 990 ms, 1,200 rows\r\ntook 1.01 s, 1,200 rows\r\n"),
        ["*time = 1.0 s, lower, 2 samples", "*rows = 1200.0, 2 samples"]
    );
    assert_eq!(
        found(r"(?<name>\w+)=(?<value>[\d.]+)(?<unit>\w+) \((?<peak>\d+)(?<peak_unit>\w+)\)", "parse=2ms (3kB)"),
        ["*parse = 0.002 s, lower", "*parse:peak = 3000.0 B, lower"]
    );
    assert_eq!(found(r"^\[10:00:00\] n=(?<n>\d+)", "[10:00:00] n=4"), ["*n = 4.0"]);
    assert!(refusal(&settings(json!({"pattern": "n=(?<n>.+)"})), "m=4").contains("nothing matches `n=(?<n>.+)`"));
}

#[test]
fn pointers_pick_values_and_samples_from_any_json() {
    let pick = |name: &str, pick| (name.to_owned(), Short(serde_json::from_value::<Pick>(pick).unwrap()));
    let picks = [
        pick("p99", json!({"pointer": "/latency/p99", "unit": "ms"})),
        pick("score", json!({"pointer": "/runs/0/a~1b", "better": "higher"})),
    ];
    let reading = Reading { pick: picks.into(), prefix: Some("cold/".into()), ..Reading::default() };
    let parsed = read_with(&reading, r#"done: {"latency": {"p99": "250"}, "runs": [{"a/b": [1, 5, 2]}]}"#);
    assert_eq!(lines(&parsed), ["*cold/p99 = 0.25 s, lower", "*cold/score = 2.0, higher, 3 samples"]);
    let problems = read_with(&reading, r#"{"latency": {"p99": 250}}"#).problems;
    assert_eq!(problems, ["the JSON has nothing at `/runs/0/a~1b`, picked for `score`"]);
}

#[test]
fn json_lines_are_a_list_and_text_fields_are_passed_over() {
    let list = "{\"name\": \"a\", \"value\": 1}\n{\"name\": \"b\", \"value\": 2}\n";
    assert_eq!(lines(&read("auto", list)), ["*a = 1.0", "*b = 2.0"]);
    assert_eq!(lines(&read("json", r#"{"model": "8B", "tool": "x", "seed": null, "score": 3}"#)), ["*score = 3.0"]);
}

#[test]
fn mistakes_in_the_settings_say_how_to_mend_them() {
    for (reading, message) in [
        (json!({"format": "vlm"}), "did you mean `vllm`?"),
        (json!({"format": "customBigerIsBetter"}), "did you mean `customBiggerIsBetter`?"),
        (json!({"max-errors": "5"}), "like `0.5%`"),
        (json!({"pattern": r"took (\d+)"}), "no named group"),
        (json!({"pattern": "(?<a>"}), "unclosed group"),
        (json!({"pick": {"a": {"pointer": "$.runs[0].time"}}}), "write it like `/runs/0/time`"),
        (json!({"format": "regex"}), "needs a `pattern`"),
        (json!({"format": "wrk", "pattern": "(?<a>.)"}), "`pattern` does not go with the `wrk` format"),
    ] {
        let error = serde_json::from_value::<Reading>(reading).map_err(|error| error.to_string());
        let error = error.and_then(|reading| reading.check()).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_manual_has_a_row_for_every_format_and_key() {
    let manual = include_str!("../../../docs/reference/formats.md");
    let schema = serde_json::to_value(schemars::schema_for!(Reading)).unwrap();
    for word in formats::names().map(str::to_owned).chain(schema["properties"].as_object().unwrap().keys().cloned()) {
        assert!(manual.contains(&format!("\n| `{word}` |")), "{word}");
    }
}
