//! Accounts, and the pause that a usage limit puts on all the sessions of one.
//!
//! A pause has two parts. Until its time has come, work waits. Then one session goes first, and the others follow when
//! that one's turn shows that the limit has lifted, so that a limit which still holds costs only one request.
//!
//! A limit may be one model's. Each model of an account is then an account of its own, and a session waits for both.

use std::time::Duration;

use super::{Account, Pause, Window};
use crate::api::wire::{Entry, SessionId};
use crate::base::time::Time;
use crate::core::session::protocol::Resets;
use crate::core::session::{Core, Session, Step};

/// A reset that is further off than this is taken to be misread.
const FURTHEST_RESET: Duration = Duration::from_secs(8 * 24 * 3600);

/// Without a reset to go by, the pause doubles with each limit in a row, within these bounds.
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

/// How long the other sessions wait for the one that goes first.
const FIRST_TRY_TIME: Duration = Duration::from_secs(60);

/// Some agents pass a limit on as words just before their error, so words end a pause only after this long.
const WORDS_GRACE: Duration = Duration::from_secs(2);

impl Session {
    pub fn account(&self) -> &str {
        let harness = &self.spec.harness;
        let own = harness.strip_suffix(crate::api::review_box::HARNESS_SUFFIX).unwrap_or(harness);
        self.settings.harness.limits.account.as_deref().unwrap_or(own)
    }

