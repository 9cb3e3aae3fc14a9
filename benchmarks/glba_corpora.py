"""Reads a corpus in the message format as the product would, for the GLBA benchmarks."""

from argparse import ArgumentParser
from itertools import islice
from pathlib import Path
from tempfile import gettempdir

from sociolect.bot.imports import read_messages
from sociolect.bot.transcripts.building import build_transcripts
from sociolect.engines import Transcript
from sociolect.engines.glba.training.passages import lot_of

_VALIDATION_SHARE = 0.1


def read_corpus(path: Path, limit: int | None = None) -> list[Transcript]:
    messages = list(islice(read_messages(path), limit))
    for key, message in enumerate(messages, start=1):
        message.key = key
    return list(build_transcripts(messages))


def with_validation(transcripts: list[Transcript]) -> tuple[list[Transcript], list[Transcript]]:
    """A training file, cut by whole transcripts into what to train on and what to choose settings on."""
    held = [lot_of(it.id) < _VALIDATION_SHARE for it in transcripts]
    return tuple(
        [it for it, its in zip(transcripts, held, strict=True) if its == side] for side in (False, True)
    )


def add_corpus_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--work", type=Path, default=Path(gettempdir()) / "sociolect-glba")
