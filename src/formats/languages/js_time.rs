//! JavaScript's `console.time`, as Node.js, Deno and browsers print it.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("js-time", read, "lines like `parse: 12.345ms`, from `console.timeEnd`")
    .weak_clues(&["ms", "0s", "1s", "2s", "3s", "4s", "5s", "6s", "7s", "8s", "9s"]);

fn read(output: &Output, findings: &mut Findings) {
    // Many logs say `took: 12 ms`, so that counts only where the format is named.
    let short = match output.is_detecting() {
        true => pattern!(r"^(.+): ([0-9]+\.[0-9]{1,3}ms|[0-9]+\.[0-9]{3}s|[0-9.]+ ?m?s - timer ended)$"),
        false => pattern!(r"^(.+): ([0-9.]+ ?m?s(?: - timer ended)?)$"),
    };
    for line in output.lines() {
        if let Some([label, text]) = groups(short, line) {
            findings.add(time(label, text.trim_end_matches(" - timer ended")).headline());
        } else if let Some([label, clock]) = groups(pattern!(r"^(.+): ([0-9:.]+) \((?:h:m)?m:ss\.mmm\)$"), line) {
            let seconds = clock.split(':').fold(0.0, |above, part| above * 60.0 + number_or_nan(part));
            findings.add(Metric::new(label, seconds, "s").headline());
        }
    }
}
