"""From staged messages to stored ones: leaving out who asked not to be here, and what is here already.

An import is merged a part at a time, so that an old and a new export can come together. No step for one part
may read all the others, or many small files would take time in the square of their number.
"""

import hashlib
import json
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from sociolect.bot.imports.formats.format import Dropped
from sociolect.bot.imports.identities import Identities
from sociolect.bot.store import erasing, people

_DISCORD_EPOCH_MS = 1_420_070_400_000
_BEYOND_CHANCE = 10  # messages in common
_MIRRORED = 4  # messages in common, each in the same minute, when no name is
_MOST_CANDIDATES = 10  # a greeting or a broadcast is in any number of chats

# A Discord message without its id is known by its millisecond, which the id also holds.
_UNWANTED = {
    Dropped.DELETED: f"""
        id IN (SELECT id FROM deletions WHERE server = :server)
        OR source = 'discord' AND id_is_made AND CAST(round(instant * 1000) AS INTEGER) IN (
            SELECT (CAST(id AS INTEGER) >> 22) + {_DISCORD_EPOCH_MS}
            FROM deletions WHERE server = :server)""",
    Dropped.BOT: """
        source = 'discord' AND author IN (SELECT author FROM messages WHERE server = :server AND own)""",
}
_OPTED_OUT = """
    DELETE FROM staged WHERE part = :part
      AND EXISTS (SELECT 1 FROM members WHERE server = :server AND id = author AND opted_out)
"""
_LOGGED = """
    UPDATE staged SET known = 1
    WHERE source = 'discord' AND id_is_made AND author || ' ' || round(instant * 1000) IN (
        SELECT author || ' ' || round(instant * 1000) FROM messages
        WHERE server = :server AND source = 'discord')
"""
# Someone whose imported messages are all in one group stays in it.
_CARRY_GROUPS = """
    INSERT INTO carried
    SELECT author, (
        SELECT iif(min(group_name) = max(group_name) AND count(group_name) = count(*), min(group_name), NULL)
        FROM messages INDEXED BY messages_by_author
        WHERE server = :server AND author = speakers.author AND import_key NOT NULL)
    FROM (SELECT DISTINCT author FROM staged WHERE part = :part) AS speakers
    WHERE author NOT IN (SELECT author FROM carried)
"""
_INSERT = """
    INSERT OR IGNORE INTO messages (key, server, conversation, id, author, author_name, text, time, instant,
                                    reply_to, group_name, source, import_key)
    SELECT :base + position, :server, conversation, id, author, author_name, text, time, instant, reply_to,
           coalesce(group_name, (SELECT name FROM carried WHERE author = staged.author)), source, :import_key
    FROM staged WHERE part = :part AND NOT known ORDER BY position
"""
_ID_TAKEN = """
    SELECT count(*) FROM staged AS s CROSS JOIN messages AS m USING (conversation, id)
    WHERE m.server = :server AND m.text != s.text AND (m.author != s.author OR m.instant IS NOT s.instant)
"""


@dataclass(frozen=True, slots=True)
class Merged:
    key: int | None  # the import's; None if nothing was new
    added: int
    dropped: Counter[Dropped]


def merge(connection: sqlite3.Connection, server: str, formats: str) -> Merged:
    """Within a transaction, add what is new. What may not be stored is deleted from the staged messages."""
    last = dict(connection.execute("SELECT name, seq FROM sqlite_sequence").fetchall())
    shared = {"server": server, "base": last.get("messages", 0), "import_key": last.get("imports", 0) + 1}
    dropped = Counter[Dropped]()
    for reason, condition in _UNWANTED.items():
        dropped[reason] = connection.execute(f"DELETE FROM staged WHERE {condition}", shared).rowcount
    connection.execute(_LOGGED, shared)
    connection.execute("CREATE TEMP TABLE carried (author TEXT PRIMARY KEY, name TEXT) WITHOUT ROWID")
    identities, chats = Identities(connection, server), _Chats(connection, server)
    parts = connection.execute(
        "SELECT part, count(*) FROM staged GROUP BY part ORDER BY min(position)"
    ).fetchall()
    added = 0
    for part, _ in parts:
        names = shared | {"part": part}
        if part >= 0:
            chats.settle(part, identities.echoed_chats(part))
        identities.follow_renames(part)
        dropped[Dropped.OPTED_OUT] += connection.execute(_OPTED_OUT, names).rowcount
        dropped[Dropped.FORGOTTEN] += identities.leave_out_forgotten(part)
        connection.execute(_CARRY_GROUPS, names)
        added += connection.execute(_INSERT, names).rowcount
        if part >= 0 and part != parts[-1][0]:
            chats.remember(part, shared["base"])
    connection.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", chats.aliases)
    if added < sum(size for _, size in parts):
        [(dropped[Dropped.ID_TAKEN],)] = connection.execute(_ID_TAKEN, shared)
    if added:
        _record(connection, shared | {"now": time.time(), "formats": formats})
    return Merged(shared["import_key"] if added else None, added, +dropped)


