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
from sociolect.bot.chat.ports import Addressee, Place
from sociolect.bot.cli.shared import engine_option, with_app
from sociolect.bot.message import Message
from sociolect.bot.store import channels, groups, people
from sociolect.bot.wording import printable
from sociolect.engines import Reply, SociolectError

_CHANNEL = "terminal"
_USER = "you"
_HELP = "Commands: /style [GROUP], /strength 0-2, /engine NAME, /why, /clear, /quit."
_HEAT = (255, 229, 222, 215, 203)  # from white through yellow to red, in the 256-colour palette


@click.command()
@engine_option
@click.option("--style", metavar="GROUP", help="The group to talk like, such as male or female.")
@with_app
async def chat(app: App, server: str, engine: str, style: str | None) -> None:
    """Chat in the terminal. No token is needed."""
    terminal = Terminal(app, Place(server, _CHANNEL, _CHANNEL))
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

    def __init__(self, app: App, place: Place) -> None:
        self.app = app
        self.place = place

    def may_post(self) -> bool:
        return True

    def typing(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def post(self, text: str, reply_to: str | None = None) -> Message:
        print(f"bot> {printable(text)}", flush=True)
        return _message("sociolect", text, own=True)

    async def enter(self, line: str) -> None:
        command, _, argument = line.partition(" ")
        match command.lower():
            case "/style" if argument:
                await self.set_style(argument)
            case "/style":
                known = await groups.listed(self.app.db, self.place.server)
                click.echo(f"Styles: {', '.join(group.name for group in known)}, {groups.DEFAULT}.")
            case "/strength":
                await self.set_strength(argument)
            case "/engine":
                await self.set_engine(argument.strip().lower())
            case "/why":
                reply = self.app.router.last_reply(self.place)
                click.echo(_explain(reply) if reply else "There is no reply to explain yet.")
            case "/clear":
                await self.app.router.clear_context(self.place)
            case _ if line.startswith("/"):
                raise SociolectError(_HELP)
            case _ if line:
                await self.app.router.receive(self.place, self, _message(_USER, line), Addressee.BOT)
                self.app.router.end_burst(self.place, _USER)

    async def set_style(self, name: str) -> None:
        group = await groups.choose(self.app.db, self.place.server, name)
        await people.set_style(self.app.db, self.place.server, _USER, group)

    async def set_strength(self, typed: str) -> None:
        if not re.fullmatch(r"\d(\.\d+)?", typed.strip()) or float(typed) > 2:
            raise SociolectError("The strength is a number from 0 to 2.")
        await channels.update(self.app.db, self.place.server, _CHANNEL, strength=float(typed))

    async def set_engine(self, name: str) -> None:
        if not self.app.models.is_loaded(self.place.server, name):
            click.echo("Loading…", err=True)
        await self.app.models.get(self.place.server, name)
        await channels.update(self.app.db, self.place.server, _CHANNEL, engine=name)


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


def _message(author: str, text: str, *, own: bool = False) -> Message:
    now = datetime.now(UTC)
    time = now.isoformat().replace("+00:00", "Z")
    return Message(
        _CHANNEL, uuid.uuid4().hex, author, author, text, time, now.timestamp(), source="discord", own=own
    )


def _explain(reply: Reply) -> str:
    why = reply.why
    lines = [printable(step) for step in why.steps]
    if why.heat:
        words = [_shaded(printable(word.strip()), pull) for word, pull in why.heat if word.strip()]
        lines.insert(0, f"How much the style steered each word: {' '.join(words)}")
    lines += [f"Runner-up: {printable(text)}" for text in why.runners_up]
    return "\n".join(lines)


def _shaded(word: str, pull: float) -> str:
    if not sys.stdout.isatty():
        return f"{word}({pull:.1f})"
    return click.style(word, fg=16, bg=_HEAT[min(int(pull * len(_HEAT)), len(_HEAT) - 1)])
