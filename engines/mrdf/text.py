"""Strings as the engine compares them. Nothing here knows a word, or a language."""

from collections.abc import Iterable, Iterator

from sociolect.engines.text.writing import plain

LONGEST = 160  # characters compared, which bounds the work on any one text
LONGEST_FRAGMENT = 32

Span = tuple[int, int]


def fold(text: str, most: int = LONGEST) -> str:
    """The plain text, between two spaces that mark its ends."""
    return f" {plain(text.strip()[: 2 * most])[:most].rstrip()} "


def grams(text: str, longest: int = 3) -> set[str]:
    return {text[at : at + size] for size in range(1, longest + 1) for at in range(len(text) - size + 1)}


class KnownStrings:
    """A set of fragments that can be looked for all at once."""

    def __init__(self, fragments: Iterable[str] = ()) -> None:
        self._prefixes: dict[str, bool] = {}  # True where the prefix is a whole fragment
        for fragment in fragments:
            self.add(fragment)

    def add(self, fragment: str) -> None:
        if len(fragment) <= LONGEST_FRAGMENT and fragment.strip() and not self._prefixes.get(fragment):
            for end in range(1, len(fragment)):
                self._prefixes.setdefault(fragment[:end], False)
            self._prefixes[fragment] = True

    def within(self, text: str) -> Iterator[Span]:
        for start in range(len(text)):
            for end in range(start + 1, len(text) + 1):
                whole = self._prefixes.get(text[start:end])
                if whole is None:
                    break
                if whole:
                    yield start, end


def cut(text: str, span: Span) -> list[Span]:
    """The two or three parts that a cut around the span leaves. Neighbours share the space between them."""
    start, end = span
    parts = [(0, start + (text[start] == " ")), span, (end - (text[end - 1] == " "), len(text))]
    return [(first, last) for first, last in parts if text[first:last].strip()]


def join(left: str, right: str) -> str:
    return left + right[1:] if left[-1] == right[0] == " " else left + right
