import pytest

from sociolect.bot.imports.formats.table import rows
from sociolect.bot.imports.lessons import read_sheet
from sociolect.engines import SociolectError


def said(messages):
    return [(message.author, message.text) for message in messages]


@pytest.mark.parametrize(
    "content",
    [
        'author,text\nAna,"a, b; c"\n',
        '\ufeffOur chat;;\r\n;;\r\n SENDER_NAME ;Message Text;\r\n\r\nAna;"a, b; c";\r\n;;\r\n',
        "sep=\t\nNachricht\tAbsender\na, b; c\tAna",
        'Messages\nMensaje, Remitente\n"a, b; c", Ana\nMensaje, Remitente\n',
        'user_id,name,conteúdo\n17,Ana,"a, b; c"\n',
        '```csv\nauthor,text\nAna,"a, b; c"\n```\n',
        'time,name,text\n10:30,Ana,"a, b; c"\n',
    ],
)
def test_however_it_is_saved(read, content):
    assert said(read("chat.csv", content)) == [("Ana", "a, b; c")]


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("2024-03-21 13:20", "13:20:00"),
        ("2024-03-21T13:20:00+02:00", "13:20:00+02:00"),
        ("2024-03-21 13:20:00 UTC", "13:20:00+00:00"),
        ("2024/3/21 1:20 PM", "13:20:00"),
        ("21.03.2024 13:20:05", "13:20:05"),
        ("3/21/24 1:20 pm", "13:20:00"),
        ("21-03-2024", "00:00:00"),
        ("21-Mar-24 13:20", "13:20:00"),
        ("March 21st, 2024 at 1:20 PM", "13:20:00"),
        ("martes, 21 de marzo de 2024, 13:20", "13:20:00"),
        ("Thu, 21 Mar 2024 13:20:00 -0500", "13:20:00-05:00"),
        ("21 mars 2024 à 13h20", "13:20:00"),
        ("2024年3月21日(木) 13時20分", "13:20:00"),
        ("Thu Mar 21 2024 13:20:00 GMT+0100 (Central European Standard Time)", "13:20:00+01:00"),
        ("1711027200", "13:20:00Z"),
        ("1711027200000", "13:20:00Z"),
        ("1,711,027,200", "13:20:00Z"),
        ("45372,5", "12:00:00"),
    ],
)
def test_times(read, cell, time):
    assert read("chat.csv", f"from;body;date\nAna;hi;{cell}\n")[0].time == f"2024-03-21T{time}"


def test_one_name_typed_in_two_cases_is_one_person(read):
    assert said(read("chat.csv", "author,text\nAna,a\n ana ,b\n")) == [("Ana", "a"), ("Ana", "b")]


def test_a_date_and_a_time_in_two_columns(read):
    assert read("chat.csv", "Uhrzeit;Datum;Von;Text\n9:05;21.03.24;Ana;hi\n")[0].time == "2024-03-21T09:05:00"


def test_newest_first_settles_the_dates_and_the_order_within_a_minute(read):
    rows = ["01/04/24 10:00,Bo,c", "01/04/24 10:00,Ana,b", "01/04/24 09:00,Bo,a", "12/03/24 10:00,Ana,first"]
    messages = read("chat.csv", "\n".join(["date,author,text", *rows]))
    assert [message.text for message in messages] == ["first", "a", "b", "c"]
    assert messages[0].time == "2024-03-12T10:00:00"


def test_a_contact_is_a_chat_and_the_flag_says_who_wrote(read):
    rows = ["Bo,1,to bo", "Cy,FALSE,from cy", ",true,to cy", "Bo,0,\ufffcfrom bo", "Bo,0,\ufffc"]
    messages = read("sms.csv", "\n".join(["Name,is_from_me,text", *rows]))
    assert said(messages) == [("me", "to bo"), ("Bo", "from bo"), ("Cy", "from cy"), ("me", "to cy")]
    assert messages[0].conversation == messages[1].conversation != messages[2].conversation


def test_each_pair_is_a_conversation(write, store):
    store.add(write("pairs.csv", "Answer,Question\nyo,hey\nyo,hey\n"))
    assert store.add(write("more.csv", "input,output\nnew,one\nhey,yo\nhey,yo\n")).added == 2
    assert store.column("text") == ["hey", "yo", "hey", "yo", "new", "one"]
    assert store.column("reply_to")[1::2] == store.column("id")[::2]
    assert len(set(store.column("conversation"))) == 3


def test_a_pasted_whatsapp_line_is_only_a_cell(read):
    text = "look:\n21/03/2024, 10:00 - Cy: no"
    assert said(read("chat.csv", f'author,text\nAna,"{text}"\n')) == [("Ana", text)]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("sku;price\n1;2\n", r"no column holds message text \(columns: sku, price\)"),
        ("writer,text\nAna,hi\n", "no column says who wrote.*writer"),
        ("author,text\nAna,hi\nBo,well, no\n", "line 3 has more cells"),
        ('author,text\nAna,"hi\nBo,no\n', "line 2.*quotation marks"),
        ("author,text,date\nAna,hi,soon\n", "line 2: “soon” is not a time"),
        ("author,text,date\nAna,hi,01/02/24\nBo,no,02/03/24\n", "--date-order"),
        ("address,type,body\n+1,1,a\n+1,2,b\n+1,#REF!,c\n", "“ref”.*Write 2 or 1"),
        ("text,outgoing\nhi,perhaps\n", "“perhaps”"),
    ],
)
def test_refusals_name_the_cause(read, content, complaint):
    with pytest.raises(SociolectError, match=complaint):
        read("chat.csv", content)


