//! Google Benchmark, as JSON, CSV or text. A benchmark's value is its real time.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use serde_json::json;

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new(
    "google-benchmark",
    read,
    "the JSON of `--benchmark_format=json`, or a table headed `Time  CPU  Iterations`",
)
.aliases(&["googlecpp"])
.clues(&["\"real_time\"", "\"error_occurred\"", " Iterations", CSV_HEADER])
.exact_with("--benchmark_format=json");

const CSV_HEADER: &str = "name,iterations,real_time,cpu_time,time_unit";

/// The qualifiers that are added to a row.
const PROGRAM: &str = "program";
const REGISTRATION: &str = "registration";

const NOT_COUNTERS: [&str; 8] = [
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
    "real_time",
    "cpu_time",
];

fn read(output: &Output, findings: &mut Findings) {
    let documents = output.documents("\"benchmarks\"", findings);
    let mut rows: Vec<_> = documents.iter().flat_map(saved_rows).collect();
    if rows.is_empty() {
        rows = printed_rows(output, findings);
    }
    if rows.is_empty() {
        rows = csv_rows(output, findings);
    }
    let known: HashMap<_, _> = rows.iter().map(|row| (row["name"].text(), row)).collect();
    let measured: HashSet<_> = rows.iter().map(|row| split(row, &known)).filter(|(_, kind)| kind.is_empty()).collect();
    for row in &rows {
        let (name, aggregate) = split(row, &known);
        if row["error_occurred"] == true {
            findings.problem(format!("`{name}` failed: {}", row["error_message"].text()));
        } else if row["skipped"] != true
            && (aggregate.is_empty() || aggregate == "median" && !measured.contains(&(name, "")))
        {
            // With `--benchmark_report_aggregates_only`, the median is all there is.
            read_row(name, row, findings);
        }
    }
}

/// Returns a document's rows, each with its program, and with its place if several benchmarks there have its name.
fn saved_rows(document: &Value) -> Vec<Value> {
    let rows = document["benchmarks"]
        .items()
        .iter()
        .filter(|row| row.get("real_time").or(row.get("error_occurred")).is_some());
    let mut families = HashMap::<_, IndexSet<_>>::new();
    rows.clone()
        .for_each(|row| _ = families.entry(row["name"].text()).or_default().insert(row["family_index"].as_u64()));
    let described = |row: &Value| {
        let (mut row, family) = (row.clone(), &families[row["name"].text()]);
        row[PROGRAM] = file_name(document["context"]["executable"].text()).into();
        if let Some(place) = family.get_index_of(&row["family_index"].as_u64()).filter(|_| family.len() > 1) {
            row[REGISTRATION] = format!("{} of {}", place + 1, family.len()).into();
        }
        row
    };
    rows.map(described).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Returns a row's benchmark, and which aggregate of its repetitions the row is, if any.
fn split<'a>(row: &'a Value, known: &HashMap<&str, &Value>) -> (&'a str, &'a str) {
    let name = row["name"].text();
    match row["run_type"].text() {
        "aggregate" if row["run_name"].is_string() => (row["run_name"].text(), row["aggregate_name"].text()),
        "iteration" => (name, ""),
        // Text and old JSON have only the name. An aggregate has a `_stddev` beside it, and none of its own.
        _ => {
            let deviation = |name: &str| known.get(format!("{name}_stddev").as_str());
            let is_aggregate = |(base, _): &(&str, &str)| {
                deviation(name).is_none()
                    && deviation(base).is_some_and(|other| other["iterations"] == row["iterations"])
            };
            name.rsplit_once('_').filter(is_aggregate).unwrap_or((name, ""))
        }
    }
}

