//! Finds the columns of a table that are parameters, so that rows which differ in one are not taken for repeats.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::{formats::prelude::*, model::origin::Qualifiers};

/// Our choices: the least ratio of a sweep's ends, and the ratio that noise is taken never to reach.
const MIN_SPREAD: f64 = 1.1;
const WIDE_SPREAD: f64 = 2.0;

/// Our choice: three round values that rise by this much are no repeats. Two must rise by its square.
const CHOSEN_SPREAD: f64 = 3.0;

/// Our own limit on the columns that are kept in case they vary later.
const MAX_FIXED: usize = 4;

/// A row of a CSV file, a JSON object or a pattern's match.
pub struct Row {
    /// What names it already. Only rows with one label could be repeats.
    pub label: String,
    pub cells: IndexMap<String, Cell>,
}

impl Row {
    /// Collects `rows`, unless they pass a limit. Each label makes at least one metric, and so may each cell of a row.
    pub fn gather(rows: impl Iterator<Item = Self>, findings: &mut Findings) -> Option<Vec<Self>> {
        let (mut all, mut labels, mut titles, mut cells) = (Vec::new(), HashSet::new(), HashSet::new(), 0);
        for row in rows {
            labels.insert(row.label.clone());
            titles.extend(row.cells.keys().filter(|title| !titles.contains(*title)).cloned().collect::<Vec<_>>());
            cells += row.cells.len();
            all.push(row);
            let counts =
                [(Limit::Metrics, labels.len().max(titles.len())), (Limit::Rows, all.len()), (Limit::Cells, cells)];
            if !counts.into_iter().all(|(limit, count)| findings.has_room(limit, count)) {
                return None;
            }
        }
        Some(all)
    }
}

pub struct Cell {
    pub text: String,
    /// In its base unit.
    pub number: Option<(f64, String)>,
}

impl Cell {
    pub fn new(text: &str, quantity: Option<(f64, &str)>) -> Self {
        let metric = quantity.map(|(value, unit)| Metric::new("", value, unit));
        Self { text: text.to_owned(), number: metric.map(|metric| (metric.value, metric.unit)) }
    }
}

/// The parameters of a table.
#[derive(Default)]
pub struct Sweep {
    /// Those in which rows with one label differ.
    varied: HashSet<String>,
    /// Columns that would be parameters if they varied, which identify a row once the table gains another.
    fixed: HashSet<String>,
}

impl Sweep {
    /// `results` are the columns known to hold results. If there are none, any column of numbers may.
    pub fn find(rows: &[Row], results: &[&str]) -> Self {
        let columns = Column::all(rows);
        let is_result = |column: &Column| results.contains(&column.title) || column.is_measured();
        let (first_result, last_result) = (columns.iter().position(is_result), columns.iter().rposition(is_result));
        let last_numbers = columns.iter().rposition(Column::is_numeric);
        let mut sweep = Self::default();
        for (at, column) in columns.iter().enumerate() {
            let is_only_result = first_result.is_none() && Some(at) == last_numbers;
            let precedes_a_result = last_result > Some(at);
            if precedes_a_result && !results.contains(&column.title) && column.looks_chosen() {
                sweep.varied.insert(column.title.to_owned());
            }
            if is_result(column) || is_only_result || column.is_incidental() {
                continue;
            }
            // People put what they set before what they measure.
            let is_leading = first_result.or(last_numbers).is_some_and(|result| at < result);
            let is_known = column.has_parameter_title();
            let is_swept = |values: &Vec<f64>| {
                let is_whole = values.iter().all(|value| value.fract() == 0.0);
                let is_sorted = values.is_sorted() || values.iter().rev().is_sorted();
                let is_wide = spread(values) >= WIDE_SPREAD;
                match (is_known, is_leading) {
                    _ if spread(values) < MIN_SPREAD => false,
                    (true, _) => true,
                    (_, true) => (is_whole || first_result.is_some()) && (is_sorted || is_wide),
                    _ => !results.is_empty() && is_whole && is_sorted && is_wide,
                }
            };
            if !column.varies() {
                let may_vary = is_known || is_leading && first_result.is_some() || !column.is_numeric();
                sweep.fixed.extend((may_vary && sweep.fixed.len() < MAX_FIXED).then(|| column.title.to_owned()));
            } else if column.has_words() && (is_known || !column.is_numeric())
                || column.is_declared()
                || column.identifies_work()
                || column.numbers().iter().any(is_swept)
            {
                sweep.varied.insert(column.title.to_owned());
            }
        }
        sweep
    }

