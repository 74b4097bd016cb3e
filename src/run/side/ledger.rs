//! How each case of one side has fared, over all its measurements. No I/O.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::{
    config::{case::Case, id},
    judge::Attempts,
    model::{case::CaseResult, failure::Failure, vars::Vars, verdict::Status},
};

/// Our choice, so that a case that keeps stumbling does not fill the result.
const MAX_PROBLEMS: usize = 10;

#[derive(Default)]
pub struct Ledger {
    /// By label.
    cases: IndexMap<String, Entry>,
    /// The cases that have passed in the measurement at hand.
    passed: HashSet<String>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
struct Entry {
    result: CaseResult,
    is_unmeasured: bool,
    /// Its measurements, each of which may have had several runs and tries.
    measurements: Attempts,
    /// Why it will not be run again.
    failure: Option<Box<Failure>>,
}

impl Ledger {
    pub fn of(cases: &[Case]) -> Self {
        let entry = |case: &Case| {
            let folder = Some(format!("cases/{}", folder_name(case)));
            let result =
                CaseResult { phase: case.phase.clone(), case: case.vars.clone(), folder, ..Default::default() };
            (case.label(), Entry { result, is_unmeasured: case.is_unmeasured, ..Entry::default() })
        };
        Self { cases: cases.iter().map(entry).collect(), ..Self::default() }
    }

    fn entry(&mut self, case: &Case) -> &mut Entry {
        self.cases.entry(case.label()).or_default()
    }

    pub fn has_given_up(&self, case: &Case) -> bool {
        self.cases.get(&case.label()).is_some_and(|entry| entry.failure.is_some() && !entry.is_unmeasured)
    }

    /// Notes that `case` is on its try with this number, from 1.
    pub fn note_try(&mut self, case: &Case, number: u32) {
        let attempts = &mut self.entry(case).result.attempts;
        *attempts = number.max(*attempts);
    }

    /// Notes a failure that is not the end of `case`. `consequence` says what came of it.
    pub fn note_setback(&mut self, case: &Case, failure: &Failure, consequence: &str) {
        self.entry(case).result.problems.push(failure.summary());
        self.warn(case, &format!("{}; {consequence}", failure.summary()));
    }

    /// Notes the failure of an unmeasured phase. The cases that needed it are the ones that fail for it.
    pub fn note_unmeasured(&mut self, phase: &Case, failure: &Failure) {
        self.passed.remove(&phase.label());
        let entry = self.entry(phase);
        entry.result.problems.extend(failure.problems.iter().cloned());
        entry.failure = Some(failure.clone().into());
    }

    pub fn warn(&mut self, case: &Case, warning: &str) {
        let warning = in_case(&case.label(), warning);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn pass(&mut self, case: &Case) {
        self.entry(case).failure = None;
        self.passed.insert(case.label());
    }

    /// A case that has passed in an earlier measurement is allowed a few failures, as a whole benchmark is.
    pub fn fail(&mut self, case: &Case, failure: Box<Failure>) {
        self.passed.remove(&case.label());
        let entry = self.entry(case);
        if entry.measurements.fail(&failure) && entry.measurements.successes > 0 {
            self.note_setback(case, &failure, "its other runs still count");
        } else {
            entry.result.problems.extend(failure.problems.iter().cloned());
            entry.failure = Some(failure);
        }
    }

    /// Ends a measurement. Returns the labels of the cases that are given up, or their failure if no case has ever passed.
    pub fn close_measurement(&mut self) -> Result<Vec<String>, Box<Failure>> {
        for label in self.passed.drain() {
            self.cases[&label].measurements.succeed();
        }
        let measured = || self.cases.iter().filter(|(_, entry)| !entry.is_unmeasured);
        match self.failure() {
            Some(failure) if measured().all(|(_, entry)| entry.measurements.successes == 0) => Err(failure),
            _ => Ok(measured().filter(|(_, entry)| entry.failure.is_some()).map(|(label, _)| label.clone()).collect()),
        }
    }

    /// Gives every case another chance if none has ever passed: the whole side is then being tried again.
    pub fn open_measurement(&mut self) {
        if !self.has_any_passed() {
            self.cases.values_mut().for_each(|entry| (entry.failure, entry.measurements) = Default::default());
        }
    }

    pub fn has_any_passed(&self) -> bool {
        self.cases.values().any(|entry| !entry.is_unmeasured && entry.measurements.successes > 0)
    }

    /// Returns the failures of all the cases that are given up, as one: the gravest status, and the first one's log.
    pub fn failure(&self) -> Option<Box<Failure>> {
        let measured = self.cases.iter().filter(|(_, entry)| !entry.is_unmeasured);
        let failed = measured.filter_map(|(label, entry)| Some((label, entry.failure.as_deref()?)));
        let mut all: Option<Box<Failure>> = None;
        let mut by_problem = IndexMap::<&str, Vec<&str>>::new();
        for (label, failure) in failed {
            let all = all.get_or_insert_with(|| Box::new(Failure { metrics: Vec::new(), ..failure.clone() }));
            all.status = all.status.max(failure.status);
            all.is_service_error |= failure.is_service_error;
            all.metrics.extend(failure.metrics.iter().cloned());
            failure.problems.iter().for_each(|problem| by_problem.entry(problem).or_default().push(label));
        }
        all.as_mut()?.problems = by_problem.iter().map(|(problem, labels)| in_case(&listed(labels), problem)).collect();
        all
    }

    /// `unfinished` is the status of a case that has neither passed nor failed.
    pub fn results(&self, unfinished: Status) -> Vec<CaseResult> {
        let result = |(label, entry): (&String, &Entry)| {
            let has_passed = entry.measurements.successes > 0 || self.passed.contains(label);
            let status =
                entry.failure.as_ref().map_or(if has_passed { Status::Passed } else { unfinished }, |it| it.status);
            let problems = entry.result.problems.iter().take(MAX_PROBLEMS).cloned().collect();
            CaseResult { status, problems, ..entry.result.clone() }
        };
        self.cases.iter().map(result).collect()
    }
}

/// Returns the name of a case's folder.
pub fn folder_name(case: &Case) -> String {
    match (case.phase.as_deref(), case.vars.first()) {
        (Some(phase), _) => id::of(phase, &case.vars),
        (None, Some(_)) => id::of("case", &case.vars),
        (None, None) => id::of("run", &Vars::new()),
    }
}

fn in_case(label: &str, text: &str) -> String {
    if label.is_empty() { text.to_owned() } else { format!("with {label}: {text}") }
}

fn listed(labels: &[&str]) -> String {
    const MAX_LISTED: usize = 4;
    let more = labels.len().checked_sub(MAX_LISTED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    Vec::from_iter(labels.iter().take(MAX_LISTED).copied().chain(more.as_deref())).join(" and ")
}
