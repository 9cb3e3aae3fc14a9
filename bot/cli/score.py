"""`sociolect eval`."""

import asyncio
import json
import os
from collections import defaultdict
from pathlib import Path

import click

from sociolect.bot.app import App
from sociolect.bot.cli.progress import progress_bar
from sociolect.bot.cli.shared import with_app
from sociolect.bot.imports import read_messages
from sociolect.bot.message import Message
from sociolect.bot.training.process import BRIEF_SPINNING
from sociolect.bot.transcripts.building import build_transcripts
from sociolect.bot.transcripts.examples import read_transcripts
from sociolect.engines import Scorecard, ScoringJob, Transcript

_ENGINE = "glba"  # the one with a scorecard
_BESIDE = {"_real": "real replies", "_backbone": "bare backbone"}


@click.command("eval")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_app
async def score(app: App, server: str, file: Path, as_json: bool) -> None:
    """Score the active glba version on held-out messages."""
    os.environ.update(BRIEF_SPINNING | os.environ)
    held_out = _read(file)
    training = await read_transcripts(app.db, server, app.settings.training.use_discord_logs)
    version = await app.models.active_folder(server, _ENGINE)
    with progress_bar() as show:
        cancelled = False

        def progress(stage: str, done: float) -> None:
            if cancelled:  # a thread can't be interrupted, so Ctrl-C takes effect here
                raise click.Abort
            show(stage, done)

        job = ScoringJob(held_out, lambda: training, version, progress)
        try:
            scorecard = await asyncio.to_thread(app.models.engine(_ENGINE).score, job)
        finally:
            cancelled = True
    click.echo(json.dumps(dict(scorecard)) if as_json else _table(scorecard))


def _read(file: Path) -> list[Transcript]:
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
