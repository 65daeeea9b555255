//! Signs: the marks in an ACP agent's frames that say something which the protocol has no field for.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::Pattern;

/// A frame has the sign if it meets every condition that is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub means: Meaning,
    /// The frame's JSON-RPC method.
    pub method: Option<String>,
    /// A field that is present, as keys joined by dots from the frame's `params`, `result` or `error`. `*` is any item of
    /// a list.
    pub field: Option<String>,
    /// Matches the field's value. Without a field, it matches a chunk's text or an error's message.
    pub text: Option<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    /// The chunk's words are the adapter's, or a hook's.
    Notice,
    /// The chunk's words are a subagent's.
    Subagent,
    /// The agent has begun to work.
    Busy,
    /// The agent has stopped working.
    Idle,
    /// The model has finished its answer to the prompt.
    PromptAnswered,
    /// The model has finished what it woke for by itself.
    WakeEnded,
    /// The field counts the tokens that were used since the last such frame.
    Tokens,
    /// The field, in the response to a prompt, counts the turn's tokens. The protocol's own count is used if it is higher.
    TurnTokens,
    /// The error may be the agent's way to say that it does not know a session.
    UnknownSession,
    /// The chunk is a notice whose last word is the mode that the agent is now in.
    ModeChanged,
    /// The permission request is for a shell command. If it has no input, its title is the exact command.
    Command,
    /// The permission request is for the approval of a plan.
    PlanApproval,
    /// Among the options of its kind, this is the one to choose. The field is one of the option's own.
    PreferredOption,
    /// The field of the permission request is a list of questions.
    Questions,
    /// The form asks whether a tool may be called.
    ToolApproval,
    /// The error is a usage limit. In any other frame, it says that the frame's reset time is that of a limit.
    UsageLimit,
    /// The error is a limit that does not reset by itself. It counts before `usage-limit`.
    LastingLimit,
    /// The limit that the error or the frame tells of is only that of the session's model.
    ModelLimit,
    /// The field says when the plan's window resets, in seconds since the epoch or in words.
    ResetTime,
    /// The field is the fraction of the plan's window that has been used, from 0 to 1.
    WindowUsed,
    /// The agent has set a timer that will wake it.
    Timer,
}

impl Sign {
    /// `words` is a chunk's text or an error's message, and empty for any other frame.
    pub fn is_in(&self, method: &str, body: &Value, words: &str) -> bool {
        if self.method.as_ref().is_some_and(|own| own != method) {
            return false;
        }
        let matches = |text: &str| self.text.as_ref().is_none_or(|pattern| pattern.0.is_match(text));
        match &self.field {
            Some(_) => self.values(body).iter().any(|value| match value {
                Value::Number(number) => matches(&number.to_string()),
                other => matches(other.as_str().unwrap_or_default()),
            }),
            None => (self.method.is_some() || self.text.is_some()) && matches(words),
        }
    }

    /// What the frame has in the sign's field.
    pub fn values<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        let mut found = Vec::new();
        if let Some(field) = &self.field {
            collect(body, field, &mut found);
        }
        found
    }
}

/// A harness's own signs. Those of the built-ins are looked for after them.
#[derive(Clone, Copy)]
pub struct Signs<'s>(pub &'s [Sign]);

impl<'s> Signs<'s> {
    fn all(self) -> impl Iterator<Item = &'s Sign> {
        self.0.iter().chain(super::known_signs())
    }

    /// The meaning of the first sign that the frame has, among the signs with these meanings.
    pub fn first_meaning(self, among: &[Meaning], method: &str, body: &Value, words: &str) -> Option<Meaning> {
        let found = self.all().find(|sign| among.contains(&sign.means) && sign.is_in(method, body, words));
        found.map(|sign| sign.means)
    }

    pub fn has(self, meaning: Meaning, method: &str, body: &Value, words: &str) -> bool {
        self.first_meaning(&[meaning], method, body, words).is_some()
    }

    /// What the frame has in the fields with this meaning.
    pub fn values<'a>(self, meaning: Meaning, method: &str, body: &'a Value) -> Vec<&'a Value> {
        let signs = self.all().filter(|sign| sign.means == meaning && sign.is_in(method, body, ""));
        signs.flat_map(|sign| sign.values(body)).collect()
    }
}

/// Adds to `found` each value that the dotted `path` leads to from `value`.
fn collect<'a>(value: &'a Value, path: &str, found: &mut Vec<&'a Value>) {
    if value.is_null() {
        return;
    }
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    if key.is_empty() {
        found.push(value);
    } else if key == "*"
        && let Value::Array(items) = value
    {
        for item in items {
            collect(item, rest, found);
        }
    } else {
        collect(&value[key], rest, found);
    }
}
