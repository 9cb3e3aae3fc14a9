"""Forgetting the right person, under every name, at no cost to anyone else."""

import asyncio
import json
import random
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path

import pytest

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.imports import Wishes, import_paths
from sociolect.bot.memory import indexing
from sociolect.bot.message import Message
from sociolect.bot.store import erasing, groups, log, memories, messages, people, servers, versions
from sociolect.engines import SociolectError
from tests.chats import files_holding, learnt, store, train, under_way

NUMBER = "+44 7700 900123"
with_logs = pytest.mark.parametrize("overrides", [{"training": {"use_discord_logs": True}}])


def whatsapp(lines, hours=0):
    start = datetime(2024, 3, 14, 8) + timedelta(hours=hours)
    return "".join(
        f"{start + timedelta(minutes=minute):%d/%m/%Y, %H:%M} - {who}: {text}\n"
        for minute, who, text in lines
    )


def visit(ana, more=False, bo="Bo"):
    lines = [(0, bo, "how was the vet"), (1, ana, "ferret flu"), (2, bo, "oh no"), (3, bo, "poor thing")]
    return [*lines, (1500, ana, "she is better"), (1501, bo, "good")] if more else lines


def add(app, content, *groups_, name="chat.txt"):
    if not isinstance(content, str):
        name, content = "chat.jsonl", "".join(json.dumps(line) + "\n" for line in content)
    Path(name).write_text(content)
    return import_paths(app.db.path, "local", [Path(name)], Wishes.parse(groups_))


async def forget(app, who):
    forgotten = await privacy.forget(app, "local", await people.identify(app.db, "local", who))
    if forgotten.replacement:
        await forgotten.replacement.wait()
    return forgotten.erased.messages


async def texts(app):
    return [message.text async for message in messages.stored(app.db, "local") if not message.own]


def traces(app, *words):
    return {word: found for word in words if (found := files_holding(app.folders.root, word))}


async def post(app, text, conversation="1"):
    quote = Message(conversation, f"post {text}", "9", "bot", text, instant=1, source="discord", own=True)
    await log.BatchedLog(app.db).add("local", quote)


async def test_namesakes_are_listed_and_each_can_be_erased_alone(app):
    add(
        app,
        [{"conversation": n, "author": "Alex", "author_id": n, "text": f"I am {n}"} for n in ("u1", "u2")],
    )
    add(app, whatsapp([(0, "Alex", "I have no id"), (1, "Bo", "hi")]))
    with pytest.raises(SociolectError, match=r"(?s)3 people.*“id:Alex”.*with Bo.*import 2.*“u1”.*“u2”"):
        await forget(app, "alex")
    assert await forget(app, "id:Alex") == await forget(app, "u1") == 1
    add(app, [{"conversation": "u2", "author": "Alex", "author_id": "u2", "text": "still me"}])
    assert sorted(await texts(app)) == ["I am u2", "hi", "still me"]
    with pytest.raises(SociolectError, match="Nothing is stored"):
        await forget(app, "Zed")


@pytest.mark.parametrize("who", ["Ana", "+447700900123"])
async def test_a_renamed_person_is_one_author_who_goes_by_either_name(app, who):
    add(app, whatsapp(visit(NUMBER)), f"{NUMBER}=vets")
    add(app, whatsapp(visit("Ana", more=True)))
    add(app, whatsapp([(9000, "Ana", "another chat"), (9001, "Cy", "so it is")]))
    assert await messages.count_learnable(app.db, "local", False) == {"vets": 3, "": 5}
    assert await forget(app, who) == 3
    assert traces(app, "ferret", "better", "7700", "Ana") == {}


async def test_a_rename_is_followed_in_a_chat_with_an_id_but_messages_without(app):
    def lines(rows):
        return [
            {"conversation": "c", "author": who, "text": text, "time": str(10**9 + 60 * minute)}
            for minute, who, text in rows
        ]

    add(app, lines(visit("Annie")))
    assert add(app, lines(visit("Ana", more=True))).added == 2
    assert await forget(app, "Ana") == 2


