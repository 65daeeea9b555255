//! The database's format: bringing an older one up to date, and refusing a newer one.

use std::time::Duration;

use rusqlite::config::DbConfig;

use super::Store;
use super::reserve::LOG_LIMIT;
use crate::api::wire::version_numbers;
use crate::base::error::{Code, Error, Result};

/// The format's version is the number of these that have run. A released one is never edited.
const MIGRATIONS: [&str; 3] =
    [include_str!("migrations/001.sql"), include_str!("migrations/002.sql"), include_str!("migrations/003.sql")];

impl Store {
    pub(super) fn migrate(&mut self) -> Result<()> {
        // The hub before this one may still be on its way out.
        self.check(self.db.busy_timeout(Duration::from_secs(10)))?;
        self.check(self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true))?;
        self.db.set_prepared_statement_cache_capacity(96);
        self.batch("PRAGMA locking_mode = EXCLUSIVE")?;
        let version: usize = self.one("PRAGMA user_version", [], |row| row.get::<_, u32>(0))?.unwrap_or(0) as usize;
        let Some(due) = MIGRATIONS.get(version..) else {
            let path = self.path.display();
            let known = MIGRATIONS.len();
            let newer = format!("{path} has format {version}, from a newer lanemux; this one knows up to {known}");
            return Err(Error::new(Code::StoreNewer, newer).hint("upgrade lanemux, or use another LANEMUX_HOME"));
        };
        if version == 0 {
            self.batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        // On macOS only a full sync reaches the disk. Other systems ignore this.
        self.batch("PRAGMA checkpoint_fullfsync = ON")?;
        // What is deleted is overwritten.
        self.batch("PRAGMA secure_delete = ON")?;
        self.batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        self.batch(&format!("PRAGMA journal_size_limit = {LOG_LIMIT}"))?;
        if !due.is_empty() {
            self.batch(&format!("BEGIN; {} PRAGMA user_version = {}; COMMIT", due.concat(), MIGRATIONS.len()))?;
        }
        self.require_recent_build()
    }

    fn require_recent_build(&self) -> Result<()> {
        let oldest = self.one("SELECT value FROM meta WHERE name = 'oldest_writer'", [], |row| row.get(0))?;
        let oldest: String = oldest.unwrap_or_default();
        let own = env!("CARGO_PKG_VERSION");
        if version_numbers(own) >= version_numbers(&oldest) {
            return Ok(());
        }
        let newer = format!("{} needs lanemux {oldest} or later, and this is {own}", self.path.display());
        Err(Error::new(Code::StoreNewer, newer).hint("upgrade lanemux, or use another LANEMUX_HOME"))
    }

    /// Gives the home a name that no other has, unless it has one: the machine's name, and six random digits.
    pub fn name_home(&self) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO meta VALUES ('home_name', ? || '-' || lower(hex(randomblob(3))))";
        self.run(sql, [crate::base::platform::machine_name()])
    }

    pub fn home_name(&self) -> Result<String> {
        Ok(self.one("SELECT value FROM meta WHERE name = 'home_name'", [], |row| row.get(0))?.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::work::signals::Signals;

    /// Opens a format 1 database whose sessions have the policy `all`, and a live run with these fields.
    fn migrated(fields: Value) -> Value {
        let mut run = json!({
            "id": "r1", "pid": 7, "phase": { "Idle": { "since": "2026-01-01T00:00:00Z" } }, "steers": false,
            "replayed_at": null, "steering": [], "requests": [], "reverting_to": null, "stale": false, "fate": null,
        });
        run.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lanemux.db");
        std::fs::write(&path, include_bytes!("../../../tests/formats/1.db")).unwrap();
        let update = "UPDATE sessions SET body = json_set(body, '$.agent', json(?), '$.settings.policy', 'all')";
        rusqlite::Connection::open(&path).unwrap().execute(update, [json!({ "Live": run }).to_string()]).unwrap();
        let store = Store::open(&path, Signals(folder.path().into())).unwrap();
        json!(store.sessions().unwrap()[0])
    }

    #[test]
    fn a_session_of_format_2_keeps_each_field_under_its_concern() {
        let (at, error) = ("2026-01-01T00:00:00.001Z", json!(Error::usage("no")));
        let usage = json!({ "tokens": 5, "cost": 0.1, "currency": "USD" });
        let fields = [
            ("leaving", "/process/leaving", json!(true)),
            ("error", "/process/error", error.clone()),
            ("commands_revision", "/settings/commands_revision", json!(3)),
            ("turns", "/turns/count", json!(7)),
            ("cut_short", "/turns/cut_short", json!(["m9"])),
            ("last_review", "/reviews/last", json!([{ "review": "m2", "verdict": null }])),
            ("descendants_usage", "/spending/descendants_usage", usage),
            ("budget", "/spending/budget", json!({ "cost": 2.5, "tokens": null })),
            ("limited_until", "/limit/until", json!(at)),
            ("announced_pause", "/limit/announced_until", json!(at)),
            ("on_limit", "/limit/choice", json!("wait")),
            ("failed_handoffs", "/handoffs/failed", json!([{ "harness": "other", "error": error }])),
            ("waiting", "/waiting", json!("for a test")),
        ];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lanemux.db");
        std::fs::write(&path, include_bytes!("../../../tests/formats/2.db")).unwrap();
        for (field, _, value) in &fields {
            let update = "UPDATE sessions SET body = json_set(body, '$.' || ?, json(?))";
            rusqlite::Connection::open(&path).unwrap().execute(update, (field, value.to_string())).unwrap();
        }
        let session = json!(Store::open(&path, Signals(folder.path().into())).unwrap().sessions().unwrap()[0]);
        for (field, place, value) in &fields {
            assert_eq!(session.pointer(place), Some(value), "{field}");
        }
    }

    #[test]
    fn a_run_of_format_1_goes_on_with_what_was_being_done_to_it() {
        let transition = |fields| migrated(fields)["process"]["agent"]["Live"]["transition"].take();
        assert_eq!(transition(json!({})), Value::Null);
        assert_eq!(transition(json!({ "stale": true })), "AwaitingReset");
        assert_eq!(
            transition(json!({ "stale": true, "fate": { "Rest": "Dormant" } })),
            json!({ "Exiting": { "fate": { "Rest": "Dormant" }, "is_context_discarded": true } })
        );

        let changing = migrated(json!({ "reverting_to": { "policy": "ask", "options": {} } }));
        assert_eq!(changing["settings"]["confirmed"]["policy"], "ask");
        assert_eq!(changing["process"]["agent"]["Live"]["transition"]["Configuring"]["wanted"]["policy"], "all");

        let replaying = migrated(json!({ "replayed_at": "2026-01-01T00:00:01Z" }));
        assert!(replaying["process"]["agent"]["Live"]["phase"]["Replaying"].is_object());
    }
}
