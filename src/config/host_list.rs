//! The hosts in `config.toml`, and the edits that `host add` and `host rm` make.

use std::fs::{self, File};
use std::path::Path;

use toml_edit::{Array, DocumentMut, Item, RawString, Table, value};

use super::reading::read_source;
use super::{Config, Host};
use crate::base::error::{Code, Context, Error, Result};
use crate::base::platform::real_or_given;
use crate::base::{platform, text};

impl Config {
    pub fn hosts(&self) -> Vec<Host> {
        self.host.iter().map(|(name, host)| host.clone().called(name.get_ref())).collect()
    }

    pub fn host(&self, name: &str) -> Result<Host> {
        let hosts = self.hosts();
        if let Some(host) = hosts.iter().find(|host| host.name == name) {
            return Ok(host.clone());
        }
        let known: Vec<_> = hosts.iter().map(|host| host.name.as_str()).collect();
        let others = if known.is_empty() { String::new() } else { format!("; the hosts are {}", known.join(", ")) };
        Err(Error::new(Code::HostNotFound, format!("there is no host `{}`{others}", text::clip(name, 80)))
            .hint("lanemux host add --help"))
    }

    /// Whether this host is there already. It is an error if a host of that name has other settings.
    pub fn has_host(&self, host: &Host) -> Result<bool> {
        let Ok(known) = self.host(&host.name) else { return Ok(false) };
        if known == *host {
            return Ok(true);
        }
        let why = format!("there is already a host `{}`, with other settings", host.name);
        Err(Error::new(Code::HostExists, why).hint(format!("lanemux host rm {}", host.name)))
    }
}

pub fn add_host(path: &Path, host: &Host) -> Result<()> {
    edit(path, |config, document| {
        if config.has_host(host)? {
            return Ok(());
        }
        let mut table = Table::new();
        table.insert("command", value(Array::from_iter(&host.command)));
        if let Some(binary) = &host.binary {
            table.insert("binary", value(binary));
        }
        if let Some(cwd) = &host.cwd {
            table.insert("cwd", value(&*cwd.to_string_lossy()));
        }
        // Comments at the end of the file stay above the new table.
        let last_words = document.trailing().as_str().unwrap_or_default().to_owned();
        if last_words.contains('#') {
            table.decor_mut().set_prefix(format!("{}\n\n", last_words.trim_end()));
            document.set_trailing("");
        }
        let mut hosts = Table::new();
        hosts.set_implicit(true);
        match document.entry("host").or_insert(hosts.into()) {
            Item::Table(hosts) => hosts[&host.name] = table.into(),
            inline => inline[&host.name] = value(table.into_inline_table()),
        }
        Ok(())
    })
}

pub fn remove_host(path: &Path, name: &str) -> Result<()> {
    edit(path, |config, document| {
        config.host(name)?;
        let removed = document["host"].as_table_like_mut().and_then(|hosts| hosts.remove(name));
        // The comments above a table may be about anything, so they are put back where they were.
        let above = removed.as_ref().and_then(Item::as_table).and_then(|table| table.decor().prefix());
        if let Some(comments) = above.and_then(RawString::as_str).filter(|above| above.contains('#')) {
            let position = removed.as_ref().and_then(Item::as_table).and_then(Table::position);
            keep_comments(document, comments, position);
        }
        Ok(())
    })
}

/// Puts the comments above the first table after `position`, or else at the end.
fn keep_comments(document: &mut DocumentMut, comments: &str, position: Option<isize>) {
    let mut later = Vec::new();
    visit_tables(document.as_table_mut(), &mut |table| {
        later.extend(table.position().filter(|own| Some(*own) > position))
    });
    let Some(next) = later.into_iter().min() else {
        let last_words = document.trailing().as_str().unwrap_or_default();
        document.set_trailing(format!("{comments}{last_words}"));
        return;
    };
    visit_tables(document.as_table_mut(), &mut |table| {
        if table.position() == Some(next) {
            let own = table.decor().prefix().and_then(RawString::as_str).unwrap_or_default().to_owned();
            table.decor_mut().set_prefix(format!("{comments}{own}"));
        }
    });
}

/// Visits each table that has a header of its own.
fn visit_tables(parent: &mut Table, visit: &mut dyn FnMut(&mut Table)) {
    for (_, item) in parent.iter_mut() {
        let tables = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
            Item::Value(_) | Item::None => Vec::new(),
        };
        for table in tables {
            if !table.is_implicit() && !table.is_dotted() {
                visit(table);
            }
            visit_tables(table, visit);
        }
    }
}

/// Changes the file under a lock. It is replaced in one step, and only if the result is valid. A link stays a link.
fn edit(path: &Path, change: impl FnOnce(&Config, &mut DocumentMut) -> Result<()>) -> Result<()> {
    let writing = format!("write {}", path.display());
    let real = real_or_given(path);
    let folder = real.parent().unwrap_or(Path::new("."));
    let lock = fs::create_dir_all(folder).and_then(|()| File::open(folder)).context(&writing)?;
    lock.lock().context(&writing)?;

    let source = read_source(path)?.unwrap_or_default();
    let config = Config::parse(&source, path)?;
    let mut document: DocumentMut = source.parse().context(format_args!("read {}", path.display()))?;
    change(&config, &mut document)?;
    let edited = document.to_string();
    Config::parse(&edited, path)?;

    platform::replace_file(&real, edited.as_bytes()).context(&writing)
}
