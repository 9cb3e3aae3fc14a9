"""Importing as people do it: in the terminal, and in Discord."""

import asyncio
import json
import queue
from pathlib import Path

import pytest

from sociolect.bot import privacy
from sociolect.bot.imports import Wishes, import_paths, report, uploads
from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.uploads import Upload, import_upload
from sociolect.bot.store import groups
from tests.chats import files_holding
from tests.imports.archives import zipped

CHAT = "21/03/2024, 09:00 - Ana: <Media omitted>\n" + "".join(
    f"21/03/2024, 10:{minute:02} - Ana: marmalade {minute}?\n"
    f"21/03/2024, 10:{minute:02} - @everyone: yes {minute}\n"
    for minute in range(30)
)
AMBIGUOUS = "01/02/2024, 10:00 - Ana: rent\n02/03/2024, 10:00 - Bo: paid\n"
EXPORTER_CSV = "AuthorID,Author,Date,Content\n7,fen,2024-01-15T17:00:00.123+00:00,hi\n"


def holds(folder, word):
    return [Path(path).name for path in files_holding(folder, word)]


def test_import_reports_and_survives_a_round_trip(sociolect, write):
    write("more/discord.csv", EXPORTER_CSV)
    paths = write("chat.txt", CHAT), write("more/broken.json", '{"guild": ').parent
    result = sociolect("import", *paths, "--voices", "--group", "@everyone=Crowd")
    for phrase in (
        "Imported 61 messages",
        "2024-01-15 to 2024-03-21",
        "Ana (30)",
        "1 media",
        "Voices: ana.",
        "No voice for 1 Discord member",
        "1 message came through Discord's API",
        "training.use_discord_logs",
        "published to the whole server",
        "to everyone in the server",
        "`sociolect memory off --import 1`",
        "Ask the people",
        "sociolect train",
    ):
        assert phrase in result.stdout
    assert "broken.json" in result.stderr
    exported = sociolect("export").stdout
    assert {json.loads(line).get("group") for line in exported.splitlines()} == {"ana", "crowd", None}
    copy = write("copy.jsonl", exported)
    assert "Nothing new" in sociolect("import", copy).stdout
    assert "train --server 5" in sociolect("import", copy, "--server", "5").stdout
    assert sociolect("export", "--server", "5").stdout == exported


async def reported(app, path):
    summary = import_paths(app.db.path, "local", [path])
    return await report.imported(app, "local", summary, report.in_terminal(app.settings, "local"))


async def test_the_report_shows_a_notice_that_slipped_through(app, write):
    chat = CHAT + "21/03/2024, 11:00 - Ana: Skilaboðum var eytt\n" * 4
    assert "Most repeated: “Skilaboðum var eytt” (4)." in await reported(app, write("chat.txt", chat))


@pytest.mark.parametrize(
    ("line", "is_weak"),
    [("Będę trochę później, bo mam pociąg o", True), ("I will be a little late, my train is at", False)],
)
async def test_the_report_names_a_better_backbone_for_the_chats_language(app, write, line, is_weak):
    chat = "".join(f"21/03/2024, 10:{minute:02} - Ola: {line} {minute}\n" for minute in range(60))
    assert ("sociolect train --backbone" in await reported(app, write("chat.txt", chat))) == is_weak


def test_list_group_and_undo_in_the_terminal(sociolect, write):
    path = write("chat.txt", AMBIGUOUS)
    assert "--date-order" in sociolect("import", path, fails=True).stderr
    sociolect("import", path, "--date-order", "mdy")
    assert "2 messages, 2024-01-02 to 2024-02-03" in sociolect("imports").stdout
    assert "Ana → bard" in sociolect("imports", "group", "Ana=bard").stdout
    assert "deleted 2 messages" in sociolect("imports", "undo", "1").stdout
    assert "Nothing has been imported" in sociolect("imports", "--server", "local").stdout


async def test_an_upload_becomes_voices_and_is_undone_without_a_trace(world):
    file = "WhatsApp Chat with Ana.zip", zipped({"_chat.txt": CHAT})
    answer = await world.command(world.admin, "import upload", file=file, groups="@everyone=bard;")
    assert "Imported 60 messages" in answer and "/retrain start" in answer
    assert "/memory off import:1" in answer and "Most repeated" not in answer
    assert "Voices: ana." in await world.command(world.admin, "import group", voices=True)
    assert "Import 1" in await world.command(world.admin, "import list")
    assert "**ana**" in await world.command(world.ann, "style", group="ana")
    assert holds(world.settings.data_dir, "marmalade") and not holds(world.settings.data_dir, "Chat with")

    assert "deleted 60 messages" in await world.command(world.admin, "import undo", number=1)
    assert "ana" not in [group.name for group in await groups.listed(world.app.db, world.server)]
    assert not holds(world.settings.data_dir, "marmalade")


async def test_undoing_replaces_the_version_that_learnt_from_it(app, write):
    for name, chat in {
        "a.txt": CHAT,
        "b.txt": "22/03/2024, 10:00 - Cy: tea?\n22/03/2024, 10:01 - Di: yes\n",
    }.items():
        import_paths(app.db.path, "local", [write(name, chat)])
    await app.trainer.start("local", ["parrot"]).wait()
    assert "learnt.txt" in holds(app.settings.data_dir, "marmalade")
    _, replacement = await privacy.undo_import(app, "local", 1)
    await replacement.wait()
    assert not holds(app.settings.data_dir, "marmalade")
    assert "learnt.txt" in holds(app.settings.data_dir, "tea?")


async def test_a_bad_upload_gets_one_message(world, monkeypatch):
    file = "chat.txt", AMBIGUOUS.encode()
    assert "date_order" in await world.command(world.admin, "import upload", file=file)
    assert "both an author and a group" in await world.command(world.admin, "import group", author="Ana")
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    assert "without media" in await world.command(world.admin, "import upload", file=file, date_order="dmy")
    assert await world.logged() == []


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("upload", {"file": ("a.txt", CHAT.encode())}),
        ("list", {}),
        ("undo", {"number": 1}),
        ("group", {"voices": True}),
    ],
)
async def test_only_managers_may_import(world, command, options):
    [synced] = [one for one in await world.env.bot.tree.fetch_commands() if one.name == "import"]
    world.guild.set_command_permissions(synced, {world.ann: True})  # as a server's settings can
    assert "Manage Server" in await world.command(world.ann, f"import {command}", **options)


async def test_a_cancelled_upload_is_killed_and_stores_nothing(store, monkeypatch):
    started, exchange = queue.Queue(), uploads._exchange

    def watched(process, *rest):
        started.put(process)
        return exchange(process, *rest)

    monkeypatch.setattr(uploads, "_exchange", watched)
    upload = Upload(db_path=store.db.path, server="local", name="a.txt", wishes=Wishes(), date_order=None)
    async with store.db.transaction():  # which would keep the import waiting at its last step
        task = asyncio.create_task(import_upload(upload, CHAT.encode()))
        process = await asyncio.to_thread(started.get, timeout=120)
        task.cancel()
        await asyncio.wait([task])
    assert await asyncio.to_thread(process.wait, 120) != 0
    assert store.column("text") == []
