//! Accounts, and the pause that a usage limit puts on all the sessions of one.
//!
//! A pause has two parts. Until its time has come, work waits. Then one session goes first, and the others follow when
//! that one's turn shows that the limit has lifted, so that a limit which still holds costs only one request.
//!
//! A limit may be one model's. Each model of an account is then an account of its own, and a session waits for both.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::protocol::Resets;
use super::{Core, Session, Step};
use crate::api::wire::{Entry, SessionId};
use crate::base::time::Time;

/// A reset that is further off than this is taken to be misread.
const FURTHEST_RESET: Duration = Duration::from_secs(8 * 24 * 3600);

/// Without a reset to go by, the pause doubles with each limit in a row, within these bounds.
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

/// How long the other sessions wait for the one that goes first.
const FIRST_TRY_TIME: Duration = Duration::from_secs(60);

/// Some agents pass a limit on as words just before their error, so words end a pause only after this long.
const WORDS_GRACE: Duration = Duration::from_secs(2);

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub pause: Option<Pause>,
    /// How many limits with no known reset have come since the model last answered.
    pub retries: u32,
    pub window: Option<Window>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub until: Time,
    /// The sessions whose present turn began during this pause, and so can show that it is over.
    pub trying: Vec<SessionId>,
    /// When it ends for all, unless one of those meets the limit first.
    pub ends_at: Option<Time>,
}

/// The latest reading of the plan's window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub percent_left: f64,
    pub expires: Time,
}

impl Session {
    pub fn account(&self) -> &str {
        let harness = &self.spec.harness;
        let own = harness.strip_suffix(crate::api::review_box::HARNESS_SUFFIX).unwrap_or(harness);
        self.harness.limits.account.as_deref().unwrap_or(own)
    }

    /// Two names of one model are two accounts, and each then meets the limit once.
    fn account_of_model(&self) -> String {
        let offered = self.offers.iter().find(|offer| offer.key == "model").map(|offer| &offer.current);
        let model = self.settings.options.get("model").or(offered).map_or("default", String::as_str);
        format!("{}:{model}", self.account())
    }

    fn accounts(&self) -> [String; 2] {
        [self.account().into(), self.account_of_model()]
    }

    fn account_for(&self, resets: Resets) -> String {
        if matches!(resets, Resets::ForModelAt(_)) { self.account_of_model() } else { self.account().into() }
    }
}

impl Core {
    /// Those of the session's accounts that are paused, or whose window has been read.
    pub(super) fn accounts_of(&self, session: &Session) -> impl Iterator<Item = (&String, &Account)> {
        let names = if self.accounts.is_empty() { None } else { Some(session.accounts()) };
        names.into_iter().flatten().filter_map(|name| self.accounts.get_key_value(&name))
    }

    /// The pause that ends last, with its account's name.
    pub(super) fn pause_of(&self, session: &Session) -> Option<(&String, &Pause)> {
        let pauses = self.accounts_of(session).filter_map(|(name, account)| Some((name, account.pause.as_ref()?)));
        pauses.max_by_key(|(_, pause)| pause.until)
    }

    /// When the account's pause ends, if that is still to come.
    pub(super) fn paused_until(&self, account: &str, now: Time) -> Option<Time> {
        let until = self.accounts.get(account)?.pause.as_ref()?.until;
        if until > now { Some(until) } else { None }
    }
}

