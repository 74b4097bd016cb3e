//! Seeded noise of several kinds.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Noise {
    Gaussian,
    Lognormal,
    /// Gaussian, and one run in twenty takes 1.2 to 2 times as long.
    Outliers,
    /// Three runs in ten are in a slow mode, which makes nine tenths of the variance.
    Bimodal,
    /// Four fifths of the variance carries over from run to run.
    Drift,
    /// Gaussian, and 15 runs in 100 take so many times as long.
    SlowMode(f64),
    /// Gaussian, and every other run, at random, takes twice as long.
    TwoSpeeds,
}

pub const NOISES: [Noise; 5] = [Noise::Gaussian, Noise::Lognormal, Noise::Outliers, Noise::Bimodal, Noise::Drift];

/// A machine whose runs take about one second.
#[derive(Debug, Clone)]
pub struct Machine {
    noise: Noise,
    cv: f64,
    pub drift: f64,
    state: u64,
    /// Real runs, the next one last. While there are any, they take the place of the noise.
    pub replay: Vec<f64>,
}

impl Machine {
    pub fn new(noise: Noise, cv: f64) -> Self {
        let kind = NOISES.iter().position(|other| *other == noise).unwrap_or(NOISES.len());
        let mut machine = Self { noise, cv, drift: 0.0, state: cv.to_bits() ^ kind as u64, replay: Vec::new() };
        machine.rest();
        machine
    }

    pub fn seeded(self, seed: usize) -> Self {
        Self { state: self.state ^ (seed as u64) << 32, ..self }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[(self.uniform() * choices.len() as f64) as usize]
    }

    /// SplitMix64, spelled out so that no release of a crate changes what the seeds give.
    pub fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let bits = (self.state ^ (self.state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// Lets enough time pass that the next run owes nothing to the last.
    pub fn rest(&mut self) {
        self.drift = self.normal();
    }

    pub fn run(&mut self) -> f64 {
        if let Some(real) = self.replay.pop() {
            return real;
        }
        let (cv, normal) = (self.cv, self.normal());
        match self.noise {
            Noise::Gaussian => 1.0 + cv * normal,
            Noise::Lognormal => (cv * normal).exp(),
            Noise::Outliers => {
                (1.0 + cv * normal) * if self.uniform() < 0.05 { 1.2 + 0.8 * self.uniform() } else { 1.0 }
            }
            Noise::Bimodal => {
                let mode = (f64::from(self.uniform() < 0.3) - 0.3) / 0.21_f64.sqrt();
                1.0 + cv * (0.9_f64.sqrt() * mode + 0.1_f64.sqrt() * normal)
            }
            Noise::SlowMode(factor) => (1.0 + cv * normal) * if self.uniform() < 0.15 { factor } else { 1.0 },
            Noise::TwoSpeeds => (1.0 + cv * normal) * if self.uniform() < 0.5 { 2.0 } else { 1.0 },
            Noise::Drift => {
                self.drift = 0.9 * self.drift + 0.19_f64.sqrt() * self.normal();
                1.0 + cv * (0.8_f64.sqrt() * self.drift + 0.2_f64.sqrt() * normal)
            }
        }
    }

    /// A history that ends at a level of one. Two steps of 10 to 30% lie at least five runs back, if it is that long.
    /// Each run is on another machine of a fleet whose speeds differ by `spread`.
    pub fn history(&mut self, runs: usize, spread: f64) -> Vec<f64> {
        self.rest();
        let mut past: Vec<f64> = (0..runs).map(|_| self.run() * (1.0 + spread * self.normal())).collect();
        for _ in 0..2 {
            let at = (self.uniform() * runs.saturating_sub(4) as f64) as usize;
            let step = (1.1 + 0.2 * self.uniform()).powi(if self.uniform() < 0.5 { 1 } else { -1 });
            past[..at].iter_mut().for_each(|value| *value *= step);
        }
        past
    }
}