@pytest.mark.parametrize(
    ("encoding", "name", "text"),
    [
        ("cp1252", "Zoë", "hi"),
        ("cp1252", "Maël", "déjà prêt, ça coûte 5 € – c’est très cher"),
        ("cp1252", "Begoña", "¿mañana a qué hora? el niño está aquí"),
        ("cp1250", "Łucja", "cześć, już jadę, będę za pięć minut"),
        ("cp1251", "Вера", "привет, как дела на работе"),
        ("cp1254", "Ayşe", "günaydın, bugün nasılsın"),
        ("cp932", "太郎", "おはようございます。今日は何時に集合しますか"),
        ("gbk", "小明", "周末一起去看电影吗"),
        ("utf-16", "Zoë", "好的 👍"),
        ("utf-8", "Zoë", "~{ab~} +AGE-"),
    ],
)
def test_excel_saves_in_the_computers_own_encoding(read, encoding, name, text):
    assert said(read("chat.csv", f"author\ttext\r\n{name}\t{text}\r\n".encode(encoding))) == [(name, text)]


def test_any_small_table_can_be_read_by_role():
    roles = {"question": ["Question", "q"], "answer": ["answer"]}
    content = "FAQ\r\n\r\nAnswer\tQ\r\nsí\tcafé?\r\n".encode("utf-16")
    assert rows(content, roles) == [(4, {"question": "café?", "answer": "sí"})]
    with pytest.raises(SociolectError, match=r"“question” and “answer” \(columns: q, b\)"):
        rows(b"q,b\n1,2\n", roles)


def test_a_guessed_encoding_is_reported(write, store):
    [note] = store.add(write("chat.csv", "author,text\nJörg,schöne Grüße\n".encode("cp1252"))).notes
    assert "read as Windows-1252" in note


@pytest.mark.parametrize(
    "content",
    [
        "Type,IsSender,talker,StrContent,CreateTime\n1,0,lan,hi,1711027200\n47,0,lan,<msg/>,1711027201\n"
        "10000,0,lan,recalled,1711027202\n",
        "type_name,talker,msg\n文本,lan,hi\n(分享)卡片式链接,lan,a card\n语音,lan,语音\n",
        "sender,message type,content\nlan,sms,hi\nlan,Image,IMG_1.jpg\nlan,system,lan left\n",
        "name,text\nlan,h\0i\n",
        "name,type,text\nlan,2,hi\n",
        "送信者,種類,本文\nlan,テキスト,hi\nlan,ボイス,音声\n",
        "sender,type,content\nlan,message,hi\nlan,join,lan joined\nlan,missed_call,Missed call\n",
        "author,kind,text\nlan,greeting,hi\n",
        "author,text,question,answer\nlan,hi,yes,no\n",
    ],
)
def test_other_columns_say_what_is_text_or_are_passed_over(read, content):
    assert said(read("chat.csv", content)) == [("lan", "hi")]


@pytest.mark.parametrize(("sent", "received", "draft"), [(2, 1, 3), ("Sent", "Received", "Draft")])
def test_an_sms_backups_type_says_who_wrote(read, sent, received, draft):
    rows = [
        f"+1555,{sent},a,Bo",
        f"+1555,{received},b,Bo",
        f"+1555,{draft},c,Bo",
        f"+1666,{received},d,(Unknown)",
    ]
    messages = read("sms.csv", "\n".join(["address,type,body,contact_name", *rows]))
    assert said(messages) == [("me", "a"), ("Bo", "b"), ("+1666", "d")]
    assert messages[0].conversation == messages[1].conversation != messages[2].conversation


@pytest.mark.parametrize(
    ("header", "sent", "received"),
    [
        ("name,type,body", 2, 1),
        ("Kontakt,Typ,Text", 2, 1),
        ("address,msg_box,body", 2, 1),
        ("Numéro,Type,Message", "Envoyé", "Reçu"),
        ("Contact,Direction,Text", "Outbound", "Inbound"),
    ],
)
def test_other_apps_words_for_who_wrote(read, header, sent, received):
    assert said(read("sms.csv", f"{header}\nBo,{sent},a\nBo,{received},b\n")) == [("me", "a"), ("Bo", "b")]


@pytest.mark.parametrize("header", ["Fragen;Antworten", "Pytanie;Odpowiedź", "질문;답변"])
def test_a_sheet_of_lessons_headed_in_another_language(header):
    [lesson] = read_sheet(f"{header}\nwhen?;at six\n".encode()).lessons
    assert (lesson.prompt, lesson.replies) == ("when?", ("at six",))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date,Timestamp", "21/03/2024,1:20:00 PM"),
        ("Day,Time", "21/03/2024 00:00,13:20"),
        ("Date,Time", "45372,0.555555556"),
        ("Timestamp,Time", "2024-03-21,13:20"),
        ("Date,Time,Timestamp", "ignored,9:00,2024-03-21 13:20"),
        ("Date,Timestamp", "21.03.2024,21.03.2024 13:20"),
    ],
)
def test_the_date_and_the_clock_in_whichever_columns(read, header, cells):
    assert read("chat.csv", f"{header},author,text\n{cells},Ana,hi\n")[0].time == "2024-03-21T13:20:00"
