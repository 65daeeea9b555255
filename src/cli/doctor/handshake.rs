//! Starting agents just as `new` would, in a home that is gone when the command is.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::client::{Client, PrivateHome};
use crate::error::{Code, Context, Error, Result};
use crate::harness::Profile;
use crate::text::{self, command_line};
use crate::time::{Time, brief};
use crate::wire::NewSession;

pub struct Bench {
    home: PrivateHome,
}

impl Bench {
    /// It takes only the harnesses from `config`, so that a failure here runs nobody's `notify` command.
    pub fn create(config: &Path) -> Result<Self> {
        let source = text::decode(&fs::read(config).unwrap_or_default())?;
        let mut tables: toml::Table = source.parse().context("read config.toml")?;
        tables.retain(|key, _| key == "harness");
        let bench = Self { home: PrivateHome::create(None)? };
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&bench.client().home.config)
            .and_then(|mut file| file.write_all(tables.to_string().as_bytes()))
            .and_then(|()| fs::create_dir(bench.folder()))
            .context("prepare a temporary home")?;
        Ok(bench)
    }

    fn client(&self) -> &Client {
        &self.home.client
    }

    /// Where the agents work. What they leave there goes with the home.
    fn folder(&self) -> PathBuf {
        self.client().home.state.join("work")
    }

    /// Gives how long it took.
    pub fn shake_hands(&self, number: usize, harness: &str, profile: &Profile, patience: Duration) -> Result<Duration> {
        let (name, began) = (format!("doctor-{number}"), Instant::now());
        let new =
            NewSession { name, harness: Some(harness.into()), cwd: self.folder(), wait: true, ..Default::default() };
        match self.client().new_session(new, Some(Time::now() + patience), |_| {}) {
            Ok(_) => Ok(began.elapsed()),
            Err(error) if error.code == Code::AgentAuthRequired && error.hint.is_some() => Err(error),
            Err(error) => {
                let is_late = error.code == Code::Timeout;
                let message = if is_late { format!("no handshake within {}", brief(patience)) } else { error.message };
                let fix = format!("run `{}` yourself, and see what it says", command_line(&profile.argv));
                Err(Error::new(error.code.clone(), message).hint(fix))
            }
        }
    }
}
