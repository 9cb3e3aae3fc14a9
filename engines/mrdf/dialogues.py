"""Reads `dialogues.txt` and `knowledge.txt`. The format is described in docs/mrdf.md."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from itertools import pairwise, product

from sociolect.engines.errors import SociolectError
from sociolect.engines.lessons import Lesson, Tag

LONGEST_LINE = 2000  # what one Discord message holds
MOST_LINES = 20_000
_MOST_BYTES = 4_000_000
_MOST_PAIRINGS = 200  # wordings of one prompt, times its answers

_CONTEXT_CLEAR = "context clear"
_TAG = re.compile(r"[<\[＜［]([^<>\[\]＞］]{1,40})[>\]＞］]\s*[:：]?\s*")
_MARK = re.compile(r"([^:：\t]{1,12}?)(?:\s*[:：]|\t)\s*(.*)")
_PERSON = re.compile(r"u[1-9]")
_BOT, _OR = "u2", "or"


def read_corpus(folder: Traversable) -> tuple[Lesson, ...]:
    """The lessons in a folder that holds either file, or both."""
    if not folder.is_dir():
        raise SociolectError(
            f"{folder} is not a folder. Name the one that holds dialogues.txt and knowledge.txt."
        )
    files = {file.name.lower(): file for file in folder.iterdir() if file.is_file()}
    lessons: list[Lesson] = []
    if dialogues := files.get("dialogues.txt"):
        lessons += _dialogues(dialogues)
    if knowledge := files.get("knowledge.txt"):
        lessons += [Lesson((line,)) for _, line in _lines(knowledge) if not _is_comment(line)]
    if not lessons:
        raise SociolectError(f"{folder} has no dialogues.txt or knowledge.txt with anything in it.")
    return tuple(lessons)


def _lines(file: Traversable) -> list[tuple[int, str]]:
    """The lines that aren't blank, with their numbers."""
    try:
        with file.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise SociolectError(f"{file} can't be read: {error.strerror}.") from error
    rows = content.splitlines()
    if len(content) > _MOST_BYTES or sum(map(bool, rows)) > MOST_LINES:
        raise SociolectError(f"{file} is too big: keep it under {MOST_LINES:,} lines and 4 MB.")
    lines = []
    for number, row in enumerate(rows, start=1):
        line = row.decode("utf-8-sig", errors="replace").strip()
        if "\ufffd" in line or "\0" in line:
            raise _malformed(file, number, "this is not UTF-8 text. Save the file as UTF-8")
        if len(line) > LONGEST_LINE:
            raise _malformed(file, number, f"a line can hold {LONGEST_LINE:,} characters. Shorten it")
        if line:
            lines.append((number, re.sub(r"  +", " ", line)))
    return lines


def _is_comment(line: str) -> bool:
    return line == "#" or line.startswith("# ")  # "#general is for chat" is a sentence


def _malformed(file: Traversable, number: int, problem: str) -> SociolectError:
    return SociolectError(f"{file}, line {number}: {problem}.")


@dataclass
class _Exchange:
    number: int  # of its first line
    prompts: list[str] = field(default_factory=list)  # wordings of one prompt
    tag: Tag | None = None
    after: str = ""
    answers: list[list[str]] = field(default_factory=list)  # alternatives, each of one or more lines


def _dialogues(file: Traversable) -> Iterator[Lesson]:
    for exchange in _exchanges(file):
        # A dialogue may end on the user's line, but one that has nothing else is a slip.
        if not exchange.answers and not exchange.after:
            raise _malformed(file, exchange.number, "nothing answers this. Put a U2: line right below it")
        if len(exchange.prompts) * len(exchange.answers) > _MOST_PAIRINGS:
            raise _malformed(file, exchange.number, "this has too many or: lines. Make two dialogues of it")
        for prompt, replies in product(exchange.prompts or [""], exchange.answers):
            yield Lesson(tuple(replies), prompt, exchange.tag, exchange.after)


def _exchanges(file: Traversable) -> list[_Exchange]:
    exchanges: list[_Exchange] = []
    current: _Exchange | None = None
    for number, mark, text in _marked_lines(file):
        if mark == _CONTEXT_CLEAR:
            current = None
        elif mark == _OR:
            if current and current.answers:
                current.answers.append([text])
            elif current and current.prompts:
                current.prompts.append(text)
            else:
                raise _malformed(file, number, "or: gives an alternative, so it goes below a U1: or U2: line")
        elif mark == _BOT:
            if not current:
                exchanges.append(current := _Exchange(number))
            current.answers = current.answers or [[]]
            current.answers[-1].append(text)
        elif isinstance(mark, Tag):
            exchanges.append(current := _Exchange(number, tag=mark))
        elif current and current.prompts and not current.answers:  # the user carries on
            current.prompts[-1] += f" {text}"
        else:
            after = current.answers[-1][-1] if current and current.answers else ""
            exchanges.append(current := _Exchange(number, [text], after=after))
    return exchanges


def _marked_lines(file: Traversable) -> Iterator[tuple[int, str, str]]:
    """Each tag or spoken line, as its number, its mark and its text. A blank line clears the context."""
    lines = _lines(file)
    spacing = min((below - above for (above, _), (below, _) in pairwise(lines)), default=1)  # 2 if double
    previous, awaited = 0, False  # a stray blank line doesn't part a prompt from its reply
    for number, line in lines:
        apart, previous = number - previous > spacing, number
        spoken = _MARK.fullmatch(line)
        if apart and not (awaited and spoken and _plain(spoken[1]) == _BOT):
            yield number, _CONTEXT_CLEAR, ""
        if _is_comment(line):
            continue
        while tag := _TAG.match(line):
            mark, line = _tag(file, number, tag[1]), line[tag.end() :]
            awaited = mark != _CONTEXT_CLEAR
            yield number, mark, ""
        if line:
            mark, text = _spoken(file, number, line)
            awaited = awaited if mark == _OR else mark != _BOT
            yield number, mark, text


def _tag(file: Traversable, number: int, name: str) -> str:
    tags: list[str] = [*Tag, _CONTEXT_CLEAR]
    for tag in tags:
        if _plain(tag) == _plain(name):
            return tag
    raise _malformed(file, number, f"there is no tag <{name}>. Choose from <{'>, <'.join(tags)}>")


def _spoken(file: Traversable, number: int, line: str) -> tuple[str, str]:
    spoken = _MARK.fullmatch(line)
    mark = _plain(spoken[1]) if spoken else ""
    if not spoken or not (mark == _OR or _PERSON.fullmatch(mark)):
        raise _malformed(
            file, number, "start the line with U1: (the user), U2: (the bot), or # for a comment"
        )
    if not spoken[2]:
        raise _malformed(file, number, "there is nothing after the colon")
    return mark, spoken[2]


def _plain(mark: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", mark).lower())
