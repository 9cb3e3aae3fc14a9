"""One channel or thread, and its conversation with an engine."""

import asyncio
import logging
from collections import deque
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass

from sociolect.bot.chat.attention import Attention
from sociolect.bot.chat.bursts import Burst, Bursts, as_turns, spoken
from sociolect.bot.chat.outgoing import OutgoingFilter
from sociolect.bot.chat.ports import Outlet, Place
from sociolect.bot.chat.speech import Speech
from sociolect.bot.message import Message
from sociolect.bot.models import Models
from sociolect.bot.settings import ChatSettings
from sociolect.bot.store import channels, log, people
from sociolect.bot.store.database import Database
from sociolect.engines import Conversation, Event, Model, Output, Reply, SociolectError, Turn

logger = logging.getLogger(__name__)

WAVE = "👋"  # the answer to a mention with nothing in it, in any language
FAILURE = "Sorry, I can't answer just now. Whoever runs me will find the reason in my log."
_CONTEXT_MESSAGES = 12
_CONTEXT_SECONDS = 2 * 3600


@dataclass(frozen=True, slots=True)
class Services:
    db: Database
    models: Models
    outgoing: OutgoingFilter
    settings: ChatSettings


class Room:
    """It has a task only while it speaks, and each room has its own, so none waits on another's posts."""

    def __init__(self, place: Place, outlet: Outlet, services: Services) -> None:
        self.place = place
        self.outlet = outlet
        self.intake = asyncio.Lock()  # first come, first served, which keeps events in order
        self.seen: deque[str] = deque(maxlen=200)  # catches redeliveries of what is not logged
        self.attention = Attention(services.settings.follow_up_seconds)
        self.bursts = Bursts(services.settings.burst_seconds, self._hear_burst)
        self.last_reply: Reply | None = None
        self.last_active = 0.0
        self.last_prompted = 0.0  # when it last gave a hint or a greeting
        self.silence_noticed = True
        self.early_edits: deque[Message] = deque(maxlen=20)  # of messages that have not arrived yet
        self.speaking: asyncio.Task[None] | None = None
        self._services = services
        self._speech: Speech | None = None
        self._model: Model | None = None
        self._conversation: Conversation | None = None
        self._unheard: list[Burst | Event] | None = None  # a list while the conversation is being opened

    async def post(self, text: str, reply_to: str | None = None) -> Message | None:
        text = await self._services.outgoing.apply(self.place.server, text)
        return await self.outlet.post(text, reply_to) if text else None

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

    def rest(self) -> None:
        """Let go of the model, unless it is in use."""
        if self._speech is None:
            self._model = self._conversation = None

    async def hush(self) -> None:
        """Abandon whatever is unanswered."""
        self.bursts.clear()
        self.attention = Attention(self._services.settings.follow_up_seconds)
        if speaking := self.speaking:
            speaking.cancel()
            self.speaking = self._speech = self._unheard = None
            await asyncio.wait([speaking])
        self.rest()

    def clear_context(self) -> None:
        self._hear(Event.CONTEXT_CLEAR)

    def _hear_burst(self, burst: Burst) -> None:
        if not burst.messages:
            return
        if self._speech and self._speech.overloaded:
            burst.call = None
        if burst.call:
            (self._speech or self._begin_speech()).owe(burst)
        self._hear(burst)

    def _hear(self, heard: Burst | Event) -> None:
        if self._unheard is not None:
            self._unheard.append(heard)
        elif self._conversation:
            self._conversation.hear(heard.turn() if isinstance(heard, Burst) else heard)

    def _begin_speech(self) -> Speech:
        self._unheard = []
        self._speech = Speech(self.outlet, self._say, self._services.settings.typing_speed)
        self.speaking = asyncio.create_task(self._speak(self._speech), name="sociolect: speaking")
        return self._speech

    async def _speak(self, speech: Speech) -> None:
        try:
            channel = await channels.get(self._services.db, self.place.server, self.place.channel)
            if channel.engine:
                conversation = await self._open(channel.engine, speech)
                await speech.deliver(conversation, channel.cues, self._interrupted)
        except Exception as error:
            # An engine's failure costs this reply; the next turn starts a new conversation.
            if isinstance(error, SociolectError):
                logger.error("%s", error)
            else:
                logger.exception("The engine failed in channel %s", self.place.conversation)
            self._model = self._conversation = self._speech = self._unheard = None
            if speech.awaited:
                await self.post(FAILURE)
        finally:
            if self.speaking is asyncio.current_task():
                self.speaking = self._speech = self._unheard = None

    async def _open(self, engine: str, speech: Speech) -> Conversation:
        models, server = self._services.models, self.place.server
        loading = speech.awaited and not models.is_loaded(server, engine)
        async with self.outlet.typing() if loading else nullcontext():
            model = await models.get(server, engine)
        if self._conversation is None or model is not self._model:
            self._model, self._conversation = model, model.converse(self.place.conversation)
            for turn in await self._earlier_turns():
                self._conversation.hear(turn)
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

    def _interrupted(self) -> bool:
        return any(burst.call for burst in self.bursts.held)

    async def _say(self, output: Output, burst: Burst | None) -> None:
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
        if self._conversation:
            self._conversation.hear(Turn(posted.author, spoken([posted]), own=True))
        db, server = self._services.db, self.place.server
        if not (burst and (await people.member(db, server, burst.author)).opted_out):  # it may echo them
            await log.add(db, server, posted)
