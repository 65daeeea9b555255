//! Requests about the hub itself.

use super::Call;
use crate::error::{Error, Result};
use crate::hub::{Hub, complain};
use crate::platform;
use crate::session::Caller;
use crate::wire::HubStatus;

pub fn status(hub: &Hub) -> HubStatus {
    let version = Some(hub.build.version.clone());
    HubStatus { running: true, pid: Some(std::process::id()), version, socket: hub.home.socket() }
}

/// The client repeats its request to the successor, which finds the receipt and answers.
pub async fn restart(call: &mut Call) -> Result<()> {
    let hub = call.hub.clone();
    if call.is_repeat()? {
        return call.reply(status(&hub)).await;
    }
    call.once(|_| Ok(()))?;
    // The file that this hub came from may by now hold an older build, so it is never run again by name.
    let binary = match &call.build {
        Some(build) if build.supersedes(&hub.build) => build.path.clone(),
        _ => platform::own_executable(),
    };
    Err(hub.hand_over(&binary))
}

pub async fn stop(call: &mut Call) -> Result<()> {
    let hub = call.hub.clone();
    if let Caller::Agent(own) = call.caller {
        hub.read(|core, _| {
            let mut live = core.sessions().filter(|session| session.run().is_some());
            match live.find(|session| session.id != own && core.ancestors(session.id).all(|above| above != own)) {
                Some(other) => core.require_person(call.caller, &format!("stop a hub that runs `{}`", other.name())),
                None => Ok::<_, Error>(()),
            }
        })?;
    }
    hub.stop_all().await?;
    hub.close().await;
    let _ = call.reply(HubStatus::stopped(hub.home.socket())).await;
    hub.leave()
}

/// For a private home: however its command ends, nothing of the home is left.
pub async fn lifeline(call: &mut Call, hung_up: impl Future) -> Result<()> {
    let hub = call.hub.clone();
    let _ = call.reply(()).await;
    hung_up.await;
    hub.stop_all().await.unwrap_or_else(|error| complain(&error));
    hub.close().await;
    let _ = std::fs::remove_dir_all(&hub.home.state);
    let _ = hub
        .home
        .root()
        .map(|root| std::fs::remove_file(&hub.home.config).or(Ok(())).and_then(|()| std::fs::remove_dir(root)));
    std::process::exit(0)
}
