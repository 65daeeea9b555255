use std::path::Path;

use serde::Serialize;

use super::{Invocation, output};
use crate::error::Result;
use crate::harness::{Config, Profile, Project, locate};
use crate::text::{clip, command_line};
use crate::wire::{Env, Transport};

/// List the agents that can be run
///
/// For each harness H there is also H-review-box, which `new --review` runs.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux harnesses")]
pub struct Args {}

#[derive(Serialize)]
struct Harness {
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
        let config = Config::for_project(&cx.client.home, Project::around(Path::new(".")).as_ref())?;
        if let Some(warning) = &config.warning {
            output::note(warning);
        }
        let env = Env::for_child();
        let default = config.default_name(&env, Path::new(".")).ok();
        let mut harnesses = Vec::new();
        for name in config.names() {
            harnesses.push(Harness::examine(name, config.resolve(name)?, &env, default.as_deref() == Some(name)));
        }
        let width = harnesses.iter().map(|harness| harness.name.len()).max().unwrap_or(0);
        cx.show(&harnesses, |harnesses| harnesses.iter().map(|harness| harness.line(width)).collect())?;
        Ok(0)
    }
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
