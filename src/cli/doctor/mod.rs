mod handshake;

use std::path::Path;
use std::time::Duration;

use crossterm::style::Color;
use serde::Serialize;

use super::{Invocation, output};
use crate::client::Client;
use crate::error::{Code, Error, Result};
use crate::harness::{Config, Profile, locate};
use crate::text::{inert, one_line};
use crate::time::{Time, brief, parse_duration};
use crate::wire::{Env, HubStatus, Request, Transport, words};
use handshake::Bench;

/// Check the set-up, and say how to fix what is wrong
///
/// Each ACP agent that is installed is started in a temporary home, opens a session, and is stopped. No model is
/// prompted and nothing is downloaded. The exit code is 1 if a check fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lanemux doctor\n  lanemux doctor codex --timeout 2m")]
pub struct Args {
    /// Check only these harnesses, and fail if one is not installed
    #[arg(value_name = "HARNESS")]
    harnesses: Vec<String>,
    /// How long an agent may take over its handshake
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    timeout: Duration,
}

words!(Health { Ok = "ok", Absent = "absent", Failed = "failed" });

#[derive(Serialize)]
struct Finding {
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

    /// For something that lanemux can do without.
    fn optional(self) -> Self {
        Self { status: self.status.min(Health::Absent), ..self }
    }
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let (path, env) = (&cx.client.home.config, Env::for_child());
        let config = Config::load(path);
        let described = match &config {
            Ok(_) if path.exists() => Ok(path.display().to_string()),
            Ok(_) => Ok(format!("there is no {}, so the defaults hold", path.display())),
            Err(error) => Err(error.clone().hint("correct the file; the harnesses are checked once it can be read")),
        };
        let mut findings = vec![Finding::of("hub", hub(&cx.client)), Finding::of("config", described)];
        findings.push(Finding::of("git", program("git", &env, "install git, for --worktree and review")).optional());
        if let Ok(config) = &config {
            let fix = "install it, or change `notify` in config.toml";
            findings.extend(config.notify.first().map(|name| Finding::of("notify", program(name, &env, fix))));
            let default = config.default_name(&env, Path::new(".")).map(|name| format!("`new` runs {name}"));
            let none =
                |error| Error { message: "no agent found".into(), ..error }.hint("install one, or try `-m demo`");
            findings.push(Finding::of("default", default.map_err(none)).optional());
            output::progress("starting the agents that are installed…");
            let harnesses = self.harnesses(config, path, &env);
            output::progress("");
            findings.extend(harnesses?);
        }
        if cx.json { output::json(&findings) } else { output::verbatim(&report(&findings)) }?;
        Ok(findings.iter().any(|finding| finding.status == Health::Failed).into())
    }

    fn harnesses(&self, config: &Config, path: &Path, env: &Env) -> Result<Vec<Finding>> {
        let named = self.harnesses.iter().map(String::as_str);
        let names: Vec<_> = if self.harnesses.is_empty() { config.names().collect() } else { named.collect() };
        let profiles = names.iter().map(|name| config.resolve(name)).collect::<Result<Vec<_>>>()?;
        let bench = Bench::create(path)?;
        let check = |(number, (name, profile)): (usize, (&&str, Profile))| {
            let is_default = config.default_harness.as_ref().is_some_and(|default| default.get_ref() == name);
            let is_wanted = is_default || !self.harnesses.is_empty() || Config::default().resolve(name).is_err();
            match installed(&profile, env) {
                Err((error, has_fallback)) if has_fallback || !is_wanted => Finding::of(name, Err(error)).optional(),
                Err((error, _)) => Finding::of(name, Err(error)),
                Ok(found) if profile.transport == Transport::Pty => Finding::of(name, Ok(found)),
                // Such a path leads elsewhere from the temporary home.
                Ok(found) if profile.argv[0].contains('/') && !profile.argv[0].starts_with('/') => {
                    Finding::of(name, Ok(format!("{found}; not started, since its path is relative")))
                }
                Ok(found) => {
                    let took = bench.shake_hands(number, name, &profile, self.timeout);
                    Finding::of(name, took.map(|took| format!("{found}; handshake in {}", brief(took))))
                }
            }
        };
        Ok(std::thread::scope(|scope| {
            let jobs = names.iter().zip(profiles).enumerate();
            let checks: Vec<_> = jobs.map(|job| scope.spawn(move || check(job))).collect();
            checks.into_iter().filter_map(|check| check.join().ok()).collect()
        }))
    }
}

fn hub(client: &Client) -> Result<String> {
    let state = &client.home.state;
    let nearest = state.ancestors().find(|folder| folder.exists()).unwrap_or(state);
    if !nearest.is_dir() || nix::unistd::access(nearest, nix::unistd::AccessFlags::W_OK).is_err() {
        let why =
            format!("cannot keep state in {}: {} is not a writable directory", state.display(), nearest.display());
        return Err(Error::new(Code::Io, why).hint("set LANEMUX_HOME to a directory of your own"));
    }
    if crate::launcher::try_connect(&client.home)?.is_none() {
        return Ok("not running; the first command that needs it starts it".into());
    }
    let status: HubStatus = client.open(Request::HubStatus)?.until(Some(Time::now())).next().map_err(|error| {
        let log = client.home.log();
        let fix = format!("end the lanemux-hub process, which stops no agent; its log is {}", log.display());
        Error::new(error.code.clone(), if error.code == Code::Timeout { "it does not answer" } else { &error.message })
            .hint(fix)
    })?;
    Ok(format!("{} is running as process {}", status.version.unwrap_or_default(), status.pid.unwrap_or_default()))
}

fn program(name: &str, env: &Env, fix: &str) -> Result<String> {
    let path = locate(name, env, Path::new(".")).map(|path| path.display().to_string());
    path.ok_or_else(|| Error::new(Code::NotFound, format!("{name} not found")).hint(fix))
}

/// Where its program is. Otherwise what is wrong, and whether `npx` would stand in.
fn installed(profile: &Profile, env: &Env) -> Result<String, (Error, bool)> {
    let (name, mut env) = (&profile.argv[0], env.clone());
    if name == "lanemux" {
        return Ok("built in".into());
    }
    profile.env.iter().for_each(|(key, value)| env.set(key, value));
    let fix = profile.install.as_deref().unwrap_or("install it, or correct `argv` in config.toml");
    program(name, &env, fix).map_err(|error| match profile.command(&env, Path::new("."), None) {
        Ok(_) => (Error { message: format!("{error}, so `new` would fetch it with npx"), ..error }, true),
        Err(_) => (error, false),
    })
}

fn report(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
    let lines = |Finding { check, status, detail, fix }: &Finding| {
        let colour = match status {
            Health::Ok => Color::DarkGreen,
            Health::Absent => Color::Reset,
            Health::Failed => Color::DarkRed,
        };
        let lead = if *status == Health::Failed { format!("\n{:1$}fix: ", "", width + 10) } else { ": ".into() };
        let fix = fix.as_ref().map(|fix| lead + &one_line(fix)).unwrap_or_default();
        let rest = format!("  {check:width$}  {}{fix}\n", one_line(detail));
        output::paint(&format!("{status:6}"), Some(colour)) + &inert(&rest)
    };
    findings.iter().map(lines).collect()
}
