"""Any CSV of messages: with authors, with a flag on the owner's rows, or of ready-made pairs."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Set

from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import (
    Dropped,
    Entry,
    Format,
    UnnamedChat,
    tidy,
    tidy_group,
    tidy_name,
)
from sociolect.bot.imports.formats.table import Row, Table, fold
from sociolect.bot.imports.formats.times import DateOrder
from sociolect.engines import SociolectError

# What heads each column, best first.
_HEADINGS = {
    "text": """text message content body messagetext messagebody messagecontent textbody contents msg
        messages nachricht inhalt mensaje texto contenido mensagem conteúdo texte contenu messaggio testo
        bericht tekst wiadomość treść mesaj pesan viesti meddelande besked melding zpráva üzenet
        сообщение текст 消息 訊息 内容 內容 メッセージ 本文 메시지 내용 utterance comment""",
    "author": """author sender from speaker sendername authorname fromname displayname username nickname nick
        who absender autor von remitente de remetente expéditeur auteur mittente autore da afzender van
        nadawca gönderen pengirim lähettäjä avsändare afsender avsender odesílatel feladó отправитель автор
        发送者 发送人 發送者 送信者 보낸사람""",
    # Beside an outgoing flag, this is the other party on every row. Without one, it is the author.
    "contact": """contactname name contact user person nombre usuario nome nom utilisateur utente benutzer
        naam nama имя 名前 이름 kontakt contacto contato handle handleid address phone phonenumber number
        senderid authorid userid role""",
    "outgoing": "isoutgoing isfromme outgoing fromme issent isme issender direction",
    "stamp": """timestamp datetime dateandtime timestampms createdat sentat datesent messagedate created ts
        unixtime epoch when zeitstempel zeitpunkt fechayhora fechahora datahora dataehora horodatage dataora
        日時 일시""",
    "date": "date datum fecha data tarih tanggal päivämäärä dato дата 日期 日付 날짜",
    "time": """time zeit uhrzeit hora heure ora orario tijd czas godzina saat waktu jam aika tid время
        时间 時間 時刻 시간""",
    "chat": "conversation conversationid chat chatid chatname chatsession thread threadid channel room",
    "group": "group",
    "prompt": "prompt question instruction input request query frage pregunta pergunta domanda vraag вопрос",
    "reply": """response answer output reply completion antwort respuesta resposta réponse risposta antwoord
        ответ""",
}
_ROLES = {role: [fold(heading) for heading in headings.split()] for role, headings in _HEADINGS.items()}
PAIR_HEADINGS = {role: _ROLES[role] for role in ("prompt", "reply")}
_FLAGS = {
    word: outgoing
    for outgoing, words in {
        True: "1 1.0 true t yes y x out outgoing sent wahr ja verdadero verdadeiro sí sim vrai oui vero waar",
        False: "0 0.0 false f no n in incoming received falsch nein falso não faux non onwaar",
    }.items()
    for word in words.split()
}
_ATTACHMENT = "\ufffc"


def _table(file: File) -> Table | None:
    table = Table.find(file, _ROLES, lambda roles: "text" in roles or _is_pairs(roles))
    # A lone word such as "message" on a line of its own is no evidence of a table.
    return table if table and (len(table.columns) > 1 or file.is_named_as_table) else None


def _is_pairs(roles: Set[str]) -> bool:
    return "reply" in roles and ("prompt" in roles or ("text" in roles and not roles & {"author", "contact"}))


def _read(file: File, order: DateOrder | None) -> Iterator[Entry | Dropped]:
    if (table := _table(file)) is None:
        return
    roles = table.columns.keys()
    if _is_pairs(roles):
        yield from _pairs(table)
        return
    if not roles & {"author", "outgoing", "contact"} and sum(map(bool, table.header)) > len(roles):
        raise SociolectError(
            f"no column says who wrote each message (columns: {', '.join(filter(None, table.header))})."
            " Name one “author”."
        )
    timing = ["stamp"] if "stamp" in roles else [role for role in ("date", "time") if role in roles]
    nobody = "Unknown" if roles & {"author", "contact"} else "me"
    party = ""
    spellings: dict[str, str] = {}  # typed by hand, "ana" is "Ana"
    for row, moment in table.timed_rows(timing, order):
        name, chat = tidy_name(row.get("author") or row.get("contact", "")), row.get("chat", "").strip()
        text = tidy(row["text"].replace(_ATTACHMENT, ""))
        if text and "outgoing" in row:
            party = tidy_name(row.get("contact", "")) or party  # some apps leave it off the owner's rows
            name, chat = "me" if _is_outgoing(row) else name or "them", chat or party
        name = spellings.setdefault(unicodedata.normalize("NFC", name.lower()), name or nobody)
        yield Entry(UnnamedChat(file.name, chat), name, text, moment, group=tidy_group(row.get("group")))


def _is_outgoing(row: Row) -> bool:
    flag = row["outgoing"].strip().lower() or "0"
    if flag not in _FLAGS:
        raise SociolectError(f"“{flag[:40]}” doesn't say whether a row is outgoing. Write 1 or 0.")
    return _FLAGS[flag]


def _pairs(table: Table) -> Iterator[Entry | Dropped]:
    """Each row is a conversation, named after its texts so that a longer file adds only its new rows."""
    repeats: Counter[bytes] = Counter()
    for _, row in table.rows():
        prompt, reply = tidy(row["prompt" if "prompt" in row else "text"]), tidy(row["reply"])
        digest = hashlib.blake2b(f"{prompt}\0{reply}".encode(), digest_size=8).digest()
        repeats[digest] += 1
        chat = f"pair:{digest.hex()}-{repeats[digest]}"
        asked = f"{chat}:1" if prompt else None
        yield Entry(chat, "prompt", prompt, id=asked)
        yield Entry(
            chat, "response", reply, id=f"{chat}:2", reply_to=asked, group=tidy_group(row.get("group"))
        )


FORMAT = Format("CSV", lambda file: _table(file) is not None, _read, may_run_backwards=True)
