//! How much a pair varies, and the level of several in spite of outliers: Huber's M-estimate (1964).

use std::f64::consts::SQRT_2;

use crate::model::metric::median;

/// The median of |x| for a standard normal x.
const NORMAL_MEDIAN_OF_ABS: f64 = 0.6745;

/// What lies more than this many deviations from the median counts as if it lay there.
const CLIP: f64 = 1.5;

/// The median of n differences is often too low, so it is raised by this share over n. Chosen by simulation.
const SMALL_SAMPLE_ALLOWANCE: f64 = 2.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Noise {
    /// The standard deviation of one pair's size, outliers aside.
    pub deviation: f64,
    /// The standard error of a location, times the root of its number of pairs. Outliers raise it.
    unit_error: f64,
}

impl Noise {
    /// Each of `groups` has the sizes of pairs that would be equal but for the noise.
    pub fn within<'a>(groups: impl Iterator<Item = &'a [f64]>) -> Self {
        let differences = groups.flat_map(|sizes| sizes.windows(2).map(|pair| (pair[1] - pair[0]).abs() / SQRT_2));
        let errors: Vec<_> = differences.collect();
        if errors.is_empty() {
            return Self::default();
        }
        let count = errors.len() as f64;
        let deviation = median(&errors) / NORMAL_MEDIAN_OF_ABS * (1.0 + SMALL_SAMPLE_ALLOWANCE / count);
        let squares: f64 = errors.iter().map(|error| error.min(CLIP * deviation).powi(2)).sum();
        let unclipped = errors.iter().filter(|error| **error <= CLIP * deviation).count() as f64;
        Self { deviation, unit_error: deviation.max((squares * count).sqrt() / unclipped) }
    }

    pub fn location(self, sizes: &[f64]) -> f64 {
        let (middle, clip) = (median(sizes), CLIP * self.deviation);
        sizes.iter().map(|size| size.clamp(middle - clip, middle + clip)).sum::<f64>() / sizes.len() as f64
    }

    /// Returns the standard error of the location of so many `pairs`.
    pub fn error(self, pairs: usize) -> f64 {
        self.unit_error / (pairs as f64).sqrt()
    }
}
