"""Putting imported authors in groups. What a member's own log teaches stays their own choice."""

import sqlite3
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from sociolect.bot.store import groups, people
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
    called = _called(connection, server) if wishes.groups else {}
    for who, group in wishes.groups.items():
        for author in _identify(connection, server, who, called):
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


def _called(connection: sqlite3.Connection, server: str) -> dict[str, set[tuple[str, str]]]:
    """The authors that each folded name or id may mean, with how it is spelt for them."""
    called = defaultdict(set)
    for author, name in connection.execute(
        f"SELECT author, author_name FROM messages WHERE {_IMPORTED}"
        " UNION SELECT author, alias FROM aliases WHERE server = ?",
        (server, server),
    ):
        for spelling in (author, name):
            called[people.fold(spelling)].add((author, spelling))
    return called


def _identify(
    connection: sqlite3.Connection, server: str, who: str, called: Mapping[str, set[tuple[str, str]]]
) -> list[str]:
    """The ids of one person, who has another in each app. A wrong guess here is easily put right."""
    meant = called.get(people.fold(who), set())
    ids = {author for author, spelling in meant if spelling == who} or {author for author, _ in meant}
    if not ids:
        sql = f"SELECT DISTINCT author_name FROM messages WHERE {_IMPORTED} ORDER BY 1 LIMIT 31"
        names = [name for (name,) in connection.execute(sql, (server,))]
        listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
        advice = f"Choose from: {listed}." if names else "Import a chat first."
        raise SociolectError(f"Nobody called “{who}” wrote an imported message. {advice}")
    namesakes = connection.execute(
        f"SELECT 1 FROM messages INDEXED BY messages_by_author WHERE {_IMPORTED}"
        f" AND author IN ({', '.join('?' * len(ids))})"
        " GROUP BY conversation, import_key HAVING min(author) != max(author)",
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
    owned = connection.execute(
        "SELECT name FROM groups INDEXED BY groups_by_owner WHERE server = ? AND owner = ?",
        (server, author.id),
    )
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
        "UPDATE messages INDEXED BY messages_by_author SET group_name = ?"
        f" WHERE {_IMPORTED} AND author = ? AND group_name IS NOT ?",
        (group, server, author, group),
    )
