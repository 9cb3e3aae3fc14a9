"""Showing how far a long command has got."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click
from tqdm import tqdm

from sociolect.bot.training.job import Job
from sociolect.bot.training.trainer import Trainer
from sociolect.bot.wording import printable
from sociolect.engines import Progress, SociolectError


class AboveProgress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line for each stage and each tenth of the work."""
    plain, timed = "{desc}{percentage:3.0f}%|{bar}| {elapsed}", ", {remaining} left"
    with tqdm(total=1.0, bar_format=plain, leave=False, miniters=0, smoothing=0, disable=None) as bar:
        logged = None

        def show(stage: str, done: float) -> None:
            nonlocal logged
            if not bar.disable:
                if done < bar.n:  # a new piece of work, as training is after a download
                    bar.reset()
                bar.bar_format = plain + timed if done > 0.05 else plain  # any earlier, it is a wild guess
                bar.set_description(stage, refresh=False)
                bar.update(min(done, 1.0) - bar.n)
            elif logged != (logged := (stage, int(done * 10))):
                click.echo(f"{done:4.0%} {stage}", err=True)

        yield show


async def follow(job: Job, trainer: Trainer | None = None) -> None:
    """Show a training job's progress until it ends, then print its report, in full given its trainer."""
    with progress_bar() as show:
        while not job.ended:
            await job.wait(0.25)
            show(job.stage, job.done)
    text = printable(await trainer.show(job.server, job.result) if trainer else job.summary())
    if any(outcome.failed for outcome in job.outcomes) or not job.outcomes:
        raise SociolectError(text or "Training could not start.")
    click.echo(text)
