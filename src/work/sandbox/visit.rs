//! Running errands in a folder: in a sandbox if the folder is enclosed, and otherwise in this process.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::enclosure::Enclosure;
use super::plan::Sandbox;
use super::running::Running;
use crate::base::error::{Context, Result};

/// An agent can make git hang in its folder, as with a pipe in place of a file.
const GIT_TIME: Duration = Duration::from_secs(30 * 60);

/// All of a visit's errands share one sandbox.
pub struct Visit(Option<Running>);

impl Visit {
    pub fn to(path: &Path) -> Result<Self> {
        Self::reaching(path, false)
    }

    /// If the errands run the target's own commands, they may reach any public host.
    pub fn reaching(path: &Path, is_of_target: bool) -> Result<Self> {
        let Some(enclosure) = Enclosure::around(path) else { return Ok(Self(None)) };
        let mut sandbox = Sandbox::plan(&enclosure.terms()?)?;
        sandbox.is_of_target = is_of_target;
        sandbox.start(&enclosure.folder, &enclosure.record).map(Some).map(Self)
    }

    pub fn ask<A: Serialize, R: DeserializeOwned>(
        &mut self,
        errand: impl Fn(A) -> Result<R>,
        arguments: A,
    ) -> Result<R> {
        self.ask_slowly(errand, arguments, Duration::ZERO)
    }

    /// For an errand that may take this much longer than git does.
    pub fn ask_slowly<A: Serialize, R: DeserializeOwned>(
        &mut self,
        errand: impl Fn(A) -> Result<R>,
        arguments: A,
        more_time: Duration,
    ) -> Result<R> {
        match &mut self.0 {
            Some(running) => running.ask(errand, arguments, GIT_TIME.saturating_add(more_time)),
            None => errand(arguments),
        }
    }

    /// Runs an errand that writes a file at the path which it is given. Gives that file, to read.
    pub fn fetch<A: Serialize>(&mut self, errand: impl Fn((A, PathBuf)) -> Result<()>, arguments: A) -> Result<File> {
        let Some(running) = &mut self.0 else {
            let file = tempfile::NamedTempFile::new().context("create a temporary file")?;
            return errand((arguments, file.path().into())).map(|()| file.into_file());
        };
        let (file, path) = running.new_outbox_file()?;
        running.ask(errand, (arguments, path), GIT_TIME).map(|()| file)
    }

    pub fn has_written_home(&self) -> bool {
        self.0.as_ref().is_some_and(Running::has_written_home)
    }

    pub fn refused_hosts(&self) -> Vec<String> {
        self.0.as_ref().map(Running::refused_hosts).unwrap_or_default()
    }
}
