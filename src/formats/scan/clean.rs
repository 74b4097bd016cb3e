//! Takes away what terminals and log collectors add to a tool's output.

use std::{borrow::Cow, collections::HashMap};

use super::{number::quantity, pattern};

/// Returns the text as a terminal would leave it: no colours, and of a line that was redrawn only its last state.
pub fn as_shown(text: &str) -> Cow<'_, str> {
    // 0xEF and 0xC2 start a byte-order mark and a no-break space.
    let holds_any = |[a, b, c]: [u8; 3]| memchr::memchr3(a, b, c, text.as_bytes()).is_some();
    if !holds_any([b'\x1b', b'\r', 0]) && !holds_any([0xEF, 0xC2, 0]) {
        return text.into();
    }
    let escape = pattern!(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?|[\u{feff}\x00]");
    let mut plain = escape.replace_all(text, "");
    if plain.contains('\u{a0}') {
        plain = plain.replace('\u{a0}', " ").into();
    }
    if plain.contains('Â') {
        // Windows consoles and log collectors encode these twice, and `Âµs` would pass for an unknown unit.
        plain = pattern!("Â([±µ·])").replace_all(&plain, "$1").into_owned().into();
    }
    if !plain.contains('\r') {
        return plain;
    }
    if !plain.trim_end().contains('\n') {
        // Lines that end in CR alone.
        return plain.replace('\r', "\n").into();
    }
    let mut shown = String::with_capacity(plain.len());
    for line in plain.split_terminator('\n') {
        let mut states = line.rsplit('\r');
        shown.push_str(states.find(|state| !state.trim().is_empty()).unwrap_or_default());
        shown.push('\n');
    }
    shown.into()
}

/// Returns the text without the timestamps and labels before its lines.
pub fn without_prefixes(text: &str) -> Cow<'_, str> {
    let text = strip_each(text.into(), without_stamps);
    let labels = common_labels(&text);
    if labels.is_empty() {
        return text;
    }
    strip_each(text, |line| {
        let rest = labels.iter().find_map(|label| match label.as_str() {
            RANK => pattern!(r"^ *[0-9]+:(?: |$)").find(line).map(|rank| &line[rank.end()..]),
            label => line.strip_prefix(label).map(|rest| rest.strip_prefix(' ').unwrap_or(rest)),
        });
        rest.map_or(line, without_stamps)
    })
}

fn strip_each<'a>(text: Cow<'a, str>, strip: impl Fn(&str) -> &str) -> Cow<'a, str> {
    let mut stripped: Option<String> = None;
    let mut start = 0;
    for line in text.split_terminator('\n') {
        let rest = strip(line);
        if stripped.is_none() && rest.len() != line.len() {
            stripped = Some(text[..start].to_owned());
        }
        if let Some(stripped) = &mut stripped {
            stripped.push_str(rest);
            stripped.push('\n');
        }
        start += line.len() + 1;
    }
    stripped.map_or(text, Cow::Owned)
}

