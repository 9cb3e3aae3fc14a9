"""A Llama-style transformer's forward pass with 8-bit weights, activations and cached values.

A few channels of a transformer dwarf the rest, which is what makes the usual int8 decoders inexact. So both
sides of every product first go through the same Hadamard rotation. That leaves the product as it was, and
spreads those channels over hundreds (QuaRot, Ashkboos et al. 2024). Each row is computed alone, so a token's
result does not depend on what else is in the batch.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from sociolect.engines.glba.backbones import simd
from sociolect.engines.glba.backbones.simd import (
    BYTES,
    CHUNK,
    FEW_ROWS,
    INPUT_SIZE,
    INPUTS,
    LANE,
    PANEL,
    PEAK,
    SHORTS,
    SQUARES,
    SUM,
    TILE_PANELS,
    TILE_ROWS,
    TOKENS,
)

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

STEPS_BYTES = 8  # a cache entry is its key's step, its value's step, the key and the value

_LARGEST_ROTATION = 512
_CACHE_LINE = 64
_LEAD = 2048  # bytes by which a lone tile prefetches its own weights
_WORTH_SHARING = 16  # rows; preparing fewer takes less time than threads take to meet
# A product is taken this many inputs and rows at a time, which fit in a core's cache beside their weights.
_DEPTH = 2048
_ROWS = 240 // INPUT_SIZE
# No fastmath: with it, freshly compiled code rounds differently from the same code loaded from the cache.
_COMPILE: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_INNER = _COMPILE | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # quicker to compile
f32 = np.float32


class Matrices(NamedTuple):
    """One rotated matrix per layer, laid out in the order that `simd.multiply_tile` reads it."""

    panels: Bytes  # (layers, bytes): for each _DEPTH of inputs (outputs / PANEL, depth / 4, PANEL, 4)
    scales: Floats  # (layers, outputs), padded to a multiple of `simd.GROUP`
    outputs: int  # without the padding


class Layers(NamedTuple):
    """What an architecture lacks has a last dimension of zero."""

    attention_norm: Floats  # (layers, width)
    attention_in: Matrices  # queries, keys and values
    attention_bias: Floats  # (layers, outputs)
    query_norm: Floats  # (layers, head size)
    key_norm: Floats
    attention_out: Matrices
    feed_norm: Floats
    feed_in: Matrices  # gate and up
    feed_out: Matrices
    rotary: NDArray[np.bool_]  # (layers,): whether queries and keys are turned by their position


class Shape(NamedTuple):
    heads: int
    shared_heads: int  # of keys and values
    head_size: int
    key_bytes: int  # of each number in a cached key
    epsilon: float


class Rows(NamedTuple):
    """Where tokens stand. A token's entry for the nth head of the model is at `place[0] + n * place[1]`."""

    turns: Floats  # (rows, 2, head size / 2): the cosines and sines of the position
    spans: Integers  # (rows, 2): a row attends to `places[start:stop]`, of which the last is its own
    places: Integers  # (2, tokens)


@njit(inline="always")
def _address(array: NDArray[Any]) -> int:
    return np.int64(array.ctypes.data)


@njit(inline="always")
def _share(count: int, thread: int, threads: int) -> tuple[int, int]:
    return count * np.int64(thread) // threads, count * (np.int64(thread) + 1) // threads


@njit(**_INNER)
def _rotate(address: int, count: int) -> int:
    """Hadamard-transform floats in blocks. Returns the factor by which two rotated rows' product grows."""
    block = min(count & -count, _LARGEST_ROTATION)
    for start in range(0, count, CHUNK):
        simd.mix_within(address + 4 * start)
    half = CHUNK
    while half < block:
        for start in range(0, count, CHUNK):
            if not start & half:
                simd.mix_between(address + 4 * start, address + 4 * (start + half))
        half *= 2
    return block