async def test_two_phones_that_each_call_their_owner_me(app):
    add(app, whatsapp([*visit("Me"), (4, "Cy", "hm")]))
    theirs = whatsapp([*visit("Ana", bo="Me"), (4, "Cy", "hm"), (5, "Ana", "bye"), (6, "Me", "see you")])
    add(app, theirs)
    with pytest.raises(SociolectError, match="2 people"):
        await forget(app, "Me")
    assert await forget(app, "Bo") == 4
    assert add(app, theirs + whatsapp([(7, "Ana", "one more")])).added == 1
    assert await texts(app) == ["ferret flu", "hm", "bye", "one more"]


@pytest.mark.parametrize("forgotten_between", [False, True])
async def test_the_other_partys_phone_has_other_names_for_both(app, forgotten_between):
    add(app, whatsapp(visit("Ana")))
    if forgotten_between:
        await forget(app, "Ana")
    add(app, whatsapp(visit("Mum", more=True, bo="Dad")))
    if not forgotten_between:
        assert await forget(app, "Mum") == 3
    found = Counter(await texts(app))
    assert set(found) == {"how was the vet", "oh no", "poor thing", "good"}
    assert found["oh no"] == (1 if forgotten_between else 2)


@pytest.mark.parametrize(("name", "typed"), [("José Reis 🌸", "jose"), (NUMBER, "07700 900123")])
async def test_a_name_that_is_only_close_is_offered_and_nobody_is_erased(app, name, typed):
    add(app, whatsapp(visit(name)))
    with pytest.raises(SociolectError, match="Nothing is stored") as refusal:
        await forget(app, typed)
    assert f"“id:{name}”" in str(refusal.value) and "“id:Bo”" not in str(refusal.value)
    assert await forget(app, f"id:{name}") == 1


async def test_two_people_saying_ok_in_one_minute_are_not_taken_for_one(app):
    lines = [(0, "Cy", "dinner?"), (1, "Ana", "ok"), (1, "Bo", "ok"), (1, "Cy", "at six"), (2, "Cy", "sharp")]
    add(app, whatsapp(lines))
    add(app, whatsapp([*lines[2:], (3, "Bo", "fine")]))
    assert await forget(app, "Ana") == 1
    add(app, whatsapp([*lines, (3, "Bo", "fine"), (4, "Bo", "here")]))
    add(app, whatsapp([(1, "Di", "ok"), (2, "Ed", "a different chat")]))
    assert Counter(await texts(app)).items() >= {"ok": 2, "fine": 1, "here": 1}.items()


@pytest.mark.parametrize(("name", "hours"), [(NUMBER, 0), ("~ Ana", 0), ("ANA", 0), ("Mum", 0), ("Mum", 5.5)])
async def test_the_forgotten_stay_out_under_any_name_and_time_zone(app, name, hours):
    lines = [(4, "{}", "the vet says it is catching"), (5, "{}", "ok")]
    add(app, whatsapp([*visit("Ana"), *((m, "Ana", text) for m, _, text in lines)]))
    await forget(app, "Ana")
    add(app, whatsapp(sorted([*visit(name, more=True), *((m, name, text) for m, _, text in lines)]), hours))
    add(app, whatsapp([(9000, name, "ferrets again"), (9001, "Cy", "really")]))
    assert set(await texts(app)) == {"how was the vet", "oh no", "poor thing", "good", "really"}
    assert traces(app, "ferret", "catching", name) == {}


async def test_their_name_leaves_conversation_ids_groups_and_reports(app):
    lines = [
        {"conversation": "dm_zuzanna7", "id": n, "author": who, "group": who, "text": f"line {n}"}
        for n, who in enumerate(["Zuzanna K", "Bo", "Zuzanna K"])
    ]
    add(app, lines)
    assert "zuzanna" in await train(app)
    await forget(app, "zuzanna k")
    assert add(app, lines).added == 0
    assert await texts(app) == ["line 1"]
    assert traces(app, "uzanna") == {}


