//! The examples in docs/ec2.md and docs/stores.md.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::support::{Exits, Repo, rig};

const PAGES: [&str; 2] = [include_str!("../../../docs/ec2.md"), include_str!("../../../docs/stores.md")];

fn blocks(language: &str) -> Vec<&'static str> {
    let fence = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    PAGES.iter().flat_map(|page| fence.captures_iter(page)).map(|found| found.get(1).unwrap().as_str()).collect()
}

/// The YAML examples whose first line gives a path that starts like this.
fn files(path: &str) -> Vec<(&'static str, &'static str)> {
    let named = blocks("yaml").into_iter().map(|block| (block.lines().next().unwrap().trim_start_matches("# "), block));
    let files: Vec<_> = named.filter(|(name, _)| name.starts_with(path)).collect();
    assert!(!files.is_empty());
    files
}

#[test]
fn the_project_files_are_valid() {
    for file in files(".github/bench.yaml") {
        Repo::with(&[file, ("benchmarks/a.yaml", "run: 'true'")]).bench(&["check"]).exits(0);
    }
}

#[test]
#[ignore = "needs linters"]
fn the_workflows_pass_actionlint() {
    rig::require("linters");
    Repo::with(&files(".github/workflows/")).program("actionlint").exits(0);
}

#[test]
fn the_policies_allow_just_the_calls_that_are_made() {
    let actions_in = |text: &str| {
        let action = Regex::new(r#""((?:ec2|ssm|cloudwatch|dynamodb):[A-Z]\w+)""#).unwrap();
        action.captures_iter(text).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>()
    };
    let policies = blocks("json").into_iter().map(|block| serde_json::from_str::<Value>(block).unwrap());
    let statements = policies.flat_map(|policy| policy["Statement"].as_array().unwrap().clone());
    let allowed: String = statements.map(|statement| statement["Action"].to_string()).collect();
    let sources = ["src/ec2", "src/publish/aws"].into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let code: String = sources.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert_eq!(actions_in(&allowed), actions_in(&code));
}
