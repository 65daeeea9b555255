//! `config.toml`, and how its mistakes are reported.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::{Spanned, Table};

use super::values::Span;
use super::{Profile, mistakes};
use crate::error::{Code, Error, Result};
use crate::text;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default_harness: Option<Spanned<String>>,
    pub wake_delay: Span,
    pub wake_limit: usize,
    pub max_depth: usize,
    pub max_children: usize,
    pub notify: Vec<String>,
    /// Read as profiles only to check them; `tables` is what gets merged with the built-ins.
    harness: BTreeMap<Spanned<String>, Profile>,
    #[serde(skip)]
    pub(super) tables: Table,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_harness: None,
            wake_delay: Span(Duration::from_secs(2)),
            wake_limit: 30,
            max_depth: 4,
            max_children: 64,
            notify: Vec::new(),
            harness: BTreeMap::new(),
            tables: Table::new(),
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let unreadable = |why: String| Error::new(Code::ConfigInvalid, format!("{}: {why}", path.display()));
        let mut bytes = Vec::new();
        match std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(Self::default()),
            Err(error) => return Err(unreadable(error.to_string())),
            Ok(length) if length as u64 > MAX_BYTES => return Err(unreadable("larger than 1 MiB".into())),
            Ok(_) => {}
        }
        let source = text::decode(&bytes).map_err(|error| unreadable(error.message))?;
        Self::parse(&source, path)
    }

    pub(super) fn parse(source: &str, path: &Path) -> Result<Self> {
        let at = |offset: usize, why: &str| mistake(path, source, offset, why);
        let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
        if let Err(error) = source.parse::<Table>() {
            let cause = mistakes::wrong_syntax(source, start(&error));
            return Err(at(start(&error), cause.as_deref().unwrap_or(error.message())));
        }
        let located = |error: toml::de::Error| at(start(&error), &mistakes::wrong_value(error.message()));
        let mut config: Self = toml::from_str(source).map_err(located)?;
        config.tables = super::harness_tables(source).map_err(located)?;
        for name in config.harness.keys() {
            config.resolve(name.get_ref()).map_err(|error| at(name.span().start, &error.message))?;
        }
        if let Some(name) = &config.default_harness {
            config.resolve(name.get_ref()).map_err(|error| at(name.span().start, &error.message))?;
        }
        Ok(config)
    }
}

/// Names the file, the line, and the key that the line belongs to.
fn mistake(path: &Path, source: &str, offset: usize, why: &str) -> Error {
    let before = text::head(source, offset);
    let number = before.matches('\n').count() + 1;
    let lines: Vec<_> = source.lines().take(number).collect();
    let key = lines.into_iter().rev().take_while(|line| !mistakes::is_code_fence(line)).find_map(key_on_line);
    let key = key.map(|key| format!(" `{}`:", text::clip(key, 80))).unwrap_or_default();
    Error::new(Code::ConfigInvalid, format!("{}:{number}:{key} {}", path.display(), text::clip(why.trim(), 600)))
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
