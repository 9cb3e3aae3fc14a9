-- Training jobs, so that a restart can tell an admin that theirs was lost.
CREATE TABLE jobs (
    key        INTEGER PRIMARY KEY AUTOINCREMENT,
    server     TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    admin      TEXT,  -- who is waiting to hear, and in which channel; NULL unless asked for in Discord
    channel    TEXT,
    started_at REAL NOT NULL,
    last_key   INTEGER NOT NULL,  -- the newest message then
    summary    TEXT               -- NULL until it ends. It quotes no message
);
CREATE INDEX jobs_by_server ON jobs (server, key);
