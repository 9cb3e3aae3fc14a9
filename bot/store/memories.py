"""Memory's switches and its index. The index only proposes keys: `recallable` decides what may be shown."""

import json
import zlib
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sociolect.bot.message import Message
from sociolect.bot.store import messages
from sociolect.bot.store.database import Database

TIERS = 8  # to a unit of prior
_BLOCK = 1024  # lines
_MOST_BLOCKS = 4000
_LEAD_IN = 50  # messages that a new one may be answering
_SAMPLE = 2000  # lines that show which words are common
_MERGE_PAGES = 200  # of the word index, in one transaction
_PURGE_WAIT_PER_BYTE = 3600 / 10**9  # of the database, since a purge rewrites the whole word index
_LONGEST_PURGE_WAIT = 3600

_MAY_BE_INDEXED = """
    m.server = :server AND NOT coalesce(members.opted_out, 0) AND (m.source = 'import' OR :use_logs)"""
_IMPORT_IS_ON = "import_key NOT IN (SELECT key FROM imports WHERE server = :server AND memory IS NOT 1)"
_IN_SCOPE = f"""
    server = :server AND (channel = '' OR channel = :channel AND :use_logs) AND {_IMPORT_IS_ON}
    AND (:authors IS NULL OR author IN (SELECT value FROM json_each(:authors)))
    AND author NOT IN (SELECT value FROM json_each(:silenced))"""


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose lines a search covers, and where they would be shown."""

    server: str
    channel: str
    use_logs: bool
    authors: Collection[str] | None = None  # None is everyone
    silenced: Collection[str] = ()

    def parameters(self, **more: object) -> dict[str, Any]:
        return more | {
            "server": self.server,
            "channel": self.channel,
            "use_logs": self.use_logs,
            "authors": None if self.authors is None else json.dumps(list(self.authors)),
            "silenced": json.dumps(list(self.silenced)),
        }


class Entry(NamedTuple):
    """What is indexed of a message."""

    message: Message
    answers: int | None
    terms: Sequence[str]
    prior: float


class Candidate(NamedTuple):
    key: int
    answers: int | None
    prior: float
    vector: bytes | None


class Block(NamedTuple):
    tier: int
    keys: bytes
    codes: bytes


class Speaker(NamedTuple):
    """An author, as of their newest indexed line."""

    author: str
    name: str
    group: str | None


async def is_on(db: Database, server: str) -> bool:
    return bool(await db.value("SELECT memory FROM servers WHERE id = ?", (server,)))


async def switch_server(db: Database, server: str, on: bool) -> None:
    await db.write("UPDATE servers SET memory = ? WHERE id = ?", (on, server))


async def switch_import(db: Database, server: str, key: int, on: bool) -> None:
    await db.write("UPDATE imports SET memory = ? WHERE server = ? AND key = ?", (on, server, key))


async def switch_group(db: Database, server: str, name: str, on: bool) -> None:
    await db.write("UPDATE groups SET memory = ? WHERE server = ? AND name = ?", (on, server, name))


async def import_switches(db: Database, server: str) -> dict[int, bool | None]:
    """By number. None is an import older than memory, which is off until an admin chooses."""
    rows = await db.all("SELECT key, memory FROM imports WHERE server = ? ORDER BY key", (server,))
    return {key: None if on is None else bool(on) for key, on in rows}


async def groups_off(db: Database, server: str) -> list[str]:
    rows = await db.all("SELECT name FROM groups WHERE server = ? AND NOT memory ORDER BY name", (server,))
    return [name for (name,) in rows]


async def recallable(db: Database, scope: Scope, keys: Collection[int]) -> list[Message]:
    """Those of these messages that may be repeated in the channel, and that no switch keeps out."""
    allowed = await db.all(
        """
        SELECT m.key FROM json_each(:keys) AS wanted
        CROSS JOIN messages AS m ON m.key = wanted.value
        CROSS JOIN servers ON servers.id = m.server AND servers.memory
        LEFT JOIN members ON members.server = m.server AND members.id = m.author
        WHERE (m.import_key IS NULL OR (SELECT memory FROM imports WHERE key = m.import_key))
          AND NOT EXISTS (
              SELECT 1 FROM groups WHERE server = m.server AND NOT memory
                AND (name IN (m.group_name, members.teaches) OR owner = m.author))
        """,
        {"keys": json.dumps([int(key) for key in keys])},
    )
    kept = [key for (key,) in allowed]
    return await messages.repeatable(db, scope.server, kept, scope.channel, scope.use_logs)


async def speakers(db: Database, server: str) -> list[Speaker]:
    # Steps from one author to the next in the index, where GROUP BY would read every line.
    rows = await db.all(
        """
        WITH RECURSIVE found (author) AS (
            SELECT min(author) FROM memories WHERE server = :server
            UNION ALL
            SELECT (SELECT min(author) FROM memories WHERE server = :server AND author > found.author)
            FROM found WHERE author NOT NULL)
        SELECT m.author, m.author_name, coalesce(members.teaches, m.group_name) FROM found
        CROSS JOIN messages AS m
            ON m.key = (SELECT max(key) FROM memories WHERE server = :server AND author = found.author)
        LEFT JOIN members ON members.server = m.server AND members.id = m.author
        """,
        {"server": server},
    )
    return [Speaker(*row) for row in rows]


async def holding(db: Database, scope: Scope, phrases: Iterable[str], limit: int) -> list[int]:
    """The newest lines that hold all the terms of any one of these phrases."""
    tags = [_tag(scope.server, author) for author in scope.authors or ()] or [_tag(scope.server)]
    either = " OR ".join(f"({' AND '.join(map(_quoted, each.split()))})" for each in phrases)
    rows = await db.all(
        "SELECT key FROM memory_terms CROSS JOIN memories ON key = memory_terms.rowid"
        f" WHERE memory_terms MATCH :query AND {_IN_SCOPE} ORDER BY memory_terms.rowid DESC LIMIT :limit",
        scope.parameters(query=f"({' OR '.join(map(_quoted, tags))}) AND ({either})", limit=limit),
    )
    return [key for (key,) in rows]


async def blocks(db: Database, scope: Scope, lines: int) -> list[Block]:
    """About so many lines' codes: all of them, or else the likeliest to tell anything."""
    rows = await db.all(
        f"""
        SELECT tier, keys, codes FROM memory_blocks WHERE id IN (
            SELECT id FROM (
                SELECT id, sum(size) OVER (ORDER BY tier DESC, id DESC) - size AS before
                FROM memory_blocks WHERE {_IN_SCOPE})
            WHERE before < :lines ORDER BY before LIMIT {_MOST_BLOCKS})
        """,
        scope.parameters(lines=lines),
    )
    return [Block(*row) for row in rows]


