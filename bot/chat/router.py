"""Takes in what happens in every channel, logs it, and hands it to that channel's room.

Instants are the messages' own or the caller's, so that a backlog of events is judged as it was typed.
"""

from sociolect.bot.chat import notices
from sociolect.bot.chat.attention import Call
from sociolect.bot.chat.backlog import Backlog
from sociolect.bot.chat.bursts import spoken
from sociolect.bot.chat.ports import Addressee, Outlet, Place
from sociolect.bot.chat.room import Room
from sociolect.bot.chat.services import Services
from sociolect.bot.chat.tally import Activity
from sociolect.bot.message import Message
from sociolect.bot.store import channels, log
from sociolect.bot.wording import slash
from sociolect.engines import Event, Reply, Style

_Notice = tuple[str, str | None]  # with what it is given once a minute for, if anything

_MOST_WAITING = 8  # unanswered turns in one conversation; further ones are only context
_REST_SECONDS = 15 * 60
_FORGET_SECONDS = 24 * 3600


class Router:
    def __init__(self, services: Services) -> None:
        self.backlog = Backlog()
        self._services = services
        self._db = services.db
        self._rooms: dict[tuple[str, str], Room] = {}

    async def receive(self, place: Place, outlet: Outlet, message: Message, addressee: Addressee) -> None:
        room = self._enter(place, outlet)
        if notice := await self.backlog.apply(
            room.intake, lambda: self._take(room, place, message, addressee)
        ):
            await room.notify(notice[0], message.id, once_a_minute_for=notice[1])

    async def edit(self, place: Place, outlet: Outlet, message: Message, edited_at: float) -> None:
        room = self._enter(place, outlet)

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
        room = self._enter(place, outlet)

        async def apply() -> None:
            channel = await channels.get(self._db, place.server, place.channel)
            if channel.engine or await log.holds(self._db, place.server, place.conversation):
                await log.delete(self._db, place.server, place.conversation, ids)
            room.deleted(ids)

        await self.backlog.apply(room.intake, apply)

    async def delete_conversation(self, place: Place, outlet: Outlet) -> None:
        room = self._enter(place, outlet)

        async def apply() -> None:
            await room.hush()
            await log.delete_conversation(self._db, place.server, place.conversation)

        await self.backlog.apply(room.intake, apply)

    def typing(self, server: str, conversation: str, author: str) -> None:
        if room := self._rooms.get((server, conversation)):
            room.bursts.expect_more(author)

    def end_burst(self, place: Place, author: str) -> None:
        """They are known to have finished, so there is no need to wait for more."""
        if room := self._room(place):
            room.bursts.end(author)

    async def entrance(self, place: Place, outlet: Outlet, now: float) -> None:
        """Someone joined, or a conversation was opened."""
        room, limits = self._enter(place, outlet), self._services.limits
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

    def activity(self, server: str | None = None) -> Activity:
        """Of one server, or of all."""
        waiting = sum(room.waiting for room in self._rooms.values() if server in (None, room.place.server))
        return self._services.tally.activity(server, waiting)

    async def finished(self, place: Place) -> None:
        """Wait until the bot has stopped speaking there."""
        while (room := self._room(place)) and room.speaking:
            await room.speaking

    async def hush(self, server: str, channel: str) -> None:
        """Abandon unanswered turns in a thread, or in a channel and its threads."""
        for room in list(self._rooms.values()):
            if room.place.server == server and channel in (room.place.channel, room.place.conversation):
                async with room.intake:
                    await room.hush()

    async def forget(self, server: str) -> None:
        """Drop all that is held in memory of a server's chat."""
        for room in list(self._rooms.values()):
            if room.place.server == server:
                async with room.intake:
                    await room.hush()
                    room.last_reply = None
                    room.early_edits.clear()
        await self._services.journal.flush()  # a post that was abandoned may be half logged

    async def tick(self, now: float) -> None:
        """Notice silences and free idle rooms. To be called about once a minute."""
        self._services.limits.prune()
        for room in list(self._rooms.values()):
            idle = now - room.last_active
            if idle > _FORGET_SECONDS and not (room.intake.locked() or room.waiting or room.speaking):
                del self._rooms[room.place.server, room.place.conversation]
                for line in self._services.lines.values():
                    line.forget(room.place)
            elif idle > self._services.settings.chat.silence_minutes * 60 and not room.silence_noticed:
                room.silence_noticed = True  # once a lull: Discord forbids posting to make a server look busy
                if await self._may_speak_first(room.place, now):
                    room.speak_first(Event.SILENCE)
            elif idle > _REST_SECONDS:
                room.rest()

    async def close(self) -> None:
        for room in list(self._rooms.values()):
            async with room.intake:  # what has arrived is still logged
                await room.hush()
        await self._services.journal.flush()

    async def _take(self, room: Room, place: Place, message: Message, addressee: Addressee) -> _Notice | None:
        """Log a message and pass it on, or return the notice that answers it."""
        if message.id in room.seen:
            return None
        room.place, room.last_active = place, max(room.last_active, message.instant or 0)
        addressed = addressee is Addressee.BOT
        channel, member = await self._services.journal.settings(place.server, place.channel, message.author)
        if channel.engine is None:
            room.seen.append(message.id)
            hint = notices.OFF.format(engine=slash(self._services.settings, "engine"))
            return (hint, place.conversation) if addressed else None
        if member.opted_out and not addressed:
            return None
        edits = [edit for edit in room.early_edits if edit[1].id == message.id]
        edited_at, message = max(edits, key=lambda edit: edit[0], default=(None, message))
        if message.text and not member.opted_out:
            if not await self._services.journal.add(place.server, message):
                return None
            if edited_at:  # so that an older edit, later still, is known to be older
                await log.edit(self._db, place.server, message, edited_at)
        room.seen.append(message.id)
        room.silence_noticed = False
        silenced = room.last_active < channel.muted_until or not room.outlet.may_post()
        call = None if silenced else room.attention.consider(message, addressee, channel.chime_in)
        if call is Call.CHIMING_IN and room.waiting >= _MOST_WAITING:
            call = None
        if refusal := self._refusal(room, message.author) if call is Call.ASKED else None:
            call = None
        if spoken([message]) or room.bursts.is_open(message.author):
            room.bursts.add(message, call, Style(member.style or channel.style, channel.strength))
        elif call and addressed:
            return notices.WAVE, None
        return refusal

    def _refusal(self, room: Room, author: str) -> _Notice | None:
        """Why someone's new turn won't be answered, if it won't."""
        if room.bursts.is_asking(author):
            return None
        if not self._services.limits.may_ask(room.place.server, author):
            self._services.tally.count(room.place.server, "limited")
            return notices.SLOW_DOWN, author
        if room.waiting >= _MOST_WAITING:
            self._services.tally.count(room.place.server, "shed")
            return notices.BUSY, room.place.conversation
        return None

    def _room(self, place: Place) -> Room | None:
        return self._rooms.get((place.server, place.conversation))

    def _enter(self, place: Place, outlet: Outlet) -> Room:
        room = self._room(place) or Room(place, outlet, self._services)
        self._rooms[place.server, place.conversation] = room
        room.outlet = outlet
        return room

    async def _may_speak_first(self, place: Place, now: float) -> bool:
        channel = await channels.get(self._db, place.server, place.channel)
        return channel.engine is not None and channel.speak_first and now >= channel.muted_until
