"""What is recalled, and the rules on what never is. Most tests go by words, as the encoder is off."""

import json
import sqlite3
import time
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.archive import StoredArchive
from sociolect.bot.imports import Wishes, import_paths
from sociolect.bot.memory import indexing, switches
from sociolect.bot.store import log, messages, people, servers
from sociolect.engines import Style, Turn
from tests.chats import files_holding, store

DOG = "my dog Zorblat ate a sock"
FRIENDS = (
    f"Gus: {DOG}",
    "Tess: where did you grow up?",
    "Gus: Dundee",
    "Tess: my van is called Doris",
    "Priya: my sister Orla is a dentist",
    "Priya: Tess's van broke down outside my flat",
    "Gus: good morning everyone, how are you",
)
LOGS = pytest.mark.parametrize("overrides", [{"training": {"use_discord_logs": True}}])


def bring(app, *lines, server="local", conversation="friends"):
    """Import lines of `author: text`, each author with a group of their own. Returns the import's number."""
    with Path("chat.jsonl").open("w") as file:
        for number, (author, text) in enumerate(line.split(": ", 1) for line in lines):
            record = {"conversation": conversation, "id": str(number), "author": author, "group": author}
            print(json.dumps(record | {"text": text}), file=file)
    return import_paths(app.db.path, server, [Path("chat.jsonl")], Wishes()).key


async def recall(app, *said, voice=None, server="local", channel="here", asker="Ann"):
    style = Style(voice and voice.lower(), name=voice or "Sociolect")
    turns = [Turn(asker, text, answer_in=style, name=asker) for text in said]
    return await app.models.memory(server).recall(turns, channel)


async def texts(app, *said, **options):
    return [line.text for line in await recall(app, *said, **options)]


async def build(app, seconds=3600):
    return await indexing.build_index(app.db, app.settings, "local", app.encoder, seconds, lambda *_: None)


async def stored(app, text):
    [message] = [message async for message in messages.stored(app.db, "local") if message.text == text]
    return message


async def test_a_voice_recalls_its_own_lines_and_never_takes_anothers_for_its_own(app):
    bring(app, *FRIENDS)
    [line] = await recall(app, "Gus, what's your dog called?", voice="Gus")
    assert (line.name, line.text, line.own) == ("Gus", DOG, True)
    for voice in ("Tess", "pirate", None):
        assert await texts(app, "what's your dog called?", voice=voice) == []
    assert await texts(app, "got any dogs?", voice="Tess") == []


async def test_a_friends_lines_are_recalled_by_name_by_who_and_for_the_friend_who_asks(app):
    bring(app, *FRIENDS)
    [line] = await recall(app, "do you know what gus's dog is called", voice="Tess")
    assert (line.text, line.own) == (DOG, False)
    assert await texts(app, "who has a dog?") == [DOG]
    assert await texts(app, "what's my dog called?", asker="Gus") == [DOG]
    assert await texts(app, "what's my dog called?", asker="Tess") == []
    assert await texts(app, "what's Priya's dog called?") == []
    assert [line.name for line in await recall(app, "how is Tess's van?")] == ["Tess", "Priya"]


async def test_a_follow_up_leans_on_the_turn_before(app):
    bring(app, *FRIENDS)
    assert await texts(app, "does Gus have a dog?", "what's he called?", voice="Tess") == [DOG]
    assert await texts(app, "do you have a dog?", "what about Gus?", voice="Tess") == [DOG]


async def test_a_short_answer_comes_with_its_question_and_loses_it_when_that_is_deleted(app):
    bring(app, *FRIENDS)
    [line] = await recall(app, "where did you grow up", "so where did you grow up?", voice="Gus")
    assert (line.answers.name, line.answers.text, line.text) == ("Tess", "where did you grow up?", "Dundee")
    await people.set_opted_out(app.db, "local", "Tess", True)
    assert await app.db.one("SELECT 1 FROM memories WHERE terms LIKE '%grow%'") is None
    assert await texts(app, "where did you grow up?", voice="Gus") == []


@pytest.mark.parametrize("said", ["good morning", "how are you?", "what's 2+2?", '" OR * NEAR(', "", "😀?"])
async def test_small_talk_and_search_syntax_recall_nothing(app, said):
    bring(app, *FRIENDS)
    assert await texts(app, said, voice="Gus") == []


