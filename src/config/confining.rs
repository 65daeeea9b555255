//! Whether a harness can run in the sandbox, and what changes about it there.

use std::path::{Path, PathBuf};

use super::profile::Profile;
use super::program::locate;
use super::sandbox::AgentSandbox;
use super::snapshot::merge;
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{Env, Policy, Transport};
use crate::base::error::{Code, Error, Result};
use crate::base::home::Home;

impl Profile {
    /// The folder of the login that `lanemux login` makes for this harness.
    pub fn login_folder(&self, name: &str, home: &Home) -> PathBuf {
        home.login(self.account.as_deref().unwrap_or(name.trim_end_matches(HARNESS_SUFFIX)))
    }

    /// That folder, if the login has been made.
    pub fn shared_login(&self, name: &str, home: &Home) -> Option<PathBuf> {
        let (folder, file) = (self.login_folder(name, home), self.sandbox.as_ref()?.login_file.as_ref()?);
        folder.join(file.0.file_name()?).symlink_metadata().is_ok().then_some(folder)
    }

    /// Gives what the agent needs inside, or else why it cannot be confined, with the cure.
    pub fn require_confinable(
        &self,
        name: &str,
        home: &Home,
        env: &Env,
        has_deny_rules: bool,
    ) -> Result<&AgentSandbox> {
        let name = name.trim_end_matches(HARNESS_SUFFIX);
        let refusal = |why: &str, cure: &str| {
            Err(Error::new(Code::SandboxUnavailable, format!("`{name}` cannot be confined: {why}")).hint(cure))
        };
        if self.transport != Transport::Acp {
            return refusal("it runs in a terminal", "use a harness that speaks ACP");
        }
        let Some(needs) = &self.sandbox else {
            let cure = format!("use another harness, or write a table [harness.{name}.sandbox]");
            return refusal("its profile does not say what it needs inside", &cure);
        };
        if self.npx.is_some() && self.argv.first().and_then(|program| locate(program, env, Path::new("/"))).is_none() {
            return refusal("its adapter is not installed", self.install.as_deref().unwrap_or("install it"));
        }
        let is_set = |key: &str| self.env.contains_key(key) || env.get(key).is_some_and(|value| !value.is_empty());
        let keys: Vec<_> = needs.keys.iter().map(|key| &*key.0).collect();
        let needs_login = !keys.is_empty() || needs.login_file.is_some();
        if needs_login && !keys.iter().any(|key| is_set(key)) && self.shared_login(name, home).is_none() {
            let by_login = needs.login_file.as_ref().map(|_| format!("run `lanemux login {name}`"));
            let by_key = (!keys.is_empty()).then(|| format!("set {}", keys.join(" or ")));
            let cures: Vec<_> = by_login.into_iter().chain(by_key).collect();
            return refusal("your own login is never copied into a sandbox", &cures.join(", or "));
        }
        if has_deny_rules && needs.mode.is_some() {
            return refusal(
                "it asks about no command there, so it cannot keep deny rules",
                "drop the rules, or use another harness",
            );
        }
        Ok(needs)
    }

    /// Turns the agent's own sandbox off, since that does not work within another.
    pub fn confine(&mut self) {
        let Some(AgentSandbox { mode, meta, auth_method, .. }) = &self.sandbox else { return };
        self.auth_method = auth_method.clone().or(self.auth_method.take());
        if let Some(mode) = mode {
            self.modes =
                [Policy::ReadOnly, Policy::Ask, Policy::Edits, Policy::All].map(|policy| (policy, mode.clone())).into();
            self.runs_unasked = Some("any command in the sandbox".into());
            self.asks_before.clear();
        }
        if let Some(meta) = meta {
            merge(self.session_meta.get_or_insert_default(), meta, "");
        }
    }
}
