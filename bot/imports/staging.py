"""Where messages wait while the rest of an import is read, holding no lock on the real database."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap

from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.format import Dropped, Entry, UnnamedChat
from sociolect.bot.message import Message

# SQLite unlinks the file behind temporary tables as it opens it, so even a kill leaves nothing.
_SCHEMA = """
    PRAGMA temp_store = FILE;
    PRAGMA cache_size = -65536;
    PRAGMA temp.cache_size = -65536;
    PRAGMA temp.secure_delete = OFF;
    CREATE TEMP TABLE staged (
        position     INTEGER NOT NULL,  -- the order in which to store them
        file         INTEGER NOT NULL,
        chat         INTEGER,           -- numbers the unnamed chats, which have no `conversation` yet
        conversation TEXT,
        id           TEXT NOT NULL,
        id_is_made   INTEGER NOT NULL,
        author       TEXT NOT NULL,
        author_name  TEXT NOT NULL,
        text         TEXT NOT NULL,
        time         TEXT,
        instant      REAL,
        reply_to     TEXT,
        group_name   TEXT,
        source       TEXT NOT NULL,
        label        TEXT,              -- `conversation` as the export has it
        known        INTEGER NOT NULL,  -- the bot's own log has it
        suspect      INTEGER NOT NULL,  -- it may be a forgotten person's
        part         INTEGER AS (coalesce(chat, -1 - file))  -- an unnamed chat, or a file's named ones
    );
"""
# A second "ok" in the same minute is a message of its own, and gets the same id in every export.
_NUMBER_REPEATS = """
    UPDATE staged SET id = id || '-' || repeats.number
    FROM (
        SELECT rowid AS row,
               row_number() OVER (PARTITION BY id, file, chat, conversation ORDER BY position) AS number
        FROM staged WHERE id_is_made
    ) AS repeats
    WHERE staged.rowid = repeats.row AND repeats.number > 1
"""
_PROGRESS_STEP = 5000

Progress = Callable[[int], object]  # told how many messages have been read


@dataclass(frozen=True, slots=True)
class Found:
    """The messages in the files, new or not, less those that were left out."""

    people: list[tuple[str, int]]  # with their number of messages, most first
    chats: int
    first_day: str | None
    last_day: str | None
    from_discord: int

    @property
    def messages(self) -> int:
        return sum(count for _, count in self.people)


class Staging:
    def __init__(self, connection: sqlite3.Connection, progress: Progress | None = None) -> None:
        connection.executescript(_SCHEMA)
        self.size = 0
        self.dropped: Counter[Dropped] = Counter()
        self._connection = connection
        self._progress = progress
        self._chats: dict[UnnamedChat, int] = {}

    def add(self, found: Iterable[Entry | Dropped], may_run_backwards: bool) -> None:
        """Stage all of one file or, if reading it fails, none."""
        dropped: Counter[Dropped] = Counter()
        before = self.size
        with self._connection:
            self._connection.execute("BEGIN")
            rows = self._rows(found, dropped)
            added = self._connection.executemany(
                f"INSERT INTO staged VALUES ({', '.join('?' * 14)}, ?4, 0, 0)", rows
            ).rowcount
        self.size += added
        self.dropped += dropped
        if may_run_backwards and self._runs_backwards(before):
            reverse = "UPDATE staged SET position = ?1 + ?2 + 1 - position WHERE rowid > ?1"
            self._connection.execute(reverse, (before, self.size))

    def finish(self) -> None:
        self._connection.execute(_NUMBER_REPEATS)
        self._connection.execute("CREATE INDEX temp.staged_in_order ON staged (part, position)")
        self._connection.execute("CREATE INDEX temp.staged_by_time ON staged (part, instant)")

    def census(self) -> Found:
        people = self._connection.execute(
            "SELECT author_name, count(*) FROM staged GROUP BY author ORDER BY count(*) DESC, max(position)"
        ).fetchall()
        [(chats, first, last, from_discord)] = self._connection.execute(
            "SELECT count(DISTINCT coalesce(conversation, chat)),"
            " substr(min(time), 1, 10), substr(max(time), 1, 10),"
            " count(*) FILTER (WHERE source = 'discord') FROM staged"
        )
        return Found(people, chats, first, last, from_discord)

    def messages(self) -> Iterator[Message]:
        """Each conversation in turn, in time order, for a reader who stores nothing."""
        rows = self._connection.execute(
            "SELECT coalesce(conversation, 'chat:' || chat), id, author, author_name, text, time, instant,"
            " reply_to, group_name, source FROM staged"
            " ORDER BY min(position) OVER (PARTITION BY chat, conversation), instant, position"
        )
        return starmap(Message, rows)

    def _rows(
        self, found: Iterable[Entry | Dropped], dropped: Counter[Dropped]
    ) -> Iterator[tuple[object, ...]]:
        position = self.size
        for entry in found:
            if isinstance(entry, Dropped):
                dropped[entry] += 1
                continue
            chat, name, text, (time, instant), id_, author, reply_to, group, source = entry
            if not text or text.isspace() or len(text) > limits.MESSAGE_CHARACTERS:
                dropped[Dropped.TOO_LONG if text.strip() else Dropped.EMPTY] += 1
                continue
            position += 1
            if position % _PROGRESS_STEP == 0 and self._progress:
                self._progress(position)
            if position > limits.MESSAGES:
                raise limits.TooBig(
                    f"One import takes at most {limits.MESSAGES:,} messages. Import it in parts."
                )
            if isinstance(chat, str):
                number, conversation, label = None, chat, f"{chat} {author or name}"
            else:
                number, conversation, label = self._chats.setdefault(chat, len(self._chats)), None, chat.label
            yield (
                *(position, self.size, number, conversation, id_ or make_id(label, text, instant), not id_),
                *(author or name, name, text, time, instant, reply_to, group, source),
            )

    def _runs_backwards(self, after: int) -> bool:
        [(trend,)] = self._connection.execute(
            "SELECT total((next.instant > this.instant) - (next.instant < this.instant))"
            " FROM staged AS this JOIN staged AS next ON next.rowid = this.rowid + 1 WHERE this.rowid > ?",
            (after,),
        )
        return bool(trend < 0)


def make_id(label: str, text: str, instant: float | None) -> str:
    """The same in any export of a chat, even from a phone that has renamed a contact or writes no seconds."""
    stamp = 0 if instant is None else round(instant * 1000) if instant % 1 else int(instant // 60 * 60_000)
    return f"{stamp}-{hashlib.blake2b(f'{label} {text}'.encode(), digest_size=6).hexdigest()}"
