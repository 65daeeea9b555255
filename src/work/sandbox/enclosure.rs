//! The record that a worktree or a snapshot is a confined agent's. It lies outside that folder, where no agent reaches.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::plan::Terms;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::{Home, LINK_TO_CHECKOUT};
use crate::config::Project;
use crate::work::{read_json, remove_all, write_json};

/// This file has the set-up, if the agent needs more of it than the folder keeps.
const LASTING_SET_UP: &str = "set-up";
const ID: &str = "id";
const TERMS: &str = "terms.json";

pub struct Enclosure {
    /// The top of the enclosed folder.
    pub folder: PathBuf,
    /// It holds the terms, the agents' own folders, and the scratch folders of the sandboxes that are running.
    pub(super) record: PathBuf,
}

impl Enclosure {
    /// The enclosure that has this real path in it.
    pub fn around(path: &Path) -> Option<Self> {
        Home::enclosure_around(path).map(|(folder, record)| Self { folder: folder.into(), record })
    }

    /// It tells this enclosure from an earlier or a later one at the same path.
    pub fn id(&self) -> Option<u32> {
        read_json(&self.record.join(ID))
    }

    /// Call it once the folder is made, and before any confined command runs there.
    pub fn create(folder: &Path, terms: &Terms) -> Result<()> {
        let record = Home::enclosure_of(folder).ok_or(io::Error::from(io::ErrorKind::InvalidInput));
        let id = getrandom::u32().context("get random bytes")?;
        let write = |record: PathBuf| {
            remove_all(&record)?;
            fs::create_dir_all(&record)?;
            Project::around(&terms.source.top())
                .iter()
                .try_for_each(|project| symlink(&project.0, record.join(LINK_TO_CHECKOUT)))?;
            fs::write(record.join(ID), id.to_string())?;
            write_json(&record.join(TERMS), terms)
        };
        record.and_then(write).context(format_args!("confine {}", folder.display()))
    }

    /// Call it once the folder is gone.
    pub fn erase(folder: &Path) -> io::Result<()> {
        Home::enclosure_of(folder).map_or(Ok(()), |record| remove_all(&record))
    }

    pub fn terms(&self) -> Result<Terms> {
        let lost = || format!("the record of the sandbox of {} is damaged", self.folder.display());
        read_json(&self.record.join(TERMS)).ok_or_else(|| Error::new(Code::SandboxUnavailable, lost()))
    }

    /// Servers and the home end with their sandbox. So a set-up that leaves anything there is run again before each agent.
    pub fn note_lasting_set_up(&self, command: Option<&str>) -> Result<()> {
        write_json(&self.record.join(LASTING_SET_UP), &command).context("note the set-up")
    }

    pub(super) fn lasting_set_up(&self) -> Option<String> {
        read_json(&self.record.join(LASTING_SET_UP))?
    }
}
