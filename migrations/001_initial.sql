-- Ids are text: a Discord snowflake, `local` for the terminal, or whatever an export used.
-- Instants are seconds since the epoch.

CREATE TABLE servers (
    id          TEXT PRIMARY KEY,
    revision    INTEGER NOT NULL DEFAULT 0,  -- goes up when loaded models are out of date, in any process
    withdrawals INTEGER NOT NULL DEFAULT 0,  -- goes up when messages are taken back; spoils training under way
    left_at     REAL                         -- when the bot was removed; the data is erased some days later
);

CREATE TABLE groups (
    server TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    name   TEXT NOT NULL,
    owner  TEXT,  -- the author whose own voice this is
    PRIMARY KEY (server, name)
) WITHOUT ROWID;

CREATE TABLE channels (
    server      TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    id          TEXT NOT NULL,
    engine      TEXT,  -- NULL is off
    style       TEXT,
    strength    REAL NOT NULL DEFAULT 1,
    chime_in    REAL NOT NULL DEFAULT 0,
    cues        INTEGER NOT NULL DEFAULT 1,
    speak_first INTEGER NOT NULL DEFAULT 0,
    muted_until REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (server, id)
) WITHOUT ROWID;

CREATE TABLE context_clears (
    server       TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    conversation TEXT NOT NULL,
    last_key     INTEGER NOT NULL,  -- messages up to this one are no longer context
    PRIMARY KEY (server, conversation)
) WITHOUT ROWID;

CREATE TABLE blocklist (
    server TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    phrase TEXT NOT NULL,
    PRIMARY KEY (server, phrase)
) WITHOUT ROWID;

CREATE TABLE members (
    server    TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    id        TEXT NOT NULL,
    style     TEXT,  -- how the bot answers them
    teaches   TEXT,  -- the group that their messages teach; a separate choice
    opted_out INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (server, id)
) WITHOUT ROWID;

CREATE TABLE messages (
    key          INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, since model versions hold keys
    server       TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    conversation TEXT NOT NULL,  -- a channel, a thread or an imported chat
    id           TEXT NOT NULL,
    author       TEXT NOT NULL,  -- stable: a Discord user id where there is one
    author_name  TEXT NOT NULL,
    text         TEXT NOT NULL,
    time         TEXT,           -- ISO 8601, with the offset that the source wrote, if any
    instant      REAL,           -- `time` for ordering, read as UTC where it has no offset
    edited_at    REAL,
    reply_to     TEXT,
    group_name   TEXT,           -- given by an import; `members.teaches` wins over it
    source       TEXT NOT NULL CHECK (source IN ('discord', 'import')),
    own          INTEGER NOT NULL DEFAULT 0,  -- the bot's post
    import_key   INTEGER,        -- NULL in the bot's own log
    UNIQUE (server, conversation, id)
);
CREATE INDEX messages_in_order ON messages (server, conversation, instant);
CREATE INDEX messages_by_author ON messages (server, author);
CREATE INDEX messages_logged ON messages (server, key) WHERE import_key IS NULL;

-- Events can come late or twice, and must not bring a deleted message back.
CREATE TABLE deletions (
    server TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    id     TEXT NOT NULL,  -- a Discord message id
    PRIMARY KEY (server, id)
) WITHOUT ROWID;

-- Nor must a newer export bring back what a forgotten person had said.
CREATE TABLE forgotten (
    server TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    digest TEXT NOT NULL,  -- of the author, so that the name is not kept either
    at     REAL NOT NULL,
    PRIMARY KEY (server, digest)
) WITHOUT ROWID;

CREATE TABLE versions (
    server     TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    engine     TEXT NOT NULL,
    number     INTEGER NOT NULL,
    job        INTEGER NOT NULL,            -- versions trained together are rolled back together
    backbone   TEXT,                        -- chosen by name, for this version or one before it
    last_key   INTEGER NOT NULL,            -- the newest message that it could have learnt from
    used_logs  INTEGER NOT NULL,            -- whether that includes those with source 'discord'
    active     INTEGER NOT NULL DEFAULT 0,
    tainted    INTEGER NOT NULL DEFAULT 0,  -- it learnt from messages since withdrawn, and must be replaced
    PRIMARY KEY (server, engine, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX one_active_version ON versions (server, engine) WHERE active;
