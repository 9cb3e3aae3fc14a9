-- Messages that asked the bot something and got no answer. The text stays in the log, and so goes with it.
CREATE TABLE misses (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    turn    INTEGER NOT NULL,  -- the key of the first message of its burst
    server  TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    engine  TEXT NOT NULL
);
CREATE INDEX misses_by_server ON misses (server, message);

-- Whether MRDF makes the starter's small talk beside the added lessons.
ALTER TABLE servers ADD COLUMN small_talk INTEGER NOT NULL DEFAULT 1;
