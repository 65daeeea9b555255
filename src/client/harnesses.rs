//! The harnesses of a machine, and which of them can run there.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Client;
use crate::api::wire::{Env, Transport};
use crate::base::error::Result;
use crate::client::remote::protocol::Chore;
use crate::config::{Config, Profile, Project, locate};

#[derive(Serialize, Deserialize)]
pub struct Harness {
    pub name: String,
    pub transport: Transport,
    pub argv: Vec<String>,
    pub installed: bool,
    /// It is not installed, but can be run through `npx`.
    pub npx: bool,
    pub default: bool,
    pub install: Option<String>,
    /// Where its program is, in words for `doctor`. It is not sent to other machines.
    #[serde(skip)]
    pub location: Option<String>,
}

impl Client {
    /// Also gives the warning about the project's settings, if there is one.
    pub fn harnesses(&self) -> Result<(Vec<Harness>, Option<String>)> {
        if let Some(host) = &self.host {
            return self.have_done(host, Chore::Harnesses);
        }
        let config = Config::for_project(&self.home, Project::around(&self.locate(Path::new("."))).as_ref())?;
        let env = Env::for_child();
        let default = config.default_name(&env, Path::new(".")).ok();
        let mut harnesses = Vec::new();
        for name in config.names() {
            harnesses.push(Harness::examine(name, config.resolve(name)?, &env, default.as_deref() == Some(name)));
        }
        Ok((harnesses, config.warning))
    }
}

impl Harness {
    pub fn examine(name: &str, profile: Profile, env: &Env, default: bool) -> Self {
        let here = Path::new(".");
        let mut env = env.clone();
        for (key, value) in &profile.env {
            env.set(key, value);
        }
        let location = match &*profile.argv[0] {
            "lanemux" => Some("built in".into()),
            program => locate(program, &env, here).map(|path| path.display().to_string()),
        };
        let installed = location.is_some();
        let npx = !installed && profile.command(&env, here, None).is_ok();
        let Profile { transport, argv, install, .. } = profile;
        Self { name: name.into(), transport, argv, installed, npx, default, install, location }
    }
}
