"""Fit the meaning vote's weights on the tuning sets, and print them for engines/mrdf/meaning.py.

    python -m benchmarks.mrdf_fit_meaning [../shared/mrdf]

The model is a softmax over a question's guesses and saying nothing, whose log-odds are 0. The threshold is
then set, with each set left out of the fit in turn, to the lowest that keeps wrong answers under a limit.
"""

import argparse
import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

from benchmarks.mrdf_fit import Witness
from benchmarks.mrdf_questions import SETS, ask, faq_sets, read_sets, rested_model, starter_sets
from sociolect.engines import Lessons
from sociolect.engines.mrdf import meaning
from sociolect.engines.mrdf.corpus import Corpus
from sociolect.engines.mrdf.pool import FLOOR, log_odds_of
from sociolect.engines.mrdf.vectors import VectorCache
from sociolect.engines.text.encoder import SharedEncoder

PENALTY = 0.03
MOST_WRONG = 0.08
IMPORTANCE = {"faq": 1.0, "as taught": 0.2, "few lessons": 0.25, "small talk": 0.5, "patterned": 0.4}


@dataclass
class Case:
    origin: str
    kind: str
    answerable: bool
    guesses: list[meaning.Guess]
    signs: np.ndarray  # (guess, sign)
    right: np.ndarray  # (guess,)


async def by_words(lessons, questions):
    """For each question, the other votes' best log-odds: for a taught answer, and for the starter's."""
    found = []
    with tempfile.TemporaryDirectory() as cache:
        model = await rested_model(lessons, Path(cache))
        model.treatments = (*model.treatments, witness := Witness())
        for question in questions:
            witness.question = None
            await ask(model, question, seed=0)
            voted = [each for each in witness.question.candidates.values() if each.score > FLOOR]
            best = (max([FLOOR, *(e.score for e in voted if e.entry.taught == it)]) for it in (True, False))
            found.append(tuple(map(log_odds_of, best)))
        await model.close()
    return found


async def cases(origin, kind, lessons, questions, encoder, small_talk=None):
    index, found = meaning.index_of(Corpus(lessons.corpus, lessons.added)), []
    taught = {entry.answer for entry in index.entries}
    with tempfile.TemporaryDirectory() as cache:
        await meaning.Meaning(index, VectorCache(encoder, Path(cache))).prepare(None)
    for question, rival in zip(questions, small_talk or [0] * len(questions), strict=True):
        guesses = await index.guesses(question["input"], rival)
        signs = np.array([[guess.signs[name] for name in meaning.WEIGHTS] for guess in guesses])
        right = np.array([guess.entry.answer in question["accept"] for guess in guesses])
        found.append(Case(origin, kind, bool(taught & set(question["accept"])), guesses, signs, right))
    return found


async def collect(development, encoder):
    found = []
    talk = {each.name[-2:]: each.questions for each in starter_sets()}
    for number, each in enumerate(faq_sets("tuning")):
        name, added = each.name, each.lessons.added
        chatter = [line for line in talk.get(name[:2], [])[number % 3 :: 3] if not line.get("history")]
        for kind, questions in (("faq", each.questions), ("small talk", chatter)):
            rivals = [starter for _, starter in await by_words(each.lessons, questions)]
            found += await cases(name, kind, each.lessons, questions, encoder, rivals)
        found += await cases(name, "few lessons", Lessons(added=added[::4]), each.questions, encoder)
        aside = each.questions[-1]["input"]  # each set ends on a line that is off its subject
        verbatim = [
            {"input": text, "accept": lesson.replies}
            for lesson in added
            for text in (lesson.prompt, f"{aside}. {lesson.prompt}", f"{aside} {lesson.prompt}")
        ]
        rivals = [11 * (at % 6 == 0) for at in range(len(verbatim))]  # a lesson outranks the starter's prompt
        found += await cases(name, "as taught", each.lessons, verbatim, encoder, rivals)
    for each in read_sets(SETS / "tuning") + read_sets(development):
        alone = [question for question in each.questions if not question.get("history")]
        votes = await by_words(each.lessons, alone)
        missed = [question for question, (taught, _) in zip(alone, votes, strict=True) if taught <= 0]
        found += await cases(each.name, "patterned", each.lessons, missed, encoder)
    return found


def fit(cases):
    signs, right = np.concatenate([c.signs for c in cases]), np.concatenate([c.right for c in cases])
    owner = np.repeat(np.arange(len(cases)), [len(case.right) for case in cases])
    reached = np.bincount(owner, right) > 0
    importance = np.array([IMPORTANCE[case.kind] * (1 if case.answerable else 1.5) for case in cases])

    def loss(weights):
        odds = np.exp(np.minimum(signs @ weights, 50))
        total, won = 1 + np.bincount(owner, odds), np.where(reached, np.bincount(owner, odds * right), 1)
        slope = signs.T @ (importance[owner] * odds * (1 / total[owner] - right / won[owner]))
        return PENALTY * weights @ weights - importance @ np.log(won / total), slope + 2 * PENALTY * weights

    return minimize(loss, np.zeros(signs.shape[1]), jac=True, method="L-BFGS-B").x


def outcome(case, weights):
    """Whether the vote would answer, and whether rightly."""
    with patch.object(meaning, "WEIGHTS", dict(zip(meaning.WEIGHTS, weights, strict=True))):
        answer = meaning.Verdict(meaning.best_of_each(case.guesses)).answer
    return answer is not None, answer is not None and case.right[case.guesses.index(answer)]


def report(cases):
    faq = [case for case in cases if case.kind == "faq"]
    without = {name: fit([c for c in cases if c.origin != name]) for name in {case.origin for case in faq}}
    for bias in np.outer(np.arange(1, -2, -0.1), np.arange(len(meaning.WEIGHTS)) == 0):
        said, right = np.array([outcome(case, without[case.origin] + bias) for case in faq]).T
        if (wrong := np.mean(said & ~right)) <= MOST_WRONG:
            break
    for name, weight in zip(meaning.WEIGHTS, fit(cases) + bias, strict=True):
        print(f'"{name}": {weight:.1f},')
    found = right.sum() / sum(case.answerable for case in faq)
    print(f"Each set left out in turn: {found:.1%} found, {wrong:.1%} wrong")


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("development", nargs="?", type=Path, default=Path("../shared/mrdf"))
    report(await collect(parser.parse_args().development, encoder := SharedEncoder()))
    await encoder.close()


if __name__ == "__main__":
    asyncio.run(main())
