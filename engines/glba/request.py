"""What a channel asks of the worker. It needs no torch, so the event loop can build it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sociolect.engines.conversation import Style
from sociolect.engines.glba.backbones.formats import Line

_MOST_TURNS = 8
_MOST_CHARACTERS = 900
_LONGEST_TURN = 300  # about as much of one turn as is read
_FEWEST_TURNS = 3


@dataclass(frozen=True, slots=True)
class Request:
    lines: tuple[Line, ...]  # the last is what is being answered
    style: Style
    seed: int
    recent: tuple[str, ...] = ()  # the bot's own last posts here, oldest first
    repeatable: bool = True  # the reply may not depend on how busy the engine is


def trimmed(lines: Sequence[Line]) -> tuple[Line, ...]:
    """The turns worth reading.

    Old turns go several at a time, since dropping even one means reading all the others afresh.
    """

    def within(share: float) -> bool:
        characters = sum(min(len(line.text), _LONGEST_TURN) for line in lines)
        return len(lines) <= share * _MOST_TURNS and characters <= share * _MOST_CHARACTERS

    if not within(1):
        while len(lines) > _FEWEST_TURNS and not within(2 / 3):
            lines = lines[1:]
    return tuple(lines)