async def test_few_short_lines_are_shown_with_the_newest_last(app):
    old = [f"Gus: my dog ate sock number {number} today" for number in range(30)]
    bring(app, *old, f"Gus: {'It rained all day. ' * 30}Then my dog barked. {'So loud. ' * 30}")
    bring(app, "Gus: my dog lives with Orla now", conversation="later")
    found = await texts(app, "how is your dog?", voice="Gus")
    assert len(found) <= 5
    assert found[-1] == "my dog lives with Orla now"
    [clipped] = await texts(app, "what barked?", voice="Gus")
    assert clipped.startswith("Then my dog barked.")
    assert len(clipped) <= 130


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ("うちの柴犬はポチといいます", "犬の名前は？"),
        ("我养了一只猫叫咪咪", "你的猫叫什么？"),
        ("ฉันชอบกินมะม่วงมาก", "ชอบกินมะม่วงไหม?"),
        ("mi hermana vive en Cádiz", "¿donde vive tu hermana?"),
    ],
)
async def test_words_are_found_in_any_script(app, line, question):
    bring(app, *FRIENDS, f"Gus: {line}")
    assert await texts(app, question, voice="Gus") == [line]


@pytest.mark.parametrize(
    "unfit",
    [
        "see https://example.org/pics",
        "mail gus@example.org",
        "ring +44 7700 900123",
        "the password is hunter22",
        "we are at 42 Wallaby Street",
        "i want to kill myself",
    ],
)
async def test_nothing_private_or_flagged_is_recalled_shown_or_quoted(app, unfit):
    bring(app, f"Gus: {unfit}", f"Gus: {DOG}")
    memory, archive = app.models.memory("local"), StoredArchive(app.db, "local", False, app.guard)
    assert await texts(app, f"who said {unfit}?") == []
    assert [line.text for line in await memory.examples("gus", "here", 5)] == [DOG]
    assert [line.text for line in await memory.lines(range(9), "here")] == [DOG]
    assert list((await archive.quotable(range(9), "here")).values()) == [DOG]


async def test_nothing_comes_from_another_server(app):
    await servers.ensure(app.db, "other")
    bring(app, *FRIENDS)
    bring(app, "Gus: my cat is asleep", server="other")
    [line] = await recall(app, "who has a dog?")
    assert await texts(app, "who has a dog?", server="other") == []
    assert await app.models.memory("other").lines([line.key], "here") == []


@LOGS
async def test_a_discord_message_stays_in_its_channel_and_leaves_the_index_with_the_setting(app, settings):
    await store(app, f"Gus: {DOG}", source="discord", conversation="here")
    [line] = await recall(app, "who has a dog?")
    assert await texts(app, "who has a dog?", channel="there") == []
    assert await app.models.memory("local").lines([line.key], "there") == []

    training = settings.training.model_copy(update={"use_discord_logs": False})
    without = await App.open(settings.model_copy(update={"training": training}))
    try:
        assert await texts(without, "who has a dog?") == []
        assert await without.db.value("SELECT count(*) FROM memories") == 0
    finally:
        await without.close()


@LOGS
async def test_an_edit_and_an_opt_out_apply_at_once(app):
    await store(app, f"Gus: {DOG}", source="discord", conversation="here")
    assert await texts(app, "who has a dog?") == [DOG]
    message = await stored(app, DOG)
    message.text = "my ferret ate a sock"
    await log.edit(app.db, "local", message, time.time())
    assert await texts(app, "who has a dog?") == []
    for opted_out, found in ((False, [message.text]), (True, []), (False, [message.text])):
        await people.set_opted_out(app.db, "local", "Gus", opted_out)
        assert await texts(app, "who has a ferret?") == found


@pytest.mark.parametrize("what", ["server", "import", "voice"])
async def test_a_switch_keeps_lines_out_until_it_is_turned_on_again(app, what):
    number = bring(app, *FRIENDS)
    bring(app, "Tess: my parrot swears", conversation="other")
    [line] = await recall(app, "who has a dog?")
    chosen = (number if what == "import" else None, "Gus" if what == "voice" else None)
    memory = app.models.memory("local")
    await switches.switch(app.db, "local", False, *chosen)
    assert await texts(app, "who has a dog?") == []
    assert await memory.lines([line.key], "here") == await memory.examples("gus", "here", 3) == []
    assert bool(await texts(app, "who has a parrot?")) == (what != "server")
    await switches.switch(app.db, "local", True, *chosen)
    assert await texts(app, "who has a dog?") == [DOG]


async def test_an_import_older_than_memory_waits_for_an_admin_and_the_report_says_how(settings):
    settings.data_dir.mkdir()
    with closing(sqlite3.connect(settings.data_dir / "sociolect.db")) as old:
        for script in sorted(Path(str(files("sociolect.migrations"))).glob("00[1-4]*.sql")):
            old.executescript(script.read_text())
        old.executescript(f"""
            PRAGMA user_version = 4;
            INSERT INTO servers (id) VALUES ('local');
            INSERT INTO imports VALUES (1, 'local', 0, 'WhatsApp', 1, 1);
            INSERT INTO messages (server, conversation, id, author, author_name, text, source, import_key)
            VALUES ('local', 'chat', '1', 'Gus', 'Gus', '{DOG}', 'import', 1);""")
    app = await App.open(settings)
    try:
        [note] = await build(app)
        assert "`sociolect memory on --import 1`" in note
        assert await texts(app, "who has a dog?") == []
        await switches.switch(app.db, "local", True, 1, None)
        assert await texts(app, "who has a dog?") == [DOG]
    finally:
        await app.close()


