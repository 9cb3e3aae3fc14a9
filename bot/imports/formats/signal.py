"""Signal Desktop's chats, as sigtop's text format and signal-export's `data.json` give them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import File, Lookahead
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.json_stream import Record, line_records, outline
from sociolect.bot.imports.formats.limits import RECORD_BYTES

# sigtop writes a message as an e-mail: fields, then the quoted message after "> ", then the body.
# An edited one has its versions in place of those two, newest first, after "| ".
_OPENING = re.compile(r"^Conversation: .*\s+(?:From: .*\s)?Type: ", re.MULTILINE)
_START = re.compile(r"(?:From: .*\n)?Type: [\w-]+ *\n(?:Sent|Received): ")
_FIELD = re.compile(r"^(\w+): (.*\S)", re.MULTILINE)
_QUOTE = re.compile(r"> From: .*\n> Sent: (.*)(?:\n>.*)*")
_OLDER_VERSION = re.compile(r"\n *\nVersion: \d+ *\n(?=Sent: |Attachment: )")
_SENDER = re.compile(r"(.*) \((\+\d+|\w+\.\d\d+|[\da-f-]{36})\)")  # a number, a username or an account's id


def _blocks(file: File) -> Iterator[str]:
    lines = Lookahead(file.lines())
    block, previous = "", ""
    for line in lines:
        may_start = previous.isspace() and line.startswith(("From: ", "Type: "))
        if may_start and _START.match("".join([line, *lines.peek(2)])):
            yield block
            block = ""
        if len(block) < RECORD_BYTES:
            block += line
        previous = line
    yield block


def _read_sigtop(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    chat = UnnamedChat(file.name)
    repeats: Counter[str] = Counter()
    for block in filter(_START.match, _blocks(file)):
        head, body = _split(block)
        fields = dict(_FIELD.findall(head))
        if fields["Type"] not in ("incoming", "outgoing"):
            yield Dropped.NOTICE
            continue
        if "Edited" in fields:
            versions = re.sub(r"(?m)^\| ?", "", body)
            __, body = _split(_OLDER_VERSION.split(versions)[0])
        quote = _QUOTE.match(body)
        moment = _sent(fields.get("Sent") or fields["Received"])
        sent = _id(moment)  # which is how a quote names its message
        repeats[sent] += 1
        sender = _SENDER.fullmatch(fields.get("From", ""))
        yield Entry(
            chat=chat,
            author_name=tidy_name(sender[1] if sender else fields.get("From", "")) or "Unknown",
            text=tidy(body[quote.end() :] if quote else body),
            moment=moment,
            id=sent if repeats[sent] == 1 else f"{sent}-{repeats[sent]}",
            author=sender and f"signal:{hashlib.blake2b(sender[2].encode(), digest_size=8).hexdigest()}",
            reply_to=_id(_sent(quote[1])) if quote else None,
        )


def _split(block: str) -> tuple[str, str]:
    """The fields, and what follows the blank line after them."""
    head, *body = re.split(r"\n *\n", block, maxsplit=1)
    return head, "".join(body)


def _sent(field: str) -> times.Moment:
    return times.NO_TIME if field.strip() == "unknown" else times.from_datetime(parsedate_to_datetime(field))


def _id(moment: times.Moment) -> str:
    return str(int(moment.instant or 0))


class _Exported(Record):
    date: str
    sender: str
    body: str
    deleted: bool = False
    call: bool = False


# Before it had the `call` field, signal-export wrote only these.
_CALLS = ("Incoming call", "Outgoing call")


def _read_exported(file: File, _: times.DateOrder | None) -> Iterator[Entry | Dropped]:
    chat = UnnamedChat(file.name)
    for __, message in line_records(file, _Exported):
        text = tidy(message.body)
        if message.deleted:
            yield Dropped.DELETED
        elif message.call or text in _CALLS:
            yield Dropped.MEDIA
        else:
            name = tidy_name(message.sender) or "Unknown"
            yield Entry(chat, name, text, times.from_iso(message.date))


SIGTOP = Format(
    "Signal (sigtop)",
    lambda file: bool(_OPENING.search(file.opening[:2000])),
    _read_sigtop,
)
SIGNAL_EXPORT = Format(
    "Signal (signal-export)",
    lambda file: {"date", "sender", "body", "quote"} <= outline(file.head).keys(),
    _read_exported,
)
