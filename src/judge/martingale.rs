//! A test martingale: a test that stays valid however often it is looked at.
//!
//! The null hypothesis is that each observation is as likely to be +x as −x. A coin picks each pair's order, so that
//! holds for an unchanged benchmark whatever the noise. The product of the factors `1 + λ·tanh(x / scale)` then has a
//! mean of one, and by Ville's inequality (1939) it ever reaches k at most one time in k. It can be read as the wealth
//! of someone who bets on each sign. See Ramdas, Grünwald, Vovk and Shafer, "Game-theoretic statistics and safe
//! anytime-valid inference" (2023).

use statrs::statistics::Statistics;

/// The highest λ, the share of the wealth that one observation puts at stake. Under 1, so that no outlier can take it all.
const STAKE: f64 = 0.9;

/// One way to bet: its scale as a multiple of the threshold, its λ, and its weight in the mixture.
type Bet = (f64, f64, f64);

/// The best scale for a change μ in noise σ is σ²/μ, and these span quiet machines to very noisy ones. The weights
/// were chosen by simulation.
const TO_SHOW: &[Bet] =
    &[(0.25, STAKE, 0.35), (1.0, STAKE, 0.35), (4.0, STAKE, 0.2), (16.0, STAKE, 0.07), (64.0, STAKE, 0.03)];

/// With a cautious bet too. It wins where many pairs are close and the rest far out, as on a busy machine.
const TO_RULE_OUT: &[Bet] = &[
    (0.25, STAKE, 0.3),
    (1.0, STAKE, 0.25),
    (1.0, 0.45, 0.2),
    (4.0, STAKE, 0.17),
    (16.0, STAKE, 0.06),
    (64.0, STAKE, 0.02),
];

/// Evidence that the observations lean to the positive side.
#[derive(Debug, Clone)]
pub struct Martingale {
    threshold: f64,
    bets: &'static [Bet],
    /// One for each bet, already weighted.
    wealths: Vec<f64>,
    peak: f64,
}

impl Martingale {
    /// Returns one that shows a change.
    pub fn to_show(threshold: f64) -> Self {
        Self::new(threshold, TO_SHOW)
    }

    /// Returns one that rules out a change of some size.
    pub fn to_rule_out(threshold: f64) -> Self {
        Self::new(threshold, TO_RULE_OUT)
    }

    fn new(threshold: f64, bets: &'static [Bet]) -> Self {
        Self { threshold, bets, wealths: bets.iter().map(|(.., weight)| *weight).collect(), peak: 1.0 }
    }

    pub fn observe(&mut self, value: f64) {
        for (wealth, bet) in self.wealths.iter_mut().zip(self.bets) {
            *wealth *= factor(bet, value / self.threshold);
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

    /// Returns how many observations like the `typical` ones take the wealth to `odds`, on average, by the best bet.
    pub fn expected_to_reach(&self, odds: f64, typical: impl Iterator<Item = f64> + Clone) -> f64 {
        let needed = |(wealth, bet): (&f64, &Bet)| {
            let growth = typical.clone().map(|value| factor(bet, value / self.threshold).ln()).mean();
            if growth > 0.0 { (odds / wealth).ln() / growth } else { f64::INFINITY }
        };
        self.wealths.iter().zip(self.bets).map(needed).fold(f64::INFINITY, f64::min)
    }

    fn wealth(&self) -> f64 {
        self.wealths.iter().sum()
    }
}

fn factor((scale, stake, _): &Bet, in_thresholds: f64) -> f64 {
    1.0 + stake * (in_thresholds / scale).tanh()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_wealth_over_all_signs_is_one() {
        let sizes = [0.001, 0.04, 0.3, 7.0];
        for fresh in [Martingale::to_show(0.05), Martingale::to_rule_out(0.05)] {
            let wealth = |signs: u32| {
                let mut martingale = fresh.clone();
                for (bit, size) in sizes.iter().enumerate() {
                    martingale.observe(if signs >> bit & 1 == 1 { *size } else { -size });
                }
                martingale.wealth()
            };
            assert!(((0..16).map(wealth).sum::<f64>() / 16.0 - 1.0).abs() < 1e-12);
        }
    }
}
