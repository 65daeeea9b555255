//! Restating another machine's answer for this one, so that every name and every hint in it can be used as it is.
//!
//! A field says what it holds, as in `#[serde(deserialize_with = "super::from_host::names")]`. Inside [`read`] such a field is
//! restated as it is parsed, in whatever answer it is. Anywhere else it is left as it is.

use std::cell::RefCell;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use crate::base::error::Error;
use crate::base::text::{clip, one_line};

/// The commands that a hub's hints name. In any other place the word `lanemux` is the subject of a sentence.
const HINTED_COMMANDS: &str = "allow answer attach cancel deny diff doctor fork handoff harnesses harvest hub inbox keys land \
    init lane log ls new peek pending queue reset resume retry review rm search send set show stop tag trust";

thread_local! {
    /// The host whose answer this thread is parsing. Serde has no other way to hand a field a value.
    static HOST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Parses a line that this host has sent.
pub fn read<T: DeserializeOwned>(host: &str, line: &[u8]) -> serde_json::Result<T> {
    HOST.set(Some(host.into()));
    let parsed = serde_json::from_slice(line);
    HOST.set(None);
    parsed
}

/// For a field that names the machine that an answer is from. It is `None` for this machine.
pub fn host() -> Option<String> {
    HOST.with_borrow(Clone::clone)
}

/// For a field with names of sessions or lanes. Each `NAME` becomes `HOST/NAME`.
pub fn names<'de, D: Deserializer<'de>, T: Deserialize<'de> + Strings>(field: D) -> Result<T, D::Error> {
    T::deserialize(field).map(|names| restate(names, mark_name))
}

/// For a field with an error or a text that may suggest commands. Each of those is pointed at the host.
pub fn hints<'de, D: Deserializer<'de>, T: Deserialize<'de> + Strings>(field: D) -> Result<T, D::Error> {
    T::deserialize(field).map(|hints| restate(hints, mark_commands))
}

pub(super) fn restate<T: Strings>(mut value: T, mark: fn(&mut String, &str)) -> T {
    if let Some(host) = host() {
        value.strings().into_iter().for_each(|text| mark(text, &host));
    }
    value
}

pub(super) fn mark_name(name: &mut String, host: &str) {
    *name = format!("{host}/{}", one_line(&clip(name, 200)));
}

/// Adds `--host` to each command that the text suggests. It has to search, since a hint is plain text in the database and
/// in what a host of an earlier release sends.
pub fn mark_commands(text: &mut String, host: &str) {
    let mut parts = text.split("lanemux ");
    let mut marked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let word = part.split(|c: char| !c.is_ascii_lowercase()).next().unwrap_or_default();
        marked += "lanemux ";
        if HINTED_COMMANDS.split(' ').any(|command| command == word) {
            marked += &format!("--host {host} ");
        }
        marked += part;
    }
    *text = marked;
}

/// A field that holds any number of names, or of texts.
pub trait Strings {
    fn strings(&mut self) -> Vec<&mut String>;
}

impl Strings for String {
    fn strings(&mut self) -> Vec<&mut String> {
        vec![self]
    }
}

impl<T: Strings> Strings for Option<T> {
    fn strings(&mut self) -> Vec<&mut String> {
        self.iter_mut().flat_map(T::strings).collect()
    }
}

impl<T: Strings> Strings for Vec<T> {
    fn strings(&mut self) -> Vec<&mut String> {
        self.iter_mut().flat_map(T::strings).collect()
    }
}

impl Strings for Error {
    fn strings(&mut self) -> Vec<&mut String> {
        std::iter::once(&mut self.message).chain(&mut self.hint).collect()
    }
}
