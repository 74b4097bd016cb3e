//! An action's inputs, as the command line that they stand for.

use std::{collections::BTreeMap, ffi::OsString, path::Path};

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgAction, Command};
use regex::Regex;

use crate::model::text::quoted_list;

const DEFAULT_COMMAND: &str = "ci";

/// The inputs that are set, by name.
#[derive(Debug, Default)]
pub struct Inputs(BTreeMap<String, String>);

impl Inputs {
    pub fn from_variables(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let mut inputs = BTreeMap::new();
        for (variable, value) in variables {
            let Some(name) = variable.to_str().and_then(|name| name.strip_prefix("INPUT_")) else { continue };
            let name = name.to_lowercase();
            let Some(value) = value.to_str().map(str::trim) else { bail!("the input `{name}` is not UTF-8 text") };
            if !value.is_empty() {
                inputs.insert(name, value.to_owned());
            }
        }
        Ok(Self(inputs))
    }

    fn command(&self) -> String {
        let words: Vec<_> = self.0.get("command").map_or(DEFAULT_COMMAND, String::as_str).split_whitespace().collect();
        words.join(" ")
    }

    pub fn working_directory(&self) -> Option<&Path> {
        self.0.get("working-directory").map(Path::new)
    }

    /// Returns the inputs of the `cancel` that cleans up after this step, if the step runs benchmarks.
    pub fn for_post_step(mut self, cli: &Command) -> Option<Self> {
        if !matches!(self.command().as_str(), "run" | "ci" | "bisect" | "history backfill") {
            return None;
        }
        let cancel = cli.find_subcommand("cancel")?;
        self.0.retain(|name, _| flag(cancel, name).is_some());
        self.0.insert("command".into(), cancel.get_name().into());
        Some(self)
    }

    /// Builds a command line that `cli` accepts. Each value is joined to its flag or follows `--`, so none becomes a
    /// flag.
    pub fn command_line(&self, cli: &Command) -> Result<Vec<String>> {
        let commands = commands(cli);
        let name = self.command();
        let Some(command) = commands.get(&name) else {
            let hint = if name.contains(" -") { " Each flag is an input of its own." } else { "" };
            bail!("`{name}` is not a command.{hint} The input `command` is one of {}", quoted_list(commands.keys()));
        };

        let mut line: Vec<_> = [cli.get_name()].into_iter().chain(name.split(' ')).map(str::to_owned).collect();
        let mut mistakes = Vec::new();
        for (input, value) in &self.0 {
            if let Some(flag) = flag(command, input) {
                match arguments(flag, input, value) {
                    Ok(arguments) => line.extend(arguments),
                    Err(mistake) => mistakes.push(mistake.to_string()),
                }
                continue;
            }
            // An input that no command has is the runner's to warn about, or just a variable named like one.
            let takers: Vec<_> =
                commands.iter().filter(|(_, other)| takes(other, input)).map(|(name, _)| name).collect();
            if !takers.is_empty() && !takes(command, input) && boolean(value) != Some(false) {
                mistakes
                    .push(format!("`{name}` does not take the input `{input}`, which is for {}", quoted_list(takers)));
            }
        }
        if !mistakes.is_empty() {
            bail!("{}", mistakes.join("\n"));
        }
        if let Some(paths) = self.0.get("paths").filter(|_| takes(command, "paths")) {
            line.push("--".into());
            line.extend(items(paths).map(str::to_owned));
        }
        cli.clone().try_get_matches_from(&line).map_err(|error| in_terms_of_inputs(&error, command))?;
        Ok(line)
    }
}

/// Returns every command, by its whole name, such as `runner start`.
fn commands(parent: &Command) -> BTreeMap<String, &Command> {
    let mut all = BTreeMap::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        if !command.is_subcommand_required_set() {
            all.insert(name.to_owned(), command);
        }
        all.extend(commands(command).into_iter().map(|(rest, inner)| (format!("{name} {rest}"), inner)));
    }
    all
}

fn flag<'a>(command: &'a Command, input: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|argument| argument.get_long() == Some(input))
}

fn takes(command: &Command, input: &str) -> bool {
    flag(command, input).is_some() || input == "paths" && command.get_positionals().next().is_some()
}

fn arguments(flag: &Arg, input: &str, value: &str) -> Result<Vec<String>> {
    let with = |value| format!("--{input}={value}");
    Ok(match flag.get_action() {
        ArgAction::Append => items(value).map(with).collect(),
        ArgAction::Set => vec![with(value)],
        _ => match boolean(value) {
            Some(true) => vec![format!("--{input}")],
            Some(false) => Vec::new(),
            None => bail!("the input `{input}` is `true` or `false`, not `{value:.80}`"),
        },
    })
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.lines().map(str::trim).filter(|item| !item.is_empty())
}

fn boolean(value: &str) -> Option<bool> {
    value.to_ascii_lowercase().parse().ok()
}

