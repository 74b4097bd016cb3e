//! Changes, trends and lengths of time in a few characters.

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Our choice: what fits a table's column.
const MAX_TREND_BARS: usize = 8;

/// The least share of its level that a trend's full height stands for. Our choice, so that noise looks flat.
const MIN_RELATIVE_RANGE: f64 = 0.1;

/// Formats a fraction as a signed percentage: `+11.0%`. Only zero is shown as zero.
pub fn percent(fraction: f64) -> String {
    let percent = fraction * 100.0;
    match percent.abs() {
        0.0 => "0%".to_owned(),
        size if size.is_nan() => "?".to_owned(),
        size if size.is_infinite() => format!("{}∞", if percent < 0.0 { '-' } else { '+' }),
        ..0.00005 | 1e6.. => format!("{percent:+.0e}%"),
        size @ ..0.05 => format!("{percent:+.*}%", -size.log10().floor() as usize),
        99.95.. => format!("{percent:+.0}%"),
        _ => format!("{percent:+.1}%"),
    }
}

/// Draws a sparkline of the latest recorded values and then `now`. It is empty if nothing was recorded.
pub fn trend(past: &[f64], now: f64) -> String {
    let latest = &past[past.len().saturating_sub(MAX_TREND_BARS - 1)..];
    let values: Vec<f64> = latest.iter().copied().chain([now]).filter(|value| value.is_finite()).collect();
    if values.len() < 2 || !now.is_finite() {
        return String::new();
    }
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let middle = low.midpoint(high);
    let range = (high - low).max(middle.abs() * MIN_RELATIVE_RANGE).max(f64::MIN_POSITIVE);
    let bar = |value: &f64| BARS[((((value - middle) / range + 0.5) * 7.0).round() as usize).min(7)];
    values.iter().map(bar).collect()
}

/// Formats seconds like `6.1 s`, `12 min` or `2.5 h`.
pub fn elapsed(seconds: f64) -> String {
    match seconds {
        ..9.95 => format!("{seconds:.1} s"),
        ..119.5 => format!("{seconds:.0} s"),
        ..7170.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Formats dollars like `$1.23`. What costs anything is never shown as free.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.005 { "under $0.01".to_owned() } else { format!("${amount:.2}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_change_is_never_shown_as_none() {
        let shown = [0.11, -0.0312, 0.0, 0.00003, 1e-9, 2.5, f64::INFINITY].map(percent);
        assert_eq!(shown, ["+11.0%", "-3.1%", "0%", "+0.003%", "+1e-7%", "+250%", "+∞"]);
    }

    #[test]
    fn a_step_stands_out_and_noise_does_not() {
        assert_eq!(trend(&[100.0, 101.0, 100.0], 130.0), "▁▁▁█");
        assert_eq!(trend(&[100.0, 101.0, 100.0], 101.0), "▄▅▄▅");
        assert_eq!(trend(&[0.0; 30], 0.0), "▅".repeat(8));
        assert_eq!(trend(&[f64::NAN], 1.0), "");
    }
}
