"""What an import found and did."""

from dataclasses import dataclass

from sociolect.bot.imports.formats.format import Dropped
from sociolect.bot.imports.grouping import Grouping


@dataclass(frozen=True, slots=True)
class Found:
    """The messages in the files, new or not, less those that were left out."""

    people: list[tuple[str, int]]  # with their number of messages, most first
    chats: int
    first_day: str | None
    last_day: str | None
    from_discord: int

    @property
    def messages(self) -> int:
        return sum(count for _, count in self.people)


@dataclass(frozen=True, slots=True)
class Summary:
    key: int | None  # None if nothing was new
    added: int
    formats: str
    found: Found
    dropped: dict[Dropped, int]
    grouping: Grouping
    faults: list[str]  # one for each file that was skipped
    notes: list[str]
