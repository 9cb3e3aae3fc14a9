"""Turn-taking: which messages get an answer, the queue where a turn waits, and how an engine hears it."""

import asyncio
import random
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto

from sociolect.bot.chat.ports import Addressee, Outlet
from sociolect.bot.message import Message
from sociolect.bot.store.groups import Persona
from sociolect.bot.transcripts.cleaning import is_command
from sociolect.engines import Event, Style, Turn

_MAX_MESSAGES = 8  # in one turn, so that someone who never pauses still gets an answer
_TYPING_SECONDS = 5.0
_MOST_TURNS = 64
_MOST_NAMES = 100
_MENTION = re.compile(r"<(?P<kind>@[!&]?|#)(?P<id>\d{1,20})>(?P<after>[,:]? ?)")
_UNKNOWN = {"#": "a channel", "@&": "a role"}


class Call(Enum):
    """Why a message gets an answer."""

    ASKED = auto()
    CHIMING_IN = auto()  # nobody is waiting, so there is no filler or apology


class Attention:
    """Whom the bot is talking with in one conversation."""

    def __init__(self, follow_up_seconds: float) -> None:
        self.voice: str | None = None  # the one whose post the partner replied to, which goes on answering
        self._follow_up_seconds = follow_up_seconds
        self._partner: str | None = None
        self._until = 0.0
        self._others_spoke = False

    def consider(
        self, message: Message, addressee: Addressee, voice: str | None, chime_in: float
    ) -> Call | None:
        from_partner = message.author == self._partner and (message.instant or 0) < self._until
        if addressee is Addressee.BOT:
            self._partner, self.voice, self._others_spoke = message.author, voice, False
            self.keep_listening(message)
            return Call.ASKED
        if not from_partner:
            self._others_spoke = True
        elif addressee is Addressee.SOMEONE_ELSE or self._others_spoke:
            # They may be answering the others by now. One more reply at most, or the bot would never leave.
            self._partner = None
        if addressee is Addressee.SOMEONE_ELSE or not message.text.strip() or is_command(message.text):
            return None
        if from_partner:
            return Call.ASKED
        return Call.CHIMING_IN if random.random() < chime_in else None

    def keep_listening(self, after: Message) -> None:
        self._until = (after.instant or 0) + self._follow_up_seconds


class State(IntEnum):
    TYPING = auto()  # its author may send more
    SCREENING = auto()
    READY = auto()
    HEARD = auto()
    BEGUN = auto()  # the engine has worked on it, so it can no longer go stale
    DONE = auto()


@dataclass(slots=True, eq=False)
class PendingTurn:
    """One thought, which people often send as several messages; or an event that the bot may remark on."""

    id: str
    author: str = ""
    messages: list[Message] = field(default_factory=list)
    event: Event | None = None
    call: Call | None = None  # None is only context
    state: State = State.TYPING
    points_to: Message | None = None
    style: Style = field(default_factory=Style)
    summoned: bool = False  # its group was asked for by name or by a reply, and is no mere preference
    voice: Persona | None = None  # whose name the answer is posted under, if not the bot's
    question: str = ""  # of `/ask`, which nobody else has seen
    private: bool = False  # its author has opted out
    refusal: str | None = None  # the notice that answers it, unless the guard does
    screened: Sequence[Turn] = ()  # it and what came before, for judging the answer
    timer: asyncio.TimerHandle | None = None
    extended: bool = False
    since: float = field(default_factory=lambda: time.monotonic())
    excused: float = 0.0  # seconds of its wait that don't make it stale
    posts: int = 0

    @property
    def is_owed(self) -> bool:
        return self.call is not None and self.refusal is None and self.state < State.DONE

    @property
    def is_awaited(self) -> bool:
        return self.is_owed and self.call is Call.ASKED and bool(self.messages)

    @property
    def is_withdrawn(self) -> bool:
        return not (self.messages or self.event)

    @property
    def waited(self) -> float:
        return time.monotonic() - self.since

    @property
    def message_id(self) -> str | None:
        """What an answer may point to."""
        return self.messages[-1].id if self.messages and not self.question else None

    def edit(self, message: Message) -> bool:
        """Whether the message is one of its own."""
        self.messages = [message if held.id == message.id else held for held in self.messages]
        if self.points_to and self.points_to.id == message.id:
            self.points_to = None
        return message in self.messages

    def delete(self, ids: Collection[str]) -> None:
        self.messages = [message for message in self.messages if message.id not in ids]
        if self.points_to and self.points_to.id in ids:
            self.points_to = None


