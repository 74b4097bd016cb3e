//! Both action files, and the tables in their docs, are generated from the command line's definitions.

use std::collections::{BTreeMap, BTreeSet};

use bench_action::cli::Cli;
use clap::{ArgAction, Command, CommandFactory};
use regex::Regex;
use serde_json::json;

use super::project;
use crate::support::{Exits, Repo};

/// Name, the commands that set it, and meaning.
const OUTPUTS: &[(&str, &[&str], &str)] = &[
    ("matrix", PLANS, "The job matrix as JSON, for `strategy.matrix`"),
    ("has-benchmarks", PLANS, "`true` if the matrix has an entry, else `false`. GitHub refuses an empty matrix"),
    ("has_benchmarks", PLANS, "The same as `has-benchmarks`"),
    ("count", PLANS, "How many benchmarks the matrix runs"),
    ("attempt", PLANS, "The attempt of the workflow run that made the matrix"),
    (
        "plan",
        &["plan", "runner start", "collect", "image promote"],
        "The whole plan, packed, for a later step's input `plan`",
    ),
    ("status", RESULTS, "The worst status of any benchmark, such as `passed` or `failed`"),
    ("verdict", RESULTS, "The worst verdict, such as `regressed`; empty if nothing was compared"),
    ("accepted", RESULTS, "How many benchmarks have a regression that was accepted"),
    ("not-compared", RESULTS, "How many benchmarks were to be compared and were not, or only in part"),
    ("not-compared-reasons", RESULTS, "Why, such as `base-failed`, with commas between"),
    ("results", RESULTS, "The results folder, as a later step opens it: from the workspace, or absolute"),
    ("culprit", &["bisect"], "The commit that made the change; empty if none was found"),
    ("image", &["image stage"], "The staged image by digest, for a later step's input `image`"),
];
const PLANS: &[&str] = &["plan", "runner start"];
const RESULTS: &[&str] = &["run", "report", "ci", "collect"];

const LIST: &str = " [one a line]";
const SWITCH: &str = " [`true` or `false`]";

/// What an input means, and to which commands.
type Meanings = Vec<(String, Vec<String>)>;

fn collect(name: &str, command: &Command, names: &mut Vec<String>, inputs: &mut BTreeMap<String, Meanings>) {
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        collect(format!("{name} {}", inner.get_name()).trim(), inner, names, inputs);
    }
    if command.is_subcommand_required_set() {
        return;
    }
    names.push(name.to_owned());
    for argument in command.get_arguments().filter(|argument| argument.get_long().is_some()) {
        let long = argument.get_long().unwrap();
        assert!(
            !["command", "paths", "token", "working-directory"].contains(&long),
            "`{name} --{long}` has the name of another input"
        );
        let mut help = argument.get_help().unwrap_or_else(|| panic!("`{name} --{long}` has no help")).to_string();
        let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        match argument.get_action() {
            ArgAction::Append => help += LIST,
            ArgAction::Set => {}
            _ => help += SWITCH,
        }
        if argument.get_action().takes_values() && !argument.is_hide_possible_values_set() && !values.is_empty() {
            help += &format!(" [{}]", quoted(&values));
        }
        if let [default] = argument.get_default_values() {
            help += &format!(" [default: `{}`]", default.display());
        }
        let meanings = inputs.entry(long.to_owned()).or_default();
        match meanings.iter_mut().find(|(known, _)| *known == help) {
            Some((_, commands)) => commands.push(name.to_owned()),
            None => meanings.push((help, vec![name.to_owned()])),
        }
    }
}

/// Every input: its name, its default, and its meanings.
fn inputs() -> Vec<(String, Option<&'static str>, Meanings)> {
    let (mut commands, mut flags) = (Vec::new(), BTreeMap::new());
    collect("", &Cli::command(), &mut commands, &mut flags);
    let common = [
        ("command", Some("ci"), format!("What to do: {}", quoted(&commands))),
        ("paths", None, "The command's arguments, such as benchmark files or a results folder [one a line]".into()),
        ("token", Some("${{ github.token }}"), "The token for GitHub's API and for git".into()),
        (
            "working-directory",
            None,
            "The repository's folder, after a checkout with `path`. Other paths start there".into(),
        ),
    ];
    let common = common.map(|(name, default, help)| (name.to_owned(), default, vec![(help, Vec::new())]));
    common.into_iter().chain(flags.into_iter().map(|(name, meanings)| (name, None, meanings))).collect()
}

