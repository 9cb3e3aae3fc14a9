"""The multilingual sentence encoder that the guard, memory and MRDF share.

It is a 12-layer BERT, run at 8 bits by ONNX Runtime so that a bot without GLBA never imports PyTorch.
`load()` gives the blocking `SentenceEncoder`; `SharedEncoder` puts it behind the event loop.
"""

import asyncio
import logging
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

log = logging.getLogger(__name__)

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
WIDTH = 384

Vectors = NDArray[np.float32]

_FILES = ("sentencepiece.bpe.model", "model.safetensors")
_LAYERS, _HEADS, _MAX_TOKENS = 12, 12, 128
_START, _END, _UNKNOWN = 0, 2, 3
_BLOCK = 128  # weights, and each token's inputs, share a scale in runs of this many
_CHUNK = 8  # the texts that a long job encodes before it lets others in
_CACHED = 1024
_RETRY_SECONDS = 600


class SentenceEncoder:
    """Blocks, on one core. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        # Imported here, as a bot with the encoder off needs neither.
        import onnxruntime
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(model_file=str(folder / _FILES[0]))
        self._weights = folder / _FILES[1]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            _network(self._weights), options, providers=["CPUExecutionProvider"]
        )

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for the first 128 tokens of each text."""
        vectors = np.empty((len(texts), WIDTH), np.float32)
        # One at a time: a batch is little quicker, and its rounding would tie a vector to its neighbours.
        for row, text in enumerate(texts):
            [states] = self._session.run(None, {"words": self._embed(self.tokenize(text))})
            vectors[row] = states[0].mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def tokenize(self, text: str) -> list[int]:
        pieces = self._pieces.encode(text[: 16 * _MAX_TOKENS].encode(errors="replace"))
        # The model numbers SentencePiece's pieces from one higher, as XLM-R does.
        return [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces[: _MAX_TOKENS - 2]), _END]

    def _embed(self, tokens: Sequence[int]) -> Vectors:
        """The table of 250,000 words is four fifths of the model, so it stays on the disk."""
        with safe_open(self._weights, "numpy") as file:
            table = file.get_slice("embeddings.word_embeddings.weight")
            return np.array([[table[token] for token in tokens]], np.float32)


