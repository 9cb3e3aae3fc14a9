from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sociolect.bot.imports.formats.times import from_local
from sociolect.engines import SociolectError

AFTERNOON = [
    "3/21/24, 1:20 PM - ",
    "3/21/24, 1:20\u202fpm - ",
    "21/3/2024 1:20 p.\u00a0m. - ",
    "21/03/2024, 1:20 p.m. - ",
    "21.03.24, 13:20 - ",
    "21.03.24, 1:20 nachm. - ",
    "21-03-2024 13:20 - ",
    "21/03/24 13.20 - ",
    "21.3.2024 klo 13.20 - ",
    "21. 3. 2024 13:20 - ",
    "21.03.2024, 13:20 – ",
    "21/03/2024 à 13:20 - ",
    "21/03/2024 1:20 da tarde - ",
    "21.03.2024 ÖS 1:20 - ",
    "21/3/24, 1:20 μ.μ. - ",
    "21.03.24 г., 13:20 ч. - ",
    "2024-03-21, 13 h 20 - ",
    "2024. 03. 21. 13:20 - ",
    "2024. 3. 21. 오후 1:20 - ",
    "2024/3/21 下午1:20 - ",
    "2024/3/21 中午1:20 - ",
    "2024/03/21 1:20 午後 - ",
    "2024年3月21日 午後1:20 - ",
    "21/3/2567 13:20 - ",
    "٢١\u200f/٣\u200f/٢٠٢٤، ١:٢٠ م - ",
    "13:20, 21/03/2024 - ",
    "[21/03/2024, 13:20:00] ",
    "[21.03.24 13:20:00] ",
    "[3/21/24, 1:20:00\u202fPM] ",
    "[21/3/2024, 1.20.00 PM] ",
    "[21.3.2024 klo 13.20.00] ",
    "[2024. 3. 21. 오후 1:20:00] ",
    "[2024/3/21 下午1:20:00] ",
    "[1:20 PM, 3/21/2024] ",
    "[13:20:00 21/3/24] ",
    "\u200f[21.3.2024, 13:20:00] ",
    "3/21/24, 1:20:00 PM: ",
    "21.03.24 13:20:00: ",
    "[3/21/R6, 13:20:00] ",
    "令和6年3月21日 13:20 - ",
    "[3/21/2567 BE, 13:20:00] ",
    "21 Mar 2024 13:20 - ",
    "Mar 21, 2024, 1:20 PM - ",
    "21 de marzo de 2024, 13:20 - ",
    "[21. März 2024, 13:20:00] ",
    "21-Mar-24, 1:20 PM - ",
    "13:20, 21 марта 2024 - ",
    "21/3/67 13:20 - ",
    "21/03/2024, 13h20 — ",
    "21.03.24, 1:20 дня - ",
    "2024. márc. 21. 13:20 - ",
    "21 Μαρ 2024, 13:20 - ",
    "21st March 2024, 13:20 - ",
    "[Thursday, March 21, 2024, 1:20:00 PM] ",
]


def android(*bodies):
    return "".join(f"21/03/2024, 10:{minute:02} - {body}\n" for minute, body in enumerate(bodies))


def dated(*days):
    return "".join(f"{day}, 10:00 - Ana: hi\n" for day in days)


@pytest.mark.parametrize("header", AFTERNOON)
def test_every_locale_gives_the_same_message(read, header):
    [message] = read("chat.txt", f"{header}Ana - work: at 10:30 - or: later\n")
    assert (message.author, message.text) == ("Ana - work", "at 10:30 - or: later")
    assert message.time == "2024-03-21T13:20:00"


@given(st.datetimes(datetime(2009, 1, 1), datetime(2049, 1, 1)))
@settings(derandomize=True, max_examples=200, deadline=None)
def test_a_twelve_hour_clock_is_read_back(when):
    moment = from_local(f"{when:%m/%d/%y}", f"{when:%I:%M:%S %p}", "mdy")
    assert moment.time == when.isoformat(timespec="seconds")


