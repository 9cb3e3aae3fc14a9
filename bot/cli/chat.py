"""`sociolect chat`: the terminal as one more channel."""

import asyncio
import re
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime

import click

from sociolect.bot.app import App
from sociolect.bot.chat.ports import DEFAULT_NAME, Addressee, Place, Post
from sociolect.bot.chat.summoning import Summons, style_warning
from sociolect.bot.cli.shared import engine_option, with_app
from sociolect.bot.guard import Verdict
from sociolect.bot.message import Message
from sociolect.bot.store import channels, groups, people
from sociolect.bot.wording import printable
from sociolect.engines import Recalled, Reply, SociolectError

_CHANNEL = "terminal"
_USER = "you"
_HELP = (
    "Commands: /style [GROUP], /ask VOICE TEXT, /scene VOICE, VOICE [TOPIC] [LINES], /strength 0-2, "
    "/engine NAME, /why, /clear, /quit."
)
_OPTION = re.compile(r"(?:^|\s)(voices?|text|topic|lines):\s*")  # as Discord shows them
_HEAT = (255, 229, 222, 215, 203)  # from white through yellow to red, in the 256-colour palette


@click.command()
@engine_option
@click.option("--style", metavar="GROUP", help="The group to talk like, such as male or female.")
@click.option("--name", default="User", show_default=True, help="What the bot knows you as.")
@with_app
async def chat(app: App, server: str, engine: str, style: str | None, name: str) -> None:
    """Chat in the terminal. No token is needed."""
    app.models.patient = False
    terminal = Terminal(app, Place(server, _CHANNEL, _CHANNEL), name)
    await terminal.set_style(style or groups.DEFAULT)
    await terminal.set_engine(engine)
    await terminal.set_strength("1")
    await app.router.clear_context(terminal.place)
    click.echo(f"Say something. {_HELP}", err=True)
    async for line in _typed_lines() if sys.stdin.isatty() else _piped_lines(terminal):
        if line.strip().lower() in ("/quit", "/exit"):
            break
        try:
            await terminal.enter(line.strip())
        except SociolectError as error:
            click.echo(str(error), err=True)