@njit(**_INNER)
def _normalise(x: Floats, gain: Floats, epsilon: float, out: Floats) -> None:
    inverse = f32(1 / np.sqrt(simd.fold(SQUARES, _address(x), len(gain)) / len(gain) + epsilon))
    for i in range(len(gain)):
        out[i] = x[i] * inverse * gain[i]


@njit(**_COMPILE)
def pack_rows(rows: Floats, first: int, panels: Bytes, scales: Floats) -> None:
    """Rotate and round a matrix's rows from the `first` on, overwriting them."""
    width = rows.shape[1]
    whole, fours = np.empty(width // 4, np.uint32), panels.view(np.uint32)
    for index in range(len(rows)):
        row, growth = first + index, _rotate(_address(rows[index]), width)
        scales[row] = simd.quantise(BYTES, _address(rows[index]), width, _address(whole))[0] / growth
        for start in range(0, width // 4, _DEPTH // 4):
            count = min(_DEPTH // 4, width // 4 - start)
            place = start * len(scales) + row // PANEL * PANEL * count + row % PANEL
            for i in range(count):
                fours[place + i * PANEL] = whole[start + i] ^ 0x80808080  # 128 stands for zero


@njit(**_INNER)
def _prepare(
    x: Floats, gain: Floats, epsilon: float, width: int, inputs: tuple[Any, ...], share: tuple[int, int]
) -> None:
    """Rotate and round rows: normalised if there is a gain, or gated if they are twice the `width`."""
    whole, steps, totals = inputs
    work = np.empty(width, f32)
    for row in range(*share):
        if len(gain):
            _normalise(x[row], gain, epsilon, work)
        elif x.shape[1] > width:
            simd.gate(_address(x[row]), width, _address(work))
        else:
            for i in range(width):
                work[i] = x[row, i]
        _rotate(_address(work), width)
        for run in range(len(whole)):
            source, depth = _address(work) + 4 * run * _DEPTH, min(_DEPTH, width - run * _DEPTH)
            steps[run, row], totals[run, row] = simd.quantise(
                INPUTS, source, depth, _address(whole[run, row])
            )


@njit(**_INNER)
def _multiply_panels(
    rows: int,
    inputs: tuple[int, ...],
    weights: tuple[int, ...],
    target: tuple[Any, ...],
    share: tuple[int, int],
) -> None:
    """Each tile fetches its part of the weights to come, so memory is read while the sums are made."""
    whole, stride, steps, totals = inputs
    panels, size, scales = weights
    out, out_stride, add = target
    few, passes = rows <= 4 * FEW_ROWS, (rows + _ROWS - 1) // _ROWS
    height = FEW_ROWS if few else TILE_ROWS
    for index in range(passes):
        first, last = _share(rows, index, passes)
        tiles = (last - first + height - 1) // height
        lead = _LEAD if tiles == 1 else TILE_PANELS * size
        pace = (4 * PANEL * (1 if few else TILE_PANELS) + tiles - 1) // tiles
        for nth in range(share[0] * TILE_PANELS, share[1] * TILE_PANELS, TILE_PANELS):
            panel = (panels + nth * size, size, scales + 4 * nth * PANEL)
            ahead = panel[0] + lead
            for row in range(first, last, height):
                tile = (whole + row * stride, stride, steps + 4 * row, totals + 4 * row)
                results = (out + row * out_stride + 4 * nth * PANEL, out_stride, add)
                fetch = (ahead, size if few else 0, pace)
                simd.multiply_tile(min(last - row, height), tile, panel, fetch, results)
                ahead += pace * (size // (4 * PANEL))


@njit(parallel=True, **_COMPILE)
def multiply(
    x: Floats,
    gain: Floats,
    epsilon: float,
    matrices: Matrices,
    layer: int,
    out: Floats,
    add: bool,
    threads: int,
) -> None:
    """Put in `out`, or add to it, `x @ matrix.T`. See `_prepare` for what first happens to `x`."""
    rows, outputs = out.shape
    width = matrices.panels.shape[1] // outputs
    runs = (width + _DEPTH - 1) // _DEPTH
    # Rows a whole number of pages apart would all compete for the same few cache lines.
    stride = INPUT_SIZE * min(width, _DEPTH) + _CACHE_LINE
    whole = np.empty((runs, rows, stride), np.int8)
    steps, totals = np.empty((runs, rows), f32), np.empty((runs, rows), np.int32)
    if rows < _WORTH_SHARING:
        _prepare(x, gain, epsilon, width, (whole, steps, totals), _share(rows, 0, 1))
    else:
        for thread in prange(threads):
            _prepare(x, gain, epsilon, width, (whole, steps, totals), _share(rows, thread, threads))
    panels, scales = _address(matrices.panels[layer]), _address(matrices.scales[layer])
    for thread in prange(threads):
        for run in range(runs):
            _multiply_panels(
                rows,
                (_address(whole[run]), stride, _address(steps[run]), _address(totals[run])),
                (panels + run * _DEPTH * outputs, min(_DEPTH, width - run * _DEPTH) * PANEL, scales),
                (_address(out), 4 * outputs, add or run > 0),
                _share(outputs // (PANEL * TILE_PANELS), thread, threads),
            )


@njit(**_INNER)
def _place(head: Floats, gain: Floats, epsilon: float, turn: Floats, rotary: bool) -> int:
    """Make a query or a key ready for rounding, in place. Returns what `_rotate` does."""
    if len(gain):
        _normalise(head, gain, epsilon, head)
    if rotary:
        half = len(head) // 2
        high = head[half:]
        for i in range(half):
            cos, sin = turn[0, i], turn[1, i]
            head[i], high[i] = head[i] * cos - high[i] * sin, high[i] * cos + head[i] * sin
    return _rotate(_address(head), len(head))


@njit(**_INNER)
def _remember(
    mixed: Floats, gain: Floats, rotary: bool, layer: int, shape: Shape, rows: Rows, share: tuple[int, int]
) -> None:
    """Write the keys and values of a share of the (head, row) pairs in their entries."""
    heads, shared_heads, size, key_bytes, epsilon = shape
    for task in range(*share):
        head, row = divmod(task, len(mixed))
        own = rows.spans[row, 1] - 1
        entry = rows.places[0, own] + (layer * shared_heads + head) * rows.places[1, own]
        key = mixed[row, (heads + head) * size : (heads + head + 1) * size]
        _place(key, gain, epsilon, rows.turns[row], rotary)
        if key_bytes == 1:
            step = simd.quantise(BYTES, _address(key), size, entry + STEPS_BYTES)[0]
        else:
            step = simd.quantise(SHORTS, _address(key), size, entry + STEPS_BYTES)[0]
        simd.write_float(entry, step)
        value, target = _address(key) + 4 * shared_heads * size, entry + STEPS_BYTES + key_bytes * size
        simd.write_float(entry + 4, simd.quantise(BYTES, value, size, target)[0])


@njit(**_INNER)
def _soften(scores: Floats, count: int, scale: np.float32) -> np.float32:
    """Softmax in place, but for the division by the total, which is returned. Copies of the first pad it."""
    padded = (count + TOKENS - 1) // TOKENS * TOKENS
    peak = simd.fold(PEAK, _address(scores), padded)
    simd.soften(_address(scores), padded, peak, scale)
    for i in range(count, padded):
        scores[i] = 0
    return simd.fold(SUM, _address(scores), padded)


@njit(**_INNER)
def _look_back(
    mixed: Floats,
    gain: Floats,
    rotary: bool,
    layer: int,
    shape: Shape,
    rows: Rows,
    share: tuple[int, int],
    out: Floats,
) -> None:
    """Attention for a share of the (head, row) pairs. Rows with a common past find it in the CPU's cache."""
    heads, shared_heads, size, key_bytes, epsilon = shape
    most = rows.places.shape[1] + TOKENS
    entries, scores = np.empty(most, np.int64), np.empty(most, f32)
    for task in range(*share):
        head, row = divmod(task, len(mixed))
        start, stop = rows.spans[row, 0], rows.spans[row, 1]
        count, nth = stop - start, layer * shared_heads + head * shared_heads // heads
        firsts, strides = rows.places[0, start:stop], rows.places[1, start:stop]
        for i in range(count):
            entries[i], scores[i] = firsts[i] + nth * strides[i], 0
        for i in range(count, count + TOKENS):
            entries[i], scores[i] = entries[0], 0

        query = mixed[row, head * size : (head + 1) * size]
        growth = _place(query, gain, epsilon, rows.turns[row], rotary)
        step = simd.quantise(SHORTS, _address(query), size, _address(query))[0]
        for first in range(0, count, TOKENS):
            listed, results = _address(entries) + 8 * first, _address(scores) + 4 * first
            for part in range(0, size, LANE):
                if key_bytes == 1:
                    simd.score_keys(BYTES, _address(query) + 2 * part, listed, STEPS_BYTES + part, results)
                else:
                    simd.score_keys(
                        SHORTS, _address(query) + 2 * part, listed, STEPS_BYTES + 2 * part, results
                    )
        scale = f32(1) / _soften(scores, count, f32(step / growth / np.sqrt(size)))
        for part in range(0, size, LANE):
            offset, result = (
                STEPS_BYTES + key_bytes * size + part,
                _address(out[row]) + 4 * (head * size + part),
            )
            simd.weigh_values(_address(scores), _address(entries), offset, count, scale, result)


@njit(parallel=True, **_INNER)
def _attend(
    mixed: Floats, layers: Layers, layer: int, shape: Shape, rows: Rows, out: Floats, threads: int
) -> None:
    query_gain, key_gain, rotary = layers.query_norm[layer], layers.key_norm[layer], layers.rotary[layer]
    turns, spans, places = rows  # Numba cannot pass a tuple of arrays to its threads
    if len(mixed) < _WORTH_SHARING:
        _remember(mixed, key_gain, rotary, layer, shape, rows, _share(shape.shared_heads * len(mixed), 0, 1))
    else:
        for thread in prange(threads):
            share = _share(shape.shared_heads * len(mixed), thread, threads)
            _remember(mixed, key_gain, rotary, layer, shape, Rows(turns, spans, places), share)
    for thread in prange(threads):
        share = _share(shape.heads * len(mixed), thread, threads)
        _look_back(mixed, query_gain, rotary, layer, shape, Rows(turns, spans, places), share, out)


@njit(**_COMPILE)
def run_layers(x: Floats, layers: Layers, final_gain: Floats, shape: Shape, rows: Rows, threads: int) -> None:
    """Take each row of `x` from a token's embedding to its last hidden state, in place."""
    mixed = np.empty((len(x), layers.attention_in.scales.shape[1]), f32)
    attended = np.empty((len(x), shape.heads * shape.head_size), f32)
    both = np.empty((len(x), layers.feed_in.scales.shape[1]), f32)
    # As constants, these would each compile `multiply` again.
    replace, add, biased = np.bool_(False), np.bool_(True), layers.attention_bias.size > 0
    no_gain, epsilon = np.empty(0, f32), shape.epsilon
    for layer in range(len(layers.rotary)):
        for row in range(len(x)):
            for i in range(layers.attention_bias.shape[1]):
                mixed[row, i] = layers.attention_bias[layer, i]
        multiply(x, layers.attention_norm[layer], epsilon, layers.attention_in, layer, mixed, biased, threads)
        _attend(mixed, layers, layer, shape, rows, attended, threads)
        multiply(attended, no_gain, epsilon, layers.attention_out, layer, x, add, threads)
        multiply(x, layers.feed_norm[layer], epsilon, layers.feed_in, layer, both, replace, threads)
        multiply(both, no_gain, epsilon, layers.feed_out, layer, x, add, threads)
    for row in range(len(x)):
        _normalise(x[row], final_gain, epsilon, x[row])
