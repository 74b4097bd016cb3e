//! Metrics as rows: the ones that need attention, then all that fit, with each sweep as one grid.

use std::{cmp::Reverse, collections::HashSet};

use indexmap::{IndexMap, IndexSet};
use minijinja::{Value, context, value::Serde};
use serde::Serialize;

use super::{message, name};
use crate::{
    model::{
        metric::{Metric, Source},
        result::BenchResult,
        unit, vars,
        verdict::Verdict,
    },
    report::{doubts, figures},
};

/// How many metrics are listed at the top. Our choice: as many as a reader takes in at a glance.
const MAX_ATTENTION_ROWS: usize = 15;

/// How many of the other gating metrics a message lists. Our choice, to keep it short.
const MAX_HEADLINES: usize = 50;

/// A sweep with more metrics is transposed, if that makes it narrower. Our choice: what fits a comment's width.
const MAX_COLUMNS: usize = 6;

/// A sweep whose grid would be emptier than this is listed in rows, as when the metrics' names hold the case.
const MAX_CELLS_PER_METRIC: usize = 2;

/// One metric, with its figures as people read them. What is not known is empty.
#[derive(Debug, Serialize)]
pub struct Row {
    /// The name with its case.
    pub metric: String,
    pub name: String,
    pub case: String,
    pub value: String,
    pub base: String,
    pub from: Option<Source>,
    pub change: String,
    pub interval: Option<[String; 2]>,
    pub trend: String,
    pub verdict: Option<Verdict>,
    pub gate: bool,
    pub accepted: bool,
}

impl Row {
    pub fn of(metric: &Metric) -> Self {
        let shown = |value| name(&unit::display(value, &metric.unit));
        Self {
            metric: name(&metric.title()),
            name: name(&metric.name),
            case: name(&vars::label(&metric.case)),
            value: shown(metric.value),
            base: metric.baseline.as_ref().map(|baseline| shown(baseline.value)).unwrap_or_default(),
            from: metric.baseline.as_ref().map(|baseline| baseline.from),
            change: metric.change.map(figures::percent).unwrap_or_default(),
            interval: metric.interval.filter(|[low, high]| low != high).map(|ends| ends.map(figures::percent)),
            trend: figures::trend(&metric.trend, metric.value),
            verdict: metric.verdict,
            gate: metric.gate,
            accepted: metric.accepted && metric.is_worse(),
        }
    }
}

/// A metric, and where it stands among all of them.
#[derive(Clone, Copy)]
struct RankedMetric<'a> {
    order: usize,
    benchmark: usize,
    /// How many graver ones its benchmark has with the same verdict.
    turn: usize,
    metric: &'a Metric,
}

impl RankedMetric<'_> {
    fn severity(&self) -> impl Ord + use<> {
        let Metric { gate, verdict, accepted, change, .. } = *self.metric;
        // The bits of a float that is not negative sort as it does.
        (Reverse((self.needs_attention(), gate, verdict, !accepted, change.unwrap_or(0.0).abs().to_bits())), self.order)
    }

    fn needs_attention(&self) -> bool {
        self.metric.gate && self.metric.verdict >= Some(Verdict::Improved) && !doubts::is_in_doubt(self.metric)
    }
}

/// Builds the tables of `results`, with the `max_items` most severe metrics. Of those whose ids are `in_pivots`, it
/// lists only what needs attention.
pub fn tables(results: &[&BenchResult], in_pivots: &HashSet<&str>, max_items: usize) -> Value {
    let titles: Vec<_> = results.iter().map(|result| name(&result.title())).collect();
    let all = results
        .iter()
        .enumerate()
        .flat_map(|(benchmark, result)| result.metrics.iter().map(move |metric| (benchmark, metric)));
    let mut kept: Vec<_> = all
        .enumerate()
        .map(|(order, (benchmark, metric))| RankedMetric { order, benchmark, turn: 0, metric })
        .collect();
    let all = kept.len();
    kept.retain(|ranked| ranked.needs_attention() || !in_pivots.contains(&*results[ranked.benchmark].id));
    let total = kept.len();
    let notable = kept.iter().filter(|ranked| ranked.needs_attention()).count();
    kept.sort_unstable_by_key(RankedMetric::severity);
    interleave_benchmarks(&mut kept[..notable], results.len());
    kept.truncate(max_items);

    let (attention, others) = kept.split_at_mut(notable.min(MAX_ATTENTION_ROWS).min(max_items));
    attention.sort_unstable_by_key(RankedMetric::severity);
    let (attention_notes, other_notes) = (notes(attention, &titles), notes(others, &titles));
    let more_attention = notable - attention.len();
    let attention = rows(attention, &titles);
    let mut headlines: Vec<_> =
        others.iter().filter(|ranked| ranked.metric.gate).take(MAX_HEADLINES).copied().collect();
    headlines.sort_unstable_by_key(|ranked| ranked.order);

    kept.sort_unstable_by_key(|ranked| (ranked.benchmark, !ranked.metric.gate, ranked.order));
    let (mut single, mut sweeps) = (Vec::<RankedMetric>::new(), Vec::new());
    for of_one in kept.chunk_by(|one, next| one.benchmark == next.benchmark) {
        let (swept, rest): (Vec<RankedMetric>, Vec<_>) = of_one.iter().partition(|it| !it.metric.case.is_empty());
        let grid = sweep(&swept, &titles[of_one[0].benchmark]);
        single.extend(if grid.is_some() { &rest } else { of_one });
        sweeps.extend(grid);
    }
    context! {
        attention,
        more_attention,
        attention_notes,
        other_notes,
        headlines => rows(&headlines, &titles),
        table => rows(&single, &titles),
        sweeps,
        metric_count => total,
        pivoted_count => all - total,
        metrics_cut => total - kept.len(),
        ungated => kept.iter().any(|ranked| !ranked.metric.gate),
    }
}

