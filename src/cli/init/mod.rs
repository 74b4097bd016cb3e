//! `init`

mod reference;
mod survey;

use std::path::Path;

use anyhow::{Result, bail};
use minijinja::{Environment, UndefinedBehavior, context, syntax::SyntaxConfig, value::Serde};

use self::{reference::Reference, survey::Survey};
use super::Context;
use crate::{
    clients::{console, files},
    config::project,
    model::error::Exit,
};

/// Write a first benchmark and a workflow that fit this repository
#[derive(Debug, clap::Args, serde::Serialize)]
#[command(after_help = "\
Examples:
  bench-action init
  bench-action init --self-hosted --nightly
  bench-action init --ec2 --action acme/bench-action@v1")]
pub struct Args {
    /// Run benchmarks on your own runners, one job each
    #[arg(long)]
    self_hosted: bool,
    /// Run benchmarks on EC2 machines that are started for each run
    #[arg(long)]
    ec2: bool,
    /// Also run everything each night, and keep an issue open while that fails
    #[arg(long)]
    nightly: bool,
    /// Also comment on pull requests from forks
    #[arg(long)]
    forks: bool,
    /// The action that the workflows use
    #[arg(long, value_name = "OWNER/NAME@REF")]
    action: Option<Reference>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name, ".jinja")))),*] };
}

const TEMPLATES: [(&str, &str); 9] =
    templates!["benchmark", "project", "workflow", "one-job", "matrix", "sweep", "forks", "steps", "next"];

impl Args {
    pub async fn execute(self, context: &Context) -> Result<Exit> {
        if context.git.top_level().is_none() {
            bail!("this is not a git repository; run `init` inside one, or run `git init` first");
        }
        let survey = Survey::of(&context.git)?;
        let benchmark = format!("benchmarks/{}.yaml", survey.benchmark_name());
        let project = project::PATHS.into_iter().find(|path| context.root.join(path).exists());
        let wanted = [
            (benchmark.as_str(), "benchmark", true),
            (project.unwrap_or(project::PATHS[0]), "project", self.self_hosted || self.ec2 || self.nightly),
            (".github/workflows/bench.yml", "workflow", true),
            (".github/workflows/bench-sweep.yml", "sweep", self.ec2),
            (".github/workflows/bench-forks.yml", "forks", self.forks),
        ];

        let action = self.action.clone().unwrap_or_default();
        let facts = context! { with => Serde(&self), repository => Serde(&survey), action => Serde(&action), benchmark => &benchmark };
        let templates = templates(facts)?;
        let render = |name| templates.get_template(name)?.render(());
        let mut new_files = Vec::new();
        for (path, template, _) in wanted.into_iter().filter(|(.., wanted)| *wanted) {
            new_files.push((path, render(template)?));
        }
        write_all(&context.root, &new_files, self.force)?;
        console::print(render("next")?.trim_end());
        Ok(Exit::Success)
    }
}

fn templates(facts: minijinja::Value) -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    // Double braces are the workflows' own.
    let mut syntax = SyntaxConfig::builder();
    syntax.variable_delimiters("<<", ">>").trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    environment.set_syntax(syntax.build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("yaml", yaml_scalar);
    for name in facts.try_iter()? {
        environment.add_global(name.to_string(), facts.get_item(&name)?);
    }
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    Ok(environment)
}

/// Formats `text` as a YAML string, quoted unless it is sure to be read as it is.
fn yaml_scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-./*".contains(letter))
        && !["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

/// Writes every file, or none if that would replace something without `force`.
fn write_all(root: &Path, new_files: &[(&str, String)], force: bool) -> Result<()> {
    let mut in_the_way = Vec::new();
    for (path, contents) in new_files {
        let full = files::resolve_inside(root, Path::new(path))?;
        if full.exists() && !std::fs::read(&full).is_ok_and(|old| old == contents.as_bytes()) {
            in_the_way.push(format!("  {path}"));
        }
    }
    if !force && !in_the_way.is_empty() {
        let list = in_the_way.join("\n");
        bail!(
            "nothing was written, because these files exist:\n{list}\nMove them away, or replace them with `--force`"
        );
    }
    for (path, contents) in new_files {
        files::write(&root.join(path), contents)?;
        console::print(format!("Wrote {path}"));
    }
    Ok(())
}
