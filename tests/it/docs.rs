//! Keeps the manual true: its YAML valid, its references complete and its links whole.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::CommandFactory;
use regex::Regex;
use serde_json::Value;

use crate::support::{Exits, Repo};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let below = |folder| walkdir::WalkDir::new(root().join(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let paths = below("README.md")
        .chain(below("docs"))
        .chain(below("examples"))
        .filter(|path| path.extension().is_some_and(|suffix| suffix == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn manual() -> String {
    pages().into_iter().filter(|(path, _)| path.starts_with(root().join("docs"))).map(|(_, text)| text).collect()
}

fn schema(file: &str) -> Value {
    Repo::new().bench(&["schema", file]).exits(0).json()
}

/// The keys at the left margin of a block.
fn top_keys(yaml: &str) -> Vec<&str> {
    yaml.lines()
        .filter(|line| line.starts_with(|first: char| first.is_ascii_alphabetic()))
        .filter_map(|line| Some(line.split_once(':')?.0))
        .collect()
}

#[test]
fn every_block_of_yaml_is_a_valid_file_by_the_reader_and_by_the_schema() {
    let blocks = Regex::new("(?s)```yaml\n(.*?)```").unwrap();
    let schemas = [("project", ".github/bench.yaml"), ("benchmark", "benchmarks/a.yaml")]
        .map(|(kind, path)| (schema(kind), path));
    let mut checked = 0;
    for (page, text) in pages() {
        for block in blocks.captures_iter(&text) {
            let (yaml, keys) = (&block[1], top_keys(&block[1]));
            // Workflows are for actionlint, and a wrapper needs the files that it wraps.
            if keys.is_empty()
                || ["uses:", "runs-on:", "concurrency:"].iter().any(|key| yaml.contains(key))
                || keys.contains(&"on")
                || ["config.", "read("].iter().any(|words| yaml.contains(words))
            {
                continue;
            }
            let (schema, path) =
                &schemas[usize::from(!keys.iter().all(|key| schemas[0].0["properties"].get(key).is_some()))];
            let needs_run =
                path.starts_with("benchmarks") && !["run", "suite", "phases"].iter().any(|key| keys.contains(key));
            let repo = Repo::new();
            repo.write(path, format!("{yaml}{}", if needs_run { "run: x\n" } else { "" }));
            let check = crate::support::Ran::from(repo.bench(&["check"]).output().unwrap());
            assert_eq!(check.code, Some(0), "in {}:\n{}", page.display(), check.log());
            let source = bench_action::config::diagnostic::Source::decode(path, yaml.as_bytes());
            let document = bench_action::config::yaml::parse(&source, &mut Default::default()).unwrap().to_json();
            jsonschema::validate(schema, &document).unwrap_or_else(|error| panic!("in {}: {error}", page.display()));
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} blocks were found");
}

#[test]
fn every_key_is_in_the_manual() {
    fn keys(schema: &Value) -> Vec<String> {
        let own = schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|properties| properties.keys().cloned());
        let children = schema
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .chain(schema.as_array().into_iter().flatten());
        own.chain(children.flat_map(keys)).collect()
    }
    let manual = manual();
    let is_there =
        |key: &String| [format!("`{key}`"), format!(".{key}`")].iter().any(|spelled| manual.contains(spelled));
    let missing: Vec<_> = ["benchmark", "project"]
        .into_iter()
        .flat_map(|file| keys(&schema(file)))
        .filter(|key| !is_there(key))
        .collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_command_has_an_example_and_every_flag_is_in_the_manual() {
    let (manual, cli) = (manual(), bench_action::cli::Cli::command());
    let subcommands =
        cli.get_subcommands().flat_map(|command| std::iter::once(command).chain(command.get_subcommands()));
    let flags = subcommands.flat_map(|command| command.get_arguments().filter_map(|argument| argument.get_long()));
    assert_eq!(flags.filter(|flag| !manual.contains(&format!("--{flag}"))).collect::<Vec<_>>(), [""; 0]);
    let has_example = |command: &clap::Command| {
        command.get_after_help().is_some_and(|help| help.to_string().contains("bench-action "))
    };
    let bare =
        cli.get_subcommands().filter(|command| !has_example(command) && !command.get_subcommands().any(has_example));
    assert_eq!(bare.map(clap::Command::get_name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let links = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    let (readme, mut broken) = (fs::read_to_string(root().join("README.md")).unwrap(), Vec::new());
    for (page, text) in pages() {
        for link in links.captures_iter(&text) {
            let target = if link[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&link[1]) };
            let has_heading = |wanted: regex::Match| {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !link.get(2).is_none_or(has_heading) {
                broken.push(format!("{} in {}", &link[0], page.display()));
            }
        }
        let name = page.strip_prefix(root()).unwrap().display().to_string();
        if name.starts_with("docs") && !readme.contains(&format!("]({name})")) {
            broken.push(format!("{name} is not in the README"));
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_committed_schemas_are_current() {
    for file in ["benchmark", "project"] {
        let (path, current) = (root().join(format!("schema/{file}.json")), format!("{:#}\n", schema(file)));
        if std::env::var_os("BENCH_UPDATE").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(
            fs::read_to_string(path).unwrap() == current,
            "run this test with BENCH_UPDATE=1 to rewrite schema/{file}.json"
        );
    }
}
