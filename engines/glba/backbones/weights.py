"""A model's weights in the 8-bit decoder's layout: made once, saved, and memory-mapped ever after."""

import hashlib
import json
import logging
import math
import mmap
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import constants
from safetensors import safe_open
from torch import Tensor

from sociolect.engines.glba.backbones import kernels
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.kernels import Bytes, Floats, Shape
from sociolect.engines.glba.backbones.simd import GROUP
from sociolect.engines.text import hub

log = logging.getLogger(__name__)

_FORMAT = "2"  # raise it whenever the same weights would be packed differently
_WORTH_SAVING = 50_000_000  # bytes; anything smaller is made in a moment
_KEPT = 3  # copies of one model, each with another adapter
_SPARE_BYTES = 500_000_000
_ROWS_AT_ONCE = 512
_PAGE = 4096
_EMBEDDINGS = "model.embed_tokens.weight"
_TYPES = {"U8": torch.uint8, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}

# The decoder's name for each array, and the parts of a layer that are joined to make it.
_MATRICES = {
    "attention_in": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "attention_out": ("self_attn.o_proj",),
    "feed_in": ("mlp.gate_proj", "mlp.up_proj"),
    "feed_out": ("mlp.down_proj",),
}
_VECTORS = {
    "attention_norm": ("input_layernorm.weight",),
    "attention_bias": tuple(f"{name}.bias" for name in _MATRICES["attention_in"]),
    "query_norm": ("self_attn.q_norm.weight",),
    "key_norm": ("self_attn.k_norm.weight",),
    "feed_norm": ("post_attention_layernorm.weight",),
}
_ONLY_IN = {"attention_bias": "qwen2", "query_norm": "qwen3", "key_norm": "qwen3"}


def shape_of(config: Mapping[str, Any]) -> Shape:
    heads = config["num_attention_heads"]
    shared_heads = config.get("num_key_value_heads") or heads
    usual = 128 if config["model_type"] == "qwen3" else config["hidden_size"] // heads
    # Keys suffer more from rounding than values. Where heads share them they are few, and get 16 bits.
    key_bytes = 1 if shared_heads == heads and config["model_type"] == "llama" else 2
    epsilon = float(config.get("rms_norm_eps", 1e-6))
    return Shape(heads, shared_heads, config.get("head_dim") or usual, key_bytes, epsilon)


def padded(outputs: int) -> int:
    return outputs + -outputs % GROUP


def pack_into(parts: Iterable[Tensor], panels: Bytes, scales: Floats) -> None:
    """Round the matrix that these parts make, one below another, to 8 bits."""
    done = 0
    for part in parts:
        for rows in part.detach().split(_ROWS_AT_ONCE):
            copy = rows.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
            kernels.pack_rows(copy.numpy(), done, panels, scales)
            done += len(rows)


def load(
    folder: Path, config: Mapping[str, Any], adapter: Adapter | None, cache: Path | None
) -> dict[str, Tensor]:
    """The packed weights, from `cache` if they were saved there. Processes share a saved copy's memory."""
    model = _Checkpoint(folder, config, adapter)
    if model.size < _WORTH_SAVING:
        return model.tensors(model.pack())
    cache = cache or Path(constants.HF_ASSETS_CACHE, "sociolect")
    path, packed = cache / f"{hub.fingerprint(model.paths)}-{model.digest()}.safetensors", None
    try:
        if not model.is_saved_at(path):
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(f"{path.name.partition('-')[0]}.lock")):
                if not model.is_saved_at(path):
                    log.info(
                        "Making an 8-bit copy of the backbone (%s) in %s.", hub.in_words(model.size), cache
                    )
                    _save(packed := model.pack(), path)
        with suppress(OSError):
            path.touch()  # the copies last used are the ones kept
        with path.open("rb") as file:
            return model.tensors(_in_huge_pages(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)))
    except OSError as error:
        log.warning(
            "The backbone's 8-bit copy cannot be kept in %s, so each start is slower: %s", cache, error
        )
        return model.tensors(packed or model.pack())