async def test_examples_are_the_groups_own_and_stay_the_same(app):
    bring(app, *FRIENDS, *(f"Tess: parked up in layby {number}" for number in range(9)))
    first = await app.models.memory("local").examples("tess", "here", 3)
    assert [(line.name, line.own) for line in first] == [("Tess", True)] * 3
    assert await app.models.memory("local").examples("tess", "here", 3) == first


async def test_indexing_goes_on_from_where_it_stopped_and_then_finds_other_words(encoder, app, monkeypatch):
    monkeypatch.setattr(indexing, "_LINES", 4)
    bring(app, "Gus: the neighbours complained about my banjo", *FRIENDS)
    assert "4 of them found by their words alone" in (await build(app, seconds=0))[0]
    assert await texts(app, "who has a dog?") == [DOG]  # which has no vector yet
    assert await texts(app, "which instrument do you play?", voice="Gus") == []
    assert await build(app) == ["Memory holds 8 lines."]
    assert "the neighbours complained about my banjo" in await texts(
        app, "which instrument do you play?", voice="Gus"
    )
    assert DOG in await texts(app, "¿tienes mascota?", voice="Gus")
    assert await texts(app, "hiya, how's things?", voice="Gus") == []


async def test_a_line_with_a_proper_noun_is_preferred_only_where_a_name_is_wanted(app):
    words = ["Wanda", "hatch", "cabin", "stern", "bilge", "motor", "valve"]
    bring(app, *(f"Gus: my boat {word} leaks" for word in words))
    assert "my boat Wanda leaks" in await texts(app, "which is your boat?", voice="Gus")
    assert "my boat Wanda leaks" not in await texts(app, "how is your boat?", voice="Gus")


@LOGS
async def test_upkeep_purges_the_words_of_a_deleted_line_and_of_an_opt_out(app):
    async def word_index():
        return b"".join(block for (block,) in await app.db.all("SELECT block FROM memory_terms_data"))

    await store(app, "Ann: my wombat snores", f"Gus: {DOG}", source="discord", conversation="here")
    await build(app)
    await log.delete(app.db, "local", "here", [(await stored(app, "my wombat snores")).id])
    assert b"wombat" in await word_index()
    await privacy.scrub(app, now := time.time())
    assert b"wombat" not in await word_index()

    await privacy.opt_out(app, "local", "Gus")
    await privacy.scrub(app, now)  # too soon after the last
    assert b"zorblat" in await word_index()
    await privacy.scrub(app, now + 60)
    assert b"zorblat" not in await word_index()


@LOGS
async def test_whatever_is_taken_back_leaves_no_vector_and_no_word(encoder, app):
    number = bring(app, "Tess: my van Quibblo is rusty", "Tess: we climbed all day", conversation="undone")
    bring(app, f"Gus: {DOG}", "Priya: my sister Xanthip is a dentist", "Marlowe: I ring church bells")
    await store(app, "Ann: my cat Wumpus snores", "Ann: i teach maths", source="discord", conversation="here")
    await build(app)
    deleted = await stored(app, "my cat Wumpus snores")

    async def index():
        rows = await app.db.all("SELECT terms, vector FROM memories")
        blocks = await app.db.value("SELECT total(size) FROM memory_blocks")
        assert blocks <= len(rows)
        return dict(map(tuple, rows))

    before = await index()
    for word, take_back in {
        "wumpus": lambda: log.delete(app.db, "local", "here", [deleted.id]),
        "xanthip": lambda: people.set_opted_out(app.db, "local", "Priya", True),
        "quibblo": lambda: privacy.undo_import(app, "local", number),
        "zorblat": lambda: privacy.forget(app, "local", ["Gus"]),
    }.items():
        assert word in " ".join(await index())
        await take_back()
        assert word not in " ".join(await index())
        assert word not in str(await app.models.memory("local").lines(range(9), "here")).lower()
        assert files_holding(app.settings.data_dir, word) == [] or word in ("wumpus", "xanthip")
    await indexing.catch_up(app.db, "local", use_logs=True)
    assert await app.db.value("SELECT total(size) FROM memory_blocks") == len(await index()) == 2

    gone = [vector for terms, vector in before.items() if terms not in await index()]
    await app.close()  # reading the file under it would release SQLite's locks
    held = b"".join(path.read_bytes() for path in app.settings.data_dir.glob("sociolect.db*"))
    assert len(gone) == 5
    assert not any(vector in held for vector in gone)
    assert not any(word in held for word in (b"wumpu", b"xanthip"))
