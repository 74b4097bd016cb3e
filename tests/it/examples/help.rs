//! The examples in the `--help` of the subcommands of `image` and `runner`.

use bench_action::cli::Cli;
use clap::CommandFactory;
use regex::Regex;

#[test]
fn each_has_examples_of_its_own_that_it_accepts() {
    for parent in ["image", "runner"] {
        for command in Cli::command().find_subcommand(parent).unwrap().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let example = Regex::new(&format!(r"bench-action {parent} {}( [^\s)]+)*", command.get_name())).unwrap();
            assert!(example.is_match(&help), "{parent} {}", command.get_name());
            for line in example.find_iter(&help) {
                Cli::command().try_get_matches_from(line.as_str().split(' ')).unwrap();
            }
        }
    }
}
