"""The fast route for Llama-style models on a CPU: weights read straight into `kernels`' layout."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from sociolect.engines.glba.backbones import kernels
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment
from sociolect.engines.glba.backbones.kernels import Addresses, Floats, Layers, Matrices
from sociolect.engines.glba.backbones.simd import LANE, PANEL

# Records a whole number of pages apart would all compete for the same few cache lines.
_RECORD_PADDING = 144
_ROWS_AT_ONCE = 2048
# Numba has one thread pool a process, and where OpenMP is missing it aborts if entered twice at once.
_POOL = threading.Lock()


class _Memory(NamedTuple):
    records: Floats  # (tokens, record): every layer's keys and values
    addresses: Addresses  # of the records of the whole past, which the parents keep alive


def _rope(config: Mapping[str, Any]) -> Mapping[str, Any]:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {
        "rope_theta": config.get("rope_theta", 10000.0),
        "rope_type": given.get("type", "default"),
        **given,
    }


def _head_size(config: Mapping[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def suits(config: Mapping[str, Any]) -> bool:
    """Whether the kernels compute exactly this architecture."""
    return (
        config.get("model_type") == "llama"
        and config.get("hidden_act", "silu") == "silu"
        and not any(config.get(key) for key in ("attention_bias", "mlp_bias", "quantization_config"))
        and _rope(config)["rope_type"] == "default"
        and _head_size(config) % LANE == 0
        and all(config[key] % PANEL == 0 for key in ("hidden_size", "intermediate_size", "vocab_size"))
    )


def pack(matrices: Iterable[Tensor], layers: int) -> Matrices:
    """Round each output's weights to 8 bits, a few rows at a time."""
    for layer, matrix in enumerate(matrices):
        outputs, inputs = matrix.shape
        if layer == 0:
            panels = np.empty((layers, outputs // PANEL, inputs // 2, PANEL, 2), np.int8)
            scales = np.empty((layers, outputs), np.float32)
        for start in range(0, outputs, _ROWS_AT_ONCE):
            rows = matrix[start : start + _ROWS_AT_ONCE].float()
            scale = rows.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
            whole = (rows / scale).round_().to(torch.int8).view(-1, PANEL, inputs // 2, 2)
            panels[layer, start // PANEL :][: len(whole)] = whole.transpose(1, 2).contiguous().numpy()
            scales[layer, start : start + len(rows)] = scale[:, 0].numpy()
    return Matrices(panels, scales)


def multiply(x: Tensor, matrix: Matrices) -> Tensor:
    """`x @ matrix.T`, for a matrix that was packed alone."""
    out = np.empty((len(x), matrix.scales.shape[1]), np.float32)
    with _cores() as threads:
        kernels.multiply(x.detach().float().contiguous().numpy(), matrix, 0, out, threads)
    return torch.from_numpy(out)


class _Weights:
    """Opens a file for each tensor, so the full-size weights are never all in memory."""

    def __init__(self, folder: Path, adapter: Adapter | None) -> None:
        self._adapter = adapter
        self._files: dict[str, Path] = {}
        for path in folder.glob("model*.safetensors"):
            with safe_open(path, "pt") as file:
                self._files |= dict.fromkeys(file.keys(), path)

    def tensor(self, name: str) -> Tensor:
        with safe_open(self._files[f"{name}.weight"], "pt") as file:
            tensor: Tensor = file.get_tensor(f"{name}.weight").clone()
        return self._adapter.applied(name, tensor) if self._adapter else tensor


class Int8Backbone(Backbone):
    def __init__(self, folder: Path, config: Mapping[str, Any], adapter: Adapter | None = None) -> None:
        weights = _Weights(folder, adapter)
        layers = [f"model.layers.{layer}" for layer in range(config["num_hidden_layers"])]

        def gains(name: str) -> Floats:
            return torch.stack([weights.tensor(f"{layer}.{name}") for layer in layers]).float().numpy()

        def matrices(*names: str) -> Matrices:
            stacked = (torch.cat([weights.tensor(f"{layer}.{it}_proj") for it in names]) for layer in layers)
            return pack(stacked, len(layers))

        size, heads = _head_size(config), config["num_attention_heads"]
        shared_heads = config.get("num_key_value_heads") or heads
        self._embeddings = weights.tensor("model.embed_tokens")
        self._output = pack(
            [self._embeddings if config.get("tie_word_embeddings") else weights.tensor("lm_head")], 1
        )
        self._final_gain = weights.tensor("model.norm").float().numpy()
        self._layers = Layers(
            attention_norm=gains("input_layernorm"),
            attention_in=matrices("self_attn.q", "self_attn.k", "self_attn.v"),
            attention_out=matrices("self_attn.o"),
            feed_norm=gains("post_attention_layernorm"),
            feed_in=matrices("mlp.gate", "mlp.up"),
            feed_out=matrices("mlp.down"),
            heads=heads,
            shared_heads=shared_heads,
            head_size=size,
            epsilon=float(config.get("rms_norm_eps", 1e-6)),
        )
        self._frequencies = float(_rope(config)["rope_theta"]) ** -(np.arange(0, size, 2) / size)
        self._record_size = len(layers) * 2 * shared_heads * size + _RECORD_PADDING

    def forward(self, batch: Sequence[Segment]) -> list[KVCache]:
        memories = [self._allocate(past, len(tokens)) for past, tokens in batch]
        sizes = [len(tokens) for _, tokens in batch]
        positions = np.concatenate([np.arange(len(m.addresses))[-len(m.records) :] for m in memories])
        own = np.concatenate([m.addresses[-len(m.records) :] for m in memories])
        seen = np.repeat([m.addresses.ctypes.data for m in memories], sizes)
        angles = np.outer(positions, self._frequencies)
        turns = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)

        x = self.embed(torch.tensor([token for _, tokens in batch for token in tokens])).numpy()
        with _cores() as threads:
            kernels.run_layers(x, self._layers, turns, own, seen, positions + 1, threads)
        kernels.normalise(x, self._final_gain, self._layers.epsilon, x)
        return [
            KVCache(past, len(memory.addresses), states, memory)
            for (past, _), memory, states in zip(
                batch, memories, torch.from_numpy(x).split(sizes), strict=True
            )
        ]

    def logits(self, states: Tensor) -> Tensor:
        return multiply(states, self._output)

    def embed(self, tokens: Tensor) -> Tensor:
        return self._embeddings[tokens].float()

    def _allocate(self, past: KVCache | None, tokens: int) -> _Memory:
        records = np.empty((tokens, self._record_size), np.float32)
        addresses = records.ctypes.data + records.strides[0] * np.arange(tokens, dtype=np.int64)
        return _Memory(records, np.concatenate([past.memory.addresses, addresses]) if past else addresses)


@contextmanager
def _cores() -> Iterator[int]:
    """Follow torch's thread count, and so OMP_NUM_THREADS. Numba's setting holds for this thread only."""
    threads: int = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    with _POOL:
        numba.set_num_threads(threads)
        yield threads
