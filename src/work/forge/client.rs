//! One repository on a forge, and what is remembered of it between calls.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::dialect::{BranchRules, Dialect};
use super::gitea::Gitea;
use super::github::GitHub;
use super::http::Http;
use crate::base::error::{Code, Result};
use crate::config::{Forge, ForgeKind};
use crate::core::forge::answers::{RepositoryAnswer, User};
use crate::core::forge::{Issue, Pull, Repository};

/// Who may write, and the rules of a branch, are read again after this many polls.
const POLLS_TO_REMEMBER: u32 = 10;

pub struct Client {
    pub http: Http,
    pub dialect: &'static dyn Dialect,
    pub settings: RepositoryAnswer,
    /// The token's user. An app's token has none.
    pub login: Option<String>,
    pub memory: Memory,
    writers: BTreeMap<String, bool>,
    rules: BTreeMap<String, BranchRules>,
    forgets_every: Duration,
    last_forgot: Instant,
}

#[derive(Default)]
pub struct Memory {
    pub pulls: BTreeMap<u64, Stamped<Pull>>,
    pub issues: BTreeMap<u64, Stamped<Issue>>,
    /// The log of each failed run, by its commit, its link and its description.
    pub logs: BTreeMap<[String; 3], Option<String>>,
    /// The id of each comment that has been posted, by its marker.
    pub comments: BTreeMap<String, u64>,
}

/// What was read under a stamp. It is read a second time, since a forge's lists may lag behind its stamps.
pub struct Stamped<T> {
    pub value: T,
    pub stamp: Option<String>,
    pub is_confirmed: bool,
}

impl Client {
    pub fn open(repository: &Repository, forge: &Forge, token: String) -> Result<Self> {
        let mut http = Http::new(repository.clone(), token, forge.poll.0);
        let login = match http.get::<User>("/user") {
            Err(error) if error.code == Code::ForgeRefused && repository.kind == ForgeKind::GitHub => None,
            user => Some(user?.login),
        };
        let settings: RepositoryAnswer = http.get("")?;
        // A repository that has been renamed still answers a GET under its old name, but nothing else.
        if settings.full_name.contains('/') {
            http.repository.path.clone_from(&settings.full_name);
        }
        Ok(Self {
            http,
            dialect: if repository.kind == ForgeKind::GitHub { &GitHub } else { &Gitea },
            settings,
            login,
            memory: Memory::default(),
            writers: BTreeMap::new(),
            rules: BTreeMap::new(),
            forgets_every: forge.poll.0.saturating_mul(POLLS_TO_REMEMBER),
            last_forgot: Instant::now(),
        })
    }

    pub fn forget_what_is_old(&mut self) {
        if self.last_forgot.elapsed() > self.forgets_every {
            (self.writers, self.rules, self.last_forgot) = (BTreeMap::new(), BTreeMap::new(), Instant::now());
        }
    }

    /// Anyone can copy a marker, so one counts only in the token's own words.
    pub fn is_own(&self, user: &User) -> bool {
        self.login.as_ref().map_or(user.kind == "Bot", |login| *login == user.login)
    }

    pub fn is_writer(&mut self, login: &str) -> Result<bool> {
        if let Some(known) = self.writers.get(login) {
            return Ok(*known);
        }
        let is_writer = !login.is_empty() && self.dialect.is_writer(&mut self.http, login)?;
        self.writers.insert(login.into(), is_writer);
        Ok(is_writer)
    }

    /// Leaves out what anyone else has written.
    pub fn of_writers<T>(&mut self, all: impl IntoIterator<Item = T>, author: fn(&T) -> &User) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        for one in all {
            if self.is_writer(&author(&one).login)? {
                kept.push(one);
            }
        }
        Ok(kept)
    }

    pub fn rules(&mut self, branch: &str) -> Result<BranchRules> {
        if !self.rules.contains_key(branch) {
            self.rules.insert(branch.into(), self.dialect.rules(&mut self.http, branch)?);
        }
        Ok(self.rules[branch].clone())
    }
}
