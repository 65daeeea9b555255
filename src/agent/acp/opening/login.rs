//! An agent that has a saved login, but wants `authenticate` before it opens a session.

use regex::regex;
use serde_json::{Value, json};

use super::Opening;
use crate::agent::acp::{Awaited, Connection};
use crate::base::error::Error;
use crate::core::session::protocol::{Exchange, Report};

impl Connection {
    /// Picks the harness's own method, else one that says it uses a login which already exists. Any other might open
    /// a browser, wait for a person, or replace the login that the person chose.
    pub fn silent_login_method(&self, methods: &Value) -> Option<String> {
        let saved = || methods.as_array()?.iter().find(|method| uses_saved_login(method))?["id"].as_str();
        self.setup.auth_method.as_deref().or_else(saved).map(String::from)
    }

    /// Reports the refusal, unless there is a method left to try first.
    pub fn authenticate_or_refuse(&mut self, opening: Opening, refusal: Error, out: &mut Exchange) {
        match self.can.login_method.take() {
            Some(method) => {
                let purpose = Awaited::Authenticate { opening, refusal };
                self.await_step("authenticate", json!({ "methodId": method }), purpose, out);
            }
            None => out.report(Report::Refused(refusal)),
        }
    }
}

fn uses_saved_login(method: &Value) -> bool {
    let words = regex!("(?i-u)cached|existing|saved|stored");
    let needs_the_client = method["type"].as_str().is_some_and(|kind| kind != "agent");
    let mut texts = ["id", "name", "description"].into_iter().filter_map(|key| method[key].as_str());
    !needs_the_client && method["_meta"]["terminal-auth"].is_null() && texts.any(|text| words.is_match(text))
}