def _record(connection: sqlite3.Connection, names: dict[str, Any]) -> None:
    for sql in (
        "INSERT INTO imports (key, server, created_at, formats, first_key, last_key)"
        " SELECT :import_key, :server, :now, :formats, min(key), max(key) FROM messages WHERE key > :base",
        "INSERT OR IGNORE INTO groups (server, name)"
        " SELECT DISTINCT server, group_name FROM messages NOT INDEXED"
        " WHERE key > :base AND group_name NOT NULL",
    ):
        connection.execute(sql, names)


_NEW = "staged WHERE part = :part AND NOT suspect"  # a forgotten person's messages are missing from the old
_OLD = "messages WHERE server = :server AND conversation = :conversation"
_HOLDERS = f"""
    SELECT holders, count(*) FROM (
        SELECT (SELECT json_group_array(conversation) FROM (
            SELECT conversation FROM held WHERE id = s.id AND text = s.text
            ORDER BY rowid DESC LIMIT {_MOST_CANDIDATES})) AS holders
        FROM staged AS s WHERE part = :part)
    GROUP BY holders
"""
_SHARED = """
    SELECT s.author, m.author, count(*) FROM staged AS s CROSS JOIN messages AS m
    WHERE s.part = :part {} AND m.server = :server AND m.conversation = :conversation
      AND m.id = s.id AND m.text = s.text
    GROUP BY 1, 2
"""
_IN_STRETCH = f"""
    UPDATE staged AS s SET conversation = :conversation
    WHERE part = :part {{}} AND id IN (SELECT id FROM {_OLD})
"""
# One export may have seconds, and another not.
_NEARBY = f"""
    AND s.instant BETWEEN (SELECT min(instant) FROM {_OLD}) - 60 AND (SELECT max(instant) FROM {_OLD}) + 60"""


