"""Importing, from the first file to the commit. It blocks, so a bot runs it in a process of its own."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sociolect.bot.imports import grouping, merging
from sociolect.bot.imports.finding import Finder
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped
from sociolect.bot.imports.formats.times import DateOrder
from sociolect.bot.imports.grouping import Grouping, Wishes
from sociolect.bot.imports.reading import ExportReader, abridge
from sociolect.bot.imports.staging import Found, Progress, Staging
from sociolect.bot.message import Message
from sociolect.bot.store.database import BUSY_SECONDS, explained
from sociolect.engines import SociolectError


@dataclass(frozen=True, slots=True)
class Summary:
    """What an import found and did."""

    key: int | None  # None if nothing was new
    added: int
    formats: str
    found: Found
    dropped: dict[Dropped, int]
    grouping: Grouping
    faults: list[str]  # one for each file that was skipped
    notes: list[str]


def import_paths(
    db_path: Path,
    server: str,
    paths: Iterable[Path | File],
    wishes: Wishes | None = None,
    date_order: DateOrder | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Store all that is new in the paths or, on any failure, nothing. The server must exist."""
    with _connect(db_path) as connection:
        staging = Staging(connection, progress)
        reader = _stage(staging, paths, date_order)
        formats = ", ".join(dict.fromkeys(format_.name for format_ in reader.formats))
        with _writing(connection):
            merged = merging.merge(connection, server, formats)
            grouped = grouping.apply(connection, server, wishes or Wishes(), staged_only=True)
        found, dropped = staging.census(), staging.dropped + merged.dropped
    notes = [format_.note for format_ in reader.formats if format_.note]
    return Summary(merged.key, merged.added, formats, found, dict(+dropped), grouped, reader.faults, notes)


def regroup(db_path: Path, server: str, wishes: Wishes) -> Grouping:
    """Put the authors of earlier imports in groups."""
    with _connect(db_path) as connection, _writing(connection):
        return grouping.apply(connection, server, wishes)


def read_messages(path: Path, date_order: DateOrder | None = None) -> Iterator[Message]:
    """The messages in any supported input, a conversation at a time, in time order. Nothing is stored."""
    with _connect(":memory:") as connection:
        staging = Staging(connection)
        for fault in _stage(staging, [path], date_order).faults:
            logging.getLogger(__name__).warning("Skipped %s", fault)
        yield from staging.messages()


def _stage(staging: Staging, paths: Iterable[Path | File], date_order: DateOrder | None) -> ExportReader:
    finder = Finder()
    sources = [finder.on_disk(path) if isinstance(path, Path) else path for path in paths]
    reader = ExportReader(finder, staging, date_order)
    for source in sources:
        reader.read(source)
    if not staging.size:
        raise SociolectError("\n".join(abridge(reader.faults)))
    staging.finish()
    return reader


@contextmanager
def _connect(path: Path | str) -> Iterator[sqlite3.Connection]:
    with (
        explained("Nothing was changed."),
        closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as connection,
    ):
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA main.secure_delete = ON;")
        yield connection


@contextmanager
def _writing(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield
