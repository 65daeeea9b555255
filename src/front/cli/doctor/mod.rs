mod handshake;
mod hosts;
mod team;

use std::path::Path;
use std::time::Duration;

use crossterm::style::Color;
use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::{Invocation, candidates, output};
use crate::agent::launcher;
use crate::api::display::Ink;
use crate::api::request;
use crate::api::wire::SandboxChoice;
use crate::api::wire::{Env, words};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{inert, one_line};
use crate::base::time::{Time, parse_duration};
use crate::client::{Client, Harness, PrivateHome};
use crate::config::{Config, locate};
use crate::core::job::{Checkout, Confinement};
use crate::work::sandbox;

/// Check the set-up, and say how to fix what is wrong
///
/// Each ACP agent that is installed is started in a temporary home, opens a session, and is stopped. No model is
/// prompted and nothing is downloaded. Each host is checked in the same way. In a repository whose lanes push, so are its
/// remote, its forge's token and that token's rights. The exit code is 1 if a check fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux doctor\n  lanemux doctor codex --timeout 2m")]
pub struct Args {
    /// Check only these harnesses, and fail if one is not installed
    #[arg(value_name = "HARNESS", add = candidates::harnesses())]
    pub harnesses: Vec<String>,
    /// How long an agent may take over its handshake
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    pub timeout: Duration,
}

words!(Health { Ok = "ok", Absent = "absent", Failed = "failed" });

#[derive(Serialize, Deserialize)]
pub struct Finding {
    check: String,
    status: Health,
    detail: String,
    fix: Option<String>,
}

impl Finding {
    fn of(check: &str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self { check: check.into(), status: Health::Ok, detail, fix: None },
            Err(error) => Self { check: check.into(), status: Health::Failed, detail: error.message, fix: error.hint },
        }
    }

    /// Turns a failure into `absent`, for something that lanemux can do without.
    fn optional(self) -> Self {
        Self { status: self.status.min(Health::Absent), ..self }
    }
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let findings = output::during("starting the agents that are installed…", || self.examine_all(&cx.client))?;
        if cx.json {
            output::json(&findings)?;
        } else {
            let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
            output::verbatim(&findings.iter().map(|finding| describe(finding, width)).collect::<String>())?;
        }
        let has_failed = findings.iter().any(|finding| finding.status == Health::Failed);
        Ok(u8::from(has_failed))
    }

    /// Checks this machine and every host. If harnesses are named, or `--host` is given, it checks only one machine.
    fn examine_all(&self, client: &Client) -> Result<Vec<Finding>> {
        if let Some(host) = &client.host {
            return Ok(self.examine_host(client, &client.find_host(host)?));
        }
        let hosts = if self.harnesses.is_empty() { client.hosts().unwrap_or_default() } else { Vec::new() };
        std::thread::scope(|scope| {
            let checks: Vec<_> = hosts.iter().map(|host| scope.spawn(|| self.examine_host(client, host))).collect();
            let mut findings = self.examine_machine(client)?;
            findings.extend(checks.into_iter().filter_map(|check| check.join().ok()).flatten());
            Ok(findings)
        })
    }

    pub fn examine_machine(&self, client: &Client) -> Result<Vec<Finding>> {
        let path = &client.home.config;
        let env = Env::for_child();
        let config = Config::load(path);
        let described = match &config {
            Ok(_) if path.exists() => Ok(path.display().to_string()),
            Ok(_) => Ok(format!("there is no {}, so the defaults hold", path.display())),
            Err(error) => Err(error.clone().hint("correct the file; the harnesses are checked once it can be read")),
        };
        let mut findings = vec![Finding::of("hub", hub(client)), Finding::of("config", described)];
        findings.push(Finding::of("git", program("git", &env, "install git, for --worktree and review")).optional());
        if let Ok(config) = &config {
            if let Some(name) = config.notify.first() {
                let fix = "install it, or change `notify` in config.toml";
                findings.push(Finding::of("notify", program(name, &env, fix)));
            }
            findings.push(try_sandbox(client, config));
            findings.extend(team::examine(client).into_iter().map(|(check, outcome)| Finding::of(check, outcome)));
            findings.push(Finding::of("default", default_harness(config, &env)).optional());
            findings.extend(self.harnesses(config, path, &env)?);
        }
        Ok(findings)
    }

    /// Checks all the harnesses at once, each on a thread of its own.
    fn harnesses(&self, config: &Config, path: &Path, env: &Env) -> Result<Vec<Finding>> {
        let named = self.harnesses.iter().map(String::as_str);
        let names: Vec<_> = if self.harnesses.is_empty() { config.names().collect() } else { named.collect() };
        let examine = |name: &&str| Ok(Harness::examine(name, config.resolve(name)?, env, false));
        let harnesses = names.iter().map(examine).collect::<Result<Vec<_>>>()?;
        let trial = &handshake::trial_home(path)?;
        Ok(std::thread::scope(|scope| {
            let start = |(number, harness)| scope.spawn(move || self.examine_harness(config, trial, number, harness));
            let checks: Vec<_> = harnesses.iter().enumerate().map(start).collect();
            checks.into_iter().filter_map(|check| check.join().ok()).collect()
        }))
    }

    fn examine_harness(&self, config: &Config, trial: &PrivateHome, number: usize, harness: &Harness) -> Finding {
        let Harness { name, argv, npx, .. } = harness;
        if let Some(location) = &harness.location {
            let outcome = handshake::try_to_start(trial, number, harness, self.timeout);
            return Finding::of(name, outcome.map(|outcome| format!("{location}{outcome}")));
        }
        let fallback = if *npx { ", so `new` would fetch it with npx" } else { "" };
        let fix = harness.install.as_deref().unwrap_or("install it, or correct `argv` in config.toml");
        let missing = Error::new(Code::NotFound, format!("{} not found{fallback}", argv[0])).hint(fix);
        let finding = Finding::of(name, Err(missing));
        if *npx || !self.is_wanted(config, name) { finding.optional() } else { finding }
    }

    /// Whether the person has named this harness: on the command line, as the default, or by defining it.
    fn is_wanted(&self, config: &Config, name: &str) -> bool {
        let is_default = config.default_harness.as_ref().is_some_and(|default| default.get_ref() == name);
        let is_built_in = Config::default().resolve(name).is_ok();
        is_default || !self.harnesses.is_empty() || !is_built_in
    }
}

