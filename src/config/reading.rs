//! Reading a settings file, and naming the line and the key of a mistake in it.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::{Spanned, Table};

use super::mistakes;
use crate::base::error::{Code, Error, Result};
use crate::base::text;

const MAX_BYTES: u64 = 1 << 20;

/// The text of a settings file, if there is such a file.
pub fn read_source(path: &Path) -> Result<Option<String>> {
    let unreadable = |why: String| invalid(format!("{}: {why}", path.display()));
    // Opening a named pipe would wait for a writer, and the hub with it.
    if path.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
        return Err(unreadable("a named pipe, and not a file".into()));
    }
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(unreadable(error.to_string())),
        Ok(length) if length as u64 > MAX_BYTES => Err(unreadable("larger than 1 MiB".into())),
        Ok(_) => text::decode(&bytes).map(Some).map_err(|error| unreadable(error.message)),
    }
}

pub fn deserialize<T: DeserializeOwned>(source: &str, path: &Path) -> Result<T> {
    let explain = |error: toml::de::Error, is_syntax: bool| {
        let start = error.span().map_or(0, |span| span.start);
        let cause = if is_syntax { mistakes::wrong_syntax(source, start) } else { None };
        mistake(path, source, start, &cause.unwrap_or_else(|| mistakes::wrong_value(error.message())))
    };
    source.parse::<Table>().map_err(|error| explain(error, true))?;
    toml::from_str(source).map_err(|error| explain(error, false))
}

pub fn invalid(why: impl Into<String>) -> Error {
    Error::new(Code::ConfigInvalid, why)
}

/// Turns the error of a check into a mistake on the line where `name` stands.
pub fn mistake_at(name: &Spanned<String>, source: &str, path: &Path) -> impl FnOnce(Error) -> Error {
    move |error| mistake(path, source, name.span().start, &error.message)
}

/// Names the file, the line, and the key that the line belongs to.
pub fn mistake(path: &Path, source: &str, offset: usize, why: &str) -> Error {
    let before = text::head(source, offset);
    let number = before.matches('\n').count() + 1;
    let lines: Vec<_> = source.lines().take(number).collect();
    let key = lines.into_iter().rev().take_while(|line| !mistakes::is_code_fence(line)).find_map(key_on_line);
    let key = key.map(|key| format!(" `{}`:", text::clip(key, 80))).unwrap_or_default();
    invalid(format!("{}:{number}:{key} {}", path.display(), text::clip(why.trim(), 600)))
}

/// The key that a line sets, or the table that it opens.
fn key_on_line(line: &str) -> Option<&str> {
    let line = line.trim();
    if line.starts_with('#') {
        return None;
    }
    if let Some(header) = line.strip_prefix('[') {
        return header.trim_start_matches('[').split(']').next();
    }
    let (key, _) = line.split_once('=')?;
    Some(key.trim())
}
