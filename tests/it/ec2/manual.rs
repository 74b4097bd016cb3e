//! The policies in the manual.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

const PAGES: [&str; 2] =
    [include_str!("../../../docs/guides/ec2.md"), include_str!("../../../docs/reference/stores.md")];

fn blocks(language: &str) -> Vec<&'static str> {
    let fence = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    PAGES.iter().flat_map(|page| fence.captures_iter(page)).map(|found| found.get(1).unwrap().as_str()).collect()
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