@pytest.mark.parametrize(
    ("clock", "hour"),
    [
        ("凌晨12:10", 0),
        ("晚上11:10", 23),
        ("中午12:10", 12),
        ("00:10 a. m.", 0),
        ("12:10 nachts", 0),
        ("12:10", 12),
        ("24:10", 0),
    ],
)
def test_hours_around_noon_and_midnight(clock, hour):
    assert from_local("2024/3/21", clock, "dmy").time == f"2024-03-21T{hour:02}:10:00"


@pytest.mark.parametrize(
    ("days", "given_order", "first"),
    [
        (["01/02/24", "13/02/24"], None, "2024-02-01"),
        (["01/02/24", "01/13/24"], None, "2024-01-02"),
        (["01/02/24", "01/13/24"], "dmy", "2024-01-02"),
        (["01/12/24", "02/01/24"], None, "2024-01-12"),
        (["12/01/24", "01/02/24"], None, "2024-01-12"),
        (["05/05/24"], None, "2024-05-05"),
        (["01/02/24", "02/03/24"], "dmy", "2024-02-01"),
        (["01/02/24", "02/03/24"], "mdy", "2024-01-02"),
        (["24/03/30", "24/03/31", "24/04/01"], None, "2024-03-30"),
        (["24/03/09"], "ymd", "2024-03-09"),
    ],
)
def test_date_order(read, days, given_order, first):
    assert min(message.time for message in read("chat.txt", dated(*days), given_order)).startswith(first)


def test_an_ambiguous_order_is_refused_and_a_notice_does_not_settle_it(read):
    chat = "12/01/24, 10:00 - Ana created this group\n" + dated("01/02/24", "02/03/24")
    with pytest.raises(SociolectError, match=r"chat\.txt.*day or the month.*--date-order"):
        read("chat.txt", chat)


def test_a_late_date_settles_a_long_chat(read):
    days = [f"{day}/{month}/{year}" for year in (22, 23) for month in range(1, 13) for day in (1, 2, 3)]
    assert read("chat.txt", dated(*days, "13/12/23"), "mdy")[1].time.startswith("2022-01-02")


@pytest.mark.parametrize(
    "body",
    [
        "Ana: <Medien ausgeschlossen>",
        "Ana: <メディアは含まれていません>",
        "Ana: \u200eIMG-20240321-WA0001.jpg (Datei angehängt)\nschau mal",
        "Ana: Bo Lind.vcf (archivo adjunto)",
        "Ana: Standort: https://maps.google.com/?q=1.5,2.5",
        "Ana: ENCUESTA:\n¿Cena?\nOPCIÓN: sí (2 votos)\nOPCIÓN: no (0 votos)",
        "Ana: SONDAGE :\nDîner ?\nOPTION : oui (1 vote)",
        "Ana: Ce message a été supprimé.",
        "Ana: U hebt dit bericht verwijderd",
        "Ana: Это сообщение было удалено",
        "Ana: Le Héron\nLyon, France\nhttps://foursquare.com/v/4e89",
        "Ana: EVENT: Picnic\nEvent Start time: 1710403200000",
        "Ana changed the group name to ‘Plan: B’",
        "Ana: null",
        "Ana:",
        "Ana hat den Betreff zu „Plan: B“ geändert",
        "Ana te añadió a un grupo en la comunidad: Huertos",
    ],
)
def test_what_the_app_wrote_is_dropped(read, body):
    assert [message.text for message in read("chat.txt", android(body, "Bo: hi"))] == ["hi"]


@pytest.mark.parametrize(
    "text",
    [
        "<3",
        "<3 you >_>",
        "sure <grin>",
        "so <insert joke here>",
        "try example.com (my site)",
        "null pointer again",
        "Poll:\nwho is in?\nme: yes (2 of us)",
        "This message was deleted, apparently",
        "she wrote\n[21/03/2024, 09:00:00] Cy: no",
        "she wrote\n3/21/24, 9:00 AM - Cy: no",
    ],
)
def test_what_only_looks_like_the_app_is_kept(read, text):
    chat = android(f"Ana: {text}") + "22/03/2024, 10:00 - Bo: hi\n"
    assert [message.text for message in read("chat.txt", chat)] == [text, "hi"]


