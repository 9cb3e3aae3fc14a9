import asyncio
import runpy
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest

from sociolect.bot.store import database, servers
from sociolect.bot.store.database import Database
from sociolect.engines import SociolectError

MIGRATIONS = sorted(
    script.name for script in files("sociolect.migrations").iterdir() if script.name.endswith(".sql")
)


def test_migrations_are_numbered_without_a_gap():
    assert [int(name[:3]) for name in MIGRATIONS] == list(range(1, len(MIGRATIONS) + 1))


async def test_a_new_database_is_current_private_and_in_wal_mode(app):
    assert await app.db.value("PRAGMA user_version") == len(MIGRATIONS)
    assert await app.db.value("PRAGMA journal_mode") == "wal"
    assert await app.db.value("PRAGMA secure_delete") == 1
    assert not any(path.stat().st_mode & 0o077 for path in (app.folders.root, *app.folders.root.iterdir()))


async def test_several_may_create_it_at_once(tmp_path):
    for db in await asyncio.gather(*(Database.open(tmp_path / "db") for _ in range(4))):
        assert await db.value("PRAGMA user_version") == len(MIGRATIONS)
        await db.close()


async def test_a_failed_migration_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "001_good.sql").write_text("CREATE TABLE kept (x);\n")
    (tmp_path / "002_bad.sql").write_text("CREATE TABLE half (x);\nDROP TABLE missing;\n")
    monkeypatch.setattr(database, "files", lambda _: tmp_path)
    with pytest.raises(sqlite3.OperationalError):
        await Database.open(tmp_path / "db")
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        assert connection.execute("SELECT name FROM sqlite_schema").fetchall() == [("kept",)]


async def test_a_database_from_a_newer_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.execute("PRAGMA user_version = 999")
    with pytest.raises(SociolectError, match="newer Sociolect"):
        await Database.open(tmp_path / "db")


async def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "db").write_text("my shopping list" * 100)
    with pytest.raises(SociolectError, match="backup"):
        await Database.open(tmp_path / "db")
    assert (tmp_path / "db").read_text() == "my shopping list" * 100


async def test_an_old_sqlite_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SociolectError, match=r"needs SQLite 3\.35"):
        await Database.open(tmp_path / "db")
    assert not (tmp_path / "db").exists()


@pytest.mark.parametrize(
    ("lacking", "advice"),
    [
        ({"platform.system": lambda: "Darwin", "platform.machine": lambda: "x86_64"}, "Intel Macs"),
        ({"platform.system": lambda: "Linux", "platform.libc_ver": lambda: ("", "")}, "glibc"),
        ({"sqlite3.sqlite_version_info": (3, 34, 1), "importlib.util.find_spec": bool}, "uv python install"),
    ],
)
def test_make_says_what_a_system_lacks(monkeypatch, lacking, advice):
    missing = runpy.run_path(str(Path(__file__).parents[2] / "deploy/preflight.py"))["missing"]
    with monkeypatch.context() as patch:
        for name, value in lacking.items():
            patch.setattr(name, value)
        assert advice in missing()


async def test_erasing_a_server_reaches_every_table(app):
    tables = [row[0] for row in await app.db.all("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    full_text = {table for table in tables if table.startswith("memory_terms")}  # a trigger sees to these
    for table in set(tables) - {"servers", "sqlite_sequence", "memory_purge", *full_text}:
        parents = await app.db.all(f"PRAGMA foreign_key_list({table})")
        assert any(parent["on_delete"] == "CASCADE" for parent in parents), table
    await servers.erase(app.db, "local")
    assert await app.db.value("SELECT count(*) FROM groups") == 0