async def test_a_linked_voice_follows_its_members_opt_out_and_goes_with_them(app):
    add(app, whatsapp(visit("Ana")))
    await groups.add(app.db, "local", "annie", owner="Ana")
    await people.set_opted_out(app.db, "local", "7", True)
    await people.link(app.db, "local", "annie", "7")
    assert await messages.count_learnable(app.db, "local", False) == {"": 3}
    assert add(app, whatsapp(visit(NUMBER, more=True))).added == 1
    assert (await privacy.forget(app, "local", ["7"])).erased.messages == 1
    assert (await people.member(app.db, "local", "7")).opted_out
    assert traces(app, "ferret", "Ana", "annie", "7700") == {}


async def test_a_released_database_keeps_its_people_and_its_forgotten(settings):
    settings.data_dir.mkdir()
    with closing(sqlite3.connect(settings.data_dir / "sociolect.db")) as released, released:
        for script in sorted(files("sociolect.migrations").glob("00[1-4]*.sql")):
            released.executescript(script.read_text())
        released.executescript("""
            PRAGMA user_version = 4;
            INSERT INTO servers (id) VALUES ('local'), ('5');
            INSERT INTO channels (server, id) VALUES ('5', '6');
            INSERT INTO imports
            VALUES (1, 'local', 1.8e9, 'WhatsApp', 1, 3), (2, 'local', 1.8e9, 'WhatsApp', 4, 4);
            INSERT INTO jobs VALUES (1, 'local', NULL, NULL, 1.8e9, 4, 'Messages used: zuzanna 1');
        """)
        released.execute("INSERT INTO forgotten VALUES ('local', ?, 1.9e9)", (erasing.digest("Zuzanna"),))
        released.executemany(
            "INSERT INTO messages (server, conversation, source, id, author, author_name, text, instant,"
            " import_key) VALUES ('local', 'chat:0', 'import', ?1, ?2, ?2, ?3, ?4, ?5)",
            [
                ("1710403200000-4f7985faccc3", "Bo", "how was the vet", 1710403200, 1),
                ("1710403260000-d80fd873b9c0", NUMBER, "ferret flu", 1710403260, 1),
                ("1710403380000-8a1f0c1be4ff", "Bo", "poor thing", 1710403380, 1),
                ("1710493200000-c9b922464bb2", "Ana", "she is better", 1710493200, 2),
            ],
        )
    app = await App.open(settings)
    try:
        assert await servers.on_discord(app.db) == ["5"]
        assert "zuzanna" not in (await versions.latest_job(app.db, "local")).summary
        lines = visit("Ana", more=True)
        lines[2] = (2, "+1 555 0100", "what Zuzanna had said")
        assert add(app, whatsapp(lines)).added == 1
        assert await forget(app, "Ana") == 2
        assert await texts(app) == ["how was the vet", "poor thing", "good"]
    finally:
        await app.close()


async def test_the_bots_quotes_go_with_what_they_quoted(app):
    key = add(app, whatsapp(visit("Ana"))).key
    await post(app, "ferret flu")
    await privacy.undo_import(app, "local", key)
    assert traces(app, "ferret") == {}

    await store(app, "7: bob: my_pin is under the mat", "7: ok", source="discord", conversation="1")
    for text in (r"my\_pin is under the mat", "look at that"):
        await post(app, text)
    await log.delete(app.db, "local", "1", [m.id async for m in messages.stored(app.db, "local", "7")])
    assert [message.text async for message in messages.stored(app.db, "local")] == ["look at that"]