/// Returns a line without the prefixes that nothing else could be taken for.
fn without_stamps(line: &str) -> &str {
    let stamps = pattern!(
        r"(?x-u) ^(?:(?:
            # As `date` and iperf3 write it, with the year last.
            \[? (?:[A-Z][a-z]{2}\ ){2} [\ \d]\d\ \d\d:\d\d:\d\d (?:\ [A-Z]{2,4}){0,2} \ 20\d\d \]? :?
            # A time, perhaps with its date, then perhaps a stream's name, or a log level and the logger's place.
          | \[? (?: \d{4}[-/]\d\d[-/]\d\d[T\ ] | (?:[A-Z][a-z]{2}\ ){1,2}[\ \d]\d\ )?
            \d\d:\d\d:\d\d (?:[.,]\d+)? (?:Z|\ ?[+-]\d\d:?\d\d|\ UTC)? \]? :?
            (?: \ std(?:out|err)\ [FP] | \ \d\d[OE] | \ [\w.-]+\ [\w.-]+\[\d+\]: )?
            (?: \ +(?:[-|]\ )? (?:[\w.]+\ -\ )? \[?(?:INFO|DEBUG|WARN|WARNING)\]? :? (?:\ +[-|])?
                (?: \ [\w.]+:[\w<>]+:\d+\ - )? )?
          | \[\ *\d+\.\d{3,}\]                                  # dmesg and `ts -s`
          | [A-Za-z][\w.-]*[-_]\d+\ +\|                         # Docker Compose
          | \#\d+\ \d+\.\d+                                     # BuildKit
          | \ *\[pod/[\w./-]+\]                                 # kubectl
          | \([\w.:-]+,?\ (?:rank=\d+,\ )?pid=\d+(?:,\ ip=[\d.]+)?\)   # Ray, SkyPilot and vLLM
          | [IW]\d{4}\ \d\d:\d\d:\d\d\.\d+\ +\d+\ [\w./-]+:\d+\]       # glog and Abseil
          | INFO\ \d\d-\d\d\ \d\d:\d\d:\d\d\ \[?[\w./]+:\d+\]   # vLLM's logger
          | \ *\[rank\d+\]:                                     # PyTorch
          | \[INFO\]                                            # Maven
          ) (?:\ |$)
          | [\ \t]*\[(?:[\w.-]+@)?\d+,\d+\]<std(?:out|err)>:\ ?   # mpirun
          | INFO:[\w.]+:                                        # Python's logging
        )+"
    );
    // `gh run view --log` puts the job and the step before the time.
    let is_runner_time = |rest: &&str| rest.as_bytes().get(27..29) == Some(b"Z ") && stamps.is_match(rest);
    let line = line.splitn(3, '\t').nth(2).filter(is_runner_time).unwrap_or(line);
    // `10:00:00,125` with nothing after it is a row of a table.
    let is_row =
        |stamp: &str| stamp.len() == line.len() && stamp.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(',');
    stamps.find(line).filter(|found| !is_row(found.as_str())).map_or(line, |found| &line[found.end()..])
}

/// Stands for any of srun's task numbers.
const RANK: &str = "0:";

/// Returns the labels, such as `web |`, `[bench]` or `node1:`, that start most lines. On a few lines one could be a
/// benchmark's name.
fn common_labels(text: &str) -> Vec<String> {
    /// How many lines are examined at each end. Our choice, to bound the time on a large log.
    const SAMPLE_LINES: usize = 2000;
    let label = pattern!(
        r"^(?:( *[0-9]+:)|((?:\[[^\]]{1,80}\]|[A-Za-z][A-Za-z0-9_.-]*) +\||\[[^\]]{1,80}\]:?|[a-z][A-Za-z0-9_.-]*[:>]))(?: (.*)|$)"
    );
    let lines = || text.lines().filter(|line| !line.is_empty());
    let mut counts = HashMap::<&str, usize>::new();
    let mut total = 0;
    for line in lines().take(SAMPLE_LINES).chain(lines().rev().take(SAMPLE_LINES)) {
        total += 1;
        // Before a lone figure, as in `parse: 12ms`, it is that figure's name.
        if let Some([rank, word, _]) = super::groups(label, line).filter(|[_, _, rest]| quantity(rest).is_none()) {
            *counts.entry(if rank.is_empty() { word } else { RANK }).or_default() += 1;
        }
    }
    // A short text has been counted from both ends. Only a bar is telling on a single line.
    let is_enough = |label: &str, count: usize| count * 2 > total && (count >= 4 || label.ends_with('|'));
    // Each of Compose's containers has a label of its own, and the benchmark's need not be the busiest.
    let (containers, lines): (Vec<&str>, Vec<usize>) =
        counts.iter().filter(|(label, count)| label.ends_with('|') && **count >= 8).unzip();
    if lines.iter().sum::<usize>() * 2 > total {
        return containers.into_iter().map(str::to_owned).collect();
    }
    counts.into_iter().filter(|(label, count)| is_enough(label, *count)).map(|(label, _)| label.to_owned()).collect()
}
