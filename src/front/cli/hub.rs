use super::{Invocation, output};
use crate::agent::keeper::release::release_all;
use crate::agent::launcher;
use crate::api::request;
use crate::api::wire::HubStatus;
use crate::base::error::{Code, Result};
use crate::base::platform;
use crate::client::Client;
use crate::client::remote::protocol::Chore;
use crate::hub::environments::holder;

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
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let client = &cx.client;
        match self.action {
            Action::Status => cx.show(&status(client)?, describe),
            Action::Restart => {
                crate::base::logging::level()?;
                cx.show(&client.ask(request::HubRestart)?, describe)
            }
            Action::Stop => {
                let (status, was_running) = stop_if_running(client)?;
                let text = if was_running { "stopped the hub and its agents".into() } else { describe(&status) };
                cx.show(&status, |_| text)
            }
        }
    }
}

pub fn status(client: &Client) -> Result<HubStatus> {
    if let Some(host) = &client.host {
        return client.have_done(host, Chore::HubStatus);
    }
    Ok(client.ask_if_running(request::HubStatus)?.unwrap_or_else(|| HubStatus::stopped(client.home.socket())))
}

/// Stops the hub and its agents. Gives its status afterwards, and whether anything was running.
pub fn stop_if_running(client: &Client) -> Result<(HubStatus, bool)> {
    if let Some(host) = &client.host {
        return client.have_done(host, Chore::HubStop);
    }
    // Agents may be running although no hub is. A hub is then started in order to stop them.
    let is_running = launcher::try_connect(&client.home)?.is_some() || launcher::may_have_processes(&client.home);
    if is_running {
        stop(client)?;
    }
    Ok((HubStatus::stopped(client.home.socket()), is_running))
}

/// If no hub can start, or the hub has run out of file descriptors, this tells the keepers to stop directly.
fn stop(client: &Client) -> Result<()> {
    let Err(error) = stop_through_hub(client) else { return Ok(()) };
    // Only a hub can tell which agents another agent may stop.
    let is_refusal = matches!(error.code, Code::NotPermitted | Code::HubForbidden | Code::StoreNewer);
    if is_refusal || !client.is_person() {
        return Err(error);
    }
    release_all(&client.home);
    if error.code == Code::LimitExceeded {
        // The keepers' connections have closed, so the hub has file descriptors to spare.
        return stop_through_hub(client);
    }
    if let Ok((holder, _)) = holder::Connection::open(&client.home) {
        let _ = holder.end();
    }
    output::note(&format!("warning: the agents were stopped without a hub: {error}"));
    Ok(())
}

fn stop_through_hub(client: &Client) -> Result<()> {
    let mut call = client.open(request::HubStop)?;
    let last: HubStatus = call.next()?;
    call.call.finish();
    if let Some(pid) = last.pid {
        platform::await_exit(pid);
    }
    Ok(())
}

fn describe(status: &HubStatus) -> String {
    match (status.pid, &status.version) {
        (Some(pid), Some(version)) => {
            format!("hub {version} is running as process {pid}, at {}", status.socket.display())
        }
        _ => "no hub is running".into(),
    }
}