@with_logs
async def test_forgetting_again_and_again_restarts_a_job_once_and_only_if_it_read_them(app):
    await store(app, "ann: one", "bob: two")
    await store(app, "7: train slowly", source="discord", conversation="1")
    await store(app, "8: logged", source="discord", conversation="1")
    job = app.trainer.start("local", ["parrot"], minutes=10)
    await under_way(job)
    attempt = job.attempt
    for _ in range(3):
        await store(app, "9: too late to be read", source="discord", conversation="1")
        assert (await privacy.forget(app, "local", ["9"])).replacement is None
    assert job.attempt is attempt and not attempt.done()
    assert files_holding(app.folders.caches("local"), "train slowly")

    await privacy.forget(app, "local", ["7"])
    await job.wait()
    assert "Switched to version 1" in job.summary()
    assert sorted((await learnt(app)).split(" / ")) == ["logged", "one", "two"]
    assert traces(app, "train slowly", "too late") == {}


async def test_a_running_bot_rewrites_a_large_database_on_its_own_schedule(settings, monkeypatch):
    monkeypatch.setattr(privacy, "_SMALL_DATABASE", 0)
    monkeypatch.setattr(privacy, "_REWRITE_WAIT_PER_BYTE", 1)
    app = await App.open(settings, serving=True)
    try:
        await servers.ensure(app.db, "local")
        await store(app, "7: ferret flu", source="discord")
        await privacy.forget(app, "local", ["7"])
        assert traces(app, "ferret") == {}
        since = app.folders.rewrite_due.stat().st_mtime
        await privacy.scrub(app, since + 3600)
        assert app.folders.rewrite_due.exists()
        await privacy.scrub(app, since + 24 * 3600)
        assert not app.folders.rewrite_due.exists()
    finally:
        await app.close()


