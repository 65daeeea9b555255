//! Signal files, which let an agent state an outcome whether or not the hub is up.
//!
//! A turn that may be signalled has a directory `SESSION.NONCE`. A signal is renamed into it, and the hub claims it by
//! renaming the directory. So a signal either is seen by the hub or fails; it is never accepted and then ignored.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::{read_json, write_json};
use crate::api::wire::Verdict;
use crate::base::error::{Code, Context, Error, Result};
use crate::base::home::Home;
use crate::core::reply::{Nonce, Stated};

const FILE: &str = "signal.json";

/// If the agent signals twice, the second counts. A BLOCK cannot be taken back, so it also leaves this file.
const BLOCK_FILE: &str = "BLOCK";

pub struct Signals(pub PathBuf);

impl Signals {
    pub fn of(home: &Home) -> Self {
        Self(home.signals())
    }

    fn slot(&self, session: &str, nonce: Nonce) -> PathBuf {
        self.0.join(format!("{session}.{nonce}"))
    }

    fn claimed(&self, session: &str, nonce: Nonce) -> PathBuf {
        self.0.join(format!("{session}.{nonce}.claimed"))
    }

    /// The file that holds the turn's signal, once there is one.
    pub fn file(&self, session: &str, nonce: Nonce) -> PathBuf {
        self.slot(session, nonce).join(FILE)
    }

    pub fn open(&self, session: &str, nonce: Nonce) -> io::Result<()> {
        fs::create_dir_all(self.slot(session, nonce))
    }

    /// The session that takes a signal with this nonce.
    pub fn owner(&self, nonce: Nonce) -> Option<String> {
        let ending = format!(".{nonce}");
        let mut names = fs::read_dir(&self.0).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        names.find_map(|name| name.strip_suffix(&ending).map(String::from))
    }

    pub fn write(&self, session: &str, nonce: Nonce, stated: &Stated) -> Result<()> {
        let write = || -> io::Result<()> {
            if stated.verdict == Some(Verdict::Block) {
                fs::File::create(self.slot(session, nonce).join(BLOCK_FILE))?;
            }
            write_json(&self.file(session, nonce), stated)
        };
        let hint = "from a sandbox, call the `signal` tool of the lanemux MCP server, or write the sentinel line";
        match write() {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(wrong_nonce(nonce)),
            written => written.context("write the signal").map_err(|error| error.hint(hint)),
        }
    }

    /// Whether [`Self::claim`] would give a signal.
    pub fn has_arrived(&self, session: &str, nonce: Nonce) -> bool {
        self.file(session, nonce).exists() || self.claimed(session, nonce).join(FILE).exists()
    }

    /// Closes the turn to signals and gives the last one. Claiming again gives it again, until [`Self::discard`].
    pub fn claim(&self, session: &str, nonce: Nonce) -> Option<Stated> {
        let claimed = self.claimed(session, nonce);
        // This fails when an earlier claim was cut short, and then that claim is the one to read.
        let _ = fs::rename(self.slot(session, nonce), &claimed);
        let mut stated: Stated = read_json(&claimed.join(FILE))?;
        if claimed.join(BLOCK_FILE).exists() {
            stated.verdict = Some(Verdict::Block);
        }
        if stated.status.can_be_stated() { Some(stated) } else { None }
    }

    pub fn discard(&self, session: &str, nonce: Nonce) {
        let _ = fs::remove_dir_all(self.claimed(session, nonce));
    }

    /// Repairs the directory after a crash, so that these turns can be signalled and no others can.
    pub fn keep_only<'a>(&self, turns: impl Iterator<Item = (&'a str, Nonce)>) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut unwanted: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
        for (session, nonce) in turns {
            unwanted.remove(&self.claimed(session, nonce));
            if !unwanted.remove(&self.slot(session, nonce)) && !self.has_arrived(session, nonce) {
                let _ = self.open(session, nonce);
            }
        }
        for path in unwanted {
            let _ = fs::remove_dir_all(path);
        }
    }
}

pub fn wrong_nonce(nonce: Nonce) -> Error {
    Error::new(Code::SignalWrongNonce, format!("no running turn has the nonce {nonce}"))
        .hint("use the nonce in the footer of the prompt that you are answering now")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::wire::Status;

    const NONCE: Nonce = Nonce(0x0a1b_2c3d);

    fn signal(status: Status) -> Stated {
        Stated { status, summary: None, verdict: None }
    }

    #[test]
    fn a_claim_survives_a_crash_and_shuts_later_signals_out() {
        let directory = tempfile::tempdir().unwrap();
        let signals = Signals(directory.path().into());
        let done = signal(Status::Done);
        signals.open("a.b", NONCE).unwrap();
        assert_eq!(signals.owner(NONCE).as_deref(), Some("a.b"));
        signals.write("a.b", NONCE, &done).unwrap();
        assert_eq!(signals.claim("a.b", NONCE).as_ref(), Some(&done));
        assert_eq!(signals.write("a.b", NONCE, &signal(Status::Failed)).unwrap_err().code, Code::SignalWrongNonce);
        assert_eq!(signals.claim("a.b", NONCE), Some(done));
    }
}
