"""Draws style against relevance and fluency over the strength dial: no group, Static and Dyna.

python benchmarks/glba_curves.py switchboard [--passages 150] [--contexts 60] [--picture FILE]

Both variants are taught from the same passages. Fluency is judged by a model that has no part in the replies.
"""

import argparse
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from glba_corpora import add_corpus_arguments, read_corpus
from matplotlib.figure import Figure

from sociolect.engines import Style
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model.version import LoadedVersions
from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.scoring.scorecard import Answer, Panel, answer_all, exchanges_of
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import StateCache, bare_perplexity, encode_passages
from sociolect.engines.glba.training.fitting import Dataset, fit_version
from sociolect.engines.glba.training.passages import (
    Message,
    Passage,
    in_reading_order,
    messages_of,
    passages_of,
)
from sociolect.engines.text.prompt import Line

STRENGTHS = (0.5, 1.0, 2.0)
FLUENCY_JUDGE = "distilbert/distilgpt2"
AXES = {
    "relevance": "relevance",
    "perplexity": "distilgpt2's perplexity of the replies (lower is more fluent)",
}

Curves = dict[str, dict[float, dict[str, float]]]


def perplexity(judge: LanguageModel, answers: Sequence[Answer]) -> float:
    passages = (Passage((Line(True, it.text),), {0: Message(it.text, None, 0)}) for it in answers)
    return bare_perplexity(judge.backbone, list(chain.from_iterable(encode_passages(judge, passages))))


def draw(curves: Curves, path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (row, label) in zip(figure.subplots(1, 2, sharey=True), AXES.items(), strict=True):
        for variant, points in curves.items():
            places = [(card[row], card["style"]) for card in points.values()]
            axes.plot(*zip(*places, strict=True), "o-", label=variant)
            for strength, place in zip(points, places, strict=True):
                axes.annotate(f"{strength:g}", place, xytext=(5, 3), textcoords="offset points")
        axes.set_xlabel(label)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("style (points show the strength)")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--passages", type=int, default=150)
    parser.add_argument("--contexts", type=int, default=60)
    parser.add_argument("--picture", type=Path, default=Path("docs/glba-curves.png"))
    arguments = parser.parse_args()
    train, test = (
        read_corpus(arguments.corpora / f"{arguments.corpus}.{split}.jsonl.gz") for split in ("train", "test")
    )
    messages = messages_of(train)
    groups = sorted({message.group for message in messages if message.group})
    lm, judge, clock = (
        LanguageModel(named("small-1")),
        LanguageModel(named(FLUENCY_JUDGE)),
        Clock(lambda *_: None),
    )
    dataset = Dataset(
        messages, in_reading_order(passages_of(train, lm.format), messages)[: arguments.passages], groups
    )
    cache = StateCache(arguments.work / arguments.corpus, lm.fingerprint)
    panel, exchanges = Panel(messages, messages_of(test), groups), exchanges_of(test, arguments.contexts, 0)

    static, dyna = (fit_version(lm, dataset, clock, cache, 0, gated=it).version for it in (False, True))
    variants = {"no group": (dyna, [0.0]), "Static": (static, STRENGTHS), "Dyna": (dyna, STRENGTHS)}
    curves: Curves = {variant: {} for variant in variants}
    for variant, (version, strengths) in variants.items():
        for strength in strengths:
            styles = [Style(group, strength) for group in groups]
            answers = answer_all(lm, LoadedVersions(version, version), exchanges, styles, clock, 0)
            card = curves[variant][strength] = panel.rate(answers) | {
                "perplexity": perplexity(judge, answers)
            }
            print(variant, strength, *(f"{row} {card[row]:.2f}" for row in ("style", *AXES)), flush=True)
    draw(curves, arguments.picture)


if __name__ == "__main__":
    main()
