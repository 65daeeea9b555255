//! Arguments that several commands share.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::api::wire::{
    AskTimeout, Cap, Env, MAX_MESSAGE_BYTES, OnLimit, Rule, RuleChange, Rules, SpendingChange, TagFilter,
    message_too_long,
};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::base::time::{Time, parse_duration};

/// UTF-16 may take two bytes for each byte of UTF-8, and two more for its BOM.
const MAX_ENCODED_BYTES: usize = 2 * MAX_MESSAGE_BYTES + 2;

#[derive(clap::Args)]
pub struct Text {
    /// The text, or - to read it from stdin
    text: Option<OsString>,
    /// Read the text from a file; it follows TEXT if both are given
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Text {
    pub fn read(&self) -> Result<Option<String>> {
        let mut parts = Vec::new();
        if let Some(text) = &self.text {
            parts.push(match text.as_bytes() {
                b"-" => read_file("-".as_ref())?,
                bytes => decode("the text", bytes)?,
            });
        }
        if let Some(path) = &self.file {
            parts.push(read_file(path)?);
        }
        if parts.is_empty() {
            return Ok(None);
        }
        let text = parts.join("\n\n");
        if text.len() > MAX_MESSAGE_BYTES {
            return Err(too_long());
        }
        Ok(Some(text))
    }

    pub fn require(&self) -> Result<String> {
        self.read()?.ok_or_else(|| Error::usage("there is no text to send").hint("give TEXT, - for stdin, or -f FILE"))
    }
}

fn too_long() -> Error {
    message_too_long().hint("put it in a file, and tell the agent its path")
}

fn unreadable(source: &str, why: impl Display) -> Error {
    Error::usage(format!("cannot read {source}: {why}"))
}

/// Reads a file, or stdin for `-`. It gives more than `most` bytes only if there are more.
pub fn read_bytes(path: &Path, most: usize) -> std::io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if path.as_os_str() == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    reader.take(most as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

fn read_file(path: &Path) -> Result<String> {
    let source = if path.as_os_str() == "-" { "stdin".into() } else { path.display().to_string() };
    decode(&source, &read_bytes(path, MAX_ENCODED_BYTES).map_err(|error| unreadable(&source, error))?)
}

fn decode(source: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() > MAX_ENCODED_BYTES {
        return Err(too_long());
    }
    text::decode(bytes).map_err(|error| unreadable(source, error))
}

#[derive(Clone, Copy, clap::Args)]
pub struct Patience {
    /// Stop waiting after this long; the turn goes on
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Keep waiting while a permission request is open, for someone else to answer it
    #[arg(long)]
    pub wait_blocked: bool,
}

impl Patience {
    pub fn until(self) -> Option<Time> {
        self.timeout.map(|timeout| Time::now() + timeout)
    }
}

pub const PERMISSIONS: &str = "Permission options";
const SPENDING: &str = "Spending options";

#[derive(clap::Args)]
pub struct RuleFlags {
    /// Allow, without asking, commands that start with these words, or mcp:SERVER[/TOOL], or fetch:HOST; may be repeated
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    allow: Vec<Rule>,
    /// Deny such requests, whatever the policy and the allow rules say; may be repeated
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    deny: Vec<Rule>,
    /// Another directory in which the policy `edits` allows edits; may be repeated
    #[arg(long = "add-dir", value_name = "DIR", help_heading = PERMISSIONS)]
    add_dirs: Vec<PathBuf>,
    /// Deny a request, or decline a question, that nobody has answered by then; 0 never waits [default: never; 10m for a lane]
    #[arg(long, value_name = "DURATION", help_heading = PERMISSIONS)]
    ask_timeout: Option<AskTimeout>,
    /// What a turn does when it reaches a usage limit [default: its parent's, or fail; wait for a lane]
    #[arg(long, value_name = "WHAT", help_heading = SPENDING)]
    on_limit: Option<OnLimit>,
    /// The most that the session and those it starts may cost, in the agent's currency, or none
    #[arg(long, value_name = "AMOUNT", help_heading = SPENDING)]
    budget: Option<Cap<f64>>,
    /// The most tokens that they may use, such as 500k or 2M, or none
    #[arg(long, value_name = "COUNT", help_heading = SPENDING)]
    budget_tokens: Option<Cap<u64>>,
}

impl RuleFlags {
    pub fn change(&self) -> RuleChange {
        let add_dirs = self.add_dirs.clone();
        let add = Rules { allow: self.allow.clone(), deny: self.deny.clone() };
        let spending = SpendingChange { on_limit: self.on_limit, cost: self.budget, tokens: self.budget_tokens };
        RuleChange { add, add_dirs, ask_timeout: self.ask_timeout, spending, ..RuleChange::default() }
    }
}

pub fn key_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write it as KEY=VALUE".into()),
    }
}

/// Reads what `--env` was given. Clap would quote a value that it refuses, and this one may be a secret.
pub fn variables(given: &[String]) -> Result<Env> {
    let mut env = Env::default();
    for pair in given {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let Some((name, value)) = pair.split_once('=').filter(|(name, _)| is_name(name)) else {
            return Err(Error::usage("write --env as NAME=VALUE, with only letters, digits and `_` in the name"));
        };
        if name.starts_with("LANEMUX_") {
            return Err(Error::usage(format!("--env cannot set {name}: the variables of that kind are lanemux's own")));
        }
        env.set(name, value);
    }
    Ok(env)
}

pub fn tag_filter(text: &str) -> Result<TagFilter, String> {
    Ok(match text.split_once('=') {
        Some((key, value)) => TagFilter { key: key.into(), value: Some(value.into()) },
        None => TagFilter { key: text.into(), value: None },
    })
}