    /// Returns whether a JSON field of this name holds nothing but parameters.
    pub fn declares(field: &str) -> bool {
        matches!(field, "params" | "parameters" | "args")
    }

    /// Returns whether a column is a parameter, and so no metric.
    pub fn varies(&self, title: &str) -> bool {
        self.varied.contains(title)
    }

    pub fn qualifiers(&self, row: &Row) -> Qualifiers {
        let cells = row.cells.iter().filter(|(title, _)| self.varies(title) || self.fixed.contains(*title));
        cells.map(|(title, cell)| (title.clone(), cell.text.clone())).collect()
    }
}

/// Returns the greatest size over the least, which is infinite from or across zero.
fn spread(values: &[f64]) -> f64 {
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
    match low {
        _ if low >= high => 1.0,
        _ if low <= 0.0 && high >= 0.0 => f64::INFINITY,
        _ => (high / low).max(low / high),
    }
}

struct Column<'a> {
    title: &'a str,
    /// The title's words in lower case, with a hyphen between.
    words: String,
    /// For each label, the different cells in the order in which they first appear.
    cells: IndexMap<&'a str, IndexMap<Option<&'a str>, Option<&'a Cell>>>,
}

impl<'a> Column<'a> {
    fn all(rows: &'a [Row]) -> Vec<Self> {
        let mut columns = IndexMap::<&str, IndexMap<&str, IndexMap<_, _>>>::new();
        let (mut rows_of, mut filled) = (HashMap::<&str, usize>::new(), HashMap::<_, usize>::new());
        for Row { label, cells } in rows {
            *rows_of.entry(label).or_default() += 1;
            for (title, cell) in cells {
                columns
                    .entry(title)
                    .or_default()
                    .entry(label)
                    .or_default()
                    .insert(Some(cell.text.as_str()), Some(cell));
                *filled.entry((title.as_str(), label.as_str())).or_default() += 1;
            }
        }
        let column = |(title, mut cells): (&'a str, IndexMap<&'a str, IndexMap<_, _>>)| {
            for (_, cells) in cells.iter_mut().filter(|(label, _)| filled[&(title, **label)] < rows_of[**label]) {
                cells.insert(None, None);
            }
            Self { title, words: kebab(&pattern!("([a-z])([A-Z])").replace_all(title, "$1 $2")), cells }
        };
        columns.into_iter().map(column).collect()
    }

