//! Confirms that the two ends differ, and chooses the metric to follow.

use indexmap::IndexMap;

use super::{Settings, readings::Readings, shift_test::ShiftTest};
use crate::{
    judge::{
        counts,
        pairs::DUET_MARGIN,
        runs::Key,
        scale::{log_ratio, sign_of_worse},
        significance::{MIN_PAIRS_TO_ALARM, Significance},
        threshold::Threshold,
    },
    model::metric::{Metric, median},
};

/// Addresses and process ids move a count by up to this share.
const COUNT_JITTER: f64 = 0.0001;

/// Two commits' counts differ once they are this many times further apart than the counts of one commit.
const COUNT_SPREADS: f64 = 4.0;

#[derive(Debug, Clone, Default)]
pub struct Ends {
    tracks: IndexMap<Key, Track>,
    pub pairs: usize,
}

pub enum Finding {
    /// No metric that gates is at both ends.
    NoMetric,
    Undecided,
    Alike,
    /// With the pairs so far of the metric that differs most.
    Different(Box<Readings>),
}

#[derive(Debug, Clone)]
struct Track {
    metric: Metric,
    /// For a metric without noise, the log ratio up to which two values are the same.
    tolerance: Option<f64>,
    margin: f64,
    values: Vec<[f64; 2]>,
    rise: ShiftTest,
    fall: ShiftTest,
}

impl Ends {
    pub fn observe(&mut self, good: &[Metric], bad: &[Metric], settings: &Settings) {
        self.pairs += 1;
        let good: IndexMap<_, _> = Key::all(good).into_iter().zip(good).collect();
        for (key, bad) in Key::all(bad).into_iter().zip(bad) {
            let Some(good) = good.get(&key).filter(|good| good.unit == bad.unit) else { continue };
            let track = self.tracks.entry(key).or_insert_with(|| Track::new(good, bad, settings));
            track.values.push([good.value, bad.value]);
            track.rise.observe(good.value, bad.value);
            track.fall.observe(bad.value, good.value);
        }
    }

    pub fn finding(&self) -> Finding {
        if self.tracks.is_empty() {
            return if self.pairs == 0 { Finding::Undecided } else { Finding::NoMetric };
        }
        let level = Significance::alarm(1, self.tracks.len());
        let is_rare = |track: &Track| self.pairs >= 2 * track.values.len() + MIN_PAIRS_TO_ALARM;
        let is_open = |track: &Track| track.is_shown(level) || !track.is_futile() && !is_rare(track);
        let open = || self.tracks.iter().filter(|(_, track)| is_open(track));
        let ranked = open().map(|(key, track)| (track.rank(), key, track));
        let Some((_, key, leader)) = ranked.reduce(|best, next| if next.0 > best.0 { next } else { best }) else {
            return Finding::Alike;
        };
        let is_too_early = self.pairs < MIN_PAIRS_TO_ALARM && open().any(|(_, track)| track.tolerance.is_none());
        if is_too_early || !leader.is_shown(level) {
            return Finding::Undecided;
        }
        let is_rise = if leader.tolerance.is_some() { leader.size() > 0.0 } else { leader.rise.is_shown(level) };
        let Track { metric, tolerance, margin, values, .. } = leader.clone();
        Finding::Different(Box::new(Readings::new(key.clone(), metric, is_rise, tolerance.is_some(), margin, values)))
    }

    /// Returns the metric that seems to differ most, with its values in each pair.
    pub fn leader(&self) -> Option<(&Metric, &[[f64; 2]])> {
        let leader = self.tracks.values().reduce(|best, next| if next.rank() > best.rank() { next } else { best })?;
        Some((&leader.metric, &leader.values))
    }
}

impl Track {
    fn new(good: &Metric, bad: &Metric, settings: &Settings) -> Self {
        let spread = |count: &Metric| count.samples.first().map_or(0.0, |other| log_ratio(*other, count.value).abs());
        let tolerance = match settings.trusts_exact && settings.rules.is_exact(bad) {
            true if !settings.rules.is_count(bad) => Some(0.0),
            true if counts::disagreement(good).or(counts::disagreement(bad)).is_none() => {
                Some(COUNT_JITTER.max(COUNT_SPREADS * spread(good).max(spread(bad))))
            }
            _ => None,
        };
        let margin = if settings.is_duet { DUET_MARGIN * Threshold::of(bad).log_ratio() } else { 0.0 };
        let test = ShiftTest::new(margin);
        Self { metric: bad.clone(), tolerance, margin, values: Vec::new(), rise: test.clone(), fall: test }
    }

    fn size(&self) -> f64 {
        median(&self.rise.log_ratios)
    }

    /// A regression that crosses its threshold comes before any other change, and then the larger.
    fn rank(&self) -> (bool, f64) {
        let (size, sign) = (self.size(), self.metric.better.map_or(0.0, sign_of_worse));
        (size * sign > Threshold::of(&self.metric).log_ratio(), size.abs())
    }

    fn is_shown(&self, level: Significance) -> bool {
        let by_test = || self.rise.is_shown(level) || self.fall.is_shown(level);
        self.tolerance.map_or_else(by_test, |tolerance| self.size().abs() > tolerance)
    }

    fn is_futile(&self) -> bool {
        self.tolerance.is_some() || self.rise.is_futile() && self.fall.is_futile()
    }
}
