//! What a comparison asks of history. In a Slurm job, which has no token, the submitting side answers.

use std::sync::PoisonError;

use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::{
    history::Past,
    judge::Rules,
    model::{metric::Metric, result::BenchResult},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    /// How does one measurement stand? A benchmark whose base failed is not new for want of records.
    Screen { base_failed: bool },
    /// And three, merged?
    Confirm,
    /// What was recorded of metrics that pairs have judged?
    Trends,
}

impl Job<'_> {
    pub async fn ask(&self, question: Question, rules: &Rules, metrics: &mut Vec<Metric>, result: &mut BenchResult) {
        match self.allocation {
            Some(allocation) => allocation.ask(question, metrics, result).await,
            None => self.look_up(question, rules, metrics, result),
        }
    }

    pub fn look_up(&self, question: Question, rules: &Rules, metrics: &mut [Metric], result: &mut BenchResult) {
        let mut screened = self.screened.lock().unwrap_or_else(PoisonError::into_inner);
        match question {
            Question::Screen { base_failed } => {
                let past = self.past(result).filter(|past| !(base_failed && matches!(past, Past::Nothing)));
                past.iter().for_each(|past| past.screen(rules, metrics));
                result.warnings.extend(past.as_ref().and_then(|past| past.lost_metrics(metrics)));
                *screened = past;
            }
            Question::Confirm => screened.iter().for_each(|past| past.confirm(rules, metrics)),
            // A store that cannot be read takes nothing from a verdict of pairs, so it is not even a warning.
            Question::Trends if self.actions.is_some() => {
                self.past(&mut result.clone()).iter().for_each(|past| past.add_trends(metrics));
            }
            Question::Trends => {}
        }
    }

    /// Whether `compare: auto` is to look at history.
    pub fn wants_history(&self) -> bool {
        self.allocation.map_or_else(|| self.has_history_at_hand(), |allocation| allocation.order.has_history)
    }
}
