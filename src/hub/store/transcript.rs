//! The transcript. It is appended to in pieces, so that a follower needs only a position, and put together when read.

use rusqlite::Row;

use super::{Store, json, number, parsed, signed};
use crate::api::wire::{Entry, Record, RunId, Seq, SessionId};
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::session::protocol::Piece;

/// How far a turn's reply has been read.
#[derive(Default)]
pub struct ReplyCursor {
    pub after: Seq,
    pub mid_line: bool,
}

struct Stored {
    record: Record,
    strand: Option<i64>,
    bytes: usize,
}

const COLUMNS: &str = "SELECT seq, turn, at, kind, strand, continues, body FROM log";

fn stored(row: &Row) -> rusqlite::Result<Stored> {
    let entry = match row.get_ref(3)?.as_str()? {
        "reply" => Entry::Reply { text: row.get(6)? },
        "thought" => Entry::Thought { text: row.get(6)? },
        "subagent" => Entry::Subagent { text: row.get(6)? },
        _ => parsed(row, 6)?,
    };
    let turn = row.get::<_, Option<i64>>(1)?.map(|turn| turn as u64);
    let record = Record { seq: number(row, 0)?, turn, at: Time(row.get(2)?), entry, continues: row.get(5)? };
    Ok(Stored { record, strand: row.get(4)?, bytes: 100 + row.get_ref(6)?.as_str()?.len() })
}

impl Store {
    pub(super) fn append(&self, session: SessionId, run: Option<RunId>, at: Time, piece: &Piece) -> Result<Seq> {
        let other;
        let (kind, body) = match &piece.entry {
            Entry::Reply { text } => ("reply", text),
            Entry::Thought { text } => ("thought", text),
            Entry::Subagent { text } => ("subagent", text),
            entry => {
                other = json(entry)?;
                ("json", &other)
            }
        };
        let strand = run.zip(piece.strand).map(|(run, strand)| signed(run.0 << 32 | u64::from(strand)));
        let row = (session, piece.turn.map(signed), at.0, kind, strand, piece.continues, body);
        self.run("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)?;
        let seq = self.db.last_insert_rowid();
        if piece.continues && kind == "json" {
            self.run("DELETE FROM log WHERE continues AND strand = ? AND seq < ?", (strand, seq))?;
        }
        Ok(seq as Seq)
    }

    /// Reads about `bytes` more of what the agent said in a turn, or outside any. Each of its messages starts a line.
    pub fn read_reply(
        &self,
        session: SessionId,
        turn: Option<u64>,
        cursor: &mut ReplyCursor,
        bytes: usize,
    ) -> Result<String> {
        let sql = "SELECT seq, continues, body FROM log WHERE session = ? AND turn IS ? AND seq > ? AND kind = 'reply' ORDER BY seq";
        let read = |row: &Row| Ok((number(row, 0)?, row.get::<_, bool>(1)?, row.get::<_, String>(2)?));
        let place = (session, turn.map(signed), signed(cursor.after));
        let mut reply = String::new();
        for (seq, continues, text) in self.page(sql, place, bytes, read, |(.., text)| text.len())? {
            if cursor.mid_line && !continues {
                reply.push('\n');
            }
            reply += &text;
            *cursor = ReplyCursor { after: seq, mid_line: !text.ends_with('\n') };
        }
        Ok(reply)
    }

    pub fn last_record(&self, session: SessionId) -> Result<Seq> {
        let sql = "SELECT seq FROM log WHERE session = ? ORDER BY seq DESC LIMIT 1";
        self.one_number(sql, [session])
    }

    /// The position just before the first record of this turn or a later one.
    pub fn start_of_turn(&self, session: SessionId, turn: u64) -> Result<Seq> {
        let sql = "SELECT seq - 1 FROM log WHERE session = ? AND turn >= ? ORDER BY turn, seq LIMIT 1";
        self.one_number(sql, (session, signed(turn)))
    }

    /// Reads about `bytes` of the records after `after`, without joining their pieces.
    pub fn pieces(&self, session: SessionId, turn: Option<u64>, after: Seq, bytes: usize) -> Result<Vec<Record>> {
        Ok(self.rows(session, turn, (after, Seq::MAX), "", bytes)?.into_iter().map(|row| row.record).collect())
    }

    /// Reads about `bytes` of the records that began in this range, each as it was at the range's end.
    pub fn records(
        &self,
        session: SessionId,
        turn: Option<u64>,
        range: (Seq, Seq),
        bytes: usize,
    ) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut total = 0;
        for Stored { mut record, strand, bytes: size } in self.rows(session, turn, range, "AND NOT continues", bytes)? {
            total += size;
            if let Some(strand) = strand {
                let sql = format!("{COLUMNS} WHERE continues AND strand = ? AND seq <= ? ORDER BY seq");
                for piece in self.all(&sql, (strand, signed(range.1)), stored)? {
                    total += piece.bytes;
                    record.entry.continue_with(piece.record.entry);
                }
            }
            records.push(record);
            if total >= bytes {
                break;
            }
        }
        Ok(records)
    }

    fn rows(
        &self,
        session: SessionId,
        turn: Option<u64>,
        range: (Seq, Seq),
        extra_condition: &str,
        bytes: usize,
    ) -> Result<Vec<Stored>> {
        let turn_is = if turn.is_some() { "turn = ?2" } else { "?2 IS NULL" };
        let sql = format!(
            "{COLUMNS} WHERE session = ?1 AND {turn_is} AND seq > ?3 AND seq <= ?4 {extra_condition} ORDER BY seq"
        );
        let params = (session, turn.map(signed), signed(range.0), signed(range.1));
        self.page(&sql, params, bytes, stored, |row| row.bytes)
    }
}