fn read_row(name: &str, row: &Value, findings: &mut Findings) {
    let unit = row["time_unit"].as_str().unwrap_or("ns");
    findings.qualify([PROGRAM, REGISTRATION].map(|key| (key, row[key].text())));
    if row["iterations"].number() == Some(0.0) {
        findings.problem(format!("`{name}` made no iteration"));
    } else if let Some(time) = row["real_time"].as_str().filter(|time| has_one_digit(time)) {
        findings.problem(format!("the table rounds `{name}` to {time} {unit}; use `--benchmark_format=json`"));
    }
    findings.add(Metric::new(name, row["real_time"].number_or_nan(), unit).headline());
    findings.extend(row["cpu_time"].number().map(|time| Metric::new(format!("{name}:cpu-time"), time, unit)));
    for (key, value) in row.entries().filter(|(key, _)| !NOT_COUNTERS.contains(key)) {
        let (aspect, unit) = match key {
            "bytes_per_second" => ("throughput", "B/s"),
            "items_per_second" => ("item-throughput", "item/s"),
            own => (own, ""),
        };
        findings.extend(value.as_f64().map(|value| Metric::new(format!("{name}:{aspect}"), value, unit)));
    }
}

/// Parses the table's rows, in the shape of the JSON ones.
fn printed_rows(output: &Output, findings: &mut Findings) -> Vec<Value> {
    let result = pattern!(r"^(.+?) +([^ ]+) ([mun]?s) +([^ ]+) [mun]?s +([0-9]+)( .*)?$");
    let (mut rows, mut program, mut in_table) = (Vec::new(), "", false);
    for line in output.lines() {
        if !findings.has_room(Limit::Rows, rows.len()) {
            return Vec::new();
        }
        in_table |= pattern!(r"^Benchmark +Time +CPU +Iterations").is_match(line);
        if let Some([path]) = groups(pattern!(r"^Running ([^ ]+)$"), line) {
            program = file_name(path);
        } else if !in_table {
            continue;
        }
        if let Some([name, real, unit, cpu, iterations, counters]) = groups(result, line) {
            let row = rows.push_mut(
                json!({"name": name, "real_time": real, "cpu_time": cpu, "time_unit": unit, "iterations": iterations}),
            );
            row[PROGRAM] = program.into();
            for (key, text) in counters.split_whitespace().filter_map(|counter| counter.split_once('=')) {
                let base = if key == "bytes_per_second" || text.contains('i') { 1024.0 } else { 1e3 };
                row[key] = with_suffix(text.trim_end_matches("/s").trim_end_matches('i'), base).into();
            }
        } else if let Some([name, message]) = groups(pattern!(r"^(.+?) +ERROR OCCURRED: '(.*)'"), line) {
            rows.push(json!({"name": name, "error_occurred": true, "error_message": message}));
        }
    }
    rows
}

/// Parses the rows of `--benchmark_format=csv`, in the shape of the JSON ones.
fn csv_rows(output: &Output, findings: &mut Findings) -> Vec<Value> {
    let cells = |line: &str| {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).buffer_capacity(1024).from_reader(line.as_bytes()).into_records().next()?.ok()
    };
    let mut rows = Vec::new();
    for mut lines in output.sections(|line| line.starts_with(CSV_HEADER)) {
        let Some(header) = lines.next().and_then(cells) else { continue };
        for record in lines.filter(|line| pattern!(r#"^(?:".+"|[^ ,]+),[0-9]*,"#).is_match(line)).filter_map(cells) {
            if !findings.has_room(Limit::Cells, rows.len() * header.len()) {
                return Vec::new();
            }
            let field = |(key, text): (&str, &str)| match key {
                "name" | "label" | "error_message" | "time_unit" => (key.to_owned(), text.into()),
                _ => (key.to_owned(), text.parse::<f64>().map_or((text == "true").into(), Value::from)),
            };
            let row = Value::Object(header.iter().zip(&record).map(field).collect());
            // A skipped benchmark and a fitted complexity have no iterations.
            if row["error_occurred"] != true && !row["iterations"].is_number() {
                continue;
            }
            match row.get("error_message") {
                Some(_) => rows.push(row),
                None => findings.parse_error(format!("the row of `{}` is not whole", &record[0])),
            }
        }
    }
    rows
}