/// In a checkout, this also checks the paths of `[sandbox]`.
fn try_sandbox(client: &Client, config: &Config) -> Finding {
    let here = client.locate(Path::new(".")).canonicalize().ok().and_then(|here| Checkout::around(&here).ok());
    let tried = sandbox::try_out().and_then(|bwrap| {
        here.iter().try_for_each(|source| sandbox::require_usable(&client.home, source, &Confinement::default()))?;
        Ok(bwrap.display().to_string())
    });
    let is_mistake = tried.as_ref().is_err_and(|error| error.code == Code::ConfigInvalid);
    let finding = Finding::of("sandbox", tried);
    if is_mistake || config.lane.sandbox == Some(SandboxChoice::Required) { finding } else { finding.optional() }
}

fn default_harness(config: &Config, env: &Env) -> Result<String> {
    match config.default_name(env, Path::new(".")) {
        Ok(name) => Ok(format!("`new` runs {name}")),
        Err(error) => Err(Error { message: "no agent found".into(), ..error }.hint("install one, or try `-m demo`")),
    }
}

fn hub(client: &Client) -> Result<String> {
    let state = &client.home.state;
    let nearest = state.ancestors().find(|folder| folder.exists()).unwrap_or(state);
    if !nearest.is_dir() || access(nearest, AccessFlags::W_OK).is_err() {
        let why =
            format!("cannot keep state in {}: {} is not a writable directory", state.display(), nearest.display());
        return Err(Error::new(Code::Io, why).hint("set LANEMUX_HOME to a directory of your own"));
    }
    if launcher::try_connect(&client.home)?.is_none() {
        return Ok("not running; the first command that needs it starts it".into());
    }
    let status = client.open(request::HubStatus)?.until(Some(Time::now())).next().map_err(|error| {
        let log = client.home.log();
        let fix = format!("end the lanemux-hub process, which stops no agent; its log is {}", log.display());
        let message = if error.code == Code::Timeout { "it does not answer" } else { &error.message };
        Error::new(error.code.clone(), message).hint(fix)
    })?;
    Ok(format!("{} is running as process {}", status.version.unwrap_or_default(), status.pid.unwrap_or_default()))
}

fn program(name: &str, env: &Env, fix: &str) -> Result<String> {
    match locate(name, env, Path::new(".")) {
        Some(path) => Ok(path.display().to_string()),
        None => Err(Error::new(Code::NotFound, format!("{name} not found")).hint(fix)),
    }
}

/// Formats one finding. `width` is the width of the column that names the checks.
fn describe(Finding { check, status, detail, fix }: &Finding, width: usize) -> String {
    let ink = match status {
        Health::Ok => Ink::GOOD,
        Health::Absent => Ink::Colour(Color::Reset),
        Health::Failed => Ink::BAD,
    };
    let fix = match fix {
        Some(fix) if *status == Health::Failed => format!("\n{}fix: {}", " ".repeat(width + 10), one_line(fix)),
        Some(fix) => format!(": {}", one_line(fix)),
        None => String::new(),
    };
    let rest = format!("  {check:width$}  {}{fix}\n", one_line(detail));
    output::paint(&format!("{status:6}"), ink) + &inert(&rest)
}
