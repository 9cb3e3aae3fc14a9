"""Any CSV of messages: with authors, with a flag on the owner's rows, or of ready-made pairs."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import lru_cache
from itertools import islice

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
        сообщение текст 消息 訊息 内容 內容 メッセージ 本文 메시지 내용 utterance comment
        strcontent 消息内容 聊天内容""",
    "author": """author sender from speaker sendername authorname fromname displayname username nickname nick
        who absender autor von remitente de remetente expéditeur auteur mittente autore da afzender van
        nadawca gönderen pengirim lähettäjä avsändare afsender avsender odesílatel feladó отправитель автор
        发送者 发送人 發送者 送信者 보낸사람 talker 发言人""",
    # Beside an outgoing flag, this is the other party on every row. Without one, it is the author.
    "contact": """contactname name contact user person nombre usuario nome nom utilisateur utente benutzer
        naam nama имя 名前 이름 kontakt contacto contato senderid authorid userid role""",
    # Stands in for a contact without a name.
    "number": """address phone phonenumber number handle handleid nummer telefonnummer telefon numéro
        téléphone teléfono telefone telefono adresse номер телефон 电话 号码 電話番号 전화번호""",
    "type": """typename messagetype msgtype contenttype type kind mediatype msgbox 消息类型 类型 類型 種類
        種別 タイプ 유형 종류 typ tipo tür jenis тип richtung sens dirección direção""",
    "outgoing": "isoutgoing isfromme outgoing fromme issent isme issender direction",
    "stamp": """timestamp datetime dateandtime timestampms createdat sentat datesent messagedate created ts
        unixtime epoch when createtime zeitstempel zeitpunkt fechayhora fechahora datahora dataehora
        horodatage dataora 日時 일시""",
    "date": "date datum fecha data tarih tanggal päivämäärä dato дата 日期 日付 날짜 day",
    "time": """time zeit uhrzeit hora heure ora orario tijd czas godzina saat waktu jam aika tid время
        时间 時間 時刻 시간""",
    "chat": """conversation conversationid chat chatid chatname chatsession thread threadid channel room
        roomname""",
    "group": "group",
    "prompt": """prompt question instruction input request query frage pregunta pergunta domanda vraag вопрос
        pytanie otázka kérdés întrebare soru fråga spørgsmål spørsmål kysymys pertanyaan câuhỏi питання
        ερώτηση سؤال السؤال שאלה प्रश्न คำถาม 質問 问题 問題 질문""",
    "reply": """response answer output reply completion antwort respuesta resposta réponse risposta antwoord
        ответ odpowiedź odpověď válasz răspuns cevap yanıt svar vastaus jawaban câutrảlời trảlời відповідь
        απάντηση جواب الجواب الإجابة תשובה उत्तर คำตอบ 回答 答え 答案 답변""",
}
_ROLES = {role: [fold(heading) for heading in headings.split()] for role, headings in _HEADINGS.items()}
PAIR_HEADINGS = {role: _ROLES[role] for role in ("prompt", "reply")}


def _meanings(outgoing: str, incoming: str) -> dict[str, bool]:
    """Whether each of these words, or any for sent or received, marks a text as outgoing."""
    sent = """sent out outgoing outbound outbox gesendet ausgehend enviado enviada saliente envoyé sortant
        inviato verzonden wysłana отправлено исходящее 发送 送信 발신"""
    received = """received in incoming inbound inbox empfangen eingehend recibido recebido recebida entrante
        reçu entrant ricevuto ontvangen odebrana получено входящее 接收 受信 수신"""
    ways = {True: f"{outgoing} {sent}", False: f"{incoming} {received}"}
    return {fold(word): way for way, words in ways.items() for word in words.split()}


_FLAGS = _meanings(
    "1 true t yes y x wahr ja verdadero verdadeiro sí sim vrai oui vero waar истина",
    "0 false f no n falsch nein falso não faux non onwaar ложь",
)
_ATTACHMENT = "\ufffc"
_SPEAKERS = {"author", "contact", "number", "outgoing"}
_PHONE_HEADINGS = ("contactname", "contact", "kontakt", "contacto", "contato", "body")
_SURVEYED_ROWS = 1000

# What a type column may say. The numbers are WeChat's.
_TEXT_TYPES = {
    *("text", "txt", "plaintext", "textmessage", "textnachricht", "texto", "texte", "testo", "tekst", "teks"),
    *("metin", "текст", "文本", "文本消息", "文字", "文字訊息", "テキスト", "텍스트", "문자"),
}
_TYPES = {
    fold(word): reason
    for reason, words in {
        None: "message chat sms reply quote 引用 引用回复 引用消息 1",
        Dropped.MEDIA: """image photo picture video audio voice voicemessage sticker gif file attachment media
            missedcall voicecall videocall document contact emoji anruf llamada appel фото 사진 동영상
            location call poll bild imagen imagem foto 图片 圖片 语音 語音 视频 影片 动画表情 表情
            表情包 文件 位置 名片 链接 红包 转账 语音通话 画像 写真 動画 スタンプ 3 34 42 43 47 48 49 50""",
        Dropped.NOTICE: """system systemmessage service notice notification event reaction draft sistema 系统
            join joined leave left memberjoined memberleft pin système система システム 시스템
            系统通知 系统消息 系統訊息 拍一拍 10000 10002""",
        Dropped.DELETED: "deleted revoked unsent recalled 撤回 撤回消息",
    }.items()
    for word in words.split()
}
# Or it says which way a text went. The numbers are Android's.
_DRAFT = "3"
_DIRECTIONS = _meanings("2 4 5 6", "1")


