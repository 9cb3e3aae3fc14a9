"""Folders, archives, the message format and the limits."""

import gzip
import json
import zipfile

import pytest

from sociolect.bot.imports.formats import limits, slack
from sociolect.bot.message import Message
from sociolect.engines import SociolectError
from tests.imports.archives import zipped

CHAT = "21/03/2024, 10:00 - Ana: hi\n"
LINE = '{"author": "ana", "text": "hi"}\n'
TELEGRAM = '{"messages": [{"date": "2024-01-01T10:00:00", "from": "Ana", "text": "hi"}, '


def test_the_message_format_comes_back_as_given(read):
    line = {
        "conversation": "c",
        "id": 7,
        "author": "Ana",
        "author_id": "1",
        "text": " hi\u200e ",
        "group": "Female",
    }
    line |= {"time": "2024-05-01T18:02:00Z", "reply_to": 6, "source": "discord", "gold_parent": "c:1"}
    own = {"author": "bot", "text": "beep", "own": True}
    content = gzip.compress(f"\ufeff{json.dumps(line)}\r\n\r\n{json.dumps(own)}".encode())
    assert read("anything", content) == [
        Message("c", "7", "1", "Ana", " hi\u200e ", line["time"], 1714586520, "6", "female", "discord")
    ]


def test_keys_may_be_typed_in_any_case(read):
    line = {"author": "ana", "text": "hi", "time": "2024-05-01T18:02:00Z", "group": "bard"}
    assert read("a.txt", {key.title(): value for key, value in line.items()}) == read("b.txt", line)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"author": "bo", "te', "not a complete JSON object"),
        ('["bo", "hi"]', "not a complete JSON object"),
        ('{"author": "bo"}', "“text” is missing"),
        ('{"author": " ", "text": "hi"}', "“author” is empty"),
        ('{"author": "bo", "text": ["hi"]}', "“text” is wrong"),
        ('{"author": "bo", "text": "hi", "source": "irc"}', "“source” is wrong"),
        ('{"author": "bo", "text": "hi", "time": "noon"}', "ISO 8601"),
        ("[" * 4000, "not a complete JSON object"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("before", [0, 2])
def test_a_broken_line_is_named_and_nothing_is_stored(write, store, line, complaint, before):
    broken = write("broken.log", LINE * before + line + "\n" + LINE)
    with pytest.raises(SociolectError, match=rf"broken\.log: line {before + 1}: .*{complaint}"):
        store.add(write("good.txt", CHAT), broken)
    assert store.column("text") == store.sql("SELECT * FROM imports") == []


def test_an_archive_gives_its_chats_and_names_its_bad_files(write, store):
    members = {
        "a/inner.zip": zipped({"Chat mit Ana.txt": CHAT, "recipe.txt": "flour\n"}),
        "a/half.json": TELEGRAM,
        "a/messages.html": "<!DOCTYPE html><html></html>",
        "a/settings.json": '{"theme": "dark"}',
        "a/photo.bin": b"\0\xff",
        "__MACOSX/a/._chat.txt": CHAT.replace("hi", "no"),
    }
    summary = store.add(write("export", zipped(members)))
    assert store.column("text") == ["hi"]
    half, html = summary.faults
    assert "half.json: the JSON is damaged" in half and "again as JSON" in html


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.txt", "", "is empty"),
        ("a.txt", "Dear diary\n", "no chat was recognised.*WhatsApp"),
        ("a.txt", "21/03/2024, 10:00 - Ana: <Media omitted>\n", "nothing typed"),
        ("a.txt", "1403/1/21, 10:00 - Ana: hi\n", "not Gregorian"),
        ("a.txt", CHAT.replace("hi", "grüße").encode("cp1252"), "not UTF-8"),
        ("a.log", "[2024-03-21 10:00:00] *** Joins: ana\n[2024-03-21 10:00:05] <ana> bo: hi\n", "IRC log"),
        ("a.log", "--- Log opened Thu Mar 21\n10:00 <@ana> hi\n", "IRC log"),
        ("a.log", "[21/03/2024, 10:00:00] <ana> bo: hi\n", "IRC log"),
        ("a.log", "Mar 21 10:00:00 <ana>\tbo: hi\n", "IRC log"),
        ("a.log", "2024-03-21 10:00:00\tana\tbo: hi\n", "IRC log"),
        ("a.txt", "=====\nGuild: Hikers\n=====\n\n[3/21/2024 9:15 AM] ana\nhi\n", "again as JSON"),
        ("a.txt", "2024년 3월 21일 오전 9:15, 민수 : 안녕\n", "KakaoTalk.*CSV"),
        ("a.log", "[2024-03-21 10:00:00] job started\n" * 9, "not a WhatsApp export"),
        ("a.txt", "May 17, 2022  5:29:42 PM\nMe\nhi\n", "imessage-exporter.*CSV"),
        ("a.txt", "2024.03.21 Thursday\n10:00 Ana Reis hi\n", "from a phone"),
        ("chat.md", "[2024-03-21 10:00:00] Ana: hi  \n", "data.json"),
        ("a.xlsx", zipped({"xl/workbook.xml": "<workbook/>"}), "as “CSV UTF-8”"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0", "as “CSV UTF-8”"),
        ("a.json", '{"guild": {"id', "damaged"),
        ("a.json", TELEGRAM + '{"text": {"a": 1}}]}', "no usable “text"),
        ("a.json", TELEGRAM + '{"date": "soon", "text": "x"}]}', "no usable time"),
        ("a.json", TELEGRAM + "[" * 1_000_000, "nests over 64"),
        ("a.json", '{"a":' * 1_000_000, "no chat was recognised"),
        ("a.json", TELEGRAM + '"' + "x" * (9 << 20), "over 8 MB"),
        ("a.jsonl", LINE + "x" * (9 << 20), "over 8 MB"),
        ("a.zip", zipped({"a.txt": CHAT})[:-30], "damaged"),
        ("a.zip", zipped({"a.txt": CHAT}, zipfile.ZIP_BZIP2), "unusual compression"),
        ("a.zip", zipped({"a.jpg": "x"}), "holds no messages"),
        ("a.zip", zipped({"b.zip": zipped({"c.zip": zipped({"a.txt": CHAT})})}), "nested too deeply"),
        ("a.gz", gzip.compress(LINE.encode() * 50)[:-12], "damaged"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_bad_input_is_refused_by_name(read, name, content, complaint):
    with pytest.raises(SociolectError, match=f"{name}.*{complaint}"):
        read(name, content)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"good.txt": CHAT, "a.txt": data})])
