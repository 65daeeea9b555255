//! Starts agents just as `new` would, in a temporary home that is deleted when the command ends.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::api::wire::{AnswerWhen, NewSession, Program, Transport};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::text::{self, command_line};
use crate::base::time::{Time, brief};
use crate::client::{Harness, PrivateHome};

/// Copies only the harnesses from `config`, so that a failure here does not run the person's `notify` command.
pub fn trial_home(config: &Path) -> Result<PrivateHome> {
    let source = text::decode(&fs::read(config).unwrap_or_default())?;
    let mut tables: toml::Table = source.parse().context("read config.toml")?;
    tables.retain(|key, _| key == "harness");
    let trial = PrivateHome::create(None)?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(&trial.client.home.config);
    file.and_then(|mut file| file.write_all(tables.to_string().as_bytes())).context("prepare a temporary home")?;
    fs::create_dir(work_folder(&trial)).context("prepare a temporary home")?;
    Ok(trial)
}

/// Where the agents work. What they leave there is deleted with the home.
fn work_folder(trial: &PrivateHome) -> PathBuf {
    trial.client.home.state.join("work")
}

/// Opens a session with the agent if that can be done here, and gives what to add to the harness's finding.
pub fn try_to_start(trial: &PrivateHome, number: usize, harness: &Harness, timeout: Duration) -> Result<String> {
    if harness.transport == Transport::Pty {
        return Ok(String::new());
    }
    // A relative path would lead elsewhere from the temporary home.
    if harness.argv[0].contains('/') && !harness.argv[0].starts_with('/') {
        return Ok("; not started, since its path is relative".into());
    }
    let began = Instant::now();
    let new = NewSession {
        name: format!("doctor-{number}"),
        program: Program::Harness(harness.name.clone()),
        cwd: work_folder(trial),
        answer_when: AnswerWhen::Ready { deadline: None },
        ..Default::default()
    };
    match trial.client.new_session(new, Some(Time::now() + timeout), |_| {}) {
        Ok(_) => Ok(format!("; handshake in {}", brief(began.elapsed()))),
        Err(error) if error.code == Code::AgentAuthRequired && error.hint.is_some() => Err(error),
        Err(error) => {
            let is_late = error.code == Code::Timeout;
            let message = if is_late { format!("no handshake within {}", brief(timeout)) } else { error.message };
            let fix = format!("run `{}` yourself, and see what it says", command_line(&harness.argv));
            Err(Error::new(error.code.clone(), message).hint(fix))
        }
    }
}
