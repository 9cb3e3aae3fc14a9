"""The 8-bit decoder: the fast way to run a Llama, Qwen2, Qwen3 or SmolLM3 model on a CPU."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from sociolect.engines.glba.backbones import kernels, weights
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment
from sociolect.engines.glba.backbones.kernels import Bytes, Integers, Layers, Matrices, Rows
from sociolect.engines.glba.backbones.simd import CHUNK, GROUP, LANE

_ROWS_AT_ONCE = 240  # bounds the working memory, however long the batch
# Numba has one thread pool a process, and where OpenMP is missing it aborts if entered twice at once.
_POOL = threading.Lock()


class _Memory(NamedTuple):
    entries: Bytes  # (layers * shared heads, tokens, entry), so that a head reads them in order
    places: Integers  # (2, length): see `kernels.Rows`. The parents keep their part alive


def _rope(config: Mapping[str, Any]) -> Mapping[str, Any]:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {
        "rope_theta": config.get("rope_theta", 2e6 if config["model_type"] == "smollm3" else 1e4),
        "rope_type": given.get("type", "default"),
        **given,
    }


def _rotary(config: Mapping[str, Any]) -> list[bool]:
    """Which layers know positions. SmolLM3 leaves some without."""
    layers = range(config["num_hidden_layers"])
    if config["model_type"] != "smollm3":
        return [True for _ in layers]
    listed, interval = config.get("no_rope_layers"), config.get("no_rope_layer_interval", 4)
    return [bool(listed[layer] if listed else (layer + 1) % interval) for layer in layers]


def suits(config: Mapping[str, Any]) -> bool:
    """Whether the kernels compute exactly this architecture."""
    unsupported = ("attention_bias", "mlp_bias", "use_sliding_window", "quantization_config")
    return (
        config.get("model_type") in ("llama", "qwen2", "qwen3", "smollm3")
        and config.get("hidden_act", "silu") == "silu"
        and not any(config.get(key) for key in unsupported)
        and all(kind == "full_attention" for kind in config.get("layer_types") or ())
        and _rope(config)["rope_type"] == "default"
        and weights.shape_of(config).head_size % LANE == 0
        and config["hidden_size"] % GROUP == 0
        and config["intermediate_size"] % CHUNK == 0
    )


def pack(matrices: Iterable[Tensor], layers: int) -> Matrices:
    """Round a matrix for each layer to 8 bits."""
    for layer, matrix in enumerate(matrices):
        outputs, inputs = matrix.shape
        if inputs % CHUNK:
            raise ValueError(f"A matrix's inputs must be a multiple of {CHUNK}, not {inputs}.")
        if layer == 0:
            # Unlike NumPy's, torch's arrays start on a cache line.
            panels = torch.zeros(layers, weights.padded(outputs) * inputs, dtype=torch.uint8).numpy()
            scales = np.zeros((layers, weights.padded(outputs)), np.float32)
        weights.pack_into([matrix], panels[layer], scales[layer])
    return Matrices(panels, scales, outputs)


def multiply(x: Tensor, matrix: Matrices) -> Tensor:
    """`x @ matrix.T`, for a matrix that was packed alone."""
    rows, out = x.detach().float().contiguous().numpy(), torch.empty(len(x), matrix.scales.shape[1])
    if rows.shape[1] * out.shape[1] != matrix.panels.shape[1]:
        raise ValueError(f"The matrix does not take {rows.shape[1]} inputs.")
    with _cores() as threads:
        kernels.multiply(rows, np.empty(0, np.float32), 0.0, matrix, 0, out.numpy(), False, threads)
    return out if out.shape[1] == matrix.outputs else out[:, : matrix.outputs].contiguous()


class Int8Backbone(Backbone):
    def __init__(
        self,
        folder: Path,
        config: Mapping[str, Any],
        adapter: Adapter | None = None,
        cache: Path | None = None,
    ) -> None:
        """The 8-bit weights are saved in `cache`, which by default is beside Hugging Face's."""
        tensors = weights.load(folder, config, adapter, cache)
        self._embeddings = tensors.pop("embeddings")
        parts: dict[str, Any] = {name: it.numpy() for name, it in tensors.items() if "." not in name}
        for name in parts:
            if f"{name}.panels" in tensors:
                outputs = len(self._embeddings) if name == "output" else parts[name].shape[1]
                parts[name] = Matrices(tensors[f"{name}.panels"].numpy(), parts[name], outputs)
        self._output, self._final_gain = parts.pop("output"), parts.pop("final_norm")[0]
        self._layers = Layers(**parts, rotary=np.array(_rotary(config)))
        self._shape = shape = weights.shape_of(config)

        size = shape.head_size
        self._frequencies = float(_rope(config)["rope_theta"]) ** -(np.arange(0, size, 2) / size)
        self._entries = config["num_hidden_layers"] * shape.shared_heads
        self._entry_bytes = kernels.STEPS_BYTES + (shape.key_bytes + 1) * size
        self.token_bytes = self._entries * self._entry_bytes + 4 * len(self._final_gain)

    def forward(self, batch: Sequence[Segment]) -> list[KVCache]:
        memories = [self._allocate(past, len(tokens)) for past, tokens in batch]
        sizes, lengths = [len(tokens) for _, tokens in batch], [it.places.shape[1] for it in memories]
        positions = np.concatenate(
            [np.arange(end - size, end) for size, end in zip(sizes, lengths, strict=True)]
        )
        starts = np.repeat(np.cumsum(lengths) - lengths, sizes)
        spans = np.stack([starts, starts + positions + 1], axis=1)
        places = np.concatenate([it.places for it in memories], axis=1)
        angles = np.outer(positions, self._frequencies)
        turns = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)

        x = self.embed(torch.tensor([token for _, tokens in batch for token in tokens], dtype=torch.int64))
        passes = -(-len(x) // _ROWS_AT_ONCE)
        for index in range(passes):
            part = slice(len(x) * index // passes, len(x) * (index + 1) // passes)
            rows = Rows(turns[part], spans[part], places)
            with _cores() as threads:
                kernels.run_layers(
                    x[part].numpy(), self._layers, self._final_gain, self._shape, rows, threads
                )
        # The states are copied so that one kept past does not keep its whole batch's.
        return [
            KVCache(past, length, states.clone(), memory)
            for (past, _), length, states, memory in zip(
                batch, lengths, x.split(sizes), memories, strict=True
            )
        ]

    def logits(self, states: Tensor) -> Tensor:
        return multiply(states, self._output)

    def embed(self, tokens: Tensor) -> Tensor:
        return self._embeddings[tokens].float()

    def _allocate(self, past: KVCache | None, tokens: int) -> _Memory:
        entries = np.empty((self._entries, tokens, self._entry_bytes), np.uint8)
        places = np.full((2, tokens), tokens * self._entry_bytes, np.int64)
        places[0] = entries.ctypes.data + self._entry_bytes * np.arange(tokens, dtype=np.int64)
        return _Memory(entries, np.concatenate([past.memory.places, places], axis=1) if past else places)


@contextmanager
def _cores() -> Iterator[int]:
    """Follow torch's thread count, and so OMP_NUM_THREADS. Numba's setting holds for this thread only."""
    wanted = torch.get_num_threads()
    threads: int = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    with _POOL:
        numba.set_num_threads(threads)
        if torch.get_num_threads() != wanted:  # starting Numba's pool resets the OpenMP that they share
            torch.set_num_threads(wanted)
        yield threads
