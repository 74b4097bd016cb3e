//! JavaScript's `console.time`, as Node.js, Deno, Bun and browsers print it.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("js-time", read, "lines like `parse: 12.345ms`, from `console.timeEnd`")
    .weak_clues(&["ms", "0s", "1s", "2s", "3s", "4s", "5s", "6s", "7s", "8s", "9s"]);

fn read(output: &Output, findings: &mut Findings) {
    // Many logs say `took: 12ms`. That counts only beside an unmistakable timer, or where the format is named.
    let timer = pattern!(
        r"(?m): (?:[0-9]+\.[0-9]{1,3}ms|[0-9]+\.[0-9]{3}s|[0-9.]+ ?m?s - timer ended|[0-9:.]+ \(.+:ss\.mmm\)) *$|^ *\[[0-9]+\.[0-9]{2}m?s\] "
    );
    let short = match output.is_detecting() {
        true if !timer.is_match(output.text) => return,
        true => pattern!(r"^(.+): ([0-9.]+ms|[0-9]+\.[0-9]{3}s|[0-9.]+ ?m?s - timer ended)$"),
        false => pattern!(r"^(.+): ([0-9.]+ ?m?s(?: - timer ended)?)$"),
    };
    for line in output.lines() {
        if let Some([label, text]) = groups(short, line) {
            findings.add(time(label, text.trim_end_matches(" - timer ended")).headline());
        } else if let Some([label, clock]) = groups(pattern!(r"^(.+): ([0-9:.]+) \((?:h:m)?m:ss\.mmm\)$"), line) {
            let seconds = clock.split(':').fold(0.0, |above, part| above * 60.0 + number_or_nan(part));
            findings.add(Metric::new(label, seconds, "s").headline());
        } else if let Some([text, label]) = groups(pattern!(r"^\[([0-9]+\.[0-9]{2}m?s)\] (.+)"), line) {
            // Bun also times its own loading of `.env` files.
            findings.extend((!label.starts_with("\".env")).then(|| time(label, text).headline()));
        }
    }
}
