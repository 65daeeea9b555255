//! What sessions have used. It is added up by day as it is written, so that a report reads few rows.

use std::collections::BTreeMap;
use std::time::Duration;

use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::{Store, number, parsed};
use crate::api::wire::{SessionId, Usage};
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::session::Session;

const DAY_MILLIS: i64 = 24 * 3600 * 1000;

/// A `--since` within this span is exact. An earlier one counts from the start of its day.
pub(super) const EXACT_SPAN: Duration = Duration::from_secs(8 * 24 * 3600);

/// Stands for a currency that the agent has left empty, since an empty one marks tokens.
const UNNAMED_CURRENCY: &str = "?";

/// Some tokens or some cost, of one session on one day.
pub struct Spent {
    /// The start of the day, in UTC.
    pub day: Time,
    pub session: SessionId,
    pub harness: String,
    pub usage: Usage,
}

/// What a report needs to know of a session.
#[derive(Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub tags: BTreeMap<String, String>,
}

impl Label {
    pub fn of(session: &Session, now: Time) -> Self {
        Self { name: session.name().into(), tags: session.live_tags(now) }
    }
}

impl Store {
    pub(super) fn write_usage(&self, session: &Session, lane: Option<&str>, at: Time, usage: &Usage) -> Result<()> {
        if let Some(lane) = lane {
            self.run("INSERT OR IGNORE INTO usage_lanes VALUES (?, ?)", (session.id, lane))?;
        }
        let currency = usage.currency.as_deref().filter(|name| !name.is_empty()).unwrap_or(UNNAMED_CURRENCY);
        for (currency, amount) in [("", usage.tokens.map(|tokens| tokens as f64)), (currency, usage.cost)] {
            let Some(amount) = amount else { continue };
            for (table, when) in [("usage_days", at.0 / DAY_MILLIS), ("usage_moments", at.0)] {
                let sql = format!(
                    "INSERT INTO {table} VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount"
                );
                self.run(&sql, (when, session.id, &session.spec.harness, currency, amount))?;
            }
        }
        Ok(())
    }

    pub fn labels_of_removed_sessions(&self) -> Result<BTreeMap<SessionId, Label>> {
        let read = |row: &Row| Ok((SessionId(number(row, 0)?), parsed(row, 1)?));
        Ok(self.all("SELECT session, body FROM usage_labels", [], read)?.into_iter().collect())
    }

    /// The name of the lane that has paid for each session, where one has.
    pub fn paying_lanes(&self) -> Result<BTreeMap<SessionId, String>> {
        let read = |row: &Row| Ok((SessionId(number(row, 0)?), row.get(1)?));
        Ok(self.all("SELECT session, lane FROM usage_lanes", [], read)?.into_iter().collect())
    }

    /// The latest comes first.
    pub(super) fn moments_of_lanes(&self, since: Time) -> Result<Vec<(Time, Usage)>> {
        let sql = "SELECT at, session, harness, currency, amount FROM usage_moments JOIN usage_lanes USING (session)
                   WHERE at > ? ORDER BY at DESC";
        self.all(sql, [since.0], |row| Ok((Time(row.get(0)?), usage_in(row)?)))
    }

    pub fn spent_since(&self, since: Time, now: Time) -> Result<Vec<Spent>> {
        let days = "SELECT day, session, harness, currency, amount FROM usage_days WHERE day >= ?";
        let first_day = since.0 / DAY_MILLIS;
        if since < now - EXACT_SPAN {
            return self.all(days, [first_day], spent);
        }
        let rest_of_first_day = "SELECT ?1, session, harness, currency, sum(amount) FROM usage_moments
                                 WHERE at >= ?2 AND at < ?3 GROUP BY session, harness, currency";
        let mut found = self.all(rest_of_first_day, [first_day, since.0, (first_day + 1) * DAY_MILLIS], spent)?;
        found.extend(self.all(days, [first_day + 1], spent)?);
        Ok(found)
    }
}

fn spent(row: &Row) -> rusqlite::Result<Spent> {
    let day = Time(row.get::<_, i64>(0)? * DAY_MILLIS);
    Ok(Spent { day, session: SessionId(number(row, 1)?), harness: row.get(2)?, usage: usage_in(row)? })
}

fn usage_in(row: &Row) -> rusqlite::Result<Usage> {
    let (currency, amount): (String, f64) = (row.get(3)?, row.get(4)?);
    Ok(if currency.is_empty() {
        Usage { tokens: Some(amount as u64), ..Usage::default() }
    } else {
        Usage { tokens: None, cost: Some(amount), currency: Some(currency) }
    })
}
