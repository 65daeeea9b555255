use super::Invocation;
use crate::error::Result;
use crate::launcher;
use crate::platform;
use crate::wire::{HubStatus, Request};

/// Look at, restart or stop the background hub
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux hub status\n  lanemux hub restart")]
pub struct Args {
    action: Action,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    /// Say whether one is running; starts none
    Status,
    /// Replace it; agents keep running
    Restart,
    /// Stop it and every agent; queued messages are held until `resume`
    Stop,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let stopped = HubStatus::stopped(cx.client.home.socket());
        let status = match self.action {
            Action::Status => cx.client.ask_if_running(Request::HubStatus)?.unwrap_or(stopped),
            Action::Restart => {
                crate::logging::level()?;
                cx.client.ask(Request::HubRestart)?
            }
            Action::Stop => {
                // A process with no hub must not outlive this command either, and it takes a hub to end it.
                if launcher::try_connect(&cx.client.home)?.is_some() || launcher::may_have_processes(&cx.client.home) {
                    let mut call = cx.client.open(Request::HubStop)?;
                    let last: HubStatus = call.next()?;
                    call.finish();
                    if let Some(pid) = last.pid {
                        platform::await_exit(pid);
                    }
                    cx.show(&stopped, |_| "stopped the hub and its agents".into())?;
                    return Ok(0);
                }
                stopped
            }
        };
        cx.show(&status, describe)?;
        Ok(0)
    }
}

fn describe(status: &HubStatus) -> String {
    match (status.pid, &status.version) {
        (Some(pid), Some(version)) => {
            format!("hub {version} is running as process {pid}, at {}", status.socket.display())
        }
        _ => "no hub is running".into(),
    }
}
