"""MRDF beside three baselines on the question sets, and what each treatment is worth.

python -m benchmarks.mrdf_accuracy [--development ../shared/mrdf] [--seeds 3] [--ablation] [--no-encoder]

A baseline says "I don't know" below the similarity that gets it most right on the tuning sets.
"""

import argparse
import asyncio
import tempfile
from functools import cache
from itertools import chain
from pathlib import Path
from statistics import fmean, median

from rapidfuzz.distance import JaroWinkler, Levenshtein
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.mrdf_questions import SETS, Answer, ask, read_sets, rested_model
from sociolect.engines.mrdf.search import TREATMENTS
from sociolect.engines.text.encoder import SharedEncoder


def nearest_sentence(corpus, similarity):
    sentences = [lesson.replies[0] for lesson in corpus if not lesson.prompt]
    return lambda text: max((similarity(text, sentence), sentence) for sentence in sentences)


def tf_idf(corpus):
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(1, 3))
    matrix = vectorizer.fit_transform(lesson.prompt or lesson.replies[0] for lesson in corpus)

    def nearest(text):
        cosines = (matrix @ vectorizer.transform([text]).T).toarray()
        return cosines.max(), corpus[cosines.argmax()].replies[0]

    return nearest


def lookups(each):
    """For each baseline and question: the question, the nearest text's similarity, and its answer."""
    corpus = each.lessons.corpus
    peers = (
        nearest_sentence(corpus, Levenshtein.normalized_similarity),
        nearest_sentence(corpus, JaroWinkler.similarity),
        tf_idf(corpus),
    )
    return [[(question, *peer(question["input"])) for question in each.questions] for peer in peers]


def right_above(threshold, found):
    return right(Answer(question, [line] if near > threshold else []) for question, near, line in found)


@cache
def thresholds():
    by_peer = zip(*map(lookups, read_sets(SETS / "tuning")), strict=True)
    found = [list(chain(*each)) for each in by_peer]
    return [max(range(100), key=lambda percent: right_above(percent / 100, each)) / 100 for each in found]


def baselines(each):
    return list(map(right_above, thresholds(), lookups(each)))


async def answers_to(each, seeds, encoder, treatments=TREATMENTS):
    with tempfile.TemporaryDirectory() as folder:
        model = await rested_model(each.lessons, Path(folder), encoder)
        model.treatments = treatments
        asked = [question for question in each.questions for _ in range(seeds)]
        answers = [await ask(model, question, seed) for seed, question in enumerate(asked)]
        await model.close()
    return answers


def right(answers, kind=None):
    return 100 * fmean(each.right for each in answers if kind in (None, each.question["kind"]))


def row(name, answers, peers):
    later = [reply in each.question["accept"] for each in answers for reply in each.replies[1:]]
    figures = [*peers, right(answers), *(right(answers, kind) for kind in ("unknown", "wh", "paraphrase"))]
    milliseconds = 1000 * median(each.seconds for each in answers)
    cells = [
        name,
        *(f"{figure:.1f}" for figure in figures),
        f"{sum(later)}/{len(later)}",
        f"{milliseconds:.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


async def compare(title, sets, seeds, encoder):
    print(
        f"\n| {title} | Levenshtein | Jaro-Winkler | tf-idf | MRDF | unknown | wh | paraphrase | later | ms |"
    )
    print("|---" * 10 + "|")
    everything, all_peers = [], []
    for each in sets:
        answers, peers = await answers_to(each, seeds, encoder), baselines(each)
        row(each.name, answers, peers)
        everything += answers
        all_peers.append(peers)
    row("all", everything, [fmean(column) for column in zip(*all_peers, strict=True)])


async def ablate(sets, encoder):
    print("\n| Without | First reply right | wh | context | unknown |\n|---|---|---|---|---|")
    for left_out in (None, *TREATMENTS):
        kept = [treatment for treatment in TREATMENTS if treatment is not left_out]
        answers = [answer for each in sets for answer in await answers_to(each, 1, encoder, kept)]
        figures = " | ".join(f"{right(answers, kind):.1f}" for kind in (None, "wh", "context", "unknown"))
        print(f"| {type(left_out).__name__ if left_out else 'nothing'} | {figures} |", flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--development", type=Path, default=Path("../shared/mrdf"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ablation", action="store_true", help="on the held-out sets, with one seed")
    parser.add_argument("--no-encoder", action="store_true", help="MRDF works from words alone")
    options = parser.parse_args()
    encoder = None if options.no_encoder else SharedEncoder()
    held_out = read_sets(SETS / "held-out")
    await compare("Held out", held_out, options.seeds, encoder)
    await compare("Tuning", read_sets(SETS / "tuning"), options.seeds, encoder)
    if options.development.is_dir():
        await compare("Development", read_sets(options.development), options.seeds, encoder)
    if options.ablation:
        await ablate(held_out, encoder)
    if encoder:
        await encoder.close()


if __name__ == "__main__":
    asyncio.run(main())
