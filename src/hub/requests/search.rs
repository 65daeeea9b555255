//! `search`.

use regex::RegexBuilder;

use crate::api::wire::{Hit, MAX_HITS, MAX_QUERY_BYTES, Search};
use crate::base::error::{Error, Result};
use crate::base::text::{head, one_line, tail};
use crate::hub::connection::{Call, Serve};

/// An excerpt has this much before the first word that was found, and this much from there on.
const BYTES_BEFORE: usize = 40;
const BYTES_AFTER: usize = 120;

impl Serve for Search {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<Hit>> {
        let hub = call.hub.clone();
        if self.text.len() > MAX_QUERY_BYTES || self.limit > MAX_HITS {
            return Err(Error::limit(format!(
                "a search has at most {MAX_QUERY_BYTES} bytes of words, and {MAX_HITS} hits"
            )));
        }
        if self.text.trim().is_empty() {
            return Err(Error::usage("there is nothing to search for"));
        }
        let only = self.session.as_deref().map(|name| hub.find(name)).transpose()?;
        // Only letters and digits are indexed.
        let words = self.text.split(|c: char| c.is_whitespace() || c.is_control());
        let words: Vec<_> = words.filter(|word| word.contains(char::is_alphanumeric)).collect();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let end = hub.store.last_row()?;
        while hub.store.index_some(end)? {
            tokio::task::yield_now().await;
        }

        let mut hits = Vec::new();
        let excerpt = excerpter(&words);
        for (session, record) in hub.store.search(&words, only, self.limit)? {
            let session = hub.read_session(session, |session| session.name().into())?;
            let (kind, text) = record.entry.kind_and_words();
            let (turn, seq, at) = (record.turn, record.seq, record.at);
            hits.push(Hit { session, turn, seq, at, kind: kind.into(), excerpt: excerpt(&text) });
        }
        Ok(hits)
    }
}

/// The index also finds a word by its letters without their accents. The excerpt is then the record's start.
fn excerpter(words: &[&str]) -> impl Fn(&str) -> String + use<> {
    let bare = words.iter().map(|word| regex::escape(word.trim_matches(|c: char| !c.is_alphanumeric())));
    let whole = bare.map(|word| if word.is_ascii() { format!(r"(?-u:\b){word}") } else { word });
    let pattern = Vec::from_iter(whole).join("|");
    let any_word = RegexBuilder::new(&pattern).case_insensitive(true).build().ok();
    move |text| {
        let found = any_word.as_ref().and_then(|any_word| any_word.find(text));
        let (before, after) = text.split_at(found.map_or(0, |found| found.start()));
        let mark = |is_cut: bool| if is_cut { "…" } else { "" };
        let (start, end) = (mark(before.len() > BYTES_BEFORE), mark(after.len() > BYTES_AFTER));
        one_line(&[start, tail(before, BYTES_BEFORE), head(after, BYTES_AFTER), end].concat())
    }
}
