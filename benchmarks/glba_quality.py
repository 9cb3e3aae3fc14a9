"""Trains GLBA on a corpus and prints its scorecard on the test split, as `sociolect train` and `eval` do.

python benchmarks/glba_quality.py switchboard|tabletop [--minutes 5] [--messages 2000] [--contexts 300]

The version, the cached states and the replies stay in `--work`.
"""

import argparse
import json
import shutil
import time

from glba_corpora import add_corpus_arguments, read_corpus

from sociolect.engines import ScoringJob, TrainingJob
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.scoring.scorecard import CONTEXTS, assess


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--messages", type=int, help="train on only this many; the judge still sees them all")
    parser.add_argument("--contexts", type=int, default=CONTEXTS)
    arguments = parser.parse_args()
    train, test = (arguments.corpora / f"{arguments.corpus}.{split}.jsonl.gz" for split in ("train", "test"))
    work = arguments.work / f"{arguments.corpus}{arguments.messages or ''}"
    version = work / "version"
    shutil.rmtree(version, ignore_errors=True)
    version.mkdir(parents=True)

    engine, start = GlbaEngine(GlbaEngine.Options(), work), time.monotonic()
    transcripts = read_corpus(train, arguments.messages)
    report = engine.train(
        TrainingJob(transcripts, version, None, work, 60 * arguments.minutes, lambda *_: None)
    )
    print(f"trained in {time.monotonic() - start:.0f} s.", *report.notes, flush=True)

    job = ScoringJob(read_corpus(test), lambda: read_corpus(train), version, lambda *_: None)
    card, answers = assess(job, engine.options.backbone, work, arguments.contexts)
    print(json.dumps({row: round(figure, 3) for row, figure in card.items()}))
    with (work / "replies.jsonl").open("w", encoding="utf-8") as file:
        for answer in answers:
            context = [line.text for line in answer.exchange.lines]
            print(json.dumps({"context": context, "group": answer.group, "reply": answer.text}), file=file)


if __name__ == "__main__":
    main()
