"""Who an export's authors are, when their names have changed since the last one.

Many exports have no ids, and show a person as a number, as `~ Name` or as whatever the phone calls them. So
people are known by what they wrote: a stored person by their messages, a forgotten one by fingerprints.
"""

import sqlite3
from collections import Counter, defaultdict
from functools import cached_property

from sociolect.bot.imports.staging import make_id
from sociolect.bot.store import erasing, people

_WIDEST_ZONE = 14 * 60  # minutes by which a time without an offset may read later than it was
_TELLING = 16  # characters. Two people seldom write a longer message at the same time

_ANYONE = "SELECT 1 FROM messages WHERE server = :server"
_NAMED_ONLY = "s.author = s.author_name"
# Two people's "ok" in one minute are numbered by their order, which proves nothing about who is who.
_TWINS = """
    SELECT s.conversation, s.author, m.author, count(*) FROM staged AS s CROSS JOIN messages AS m
    WHERE s.part = :part AND m.server = :server AND m.conversation = s.conversation
      AND m.id = s.id AND m.text = s.text AND (s.author = s.author_name OR m.author = m.author_name)
      AND NOT (s.id_is_made AND (
          s.id GLOB '*-*-*'
          OR s.id || '-2' IN (SELECT id FROM staged WHERE part = :part AND id GLOB '*-2')
          OR EXISTS (SELECT 1 FROM messages
                     WHERE server = :server AND conversation = s.conversation AND id = s.id || '-2')))
    GROUP BY 1, 2, 3
"""
# In a chat with an id of its own, the ids that we make depend on the author, so they match no renamed twin.
_TWINS_BY_TIME = f"""
    SELECT s.conversation, s.author, m.author, count(*) FROM staged AS s CROSS JOIN messages AS m
    WHERE s.part = :part AND s.id_is_made AND {_NAMED_ONLY}
      AND m.key IN (SELECT key FROM messages
                    WHERE server = :server AND conversation = s.conversation AND instant = s.instant LIMIT 50)
      AND m.text = s.text
    GROUP BY 1, 2, 3
"""
_KNOWN_ALIASES = f"""
    SELECT alias, min(author) FROM aliases
    WHERE server = :server AND alias IN (SELECT author FROM staged AS s WHERE part = :part AND {_NAMED_ONLY})
      AND NOT EXISTS (SELECT 1 FROM messages WHERE server = :server AND author = alias)
    GROUP BY alias HAVING count(*) = 1
"""
# A match's weight is how unlikely it is to be chance: 2 is proof.
_ECHOES = f"""
    CREATE TEMP TABLE echoes AS
    SELECT s.rowid AS row, s.part, f.chat, f.at, f.minute - CAST(s.instant / 60 AS INTEGER) AS shift,
           CASE WHEN length(s.text) >= {_TELLING} THEN 2
                WHEN f.minute = CAST(s.instant / 60 AS INTEGER) THEN 1 ELSE 0.5 END AS weight
    FROM staged AS s CROSS JOIN forgotten_messages AS f
    WHERE f.server = :server AND f.fingerprint = fingerprint(:server, s.instant, s.text)
      AND f.minute BETWEEN coalesce(s.instant / 60 - {2 * _WIDEST_ZONE}, 0)
                       AND coalesce(s.instant / 60 + {2 * _WIDEST_ZONE}, 0)
"""
_ECHOES_BY_AUTHOR = """
    SELECT conversation, author, e.chat, at, shift, count(DISTINCT row), total(weight),
           min(position) AS first, max(position) AS last
    FROM echoes AS e CROSS JOIN staged AS s ON s.rowid = row WHERE e.part = :part GROUP BY 1, 2, 3, 4, 5
"""
# Before fingerprints were kept, all that a forgotten person left was a gap in the chats imported until then.
_GAPS = f"""
    SELECT DISTINCT s.conversation, s.author, f.at
    FROM (SELECT max(at) AS at FROM forgotten WHERE server = :server AND NOT fingerprinted) AS f
    CROSS JOIN (
        SELECT conversation, import_key, min(instant) AS first, max(instant) AS last FROM messages
        WHERE server = :server AND conversation IN (SELECT conversation FROM staged WHERE part = :part)
        GROUP BY 1, 2) AS old
    CROSS JOIN imports ON imports.key = old.import_key AND imports.created_at < f.at
    CROSS JOIN staged AS s ON s.part = :part AND s.conversation = old.conversation
    WHERE s.instant > old.first AND s.instant < old.last AND {_NAMED_ONLY}
"""
# The second half is for an export that shows them under the name of someone who stays.
_LEAVE_OUT = f"""
    DELETE FROM staged WHERE part = :part AND (
        EXISTS (SELECT 1 FROM leaving WHERE author = staged.author AND (
            time IS NULL OR instant < at + iif(time GLOB '*T*[Z+-]*', 0, {_WIDEST_ZONE * 60})))
        OR rowid IN (SELECT row FROM echoes AS e CROSS JOIN staged AS s ON s.rowid = row
                     WHERE e.part = :part AND weight >= 1 AND e.chat = hidden(s.conversation))
        AND NOT EXISTS (SELECT 1 FROM messages
                        WHERE server = :server AND conversation = staged.conversation AND id = staged.id))
"""
_WRITTEN_BETWEEN = """
    SELECT count(*) FROM staged WHERE part = :part AND position BETWEEN :first AND :last
      AND conversation = :conversation AND author = :author
"""
_ERASED_MEANWHILE = """
    SELECT count(*) FROM forgotten_messages WHERE server = :server AND chat = :chat AND at = :at AND minute
    BETWEEN coalesce((SELECT min(instant) / 60 FROM staged WHERE part = :part) + :shift - 1, 0)
        AND coalesce((SELECT max(instant) / 60 FROM staged WHERE part = :part) + :shift, 0)
"""


