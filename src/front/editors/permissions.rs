//! Putting an agent's requests to the editor. Anyone else may answer first, and then the editor's is withdrawn.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::dialog::{self, Picked};

use super::news::Link;
use super::rpc::Output;
use super::updates;
use crate::api::request::{self, Ask, Request};
use crate::api::wire::{Pending, PermissionId};
use crate::base::error::{Code, Result};

#[derive(Default)]
pub struct Permissions {
    waiting: BTreeMap<PermissionId, Waiting>,
    /// Requests that have been answered. A list from the hub may be out of date, and these must not be asked again.
    settled: BTreeSet<PermissionId>,
}

struct Waiting {
    request: Pending,
    /// The id of the dialog that the editor has yet to answer.
    dialog: Option<Value>,
    /// The person may have answered one of these just as it was withdrawn.
    withdrawn_dialogs: Vec<Value>,
}

impl Waiting {
    fn ask(&mut self, link: &Link, offered: usize, out: &mut Output) {
        self.withdraw(out);
        if let Some(remark) = dialog::remark(&self.request) {
            out.update(&link.name, remark);
        }
        if self.request.answerable {
            let params = dialog::params(&link.name, &self.request, link.habits, offered);
            self.dialog = Some(out.request("session/request_permission", params));
        }
    }

    fn withdraw(&mut self, out: &mut Output) {
        if let Some(id) = self.dialog.take() {
            out.notify("$/cancel_request", json!({ "requestId": id }));
            self.withdrawn_dialogs.push(id);
        }
    }
}

impl Permissions {
    pub fn ask(&mut self, link: &Link, requests: Vec<Pending>, out: &mut Output) {
        for request in requests {
            if !self.settled.contains(&request.id) && !self.waiting.contains_key(&request.id) {
                let mut waiting = Waiting { request, dialog: None, withdrawn_dialogs: Vec::new() };
                waiting.ask(link, 0, out);
                self.waiting.insert(waiting.request.id, waiting);
            }
        }
    }

    /// Shows every open request again, since some editors silently drop what comes while they have no prompt running.
    pub fn ask_again(&mut self, link: &Link, out: &mut Output) {
        for waiting in self.waiting.values_mut() {
            waiting.ask(link, 0, out);
        }
    }

    pub fn settle(&mut self, request: PermissionId, out: &mut Output) {
        self.settled.insert(request);
        if let Some(mut waiting) = self.waiting.remove(&request) {
            waiting.withdraw(out);
        }
    }

    pub fn withdraw_all(&mut self, out: &mut Output) {
        for mut waiting in std::mem::take(&mut self.waiting).into_values() {
            waiting.withdraw(out);
        }
    }

    /// An editor that dismisses the dialog, or fails it, leaves the request open for others.
    pub fn take_answer(
        &mut self,
        link: &Link,
        dialog: &Value,
        result: &Value,
        awaits_turn: bool,
        out: &mut Output,
    ) -> Result<()> {
        let is_it = |it: &&mut Waiting| it.dialog.iter().chain(&it.withdrawn_dialogs).any(|id| id == dialog);
        let Some(waiting) = self.waiting.values_mut().find(is_it) else { return Ok(()) };
        let was_latest = waiting.dialog.take_if(|id| id == dialog).is_some();
        let outcome = &result["outcome"];
        let picked = outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected");

        let (name, id) = (link.name.clone(), waiting.request.id);
        match picked.and_then(Picked::from_id) {
            Some(Picked::Decision(choice)) => {
                self.settle(id, out);
                send_answer(link, request::Answer { name, id: Some(id), choice, reason: None })?;
            }
            Some(Picked::Answer(label)) => {
                self.settle(id, out);
                send_answer(link, request::Choose { name, id: Some(id), choices: vec![label] })?;
            }
            Some(Picked::Offer(index)) => waiting.ask(link, index, out),
            None if was_latest && awaits_turn => {
                let how = waiting.request.how_to_answer();
                out.update(&name, updates::remark(&format!("the agent is still waiting. To answer: {how}")));
            }
            None => {}
        }
        Ok(())
    }
}

/// It is no error if someone else has answered first.
fn send_answer(link: &Link, answer: impl Ask + Into<Request> + Send + 'static) -> Result<()> {
    link.run(|link| match link.client().ask(answer) {
        Err(error) if error.code != Code::PermissionNotFound => Err(error),
        _ => Ok(()),
    })
}
