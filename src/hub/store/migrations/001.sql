-- JSON columns hold the shapes of src/session; the columns beside them repeat what is searched by.

CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID, STRICT;

-- A NULL body marks a removed session whose rows have yet to be deleted.
CREATE TABLE sessions (id INTEGER PRIMARY KEY, body TEXT) STRICT;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    place TEXT NOT NULL,
    lane INTEGER NOT NULL,
    from_peer INTEGER NOT NULL,
    about INTEGER,
    carrier INTEGER,
    key TEXT,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_place ON messages (session, place, lane);
CREATE INDEX messages_by_about ON messages (about) WHERE about IS NOT NULL;
CREATE INDEX messages_by_carrier ON messages (carrier) WHERE carrier IS NOT NULL;
CREATE UNIQUE INDEX messages_by_key ON messages (session, key) WHERE key IS NOT NULL;

-- Apart from `messages`, so that moving a message never rewrites its text.
CREATE TABLE texts (message INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;

-- Results live here. Events outlast their session, so that `events` has no gap and a report keeps its result.
CREATE TABLE events (seq INTEGER PRIMARY KEY, session INTEGER NOT NULL, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;

-- The rows of one strand are the pieces of a reply message or thought, or the first and latest forms of a tool call.
-- The body of a reply or thought is its text; any other is JSON.
CREATE TABLE log (
    seq INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    turn INTEGER,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    strand INTEGER,
    continues INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX log_by_session ON log (session);
CREATE INDEX log_by_turn ON log (session, turn);
CREATE INDEX log_by_strand ON log (strand) WHERE continues;

-- A live agent: how far its spool has been read, and its driver's state at that point.
CREATE TABLE runs (id INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- What a keeper is not yet known to have written to its agent.
CREATE TABLE outbox (run INTEGER NOT NULL, seq INTEGER NOT NULL, frame TEXT NOT NULL, PRIMARY KEY (run, seq)) STRICT;

CREATE TABLE calls (run INTEGER NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, id)) STRICT;

-- What a request gave, by the client's key. Keys start with the time, so old ones are a range.
CREATE TABLE receipts (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID, STRICT;
