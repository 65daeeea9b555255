//! Turning the launch of an agent into that of its sandbox.

use std::path::{Path, PathBuf};

use crate::agent::keeper::protocol::Launch;
use crate::api::wire::{McpServers, Policy, RunId};
use crate::base::error::{Context, Result};
use crate::base::platform;
use crate::config::{AgentSandbox, locate};
use crate::core::job::Confinement;
use crate::core::session::Session;
use crate::hub::Hub;
use crate::work::sandbox::agent::ConfinedAgent;

/// What a confined agent needs besides what its launch says.
pub struct Needs {
    pub of_profile: AgentSandbox,
    pub login: Option<PathBuf>,
    pub servers: McpServers,
}

impl Hub {
    pub(super) fn confine(&self, session: &Session, run: RunId, launch: Launch, needs: Needs) -> Result<Launch> {
        let set_by_lanemux = launch.additions.iter().map(|(name, _)| name.to_string_lossy().into());
        let variables = set_by_lanemux.chain(session.spec.equipment.variable_names.iter().cloned()).collect();
        let program = launch.argv.first().and_then(|program| locate(program, &launch.additions, Path::new("/")));
        let of_servers = needs.servers.values().flat_map(|server| server.command.iter().chain(&server.args));
        let named =
            launch.argv.iter().chain(of_servers).map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let agent = ConfinedAgent {
            programs: program.into_iter().chain(named).collect(),
            argv: launch.argv,
            cwd: launch.cwd,
            needs: needs.of_profile,
            confinement: Confinement { variables, writable: session.rules.add_dirs.clone() },
            handed_over: vec![
                self.home.binary(),
                self.home.empty_folder(),
                self.home.deny_file(run),
                self.home.servers_file(run),
            ],
            login: needs.login,
            is_read_only: session.policy_in_force() == Policy::ReadOnly,
        };
        let mut argv = vec![platform::own_executable().to_string_lossy().into(), "confine-process".into()];
        argv.extend(self.home.arguments().map(|word| word.to_string_lossy().into()));
        argv.extend([run.to_string(), serde_json::to_string(&agent).context("describe the agent")?]);
        Ok(Launch { argv, cwd: "/".into(), ..launch })
    }
}
