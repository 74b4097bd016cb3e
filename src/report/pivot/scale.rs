//! One axis of a chart: its range, its ticks, and where a value lies on it.

/// Values that span more than this ratio get a logarithmic axis. Our choice.
const MAX_LINEAR_RATIO: f64 = 50.0;
const MAX_STEPS: f64 = 6.0;

pub struct Scale {
    /// Round values, from the lowest of the axis to its highest.
    pub ticks: Vec<f64>,
    pub is_logarithmic: bool,
}

impl Scale {
    /// `values` are finite, and there is at least one.
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (low, high) = (values.clone().fold(f64::INFINITY, f64::min), values.fold(f64::NEG_INFINITY, f64::max));
        if low > 0.0 && high / low > MAX_LINEAR_RATIO {
            let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
            let stride = ((last - first) as f64 / MAX_STEPS).ceil() as usize;
            let powers = (first..last + stride as i32).step_by(stride);
            return Self { ticks: powers.map(|power| 10_f64.powi(power)).collect(), is_logarithmic: true };
        }
        // From zero, so that a small difference looks small.
        let (low, high) = (low.min(0.0), if low == high && low == 0.0 { 1.0 } else { high.max(0.0) });
        let least = (high / MAX_STEPS - low / MAX_STEPS).max(f64::MIN_POSITIVE);
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|step| *step >= least).unwrap_or(10.0 * power);
        let counts = (low / step).floor() as i32..=((high / step).ceil() as i32).max((low / step).floor() as i32 + 1);
        Self { ticks: counts.map(|count| f64::from(count) * step).collect(), is_logarithmic: false }
    }

    /// Returns how far along the axis `value` lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let ends = [self.ticks[0], self.ticks[self.ticks.len() - 1], value];
        let [low, high, value] = ends.map(|it| if self.is_logarithmic { it.ln() } else { it });
        (value - low) / (high - low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ticks_are_round_and_hold_every_value() {
        let ticks = |values: &[f64]| Scale::of(values.iter().copied()).ticks;
        assert_eq!(ticks(&[120.0, 930.0]), [0.0, 200.0, 400.0, 600.0, 800.0, 1000.0]);
        assert_eq!(ticks(&[2.0, 900.0]), [1.0, 10.0, 100.0, 1000.0]);
        for values in [[0.0, 0.0], [-3.0, 5.0], [7.0, 7.0], [1e-9, 1e9], [-2.0, -1.0]] {
            let scale = Scale::of(values.into_iter());
            assert!(
                scale.ticks.len() <= 9 && values.iter().all(|it| (0.0..=1.0).contains(&scale.share(*it))),
                "{values:?}"
            );
        }
    }
}
