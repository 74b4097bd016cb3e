//! A test martingale: a test that stays valid however often it is looked at.
//!
//! The null hypothesis is that each observation is as likely to be +x as −x. A coin picks each pair's order, so that
//! holds for an unchanged benchmark whatever the noise. The product of the factors `1 + λ·tanh(x / scale)` then has a
//! mean of one, and by Ville's inequality (1939) it ever reaches k at most one time in k. It can be read as the wealth
//! of someone who bets on each sign. See Ramdas, Grünwald, Vovk and Shafer, "Game-theoretic statistics and safe
//! anytime-valid inference" (2023).

use statrs::statistics::Statistics;

/// λ, the share of the wealth that one observation puts at stake. Under 1, so that no outlier can take it all.
const STAKE: f64 = 0.9;

/// A mixture over scales, as multiples of the threshold, with their weights. The best scale for a change μ in noise σ
/// is σ²/μ, and these span quiet machines to very noisy ones. The weights were chosen by simulation.
const MIXTURE: [(f64, f64); 5] = [(0.25, 0.35), (1.0, 0.35), (4.0, 0.2), (16.0, 0.07), (64.0, 0.03)];

/// Evidence that the observations lean to the positive side.
#[derive(Debug, Clone)]
pub struct Martingale {
    threshold: f64,
    /// One for each scale of the mixture, already weighted.
    wealths: [f64; MIXTURE.len()],
    peak: f64,
}

impl Martingale {
    pub fn new(threshold: f64) -> Self {
        Self { threshold, wealths: MIXTURE.map(|(_, weight)| weight), peak: 1.0 }
    }

    pub fn observe(&mut self, value: f64) {
        for (wealth, (scale, _)) in self.wealths.iter_mut().zip(MIXTURE) {
            *wealth *= factor(value / (scale * self.threshold));
        }
        self.peak = self.peak.max(self.wealth());
    }

    /// Whether the wealth has ever reached `odds`.
    pub fn has_reached(&self, odds: f64) -> bool {
        self.peak >= odds
    }

    /// Returns the fewest further observations that could take the wealth to `odds`.
    pub fn fewest_to_reach(&self, odds: f64) -> usize {
        if self.has_reached(odds) { 0 } else { ((odds / self.wealth()).ln() / STAKE.ln_1p()).ceil() as usize }
    }

    /// Returns how many observations like the `typical` ones take the wealth to `odds`, on average, at the best scale.
    pub fn expected_to_reach(&self, odds: f64, typical: impl Iterator<Item = f64> + Clone) -> f64 {
        let needed = |(wealth, (scale, _)): (&f64, (f64, f64))| {
            let growth = typical.clone().map(|value| factor(value / (scale * self.threshold)).ln()).mean();
            if growth > 0.0 { (odds / wealth).ln() / growth } else { f64::INFINITY }
        };
        self.wealths.iter().zip(MIXTURE).map(needed).fold(f64::INFINITY, f64::min)
    }

    fn wealth(&self) -> f64 {
        self.wealths.iter().sum()
    }
}

fn factor(scaled: f64) -> f64 {
    1.0 + STAKE * scaled.tanh()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_wealth_over_all_signs_is_one() {
        let sizes = [0.001, 0.04, 0.3, 7.0];
        let wealth = |signs: u32| {
            let mut martingale = Martingale::new(0.05);
            for (bit, size) in sizes.iter().enumerate() {
                martingale.observe(if signs >> bit & 1 == 1 { *size } else { -size });
            }
            martingale.wealth()
        };
        assert!(((0..16).map(wealth).sum::<f64>() / 16.0 - 1.0).abs() < 1e-12);
    }
}
