//! Arguments that several commands share.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::text;
use crate::time::{Time, parse_duration};
use crate::wire::{MAX_MESSAGE_BYTES, TagFilter, message_too_long};

#[derive(clap::Args)]
pub struct Text {
    /// The text, or - to read it from stdin
    text: Option<OsString>,
    /// Read the text from a file; it follows TEXT if both are given
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Text {
    pub fn read(&self) -> Result<Option<String>> {
        let argument = self.text.as_ref().map(|text| match text.as_bytes() {
            b"-" => read_text("stdin", Ok(std::io::stdin())),
            bytes => read_text("the text", Ok(bytes)),
        });
        let file = self.file.as_ref().map(|path| match path.as_os_str().as_bytes() {
            b"-" => read_text("stdin", Ok(std::io::stdin())),
            _ => read_text(&path.display().to_string(), std::fs::File::open(path)),
        });
        let parts = argument.into_iter().chain(file).collect::<Result<Vec<_>>>()?;
        let text = (!parts.is_empty()).then(|| parts.join("\n\n"));
        if text.as_ref().is_some_and(|text| text.len() > MAX_MESSAGE_BYTES) { Err(too_long()) } else { Ok(text) }
    }

    pub fn require(&self) -> Result<String> {
        self.read()?.ok_or_else(|| Error::usage("there is no text to send").hint("give TEXT, - for stdin, or -f FILE"))
    }
}

fn too_long() -> Error {
    message_too_long().hint("put it in a file, and tell the agent its path")
}

fn read_text(source: &str, reader: std::io::Result<impl Read>) -> Result<String> {
    // UTF-16 may take two bytes for each one that it becomes.
    let most = 2 * MAX_MESSAGE_BYTES + 2;
    let mut bytes = Vec::new();
    let read = reader.and_then(|reader| reader.take(most as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::usage(format!("cannot read {source}: {error}")))? > most {
        return Err(too_long());
    }
    text::decode(&bytes).map_err(|error| Error::usage(format!("cannot read {source}: {error}")))
}

#[derive(Clone, Copy, clap::Args)]
pub struct Patience {
    /// Stop waiting after this long; the turn goes on
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Keep waiting while a permission request is open, for someone else to answer it
    #[arg(long)]
    pub wait_blocked: bool,
}

impl Patience {
    pub fn until(self) -> Option<Time> {
        self.timeout.map(|timeout| Time::now() + timeout)
    }
}

pub fn key_value(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or_else(|| "write it as KEY=VALUE".into())
}

pub fn tag_filter(text: &str) -> Result<TagFilter, String> {
    Ok(match text.split_once('=') {
        Some((key, value)) => TagFilter { key: key.into(), value: Some(value.into()) },
        None => TagFilter { key: text.into(), value: None },
    })
}
