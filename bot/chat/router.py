"""Takes in what happens in every channel, logs it, and hands it to that channel's room.

Instants are the messages' own or the caller's, so that a backlog of events is judged as it was typed.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import TypeVar

from sociolect.bot.chat import outgoing
from sociolect.bot.chat.outgoing import OutgoingFilter
from sociolect.bot.chat.ports import Addressee, Outlet, Place, Post
from sociolect.bot.chat.responder import Services
from sociolect.bot.chat.room import Room
from sociolect.bot.chat.scheduler import Activity, Limits, RateLimit
from sociolect.bot.chat.turns import Call, PendingTurn
from sociolect.bot.guard import Guard
from sociolect.bot.message import Message
from sociolect.bot.models import Models
from sociolect.bot.settings import Settings
from sociolect.bot.store import channels, groups, log
from sociolect.bot.store.database import Database, StorageError
from sociolect.bot.wording import slash
from sociolect.engines import Event, Recalled, Reply, Style
from sociolect.engines.logs import get_logger

logger = get_logger(__name__)

T = TypeVar("T")
_Notice = tuple[str, str | None]  # with what it is given once a minute for, if anything

_MOST_WAITING = 8  # unanswered turns in one conversation; further ones are only context
_MOST_ROOMS = 2000  # beyond which idle ones are freed early
_REST_SECONDS = 15 * 60
_UNASKED_SECONDS = 30 * 60  # after which talk alone no longer keeps a model in memory, and reading along
_FORGET_SECONDS = 24 * 3600
_VOICE_POST_SECONDS = 90 * 24 * 3600
_MOST_EVENTS = 20_000
_RETRY_SECONDS = 5.0
_DRAIN_SECONDS = 15.0


class Router:
    def __init__(
        self, settings: Settings, db: Database, models: Models, guard: Guard, *, serving: bool
    ) -> None:
        # Someone in a terminal has the bot to themselves.
        limits = Limits(settings.chat.turns_per_minute if serving else 0)
        self.services = Services(
            settings, db, models, guard, OutgoingFilter(db, settings.chat), log.BatchedLog(db), limits
        )
        self.backlog = Backlog()
        self._db = db
        self._rooms: dict[tuple[str, str], Room] = {}

    async def receive(
        self,
        place: Place,
        outlet: Outlet,
        message: Message,
        addressee: Addressee,
        mentioned: Mapping[str, str] | None = None,
    ) -> None:
        """`mentioned` has the names of those whom the message mentions, by id."""
        room = self.enter(place, outlet)
        room.names.learn(mentioned or {})
        if notice := await self.backlog.apply(
            room.intake, lambda: self._take(room, place, message, addressee)
        ):
            await room.outbox.notify(notice[0], message.id, once_a_minute_for=notice[1])

    async def edit(self, place: Place, outlet: Outlet, message: Message, edited_at: float) -> None:
        room = self.enter(place, outlet)

        async def apply() -> None:
            before = await log.text_of(self._db, place.server, message)
            if before is None and message.id not in room.seen:
                room.early_edits.append((edited_at, message))
                return
            is_latest = before is None or await log.edit(self._db, place.server, message, edited_at)
            if is_latest and before != message.text:  # a pin or a link's preview is an update too
                room.edited(message)

        await self.backlog.apply(room.intake, apply)

    async def delete(self, place: Place, outlet: Outlet, ids: list[str]) -> None:
        room = self.enter(place, outlet)

        async def apply() -> None:
            channel = await channels.get(self._db, place.server, place.channel)
            if channel.engine or await log.holds(self._db, place.server, place.conversation):
                await log.delete(self._db, place.server, place.conversation, ids)
            room.deleted(ids)

        await self.backlog.apply(room.intake, apply)

    async def delete_conversation(self, place: Place, outlet: Outlet) -> None:
        room = self.enter(place, outlet)

        async def apply() -> None:
            await room.hush()
            await log.delete_conversation(self._db, place.server, place.conversation)

        await self.hush(place.server, place.conversation)  # its threads too
        await self.backlog.apply(room.intake, apply)

    async def announce_logging(self, place: Place, outlet: Outlet, engine: str | None) -> bool:
        """Tell a conversation that it is logged. False if that could not be posted."""
        room = self.enter(place, outlet)
        notice = outgoing.logging_notice(self.services.settings, forum=outlet.is_forum(place.channel))
        if engine and (disclosure := await self.services.models.disclosure(engine)):
            notice = f"{notice}\n{disclosure}"
        posted = await room.outbox.post(Post(notice))
        if posted:
            room.told_of_logging, room.last_active = True, max(room.last_active, posted.instant or 0)
        return posted is not None

    def typing(self, server: str, conversation: str, author: str) -> None:
        if room := self._rooms.get((server, conversation)):
            room.turns.expect_more(author)

    def end_turn(self, place: Place, author: str) -> None:
        """They are known to have finished, so there is no need to wait for more."""
        if room := self._room(place):
            room.turns.end(author)

    async def entrance(self, place: Place, outlet: Outlet, now: float) -> None:
        """Someone joined, or a conversation was opened."""
        room, limits = self.enter(place, outlet), self.services.limits
        if await self._may_speak_first(place, now) and limits.may_notify(Event.ENTRANCE, place.conversation):
            room.last_active = now
            room.speak_first(Event.ENTRANCE)

    async def clear_context(self, place: Place) -> None:
        await log.clear_context(self._db, place.server, place.conversation)
        if room := self._room(place):
            room.clear_context()

    def last_reply(self, place: Place) -> Reply | None:
        room = self._room(place)
        return room.last_reply if room else None

    async def explain(self, place: Place) -> tuple[Reply, list[Recalled]] | None:
        """For `/why`: the last reply with the runners-up that the guard passes, and the lines recalled."""
        if (reply := self.last_reply(place)) is None:
            return None
        why, memory = reply.why, self.services.models.memory(place.server)
        flags = await self.services.guard.screen(why.runners_up)
        passed = tuple(text for text, flagged in zip(why.runners_up, flags, strict=True) if not flagged)
        recalled = await memory.lines(why.recalled, place.conversation)
        return replace(reply, why=replace(why, runners_up=passed)), recalled

    def activity(self, server: str | None = None) -> Activity:
        """Of one server, or of all."""
        rooms = (room for room in self._rooms.values() if server in (None, room.place.server))
        return self.services.metrics.activity(server, sum(len(room.turns.owed()) for room in rooms))

    async def finished(self, place: Place) -> None:
        """Wait until the bot has stopped speaking there."""
        while (room := self._room(place)) and room.tasks:
            await asyncio.wait(room.tasks)

    async def hush(self, server: str, channel: str) -> None:
        """Abandon unanswered turns in a thread, or in a channel and its threads."""
        for room in list(self._rooms.values()):
            if room.place.server == server and channel in (room.place.channel, room.place.conversation):
                async with room.intake:
                    await room.hush()

    async def drop_lines(self, server: str, authors: Collection[str]) -> None:
        """Take these people out of the running conversations, at the cost of nobody's turn."""
        for room in list(self._rooms.values()):
            if room.place.server == server:
                async with room.intake:
                    room.drop_lines(authors)

    async def forget(self, server: str) -> None:
        """Drop all that is held in memory of a server's chat."""
        for room in list(self._rooms.values()):
            if room.place.server == server:
                async with room.intake:
                    await room.hush()
                    room.last_reply = None
                    room.names.clear()
                    room.early_edits.clear()
        await self.services.log.flush()  # a post that was abandoned may be half logged

    async def tick(self, now: float) -> None:
        """Notice silences and free idle rooms. To be called about once a minute."""
        self.services.limits.prune()
        for scheduler in self.services.schedulers.values():
            scheduler.prune()
        self.services.servers &= {server for server, _ in self._rooms}
        for room in sorted(self._rooms.values(), key=lambda room: room.last_active):
            idle = now - room.last_active
            # A room is kept for a day only for the sake of `/why`, or of a silence to come.
            kept = _REST_SECONDS if room.silence_noticed and not room.last_reply else _FORGET_SECONDS
            busy = room.intake.locked() or room.tasks or any(room.turns)
            if (idle > kept or len(self._rooms) > _MOST_ROOMS) and not busy:
                self._rooms.pop((room.place.server, room.place.conversation), None)
            elif idle > self.services.settings.chat.silence_minutes * 60 and not room.silence_noticed:
                room.silence_noticed = True  # once a lull: Discord forbids posting to make a server look busy
                if await self._may_speak_first(room.place, now):
                    room.speak_first(Event.SILENCE)
            elif idle > _REST_SECONDS:
                room.rest()
            elif now - room.last_answered > _UNASKED_SECONDS:
                room.release_model()
        await groups.expire_posts(self._db, now - _VOICE_POST_SECONDS)

    async def close(self) -> None:
        for room in list(self._rooms.values()):
            async with room.intake:  # what has arrived is still logged
                await room.hush()
        await self.services.log.flush()

    def refusal(self, room: Room, author: str) -> str | None:
        """Why someone's new turn won't be answered, if it won't."""
        if not self.services.limits.may_ask(room.place.server, author):
            return outgoing.SLOW_DOWN
        return outgoing.BUSY if len(room.turns.owed()) >= _MOST_WAITING else None

    async def _take(self, room: Room, place: Place, message: Message, addressee: Addressee) -> _Notice | None:
        """Log a message and queue it, or return the notice that answers it."""
        if message.id in room.seen:
            return None
        room.outbox.place, room.last_active = place, max(room.last_active, message.instant or 0)
        channel, member = await self.services.log.settings(place.server, place.channel, message.author)
        # A post through a webhook is not the bot's as far as Discord says, so a reply to it mentions nobody.
        voice = await groups.of_post(self._db, place.server, message.reply_to) if message.reply_to else None
        addressee = Addressee.BOT if voice else addressee
        addressed = addressee is Addressee.BOT
        if channel.engine is None:
            room.seen.append(message.id)
            hint = outgoing.OFF.format(engine=slash(self.services.settings, "engine"))
            return (hint, place.conversation) if addressed else None
        if (member.opted_out and not addressed) or not await self._is_told(room):
            return None
        said = await log.said(self._db, place.server, place.conversation, [*filter(None, [message.reply_to])])
        edits = [edit for edit in room.early_edits if edit[1].id == message.id]
        edited_at, message = max(edits, key=lambda edit: edit[0], default=(None, message))
        if message.text and not member.opted_out:
            if not await self.services.log.add(place.server, message, place.channel):
                return None
            if edited_at:  # so that an older edit, later still, is known to be older
                await log.edit(self._db, place.server, message, edited_at)
        room.seen.append(message.id)
        room.silence_noticed = False
        self.services.servers.add(place.server)

        silenced = room.last_active < channel.muted_until or not room.outlet.may_post()
        call = None if silenced else room.attention.consider(message, addressee, voice, channel.chime_in)
        turn = room.turns.open_turn(message.author)
        if turn is None:
            turn = PendingTurn(message.id, message.author)
            if not room.names.spell(room.outlet, message.text):
                if call and addressed and (refusal := self.refusal(room, message.author)):
                    return refusal, message.author
                return (outgoing.WAVE, None) if call and addressed else None
            room.turns.add(turn)
        if call is Call.ASKED and turn.call is not call:
            turn.call = None  # so that it isn't counted as waiting
            turn.refusal, turn.call = self.refusal(room, message.author), call
        elif call and not turn.call and len(room.turns.owed()) < _MOST_WAITING:
            turn.call = call
        if summoned := room.attention.voice if call is Call.ASKED else None:
            turn.style, turn.summoned = Style(summoned, channel.strength), True
        elif not turn.summoned:
            turn.style = Style(member.style or channel.style, channel.strength)
        turn.private = turn.private or member.opted_out
        turn.points_to = said.get(message.reply_to or "") or turn.points_to
        room.turns.extend(turn, message)
        return None

    async def _is_told(self, room: Room) -> bool:
        """Nobody is logged without having been told, and a forum has no place that all its readers see."""
        place = room.place
        if room.told_of_logging or not room.outlet.is_forum(place.channel):
            return True
        room.told_of_logging = await log.holds(self._db, place.server, place.conversation)
        if not room.told_of_logging and self.services.limits.may_notify("logging", place.conversation):
            engine = (await channels.get(self._db, place.server, place.channel)).engine
            await self.announce_logging(place, room.outlet, engine)
        return room.told_of_logging

    def _room(self, place: Place) -> Room | None:
        return self._rooms.get((place.server, place.conversation))

    def enter(self, place: Place, outlet: Outlet) -> Room:
        room = self._room(place) or Room(place, outlet, self.services)
        self._rooms[place.server, place.conversation] = room
        room.outbox.outlet = outlet
        return room

    async def _may_speak_first(self, place: Place, now: float) -> bool:
        channel = await channels.get(self._db, place.server, place.channel)
        return channel.engine is not None and channel.speak_first and now >= channel.muted_until


