"""The engine's side of a room: it hears the queue's turns in order, and gets time to answer them."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from sociolect.bot.chat import outgoing
from sociolect.bot.chat.outgoing import Outbox, OutgoingFilter
from sociolect.bot.chat.scheduler import Limits, Metrics, Priority, Scheduler
from sociolect.bot.chat.turns import Names, PendingTurn, State, TurnQueue
from sociolect.bot.guard import Guard
from sociolect.bot.models import Models
from sociolect.bot.settings import Settings
from sociolect.bot.store.database import Database
from sociolect.bot.store.log import BatchedLog
from sociolect.engines import Conversation, Cue, CueKind, Event, Model, Output, Turn
from sociolect.engines.logs import get_logger, logging_failure

logger = get_logger(__name__)

HUNG_SECONDS = 120.0  # an engine that yields nothing for this long has hung

_SLOW_LOAD_SECONDS = 15.0
_GUARD_SLOTS = 2

ReadContext = Callable[[], Awaitable[list[Turn]]]


@dataclass(slots=True)
class Services:
    """What every room shares."""

    settings: Settings
    db: Database
    models: Models
    guard: Guard
    filter: OutgoingFilter
    log: BatchedLog
    limits: Limits
    metrics: Metrics = field(default_factory=Metrics)
    schedulers: dict[str | None, Scheduler] = field(default_factory=dict)
    servers: set[str] = field(default_factory=set)  # those with talk lately

    def scheduler(self, engine: str | None) -> Scheduler:
        """An engine's, or the guard's."""
        if engine not in self.schedulers:
            slots = self.models.engine(engine).at_once if engine else _GUARD_SLOTS
            peers = self.schedulers.values() if engine else ()
            self.schedulers[engine] = Scheduler(slots, self._is_shared, peers)
        return self.schedulers[engine]

    def _is_shared(self) -> bool:
        return len(self.servers) > 1 or self.models.loaded > 1


class Responder:
    """Keeps one `Conversation` in step with a queue of turns."""

    def __init__(self, services: Services, outbox: Outbox, turns: TurnQueue, names: Names) -> None:
        self.latest: PendingTurn | None = None  # the last that the engine was asked to answer
        self._services = services
        self._outbox = outbox
        self._turns = turns
        self._names = names
        self._engine = ""
        self._model: Model | None = None  # None once the conversation holds what it shouldn't
        self._conversation: Conversation | None = None
        self._streaming = False

    def hear(self, heard: Turn | Event) -> None:
        if self._conversation:
            channel = self._outbox.place.channel
            with logging_failure(logger, f"The engine could not hear a turn in channel {channel}"):
                self._conversation.hear(heard)

    def catch_up(self) -> bool:
        """Let the engine hear what is ready, in order. False if a turn must wait for `outputs`."""
        for turn in self._turns.released():
            if turn.state is not State.READY:
                continue
            if turn.is_withdrawn or not turn.is_owed:
                self._turns.remove(turn)
                if turn.messages and not turn.private:
                    self.hear(self._names.turn(self._outbox.outlet, turn.messages, turn.points_to))
            elif self._streaming and self._model:
                self._ask(turn)
            else:
                return False
        return True

    async def outputs(self, engine: str, read_context: ReadContext) -> AsyncGenerator[Output, None]:
        """One stream of replies and cues, to its end."""
        model = await self._load(engine)
        self._engine = engine
        async with aclosing(self._respond(model, read_context)) as stream:
            while (output := await self._next(stream)) is not None:
                yield output

    def give_up(self, *, stale: bool) -> list[PendingTurn]:
        """Abandon the oldest turn and any other that is stale, and return those that someone awaited."""
        if not stale:
            self._excuse_wait()
        lost = []
        for position, turn in enumerate(self._turns.answerable()):
            if position == 0 or turn.event or (stale and self._patience(turn) <= 0):
                if turn.is_awaited:
                    lost.append(turn)
                self._turns.remove(turn)
        self.close()  # an engine can't be told to drop one turn, so the others are put to a new conversation
        return lost

    def invalidate(self) -> None:
        """Let the running stream end, and begin the next with a new conversation."""
        self._model = None

    def close(self) -> None:
        self._model = self._conversation = None

    async def _load(self, engine: str) -> Model:
        models, server = self._services.models, self._outbox.place.server
        with suppress(TimeoutError):
            typing = self._outbox.typing(self._is_awaited() and not models.is_loaded(server, engine))
            async with typing, asyncio.timeout(_SLOW_LOAD_SECONDS):
                return await models.get(server, engine)
        if self._is_awaited():
            await self._outbox.notify(outgoing.LOADING, self._turns.owed()[-1].message_id)
        model = await models.get(server, engine)
        self._excuse_wait()
        return model

    async def _next(self, stream: AsyncIterator[Output]) -> Output | None:
        """The engine is held only for this, so a channel that is slow to post holds up no other."""
        answerable = self._turns.answerable()
        # Turns that this stream hasn't heard must wait for the next.
        waiting = self._turns.owed(State.HEARD) if self._streaming else answerable
        turn = waiting[0] if waiting else None
        if turn is None or turn.state is State.BEGUN:
            priority, patience = Priority.BEGUN, None
        else:
            priority = Priority.ASKED if self._is_awaited() else Priority.UNASKED
            patience = self._patience(turn)
        scheduler = self._services.scheduler(self._engine)
        slot = scheduler.slot(self._outbox.place, priority, patience, backlogged=len(answerable) > 1)
        async with self._outbox.typing(self._is_awaited()), slot, asyncio.timeout(HUNG_SECONDS):
            output = await anext(stream, None)
        if turn and turn.state is State.HEARD:
            turn.state = State.BEGUN
        return output

    async def _respond(self, model: Model, read_context: ReadContext) -> AsyncGenerator[Output, None]:
        """The context is read only once a turn has reached the engine, as under overload most never do."""
        if self._conversation is None or model is not self._model:
            self._conversation = None
            self._open(model, await read_context())
        assert self._conversation
        self._streaming = True
        try:
            self.catch_up()
            asked = self._turns.owed(State.HEARD)
            async with aclosing(self._conversation.respond()) as stream:
                async for output in stream:
                    if isinstance(output, Cue) and output.kind is CueKind.DONE:
                        break
                    yield output
        finally:
            self._streaming = False
        # The engine chose not to answer these. One heard since may have come too late, and gets another go.
        for turn in asked:
            self._turns.remove(turn)

    def _open(self, model: Model, context: list[Turn]) -> None:
        self._model, self._conversation = model, model.converse(self._outbox.place.conversation)
        for earlier in context:
            self.hear(earlier)
        for turn in self._turns.owed(State.HEARD):
            turn.state = State.READY

    def _ask(self, turn: PendingTurn) -> None:
        turn.state, self.latest = State.HEARD, turn
        if turn.event:
            self.hear(turn.event)
            return
        if not self._services.models.engine(self._engine).styled:
            turn.voice = None
        outlet = self._outbox.outlet
        style = replace(turn.style, name=turn.voice.name if turn.voice else outlet.name)
        heard = self._names.turn(outlet, turn.messages, turn.points_to)
        self.hear(replace(heard, id=turn.id, answer_in=style))
        if turn.private:
            self.invalidate()  # so that it is no context for anyone else's turn

    def _is_awaited(self) -> bool:
        return any(turn.is_awaited for turn in self._turns.answerable())

    def _patience(self, turn: PendingTurn) -> float:
        return self._services.settings.chat.max_wait_seconds + turn.excused - turn.waited

    def _excuse_wait(self) -> None:
        """It was for a slow load or a hang, and says nothing of how busy the engine is."""
        for turn in self._turns.owed():
            turn.excused = turn.waited
