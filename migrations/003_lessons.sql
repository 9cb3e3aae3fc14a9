-- What admins have taught. A row with neither prompt nor tag is a knowledge sentence.
CREATE TABLE lessons (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    server  TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    author  TEXT,                        -- who taught it; NULL from the terminal
    added   INTEGER NOT NULL DEFAULT 1,  -- 0 for the corpus read from files, which replaces the starter
    prompt  TEXT NOT NULL DEFAULT '',
    tag     TEXT,
    after   TEXT NOT NULL DEFAULT '',    -- the bot's line before the prompt, in the same dialogue
    replies TEXT NOT NULL                -- one a line
);
CREATE INDEX lessons_by_server ON lessons (server, added);
