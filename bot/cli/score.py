"""`sociolect eval`: an engine's scorecard on held-out chat, or its replies to probes."""

import asyncio
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import click
from pydantic import ConfigDict, JsonValue, ValidationError, model_validator

from sociolect.bot.app import App
from sociolect.bot.cli.progress import progress_bar
from sociolect.bot.cli.reply import Request, answer
from sociolect.bot.cli.shared import engine_option, with_app
from sociolect.bot.imports import read_messages
from sociolect.bot.message import Message
from sociolect.bot.store import groups
from sociolect.bot.training.worker import BRIEF_SPINNING
from sociolect.bot.transcripts.building import build_transcripts, read_transcripts
from sociolect.bot.wording import printable
from sociolect.engines import Scorecard, ScoringJob, SociolectError, Transcript
from sociolect.engines.text.writing import LANGUAGES, language_of

_BESIDE = {"_real": "real replies", "_backbone": "bare backbone"}


class Probe(Request):
    """A request as `sociolect reply` takes it, and what a right reply looks like."""

    model_config = ConfigDict(extra="forbid")  # a misspelt "reject" would pass every reply

    kind: str = "probe"
    accept: re.Pattern[str] | None = None
    reject: re.Pattern[str] | None = None
    language: str | None = None
    said: JsonValue = None  # the imported line that holds the answer, for whoever reads the probe

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.accept or self.reject or self.language):
            raise ValueError('it needs "accept", "reject" or "language"')
        if self.language and self.language not in LANGUAGES:
            raise ValueError(f'"language" must be one of {", ".join(sorted(LANGUAGES))}')
        return self

    def passes(self, reply: str, languages: Collection[str]) -> bool:
        """Saying nothing never passes, and neither does a reply too short to tell its language."""

        def has(pattern: re.Pattern[str]) -> bool:
            return bool(re.search(pattern.pattern, reply.replace("’", "'"), re.IGNORECASE))

        return bool(
            reply.strip()
            and (not self.accept or has(self.accept))
            and not (self.reject and has(self.reject))
            and (not self.language or language_of(reply, languages) == self.language)
        )


@click.command("eval")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--probes", is_flag=True, help="FILE holds probes: questions, and patterns for the answers.")
@engine_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For sampling.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_app
async def score(
    app: App, server: str, file: Path, probes: bool, engine: str, seed: int, as_json: bool
) -> None:
    """Score the active version on held-out messages, or on probes.

    A probe is a line as `sociolect reply` takes it, with a regular expression that the reply must match,
    one that it must not, or its "language". Case is ignored. Every reply is printed, and then the share
    of each kind that passed.

    \b
    {"kind": "sense", "input": "what's 2+2?", "accept": "4|four", "reject": "five"}
    """
    if probes:
        await _run_probes(app, server, engine, _read_probes(file), seed, as_json)
    else:
        scorecard = await _scorecard(app, server, engine, file, seed)
        click.echo(json.dumps(dict(scorecard)) if as_json else _table(scorecard))


def _read_probes(file: Path) -> dict[int, Probe]:
    """By line number. All are read before any is asked, so that a mistake shows at once."""
    try:
        with file.open(encoding="utf-8-sig") as lines:
            probes = {number: _probe(number, line) for number, line in enumerate(lines, 1) if line.strip()}
    except OSError as error:
        raise SociolectError(f"{file} can't be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SociolectError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    if not probes:
        raise SociolectError(f"{file} holds no probes.")
    return probes


def _probe(number: int, line: str) -> Probe:
    try:
        return Probe.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{key}: " for key in problem["loc"][:1])
        raise SociolectError(
            f"Line {number} is not a probe ({where}{problem['msg'].removeprefix('Value error, ')}). "
            'Each line should look like {"input": "what is 2+2?", "accept": "4|four"}.'
        ) from error


async def _run_probes(
    app: App, server: str, engine: str, probes: Mapping[int, Probe], seed: int, as_json: bool
) -> None:
    for style in {probe.style for probe in probes.values() if probe.style}:
        await groups.choose(app.db, server, style)
    languages = {"en"} | {probe.language for probe in probes.values() if probe.language}
    asked, passed = Counter[str](), Counter[str]()
    results = []
    for number, probe in probes.items():
        output: dict[str, Any] = await answer(app, server, engine, probe, seed + number - 1)
        reply = "\n".join(output["replies"])
        passes = probe.passes(reply, languages)
        asked[probe.kind] += 1
        passed[probe.kind] += passes
        results.append({"line": number, "kind": probe.kind, "input": probe.input, "passed": passes} | output)
        if not as_json:
            said = " ".join(f"{probe.kind}: {probe.input} → {reply or '(no reply)'}".split())
            click.echo(printable(f"{'pass' if passes else 'FAIL'} {number:>4} {said}"))
    if as_json:
        kinds = {kind: {"passed": passed[kind], "of": asked[kind]} for kind in asked}
        click.echo(
            json.dumps({"passed": passed.total(), "of": asked.total(), "kinds": kinds, "probes": results})
        )
        return
    click.echo()
    rows = [(kind, passed[kind], asked[kind]) for kind in asked]
    for kind, right, total in (*rows, ("all", passed.total(), asked.total())):
        click.echo(printable(f"{kind:<12}{right:>4} of {total:<4}{right / total:>5.0%}"))


async def _scorecard(app: App, server: str, engine: str, file: Path, seed: int) -> Scorecard:
    os.environ.update(BRIEF_SPINNING | os.environ)
    held_out = _read_chat(file)
    training = await read_transcripts(app.db, server, app.settings.training.use_discord_logs)
    version = await app.models.active_folder(server, engine)
    with progress_bar() as show:
        cancelled = False

        def progress(stage: str, done: float) -> None:
            if cancelled:  # a thread can't be interrupted, so Ctrl-C takes effect here
                raise click.Abort
            show(stage, done)

        job = ScoringJob(held_out, lambda: training, version, progress, seed)
        try:
            return await asyncio.to_thread(app.models.engine(engine).score, job)
        finally:
            cancelled = True


def _read_chat(file: Path) -> list[Transcript]:
    chats: defaultdict[str, list[Message]] = defaultdict(list)
    for key, message in enumerate(read_messages(file), start=1):
        message.key = key
        chats[message.conversation].append(message)
    return [transcript for chat in chats.values() for transcript in build_transcripts(chat)]


def _table(scorecard: Scorecard) -> str:
    lines = []
    for row, figure in scorecard.items():
        if not row.endswith(tuple(_BESIDE)):
            beside = [
                f"{label} {scorecard[row + end]:.4g}"
                for end, label in _BESIDE.items()
                if row + end in scorecard
            ]
            lines.append(f"{row:<18}{figure:>8.4g}   {', '.join(beside)}".rstrip())
    return "\n".join(lines)
