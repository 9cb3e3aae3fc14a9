"""Fit the evidence vote's weights on the tuning sets, and print them for engines/mrdf/evidence.py.

    python -m benchmarks.mrdf_fit [../shared/mrdf]

The model is a softmax over a question's candidates and saying nothing, whose log-odds are 0.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.mrdf_questions import SETS, ask, read_sets, rested_model, starter_sets
from sociolect.engines.mrdf import evidence

MOST_CANDIDATES = 41
PENALTY = 0.04
SILENCE_WEIGHT = 1.5  # a wrong answer to an unknown question costs more than a missed one
UNSIGNED = ("sentence", "prompt", "slot")  # every other sign keeps its direction


class Witness:
    """A treatment that only notes the first question of each conversation."""

    draws = 1
    question = None

    def __call__(self, element, pool):
        if not self.question and not element.question.is_context:
            self.question = element.question


def candidates(question):
    """Each candidate's possible first lines and its signs, once the search is over."""
    analysis = evidence.Analysis(question)
    for match in question.shortlist.matches:
        if match.entry.sentence and match.entry.text != question.text:
            yield match.entry.sentence, evidence.for_sentence(analysis, match).signs
        if match.entry.samples:
            yield match.entry.samples[0].replies[0], evidence.for_prompt(analysis, match).signs


async def collect(sets):
    """For each question: its set, its candidates' signs, which exist, and which are right."""
    rows = []
    for number, each in enumerate(sets):
        with tempfile.TemporaryDirectory() as cache:
            model = await rested_model(each.lessons, Path(cache))
            model.treatments = (*model.treatments, witness := Witness())
            for question in each.questions:
                witness.question = None
                await ask(model, question, seed=0)
                signs = np.zeros((MOST_CANDIDATES, len(evidence.WEIGHTS)))
                exists, right = np.zeros((2, MOST_CANDIDATES), bool)
                for at, (line, found) in enumerate(candidates(witness.question), start=1):
                    signs[at] = [found.get(name, 0) for name in evidence.WEIGHTS]
                    exists[at], right[at] = True, line in question["accept"]
                exists[0], right[0] = True, not right.any()
                rows.append((number, signs, exists, right))
            await model.close()
    return [np.array(column) for column in zip(*rows, strict=True)]


def fit(signs, exists, right):
    importance = np.where(right[:, :1], SILENCE_WEIGHT, 1.0)

    def loss(weights):
        odds = np.exp(np.minimum(signs @ weights, 60)) * exists
        chances = odds / odds.sum(axis=1, keepdims=True)
        won = (chances * right).sum(axis=1, keepdims=True) + 1e-12
        slope = np.einsum("qc,qcs->s", importance * (chances - chances * right / won), signs)
        return PENALTY * weights @ weights - (importance * np.log(won)).sum(), slope + 2 * PENALTY * weights

    bounds = [
        (None, None) if name in UNSIGNED else (0.05, None) if weight > 0 else (None, -0.05)
        for name, weight in evidence.WEIGHTS.items()
    ]
    return minimize(loss, np.zeros(signs.shape[2]), jac=True, bounds=bounds, method="L-BFGS-B").x


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("development", nargs="?", type=Path, default=Path("../shared/mrdf"))
    sets = read_sets(parser.parse_args().development) + read_sets(SETS / "tuning") + starter_sets()
    origin, signs, exists, right = asyncio.run(collect(sets))
    for name, weight in zip(evidence.WEIGHTS, fit(signs, exists, right), strict=True):
        print(f'"{name}": {weight:.1f},')
    hits = []
    for number in range(len(sets)):
        out = origin == number
        log_odds = np.where(exists[out], signs[out] @ fit(signs[~out], exists[~out], right[~out]), -np.inf)
        hits += list(right[out][np.arange(out.sum()), log_odds.argmax(axis=1)])
    print(f"Best candidate right, each set left out of the fit in turn: {np.mean(hits):.1%}")


if __name__ == "__main__":
    main()
