//! What a side's scripts can reach from where they execute, which is all that it takes to wrap one.

use std::path::{Path, PathBuf};

use super::executor::Script;

/// Replaces itself with the best shell that an image has.
const ANY_SHELL: &str = r#"if command -v bash >/dev/null 2>&1; then exec bash -e -o pipefail -c "$1" "$0"; fi
if (set -o pipefail) 2>/dev/null; then exec sh -e -o pipefail -c "$1" "$0"; fi
exec sh -e -c "$1" "$0""#;

#[derive(Debug, Clone, Default)]
pub struct Reach {
    /// The side's scratch folder.
    pub scratch: PathBuf,
    /// Our own program, if it can run there.
    pub program: Option<String>,
    /// There is known to be a bash.
    pub has_bash: bool,
}

impl Reach {
    pub fn on_host(scratch: &Path) -> Self {
        let program = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
        Self { scratch: scratch.to_owned(), program, has_bash: true }
    }

    /// Returns the command that runs `script`.
    pub fn shell(&self, script: &Script) -> Vec<String> {
        match self.has_bash {
            true => ["bash"].into_iter().chain(script.bash_arguments()).map(str::to_owned).collect(),
            false => ["sh", "-c", ANY_SHELL, script.name, &script.text].map(str::to_owned).to_vec(),
        }
    }
}
