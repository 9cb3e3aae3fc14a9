"""People: a member's choices, and which authors are one person.

An author is an app's id for someone or, where an export has none, their name. A person may be several.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sociolect.bot.store.database import Database
from sociolect.bot.wording import counted, printable
from sociolect.engines import SociolectError

AUTHORS = "(SELECT value FROM json_each(:authors))"

_BY_ID = "id:"
_NEAR = 10  # people listed when nobody has the very name
_SEE_AUTHORS = "`sociolect export` shows the authors."
_PHONE_NUMBER = re.compile(r"\+?[\d ().\-‐‑]{7,}")
# An alias is someone else's name too if it was given to two authors, or if both bearers wrote in one export.
_SAME_PERSON = """
    SELECT alias, author FROM (
        SELECT alias, min(author) AS author FROM aliases WHERE server = ?1 GROUP BY alias HAVING count(*) = 1
    ) AS a
    WHERE EXISTS (SELECT 1 FROM messages WHERE server = ?1 AND author = a.alias) AND NOT EXISTS (
        SELECT conversation, import_key FROM messages WHERE server = ?1 AND author = a.alias
        INTERSECT SELECT conversation, import_key FROM messages WHERE server = ?1 AND author = a.author)
    UNION SELECT owner, member FROM groups WHERE server = ?1 AND owner NOT NULL AND member NOT NULL
"""
_NAMES = """
    SELECT DISTINCT author, author_name FROM messages WHERE server = ?1 AND NOT own
    UNION SELECT author, alias FROM aliases WHERE server = ?1
"""


@dataclass(frozen=True, slots=True)
class Member:
    style: str | None = None
    teaches: str | None = None
    opted_out: bool = False


@dataclass(frozen=True, slots=True)
class Holdings:
    """What is stored of one person."""

    messages: int
    imported: int  # of those messages, with source `import`
    lessons: int
    first_key: int | None


async def member(db: Database, server: str, author: str) -> Member:
    sql = "SELECT style, teaches, opted_out FROM members WHERE server = ? AND id = ?"
    row = await db.one(sql, (server, author))
    return Member(row["style"], row["teaches"], bool(row["opted_out"])) if row else Member()


async def set_style(db: Database, server: str, author: str, group: str | None) -> None:
    await _set(db, server, [author], "style", group)


async def set_teaches(db: Database, server: str, author: str, group: str | None) -> None:
    await _set(db, server, [author], "teaches", group)


async def set_opted_out(db: Database, server: str, author: str, opted_out: bool) -> None:
    await _set(db, server, await authors_of(db, server, [author]), "opted_out", opted_out)


async def _set(db: Database, server: str, authors: list[str], column: str, value: str | bool | None) -> None:
    async with db.transaction() as connection:
        await connection.executemany(
            f"INSERT INTO members (server, id, {column}) VALUES (?, ?, ?)"
            f" ON CONFLICT (server, id) DO UPDATE SET {column} = excluded.{column}",
            [(server, author, value) for author in authors],
        )


async def link(db: Database, server: str, voice: str, member_id: str | None) -> None:
    """Record which member an imported voice is. An opt-out then covers both, and outlasts the link."""
    await db.write("UPDATE groups SET member = ? WHERE server = ? AND name = ?", (member_id, server, voice))
    if member_id and (await member(db, server, member_id)).opted_out:
        await set_opted_out(db, server, member_id, True)


def fold(name: str) -> str:
    """A name without what differs from phone to phone: case, WhatsApp's `~`, a number's spacing."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    bare = " ".join(visible.casefold().split()).removeprefix("~").strip()
    return re.sub(r"\D", "", bare) if _PHONE_NUMBER.fullmatch(bare) else bare or name


async def authors_of(db: Database, server: str, authors: Iterable[str]) -> list[str]:
    """These authors, and all others known to be the same person."""
    same = await _people(db, server)
    return sorted({other for author in authors for other in same.get(author, [author])})


async def _people(db: Database, server: str) -> dict[str, frozenset[str]]:
    """For each author who is not a person's only one, all of that person's."""
    same: dict[str, frozenset[str]] = {}
    for pair in await db.all(_SAME_PERSON, (server,)):
        person = frozenset(other for author in pair for other in same.get(author, [author]))
        same.update(dict.fromkeys(person, person))
    return same