/// Interleaves the benchmarks within each verdict: every one's worst metric comes before any one's second, so that none
/// crowds out the rest.
fn interleave_benchmarks(most_severe_first: &mut [RankedMetric], benchmarks: usize) {
    for alike in most_severe_first.chunk_by_mut(|one, next| {
        (one.metric.verdict, one.metric.accepted) == (next.metric.verdict, next.metric.accepted)
    }) {
        let mut turns = vec![0; benchmarks];
        for ranked in alike.iter_mut() {
            ranked.turn = turns[ranked.benchmark];
            turns[ranked.benchmark] += 1;
        }
        alike.sort_by_key(|ranked| ranked.turn);
    }
}

/// Returns a table's `rows`, and which of its columns have anything in them.
fn rows(metrics: &[RankedMetric], titles: &[String]) -> Value {
    #[derive(Serialize)]
    struct Named<'a> {
        benchmark: &'a str,
        #[serde(flatten)]
        row: Row,
    }
    let rows: Vec<_> = metrics
        .iter()
        .map(|ranked| Named { benchmark: &titles[ranked.benchmark], row: Row::of(ranked.metric) })
        .collect();
    let any = |has: fn(&Row) -> bool| rows.iter().any(|named| has(&named.row));
    context! {
        changes => any(|row| !row.change.is_empty()),
        trends => any(|row| !row.trend.is_empty()),
        verdicts => any(|row| row.verdict.is_some()),
        rows => Serde(&rows),
    }
}

/// Returns the metrics' notes, each said once for a benchmark.
fn notes(metrics: &[RankedMetric], titles: &[String]) -> Value {
    let mut by_benchmark: IndexMap<_, Vec<&Metric>> = IndexMap::new();
    for ranked in metrics.iter().filter(|ranked| ranked.metric.note.is_some()) {
        by_benchmark.entry(ranked.benchmark).or_default().push(ranked.metric);
    }
    let view = |benchmark: usize, (metric, others): (&Metric, usize)| {
        context! {
            benchmark => &titles[benchmark],
            metric => name(&metric.title()),
            others,
            verdict => Serde(metric.verdict),
            text => metric.note.as_deref().map(message),
        }
    };
    let of_one = |(benchmark, metrics): (usize, Vec<_>)| {
        doubts::notes(metrics.into_iter()).into_iter().map(move |note| view(benchmark, note))
    };
    by_benchmark.into_iter().flat_map(of_one).collect()
}

/// Builds the grid of one benchmark's cases against its metrics, unless it would be sparse or hide one behind another.
fn sweep(metrics: &[RankedMetric], title: &str) -> Option<Value> {
    let mut in_order = metrics.to_vec();
    in_order.sort_unstable_by_key(|ranked| ranked.order);
    let cases: IndexSet<_> = in_order.iter().map(|ranked| vars::label(&ranked.metric.case)).collect();
    let names: IndexSet<_> = metrics.iter().map(|ranked| ranked.metric.name.clone()).collect();
    let cells: IndexMap<_, _> = metrics
        .iter()
        .map(|RankedMetric { metric, .. }| {
            ((cases.get_index_of(&vars::label(&metric.case)), names.get_index_of(&metric.name)), *metric)
        })
        .collect();
    let is_sparse = cases.len() * names.len() > MAX_CELLS_PER_METRIC * metrics.len();
    if metrics.is_empty() || is_sparse || cells.len() < metrics.len() {
        return None;
    }

    let turned = names.len() > MAX_COLUMNS && cases.len() < names.len();
    let (down, across) = if turned { (&names, &cases) } else { (&cases, &names) };
    let line = |(row, label): (usize, &String)| {
        let cell = |column| {
            let (case, name) = if turned { (column, row) } else { (row, column) };
            cells.get(&(Some(case), Some(name))).map(|metric| Value::from(Serde(Row::of(metric))))
        };
        context! { label => name(label), cells => (0..across.len()).map(cell).collect::<Value>() }
    };
    Some(context! {
        benchmark => title,
        turned,
        columns => across.iter().map(|label| name(label)).collect::<Value>(),
        lines => down.iter().enumerate().map(line).collect::<Value>(),
    })
}
