//! A temporary home for one command. Its processes and files are removed when the command ends, even by SIGKILL.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Client;
use crate::api::request;
use crate::api::wire::{Claim, Details, Policy};
use crate::base::error::{Context, Error, Result};
use crate::base::home::Home;
use crate::base::platform;

/// How many hubs may die in the middle of deleting the home before the command stops waiting for that.
const ATTEMPTS: usize = 3;

pub struct PrivateHome {
    pub root: PathBuf,
    pub client: Client,
    /// A lock that is held while the command lives. When it is released, the home's hub stops everything.
    _owner: File,
}

impl PrivateHome {
    /// `config` is a `config.toml` to use, if it exists.
    pub fn create(config: Option<&Path>) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("lanemux-").tempdir().context("create a temporary home")?;
        let home = Home::at(&folder.path().canonicalize().context("create a temporary home")?);
        if let Some(config) = config.filter(|config| config.exists() || config.is_symlink()) {
            std::os::unix::fs::symlink(config, &home.config).context("link config.toml")?;
        }
        home.create()?;
        let owner = File::create(home.owner()).context("lock the temporary home")?;
        owner.lock().context("lock the temporary home")?;
        let client = Client::new(home, Claim::default())?;
        client.ask(request::HubStatus)?;
        Ok(Self { root: folder.keep(), client, _owner: owner })
    }

    /// For `--ephemeral`. A command counts as the person in its private home, so an agent that a policy limits is refused.
    pub fn in_place_of(usual: &Client) -> Result<Self> {
        if usual.host.is_some() {
            return Err(Error::usage("--ephemeral is only for this machine"));
        }
        let is_inside = usual.claim.session.is_some() || platform::boundary_above(nix::unistd::getpid()).is_some();
        if is_inside && let Some(Some(name)) = usual.ask_if_running(request::Identify)? {
            let Details { session: own, rules, .. } = usual.ask(request::Show { name })?;
            let limit = match own.policy {
                _ if !rules.deny.is_empty() => Some("deny rules".into()),
                policy => policy.filter(|policy| *policy < Policy::All).map(|policy| format!("the policy `{policy}`")),
            };
            if let Some(limit) = limit {
                let why = format!("`{}` has {limit}, which a private home would not keep to", own.name);
                return Err(Error::not_permitted(why).hint("leave out --ephemeral"));
            }
        }
        let private = Self::create(Some(&usual.home.config))?;
        std::os::unix::fs::symlink(usual.home.trusted(), private.client.home.trusted())
            .context("link the trusted project settings")?;
        Ok(private)
    }
}

/// Waits until the hub has stopped everything and deleted the home.
impl Drop for PrivateHome {
    fn drop(&mut self) {
        for _ in 0..ATTEMPTS {
            if !self.client.home.owner().exists() {
                return;
            }
            if let Ok(mut call) = self.client.open(request::Lifeline)
                && call.next().is_ok()
            {
                call.call.finish();
            }
        }
    }
}