class Backlog:
    """Events on their way into the log. While it can't be written, as on a full disk, they wait in order."""

    def __init__(self) -> None:
        self.size = 0
        self._complaints = RateLimit(1, 60)
        self._emptied = asyncio.Event()

    async def apply(self, order: asyncio.Lock, event: Callable[[], Awaitable[T]]) -> T | None:
        """Apply an event after the earlier ones under the same lock. It must be safe to try again."""
        if self.size >= _MOST_EVENTS:
            self._complain(f"{_MOST_EVENTS:,} events are waiting to be logged, so further ones are lost.")
            return None
        self.size += 1
        try:
            async with order:
                while True:
                    try:
                        return await event()
                    except StorageError as error:
                        self._complain(f"{error} Until then, messages wait in memory, unanswered.")
                        await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self.size -= 1
            if not self.size:
                self._emptied.set()

    async def drain(self) -> None:
        """For stopping, once no more events come."""
        self._emptied.clear()
        try:
            if self.size:
                await asyncio.wait_for(self._emptied.wait(), _DRAIN_SECONDS)
        except TimeoutError:
            logger.error("Stopping with %d events that could not be logged.", self.size)

    def _complain(self, complaint: str) -> None:
        if self._complaints.take(complaint):
            logger.error("%s", complaint)
