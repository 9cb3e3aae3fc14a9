import io
import json
from functools import partial
from pathlib import PurePosixPath

import pytest

from sociolect.bot.imports import read_messages
from sociolect.bot.imports.formats.files import File, Tree
from sociolect.bot.imports.formats.json_stream import records


def said(messages):
    return [(message.author_name, message.text) for message in messages]


def telegram(number, text, **more):
    when = {"date": f"2024-02-17T18:0{number}:00", "date_unixtime": str(1708189200 + 60 * number)}
    return {"id": number, "type": "message", "from": "Ana", "from_id": "user1", "text": text} | when | more


def test_telegram_chat(read):
    messages = [
        telegram(1, ["so ", {"type": "bold", "text": "very"}, " dim"]),
        telegram(2, "yes", reply_to_message_id=1, **{"from": None, "from_id": "user2"}),
        telegram(3, "news", forwarded_from=None),
        telegram(4, "a gif", via_bot="@gif"),
        telegram(5, "", type="service"),
    ]
    first, second = read("result.json", {"name": "Hikers", "id": 9, "messages": messages})
    assert said([first, second]) == [("Ana", "so very dim"), ("user2", "yes")]
    assert (first.author, first.time, first.instant) == ("user1", "2024-02-17T18:01:00", 1708189260)
    assert second.reply_to == first.id


def test_telegram_account_keeps_its_chats_apart(read):
    chats = [
        {"messages": [telegram(1, "a")]},
        {"name": None, "messages": []},
        {"messages": [telegram(1, "b")]},
    ]
    account = {
        "contacts": {"list": [{"first_name": "x" * 100}] * 4000},
        "chats": {"list": chats},
        "left_chats": {"list": [{"id": 5, "messages": [telegram(1, "c")]}]},
    }
    messages = read("result.json", account)
    assert [message.text for message in messages] == ["a", "b", "c"]
    assert len({message.conversation for message in messages}) == 3


def meta(second, text, **more):
    def garbled(text):
        return text.encode().decode("latin-1")

    return {
        "sender_name": garbled("Zoë Li"),
        "timestamp_ms": 1713607200000 + 1000 * second,
        "content": garbled(text),
    } | more


def test_meta_parts_are_one_chat_in_time_order(write):
    write("inbox/a/message_1.json", {"messages": [meta(4, "voilà"), meta(3, "I added rum to the group.")]})
    write("inbox/a/message_2.json", {"messages": [meta(2, "", content="already café"), meta(1, "🥞")]})
    folder = write("inbox/b/message_1.json", {"messages": [meta(5, "elsewhere")]}).parents[1]
    messages = list(read_messages(folder))
    assert said(messages[:4]) == [
        ("Zoë Li", text) for text in ("🥞", "already café", "I added rum to the group.", "voilà")
    ]
    assert [message.conversation == messages[0].conversation for message in messages] == [True] * 4 + [False]
    assert messages[0].time == "2024-04-20T10:00:01Z"


@pytest.mark.parametrize(
    "record",
    [
        meta(1, "Zoë added Bo to the group."),
        meta(1, "Zoë Li sent an attachment."),
        meta(1, "Zoë hat einen Anhang gesendet.", share={"link": "https://example.com"}),
        meta(1, "You named the group Crêpes."),
        meta(1, "Reacted 👍🏽 to your message "),
        meta(1, "Anruf", call_duration=0),
        meta(1, "Zoë ist beigetreten.", type="Subscribe"),
        {"senderName": "Zoë Li", "timestamp": 1713607200000, "text": "gone", "isUnsent": True},
    ],
)
def test_meta_notices_are_dropped(read, record):
    assert said(read("a.json", {"messages": [meta(2, "hi"), record]})) == [("Zoë Li", "hi")]


