//! Requests about the hub itself.

use std::fs::{self, File};
use std::io;
use std::rc::Rc;

use tokio::task::spawn_blocking;

use crate::api::request;
use crate::api::wire::{Env, HubStatus};
use crate::base::error::{Error, Result};
use crate::base::{logging, platform};
use crate::hub::Hub;
use crate::hub::connection::{Call, Serve};
use crate::work::git;

fn status(hub: &Hub) -> HubStatus {
    let version = Some(hub.build.version.clone());
    HubStatus { running: true, pid: Some(std::process::id()), version, socket: hub.home.socket() }
}

impl Serve for request::HubStatus {
    async fn serve(self, call: &Call<Self>) -> Result<HubStatus> {
        Ok(status(&call.hub))
    }
}

/// The client repeats its request to the successor, which finds the receipt and answers.
impl Serve for request::HubRestart {
    async fn serve(self, call: &Call<Self>) -> Result<HubStatus> {
        let hub = call.hub.clone();
        if call.is_repeat()? {
            return Ok(status(&hub));
        }
        call.once(|_| Ok(()))?;
        // Someone may have put an older build at this hub's path, so the hub runs its own executable, and not that path.
        let binary = call.successor.clone().unwrap_or_else(platform::own_executable);
        // This is how the log's level is changed without stopping any agent.
        let mut env = Env::for_child().without(&[logging::VARIABLE]);
        if let Some(level) = call.client_env().get(logging::VARIABLE) {
            env.set(logging::VARIABLE, level);
        }
        Err(hub.hand_over(&binary, &env))
    }
}

impl Serve for request::HubStop {
    async fn serve(self, call: &Call<Self>) -> Result<HubStatus> {
        let hub = call.hub.clone();
        hub.read(|core, _| core.require_may_stop_hub(call.caller))?;
        hub.stop_all().await;
        hub.close().await;
        let _ = call.tell(status(&hub)).await;
        hub.leave()
    }
}

/// A private home's command is done, and waits to see the home gone.
impl Serve for request::Lifeline {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        if !call.hub.home.owner().exists() {
            return Err(Error::not_permitted("only a private home can be deleted"));
        }
        let _ = call.tell(()).await;
        call.until_hung_up().await;
        dissolve(&call.hub).await
    }
}

/// Every hub of a private home waits for its command's lock, which the system releases however that command ends.
/// So it makes no difference how many hubs have come and gone in between.
pub async fn die_with_owner(hub: Rc<Hub>) {
    let Ok(owner) = File::open(hub.home.owner()) else { return };
    let is_interrupted = |error: io::Error| error.kind() == io::ErrorKind::Interrupted;
    let _ = spawn_blocking(move || while owner.lock().is_err_and(is_interrupted) {}).await;
    dissolve(&hub).await
}

async fn dissolve(hub: &Rc<Hub>) -> ! {
    hub.stop_all().await;
    hub.close().await;
    // Nobody is left to serve, and the repository's records of the snapshots must not outlast them.
    git::erase_snapshots(&hub.home);
    let _ = fs::remove_dir_all(&hub.home.state);
    if let Some(root) = hub.home.root() {
        let _ = fs::remove_file(&hub.home.config);
        let _ = fs::remove_dir(root);
    }
    std::process::exit(0)
}