/// Rewords clap's error for someone who wrote inputs and has no use for a usage line.
fn in_terms_of_inputs(error: &clap::Error, command: &Command) -> anyhow::Error {
    if error.kind() == clap::error::ErrorKind::UnknownArgument {
        return anyhow!("the input `paths` has more lines than `{}` takes", command.get_name());
    }
    let mut text = error.to_string();
    for ending in ["\n\nUsage:", "\n\nFor more information"] {
        text.truncate(text.rfind(ending).unwrap_or(text.len()));
    }
    for (pattern, input) in
        [(r"'?--([a-z0-9-]+)( <[^>]+>(\.\.\.)?'?|')", "`$1`"), (r"'?[<\[][A-Z_]+[>\]](\.\.\.)?'?", "`paths`")]
    {
        text = Regex::new(pattern).expect("a fixed pattern").replace_all(&text, input).into_owned();
    }
    anyhow!(
        "the action's inputs: {}",
        text.trim_start_matches("error: ").replace("the argument ", "").replace("arguments", "inputs")
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::arg;

    fn cli() -> Command {
        let run = |name| {
            Command::new(name).args([
                arg!([PATH]...),
                arg!(--all),
                arg!(--job <JSON>).conflicts_with("all"),
                arg!(--tag <TAG>).action(ArgAction::Append),
                arg!(--"fail-on" <LEVEL>).value_parser(["never", "failure"]),
            ])
        };
        Command::new("bench-action").subcommands([
            run("run"),
            run("ci"),
            Command::new("parse").arg(arg!(<FILE>)),
            Command::new("cancel").arg(arg!(--job <JSON>)),
            Command::new("runner").subcommand_required(true).subcommand(Command::new("start").arg(arg!(--plan <PLAN>))),
        ])
    }

    fn inputs(pairs: &[(&str, &str)]) -> Inputs {
        let variables =
            pairs.iter().map(|(name, value)| (format!("INPUT_{}", name.to_uppercase()).into(), value.into()));
        Inputs::from_variables(variables).unwrap()
    }

    fn line(pairs: &[(&str, &str)]) -> Vec<String> {
        inputs(pairs).command_line(&cli()).unwrap().split_off(1)
    }

    fn mistake(pairs: &[(&str, &str)]) -> String {
        inputs(pairs).command_line(&cli()).unwrap_err().to_string()
    }

    #[test]
    fn empty_and_false_mean_unset() {
        let unset = [("command", ""), ("paths", " \n"), ("plan", ""), ("all", "False"), ("token", "t"), ("other", "x")];
        assert_eq!(line(&unset), ["ci"]);
        assert_eq!(line(&[("command", "cancel"), ("all", "false")]), ["cancel"]);
    }

    #[test]
    fn a_list_has_one_item_a_line_and_any_other_value_keeps_its_lines() {
        assert_eq!(
            line(&[
                ("tag", "a\r\n\r\n b c\n"),
                ("job", "{\n}\n"),
                ("paths", "my file.yaml\nb\n"),
                ("fail-on", "never")
            ]),
            ["ci", "--fail-on=never", "--job={\n}", "--tag=a", "--tag=b c", "--", "my file.yaml", "b"]
        );
    }

    #[test]
    fn no_value_becomes_a_flag() {
        let line = inputs(&[("tag", "--all"), ("paths", "--all\n--help")]).command_line(&cli()).unwrap();
        let matches = cli().get_matches_from(line);
        let ci = matches.subcommand_matches("ci").unwrap();
        assert!(!ci.get_flag("all"));
        assert_eq!(ci.get_many::<String>("PATH").unwrap().collect::<Vec<_>>(), ["--all", "--help"]);
        assert!(mistake(&[("command", "run --all")]).contains("Each flag is an input of its own"));
    }

    #[test]
    fn a_command_of_two_words_is_one_value() {
        assert_eq!(line(&[("command", " runner  start\n"), ("plan", "p")]), ["runner", "start", "--plan=p"]);
        assert_eq!(
            mistake(&[("command", "runner")]),
            "`runner` is not a command. The input `command` is one of `cancel`, `ci`, `parse`, `run`, `runner start`"
        );
    }

    #[test]
    fn every_input_that_the_command_does_not_take_is_named() {
        assert_eq!(
            mistake(&[("command", "cancel"), ("all", "true"), ("paths", "x")]),
            "`cancel` does not take the input `all`, which is for `ci`, `run`\n\
             `cancel` does not take the input `paths`, which is for `ci`, `parse`, `run`"
        );
    }

    #[test]
    fn mistakes_name_inputs_and_not_flags() {
        assert_eq!(mistake(&[("all", "yes")]), "the input `all` is `true` or `false`, not `yes`");
        assert_eq!(
            mistake(&[("fail-on", "x")]),
            "the action's inputs: invalid value 'x' for `fail-on`\n  [possible values: never, failure]"
        );
        assert_eq!(mistake(&[("all", "true"), ("job", "{}")]), "the action's inputs: `all` cannot be used with `job`");
        assert_eq!(
            mistake(&[("command", "parse")]),
            "the action's inputs: the following required inputs were not provided:\n  `paths`"
        );
        assert_eq!(
            mistake(&[("command", "parse"), ("paths", "a\nb")]),
            "the input `paths` has more lines than `parse` takes"
        );
    }

    #[test]
    fn the_post_step_cancels_the_same_job_after_run_and_ci_only() {
        let post = |command| {
            let inputs = inputs(&[("command", command), ("job", "{}"), ("fail-on", "never"), ("paths", "x")]);
            inputs.for_post_step(&cli()).map(|cancel| cancel.command_line(&cli()).unwrap().join(" "))
        };
        for command in ["run", "ci", ""] {
            assert_eq!(post(command).as_deref(), Some("bench-action cancel --job={}"));
        }
        for command in ["parse", "cancel", "runner start", "typo"] {
            assert_eq!(post(command), None);
        }
    }
}
