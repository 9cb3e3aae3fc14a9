import json
import sqlite3
from contextlib import closing

import pytest

from sociolect.bot.imports import Wishes, import_paths, read_messages
from sociolect.bot.store import servers
from sociolect.bot.store.database import Database


@pytest.fixture
def write(tmp_path):
    """Saves text as it is, or anything else as JSON."""

    def write(name, content):
        path = tmp_path / "exports" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    def read(name, content, date_order=None):
        return list(read_messages(write(name, content), date_order))

    return read


class Store:
    def __init__(self, db):
        self.db = db

    def add(self, *paths, groups=(), voices=False, server="local", **options):
        return import_paths(self.db.path, server, paths, Wishes.parse(groups, voices), **options)

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.db.path, timeout=1)) as connection, connection:
            return connection.execute(statement, parameters).fetchall()

    def column(self, name):
        return [value for (value,) in self.sql(f"SELECT {name} FROM messages ORDER BY instant, key")]


@pytest.fixture
async def store(tmp_path):
    db = await Database.open(tmp_path / "store" / "test.db")
    await servers.ensure(db, "local")
    yield Store(db)
    await db.close()