class Terminal:
    """The router's outlet, and the slash commands that make sense for one person."""

    name = DEFAULT_NAME

    def __init__(self, app: App, place: Place, user_name: str) -> None:
        self.app = app
        self.place = place
        self._user_name = user_name
        self._style: str | None = None
        self._notices: list[str] = []

    def is_me(self, id: str) -> bool:
        return False

    def name_of(self, id: str) -> str | None:
        return None

    def is_forum(self, channel: str) -> bool:
        return False

    def may_post(self) -> bool:
        return True

    def typing(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def post(self, post: Post) -> Message:
        print(printable(f"bot> {post.voice}: {post.text}" if post.voice else f"bot> {post.text}"), flush=True)
        self._show_notices()
        return _message("sociolect", post.voice or self.name, post.text, own=True)

    async def alert(self, verdict: Verdict, message: str | None) -> None:
        """A terminal has no moderators."""

    async def enter(self, line: str) -> None:
        command, _, argument = line.partition(" ")
        match command.lower():
            case "/style" if argument:
                await self.set_style(argument)
                click.echo(f"Style: {printable(self._style or 'the common voice')}.", err=True)
                await self._warn_of_style()
            case "/ask":
                await self._ask(argument.strip())
            case "/scene":
                await self._scene(argument.strip())
            case "/style":
                known = await groups.listed(self.app.db, self.place.server)
                click.echo(f"Styles: {', '.join(group.name for group in known)}, {groups.DEFAULT}.")
            case "/strength":
                await self.set_strength(argument)
            case "/engine":
                await self.set_engine(argument.strip().lower())
            case "/why":
                click.echo(await self._why())
            case "/clear":
                await self.app.router.clear_context(self.place)
            case _ if line.startswith("/"):
                raise SociolectError(_HELP)
            case _ if line:
                await self.app.router.receive(self.place, self, self._typed(line), Addressee.BOT)
                self.app.router.end_turn(self.place, _USER)

    async def set_style(self, name: str) -> None:
        self._style = await groups.choose(self.app.db, self.place.server, name)
        await people.set_style(self.app.db, self.place.server, _USER, self._style)

    async def set_strength(self, typed: str) -> None:
        if not re.fullmatch(r"\d(\.\d+)?", typed.strip()) or float(typed) > 2:
            raise SociolectError("The strength is a number from 0 to 2.")
        await channels.update(self.app.db, self.place.server, _CHANNEL, strength=float(typed))

    async def set_engine(self, name: str) -> None:
        if not self.app.models.is_loaded(self.place.server, name):
            click.echo("Loading…", err=True)
        await self.app.models.get(self.place.server, name)
        await channels.update(self.app.db, self.place.server, _CHANNEL, engine=name)
        self._show_notices()
        await self._warn_of_style()

    async def _warn_of_style(self) -> None:
        if self._style and (warning := await style_warning(self.app.router, self.place, self._style)):
            click.echo(warning, err=True)

    def _show_notices(self) -> None:
        notices = self.app.models.notices(self.place.server)
        for notice in notices:
            if notice not in self._notices:
                click.echo(printable(notice), err=True)
        self._notices = notices

    async def _why(self) -> str:
        last = await self.app.router.explain(self.place)
        return _explain(*last) if last else "There is no reply to explain yet."

    async def _ask(self, typed: str) -> None:
        if options := _options(typed):
            voice, text = options.get("voice", ""), options.get("text", "")
        else:
            voice, text = _leading_name(typed, await self._groups())
        if not (voice and text):
            raise SociolectError("Give a voice and a question, as in: /ask pirate where is the gold?")
        await Summons(self.app.router, self.place, self, self._typed(text.lstrip(",: "))).ask(voice)

    async def _scene(self, typed: str) -> None:
        if options := _options(typed):
            names, topic, lines = (options.get(key, "") for key in ("voices", "topic", "lines"))
        else:
            known = await self._groups()
            names, topic = _leading_name(typed, known)
            while topic.startswith(","):
                name, topic = _leading_name(topic[1:].strip(), known)
                names += f", {name}"
            counted = re.search(r"(?:^|\s)(\d{1,2})$", topic)
            topic, lines = (topic[: counted.start()], counted[1]) if counted else (topic, "")
        if not names or not re.fullmatch(r"\d{0,9}", lines):
            raise SociolectError("Give two to four voices, as in: /scene pirate, bard the weather 4")
        summons = Summons(self.app.router, self.place, self, self._typed(topic))
        await summons.scene(names, int(lines) if lines else None)

    async def _groups(self) -> list[str]:
        return [group.name for group in await groups.listed(self.app.db, self.place.server)]

    def _typed(self, text: str) -> Message:
        return _message(_USER, self._user_name, text)


def _options(typed: str) -> dict[str, str]:
    """Of `voice: gus text: hello`. Empty if it is not typed that way."""
    before, *parts = _OPTION.split(typed)
    return {} if before else {key: value.strip() for key, value in zip(parts[::2], parts[1::2], strict=True)}


def _leading_name(typed: str, known: list[str]) -> tuple[str, str]:
    """The longest known name that the text begins with, or else its first word; and the rest."""
    names = "".join(f"{re.escape(name)}(?![^\\s,:])|" for name in sorted(known, key=len, reverse=True))
    found = re.match(f'"(?P<quoted>[^"]+)"|{names}[^\\s,:]*', typed, re.IGNORECASE)
    assert found
    return found["quoted"] or found[0], typed[found.end() :].strip()


async def _typed_lines() -> AsyncIterator[str]:
    """Replies appear above the prompt, so that one can type on and interrupt, as in a real chat."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.patch_stdout import patch_stdout

    prompt = PromptSession[str]("you> ")
    with patch_stdout(raw=True):
        while True:
            try:
                yield await prompt.prompt_async()
            except (EOFError, KeyboardInterrupt):
                return


async def _piped_lines(terminal: Terminal) -> AsyncIterator[str]:
    """A script's lines are all there at once, so each waits for the answer to the one before."""
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        yield line.decode("utf-8-sig", "replace")
        await terminal.app.router.finished(terminal.place)


def _message(author: str, name: str, text: str, *, own: bool = False) -> Message:
    now = datetime.now(UTC)
    time = now.isoformat().replace("+00:00", "Z")
    return Message(
        _CHANNEL, uuid.uuid4().hex, author, name, text, time, now.timestamp(), source="discord", own=own
    )


def _explain(reply: Reply, recalled: list[Recalled]) -> str:
    why = reply.why
    lines = [printable(step) for step in why.steps]
    if why.heat:
        words = [_shaded(printable(word.strip()), pull) for word, pull in why.heat if word.strip()]
        lines.insert(0, f"How much the style steered each word: {' '.join(words)}")
    lines += [printable(f"Recalled: {line.name}: {line.text}") for line in recalled]
    lines += [f"Runner-up: {printable(text)}" for text in why.runners_up]
    return "\n".join(lines)


def _shaded(word: str, pull: float) -> str:
    if not sys.stdout.isatty():
        return f"{word}({pull:.1f})"
    return click.style(word, fg=16, bg=_HEAT[min(int(pull * len(_HEAT)), len(_HEAT) - 1)])
