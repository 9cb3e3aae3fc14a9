"""Reads a corpus in the message format as the product would, for the GLBA benchmarks."""

from argparse import ArgumentParser
from itertools import islice
from pathlib import Path
from tempfile import gettempdir

from sociolect.bot.imports import read_messages
from sociolect.bot.transcripts.building import build_transcripts
from sociolect.engines import Transcript


def read_corpus(path: Path, limit: int | None = None) -> list[Transcript]:
    messages = list(islice(read_messages(path), limit))
    for key, message in enumerate(messages, start=1):
        message.key = key
    return list(build_transcripts(messages))


def add_corpus_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus")
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--work", type=Path, default=Path(gettempdir()) / "sociolect-glba")
