//! The file in which a keeper leaves its agent's output. The hub reads it directly, so output that a dead keeper
//! left, or that came while there was no hub, takes the same path as any other.
//!
//! A record is a tag byte, a little-endian `u32` length, and that many bytes. Offsets never change: what has been
//! acknowledged becomes a hole.
//!
//! Records that the disk has no room for stay in the keeper's memory, and go to the hub over the socket, at the same
//! offsets. So the hub learns that an agent has spoken or exited, however full the disk is.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::protocol::{Mark, Unwritten};
use crate::base::platform;

const LINES: u8 = b'L';
const MARK: u8 = b'M';
const HEADER_BYTES: usize = 5;

#[derive(Debug, PartialEq)]
pub enum Spooled {
    /// Whole lines, with their endings.
    Lines(Vec<u8>),
    Mark(Mark),
}

pub struct Writer {
    file: File,
    /// The end of the whole records in the file.
    pub end: u64,
    acknowledged: u64,
    unwritten: Vec<u8>,
}

impl Writer {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::options().write(true).open(path)?, end: 0, acknowledged: 0, unwritten: Vec::new() })
    }

    pub fn is_at(&self, path: &Path) -> bool {
        platform::is_at(&self.file, path)
    }

    pub fn lines(&mut self, lines: &[u8]) {
        self.add(LINES, lines);
    }

    pub fn mark(&mut self, mark: &Mark) {
        self.add(MARK, &serde_json::to_vec(mark).unwrap_or_default());
    }

    fn add(&mut self, tag: u8, payload: &[u8]) {
        self.unwritten.push(tag);
        self.unwritten.extend((payload.len() as u32).to_le_bytes());
        self.unwritten.extend(payload);
    }

    /// On a full disk this keeps what it has, to be tried again.
    pub fn flush(&mut self) {
        if !self.unwritten.is_empty() && self.file.write_all_at(&self.unwritten, self.end).is_ok() {
            let written = std::mem::take(&mut self.unwritten);
            self.end += written.len() as u64;
        }
    }

    pub fn is_stuck(&self) -> bool {
        !self.unwritten.is_empty()
    }

    /// The records from this offset on that are not in the file, if there are any.
    pub fn unwritten_from(&self, offset: u64) -> Option<Unwritten> {
        let offset = offset.max(self.end);
        let bytes = self.unwritten.get(usize::try_from(offset - self.end).ok()?..)?;
        if bytes.is_empty() { None } else { Some(Unwritten { offset, bytes: bytes.into() }) }
    }

    pub fn backlog(&self) -> u64 {
        self.end.saturating_sub(self.acknowledged)
    }

    pub fn acknowledge(&mut self, offset: u64) {
        // What the hub has stored from the socket need not be written any more.
        let stored = offset.saturating_sub(self.end).min(self.unwritten.len() as u64);
        self.unwritten.drain(..stored as usize);
        self.end += stored;
        if offset > self.acknowledged {
            self.acknowledged = offset.min(self.end);
            platform::free_range(&self.file, self.acknowledged);
        }
    }
}

/// Where records are read from, by their offsets in the spool.
pub trait Source {
    fn end(&self) -> io::Result<u64>;
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

impl Source for File {
    fn end(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}

impl Source for Unwritten {
    fn end(&self) -> io::Result<u64> {
        Ok(self.offset.saturating_add(self.bytes.len() as u64))
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let start = offset.checked_sub(self.offset).and_then(|start| usize::try_from(start).ok());
        let mut rest = start.and_then(|start| self.bytes.get(start..)).unwrap_or_default();
        rest.read_exact(buffer)
    }
}

/// About `bytes` of whole records between two offsets, and the offset after them. A torn record ends the spool.
pub fn read(source: &impl Source, mut offset: u64, end: u64, bytes: u64) -> io::Result<(Vec<Spooled>, u64)> {
    let mut records = Vec::new();
    let enough = offset + bytes;
    while offset < enough && offset + HEADER_BYTES as u64 <= end {
        let mut header = [0; HEADER_BYTES];
        source.fill(&mut header, offset)?;
        let [tag, length @ ..] = header;
        let length = u32::from_le_bytes(length);
        let start = offset + HEADER_BYTES as u64;
        if ![LINES, MARK].contains(&tag) || start + u64::from(length) > end {
            break;
        }
        let mut payload = vec![0; length as usize];
        source.fill(&mut payload, start)?;
        // A mark that this build does not know is a newer keeper's, and can be ignored.
        if tag == LINES {
            records.push(Spooled::Lines(payload));
        } else if let Ok(mark) = serde_json::from_slice(&payload) {
            records.push(Spooled::Mark(mark));
        }
        offset = start + u64::from(length);
    }
    Ok((records, offset))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_spool_cut_anywhere_gives_only_whole_records() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::open(file.path()).unwrap();
        writer.lines(b"one\n");
        writer.mark(&Mark::Writing { seq: 1 });
        writer.flush();
        let all = [Spooled::Lines(b"one\n".into()), Spooled::Mark(Mark::Writing { seq: 1 })];
        for end in 0..=writer.end {
            let whole = usize::from(end >= 9) + usize::from(end == writer.end);
            assert_eq!(read(file.as_file(), 0, end, 1000).unwrap().0, all[..whole]);
        }
    }

    #[test]
    fn records_that_are_acknowledged_before_they_are_written_become_a_hole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::open(file.path()).unwrap();
        writer.lines(b"one\n");
        let first = writer.unwritten_from(0).unwrap();
        assert_eq!(read(&first, 0, 9, 1000).unwrap(), (vec![Spooled::Lines(b"one\n".into())], 9));
        assert!(writer.unwritten_from(9).is_none());

        writer.lines(b"two\n");
        let second = (vec![Spooled::Lines(b"two\n".into())], 18);
        assert_eq!(read(&writer.unwritten_from(9).unwrap(), 9, 18, 1000).unwrap(), second);
        writer.acknowledge(9);
        writer.flush();
        assert_eq!(read(file.as_file(), 9, writer.end, 1000).unwrap(), second);
    }

    proptest! {
        #[test]
        fn any_bytes_are_read_no_further_than_their_end(bytes in prop::collection::vec(prop::sample::select(&b"LM\0\0\x01{"[..]), 0..64)) {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(&bytes, 0).unwrap();
            prop_assert!(read(&file, 0, bytes.len() as u64, 1000).unwrap().1 <= bytes.len() as u64);
        }
    }
}