class TurnQueue:
    """The one place where a conversation's turns wait, in the order they began, until they are done."""

    def __init__(self, pause: float, ended: Callable[[PendingTurn], None]) -> None:
        self._turns: list[PendingTurn] = []
        self._pause = pause
        self._ended = ended

    def __iter__(self) -> Iterator[PendingTurn]:
        return iter(tuple(self._turns))

    def owed(self, at_least: State = State.TYPING) -> list[PendingTurn]:
        return [turn for turn in self._turns if turn.is_owed and turn.state >= at_least]

    def released(self) -> Iterator[PendingTurn]:
        """Those that no unfinished turn stands in front of."""
        for turn in self:
            if turn.state < State.READY:
                return
            yield turn

    def answerable(self) -> list[PendingTurn]:
        return [turn for turn in self.released() if turn.is_owed]

    def open_turn(self, author: str) -> PendingTurn | None:
        typing = (turn for turn in self._turns if turn.state is State.TYPING)
        return next((turn for turn in typing if turn.author == author), None)

    def add(self, turn: PendingTurn) -> None:
        """Past a limit, the oldest turn that is owed nothing makes way. It is in the log."""
        if len(self._turns) >= _MOST_TURNS:
            spare = [each for each in self._turns if not each.is_owed]
            if oldest := min(spare, key=lambda each: each.call is not None, default=None):
                self.remove(oldest)
        self._turns.append(turn)

    def extend(self, turn: PendingTurn, message: Message) -> None:
        turn.messages.append(message)
        turn.extended = False
        self._end_in(turn, self._pause if len(turn.messages) < _MAX_MESSAGES else 0)

    def expect_more(self, author: str) -> None:
        """They have started typing again."""
        if (turn := self.open_turn(author)) and turn.call and not turn.extended:
            turn.extended = True
            self._end_in(turn, max(self._pause, _TYPING_SECONDS))

    def end(self, author: str) -> None:
        if turn := self.open_turn(author):
            self._end_in(turn, 0)

    def remove(self, turn: PendingTurn) -> None:
        if turn.timer:
            turn.timer.cancel()
        if turn in self._turns:
            self._turns.remove(turn)
        turn.state = State.DONE

    def clear(self) -> None:
        for turn in self:
            self.remove(turn)

    def _end_in(self, turn: PendingTurn, seconds: float) -> None:
        if turn.timer:
            turn.timer.cancel()
        if seconds:
            turn.timer = asyncio.get_running_loop().call_later(seconds, self._end_in, turn, 0)
        else:
            turn.timer, turn.since = None, time.monotonic()
            self._ended(turn)


class Names:
    """Turns messages into what an engine hears, with names in place of Discord's mention codes."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, str] = OrderedDict()

    def learn(self, names: Mapping[str, str]) -> None:
        for id, name in names.items():
            self._known[id] = name
            self._known.move_to_end(id)
        while len(self._known) > _MOST_NAMES:
            self._known.popitem(last=False)

    def clear(self) -> None:
        self._known.clear()

    def unknown(self, messages: Iterable[Message]) -> set[str]:
        mentioned = {found["id"] for message in messages for found in _MENTION.finditer(message.text)}
        return mentioned - self._known.keys()

    def turn(self, outlet: Outlet, messages: Sequence[Message], points_to: Message | None = None) -> Turn:
        """The messages are one speaker's, and get a line each."""
        text = "\n".join(filter(None, (self.spell(outlet, message.text) for message in messages)))
        first = messages[0]
        reply_to = self.turn(outlet, [points_to]) if points_to else None
        return Turn(first.author, text, bool(first.own), name=first.author_name, reply_to=reply_to)

    def turns(self, outlet: Outlet, messages: Iterable[Message], said: Mapping[str, Message]) -> list[Turn]:
        """A turn for each message. `said` holds those that they point to."""
        turns = (
            self.turn(outlet, [each], None if each.own else said.get(each.reply_to or ""))
            for each in messages
        )
        return [turn for turn in turns if turn.text]

    def spell(self, outlet: Outlet, text: str) -> str:
        text = text.strip()

        def name(found: re.Match[str]) -> str:
            id = found["id"]
            if outlet.is_me(id):  # at either end, it only says whom the message is for
                return "" if found.start() == 0 or found.end() == len(text) else outlet.name + found["after"]
            known = outlet.name_of(id) or self._known.get(id)
            return (known or _UNKNOWN.get(found["kind"], "someone")) + found["after"]

        return _MENTION.sub(name, text).strip()
