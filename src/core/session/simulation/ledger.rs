//! A ledger in memory, which can be told to fail. The real store would allow a few percent as many steps. The test in
//! `store/tests.rs` requires the two to give the same answers.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::api::wire::{
    Attachment, Entry, Event, MessageId, RunId, Seq, SessionId, SlashCommand, TurnResult, Usage, Verdict,
};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::files::Files;
use crate::core::reply::{Nonce, Stated};
use crate::core::session::protocol::Piece;
use crate::core::session::{Accounts, Counter, Kind, Ledger, Message, Place, Session};

/// What a transaction covers. Rows are shared, so that a copy to roll back to is cheap.
#[derive(Clone, Default)]
pub struct Tables {
    counters: [u64; 4],
    pub sessions: BTreeMap<SessionId, Rc<Session>>,
    pub accounts: Accounts,
    /// In order of id, like `texts`.
    pub messages: Vec<Rc<Message>>,
    texts: Vec<Rc<(String, Option<String>)>>,
    pub events: Vec<Rc<Event>>,
    pub log: Vec<Rc<(SessionId, Piece)>>,
}

#[derive(Default)]
struct Slot {
    open: bool,
    stated: Option<Stated>,
}

#[derive(Default)]
pub struct Memory {
    pub tables: RefCell<Tables>,
    /// Files, which no rollback touches.
    signals: RefCell<BTreeMap<u32, Slot>>,
    /// How many more calls succeed before one fails.
    pub fuse: Cell<Option<u8>>,
}

impl Memory {
    /// Says whether the turn was still open to a signal. A second signal replaces the first, but cannot take back a
    /// BLOCK.
    pub fn signal(&self, nonce: Nonce, mut stated: Stated) -> bool {
        let mut signals = self.signals.borrow_mut();
        let Some(slot) = signals.get_mut(&nonce.0).filter(|slot| slot.open) else { return false };
        if slot.stated.as_ref().is_some_and(|earlier| earlier.verdict == Some(Verdict::Block)) {
            stated.verdict = Some(Verdict::Block);
        }
        slot.stated = Some(stated);
        true
    }

    pub fn discard_signal(&self, nonce: Nonce, reopen: bool) {
        self.signals.borrow_mut().insert(nonce.0, Slot { open: reopen, stated: None });
    }

    /// Reads a message for the simulation itself, which does not count towards a failure.
    pub fn peek(&self, id: MessageId) -> Message {
        Message::clone(&self.tables.borrow().messages[row(id.0)])
    }

    fn burn(&self) -> Result<()> {
        let left = self.fuse.get();
        self.fuse.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) { Err(Error::new(Code::StoreFull, "the disk is full")) } else { Ok(()) }
    }

    fn read(&self) -> Result<Ref<'_, Tables>> {
        self.burn().map(|()| self.tables.borrow())
    }

    fn write(&self) -> Result<RefMut<'_, Tables>> {
        self.burn().map(|()| self.tables.borrow_mut())
    }

    fn pieces_of(&self, session: SessionId) -> Result<Vec<(Seq, Piece)>> {
        let tables = self.read()?;
        let own = (1..).zip(&tables.log).filter(|(_, record)| record.0 == session);
        Ok(own.map(|(seq, record)| (seq, record.1.clone())).collect())
    }

    fn select(&self, wanted: impl Fn(&Message) -> bool) -> Result<Vec<Message>> {
        Ok(self.read()?.messages.iter().filter(|message| wanted(message)).map(|found| Message::clone(found)).collect())
    }
}

fn row(id: u64) -> usize {
    (id as usize).wrapping_sub(1)
}

/// A file system with no links and no files.
impl Files for Memory {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Some(path.into())
    }

    fn is_present(&self, _: &Path) -> bool {
        false
    }
}

impl Ledger for Memory {
    fn next_id(&self, counter: Counter) -> Result<u64> {
        let last = &mut self.write()?.counters[counter as usize];
        *last += 1;
        Ok(*last)
    }

    fn save_session(&self, session: &Session) -> Result<()> {
        let sessions = &mut self.write()?.sessions;
        let rules = sessions.get(&session.id).map(|stored| stored.rules.clone()).unwrap_or_default();
        sessions.insert(session.id, Rc::new(Session { rules, ..session.clone() }));
        Ok(())
    }

    fn save_rules(&self, session: &Session) -> Result<()> {
        if let Some(stored) = self.write()?.sessions.get_mut(&session.id) {
            Rc::make_mut(stored).rules = session.rules.clone();
        }
        Ok(())
    }

    /// The core never reads them.
    fn save_commands(&self, _: SessionId, _: &[SlashCommand]) -> Result<()> {
        self.burn()
    }

    fn remove_session(&self, id: SessionId) -> Result<()> {
        self.write()?.sessions.remove(&id);
        Ok(())
    }

    fn save_accounts(&self, accounts: &Accounts) -> Result<()> {
        self.write()?.accounts.clone_from(accounts);
        Ok(())
    }

    /// The core never reads this back, nor a label.
    fn add_usage(&self, _: &Session, _: Option<&str>, _: Time, _: &Usage) -> Result<()> {
        self.burn()
    }

    fn keep_label(&self, _: &Session, _: Time) -> Result<()> {
        self.burn()
    }

    fn add_message(&self, message: &Message, text: &str, key: Option<&str>) -> Result<()> {
        let mut tables = self.write()?;
        assert_eq!(row(message.id.0), tables.messages.len(), "a message was composed and never accepted");
        tables.messages.push(Rc::new(message.clone()));
        tables.texts.push(Rc::new((text.into(), key.map(String::from))));
        Ok(())
    }

