import json
import os
import platform
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

from sociolect.engines.glba.backbones import int8
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.plain import PlainBackbone
from sociolect.engines.glba.profiles import named
from tests.glba.tiny import VOCABULARY, build_tiny_backbone


def tokens(count, seed=0):
    return random.Random(seed).choices(range(VOCABULARY), k=count)


def branching(backbone):
    """Log-probabilities after three continuations of unequal pasts, read in one batch."""
    [trunk] = backbone.forward([(None, tokens(70))])
    [branch] = backbone.forward([(trunk, tokens(3, 1))])
    pasts = backbone.forward([(trunk, tokens(5, 2)), (branch, tokens(1, 3)), (None, tokens(7, 4))])
    return backbone.logits(torch.cat([past.states for past in pasts])).log_softmax(1)


def whole(folder):
    """The same from transformers alone, each sequence read in full."""
    model = AutoModelForCausalLM.from_pretrained(folder)
    sequences = [
        (tokens(70) + tokens(5, 2), 5),
        (tokens(70) + tokens(3, 1) + tokens(1, 3), 1),
        (tokens(7, 4), 7),
    ]
    with torch.no_grad():
        return torch.cat([model(torch.tensor([ids])).logits[0, -new:] for ids, new in sequences]).log_softmax(
            1
        )


def added_loss(reference, other):
    return float((reference.exp() * (reference - other)).sum(1).mean())


def test_plain_route_matches_transformers(tiny_backbone):
    plain = PlainBackbone(tiny_backbone, torch.device("cpu"))
    torch.testing.assert_close(branching(plain), whole(tiny_backbone), atol=1e-4, rtol=0)


def test_tuned_route_matches_the_plain_one(tiny_backbone):
    backbone = int8.Int8Backbone(tiny_backbone, json.loads((tiny_backbone / "config.json").read_text()))
    assert (
        added_loss(branching(PlainBackbone(tiny_backbone, torch.device("cpu"))), branching(backbone)) < 1e-3
    )


def test_another_architecture_takes_the_plain_route(tmp_path):
    folder = build_tiny_backbone(tmp_path, chat=False)
    config = GPT2Config(vocab_size=VOCABULARY, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
    GPT2LMHeadModel(config).save_pretrained(folder)
    backbone = LanguageModel(named(str(folder))).backbone
    assert isinstance(backbone, PlainBackbone)
    torch.testing.assert_close(branching(backbone), whole(folder), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "change",
    [
        {"rope_scaling": {"rope_type": "llama3"}},
        {"rope_scaling": {"type": "linear"}},
        {"head_dim": 48},
        {"mlp_bias": True},
    ],
)
def test_kernels_decline_what_they_would_get_wrong(tiny_backbone, change):
    config = json.loads((tiny_backbone / "config.json").read_text())
    assert int8.suits(config)
    assert not int8.suits(config | change)


def test_a_row_does_not_depend_on_its_batch(tiny_backbone):
    backbone = int8.Int8Backbone(tiny_backbone, json.loads((tiny_backbone / "config.json").read_text()))
    [alone] = backbone.forward([(None, tokens(9))])
    _, among, _ = backbone.forward([(None, tokens(2, 1)), (None, tokens(9)), (None, tokens(80, 2))])
    assert torch.equal(alone.states, among.states)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 7, 70])
@pytest.mark.parametrize("kind", ["ordinary", "outlier", "all alike", "zero"])
def test_products_are_exact_and_never_overflow(rows, kind):
    rng, width = np.random.default_rng(rows), 4096
    weights = rng.normal(size=(96, width)).astype(np.float32)
    x = rng.normal(size=(rows, width)).astype(np.float32)
    if kind == "outlier":
        x[:, 5] = 300
    elif kind != "ordinary":
        weights[:], x[:] = 127, kind == "all alike"
    out = int8.multiply(torch.from_numpy(x), int8.pack([torch.from_numpy(weights)], 1)).numpy()
    expected = x.astype(np.float64) @ weights.T
    assert np.abs(out - expected).max() <= 3e-2 * np.abs(expected).max()


_FORCED = """
import json, sys, torch
from pathlib import Path
from sociolect.engines.glba.backbones.int8 import Int8Backbone
folder = Path(sys.argv[1])
backbone = Int8Backbone(folder, json.loads((folder / "config.json").read_text()))
[past] = backbone.forward([(None, range(30))])
print(json.dumps(backbone.logits(past.states).log_softmax(1).tolist()))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="forces an x86 instruction set")
def test_the_oldest_x86_kernel_agrees(tiny_backbone):
    oldest = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    command = [sys.executable, "-c", _FORCED, str(tiny_backbone)]
    forced = torch.tensor(
        json.loads(subprocess.run(command, env=oldest, capture_output=True, check=True).stdout)
    )
    plain = PlainBackbone(tiny_backbone, torch.device("cpu"))
    [past] = plain.forward([(None, range(30))])
    assert added_loss(plain.logits(past.states).log_softmax(1), forced) < 1e-3
