"""One channel or thread: its turns pass the guard on their way to the engine, and so do the answers."""

import asyncio
from collections import deque
from collections.abc import Collection, Coroutine, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from sociolect.bot.chat import outgoing
from sociolect.bot.chat.outgoing import Outbox
from sociolect.bot.chat.ports import Outlet, Place, Post
from sociolect.bot.chat.responder import Responder, Services
from sociolect.bot.chat.scheduler import Priority, Stale
from sociolect.bot.chat.turns import Attention, Call, Names, PendingTurn, State, TurnQueue
from sociolect.bot.guard import Verdict
from sociolect.bot.message import Message
from sociolect.bot.store import channels, groups, lessons, log
from sociolect.engines import Cue, CueKind, Event, Explanation, Reply, Turn, Unavailable
from sociolect.engines.logs import get_logger, log_failure, logging_failure

logger = get_logger(__name__)

MAX_POSTS = 3  # in answer to one turn

_CONTEXT_MESSAGES = 30
_GUARD_MESSAGES = 8
_CONTEXT_SECONDS = 24 * 3600
_REFUSED_PATIENCE = 60.0  # for the guard, or a flood of turns that get no answer could pile up
_NOTHING_FOUND = Explanation(("The engine found no answer to the last question.",))


class Room:
    """It has tasks only while it has something to say, and its own, so none waits on another's posts."""

    def __init__(self, place: Place, outlet: Outlet, services: Services) -> None:
        self.services = services
        self.outbox = Outbox(
            place, outlet, services.filter, services.limits, services.metrics, services.settings.chat
        )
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
        self.last_answered = 0.0
        self.silence_noticed = True
        self.told_of_logging = False
        self._answering: asyncio.Task[None] | None = None
        self._responder = Responder(services, self.outbox, self.turns, self.names)
        self._unlogged: PendingTurn | None = None  # the last that the guard can't find in the log

    @property
    def place(self) -> Place:
        return self.outbox.place

    @property
    def outlet(self) -> Outlet:
        return self.outbox.outlet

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
        self._responder.invalidate()

    def deleted(self, ids: Collection[str]) -> None:
        for turn in filter(None, (*self.turns, self._responder.latest)):
            turn.delete(ids)
        self.last_reply = self._unlogged = None
        self._responder.invalidate()

    def drop_lines(self, authors: Collection[str]) -> None:
        """Their turns are still answered, but nothing of theirs is context any more."""
        for turn in filter(None, (*self.turns, self._responder.latest)):
            turn.private = turn.private or turn.author in authors
            if turn.points_to and turn.points_to.author in authors:
                turn.points_to = None
        self.last_reply = self._unlogged = None
        self._responder.invalidate()

    def clear_context(self) -> None:
        self._unlogged = None
        for turn in self.turns:
            if not turn.call:
                self.turns.remove(turn)
        self._responder.hear(Event.CONTEXT_CLEAR)
        self._advance()

    def rest(self) -> None:
        if self._answering is None:
            self._unlogged = None
        self.release_model()

    def release_model(self) -> None:
        """Unless it is in use."""
        if self._answering is None:
            self._responder.close()

    async def hush(self) -> None:
        """Abandon whatever is unanswered."""
        self.turns.clear()
        self.attention = Attention(self.services.settings.chat.follow_up_seconds)
        self.silence_noticed = True
        self._answering = self._responder.latest = None
        self.rest()
        if tasks := list(self.tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    # The way in.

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
                if verdict.reply and await self.outbox.post(Post(verdict.reply.text, turn.message_id)):
                    self.last_reply = verdict.reply
                await self.outlet.alert(verdict, turn.message_id)
            elif notice and asked:
                await self.outbox.refuse(notice, turn.message_id, turn.author)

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
            persona = await groups.persona(self.services.db, self.place.server, group)
            if persona is None:
                turn.style = replace(turn.style, group=None)
            elif persona.is_person or turn.summoned:
                turn.voice = persona

    def _advance(self) -> None:
        """See that whatever is owed will be answered."""
        if not self._responder.catch_up():
            self._answering = self._answering or self.spawn(self._answer())

    async def _answer(self) -> None:
        try:
            channel = await channels.get(self.services.db, self.place.server, self.place.channel)
            while channel.engine and self.turns.answerable():
                await self._attempt(channel.engine, channel.cues)
        except Exception as error:
            log_failure(logger, f"Could not speak in channel {self.place.conversation}", error)
        for turn in self.turns.answerable():  # the channel was switched off, or nothing can be said
            self.turns.remove(turn)
            self._responder.invalidate()
        self._answering = self._responder.latest = None
        self.last_answered = self.last_active
        self._advance()

    async def _attempt(self, engine: str, cues: bool) -> None:
        try:
            async with aclosing(self._responder.outputs(engine, self._context)) as outputs:
                async for output in outputs:
                    if isinstance(output, Reply):
                        await self._reply(output)
                    else:
                        await self._cue(output, engine, cues)
            self.outbox.end_outage()
        except Unavailable as error:
            for turn in self._responder.give_up(stale=False):
                await self.outbox.report_outage(error, turn.message_id)
        except Stale:
            for turn in self._responder.give_up(stale=True):
                await self.outbox.refuse(outgoing.BUSY, turn.message_id)
        except Exception as error:
            log_failure(logger, f"The engine failed in channel {self.place.conversation}", error)
            for turn in self._responder.give_up(stale=False):
                await self.outbox.refuse(outgoing.FAILURE, turn.message_id)

    async def _context(self) -> list[Turn]:
        """The talk that a new conversation hears before the turns in the queue."""
        db, server = self.services.db, self.place.server
        # Or a message could be in the log and not yet in the queue, and be heard twice.
        async with self.intake:
            queued = sum(len(turn.messages) for turn in self.turns)
            recent = await self._recent(_CONTEXT_MESSAGES + queued)
            pointed_to = {message.reply_to for message in recent if message.reply_to}
            said = await log.said(db, server, self.place.conversation, pointed_to)
            self.names.learn(await log.names(db, server, self.names.unknown(recent)))
        coming = {message.id for turn in self.turns for message in turn.messages}
        return self.names.turns(self.outlet, (m for m in recent if m.id not in coming), said)

    async def _recent(self, count: int) -> list[Message]:
        since = self.last_active - _CONTEXT_SECONDS
        return await log.recent(self.services.db, self.place.server, self.place.conversation, since, count)

    # The way out.

    async def _reply(self, reply: Reply) -> None:
        heard = filter(None, (self._responder.latest, *self.turns.owed(State.HEARD)))
        turn = next((each for each in heard if reply.answers in (None, "", each.id)), None)
        if turn is None:  # it was answered before the latest turn came
            return
        first = turn.state < State.DONE
        # An afterthought takes time to type, and is dropped if the talk moves on.
        if not first and turn.posts:
            if turn.posts >= MAX_POSTS or turn.question or self.turns.owed():
                return
            await self.outbox.pause(reply.text)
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
            if await self.outbox.post(Post(declined.text, turn.message_id, question=turn.question)):
                self.last_reply = declined

    async def _cue(self, cue: Cue, engine: str, allowed: bool) -> None:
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
        text = _offer(text, [choice for choice, flag in zip(cue.choices, flags, strict=True) if not flag])
        if missed:
            self.last_reply = Reply(text, cue.why if cue.why.steps else _NOTHING_FOUND)
            with logging_failure(logger, "An unanswered question could not be noted"):
                ids, place = [message.id for message in turn.messages], self.place
                await lessons.note_miss(self.services.db, place.server, place.conversation, ids, engine)
        await self.outbox.post(Post(text, question=turn.question))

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
                await self.outbox.pause(text)
            turn.posts += 1
            posted = await self.outbox.post(Post(text, None if position else reply_to, name, turn.question))
            if posted is None:
                return
            self.last_reply = reply
            await self._record(posted, turn)

    async def _record(self, posted: Message, turn: PendingTurn) -> None:
        place = self.place
        self.attention.keep_listening(posted)
        self._responder.hear(self.names.turn(self.outlet, [posted]))
        with logging_failure(logger, "A post could not be logged"):
            if turn.voice:
                await groups.note_post(self.services.db, place.server, posted.id, turn.voice.group)
            if not turn.private:  # it may echo them
                await self.services.log.add(place.server, posted, place.channel)


def _offer(apology: str, choices: Sequence[str]) -> str:
    listed = [f"- {' '.join(choice.split())}" for choice in choices]
    return "\n".join([apology or "Did you mean:", *listed]) if listed else apology


def _split(text: str, most: int) -> list[str]:
    if most <= 1:
        return [text]
    lines = [line for line in text.splitlines() if line.strip()]
    return [*lines[: most - 1], "\n".join(lines[most - 1 :])] if len(lines) > most else lines
