//! The `runners` key of the project file.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    ec2::Ec2,
    slurm::Slurm,
    ssh::Ssh,
    values::{Size, Text},
};
use crate::model::{
    duration::HumanDuration,
    shorthand::{List, Short},
    text,
};

pub const DEFAULT: &str = "default";

/// The limit on a runner's `setup`. Our choice: the same as a benchmark's default `timeout`.
pub const SETUP_TIMEOUT: HumanDuration = HumanDuration::minutes(30);

/// A kind of machine.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Runner {
    /// The job's `runs-on`. By default, `self-hosted` and the runner's name.
    pub labels: List<String>,
    /// Other names for it, in any letter case.
    pub aliases: List<String>,
    /// Packs its benchmarks into at most this many jobs.
    pub max_jobs: Option<NonZeroUsize>,
    /// Lists its benchmarks as skipped, with this reason.
    pub skip: Option<String>,
    /// Programs that must exist before a job starts.
    pub requires: List<String>,
    /// The disk space that must be free before a job starts.
    pub free_disk: Option<Size>,
    /// Removes the images that no container uses before a job starts.
    pub prune_images: bool,
    /// A script that runs on the host once in each job, before its benchmarks.
    pub setup: Option<Text>,
    /// Dollars an hour, from which each result gets its `cost`.
    pub price: Option<Price>,
    /// Starts an EC2 machine for it.
    pub ec2: Option<Ec2>,
    /// Submits its benchmarks to Slurm.
    pub slurm: Option<Slurm>,
    /// Runs its benchmarks on a machine that is reached by SSH.
    pub ssh: Option<Short<Ssh>>,
}

/// Dollars an hour, such as `3.5` or `$3.50/h`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Price(pub f64);

impl TryFrom<String> for Price {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.trim().trim_start_matches('$');
        let number = ["/h", "/hr", "/hour"].iter().find_map(|unit| number.strip_suffix(unit)).unwrap_or(number);
        let dollars = number.trim().parse().ok().filter(|dollars: &f64| dollars.is_finite() && *dollars >= 0.0);
        dollars.map(Self).ok_or_else(|| format!("`{text}` is not a price; give the dollars an hour, like `3.50`"))
    }
}

impl Price {
    /// Returns the dollars for so many `seconds`.
    pub fn of(self, seconds: f64) -> f64 {
        self.0 * seconds / 3600.0
    }
}

impl Runner {
    /// Returns whether its jobs go to a machine of GitHub's that is thrown away afterwards.
    pub fn is_hosted(&self) -> bool {
        let is_variant = |part: &str| {
            matches!(part, "latest" | "slim" | "arm" | "intel" | "large" | "xlarge") || part.parse::<f64>().is_ok()
        };
        let is_standard = |label: &str| matches!(label.split_once('-'), Some(("ubuntu" | "macos" | "windows", rest)) if rest.split('-').all(is_variant));
        self.ec2.is_none()
            && self.slurm.is_none()
            && self.ssh.is_none()
            && matches!(&self.labels[..], [label] if is_standard(label))
    }

    /// Returns the login node through which it submits. Only such a runner's jobs can be detached over SSH.
    pub fn login_node(&self) -> Option<&Ssh> {
        self.ssh.as_deref().filter(|_| self.slurm.is_some())
    }

    /// Returns whether its own preparations cannot happen in the container action.
    pub fn needs_host(&self) -> bool {
        self.setup.is_some() || !self.requires.is_empty()
    }
}

/// Returns the runner that `wanted` names, under its own name and with its labels filled in.
pub fn resolve(runners: &IndexMap<String, Runner>, wanted: &str) -> Result<(String, Runner), String> {
    let names = |(name, runner): (&'_ String, &'_ Runner)| {
        std::iter::once(name).chain(&runner.aliases).cloned().collect::<Vec<_>>()
    };
    let found = runners
        .get_key_value(wanted)
        .or_else(|| runners.iter().find(|entry| names(*entry).iter().any(|name| name.eq_ignore_ascii_case(wanted))));
    let (name, mut runner) = match found {
        Some((name, runner)) => (name.clone(), runner.clone()),
        None if runners.is_empty() || wanted == DEFAULT => (wanted.to_owned(), Runner::default()),
        None => {
            return Err(text::suggest(
                wanted,
                runners.iter().flat_map(names).collect::<Vec<_>>().iter().map(String::as_str),
            ));
        }
    };
    if runner.labels.is_empty() {
        runner.labels = List(vec![if name == DEFAULT { "ubuntu-latest" } else { &name }.to_owned()]);
        if !runner.is_hosted() && (name != DEFAULT || runner.ssh.is_none()) {
            runner.labels = List(vec!["self-hosted".to_owned(), name.clone()]);
        }
    }
    Ok((name, runner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_githubs_own_labels_count_as_hosted() {
        for (name, hosted) in
            [("default", true), ("ubuntu-24.04-arm", true), ("macos-15", true), ("gpu", false), ("ubuntu-gpu", false)]
        {
            assert_eq!(resolve(&IndexMap::new(), name).unwrap().1.is_hosted(), hosted, "{name}");
        }
    }
}
