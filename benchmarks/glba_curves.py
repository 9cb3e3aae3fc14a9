"""Draws style against relevance and fluency over the strength dial, for no group, Static and Dyna.

python benchmarks/glba_curves.py switchboard [--contexts 60] [--picture docs/glba-curves.png]

Both heads are taught on the same passages. The replies go to `--work` shuffled and numbered, with the
variants in a separate key, so that they can be labelled blind.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import fmean

from glba_corpora import add_corpus_arguments, read_corpus
from matplotlib.figure import Figure

from sociolect.engines import Style
from sociolect.engines.glba.reader import Reader
from sociolect.engines.glba.scoring.scorecard import Answer, Panel, answer_all, exchanges_of
from sociolect.engines.glba.script import Line
from sociolect.engines.glba.shipped import DEFAULT_BACKBONE
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import bare_perplexity
from sociolect.engines.glba.training.passages import (
    Message,
    Passage,
    in_reading_order,
    messages_of,
    passages_of,
)
from sociolect.engines.glba.training.states import StateCache, read_passages
from sociolect.engines.glba.training.teaching import Syllabus, teach
from sociolect.engines.glba.version import Repertoire

STRENGTHS = (0.5, 1.0, 2.0)
PASSAGES = 200
COLOURS = {"Dyna": "#0072b2", "Static": "#d55e00"}

Point = tuple[str, float]  # variant, strength


def fluency(reader: Reader, answers: list[Answer]) -> float:
    """The replies' perplexity to the backbone, with no head and no context: lower is more fluent."""
    passages = [Passage((Line(True, it.text),), {0: Message(it.text, None, 0)}) for it in answers]
    return bare_perplexity(reader.backbone, [it for batch in read_passages(reader, passages) for it in batch])


def draw(cards: dict[Point, dict[str, float]], title: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    figure.suptitle(title)
    plain = cards["No group", 0]
    rows = {
        "relevance": "relevance (higher is better)",
        "perplexity": "perplexity of the replies (lower is better)",
    }
    for axes, (row, label) in zip(figure.subplots(1, 2), rows.items(), strict=True):
        for variant, colour in COLOURS.items():
            curve = [plain, *(cards[variant, strength] for strength in STRENGTHS)]
            axes.plot(
                [it["style"] for it in curve], [it[row] for it in curve], "o-", color=colour, label=variant
            )
            for strength, card in zip(STRENGTHS, curve[1:], strict=True):
                place = card["style"], card[row]
                axes.annotate(f"{strength:g}", place, xytext=(4, 5), textcoords="offset points", color=colour)
        axes.plot(plain["style"], plain[row], "ks", label="No group")
        if row == "relevance":
            axes.plot(plain["style_real"], plain["relevance_real"], "k*", markersize=11, label="Real people")
        axes.set(xlabel="style (points are marked with their strength)", ylabel=label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def write_blind(answers: dict[Point, list[Answer]], folder: Path) -> None:
    rows = [(point, answer) for point, own in answers.items() if point[1] in (0, 1) for answer in own]
    rows = list({(point, it.exchange, it.text): (point, it) for point, it in rows}.values())
    random.Random(0).shuffle(rows)
    sheet = (
        f"{n}\t{' / '.join(line.text for line in it.exchange.lines)}\t{it.text}"
        for n, (_, it) in enumerate(rows)
    )
    (folder / "blind.tsv").write_text("\n".join(sheet), encoding="utf-8")
    (folder / "key.json").write_text(json.dumps([variant for (variant, _), _ in rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--contexts", type=int, default=60)
    parser.add_argument("--picture", type=Path, default=Path("docs/glba-curves.png"))
    arguments = parser.parse_args()
    train, test = (
        read_corpus(arguments.corpora / f"{arguments.corpus}.{it}.jsonl.gz") for it in ("train", "test")
    )
    work, reader, clock = arguments.work / arguments.corpus, Reader(DEFAULT_BACKBONE), Clock(lambda *_: None)

    messages = messages_of(train)
    groups = sorted({message.group for message in messages if message.group})
    syllabus = Syllabus(messages, in_reading_order(passages_of(train), messages)[:PASSAGES], groups)
    exchanges = exchanges_of(test, arguments.contexts, seed=1)
    answers: dict[Point, list[Answer]] = {}
    for variant in COLOURS:
        cache = StateCache(work, reader.fingerprint)
        heads = Repertoire(teach(reader, syllabus, clock, cache, seed=0, gated=variant == "Dyna").version)
        points = [("No group", 0.0)] * (not answers) + [(variant, strength) for strength in STRENGTHS]
        styles = [Style(group, strength) for _, strength in points for group in groups]
        written = answer_all(reader, heads, exchanges, styles, clock, seed=0)
        for at, point in enumerate(points):
            answers[point] = [it for n, it in enumerate(written) if n % len(styles) // len(groups) == at]

    panel, cards = Panel(messages, messages_of(test), groups), {}
    for point, own in answers.items():
        cards[point] = panel.rate(own) | {"perplexity": fluency(reader, own)}
        words = fmean(len(answer.text.split()) for answer in own)
        print(
            *point, {row: round(it, 2) for row, it in cards[point].items()}, f"{words:.1f} words", flush=True
        )
    write_blind(answers, work)
    draw(cards, f"{arguments.corpus}: {len(exchanges) * len(groups)} replies a point", arguments.picture)


if __name__ == "__main__":
    main()
