"""SQLite's failures that an operator can mend, in words that say how."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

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
