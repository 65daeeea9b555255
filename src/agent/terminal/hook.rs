//! What an agent's hooks say, read by shape, and whether it is about the prompt in flight.
//!
//! One shape announces a prompt with an id and later ends the turn of that id. The other only ends a turn, and lists
//! the messages that led to it. A hook with neither id nor list is accepted only if no earlier turn's is still expected.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fingerprint::Fingerprint;

/// A turn keeps at most this many hooks that it cannot yet tell to be its own.
const MAX_DOUBTED: usize = 16;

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
    session_crons: Option<Vec<IgnoredAny>>,
    background_tasks: Option<Vec<IgnoredAny>>,
}

/// What hooks have said of one turn.
#[derive(Default)]
pub struct Hooks {
    prompt: Fingerprint,
    /// lanemux typed the prompt. What the person types is known only roughly, so a hook need not match that exactly.
    is_exact: bool,
    /// A steer that the agent has to deal with before the turn is over.
    steer: Option<Fingerprint>,
    prompt_ids: Vec<String>,
    /// How many lines the person entered during the turn. Each may get a hook of its own.
    entered: usize,
    /// One of those lines runs as the next turn. That turn's hook may list this turn's prompt too.
    has_next_turn: bool,
    /// Hooks that could belong to this turn or to another.
    doubted: Vec<Hook>,
    has_accepted_end: bool,
    pub ended: bool,
    pub reply: String,
    pub error: Option<String>,
    pub error_kind: Option<String>,
}

impl Hooks {
    pub fn new(prompt: &str, is_exact: bool) -> Self {
        Self { prompt: Fingerprint::of(prompt), is_exact, ..Self::default() }
    }

    pub fn steer(&mut self, text: &str) {
        self.steer = Some(Fingerprint::of(text));
        self.ended = false;
    }

    /// The steer was not submitted after all.
    pub fn withdraw_steer(&mut self) {
        self.steer = None;
        self.ended = self.has_accepted_end;
    }

    pub fn person_enters(&mut self, steers: bool) {
        self.entered += 1;
        self.has_next_turn |= !steers;
    }

    /// How many hooks may still come after this turn, given how many were expected `before` it.
    pub fn owed(&self, before: usize, awaits_own: bool) -> usize {
        (before + self.entered + usize::from(awaits_own && !self.has_accepted_end)).saturating_sub(self.doubted.len())
    }

    /// Says whether the hook may be about this turn. `is_owed` says that an earlier turn's hook has yet to come.
    pub fn take(&mut self, hook: Hook, is_owed: bool) -> bool {
        if let Some(text) = &hook.prompt {
            let is_ours = !self.is_exact || !self.prompt_ids.is_empty() || self.prompt.is_in(text);
            if is_ours && let Some(id) = hook.prompt_id {
                self.prompt_ids.push(id);
            }
            return is_ours;
        }
        // A steer that came too late runs as a turn of its own, under an id that nothing announces.
        let id_fits = self.has_accepted_end || hook.prompt_id.as_ref().is_none_or(|id| self.prompt_ids.contains(id));
        // Agents also end side turns, such as one that quotes the prompt to ask for a title.
        let inputs_fit = hook.lists(&self.prompt)
            || (!self.is_exact && !hook.inputs.iter().flatten().any(|input| self.prompt.is_quoted_by(input)));
        if !(hook.is_end() && id_fits && inputs_fit) {
            return false;
        }
        if !(self.is_closed() || self.has_next_turn || (is_owed && hook.is_anonymous())) {
            self.accept(&hook);
        } else if self.doubted.len() < MAX_DOUBTED {
            self.doubted.push(hook);
        }
        true
    }

    /// Accepts a hook that was in doubt, if its message turns out to be this turn's.
    pub fn resolve_doubted(&mut self, is_ours: impl Fn(&str) -> bool) {
        let is_proven = |hook: &Hook| hook.last_assistant_message.as_deref().is_some_and(&is_ours);
        if !self.is_closed()
            && let Some(index) = self.doubted.iter().position(is_proven)
        {
            let hook = self.doubted.remove(index);
            self.accept(&hook);
        }
    }

    /// Whether this turn has its hook, so that any further one must be for a line that the person entered.
    fn is_closed(&self) -> bool {
        self.ended && self.entered > 0
    }

    fn accept(&mut self, hook: &Hook) {
        self.has_accepted_end = true;
        self.ended = self.steer.as_ref().is_none_or(|steer| hook.lists(steer));
        let message = hook.last_assistant_message.as_deref().unwrap_or_default();
        self.error = hook.error.as_ref().map(|error| if message.is_empty() { error } else { message }.into());
        self.error_kind.clone_from(&hook.error);
        if self.error.is_none() {
            self.reply = [&self.reply, "\n\n", message].concat().trim_matches('\n').into();
        }
    }
}

impl Hook {
    /// Whether the hook ends a turn without saying which.
    pub fn is_anonymous(&self) -> bool {
        self.is_end() && self.prompt_id.is_none() && self.inputs.is_none()
    }

    /// Whether the program is waiting to be woken, if the hook says.
    pub fn has_timer(&self) -> Option<bool> {
        let lists = [&self.session_crons, &self.background_tasks].into_iter().flatten();
        lists.map(|list| !list.is_empty()).max()
    }

    fn is_end(&self) -> bool {
        self.prompt.is_none() && matches!(&*self.hook_event_name, "Stop" | "StopFailure" | "agent-turn-complete" | "")
    }

    /// Whether the text is among the messages that led to the hook. A hook without such a list may be for any text.
    fn lists(&self, text: &Fingerprint) -> bool {
        self.inputs.as_ref().is_none_or(|inputs| inputs.iter().any(|input| text.is_all_of(input)))
    }
}
