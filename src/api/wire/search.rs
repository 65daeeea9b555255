//! A search of the transcripts.

use serde::{Deserialize, Serialize};

use super::Seq;
use crate::base::time::Time;

pub const MAX_QUERY_BYTES: usize = 4096;
pub const MAX_HITS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// Words, all of which a record must have.
    pub text: String,
    pub session: Option<String>,
    pub limit: usize,
}

/// A record that has the words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub session: String,
    pub turn: Option<u64>,
    pub seq: Seq,
    pub at: Time,
    /// The record's `kind`, as `log --json` gives it.
    pub kind: String,
    pub excerpt: String,
}
