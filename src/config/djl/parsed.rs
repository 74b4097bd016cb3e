//! Reads the JSON that DJL's own tooling makes of a template: one job for each combination, its commands in hex.

use indexmap::IndexMap;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    sections::variable,
    test::{Client, Line, Setting, Test, settings},
};
use crate::config::{
    diagnostic::{Diagnostic, Mistakes},
    yaml::{self, MapEntry, Node},
};

/// Only for checking a job's keys: the values are taken from the tree, which has their places.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Job {
    container: String,
    properties: Vec<String>,
    requirements: Vec<String>,
    env: Vec<String>,
    info: Vec<String>,
    awscurl: IgnoredAny,
}

pub fn is_parsed_form(file: &Node) -> bool {
    file.get("run").is_none()
        && file.get("extends").is_none()
        && file.entries().iter().any(|job| job.value.get("awscurl").is_some() && job.value.get("properties").is_some())
}

/// Reads the jobs that have no mistake. Each keeps its whole name, since its values can no longer be changed.
pub fn read(file: &Node, mistakes: &mut Mistakes) -> Vec<Test> {
    let valid = |job: &MapEntry| {
        let before = mistakes.len();
        test(job, mistakes).filter(|_| mistakes.len() == before)
    };
    file.entries().iter().filter_map(valid).collect()
}

fn test(entry: &MapEntry, mistakes: &mut Mistakes) -> Option<Test> {
    let job = &entry.value;
    yaml::read::<Job>(job, mistakes)?;
    let lines = |key| job.get(key).map_or(&[][..], Node::items).iter().filter_map(line).collect::<Vec<_>>();
    Some(Test {
        name: Line { text: entry.key.to_string(), place: entry.key_place.clone() },
        image: job.get("container").and_then(line),
        properties: lines("properties"),
        requirements: lines("requirements"),
        env: settings(&lines("env"), mistakes),
        info: settings(&lines("info"), mistakes),
        vars: Vec::new(),
        client: mistakes.keep(client(entry))?,
    })
}

fn line(node: &Node) -> Option<Line> {
    let text = node.text().map(str::trim).filter(|text| !text.is_empty())?;
    Some(Line { text: text.to_owned(), place: node.place.clone() })
}

fn client(job: &MapEntry) -> Result<Client, Diagnostic> {
    let unfinished = || job.key_place.error(format!("the job `{}` has no `awscurl` command", job.key));
    let commands = job.value.get("awscurl").ok_or_else(unfinished)?;
    match commands.entries() {
        [] => Ok(Client::Swept(command(commands)?, Vec::new())),
        [only] if only.key.is_empty() => Ok(Client::Swept(command(&only.value)?, Vec::new())),
        runs => {
            runs.iter().map(|run| Ok((command(&run.value)?, case(run)?))).collect::<Result<_, _>>().map(Client::Listed)
        }
    }
}

fn command(node: &Node) -> Result<Line, Diagnostic> {
    let decoded = line(node).and_then(|line| String::from_utf8(hex::decode(line.text).ok()?).ok());
    let wrong = || node.place.error("this is not a command in hex").help("use the template that it was made from");
    Ok(Line { text: decoded.ok_or_else(wrong)?, place: node.place.clone() })
}

/// Parses the values in a run's key, `[K=v,K2=v2]`. Any other key is the value of `RUN`.
fn case(run: &MapEntry) -> Result<Vec<Setting>, Diagnostic> {
    let inner = run.key.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let pairs = inner.and_then(|inner| inner.split(',').map(|pair| pair.split_once('=')).collect());
    let pairs: IndexMap<_, _> = pairs.unwrap_or_else(|| IndexMap::from([("RUN", run.key.as_str())]));
    let setting = |(key, value): (&str, &str)| {
        let value = Line { text: value.to_owned(), place: run.key_place.clone() };
        Ok(Setting { key: variable(key, &run.key_place)?.text, value })
    };
    pairs.into_iter().map(setting).collect()
}
