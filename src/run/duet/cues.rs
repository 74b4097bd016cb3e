//! Two named pipes between us and a side's script, which reach into its container.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use nix::{sys::stat::Mode, unistd::mkfifo};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe::{Receiver, Sender},
};

/// Dropping it lets the script exit.
pub struct Cues {
    from_script: BufReader<Receiver>,
    to_script: Sender,
}

impl Cues {
    pub fn make(scratch: &Path) -> Result<Self> {
        let open = |name: &str| -> Result<_> {
            let path = scratch.join(name);
            let _ = fs::remove_file(&path);
            mkfifo(&path, Mode::empty())?;
            // The container's user may be anyone.
            fs::set_permissions(&path, PermissionsExt::from_mode(0o666))?;
            // Open for both, so that neither end waits for the other to open it.
            Ok(fs::File::options().read(true).write(true).open(path)?)
        };
        let make = || -> Result<Self> {
            let from_script = BufReader::new(Receiver::from_file(open("from-script")?)?);
            Ok(Self { from_script, to_script: Sender::from_file(open("to-script")?)? })
        };
        make().with_context(|| format!("cannot make a named pipe in {}", scratch.display()))
    }

    /// Waits for the script's next word. A script that has died is noticed by its executor, not here.
    pub(super) async fn hear(&mut self) {
        let _ = self.from_script.read_line(&mut String::new()).await;
    }

    pub(super) async fn give(&mut self) {
        let _ = self.to_script.write_all(b"\n").await;
    }
}
