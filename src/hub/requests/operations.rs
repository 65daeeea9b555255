//! The requests that are operations. Each begins one, or finds the one that it began before, and waits for its end.

use serde::de::DeserializeOwned;

use crate::api::request::{self, Ask};
use crate::api::wire::{Convening, EnvSource, GateRequest, JobOutput, Removed};
use crate::base::error::{Code, Error, Result};
use crate::core::operation::{ConvenePanel, OperationKind, Remove};
use crate::hub::connection::{Call, Connection, Serve};

impl Serve for request::Delete {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<Removed>> {
        let mut failures = call.hub.reserve_failures();
        // An MCP server may have been started with no PATH to find git on.
        let has_path = call.env.as_ref().is_some_and(|env| env.get("PATH").is_some());
        let env = call.env_from(if has_path { EnvSource::Client } else { EnvSource::CallingSession });
        call.hub.begin_operation(&call.key, call.caller, env, |step| {
            let mut remove = Remove::named(step, &self.names, self.force)?;
            remove.is_unasked = self.is_unasked;
            Ok(OperationKind::Remove(remove))
        })?;
        let hint = "free some space; the removal goes on once the database can be written";
        let removed = failures.cut_short(finish_quietly(call, &call.key)).await.map_err(|error| error.hint(hint))??;
        if !self.is_unasked {
            call.hub.erase_removed().await;
        }
        Ok(removed)
    }
}

impl Serve for request::RehearseDelete {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<Removed>> {
        call.hub.begin_operation(&call.key, call.caller, call.client_env(), |step| {
            let mut remove = Remove::named(step, &self.names, self.force)?;
            remove.is_rehearsal = true;
            Ok(OperationKind::Remove(remove))
        })?;
        finish_quietly(call, &call.key).await
    }
}

impl Serve for GateRequest {
    async fn serve(self, call: &Call<Self>) -> Result<Convening> {
        call.hub.begin_operation(&call.key, call.caller, call.env_from(self.env_source), |_| {
            Ok(OperationKind::Gate(Box::new(ConvenePanel::new(self))))
        })?;
        finish(call, &call.key, Convening::Output).await.map(Convening::Convened)
    }
}

/// Waits for the operation's outcome. The client is sent each line that its jobs print, wrapped in `frame`.
pub async fn finish<T: DeserializeOwned, R: Ask>(
    call: &Call<R>,
    key: &str,
    frame: fn(JobOutput) -> R::Answer,
) -> Result<T> {
    await_outcome(call, key, async |line| call.tell(frame(line)).await).await
}

/// For an operation that has nothing to print.
pub async fn finish_quietly<T: DeserializeOwned>(call: &Connection, key: &str) -> Result<T> {
    await_outcome(call, key, async |_| Ok(())).await
}

async fn await_outcome<T: DeserializeOwned>(
    call: &Connection,
    key: &str,
    print: impl AsyncFn(JobOutput) -> Result<()>,
) -> Result<T> {
    let hub = call.hub.clone();
    if let Some(running) = hub.operation_to_follow(key) {
        running.commands.set(running.commands.get() + 1);
        let mut news = running.news.subscribe();
        let mut sent = 0;
        loop {
            let has_ended = !hub.operations.borrow().contains_key(key);
            let lines = running.output.borrow()[sent..].to_vec();
            sent += lines.len();
            for line in lines {
                print(line).await?;
            }
            if has_ended {
                break;
            }
            let _ = news.changed().await;
        }
    }
    hub.store.outcome(key)?.ok_or_else(|| Error::new(Code::StoreDamaged, "the operation has left no outcome"))?
}
