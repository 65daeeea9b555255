//! The index of the transcripts' words. It is brought up to date in steps, and never while an agent's output is stored.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use rusqlite::Row;

use super::erasing::DELETED_FROM_INDEX;
use super::{Store, number, signed};
use crate::api::wire::{MAX_MESSAGE_BYTES, Record, Seq, SessionId};
use crate::base::error::Result;
use crate::base::text;

/// The counter that holds the last `seq` which has been indexed.
const INDEXED: &str = "indexed";

const ROWS_PER_STEP: u32 = 500;
const BYTES_PER_STEP: usize = 128 << 10;

/// A row of the transcript.
struct Piece {
    seq: Seq,
    session: SessionId,
    /// It is set in a piece that continues a record.
    strand: Option<i64>,
    bytes: usize,
}

impl Store {
    /// About how many rows have yet to be indexed.
    pub fn index_backlog(&self) -> Result<u64> {
        Ok(self.last_row()?.saturating_sub(self.counter(INDEXED)?))
    }

    pub fn last_row(&self) -> Result<Seq> {
        self.one_number("SELECT coalesce(max(seq), 0) FROM log", [])
    }

    /// Indexes the next rows up to `end`, and says whether there may be more.
    pub fn index_some(&self, end: Seq) -> Result<bool> {
        let sql = "SELECT seq, session, iif(continues, strand, NULL), octet_length(body) FROM log
                   WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?";
        let read = |row: &Row| {
            let bytes = number(row, 3)? as usize;
            Ok(Piece { seq: number(row, 0)?, session: SessionId(number(row, 1)?), strand: row.get(2)?, bytes })
        };
        let range = (signed(self.counter(INDEXED)?), signed(end), ROWS_PER_STEP);
        let pieces = self.page(sql, range, BYTES_PER_STEP, read, |piece| piece.bytes)?;
        let Some(last) = pieces.last() else { return Ok(false) };
        self.transaction(|| self.index(&pieces).and_then(|()| self.set_indexed(last.seq)))?;
        Ok(true)
    }

    fn index(&self, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            let Some(first) = self.start_of_record_ending_in(piece)? else { continue };
            if let Some(record) = self.whole_record(piece.session, first)? {
                let (_, words) = record.entry.kind_and_words();
                let row = (signed(first), with_spaces(text::head(&words, MAX_MESSAGE_BYTES)));
                self.run("INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", row)?;
            }
        }
        Ok(())
    }

    /// A word may be cut between two pieces, so a record is indexed whole, and again when its latest piece comes up.
    fn start_of_record_ending_in(&self, piece: &Piece) -> Result<Option<Seq>> {
        let Some(strand) = piece.strand else { return Ok(Some(piece.seq)) };
        let later = "SELECT 1 FROM log WHERE continues AND strand = ? AND seq > ? LIMIT 1";
        if self.one(later, (strand, signed(piece.seq)), |_| Ok(()))?.is_some() {
            return Ok(None);
        }
        let first = "SELECT seq FROM log WHERE session = ? AND seq < ? AND strand = ? AND NOT continues
                     ORDER BY seq DESC LIMIT 1";
        self.one(first, (piece.session, signed(piece.seq), strand), |row| number(row, 0))
    }

    fn whole_record(&self, session: SessionId, first: Seq) -> Result<Option<Record>> {
        Ok(self.records(session, None, (first - 1, Seq::MAX), 1)?.pop())
    }

    fn set_indexed(&self, seq: Seq) -> Result<()> {
        self.run("INSERT OR REPLACE INTO counters VALUES (?, ?)", (INDEXED, signed(seq)))
    }

    /// Deletes the first `rows` rows of a session's transcript, and says whether there were any.
    pub(super) fn delete_records(&self, session: SessionId, rows: i64) -> Result<bool> {
        let indexed = self.counter(INDEXED)?;
        let first_rows = "SELECT seq FROM log WHERE session = ?1 AND seq <= ?2 ORDER BY seq LIMIT ?3";
        self.run(&format!("DELETE FROM search WHERE rowid IN ({first_rows})"), (session, signed(indexed), rows))?;
        if self.db.changes() > 0 {
            self.count_up(DELETED_FROM_INDEX)?;
        }
        self.run(&format!("DELETE FROM log WHERE seq IN ({first_rows})"), (session, i64::MAX, rows))?;
        let has_deleted = self.db.changes() > 0;
        // SQLite gives the numbers of the last rows out again.
        let last = self.last_row()?;
        if last < indexed {
            self.set_indexed(last)?;
        }
        Ok(has_deleted)
    }

    /// Rewrites a part of the index without the records that have been deleted. Says whether there may be more.
    pub fn compact_some_of_index(&self) -> Result<bool> {
        self.with_reserve(|| {
            let before = self.db.total_changes();
            self.run("INSERT INTO search (search, rank) VALUES ('merge', 16)", [])?;
            Ok(self.db.total_changes() - before > 1)
        })
    }

    /// The newest records that have all of these words. Each is quoted, so that none is taken for query syntax.
    pub fn search(&self, words: &[&str], only: Option<SessionId>, limit: usize) -> Result<Vec<(SessionId, Record)>> {
        let query: Vec<_> =
            words.iter().map(|word| format!("\"{}\"", with_spaces(word).replace('"', "\"\""))).collect();
        let sql = "SELECT log.session, log.seq FROM search CROSS JOIN log ON log.seq = search.rowid
                   CROSS JOIN sessions ON sessions.id = log.session
                   WHERE search MATCH ?1 AND (?2 IS NULL OR log.session = ?2) AND sessions.body IS NOT NULL
                   ORDER BY search.rowid DESC LIMIT ?3";
        let params = (query.join(" "), only, signed(limit as u64));
        let mut found = Vec::new();
        for (session, seq) in self.all(sql, params, |row| Ok((SessionId(number(row, 0)?), number(row, 1)?)))? {
            found.extend(self.whole_record(session, seq)?.map(|record| (session, record)));
        }
        Ok(found)
    }
}

/// In a script that does not set its words apart, each letter is indexed as a word, and a word is looked for as a phrase.
fn with_spaces(text: &str) -> Cow<'_, str> {
    static LETTER: LazyLock<Regex> = LazyLock::new(|| {
        let scripts = r"[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]";
        Regex::new(scripts).expect("a test uses it")
    });
    if text.is_ascii() { text.into() } else { LETTER.replace_all(text, " $0 ") }
}