class Identities:
    """Works on one import's staged messages, within its transaction."""

    def __init__(self, connection: sqlite3.Connection, server: str) -> None:
        self._connection = connection
        self._server = server
        rows = connection.execute(
            "SELECT digest, at, fingerprinted FROM forgotten WHERE server = ?", (server,)
        )
        forgotten = rows.fetchall()
        self._forgotten: dict[str, float] = {digest: at for digest, at, _ in forgotten}
        self._has_gaps = not all(fingerprinted for *_, fingerprinted in forgotten)
        self._survivors: dict[tuple[str, float], bool] = {}
        connection.create_function("make_id", 3, make_id)
        if forgotten:
            self._mark_suspects()

    def follow_renames(self, part: int) -> None:
        """Give each renamed person the author id that they already have here."""
        names = {"server": self._server, "part": part}
        if not self._connection.execute(_ANYONE, names).fetchone():
            return
        twins = self._connection.execute(_TWINS, names).fetchall()
        if part < 0:
            twins += self._connection.execute(_TWINS_BY_TIME, names).fetchall()
        totals = Counter[tuple[str, str]]()
        for conversation, _, old, count in twins:
            totals[conversation, old] += count
        # Most of what the two exports share of the stored author must be this one's.
        was: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)
        for conversation, new, old, count in sorted(twins, key=lambda twin: -twin[3]):
            if count > totals[conversation, old] / 2:
                was[conversation, new].append(old)
        self._connection.executemany(
            "INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)",
            [(self._server, new, old) for (_, new), olds in was.items() for old in olds if old != new],
        )
        renames = {who: olds[0] for who, olds in was.items() if who[1] not in olds}
        for alias, author in self._connection.execute(_KNOWN_ALIASES, names).fetchall():
            renames[None, alias] = author
        if renames:
            self._rename(part, renames)

    def echoed_chats(self, part: int) -> set[str]:
        """The hidden ids of the chats whose erased messages are in this part."""
        sql = "SELECT DISTINCT chat FROM echoes WHERE part = ? AND weight >= 1"
        return {chat for (chat,) in self._connection.execute(sql, (part,))} if self._forgotten else set()

    def leave_out_forgotten(self, part: int) -> int:
        """Delete what people had written by the time that they were forgotten, and count it."""
        if not self._forgotten:
            return 0
        names = {"server": self._server, "part": part}
        sql = "SELECT author, max(author = author_name), min(source) FROM staged WHERE part = ? GROUP BY 1"
        found = {
            author: at
            for author, named_only, source in self._connection.execute(sql, (part,)).fetchall()
            if (at := self._forgotten_at(author, named_only))
            and (source == "discord" or not self._survives(author, at))
        }
        for author, at in self._recognised(part).items():
            found[author] = max(at, found.get(author, 0))
            self._keep_out(author, found[author])
        self._hide_conversations(part, list(found))
        self._connection.execute("DELETE FROM leaving")
        self._connection.executemany("INSERT INTO leaving VALUES (?, ?)", found.items())
        return self._connection.execute(_LEAVE_OUT, names).rowcount

    def _rename(self, part: int, renames: dict[tuple[str | None, str], str]) -> None:
        """`renames` has the stored author by conversation, or None for any, and name in this export."""
        sql = "SELECT DISTINCT conversation, author FROM staged WHERE part = ?"
        present = set(self._connection.execute(sql, (part,)))

        def renamed(conversation: str, author: str) -> str:
            old = renames.get((conversation, author)) or renames.get((None, author), author)
            taken = (conversation, old) in present and (conversation, old) not in renames
            return author if taken else old

        self._connection.create_function("renamed", 2, renamed)
        self._connection.execute(
            """UPDATE staged SET author = renamed(conversation, author), id = iif(
                   id_is_made AND part < 0,
                   make_id(label || ' ' || renamed(conversation, author), text, instant)
                       || substr(id, length(make_id('', text, instant)) + 1),
                   id)
               WHERE part = ? AND author = author_name AND renamed(conversation, author) != author""",
            (part,),
        )

    def _mark_suspects(self) -> None:
        """Mark what may be a forgotten person's, and find the conversations whose ids were hidden."""
        self._connection.create_function("fingerprint", 3, erasing.fingerprint)
        self._connection.create_function("hidden", 1, erasing.hidden)
        sql = "SELECT author, max(author = author_name) FROM staged GROUP BY author"
        self._connection.execute("CREATE TEMP TABLE leaving (author TEXT PRIMARY KEY, at REAL) WITHOUT ROWID")
        self._connection.executemany(
            "INSERT INTO leaving VALUES (?, ?)",
            [
                (row[0], at)
                for row in self._connection.execute(sql).fetchall()
                if (at := self._forgotten_at(*row))
            ],
        )
        for sql in (
            _ECHOES,
            "CREATE INDEX temp.echoes_by_part ON echoes (part)",
            """UPDATE staged SET suspect = 1
               WHERE rowid IN (SELECT row FROM echoes) OR author IN (SELECT author FROM leaving)""",
            """UPDATE staged SET conversation = hidden(conversation) WHERE part < 0 AND EXISTS (
                   SELECT 1 FROM messages
                   WHERE server = :server AND conversation = hidden(staged.conversation))""",
        ):
            self._connection.execute(sql, {"server": self._server})

    def _forgotten_at(self, author: str, named_only: bool) -> float:
        """When someone by this name was forgotten, or 0."""
        folded = people.fold(author)
        forms = (author, folded, folded.title(), f"~ {folded.title()}") if named_only else (author,)
        return max(self._forgotten.get(erasing.digest(form), 0) for form in forms)

    def _survives(self, author: str, at: float) -> bool:
        """Whether this author still has messages from before then, and so is someone else."""
        if (author, at) not in self._survivors:
            sql = "SELECT 1 FROM messages WHERE server = ? AND author = ? AND coalesce(instant, 0) < ?"
            found = self._connection.execute(sql, (self._server, author, at)).fetchone()
            self._survivors[author, at] = found is not None
        return self._survivors[author, at]

    def _recognised(self, part: int) -> dict[str, float]:
        """The authors who wrote a forgotten person's messages, with when that person was forgotten."""
        names = {"server": self._server, "part": part}
        found = self._connection.execute(_GAPS, names).fetchall() if self._has_gaps else []
        recognised = {author: at for _, author, at in found if not self._survives(author, at)}
        echoes = self._connection.cursor()
        echoes.row_factory = sqlite3.Row
        for row in echoes.execute(_ECHOES_BY_AUTHOR, names).fetchall():
            conversation, author, chat, at, shift, matches, weight, *_ = row
            proof = 0.5 if chat == erasing.hidden(conversation) else 2 if chat in self._stored_chats else 1
            if weight < proof or self._survives(author, at):
                continue
            here = names | dict(row)
            [(written,)] = self._connection.execute(_WRITTEN_BETWEEN, here)
            [(erased,)] = self._connection.execute(_ERASED_MEANWHILE, here)
            # An untimed export may hold any stretch of the chat, so what it lacks says nothing.
            if matches > written / 2 and (matches > erased / 2 or (shift is None and weight >= 4)):
                recognised[author] = at
        return recognised

    @cached_property
    def _stored_chats(self) -> set[str]:
        sql = "SELECT DISTINCT conversation FROM messages WHERE server = ?"
        return {erasing.hidden(row[0]) for row in self._connection.execute(sql, (self._server,))}

    def _keep_out(self, author: str, at: float) -> None:
        """Under this name too, in chats and stretches that were never imported before."""
        digests = {erasing.digest(form) for form in (author, people.fold(author))} - self._forgotten.keys()
        self._forgotten.update(dict.fromkeys(digests, at))
        self._connection.executemany(
            "INSERT INTO forgotten VALUES (?, ?, ?, 1)", [(self._server, digest, at) for digest in digests]
        )

    def _hide_conversations(self, part: int, authors: list[str]) -> None:
        if part >= 0 or not authors:
            return
        sql = """SELECT DISTINCT conversation, author, author_name FROM staged
                 WHERE part = ? AND source = 'import'"""
        named = {
            conversation
            for conversation, author, name in self._connection.execute(sql, (part,))
            if author in authors and erasing.mentions(conversation, [name])
        }
        for conversation in named:
            names = {"server": self._server, "part": part, "conversation": conversation}
            for table, rows in (("staged", "part = :part"), ("messages", "server = :server")):
                self._connection.execute(
                    f"UPDATE {table} SET conversation = hidden(conversation)"
                    f" WHERE {rows} AND conversation = :conversation",
                    names,
                )
