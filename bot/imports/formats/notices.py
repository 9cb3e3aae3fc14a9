"""Telling what an app wrote in a person's name from what the person typed, where nothing marks it.

Whole wordings are listed in `notices.txt`. A list never ends, so notices are also known by their shape.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from sociolect.bot.imports.formats.format import Dropped

LONGEST = 400  # of a notice, in characters

_REASONS = {
    "deleted": Dropped.DELETED,
    "call": Dropped.MEDIA,
    "location": Dropped.MEDIA,
    "view once": Dropped.MEDIA,
    "waiting": Dropped.NOTICE,
}
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
_IN_LOWER_CASE = ("location", "omitted")  # the sections whose wordings may start without a capital
_FULL_STOPS = ".。।۔…"
# "Voice call, 4 min" and "Missed video call. Tap to call back"
_OUTCOME = re.compile(
    r"(?:\d+ (?i:s|se[cgk]|min|hr?|std|uur|dk|sn|сек|мин)\.?(?: •.*)?"
    r"|No answer|Keine Antwort|Sin respuesta|Sem resposta|Não atendida|Pas de réponse|Sans réponse"
    r"|Nessuna risposta|Geen antwoord|(?:Tap|Click|Toca|Toque|Appuyez|Tocca|Tik|Ketuk|Zum) .+)"
)
_CLAUSE_END = re.compile("[,.] +|。(?=.)")
_LONGEST_REWORDED = 70  # characters
_WORD = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")  # or one character, where words run together
_GENDER_ENDING = re.compile(r"(?<=\w)(?:\(-?\w{1,5}\)|/-?\w{1,4})")  # odstranil/a, отправил(-а)
_ADMINS_NAME = re.compile(r"\b([Aa]dmin\w*)(?: [^\sa-z]\S*){1,5}")
# What apps say that somebody did, outside English. These count only after that person's own name.
_DEED = re.compile(
    r"""(?<!\w)(?:
      a\ (?:envoyé|aimé|défini|réagi|quitté|rejoint|ajouté|retiré|supprimé|nommé|changé|modifié|créé
           |partagé|épinglé|voté|démarré|lancé|manqué|annulé|trimis|apreciat|reacționat|părăsit|adăugat)
    | gesendet|geschickt|reagiert|verlassen|beigetreten|hinzugefügt|entfernt|geändert|erstellt|festgelegt
    | geteilt|genannt|ist\ ein\ Kontakt|es\ un\ contacto|é\ um\ contato|est\ un\ contact
    | fixiert|gestartet|verpasst|zurückgerufen|benannt|gefällt\ eine
    | envió|reaccionó|salió|abandonó|se\ unió|agregó|añadió|eliminó|cambió|creó|estableció|compartió|fijó
    | inició|votó|anuló|nombró|le\ gustó|ha\ (?:enviado|reaccionado|cambiado|añadido|creado|compartido)
    | enviou|reagiu|saiu|entrou|adicionou|removeu|mudou|alterou|criou|definiu|compartilhou|partilhou|curtiu
    | ha\ (?:inviato|reagito|abbandonato|aggiunto|rimosso|cambiato|creato|impostato|condiviso|messo)
    | gestuurd|verzonden|gereageerd|verlaten|toegevoegd|gewijzigd|ingesteld|gedeeld
    | (?:wysłał|zareagował|opuścił|dodał|usunął|zmienił|ustawił|polubił|udostępnił|poslal|odeslal|nastavil)a?
    | vindt\ een\ bericht\ leuk|har\ (?:skickat|sendt)
    | skickade|sendte|reagerade|reagerte|lämnade|lähetti|reagoi|küldött|gönderdi|beğendi|ayrıldı|değiştirdi
    | mengirim|mengirimkan|menanggapi|menyukai|menambahkan|mengubah|đã\ (?:gửi|thích|đặt|rời|thêm|đổi|bày\ tỏ)
    | (?:отправил|отреагировал|покинул|добавил|удалил|изменил|создал|установил)а?|надіслав|надіслала|έστειλε
    | أرسلت?|שלחה?|भेजा|भेजी|보냈습니다|나갔습니다|설정했습니다|변경했습니다
    )(?!\w)
    | ได้ส่ง|ส่ง(?:ไฟล์|รูป|สติกเกอร์|วิดีโอ|ลิงก์|ข้อความ)|ถูกใจข้อความ|แสดงความรู้สึก|ตั้งชื่อ|ออกจากกลุ่ม
    | (?:送信|退出|追加|変更|設定|作成|リアクション)しました|发送了|傳送了|退出了|添加了|更改了""",
    re.VERBOSE,
)
_AFTER_A_NAME = re.compile(r" \S|[\u0e00-\u0e7f\u3040-\u9fff님]")
_APP_NOUN = re.compile(
    "nachricht|anruf|standort|mensaje|llamada|ubicación|mensagem|chamada|ce message|appel v|messaggio"
    "|chiamata|bericht|oproep|meddeland|samtal|besked|melding|viesti|wiadomoś|zpráv|správ[au]|poruk|üzenet"
    "|mesaj|pesan ini|mesej|panggilan|ujumbe|tin nhắn|сообщени|повідомлен|звонок|μήνυμα|الرسالة|הודעה"
    "|मैसेज|ข้อความ|消息|訊息|メッセージ|메시지",
    re.IGNORECASE,
)
_PLAIN_SENTENCE = re.compile(r"[^\W\d_a-z][\w ,.'’()/\-\u0900-\u0e7f。、，]{5,200}")


class _Section(NamedTuple):
    wordings: dict[str, bool]  # in lower case, with whether the app starts each with a capital
    words: set[str]  # all that their first sentences use
    ideas: list[re.Pattern[str]]  # each finds the words for one thing that such a notice must say


@cache
def _sections() -> dict[str, _Section]:
    sections: dict[str, _Section] = {}
    for line in files(__package__).joinpath("notices.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = sections[line.strip("[]")] = _Section({}, set(), [])
        elif line.startswith("="):
            section.ideas.append(re.compile("|".join(sorted(line[1:].split(), key=len, reverse=True))))
        elif line and not line.startswith("#"):
            choices = (piece.split("|") for piece in re.split("[{}]", line))
            for wording in map("".join, product(*choices)):
                section.wordings[_plain(wording)] = wording[0].isupper()
                section.words.update(_WORD.findall(_plain(wording).partition(". ")[0]))
    return sections


def _plain(text: str) -> str:
    plain = unicodedata.normalize("NFC", text.rstrip(_FULL_STOPS).lower().replace("’", "'"))
    return _GENDER_ENDING.sub("", plain) if "(" in plain or "/" in plain else plain


def section_of(text: str, *among: str) -> str | None:
    """The first of these sections of `notices.txt` that has this whole text, or a rewording of it."""
    if len(text) > LONGEST or not _may_start(text.partition(" ")[0]):
        return None
    if "dmin" in text:
        text = _ADMINS_NAME.sub(r"\1", text)
    plain, is_lower = _plain(text), text[:1].islower()
    for name in among:
        section = _sections()[name]
        if (capitalised := section.wordings.get(plain)) is not None:
            if not (capitalised and is_lower):
                return name
        elif section.ideas and (not is_lower or name in _IN_LOWER_CASE) and _is_rewording(plain, section):
            return name
    return None


@lru_cache(maxsize=1 << 14)
def _may_start(word: str) -> bool:
    """Rules out most texts at a tenth of the cost."""
    plain = _plain(word.rstrip(","))
    first = found[0] if (found := _WORD.match(plain)) else ""
    return any(
        first in section.words or any(idea.search(plain) for idea in section.ideas)
        for section in _sections().values()
    )


def _is_rewording(plain: str, section: _Section) -> bool:
    """It says all that such a notice must, and has no other word that the app doesn't use there."""
    if len(plain) > _LONGEST_REWORDED or not all(idea.search(plain) for idea in section.ideas):
        return False
    for idea in section.ideas:
        plain = idea.sub("_", plain)
    return all(word in section.words or _is_inflection(word) for word in _WORD.findall(plain))


