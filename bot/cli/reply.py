"""`sociolect reply`: one JSON line in, one out."""

import asyncio
import json
import sys
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

import click
from pydantic import BaseModel, ValidationError

from sociolect.bot.app import App
from sociolect.bot.chat.ports import DEFAULT_NAME
from sociolect.bot.chat.room import MAX_POSTS
from sociolect.bot.cli.shared import engine_option, with_app
from sociolect.bot.store import groups
from sociolect.engines import Conversation, Cue, CueKind, Reply, SociolectError, Style, Turn


class Said(BaseModel):
    speaker: str = ""
    text: str
    own: bool = False


class Request(BaseModel):
    input: str
    speaker: str = ""
    name: str = ""  # the bot's
    history: list[str | Said] | None = None  # strings alternate, and end with the bot's turn
    style: str | None = None


@click.command()
@engine_option
@click.option("--seed", type=click.IntRange(min=0), help="Make the replies repeatable.")
@click.option(
    "--n-best",
    type=click.IntRange(min=1),
    metavar="N",
    help='Add "n_best": up to N candidates, each with its "text" and "score", the reply first.',
)
@with_app
async def reply(app: App, server: str, engine: str, seed: int | None, n_best: int | None) -> None:
    """Answer each line of stdin, for scripts. Nothing is logged.

    \b
    In:  {"input": "hi", "history": ["their turn", "the bot's"], "style": "male"}
    Out: {"replies": [...], "cues": [...], "seconds": 0.8}

    "speaker" names who asks, and "name" the bot. An item of "history" may be {"speaker": "Bo", "text": "hi"},
    with "own": true for the bot's. The output has "guard": "abuse" or "crisis" when the guard answered, and
    "choices" when the engine offers questions that may have been meant.
    """
    number = 0
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        number += 1
        if text := line.decode("utf-8-sig", "replace").strip():
            try:
                request = Request.model_validate_json(text)
            except ValidationError as error:
                problem = error.errors()[0]
                where = "".join(f"{key}: " for key in problem["loc"][:1])
                if problem["loc"][:1] == ("history",):
                    problem["msg"] = 'it is a list of strings, or of objects with "speaker" and "text"'
                raise SociolectError(
                    f'Line {number} should look like {{"input": "hello"}} ({where}{problem["msg"]}).'
                ) from error
            own_seed = None if seed is None else seed + number - 1
            output = await answer(app, server, engine, request, own_seed, n_best)
            click.echo(json.dumps(output, ensure_ascii=False).encode())


async def answer(
    app: App, server: str, engine: str, request: Request, seed: int | None, n_best: int | None = None
) -> dict[str, object]:
    """One request on the way that a channel's turn takes: guard, engine, guard, outgoing filter."""
    turns = await _turns(app, server, request)
    started = time.perf_counter()
    if verdict := await app.guard.check(server, turns, repeats=False):
        replies, cues, first_at = [verdict.reply] if verdict.reply else [], list[Cue](), None
    else:
        loading = time.perf_counter()
        model = await app.models.get(server, engine)
        started += time.perf_counter() - loading
        replies, cues, first_at = await _outputs(app, model.converse("reply", seed), turns)

    async def clean(text: str) -> str:
        return await app.outgoing.apply(server, text)

    async def cleared(texts: Sequence[str]) -> list[str]:
        flags = await app.guard.screen(texts)
        return [text for text, flagged in zip(texts, flags, strict=True) if not flagged]

    result: dict[str, object] = {
        "replies": [await clean(reply.text) for reply in replies],
        "cues": [{"kind": cue.kind, "text": await clean(cue.text)} for cue in cues],
        "seconds": round((first_at or time.perf_counter()) - started, 4),
    }
    if verdict:
        result["guard"] = verdict.kind
    if choices := await cleared([choice for cue in cues for choice in cue.choices]):
        result["choices"] = [await clean(choice) for choice in choices]
    if n_best:
        result["n_best"] = [
            {"text": await clean(text), "score": round(score, 3)}
            for text, score in (replies[0].why.n_best[:n_best] if replies else ())
            if await app.guard.choose(Reply(text), turns)
        ]
    return result


async def _turns(app: App, server: str, request: Request) -> list[Turn]:
    group = await groups.choose(app.db, server, request.style) if request.style else None
    persona = await groups.persona(app.db, server, group) if group else None
    name = persona.name if persona and persona.is_person else request.name or DEFAULT_NAME
    history, turns = request.history or [], []
    for position, said in enumerate(history):
        if isinstance(said, str):
            own = (len(history) - position) % 2 == 1
            said = Said(speaker="" if own else request.speaker, text=said, own=own)
        if said.own:
            turns.append(Turn("bot", said.text, own=True, name=said.speaker or name))
        else:
            turns.append(Turn(f"user {said.speaker}", said.text, name=said.speaker))
    style = Style(persona.group if persona else None, name=name)
    return [*turns, Turn(f"user {request.speaker}", request.input, answer_in=style, name=request.speaker)]


async def _outputs(
    app: App, conversation: Conversation, turns: Sequence[Turn]
) -> tuple[list[Reply], list[Cue], float | None]:
    """What the guard lets through, and when the first reply was ready."""
    for turn in turns:
        conversation.hear(turn)
    replies: list[Reply] = []
    cues: list[Cue] = []
    first_at = None
    async with aclosing(conversation.respond()) as stream:
        async for output in stream:
            if isinstance(output, Reply):
                if (chosen := await app.guard.choose(output, turns)) or not replies:
                    replies.append(chosen or await app.guard.decline(turns))
                    first_at = first_at or time.perf_counter()
                if not chosen or len(replies) == MAX_POSTS:
                    break
            elif output.kind is not CueKind.DONE:
                passes = not output.text or await app.guard.choose(Reply(output.text), turns)
                cues.append(output if passes else replace(output, text=""))
    return replies, cues, first_at
