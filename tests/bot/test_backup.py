import asyncio
import itertools
import shutil
from pathlib import Path

import pytest

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.folders import Folders
from sociolect.bot.ops import backup
from sociolect.bot.ops.backup import back_up
from sociolect.bot.settings import Settings
from sociolect.bot.store import messages
from sociolect.engines import SociolectError
from tests.chats import files_holding, learnt, store, train


@pytest.fixture
async def trained(app):
    await store(app, "ann: one", "bob: two")
    await train(app)
    return app


async def restored(folder):
    """What a bot started on a copy of the backup holds, and has learnt."""
    app = await App.open(Settings(data_dir=shutil.copytree(folder, "restored")))
    try:
        assert await app.db.value("PRAGMA integrity_check") == "ok"
        return [message.text async for message in messages.stored(app.db, "local")], await learnt(app)
    finally:
        await app.close()


async def test_a_backup_made_amid_writes_restores_one_instant(trained, sociolect):
    await store(trained, "cy: forgotten words")
    await trained.db.write("DELETE FROM messages WHERE author = 'cy'")
    backing_up = asyncio.create_task(asyncio.to_thread(sociolect, "backup", "backups/today"))
    for number in itertools.takewhile(lambda _: not backing_up.done(), itertools.count()):
        await store(trained, f"ann: {number}")
        await asyncio.sleep(0.01)
    texts, knows = await restored("backups/today")
    assert len(texts) > 2
    assert texts == ["one", "two", *map(str, range(len(texts) - 2))]
    assert knows == "one / two"
    assert f"{len(texts):,} messages and 1 model version" in backing_up.result().stdout
    assert files_holding("backups", "forgotten words") == []
    assert not any(path.stat().st_mode & 0o077 for path in Path("backups").rglob("*"))
    assert sorted(path.name for path in Path("backups/today").iterdir()) == ["servers", "sociolect.db"]


async def test_it_starts_again_if_the_active_version_goes_while_it_is_copied(trained, monkeypatch):
    loop, copy_version = asyncio.get_running_loop(), backup._copy_version

    async def forget():
        await (await privacy.forget(trained, "local", ["ann"])).replacement.wait()

    def interrupted(source, target):
        monkeypatch.setattr(backup, "_copy_version", copy_version)
        asyncio.run_coroutine_threadsafe(forget(), loop).result()
        return copy_version(source, target)

    await store(trained, "cy: three")
    monkeypatch.setattr(backup, "_copy_version", interrupted)
    made = await asyncio.to_thread(back_up, trained.folders, Path("backup"))
    assert not made.damaged
    assert await restored("backup") == (["two", "three"], "two / three")


async def test_a_damaged_version_is_left_out_and_named(trained):
    (trained.folders.version("local", "parrot", 1) / "learnt.txt").write_text("noise")
    assert back_up(trained.folders, Path("backup")).damaged == [("local", "parrot", 1)]
    assert await restored("backup") == (["one", "two"], "nothing")


@pytest.mark.parametrize(
    ("data", "target", "message"),
    [
        ("data", "taken", "exists already"),
        ("data", "data/backup", "inside the data folder"),
        ("data", "taken/backup", "can't be written"),
        ("typo", "backup", "no data in typo"),
    ],
)
async def test_a_wrong_place_is_refused(app, data, target, message):
    Path("taken").write_text("mine")
    with pytest.raises(SociolectError, match=message):
        back_up(Folders(Path(data)), Path(target))
    assert sorted(path.name for path in Path().iterdir()) == ["data", "taken"]
