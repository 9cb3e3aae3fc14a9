"""The connections to SQLite, its failures in plain words, and the migrations that bring it up to date."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import aiosqlite

from sociolect.engines import SociolectError

# These may be shown in Discord, so they name no path.
DAMAGED = "The database is damaged. The operator must restore it from a backup."
_READ_ONLY = "The database can't be opened for writing. Check the data folder's owner and permissions."
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program is writing to the database. Try again when it is done.",
    sqlite3.SQLITE_FULL: "The disk is full. Make room in the data and temporary folders.",
    sqlite3.SQLITE_IOERR: "The disk failed, or is full. Check for room in the data and temporary folders.",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
}


class StorageError(SociolectError):
    """The database could not be read or written. What it already held is unchanged."""


@contextmanager
def explained(outcome: str = "") -> Iterator[None]:
    """Any other failure is a mistake in our SQL, and keeps its traceback."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if advice := _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise StorageError(f"{outcome} {advice}".strip()) from error
        raise


Parameters = Sequence[Any] | Mapping[str, Any]

# Another process may be importing or erasing; a log line should wait for it rather than be lost.
BUSY_SECONDS = 120
_CHECKPOINT_MILLISECONDS = 50
_CHECKPOINT_TRIES = 4
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
"""


class Database:
    """One connection writes and another reads, so reads never wait and see only what is committed."""

    def __init__(self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection) -> None:
        self.path = path
        self._writer = writer
        self._reader = reader
        self._writing = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path) -> Self:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise SociolectError(
                f"Sociolect needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}. Use a "
                "Python that brings its own, such as the one from `uv python install 3.13`."
            )
        await asyncio.to_thread(_create_private, path)
        with explained(f"{path} can't be opened."):
            async with AsyncExitStack() as on_failure:
                writer, reader = [await _connect(path, on_failure) for _ in range(2)]
                database = cls(path, writer, reader)
                await database._migrate()
                on_failure.pop_all()
        return database

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def all(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        with explained():
            return list(await self._reader.execute_fetchall(sql, parameters))

    async def one(self, sql: str, parameters: Parameters = ()) -> sqlite3.Row | None:
        return next(iter(await self.all(sql, parameters)), None)

    async def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        row = await self.one(sql, parameters)
        return row[0] if row else None

    async def batches(self, sql: str, parameters: Parameters = ()) -> AsyncIterator[Iterable[sqlite3.Row]]:
        """Read a large result on its own connection, as an open cursor holds other reads in the past."""
        with explained():
            async with AsyncExitStack() as stack:
                cursor = await (await _connect(self.path, stack)).execute(sql, parameters)
                while rows := await cursor.fetchmany(2000):
                    yield rows

    async def write(self, sql: str, parameters: Parameters = ()) -> int:
        """Run one statement, and count the rows that it changed."""
        async with self._turn_to_write(), self._writer.execute(sql, parameters) as cursor:
            return cursor.rowcount

    async def insert(self, sql: str, parameters: Parameters = ()) -> tuple[int, int]:
        """Run one INSERT. Returns how many rows it added, and the key of the last."""
        async with self._turn_to_write():
            cursor = await self._writer.execute(sql, parameters)
        return cursor.rowcount, cursor.lastrowid or 0

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[aiosqlite.Connection]:
        async with self._turn_to_write():
            try:
                await self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
                await self._writer.commit()
            except BaseException:
                await self._writer.rollback()
                raise

    async def size(self) -> int:
        return int(await self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

    async def rewrite(self) -> None:
        """Copy every row to a fresh page. Nobody can write meanwhile."""
        async with self._turn_to_write():
            # The full-text index only marks a line as deleted, until its segments are merged.
            await self._writer.execute("INSERT INTO memory_terms (memory_terms) VALUES ('optimize')")
            await self._writer.execute("VACUUM")

    async def checkpoint(self) -> bool:
        """Empty the WAL, which holds old copies of pages. False if a long read elsewhere still needs it."""
        with explained():
            async with AsyncExitStack() as stack:
                # Truncating stops all writers while it waits for readers, so it has little patience.
                connection = await _connect(self.path, stack)
                await connection.execute_fetchall(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
                await connection.execute_fetchall("PRAGMA wal_checkpoint(PASSIVE)")
                for _ in range(_CHECKPOINT_TRIES):
                    async with self._writing:
                        [(busy, _, _)] = await connection.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
                    if not busy:
                        return True
                    await asyncio.sleep(0.2)
        return False

    @asynccontextmanager
    async def _turn_to_write(self) -> AsyncIterator[None]:
        async with self._writing:
            with explained():
                yield

    async def _migrate(self) -> None:
        scripts = sorted(
            (script for script in files("sociolect.migrations").iterdir() if script.name.endswith(".sql")),
            key=lambda script: script.name,
        )
        found = await self.value("PRAGMA user_version")
        if found > len(scripts):
            raise SociolectError(
                f"{self.path} was written by a newer Sociolect, and has been left as it is. Upgrade this "
                "one, or restore a backup from before the upgrade."
            )
        for number, script in enumerate(scripts[found:], start=found + 1):
            async with self.transaction() as connection:
                [(current,)] = await connection.execute_fetchall("PRAGMA user_version")
                if current < number:  # another process may have got here first
                    for statement in _statements(script.read_text("utf-8")):
                        await connection.execute(statement)
                    await connection.execute(f"PRAGMA user_version = {number}")


def _create_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)  # SQLite gives the WAL the same mode


async def _connect(path: Path, closer: AsyncExitStack) -> aiosqlite.Connection:
    connection = await aiosqlite.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
    closer.push_async_callback(connection.close)
    connection.row_factory = sqlite3.Row
    await connection.executescript(_PRAGMAS)
    return connection


def _statements(script: str) -> Iterator[str]:
    """Split a script, since `executescript` would commit the transaction around it."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


Question = TypeVar("Question")
Answer = TypeVar("Answer")

_MOST = 1000  # a larger batch writes fewer pages for each row


class Batcher(Generic[Question, Answer]):
    """A commit waits for the disk, and every row handed to Python waits for a busy event loop to pause."""

    def __init__(self, answer_all: Callable[[list[Question]], Awaitable[list[Answer]]]) -> None:
        self._answer_all = answer_all
        self._asked: list[tuple[Question, asyncio.Future[Answer]]] = []
        self._answering: asyncio.Task[None] | None = None

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._asked.append((question, answer))
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer(), name="sociolect: batching")
        return await answer

    async def flush(self) -> None:
        if self._answering:
            await asyncio.wait([self._answering])

    async def _answer(self) -> None:
        while asked := [(question, future) for question, future in self._asked if not future.cancelled()]:
            batch, self._asked = asked[:_MOST], asked[_MOST:]
            try:
                answers = await self._answer_all([question for question, _ in batch])
            except Exception as error:  # each caller's to handle
                for _, future in batch:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.cancelled():
                        future.set_result(answer)
        self._asked.clear()
