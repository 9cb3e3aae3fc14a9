"""`/ask` and `/scene`: voices that speak because someone named them."""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from sociolect.bot.chat import outgoing
from sociolect.bot.chat.ports import Outlet, Place, Post
from sociolect.bot.chat.responder import HUNG_SECONDS
from sociolect.bot.chat.router import Router
from sociolect.bot.chat.scheduler import Priority, Stale
from sociolect.bot.chat.turns import Call, PendingTurn
from sociolect.bot.message import Message
from sociolect.bot.store import channels, groups, log
from sociolect.bot.store.groups import Persona
from sociolect.bot.wording import slash
from sociolect.engines import Model, Reply, SociolectError, Style, Turn, Unavailable
from sociolect.engines.conversation import first_reply
from sociolect.engines.logs import get_logger, log_failure

logger = get_logger(__name__)

MAX_TEXT = 500  # of a question or a topic, which is shown above the answer
MIN_VOICES, MAX_VOICES = 2, 4
MIN_LINES, USUAL_LINES, MAX_LINES = 1, 6, 12

_NO_TOPIC = "What's new with all of you?"
_MAX_LISTED = 30


def speaks_as(model: Model, group: str) -> bool:
    """A model that keeps no list of its voices, as one that needs no training, speaks as any."""
    return type(model).voices is Model.voices or group in model.voices()


async def ready_voices(router: Router, place: Place) -> list[Persona]:
    """Those that can be summoned here, as far as is known without loading a model."""
    db, models = router.services.db, router.services.models
    known = await groups.personas(db, place.server)
    engine = (await channels.get(db, place.server, place.channel)).engine
    if engine is None or not models.is_loaded(place.server, engine):
        return known
    model = await models.get(place.server, engine)
    return [each for each in known if models.engine(engine).styled and speaks_as(model, each.group)]


async def style_warning(router: Router, place: Place, group: str) -> str | None:
    """Why a style won't show here, if it won't. This may load the channel's model."""
    db, models = router.services.db, router.services.models
    engine = (await channels.get(db, place.server, place.channel)).engine
    if await groups.persona(db, place.server, group) is None:
        return "That voice's person has opted out, so I answer in the common voice."
    if engine is None:
        return None
    model = await models.get(place.server, engine)
    if not models.engine(engine).styled:
        return f"This channel's engine, {engine}, ignores styles, so it makes no difference here."
    if not speaks_as(model, group):
        return "That style is not trained yet, so it won't show until the next training has learnt it."
    return None


