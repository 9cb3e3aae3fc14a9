"""Putting imported authors in groups. What a member's own log teaches stays their own choice."""

import sqlite3
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from sociolect.bot.store import groups
from sociolect.engines import SociolectError

VOICE_MESSAGES = 30  # with fewer, a voice would be little more than its handful of lines
_IMPORTED = "server = ? AND import_key NOT NULL"


@dataclass(frozen=True, slots=True)
class Wishes:
    groups: Mapping[str, str] = field(default_factory=dict)  # by author's name or id
    voices: bool = False

    @classmethod
    def parse(cls, assignments: Iterable[str], voices: bool = False) -> "Wishes":
        chosen = {}
        for assignment in assignments:
            author, _, group = assignment.rpartition("=")
            if not author.strip() or not group.strip():
                raise SociolectError(
                    f"Write a group as AUTHOR=GROUP, such as Ana=pirate, not “{assignment}”."
                )
            chosen[author.strip()] = groups.normalise(group)
        return cls(chosen, voices)


@dataclass(slots=True)
class Grouping:
    """What was done about the wishes."""

    grouped: dict[str, str] = field(default_factory=dict)  # group by author's name
    voices: list[str] | None = None  # None if none were asked for
    too_quiet: int = 0  # people
    placed: int = 0  # people who are in another group
    members: int = 0  # of Discord, who choose for themselves


class _Author(NamedTuple):
    id: str
    name: str
    messages: int
    on_discord: bool
    in_a_shared_group: bool


def apply(connection: sqlite3.Connection, server: str, wishes: Wishes, staged_only: bool = False) -> Grouping:
    """Within a transaction. With `staged_only`, only the people in this import can become voices."""
    done = Grouping()
    for who, group in wishes.groups.items():
        for author in _identify(connection, server, who):
            _assign(connection, server, author, None if group == groups.DEFAULT else group)
        done.grouped[who] = group
    if wishes.voices:
        done.voices = []
        for person in _authors(connection, server, staged_only):
            if person.on_discord:
                done.members += 1
            elif person.in_a_shared_group:
                done.placed += 1
            elif person.messages < VOICE_MESSAGES:
                done.too_quiet += 1
            else:
                done.voices.append(voice := _voice_of(connection, server, person))
                _assign(connection, server, person.id, voice)
    return done


def _identify(connection: sqlite3.Connection, server: str, who: str) -> list[str]:
    """The ids of one person, who has another in each app."""
    known = connection.execute(
        f"SELECT DISTINCT author, author_name FROM messages WHERE {_IMPORTED}", (server,)
    ).fetchall()
    ids = {row[0] for row in known if who in row} or {
        row[0] for row in known if who.casefold() in map(str.casefold, row)
    }
    if not ids:
        names = sorted({name for _, name in known})
        listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
        advice = f"Choose from: {listed}." if names else "Import a chat first."
        raise SociolectError(f"Nobody called “{who}” wrote an imported message. {advice}")
    namesakes = connection.execute(
        f"SELECT 1 FROM messages WHERE {_IMPORTED} AND author IN ({', '.join('?' * len(ids))})"
        " GROUP BY conversation HAVING min(author) != max(author)",
        (server, *ids),
    )
    if len(ids) > 1 and namesakes.fetchone():
        if who in ids:
            return [who]
        raise SociolectError(
            f"Several people are called “{who}”. Give one of their ids: {', '.join(sorted(ids))}."
        )
    return sorted(ids)


def _authors(connection: sqlite3.Connection, server: str, staged_only: bool) -> list[_Author]:
    """The most talkative first, each under their latest name. The sides of ready-made pairs aren't people."""
    rows = connection.execute(
        f"""
        SELECT author, author_name, count(*), total(source = 'discord') > 0,
               count(group_name) > total(group_name = voice), max(key)
        FROM messages LEFT JOIN (SELECT owner, name AS voice FROM groups WHERE server = ?) ON owner = author
        WHERE {_IMPORTED} AND conversation NOT GLOB 'pair:*'
        {"AND author IN (SELECT author FROM staged)" if staged_only else ""}
        GROUP BY author ORDER BY count(*) DESC
        """,
        (server, server),
    )
    return [_Author(*row[:-1]) for row in rows]


def _voice_of(connection: sqlite3.Connection, server: str, author: _Author) -> str:
    owned = connection.execute("SELECT name FROM groups WHERE server = ? AND owner = ?", (server, author.id))
    for (name,) in owned:
        return str(name)
    name = groups.normalise(unicodedata.normalize("NFKC", author.name).strip("~ ")[:40] or "voice")
    create = "INSERT OR IGNORE INTO groups (server, name, owner) VALUES (?, ?, ?)"
    return next(
        free
        for free in chain([name], (f"{name} {number}" for number in count(2)))
        if free != groups.DEFAULT and connection.execute(create, (server, free, author.id)).rowcount
    )


def _assign(connection: sqlite3.Connection, server: str, author: str, group: str | None) -> None:
    if group:
        connection.execute("INSERT OR IGNORE INTO groups (server, name) VALUES (?, ?)", (server, group))
    connection.execute(
        f"UPDATE messages SET group_name = ? WHERE {_IMPORTED} AND author = ? AND group_name IS NOT ?",
        (group, server, author, group),
    )
