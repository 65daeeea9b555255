//! A repository's `.lanemux.toml`. It can run commands, so all but its deny rules wait until the person has trusted it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::{Spanned, Table, Value};

use super::built_in::harness_tables;
use super::harnesses::overlay;
use super::reading::{deserialize, invalid, mistake_at, read_source};
use super::sandbox::SandboxSettings;
use super::user_file::check_servers;
use super::{Config, Profile};
use crate::api::wire::{LaneDefaults, McpServer, Rule};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::{Home, LINK_TO_CHECKOUT};
use crate::base::platform;

pub const PROJECT_FILE: &str = ".lanemux.toml";

/// The keys that the file may have.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectSettings {
    default_harness: Option<Spanned<String>>,
    rules: ProjectRules,
    lane: Option<LaneDefaults>,
    sandbox: Option<SandboxSettings>,
    harness: BTreeMap<Spanned<String>, Profile>,
    mcp: BTreeMap<Spanned<String>, McpServer>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectRules {
    allow: Option<Vec<Rule>>,
    deny: Vec<Rule>,
}

/// The top folder of one of the person's checkouts.
#[derive(Clone, Debug, PartialEq)]
pub struct Project(pub PathBuf);

impl Project {
    /// The checkout around a directory. An agent writes the files of its worktree or snapshot, so for one of those this
    /// is the repository's main checkout.
    pub fn around(directory: &Path) -> Option<Self> {
        let real = directory.canonicalize().ok()?;
        // No file or link of a confined agent's is believed.
        if let Some((_, record)) = Home::enclosure_around(directory).or_else(|| Home::enclosure_around(&real)) {
            return record.join(LINK_TO_CHECKOUT).read_link().ok().map(Self);
        }
        let directory = real;
        if let Some(worktree) = directory.ancestors().find(|above| Home::is_worktree_of_any(above)) {
            return main_checkout(worktree).map(Self);
        }
        directory.ancestors().find(|above| above.join(".git").exists()).map(|top| Self(top.into()))
    }

    pub fn file(&self) -> PathBuf {
        self.0.join(PROJECT_FILE)
    }

    /// Where the content that the person trusted is kept.
    fn trusted_copy(&self, home: &Home) -> PathBuf {
        let digest = Sha256::digest(self.0.as_os_str().as_bytes());
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        home.trusted().join(name + ".toml")
    }

    /// Checks the file, remembers its content, and gives that.
    pub fn trust(&self, home: &Home) -> Result<String> {
        let file = self.file();
        let Some(source) = read_source(&file)? else {
            return Err(Error::usage(format!("there is no {}", file.display())));
        };
        Config::load(&home.config)?.add_trusted(&source, &file)?;
        home.create()?;
        let keep = |()| platform::replace_file(&self.trusted_copy(home), source.as_bytes());
        fs::create_dir_all(home.trusted()).and_then(keep).context(format_args!("remember {}", file.display()))?;
        Ok(source)
    }

    /// Says whether it was trusted.
    pub fn distrust(&self, home: &Home) -> Result<bool> {
        let copy = self.trusted_copy(home);
        if !copy.exists() {
            return Ok(false);
        }
        fs::remove_file(&copy).context(format_args!("remove {}", copy.display()))?;
        Ok(true)
    }
}

/// A linked worktree's `.git` is a file that names `REPOSITORY/.git/worktrees/NAME`, and a private clone borrows from
/// `REPOSITORY/.git/objects`.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let (part, depth) = match fs::read_to_string(worktree.join(".git")) {
        Ok(link) => (link.strip_prefix("gitdir: ")?.to_owned(), 2),
        Err(_) => (fs::read_to_string(worktree.join(".git/objects/info/alternates")).ok()?, 1),
    };
    let part = worktree.join(part.trim_end()).canonicalize().ok()?;
    let repository = part.ancestors().nth(depth)?;
    if repository.ends_with(".git") { repository.parent().map(Path::to_owned) } else { None }
}

impl Config {
    /// `config.toml`, with the project's settings over it.
    pub fn for_project(home: &Home, project: Option<&Project>) -> Result<Self> {
        let mut config = Self::load(&home.config)?;
        if let Some(project) = project {
            config.add_project(home, project)?;
        }
        Ok(config)
    }

    pub fn add_project(&mut self, home: &Home, project: &Project) -> Result<()> {
        let file = project.file();
        let present = read_source(&file)?;
        let trusted = read_source(&project.trusted_copy(home))?;
        let trusted_lane = trusted.as_ref().map(|source| self.add_trusted(source, &file)).transpose()?;
        if present == trusted {
            return Ok(());
        }
        let warning = |what: &str| Some(format!("warning: {} {what}", file.display()));
        let Some(source) = present else {
            self.warning = warning("is gone, and what was trusted stays in force; `lanemux trust --revoke` ends that");
            return Ok(());
        };
        let settings: ProjectSettings = deserialize(&source, &file)?;
        let needs_trust = settings.default_harness.is_some()
            || settings.rules.allow.is_some()
            || settings.lane.is_some()
            || settings.sandbox.is_some()
            || !settings.mcp.is_empty()
            || !settings.harness.is_empty();
        if settings.lane.is_some_and(|lane| lane != trusted_lane.unwrap_or_default()) {
            self.untrusted_lane_settings = Some(file.clone());
        }
        self.rules.deny.extend(settings.rules.deny);
        if trusted.is_some() {
            self.warning =
                warning("has changed, and what was trusted stays in force; read it, then run `lanemux trust`");
        } else if needs_trust {
            self.warning = warning("is not trusted, so only its deny rules apply; read it, then run `lanemux trust`");
        }
        Ok(())
    }

    /// Fails if the project has `[lane]` settings that are not trusted, since a lane would land without their gates.
    pub fn require_lane_settings_trusted(&self) -> Result<()> {
        let Some(file) = &self.untrusted_lane_settings else { return Ok(()) };
        Err(Error::new(Code::ConfigUntrusted, format!("{} has [lane] settings that are not trusted", file.display()))
            .hint("read it, then run `lanemux trust`"))
    }

    /// Applies all of a project's settings, and gives its own `[lane]` table.
    pub fn add_trusted(&mut self, source: &str, file: &Path) -> Result<LaneDefaults> {
        let settings: ProjectSettings = deserialize(source, file)?;
        self.rules.deny.extend(settings.rules.deny);
        if let Some(allow) = settings.rules.allow {
            self.rules.allow = allow;
        }
        let lane = settings.lane.unwrap_or_default();
        self.lane = lane.clone().over(self.lane.clone());
        self.sandbox.add(settings.sandbox.unwrap_or_default());
        check_servers(&settings.mcp, source, file)?;
        self.mcp.extend(settings.mcp);
        let tables = harness_tables(source).map_err(|error| invalid(error.message()))?;
        for (name, table) in tables {
            if let Value::Table(own) = self.tables.entry(name).or_insert_with(|| Table::new().into())
                && let Value::Table(table) = table
            {
                overlay(own, &table);
            }
        }
        for name in settings.harness.keys().chain(&settings.default_harness) {
            self.fallbacks(name.get_ref()).map_err(mistake_at(name, source, file))?;
        }
        self.default_harness = settings.default_harness.or(self.default_harness.take());
        Ok(lane)
    }
}
