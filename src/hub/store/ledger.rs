//! The store as the core's ledger: sessions, messages and events.

use std::path::{Path, PathBuf};

use super::Label;
use super::{ReplyCursor, Store, json, number, parsed, signed};
use crate::api::wire::{Attachment, Entry, Event, MessageId, RunId, Seq, SessionId, SlashCommand, TurnResult, Usage};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::time::Time;
use crate::core::files::Files;
use crate::core::reply::{Nonce, Stated};
use crate::core::session::protocol::Piece;
use crate::core::session::{Accounts, Counter, Ledger, Message, Place, Session};

const EVENT_COUNTER: &str = "event";

impl Files for Store {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        super::files::real_path(path)
    }

    fn is_present(&self, path: &Path) -> bool {
        path.exists()
    }
}

impl Ledger for Store {
    fn next_id(&self, counter: Counter) -> Result<u64> {
        self.next(counter.word())
    }

    fn save_session(&self, session: &Session) -> Result<()> {
        self.run("INSERT OR REPLACE INTO sessions VALUES (?, ?)", (session.id, json(session)?))
    }

    fn save_rules(&self, session: &Session) -> Result<()> {
        self.run("INSERT OR REPLACE INTO rules VALUES (?, ?)", (session.id, json(&session.rules)?))
    }

    fn save_commands(&self, session: SessionId, commands: &[SlashCommand]) -> Result<()> {
        self.run("INSERT OR REPLACE INTO commands VALUES (?, ?)", (session, json(&commands)?))
    }

    fn remove_session(&self, id: SessionId) -> Result<()> {
        self.run("INSERT OR REPLACE INTO sessions VALUES (?, NULL)", [id])
    }

    fn save_accounts(&self, accounts: &Accounts) -> Result<()> {
        self.run("DELETE FROM accounts", [])?;
        for (name, account) in accounts {
            self.run("INSERT INTO accounts VALUES (?, ?)", (name, json(account)?))?;
        }
        Ok(())
    }

    fn add_usage(&self, session: &Session, lane: Option<&str>, at: Time, usage: &Usage) -> Result<()> {
        self.write_usage(session, lane, at, usage)
    }

    fn keep_label(&self, session: &Session, at: Time) -> Result<()> {
        self.run("INSERT OR REPLACE INTO usage_labels VALUES (?, ?)", (session.id, json(&Label::of(session, at))?))
    }

    fn add_message(&self, message: &Message, text: &str, key: Option<&str>) -> Result<()> {
        self.must_sync.set(true);
        let Message { id, session, place, priority, .. } = *message;
        let about = message.about.map(|about| about.message);
        let row = (id, session, place.word(), priority as u8, message.is_from_peer(), about, key, json(message)?);
        self.run("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, NULL, ?, ?)", row)?;
        self.run("INSERT INTO texts VALUES (?, ?)", (id, text))
    }

    fn save_message(&self, message: &Message) -> Result<()> {
        self.must_sync.set(true);

        let row = (message.place.word(), message.priority as u8, message.carrier, json(message)?, message.id);
        self.run("UPDATE messages SET place = ?, lane = ?, carrier = ?, body = ? WHERE id = ?", row)
    }

    fn find_message(&self, id: MessageId) -> Result<Option<Message>> {
        self.one_json("SELECT body FROM messages WHERE id = ?", [id])
    }

    fn message_with_key(&self, session: SessionId, key: &str) -> Result<Option<Message>> {
        self.one_json("SELECT body FROM messages WHERE session = ? AND key = ?", (session, key))
    }

    fn text(&self, id: MessageId) -> Result<String> {
        let text = self.one("SELECT text FROM texts WHERE message = ?", [id], |row| row.get(0))?;
        text.ok_or_else(|| Error::new(Code::StoreDamaged, format!("the text of {id} is missing")))
    }

    fn assignment(&self, lane: crate::api::wire::LaneId) -> Result<Option<String>> {
        self.one("SELECT text FROM assignments WHERE lane = ?", [lane], |row| row.get(0))
    }

    fn add_attachments(&self, id: MessageId, attachments: &[Attachment]) -> Result<()> {
        self.run("INSERT INTO attachments VALUES (?, ?)", (id, json(&attachments)?))
    }

    fn attachments(&self, message: &Message) -> Result<Vec<Attachment>> {
        if !message.has_attachments {
            return Ok(Vec::new());
        }
        let stored = self.one_json("SELECT body FROM attachments WHERE message = ?", [message.id])?;
        stored.ok_or_else(|| Error::new(Code::StoreDamaged, format!("the attachments of {} are missing", message.id)))
    }

