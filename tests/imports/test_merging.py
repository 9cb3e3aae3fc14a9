"""What an import adds to a server that already holds messages, people's wishes and groups."""

import gzip
import json
import os
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from sociolect.bot.imports import Wishes, regroup
from sociolect.bot.imports.formats.format import Dropped
from sociolect.bot.store import erasing, imports, people, servers
from sociolect.engines import SociolectError

START = datetime(2024, 3, 21, 10, tzinfo=UTC)


def whatsapp(lines):
    return "".join(
        f"{START + timedelta(minutes=minute):%d/%m/%Y, %H:%M} - {who}: {text}\n"
        for minute, who, text in lines
    )


def talk(count, seed=0, names=("Ana", "Bo")):
    """Several messages a minute, a third of them "ok"."""
    chance = random.Random(seed)
    return [
        (n // 3, names[n % len(names)], chance.choice(["ok", f"a{chance.random()}", f"b{n}{seed}"]))
        for n in range(count)
    ]


def json_lines(*lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def conversations(store):
    return len(set(store.column("conversation")))


@pytest.mark.parametrize("seed", range(12))
def test_a_newer_export_adds_only_the_new_messages(write, store, seed):
    lines, chance = talk(60, seed), random.Random(seed)
    end = chance.randrange(6, 55)
    start = 3 * chance.randrange((end - 2) // 3)
    store.add(write("old.txt", whatsapp(lines[:end])))
    assert store.add(write("renamed.txt", whatsapp(lines[start:]))).added == 60 - end
    assert store.column("text") == [text for *_, text in lines]
    assert conversations(store) == 1


def test_a_window_may_start_within_a_minute_and_share_one_message(write, store):
    lines = [(0, "Ana", "a"), (0, "Bo", "b"), (0, "Ana", "c"), (1, "Bo", "d")]
    store.add(write("old.txt", whatsapp(lines[:3])))
    assert store.add(write("new.txt", whatsapp(lines[2:]))).added == 1


def test_a_renamed_contact_is_the_same_chat(write, store):
    store.add(write("old.txt", whatsapp(talk(6, names=("Ana", "+44 7700")))))
    assert store.add(write("new.txt", whatsapp(talk(8)))).added == 2


def test_old_and_new_exports_together(write, store):
    old, new = write("old.txt", whatsapp(talk(6))), write("new.txt", whatsapp(talk(9)))
    assert store.add(old, new, old).added == 9


def test_a_full_export_fills_the_gap_between_two_stretches(write, store):
    lines = talk(90)
    store.add(write("a.txt", whatsapp(lines[:30])), write("b.txt", whatsapp(lines[60:])))
    assert store.add(write("all.txt", whatsapp(lines))).added == 30


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (talk(60, 1), talk(60, 2)),
        (talk(20), talk(20, names=("Cy", "Di"))),
        (
            [(0, "Ana", "happy new year"), (1, "Bo", "you too")],
            [(0, "Ana", "happy new year"), (1, "Cy", "thanks")],
        ),
        ([(0, "Bo", "bye"), (1, "Ana", "ok")], [(1, "Ana", "ok"), (2, "Cy", "good")]),
    ],
)
def test_two_chats_with_one_file_name_stay_apart(write, store, one, other):
    store.add(write("_chat.txt", whatsapp(one)))
    assert store.add(write("_chat.txt", whatsapp(other))).added == len(other)
    assert conversations(store) == 2


def test_files_without_times_or_conversations(write, store):
    def lines(*texts):
        return json_lines(*({"id": n, "author": "ab"[n % 2], "text": text} for n, text in enumerate(texts)))

    store.add(write("a.jsonl", lines("hi", "ok", "ok")))
    assert store.add(write("b.jsonl", lines("hi", "ok", "ok", "ok"))).added == 1
    assert store.add(write("c.jsonl", lines("hi", "ok", "other"))).added == 3


@pytest.mark.parametrize("other", [{"author": "b"}, {"time": "2024-03-21T10:00:00Z"}])
def test_an_id_that_another_message_has_is_reported(write, store, other):
    line = {"conversation": "c", "id": "1", "author": "a", "text": "first"}
    store.add(write("a.jsonl", json_lines(line)))
    assert store.add(write("b.jsonl", json_lines(line | {"text": "edited"}))).dropped == {}
    taken = store.add(write("c.jsonl", json_lines(line | {"text": "second"} | other)))
    assert taken.dropped == {Dropped.ID_TAKEN: 1}


def test_a_grown_file_is_found_among_many_that_start_alike(write, store):
    def chat(n, more=""):
        return write(f"{n}.csv", f"author,text\nAna,hi\nBo,hello\nAna,question {n}\nBo,thanks\n{more}")

    assert store.add(*map(chat, range(30))).added == 120
    assert store.add(chat(3, "Ana,bye\n")).added == 1


async def test_servers_share_nothing(write, store):
    await servers.ensure(store.db, "other")
    path = write("a.txt", whatsapp(talk(4)))
    first = store.add(path, groups=["Ana=pirate"])
    assert store.add(path, server="other").added == 4
    assert store.sql("SELECT DISTINCT group_name FROM messages WHERE server = 'other'") == [(None,)]
    with pytest.raises(SociolectError, match="no import number"):
        await imports.extent(store.db, "other", first.key)


async def test_people_who_left_stay_out(write, store):
    await people.set_opted_out(store.db, "local", "7", True)
    await erasing.erase_person(store.db, "local", ["bo"], START.timestamp())
    lines = [
        {"author": "Ana", "author_id": "7", "text": "opted out"},
        {"author": "bo", "text": "untimed"},
        {"author": "bo", "text": "before", "time": "2024-03-21T09:59:00Z"},
        {"author": "bo", "text": "before, in Tokyo", "time": "2024-03-21T18:59:00"},
        {"author": "bo", "text": "after", "time": "2024-03-21T10:01:00Z"},
    ]
    summary = store.add(write("a.jsonl", json_lines(*lines)))
    assert store.column("text") == ["after"]
    assert summary.dropped == {Dropped.OPTED_OUT: 1, Dropped.FORGOTTEN: 3}
    assert summary.found.people == [("bo", 1)]


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_a_discord_export_defers_to_the_log(write, store, kind):
    channel = "700000000000000010"
    times = [START + timedelta(seconds=n, milliseconds=123) for n in range(3)]
    ids = [str(round(when.timestamp() * 1000) - 1420070400000 << 22) for when in times]
    store.sql(
        "INSERT INTO messages (server, conversation, id, author, author_name, text, instant, source)"
        " VALUES ('local', ?, ?, '7', 'Ana', 'logged', ?, 'discord')",
        *(channel, ids[0], times[0].timestamp()),
    )
    store.sql("INSERT INTO deletions (server, id) VALUES ('local', ?)", ids[1])
    rows = list(zip(ids, (when.isoformat() for when in times), ("logged", "deleted", "new"), strict=True))
    author = {"id": "7", "name": "Ana"}
    messages = [{"id": id_, "timestamp": when, "content": text, "author": author} for id_, when, text in rows]
    content = {
        "json": {"channel": {"id": channel}, "messages": messages},
        "csv": "AuthorID,Author,Date,Content\n" + "".join(f"7,Ana,{when},{text}\n" for _, when, text in rows),
    }
    summary = store.add(write(f"Club - general [{channel}] [part 2].{kind}", content[kind]), voices=True)
    assert store.column("text") == ["logged", "new"] and conversations(store) == 1
    assert (summary.grouping.voices, summary.grouping.members) == ([], 1)


def test_groups_and_voices_carry_over_to_a_newer_export(write, store):
    lines = talk(160, names=("Ana", "Pirate", "Cy", "Ana", "Pirate"))
    summary = store.add(
        write("a.txt", whatsapp([*lines[:150], (49, "Di", "hi")])), groups=["cy= Night Owls"], voices=True
    )
    assert (sorted(summary.grouping.voices), summary.grouping.too_quiet) == (["ana", "pirate 2"], 1)
    store.add(write("b.txt", whatsapp(lines)))
    assert set(store.sql("SELECT author, group_name FROM messages")) == {
        ("Ana", "ana"),
        ("Pirate", "pirate 2"),
        ("Cy", "night owls"),
        ("Di", None),
    }
    assert store.sql("SELECT name, owner FROM groups WHERE owner NOT NULL") == [
        ("ana", "Ana"),
        ("pirate 2", "Pirate"),
    ]
    again = regroup(store.db.path, "local", Wishes(voices=True))
    assert (sorted(again.voices), again.placed) == (["ana", "pirate 2"], 1)
    regroup(store.db.path, "local", Wishes.parse(["Cy=default"]))
    assert store.sql("SELECT DISTINCT group_name FROM messages WHERE author = 'Cy'") == [(None,)]


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [("Zed=bard", "Choose from: Al, Bo"), ("Al=bard", "Several people.*1, 2"), ("Al", "AUTHOR=GROUP")],
)
def test_a_bad_assignment_stores_nothing(write, store, assignment, complaint):
    lines = [{"author": name, "author_id": n, "text": "hi"} for n, name in enumerate(["Bo", "Al", "Al"])]
    with pytest.raises(SociolectError, match=complaint):
        store.add(write("a.jsonl", json_lines(*lines)), groups=["Bo=new", assignment])
    assert store.column("text") == store.sql("SELECT * FROM groups WHERE name = 'new'") == []


