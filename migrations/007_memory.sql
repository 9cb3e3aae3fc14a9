-- Memory: the switches, who a voice is, and the index that finds what people have said.

ALTER TABLE servers ADD COLUMN memory INTEGER NOT NULL DEFAULT 1;
ALTER TABLE imports ADD COLUMN memory INTEGER DEFAULT 1;
UPDATE imports SET memory = NULL;  -- made before there was memory: off, until an admin has chosen
ALTER TABLE groups ADD COLUMN memory INTEGER NOT NULL DEFAULT 1;
ALTER TABLE groups ADD COLUMN description TEXT NOT NULL DEFAULT '';
ALTER TABLE groups ADD COLUMN invited TEXT;  -- the member whom an admin takes this imported person to be

-- The index hangs from `messages`, so whatever deletes a message deletes its words and its vector too.
CREATE TABLE memories (
    key        INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    answers    INTEGER REFERENCES messages ON DELETE CASCADE,  -- a short answer is indexed with its question
    server     TEXT NOT NULL,
    author     TEXT NOT NULL,
    channel    TEXT NOT NULL,     -- the only one where it may be recalled; '' for any
    import_key INTEGER NOT NULL,  -- 0 in the bot's own log
    prior      REAL NOT NULL,     -- how likely it is to tell anything, whatever the question
    block      INTEGER REFERENCES memory_blocks ON DELETE SET NULL,
    terms      TEXT NOT NULL,
    vector     BLOB
);
CREATE INDEX memories_by_author ON memories (server, author);
CREATE INDEX memories_by_server ON memories (server);
CREATE INDEX memories_by_question ON memories (answers) WHERE answers NOT NULL;
CREATE INDEX memories_by_block ON memories (block) WHERE block NOT NULL;
CREATE INDEX memories_to_encode ON memories (server) WHERE vector IS NULL;
CREATE INDEX memories_to_pack ON memories (server) WHERE vector NOT NULL AND block IS NULL;

CREATE VIRTUAL TABLE memory_terms USING fts5 (
    terms, content = memories, content_rowid = key, tokenize = 'porter ascii', detail = none, columnsize = 0
);

-- A bit for each dimension of like lines' vectors, side by side, so that a search reads few rows.
CREATE TABLE memory_blocks (
    id         INTEGER PRIMARY KEY,
    server     TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    author     TEXT NOT NULL,
    channel    TEXT NOT NULL,
    import_key INTEGER NOT NULL,
    tier       INTEGER NOT NULL,  -- their prior, rounded
    size       INTEGER NOT NULL,
    keys       BLOB NOT NULL,
    codes      BLOB NOT NULL
);
CREATE INDEX memory_blocks_by_author ON memory_blocks (server, author, channel, import_key, tier, size);

CREATE TABLE memory_progress (
    server    TEXT PRIMARY KEY REFERENCES servers ON DELETE CASCADE,
    last_key  INTEGER NOT NULL,  -- messages up to this one have been looked at
    used_logs INTEGER NOT NULL   -- whether that includes those with source 'discord'
) WITHOUT ROWID;

-- The word index only marks a line as deleted. This one row says when it needs purging.
CREATE TABLE memory_purge (
    removed INTEGER NOT NULL,  -- lines, since the last purge
    at      REAL NOT NULL
);
INSERT INTO memory_purge VALUES (0, 0);

CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN
    INSERT INTO memory_terms (rowid, terms) VALUES (new.key, new.terms);
END;

CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN
    INSERT INTO memory_terms (memory_terms, rowid, terms) VALUES ('delete', old.key, old.terms);
    UPDATE memory_purge SET removed = removed + 1;
    DELETE FROM memory_blocks WHERE id = old.block;  -- its other lines are packed again
    UPDATE memory_progress SET last_key = old.key - 1
    WHERE server = old.server AND last_key >= old.key AND EXISTS (SELECT 1 FROM messages WHERE key = old.key);
END;

CREATE TRIGGER memory_edited AFTER UPDATE OF text, author ON messages
WHEN new.text != old.text OR new.author != old.author BEGIN
    DELETE FROM memories WHERE key = old.key OR answers = old.key;
    UPDATE memory_progress SET last_key = old.key - 1 WHERE server = old.server AND last_key >= old.key;
END;

CREATE TRIGGER memory_opted_out_at_first AFTER INSERT ON members WHEN new.opted_out BEGIN
    DELETE FROM memories WHERE server = new.server AND author = new.id;
    DELETE FROM memories WHERE answers IN (SELECT key FROM messages WHERE server = new.server AND author = new.id);
END;

CREATE TRIGGER memory_opted_out AFTER UPDATE OF opted_out ON members WHEN new.opted_out BEGIN
    DELETE FROM memories WHERE server = new.server AND author = new.id;
    DELETE FROM memories WHERE answers IN (SELECT key FROM messages WHERE server = new.server AND author = new.id);
END;

CREATE TRIGGER memory_opted_in AFTER UPDATE OF opted_out ON members WHEN old.opted_out AND NOT new.opted_out BEGIN
    UPDATE memory_progress SET last_key = 0 WHERE server = new.server;
END;
