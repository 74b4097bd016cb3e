//! EleutherAI's lm-evaluation-harness: its results file, or the tables that it prints.

use std::collections::HashSet;

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("lm-eval", read, "the `results_*.json` of `--output_path`, or a table headed `|Tasks|Version|`")
        .aliases(&["lm_eval", "lm-evaluation-harness"])
        .clues(&["_stderr", ",none\"", "\"n-shot\"", "Stderr"]);

struct Score<'a> {
    task: &'a str,
    metric: &'a str,
    filter: &'a str,
    value: f64,
    stderr: Option<f64>,
    better: Option<Better>,
    /// Whether a group's score sums it up.
    is_in_group: bool,
}

impl Score<'_> {
    fn name(&self) -> String {
        let filter = Some(("filter", self.filter)).filter(|_| !matches!(self.filter, "" | "none"));
        with_parameters(&format!("{}:{}", self.task, self.metric), filter.into_iter())
    }

    fn add(self, findings: &mut Findings) {
        if self.metric == "bypass" {
            return findings.problem(format!("`{}` was not scored; leave out `--predict_only`", self.task));
        }
        // Some versions print `↑` beside every metric, so a name that is known to be a loss wins.
        let is_loss = pattern!("(?:^|_)(?:perplexity|ppl|bits_per_byte|loss|brier_score|ter|wer|cer)$");
        let is_score = pattern!("(?:^|_)(?:acc|exact|em|f1|mcc|mc[12]|bleu|chrf|rouge.*|pass.*)(?:_|$)");
        let better = match self.metric {
            metric if is_loss.is_match(metric) => Some(Better::Lower),
            metric => self.better.or(is_score.is_match(metric).then_some(Better::Higher)),
        };
        let stderr = self.stderr.filter(|error| error.is_finite() && *error >= 0.0);
        let metric = Metric::new(findings.distinct(self.name()), self.value, "");
        findings.add(Metric { better, stderr, ..metric }.headline_if(!self.is_in_group));
    }
}

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"results\"", findings) {
        read_results(&document, findings);
    }
    if findings.is_empty() {
        read_tables(output, findings);
    }
}

fn read_results(document: &Value, findings: &mut Findings) {
    let results = &document["results"];
    // Before 0.4 there were no filters, and a key was the metric alone.
    let has_filters = results.entries().any(|(_, task)| task.entries().any(|(key, _)| key.contains(',')));
    if !has_filters && !document["versions"].is_object() {
        return;
    }
    let scores = |task: &str| {
        let keys = results[task].entries().filter(move |(key, value)| {
            if has_filters { key.contains(',') } else { !value.is_object() && *key != "alias" }
        });
        let split = keys.map(|(key, value)| (key.split_once(',').unwrap_or((key, "")), value));
        split.filter(|((metric, _), _)| !metric.ends_with("_stderr"))
    };
    let scored_groups = document["group_subtasks"].entries().filter(|(group, _)| scores(group).next().is_some());
    let members =
        scored_groups.flat_map(|(group, tasks)| tasks.items().iter().map(Json::text).filter(move |it| *it != group));
    let members: HashSet<_> = members.collect();
    for (task, figures) in results.entries() {
        findings.qualify(document["n-shot"][task].number().map(|count| ("n-shot", count.to_string())));
        if document["n-samples"][task]["effective"].number().or(figures["sample_len"].number()) == Some(0.0) {
            findings.problem(format!("`{task}` was scored on no documents"));
        }
        for ((metric, filter), value) in scores(task) {
            let stderr = format!("{metric}_stderr{}{filter}", if has_filters { "," } else { "" });
            let is_higher = document["higher_is_better"][task][metric].as_bool();
            let score = Score {
                task,
                metric,
                filter,
                value: value.number_or_nan(),
                stderr: figures[stderr].number(),
                better: is_higher.map(|is_higher| if is_higher { Better::Higher } else { Better::Lower }),
                is_in_group: members.contains(task),
            };
            score.add(findings);
        }
    }
}

fn read_tables(output: &Output, findings: &mut Findings) {
    let is_header = |line: &str| pattern!(r"^\| *(?:Tasks?|Groups) *\| *Version *\|.*\| *Stderr *\|$").is_match(line);
    // The table of groups repeats rows of the table of tasks above it.
    let mut listed = HashSet::new();
    for mut lines in output.sections(is_header) {
        let header: Vec<_> = lines.next().unwrap_or_default().split('|').map(str::trim).collect();
        let repeats = header[1] == "Groups";
        if !repeats {
            listed.clear();
        }
        let mut outline = Outline::default();
        for line in lines.take_while(|line| line.starts_with('|')).skip(1) {
            let row: Vec<_> = line.split('|').collect();
            if row.len() != header.len() {
                findings.parse_error(format!("this row is not whole: {line}"));
                continue;
            }
            let cell = |title: &str| header.iter().position(|own| *own == title).map_or("", |at| row[at].trim());
            outline.enter(row[1]);
            if matches!(cell("Metric"), "" | "alias" | "name" | "sample_len" | "sample_count") {
                continue;
            }
            let arrow = |arrow| row.iter().any(|cell| cell.trim() == arrow);
            let (task, is_in_group) = outline.score();
            let score = Score {
                task: &task,
                metric: cell("Metric"),
                filter: cell("Filter"),
                value: number_or_nan(cell("Value")),
                stderr: number(cell("Stderr").trim_start_matches("np.float64(").trim_end_matches(')')),
                better: arrow("↑").then_some(Better::Higher).or(arrow("↓").then_some(Better::Lower)),
                is_in_group,
            };
            if (listed.insert(score.name()) || !repeats) && findings.has_room(Limit::Metrics, listed.len()) {
                findings.qualify([("n-shot", cell("n-shot"))]);
                score.add(findings);
            }
        }
    }
}

/// The task of the current row, below the groups that hold it. Each has its indent, and whether it has a score.
#[derive(Default)]
struct Outline<'a>(Vec<(usize, &'a str, bool)>);

impl<'a> Outline<'a> {
    /// Takes a row's first cell, which is empty where the task above goes on.
    fn enter(&mut self, cell: &'a str) {
        let (indent, label) = match cell.split_once("- ").filter(|(indent, _)| indent.trim().is_empty()) {
            Some((indent, label)) => (indent.len() + 1, label.trim()),
            None => (0, cell.trim()),
        };
        if !label.is_empty() {
            self.0.retain(|(above, ..)| *above < indent);
            self.0.push((indent, label, false));
        }
    }

    /// Notes that the task has a score. Returns its name, and whether one of its groups has a score too.
    fn score(&mut self) -> (String, bool) {
        let Some(((_, label, is_scored), groups)) = self.0.split_last_mut() else { return Default::default() };
        *is_scored = true;
        // The table has an alias, which by custom is the name without its group's: `formal_logic` below `mmlu`.
        let name = match groups.first().filter(|(_, root, _)| !label.starts_with(root)) {
            Some((_, root, _)) => format!("{root}_{}", label.replace(' ', "_")),
            None => (*label).to_owned(),
        };
        (name, groups.iter().any(|(.., is_scored)| *is_scored))
    }
}
