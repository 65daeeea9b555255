//! The requests that are operations. Each begins one, or finds the one that it began before, and waits for its end.

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Connection;
use super::new::environment_from;
use crate::api::wire::{Convening, Env, EnvSource, GateRequest, JobOutput, Removed};
use crate::base::error::{Code, Error, Result};
use crate::core::operation::{Gate, OperationKind, Remove};
use crate::core::session::Step;

pub async fn remove(call: &mut Connection, names: &[String], force: bool, is_unasked: bool) -> Result<()> {
    let key = call.key.clone();
    let mut failures = call.hub.reserve_failures();
    // An MCP server may have been started with no PATH to find git on.
    let has_path = call.env.as_ref().is_some_and(|env| env.get("PATH").is_some());
    let env = environment_from(call, if has_path { EnvSource::Client } else { EnvSource::CallingSession });
    begin(call, &key, env, |step| {
        Ok(OperationKind::Remove(Remove::named(step, names, force)?.unasked_if(is_unasked)))
    })?;
    let removed = match failures.cut_short(finish_removal(call, &key)).await {
        Ok(outcome) => outcome?,
        Err(error) => return Err(error.hint("free some space; the removal goes on once the database can be written")),
    };
    if !is_unasked {
        call.hub.erase_removed().await;
    }
    call.reply(removed).await
}

pub async fn rehearse_removal(call: &mut Connection, names: &[String], force: bool) -> Result<()> {
    let key = call.key.clone();
    begin(call, &key, call.client_env(), |step| {
        Ok(OperationKind::Remove(Remove::named(step, names, force)?.into_rehearsal()))
    })?;
    let removed = finish_removal(call, &key).await?;
    call.reply(removed).await
}

pub async fn gate(call: &mut Connection, request: GateRequest) -> Result<()> {
    let key = call.key.clone();
    begin(call, &key, environment_from(call, request.env_source), |_| {
        Ok(OperationKind::Gate(Box::new(Gate::new(request))))
    })?;
    let panel = finish(call, &key, Convening::Output).await?;
    call.reply(Convening::Convened(panel)).await
}

pub fn begin(
    call: &Connection,
    key: &str,
    env: Rc<Env>,
    kind: impl FnOnce(&mut Step) -> Result<OperationKind>,
) -> Result<()> {
    call.hub.begin_operation(key, call.caller, env, kind)
}

/// A removal prints nothing.
pub async fn finish_removal(call: &mut Connection, key: &str) -> Result<Vec<Removed>> {
    finish(call, key, |line| line).await
}

/// Waits for the operation's answer. The client is sent each line that its jobs print, wrapped in `frame`.
pub async fn finish<T: DeserializeOwned, F: Serialize>(
    call: &mut Connection,
    key: &str,
    frame: fn(JobOutput) -> F,
) -> Result<T> {
    let hub = call.hub.clone();
    let running = hub.operations.borrow().get(key).cloned();
    if let Some(running) = running {
        running.commands.set(running.commands.get() + 1);
        let mut news = running.news.subscribe();
        let mut sent = 0;
        loop {
            let has_ended = !hub.operations.borrow().contains_key(key);
            let lines = running.output.borrow()[sent..].to_vec();
            sent += lines.len();
            for line in lines {
                call.reply(frame(line)).await?;
            }
            if has_ended {
                break;
            }
            let _ = news.changed().await;
        }
    }
    hub.store.outcome(key)?.ok_or_else(|| Error::new(Code::StoreDamaged, "the operation has left no outcome"))?
}
