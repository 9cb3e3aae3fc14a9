"""A full disk, damaged files and signals: one clear message each, and nothing lost."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from sociolect.bot import privacy
from sociolect.bot.imports import import_paths
from sociolect.bot.ops import upkeep
from sociolect.bot.ops.backup import back_up
from sociolect.bot.store import messages, people, servers
from sociolect.bot.store.database import Database, StorageError
from sociolect.engines import SociolectError
from tests.chats import files_holding, learnt, store, train, write_chat
from tests.loopback import ADMIN, ANN, BOB, GUILD, MENTION, Discord, stop

SECRET = "my ferret plays the bassoon"


@contextmanager
def no_room(size):
    """The kernel refuses every write past this size, in this process and its children."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        # Python 3.11 would keep a .pyc that was cut short, and every later import of it would fail.
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.setattr(sys, "dont_write_bytecode", True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


async def texts(app):
    return [message.text async for message in messages.stored(app.db, "local")]


async def test_a_full_disk_fails_each_write_clearly_until_there_is_room(app, tmp_path):
    await store(app, "ann: one", "bob: two")
    await train(app)
    write_chat("chat.jsonl")
    with no_room(4096):
        with pytest.raises(StorageError, match="is full"):
            await people.set_style(app.db, "local", "ann", "bard")
        with pytest.raises(StorageError, match=r"Nothing was changed.*is full"):
            import_paths(app.db.path, "local", [Path("chat.jsonl")])
        with pytest.raises(SociolectError, match=r"No backup was made.*is full"):
            back_up(app.folders, tmp_path / "backups/today")
        with pytest.raises(StorageError, match="is full"):
            await Database.open(tmp_path / "new.db")
        assert "is full" in await train(app)
        assert await learnt(app) == "one / two"
    assert not list((tmp_path / "backups").iterdir())
    await store(app, "ann: three")
    assert "Switched to version 2" in await train(app)
    assert await learnt(app) == "one / two / three"
    assert await app.db.value("PRAGMA integrity_check") == "ok"


@pytest.mark.parametrize(
    "harm",
    [lambda file: file.write_text(file.read_text().upper()), Path.unlink],
    ids=["changed", "missing"],
)
async def test_a_damaged_version_is_named_and_training_replaces_it(app, harm):
    await store(app, "ann: one", "bob: two")
    await train(app)
    harm(app.folders.version("local", "parrot", 1) / "learnt.txt")
    with pytest.raises(SociolectError, match="Version 1 of parrot is damaged"):
        await learnt(app)
    await store(app, "bob: train badly")  # even a version that is no better
    assert "Switched to version 2" in await train(app)
    assert "train badly" in await learnt(app)
    assert await app.trainer.version_store.roll_back("local") == {"parrot": "the starter"}


async def test_check_finds_a_damaged_version_and_a_damaged_database(app, sociolect):
    await store(app, "ann: one", "bob: two")
    await train(app)
    (app.folders.version("local", "parrot", 1) / "learnt.txt").write_text("one / twn")
    assert "Version 1 of parrot is damaged" in sociolect("check", fails=True).stderr

    page = await app.db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'messages'")
    await app.db.close()
    with app.db.path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    assert "restore it from a backup" in sociolect("check", fails=True).stderr


async def test_a_forget_cut_short_is_finished_within_the_hour_with_what_a_killed_job_left(app, monkeypatch):
    await store(app, f"ann: {SECRET}", "bob: two")
    for debris in (app.folders.unfinished("local"), app.folders.version("local", "parrot", 1)):
        debris.mkdir(parents=True)
        (debris / "learnt.txt").write_text(SECRET)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(servers, "revise", None)  # the first step after the rows have gone
        await privacy.forget(app, "local", ["ann"])
    assert len(files_holding(app.folders.root, SECRET)) == 3
    await upkeep.every_hour(app, 0)
    assert files_holding(app.folders.root, SECRET) == []
    assert await texts(app) == ["two"]
    assert not list(app.folders.withdrawals.iterdir())


def start(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "sociolect.bot.cli", *arguments], text=True, **pipes)


async def test_sigterm_ends_training_in_the_terminal_and_leaves_nothing(app):
    await store(app, "ann: train slowly", "bob: ok")
    with start("train", "--engine", "parrot") as process:
        worker = int(next(line for line in process.stderr if "in process" in line).split()[-1])
        process.terminate()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert not psutil.pid_exists(worker)
    assert not app.folders.unfinished("local").exists()


def test_ctrl_c_ends_a_command_that_is_waiting_for_input():
    with start("reply", "--engine", "parrot") as process:
        print('{"input": "hi"}', file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert not Path("data/sociolect.db-wal").exists()  # it was closed


async def test_sigterm_stops_a_bot_that_is_training(app):
    await app.db.write("INSERT INTO servers (id) VALUES (?)", (GUILD,))
    await store(app, f"{ANN}: train slowly", f"{BOB}: ok", server=GUILD)
    async with Discord() as discord:
        process = await discord.serve()
        await discord.command(ADMIN, "engine", "Mention me", name="parrot")
        await discord.command(ADMIN, "retrain", "I'll tell you", action="start")
        [worker] = await discord.until(psutil.Process(process.pid).children)
        await discord.send(ANN, f"{MENTION} last words")
        await discord.until(lambda: "[None] last words" in discord.texts())
        assert "Traceback" not in await stop(process)
    assert not worker.is_running()
    assert not app.folders.unfinished(GUILD).exists()
    assert f"{MENTION} last words" in [message.text async for message in messages.stored(app.db, GUILD)]
