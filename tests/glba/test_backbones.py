"""Both decoders against transformers, on tiny models with random weights."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones import int8, weights
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.plain import PlainBackbone

CPU = torch.device("cpu")
VOCABULARY = 200  # no multiple of a tile
CLOSE = 2e-3  # nats a token
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": None,
}
GEMMA = SIZES | {"head_dim": 16, "sliding_window": 8, "final_logit_softcapping": 3.0, "pad_token_id": 0}
GEMMA_4 = GEMMA | {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 2,
    "global_head_dim": 32,
    "vocab_size_per_layer_input": VOCABULARY,
    "hidden_size_per_layer_input": 8,
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
FAST = {
    "llama": SIZES | {"num_key_value_heads": 2, "intermediate_size": 2048 + 96, "tie_word_embeddings": True},
    "qwen2": SIZES | {"rope_theta": 1e6},
    "qwen3": SIZES | {"head_dim": 128, "num_attention_heads": 4, "num_key_value_heads": 2},
    "smollm3": SIZES | {"no_rope_layer_interval": 2},
}
PLAIN = {
    "gpt2": {"vocab_size": VOCABULARY, "n_embd": 32, "n_layer": 2, "n_head": 2},
    "granite": SIZES | {"logits_scaling": 4.0},
    "gemma4": {"text_config": GEMMA_4, "vision_config": VISION | {"num_key_value_heads": 1}},
}
HYBRID = {
    "lfm2": SIZES | {"layer_types": ["conv", "full_attention"]},
    "qwen3_5": {"text_config": SIZES | {"layer_types": ["linear_attention", "full_attention"]}},
    "mamba": {},
    "t5": {},
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Gives an architecture's folder. Gains and biases are random too, or they would do nothing."""
    root = tmp_path_factory.mktemp("models")

    def folder(kind):
        if not (root / kind).exists():
            model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **(FAST | PLAIN)[kind]))
            generator = torch.Generator().manual_seed(0)
            for name, it in model.named_parameters():
                noise = torch.randn(it.shape, generator=generator)
                it.data = noise / it.shape[-1] ** 0.5 if it.ndim > 1 else 0.3 * noise + ("bias" not in name)
            model.save_pretrained(root / kind)
        return root / kind

    return folder


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def fast(folder, *options):
    return int8.Int8Backbone(folder, config_of(folder), *options)


def tokens(count, seed=0):
    return random.Random(seed).choices(range(1, VOCABULARY), k=count)


def branching(backbone):
    """Log-probabilities after three continuations of unequal pasts, read in one batch."""
    [trunk] = backbone.forward([(None, tokens(70))])
    [branch] = backbone.forward([(trunk, tokens(3, 1))])
    pasts = backbone.forward([(trunk, tokens(5, 2)), (branch, tokens(1, 3)), (None, tokens(7, 4))])
    return backbone.logits(torch.cat([past.states for past in pasts])).log_softmax(1).cpu()


@torch.no_grad()
def whole(folder):
    """The same from transformers alone, each sequence read in full."""
    model = AutoModelForCausalLM.from_pretrained(folder)
    sequences = [(tokens(70), tokens(5, 2)), (tokens(70) + tokens(3, 1), tokens(1, 3)), ([], tokens(7, 4))]
    logits = [model(torch.tensor([old + new])).logits[0, len(old) :] for old, new in sequences]
    return torch.cat(logits).log_softmax(1)


def added_loss(reference, other):
    return float((reference.exp() * (reference - other)).sum(1).mean())


def adapter(seed):
    generator, name = torch.Generator().manual_seed(seed), "model.layers.1.self_attn.o_proj"
    up, down = (torch.randn(shape, generator=generator) / 4 for shape in ((128, 2), (2, 128)))
    return Adapter({f"{name}.up": up, f"{name}.down": down})


@pytest.mark.parametrize("kind", FAST)
def test_the_8_bit_decoder_matches_transformers(saved, kind):
    assert int8.suits(config_of(saved(kind)))
    assert added_loss(whole(saved(kind)), branching(fast(saved(kind)))) < CLOSE