impl Step<'_> {
    /// Changes each account of this session that has something to change.
    fn change_accounts(&mut self, id: SessionId, change: impl Fn(&mut Account)) {
        let names: Vec<_> = self.core.accounts_of(self.get(id)).map(|(name, _)| name.clone()).collect();
        for name in names {
            self.change_account(name, &change);
        }
    }

    /// The sessions that may be affected are advanced.
    fn change_account(&mut self, name: String, change: impl FnOnce(&mut Account)) {
        let before = self.core.accounts.get(&name).cloned().unwrap_or_default();
        let mut account = before.clone();
        change(&mut account);
        if account == before {
            return;
        }
        let is_affected = |session: &&Session| {
            (session.waiting.is_some() || session.turn().is_some()) && session.accounts().contains(&name)
        };
        let affected: Vec<_> = self.core.sessions().filter(is_affected).map(|session| session.id).collect();
        for session in affected {
            self.touch(session);
        }
        if account == Account::default() {
            self.edit_accounts().remove(&name);
        } else {
            self.edit_accounts().insert(name, account);
        }
    }

    /// The session has met a limit that will reset. Gives when the pause ends, and whether that is news.
    pub(super) fn pause_account(&mut self, id: SessionId, resets: Resets) -> (Time, bool) {
        let now = self.now;
        let session = self.get(id);
        let settings = &session.harness.limits;
        let name = session.account_for(resets);
        let known = self.core.paused_until(&name, now);
        let retries = self.core.accounts.get(&name).map_or(0, |account| account.retries);
        let (until, retries) = match (self.plausible_reset(resets), known) {
            (Some(reset), _) => (reset + settings.margin, retries),
            // Several turns that were running at once have met the same limit.
            (None, Some(until)) => (until, retries),
            (None, None) => (now + retry_pause(settings.retry, retries), retries.saturating_add(1)),
        };
        self.change_account(name, |account| {
            account.retries = retries;
            account.pause = Some(Pause { until, trying: Vec::new(), ends_at: None });
        });
        (until, known != Some(until))
    }

    fn plausible_reset(&self, resets: Resets) -> Option<Time> {
        match resets {
            Resets::At(at) | Resets::ForModelAt(at) if at > self.now && at <= self.now + FURTHEST_RESET => Some(at),
            Resets::At(_) | Resets::ForModelAt(_) | Resets::Unknown | Resets::Never => None,
        }
    }

    /// For `resume`. One session still goes first.
    pub(super) fn cut_pause_short(&mut self, id: SessionId) {
        let now = self.now;
        self.change_accounts(id, |account| {
            if let Some(pause) = &mut account.pause {
                pause.until = pause.until.min(now);
            }
        });
    }

    /// The session has been given a prompt for its model.
    pub(super) fn begin_try(&mut self, id: SessionId) {
        let now = self.now;
        self.change_accounts(id, |account| {
            let Some(pause) = &mut account.pause else { return };
            pause.trying.push(id);
            if pause.until <= now {
                pause.ends_at.get_or_insert(now + FIRST_TRY_TIME);
            }
        });
    }

    fn is_trying(&self, id: SessionId) -> bool {
        self.core.pause_of(self.get(id)).is_some_and(|(_, pause)| pause.trying.contains(&id))
    }

    /// Looks for proof that the limit has lifted in a record of the session's running turn.
    pub(super) fn watch_try(&mut self, id: SessionId, entry: &Entry) {
        if !self.is_trying(id) {
            return;
        }
        match entry {
            Entry::Thought { .. } | Entry::Subagent { .. } | Entry::Tool(_) | Entry::Shell(_) | Entry::Plan { .. } => {
                self.model_answered(id)
            }
            Entry::Reply { .. } => {
                let soon = self.now + WORDS_GRACE;
                self.change_accounts(id, |account| {
                    if let Some(pause) = &mut account.pause {
                        pause.ends_at = Some(pause.ends_at.map_or(soon, |at| at.min(soon)));
                    }
                });
            }
            _ => {}
        }
    }

    /// A turn that began before the pause says nothing about it.
    pub(super) fn model_answered(&mut self, id: SessionId) {
        self.change_accounts(id, |account| {
            if account.pause.as_ref().is_none_or(|pause| pause.trying.contains(&id)) {
                account.pause = None;
                account.retries = 0;
            }
        });
    }

    /// The session's turn has ended without showing anything about the limit, so another may go first.
    pub(super) fn end_try(&mut self, id: SessionId) {
        self.change_accounts(id, |account| {
            let Some(pause) = &mut account.pause else { return };
            pause.trying.retain(|other| *other != id);
            if pause.trying.is_empty() {
                pause.ends_at = None;
            }
        });
    }

    pub(super) fn end_pause_when_due(&mut self, id: SessionId) {
        let ending = |(name, account): (&String, &Account)| Some((name.clone(), account.pause.as_ref()?.ends_at?));
        let endings: Vec<_> = self.core.accounts_of(self.get(id)).filter_map(ending).collect();
        for (name, at) in endings {
            if self.is_due(id, at) {
                self.change_account(name, |account| account.pause = None);
            }
        }
    }

    pub(super) fn read_window(&mut self, id: SessionId, fraction_used: f64, resets: Resets) {
        let expires = self.plausible_reset(resets).unwrap_or(self.now + self.get(id).harness.limits.retry);
        // Rounding keeps a reading of 0.8 from leaving a hair under 20 percent.
        let percent_left = ((1.0 - fraction_used).clamp(0.0, 1.0) * 1e6).round() / 1e4;
        self.change_account(self.get(id).account_for(resets), |account| {
            account.window = Some(Window { percent_left, expires })
        });
    }

    pub(super) fn forget_window(&mut self, id: SessionId) {
        self.change_accounts(id, |account| account.window = None);
    }
}

fn retry_pause(first: Duration, retries: u32) -> Duration {
    let first = first.max(SHORTEST_RETRY);
    first.saturating_mul(1 << retries.min(20)).min(LONGEST_RETRY.max(first))
}