async def identify(db: Database, server: str, who: str) -> list[str]:
    """The authors of the one person with this name or id. `id:` in front rules out names."""
    names: defaultdict[str, set[str]] = defaultdict(set)
    async for rows in db.batches(_NAMES, (server,)):
        for author, name in rows:
            names[author].add(name)
    who = who.strip()
    id_, wanted = who.removeprefix(_BY_ID), fold(who)
    if id_ in names and (who != id_ or id_ not in names[id_]):
        return await authors_of(db, server, [id_])
    same = await _people(db, server)
    found = {
        same.get(author, frozenset([author]))
        for author in names
        if wanted in map(fold, (author, *names[author]))
    }
    if len(found) == 1:
        return sorted(*found)
    if found:
        lines = [await _describe(db, server, sorted(person), names) for person in sorted(found, key=min)]
        raise SociolectError(
            "\n".join([f"{len(found)} people are called “{who}”, so nobody was erased:", *lines])
            + "\nGive the id in place of the name, or several ids if they are one person."
        )
    if id_ in same or await db.one(
        "SELECT 1 FROM members WHERE server = ?1 AND id = ?2"
        " UNION SELECT 1 FROM lessons WHERE server = ?1 AND author = ?2",
        (server, id_),
    ):
        return await authors_of(db, server, [id_])
    near = {
        same.get(author, frozenset([author]))
        for author in names
        if any(_resembles(wanted, fold(name)) for name in names[author])
    }
    lines = [await _describe(db, server, sorted(person), names) for person in sorted(near, key=min)[:_NEAR]]
    hint = "\n".join(["To erase one of these, give their id:", *lines]) if near else _SEE_AUTHORS
    raise SociolectError(f"Nothing is stored from “{who}”. {hint}")


def _resembles(wanted: str, name: str) -> bool:
    """A part of the name, the name without its accents or emoji, or a number without its country's code."""
    if wanted.isdecimal() and name.isdecimal():
        return wanted[-8:] == name[-8:]
    some, whole = (
        set(re.findall(r"\w+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", each))))
        for each in (wanted, name)
    )
    return bool(some) and some <= whole


async def _describe(db: Database, server: str, authors: list[str], names: dict[str, set[str]]) -> str:
    [(author, count, chats, first, last, imports)] = await db.all(
        f"""
        SELECT min(author), count(*), count(DISTINCT conversation), substr(min(time), 1, 10),
               substr(max(time), 1, 10),
               group_concat(DISTINCT iif(source = 'discord', ' Discord', ' import ' || import_key))
        FROM messages WHERE server = :server AND author IN {AUTHORS}
        """,
        whose(server, authors),
    )
    company = await db.all(
        f"""
        SELECT author_name FROM messages WHERE server = :server AND NOT own AND author NOT IN {AUTHORS}
          AND conversation IN (
              SELECT conversation FROM messages WHERE server = :server AND author IN {AUTHORS})
        GROUP BY author ORDER BY count(*) DESC LIMIT 3
        """,
        whose(server, authors),
    )
    id_ = f"{_BY_ID}{author}" if author in names[author] else author
    called = ", ".join(sorted({name for each in authors for name in names.get(each, ())}))
    others = f" with {', '.join(name for (name,) in company)}" if company else ""
    days = "" if first is None else f", on {first}" if first == last else f", {first} to {last}"
    held = f"{counted(count, 'message')} in {counted(chats, 'chat')}{others}"
    return printable(f"  “{id_}” ({called}): {held}{days}, from{imports}")


def whose(server: str, authors: Sequence[str]) -> dict[str, Any]:
    """The parameters of a query that uses `AUTHORS`."""
    return {"server": server, "authors": json.dumps(list(authors))}


async def holdings(db: Database, server: str, authors: Sequence[str]) -> Holdings:
    theirs = f"server = :server AND author IN {AUTHORS}"
    [(messages, imported, first_key)] = await db.all(
        f"SELECT count(*), count(*) FILTER (WHERE source = 'import'), min(key) FROM messages WHERE {theirs}",
        whose(server, authors),
    )
    lessons = await db.value(f"SELECT count(*) FROM lessons WHERE {theirs}", whose(server, authors))
    return Holdings(messages, imported, lessons, first_key)


async def lessons(db: Database, server: str, author: str) -> list[dict[str, str]]:
    sql = "SELECT prompt, replies FROM lessons WHERE server = ? AND author = ? ORDER BY number"
    return [dict(row) for row in await db.all(sql, (server, author))]
