"""What a vocabulary of 150,000 tokens costs the head and training, against one of 49,000.

python benchmarks/glba_vocabulary.py

Both are random models in the shape of Qwen2.5-0.5B. Their tokenizer is `small`'s, padded with made-up pieces,
so they read the same tokens.
"""

import json
import math
import tempfile
import time
from pathlib import Path
from timeit import repeat

import numpy as np
import torch
from transformers import Qwen2Config, Qwen2ForCausalLM

from sociolect.engines import Style
from sociolect.engines.glba import profiles
from sociolect.engines.glba.backbones import weights
from sociolect.engines.glba.backbones.formats import TOKENIZER
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.sampling import Sampler
from sociolect.engines.glba.training.starter import train_starter
from sociolect.engines.text import hub

DRAFTS, EXCHANGES = 4, 30


def save_model(folder: Path, vocabulary: int) -> None:
    small = profiles.named(profiles.SMALL)
    tokenizer = json.loads((hub.fetch(small.model, small.revision) / TOKENIZER).read_bytes())
    pieces = tokenizer["model"]["vocab"]
    pieces |= {f"Ġpiece{token}": token for token in range(len(pieces), vocabulary)}
    (folder / TOKENIZER).write_text(json.dumps(tokenizer))
    config = Qwen2Config(
        vocab_size=vocabulary,
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=24,
        num_attention_heads=14,
        num_key_value_heads=2,
        tie_word_embeddings=True,
    )
    Qwen2ForCausalLM(config).bfloat16().save_pretrained(folder)


def measure(folder: Path) -> dict[str, float]:
    lm = LanguageModel(profiles.named(str(folder)))
    start = time.perf_counter()
    version = train_starter(lm, lambda *_: None, EXCHANGES)
    training = time.perf_counter() - start
    sampler = Sampler(lm, version, Style("pirate"), np.random.default_rng(0))
    states = lm.opening.states[-DRAFTS:]
    steps = {
        "the layers": lambda: lm.backbone.forward([(lm.opening, [100 + row]) for row in range(DRAFTS)]),
        "the backbone's logits": lambda: lm.backbone.logits(states),
        "logits and head": lambda: sampler.shortlists(states, [[100, 101]] * DRAFTS, 2, states),
    }
    times = {f"{name}, ms": 1000 * min(repeat(step, number=1, repeat=20)) for name, step in steps.items()}
    return times | {"training, s": training}


def main() -> None:
    torch.manual_seed(0)
    weights._WORTH_SAVING = math.inf  # or the random weights would stay in the cache
    results = []
    for vocabulary in (49_152, 151_936):
        with tempfile.TemporaryDirectory() as folder:
            save_model(Path(folder), vocabulary)
            results.append(measure(Path(folder)))
    usual, large = results
    for name in usual:
        print(f"{name}: {usual[name]:.1f}, then {large[name]:.1f} ({large[name] / usual[name]:.2f} times)")


if __name__ == "__main__":
    main()