def _network(weights: Path) -> bytes:
    """BERT as an ONNX model, from word embeddings to the last layer's states."""
    from onnx import TensorProto, helper, numpy_helper

    nodes, constants, names = [], [], (f"t{number}" for number in count())

    def read(name: str) -> Vectors:
        with safe_open(weights, "numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def apply(operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        given = []
        for each in inputs:
            if not isinstance(each, str):
                constants.append(numpy_helper.from_array(each, next(names)))
            given.append(each if isinstance(each, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, given, [output := next(names)], **attributes))
        return output

    def linear(states: str, name: str) -> str:
        weight = read(f"{name}.weight")
        blocks = weight.reshape(len(weight), -1, _BLOCK)
        scales = np.abs(blocks).max(axis=2).clip(1e-12) / 127
        rounded = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
        shape = {"N": weight.shape[0], "K": weight.shape[1], "bits": 8, "block_size": _BLOCK}
        # Accuracy level 4 rounds the inputs to 8 bits too.
        product = apply(
            "MatMulNBits", states, rounded, scales, **shape, accuracy_level=4, domain="com.microsoft"
        )
        return apply("Add", product, read(f"{name}.bias"))

    def add_and_norm(states: str, other: str, name: str) -> str:
        scale, shift = read(f"{name}.LayerNorm.weight"), read(f"{name}.LayerNorm.bias")
        return apply("LayerNormalization", apply("Add", states, other), scale, shift, epsilon=1e-12)

    positions = read("embeddings.position_embeddings.weight")[:_MAX_TOKENS]
    positions = positions + read("embeddings.token_type_embeddings.weight")[0]
    used = apply("Slice", positions, np.zeros(1, np.int64), apply("Shape", "words", start=1, end=2))
    states = add_and_norm("words", used, "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        heads = [linear(states, f"{layer}.attention.self.{part}") for part in ("query", "key", "value")]
        mixed = apply("MultiHeadAttention", *heads, num_heads=_HEADS, domain="com.microsoft")
        attention = f"{layer}.attention.output"
        states = add_and_norm(states, linear(mixed, f"{attention}.dense"), attention)
        wide = apply("Gelu", linear(states, f"{layer}.intermediate.dense"), domain="com.microsoft")
        states = add_and_norm(states, linear(wide, f"{layer}.output.dense"), f"{layer}.output")

    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", WIDTH])
        for name in ("words", states)
    )
    model = helper.make_model(
        helper.make_graph(nodes, "encoder", [first], [last], constants),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
    )
    return bytes(model.SerializeToString())


_loading = threading.Lock()
_in_use: weakref.WeakSet[SentenceEncoder] = weakref.WeakSet()


def load(*, download: bool = True) -> SentenceEncoder | None:
    """The process's one encoder, or None, with the reason in the log, if it can't be had. Blocks."""
    from sociolect.engines.text import hub  # slow to import

    try:
        if (folder := (hub.fetch if download else hub.find)(NAME, REVISION, patterns=_FILES)) is None:
            return None
        with _loading:
            encoder = next(iter(_in_use), None) or SentenceEncoder(folder)
            _in_use.add(encoder)
    except Exception as error:  # the readers of a damaged file each have errors of their own
        log.warning(
            "The sentence encoder could not be downloaded or loaded, so the guard is weaker, and memory and "
            "MRDF work from words alone. %s",
            error,
        )
        return None
    return encoder


class SharedEncoder:
    """The `Encoder` that a running bot gives to all that need one.

    A `patient` one waits for the first download, as the terminal should. Otherwise `encode` gives None
    until that is done. After a failure it tries again now and then, and nobody waits for that.
    """

    def __init__(self, *, patient: bool = True) -> None:
        self._patient = patient
        self._encoder: SentenceEncoder | None = None
        self._on_disk: asyncio.Task[None] | None = None
        self._download: Future[None] | None = None
        self._failed_at: float | None = None
        self._closed = False
        self._thread = ThreadPoolExecutor(1, "sociolect-encoder")
        self._long_job = asyncio.Lock()
        self._cache: OrderedDict[str, Vectors] = OrderedDict()

    @property
    def problem(self) -> str | None:
        """Why there are no vectors for now, as the end of a sentence about the encoder."""
        if self._encoder is None and self._failed_at is not None:
            return "could not be downloaded or loaded"
        return "is still downloading" if self._encoder is None and self._download else None

    def start(self) -> asyncio.Task[None]:
        """Begin loading, so that the first message needn't wait."""
        self._on_disk = self._on_disk or asyncio.create_task(self._load(), name="sociolect: encoder")
        return self._on_disk

    async def encode(self, texts: Sequence[str]) -> Vectors | None:
        if (encoder := await self._ready()) is None:
            return None
        long = len(texts) > 2 * _CHUNK  # such as indexing: it takes turns with the rest, and isn't cached
        cache: OrderedDict[str, Vectors] = OrderedDict() if long else self._cache
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for start in range(0, len(texts), _CHUNK):
            async with self._long_job if long else nullcontext():
                if self._closed:
                    return None
                vectors[start : start + _CHUNK] = await asyncio.get_running_loop().run_in_executor(
                    self._thread, _encode_once, encoder, texts[start : start + _CHUNK], cache
                )
        return vectors

    def forget(self) -> None:
        """Drop the cached texts and their vectors."""
        self._cache = OrderedDict()

    async def close(self) -> None:
        self._closed = True
        if self._on_disk:
            await asyncio.wait([self._on_disk])
        await asyncio.to_thread(self._thread.shutdown)
        self._encoder = None
        self.forget()

    async def _ready(self) -> SentenceEncoder | None:
        if self._encoder is None and not self._closed:
            await asyncio.shield(self.start())
            if self._failed_at is not None:
                if time.monotonic() - self._failed_at > _RETRY_SECONDS:
                    self._start_download()
            elif self._patient and self._download:
                await asyncio.shield(asyncio.wrap_future(self._download))
        return self._encoder

    async def _load(self) -> None:
        loop = asyncio.get_running_loop()
        self._encoder = await loop.run_in_executor(self._thread, lambda: load(download=False))
        if self._encoder is None:
            self._start_download()

    def _start_download(self) -> None:
        if self._closed or (self._download and not self._download.done()):
            return
        done = self._download = Future()

        def download() -> None:
            if (encoder := load()) is None:
                self._failed_at = time.monotonic()
            elif not self._closed:
                self._encoder = encoder
            done.set_result(None)

        # A download can't be interrupted, and must not keep the process from ending.
        threading.Thread(target=download, name="sociolect-download", daemon=True).start()


def _encode_once(encoder: SentenceEncoder, texts: Sequence[str], cache: OrderedDict[str, Vectors]) -> Vectors:
    new = [text for text in dict.fromkeys(texts) if text not in cache]
    cache.update(zip(new, encoder.encode(new), strict=True))
    for text in texts:
        cache.move_to_end(text)
    while len(cache) > _CACHED:
        cache.popitem(last=False)
    return np.stack([cache[text] for text in texts])
