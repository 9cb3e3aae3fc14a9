"""A Llama-style transformer's forward pass with 8-bit weights and 16-bit activations.

Eight-bit activations are what makes the usual int8 decoders inexact, as a few channels dwarf the rest. With
sixteen bits they are as good as floats, and cost the same on a CPU without VNNI. Each row is computed alone,
so a token's result does not depend on what else is in the batch.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import carray, njit, prange
from numpy.typing import NDArray

from sociolect.engines.glba.backbones.simd import (
    LANE,
    PANEL,
    TILE,
    dot_each,
    floats_at,
    multiply_tile,
    weigh_each,
)

Floats = NDArray[np.float32]
Addresses = NDArray[np.int64]

_ROWS_IN_CACHE = 64
_COMPILE: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}
f32 = np.float32


class Matrices(NamedTuple):
    """One matrix per layer, laid out in the order that `multiply_tile` reads it."""

    panels: NDArray[np.int8]  # (layers, outputs / PANEL, inputs / 2, PANEL, 2)
    scales: Floats  # (layers, outputs)


class Layers(NamedTuple):
    attention_norm: Floats  # (layers, width)
    attention_in: Matrices  # queries, keys and values
    attention_out: Matrices
    feed_norm: Floats
    feed_in: Matrices  # gate and up
    feed_out: Matrices
    heads: int
    shared_heads: int  # of keys and values
    head_size: int
    epsilon: float


@njit(inline="always")
def _address(array: NDArray[Any]) -> int:
    return np.int64(array.ctypes.data)


@njit(inline="always")
def _exp(x: np.float32) -> np.float32:
    """Within 1e-4 of `exp` where it matters, and, unlike a call to libm, vectorised."""
    y = min(max(x, f32(-64)), f32(64)) * f32(1 / 64)
    y = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * (f32(1 / 24) + y * f32(1 / 120)))))
    for _ in range(6):
        y *= y
    return y


@njit(**_COMPILE)
def _quantise(x: Floats) -> tuple[NDArray[np.int16], Floats]:
    """Scale each row to fill 16 bits, or less where a 32-bit sum could otherwise overflow."""
    whole = np.empty(x.shape, np.int16)
    steps = np.empty(len(x), np.float32)
    for row in range(len(x)):
        # Floats without their sign order like integers, whose maximum vectorises.
        bits, peak, total = x[row].view(np.int32), np.int32(0), f32(1e-20)
        for i in range(x.shape[1]):
            peak = max(peak, np.int32(bits[i] & 0x7FFFFFFF))
            total += abs(x[row, i])
        steps[row] = max(np.int32(peak).view(np.float32) / f32(32000), total * f32(128 / 2**31))
        inverse = f32(1) / steps[row]
        for i in range(x.shape[1]):
            whole[row, i] = np.int32(np.rint(x[row, i] * inverse))
    return whole, steps


@njit(**_COMPILE)
def _multiply_panels(
    whole: NDArray[np.int16],
    steps: Floats,
    matrices: Matrices,
    layer: int,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    rows, width = whole.shape
    panels, scales, size = _address(matrices.panels[layer]), _address(matrices.scales[layer]), width * PANEL
    for first in range(0, rows, _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, rows)
        # Each tile fetches its part of the next panel, so memory is read while the sums are made.
        tiles = (last - first + TILE - 1) // TILE
        pace = (2 * PANEL + tiles - 1) // tiles
        for index in range(start, stop):
            panel = panels + index * size
            for row in range(first, last, TILE):
                inputs = (_address(whole) + 2 * row * width, width, _address(steps) + 4 * row)
                weights = (panel, scales + 4 * index * PANEL)
                fetch = (panel + size + (row - first) // TILE * pace * (width // 2), pace)
                target = (_address(out) + row * out.strides[0] + 4 * index * PANEL, out.strides[0])
                if last - row >= 4:
                    multiply_tile(4, inputs, weights, fetch, target)
                elif last - row == 3:
                    multiply_tile(3, inputs, weights, fetch, target)
                elif last - row == 2:
                    multiply_tile(2, inputs, weights, fetch, target)
                else:
                    multiply_tile(1, inputs, weights, fetch, target)


@njit(parallel=True, **_COMPILE)
def multiply(x: Floats, matrices: Matrices, layer: int, out: Floats, threads: int) -> None:
    """`out = x @ matrix.T`, each thread taking a run of outputs."""
    whole, steps = _quantise(x)
    panels, scales = matrices
    count = panels.shape[1]
    for thread in prange(threads):
        start, stop = count * np.int64(thread) // threads, count * np.int64(thread + 1) // threads
        _multiply_panels(whole, steps, Matrices(panels, scales), layer, start, stop, out)


@njit(**_COMPILE)
def normalise(x: Floats, gain: Floats, epsilon: float, out: Floats) -> None:
    for row in range(len(x)):
        squares = f32(0)
        for i in range(len(gain)):
            squares += x[row, i] * x[row, i]
        inverse = f32(1 / np.sqrt(squares / len(gain) + epsilon))
        for i in range(len(gain)):
            out[row, i] = x[row, i] * inverse * gain[i]


@njit(**_COMPILE)
def _rotate_and_store(mixed: Floats, turns: Floats, own: Addresses, offset: int, queries: int) -> None:
    """Turn queries and keys by their position, and copy keys and values to their token's record."""
    half, stored = turns.shape[2], mixed.shape[1] - queries
    for row in range(len(mixed)):
        cos, sin = turns[row, 0], turns[row, 1]
        for start in range(0, queries + stored // 2, 2 * half):
            low, high = mixed[row, start : start + half], mixed[row, start + half : start + 2 * half]
            for i in range(half):
                low[i], high[i] = low[i] * cos[i] - high[i] * sin[i], high[i] * cos[i] + low[i] * sin[i]
        record, source = carray(floats_at(own[row] + offset), stored), mixed[row, queries:]
        for i in range(stored):
            record[i] = source[i]


@njit(**_COMPILE)
def _attend_head(query: int, records: int, count: int, keys: int, values: int, size: int, out: int) -> None:
    scores = np.zeros(count, np.float32)
    for part in range(0, 4 * size, 4 * LANE):
        dot_each(query + part, records, keys + part, count, _address(scores))
    peak, total, scale = scores[0], f32(0), f32(1 / np.sqrt(size))
    for i in range(count):
        peak = scores[i] if scores[i] > peak else peak
    for i in range(count):
        scores[i] = _exp((scores[i] - peak) * scale)
        total += scores[i]
    for i in range(count):
        scores[i] /= total
    for part in range(0, 4 * size, 4 * LANE):
        weigh_each(_address(scores), records, values + part, count, out + part)


@njit(parallel=True, **_COMPILE)
def _attend(mixed: Floats, seen: Addresses, counts: Addresses, offset: int, size: int, out: Floats) -> None:
    rows, heads = len(out), out.shape[1] // size
    shared = (mixed.shape[1] // size - heads) // 2
    queries, stride, results = _address(mixed), mixed.strides[0], _address(out)
    # Heads are the outer loop, so rows with a common past find its keys in the cache.
    for task in prange(heads * rows):
        head, row = divmod(np.int64(task), rows)
        keys = offset + 4 * size * (head * shared // heads)
        query, result = queries + row * stride + 4 * head * size, results + 4 * size * (row * heads + head)
        _attend_head(query, seen[row], counts[row], keys, keys + 4 * size * shared, size, result)


@njit(**_COMPILE)
def _activate(both: Floats, out: Floats) -> None:
    width = out.shape[1]
    for row in range(len(out)):
        gate, up = both[row, :width], both[row, width:]
        for i in range(width):
            out[row, i] = gate[i] * up[i] / (f32(1) + _exp(-gate[i]))


@njit(**_COMPILE)
def _add(x: Floats, change: Floats) -> None:
    for row in range(len(x)):
        for i in range(x.shape[1]):
            x[row, i] += change[row, i]


@njit(**_COMPILE)
def run_layers(
    x: Floats, layers: Layers, turns: Floats, own: Addresses, seen: Addresses, counts: Addresses, threads: int
) -> None:
    """Take each row of `x` from a token's embedding to its last hidden state, in place.

    A token's keys and values go in the record at address `own[row]`. It attends to the `counts[row]` records
    whose addresses are listed at `seen[row]`, so any number of rows can share a past without copying it.
    """
    rows, queries = len(x), layers.heads * layers.head_size
    stored = 2 * layers.shared_heads * layers.head_size
    inner = layers.feed_in.scales.shape[1] // 2
    work = np.empty_like(x)
    mixed, attended = np.empty((rows, queries + stored), f32), np.empty((rows, queries), f32)
    both, active = np.empty((rows, 2 * inner), f32), np.empty((rows, inner), f32)
    for layer in range(len(layers.attention_norm)):
        normalise(x, layers.attention_norm[layer], layers.epsilon, work)
        multiply(work, layers.attention_in, layer, mixed, threads)
        _rotate_and_store(mixed, turns, own, 4 * stored * layer, queries)
        _attend(mixed, seen, counts, 4 * stored * layer, layers.head_size, attended)
        multiply(attended, layers.attention_out, layer, work, threads)
        _add(x, work)
        normalise(x, layers.feed_norm[layer], layers.epsilon, work)
        multiply(work, layers.feed_in, layer, both, threads)
        _activate(both, active)
        multiply(active, layers.feed_out, layer, work, threads)
        _add(x, work)
