"""One channel or thread: its turns go through the guard to the engine, and the answers come back."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sociolect.bot.chat import outgoing
from sociolect.bot.chat.outgoing import OutgoingFilter
from sociolect.bot.chat.ports import Outlet, Place, Post
from sociolect.bot.chat.scheduler import Limits, Metrics, Priority, Scheduler, Stale
from sociolect.bot.chat.turns import Attention, Call, Names, PendingTurn, State, TurnQueue
from sociolect.bot.guard import Guard, Verdict
from sociolect.bot.message import Message
from sociolect.bot.models import Models
from sociolect.bot.settings import Settings
from sociolect.bot.store import channels, lessons, log, voices
from sociolect.bot.store.database import Database
from sociolect.bot.store.log import BatchedLog
from sociolect.engines import (
    Conversation,
    Cue,
    CueKind,
    Event,
    Explanation,
    Model,
    Output,
    Reply,
    Turn,
    Unavailable,
)
from sociolect.engines.logs import get_logger, log_failure, logging_failure

logger = get_logger(__name__)

MAX_POSTS = 3  # in answer to one turn
HUNG_SECONDS = 120.0  # an engine that yields nothing for this long has hung

_CONTEXT_MESSAGES = 30
_GUARD_MESSAGES = 8
_CONTEXT_SECONDS = 24 * 3600
_OUTAGE_SECONDS = 30 * 60  # after which a channel is told again that its engine is still down
_SLOW_LOAD_SECONDS = 15.0
_MAX_PAUSE = 5.0
_GUARD_SLOTS = 2
_REFUSED_PATIENCE = 60.0  # for the guard, or a flood of turns that get no answer could pile up
_NOTHING_FOUND = Explanation(("The engine found no answer to the last question.",))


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


class Room:
    """It has tasks only while it has something to say, and its own, so none waits on another's posts."""

    def __init__(self, place: Place, outlet: Outlet, services: Services) -> None:
        self.place = place
        self.outlet = outlet
        self.services = services
        self.intake = asyncio.Lock()  # first come, first served, which keeps events in order
        self.seen: deque[str] = deque(maxlen=50)  # catches redeliveries of what is not logged
        self.early_edits: deque[tuple[float, Message]] = deque(maxlen=20)  # of messages yet to arrive
        self.attention = Attention(services.settings.chat.follow_up_seconds)
        self.turns = TurnQueue(services.settings.chat.burst_seconds, self._turn_ended)
        self.names = Names()
        self.tasks: set[asyncio.Task[None]] = set()
        self.scene: asyncio.Task[None] | None = None
        self.last_reply: Reply | None = None
        self.last_active = 0.0
        self.silence_noticed = True
        self.told_of_logging = False
        self._answering: asyncio.Task[None] | None = None
        self._engine = ""
        self._model: Model | None = None  # None once the conversation holds what it shouldn't
        self._conversation: Conversation | None = None
        self._streaming = False
        self._outage: tuple[str, float] | None = None  # what the channel was last told of one, and when
        self._latest: PendingTurn | None = None  # the last that the engine was asked to answer
        self._unlogged: PendingTurn | None = None  # the last such that the guard can't find in the log

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, name="sociolect: speaking")
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def submit(self, turn: PendingTurn) -> None:
        """Queue a turn that is whole and needs no screening."""
        turn.state = State.READY
        self.turns.add(turn)
        self._advance()

    def speak_first(self, event: Event) -> None:
        if not (self.tasks or self.turns.owed()):
            self.submit(PendingTurn(event, event=event, call=Call.CHIMING_IN))

    def edited(self, message: Message) -> None:
        for turn in self.turns:
            if turn.edit(message) and turn.is_owed and turn.state is State.READY:
                self._turn_ended(turn)  # or an edit made while it waits would get past the guard
        self._model = None

    def deleted(self, ids: Collection[str]) -> None:
        for turn in filter(None, (*self.turns, self._latest)):
            turn.delete(ids)
        self._model = self.last_reply = self._unlogged = None

    def drop_lines(self, authors: Collection[str]) -> None:
        """Their turns are still answered, but nothing of theirs is context any more."""
        for turn in filter(None, (*self.turns, self._latest)):
            turn.private = turn.private or turn.author in authors
            if turn.points_to and turn.points_to.author in authors:
                turn.points_to = None
        self._model = self.last_reply = self._unlogged = None

    def clear_context(self) -> None:
        self._unlogged = None
        for turn in self.turns:
            if not turn.call:
                self.turns.remove(turn)
        self._tell_engine(Event.CONTEXT_CLEAR)
        self._advance()

    def rest(self) -> None:
        """Let go of the model, unless it is in use."""
        if self._answering is None:
            self._model = self._conversation = self._unlogged = None

    async def hush(self) -> None:
        """Abandon whatever is unanswered."""
        self.turns.clear()
        self.attention = Attention(self.services.settings.chat.follow_up_seconds)
        self.silence_noticed = True
        self._answering = self._latest = None
        self.rest()
        if tasks := list(self.tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    # A turn's way in: the guard, and then the engine's ear.

    def _turn_ended(self, turn: PendingTurn) -> None:
        if turn.call and turn.messages:
            # In a task of its own, so that someone in a crisis waits for no engine.
            turn.state = State.SCREENING
            self.spawn(self._admit(turn))
        else:
            turn.state = State.READY
            self._advance()

    async def _admit(self, turn: PendingTurn) -> None:
        notice, verdict, screened = turn.refusal, None, None
        try:
            while not verdict and screened != turn.messages:  # it may be edited meanwhile
                screened = list(turn.messages)
                with suppress(Stale):
                    verdict = await self.screen(turn)
                if not (verdict or notice):
                    await self._choose_voice(turn)
        except Exception as error:
            log_failure(logger, f"Could not screen a turn in channel {self.place.conversation}", error)
            notice = outgoing.FAILURE
        asked = turn.call is Call.ASKED
        if verdict or notice:
            turn.call = None
        if turn.state is State.SCREENING:
            turn.state = State.READY
        self._advance()
        with logging_failure(logger, f"Could not speak in channel {self.place.conversation}"):
            if verdict:
                if verdict.reply and await self.post(Post(verdict.reply.text, turn.message_id)):
                    self.last_reply = verdict.reply
                await self.outlet.alert(verdict, turn.message_id)
            elif notice and asked:
                await self.refuse(turn, notice)

    async def screen(self, turn: PendingTurn) -> Verdict | None:
        """What the guard makes of a turn, given the talk before it."""
        guard, server = self.services.guard, self.place.server
        if not (self.services.settings.guard.enabled and turn.messages):
            return None
        first, heard = turn.messages[0], self.names.turn(self.outlet, turn.messages, turn.points_to)
        unlogged = self._unlogged
        if turn.private or turn.question:
            self._unlogged = turn
        patience = _REFUSED_PATIENCE if turn.refusal else None
        async with self.services.scheduler(None).slot(self.place, Priority.ASKED, patience):
            in_a_flood = turn.refusal and not self.services.limits.may_screen(server)
            if in_a_flood and not (await guard.judge(heard.text, if_suspect=True)).harm:
                return None
            recent = [*await self._recent(_GUARD_MESSAGES), *(unlogged.messages if unlogged else ())]
            recent.sort(key=lambda message: message.instant or 0)
            ours = {message.id for message in turn.messages}
            earlier = [m for m in recent if m.id not in ours and (m.instant or 0) <= (first.instant or 0)]
            turn.screened = [*self.names.turns(self.outlet, earlier, {}), heard]
            return await guard.check(server, turn.screened, asked=turn.call is Call.ASKED)

    async def _choose_voice(self, turn: PendingTurn) -> None:
        if group := turn.style.group:
            persona = await voices.persona(self.services.db, self.place.server, group)
            if persona is None:
                turn.style = replace(turn.style, group=None)
            elif persona.is_person or turn.summoned:
                turn.voice = persona

    def _advance(self) -> None:
        """Let the engine hear what is ready, in order, and see that whatever is owed will be answered."""
        for turn in self.turns.released():
            if turn.state is not State.READY:
                continue
            if turn.is_withdrawn or not turn.is_owed:
                self.turns.remove(turn)
                if turn.messages and not turn.private:
                    self._tell_engine(self.names.turn(self.outlet, turn.messages, turn.points_to))
            elif self._streaming and self._model:
                self._ask_engine(turn)
            else:
                self._answering = self._answering or self.spawn(self._answer())
                return

    def _ask_engine(self, turn: PendingTurn) -> None:
        turn.state, self._latest = State.HEARD, turn
        if turn.event:
            self._tell_engine(turn.event)
            return
        if not self.services.models.engine(self._engine).styled:
            turn.voice = None
        style = replace(turn.style, name=turn.voice.name if turn.voice else self.outlet.name)
        heard = self.names.turn(self.outlet, turn.messages, turn.points_to)
        self._tell_engine(replace(heard, id=turn.id, answer_in=style))
        if turn.private:
            self._model = None  # so that it is no context for anyone else's turn

    def _tell_engine(self, heard: Turn | Event) -> None:
        if self._conversation:
            with logging_failure(logger, f"The engine could not hear a turn in channel {self.place.channel}"):
                self._conversation.hear(heard)

    # The engine's part.

    def _answerable(self) -> list[PendingTurn]:
        return [turn for turn in self.turns.released() if turn.is_owed]

    async def _answer(self) -> None:
        try:
            channel = await channels.get(self.services.db, self.place.server, self.place.channel)
            while channel.engine and self._answerable():
                await self._attempt(channel.engine, channel.cues)
        except Exception as error:
            log_failure(logger, f"Could not speak in channel {self.place.conversation}", error)
        if self._answerable():  # the channel was switched off, or nothing can be said
            for turn in self._answerable():
                self.turns.remove(turn)
            self._model = None
        self._answering = self._latest = None
        self._advance()

    async def _attempt(self, engine: str, cues: bool) -> None:
        try:
            model = await self._load(engine)
            self._engine = engine
            await self._deliver(model, cues)
            self._outage = None
        except Unavailable as error:
            self._excuse_wait()
            for turn in self._give_up(stale=False):
                await self._report_outage(error, turn)
        except Stale:
            for turn in self._give_up(stale=True):
                await self.refuse(turn, outgoing.BUSY)
        except Exception as error:
            log_failure(logger, f"The engine failed in channel {self.place.conversation}", error)
            self._excuse_wait()
            for turn in self._give_up(stale=False):
                await self.refuse(turn, outgoing.FAILURE)

    async def _report_outage(self, error: Unavailable, turn: PendingTurn) -> None:
        """Once, and not to each turn that it costs."""
        self.services.metrics.count(self.place.server, "failed")
        told, at = self._outage or ("", 0.0)
        if told != str(error) or time.monotonic() - at > _OUTAGE_SECONDS:
            self._outage = str(error), time.monotonic()
            log_failure(logger, f"The engine can't answer in channel {self.place.conversation}", error)
            await self.notify(str(error), turn.message_id)

    def _give_up(self, *, stale: bool) -> list[PendingTurn]:
        """Abandon the oldest turn and any other that is stale, and return those that someone awaited."""
        lost = []
        for position, turn in enumerate(self._answerable()):
            if position == 0 or turn.event or (stale and self._patience(turn) <= 0):
                if turn.is_awaited:
                    lost.append(turn)
                self.turns.remove(turn)
        # An engine can't be told to drop one turn, so the others are put to a new conversation.
        self._model = self._conversation = None
        return lost

    def _excuse_wait(self) -> None:
        """It was for a slow load or a hang, and says nothing of how busy the engine is."""
        for turn in self.turns.owed():
            turn.excused = turn.waited

    def _patience(self, turn: PendingTurn) -> float:
        return self.services.settings.chat.max_wait_seconds + turn.excused - turn.waited

    async def _load(self, engine: str) -> Model:
        models, server = self.services.models, self.place.server
        with suppress(TimeoutError):
            typing = self.typing(self._is_awaited() and not models.is_loaded(server, engine))
            async with typing, asyncio.timeout(_SLOW_LOAD_SECONDS):
                return await models.get(server, engine)
        if self._is_awaited():
            await self.notify(outgoing.LOADING, self.turns.owed()[-1].message_id)
        model = await models.get(server, engine)
        self._excuse_wait()
        return model

    def _is_awaited(self) -> bool:
        return any(turn.is_awaited for turn in self._answerable())

    async def _deliver(self, model: Model, cues: bool) -> None:
        """Read one stream to its end."""
        async with aclosing(self._respond(model)) as stream:
            while True:
                output = await self._next(stream)
                if isinstance(output, Reply):
                    await self._reply(output)
                elif output.kind is CueKind.DONE:
                    return
                else:
                    await self._cue(output, cues)

    async def _next(self, stream: AsyncIterator[Output]) -> Output:
        """The engine is held only for this, so a channel that is slow to post holds up no other."""
        # Turns that this stream hasn't heard must wait for the next.
        waiting = self.turns.owed(State.HEARD) if self._streaming else self._answerable()
        turn = waiting[0] if waiting else None
        if turn is None or turn.state is State.BEGUN:
            priority, patience = Priority.BEGUN, None
        else:
            priority = Priority.ASKED if self._is_awaited() else Priority.UNASKED
            patience = self._patience(turn)
        scheduler = self.services.scheduler(self._engine)
        slot = scheduler.slot(self.place, priority, patience, backlogged=len(self._answerable()) > 1)
        async with self.typing(self._is_awaited()), slot, asyncio.timeout(HUNG_SECONDS):
            output = await anext(stream, Cue(CueKind.DONE))
        if turn and turn.state is State.HEARD:
            turn.state = State.BEGUN
        return output

    async def _respond(self, model: Model) -> AsyncGenerator[Output, None]:
        """The context is read only once a turn has reached the engine, as under overload most never do."""
        if self._conversation is None or model is not self._model:
            await self._open(model)
        assert self._conversation
        self._streaming = True
        try:
            self._advance()
            asked = self.turns.owed(State.HEARD)
            async with aclosing(self._conversation.respond()) as stream:
                async for output in stream:
                    if isinstance(output, Cue) and output.kind is CueKind.DONE:
                        break
                    yield output
        finally:
            self._streaming = False
        # The engine chose not to answer these. One heard since may have come too late, and gets another go.
        for turn in asked:
            self.turns.remove(turn)

    async def _open(self, model: Model) -> None:
        db, server = self.services.db, self.place.server
        self._conversation = None
        async with (
            self.intake
        ):  # or a message could be in the log and not yet in the queue, and be heard twice
            queued = sum(len(turn.messages) for turn in self.turns)
            recent = await self._recent(_CONTEXT_MESSAGES + queued)
            pointed_to = {message.reply_to for message in recent if message.reply_to}
            said = await voices.said(db, server, self.place.conversation, pointed_to)
            self.names.learn(await voices.names(db, server, self.names.unknown(recent)))
            self._model, self._conversation = model, model.converse(self.place.conversation)
        coming = {message.id for turn in self.turns for message in turn.messages}
        for earlier in self.names.turns(self.outlet, (m for m in recent if m.id not in coming), said):
            self._tell_engine(earlier)
        for turn in self.turns.owed(State.HEARD):
            turn.state = State.READY

    async def _recent(self, count: int) -> list[Message]:
        since = self.last_active - _CONTEXT_SECONDS
        return await log.recent(self.services.db, self.place.server, self.place.conversation, since, count)

    # The way out: the guard again, the filter and the outlet.

    async def _reply(self, reply: Reply) -> None:
        heard = filter(None, (self._latest, *self.turns.owed(State.HEARD)))
        turn = next((each for each in heard if reply.answers in (None, "", each.id)), None)
        if turn is None:  # it was answered before the latest turn came
            return
        first = turn.state < State.DONE
        # An afterthought takes time to type, and is dropped if the talk moves on.
        if not first and turn.posts:
            if turn.posts >= MAX_POSTS or turn.question or self.turns.owed():
                return
            await self.pause(reply.text)
            if self.turns.owed():
                return
        awaited, guard = turn.is_awaited, self.services.guard
        chosen = await guard.choose(reply, turn.screened)
        self._settle(turn)
        if turn.is_withdrawn:
            return
        if chosen:
            await self.say(chosen, turn)
        elif awaited:
            declined = await guard.decline(turn.screened)
            turn.posts = MAX_POSTS
            if await self.post(Post(declined.text, turn.message_id, question=turn.question)):
                self.last_reply = declined

    async def _cue(self, cue: Cue, allowed: bool) -> None:
        turn = next(iter(self.turns.owed(State.HEARD)), None)
        if turn is None:
            return
        awaited, missed = turn.is_awaited, cue.kind is CueKind.APOLOGY
        if missed:
            self._settle(turn)
        if not awaited or (turn.question and not missed):
            return
        guard = self.services.guard
        wanted = cue.text and (allowed or turn.question)
        text = cue.text if wanted and await guard.choose(Reply(cue.text), turn.screened) else ""
        flags = await guard.screen(cue.choices)
        text = offer(text, [choice for choice, flag in zip(cue.choices, flags, strict=True) if not flag])
        if missed:
            self.last_reply = Reply(text, cue.why if cue.why.steps else _NOTHING_FOUND)
            with logging_failure(logger, "An unanswered question could not be noted"):
                ids, place = [message.id for message in turn.messages], self.place
                await lessons.note_miss(self.services.db, place.server, place.conversation, ids, self._engine)
        await self.post(Post(text, question=turn.question))

    def _settle(self, turn: PendingTurn) -> None:
        if turn.is_awaited:
            self.services.metrics.count(self.place.server, "answered", turn.waited)
        self.turns.remove(turn)

    async def say(self, reply: Reply, turn: PendingTurn) -> None:
        """Post a reply that the guard has passed. In a person's voice, each of its lines is a post."""
        in_bursts = turn.voice and turn.voice.is_person and turn.message_id
        # Point to the turn only where the talk has moved past it.
        reply_to = turn.message_id if self.seen and turn.message_id != self.seen[-1] else None
        name = turn.voice.name if turn.voice else None
        for position, text in enumerate(_split(reply.text, MAX_POSTS - turn.posts if in_bursts else 1)):
            if position:
                await self.pause(text)
            turn.posts += 1
            posted = await self.post(Post(text, None if position else reply_to, name, turn.question))
            if posted is None:
                return
            self.last_reply = reply
            await self._record(posted, turn)

    async def _record(self, posted: Message, turn: PendingTurn) -> None:
        place = self.place
        self.attention.keep_listening(posted)
        self._tell_engine(self.names.turn(self.outlet, [posted]))
        with logging_failure(logger, "A post could not be logged"):
            if turn.voice:
                await voices.note_post(self.services.db, place.server, posted.id, turn.voice.group)
            if not turn.private:  # it may echo them
                await self.services.log.add(place.server, posted, place.channel)

    async def post(self, post: Post) -> Message | None:
        async def clean(text: str) -> str:
            return text and await self.services.filter.apply(self.place.server, text)

        if not (text := await clean(post.text)):
            return None
        voice = post.voice and await clean(post.voice)
        return await self.outlet.post(Post(text, post.reply_to, voice, await clean(post.question)))

    async def refuse(self, turn: PendingTurn, notice: str) -> None:
        """Say why a turn gets no answer. One person, or one busy channel, is told once a minute."""
        server = self.place.server
        if notice == outgoing.SLOW_DOWN:
            self.services.metrics.count(server, "limited")
            await self.notify(notice, turn.message_id, once_a_minute_for=turn.author)
        elif notice == outgoing.BUSY:
            self.services.metrics.count(server, "shed")
            await self.notify(notice, turn.message_id, once_a_minute_for=self.place.conversation)
        else:
            self.services.metrics.count(server, "failed")
            await self.notify(notice, turn.message_id)

    async def notify(
        self, notice: str, reply_to: str | None, *, once_a_minute_for: str | None = None
    ) -> None:
        subject = (notice, self.place.server, once_a_minute_for) if once_a_minute_for else ()
        if self.services.limits.may_notify(*subject):
            await self.post(Post(notice, reply_to))

    def typing(self, wanted: bool = True) -> AbstractAsyncContextManager[None]:
        return self.outlet.typing() if wanted and self.services.limits.may_type() else nullcontext()

    async def pause(self, text: str, since: float | None = None) -> None:
        """Take as long as typing the text would, counting from `since` on the monotonic clock."""
        seconds = min(len(text) / self.services.settings.chat.typing_speed, _MAX_PAUSE)
        if (left := seconds - (0 if since is None else time.monotonic() - since)) > 0:
            async with self.typing():
                await asyncio.sleep(left)


def offer(apology: str, choices: Sequence[str]) -> str:
    listed = [f"- {' '.join(choice.split())}" for choice in choices]
    return "\n".join([apology or "Did you mean:", *listed]) if listed else apology


def _split(text: str, most: int) -> list[str]:
    if most <= 1:
        return [text]
    lines = [line for line in text.splitlines() if line.strip()]
    return [*lines[: most - 1], "\n".join(lines[most - 1 :])] if len(lines) > most else lines