@pytest.mark.parametrize(
    "tag",
    [
        "<Se editó este mensaje.>",
        "<Mensagem editada>",
        "\u200e<Modifié>",
        "<此消息已编辑>",
        "<Ujumbe huu ulihaririwa>",
    ],
)
def test_an_edit_tag_is_cut(read, tag):
    assert read("chat.txt", android(f"Ana: one\ntwo {tag}"))[0].text == "one\ntwo"


def test_ios_marks_show_what_the_app_wrote(read):
    chat = (
        "[21.03.24, 10:00:00] Gruppe: \u200eAna hat dich hinzugefügt\r\n"
        "\u200e[21.03.24, 10:01:00] Ana: schau\nmal \u200eBild weggelassen\r\n"
        "\u200e[21.03.24, 10:01:30] Ana: a.txt \u200e<Anhang: 00000005-a.txt>\r\n"
        "\u200e[21.03.24, 10:01:40] Ana: b.txt \u200e<已附加：00000006-b.txt>\r\n"
        "[21.03.24, 10:02:00] \u202a+49\u00a0151\u202c: danke @\u2068Ana\u2069\r\n"
    )
    assert [(message.author, message.text) for message in read("_chat.txt", chat)] == [
        ("+49 151", "danke @Ana")
    ]


def test_on_ios_a_text_without_the_mark_was_typed(read):
    chat = "[21.03.24, 10:00:00] Ana: <sighs loudly>\n\u200e[21.03.24, 10:01:00] Ana: \u200eGIF omitted\n"
    assert [message.text for message in read("_chat.txt", chat)] == ["<sighs loudly>"]


def test_a_title_and_a_byte_order_mark_change_nothing(read):
    assert read("a.txt", "\ufeffOur chat\r\n\r\n" + android("Ana: hi")) == read("b.txt", android("Ana: hi"))


def said(messages):
    return [(message.author, message.text) for message in messages]


def iphone(*bodies):
    return "".join(f"[21/03/2024, 10:{minute:02}:00] {body}\n" for minute, body in enumerate(bodies))


@pytest.mark.parametrize(
    ("body", "typed"),
    [
        ("Waiting for this message. This may take a while.", "waiting for this message"),
        ("Esperando este mensaje", "Esperando este mensaje toda la noche"),
        ("Missed group video call", "Missed video call, sorry"),
        ("Missed voice call, Tap to call back", "video call"),
        ("Voice call, 4 min", "Voice call"),
        ("Videollamada grupal perdida", "Videollamada?"),
        ("Gemiste spraakoproep", "Ik zag je gemiste spraakoproep"),
        ("ubicación en tiempo real compartida", "mándame tu ubicación"),
        ("Túto správu ste odstránili.", "Túto správu si videl?"),
        ("Ez az üzenet törlésre került", "Ez az üzenet vicces"),
        ("Le Héron Gris (Lyon): https://foursquare.com/v/4e89", "https://foursquare.com/v/4e89 is good"),
        ("[Weitergeleitet] Tore schließen um neun", "[seufzt] na gut"),
        ("<video omitted> look at this", "<sighs> look at this"),
        ("<album message>", "an album message"),
        ("This message was deleted by admin Bo Lind", "Delete this message"),
        ("Wiadomość została usunięta", "Usuń tę wiadomość"),
        ("Usunąłeś(-aś) tę wiadomość", "Ich habe die Nachricht gelöscht"),
        ("Esperando el mensaje. Esto puede tardar un poco.", "Waiting for your message"),
        ("Apel vocal pierdut", "Llamada perdida de mamá"),
        ("未接語音來電", "我有未接來電"),
        ("Chiamata vocale, 12 sec", "Video call, 5 min?"),
        ("Lokasi langsung dibagikan", "Share live location"),
        ("Vị trí: https://maps.google.com/?q=1.5,2.5", "look: https://maps.google.com/?q=pizza"),
    ],
)
@pytest.mark.parametrize("layout", [android, iphone])
def test_the_apps_wording_goes_and_its_lookalike_stays(read, layout, body, typed):
    assert said(read("chat.txt", layout(f"Ana: {body}", f"Bo: {typed}"))) == [("Bo", typed)]