    fn filled(&self) -> impl Iterator<Item = &'a Cell> {
        self.cells.values().flat_map(|cells| cells.values().flatten().copied())
    }

    fn numbers(&self) -> Vec<Vec<f64>> {
        let number = |cell: &Option<&Cell>| Some((*cell)?.number.as_ref()?.0);
        self.cells.values().map(|cells| cells.values().filter_map(number).collect()).collect()
    }

    fn varies(&self) -> bool {
        self.cells.values().any(|cells| cells.len() > 1)
    }

    fn is_numeric(&self) -> bool {
        self.filled().any(|cell| cell.number.is_some())
    }

    /// Returns whether any cell is more than a bare number.
    fn has_words(&self) -> bool {
        self.filled().any(|cell| cell.number.as_ref().is_none_or(|(_, unit)| !matches!(unit.as_str(), "" | "B")))
    }

    /// Returns whether it is a field of an object of parameters.
    fn is_declared(&self) -> bool {
        self.title.split_once('.').is_some_and(|(field, _)| Sweep::declares(field))
    }

    /// Returns whether it is an id of what was measured, such as `query_id`, and not of the occasion.
    fn identifies_work(&self) -> bool {
        let occasion = pattern!(
            "(?:^|-)(?:run|rep|repeat|trial|iteration|sample|attempt|job|build|task|request|trace|session|process|thread|host|machine|commit)-id$"
        );
        self.words.ends_with("-id") && !occasion.is_match(&self.words)
    }

    /// Returns whether its values are such as people choose, whatever its title: round, in order and far apart.
    fn looks_chosen(&self) -> bool {
        let is_round = |value: &f64| {
            let digits = format!("{value:e}").chars().take_while(|it| *it != 'e').filter(char::is_ascii_digit).count();
            *value > 0.0 && (digits <= 2 || value.log2().fract() == 0.0)
        };
        let is_series = |values: &Vec<f64>| {
            let is_counter = values.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
            let least_spread = if values.len() > 2 { CHOSEN_SPREAD } else { CHOSEN_SPREAD.powi(2) };
            values.is_sorted() && values.iter().all(is_round) && spread(values) >= least_spread && !is_counter
        };
        !pattern!("(?:^|-)(?:seed|pid|epoch|step)$").is_match(&self.words) && self.numbers().iter().any(is_series)
    }

    fn has_parameter_title(&self) -> bool {
        let known = pattern!(
            r"(?x) ^(?:n|m|k|x|np|tp|pp|bs|qd|load|scale|level|order|degree|param|parameter|arg|input)$
            | (?:^|-)(?:size|len|length|threads?|workers?|procs|processes|cores|cpus|gpus|nodes|ranks|clients|users
              |connections|concurrency|parallelism|batch|depth|width|height|dim|dims|dimensions?|elements|shards)$
            | ^(?:num|n)-"
        );
        self.is_declared() || known.is_match(&self.words)
    }

    /// Returns whether its unit or its title says that it was measured.
    fn is_measured(&self) -> bool {
        let known = pattern!(
            r"(?x) (?:^|-)(?:time|elapsed|duration|latency|throughput|bandwidth|speed|speedup|score|accuracy|loss|errors?
              |failures|failed|retries|misses|hits|faults|allocs|allocations|memory|mem|rss|cycles|instructions|mean|avg
              |average|median|min|max|std|stddev|stdev|sd|variance|p[0-9]+|ops|iops|rps|qps|tps|fps|[num]?s|secs?|seconds)
              (?:-|$)"
        );
        let is_size = self.has_parameter_title() || self.words == "bytes";
        // A size may have a unit, as in `4 KiB` or `16k`, but not that of a time or a rate.
        let is_result_unit = |unit: &str| !unit.is_empty() && (!is_size || unit == "s" || unit.contains('/'));
        let has_unit = self.filled().flat_map(|cell| &cell.number).any(|(_, unit)| is_result_unit(unit));
        let is_setting = self.has_parameter_title() && !pattern!("mem|rss|heap|error").is_match(&self.words);
        !self.is_declared() && (has_unit || self.is_numeric() && known.is_match(&self.words) && !is_setting)
    }

    /// Returns whether it counts the repeats, or says when, where or how well one went.
    fn is_incidental(&self) -> bool {
        let title = pattern!(
            r"(?x) ^(?:|i|no|nr|idx|index|(?:num-|n-)?(?:run|rep|repeat|repetition|replicate|trial|iter|iteration|sample
              |round|attempt)s?(?:-(?:no|nr|num|number|index))?|seed|epoch|step|pid|host|hostname|extra|range|note|notes
              |comment|message|status|success|error|errors|ts|when|start|started|end|ended|unnamed-0)$
            | (?:^|-)(?:id|uuid|date|datetime|timestamp|at|commit|sha)$"
        );
        let value = pattern!(r"[0-9]{1,4}[-/:][0-9]{1,2}[-/:][0-9]{1,4}|\b[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{20}|/tmp/");
        let is_stamp = |cell: &Cell| cell.number.is_none() && value.is_match(&cell.text);
        !self.is_declared() && (title.is_match(&self.words) && !self.identifies_work() || self.filled().any(is_stamp))
    }
}
