use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Invocation, output};
use crate::client::Client;
use crate::error::Result;
use crate::harness::{Config, Profile, Project, locate};
use crate::remote::protocol::Chore;
use crate::text::{clip, command_line};
use crate::wire::{Env, Transport};

/// List the agents that can be run
///
/// For each harness H there is also H-review-box, which `new --review` runs.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux harnesses")]
pub struct Args {}

#[derive(Serialize, Deserialize)]
pub struct Harness {
    name: String,
    transport: Transport,
    argv: Vec<String>,
    installed: bool,
    /// It is not installed, but can be run through `npx`.
    npx: bool,
    default: bool,
    install: Option<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let (harnesses, warning) = match &cx.client.host {
            Some(host) => cx.client.have_done(host, Chore::Harnesses)?,
            None => examine_all(&cx.client)?,
        };
        if let Some(warning) = &warning {
            output::note(warning);
        }
        let width = harnesses.iter().map(|harness| harness.name.len()).max().unwrap_or(0).min(80);
        cx.show(&harnesses, |harnesses| harnesses.iter().map(|harness| harness.line(width)).collect())?;
        Ok(0)
    }
}

/// Also gives the warning about the project's settings, if there is one.
pub fn examine_all(client: &Client) -> Result<(Vec<Harness>, Option<String>)> {
    let config = Config::for_project(&client.home, Project::around(&client.locate(Path::new("."))).as_ref())?;
    let env = Env::for_child();
    let default = config.default_name(&env, Path::new(".")).ok();
    let mut harnesses = Vec::new();
    for name in config.names() {
        harnesses.push(Harness::examine(name, config.resolve(name)?, &env, default.as_deref() == Some(name)));
    }
    Ok((harnesses, config.warning))
}

impl Harness {
    fn examine(name: &str, profile: Profile, env: &Env, default: bool) -> Self {
        let here = Path::new(".");
        let mut env = env.clone();
        for (key, value) in &profile.env {
            env.set(key, value);
        }
        let installed = profile.argv[0] == "lanemux" || locate(&profile.argv[0], &env, here).is_some();
        let npx = !installed && profile.command(&env, here, None).is_ok();
        Self {
            name: name.into(),
            transport: profile.transport,
            argv: profile.argv,
            installed,
            npx,
            default,
            install: profile.install,
        }
    }

    /// `width` is that of the column of names.
    fn line(&self, width: usize) -> String {
        let state = if self.installed {
            "installed"
        } else if self.npx {
            "via npx"
        } else {
            "missing"
        };
        let command = command_line(&self.argv);
        let default = if self.default { "  (default)" } else { "" };
        format!("{:width$}  {}  {state:9}  {}{default}\n", self.name, self.transport, clip(&command, 60))
    }
}
