"""Who a message is addressed to, and its text without the address."""

import re
from collections.abc import Iterable

_LONGEST_NAME = 40
_MOST_ADDRESSEES = 10

# Discord writes <@123> or <@!123> for a person, <@&123> for a role and <#123> for a channel.
_MENTION = re.compile(r"<(?:@!?(?P<author>\d{1,20})|(?:@&|#)\d{1,20})>")
_BEFORE_PUNCTUATION = re.compile(rf"([^:,;>：，、\n]{{1,{_LONGEST_NAME}}})[:,;>：，、](?![/)(]|\d)")
# A stranger's handle, or WhatsApp's name between isolate marks or phone number; but not "@home" or "@5pm".
_HANDLE = re.compile(
    r"@(?:\u2068(?P<name>[^\u2069]{1,80})\u2069|[A-Za-z_][\w.]{4,}+|here\b|\d{7,}+)", re.ASCII
)
_AFTER_ADDRESS = re.compile(r"(?:\s*+[:,;：，、](?![)(]|[DPp3]\b))?\s*+")  # spares a smiley
_HONORIFIC = re.compile(r"(?:さん|ちゃん|くん|君|様|님|씨)$")
_CALL = re.compile(r"(\S{3})\S{0,20} ?[:,]")
_FIRST_NAME = re.compile(r"[^\W\d_]{2,}")
_LETTER_OF_SPACED_SCRIPT = re.compile(r"[^\W\u0e00-\u109f\u1780-\u17ff\u3000-\U0010ffff]")
_WORD = re.compile(r"[^\s.,:;!?()<>@'\"。、！？\u2068\u2069\ufeff]+")


class Roster:
    """The people in one chat and the names they go by. A shared name means whoever was added last."""

    def __init__(self, people: Iterable[tuple[str, str]] = ()) -> None:
        self._names: dict[str, str] = {}  # by author
        self._by_name: dict[str, str] = {}
        self._by_first_name: dict[str, str] = {}  # "ana" for "Ana García" and for "ana_92"
        self._by_start: dict[str, str] = {}  # for names cut short or mistyped
        for author, name in people:
            self.add(author, name)

    def add(self, author: str, name: str) -> None:
        self._names[author] = name
        name = name.casefold()
        self._by_name[name] = self._by_start[name[:3]] = author
        if first := _FIRST_NAME.search(name):
            self._by_first_name[first[0]] = author

    def strip_address(self, text: str) -> str:
        """The text without a leading "name:" or "@name", and without raw Discord mentions."""
        return self.split_address(text)[1]

    def split_address(self, text: str) -> tuple[str | None, str]:
        """Whom the text is plainly addressed to, if anyone, and what it says to them.

        A Discord mention gives its user id, whether or not that person is on the roster.
        """
        text = text.lstrip("\ufeff").strip()
        addressee = None
        for _ in range(_MOST_ADDRESSEES):
            address = self._leading_address(text)
            if address is None:
                break
            addressee = addressee or address[0]
            text = text[address[1] :]
            if gap := _AFTER_ADDRESS.match(text):
                text = text[gap.end() :]
        if mentions := list(_MENTION.finditer(text)):
            if mentions[-1].end() == len(text):
                addressee = addressee or mentions[-1]["author"]
            text = re.sub(" {2,}", " ", _MENTION.sub(self._spell_out, text)).strip()
        return addressee, text

    def named_in(self, text: str) -> set[str]:
        """Everyone whose name comes up. This is only a hint, as a name may also be a word."""
        words = _WORD.findall(text.casefold())
        named = [self._by_name[word] for word in self._by_name.keys() & words]
        # A first name alone is too often a word, except where one calls someone: first or last.
        called = [self._by_first_name.get(word) for word in words[:1] + words[-1:]]
        if not named and (head := _CALL.match(text)):
            called.append(self._by_start.get(head[1].casefold()))
        return set(filter(None, (*named, *called, *_MENTION.findall(text))))

    def _find(self, name: str) -> str | None:
        return self._by_name.get(name) or self._by_first_name.get(name)

    def _leading_address(self, text: str) -> tuple[str | None, int] | None:
        """The addressee, and where their name ends."""
        if mention := _MENTION.match(text):
            return mention["author"], mention.end()
        if text.startswith("@"):
            return self._leading_handle(text)
        if head := _BEFORE_PUNCTUATION.match(text):
            name = head[1].rstrip().casefold()
            if author := self._find(name) or self._find(_HONORIFIC.sub("", name)):
                return author, head.end() - 1
        return None

    def _leading_handle(self, text: str) -> tuple[str | None, int] | None:
        # Names hold spaces, and some scripts put none after them, so try the longest first.
        for end in range(min(len(text), _LONGEST_NAME + 1), 1, -1):
            if not _LETTER_OF_SPACED_SCRIPT.match(text, end) and (
                author := self._find(text[1:end].casefold())
            ):
                return author, end
        handle = _HANDLE.match(text)
        if handle is None:
            return None
        return self._find((handle["name"] or "").casefold()), handle.end()

    def _spell_out(self, mention: re.Match[str]) -> str:
        ends_message = mention.end() == len(mention.string)
        return "" if ends_message else self._names.get(mention["author"], "")
