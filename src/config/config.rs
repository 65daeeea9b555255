//! `config.toml`, and how its mistakes are reported.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::num::NonZeroUsize;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Table};

use super::values::SpanOrNever;
use super::{Host, Profile, mistakes};
use crate::api::wire::{LaneDefaults, McpServer, OnLimit, Rules};
use crate::base::error::{Code, Error, Result};
use crate::base::text;
use crate::base::time::Span;

const MAX_BYTES: u64 = 1 << 20;

const MAX_LANES: NonZeroUsize = NonZeroUsize::new(4).unwrap();
const MAX_CHECKS: NonZeroUsize = NonZeroUsize::new(2).unwrap();

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub default_harness: Option<Spanned<String>>,
    pub wake_delay: Span,
    pub wake_limit: usize,
    pub max_depth: usize,
    pub max_children: usize,
    pub max_lanes: NonZeroUsize,
    pub max_checks: NonZeroUsize,
    pub lane: LaneDefaults,
    pub notify: Vec<String>,
    pub rules: Rules,
    pub on_limit: Option<OnLimit>,
    pub limit_margin: Option<Span>,
    pub limit_retry: Option<Span>,
    pub park_after: Option<SpanOrNever>,
    pub(super) host: BTreeMap<Spanned<String>, Host>,
    pub(super) mcp: BTreeMap<Spanned<String>, McpServer>,
    /// Read as profiles only to check them; `tables` is what gets merged with the built-ins.
    harness: BTreeMap<Spanned<String>, Profile>,
    #[serde(skip)]
    pub(super) tables: Table,
    /// Why the project's settings are not all in force.
    #[serde(skip)]
    pub warning: Option<String>,
    /// The project's file, if it has `[lane]` settings that are not the trusted ones.
    #[serde(skip)]
    pub(super) untrusted_lane_settings: Option<std::path::PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_harness: None,
            wake_delay: Span(Duration::from_secs(2)),
            wake_limit: 30,
            max_depth: 4,
            max_children: 64,
            max_lanes: MAX_LANES,
            max_checks: MAX_CHECKS,
            lane: LaneDefaults::default(),
            notify: Vec::new(),
            rules: Rules::default(),
            on_limit: None,
            limit_margin: None,
            limit_retry: None,
            park_after: None,
            host: BTreeMap::new(),
            mcp: BTreeMap::new(),
            harness: BTreeMap::new(),
            tables: Table::new(),
            warning: None,
            untrusted_lane_settings: None,
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        match read_source(path)? {
            Some(source) => Self::parse(&source, path),
            None => Ok(Self::default()),
        }
    }

    pub(super) fn parse(source: &str, path: &Path) -> Result<Self> {
        let mut config: Self = deserialize(source, path)?;
        config.tables = super::harness_tables(source).map_err(|error| mistake(path, source, 0, error.message()))?;
        for name in config.harness.keys().chain(&config.default_harness) {
            config
                .fallbacks(name.get_ref())
                .map_err(|error| mistake(path, source, name.span().start, &error.message))?;
        }
        super::servers::check(&config.mcp, source, path)?;
        for (name, host) in &config.host {
            let checked = host.clone().called(name.get_ref()).check();
            checked.map_err(|error| mistake(path, source, name.span().start, &error.message))?;
        }
        Ok(config)
    }
}

/// The text of a settings file, if there is such a file.
pub(super) fn read_source(path: &Path) -> Result<Option<String>> {
    let unreadable = |why: String| Error::new(Code::ConfigInvalid, format!("{}: {why}", path.display()));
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

pub(super) fn deserialize<T: DeserializeOwned>(source: &str, path: &Path) -> Result<T> {
    let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    if let Err(error) = source.parse::<Table>() {
        let cause = mistakes::wrong_syntax(source, start(&error));
        return Err(mistake(
            path,
            source,
            start(&error),
            &cause.unwrap_or_else(|| mistakes::wrong_value(error.message())),
        ));
    }
    toml::from_str(source)
        .map_err(|error| mistake(path, source, start(&error), &mistakes::wrong_value(error.message())))
}

/// Names the file, the line, and the key that the line belongs to.
pub(super) fn mistake(path: &Path, source: &str, offset: usize, why: &str) -> Error {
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
