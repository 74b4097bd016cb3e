//! Finds the highest load that is within limits, although any one probe may be wrong.
//!
//! This is Ulam's game of twenty questions with one lie, played by Berlekamp's rule (1964): each probe halves the
//! number of ways in which the rest could still turn out. It ends once every other answer has been contradicted twice.

/// The candidates are the counts of loads that pass, from none to all.
#[derive(Debug, Clone)]
pub struct LoadSearch {
    /// How many probes have contradicted each candidate, up to two.
    contradictions: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Measure the load with this index.
    Probe(usize),
    /// The index of the highest load that passes, if any does.
    Found(Option<usize>),
}

impl LoadSearch {
    pub fn among(loads: usize) -> Self {
        Self { contradictions: vec![0; loads + 1] }
    }

    pub fn observe(&mut self, load: usize, has_passed: bool) {
        let (too_few, enough) = self.contradictions.split_at_mut(load + 1);
        if has_passed { too_few } else { enough }.iter_mut().for_each(|count| *count = 2.min(*count + 1));
    }

    pub fn next(&self) -> Step {
        let is_alive = |count: &u8| *count < 2;
        let first = self.contradictions.iter().position(is_alive).unwrap_or_default();
        let last = self.contradictions.iter().rposition(is_alive).unwrap_or_default();
        if first == last {
            return Step::Found(first.checked_sub(1));
        }
        // The ways for a candidate to be the answer after so many more probes: one for each that may yet be wrong.
        let ways = |count: u8, probes: u64| [probes + 1, 1, 0, 0][usize::from(count)];
        let total = |probes| self.contradictions.iter().map(|count| ways(*count, probes)).sum::<u64>();
        let after = (0..63).find(|after| total(after + 1) <= 2 << after).unwrap_or(63);
        let (mut if_passed, mut if_failed) =
            (total(after), self.contradictions.iter().map(|it| ways(it + 1, after)).sum());
        let worst_case = |(load, count): (usize, &u8)| {
            let lost = ways(*count, after) - ways(count + 1, after);
            (if_passed, if_failed) = (if_passed - lost, if_failed + lost);
            (u64::max(if_passed, if_failed), load)
        };
        let probes = self.contradictions[..last].iter().enumerate().skip(first);
        Step::Probe(probes.map(worst_case).min().map_or(first, |(_, load)| load))
    }

    /// Returns a bound on the probes that a search among so many loads makes.
    pub fn max_probes(loads: usize) -> u32 {
        (1..63).find(|probes| (loads as u64 + 1) * u64::from(probes + 1) <= 1 << probes).unwrap_or(63) + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what is found, and in how many probes, if `passing` loads pass and the probe `wrong` says the opposite.
    fn search(loads: usize, passing: usize, wrong: u32) -> (Option<usize>, u32) {
        let mut search = LoadSearch::among(loads);
        for probes in 0.. {
            match search.next() {
                Step::Probe(load) => search.observe(load, (load < passing) != (probes == wrong)),
                Step::Found(found) => return (found, probes),
            }
        }
        unreachable!()
    }

    #[test]
    fn every_answer_is_found_whichever_probe_is_wrong() {
        assert_eq!(LoadSearch::max_probes(512), 14);
        for loads in (1..=40).chain([512]) {
            let most = LoadSearch::max_probes(loads);
            for (passing, wrong) in (0..=loads).flat_map(|passing| (0..=most).map(move |wrong| (passing, wrong))) {
                let (found, probes) = search(loads, passing, wrong);
                assert_eq!(found, passing.checked_sub(1), "{passing} of {loads}, probe {wrong} wrong");
                assert!(probes <= most, "{probes} probes for {passing} of {loads}, probe {wrong} wrong");
            }
        }
    }
}
