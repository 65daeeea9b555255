-- An operation that is under way, by the key of the request that began it. Its outcome becomes a receipt.
CREATE TABLE operations (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- Apart from `sessions`, so that a step of a session never rewrites its rules. Most sessions have no row.
CREATE TABLE rules (session INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The `_meta` with which a run opens sessions. It can hold every deny rule, so it moves out of `runs`, which each of the
-- agent's lines rewrites.
CREATE TABLE session_meta (run INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
INSERT INTO session_meta
SELECT id, body -> '$.driver.Acp.setup.session_meta' FROM runs WHERE body ->> '$.driver.Acp.setup.session_meta' IS NOT NULL;

-- Only the accounts that are paused, or whose plan's window has been read.
CREATE TABLE accounts (name TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID, STRICT;

-- What each session has used on each day, in days since the epoch. `currency` is empty in a row that counts tokens.
CREATE TABLE usage_days (
    day INTEGER NOT NULL,
    session INTEGER NOT NULL,
    harness TEXT NOT NULL,
    currency TEXT NOT NULL,
    amount REAL NOT NULL,
    PRIMARY KEY (day, session, harness, currency)
) WITHOUT ROWID, STRICT;

-- The same for each millisecond of the last days, for a `--since` that falls within a day.
CREATE TABLE usage_moments (
    at INTEGER NOT NULL,
    session INTEGER NOT NULL,
    harness TEXT NOT NULL,
    currency TEXT NOT NULL,
    amount REAL NOT NULL,
    PRIMARY KEY (at, session, harness, currency)
) WITHOUT ROWID, STRICT;

-- The name and the tags that a removed session had, if it had used anything.
CREATE TABLE usage_labels (session INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- Format 1 has only each session's sum, which is put down to the moment of its last change.
INSERT INTO usage_moments
SELECT unixepoch(body ->> '$.updated_at') * 1000, id, body ->> '$.spec.harness', '', body ->> '$.usage.tokens'
FROM sessions WHERE body ->> '$.usage.tokens' IS NOT NULL
UNION ALL
SELECT unixepoch(body ->> '$.updated_at') * 1000, id, body ->> '$.spec.harness',
    coalesce(nullif(body ->> '$.usage.currency', ''), '?'), body ->> '$.usage.cost'
FROM sessions WHERE body ->> '$.usage.cost' IS NOT NULL;
INSERT INTO usage_days SELECT at / 86400000, session, harness, currency, amount FROM usage_moments;

-- The hub keeps only the open lanes in memory: those that have not landed, or are still being tidied away.
CREATE TABLE lanes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, is_open INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX open_lanes ON lanes (id) WHERE is_open;

-- Apart from `lanes`, so that moving a lane never rewrites its ticket.
CREATE TABLE tickets (lane INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;

CREATE TABLE lane_history (seq INTEGER PRIMARY KEY, lane INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX lane_history_by_lane ON lane_history (lane);

CREATE TABLE landing_queues (number INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The files that go with a message.
CREATE TABLE attachments (message INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The words of each record of `log`, by the `seq` of its first piece. The counter `indexed` says how far that has come.
CREATE VIRTUAL TABLE search USING fts5(words, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2');

-- `oldest_writer` is the oldest version that may open this database. A release raises it when it stores a field that an
-- older one would drop.
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID, STRICT;
INSERT INTO meta VALUES ('oldest_writer', '0.2.0');

-- Agents of the runs up to this one were started by 0.1.0, and may be running its `lanemux mcp`.
INSERT INTO counters SELECT 'last_run_of_format_1', value FROM counters WHERE name = 'run';

-- A live run's `fate`, `stale` and `reverting_to` become its `transition`. While a change of settings is unconfirmed,
-- format 1 holds the wanted settings as the session's, and the confirmed ones in `reverting_to`.
UPDATE sessions SET body = json_set(
    body,
    '$.settings', json(coalesce(nullif(body -> '$.agent.Live.reverting_to', 'null'), body -> '$.settings')),
    '$.agent.Live.transition', json(CASE
        WHEN body ->> '$.agent.Live.fate' IS NOT NULL THEN json_object('Exiting', json_object(
            'fate', json(body -> '$.agent.Live.fate'),
            'is_context_discarded', json(body -> '$.agent.Live.stale')))
        WHEN body ->> '$.agent.Live.reverting_to' IS NOT NULL THEN json_object('Configuring', json_object(
            'wanted', json(body -> '$.settings'),
            'then_reset', json(body -> '$.agent.Live.stale')))
        WHEN body ->> '$.agent.Live.stale' THEN '"AwaitingReset"'
        ELSE 'null'
    END)
) WHERE body -> '$.agent.Live' IS NOT NULL;

-- An idle run's `replayed_at` becomes the phase `Replaying`.
UPDATE sessions SET body = json_set(body, '$.agent.Live.phase', json_object('Replaying', json_object(
    'since', json(body -> '$.agent.Live.phase.Idle.since'),
    'heard_at', json(body -> '$.agent.Live.replayed_at')))
) WHERE body ->> '$.agent.Live.replayed_at' IS NOT NULL AND body -> '$.agent.Live.phase.Idle' IS NOT NULL;
