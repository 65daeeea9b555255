//! The variables that `--env` gave. Their values are never stored, so `hub stop` and a reboot lose them. A salted digest
//! of each tells whether another environment has the same value.

use std::ffi::OsStr;

use sha2::{Digest, Sha256};

use super::{Env, Equipment};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;

impl Equipment {
    /// `now` is the salt.
    pub fn note_given(&mut self, variables: &Env, now: Time) {
        for (name, value) in variables.iter() {
            let name = name.to_string_lossy().into_owned();
            self.variable_digests.insert(name.clone(), digest(&now.0.to_string(), value));
            if !self.variable_names.contains(&name) {
                self.variable_names.push(name);
            }
        }
    }

    /// Records the variables that a child has from its parent's `--env`, so that it is never resumed with other values.
    pub fn inherit_given(&mut self, parent: &Self, env: &Env) {
        for (name, digest) in parent.variable_digests.iter().filter(|(name, _)| parent.has_given_value(name, env)) {
            self.variable_digests.entry(name.clone()).or_insert_with(|| digest.clone());
        }
    }

    fn has_given_value(&self, name: &str, env: &Env) -> bool {
        let (Some(known), Some(value)) = (self.variable_digests.get(name), env.get(name)) else { return false };
        known.split_once(':').is_some_and(|(salt, _)| digest(salt, value) == *known)
    }

    fn given_names(&self) -> impl Iterator<Item = &str> {
        let inherited = self.variable_digests.keys().filter(|name| !self.variable_names.contains(name));
        self.variable_names.iter().chain(inherited).map(String::as_str)
    }

    /// The variables that this environment lacks, or has with another value.
    pub fn lost_in(&self, env: &Env) -> Vec<&str> {
        self.given_names().filter(|name| !self.has_given_value(name, env)).collect()
    }

    /// `command` is the one that takes `--env` for the session or the lane of this name.
    pub fn require_given_in(&self, env: &Env, name: &str, command: &str) -> Result<()> {
        let lost = self.lost_in(env);
        if lost.is_empty() {
            return Ok(());
        }
        let names = lost.join(", ");
        let why = format!(
            "`{name}` has lost what --env gave it for {names}, as after `hub stop` or a reboot, and this command's \
             environment does not have the same"
        );
        Err(Error::new(Code::EnvLost, why).hint(self.command_with_given(command, name)))
    }

    /// The command line that gives all of the variables again.
    pub fn command_with_given(&self, command: &str, name: &str) -> String {
        let flags: String = self.given_names().map(|variable| format!(" --env {variable}=VALUE")).collect();
        format!("lanemux {command} {name}{flags}")
    }
}

fn digest(salt: &str, value: &OsStr) -> String {
    let digest = Sha256::new().chain_update(salt).chain_update(value.as_encoded_bytes()).finalize();
    let digits: String = digest[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{salt}:{digits}")
}
