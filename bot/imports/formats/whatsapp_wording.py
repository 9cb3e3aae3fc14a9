"""What WhatsApp writes in a person's name. Shapes hold in every language; some things only wording shows."""

import re

from sociolect.bot.imports.formats.format import Dropped

_DELETIONS = frozenset(
    wording.casefold()
    for language in (
        "This message was deleted|You deleted this message|This message was deleted by an admin",
        "Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht",
        "Se eliminó este mensaje|Eliminaste este mensaje|Este mensaje fue eliminado",
        "Mensagem apagada|Esta mensagem foi apagada|Você apagou esta mensagem|Apagou esta mensagem",
        "Ce message a été supprimé|Vous avez supprimé ce message",
        "Questo messaggio è stato eliminato|Hai eliminato questo messaggio",
        "Dit bericht is verwijderd|Je hebt dit bericht verwijderd|U hebt dit bericht verwijderd",
        "Pesan ini telah dihapus|Pesan ini dihapus|Anda menghapus pesan ini|Anda telah menghapus pesan ini",
        "Bu mesaj silindi|Bu mesajı sildiniz",
        "Ta wiadomość została usunięta|Usunąłeś tę wiadomość|Usunięto tę wiadomość",
        "Это сообщение было удалено|Данное сообщение удалено|Сообщение удалено|Вы удалили данное сообщение",
        "Це повідомлення видалено|Ви видалили це повідомлення",
        "Tämä viesti poistettiin|Tämä viesti on poistettu|Poistit tämän viestin",
        "Det här meddelandet har raderats|Detta meddelande raderades|Du raderade det här meddelandet",
        "Denne besked blev slettet|Du slettede denne besked",
        "Denne meldingen ble slettet|Du slettet denne meldingen",
        "Tato zpráva byla odstraněna|Tuto zprávu jste odstranili",
        "Acest mesaj a fost șters|Ai șters acest mesaj",
        "Tin nhắn này đã bị xóa|Bạn đã xóa tin nhắn này",
        "تم حذف هذه الرسالة|لقد حذفت هذه الرسالة",
        "הודעה זו נמחקה|מחקת את ההודעה הזו",
        "यह मैसेज डिलीट कर दिया गया है|आपने यह मैसेज डिलीट कर दिया",
        "这条消息已删除|此消息已删除|你删除了这条消息|此訊息已刪除|你已刪除此訊息",
        "このメッセージは削除されました|このメッセージを削除しました",
        "삭제된 메시지입니다|이 메시지를 삭제했습니다",
    )
    for wording in language.split("|")
)
_LONGEST_DELETION = max(map(len, _DELETIONS)) + 1

_EXTENSIONS = (
    "jpe?g|png|gif|webp|heic|was|mp4|mov|3gp|mkv|opus|ogg|mp3|m4a|aac|amr|wav"
    "|pdf|vcf|ics|txt|csv|rtf|epub|docx?|xlsx?|pptx?|od[tsp]|zip|rar|apk"
)
_MEDIA = re.compile(
    rf"""<[^\W\d][^<>\n]*>$                                      # <Media omitted>
    | [^\n]{{1,200}}?\.(?i:{_EXTENSIONS})\ ?[(（][^()\n]+[)）]$   # IMG-1.jpg (Datei angehängt)
    | [^\n]{{1,200}}?\ \(file\ attached\)$
    | \S+\ ?[:：]\s?https?://maps\.google\.com/\?q=\S+$          # a location
    | (?:null|live\ location\ shared|Missed\ (?:voice|video)\ call)\Z""",
    re.VERBOSE | re.MULTILINE,
)
_POLL = re.compile(
    r"([^\W\d]+)\s?[:：]\n(?:.*\n)+?([^\W\d]+)\s?[:：].*[(（][^()\n]{0,20}\d[^()\n]{0,20}[)）]$", re.MULTILINE
)

_TAG = re.compile(r"(?:\s|(?=\u200e))(\u200e?)<([^<>:：\n]{2,60})>\Z")
_EDITED = re.compile(
    "edited|edit[aóo]|bearbeitet|modifi|bewerkt|diedit|düzenlen|edytow|измен|редакт|редаг|muok|rediger"
    "|uprav|szerkeszt|chỉnh sửa|επεξεργ|تعديل|נערכה|एडिट|แก้ไข|编辑|編輯|編集|수정|편집",
    re.IGNORECASE,
)
_COMMUNITY = re.compile(r"(?:\S+\s){3}(?:comm?uni|komunit|społeczno|сообществ|toplulu)\w*\s?$", re.IGNORECASE)


def placeholder(text: str) -> Dropped | None:
    """What the text stands for, if the app wrote it."""
    if is_deletion(text):
        return Dropped.DELETED
    if _MEDIA.match(text) or ((poll := _POLL.match(text)) and not any(map(str.islower, poll[1] + poll[2]))):
        return Dropped.MEDIA
    return None


def is_deletion(text: str) -> bool:
    return len(text) <= _LONGEST_DELETION and text.rstrip(".。।").casefold() in _DELETIONS


def without_edit_tag(text: str) -> str:
    """In a language not listed, the tag is still a sentence, unlike the `<grin>` that people type."""
    if not text.endswith(">") or not (tag := _TAG.search(text, max(1, len(text) - 64))):
        return text
    marked, words = tag[1], tag[2]
    is_sentence = words.count(" ") >= 2 and words == words.capitalize() != words.lower()
    is_edit = marked or (_EDITED.search(words) and (" " in words or not words.isascii())) or is_sentence
    return text[: tag.start()] if is_edit else text


def is_half_a_notice(author: str) -> bool:
    """Two notices hold a colon: one within a quoted group name, and one before a community's name."""
    return sum(map(author.count, '"“”„«»「」')) % 2 == 1 or _COMMUNITY.search(author) is not None
