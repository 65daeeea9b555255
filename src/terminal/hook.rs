//! What an agent's hooks say, read by shape, and whether it is about the prompt in flight.
//!
//! One shape announces a prompt with an id and later ends the turn of that id. The other only ends a turn, and lists
//! the messages that led to it.

use serde::Deserialize;

use super::fingerprint::Fingerprint;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    #[serde(alias = "thread-id")]
    pub session_id: Option<String>,
    #[serde(alias = "type")]
    hook_event_name: String,
    prompt_id: Option<String>,
    prompt: Option<String>,
    #[serde(rename = "input-messages")]
    inputs: Option<Vec<String>>,
    #[serde(alias = "last-assistant-message")]
    last_assistant_message: Option<String>,
    error: Option<String>,
}

/// What hooks have said of one turn.
#[derive(Default)]
pub struct Hooks {
    prompt: Fingerprint,
    /// What the person types is known only roughly, so hooks about it get the benefit of the doubt.
    is_exact: bool,
    /// A steer that the agent has to deal with before the turn is over.
    steer: Option<Fingerprint>,
    prompt_ids: Vec<String>,
    heard: bool,
    pub ended: bool,
    pub reply: String,
    pub error: Option<String>,
}

impl Hooks {
    pub fn new(prompt: &str, is_exact: bool) -> Self {
        Self { prompt: Fingerprint::of(prompt), is_exact, ..Self::default() }
    }

    pub fn steer(&mut self, text: &str) {
        (self.steer, self.ended) = (Some(Fingerprint::of(text)), false);
    }

    /// The steer was not submitted after all.
    pub fn unsteer(&mut self) {
        (self.steer, self.ended) = (None, self.heard);
    }

    /// Says whether the hook was about this turn.
    pub fn take(&mut self, hook: &Hook) -> bool {
        if let Some(text) = &hook.prompt {
            let is_ours = !self.is_exact || !self.prompt_ids.is_empty() || self.prompt.is_in(text);
            self.prompt_ids.extend(hook.prompt_id.clone().filter(|_| is_ours));
            return is_ours;
        }
        let is_end = matches!(&*hook.hook_event_name, "Stop" | "StopFailure" | "agent-turn-complete" | "");
        // A steer that came too late runs as a turn of its own, under an id that nothing announces.
        let id_fits = self.heard || hook.prompt_id.as_ref().is_none_or(|id| self.prompt_ids.contains(id));
        // Agents also end side turns, such as one that quotes the prompt to ask for a title.
        let inputs_fit = hook.lists(&self.prompt)
            || (!self.is_exact && !hook.inputs.iter().flatten().any(|input| self.prompt.is_quoted_by(input)));
        if !(is_end && id_fits && inputs_fit) {
            return false;
        }
        (self.heard, self.ended) = (true, self.steer.as_ref().is_none_or(|steer| hook.lists(steer)));
        let message = hook.last_assistant_message.as_deref().unwrap_or_default();
        self.error = hook.error.as_ref().map(|error| if message.is_empty() { error } else { message }.into());
        if self.error.is_none() {
            self.reply = [&self.reply, "\n\n", message].concat().trim_matches('\n').into();
        }
        true
    }
}

impl Hook {
    /// True also for the shape that has no list.
    fn lists(&self, text: &Fingerprint) -> bool {
        self.inputs.as_ref().is_none_or(|inputs| inputs.iter().any(|input| text.is_all_of(input)))
    }
}
