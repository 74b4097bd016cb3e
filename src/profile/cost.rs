//! A cost with its sampling error, and the same on both sides.

use std::ops::AddAssign;

/// A difference within this many standard deviations is noise. With a and b samples, that is 3√(a + b).
pub const NOISE_DEVIATIONS: f64 = 3.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Base,
    Head,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cost {
    pub weight: f64,
    pub variance: f64,
}

impl Cost {
    pub fn exact(weight: f64) -> Self {
        Self { weight, variance: 0.0 }
    }

    /// The cost of samples that each stand for `period`. Their number has a Poisson distribution.
    pub fn sampled(weight: f64, period: f64) -> Self {
        Self { weight, variance: weight * period }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { weight: self.weight * factor, variance: self.variance * factor * factor }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.variance += other.variance;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Costs {
    pub base: Cost,
    pub head: Cost,
}

impl Costs {
    pub fn difference(self) -> f64 {
        self.head.weight - self.base.weight
    }

    pub fn larger(self) -> f64 {
        self.base.weight.max(self.head.weight)
    }

    /// Returns the largest difference that sampling alone explains.
    pub fn noise(self) -> f64 {
        NOISE_DEVIATIONS * (self.base.variance + self.head.variance).sqrt()
    }

    /// Returns whether they differ by more than noise, and by more than `floor`.
    pub fn differ(self, floor: f64) -> bool {
        self.difference().abs() > self.noise().max(floor)
    }

    pub fn with_head_scaled(self, factor: f64) -> Self {
        Self { head: self.head.scaled(factor), ..self }
    }
}

impl AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.base += other.base;
        self.head += other.head;
    }
}