class _Chats:
    """Tells a newer export of a stored chat from a different chat, when the export has no id for it.

    File names prove nothing: every iPhone calls its export `_chat.txt`. Two exports are of one chat if
    they mostly agree on what was said during the time that both cover.
    """

    def __init__(self, connection: sqlite3.Connection, server: str) -> None:
        self._connection = connection
        self._server = server
        self.aliases: list[tuple[str, str, str]] = []  # of people who are now stored under two names
        connection.execute(
            """CREATE TEMP TABLE held AS
               SELECT id, text, conversation FROM messages INDEXED BY messages_of_unnamed_chats
               WHERE server = ?1 AND conversation GLOB 'chat:*'
                 AND id IN (SELECT id FROM staged WHERE part >= 0 AND EXISTS (
                     SELECT 1 FROM messages INDEXED BY messages_of_unnamed_chats
                     WHERE server = ?1 AND conversation GLOB 'chat:*'))""",
            (server,),
        )
        connection.execute("CREATE INDEX temp.held_texts ON held (id, text)")

    def settle(self, part: int, echoed: set[str]) -> None:
        """Give a staged chat the conversation in which it belongs. See `Identities.echoed_chats`."""
        names: dict[str, Any] = {"server": self._server, "part": part}
        shared, nearby = dict[str, int](), ""
        if candidates := self._candidates(names):
            first, last, size, timed = self._ask(
                "min(instant), max(instant), count(*), count(instant)", _NEW, names
            )
            nearby = _NEARBY if size and timed == size else ""
            for conversation in candidates:
                here = names | {"conversation": conversation}
                is_echoed = erasing.hidden(conversation) in echoed
                shared[conversation] = self._in_common(here, nearby, first, last, size, is_echoed)
        same = sorted(filter(shared.__getitem__, shared), key=lambda conversation: -shared[conversation])
        for other in same[1:]:  # stretches of this chat that had nothing in common until now
            self._connection.execute(_IN_STRETCH.format(nearby), names | {"conversation": other})
        self._connection.execute(
            "UPDATE staged SET conversation = ? WHERE part = ? AND conversation IS NULL",
            (same[0] if same else self._new_name(names), part),
        )

    def remember(self, part: int, base: int) -> None:
        """For the parts that follow, once this one is stored under keys that start after `base`."""
        self._connection.execute(
            "INSERT INTO held SELECT id, text, conversation FROM staged"
            " WHERE part = ? AND EXISTS (SELECT 1 FROM messages WHERE key = ? + position)",
            (part, base),
        )

    def _candidates(self, names: dict[str, Any]) -> list[str]:
        """The chats that have the rarest of its messages, and any that alone has one."""
        if not self._ask("1", "held LIMIT 1", {}):
            return []
        rarity: dict[str, float] = {}
        alone: list[str] = []
        for listed, count in self._connection.execute(_HOLDERS, names):
            holders = json.loads(listed)
            alone += holders if len(holders) == 1 else []
            for conversation in holders:
                rarity[conversation] = rarity.get(conversation, 0) + count / len(holders) ** 2
        return [*dict.fromkeys([*sorted(rarity, key=lambda each: -rarity[each])[:_MOST_CANDIDATES], *alone])]

    def _in_common(
        self,
        names: dict[str, Any],
        nearby: str,
        first: float | None,
        last: float | None,
        size: int,
        is_echoed: bool,
    ) -> int:
        """How many messages the staged chat shares with a stored one, or 0 if they are different chats."""
        [old_first], [old_last] = (self._ask(f"{end}(instant)", _OLD, names) for end in ("min", "max"))
        pairs = self._connection.execute(
            _SHARED.format("" if old_first is None else nearby), names
        ).fetchall()
        shared: int = sum(count for *_, count in pairs)
        has_a_name = any(people.fold(new) == people.fold(old) for new, old, _ in pairs)
        if not (has_a_name or (nearby and old_first is not None)):
            return 0
        if first is None or last is None or old_first is None:
            [smaller] = self._ask("count(*)", f"(SELECT 1 FROM {_OLD} LIMIT {size})", names)
            agree = shared >= min(smaller, max(_BEYOND_CHANCE, smaller / 2))
        else:
            names = names | {"start": max(first, old_first), "end": min(last, old_last)}
            counts = "count(*), total(instant > :start AND instant < :end)"
            sides = (f"{side} AND instant BETWEEN :start AND :end" for side in (_NEW, _OLD))
            covered, inside = zip(*(self._ask(counts, side, names) for side in sides), strict=True)
            # Either export may begin or end within a minute, and a long one may have lost whole stretches.
            agree = shared > (min(covered) if shared >= _BEYOND_CHANCE else max(min(covered), *inside)) / 2
        one_sided = len({new for new, _, _ in pairs}) == 1
        if not agree or is_echoed:
            return shared * agree
        if not has_a_name and not one_sided and shared >= _MIRRORED:
            self._note_aliases(pairs)
        return shared if has_a_name and not (one_sided and self._has_other_people(names)) else 0

    def _note_aliases(self, pairs: list[tuple[str, str, int]]) -> None:
        """The other party's phone has other names for both. Forgetting either must reach both copies."""
        written = Counter[str]()
        for new, old, count in pairs:
            written.update({new: count, old: count})
        self.aliases += [
            (self._server, new, old)
            for new, old, count in pairs
            if count > max(written[new], written[old]) / 2
        ]

    def _has_other_people(self, names: dict[str, Any]) -> bool:
        """One person may send the same greeting to several chats."""
        new, old = (
            {people.fold(author) for (author,) in self._connection.execute(sql, names)}
            for sql in (
                "SELECT author FROM staged WHERE part = :part GROUP BY author HAVING NOT max(suspect)",
                f"SELECT DISTINCT +author FROM {_OLD}",  # the plus keeps SQLite to this chat's index
            )
        )
        return len(new & old) < min(2, len(new), len(old))

    def _new_name(self, names: dict[str, Any]) -> str:
        sql = "SELECT id, author, text FROM staged WHERE part = :part ORDER BY position LIMIT 1000"
        opening = self._connection.execute(sql, names).fetchall()
        return f"chat:{hashlib.blake2b(json.dumps(opening).encode(), digest_size=8).hexdigest()}"

    def _ask(self, columns: str, rows: str, names: dict[str, Any]) -> Any:
        return self._connection.execute(f"SELECT {columns} FROM {rows}", names).fetchone()
