"""Reads the model-written chats that every profile is fitted on."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sociolect.engines.conversation import Style
from sociolect.engines.engine import Recalled
from sociolect.engines.text.prompt import Line, Request

FOLDER = Path(__file__).parents[1] / "profiles" / "chats"

_GRADES = {"+ ": 1.5, "~ ": 1.0, "- ": 0.0}


@dataclass(frozen=True, slots=True)
class Entry:
    """A line of a group chat, with the notes that the bot was shown just before it."""

    line: Line
    notes: Sequence[str] = ()
    drafts: dict[str, float] = field(default_factory=dict)  # the engine's own for this line, with grades


@dataclass(frozen=True, slots=True)
class Exchange:
    """A few turns, and an answer in each starter style."""

    lines: tuple[Line, ...]
    replies: dict[str, str]


def group_chats(*names: str) -> Iterator[list[Entry]]:
    """From each `NAME.txt`, with a blank line between chats, whose lines are:

    Ana: text             a member         * Moss: text             the bot
    Bo > Ana: text        a reply to Ana   ? Cy: text               recalled for the next line
    = text                the voice        ? Ana: what => Cy: text  the same, with what it answered
    + text, ~ text, - text                 a good, a flat or an unsuitable draft of the bot's next line
    """
    for name in names:
        for chat in (FOLDER / f"{name}.txt").read_text(encoding="utf-8").strip().split("\n\n"):
            yield list(_entries(chat.strip().splitlines()))


def exchanges() -> Iterator[Exchange]:
    for path in sorted(FOLDER.glob("styles-*.jsonl")):
        for replies in map(json.loads, path.read_bytes().splitlines()):
            yield Exchange(_alternating(replies.pop("context")), replies)


def _alternating(texts: Sequence[str]) -> tuple[Line, ...]:
    """Turns of which the last is the other person's."""
    return tuple(Line((len(texts) - at) % 2 == 0, text) for at, text in enumerate(texts))


def _entries(rows: Sequence[str]) -> Iterator[Entry]:
    bot = next(row[2:].partition(":")[0] for row in rows if row.startswith("* "))
    blank = shown = Request((), Style(name=bot), 0)
    lines: list[Line] = []
    drafts: dict[str, float] = {}
    for row in rows:
        if row.startswith("= "):
            shown = replace(shown, description=row[2:])
        elif row[:2] in _GRADES:
            drafts[row[2:]] = _GRADES[row[:2]]
        elif row.startswith("? "):
            said = None
            for part in row[2:].split(" => "):
                name, text = part.split(": ", 1)
                said = Recalled(0, name, text, own=name.casefold() == bot.casefold(), answers=said)
            shown = replace(shown, recalled=(*shown.recalled, *filter(None, [said])))
        else:
            names, text = row.removeprefix("* ").split(": ", 1)
            name, _, whom = names.partition(" > ")
            to = next((line for line in reversed(lines) if line.name == whom), None)
            lines.append(Line(row.startswith("* "), text, name, None if [to] == lines[-1:] else to))
            yield Entry(lines[-1], shown.notes, drafts)
            shown, drafts = blank, {}
