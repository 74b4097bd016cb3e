//! What a bisection came to, for a terminal, an issue and a program.

use std::collections::HashMap;

use minijinja::{context, value::Serde};
use serde::Serialize;
use serde_json::{Value, json};

use super::{escape, figures, render};
use crate::{
    judge::bisection::{Conclusion, Difference, Ending},
    model::{budget::Budget, text, unit},
};

/// Our choices, so that no range or message floods the report.
const MAX_LISTED: usize = 20;
const MAX_SUBJECT_CHARS: usize = 120;
const MAX_PROBLEM_CHARS: usize = 500;

pub struct BisectionReport<'a> {
    pub conclusion: &'a Conclusion,
    /// The benchmark's title.
    pub benchmark: String,
    pub good: &'a str,
    pub bad: &'a str,
    pub budget: Budget,
    /// By commit, for those of [`Self::listed`].
    pub subjects: HashMap<String, String>,
}

/// Where a comment's links lead.
#[derive(Debug, Default, Serialize)]
pub struct Links {
    pub repository_url: Option<String>,
    pub run_url: Option<String>,
    /// The one that merged the culprit.
    pub pull_request: Option<u64>,
}

impl BisectionReport<'_> {
    /// Returns the candidates that a report names.
    pub fn listed(conclusion: &Conclusion) -> &[String] {
        if conclusion.candidates.len() <= MAX_LISTED { &conclusion.candidates } else { &[] }
    }

    /// Says in a few sentences why there is a culprit, or none.
    pub fn reason(&self) -> String {
        let Conclusion { ending, candidates, merges, skipped, .. } = self.conclusion;
        let short = |commit: Option<&String>| commit.map_or("", |id| text::short_commit(id)).to_owned();
        let metric = self.conclusion.metric.as_ref().map(|it| format!("`{}`", it.title())).unwrap_or_default();
        let by = |difference: &Option<Difference>| difference.as_ref().map(change).unwrap_or_default();
        let (step, whole) = (by(&self.conclusion.step), by(&self.conclusion.ends));
        let range = format!("{} to {}", short(candidates.first()), short(candidates.last()));
        let left = format!("{} likely: {range}", text::count(candidates.len(), "commit"));
        let mut sentences = vec![match ending {
            Ending::Culprit => format!("{} changed {metric} by {step}.", short(candidates.first())),
            Ending::Hidden => format!(
                "One of the {} commits from {range} changed {metric} by {step}. All but the last cannot be measured.",
                candidates.len()
            ),
            Ending::NoDifference => {
                "The two ends show no difference, or none that can be traced in this noise.".to_owned()
            }
            Ending::Creep => {
                format!("{metric} changed by {whole} in a slow creep, and no one commit made much of that.")
            }
            Ending::Budget if !self.conclusion.are_ends_different => {
                format!("The budget of {} was spent before the ends were shown to differ.", self.budget)
            }
            Ending::Budget => format!("The budget of {} was spent with {left}.", self.budget),
            Ending::Broken => {
                let is_an_end = |commit: &str| commit == self.good || commit == self.bad;
                let needed = skipped.iter().find(|it| is_an_end(&it.commit)).or(skipped.last());
                let problem = needed.map(|it| escape::line(&it.problem, MAX_PROBLEM_CHARS)).unwrap_or_default();
                format!("The search needs {}, which cannot be measured: {problem}.", short(needed.map(|it| &it.commit)))
            }
            Ending::NoMetric => "No metric that gates is reported at both ends.".to_owned(),
            Ending::Unfinished => "The search was cut short. Run the same command to go on.".to_owned(),
        }];
        sentences.extend(merges.first().map(|merge| format!("It came in with the merge {}.", short(Some(merge)))));
        if self.conclusion.is_whole_merge && *ending == Ending::Culprit {
            sentences.push("It is a merge, and no commit of its branch was shown to do so alone.".to_owned());
        }
        if self.conclusion.has_more {
            sentences.push(format!("More remains: the ends differ by {whole}, so bisect each side of it too."));
        }
        if self.conclusion.is_budget_spent {
            sentences.push("There is more to measure: run it again with a larger `--budget` to go on.".to_owned());
        }
        sentences.join(" ")
    }

    pub fn json(&self) -> Value {
        let Conclusion { ending, candidates, metric, ends, step, merges, has_more, skipped, .. } = self.conclusion;
        json!({
            "culprit": self.conclusion.culprit(),
            "candidates": candidates,
            "change": step.as_ref().or(ends.as_ref()).and_then(|difference| difference.change),
            "runs": self.conclusion.runs,
            "builds": self.conclusion.builds,
            "reason": self.reason(),
            "outcome": ending,
            "benchmark": self.benchmark,
            "metric": metric.as_ref().map(|metric| metric.title()),
            "unit": metric.as_ref().map(|metric| &metric.unit),
            "good": self.good,
            "bad": self.bad,
            "ends": ends,
            "step": step,
            "merges": merges,
            "more_remains": has_more,
            "skipped": skipped,
            "seconds": self.conclusion.seconds,
        })
    }

    pub fn terminal(&self) -> String {
        render::built_in("bisection.txt", self.context(&Links::default())).trim_end().to_owned()
    }

    pub fn markdown(&self, links: &Links) -> String {
        render::built_in("bisection.md", self.context(links))
    }

    fn context(&self, links: &Links) -> minijinja::Value {
        let Conclusion { metric, ends, step, skipped, runs, builds, seconds, .. } = self.conclusion;
        let value = |value| unit::display(value, metric.as_ref().map_or("", |metric| &metric.unit));
        let row = |(what, it): (&str, &Difference)| {
            let (before, after) = (escape::line(&value(it.before), 40), escape::line(&value(it.after), 40));
            context! { what, from => &it.from, to => &it.to, before, after, change => change(it), pairs => it.pairs }
        };
        let rows =
            [("Fresh runs", step), ("The ends", ends)].into_iter().filter_map(|(what, it)| Some((what, it.as_ref()?)));
        let subject = |id: &String| escape::line(self.subjects.get(id).map_or("", String::as_str), MAX_SUBJECT_CHARS);
        context! {
            benchmark => &self.benchmark,
            reason => escape::line(&self.reason(), 2 * MAX_PROBLEM_CHARS),
            has_culprit => self.conclusion.culprit().is_some(),
            commits => Serde(Vec::from_iter(Self::listed(self.conclusion).iter().map(|id| (id, subject(id))))),
            rows => rows.map(row).collect::<Vec<_>>(),
            skipped => skipped.len(),
            runs,
            builds,
            time => figures::elapsed(*seconds),
            links => Serde(links),
        }
    }
}

fn change(difference: &Difference) -> String {
    let from_zero = if difference.after < 0.0 { f64::NEG_INFINITY } else { f64::INFINITY };
    figures::percent(difference.change.unwrap_or(from_zero))
}
