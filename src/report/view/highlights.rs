//! What the counts of verdicts leave out, and a reader must see without opening anything.

use indexmap::{IndexMap, IndexSet};
use minijinja::{Value, context, value::Serde};

use super::{Row, is_commit, message, name, problems::grouped};
use crate::{
    model::{
        acceptance::TRAILER,
        metric::Metric,
        notice::NoticeKind,
        result::BenchResult,
        verdict::{FailOn, Status, Verdict},
    },
    report::{Report, coverage, doubts, escape, figures},
};

/// How many lines each kind gets. Our choice: the headline has the counts, and the table must stay in sight.
const MAX_LINES: usize = 5;

/// Our choices: a benchmark with more regressions is accepted as a whole, and more lines call for a glob.
const MAX_METRICS_NAMED: usize = 3;
const MAX_ACCEPT_LINES: usize = 10;

/// Our choice: a longer name is not offered for pasting, since a line has a limit.
const MAX_PASTED_CHARS: usize = 200;

const NOT_REPORTED: &str = "the base has it, and this change no longer reports it";

/// Returns the counts that the headline adds to the outcome.
pub fn counts(report: &Report) -> Value {
    let passed = || report.results.iter().filter(|result| result.status == Status::Passed);
    let compared = passed().filter(|result| coverage::is_compared(result)).count();
    let notices = |kind| report.notices.iter().filter(move |notice| notice.kind == kind);
    context! {
        compared,
        total => report.results.len(),
        is_short => compared < passed().count(),
        gone => notices(NoticeKind::Gone).count() + gone_metrics(report).count(),
        loosened => notices(NoticeKind::Loosened).map(|it| &it.title).collect::<IndexSet<_>>().len(),
        ungated => report.metrics().filter(|(_, metric)| metric.is_worse_ungated()).count(),
        standing => report.metrics().filter(|(_, metric)| metric.is_standing()).count(),
    }
}

/// Returns a list for each kind, with its `items` and how many `more` did not fit.
pub fn lists(report: &Report, max_items: usize) -> Value {
    let max_lines = max_items.div_ceil(5).min(MAX_LINES);
    let list = |kind: &str, list: Value| context! { kind, ..list };
    let notices = |kind| {
        let notices = report.notices.iter().filter(|notice| notice.kind == kind);
        let texts = notices.map(|notice| (&notice.text, notice.title.clone()));
        grouped(texts, max_lines, |text| context! { text => message(text) })
    };
    let uncompared = || report.results.iter().filter(|it| it.status == Status::Passed && !coverage::is_compared(it));
    let wanted = uncompared().filter_map(|result| {
        Some(((result.why_not_compared()?.to_string(), coverage::has_a_comparison(result)), result.title()))
    });
    let unwanted = uncompared().filter(|result| result.why_not_compared().is_none());
    let unwanted = unwanted.map(|result| (result.verdict == Some(Verdict::New), result.title()));
    Value::from(vec![
        list("not-compared", grouped(wanted, MAX_LINES, |(text, partly)| context! { text, partly })),
        list("gone", notices(NoticeKind::Gone)),
        list("gone", grouped(gone_metrics(report).map(|title| ((), title)), 1, |()| context! { text => NOT_REPORTED })),
        list("loosened", notices(NoticeKind::Loosened)),
        list("inconclusive", in_doubt(report)),
        list("ungated", metrics(report, max_lines, Metric::is_worse_ungated, |it| it.change)),
        list("standing", metrics(report, max_lines, Metric::is_standing, |it| it.standing.as_ref()?.change)),
        list("accepted", accepted(report, max_lines)),
        list("ignored", notices(NoticeKind::Ignored)),
        list("no-baseline", grouped(unwanted, MAX_LINES, |is_new| context! { is_new })),
    ])
}

/// Returns one item for all the metrics in doubt, with the note of the one that may be worst.
fn in_doubt(report: &Report) -> Value {
    let all: Vec<_> = report.metrics().filter(|(_, metric)| doubts::is_in_doubt(metric)).collect();
    let worst = all.iter().rev().max_by(|(_, one), (_, other)| doubts::risk(one).total_cmp(&doubts::risk(other)));
    let view = |(result, metric): &(&BenchResult, &Metric)| {
        let titles: IndexSet<_> =
            [*result].into_iter().chain(all.iter().map(|it| it.0)).map(BenchResult::title).collect();
        context! {
            names => titles.iter().take(MAX_LINES).map(|title| name(title)).collect::<Value>(),
            count => titles.len(),
            metrics => all.len(),
            row => Serde(Row::of(metric)),
            text => metric.note.as_deref().map(message),
        }
    };
    context! { items => worst.into_iter().map(view).collect::<Value>(), more => 0 }
}

