-- Which voice each of the bot's posts was in, so that a reply to it is answered by the same one.
-- It is apart from `messages`, since an answer to a member who has opted out is not logged.
CREATE TABLE voice_posts (
    server     TEXT NOT NULL,
    id         TEXT NOT NULL,
    group_name TEXT NOT NULL,
    at         REAL NOT NULL,
    PRIMARY KEY (server, id),
    FOREIGN KEY (server, group_name) REFERENCES groups ON DELETE CASCADE ON UPDATE CASCADE
) WITHOUT ROWID;
CREATE INDEX voice_posts_by_group ON voice_posts (server, group_name);
CREATE INDEX voice_posts_by_age ON voice_posts (at);
