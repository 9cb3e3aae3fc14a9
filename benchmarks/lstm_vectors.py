"""Measures what frozen pretrained word vectors gain over frozen random ones, in the talks-like-you network.

python benchmarks/lstm_vectors.py switchboard [--vectors FILE] [--cells 1024]

Without a file, the vectors are the default backbone's embeddings.
"""

import argparse
import math
import random
from pathlib import Path

import torch
from glba_corpora import add_corpus_arguments, read_corpus
from lstm_trials import descent_on, interval, losses

from sociolect.engines.glba.backbones.formats import TOKENIZER
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.lstm import LstmFormat
from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.profiles.recipe import PRESETS, TALKS_LIKE_YOU
from sociolect.engines.glba.training.lstm.pairs import Pairs, write_pairs
from sociolect.engines.glba.training.lstm.run import Plan, pairs_of
from sociolect.engines.glba.training.lstm.vectors import backbone_vectors, for_pieces, read_vectors
from sociolect.engines.glba.training.lstm.vocabulary import learn_vocabulary
from sociolect.engines.glba.training.passages import answers_of
from sociolect.engines.text.prompt import one_line

EPOCHS = {2000: 6, 20_000: 2}  # by the number of pairs
VALIDATION_PAIRS, TEST_PAIRS = 100, 1500


def compare(recipe, vectors, training, validation, test, work: Path) -> str:
    chats, test = zip(*test, strict=True)
    texts = [one_line(it.message.text) for it in training]
    learn_vocabulary(texts, recipe.vocabulary, vectors).save(str(work / TOKENIZER))
    prompt_format = LstmFormat(work, [])
    training, validation, test = (
        list(pairs_of(prompt_format, it, [])) for it in (training, validation, test)
    )
    write_pairs(work / "test", test, recipe.longest)
    given = for_pieces(vectors, prompt_format.pieces)
    noise = torch.randn(given["vectors"].shape, generator=torch.Generator().manual_seed(0))
    plan = Plan(recipe=recipe, vocabulary=len(prompt_format.pieces), groups=[], seed=0)

    def tested(table):
        descent = descent_on(work / "run", plan, training, validation, given | {"vectors": table})
        nats, tokens = losses(descent.finish(math.inf, lambda *_: None), Pairs(work / "test"))
        return lambda weights: math.exp(weights @ nats / (weights @ tokens))

    random_ones, pretrained = tested(noise * given["vectors"].std()), tested(given["vectors"])
    change = interval(lambda weights: pretrained(weights) / random_ones(weights) - 1, chats, "+.1%")
    return f"{interval(random_ones, chats, '.1f')} | {interval(pretrained, chats, '.1f')} | {change}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_corpus_arguments(parser)
    parser.add_argument("--vectors", type=Path)
    parser.add_argument("--cells", type=int, default=1024)
    arguments = parser.parse_args()
    work, recipe = arguments.work / "vectors", PRESETS[TALKS_LIKE_YOU]
    work.mkdir(parents=True, exist_ok=True)
    if arguments.vectors:
        vectors = read_vectors(arguments.vectors, recipe.vector_words)
    else:
        vectors = backbone_vectors(
            LanguageModel(named("small"), adapted=False), recipe.vector_words, recipe.embedding
        )
    train, test = (
        read_corpus(arguments.corpora / f"{arguments.corpus}.{it}.jsonl.gz") for it in ("train", "test")
    )
    answers = [answer for answer in answers_of(train) if answer.query]
    test = [(it.id, answer) for it in test for answer in answers_of([it]) if answer.query]
    test, validation = random.Random(0).sample(test, TEST_PAIRS), answers[-20 * VALIDATION_PAIRS :: 20]

    print("| Pairs | Perplexity, random | Pretrained | Change |")
    for pairs, epochs in EPOCHS.items():
        changes = dict.fromkeys(("encoder_cells", "decoder_cells"), arguments.cells)
        changes |= {"embedding": len(next(iter(vectors.values()))), "pretraining_epochs": epochs}
        row = compare(recipe.model_copy(update=changes), vectors, answers[:pairs], validation, test, work)
        print(f"| {pairs:,} | {row} |", flush=True)


if __name__ == "__main__":
    main()