async def candidates(db: Database, keys: Iterable[int]) -> list[Candidate]:
    rows = await db.all(
        "SELECT memories.key, answers, prior, vector FROM json_each(?) AS wanted"
        " CROSS JOIN memories ON memories.key = wanted.value",
        (json.dumps(sorted(keys)),),
    )
    return [Candidate(*row) for row in rows]


async def earliest(db: Database, scope: Scope, limit: int) -> list[int]:
    """The first lines of each author in the scope that make sense alone."""
    keys = []
    for author in scope.authors or ():
        keys += await db.all(
            f"SELECT key FROM memories INDEXED BY memories_by_author WHERE author = :author AND {_IN_SCOPE}"
            " AND answers IS NULL ORDER BY key LIMIT :limit",
            scope.parameters(author=author, limit=limit),
        )
    return [key for (key,) in keys]


async def counts(db: Database, server: str) -> tuple[int, int]:
    """How many lines of imports that are on, or of the log, are indexed; and how many have no vector."""
    [(lines, waiting)] = await db.all(
        f"""
        SELECT count(*), count(*) FILTER (WHERE vector IS NULL)
        FROM memories WHERE server = :server AND {_IMPORT_IS_ON}
        """,
        {"server": server},
    )
    return lines, waiting


async def is_behind(db: Database, server: str, use_logs: bool) -> bool:
    """Whether `add_next` has anything to do."""
    progress = await db.one("SELECT last_key, used_logs FROM memory_progress WHERE server = ?", (server,))
    if progress is None or progress["used_logs"] != use_logs:
        return True
    return (
        await db.one(
            "SELECT 1 FROM messages NOT INDEXED WHERE key > ? AND server = ? AND (source = 'import' OR ?)",
            (progress["last_key"], server, use_logs),
        )
        is not None
    )


