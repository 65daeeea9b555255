//! Signs: the marks in an ACP agent's frames that say something which the protocol has no field for.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::built_in::built_in_values;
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    /// The chunk's words are the adapter's or a hook's, and not the agent's own.
    Notice,
    /// The chunk's words are a subagent's, and not the agent's own.
    Subagent,
    /// The agent has begun to work.
    Busy,
    /// The agent has stopped working.
    Idle,
    /// The model has finished its answer to the prompt.
    PromptAnswered,
    /// The model has finished [work that it woke for](harvesting.md#work-after-the-turn).
    WakeEnded,
    /// `field` has the tokens of one model request.
    Tokens,
    /// `field`, in the response to a prompt, has the tokens of the whole turn. The protocol's own count is used if it
    /// is higher.
    TurnTokens,
    /// The error, if it lasts, means that the agent does not know the context.
    UnknownSession,
    /// The chunk is a notice whose last word is the mode that the agent is now in.
    ModeChanged,
    /// The permission request is for a shell command. If it has no input, its title is the exact command, and rules may
    /// judge that.
    Command,
    /// The permission request is for the approval of a plan.
    PlanApproval,
    /// Among the options of its kind, this is the one to choose. `field` is one of the option's own.
    PreferredOption,
    /// The permission request has a list of questions in `field`.
    Questions,
    /// The form asks whether a tool may be called.
    ToolApproval,
    /// The error is a [usage limit](limits.md). In a frame that is no error, it says that the frame's `reset-time` is a
    /// limit's.
    UsageLimit,
    /// The error is a limit that does not reset by itself. It counts before `usage-limit`.
    LastingLimit,
    /// The error is an [outage](limits.md#outages) of the provider. With no `field`, it is also looked for in a reply that
    /// the harness's `error` matches.
    Outage,
    /// The limit that the error or the frame tells of is only that of the session's model.
    ModelLimit,
    /// `field` says when the plan's window resets, in seconds since the epoch or in words.
    ResetTime,
    /// `field` is the fraction of the plan's window that has been used, from 0 to 1.
    WindowUsed,
    /// The agent has set a timer that will wake it, so it is not parked.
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
        self.field.as_ref().map(|field| values_at(body, field)).unwrap_or_default()
    }
}

/// The signs of all the built-ins. Each is particular to its vendor, and people run the same agents under other names.
pub fn known_signs() -> &'static [Sign] {
    static SIGNS: LazyLock<Vec<Sign>> = LazyLock::new(|| built_in_values::<Vec<Sign>>("signs").concat());
    &SIGNS
}

/// A harness's own signs. Those of the built-ins are looked for after them.
#[derive(Clone, Copy)]
pub struct Signs<'s>(pub &'s [Sign]);

impl<'s> Signs<'s> {
    fn all(self) -> impl Iterator<Item = &'s Sign> {
        self.0.iter().chain(known_signs())
    }

    /// The meaning of the first sign that the frame has, among the signs with these meanings.
    pub fn first_meaning(self, among: &[Meaning], method: &str, body: &Value, words: &str) -> Option<Meaning> {
        let found = self.all().find(|sign| among.contains(&sign.means) && sign.is_in(method, body, words));
        found.map(|sign| sign.means)
    }

    pub fn has(self, meaning: Meaning, method: &str, body: &Value, words: &str) -> bool {
        self.first_meaning(&[meaning], method, body, words).is_some()
    }

    /// The regular expressions of the signs with this meaning that go by words alone.
    pub fn patterns(self, meaning: Meaning) -> Vec<String> {
        let signs = self.all().filter(|sign| sign.means == meaning && sign.method.is_none() && sign.field.is_none());
        signs.filter_map(|sign| sign.text.clone().map(String::from)).collect()
    }

    /// What the frame has in the fields with this meaning.
    pub fn values<'a>(self, meaning: Meaning, method: &str, body: &'a Value) -> Vec<&'a Value> {
        let signs = self.all().filter(|sign| sign.means == meaning && sign.is_in(method, body, ""));
        signs.flat_map(|sign| sign.values(body)).collect()
    }
}

/// Each value that the dotted `path` leads to from `value`.
fn values_at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    match (value, path.split_once('.').unwrap_or((path, ""))) {
        (Value::Null, _) => Vec::new(),
        (_, ("", _)) => vec![value],
        (Value::Array(items), ("*", rest)) => items.iter().flat_map(|item| values_at(item, rest)).collect(),
        (_, (key, rest)) => values_at(&value[key], rest),
    }
}
