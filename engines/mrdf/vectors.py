"""The sentence encoder's vectors for what a server has taught, computed once and kept in its cache."""

import asyncio
import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from sociolect.engines import Encoder
from sociolect.engines.text.encoder import REVISION, WIDTH, Vectors

_FILE = "vectors.safetensors"
_SAVE_EVERY = 1000  # texts
_SHORT_JOB = 8  # texts that the shared encoder takes at once, and remembers


class VectorCache:
    """On disk it holds hashes and half-precision vectors, and no words."""

    def __init__(self, encoder: Encoder, folder: Path) -> None:
        self._encoder = encoder
        self._file = folder / _FILE
        self._rows: dict[str, int] = {}
        self._vectors = np.empty((0, WIDTH), np.float16)

    async def fill(self, texts: Iterable[str]) -> bool:
        """Hold these texts' vectors, and no others. False if the encoder can't be had for now."""
        wanted = list(dict.fromkeys(texts))
        keys, held, outdated = await asyncio.to_thread(self._read, wanted)
        missing = np.flatnonzero(~held.any(axis=1))
        for start in range(0, max(len(missing), outdated), _SAVE_EVERY):
            rows = missing[start : start + _SAVE_EVERY]
            if (vectors := await self._encoder.encode([wanted[row] for row in rows])) is None:
                return False
            held[rows] = vectors
            writing = asyncio.create_task(asyncio.to_thread(self._write, keys, held))
            try:
                await asyncio.shield(writing)
            finally:
                await asyncio.wait([writing])  # once closed, a model must write no more files
        self._rows, self._vectors = {text: row for row, text in enumerate(wanted)}, held
        return True

    def __getitem__(self, texts: Sequence[str]) -> Vectors:
        return self._vectors[[self._rows[text] for text in texts]].astype(np.float32)

    async def encode(self, texts: Sequence[str]) -> Vectors | None:
        """The vectors of any texts. Those that it doesn't hold are not kept."""
        found = {text: self[[text]][0] for text in texts if text in self._rows}
        new = [text for text in dict.fromkeys(texts) if text not in found]
        for start in range(0, len(new), _SHORT_JOB):
            batch = new[start : start + _SHORT_JOB]
            if (vectors := await self._encoder.encode(batch)) is None:
                return None
            found.update(zip(batch, vectors, strict=True))
        return np.array([found[text] for text in texts], np.float32).reshape(-1, WIDTH)

    def _read(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, bool]:
        """The texts' keys, their vectors or zeros, and whether the file holds others too."""
        keys = np.array([_key(text) for text in texts], np.int64)
        held, outdated = np.zeros((len(texts), WIDTH), np.float16), False
        with suppress(OSError, SafetensorError, KeyError, ValueError):  # it is simply computed again
            stored = load_file(self._file)
            _, here, there = np.intersect1d(keys, stored["keys"], return_indices=True)
            held[here], outdated = stored["vectors"][there], len(there) < len(stored["keys"])
        return keys, held, outdated

    def _write(self, keys: np.ndarray, vectors: np.ndarray) -> None:
        with suppress(OSError):  # a full disk costs only time
            replace_file(self._file, save({"keys": keys, "vectors": vectors}))


def replace_file(file: Path, content: bytes) -> None:
    """Write a file of the cache so that a reader sees all of it or none."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=file.parent)
    try:
        with os.fdopen(handle, "wb") as stream:
            stream.write(content)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)


def _key(text: str) -> int:
    digest = hashlib.blake2b(f"{REVISION}{text}".encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
