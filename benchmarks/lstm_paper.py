"""Repeats the published comparison on a public corpus: S2S, Static and Dyna, with and without pre-training.

python benchmarks/lstm_paper.py persona-ja|switchboard [--width 128] [--epochs 2] [--contexts 200]

As published, four fifths of the pairs are unlabelled, and replies come from the bare network by a beam of 30:
there is no head, exaggeration or reranking. Needs the `eval` extra.
"""

import argparse
import math
import random
import time
from pathlib import Path

import numpy as np
import torch
from glba_corpora import add_corpus_arguments, read_corpus
from lstm_trials import descent_on, interval, losses

from sociolect.engines.glba.backbones.formats import TOKENIZER
from sociolect.engines.glba.backbones.lstm import LstmFormat
from sociolect.engines.glba.backbones.network import END, NO_GROUP, Network, query_tokens
from sociolect.engines.glba.generation.beam import Beam
from sociolect.engines.glba.profiles.recipe import Recipe
from sociolect.engines.glba.scoring import surface
from sociolect.engines.glba.scoring.judge import Judge
from sociolect.engines.glba.scoring.relevance import Relevance
from sociolect.engines.glba.training.lstm.pairs import Pair, Pairs, write_pairs
from sociolect.engines.glba.training.lstm.run import Plan, pairs_of
from sociolect.engines.glba.training.lstm.vocabulary import learn_vocabulary
from sociolect.engines.glba.training.passages import answers_of
from sociolect.engines.text.prompt import one_line

GROUPS = ["female", "male"]
VALIDATION, LABELLED = 0.006, 0.2  # shares of the training split
TEST_PAIRS = 3000


@torch.no_grad()
def best_reply(network: Network, pair: Pair, group: int) -> tuple[int, ...]:
    heard = query_tokens(pair.query, network.recipe.longest)
    query, state = network.encode(torch.tensor([heard]), torch.tensor([len(heard)]))
    beam = Beam()
    while beam.live:
        last = torch.tensor([(END, *it.tokens)[-1:] for it in beam.live])
        outputs, _, state = network.decode(query, state, last, torch.tensor([group]))
        chances = network.logits(outputs[:, 0]).log_softmax(1)
        if not beam.live[0].tokens:
            chances[:, END] = -math.inf
        scores, tokens = (it.numpy() for it in chances.topk(31))
        rows = beam.advance(tokens, scores, tokens == END)
        state = state[0][:, rows], state[1][:, rows]
    return beam.best[0].tokens


