//! What every command is given: a client of the hub, and the way to print.

use super::output;
use crate::api::request::{Ask, Request};
use crate::api::wire::TurnResult;
use crate::base::error::Result;
use crate::client::{Client, PrivateHome};

pub struct Invocation {
    pub json: bool,
    pub client: Client,
    /// With `--ephemeral`, the home that the client talks to. It is deleted when this is dropped.
    pub private_home: Option<PrivateHome>,
}

impl Invocation {
    /// Gives a copy for a command about the session `name`. If `is_ephemeral`, the copy talks to a new private home.
    pub fn for_session(&self, name: &str, is_ephemeral: bool) -> Result<Self> {
        let usual = self.client.on(self.client.host_of(name));
        let private_home = is_ephemeral.then(|| PrivateHome::in_place_of(&usual)).transpose()?;
        let client = private_home.as_ref().map_or(&self.client, |home| &home.client).clone();
        Ok(Self { json: self.json, client, private_home })
    }

    /// Writes a line to stderr, unless `--json` is given.
    pub fn note(&self, line: &str) {
        if !self.json {
            output::note(line);
        }
    }

    /// Prints the hint for a result. With `--ephemeral`, a hint that names the session is left out, since that is
    /// deleted.
    pub fn advise(&self, result: &TurnResult) {
        let hint = result.error.as_ref().and_then(|error| error.hint.as_ref());
        if self.private_home.is_none() || hint.is_some_and(|hint| !hint.contains(&result.session)) {
            output::advise(result);
        }
    }

    /// Asks this machine and every host, and prints a warning for each host that does not answer.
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

    /// Like [`Self::show`], but an empty list is not printed as text: the note `if_empty` is.
    pub fn show_list<T: serde::Serialize>(
        &self,
        items: &[T],
        if_empty: &str,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        if items.is_empty() {
            self.note(if_empty);
        }
        self.show(&items, |items| if items.is_empty() { String::new() } else { text() })
    }
}