async def test_only_forgetting_again_soon_has_to_wait_for_its_rewrite(settings, monkeypatch):
    app = await App.open(settings, serving=True)
    try:
        monkeypatch.setattr(privacy, "_SMALL_DATABASE", await app.db.size() // 2)
        monkeypatch.setattr(privacy, "_REWRITE_WAIT_PER_BYTE", 1)
        await servers.ensure(app.db, "local")
        for waits in (False, True):
            await store(app, "7: ferret flu", source="discord")
            await privacy.forget(app, "local", ["7"])
            assert app.folders.rewrite_due.exists() is waits
    finally:
        await app.close()


async def test_their_words_leave_the_index_without_a_rewrite(settings, monkeypatch):
    monkeypatch.setattr(privacy, "_SMALL_DATABASE", 0)
    monkeypatch.setattr(memories, "_MERGE_PAGES", 1)
    app = await App.open(settings, serving=True)
    try:
        await servers.ensure(app.db, "local")
        lines = [("bo", " ".join(f"my plant{n}x{m}" for m in range(12))) for n in range(150)]
        lines.append(("ann", "my dog is called zorblat"))
        add(app, [{"conversation": "c", "author": author, "text": text} for author, text in lines])
        await indexing.build_index(app.db, settings, "local", None, 3600, lambda *_: None)
        holding = "SELECT count(*) FROM memory_terms_data WHERE instr(block, CAST('zorblat' AS BLOB))"
        assert await app.db.value(holding)
        await privacy.forget(app, "local", ["ann"])
        assert app.folders.rewrite_due.exists()
        assert not await app.db.value(holding)
        assert await memories.holding(app.db, memories.Scope("local", "", False), ["plant7x3"], 1)
    finally:
        await app.close()


async def test_a_long_read_elsewhere_holds_up_neither_forgetting_nor_the_log(app):
    await store(app, "ann: ferret flu", "bob: oh no")
    with closing(sqlite3.connect(app.db.path)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM messages;")
        async with asyncio.timeout(100):  # a write that waited for the reader would take two minutes
            await asyncio.gather(privacy.forget(app, "local", ["ann"]), store(app, "bob: still here"))
        assert traces(app, "ferret")
    assert await privacy.scrub(app, 0)
    assert traces(app, "ferret") == {}


@dataclass(eq=False)
class Person:
    names: list[str]
    chat: int
    name: str = ""  # on the phone now
    exported_as: str = ""
    opted_out: bool = False
    forgotten: bool = False
    said: list[str] = field(default_factory=list)


class History:
    """Two chats that grow and are exported again and again, and what should be stored of them."""

    def __init__(self, app, seed):
        self.app, self.chance = app, random.Random(seed)
        names = ["Quillon", "Zephyrine", "Marisol", "Thaddeus", "Xiomara", "Wendeline"]
        self.people = [
            Person(
                [name, f"~ {name}", name.upper(), f"+44 7700 90011{n}", f"Aunt {n}{name[:4]}"], n % 2, name
            )
            for n, name in enumerate(names)
        ]
        self.chats = [[], []]
        self.stored = {}  # the import that holds each (chat, line)
        self.versions_left = 0

    def holding(self):
        return [p for p in self.people if any(self.chats[chat][line][1] is p for chat, line in self.stored)]

    async def import_(self):
        number = self.chance.randrange(2)
        chat, speakers = self.chats[number], [p for p in self.people if p.chat == number]
        for _ in range(self.chance.randrange(2, 8)):
            person = self.chance.choice(speakers)
            person.said.append(f"said {self.chance.getrandbits(40):x}")
            for who, text in (
                (None, f"asked {number}.{len(chat)}"),
                (person, person.said[-1]),
                (person, "ok"),
            ):
                chat.append((len(chat) + 10_000 * number, who, text))
        export = whatsapp((minute, who.name if who else "Owner", text) for minute, who, text in chat)
        welcome = {who for _, who, _ in chat if who and not (who.forgotten or who.opted_out)}
        key = add(self.app, export, *(f"{p.name}={p.name}" for p in speakers if p in welcome)).key
        for line, (_, who, _) in enumerate(chat):
            if who is None or who in welcome:
                self.stored.setdefault((number, line), key)
            if who:
                who.exported_as = who.name

    async def rename(self):
        # Someone known by no stored message, or by none of their own, can't be followed by anyone.
        for person in [*self.holding(), *(p for p in self.people if p.forgotten)]:
            if not person.opted_out and self.chance.random() < 0.5:
                person.name = self.chance.choice(person.names)

    async def train(self):
        if self.versions_left and self.stored:
            self.versions_left -= 1
            assert "Switched" in await train(self.app)

    async def quote(self):
        if self.stored:
            await post(self.app, self.chance.choice(await texts(self.app)))

    async def undo(self):
        if self.stored:
            key = self.chance.choice(sorted(set(self.stored.values())))
            if job := (await privacy.undo_import(self.app, "local", key))[1]:
                await job.wait()
            self.stored = {line: held for line, held in self.stored.items() if held != key}

    async def opt_out(self):
        for person in self.chance.sample(self.holding(), min(len(self.holding()), 1)):
            [author, *_] = await people.identify(self.app.db, "local", person.exported_as)
            await people.set_opted_out(self.app.db, "local", author, True)
            person.opted_out, person.name = True, author

    async def forget(self):
        for person in self.chance.sample(self.holding(), min(len(self.holding()), 1)):
            await forget(self.app, person.exported_as)
            person.forgotten = True
            self.stored = {
                at: key for at, key in self.stored.items() if self.chats[at[0]][at[1]][1] is not person
            }

    async def check(self):
        assert Counter(await texts(self.app)) == Counter(
            self.chats[chat][line][2] for chat, line in self.stored
        )
        gone = [word for p in self.people if p.forgotten for word in (*p.said, *p.names, p.names[0].lower())]
        assert not gone or files_holding(self.app.folders.root, "\n".join(gone)) == []


@pytest.mark.parametrize("seed", [0, 1, 3, 5])
async def test_whatever_came_before_the_forgotten_leave_no_trace_and_nobody_else_loses_a_line(app, seed):
    history = History(app, seed)
    history.versions_left = int(seed == 0)  # each takes a process
    steps = 6 * ["import_"] + 3 * ["rename", "quote"] + 2 * ["train", "undo", "forget"] + ["opt_out"]
    history.chance.shuffle(steps)
    for step in ["import_", *steps, "forget", "rename", "import_", "import_"]:
        await getattr(history, step)()
        await history.check()
    assert any(person.forgotten for person in history.people)
