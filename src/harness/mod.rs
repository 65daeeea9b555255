//! Harnesses: the built-in profiles, the user's changes to them, and finding their programs.

mod config;
mod profile;
mod sign;
mod snapshot;
#[cfg(test)]
mod tests;
pub mod values;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::error::{Code, Error, Result};
use crate::review_box::HARNESS_SUFFIX;
use crate::text;
use crate::wire::{Env, Policy, Transport};
pub use config::Config;
pub use profile::Profile;
pub use sign::{Meaning, Sign};
pub use snapshot::AgentFiles;

/// The name under which a command line given after `--` runs.
pub const ONE_OFF: &str = "custom";

const DEMO: &str = "demo";

static BUILT_IN: LazyLock<Table> = LazyLock::new(|| {
    harness_tables(concat!(include_str!("acp.toml"), include_str!("terminal.toml")))
        .expect("a test reads the built-ins")
});

fn harness_tables(source: &str) -> Result<Table, toml::de::Error> {
    source.parse::<Table>()?.remove("harness").map_or(Ok(Table::new()), Value::try_into)
}

impl Config {
    /// Built-ins first. Each also exists with `-review-box` after it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        BUILT_IN.keys().chain(self.tables.keys().filter(|name| !BUILT_IN.contains_key(*name))).map(String::as_str)
    }

    /// The built-in's keys, then the user's, then the user's for the review box of that harness.
    pub fn resolve(&self, name: &str) -> Result<Profile> {
        let base = name.strip_suffix(HARNESS_SUFFIX);
        let mut layers = vec![BUILT_IN.get(base.unwrap_or(name)), base.and_then(|base| self.tables.get(base))];
        layers.push(self.tables.get(name));
        if layers.iter().all(Option::is_none) {
            return Err(self.unknown(name));
        }
        let mut merged = Table::new();
        layers.into_iter().flatten().filter_map(Value::as_table).for_each(|layer| overlay(&mut merged, layer));
        let invalid = |why: &str| Error::new(Code::ConfigInvalid, format!("the harness `{name}` {why}"));
        let mut profile: Profile = merged.try_into().map_err(|error: toml::de::Error| invalid(error.message()))?;
        if profile.argv.first().is_none_or(String::is_empty) {
            return Err(invalid("needs `argv`, the command line that starts it"));
        }
        // A policy meant for workers must not carry over to their reviewers.
        if base.is_some() && self.tables.get(name).and_then(|own| own.get("policy")).is_none() {
            profile.policy = Some(Policy::ReadOnly);
        }
        Ok(profile)
    }

    fn unknown(&self, name: &str) -> Error {
        let near = text::near(name, self.names());
        let guess = near.first().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        Error::new(Code::ConfigUnknownHarness, format!("there is no harness `{}`{guess}", text::clip(name, 80)))
            .hint("lanemux harnesses")
    }

    /// `default_harness`, else the first built-in that is installed. The scripted agent is never picked unasked.
    pub fn default_name(&self, env: &Env, cwd: &Path) -> Result<String> {
        if let Some(name) = &self.default_harness {
            return Ok(name.get_ref().clone());
        }
        let installed = |name: &&String| {
            self.resolve(name).is_ok_and(|profile| {
                profile.argv.iter().take(1).chain(&profile.wraps).any(|program| locate(program, env, cwd).is_some())
            })
        };
        BUILT_IN.keys().filter(|name| *name != DEMO).find(installed).cloned().ok_or_else(|| {
            Error::new(Code::ConfigNoHarness, "no harness was named, and no known agent is on PATH")
                .hint("see `lanemux harnesses`, or try the scripted agent with `-m demo`")
        })
    }
}

/// How each built-in maps policies to modes. An agent with no map of its own gets the first that fits what it offers.
pub fn known_modes() -> Vec<BTreeMap<Policy, String>> {
    built_in_values("modes")
}

/// The signs of all the built-ins. Each is particular to its vendor, and people run the same agents under other names.
pub fn known_signs() -> &'static [Sign] {
    static SIGNS: LazyLock<Vec<Sign>> = LazyLock::new(|| built_in_values::<Vec<Sign>>("signs").concat());
    &SIGNS
}

/// What each built-in that has this key gives for it.
fn built_in_values<T: DeserializeOwned>(key: &str) -> Vec<T> {
    BUILT_IN.values().filter_map(|profile| profile.get(key)?.clone().try_into().ok()).collect()
}

/// Tables such as `env` gain keys; every other value is replaced.
fn overlay(base: &mut Table, layer: &Table) {
    // What the built-in says about obtaining its program does not hold for another program.
    if layer
        .get("argv")
        .and_then(|argv| argv.get(0))
        .is_some_and(|new| base.get("argv").and_then(|old| old.get(0)) != Some(new))
    {
        base.retain(|key, _| !matches!(key, "npx" | "wraps" | "install"));
    }
    for (key, value) in layer {
        match (base.get_mut(key), value) {
            (Some(Value::Table(old)), Value::Table(new)) => old.extend(new.clone()),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

impl Profile {
    pub fn one_off(argv: Vec<String>, transport: Transport, review: bool) -> Self {
        Self { argv, transport, policy: review.then_some(Policy::ReadOnly), ..Self::default() }
    }

    /// The command line to run, and a line for the person where that is not the one they would expect.
    /// With `npx_prefix`, `npx` takes that folder for the project, and so runs nothing from `cwd`.
    pub fn command(&self, env: &Env, cwd: &Path, npx_prefix: Option<&Path>) -> Result<(Vec<String>, Option<String>)> {
        let program = self.argv.first().map_or("", String::as_str);
        if locate(program, env, cwd).is_some() {
            return Ok((self.argv.clone(), None));
        }
        if let Some(package) = self.npx.as_ref().filter(|_| locate("npx", env, cwd).is_some()) {
            let mut argv = vec!["npx".to_owned(), "--yes".to_owned()];
            if let Some(prefix) = npx_prefix {
                argv.push(format!("--prefix={}", prefix.display()));
            }
            argv.push(package.clone());
            argv.extend_from_slice(&self.argv[1..]);
            let note = format!("{program} is not installed, so it runs through `npx --yes {package}`");
            return Ok((argv, Some(note)));
        }
        let why = if program.contains('/') { "is not an executable file" } else { "was not found on PATH" };
        let message = format!("cannot run `{}`: {program} {why}", text::command_line(&self.argv));
        Err(Error { hint: self.install.clone(), ..Error::new(Code::AgentNotFound, message) })
    }
}

/// Where a program is, for a process with this environment and directory.
pub fn locate(program: &str, env: &Env, cwd: &Path) -> Option<PathBuf> {
    let runs =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    if program.contains('/') {
        return Some(cwd.join(program)).filter(runs);
    }
    std::env::split_paths(env.get("PATH")?).map(|folder| cwd.join(folder).join(program)).find(runs)
}