@pytest.mark.parametrize(
    "notice",
    [
        "Ana Reis: Bild weggelassen",
        "Ana Reis: figurinha omitida",
        "Ana Reis: zdjęcie pominięte",
        "Bo: Ana Reis added Bo",
        "Ana Reis: 画像は含まれていません",
        "Ana Reis: plan.pdf • 3 pages document omitted",
        "Ana Reis: look <attached: 00000012-PHOTO-2024-03-21.jpg>",
        "Ana Reis: Ana Reis left",
        "Ana Reis: Ana Reis hat die Gruppe verlassen.",
        "Bo: Your security code with Bo changed.",
        "Chor: Bo hat Ana Reis hinzugefügt.",
        "- Bo changed the group description: bring music",
    ],
)
def test_an_iphone_export_without_its_marks(read, notice):
    welcome = "Chor: Nachrichten und Anrufe sind Ende-zu-Ende-verschlüsselt. Niemand sonst kann sie lesen."
    typed = [("Ana Reis", "why is the image omitted"), ("Bo", "Ana Reis left"), ("Bo", "Bo is here")]
    assert said(read("_chat.txt", iphone(welcome, notice, *map(": ".join, typed)))) == typed


def test_an_unlisted_notice_shows_by_recurring_but_good_wishes_stay(read):
    bodies = ["Ana: Poruka nije dostupna", "Bo: Poruka nije dostupna", "Ana: Poruka nije dostupna"]
    wishes = [(name, "Many more happy returns of the day") for name in ("Ana", "Bo", "Cy")]
    assert said(read("chat.txt", android(*bodies, *map(": ".join, wishes)))) == wishes


def test_marks_of_a_right_to_left_phone_and_after_a_second_space(read):
    chat = (
        "[21.3.2024, 10:00:00] נועה: \u200fנועה יצרה את הקבוצה\n"
        "\u200f[21.3.2024, 10:01:00] אורי: תראי \u200fהתמונה הושמטה\n"
        "[21.3.2024, 10:02:00] אורי:  \u200fמיקום: https://example.com\n"
        "[21.3.2024, 10:03:00] נועה: יפה\n"
    )
    assert said(read("_chat.txt", chat)) == [("נועה", "יפה")]
    typed = iphone("Ana: \u200eimage omitted", "Noa: \u200fיפה")  # on an English phone, it is only text
    assert said(read("_chat.txt", typed)) == [("Noa", "יפה")]


def test_a_name_without_a_space_after_it(read):
    chat = android(
        "Ana: hi", "Bo\u00a0Li:\u00a0yo", "Ana:plan: none", "Ana set it to https://a.b", "Cy:z: one", "Cy:z:"
    )
    assert said(read("chat.txt", chat)) == [
        ("Ana", "hi"),
        ("Bo Li", "yo"),
        ("Ana", "plan: none"),
        ("Cy:z", "one"),
    ]


def test_a_right_to_left_phone_shows_by_a_marked_placeholder(read):
    chat = iphone("נועה: היי", "אורי: \u200fהתמונה הושמטה", "אורי: \u200fאורי עזב")
    assert said(read("_chat.txt", chat)) == [("נועה", "היי")]


def test_no_name_has_a_space_after_it(read):
    assert said(read("chat.txt", android("Bo:note: tea", "Bo:ok"))) == [("Bo", "note: tea"), ("Bo", "ok")]


def test_a_date_without_a_year_gives_no_time(read):
    messages = read("chat.txt", "19:23, 28 Dec 2013 - Ana: old\n8:05, 2 Jan - Bo: new\n")
    assert [(one.text, one.time) for one in messages] == [("old", "2013-12-28T19:23:00"), ("new", None)]


@pytest.mark.parametrize(
    "second",
    [
        "[22.03.24, 09:00:01] Cy: one\n[22.03.24, 09:01:01] Ana: two\n",
        "3/22/24, 9:00 AM - Cy: one\n3/22/24, 9:01 AM - Ana: two\n",
        "[20.03.24, 09:00:01] Cy: one\n[20.03.24, 09:01:01] Ana: two\n",
    ],
)
def test_two_phones_exports_in_one_file(read, second):
    messages = read("chat.txt", android("Ana: hi", "Bo: ok") + second)
    assert sorted(said(messages)) == [("Ana", "hi"), ("Ana", "two"), ("Bo", "ok"), ("Cy", "one")]
    assert {message.time[:7] for message in messages} == {"2024-03"}
