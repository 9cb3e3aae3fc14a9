"""Telling what an app wrote in a person's name from what the person typed, where nothing marks it.

Whole wordings are listed in `notices.txt`. A list never ends, so notices are also known by their shape.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import product

from sociolect.bot.imports.formats.format import Dropped

LONGEST = 400  # of a notice, in characters

_REASONS = {
    "deleted": Dropped.DELETED,
    "call": Dropped.MEDIA,
    "location": Dropped.MEDIA,
    "waiting": Dropped.NOTICE,
}
_FULL_STOPS = ".。।۔…"
# "Voice call, 4 min" and "Missed video call. Tap to call back"
_CALL_OUTCOME = re.compile(
    r"[,.] +(?:\d+ \w{1,4}\b.{0,30}|No answer|(?:Tap|Click|Toca|Toque|Appuyez|Tocca|Tik|Ketuk|Zum) .+)"
)
# What apps say that somebody did, outside English. These count only after that person's own name.
_DEED = re.compile(
    r"""(?<!\w)(?:
      a\ (?:envoyé|aimé|défini|réagi|quitté|rejoint|ajouté|retiré|supprimé|nommé|changé|modifié|créé
           |partagé|épinglé|voté|démarré|lancé|manqué|annulé|trimis|apreciat|reacționat|părăsit|adăugat)
    | gesendet|geschickt|reagiert|verlassen|beigetreten|hinzugefügt|entfernt|geändert|erstellt|festgelegt
    | geteilt|fixiert|gestartet|verpasst|zurückgerufen|benannt|gefällt\ eine
    | envió|reaccionó|salió|abandonó|se\ unió|agregó|añadió|eliminó|cambió|creó|estableció|compartió|fijó
    | inició|votó|anuló|nombró|le\ gustó|ha\ (?:enviado|reaccionado|cambiado|añadido|creado|compartido)
    | enviou|reagiu|saiu|entrou|adicionou|removeu|mudou|alterou|criou|definiu|compartilhou|partilhou|curtiu
    | ha\ (?:inviato|reagito|abbandonato|aggiunto|rimosso|cambiato|creato|impostato|condiviso|messo)
    | gestuurd|verzonden|gereageerd|verlaten|toegevoegd|gewijzigd|ingesteld|gedeeld
    | (?:wysłał|zareagował|opuścił|dodał|usunął|zmienił|ustawił|polubił|udostępnił|poslal|odeslal|nastavil)a?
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


@cache
def _wordings() -> dict[str, tuple[str, bool]]:
    """By each wording in lower case: its section, and whether the app starts it with a capital."""
    wordings, section = {}, ""
    for line in files(__package__).joinpath("notices.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            choices = (piece.split("|") for piece in re.split("[{}]", line))
            for wording in map("".join, product(*choices)):
                wordings[wording.lower().rstrip(_FULL_STOPS)] = section, wording[0].isupper()
    return wordings


def section_of(text: str) -> str | None:
    """Where `notices.txt` lists this whole text."""
    if len(text) > LONGEST or not (found := _wordings().get(text.rstrip(_FULL_STOPS).lower())):
        return None
    section, capitalised = found
    return None if capitalised and text[0].islower() else section


def by_wording(text: str, unmarked_iphone: bool = False) -> Dropped | None:
    """What the text stands for, if it is a deletion, a call, a live location or an undelivered message."""
    if section := section_of(text):
        return Dropped.MEDIA if unmarked_iphone and section == "omitted" else _REASONS.get(section)
    if text[:1].islower() or not (outcome := _CALL_OUTCOME.search(text, 0, 100)):
        return None
    return Dropped.MEDIA if section_of(text[: outcome.start()]) in ("call", "kind of call") else None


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
