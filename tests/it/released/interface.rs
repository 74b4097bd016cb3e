//! Commands, flags, inputs, outputs and keys, as a release's help, actions and schemas gave them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use regex::Regex;
use serde_json::Value;

use super::{json::assert_none_lost, project, releases};
use crate::support::{Exits, Repo};

/// Each action's file in the project, and in a release's folder.
pub const ACTIONS: [(&str, &str); 2] =
    [("action.yml", "interface/container-action.yaml"), ("host/action.yml", "interface/host-action.yaml")];

pub const SCHEMAS: [&str; 2] = ["benchmark", "project"];

/// What `-h` prints for `command` and for each command below it, by their words.
pub fn help_pages(repo: &Repo, command: &str) -> BTreeMap<String, String> {
    let page = repo.bench(&[]).args(command.split(' ').skip(1)).arg("-h").exits(0).stdout;
    let listed = page.split("\n\n").filter_map(|section| section.strip_prefix("Commands:\n")).flat_map(entries);
    let names: Vec<_> = listed.map(|entry| entry.split(' ').next().unwrap().to_owned()).collect();
    let below =
        names.iter().filter(|name| *name != "help").flat_map(|name| help_pages(repo, &format!("{command} {name}")));
    below.chain([(command.to_owned(), page)]).collect()
}

/// The entries in a section of help, each on one line.
fn entries(section: &str) -> Vec<String> {
    let start = Regex::new(r"(?m)^(  \S|      --)").unwrap();
    let marked = start.replace_all(section, "\0$1");
    marked.split('\0').skip(1).map(|entry| Vec::from_iter(entry.split_whitespace()).join(" ")).collect()
}

/// Lines such as `bench-action run --fail-on may be never`.
fn command_facts(pages: &BTreeMap<String, String>) -> BTreeSet<String> {
    let flag = Regex::new(r"^(?:(-\w), )?(--[\w-]+)( <)?").unwrap();
    // A default of several words describes one, and may be reworded.
    let default = Regex::new(r"\[default: (\S+)\]").unwrap();
    let allowed = Regex::new(r"\[possible values: ([^\]]+)\]").unwrap();
    let mut facts = BTreeSet::new();
    for (command, page) in pages {
        facts.insert(command.clone());
        let mut positions = 0..;
        for entry in &page.split("\n\n").flat_map(entries).collect::<Vec<_>>() {
            let mut own = Vec::new();
            let name = if let Some(flag) = flag.captures(entry) {
                own.push(if flag.get(3).is_some() { "takes a value" } else { "is a switch" }.to_owned());
                own.extend(flag.get(1).map(|short| format!("is also {}", short.as_str())));
                flag[2].to_owned()
            } else if entry.starts_with(['[', '<']) {
                let usage = entry.split(' ').next().unwrap();
                own.push("may be given".to_owned());
                own.extend(usage.starts_with('[').then(|| "may be left out".to_owned()));
                own.extend(usage.ends_with("...").then(|| "may be repeated".to_owned()));
                format!("argument {}", positions.next().unwrap())
            } else {
                continue;
            };
            own.extend(default.captures(entry).map(|found| format!("is by default {}", &found[1])));
            if let Some(found) = allowed.captures(entry) {
                own.extend(found[1].split(", ").map(|value| format!("may be {value}")));
            }
            facts.extend(own.iter().map(|fact| format!("{command} {name} {fact}")));
        }
    }
    facts
}

/// Lines such as `inputs command` and `inputs command default: ci`.
fn action_facts(action: &str) -> BTreeSet<String> {
    let (mut facts, mut section, mut name) = (BTreeSet::new(), "", "");
    for line in action.lines().filter(|line| !line.is_empty()) {
        let text = line.trim_start();
        match (line.len() - text.len(), section) {
            (0, _) => section = text.trim_end_matches(':'),
            (2, "inputs" | "outputs") => {
                name = text.trim_end_matches(':');
                facts.insert(format!("{section} {name}"));
            }
            (4, "inputs") if text.starts_with("default:") => drop(facts.insert(format!("inputs {name} {text}"))),
            _ => {}
        }
    }
    facts
}

/// Lines such as `.container.pull may be "never"`, for `node` at `path`. The names of definitions play no part.
fn key_facts(schema: &Value, node: &Value, path: &str) -> BTreeSet<String> {
    let listed = |key: &str| match node.get(key) {
        Some(Value::Array(items)) => items.clone(),
        other => Vec::from_iter(other.cloned()),
    };
    let kinds = listed("type").into_iter().map(|kind| format!("{path} may be of type {kind}"));
    let words = [listed("enum"), listed("const")].concat().into_iter().map(|word| format!("{path} may be {word}"));
    let mut facts = BTreeSet::from_iter(kinds.chain(words));
    let default = node.get("default").filter(|value| value.is_string() || value.is_number() || value.is_boolean());
    facts.extend(default.map(|value| format!("{path} is by default {value}")));

    let referred = node["$ref"].as_str().map(|pointer| schema.pointer(&pointer[1..]).unwrap().clone());
    for alternative in ["anyOf", "oneOf", "allOf"].into_iter().flat_map(listed).chain(referred) {
        facts.extend(key_facts(schema, &alternative, path));
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        facts.extend(node.get(key).into_iter().flat_map(|inner| key_facts(schema, inner, &format!("{path}{step}"))));
    }
    for (key, inner) in node["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        facts.extend(key_facts(schema, inner, &path));
        facts.extend((!listed("required").contains(&key.as_str().into())).then(|| format!("{path} may be left out")));
        facts.insert(path);
    }
    facts
}

/// Guards against a reader above that finds nothing, and so misses nothing.
#[track_caller]
fn assert_has(facts: &BTreeSet<String>, samples: &[&str]) {
    assert!(samples.iter().all(|sample| facts.contains(*sample)), "not all of {samples:#?} are in {facts:#?}");
}

#[test]
fn every_command_and_flag_is_still_there_with_its_default_and_values() {
    let today = command_facts(&help_pages(&Repo::new(), "bench-action"));
    for release in releases() {
        let released = command_facts(&release.json("interface/help.json"));
        assert_has(
            &released,
            &[
                "bench-action runner sweep",
                "bench-action --version is also -V",
                "bench-action run --all is a switch",
                "bench-action run argument 0 may be repeated",
                "bench-action run --fail-on may be suspect",
                "bench-action history export --to is by default jsonl",
                "bench-action completions argument 0 may be zsh",
            ],
        );
        assert_none_lost(&released, &today);
    }
}

#[test]
fn both_actions_still_have_every_input_and_output() {
    for release in releases() {
        for (current, frozen) in ACTIONS {
            let released = action_facts(&release.text(frozen));
            assert_has(&released, &["inputs fail-on", "inputs command default: ci", "outputs has_benchmarks"]);
            assert_none_lost(&released, &action_facts(&fs::read_to_string(project().join(current)).unwrap()));
        }
    }
}

#[test]
fn every_key_is_still_there_with_its_types_default_and_values() {
    let samples = [r#".results.format may be "wrk2""#, ".runners.*.ec2.types may be left out"];
    for release in releases() {
        for (file, sample) in SCHEMAS.into_iter().zip(samples) {
            let schemas =
                [release.json(&format!("interface/{file}.json")), Repo::new().bench(&["schema", file]).exits(0).json()];
            let [released, today] = schemas.map(|schema| key_facts(&schema, &schema, ""));
            assert_has(&released, &[sample]);
            assert_none_lost(&released, &today);
        }
    }
}
