//! What every command is given: a client of the hub, and the way to print.

use super::output;
use crate::api::request::{Ask, Request};
use crate::api::wire::TurnResult;
use crate::base::error::Result;
use crate::client::{Client, PrivateHome};

pub struct Invocation {
    pub json: bool,
    pub client: Client,
    /// The client's home ends with this command.
    pub is_ephemeral: bool,
}

impl Invocation {
    /// Gives a copy that talks to the hub of the private home, if there is one.
    pub fn within(&self, private: Option<&PrivateHome>) -> Self {
        let client = private.map_or(&self.client, |home| &home.client).clone();
        Self { json: self.json, client, is_ephemeral: private.is_some() }
    }

    /// Says what to type next, unless that is a command for a session which is about to go.
    pub fn advise(&self, result: &TurnResult) {
        let hint = result.error.as_ref().and_then(|error| error.hint.as_ref());
        if !self.is_ephemeral || hint.is_some_and(|hint| !hint.contains(&result.session)) {
            output::advise(result);
        }
    }

    /// Asks this machine and every host. One that gives no answer is a warning.
    pub fn ask_all<R: Ask + Into<Request>>(&self, request: &R) -> Result<Vec<R::Answer>> {
        let (answers, failures) = self.client.ask_all(request)?;
        for failure in &failures {
            output::explain("warning", failure);
        }
        Ok(answers)
    }

    /// Prints `data` as JSON, or else the lines that `text` makes of it.
    pub fn show<T: serde::Serialize>(&self, data: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        if self.json { output::json(data) } else { output::lines(&text(data)) }
    }
}
