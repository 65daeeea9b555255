//! Telling whether an idle agent has a background process, which parking would end.
//!
//! An agent is often several processes: an adapter, the program that it wraps, and MCP servers. Those are running by its
//! first prompt, so any process that has appeared since is taken to be work of its own.

use nix::unistd::Pid;

use crate::base::platform;

/// Every process under the keeper of this agent, which also adopts those that have detached themselves.
pub fn processes_beside(agent: u32) -> Vec<i32> {
    let Some(agent) = platform::process(Pid::from_raw(agent as i32)) else { return Vec::new() };
    platform::descendants(agent.parent).into_iter().map(Pid::as_raw).collect()
}

/// `own` are the processes that it had at its first prompt.
pub fn has_background_process(agent: u32, own: &[i32]) -> bool {
    processes_beside(agent).into_iter().any(|pid| !own.contains(&pid) && !is_lanemux_mcp(pid))
}

/// Some agents start their MCP servers only when a turn needs them.
fn is_lanemux_mcp(pid: i32) -> bool {
    match &platform::arguments(Pid::from_raw(pid))[..] {
        [program, command] => std::path::Path::new(program).ends_with("lanemux") && command == "mcp",
        _ => false,
    }
}
