//! A home of one command's own, whose processes and files all go when that command does, even by SIGKILL.

use std::path::{Path, PathBuf};

use super::{Call, Client};
use crate::error::{Context, Result};
use crate::home::Home;
use crate::wire::{Claim, Request};

pub struct PrivateHome {
    root: PathBuf,
    pub client: Client,
    /// The hub ends everything when this connection closes.
    lifeline: Option<Call>,
}

impl PrivateHome {
    /// `config` is a `config.toml` to use, if it exists.
    pub fn create(config: Option<&Path>) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("lanemux-").tempdir().context("create a temporary home")?;
        let home = Home::at(&folder.path().canonicalize().context("create a temporary home")?);
        if let Some(config) = config.filter(|config| config.exists()) {
            std::os::unix::fs::symlink(config, &home.config).context("link config.toml")?;
        }
        let client = Client::new(home, Claim::default())?;
        let mut lifeline = client.open(Request::Lifeline)?;
        lifeline.next::<()>()?;
        Ok(Self { root: folder.keep(), client, lifeline: Some(lifeline) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }
}

/// Returns when nothing is left.
impl Drop for PrivateHome {
    fn drop(&mut self) {
        self.lifeline.take().into_iter().for_each(Call::finish);
    }
}
