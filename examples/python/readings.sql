-- The database of to_sqlite.py. Query the views `readings` and `gaps`. Times are in milliseconds.
PRAGMA journal_mode = WAL;  -- so that a query never holds up the consumer
PRAGMA synchronous = FULL;  -- so that a commit survives a power cut

CREATE TABLE IF NOT EXISTS stored (
    device TEXT, seq INTEGER,
    series INTEGER,  -- from 1, and one more each time that the device's numbers start again
    fingerprint BLOB, key TEXT, type TEXT, body BLOB, fields TEXT,
    time_ms INTEGER, boot TEXT, uptime_ms INTEGER, has_own_time INTEGER, received_ms INTEGER,
    PRIMARY KEY (device, seq, series));

-- The lowest number and the latest date among the dated messages of a series, or 0.
CREATE TABLE IF NOT EXISTS series (
    device TEXT, series INTEGER, lowest_seq INTEGER, latest_ms INTEGER,
    PRIMARY KEY (device, series));

-- When each boot began: by the device's own clock once it tells, and at the latest.
CREATE TABLE IF NOT EXISTS boots (
    device TEXT, boot TEXT, began_ms INTEGER, began_by_ms INTEGER,
    PRIMARY KEY (device, boot));

CREATE TABLE IF NOT EXISTS unreadable (
    received_ms INTEGER, key TEXT, error TEXT, properties TEXT, body BLOB);

-- A view, so that a reading gets its true date as soon as a later message dates its boot.
CREATE VIEW IF NOT EXISTS readings AS
SELECT device, series, seq, key, type, body, fields, received_ms,
       coalesce(time_ms, began_ms + uptime_ms, began_by_ms + uptime_ms, received_ms) AS time_ms,
       NOT has_own_time OR coalesce(time_ms, began_ms + uptime_ms) IS NULL AS is_estimate
FROM stored LEFT JOIN boots USING (device, boot);

-- Also a view, since a gap closes when a batch or a delayed message brings its numbers.
CREATE VIEW IF NOT EXISTS gaps AS
SELECT device, series, previous + 1 AS first_seq, seq - 1 AS last_seq, received_ms AS since_ms
FROM (SELECT device, series, seq, received_ms,
             lag(seq) OVER (PARTITION BY device, series ORDER BY seq) AS previous FROM stored)
WHERE seq > previous + 1;
