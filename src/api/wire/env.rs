//! A process environment. It travels over sockets and lives in memory, and is never written to disk.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

/// Variables that show a command to be run by an agent, with that agent's name.
pub const AGENT_MARKERS: [(&str, &str); 7] = [
    ("CLAUDECODE", "claude"),
    ("CODEX_THREAD_ID", "codex"),
    ("CODEX_SANDBOX", "codex"),
    ("GEMINI_CLI", "gemini"),
    ("OPENCODE", "opencode"),
    ("QWEN_CODE", "qwen"),
    ("CURSOR_AGENT", "cursor"),
];

/// The pair with this name is not a variable. It holds a command's umask and resource limits, which travel this way
/// because every build passes an environment on whole.
const LIMITS: &str = "LANEMUX_LIMITS";

/// A pair whose name starts with this is not a variable either. It holds a secret, whose stored placeholder is that name.
pub const HELD: &str = "LANEMUX_HELD_";

/// A variable whose name starts with this is a secret that a job has to recognise. No program that it runs gets the variable.
const WITHHELD: &str = "LANEMUX_WITHHELD_";

/// A lane's worker, set-ups and checks have its name in the first, and the first of their ten ports in the second.
pub const LANE_VARIABLE: &str = "LANEMUX_LANE";
pub const PORT_VARIABLE: &str = "LANEMUX_PORT";

/// Other variables that describe the calling agent, and would mislead one that it starts.
const CALLER_ONLY: [&str; 11] = [
    LIMITS,
    LANE_VARIABLE,
    PORT_VARIABLE,
    "LANEMUX_FROM",
    "LANEMUX_SETUP",
    "LANEMUX_JOB",
    "LANEMUX_SESSION",
    "LANEMUX_RUN",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT",
    "CODEX_SANDBOX_NETWORK_DISABLED",
];

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Env(Vec<(Bytes, Bytes)>);

/// Text where it can be, since that is nearly always and far shorter in JSON.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
enum Bytes {
    Text(String),
    Raw(Vec<u8>),
}

impl Bytes {
    fn new(value: OsString) -> Self {
        value.into_string().map_or_else(|raw| Self::Raw(raw.into_vec()), Self::Text)
    }

    fn is_placeholder(&self) -> bool {
        matches!(self, Self::Text(text) if text.starts_with(HELD))
    }

    fn os(&self) -> &OsStr {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Raw(raw) => OsStr::from_bytes(raw),
        }
    }
}

impl Env {
    /// This process's environment, less what marks it as an agent's.
    pub fn for_child() -> Self {
        let marks = AGENT_MARKERS.iter().map(|(variable, _)| variable).chain(&CALLER_ONLY);
        std::env::vars_os().filter(|(key, _)| !marks.clone().any(|mark| key == mark)).collect()
    }

    /// Adds the umask and resource limits that a process started in this environment is to have.
    pub fn with_limits(mut self, limits: String) -> Self {
        self.set(LIMITS, limits);
        self
    }

    /// This is `None` in the hub's own environment.
    pub fn limits(&self) -> Option<&str> {
        let (_, limits) = self.0.iter().find(|(name, _)| name.os() == LIMITS)?;
        limits.os().to_str()
    }

    pub fn get(&self, key: &str) -> Option<&OsStr> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn set(&mut self, key: &str, value: impl Into<OsString>) {
        self.0.retain(|(name, _)| name.os() != key);
        self.0.push((Bytes::Text(key.into()), Bytes::new(value.into())));
    }

    pub fn extend(&mut self, more: &Self) {
        self.0.retain(|(name, _)| more.0.iter().all(|(other, _)| other != name));
        self.0.extend_from_slice(&more.0);
    }

    pub fn without(&self, keys: &[&str]) -> Self {
        Self(self.0.iter().filter(|(name, _)| keys.iter().all(|key| name.os() != *key)).cloned().collect())
    }

    /// Renames these variables to ones that are [withheld](Self::is_withheld).
    pub fn withholding(&self, keys: &[String]) -> Self {
        let mut env = self.without(&Vec::from_iter(keys.iter().map(String::as_str)));
        for key in keys {
            self.get(key).into_iter().for_each(|value| env.set(&format!("{WITHHELD}{key}"), value));
        }
        env
    }

    pub fn is_withheld(name: &OsStr) -> bool {
        name.as_bytes().starts_with(WITHHELD.as_bytes())
    }

    /// The variables, with each that is withheld under its own name.
    pub fn by_own_names(&self) -> impl Iterator<Item = (String, String)> {
        self.iter().map(|(name, value)| {
            (name.to_string_lossy().trim_start_matches(WITHHELD).into(), value.to_string_lossy().into())
        })
    }

    /// Gives the placeholder for the value. `place` says what it is a value of.
    pub fn hold(&mut self, place: &str, value: String) -> String {
        let placeholder = format!("{HELD}{place}");
        self.set(&placeholder, value);
        placeholder
    }

    pub fn held(&self, placeholder: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(name, _)| name.is_placeholder() && name.os() == placeholder)?;
        value.os().to_str()
    }

    pub fn only_held(&self) -> Self {
        Self(self.0.iter().filter(|(name, _)| name.is_placeholder()).cloned().collect())
    }

    pub fn includes(&self, part: &Self) -> bool {
        part.0.iter().all(|pair| self.0.contains(pair))
    }

    /// The variables, without the pairs that hold the limits or a secret.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let variables = self.0.iter().filter(|(name, _)| name.os() != LIMITS && !name.is_placeholder());
        variables.map(|(name, value)| (name.os(), value.os()))
    }
}

impl FromIterator<(OsString, OsString)> for Env {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (Bytes::new(name), Bytes::new(value))).collect())
    }
}

/// Values may be secrets, so none is ever shown.
impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Env({} variables)", self.0.len())
    }
}

/// Whose environment the agent gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EnvSource {
    #[default]
    Client,
    /// For a client whose own environment has been stripped, as agents do to an MCP server's.
    CallingSession,
}