fn quoted(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

fn description(help: &str, commands: &[impl AsRef<str>]) -> String {
    // The runner evaluates an expression even in a description.
    let help = Regex::new(r"\$\{\{\s*(.*?)\s*\}\}").unwrap().replace_all(help, "$1");
    if commands.is_empty() { format!("      {help}\n") } else { format!("      For {}: {help}\n", quoted(commands)) }
}

/// The `inputs` and `outputs` of an action file. A composite action's outputs name the `step` that sets them.
fn interface(step: Option<&str>) -> String {
    let mut yaml = String::from("inputs:\n");
    for (name, default, meanings) in inputs() {
        yaml += &format!("  {name}:\n    description: |-\n");
        yaml.extend(meanings.iter().map(|(help, commands)| description(help, commands)));
        yaml.extend(default.map(|default| format!("    default: {default}\n")));
    }
    yaml += "\noutputs:\n";
    for (name, commands, help) in OUTPUTS {
        yaml += &format!("  {name}:\n    description: |-\n{}", description(help, commands));
        yaml.extend(step.map(|step| format!("    value: ${{{{ steps.{step}.outputs.{name} }}}}\n")));
    }
    yaml
}

fn row(name: &str, commands: &[impl AsRef<str>], help: &str) -> String {
    format!("| `{name}` | {} | {} |\n", quoted(commands), help.replace('|', "\\|"))
}

/// Checks the lines between each pair of markers in `path`, or rewrites them if `BENCH_UPDATE` is set.
fn keep_in_step(path: &str, parts: &[(&str, String)]) {
    let file = project().join(path);
    let committed = std::fs::read_to_string(&file).unwrap();
    let mut fresh = committed.clone();
    for (part, lines) in parts {
        let marked = Regex::new(&format!(r"begin generated {part}.*\n((?:.*\n)*?).*end generated {part}")).unwrap();
        fresh.replace_range(marked.captures(&fresh).unwrap().get(1).unwrap().range(), lines);
    }
    if std::env::var_os("BENCH_UPDATE").is_some() {
        std::fs::write(file, fresh).unwrap();
    } else {
        assert!(fresh == committed, "{path} is stale; run `BENCH_UPDATE=1 cargo test --test it actions::metadata`");
    }
}

#[test]
fn the_container_action_has_an_input_for_every_flag() {
    keep_in_step("action.yml", &[("interface", interface(None))]);
}

#[test]
fn the_host_action_has_the_same_inputs_and_passes_each_on() {
    let variables = inputs()
        .into_iter()
        .map(|(name, ..)| format!("        INPUT_{}: ${{{{ inputs.{name} }}}}\n", name.to_uppercase()));
    keep_in_step("host/action.yml", &[("interface", interface(Some("bench"))), ("variables", variables.collect())]);
}

#[test]
fn the_docs_list_every_flag_and_output() {
    let mut flag_table = String::from("| Flag | Commands | Meaning |\n|---|---|---|\n");
    for (name, _, meanings) in inputs() {
        for (help, commands) in meanings.iter().filter(|(_, commands)| !commands.is_empty()) {
            let repeats = if help.contains(LIST) { "…" } else { "" };
            flag_table += &row(&format!("--{name}{repeats}"), commands, &help.replace(LIST, "").replace(SWITCH, ""));
        }
    }
    keep_in_step("docs/reference/commands.md", &[("flags", flag_table)]);
    let mut output_table = String::from("| Output | Commands | Meaning |\n|---|---|---|\n");
    output_table.extend(OUTPUTS.iter().map(|(name, commands, help)| row(name, commands, help)));
    keep_in_step("docs/reference/actions.md", &[("outputs", output_table)]);
}

/// The host action drops an output that it does not declare.
#[test]
fn each_command_sets_the_outputs_declared_for_it_and_no_other() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: exit 0")]);
    for command in ["plan", "run", "report", "ci"] {
        repo.step("workflow_dispatch", &json!({}), &[command]).exits(0);
        let declared = OUTPUTS.iter().filter(|(_, commands, _)| commands.contains(&command));
        let declared: BTreeSet<_> = declared.map(|(name, ..)| name.to_string()).collect();
        assert_eq!(repo.outputs().into_keys().collect::<BTreeSet<_>>(), declared, "{command}");
    }
}
