"""Recognises a long run of words from a training message, without keeping any of them: a Bloom filter."""

import re
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

# Scripts written without spaces are matched by the character. Saved versions depend on these ranges.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"\w+(?:['’]\w+)*")
_WORDS = 10
_CHARACTERS = 30

_BITS_A_RUN = 20
_MOST_BYTES = 6 << 20
_PROBES = np.arange(6, dtype=np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def remember(texts: Iterable[str]) -> NDArray[np.uint8]:
    runs = np.fromiter((run for text in texts for run in _runs(text)), np.uint64)
    bits = np.zeros(8 * min(max(len(runs) * _BITS_A_RUN // 8, 64), _MOST_BYTES), np.bool_)
    bits[_places(runs, len(bits))] = True
    return np.packbits(bits, bitorder="little")


def is_copied(text: str, remembered: NDArray[np.uint8]) -> bool:
    places = _places(np.array(_runs(text), np.uint64), 8 * len(remembered))
    return bool((remembered[places // 8] >> (places % 8) & 1).all(axis=1).any())


def _runs(text: str) -> list[int]:
    text = text.casefold()
    runs = _joined(_WORD.findall(text), _WORDS)
    if (spaced := text.split()) and not all(map(_WORD.search, spaced)):
        runs += _joined(spaced, _WORDS)  # emoji and dashes may count as words too
    if _UNSPACED.search(text):
        runs += _joined(list(text), _CHARACTERS)
    return [zlib.crc32(run.encode(errors="replace")) for run in runs]


def _joined(parts: list[str], size: int) -> list[str]:
    return [" ".join(parts[start : start + size]) for start in range(len(parts) - size + 1)]


def _places(runs: NDArray[np.uint64], bits: int) -> NDArray[np.uint64]:
    stride = (runs * _MIXER) >> np.uint64(32)
    return np.asarray((runs[:, None] + stride[:, None] * _PROBES) % np.uint64(bits), np.uint64)
