//! Reading back the stored sessions and accounts, and purging a removed session.

use std::rc::Rc;

use rusqlite::types::ValueRef;

use super::{Store, erasing, number, parsed};
use crate::api::wire::{SessionId, SlashCommand};
use crate::base::error::Result;
use crate::core::session::{Accounts, Session};

impl Store {
    pub fn sessions(&self) -> Result<Vec<Rc<Session>>> {
        let sql = "SELECT sessions.body, rules.body FROM sessions LEFT JOIN rules ON rules.session = sessions.id
                   WHERE sessions.body IS NOT NULL";
        self.all(sql, [], |row| {
            let mut session: Session = parsed(row, 0)?;
            if row.get_ref(1)? != ValueRef::Null {
                session.rules = parsed(row, 1)?;
            }
            Ok(Rc::new(session))
        })
    }

    pub fn accounts(&self) -> Result<Accounts> {
        let accounts = self.all("SELECT name, body FROM accounts", [], |row| Ok((row.get(0)?, parsed(row, 1)?)))?;
        Ok(accounts.into_iter().collect())
    }

    pub fn removed_sessions(&self) -> Result<Vec<SessionId>> {
        self.all("SELECT id FROM sessions WHERE body IS NULL", [], |row| number(row, 0).map(SessionId))
    }

    pub fn purge_session(&self, id: SessionId) -> Result<()> {
        self.delete_records(id, i64::MAX)?;
        let statements = [
            "DELETE FROM attachments WHERE message IN (SELECT id FROM messages WHERE session = ?)",
            "DELETE FROM texts WHERE message IN (SELECT id FROM messages WHERE session = ?)",
            "DELETE FROM messages WHERE session = ?",
            "DELETE FROM rules WHERE session = ?",
            "DELETE FROM commands WHERE session = ?",
            "DELETE FROM receipts WHERE key IN (SELECT key FROM quoting_receipts WHERE session = ?)",
            "DELETE FROM quoting_receipts WHERE session = ?",
            "DELETE FROM sessions WHERE id = ?",
        ];
        for sql in statements {
            self.run(sql, [id])?;
        }
        self.count_up(erasing::PURGES)
    }

    pub fn commands(&self, session: SessionId) -> Result<Vec<SlashCommand>> {
        Ok(self.one_json("SELECT body FROM commands WHERE session = ?", [session])?.unwrap_or_default())
    }
}