class Summons:
    """One use of either command. What stops it is raised, for the asker alone to see."""

    def __init__(self, router: Router, place: Place, outlet: Outlet, message: Message) -> None:
        """`message` is the question or the topic, which may be empty. It is not logged."""
        self._router = router
        self._services = router.services
        self._room = router.enter(place, outlet)
        self._room.last_active = max(self._room.last_active, message.instant or 0)
        self._place = place
        self._message = message
        self._turn = PendingTurn(message.id, message.author, [message], call=Call.ASKED)
        self._engine = ""

    async def ask(self, voice: str) -> Persona:
        """Queue the question like any other turn."""
        if not self._message.text.strip():
            raise SociolectError("Give a question to ask.")
        await self._admit()
        [persona] = await self._cast([voice])
        await self._check_limits()
        turn = self._turn
        turn.voice, turn.style = persona, replace(turn.style, group=persona.group)
        turn.since = time.monotonic()  # loading the model was no wait for a busy engine
        self._room.submit(turn)
        return persona

    async def scene(self, names: str, lines: int | None) -> list[Persona]:
        """Start a scene, which goes on in the room until it is over or hushed."""
        lines = USUAL_LINES if lines is None else lines
        if not MIN_LINES <= lines <= MAX_LINES:
            raise SociolectError(f"A scene has {MIN_LINES} to {MAX_LINES} lines.")
        await self._admit()
        known = [group.name for group in await groups.listed(self._services.db, self._place.server)]
        cast = list(dict.fromkeys(await self._cast(split_names(names, known))))
        if not MIN_VOICES <= len(cast) <= MAX_VOICES:
            raise SociolectError("A scene needs two to four different voices, with commas between them.")
        await self._check_limits()
        if self._room.scene and not self._room.scene.done():
            raise SociolectError("A scene is playing here already.")
        self._room.scene = self._room.spawn(self._play(cast, lines))
        return cast

    async def _admit(self) -> None:
        """The guard comes first, since someone in a crisis is answered whatever else is wrong."""
        room, place, turn, message = self._room, self._place, self._turn, self._message
        if len(message.text) > MAX_TEXT:
            raise SociolectError(f"That is too long: the most is {MAX_TEXT} characters.")
        channel, member = await self._services.log.settings(place.server, place.channel, message.author)
        turn.private, turn.style = member.opted_out, Style(strength=channel.strength)
        room.names.learn(await log.names(self._services.db, place.server, room.names.unknown([message])))
        if text := room.names.spell(room.outlet, message.text):
            turn.question = f"{message.author_name}: {' '.join(text.split())}"
            if verdict := await room.screen(turn):
                await room.outlet.alert(verdict, None)
                # A command can't be met with silence, and only its user sees the answer.
                room.last_reply = await self._services.guard.answer(verdict.kind, turn.screened)
                raise SociolectError(room.last_reply.text)
        if channel.engine is None:
            raise SociolectError(outgoing.OFF.format(engine=slash(self._services.settings, "engine")))
        self._engine = channel.engine

    async def _cast(self, names: Sequence[str]) -> list[Persona]:
        db, models, server = self._services.db, self._services.models, self._place.server
        await models.get(server, self._engine)
        if not models.engine(self._engine).styled:
            raise SociolectError(f"This channel's engine, {self._engine}, has no voices.")
        ready = {persona.group: persona for persona in await ready_voices(self._router, self._place)}
        wanted = [groups.normalise(name) for name in names]
        if missing := next((name for name in wanted if name not in ready), None):
            if await groups.persona(db, server, missing):
                problem = f"“{missing}” is not trained yet."
            elif missing in [group.name for group in await groups.listed(db, server)]:
                problem = f"“{missing}” can't be summoned."
            else:
                problem = f"There is no voice called “{missing}”."
            # People before styles, since a long list is cut.
            listed = sorted(ready, key=lambda name: not ready[name].is_person)
            shown = ", ".join(listed[:_MAX_LISTED]) + (", …" if len(listed) > _MAX_LISTED else "")
            raise SociolectError(f"{problem} Ready: {shown or 'none yet'}.")
        return [ready[name] for name in wanted]

    async def _check_limits(self) -> None:
        if not await self._may_speak():
            raise SociolectError("I'm muted here, or I lack the permission to post.")
        if refusal := self._router.refusal(self._room, self._message.author):
            raise SociolectError(refusal)

    async def _may_speak(self) -> bool:
        channel = await channels.get(self._services.db, self._place.server, self._place.channel)
        is_on = channel.engine is not None and channel.muted_until <= self._room.last_active
        return is_on and self._room.outlet.may_post()

    async def _play(self, cast: list[Persona], lines: int) -> None:
        room, turn, message = self._room, self._turn, self._message
        topic = room.names.spell(room.outlet, message.text) or _NO_TOPIC
        script = [Turn(message.author, topic, name=message.author_name)]
        try:
            for number, speaker in enumerate(_speaking_order(cast, lines)):
                started = time.monotonic()
                if number and not self._services.limits.may_ask(self._place.server, message.author):
                    await room.outbox.refuse(outgoing.SLOW_DOWN, author=turn.author)
                    return
                if (reply := await self._line(speaker, script)) is None:
                    continue
                await room.outbox.pause(reply.text, since=started)
                still_willing = await groups.persona(self._services.db, self._place.server, speaker.group)
                if not (still_willing and await self._may_speak()):
                    return
                question = turn.question if len(script) == 1 else ""
                await room.say(
                    reply, PendingTurn(turn.id, voice=speaker, question=question, private=turn.private)
                )
                script.append(Turn(f"voice {speaker.group}", reply.text, name=speaker.name))
            if len(script) == 1:
                await room.outbox.post(Post(outgoing.NO_SCENE))
        except Stale:
            await room.outbox.refuse(outgoing.BUSY)
        except Exception as error:
            log_failure(logger, f"A scene failed in channel {self._place.conversation}", error)
            notice = str(error) if isinstance(error, Unavailable) else outgoing.FAILURE
            await room.outbox.refuse(notice)

    async def _line(self, speaker: Persona, script: Sequence[Turn]) -> Reply | None:
        """To an engine it is an ordinary chat, in which the other voices are people."""
        services, place = self._services, self._place
        conversation = (await services.models.get(place.server, self._engine)).converse(place.conversation)
        *earlier, last = script
        for turn in earlier:
            conversation.hear(replace(turn, own=turn.speaker == f"voice {speaker.group}"))
        style = replace(self._turn.style, group=speaker.group, name=speaker.name)
        conversation.hear(replace(last, answer_in=style, id=str(len(script))))
        patience = services.settings.chat.max_wait_seconds
        slot = services.scheduler(self._engine).slot(place, Priority.ASKED, patience)
        async with self._room.outbox.typing(), slot, asyncio.timeout(HUNG_SECONDS):
            reply = await first_reply(conversation)
        return reply and await services.guard.choose(reply, script)


def _speaking_order(cast: Sequence[Persona], lines: int) -> list[Persona]:
    """Everyone speaks once in each round, and nobody twice running."""
    order = list(cast)
    while len(order) < lines:
        following = random.sample(cast, len(cast))
        order += following[::-1] if following[0] == order[-1] else following
    return order[:lines]


def split_names(typed: str, known: Sequence[str]) -> list[str]:
    """Split at commas, except those inside a known name."""
    parts = [part.strip() for part in typed.replace("、", ",").replace("，", ",").split(",") if part.strip()]
    names = []
    while parts:
        length = 2 if ", ".join(parts[:2]).lower() in known else 1
        names.append(", ".join(parts[:length]))
        del parts[:length]
    return names
