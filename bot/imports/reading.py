"""From paths to staged messages: find each file, recognise it, and say what is wrong with it."""

import gzip
import logging
import re
import sqlite3
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from pydantic import ValidationError

from sociolect.bot.imports.finding import Finder
from sociolect.bot.imports.formats import FORMATS, table
from sociolect.bot.imports.formats.files import NOT_UTF8, WORKBOOK, File, Tree
from sociolect.bot.imports.formats.format import Format
from sociolect.bot.imports.formats.json_stream import records
from sociolect.bot.imports.formats.limits import TooBig
from sociolect.bot.imports.formats.times import DateOrder
from sociolect.bot.imports.staging import Staging
from sociolect.engines import SociolectError

logger = logging.getLogger(__name__)

_FAULTS_SHOWN = 5
_GUESSED = (
    "A table that isn't UTF-8 was read as {}. If letters came out wrong, undo and save it as “CSV UTF-8”."
)
_AS_CSV = "Put it in a CSV with the columns “author”, “text” and “timestamp”."
_IRC_STAMP = r"(?:\[?[A-Z][a-z]{2} )?[\[\d][\d\[\]:.,/TZ+ -]{3,30}+(?:[AP]M\]? (?:- )?)?"
_IRC_NICK = r"\t?<[ ~&@%+]?[^\s<>]+>\s"
_WEECHAT = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\t[^\t\n]*\t"
_IRC_EVENT = rf"(?:{_IRC_STAMP}(?:[*<-].*|[^:\n]*)|\W*(?:Log|Session|BEGIN) .*)\n++"
# Chats that can't be read exactly, by how they start. Some would pass for WhatsApp's.
_LOOKALIKES = {
    re.compile(rf"(?>{_IRC_EVENT}){{0,30}}?{_IRC_STAMP}{_IRC_NICK}|{_WEECHAT}"): (
        f"it is an IRC log, which can't be read. {_AS_CSV}"
    ),
    re.compile(r"\w{3} \d\d, \d{4} +\d?\d:\d\d:\d\d [AP]M(?: \(Read by .*\))?\n"): (
        f"imessage-exporter doesn't mark off attachments and reactions from what was typed. {_AS_CSV}"
    ),
    re.compile(r"={4,}\nGuild: "): "DiscordChatExporter's plain text can't be read. Export it again as JSON.",
    re.compile(r"(?:.*\n){0,8}\d{4}[년.] \d+[월.] \d+[일.] \w+ \d+:\d\d, .{1,40} : "): (
        f"it is KakaoTalk's text, which can't be read. {_AS_CSV}"
    ),
    re.compile(r"\d{4}\.\d\d\.\d\d \w+\n\d\d:\d\d [^\t\n]+(?:\n|$)"): (
        "LINE on a computer doesn't show where a name ends. Export the chat from a phone."
    ),
}
_SIGNAL_MARKDOWN = re.compile(r"\s*\[\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?\] ")


class _NotAChat(SociolectError):
    """Worth saying of a file that was asked for, but not of each attachment in a folder."""


class ExportReader:
    def __init__(self, finder: Finder, staging: Staging, date_order: DateOrder | None) -> None:
        self.formats: Counter[Format] = Counter()  # of the files that were read
        self.faults: list[str] = []  # of the files that were skipped
        self._finder = finder
        self._staging = staging
        self._date_order = date_order

    def read(self, source: File | Tree) -> None:
        """Stage something that was asked for by name, which must be a chat or hold one."""
        size, faults, chats = self._staging.size, len(self.faults), self.formats.total()
        self._read(source, depth=0)
        if self._staging.size > size:
            return
        if self.faults[faults:]:
            raise SociolectError("\n".join(abridge(self.faults[faults:])))
        if self.formats.total() == chats:
            raise SociolectError(f"{source.name} holds no messages. {_supported()}")
        self.faults.append(f"{source.name}: it has nothing typed in it, at most notices and media.")

    def _read(self, source: File | Tree, depth: int) -> None:
        if isinstance(source, Tree):
            self._read_tree(source, depth)
            return
        with ExitStack() as stack:
            with _blamed_on(source):
                content = stack.enter_context(self._finder.unpacked(source, depth))
                if content is source:
                    self._read_file(source)
                    return
            self._read(content, depth + 1)

    def _read_tree(self, tree: Tree, depth: int) -> None:
        for path in sorted(tree.members, key=lambda path: _natural(str(path.with_suffix("")))):
            try:
                self._read(tree.file(path), depth)
            except TooBig:
                raise
            except _NotAChat:
                continue
            except SociolectError as fault:
                self.faults.append(str(fault))

    def _read_file(self, file: File) -> None:
        _refuse_lookalikes(file)
        format_ = next((format_ for format_ in FORMATS if format_.recognises(file)), None)
        if format_ is None:
            raise _diagnose(file)
        if not (format_.in_any_encoding or file.is_json or file.is_unicode):
            raise SociolectError(NOT_UTF8)
        self._finder.spend(file.name, size=file.size)
        self._staging.add(format_.read(file, self._date_order), format_.may_run_backwards)
        if format_.in_any_encoding and not (file.is_unicode or format_.note):
            format_ = replace(format_, note=_GUESSED.format(file.encoding))
        self.formats[format_] += 1


