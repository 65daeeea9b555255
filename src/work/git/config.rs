//! Git's configuration as it holds in one checkout, read in one go.

use std::path::{Path, PathBuf};

use super::{SETTINGS, git};
use crate::base::error::Result;

pub struct Setting {
    /// Such as `global`, `local` or `worktree`.
    pub scope: String,
    /// Git gives the key's section and its last part in lower case.
    pub key: String,
    pub value: String,
}

/// The settings in git's order, in which the last value of a key counts. lanemux's own overrides are left out.
pub struct Config(pub Vec<Setting>);

impl Config {
    pub fn of(root: &Path) -> Result<Self> {
        let listing = git(root, &["config", "--list", "-z", "--show-scope"]).bytes()?;
        let listing = String::from_utf8_lossy(&listing);
        let mut fields = listing.split('\0');
        let mut settings = Vec::new();
        while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            if scope != "command" || !SETTINGS.iter().any(|own| own.eq_ignore_ascii_case(&format!("{key}={value}"))) {
                settings.push(Setting { scope: scope.into(), key: key.into(), value: value.into() });
            }
        }
        Ok(Self(settings))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|setting| setting.key == key).map(|setting| &*setting.value)
    }

    /// A value that is a path, with the home folder in place of a leading `~`.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let path = self.get(key)?;
        Some(path.strip_prefix("~/").zip(std::env::home_dir()).map_or(path.into(), |(rest, home)| home.join(rest)))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| !matches!(&*value.to_lowercase(), "false" | "no" | "off" | "0" | ""))
    }

    /// Each NAME of a key `SECTION.NAME.LAST`, with its value.
    pub fn named<'a>(&'a self, section: &'a str, last: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |setting| match split_key(&setting.key) {
            (own, Some(name), own_last) if own == section && own_last == last => Some((name, &*setting.value)),
            _ => None,
        })
    }
}

/// A key's section, its name if it has one, and its last part.
pub fn split_key(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((name, last)) => (section, Some(name), last),
        None => (section, None, rest),
    }
}

/// One setting, in the syntax of a configuration file.
pub fn as_text(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let (section, name, last) = split_key(key);
    let name = name.map(|name| format!(" {}", quoted(name))).unwrap_or_default();
    format!("[{section}{name}]\n\t{last} = {}\n", quoted(value))
}