async def test_undoing_takes_back_one_import_and_its_silent_voices(write, store):
    store.add(write("a.txt", whatsapp(talk(60))), voices=True)
    second = store.add(write("b.txt", whatsapp(talk(60, 1, names=("Ana", "Cy")))), voices=True)
    undone = await erasing.erase_import(
        store.db, "local", await imports.extent(store.db, "local", second.key)
    )
    assert (undone.messages, undone.voices) == (60, ["cy"])
    [left] = await imports.listed(store.db, "local")
    assert (sorted(left.people), left.first_day) == ([("Ana", 30), ("Bo", 30)], "2024-03-21")
    assert store.add(write("b.txt", whatsapp(talk(60, 1, names=("Ana", "Cy"))))).added == 60


def test_others_can_write_while_it_reads(write, store):
    def write_meanwhile(_):
        store.sql("INSERT INTO blocklist VALUES ('local', 'word')")

    assert store.add(write("a.txt", whatsapp(talk(5000))), progress=write_meanwhile).added == 5000
    assert store.sql("SELECT phrase FROM blocklist") == [("word",)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_before_the_commit_leaves_nothing(write, store, tmp_path):
    script = """
import os, pathlib, sys
from sociolect.bot.imports import grouping, import_paths
grouping.apply = lambda *_, **__: os.kill(os.getpid(), 9)
import_paths(pathlib.Path(sys.argv[1]), "local", [pathlib.Path(sys.argv[2])])
"""
    (scratch := tmp_path / "scratch").mkdir()
    path = write("a.gz", gzip.compress(whatsapp(talk(100)).encode()))
    ended = subprocess.run(
        [sys.executable, "-c", script, store.db.path, path], env=os.environ | {"TMPDIR": str(scratch)}
    )
    assert ended.returncode == -9
    assert store.column("text") == store.sql("SELECT * FROM imports") == list(scratch.iterdir()) == []