def abridge(faults: Sequence[str]) -> list[str]:
    more = len(faults) - _FAULTS_SHOWN
    return [*faults[:_FAULTS_SHOWN], f"… and {more:,} more files."] if more > 1 else list(faults)


@contextmanager
def _blamed_on(file: File) -> Iterator[None]:
    """Turn whatever a bad file causes into one message that names it."""
    try:
        yield
    except TooBig:
        raise
    except SociolectError as error:
        raise type(error)(f"{file.name}: {error}") from error
    except UnicodeDecodeError as error:
        raise SociolectError(f"{file.name}: {NOT_UTF8}") from error
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"][:2])) or "record"
        raise SociolectError(f"{file.name}: a message has no usable “{field}”. Export it again.") from error
    except ValueError as error:
        raise SociolectError(f"{file.name}: a message has no usable time. Export it again.") from error
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise SociolectError(f"{file.name}: the archive is damaged or cut short. Get it again.") from error
    except OSError as error:
        raise SociolectError(f"{file.name} can't be read ({error.strerror or error}).") from error
    except sqlite3.Error:  # the database's fault
        raise
    except Exception as error:  # a fault of ours, which must not cost the other files
        logger.error("A reader failed with %s.", type(error).__name__)  # whose text may quote the chat
        raise SociolectError(f"{file.name}: it is damaged in a way that I can't read.") from error


def _refuse_lookalikes(file: File) -> None:
    if file.is_json:
        return
    if file.path.name in ("chat.md", "index.html") and file.path.with_name("data.json") in file.tree.members:
        raise _NotAChat("signal-export's data.json holds the same messages.")
    if file.path.suffix == ".md" and _SIGNAL_MARKDOWN.match(file.opening):
        raise SociolectError("signal-export's Markdown mixes quotes with texts. Import its data.json.")
    for start, reason in _LOOKALIKES.items():
        if start.match(file.opening[:4096].replace("\r\n", "\n").lstrip()):
            raise SociolectError(reason)


def _diagnose(file: File) -> SociolectError:
    """Why no format knows this file."""
    opening, suffix = file.opening.lstrip(), file.path.suffix.lower()
    if not opening:
        return _NotAChat("the file is empty. Export the chat again.")
    if re.match(r"(?:<[?!][^>]*>\s*)*<(?:!doctype html|html)", opening[:2000], re.IGNORECASE):
        if "<title>Exported Data</title>" in opening[:2000]:
            return _NotAChat("this page of Telegram's export has no messages. Import the whole folder.")
        return SociolectError("only Telegram's HTML can be read. Export the chat again as JSON.")
    if suffix in (".xls", ".xlsx"):
        return SociolectError(WORKBOOK)
    if "\0" in opening or (suffix == ".json" and file.encoding.lower().startswith("utf-16")):
        is_text = suffix in (".txt", ".csv", ".tsv", ".json")
        return SociolectError(NOT_UTF8) if is_text else _NotAChat(f"it is not UTF-8 text. {_supported()}")
    if suffix == ".json" and file.size == len(file.head) and "\n{" not in opening:
        list(records(file, "none"))  # fails if it is a chat that broke off before its first message
    if file.is_named_as_table:
        return SociolectError(
            f"no column holds message text (columns: {table.headings(file)})."
            " Head the columns “author” and “text”, or “prompt” and “response”."
        )
    return _NotAChat(f"no chat was recognised in it. {_supported()}")


def _supported() -> str:
    return f"These exports can be read: {', '.join(sorted({format_.name for format_ in FORMATS}))}."


def _natural(name: str) -> str:
    """Sorts `part 2` before `part 10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
