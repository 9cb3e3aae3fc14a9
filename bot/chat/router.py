"""Takes in what happens in every channel, logs it, and hands it to that channel's room.

Instants are the messages' own or the caller's, so that a backlog of events is judged as it was typed.
"""

from sociolect.bot.chat.bursts import spoken
from sociolect.bot.chat.ports import Addressee, Outlet, Place
from sociolect.bot.chat.room import WAVE, Room, Services
from sociolect.bot.message import Message
from sociolect.bot.store import channels, log, people
from sociolect.engines import Event, Reply, Style

HINT = "I'm switched off in this channel. Anyone with Manage Server can switch me on with `/engine`."
_PROMPT_SECONDS = 60  # the least time between hints or greetings in one conversation
_REST_SECONDS = 15 * 60
_FORGET_SECONDS = 24 * 3600


class Router:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.db
        self._rooms: dict[tuple[str, str], Room] = {}

    async def receive(self, place: Place, outlet: Outlet, message: Message, addressee: Addressee) -> None:
        room = self._enter(place, outlet)
        async with room.intake:
            if message.id in room.seen:
                return
            room.last_active = max(room.last_active, message.instant or 0)
            message = next((edit for edit in reversed(room.early_edits) if edit.id == message.id), message)
            notice = await self._take(room, message, addressee)
        if notice:
            await room.post(notice, message.id)

    async def _take(self, room: Room, message: Message, addressee: Addressee) -> str | None:
        """Log a message and pass it on, or return the notice that answers it."""
        server, addressed = room.place.server, addressee is Addressee.BOT
        channel = await channels.get(self._db, server, room.place.channel)
        if channel.engine is None:
            room.seen.append(message.id)
            return HINT if addressed and _may_prompt(room, room.last_active) else None
        member = await people.member(self._db, server, message.author)
        if member.opted_out and not addressed:
            return None
        if not member.opted_out and message.text and not await log.add(self._db, server, message):
            return None
        room.seen.append(message.id)
        room.silence_noticed = False
        muted = room.last_active < channel.muted_until
        call = None if muted else room.attention.consider(message, addressee, channel.chime_in)
        if spoken([message]) or room.bursts.is_open(message.author):
            room.bursts.add(message, call, Style(member.style or channel.style, channel.strength))
            return None
        return WAVE if call and addressed else None

    async def edit(self, place: Place, outlet: Outlet, message: Message, edited_at: float) -> None:
        room = self._enter(place, outlet)
        async with room.intake:
            if not await log.edit(self._db, place.server, message, edited_at) and message.id not in room.seen:
                room.early_edits.append(message)
            room.edited(message)

    async def delete(self, place: Place, outlet: Outlet, ids: list[str]) -> None:
        room = self._enter(place, outlet)
        async with room.intake:
            channel = await channels.get(self._db, place.server, place.channel)
            if channel.engine or await log.holds(self._db, place.server, place.conversation):
                await log.delete(self._db, place.server, place.conversation, ids)
            room.deleted(ids)

    def typing(self, place: Place, author: str) -> None:
        if room := self._room(place):
            room.bursts.expect_more(author)

    def end_burst(self, place: Place, author: str) -> None:
        """They are known to have finished, so there is no need to wait for more."""
        if room := self._room(place):
            room.bursts.end(author)

    async def entrance(self, place: Place, outlet: Outlet, now: float) -> None:
        """Someone joined, or a conversation was opened."""
        room = self._enter(place, outlet)
        if await self._may_speak_first(place, now) and _may_prompt(room, now):
            room.last_active = now
            room.speak_first(Event.ENTRANCE)

    async def clear_context(self, place: Place) -> None:
        await log.clear_context(self._db, place.server, place.conversation)
        if room := self._room(place):
            room.clear_context()

    def last_reply(self, place: Place) -> Reply | None:
        room = self._room(place)
        return room.last_reply if room else None

    async def finished(self, place: Place) -> None:
        """Wait until the bot has stopped speaking there."""
        while (room := self._room(place)) and room.speaking:
            await room.speaking

    async def hush(self, server: str, channel: str) -> None:
        """Abandon unanswered turns in a channel and its threads, as when it is muted."""
        for room in list(self._rooms.values()):
            if (room.place.server, room.place.channel) == (server, channel):
                await room.hush()

    async def forget(self, server: str) -> None:
        """Drop all that is held in memory of a server's chat."""
        for room in list(self._rooms.values()):
            if room.place.server == server:
                await self._leave(room)

    async def tick(self, now: float) -> None:
        """Notice silences and free idle rooms. To be called about once a minute."""
        for room in list(self._rooms.values()):
            idle = now - room.last_active
            if idle > _FORGET_SECONDS and not (room.intake.locked() or room.speaking):
                await self._leave(room)
            elif idle > self._services.settings.silence_minutes * 60 and not room.silence_noticed:
                room.silence_noticed = True  # once a lull: Discord forbids posting to make a server look busy
                if await self._may_speak_first(room.place, now):
                    room.speak_first(Event.SILENCE)
            elif idle > _REST_SECONDS:
                room.rest()

    async def close(self) -> None:
        for room in list(self._rooms.values()):
            async with room.intake:  # what has arrived is still logged
                pass
            await self._leave(room)

    def _room(self, place: Place) -> Room | None:
        return self._rooms.get((place.server, place.conversation))

    def _enter(self, place: Place, outlet: Outlet) -> Room:
        room = self._room(place) or Room(place, outlet, self._services)
        self._rooms[place.server, place.conversation] = room
        room.place, room.outlet = place, outlet
        return room

    async def _leave(self, room: Room) -> None:
        self._rooms.pop((room.place.server, room.place.conversation), None)
        await room.hush()

    async def _may_speak_first(self, place: Place, now: float) -> bool:
        channel = await channels.get(self._db, place.server, place.channel)
        return channel.engine is not None and channel.speak_first and now >= channel.muted_until


def _may_prompt(room: Room, now: float) -> bool:
    if now - room.last_prompted < _PROMPT_SECONDS:
        return False
    room.last_prompted = now
    return True