def _is_inflection(word: str) -> bool:
    """What is left of a word once its stems are each an underscore."""
    return "_" in word and len(rest := re.sub("[_-]", "", word)) <= 7 and (rest.isalpha() or not rest)


def by_wording(text: str, unmarked_iphone: bool = False) -> Dropped | None:
    """What the text stands for, if it is a deletion, a call, a live location or an undelivered message."""
    if len(text) > LONGEST or not _may_start(text.partition(" ")[0]):
        return None
    if section := section_of(text, *_REASONS, *["omitted"] * unmarked_iphone):
        return _REASONS.get(section, Dropped.MEDIA)
    if text[:1].islower() or not (end := _CLAUSE_END.search(text, 0, _LONGEST_REWORDED)):
        return None
    clause, rest = text[: end.start()], text[end.end() :]
    if _OUTCOME.fullmatch(rest):
        return Dropped.MEDIA if section_of(clause, "call", "kind of call") else None
    is_advice = end[0][0] != "," and _PLAIN_SENTENCE.fullmatch(rest)  # "This may take a while."
    return Dropped.NOTICE if is_advice and section_of(clause, "waiting") else None


def after_own_name(text: str, sender: str) -> str | None:
    """The rest of a line that starts with its sender's name. People seldom write of themselves that way."""
    if text[:1] != sender[:1] or len(text) > LONGEST:
        return None
    for name in (sender, sender.partition(" ")[0]):
        if text.startswith(name) and _AFTER_A_NAME.match(text, len(name)):
            return text[len(name) :]
    return None


def is_deed(rest: str) -> bool:
    """Whether what follows a person's own name reads like the app's “a envoyé 2 photos.”"""
    return not rest.endswith(("?", "!")) and _DEED.search(rest) is not None


def stock_lines(messages: Iterable[tuple[str, str, str]]) -> set[str]:
    """Among (text, author, day), the plain sentences that recur as only an app's do.

    Repetition alone shows little: most lines that several people repeat are greetings and good wishes.
    """
    uses: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for text, author, day in messages:
        if _PLAIN_SENTENCE.fullmatch(text):
            uses[text].append((author, day))
    stock = set()
    for text, seen in uses.items():
        if len(seen) < 3:
            continue
        authors, days = (len(set(column)) for column in zip(*seen, strict=True))
        is_long = len(text) >= 30
        if (authors >= 2 and len(text) > 12 and _APP_NOUN.search(text)) or (
            is_long and min(authors, days) >= 3
        ):
            stock.add(text)
    return stock
