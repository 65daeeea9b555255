//! Starts agents just as `new` would, in a temporary home that is deleted when the command ends.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::api::wire::{AnswerWhen, NewSession, Program};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::text::{self, command_line};
use crate::base::time::{Time, brief};
use crate::client::{Client, PrivateHome};
use crate::config::Profile;

pub struct TrialHome {
    home: PrivateHome,
}

impl TrialHome {
    /// Copies only the harnesses from `config`, so that a failure here does not run the person's `notify` command.
    pub fn create(config: &Path) -> Result<Self> {
        let source = text::decode(&fs::read(config).unwrap_or_default())?;
        let mut tables: toml::Table = source.parse().context("read config.toml")?;
        tables.retain(|key, _| key == "harness");
        let trial = Self { home: PrivateHome::create(None)? };
        trial.prepare(&tables.to_string()).context("prepare a temporary home")?;
        Ok(trial)
    }

    fn prepare(&self, config: &str) -> io::Result<()> {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&self.client().home.config)?;
        file.write_all(config.as_bytes())?;
        fs::create_dir(self.folder())
    }

    fn client(&self) -> &Client {
        &self.home.client
    }

    /// Where the agents work. What they leave there is deleted with the home.
    fn folder(&self) -> PathBuf {
        self.client().home.state.join("work")
    }

    /// Opens a session with the agent, and returns how long that took.
    pub fn handshake(&self, number: usize, harness: &str, profile: &Profile, timeout: Duration) -> Result<Duration> {
        let name = format!("doctor-{number}");
        let began = Instant::now();
        let new = NewSession {
            name,
            program: Program::Harness(harness.into()),
            cwd: self.folder(),
            answer_when: AnswerWhen::Ready { deadline: None },
            ..Default::default()
        };
        match self.client().new_session(new, Some(Time::now() + timeout), |_| {}) {
            Ok(_) => Ok(began.elapsed()),
            Err(error) if error.code == Code::AgentAuthRequired && error.hint.is_some() => Err(error),
            Err(error) => {
                let is_late = error.code == Code::Timeout;
                let message = if is_late { format!("no handshake within {}", brief(timeout)) } else { error.message };
                let fix = format!("run `{}` yourself, and see what it says", command_line(&profile.argv));
                Err(Error::new(error.code.clone(), message).hint(fix))
            }
        }
    }
}