class Examiner:
    def __init__(self, prompt_format: LstmFormat, training, transcripts, contexts: int, work: Path) -> None:
        test = [(it.id, answer) for it in transcripts for answer in answers_of([it])]
        test = [(chat, it) for chat, it in test if it.query and it.message.group in GROUPS]
        self._chats, self._answers = zip(
            *random.Random(0).sample(test, min(TEST_PAIRS, len(test))), strict=True
        )
        self._script, self._pairs = prompt_format, list(pairs_of(prompt_format, self._answers, GROUPS))
        self._contexts, self._groups = contexts, np.array([pair.group for pair in self._pairs])
        write_pairs(work / "test", self._pairs, Recipe().longest)
        self._test = Pairs(work / "test")
        self._unspaced = surface.is_unspaced([it.message.text for it in self._answers])
        labelled = [(it.message.text, it.message.group) for it in training if it.message.group in GROUPS]
        self._judge, self._relevance = Judge(labelled, self._unspaced), Relevance()
        self._s2s = np.empty(0)

    def row(self, network: Network) -> list[str]:
        """S2S must come first: the others' perplexity is also given as a change from its."""
        grouped, groups = network.recipe.variant != "s2s", self._groups
        first, tokens = losses(network, self._test, 0)
        second = losses(network, self._test, 1)[0] if grouped else first
        own = np.where(groups == 0, first, second)
        right = own < np.where(groups == 0, second, first)
        self._s2s = self._s2s if grouped else own

        def perplexity(weights, nats=own):
            return math.exp(weights @ nats / (weights @ tokens))

        def named(weights):
            return np.mean([np.average(right, weights=weights * (groups == it)) for it in (0, 1)])

        def change(weights):
            return perplexity(weights) / perplexity(weights, self._s2s) - 1

        asked = [(at, group) for at in range(self._contexts) for group in range(1 + grouped)]
        replies = [self._script.decode(best_reply(network, self._pairs[at], group)) for at, group in asked]
        chats = [self._chats[at] for at, _ in asked]
        styled = np.equal(self._judge.name(replies), [GROUPS[group] for _, group in asked])
        exchanges = [(self._answers[at].query, reply) for (at, _), reply in zip(asked, replies, strict=True)]
        relevant = self._relevance.each(exchanges, self._unspaced)
        return [
            interval(perplexity, self._chats, ".1f"),
            interval(change, self._chats, "+.1%") if grouped else "",
            interval(named, self._chats) if grouped else "",
            interval(lambda weights: np.average(styled, weights=weights), chats) if grouped else "",
            interval(lambda weights: np.average(relevant, weights=weights), chats),
            f"{surface.commonest(replies):.0%} {max(replies, key=replies.count)}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument(
        "--epochs", type=float, default=2, help="of each stage; twice this with no pre-training"
    )
    parser.add_argument("--contexts", type=int, default=200)
    arguments = parser.parse_args()
    work, width, epochs = arguments.work / f"paper-{arguments.corpus}", arguments.width, arguments.epochs
    work.mkdir(parents=True, exist_ok=True)
    train, test = (
        read_corpus(arguments.corpora / f"{arguments.corpus}.{it}.jsonl.gz") for it in ("train", "test")
    )

    answers = answers_of(train)
    learn_vocabulary([one_line(it.message.text) for it in answers], 4000).save(str(work / TOKENIZER))
    prompt_format = LstmFormat(work, GROUPS)
    validation, labelled, unlabelled = (
        list(
            pairs_of(
                prompt_format, [it for it in answers if it.query and low < it.message.lot <= high], GROUPS
            )
        )
        for low, high in ((-1, VALIDATION), (VALIDATION, VALIDATION + LABELLED), (VALIDATION + LABELLED, 1))
    )
    labelled = [pair for pair in labelled if pair.group != NO_GROUP]
    print(f"{len(unlabelled):,} unlabelled pairs and {len(labelled):,} labelled", flush=True)
    examiner = Examiner(prompt_format, answers, test, arguments.contexts, work)

    def trained(pairs: list[Pair], start: Network | None = None, **changes) -> Network:
        sizes = {"embedding": width, "encoder_cells": width // 2, "decoder_cells": width}
        rate = 0.003 if start else 0.01
        recipe = Recipe(**sizes, batch=48, learning_rate=rate, annealed=True, dropout=0.1, **changes)
        plan = Plan(recipe=recipe, vocabulary=len(prompt_format.pieces), groups=GROUPS, seed=0)
        descent = descent_on(work / "run", plan, pairs, validation)
        if start:
            for name, weights in descent.network.state_dict().items():
                weights.copy_(start.state_dict()[name][tuple(map(slice, weights.shape))])
        return descent.finish(math.inf, lambda *_: None)

    # With no labels the three variants are the same network, so one pre-training serves them all.
    pretrained = trained(unlabelled, pretraining_epochs=epochs, labelled_epochs=0)
    print(
        "| Pre-trained | Variant | Perplexity | Against S2S | Group named | Style | Relevance | Commonest |"
    )
    for start in (pretrained, None):
        for variant in ("s2s", "static", "dyna"):
            own_epochs = epochs if start else 2 * epochs
            network = trained(
                labelled, start, variant=variant, pretraining_epochs=0, labelled_epochs=own_epochs
            )
            print(
                "|", " | ".join(["yes" if start else "no", variant, *examiner.row(network)]), "|", flush=True
            )
    print(f"{time.process_time() / 60:.0f} core-minutes")


if __name__ == "__main__":
    main()
