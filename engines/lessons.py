"""What an admin has taught on purpose, as opposed to what was learnt from chat."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Lessons:
    sentences: tuple[str, ...] = ()
