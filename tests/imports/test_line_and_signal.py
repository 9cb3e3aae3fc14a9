import json

import pytest

from sociolect.bot.imports import read_messages


def said(messages):
    return [(message.author_name, message.text) for message in messages]


@pytest.mark.parametrize(
    ("title", "day", "clock"),
    [
        ("[LINE] 花子とのトーク履歴\n保存日時：2026/01/07 09:00", "2026/01/06(火)", "21:05"),
        ("[LINE] 與小美的聊天記錄\n儲存日期： 2026/01/07 09:00", "2026/1/6（週二）", "下午09:05"),
        ("[LINE] Chat history with Bo\nSaved on: 07/01/2026, 09:00", "Tue, 06/01/2026", "9:05PM"),
        ("Chat history in Hikers\nSaved on: 1/7/2026, 09:00", "Tue, 1/6/2026", "9:05 PM"),
        ("[LINE] 민수 님과의 대화\n저장일시: 2026.01.07 09:00", "2026.01.06. 화요일", "오후 9:05"),
        ("[LINE] ประวัติการแชท", "อ. 2569/01/06", "21.05"),
        ("", "Tuesday, January 6, 2026", "21:05"),
    ],
)
def test_line_in_every_locale(read, title, day, clock):
    [message] = read("chat.txt", f"{title}\n\n{day}\n{clock}\tAna Reis\tone\ttwo\n".replace("\n", "\r\n"))
    assert (message.author, message.text, message.time) == ("Ana Reis", "one\ttwo", "2026-01-06T21:05:00")


def test_line_keeps_only_what_was_typed(read):
    chat = (
        "[LINE] Chat history in Hikers\nSaved on: 2026/01/08 09:00\n\n2026/01/06(Tue)\n"
        '10:00\tAna\t"plan:\n\n10:30\tstart\t""sharp""\n2026/01/07"\n'
        "10:01\tBo\t[Sticker]\n10:01\tBo\t[写真]\n10:01\tBo\t☎ Call time 1:02\n"
        "10:01\tBo\t☎\ufe0f 不在着信\n10:01\tBo\tBoがグループに参加しました。\n"
        "10:02\t\tCy joined the group.\n10:02\tBo unsent a message.\n"
        '10:03\tBo\t"sharp"\n10:04\tBo\t"never closed\n10:05\tAna\t[sighs]\n\n'
        "2026/01/07(Wed)\n00:10\tAna\tnot quoted\nsecond line\n"
    )
    messages = read("chat.txt", chat)
    assert said(messages) == [
        ("Ana", 'plan:\n\n10:30\tstart\t"sharp"\n2026/01/07'),
        ("Bo", '"sharp"'),
        ("Bo", '"never closed'),
        ("Ana", "[sighs]"),
        ("Ana", "not quoted\nsecond line"),
    ]
    assert messages[-1].time == "2026-01-07T00:10:00"


SIGTOP = """Conversation: Hikers (c2lnbmFs)

From: Ana (work) (+15550100)
Type: incoming
Sent: Thu, 21 Mar 2024 10:00:00 +0100
Received: Thu, 21 Mar 2024 10:00:02 +0100
Reaction: 👍 from Bo (+15550101)

who has the map?

From: the shed, I mean

From: You
Type: outgoing
Sent: Thu, 21 Mar 2024 10:01:00 +0100
Attachment: map.jpg (image/jpeg, 20 bytes)

From: You
Type: outgoing
Sent: Thu, 21 Mar 2024 10:02:00 +0100
Edited: 2 versions

| Version: 2
| Sent: Thu, 21 Mar 2024 10:03:00 +0100
|
| > From: Ana (work) (+15550100)
| > Sent: Thu, 21 Mar 2024 10:00:00 +0100
| >
| > who has the map?
|
| > me, of course
|
| Version: 1
| Sent: Thu, 21 Mar 2024 10:02:00 +0100
|
| mee

Type: group-v2-change
Sent: Thu, 21 Mar 2024 11:00:00 +0100
Received: Thu, 21 Mar 2024 11:00:00 +0100

"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_sigtop(read, ending):
    asked, answer = read("Hikers.txt", SIGTOP.replace("\n", ending))
    assert said([asked, answer]) == [
        ("Ana (work)", "who has the map?\n\nFrom: the shed, I mean"),
        ("You", "> me, of course"),
    ]
    assert (answer.reply_to, asked.time) == (asked.id, "2024-03-21T10:00:00+01:00")
    assert asked.author.startswith("signal:") and "5550100" not in asked.author


def test_signal_export_is_read_once_from_its_json(write, caplog):
    def line(sender, body, **more):
        rest = {"quote": "\n\n> hi\n\n", "sticker": None, "reactions": [["Me", "👍"]], "attachments": []}
        return json.dumps({"date": "2024-03-21T10:00:00", "sender": sender, "body": body} | rest | more)

    lines = (
        line("Ana", "hello  "),
        line("Me", "Missed voice call  ", call=True),
        line("Me", "x", deleted=True),
    )
    write("Ana/chat.md", "[2024-03-21 10:00:00] Ana: \n\n> hi\n\nhello  \n")
    write("Ana/index.html", "<!doctype html><html></html>")
    assert said(read_messages(write("Ana/data.json", "\n".join(lines)).parents[1])) == [("Ana", "hello")]
    assert not caplog.records