Reader = Callable[[list[Message], set[int], list[list[str]]], Awaitable[list[Entry]]]
"""Given messages, the keys of those that are yet to be indexed, and the terms of some that are."""


async def add_next(db: Database, server: str, use_logs: bool, limit: int, read: Reader) -> float:
    """Index the next messages by their words. Returns how much of the store is now done, up to 1.

    It is one transaction, so that nothing is edited or withdrawn between being read and being indexed.
    """
    given = {"server": server, "use_logs": use_logs, "limit": limit}
    async with db.transaction() as connection:

        async def rows(sql: str) -> list[Any]:
            return list(await connection.execute_fetchall(sql, given))

        known = await rows("SELECT last_key, used_logs FROM memory_progress WHERE server = :server")
        resumes = bool(known) and known[0]["used_logs"] == use_logs
        given["after"] = known[0]["last_key"] if resumes else 0
        if not (resumes or use_logs):
            await connection.execute("DELETE FROM memories WHERE server = :server AND channel != ''", given)
        # The + keeps SQLite walking the keys, rather than sorting all of the server's messages.
        select = f"{messages.SELECT} WHERE +{_MAY_BE_INDEXED.strip()}"
        new = await rows(f"{select} AND m.key > :after ORDER BY m.key LIMIT :limit")
        [(newest,)] = await rows("SELECT coalesce(max(key), 0) FROM messages")
        last = given["last"] = new[-1]["key"] if len(new) == limit else newest
        indexed = await rows("SELECT key FROM memories WHERE key > :after AND key <= :last")
        if wanted := {row["key"] for row in new} - {key for (key,) in indexed}:
            before = await rows(f"{select} AND m.key <= :after ORDER BY m.key DESC LIMIT {_LEAD_IN}")
            sample = await rows(
                f"SELECT terms FROM memories WHERE server = :server ORDER BY key DESC LIMIT {_SAMPLE}"
            )
            entries = await read(
                [Message(*row) for row in (*reversed(before), *new)],
                wanted,
                [terms.split()[2:] for (terms,) in sample],
            )
            await connection.executemany(
                "INSERT INTO memories (key, answers, server, author, channel, import_key, prior, terms)"
                " SELECT key, ?, server, author, iif(source = 'import', '', conversation),"
                " coalesce(import_key, 0), ?, ? FROM messages WHERE key = ?",
                (_row(server, entry) for entry in entries),
            )
        await connection.execute(
            "INSERT OR REPLACE INTO memory_progress"
            " SELECT id, :last, :use_logs FROM servers WHERE id = :server",
            given,
        )
    return float(last / newest) if newest else 1.0


async def to_encode(db: Database, server: str, before: int, limit: int) -> list[tuple[int, str, str, str]]:
    """The newest lines with no vector: the key, the terms, the question if any, and the text."""
    rows = await db.all(
        f"""
        SELECT key, terms, coalesce((SELECT text FROM messages WHERE key = answers), ''),
               (SELECT text FROM messages WHERE key = memories.key)
        FROM memories INDEXED BY memories_to_encode
        WHERE server = :server AND vector IS NULL AND key < :before AND {_IMPORT_IS_ON}
        ORDER BY key DESC LIMIT :limit
        """,
        {"server": server, "before": before, "limit": limit},
    )
    return [(key, terms, question, text) for key, terms, question, text in rows]


