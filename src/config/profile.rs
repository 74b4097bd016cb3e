//! The `profile` key.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    definition::{case_output_relative, output_relative},
    patterns::Pattern,
    values::Text,
};
use crate::{
    model::shorthand::{Short, Shorthand},
    profile::Format,
};

/// What makes a profile of one side.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Short<Keys>")]
#[schemars(with = "Short<Keys>", inline)]
pub enum Profiler {
    /// It wraps the benchmark's `run`.
    BuiltIn(Tool),
    Script {
        run: Text,
        file: String,
        format: Option<Format>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ProfileTool")]
pub enum Tool {
    /// Samples the processor time of `run` and all that it starts.
    Perf,
    /// Counts their instructions, which takes about a hundred times as long.
    Callgrind,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Profile")]
struct Keys {
    /// A profiler that is built in.
    tool: Option<Tool>,
    /// A script that does the benchmark's work and writes a profile.
    run: Option<Text>,
    /// A glob for what it writes. Several files are added up.
    file: Option<String>,
    /// By default, a file's contents tell.
    format: Option<Format>,
}

impl Shorthand for Keys {
    const KEY: &'static str = "tool";
}

impl TryFrom<Short<Keys>> for Profiler {
    type Error = String;

    fn try_from(Short(keys): Short<Keys>) -> Result<Self, String> {
        let is_blank = |text: &str| text.trim().is_empty();
        match (keys.tool, keys.run.filter(|it| !is_blank(it)), keys.file.filter(|it| !is_blank(it)), keys.format) {
            (Some(tool), None, None, None) => Ok(Self::BuiltIn(tool)),
            (Some(_), ..) => Err("a built-in profiler takes no other key; remove `tool`, or the rest".to_owned()),
            (None, Some(run), Some(file), format) => {
                let glob = output_relative(&file).or(case_output_relative(&file)).unwrap_or(&file);
                Pattern::try_from(glob.to_owned())?;
                Ok(Self::Script { run, file, format })
            }
            (None, None, ..) => Err("the profile's `run` is missing".to_owned()),
            (None, _, None, _) => Err("the profile's `file` is missing".to_owned()),
        }
    }
}