    /// A model that goes by two names counts as two accounts, and each is paused only when it has met the limit itself.
    fn account_of_model(&self) -> String {
        let offered = self.settings.offers.iter().find(|offer| offer.key == "model").map(|offer| &offer.current);
        let model = self.settings.confirmed.options.get("model").or(offered).map_or("default", String::as_str);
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
    pub fn accounts_of(&self, session: &Session) -> impl Iterator<Item = (&String, &Account)> {
        let names = if self.accounts.is_empty() { None } else { Some(session.accounts()) };
        names.into_iter().flatten().filter_map(|name| self.accounts.get_key_value(&name))
    }

    /// The pause that ends last, with its account's name.
    pub fn pause_of(&self, session: &Session) -> Option<(&String, &Pause)> {
        let pauses = self.accounts_of(session).filter_map(|(name, account)| Some((name, account.pause.as_ref()?)));
        pauses.max_by_key(|(_, pause)| pause.until)
    }

    /// When the account's pause ends, if that is still to come.
    pub fn paused_until(&self, account: &str, now: Time) -> Option<Time> {
        let until = self.accounts.get(account)?.pause.as_ref()?.until;
        if until > now { Some(until) } else { None }
    }
}

/// Changes each account of this session that has something to change.
fn change_accounts(step: &mut Step, id: SessionId, change: impl Fn(&mut Account)) {
    let names: Vec<_> = step.core.accounts_of(step.get(id)).map(|(name, _)| name.clone()).collect();
    for name in names {
        change_account(step, name, &change);
    }
}

fn change_pauses(step: &mut Step, id: SessionId, change: impl Fn(&mut Pause)) {
    change_accounts(step, id, |account| account.pause.iter_mut().for_each(&change));
}

/// The sessions that may be affected are advanced.
fn change_account(step: &mut Step, name: String, change: impl FnOnce(&mut Account)) {
    let before = step.core.accounts.get(&name).cloned().unwrap_or_default();
    let mut account = before.clone();
    change(&mut account);
    if account == before {
        return;
    }
    let may_care = |session: &Session| session.waiting.is_some() || session.turn().is_some();
    step.tick(&step.core.ids_where(|session| may_care(session) && session.accounts().contains(&name)));
    if account == Account::default() {
        step.edit_accounts().remove(&name);
    } else {
        step.edit_accounts().insert(name, account);
    }
}

/// The session has met a limit that will reset, or an outage. Gives when the pause ends, and whether that is news.
pub(super) fn pause(step: &mut Step, id: SessionId, resets: Resets, is_outage: bool) -> (Time, bool) {
    let now = step.now;
    let session = step.get(id);
    let settings = &session.settings.harness.limits;
    let name = session.account_for(resets);
    let known = step.core.paused_until(&name, now);
    let retries = step.core.accounts.get(&name).map_or(0, |account| account.retries);
    let (until, retries) = match (plausible_reset(step, resets), known) {
        (Some(reset), _) => (reset + settings.margin, retries),
        // Several turns that were running at once have met the same limit.
        (None, Some(until)) => (until, retries),
        (None, None) => (now + retry_pause(settings.retry, retries), retries.saturating_add(1)),
    };
    change_account(step, name, |account| {
        account.retries = retries;
        account.pause = Some(Pause { until, trying: Vec::new(), ends_at: None, is_outage });
    });
    (until, known != Some(until))
}

fn plausible_reset(step: &Step, resets: Resets) -> Option<Time> {
    match resets {
        Resets::At(at) | Resets::ForModelAt(at) if at > step.now && at <= step.now + FURTHEST_RESET => Some(at),
        Resets::At(_) | Resets::ForModelAt(_) | Resets::Unknown | Resets::Never => None,
    }
}

/// For `resume`. One session still goes first.
pub fn cut_pause_short(step: &mut Step, id: SessionId) {
    let now = step.now;
    change_pauses(step, id, |pause| pause.until = pause.until.min(now));
}

/// The session has been given a prompt for its model.
pub fn begin_try(step: &mut Step, id: SessionId) {
    let now = step.now;
    change_pauses(step, id, |pause| {
        pause.trying.push(id);
        if pause.until <= now {
            pause.ends_at.get_or_insert(now + FIRST_TRY_TIME);
        }
    });
}

fn is_trying(step: &Step, id: SessionId) -> bool {
    step.core.pause_of(step.get(id)).is_some_and(|(_, pause)| pause.trying.contains(&id))
}

/// Looks for proof that the limit has lifted in a record of the session's running turn.
pub fn watch_try(step: &mut Step, id: SessionId, entry: &Entry) {
    if !is_trying(step, id) {
        return;
    }
    match entry {
        Entry::Thought { .. } | Entry::Subagent { .. } | Entry::Tool(_) | Entry::Shell(_) | Entry::Plan { .. } => {
            model_answered(step, id)
        }
        Entry::Reply { .. } => {
            let soon = step.now + WORDS_GRACE;
            change_pauses(step, id, |pause| pause.ends_at = Some(pause.ends_at.map_or(soon, |at| at.min(soon))));
        }
        _ => {}
    }
}

/// Ends the pause, unless the session's turn began before it. Such a turn does not show that the limit has lifted.
pub fn model_answered(step: &mut Step, id: SessionId) {
    change_accounts(step, id, |account| {
        if account.pause.as_ref().is_none_or(|pause| pause.trying.contains(&id)) {
            account.pause = None;
            account.retries = 0;
        }
    });
}

/// The session's turn has ended without showing anything about the limit, so another may go first.
pub fn end_try(step: &mut Step, id: SessionId) {
    change_pauses(step, id, |pause| {
        pause.trying.retain(|other| *other != id);
        if pause.trying.is_empty() {
            pause.ends_at = None;
        }
    });
}

pub fn end_pause_when_due(step: &mut Step, id: SessionId) {
    let ending = |(name, account): (&String, &Account)| Some((name.clone(), account.pause.as_ref()?.ends_at?));
    let endings: Vec<_> = step.core.accounts_of(step.get(id)).filter_map(ending).collect();
    for (name, at) in endings {
        if step.is_due(id, at) {
            change_account(step, name, |account| account.pause = None);
        }
    }
}

pub fn read_window(step: &mut Step, id: SessionId, fraction_used: f64, resets: Resets) {
    let expires = plausible_reset(step, resets).unwrap_or(step.now + step.get(id).settings.harness.limits.retry);
    // Rounding keeps a reading of 0.8 from leaving a hair under 20 percent.
    let percent_left = ((1.0 - fraction_used).clamp(0.0, 1.0) * 1e6).round() / 1e4;
    change_account(step, step.get(id).account_for(resets), |account| {
        account.window = Some(Window { percent_left, expires })
    });
}

pub fn forget_window(step: &mut Step, id: SessionId) {
    change_accounts(step, id, |account| account.window = None);
}

fn retry_pause(first: Duration, retries: u32) -> Duration {
    let first = first.max(SHORTEST_RETRY);
    first.saturating_mul(1 << retries.min(20)).min(LONGEST_RETRY.max(first))
}