    fn save_message(&self, message: &Message) -> Result<()> {
        self.write()?.messages[row(message.id.0)] = Rc::new(message.clone());
        Ok(())
    }

    fn find_message(&self, id: MessageId) -> Result<Option<Message>> {
        Ok(self.read()?.messages.get(row(id.0)).map(|found| Message::clone(found)))
    }

    fn message_with_key(&self, session: SessionId, key: &str) -> Result<Option<Message>> {
        let has_key = |message: &Message| self.tables.borrow().texts[row(message.id.0)].1.as_deref() == Some(key);
        Ok(self.select(|message| message.session == session && has_key(message))?.pop())
    }

    fn text(&self, id: MessageId) -> Result<String> {
        match self.read()?.texts.get(row(id.0)) {
            Some(found) => Ok(found.0.clone()),
            None => Err(Error::new(Code::StoreDamaged, format!("the text of {id} is missing"))),
        }
    }

    fn assignment(&self, _: crate::api::wire::LaneId) -> Result<Option<String>> {
        Ok(None)
    }

    fn add_attachments(&self, _: MessageId, _: &[Attachment]) -> Result<()> {
        unreachable!("no simulated message has attachments")
    }

    fn attachments(&self, _: &Message) -> Result<Vec<Attachment>> {
        Ok(Vec::new())
    }

    fn messages_in(&self, session: SessionId, place: Place) -> Result<Vec<Message>> {
        let mut found = self.select(|message| message.session == session && message.place == place)?;
        found.sort_by_key(|message| message.priority as u8);
        Ok(found)
    }

    fn first_queued(&self, session: SessionId, skip_peers: bool) -> Result<Option<Message>> {
        Ok(self.messages_in(session, Place::Queued)?.into_iter().find(|next| !(skip_peers && next.is_from_peer())))
    }

    fn last_ended_task(&self, session: SessionId) -> Result<Option<Message>> {
        let ended = self.messages_in(session, Place::Ended)?.into_iter();
        let tasks = ended.filter(|message| message.kind == Kind::Task && message.carrier.is_none());
        Ok(tasks.max_by_key(|task| (task.result, task.id)))
    }

    fn reports_about(&self, message: MessageId) -> Result<Vec<Message>> {
        self.select(|report| report.about.is_some_and(|about| about.message == message))
    }

    fn carried_by(&self, message: MessageId) -> Result<Vec<Message>> {
        self.select(|carried| carried.carrier == Some(message))
    }

    fn add_event(&self, _: SessionId, mut event: Event) -> Result<Seq> {
        let events = &mut self.write()?.events;
        let seq = events.len() as Seq + 1;
        event.seq = seq;
        event.result.iter_mut().for_each(|result| result.seq = Some(seq));
        events.push(Rc::new(event));
        Ok(seq)
    }

    fn result(&self, seq: Seq) -> Result<Option<TurnResult>> {
        Ok(self.read()?.events.get(row(seq)).and_then(|event| event.result.clone()))
    }

    fn add_record(&self, session: SessionId, _: Option<RunId>, _: Time, piece: &Piece) -> Result<Seq> {
        let log = &mut self.write()?.log;
        log.push(Rc::new((session, piece.clone())));
        Ok(log.len() as Seq)
    }

    fn reply(&self, session: SessionId, turn: Option<u64>, after: Seq) -> Result<String> {
        let tables = self.read()?;
        let mut reply = String::new();
        let mut is_mid_line = false;
        for record in tables.log.iter().skip(after as usize) {
            let (speaker, piece) = &**record;
            if let Entry::Reply { text } = &piece.entry
                && *speaker == session
                && piece.turn == turn
            {
                if is_mid_line && !piece.continues {
                    reply.push('\n');
                }
                reply += text;
                is_mid_line = !text.ends_with('\n');
            }
        }
        Ok(reply)
    }

    fn next_record(&self, session: SessionId, after: Seq) -> Result<Option<(Seq, Entry)>> {
        let pieces = self.pieces_of(session)?;
        let Some((seq, first)) = pieces.iter().find(|(seq, piece)| *seq > after && !piece.continues) else {
            return Ok(None);
        };
        let mut entry = first.entry.clone();
        for (_, piece) in &pieces {
            if piece.continues && piece.strand.is_some() && piece.strand == first.strand {
                entry.continue_with(piece.entry.clone());
            }
        }
        Ok(Some((*seq, entry)))
    }

    fn before_last_records(&self, session: SessionId, count: usize) -> Result<Seq> {
        let mut beginnings = self.pieces_of(session)?.into_iter().filter(|(_, piece)| !piece.continues);
        Ok(beginnings.nth_back(count).map_or(0, |(seq, _)| seq))
    }

    fn open_signal(&self, _: &str, nonce: Nonce) -> Result<()> {
        self.burn().map(|()| self.discard_signal(nonce, true))
    }

    fn has_signal(&self, _: &str, nonce: Nonce) -> bool {
        self.signals.borrow().get(&nonce.0).is_some_and(|slot| slot.stated.is_some())
    }

    fn claim_signal(&self, _: &str, nonce: Nonce) -> Option<Stated> {
        let mut signals = self.signals.borrow_mut();
        let slot = signals.get_mut(&nonce.0)?;
        slot.open = false;
        slot.stated.clone()
    }
}