def test_discord_chat_exporter(read):
    def message(number, kind, **more):
        author = {"id": "7", "name": "ana", "nickname": "Ana", "isBot": False}
        when = f"2024-03-31T0{5 - number}:00:00.1234567-0{2 * number}:00"
        return {"id": str(number), "type": kind, "timestamp": when, "content": kind, "author": author} | more

    reference = {"reference": {"messageId": "1"}}
    bot = {"author": {"id": "8", "name": "bot", "isBot": True}}
    found = [
        message(1, "Default", **reference),
        message(2, "Reply", **reference),
        message(3, 20),
        message(4, "Default", **bot),
    ]
    messages = read("general.json", {"guild": {}, "channel": {"id": "55"}, "messages": found})
    assert [(m.conversation, m.id, m.author, m.author_name, m.reply_to, m.source) for m in messages] == [
        ("55", "1", "7", "Ana", None, "discord"),
        ("55", "2", "7", "Ana", "1", "discord"),
    ]
    assert messages[0].time.startswith("2024-03-31T04:00") and messages[0].time.endswith("-02:00")


def test_discord_package(write, store):
    write("Konto/user.json", {"id": "7", "username": "ana"})
    rows = [{"ID": 10**18 + n, "Timestamp": f"2024-05-02 19:0{n}:00", "Contents": f"m{n}"} for n in (2, 1)]
    write("Nachrichten/c5/messages.json", rows)
    write("Nachrichten/c6/messages.json", [])
    old = write(
        "Nachrichten/8/messages.csv", "ID,Timestamp,Contents,Attachments\n3,2021-02-20 15:10:00+00:00,old,\n"
    )
    summary = store.add(old.parents[2])
    assert store.column("author || author_name || text || source") == [
        f"7ana{text}import" for text in ("old", "m1", "m2")
    ]
    assert store.column("time")[1] == "2024-05-02T19:01:00Z"
    assert "no prompt and reply pairs" in summary.notes[0] and not summary.faults


def test_slack(write):
    def message(second, text, **more):
        return {"type": "message", "user": "U1", "ts": f"170781480{second}.000200", "text": text} | more

    users = [
        {"id": "U1", "name": "ana", "profile": {"display_name": "", "real_name": "Ana Reis"}},
        {"id": "U2", "name": "bo", "real_name": "Bo Lind", "profile": {}},
    ]
    write("org_users.json", users)
    write("channels.json", [{"id": "C1", "name": "general"}])
    write(
        "general/2024-02-13.json", [message(1, "<@U2> <#C1> <!here> <https://a.b|it> &amp;lt; &lt;@U1&gt;")]
    )
    day = [
        message(2, "yes", user="U3", user_profile={"display_name": "Cy"}, thread_ts="1707814801.000200"),
        message(3, "joined", subtype="channel_join"),
        message(4, "beep", bot_id="B1"),
    ]
    first, second = read_messages(write("general/2024-02-14.json", day).parents[1])
    assert said([first, second]) == [("Ana Reis", "@Bo Lind #general @here it &lt; <@U1>"), ("Cy", "yes")]
    assert (second.conversation, second.reply_to) == ("slack:C1", first.id)


def test_brackets_and_escapes_in_texts_are_not_nesting(read):
    texts = [f'{"[" * 100} \\" {"{" * (number % 97)} \\' for number in range(1500)]
    chat = {"messages": [telegram(1, text, id=number + 1) for number, text in enumerate(texts)]}
    assert [message.text for message in read("result.json", "\ufeff" + json.dumps(chat))] == texts


def forum(*messages):
    return {"name": "Club", "type": "private_supergroup", "id": 9, "messages": messages}


def threads(messages):
    found = {}
    for message in messages:
        found.setdefault(message.conversation, []).append((message.text, message.reply_to))
    return list(found.values())


def test_telegram_topics_are_conversations(read):
    chat = forum(
        *(telegram(number, "", type="service", action="topic_created") for number in (1, 2)),
        telegram(3, "soup?", reply_to_message_id=1),
        telegram(4, "boots?", reply_to_message_id=2),
        telegram(5, "hello all"),
        telegram(6, "a menu", reply_to_message_id=1, forwarded_from="Inn"),
        telegram(7, "looks good", reply_to_message_id=6),
        telegram(8, "size 9", reply_to_message_id=2),
    )
    assert threads(read("result.json", chat)) == [
        [("soup?", None), ("looks good", "6")],
        [("boots?", None), ("size 9", None)],
        [("hello all", None)],
    ]


