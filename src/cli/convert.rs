//! `convert`

use anyhow::{Result, bail};

use super::Context;
use crate::model::error::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub async fn execute(self, _context: &Context) -> Result<Exit> {
        bail!("`convert` is not built yet")
    }
}
