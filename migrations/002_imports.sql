-- Imports, so that they can be listed and undone. File names are not kept: they often name a person.

CREATE TABLE imports (
    key        INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so undoing twice can't hit another import
    server     TEXT NOT NULL REFERENCES servers ON DELETE CASCADE,
    created_at REAL NOT NULL,
    formats    TEXT NOT NULL,
    first_key  INTEGER NOT NULL,  -- its messages lie in this range, which spares an index on `import_key`
    last_key   INTEGER NOT NULL
);

-- A chat whose export has no id for it is named `chat:…`, and found again by the ids of its messages.
CREATE INDEX messages_of_unnamed_chats ON messages (server, id) WHERE conversation GLOB 'chat:*';
