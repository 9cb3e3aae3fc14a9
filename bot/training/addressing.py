"""Who a message is addressed to."""

import re
from collections.abc import Iterable

_ADDRESS = re.compile(r"@?([^:,]{1,40})[:,]\s*")


class Roster:
    """The names by which the people in one chat are known."""

    def __init__(self, people: Iterable[tuple[str, str]] = ()) -> None:
        self._authors = {name.casefold(): author for author, name in people}

    def add(self, author: str, name: str) -> None:
        self._authors[name.casefold()] = author

    def strip_address(self, text: str) -> str:
        """The text without a leading "name:" or "@name"."""
        match = _ADDRESS.match(text)
        return text[match.end() :] if match and match[1].casefold() in self._authors else text