def _table(file: File) -> Table | None:
    table = Table.find(file, _ROLES, lambda roles: "text" in roles or _is_pairs(roles))
    # A lone word such as "message" on a line of its own is no evidence of a table.
    return table if table and (len(table.columns) > 1 or file.is_named_as_table) else None


def _is_pairs(roles: Set[str]) -> bool:
    """Beside a text and its author, columns such as "question" and "answer" are only remarks on it."""
    return "reply" in roles and (not roles & _SPEAKERS if "text" in roles else "prompt" in roles)


class _Types:
    """What a table's type column means, going by its first rows: which way a text went, or what it is."""

    def __init__(self, table: Table) -> None:
        roles, header = table.columns.keys(), set(map(fold, table.header))
        rows = islice(table.rows(), _SURVEYED_ROWS if "type" in roles else 0)
        words = [word for _, row in rows if (word := _type_of(row["type"]))]
        is_phone = "author" not in roles and ("number" in roles or not header.isdisjoint(_PHONE_HEADINGS))
        directions = sum(word in _DIRECTIONS and (is_phone or not word.isdecimal()) for word in words)
        self.are_directions = "outgoing" not in roles and 0 < directions >= len(words) / 2
        self._are_wechats = "outgoing" in roles or "talker" in header
        # Where texts are called that, a type that isn't known is something else.
        self._unknown = Dropped.MEDIA if _TEXT_TYPES.intersection(words) else None

    def dropped(self, word: str) -> Dropped | None:
        if self.are_directions and word == _DRAFT:
            return Dropped.NOTICE
        if word in _TEXT_TYPES or (word.isdecimal() and not self._are_wechats):
            return None
        return _TYPES.get(word, self._unknown)


@lru_cache(maxsize=256)
def _type_of(cell: str) -> str:
    with suppress(ValueError):  # a spreadsheet may have written 2 as 2.0
        return f"{float(cell):g}"
    return fold(cell)


def _read(file: File, order: DateOrder | None) -> Iterator[Entry | Dropped]:
    if (table := _table(file)) is None:
        return
    roles = table.columns.keys()
    if _is_pairs(roles):
        yield from _pairs(table)
        return
    types = _Types(table)
    has_speakers = roles & _SPEAKERS or types.are_directions
    if not has_speakers and sum(map(bool, table.header)) > len(roles - {"type"}):
        raise SociolectError(
            f"no column says who wrote each message (columns: {', '.join(filter(None, table.header))})."
            " Name one “author”."
        )
    nobody = "Unknown" if has_speakers else "me"
    party = ""
    spellings: dict[str, str] = {}  # typed by hand, "ana" is "Ana"
    for row, moment in table.timed_rows(order):
        kind = _type_of(row["type"]) if "type" in row else ""
        if kind and (dropped := types.dropped(kind)):
            yield dropped
            continue
        contact = _contact(row) if "contact" in row or "number" in row else ""
        name, chat = tidy_name(row.get("author", "")) or contact, row.get("chat", "").strip()
        text = tidy(row["text"].replace(_ATTACHMENT, "").replace("\0", ""))
        if types.are_directions and "author" in row:
            name = name or ("me" if _DIRECTIONS.get(kind) else "them")
        elif text and (types.are_directions or "outgoing" in row):
            party = contact or party  # some apps leave it off the owner's rows
            flag, meanings = (
                (kind, _DIRECTIONS) if types.are_directions else (row["outgoing"].strip() or "0", _FLAGS)
            )
            is_outgoing = _is_outgoing(flag, meanings)
            name, chat = "me" if is_outgoing else name or "them", chat or party
        name = spellings.setdefault(unicodedata.normalize("NFKC", name.lower()), name or nobody)
        yield Entry(UnnamedChat(file.name, chat), name, text, moment, group=tidy_group(row.get("group")))


def _contact(row: Row) -> str:
    """SMS backups call everyone outside the address book “(Unknown)”."""
    return tidy_name(row.get("contact", "").replace("(Unknown)", "") or row.get("number", ""))


def _is_outgoing(flag: str, meanings: Mapping[str, bool]) -> bool:
    if (is_outgoing := meanings.get(_type_of(flag))) is None:
        yes, no = (next(word for word in meanings if meanings[word] is way) for way in (True, False))
        raise SociolectError(f"“{flag[:40]}” doesn't say whether a row is outgoing. Write {yes} or {no}.")
    return is_outgoing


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


FORMAT = Format(
    "CSV", lambda file: _table(file) is not None, _read, may_run_backwards=True, in_any_encoding=True
)
