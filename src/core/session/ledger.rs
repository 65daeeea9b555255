//! What the core keeps outside memory. All that a step writes here commits together, or not at all.

use super::Session;
use super::limits::Accounts;
use super::mail::{Message, Place};
use super::protocol::Piece;
use crate::api::wire::{
    Attachment, Entry, Event, LaneId, MessageId, RunId, Seq, SessionId, SlashCommand, TurnResult, Usage, words,
};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::files::Files;
use crate::core::reply::{Nonce, Stated};

words!(Counter { Session = "session", Message = "message", Permission = "permission", Run = "run" });

pub trait Ledger: Files {
    fn next_id(&self, counter: Counter) -> Result<u64>;

    /// Saves all of the session but its rules, which can be many and seldom change.
    fn save_session(&self, session: &Session) -> Result<()>;
    fn save_rules(&self, session: &Session) -> Result<()>;
    /// Keeps the slash commands of its agent, for editors.
    fn save_commands(&self, session: SessionId, commands: &[SlashCommand]) -> Result<()>;
    /// Its messages and transcript stay readable for the commands that are still waiting on them.
    fn remove_session(&self, id: SessionId) -> Result<()>;
    fn save_accounts(&self, accounts: &Accounts) -> Result<()>;

    /// Keeps what the session has just used, for `lanemux usage`.
    fn add_usage(&self, session: &Session, lane: Option<&str>, at: Time, usage: &Usage) -> Result<()>;
    /// Keeps the name and the tags of a session that is being removed, for the same.
    fn keep_label(&self, session: &Session, at: Time) -> Result<()>;

    /// `key` is the sender's own name for the message.
    fn add_message(&self, message: &Message, text: &str, key: Option<&str>) -> Result<()>;
    fn save_message(&self, message: &Message) -> Result<()>;
    fn find_message(&self, id: MessageId) -> Result<Option<Message>>;
    fn message_with_key(&self, session: SessionId, key: &str) -> Result<Option<Message>>;
    fn text(&self, id: MessageId) -> Result<String>;
    /// What the worker of this lane has to know: its ticket and its terms.
    fn assignment(&self, lane: LaneId) -> Result<Option<String>>;
    fn add_attachments(&self, id: MessageId, attachments: &[Attachment]) -> Result<()>;
    fn attachments(&self, message: &Message) -> Result<Vec<Attachment>>;
    /// In the order in which they would run.
    fn messages_in(&self, session: SessionId, place: Place) -> Result<Vec<Message>>;
    fn first_queued(&self, session: SessionId, skip_peers: bool) -> Result<Option<Message>>;
    /// It leaves out a steer, which only shares the result of the turn that it joined.
    fn last_ended_task(&self, session: SessionId) -> Result<Option<Message>>;
    fn reports_about(&self, message: MessageId) -> Result<Vec<Message>>;
    fn carried_by(&self, message: MessageId) -> Result<Vec<Message>>;

    /// Gives the event its sequence number, which is also that of a result in it.
    fn add_event(&self, session: SessionId, event: Event) -> Result<Seq>;
    fn result(&self, seq: Seq) -> Result<Option<TurnResult>>;

    fn add_record(&self, session: SessionId, run: Option<RunId>, at: Time, piece: &Piece) -> Result<Seq>;
    /// What the agent said in a turn, or in none, after the record `after`. Each of its messages starts a line.
    fn reply(&self, session: SessionId, turn: Option<u64>, after: Seq) -> Result<String>;
    /// The first record that began after this position, with all of its pieces.
    fn next_record(&self, session: SessionId, after: Seq) -> Result<Option<(Seq, Entry)>>;
    /// The position after which the session's last `count` records began.
    fn before_last_records(&self, session: SessionId, count: usize) -> Result<Seq>;

    fn open_signal(&self, session: &str, nonce: Nonce) -> Result<()>;
    fn has_signal(&self, session: &str, nonce: Nonce) -> bool;
    fn claim_signal(&self, session: &str, nonce: Nonce) -> Option<Stated>;

    fn message(&self, id: MessageId) -> Result<Message> {
        self.find_message(id)?.ok_or_else(|| Error::new(Code::MessageNotFound, format!("there is no message {id}")))
    }
}
