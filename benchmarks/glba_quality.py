"""Trains GLBA on a corpus and prints its scorecard, as `sociolect train` and `eval` do.

python benchmarks/glba_quality.py switchboard|tabletop [--minutes 15] [--messages 2000] [--test]

It scores a validation split of the training file. Give `--test` only for a figure to publish. The version,
the cached states and the replies stay in `--work`.
"""

import argparse
import json
import shutil
import time

from glba_corpora import add_corpus_arguments, read_corpus, with_validation

from sociolect.engines import ScoringJob, TrainingJob
from sociolect.engines.glba import GlbaEngine, profiles
from sociolect.engines.glba.scoring.scorecard import CONTEXTS, assess


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--backbone", default="large")
    parser.add_argument("--minutes", type=float, default=15, help="0 scores the version already in --work")
    parser.add_argument("--messages", type=int, help="train on only this many; the judge still sees them all")
    parser.add_argument("--contexts", type=int, default=CONTEXTS)
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    train, test = (arguments.corpora / f"{arguments.corpus}.{split}.jsonl.gz" for split in ("train", "test"))
    work = arguments.work / f"{arguments.corpus}{arguments.messages or ''}-{arguments.backbone}"
    version = work / "version"
    training, validation = with_validation(read_corpus(train))

    if arguments.minutes:
        shutil.rmtree(version, ignore_errors=True)
        version.mkdir(parents=True)
        engine, start = GlbaEngine(GlbaEngine.Options(backbone=arguments.backbone), work), time.monotonic()
        some = with_validation(read_corpus(train, arguments.messages))[0] if arguments.messages else training
        report = engine.train(TrainingJob(some, version, None, work, 60 * arguments.minutes, lambda *_: None))
        print(f"trained in {time.monotonic() - start:.0f} s.", report.before, report.after, *report.notes)

    scored = read_corpus(test) if arguments.test else validation
    job = ScoringJob(scored, lambda: training, version, lambda *_: None)
    card, answers = assess(
        job, profiles.named(arguments.backbone), work, arguments.contexts, perplexity=False
    )
    print(json.dumps({row: round(figure, 3) for row, figure in card.items()}))
    with (work / "replies.jsonl").open("w", encoding="utf-8") as file:
        for answer in answers:
            context = [line.text for line in answer.exchange.lines]
            print(json.dumps({"context": context, "group": answer.group, "reply": answer.text}), file=file)


if __name__ == "__main__":
    main()
