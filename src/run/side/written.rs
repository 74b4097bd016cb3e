//! A benchmark's `files`: written before it runs, and undone after.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use anyhow::{Context, Result};

use crate::{clients::files, run::executor::Folders};

/// Each file with what it held before, so that no work of the user's is lost and no benchmark sees another's.
#[derive(Default)]
pub struct Written(Vec<(PathBuf, Option<Original>)>);

type Original = (Vec<u8>, Permissions);

impl Written {
    pub fn write(&mut self, folders: &Folders, name: &str, contents: &str) -> Result<()> {
        let path = folders.resolve(name)?;
        let path = path.canonicalize().unwrap_or(path);
        let before = path.exists().then(|| std::io::Result::Ok((fs::read(&path)?, fs::metadata(&path)?.permissions())));
        self.0.push((path.clone(), before.transpose().with_context(|| format!("cannot replace `{name}`"))?));
        files::write(&path, contents)?;
        if contents.starts_with("#!") {
            fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    pub fn undo(&mut self) -> Result<()> {
        while let Some((path, before)) = self.0.pop() {
            match before {
                Some((contents, permissions)) => {
                    files::write(&path, contents)?;
                    fs::set_permissions(&path, permissions)?;
                }
                None => drop(fs::remove_file(path)),
            }
        }
        Ok(())
    }
}
