//! Configuration: the user's `config.toml`, a project's `.lanemux.toml`, and the built-in harnesses.
//!
//! A harness is a named way to run an agent. Its profile holds all that lanemux knows about that agent.

mod built_in;
mod confining;
mod deny_rules;
mod folder_trust;
mod forge;
mod handover;
mod harnesses;
mod host;
mod host_list;
mod mistakes;
mod profile;
mod program;
mod project_file;
mod reading;
mod sandbox;
mod servers;
mod sign;
mod snapshot;
#[cfg(test)]
mod tests;
mod user_file;
pub mod values;

pub use built_in::{known_modes, known_unasked_modes};
pub use folder_trust::without_lent_trust;
pub use forge::{Forge, ForgeKind, GITHUB};
pub use host::Host;
pub use host_list::{add_host, remove_host};
pub use profile::Profile;
pub use program::locate;
pub use project_file::{PROJECT_FILE, Project};
pub use sandbox::{AgentSandbox, HomePath, HostPattern, Port, SandboxSettings};
pub use sign::{Meaning, Sign, Signs, known_signs};
pub use snapshot::AgentFiles;
pub use user_file::Config;
