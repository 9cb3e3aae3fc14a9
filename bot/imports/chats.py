"""Telling a newer export of a stored chat from a different chat, when the export has no id for it.

File names prove nothing: every iPhone calls its export `_chat.txt`. Two exports are of one chat if
they mostly agree on what was said during the time that both cover.
"""

import hashlib
import json
import sqlite3
from typing import Any

_BEYOND_CHANCE = 10  # messages in common
_ONE_SIDED_TRIES = 10  # a broadcast overlaps with every chat that it went to

_OVERLAPS = """
    SELECT m.conversation, count(*) AS shared, count(DISTINCT s.author)
    FROM staged AS s CROSS JOIN messages AS m INDEXED BY messages_of_unnamed_chats
    WHERE s.chat = :chat AND m.server = :server AND m.id = s.id AND m.text = s.text
      AND m.conversation GLOB 'chat:*'
    GROUP BY m.conversation HAVING max(m.author = s.author) ORDER BY shared DESC
"""
_NEW = "staged WHERE chat = :chat"
_OLD = "messages WHERE server = :server AND conversation = :conversation"


def settle(connection: sqlite3.Connection, server: str, chat: int) -> str:
    """The conversation in which a staged chat belongs."""
    names = {"server": server, "chat": chat}
    overlaps = connection.execute(_OVERLAPS, names).fetchall()
    same: list[str] = [
        conversation
        for rank, (conversation, shared, speakers) in enumerate(overlaps)
        if (speakers > 1 or rank < _ONE_SIDED_TRIES)
        and _is_same(connection, names | {"conversation": conversation}, shared, speakers)
    ]
    for other in same[1:]:  # stretches of this chat that had nothing in common until now
        connection.execute(
            f"DELETE FROM {_NEW} AND id IN (SELECT id FROM {_OLD})", names | {"conversation": other}
        )
    return same[0] if same else _new_name(connection, chat)


def _is_same(connection: sqlite3.Connection, names: dict[str, Any], shared: int, speakers: int) -> bool:
    def ask(columns: str, rows: str) -> Any:
        return connection.execute(f"SELECT {columns} FROM {rows}", names).fetchone()

    if speakers == 1:  # one person may send the same greeting to several chats
        [common] = ask("count(DISTINCT author)", f"{_NEW} AND author IN (SELECT author FROM {_OLD})")
        if common < min(2, *(ask("count(DISTINCT author)", side)[0] for side in (_NEW, _OLD))):
            return False
    starts, ends, sizes = zip(
        *(ask("min(instant), max(instant), count(*)", side) for side in (_NEW, _OLD)), strict=True
    )
    if None in starts:
        return bool(shared == min(sizes) or shared >= max(_BEYOND_CHANCE, min(sizes) / 2))
    names = names | {"start": max(starts), "end": min(ends)}
    counts = "total(instant BETWEEN :start AND :end), total(instant > :start AND instant < :end)"
    covered, inside = zip(ask(counts, _NEW), ask(counts, _OLD), strict=True)
    # Either export may begin or end within a minute, and a long one may have lost whole stretches.
    expected = min(covered) if shared >= _BEYOND_CHANCE else max(min(covered), *inside)
    return bool(shared > expected / 2)


def _new_name(connection: sqlite3.Connection, chat: int) -> str:
    opening = connection.execute(
        f"SELECT id, author, text FROM {_NEW} ORDER BY position LIMIT 1000", {"chat": chat}
    ).fetchall()
    return f"chat:{hashlib.blake2b(json.dumps(opening).encode(), digest_size=8).hexdigest()}"
