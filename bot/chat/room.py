"""One channel or thread, and its conversation with an engine."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress

from sociolect.bot.chat import notices
from sociolect.bot.chat.attention import Attention
from sociolect.bot.chat.bursts import Burst, Bursts, as_turns, spoken
from sociolect.bot.chat.line import Stale
from sociolect.bot.chat.ports import Outlet, Place
from sociolect.bot.chat.services import Services
from sociolect.bot.chat.speech import Speech
from sociolect.bot.message import Message
from sociolect.bot.store import channels, log, people
from sociolect.engines import Conversation, Event, Model, Output, Reply, Turn
from sociolect.engines.logs import get_logger, log_failure, logging_failure

logger = get_logger(__name__)

_CONTEXT_MESSAGES = 12
_CONTEXT_SECONDS = 2 * 3600
_SLOW_LOAD_SECONDS = 15.0


class Room:
    """It has a task only while it speaks, and each room has its own, so none waits on another's posts."""

    def __init__(self, place: Place, outlet: Outlet, services: Services) -> None:
        self.place = place
        self.outlet = outlet
        self.intake = asyncio.Lock()  # first come, first served, which keeps events in order
        self.seen: deque[str] = deque(maxlen=50)  # catches redeliveries of what is not logged
        self.attention = Attention(services.settings.chat.follow_up_seconds)
        self.bursts = Bursts(services.settings.chat.burst_seconds, self._hear_burst)
        self.last_reply: Reply | None = None
        self.last_active = 0.0
        self.silence_noticed = True
        self.early_edits: deque[tuple[float, Message]] = deque(maxlen=20)  # of messages yet to arrive
        self.speaking: asyncio.Task[None] | None = None
        self._services = services
        self._speech: Speech | None = None
        self._model: Model | None = None
        self._conversation: Conversation | None = None
        self._unheard: list[Burst | Event] | None = None  # a list while the conversation is being opened

    @property
    def waiting(self) -> int:
        """How many turns are yet to be answered."""
        held = sum(burst.call is not None for burst in self.bursts.held)
        return held + len(self._speech.unanswered() if self._speech else ())

    async def post(self, text: str, reply_to: str | None = None) -> Message | None:
        text = await self._services.outgoing.apply(self.place.server, text)
        return await self.outlet.post(text, reply_to) if text else None

    async def notify(self, notice: str, reply_to: str, *, once_a_minute_for: str | None = None) -> None:
        subject = (notice, self.place.server, once_a_minute_for) if once_a_minute_for else ()
        if self._services.limits.may_notify(*subject):
            await self.post(notice, reply_to)

    async def say(self, output: Output, burst: Burst | None) -> None:
        if not isinstance(output, Reply):
            await self.post(output.text)
            return
        # Quote the turn only where the talk has moved past it.
        asked = burst.messages[-1].id if burst else None
        posted = await self.post(output.text, asked if self.seen and asked != self.seen[-1] else None)
        if posted is None:
            return
        self.last_reply = output
        self.attention.keep_listening(posted)
        self._tell_engine(Turn(posted.author, spoken([posted]), own=True))
        db, server = self._services.db, self.place.server
        if not (burst and (await people.member(db, server, burst.author)).opted_out):  # it may echo them
            with logging_failure(logger, "A post could not be logged"):
                await self._services.journal.add(server, posted)

    def is_interrupted(self) -> bool:
        return any(burst.call for burst in self.bursts.held)

    def speak_first(self, event: Event) -> None:
        if self._speech is None:
            self._begin_speech().owe(None)
            self._hear(event)

    def edited(self, message: Message) -> None:
        for burst in self.bursts.held:
            burst.messages = [message if held.id == message.id else held for held in burst.messages]
        self._model = None  # so the next conversation is read from the log again

    def deleted(self, ids: Collection[str]) -> None:
        for burst in self.bursts.held:
            burst.drop(ids)
        if self._speech:
            self._speech.withdraw(ids)
        self._model = self.last_reply = None

    def clear_context(self) -> None:
        self._hear(Event.CONTEXT_CLEAR)

    def rest(self) -> None:
        """Let go of the model, unless it is in use."""
        if self._speech is None:
            self._model = self._conversation = None

    async def hush(self) -> None:
        """Abandon whatever is unanswered."""
        self.bursts.clear()
        self.attention = Attention(self._services.settings.chat.follow_up_seconds)
        self.silence_noticed = True
        if speaking := self.speaking:
            speaking.cancel()
            self.speaking = self._speech = self._unheard = self._model = self._conversation = None
            await asyncio.wait([speaking])
        self.rest()

    def _hear_burst(self, burst: Burst) -> None:
        if burst.messages:
            if burst.call:
                (self._speech or self._begin_speech()).owe(burst)
            self._hear(burst)

    def _hear(self, heard: Burst | Event) -> None:
        if self._unheard is not None:
            self._unheard.append(heard)
        else:
            self._tell_engine(heard.turn() if isinstance(heard, Burst) else heard)

    def _tell_engine(self, heard: Turn | Event) -> None:
        if self._conversation:
            with logging_failure(logger, f"The engine could not hear a turn in channel {self.place.channel}"):
                self._conversation.hear(heard)

    def _begin_speech(self) -> Speech:
        self._unheard = []
        self._speech = Speech(self, self._services)
        self.speaking = asyncio.create_task(self._speak(self._speech), name="sociolect: speaking")
        return self._speech

    async def _speak(self, speech: Speech) -> None:
        try:
            with logging_failure(logger, f"Could not speak in channel {self.place.conversation}"):
                channel = await channels.get(self._services.db, self.place.server, self.place.channel)
                while channel.engine and speech.pending:
                    await self._attempt(speech, channel.engine, channel.cues)
        finally:
            if self.speaking is asyncio.current_task():
                self.speaking = self._speech = self._unheard = None

    async def _attempt(self, speech: Speech, engine: str, cues: bool) -> None:
        try:
            model = await self._load(engine, speech)
            await speech.deliver(lambda: self._respond(model), self._services.line(engine), cues)
        except Stale:
            for burst in self._start_over(speech, stale=True):
                await self.notify(notices.BUSY, burst.id, once_a_minute_for=self.place.conversation)
        except Exception as error:
            log_failure(logger, f"The engine failed in channel {self.place.conversation}", error)
            speech.excuse_wait()
            for burst in self._start_over(speech, stale=False):
                await self.notify(notices.FAILURE, burst.id)

    def _start_over(self, speech: Speech, *, stale: bool) -> list[Burst]:
        """An engine can't be told to drop one turn, so the others are put to a new conversation."""
        lost = speech.give_up(stale=stale)
        self._model = self._conversation = None
        self._unheard = [*speech.unanswered()]
        return lost

    async def _load(self, engine: str, speech: Speech) -> Model:
        models, server = self._services.models, self.place.server
        typing = self._services.typing(self.outlet, speech.awaited and not models.is_loaded(server, engine))
        with suppress(TimeoutError):
            async with typing, asyncio.timeout(_SLOW_LOAD_SECONDS):
                return await models.get(server, engine)
        if speech.awaited:
            await self.notify(notices.LOADING, speech.unanswered()[-1].id)
        model = await models.get(server, engine)
        speech.excuse_wait()
        return model

    async def _respond(self, model: Model) -> AsyncGenerator[Output, None]:
        """The context is read only once the turn has reached the engine, as under overload most never do."""
        if self._conversation is None or self._unheard is not None:
            self._conversation = await self._open(model)
        async with aclosing(self._conversation.respond()) as stream:
            async for output in stream:
                yield output

    async def _open(self, model: Model) -> Conversation:
        if self._conversation is None or model is not self._model:
            self._model, self._conversation = model, model.converse(self.place.conversation)
            for turn in await self._earlier_turns():
                self._tell_engine(turn)
        unheard, self._unheard = self._unheard or [], None
        for heard in unheard:
            self._hear(heard)
        return self._conversation

    async def _earlier_turns(self) -> list[Turn]:
        since = self.last_active - _CONTEXT_SECONDS
        async with self.intake:  # or a message could be in the log and not yet in a burst, and be heard twice
            recent = await log.recent(
                self._services.db, self.place.server, self.place.conversation, since, _CONTEXT_MESSAGES
            )
        bursts = [heard for heard in (*(self._unheard or ()), *self.bursts.held) if isinstance(heard, Burst)]
        coming = {message.id for burst in bursts for message in burst.messages}
        return as_turns(message for message in recent if message.id not in coming)