    fn messages_in(&self, session: SessionId, place: Place) -> Result<Vec<Message>> {
        let sql = "SELECT body FROM messages WHERE session = ? AND place = ? ORDER BY lane, id";
        self.all_json(sql, (session, place.word()))
    }

    fn first_queued(&self, session: SessionId, skip_peers: bool) -> Result<Option<Message>> {
        let sql = "SELECT body FROM messages WHERE session = ? AND place = 'queued' AND NOT (from_peer AND ?)
                   ORDER BY lane, id LIMIT 1";
        self.one_json(sql, (session, skip_peers))
    }

    fn last_ended_task(&self, session: SessionId) -> Result<Option<Message>> {
        let sql = "SELECT body FROM messages WHERE session = ? AND place = 'ended' AND carrier IS NULL
                   AND body ->> '$.kind' = 'task' ORDER BY body ->> '$.result' DESC, id DESC LIMIT 1";
        self.one_json(sql, [session])
    }

    fn reports_about(&self, message: MessageId) -> Result<Vec<Message>> {
        self.all_json("SELECT body FROM messages WHERE about = ?", [message])
    }

    fn carried_by(&self, message: MessageId) -> Result<Vec<Message>> {
        self.all_json("SELECT body FROM messages WHERE carrier = ?", [message])
    }

    fn add_event(&self, session: SessionId, mut event: Event) -> Result<Seq> {
        event.seq = self.next(EVENT_COUNTER)?;
        if let Some(result) = &mut event.result {
            result.seq = Some(event.seq);
        }
        let row = (signed(event.seq), session, event.at.0, json(&event)?);
        self.run("INSERT INTO events VALUES (?, ?, ?, ?, 0)", row)?;
        Ok(event.seq)
    }

    fn result(&self, seq: Seq) -> Result<Option<TurnResult>> {
        let event: Option<Event> = self.one_json("SELECT body FROM events WHERE seq = ?", [signed(seq)])?;
        Ok(event.and_then(|event| event.result))
    }

    fn add_record(&self, session: SessionId, run: Option<RunId>, at: Time, piece: &Piece) -> Result<Seq> {
        self.append(session, run, at, piece)
    }

    fn reply(&self, session: SessionId, turn: Option<u64>, after: Seq) -> Result<String> {
        self.read_reply(session, turn, &mut ReplyCursor { after, mid_line: false }, usize::MAX)
    }

    fn next_record(&self, session: SessionId, after: Seq) -> Result<Option<(Seq, Entry)>> {
        let record = self.records(session, None, (after, Seq::MAX), 1)?.pop();
        Ok(record.map(|record| (record.seq, record.entry)))
    }

    fn before_last_records(&self, session: SessionId, count: usize) -> Result<Seq> {
        let sql = "SELECT seq FROM log WHERE session = ? AND NOT continues ORDER BY seq DESC LIMIT 1 OFFSET ?";
        self.one_number(sql, (session, signed(count as u64)))
    }

    fn open_signal(&self, session: &str, nonce: Nonce) -> Result<()> {
        self.signals.open(session, nonce).context("prepare the turn's signal file")
    }

    fn has_signal(&self, session: &str, nonce: Nonce) -> bool {
        self.signals.has_arrived(session, nonce)
    }

    fn claim_signal(&self, session: &str, nonce: Nonce) -> Option<Stated> {
        self.signals.claim(session, nonce)
    }
}

impl Store {
    /// Lists the messages in the order in which they would run.
    pub fn message_ids(&self, session: SessionId, place: Place) -> Result<Vec<MessageId>> {
        let sql = "SELECT id FROM messages WHERE session = ? AND place = ? ORDER BY lane, id";
        self.all(sql, (session, place.word()), |row| number(row, 0).map(MessageId))
    }

    pub fn last_event(&self) -> Result<Seq> {
        self.counter(EVENT_COUNTER)
    }

    pub fn events(&self, after: Seq, bytes: usize) -> Result<Vec<Event>> {
        let read = |row: &rusqlite::Row| Ok((parsed(row, 0)?, row.get_ref(0)?.as_str()?.len()));
        let page =
            self.page("SELECT body FROM events WHERE seq > ?", [signed(after)], bytes, read, |(_, size)| *size)?;
        Ok(page.into_iter().map(|(event, _)| event).collect())
    }
}