@pytest.mark.parametrize("kind", ["qwen3", *PLAIN])
def test_the_plain_decoder_matches_transformers(saved, kind):
    found = branching(PlainBackbone(saved(kind), CPU))
    torch.testing.assert_close(found, whole(saved(kind)), atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and CUDA_VISIBLE_DEVICES=0")
@pytest.mark.parametrize("kind", ["llama", "gemma4"])
def test_a_gpu_matches_the_cpu_in_half_the_memory(saved, kind):
    gpu, cpu = (PlainBackbone(saved(kind), torch.device(it), adapter(0)) for it in ("cuda", "cpu"))
    assert added_loss(branching(cpu), branching(gpu)) < 0.02
    [past] = gpu.forward([(None, tokens(3))])
    assert past.memory.element_size() == 2
    for result in (past.states, gpu.logits(past.states.cpu()), gpu.embed(torch.tensor([1]))):
        assert result.dtype == torch.float32 and result.is_cuda


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("lfm2", "conv layers"), ("qwen3_5", "linear_attention"), ("mamba", "layers"), ("t5", "not a causal")],
)
def test_an_unusable_architecture_is_refused_with_a_remedy(tmp_path, kind, cause):
    AutoConfig.for_model(kind, **HYBRID[kind]).save_pretrained(tmp_path)
    assert not int8.suits(config_of(tmp_path))
    with pytest.raises(SociolectError, match=f"{cause}.*`llm` engine"):
        PlainBackbone(tmp_path, CPU)