async def add_vectors(db: Database, vectors: Iterable[tuple[bytes, int, str]]) -> None:
    """Each with its line's key and terms, so that a line edited meanwhile doesn't get its old vector."""
    async with db.transaction() as connection:
        await connection.executemany("UPDATE memories SET vector = ? WHERE key = ? AND terms = ?", vectors)


async def pack(db: Database, server: str, limit: int) -> bool:
    """Put vectors in blocks, where a search sees them. False if there were none to put."""
    loose = "memories INDEXED BY memories_to_pack WHERE server = ? AND vector NOT NULL AND block IS NULL"
    if not await db.one(f"SELECT 1 FROM {loose}", (server,)):
        return False
    same = "server = ? AND author = ? AND channel = ? AND import_key = ? AND tier = ?"
    async with db.transaction() as connection:
        rows = await connection.execute_fetchall(
            f"SELECT server, author, channel, import_key, CAST(round(prior * {TIERS}) AS INTEGER),"
            f" key, vector FROM (SELECT * FROM {loose} LIMIT ?) ORDER BY 2, 3, 4, 5, 6",
            (server, limit),
        )
        for kind, grouped in groupby(rows, key=lambda row: tuple(row[:5])):
            lines = list(grouped)
            while lines:
                unfilled = await connection.execute_fetchall(
                    f"SELECT id, size, keys, codes FROM memory_blocks WHERE {same} AND size < {_BLOCK}", kind
                )
                block, size, keys, codes = next(iter(unfilled), (None, 0, b"", b""))
                added, lines = lines[: _BLOCK - size], lines[_BLOCK - size :]
                keys += np.array([line["key"] for line in added], "<i8").tobytes()
                codes += np.packbits(
                    np.frombuffer(b"".join(line["vector"] for line in added), np.int8) > 0
                ).tobytes()
                [(block,)] = await connection.execute_fetchall(
                    "INSERT INTO memory_blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                    " SET size = excluded.size, keys = excluded.keys, codes = excluded.codes RETURNING id",
                    (block, *kind, size + len(added), keys, codes),
                )
                await connection.executemany(
                    "UPDATE memories SET block = ? WHERE key = ?", [(block, line["key"]) for line in added]
                )
    return True


async def purge_terms(db: Database, now: float, *, at_once: bool = False) -> None:
    """Clear removed lines out of the word index, unless that was done too lately for its size."""
    [(removed, at)] = await db.all("SELECT removed, at FROM memory_purge")
    if removed and (at_once or now >= at + min(await db.size() * _PURGE_WAIT_PER_BYTE, _LONGEST_PURGE_WAIT)):
        await _merge_terms(db)
        # Lines removed meanwhile are still owed a purge, whoever else has finished one.
        await db.write(
            "UPDATE memory_purge SET removed = iif(removed = ?, 0, removed), at = ?", (removed, now)
        )


async def _merge_terms(db: Database) -> None:
    """In steps, so that others may write between them."""
    pages = -_MERGE_PAGES  # a negative number begins a merge of everything
    while True:
        async with db.transaction() as connection:
            [(before,)] = await connection.execute_fetchall("SELECT total_changes()")
            await connection.execute(
                "INSERT INTO memory_terms (memory_terms, rank) VALUES ('merge', ?)", (pages,)
            )
            [(after,)] = await connection.execute_fetchall("SELECT total_changes()")
        if after - before < 2:  # how FTS5 says that nothing was left to merge
            return
        pages = _MERGE_PAGES


def _row(server: str, entry: Entry) -> tuple[int | None, float, str, int]:
    terms = " ".join([_tag(server), _tag(server, entry.message.author), *entry.terms])
    return entry.answers, entry.prior, terms, entry.message.key


def _tag(*owner: str) -> str:
    """A term that nobody can type, by which a search skips the lines of other servers and other authors."""
    return f"§{zlib.crc32(' '.join(owner).encode())}"


def _quoted(term: str) -> str:
    return '"' + term.replace('"', '""') + '"'
