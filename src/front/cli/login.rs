use std::fs;

use serde_json::json;

use super::{Invocation, candidates};
use crate::api::wire::Env;
use crate::base::error::{Code, Context, Error, Result};
use crate::config::{AgentSandbox, Config};
use crate::work::runner;

/// Log an agent in for the sandbox
///
/// A login that refreshes itself would be destroyed by a copy. So this runs the agent's own login once more, and keeps
/// the result for all of its sandboxes to share. Your own login stays as it is.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux login codex\n  lanemux login codex -- --device-auth")]
pub struct Args {
    /// The agent to log in
    #[arg(add = candidates::harnesses())]
    harness: String,
    /// More arguments for its login command
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        cx.client.require_person("log an agent in")?;
        let (home, name) = (&cx.client.home, &self.harness);
        let mut profile = Config::load(&home.config)?.resolve(name)?;
        profile.expand_home(&Env::for_child());
        let AgentSandbox { keys, state, state_variable, login_file, .. } = profile.sandbox.clone().unwrap_or_default();
        let (Some(file), Some(command)) = (login_file, profile.login.as_deref().and_then(shlex::split)) else {
            let keys: Vec<_> = keys.into_iter().map(|key| key.0).collect();
            let hint = (!keys.is_empty()).then(|| format!("set {}", keys.join(" or ")));
            return Err(Error { hint, ..Error::usage(format!("`{name}` has no login that sandboxes can share")) });
        };

        // Confined agents write the shared folder, so the command runs in a new one.
        home.create()?;
        let shared = profile.login_folder(name, home);
        let fresh = fs::create_dir_all(&shared).and_then(|()| tempfile::tempdir_in(shared.with_file_name("")));
        let fresh = fresh.context("create a folder for the login")?;
        let own = state.first().map_or(fresh.path().into(), |first| fresh.path().join(&first.0));
        fs::create_dir_all(&own).context("create a folder for the login")?;
        let mut login = runner::Invocation::new(command.iter().chain(&self.arguments)).command();
        login.envs(&profile.env).current_dir(fresh.path());
        match &state_variable {
            Some(variable) => login.env(&variable.0, &own),
            None => login.env("HOME", fresh.path()),
        };
        let line = command.join(" ");
        let status = login.status().context(format_args!("run `{line}`"))?;
        if !status.success() || !own.join(&file.0).is_file() {
            return Err(Error::new(Code::AgentAuthRequired, format!("`{line}` has made no login ({status})")));
        }
        fs::rename(own.join(&file.0), shared.join(file.0.file_name().unwrap_or_default())).context("keep the login")?;
        cx.show(&json!({ "harness": name }), |_| format!("{name} is logged in for the sandbox"))
    }
}