/// Names the metrics that a benchmark no longer reports, unless the plan has named a case of it that is gone.
fn gone_metrics<'a>(report: &'a Report) -> impl Iterator<Item = String> + 'a {
    let named: IndexSet<_> = report.notices.iter().filter(|it| it.kind == NoticeKind::Gone).map(|it| &it.id).collect();
    let results = report.results.iter().filter(move |result| !named.contains(&result.id));
    results.flat_map(|result| result.gone.iter().map(|metric| format!("{}: {metric}", result.title())))
}

/// Lists the `wanted` metrics, largest change first. One without a figure came from zero, and leads.
fn metrics(
    report: &Report,
    max_lines: usize,
    wanted: fn(&Metric) -> bool,
    change: fn(&Metric) -> Option<f64>,
) -> Value {
    let mut found: Vec<_> = report.metrics().filter(|(_, metric)| wanted(metric)).collect();
    let size = |metric| change(metric).map_or(f64::INFINITY, f64::abs);
    found.sort_by(|(_, one), (_, other)| size(other).total_cmp(&size(one)));
    let view = |(result, metric): &(&BenchResult, &Metric)| {
        let since = metric.standing.as_ref().and_then(|standing| standing.commit.as_deref());
        context! {
            names => vec![name(&result.title())],
            count => 1,
            row => Serde(Row::of(metric)),
            since => since.filter(|commit| is_commit(commit)),
            change => change(metric).map(figures::percent),
        }
    };
    let items: Value = found.iter().take(max_lines).map(view).collect();
    context! { items, more => found.len().saturating_sub(max_lines) }
}

fn accepted(report: &Report, max_lines: usize) -> Value {
    let accepted = report.metrics().filter(|(_, metric)| metric.accepted).map(|(result, metric)| {
        let it = metric.acceptance.clone().unwrap_or_default();
        let cause = (
            it.via,
            it.by,
            it.source,
            it.pull_request,
            it.up_to.map(|up_to| figures::percent(up_to).replace(".0%", "%")),
        );
        (cause, format!("{}: {}", result.title(), metric.title()))
    });
    grouped(accepted, max_lines, |(via, by, source, pull_request, up_to)| {
        context! { via => Serde(via), by => name(&by), source => name(&source), pull_request, up_to }
    })
}

/// Returns the lines that would accept what makes the report red, ready for a commit message.
pub fn lines_to_accept(report: &Report) -> Option<String> {
    let fails = |metric: &Metric| metric.verdict == Some(Verdict::Regressed) || report.fail_on >= FailOn::Suspect;
    let mut by_benchmark: IndexMap<_, Vec<_>> = IndexMap::new();
    for (result, metric) in report.metrics().filter(|(_, it)| it.gate && it.is_worse() && !it.accepted && fails(it)) {
        let benchmark = pastable(result.title()).or_else(|| pastable(result.id.clone()));
        by_benchmark.entry(benchmark.unwrap_or_else(|| "*".to_owned())).or_default().push(metric);
    }
    let mut lines = Vec::new();
    for (benchmark, metrics) in &by_benchmark {
        let names: Option<Vec<_>> = metrics.iter().map(|metric| pastable(metric.title())).collect();
        match names.filter(|names| names.len() <= MAX_METRICS_NAMED) {
            Some(names) => {
                lines.extend(names.iter().zip(metrics).map(|(name, it)| line(&format!("{benchmark}:{name}"), &[it])));
            }
            None => lines.push(line(benchmark, metrics)),
        }
    }
    if lines.len() > MAX_ACCEPT_LINES {
        lines = vec![line("*", &by_benchmark.into_values().flatten().collect::<Vec<_>>())];
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Returns `text` if a line can hold it as it is, and it names nothing else.
fn pastable(text: String) -> Option<String> {
    let last_word = text.rsplit(' ').next().unwrap_or_default();
    let is_plain = !text.contains(['*', '?']) && !text.starts_with(':') && !last_word.starts_with(['+', '-']);
    (is_plain && !text.is_empty() && escape::line(text.trim(), MAX_PASTED_CHARS) == text).then_some(text)
}

fn line(names: &str, metrics: &[&Metric]) -> String {
    let sizes: Option<Vec<_>> = metrics.iter().map(|metric| size_to_accept(metric)).collect();
    match sizes.and_then(|sizes| sizes.into_iter().reduce(f64::max)) {
        Some(percent) => format!("{TRAILER} {names} +{percent}%"),
        None => format!("{TRAILER} {names}"),
    }
}

/// Returns a round percentage with room for the next run's noise: a quarter more, or the interval up to twice the change.
fn size_to_accept(metric: &Metric) -> Option<f64> {
    let change = metric.change.filter(|change| change.is_finite())?.abs();
    let far_end = metric.interval.map_or(0.0, |[low, high]| low.abs().max(high.abs()));
    let percent = (change * 1.25).max(far_end.min(change * 2.0)) * 100.0;
    let step = if percent < 5.0 { 1.0 } else { 5.0 };
    Some((percent / step).ceil() * step)
}