def test_an_archive_that_swells_is_refused(read, pack):
    with pytest.raises(SociolectError, match="500 times its size"):
        read("a", pack(b"\n" * (limits.EXPANSION_ALLOWANCE + limits.MEGABYTE)))


@pytest.mark.parametrize(
    ("limit", "complaint"), [("MESSAGES", "at most 2"), ("FILES", "2 files"), ("BYTES", "GB")]
)
def test_a_limit_ends_the_whole_import(write, store, monkeypatch, limit, complaint):
    monkeypatch.setattr(limits, limit, 2)
    *_, last = (write(f"{name}.txt", CHAT) for name in "abc")
    with pytest.raises(SociolectError, match=complaint):
        store.add(last.parent)
    assert store.column("text") == []


def test_a_zip_with_an_endless_listing_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(limits, "ZIP_LISTING_BYTES", 1000)
    with pytest.raises(SociolectError, match="lists too many files"):
        read("a.zip", zipped({f"{number}.jpg": "" for number in range(100)}))


def test_an_empty_chat_among_others_is_only_a_warning(write, store):
    summary = store.add(write("quiet.json", {"channel": {"id": "1"}, "messages": []}), write("a.txt", CHAT))
    assert summary.added == 1 and "quiet.json" in summary.faults[0]


def test_a_gzipped_table_can_be_read_twice_at_once(read):
    rows = "".join(f"{number % 28 + 1}/3/24,Ana,{number}\n" for number in range(3000))
    assert len(read("a.csv.gz", gzip.compress(f"date,author,text\n{rows}".encode()))) == 3000


def test_a_missing_path_is_named(store, tmp_path):
    with pytest.raises(SociolectError, match=r"no file or folder at .*nowhere"):
        store.add(tmp_path / "nowhere")


def test_an_id_may_recur_only_with_its_own_message(read):
    def lines(*rows):
        return "\n".join(json.dumps({"author": "a", "conversation": c, "id": 1, "text": t}) for c, t in rows)

    assert {one.text for one in read("a.jsonl", lines(("c", "x"), ("d", "y"), ("c", "x")))} == {"x", "y"}
    with pytest.raises(SociolectError, match=r"line 3: its id .* on line 1"):
        read("a.jsonl", lines(("c", "x"), ("d", "y"), ("c", "z")))


def test_json_lines_as_powershell_saves_them(read):
    assert read("out.txt", LINE.encode("utf-16")) == read("a.jsonl", LINE)


def test_one_bad_file_does_not_lose_the_folder(write, store, monkeypatch):
    monkeypatch.setattr(slack, "_plain", None)  # so that its reader has a bug
    write("slack.json", [{"type": "message", "ts": "1", "user": "U1", "text": "hi"}])
    write("digits.txt", "7" * 4301)
    write("number.json", TELEGRAM + f'{{"id": {"7" * 4301}}}]}}')
    summary = store.add(write("chat.txt", CHAT).parent)
    assert store.column("text") == ["hi"]
    assert [fault.partition(":")[0][-6:] for fault in summary.faults] == ["r.json", "k.json"]
