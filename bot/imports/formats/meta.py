"""Messenger and Instagram downloads, and the separate download of encrypted chats."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pydantic import AliasChoices, Field

from sociolect.bot.imports.formats import notices, times
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, outline, records

_LONGEST_NOTICE = 1000
_LONGEST_REACTION = 120
_PART = re.compile(r"message_\d+\.json")
_NOTICE = re.compile(
    r"Reacted \S+ to your message|This poll is no longer available\."
    r"|The (?:video |audio )?call ended\.|(?!I ).{1,50} (?:sent an attachment|voted for \".+\" in the poll)\."
    r"|Ha messo .Mi piace. a un messaggio|(?:The )?(?:[Vv]ideo|[Aa]udio) (?:call|chat) ended\.?"
    r"|(?:A contact|A participant) (?:left|joined) the group\.|Du hast die Gruppe .+ genannt\."
    r"|Vous avez (?:défini (?:le|votre) pseudo .+|nommé le groupe .+)\."
    r"|You can now (?:message and call|call and message|message|call) each other.*"
    r"|Say hi to your new (?:Facebook friend|connection), .+|Message unavailable|The poll was updated\."
    r"|(?:Vous avez envoyé|Enviaste|Has enviado|Você enviou|Hai inviato) (?:\d+ (?:ph|f)otos?"
    r"|une pièce jointe|un archivo adjunto|um anexo|un allegato)\."
    r"|Du hast (?:\d+ Fotos|einen Anhang) gesendet\."
)
# In each language, one says "now", "connected" and the app's name, and the other "notified" and "quiet mode".
_CONNECTED = re.compile(
    r"(?i)(?!I\b|We\b)(?=.*(?:\b(?:now|maintenant|désormais|jetzt|nun|ahora|ya|agora|ora|nu|nå|teraz|acum"
    r"|artık|sekarang|kini|hiện|giờ|теперь)\b|ตอนนี้|現在|现在|이제)).*(?:connected|connecté|conectad|conectați"
    r"|conness|verbunden|verbonden|połączen|anslutna|forbundet|bağl|terhubung|kết nối|เชื่อมต่อ"
    r"|на связи|聯繫|연결)[^?!,]{0,30}"
)
_QUIET_MODE = re.compile(
    r"(?i)(?!I\b)(?=.*(?:notifi|benachrichtig|aviso|melding|powiadom|уведомл|bildirim|thông báo|通知|알림))"
    r".*(?:quiet mode|ruhemodus|mod\w+ silen|non disturbare|stille modus|tryb\w* cich|тих\w+ режим|sessiz mod"
    r"|mode senyap|chế độ im lặng|静かモード|安靜模式|방해 금지 모드).{0,60}[.。]"
)
_NOT_WORDS = re.compile(r"(?:[\d\u200d\u2600-\u27bf\ufe0f\U0001f000-\U0001faff] ?)+(?=\D)")
# These follow the sender's own name, which is what tells them from "I added rum to the group."
_DEED = re.compile(
    r" (?:sent (?:an?|\d+) (?:photo|video|link|sticker|file|attachment|voice \w+|(?:live )?location"
    r"|GIF.*)s?\.?"
    r"|(?:waved (?:at|hello to) .+|cleared .*nickname.*|turned (?:on|off) .+|started sharing video)\."
    r"|(?:added|removed) .+ as an? (?:group )?admin\.|responded with .+ to .+\.|called you\."
    r"|missed (?:a (?:call from|video chat with) .+|your call)\.|is waving at you!|started a plan\."
    r"|shared a (?:story|post|reel|product)\.|liked a message|reacted \S+ to your message|unsent a message\.?"
    r"|named the group .+|added .+ to the group\.|removed .+ from the group\."
    r"|(?:left|joined|created) the group\."
    r"|created a poll: .+|(?:voted|changed \w+ vote|removed \w+ vote) (?:for|to) .+ in the poll\b.*"
    r"|changed the (?:group photo|chat colou?rs|(?:chat )?theme(?: to .+)?)\.?"
    r"|(?:(?:un)?pinned|edited) a message\.?"
    r"|set (?:the (?:emoji|quick reaction)|the nickname for .+|(?:your|\w+ own) nickname) to .+\."
    r"|(?:started|joined|missed) (?:an?|the|your) (?:video |audio )?(?:call|chat)(?: from .+)?\.?)",
    re.DOTALL,
)
_ATTACHMENTS = {"share", "photos", "videos", "audio_files", "gifs", "files", "sticker"}
_HELD_BACK = 10_000  # messages, which is as many as Meta puts in a file


class _Message(Record):
    sender: str = Field("", validation_alias=AliasChoices("sender_name", "senderName"))
    stamp: float = Field(validation_alias=AliasChoices("timestamp_ms", "timestamp"))
    text: str | None = Field(None, validation_alias=AliasChoices("content", "text"))
    unsent: bool = Field(False, validation_alias=AliasChoices("is_unsent", "isUnsent"))
    type: str | None = None
    call_duration: float | None = None


def _recognises(file: File) -> bool:
    return bool(outline(file.head).keys() & {"messages.item.sender_name", "messages.item.senderName"})


def _read(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    is_part = _PART.fullmatch(file.path.name)
    chat = UnnamedChat(file.name.removesuffix(file.path.name) if is_part else file.name)
    names: set[str] = set()
    doubtful: list[tuple[Entry, str]] = []  # they start with the sender's own name
    for record in records(file, "messages.item"):
        message = _Message.model_validate(record)
        name = tidy_name(_repair(message.sender)) or "Unknown"
        text = tidy(_repair(message.text or ""))
        rest = notices.after_own_name(text, name)
        names.add(name)
        if message.unsent or message.type == "placeholder":
            yield Dropped.DELETED
        elif message.call_duration is not None or message.type == "Call":
            yield Dropped.MEDIA
        elif rest and rest.endswith((".", "。")) and any(map(record.get, _ATTACHMENTS)):
            yield Dropped.MEDIA  # "Ana sent an attachment.", in any language
        elif message.type in ("Subscribe", "Unsubscribe") or _is_notice(text, name, rest):
            yield Dropped.NOTICE
        elif rest and len(doubtful) < _HELD_BACK:
            doubtful.append((Entry(chat, name, text, times.from_epoch(message.stamp)), rest))
        else:
            yield Entry(chat, name, text, times.from_epoch(message.stamp))
    yield from _without_templates(doubtful, names)


def _without_templates(doubtful: list[tuple[Entry, str]], names: set[str]) -> Iterator[Entry | Dropped]:
    """In any language, the app says the same of several people, but for a name or a number."""
    words = {word for name in names for word in name.split()}

    def template(rest: str) -> str:
        kept = (word for word in re.sub(r"\d+", "0", rest).split() if word.rstrip(".") not in words)
        return " ".join(kept)

    senders: defaultdict[str, set[str]] = defaultdict(set)
    for entry, rest in doubtful:
        senders[template(rest)].add(entry.author_name)
    for entry, rest in doubtful:
        is_template = len(senders[template(rest)]) > 1 and len(template(rest).encode()) > 12
        yield Dropped.NOTICE if is_template and not rest.endswith(("!", "?")) else entry


def _repair(text: str) -> str:
    """Meta escapes each UTF-8 byte as a character of its own, except where it doesn't."""
    try:
        return text.encode("latin-1").decode("utf-8")
    except UnicodeError:
        return text


def _is_notice(text: str, sender: str, after_name: str | None) -> bool:
    if len(text) > _LONGEST_NOTICE:
        return False
    if after_name and (_DEED.fullmatch(after_name) or notices.is_deed(after_name)):
        return True
    if len(text) > 60 and text.endswith((".", "。")) and _QUIET_MODE.fullmatch(text):
        return True
    if text[:1].islower():
        return text.endswith(".") and bool(_NOTICE.fullmatch(text))
    if "Messenger" in text and len(text) < 80 and _CONNECTED.fullmatch(text):
        return True
    if _NOTICE.fullmatch(text) or (text.startswith("You ") and _DEED.fullmatch(text, len("You"))):
        return True
    if len(text) > _LONGEST_REACTION:
        return False
    nameless = text.replace(f"{sender} ", "").replace(f"{sender.partition(' ')[0]} ", "")
    return bool(notices.section_of(_NOT_WORDS.sub("", nameless), "attachment", "reaction"))


FORMAT = Format("Messenger or Instagram", _recognises, _read)
