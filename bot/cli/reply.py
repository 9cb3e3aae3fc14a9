"""`sociolect reply`: one JSON line in, one out."""

import asyncio
import json
import sys
import time
from contextlib import aclosing

import click
from pydantic import BaseModel, ValidationError

from sociolect.bot.app import App
from sociolect.bot.chat.speech import MAX_REPLIES
from sociolect.bot.cli.shared import engine_option, with_app
from sociolect.bot.store import groups
from sociolect.engines import CueKind, Reply, SociolectError, Style, Turn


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
                raise SociolectError(
                    f'Line {number} should look like {{"input": "hello"}} ({where}{problem["msg"]}).'
                ) from error
            own_seed = None if seed is None else seed + number - 1
            output = await answer(app, server, engine, request, own_seed, n_best)
            click.echo(json.dumps(output, ensure_ascii=False).encode())


async def answer(
    app: App, server: str, engine: str, request: Request, seed: int | None, n_best: int | None = None
) -> dict[str, object]:
    group = await groups.choose(app.db, server, request.style) if request.style else None
    model = await app.models.get(server, engine)
    started = time.perf_counter()
    conversation = model.converse("reply", seed)
    history = request.history or []
    for position, said in enumerate(history):
        if isinstance(said, str):
            own = (len(history) - position) % 2 == 1
            said = Said(speaker="" if own else request.speaker, text=said, own=own)
        if said.own:
            conversation.hear(Turn("bot", said.text, own=True, name=said.speaker or request.name))
        else:
            conversation.hear(Turn(f"user {said.speaker}", said.text, name=said.speaker))
    style = Style(group, name=request.name)
    conversation.hear(Turn(f"user {request.speaker}", request.input, answer_in=style, name=request.speaker))
    replies: list[str] = []
    cues: list[dict[str, str]] = []
    candidates: tuple[tuple[str, float], ...] = ()
    first_at = None
    async with aclosing(conversation.respond()) as stream:
        async for output in stream:
            if isinstance(output, Reply):
                first_at = first_at or time.perf_counter()
                candidates = candidates or output.why.n_best
                replies.append(await app.outgoing.apply(server, output.text))
                if len(replies) == MAX_REPLIES:
                    break
            elif output.kind is not CueKind.DONE:
                cues.append({"kind": output.kind, "text": await app.outgoing.apply(server, output.text)})
    result: dict[str, object] = {
        "replies": replies,
        "cues": cues,
        "seconds": round((first_at or time.perf_counter()) - started, 4),
    }
    if n_best:
        result["n_best"] = [
            {"text": await app.outgoing.apply(server, text), "score": round(score, 3)}
            for text, score in candidates[:n_best]
        ]
    return result