def _in_huge_pages(memory: mmap.mmap) -> mmap.mmap:
    with suppress(AttributeError, OSError):  # only Linux has them
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def _save(packed: mmap.mmap, path: Path) -> None:
    model = path.name.partition("-")[0]
    for old in sorted(path.parent.glob(f"{model}-*"), key=os.path.getmtime, reverse=True)[_KEPT - 1 :]:
        with suppress(OSError):  # on Windows, while another process has it open
            old.unlink()
    if shutil.disk_usage(path.parent).free < len(packed) + _SPARE_BYTES:
        raise OSError(f"it needs {hub.in_words(len(packed) + _SPARE_BYTES)} of free disk space")
    partial = path.with_name(f"{model}.partial")
    try:
        with partial.open("wb") as file:
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _Checkpoint:
    """A model as published, and the safetensors file that it packs into.

    That file is laid out here, since the library can neither fill one in place nor start it on a cache line.
    """

    def __init__(self, folder: Path, config: Mapping[str, Any], adapter: Adapter | None) -> None:
        self.paths, self._adapter = sorted(folder.glob("model*.safetensors")), adapter
        self._files: dict[str, Path] = {}
        self._shapes: dict[str, list[int]] = {}
        for path in self.paths:
            with safe_open(path, "pt") as file:
                for name in file.keys():  # noqa: SIM118 (it is no dict)
                    self._files[name], self._shapes[name] = path, file.get_slice(name).get_shape()
        layers = [f"model.layers.{layer}" for layer in range(config["num_hidden_layers"])]
        self._matrices = {
            name: [[f"{layer}.{part}.weight" for part in parts] for layer in layers]
            for name, parts in _MATRICES.items()
        }
        kind = config["model_type"]
        tied = config.get("tie_word_embeddings", "lm_head.weight" not in self._files)
        self._matrices["output"] = [[_EMBEDDINGS if tied else "lm_head.weight"]]
        self._vectors = {
            name: [[f"{layer}.{it}" for it in parts if _ONLY_IN.get(name, kind) == kind] for layer in layers]
            for name, parts in _VECTORS.items()
        }
        self._vectors["final_norm"] = [["model.norm.weight"]]
        self._check(config)
        self._lay_out()

    def _check(self, config: Mapping[str, Any]) -> None:
        """The kernels work with bare addresses, so a wrong shape must stop here."""
        width, inner = config["hidden_size"], config["intermediate_size"]
        heads, shared_heads, size = shape_of(config)[:3]
        outputs = {"q_proj": heads * size, "k_proj": shared_heads * size, "v_proj": shared_heads * size}
        outputs |= {"q_norm": size, "k_norm": size, "gate_proj": inner, "up_proj": inner}
        outputs |= dict.fromkeys(["embed_tokens", "lm_head"], config["vocab_size"])
        inputs = {"o_proj": heads * size, "down_proj": inner}
        for group, rank in ((self._matrices | {"": [[_EMBEDDINGS]]}, 2), (self._vectors, 1)):
            for name in (name for layers in group.values() for parts in layers for name in parts):
                if name not in self._shapes:
                    raise ValueError(f"its files lack {name}")
                part = name.split(".")[-2]
                if self._shapes[name] != [outputs.get(part, width), inputs.get(part, width)][:rank]:
                    raise ValueError(f"{name} does not have the shape that config.json gives")

    def _lay_out(self) -> None:
        with safe_open(self._files[_EMBEDDINGS], "pt") as file:
            arrays = {"embeddings": (file.get_slice(_EMBEDDINGS).get_dtype(), self._shapes[_EMBEDDINGS])}
        for name, layers in (self._matrices | self._vectors).items():
            outputs = sum(self._shapes[part][0] for part in layers[0])
            if name in self._matrices:
                outputs, inputs = padded(outputs), self._shapes[layers[0][0]][1]
                arrays[f"{name}.panels"] = "U8", [len(layers), outputs * inputs]
            arrays[name] = "F32", [len(layers), outputs]
        self._entries: dict[str, dict[str, Any]] = {}
        end = 0
        for name, (kind, shape) in arrays.items():
            start, end = end, end + _TYPES[kind].itemsize * math.prod(shape)
            self._entries[name] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
        text = json.dumps(self._entries).encode()
        text += b" " * (-(8 + len(text)) % _PAGE)
        self._header = len(text).to_bytes(8, "little") + text
        self.size = len(self._header) + end

    def digest(self) -> str:
        """Changes with all that the packed weights depend on."""
        files = [(it.stat().st_size, it.stat().st_mtime_ns) for it in self.paths]
        digest = hashlib.sha256(repr((_FORMAT, files, self._matrices["output"])).encode() + self._header)
        for name, factor in sorted(self._adapter.factors.items()) if self._adapter else ():
            digest.update(name.encode() + factor.detach().float().numpy().tobytes())
        return digest.hexdigest()[:16]

    def is_saved_at(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return file.read(len(self._header)) == self._header

    def tensors(self, memory: mmap.mmap) -> dict[str, Tensor]:
        data = torch.frombuffer(memory, dtype=torch.uint8)[len(self._header) :]
        return {
            name: data[slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).view(entry["shape"])
            for name, entry in self._entries.items()
        }

    def pack(self) -> mmap.mmap:
        memory = _in_huge_pages(mmap.mmap(-1, self.size, access=mmap.ACCESS_COPY))
        memory.write(self._header)
        tensors = self.tensors(memory)
        tensors["embeddings"].copy_(self._read(_EMBEDDINGS))
        for name, layers in self._vectors.items():
            for vector, parts in zip(tensors[name], layers, strict=True):
                if parts:
                    vector.copy_(torch.cat([self._read(part) for part in parts]))
        for name, layers in self._matrices.items():
            for panels, scales, parts in zip(tensors[f"{name}.panels"], tensors[name], layers, strict=True):
                pack_into(map(self._adapted, parts), panels.numpy(), scales.numpy())
        return memory

    def _read(self, name: str) -> Tensor:
        """Opens the file each time, so the full-size weights are never all in memory."""
        with safe_open(self._files[name], "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        return tensor

    def _adapted(self, name: str) -> Tensor:
        matrix = self._read(name)
        return self._adapter.applied(name.removesuffix(".weight"), matrix) if self._adapter else matrix
