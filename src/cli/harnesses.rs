use std::path::Path;

use serde::Serialize;

use super::Invocation;
use crate::error::Result;
use crate::harness::{Config, locate};
use crate::text::command_line;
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
        let config = Config::load(&cx.client.home.config)?;
        let (here, own) = (Path::new("."), Env::for_child());
        let default = config.default_name(&own, here).ok();
        let describe = |name: &str| {
            let profile = config.resolve(name)?;
            let mut env = own.clone();
            profile.env.iter().for_each(|(key, value)| env.set(key, value));
            let installed = profile.argv[0] == "lanemux" || locate(&profile.argv[0], &env, here).is_some();
            let npx = !installed && profile.command(&env, here, None).is_ok();
            let (default, name) = (default.as_deref() == Some(name), name.into());
            Ok(Harness {
                name,
                transport: profile.transport,
                argv: profile.argv,
                installed,
                npx,
                default,
                install: profile.install,
            })
        };
        let harnesses = config.names().map(describe).collect::<Result<Vec<_>>>()?;
        let width = harnesses.iter().map(|harness| harness.name.len()).max().unwrap_or(0);
        let line = |harness: &Harness| {
            let state = if harness.installed {
                "installed"
            } else if harness.npx {
                "via npx"
            } else {
                "missing"
            };
            let (command, default) = (command_line(&harness.argv), if harness.default { "  (default)" } else { "" });
            format!(
                "{:width$}  {}  {state:9}  {}{default}\n",
                harness.name,
                harness.transport,
                crate::text::clip(&command, 60)
            )
        };
        cx.show(&harnesses, |harnesses| harnesses.iter().map(line).collect()).map(|()| 0)
    }
}
