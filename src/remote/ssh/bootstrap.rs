//! Gets this program running on the far side, which has only a shell.

use std::{
    fs::File,
    io::{self, BufRead, Read, Write},
};

use anyhow::{Context, Result, bail};

use crate::clients::git::Git;

/// What the agent prints first, before its release.
pub const READY: &str = "<bench-action>ready ";

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A login script may print, but not without end.
const MAX_GREETING_BYTES: u64 = 1 << 20;

pub struct Bootstrap {
    program: File,
    /// The command for the far side.
    pub words: Vec<String>,
}

impl Bootstrap {
    pub fn of_this_program(git: &Git) -> Result<Self> {
        let path = std::env::current_exe().context("cannot find this program")?;
        let program = File::open(&path).context("cannot read this program")?;
        let hash = git.run(&["hash-object", "--no-filters", "--", &path.to_string_lossy()])?;
        let system = nix::sys::utsname::uname()?;
        let platform = format!("{}-{}", system.sysname().display(), system.machine().display());
        let lines = include_str!("bootstrap.sh").lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let (script, size) = (Vec::from_iter(lines).join(" "), program.metadata()?.len().to_string());
        Ok(Self { program, words: ["sh", "-c", &script, "sh", &platform, &hash, &size].map(str::to_owned).into() })
    }

    /// Answers the script until the agent is ready. Returns false if the connection ended first.
    pub fn converse(mut self, output: &mut impl BufRead, input: &mut impl Write) -> Result<bool> {
        for line in output.take(MAX_GREETING_BYTES).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            match line.rsplit_once("<bench-action>").map(|(_, said)| said.split_once(' ').unwrap_or((said, ""))) {
                Some(("send", _)) if io::copy(&mut self.program, input).is_err() => break,
                Some(("ready", RELEASE)) => return Ok(true),
                Some(("ready", other)) => bail!("it has bench-action {other}; {}", what_to_install()),
                Some(("missing", platform)) => {
                    bail!("this program cannot run there, on {platform}; {}", what_to_install())
                }
                _ => {}
            }
        }
        Ok(false)
    }
}

fn what_to_install() -> String {
    format!(
        "put release {RELEASE} for that machine there as `~/.local/bin/bench-action`, or run \
         `cargo install --locked --no-default-features --path .` there, in a clone at the tag v{RELEASE}"
    )
}
