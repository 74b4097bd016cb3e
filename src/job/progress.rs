//! The lines that stand for the output of the pairs after the first.

use std::time::{Duration, Instant};

use crate::{clients::console, judge::Progress};

/// Our choice: quick pairs would otherwise flood the log.
const MIN_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct ProgressLog {
    last_line: Option<Instant>,
}

impl ProgressLog {
    pub fn show(&mut self, progress: &dyn Fn() -> Progress) {
        if self.last_line.is_none_or(|last| last.elapsed() >= MIN_INTERVAL) {
            self.last_line = Some(Instant::now());
            console::info(line(&progress()));
        }
    }
}

fn line(progress: &Progress) -> String {
    let Progress { pairs, budget_left, regressed, suspect, undecided, improved, unchanged, worst } = progress;
    let left = budget_left.map_or_else(|| "budget spent".to_owned(), |left| format!("{left} of the budget left"));
    let counts = [regressed, suspect, undecided, improved, unchanged];
    let states = counts.into_iter().zip(["regressed", "suspect", "undecided", "improved", "unchanged"]);
    let states: Vec<_> =
        states.filter(|(count, _)| **count > 0).map(|(count, state)| format!("{count} {state}")).collect();
    let states = if states.is_empty() { "nothing to decide".to_owned() } else { states.join(", ") };
    let worst = worst.as_ref().map(|(title, change)| (console::masker().mask(title).into_owned(), change));
    let worst = worst.map(|(title, change)| match change {
        Some(change) => format!("; worst so far: {title:.80} {:+.1}%", change * 100.0),
        None => format!("; worst so far: {title:.80}"),
    });
    format!("Pair {pairs}, {left}: {states}{}", worst.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_pair_the_time_left_and_the_state_of_the_evidence() {
        let progress = Progress {
            pairs: 7,
            budget_left: "500s".parse().ok(),
            suspect: 1,
            unchanged: 12,
            worst: Some(("parse".to_owned(), Some(0.113))),
            ..Progress::default()
        };
        assert_eq!(
            line(&progress),
            "Pair 7, 8m20s of the budget left: 1 suspect, 12 unchanged; worst so far: parse +11.3%"
        );
    }
}
