//! Shows the mistakes in people's files: in the log, and in Actions also on the files and in the summary.

use crate::{
    clients::{actions, console},
    config::diagnostic::Mistakes,
};

/// About half of GitHub's limit of 1 MiB on a step's summary.
const MAX_SUMMARY_BYTES: usize = 500_000;

pub fn show(mistakes: &Mistakes) {
    for mistake in mistakes.distinct() {
        let (line, column) = mistake.place.position();
        let place =
            [("file", mistake.place.source.path.clone()), ("line", line.to_string()), ("col", column.to_string())];
        let lines: Vec<_> = [&mistake.message].into_iter().chain(&mistake.help).map(String::as_str).collect();
        console::command("error", &place, &lines.join("\n"));
    }
    let text = mistakes.to_string();
    console::info(&text);
    // Indented, it is code whatever it holds.
    let shown = text[..text.floor_char_boundary(MAX_SUMMARY_BYTES)]
        .lines()
        .map(|line| format!("    {line}\n"))
        .collect::<String>();
    if let Err(error) = actions::add_summary(&format!("### ❌ The benchmark files have mistakes\n\n{shown}")) {
        console::warning(format!("{error:#}"));
    }
}
