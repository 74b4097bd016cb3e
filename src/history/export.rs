//! Records as text for other tools. No I/O.

use anyhow::Result;

use super::record::Record;
use crate::model::{metric::Better, vars};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ExportFormat {
    /// One result a line
    #[default]
    #[value(alias = "json")]
    Jsonl,
    /// One metric a row
    Csv,
}

const COLUMNS: &str = "benchmark,vars,metric,case,value,unit,better,verdict,branch,commit,committed,started,\
                       workload,overrides,runner,cpu,cores,accelerators";

impl ExportFormat {
    pub fn header(self) -> Option<&'static str> {
        (self == Self::Csv).then_some(COLUMNS)
    }

    /// Formats one record, without a final line break.
    pub fn lines(self, record: &Record) -> Result<String> {
        match self {
            Self::Jsonl => Ok(serde_json::to_string(record)?),
            Self::Csv => rows(record),
        }
    }
}

fn rows(Record { result, committed }: &Record) -> Result<String> {
    let overrides = if result.overrides.is_empty() { String::new() } else { serde_json::to_string(&result.overrides)? };
    let mut rows = csv::Writer::from_writer(Vec::new());
    for metric in &result.metrics {
        rows.write_record([
            escape_formulas(&result.name),
            escape_formulas(&vars::label(&result.vars)),
            escape_formulas(&metric.name),
            escape_formulas(&vars::label(&metric.case)),
            or_empty(metric.value.is_finite().then_some(metric.value)),
            escape_formulas(&metric.unit),
            or_empty(metric.better.map(|better| if better == Better::Lower { "lower" } else { "higher" })),
            or_empty(metric.verdict),
            escape_formulas(result.branch.as_deref().unwrap_or_default()),
            escape_formulas(result.commit.as_deref().unwrap_or_default()),
            or_empty(*committed),
            result.started.to_string(),
            escape_formulas(&result.workload),
            escape_formulas(&overrides),
            escape_formulas(&result.runner),
            escape_formulas(&result.machine.cpu),
            or_empty((result.machine.cores > 0).then_some(result.machine.cores)),
            escape_formulas(&result.machine.accelerators.join(", ")),
        ])?;
    }
    Ok(String::from_utf8(rows.into_inner()?)?.trim_end_matches('\n').to_owned())
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Escapes text so that no spreadsheet takes it for a formula, even one that splits cells at semicolons or tabs.
fn escape_formulas(text: &str) -> String {
    let guarded = |cell: &str| {
        let start = cell.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '"');
        format!("{}{cell}", if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" })
    };
    text.split_inclusive([';', '\t', '\r', '\n']).map(guarded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_starts_a_formula() {
        let texts = ["=1+1", " @a", "-O2", "a;=b", "\t+1", "p99-ttft"];
        assert_eq!(texts.map(escape_formulas), ["'=1+1", "' @a", "'-O2", "a;'=b", "\t'+1", "p99-ttft"]);
    }
}
