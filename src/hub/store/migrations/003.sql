-- What looks at a target and checks have found, by a digest of what was asked. `at` is in milliseconds since the epoch.
CREATE TABLE findings (key TEXT PRIMARY KEY, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX findings_by_age ON findings (at);

-- The jobs that are finding more.
CREATE TABLE shared_jobs (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The slash commands that each session's agent offers.
CREATE TABLE commands (session INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE amendments (seq INTEGER PRIMARY KEY, lane INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX amendments_by_lane ON amendments (lane);

-- What the report tells of each lane. `at` is in milliseconds since the epoch.
CREATE TABLE lane_facts (seq INTEGER PRIMARY KEY, lane INTEGER NOT NULL, at INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX lane_facts_by_lane ON lane_facts (lane);

-- Digests of the variables of each open lane.
CREATE TABLE fingerprints (lane INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The standing orders of `lane watch`. Each has a fingerprint too, under its id.
CREATE TABLE orders (id INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The name of the lane that has paid for each session. It outlasts both.
CREATE TABLE usage_lanes (session INTEGER PRIMARY KEY, lane TEXT NOT NULL) STRICT;
INSERT OR IGNORE INTO usage_lanes
SELECT CAST(substr(member.value, 2) AS INTEGER), lanes.name
FROM lanes, json_each(json_insert(lanes.body -> '$.reviewers', '$[#]', lanes.body ->> '$.worker')) AS member
WHERE member.value IS NOT NULL;

-- The ticket with its amendments and its terms, for an agent that takes the lane over.
CREATE TABLE assignments (lane INTEGER PRIMARY KEY, text TEXT NOT NULL) STRICT;
INSERT INTO assignments
SELECT lanes.id, coalesce(
    (SELECT texts.text FROM messages JOIN texts ON texts.message = messages.id
     WHERE 's' || messages.session = lanes.body ->> '$.worker' ORDER BY messages.id LIMIT 1),
    tickets.text)
FROM lanes JOIN tickets ON tickets.lane = lanes.id WHERE is_open;

-- Advice for a worker that is yet to start becomes an amendment.
INSERT INTO amendments
SELECT NULL, id, json_object('by', 'whoever retried it', 'text', body ->> '$.advice')
FROM lanes WHERE body ->> '$.advice' IS NOT NULL;

UPDATE lanes SET body = json_patch(body, '{"settings": {
    "cache": [], "tests": {}, "prove": false, "mend": false, "max_file_size": 10000000, "hooks": true, "sign": true}}');

-- Format 2 has each verdict only as a line of the history. The last SHIP was for the pin.
UPDATE lanes SET body = json_set(body, '$.verdicts', json((
    SELECT json_group_array(json_object('reviewer', value, 'verdict', 'SHIP', 'commit', lanes.body ->> '$.pin.commit'))
    FROM json_each(lanes.body, '$.settings.reviewers')
))) WHERE body ->> '$.verdict' = 'SHIP' AND body ->> '$.pin.commit' IS NOT NULL;

-- A lane's jobs are other ones now. Those that were running are ended, and the lane begins its step again.
UPDATE lanes SET body = json_set(body, '$.errand', NULL)
WHERE body ->> '$.errand' IN (SELECT key FROM operations WHERE body -> '$.purpose.ForLane' IS NOT NULL);
DELETE FROM operations WHERE body -> '$.purpose.ForLane' IS NOT NULL;

-- A lane whose target was being moved has that move finished, if the branch has moved.
UPDATE lanes SET body = json_set(lanes.body, '$.phase', json_object('Following', json_object(
    'from', landing_queues.body ->> '$.activity.Moving.from',
    'to', landing_queues.body ->> '$.activity.Moving.to',
    'pause', NULL)))
FROM landing_queues, json_each(landing_queues.body, '$.batch') AS member
WHERE landing_queues.body -> '$.activity.Moving' IS NOT NULL
    AND member.value ->> '$.lane' = lanes.body ->> '$.id' AND lanes.body -> '$.phase.Queued' IS NOT NULL;
DROP TABLE landing_queues;

-- Any other lane that was being checked or merged is pinned again. A SHIP stands if the change is the same.
UPDATE lanes SET body = json_set(body, '$.phase', 'Pinning', '$.errand', NULL)
WHERE body ->> '$.phase' IN ('Pinning', 'Checking') OR body -> '$.phase.Queued' IS NOT NULL OR body -> '$.phase.CatchingUp' IS NOT NULL;
UPDATE lanes SET body = json_set(body, '$.errand', NULL) WHERE body ->> '$.phase' = 'Retiring';

UPDATE meta SET value = '0.3.0' WHERE name = 'oldest_writer';

-- A removed session's events lose its words.
ALTER TABLE events ADD COLUMN is_stripped INTEGER NOT NULL DEFAULT 0;
CREATE INDEX whole_events ON events (session) WHERE NOT is_stripped;

-- The receipts that quote a session, and go with it.
CREATE TABLE quoting_receipts (session INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (session, key)) WITHOUT ROWID, STRICT;

-- Earlier formats did not overwrite what was deleted, so a database that has been used is rewritten once.
INSERT INTO counters SELECT column1, 1 FROM (VALUES ('purges'), ('must_rewrite')), counters WHERE name = 'session';

-- The index is made again, since text without spaces is now split into its letters.
INSERT INTO search (search) VALUES ('delete-all');
DELETE FROM counters WHERE name = 'indexed';

-- A session's fields are grouped by concern.
WITH moves (field, concern, name) AS (VALUES
    ('rules', 'settings', 'harness'), ('settings', 'settings', 'confirmed'), ('offers', 'settings', 'offers'),
    ('commands_revision', 'settings', 'commands_revision'), ('takes', 'settings', 'takes'),
    ('agent', 'process', 'agent'), ('error', 'process', 'error'), ('leaving', 'process', 'leaving'),
    ('parks_at_once', 'process', 'parks_at_once'),
    ('turns', 'turns', 'count'), ('task', 'turns', 'task'), ('unsettled', 'turns', 'unsettled'),
    ('cut_short', 'turns', 'cut_short'), ('unsteerable', 'turns', 'unsteerable'),
    ('last_review', 'reviews', 'last'), ('subject', 'reviews', 'subject'),
    ('counts', 'mail', 'counts'), ('waking', 'mail', 'waking'), ('written_to', 'mail', 'written_to'),
    ('usage', 'spending', 'usage'), ('descendants_usage', 'spending', 'descendants_usage'),
    ('budget', 'spending', 'budget'), ('over_budget', 'spending', 'over_budget'),
    ('has_told_of_budget', 'spending', 'has_told_of_budget'), ('is_warned_of_cost', 'spending', 'is_warned_of_cost'),
    ('limited_until', 'limit', 'until'), ('announced_pause', 'limit', 'announced_until'),
    ('on_limit', 'limit', 'choice'),
    ('handoff', 'handoffs', 'current'), ('failed_handoffs', 'handoffs', 'failed'), ('brief', 'handoffs', 'brief'),
    ('visitor', 'remote', 'visitor'), ('visits', 'remote', 'visits'))
UPDATE sessions SET body = (
    SELECT json_group_object(key, json(value)) FROM (
        SELECT key, sessions.body -> key AS value FROM json_each(sessions.body) WHERE key NOT IN (SELECT field FROM moves)
        UNION ALL
        SELECT concern, json_group_object(name, sessions.body -> field) FROM moves
        WHERE sessions.body -> field IS NOT NULL GROUP BY concern)
) WHERE body IS NOT NULL;