def test_a_telegram_topic_from_before_the_export_began(read):
    chat = forum(*(telegram(number, "a", reply_to_message_id=1) for number in (5, 6, 7)), telegram(8, "b"))
    assert threads(read("result.json", chat)) == [[("a", None)] * 3, [("b", None)]]


def test_telegrams_invalid_json_is_repaired_wherever_a_block_ends():
    written = rb"a\x01b\\x01\u2028" + b"\x80\xa8" + rb"c\\\x1F\ud83d\ude00\udc00\""
    for padding in range(len(written) + 1):
        content = b'["%s", "%s"]' % (b" " * (65_531 - padding), written)
        file = File("", PurePosixPath(), len(content), partial(io.BytesIO, content), Tree("", {}))
        assert list(records(file, "item"))[1] == 'a\x01b\\x01\nc\\\x1f😀"'


def test_a_flaw_in_the_first_message_does_not_hide_the_format(read):
    content = json.dumps({"name": "FLAW", "messages": [telegram(1, "zoë FLAW")]}, ensure_ascii=False).encode()
    assert said(read("result.json", content.replace(b"FLAW", b"\\u2029\x80\xa9\\x07"))) == [
        ("Ana", "zoë \n\a")
    ]


def test_telegram_rich_messages(read):
    def plain(text):
        return {"type": "plain", "text": text}

    styled = {"type": "concat", "text": [plain("pack "), {"type": "bold", "text": plain("light")}]}
    blocks = [
        {"type": "paragraph", "text": styled},
        {"type": "list", "items": [{"text": plain("boots")}, {"blocks": [{"text": plain("flask")}]}]},
        {"type": "divider"},
        {"type": "table", "rows": [{"cells": [{"text": plain("mon")}, {"text": plain("dry")}]}]},
    ]
    [message] = read("result.json", forum(telegram(1, None, rich_message={"rtl": False, "blocks": blocks})))
    assert message.text == "pack light\nboots\nflask\nmon dry"


def test_a_telegram_bot_is_not_a_person(read):
    beep = telegram(2, "beep", from_id="user55")
    with_bot = {"type": "bot_chat", "id": 55, "messages": [telegram(1, "rain?"), beep]}
    assert said(read("result.json", with_bot)) == [("Ana", "rain?")]
    assert said(read("result.json", {"chats": {"list": [with_bot, forum(beep)]}})) == [("Ana", "rain?")]


@pytest.mark.parametrize(
    ("notice", "typed"),
    [
        ("Zoë sent 3 photos.", "I sent 3 photos."),
        ("You are now connected on Messenger", "are you connected on Messenger"),
        ("zoe.li wasn't notified about this message because they're in quiet mode.", "quiet mode, sorry"),
        ("Zoë a envoyé une pièce jointe.", "Max a envoyé une pièce jointe."),
        ("Jullie zijn nu verbonden op Messenger", "We are now connected on Messenger"),
        ("Bo Lind wasn’t notified about this message because they’re in quiet mode.", "Bo is in quiet mode."),
        ("Отреагировал(-а) ❤ на ваше сообщение", "Мне нравится ваше сообщение"),
        ("A Zoë le gustó un mensaje", "Me gustó tu mensaje"),
        ("Wysłałeś załącznik.", "Vous avez envoyé le colis."),
        ("Zoë hat 2 Fotos gesendet.", "Zoë hat Hunger."),
        ("Zoë Li cambió el tema a Océano.", "Zoë here, new phone."),
        ("Zoë ส่งไฟล์แนบ", "ส่งไฟล์แนบแล้วนะ"),
        ("Zoëさんが写真を送信しました", "写真を送信しました"),
    ],
)
def test_a_meta_notice_goes_and_its_lookalike_stays(read, notice, typed):
    assert said(read("a.json", {"messages": [meta(2, typed), meta(1, notice)]})) == [("Zoë Li", typed)]


def test_in_any_language_meta_says_the_same_of_several_people(read):
    messages = [meta(3, "Zoë ametuma picha 2."), meta(2, "Bo ametuma picha 14.", sender_name="Bo Lind")]
    assert said(read("a.json", {"messages": [*messages, meta(1, "Zoë amefika.")]})) == [
        ("Zoë Li", "Zoë amefika.")
    ]