def test_missing_weights_are_not_made_up(saved, tmp_path):
    folder = shutil.copytree(saved("qwen3"), tmp_path / "model")
    tensors = load_file(saved("qwen3") / "model.safetensors")
    del tensors["model.layers.1.mlp.up_proj.weight"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(SociolectError, match=r"lack weights such as .*up_proj"):
        PlainBackbone(folder, CPU)
    with pytest.raises(ValueError, match=r"lack .*up_proj"):
        fast(folder)


@pytest.mark.parametrize(
    "change", [{"num_attention_heads": 2}, {"hidden_size": 192}, {"intermediate_size": 64}]
)
def test_a_config_that_does_not_fit_the_weights_is_refused(saved, change):
    with pytest.raises(ValueError, match=r"config\.json"):
        int8.Int8Backbone(saved("qwen3"), config_of(saved("qwen3")) | change)


@pytest.mark.parametrize(
    "change",
    [
        {"rope_parameters": {"rope_type": "yarn"}},
        {"rope_scaling": {"type": "linear"}, "rope_parameters": None},
        {"head_dim": 48},
        {"mlp_bias": True},
        {"use_sliding_window": True},
    ],
)
def test_the_8_bit_decoder_declines_what_it_would_get_wrong(saved, change):
    assert not int8.suits(config_of(saved("qwen2")) | change)


def test_an_adapter_changes_both_decoders_alike(saved):
    expected = branching(PlainBackbone(saved("llama"), CPU, adapter(0)))
    assert added_loss(expected, branching(fast(saved("llama"), adapter(0)))) < CLOSE
    assert added_loss(expected, branching(fast(saved("llama")))) > 10 * CLOSE


@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_a_token_depends_on_neither_its_batch_nor_how_its_past_was_cut(saved, kind):
    backbone, text = fast(saved(kind)), tokens(300)
    _, at_once, _ = backbone.forward([(None, tokens(2, 1)), (None, text), (None, tokens(80, 2))])
    past, states = None, []
    while (done := past.length if past else 0) < len(text):
        [past] = backbone.forward([(past, text[done : done + len(states) + 1])])
        states.append(past.states)
    assert torch.equal(torch.cat(states), at_once.states)


@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_two_threads_compute_what_one_does(saved, kind, request):
    def states():
        pasts = fast(saved(kind)).forward([(None, tokens(300)), (None, tokens(1, 1))])
        return torch.cat([past.states for past in pasts])

    alone = states()
    request.getfixturevalue("two_threads")
    assert torch.equal(states(), alone)


def test_token_bytes_is_what_a_past_holds(saved):
    plain, packed = PlainBackbone(saved("llama"), CPU), fast(saved("llama"))
    for backbone, held in ((plain, lambda it: it), (packed, lambda it: it.entries)):
        past, _ = backbone.forward([(None, tokens(10)), (None, tokens(30))])
        assert held(past.memory).nbytes + past.states.untyped_storage().nbytes() == 10 * backbone.token_bytes
    assert packed.token_bytes < plain.token_bytes / 2


@pytest.mark.parametrize("kind", ["ordinary", "outliers", "all alike", "zero"])
def test_products_are_close_whatever_the_inputs(kind):
    rng, width = np.random.default_rng(0), 4096 + 512
    matrix, x = (torch.from_numpy(rng.normal(size=(rows, width))) for rows in (70, 23))
    if kind == "outliers":  # unrotated, the other channels would all round to zero
        x[:, 5], matrix[:, 5] = 300, 0
    elif kind != "ordinary":
        matrix[:], x[:] = 1, kind == "all alike"
    packed = int8.pack([matrix], 1)
    for rows in (*range(1, 8), 23):
        expected = x[:rows] @ matrix.T
        assert (int8.multiply(x[:rows], packed) - expected).norm() <= 0.08 * expected.norm()


class TestSavedWeights:
    @pytest.fixture(autouse=True)
    def packings(self, monkeypatch):
        self.packed, pack = 0, weights._Checkpoint.pack

        def counting(checkpoint):
            self.packed += 1
            return pack(checkpoint)

        monkeypatch.setattr(weights._Checkpoint, "pack", counting)
        monkeypatch.setattr(weights, "_WORTH_SAVING", 0)

    def test_they_are_made_once_for_each_adapter(self, saved, tmp_path):
        first, again, adapted = (
            branching(fast(saved("llama"), it, tmp_path)) for it in (None, None, adapter(0))
        )
        assert torch.equal(first, again) and not torch.equal(first, adapted) and self.packed == 2
        for seed in range(1, 5):
            fast(saved("llama"), adapter(seed), tmp_path)
        assert ["embeddings" in load_file(it) for it in tmp_path.glob("*.safetensors")] == [True] * 3

    @pytest.mark.parametrize("damage", [lambda it: b"", lambda it: it[:-1], lambda it: bytes(len(it))])
    def test_a_damaged_copy_is_made_again(self, saved, tmp_path, damage):
        expected = branching(fast(saved("qwen2"), None, tmp_path))
        [path] = tmp_path.glob("*.safetensors")
        path.write_bytes(damage(path.read_bytes()))
        assert torch.equal(branching(fast(saved("qwen2"), None, tmp_path)), expected)

    def test_without_room_they_stay_in_memory(self, saved, tmp_path, monkeypatch, caplog):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        assert added_loss(whole(saved("qwen2")), branching(fast(saved("qwen2"), None, tmp_path))) < CLOSE
        assert "free disk space" in caplog.text and self.packed == 1 and not list(tmp_path.glob("*.safe*"))


_ON_AVX2 = """
import json, sys, torch
from sociolect.engines.glba.backbones import int8
x, matrix = map(torch.tensor, json.load(sys.stdin))
product = int8.multiply(x, int8.pack([matrix], 1))
print(json.dumps([product.tolist(), torch.get_num_threads(), "transformers" in sys.modules]))
"""


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs AVX2")
def test_a_cpu_without_byte_products_agrees_and_keeps_to_its_threads():
    x, matrix = torch.randn(2, 23, 96, generator=torch.Generator().manual_seed(0))
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_NUM_THREADS": "2"}
    # Apart from the usual cache, which has no lock and which another worker may be adding to.
    older["NUMBA_CACHE_DIR"] = str(Path(__file__).with_name("__pycache__") / "haswell")
    result = subprocess.run(
        [sys.executable, "-c", _ON_AVX2],
        input=json.dumps([x.tolist(), matrix.tolist()]).encode(),
        env=os.environ | older | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
        capture_output=True,
        check=True,
    )
    product, threads, heavy = json.loads(result.stdout)
    ours = int8.multiply(x, int8.pack([matrix], 1))
    assert (torch.tensor(product) - ours).norm() < 3e-3 * ours.norm()  # an input may round the other way
    assert threads == 1 and not heavy
