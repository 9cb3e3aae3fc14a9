-- One person under several names, and what keeps the forgotten out under any of them.

-- A newer export gave this author's messages to someone called `alias`.
CREATE TABLE aliases (
    server TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    alias  TEXT NOT NULL,
    author TEXT NOT NULL,
    PRIMARY KEY (server, alias, author)
) WITHOUT ROWID;

ALTER TABLE groups ADD COLUMN member TEXT;  -- the Discord member who is this imported voice's owner
CREATE INDEX groups_by_owner ON groups (server, owner);

-- A forgotten person's imported messages, by which they are known in an export that renames them.
CREATE TABLE forgotten_messages (
    server      TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    fingerprint INTEGER NOT NULL,  -- 32 bits of a hash of the text
    minute      INTEGER NOT NULL,  -- since the epoch; 0 if untimed
    chat        TEXT NOT NULL,     -- a hash of the conversation
    at          REAL NOT NULL,     -- when they were forgotten, which also tells one person from the next
    PRIMARY KEY (server, fingerprint, minute, chat, at)
) WITHOUT ROWID;
CREATE INDEX forgotten_messages_in_order ON forgotten_messages (server, chat, at, minute);
ALTER TABLE forgotten ADD COLUMN fingerprinted INTEGER NOT NULL DEFAULT 0;

-- The newest message that any training has read, and the newest that one has read with Discord's included.
ALTER TABLE servers ADD COLUMN read_key INTEGER NOT NULL DEFAULT 0;
ALTER TABLE servers ADD COLUMN logs_read_key INTEGER NOT NULL DEFAULT 0;
UPDATE servers SET (read_key, logs_read_key) = (SELECT coalesce(max(key), 0), coalesce(max(key), 0) FROM messages)
WHERE id IN (SELECT server FROM jobs UNION SELECT server FROM versions);

-- A server that the bot was never in may be the terminal's alone, and can't be said to have removed it.
ALTER TABLE servers ADD COLUMN on_discord INTEGER NOT NULL DEFAULT 0;
UPDATE servers SET on_discord = 1 WHERE id IN (
    SELECT server FROM channels WHERE id NOT GLOB '*[^0-9]*' UNION SELECT server FROM jobs WHERE admin NOT NULL);

-- Discord reports a deleted channel, but not the archived threads that went with it.
CREATE TABLE threads (
    server  TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    channel TEXT NOT NULL,
    id      TEXT NOT NULL,
    PRIMARY KEY (server, channel, id)
) WITHOUT ROWID;

ALTER TABLE deletions ADD COLUMN at REAL NOT NULL DEFAULT 0;
UPDATE deletions SET at = strftime('%s', 'now');

-- So that forgetting a member, which holds the write lock, never reads all of a server.
CREATE INDEX messages_by_group ON messages (server, group_name) WHERE group_name NOT NULL;
CREATE INDEX messages_own ON messages (server, conversation, key) WHERE own;

-- Reports name groups, and these may name someone who has since been forgotten.
UPDATE jobs SET summary = 'Its report was erased, along with messages that it described.'
WHERE summary NOT NULL AND EXISTS (SELECT 1 FROM forgotten WHERE server = jobs.server AND at > started_at);
