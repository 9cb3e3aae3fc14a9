"""Pages laid out as Telegram Desktop's `export_output_html.cpp` writes them."""

import pytest

from sociolect.bot.imports import read_messages
from sociolect.engines import SociolectError


def page(*blocks):
    return (
        "<!DOCTYPE html>\n<html>\n <head>\n<title>Exported Data</title>\n </head>\n <body>\n"
        '<div class="page_header">\n<div class="text bold">\nHikers \n</div>\n</div>\n'
        f'<div class="history">\n{"".join(blocks)}</div>\n </body>\n</html>\n'
    )


def div(name, inner):
    return f'\n      <div class="{name}">\n{inner}\n      </div>\n'


def service(number, text):
    return f'<div class="message service" id="message{number}">{div("body details", text)}</div>\n'


def message(number, sender, text, answers=None, body=None):
    when = (
        f'<div class="pull_right date details" title="04.07.2024 18:{number:02}:09 UTC+01:00">\n18:00\n</div>'
    )
    link = f'In reply to <a href="messages.html#go_to_message{answers}">this message</a>'
    parts = [
        when,
        div("from_name", sender) if sender else "",
        div("reply_to details", link) if answers else "",
    ]
    inner = div("body", "".join(parts) + (body or div("text", text)))
    kind = "default clearfix" if sender else "default clearfix joined"
    return f'<div class="message {kind}" id="message{number}">{inner}</div>\n'


def test_pages_are_one_chat_and_joined_messages_keep_their_author(write, store):
    forwarded = div("forwarded body", div("from_name", "News") + div("text", "gates close"))
    write("Export/export_results.html", "<!DOCTYPE html><html><title>Exported Data</title></html>")
    first = page(
        service(-1, "4 July 2024"),
        message(1, "Zoë &amp; co", "so <strong>very</strong> dim<br>&lt;div class=&quot;text&quot;&gt;"),
        message(2, None, "", body=div("media_wrap clearfix", div("title bold", "Sticker"))),
        message(3, "Bo via @gif", "a gif"),
        message(4, "Bo", "", body=forwarded),
        message(5, None, "one<br>STRAYtwo"),
    )
    write("Export/messages.html", first.encode().replace(b"STRAY", b"\x80\xa8"))
    write("Export/messages2.html", page(message(6, None, '<a href="https://a.b">yes</a>', answers=1)))
    folder = write("Export/messages10.html", page(message(7, "Zoë &amp; co", "bye"))).parent
    summary = store.add(folder)
    assert store.sql("SELECT author, text, reply_to FROM messages ORDER BY key") == [
        ("Zoë & co", 'so very dim\n<div class="text">', None),
        ("Bo", "one\ntwo", None),
        ("Bo", "yes", "1"),
        ("Zoë & co", "bye", None),
    ]
    assert (summary.found.chats, summary.faults, store.column("time")[0]) == (1, [], "2024-07-04T18:01:09")
    assert store.add(folder).added == 0


def test_a_topic_is_a_conversation_across_pages(write):
    opening = service(1, "Ana created topic &laquo;Food&raquo;")
    write("messages.html", page(opening, message(2, "Ana", "soup?", answers=1), message(3, "Bo", "general")))
    folder = write("messages2.html", page(message(4, "Bo", "yes", answers=2))).parent
    soup, yes, general = read_messages(folder)
    assert (soup.reply_to, yes.reply_to, general.text) == (None, "2", "general")
    assert soup.conversation == yes.conversation != general.conversation


def test_a_chat_exported_both_ways_is_read_once(write):
    write("chats/chat_01/messages.html", page(message(1, "Ana", "hi")))
    chat = {"id": 9, "messages": [{"id": 1, "date": "2024-07-04T18:01:09", "from": "Ana", "text": "hi"}]}
    assert [one.conversation for one in read_messages(write("result.json", chat).parent)] == ["telegram:9"]


def test_a_page_that_is_cut_short_is_refused(read):
    with pytest.raises(SociolectError, match="cut short"):
        read("messages.html", page(message(1, "Ana", "hello"))[:-70])
