"""The innermost loops of the 8-bit decoder, written as LLVM vector code.

Numba compiles them on first use for the CPU it finds. One instruction is named, the dot product of four
bytes, where the CPU has it. The rest is portable, and every CPU reaches the same integer sums.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
_DOT_PRODUCTS = {  # the instruction, and how many sums it makes
    "+avx512vnni": ("llvm.x86.avx512.vpdpbusd.512", 16),
    "+avxvnni": ("llvm.x86.avx512.vpdpbusd.256", 8),
}
_DOT = next((dot for feature, dot in _DOT_PRODUCTS.items() if feature in _FEATURES), None)

PANEL = 16  # outputs whose weights are stored side by side, four inputs at a time
CHUNK = 32  # floats that are rotated and rounded at once; a matrix's inputs must be a multiple
LANE = 64  # floats that attention handles at once; a head's size must be a multiple
TOKENS = 16  # keys that are scored at once
GROUP = 4 * PANEL  # a matrix's outputs are padded to a multiple, so that any CPU's tiles cover them
# A tile's sums must stay in the vector registers.
TILE_ROWS, TILE_PANELS = (
    (6, 4) if "+avx512vnni" in _FEATURES else (4, 2) if "+avx512bw" in _FEATURES else (4, 1)
)
FEW_ROWS = min(TILE_ROWS, 5)  # a tile of no more has time to prefetch for each of its panels

# How `quantise` stores whole numbers. PAIRS are bytes widened for a CPU that multiplies only 16-bit numbers.
BYTES, SHORTS, PAIRS = range(3)
INPUTS, INPUT_SIZE = (BYTES, 1) if _DOT else (PAIRS, 2)
SUM, SQUARES, PEAK = range(3)  # what `fold` finds

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_F32 = ir.FloatType()
_Vector = ir.VectorType

Lowering = tuple[Any, Callable[..., Any]]


def _at(builder: Any, address: Any, index: Any, stride: Any) -> Any:
    """`address + index * stride`, for numbers that are known now or only at run time."""
    index, stride = (_I64(it) if isinstance(it, int) else it for it in (index, stride))
    return builder.add(address, builder.mul(index, stride))


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [it.type for it in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _pick(builder: Any, lanes: Any, vector: Any, second: Any = None) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(vector, second or vector, _Vector(_I32, len(lanes))(lanes))


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    return _pick(builder, [0] * width, builder.insert_element(_Vector(scalar.type, 1)(None), scalar, _I32(0)))


def _prefetch(builder: Any, address: Any) -> None:
    pointer = builder.inttoptr(address, _I8.as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(2), _I32(1))


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{left.type.count}f32", left.type, left, right, addend)


def _nearest(builder: Any, x: Any) -> Any:
    """The nearest whole numbers: adding this constant leaves them in the floats' low bits."""
    shift, whole = x.type(1.5 * 2**23), _Vector(_I32, x.type.count)
    return builder.sub(*(builder.bitcast(it, whole) for it in (builder.fadd(x, shift), shift)))


def _exp(builder: Any, x: Any) -> Any:
    """Within 1e-4 of `exp` where it matters, and, unlike a call to libm, on whole vectors."""
    floats = x.type
    for order, limit in ((">", floats(-40)), ("<", floats(40))):
        x = builder.select(builder.fcmp_ordered(order, x, limit), x, limit)
    twos = _nearest(builder, builder.fmul(x, floats(1 / math.log(2))))
    rest = _multiply_add(builder, builder.sitofp(twos, floats), floats(-math.log(2)), x)
    series = floats(1 / 24)
    for term in (1 / 6, 1 / 2, 1, 1):
        series = _multiply_add(builder, series, rest, floats(term))
    exponent = builder.shl(twos, twos.type(23))
    return builder.bitcast(builder.add(builder.bitcast(series, twos.type), exponent), floats)


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Multiply 16-bit lanes and add neighbours: the shape that LLVM turns into one instruction."""
    wide = _Vector(_I32, left.type.count)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    return builder.add(*(_pick(builder, range(first, wide.count, 2), products) for first in (0, 1)))


def _add_products(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    """Add to each sum its four unsigned weights times the four signed inputs at an address."""
    if _DOT:
        four = _spread(builder, _load(builder, inputs, _I32), sums.type.count)
        return _call(builder, _DOT[0], sums.type, sums, weights, four)
    halves = _Vector(_I16, 2 * sums.type.count)
    weights = builder.bitcast(weights, halves)
    even, odd = builder.and_(weights, halves(255)), builder.lshr(weights, halves(8))
    for index, half in enumerate((even, odd)):
        two = _spread(builder, _load(builder, _at(builder, inputs, index, 4), _I32), sums.type.count)
        sums = builder.add(sums, _pair_products(builder, half, builder.bitcast(two, halves)))
    return sums


def _tile(builder: Any, rows: int, arguments: Any) -> None:
    (inputs, stride, steps, totals), (panel, size, scales), (ahead, apart, pace), (out, out_stride, add) = (
        arguments
    )
    lanes = _DOT[1] if _DOT else PANEL
    whole, floats = _Vector(_I32, lanes), _Vector(_F32, lanes)
    columns = range(0, TILE_PANELS * PANEL, lanes)
    sums = {}
    for row in range(rows):
        # Weights are stored 128 too high, as the instruction wants one side unsigned.
        excess = builder.mul(_load(builder, _at(builder, totals, row, 4), _I32), _I32(-128))
        for column in columns:
            sums[row, column] = cgutils.alloca_once_value(builder, _spread(builder, excess, lanes))

    with cgutils.for_range(builder, builder.udiv(size, _I64(4 * PANEL))) as four:
        for index in range(TILE_PANELS if rows <= FEW_ROWS else 1):
            _prefetch(builder, _at(builder, _at(builder, ahead, index, apart), four.index, pace))
        first = _at(builder, panel, four.index, 4 * PANEL)
        lines = [_at(builder, first, index, size) for index in range(TILE_PANELS)]
        weights = {
            it: _load(builder, _at(builder, lines[it // PANEL], it % PANEL, 4), whole) for it in columns
        }
        for (row, column), running in sums.items():
            source = _at(builder, _at(builder, inputs, row, stride), four.index, 4 * INPUT_SIZE)
            builder.store(_add_products(builder, builder.load(running), weights[column], source), running)

    for (row, column), running in sums.items():
        step = _spread(builder, _load(builder, _at(builder, steps, row, 4), _F32), lanes)
        scale = builder.fmul(step, _load(builder, _at(builder, scales, column, 4), floats))
        place = _at(builder, _at(builder, out, row, out_stride), column, 4)
        # Reading an old result that is not needed would wait for memory.
        before = builder.select(add, _load(builder, builder.select(add, place, scales), floats), floats(None))
        result = builder.sitofp(builder.load(running), floats)
        _store(builder, place, _multiply_add(builder, result, scale, before))


@intrinsic
def multiply_tile(_: Any, rows: Any, inputs: Any, weights: Any, fetch: Any, target: Any) -> Lowering:
    """Multiply up to TILE_ROWS quantised rows by TILE_PANELS panels of weights, exactly.

    `inputs` is the rows' address and stride, and the addresses of their steps and totals; `weights` the first
    panel's address and size, and the address of its scales; `fetch` an address to prefetch from, how far
    apart each panel's is, and the bytes to advance each time; `target` the results' address and stride, and
    whether to add to what is there.
    """

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        unpacked = [cgutils.unpack_tuple(builder, argument) for argument in arguments[1:]]
        for count in range(1, TILE_ROWS + 1):
            with builder.if_then(builder.icmp_signed("==", arguments[0], _I64(count))):
                _tile(builder, count, unpacked)

    return types.void(types.int64, inputs, weights, fetch, target), lower


@intrinsic(prefer_literal=True)
def fold(_: Any, kind: Any, address: Any, count: Any) -> Lowering:
    """The SUM, the sum of SQUARES or the PEAK of a multiple of TOKENS floats, always taken in one order."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        _, address, count = arguments
        floats, peak = _Vector(_F32, TOKENS), kind.literal_value == PEAK

        def join(left: Any, right: Any) -> Any:
            return (
                builder.select(builder.fcmp_ordered(">", left, right), left, right)
                if peak
                else builder.fadd(left, right)
            )

        running = cgutils.alloca_once_value(
            builder, _load(builder, address, floats) if peak else floats(None)
        )
        with cgutils.for_range(builder, builder.udiv(count, _I64(TOKENS))) as part:
            x = _load(builder, _at(builder, address, part.index, 4 * TOKENS), floats)
            x = builder.fmul(x, x) if kind.literal_value == SQUARES else x
            builder.store(join(builder.load(running), x), running)
        x = builder.load(running)
        while half := x.type.count // 2:
            x = join(_pick(builder, range(half), x), _pick(builder, range(half, 2 * half), x))
        return builder.extract_element(x, _I32(0))

    return types.float32(kind, types.int64, types.int64), lower


@intrinsic
def mix_within(_: Any, address: Any) -> Lowering:
    """Replace CHUNK floats by their Hadamard transform."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        floats = _Vector(_F32, CHUNK)
        x = _load(builder, arguments[0], floats)
        for bit in (1 << power for power in range(CHUNK.bit_length() - 1)):
            signs = floats([-1.0 if lane & bit else 1.0 for lane in range(CHUNK)])
            x = _multiply_add(builder, x, signs, _pick(builder, (lane ^ bit for lane in range(CHUNK)), x))
        _store(builder, arguments[0], x)

    return types.void(types.int64), lower


@intrinsic
def mix_between(_: Any, first: Any, second: Any) -> Lowering:
    """Replace two runs of CHUNK floats by their sum and their difference."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        left, right = (_load(builder, address, _Vector(_F32, CHUNK)) for address in arguments)
        _store(builder, arguments[0], builder.fadd(left, right))
        _store(builder, arguments[1], builder.fsub(left, right))

    return types.void(types.int64, types.int64), lower


@intrinsic(prefer_literal=True)
def quantise(_: Any, form: Any, source: Any, count: Any, target: Any) -> Lowering:
    """Round `count` floats to whole multiples of a step. Returns the step, and the whole numbers' total."""
    # Four products of SHORTS must fit in 32 bits.
    limit = 2**14 - 1 if form.literal_value == SHORTS else 127
    stored = _Vector(_I8 if form.literal_value == BYTES else _I16, CHUNK)
    whole, floats = _Vector(_I32, CHUNK), _Vector(_F32, CHUNK)
    result = types.Tuple([types.float32, types.int32])

    def lower(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        _, source, count, target = arguments
        chunks = builder.udiv(count, _I64(CHUNK))
        peaks, totals = (cgutils.alloca_once_value(builder, whole(None)) for _ in range(2))
        with cgutils.for_range(builder, chunks) as chunk:
            # Floats without their sign order like integers.
            bits = builder.and_(
                _load(builder, _at(builder, source, chunk.index, 4 * CHUNK), whole), whole(2**31 - 1)
            )
            builder.store(_call(builder, f"llvm.smax.v{CHUNK}i32", whole, bits, builder.load(peaks)), peaks)
        peak = _call(builder, f"llvm.vector.reduce.smax.v{CHUNK}i32", _I32, builder.load(peaks))
        step = builder.fdiv(builder.fadd(builder.bitcast(peak, _F32), _F32(2**-60)), _F32(limit))
        inverse = _spread(builder, builder.fdiv(_F32(1), step), CHUNK)
        with cgutils.for_range(builder, chunks) as chunk:
            x = builder.fmul(_load(builder, _at(builder, source, chunk.index, 4 * CHUNK), floats), inverse)
            rounded = _nearest(builder, x)
            builder.store(builder.add(builder.load(totals), rounded), totals)
            narrow = builder.trunc(rounded, stored)
            if form.literal_value == PAIRS:
                narrow = _pick(builder, (at + it for at in range(0, CHUNK, 4) for it in (0, 2, 1, 3)), narrow)
            _store(builder, _at(builder, target, chunk.index, CHUNK * stored.element.width // 8), narrow)
        total = _call(builder, f"llvm.vector.reduce.add.v{CHUNK}i32", _I32, builder.load(totals))
        return context.make_tuple(builder, result, [step, total])

    return result(form, types.int64, types.int64, types.int64), lower


@intrinsic(prefer_literal=True)
def score_keys(_: Any, form: Any, query: Any, entries: Any, offset: Any, scores: Any) -> Lowering:
    """Add to TOKENS scores a LANE of the query, in SHORTS, times the LANE at `offset` in each token's entry.

    `entries` lists the entries' addresses. An entry starts with its key's step.
    """
    shorts, floats = _Vector(_I16, LANE // 2), _Vector(_F32, LANE // 4)
    stored = _Vector(_I8 if form.literal_value == BYTES else _I16, LANE // 2)

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        _, query, entries, offset, scores = arguments
        wanted = [_load(builder, _at(builder, query, half, LANE), shorts) for half in (0, 1)]

        def products(token: int) -> Any:
            entry = _load(builder, _at(builder, entries, token, 8), _I64)
            halves = []
            for half in (0, 1):
                place = _at(
                    builder, builder.add(entry, offset), half, stored.count * stored.element.width // 8
                )
                key = builder.sext(_load(builder, place, stored), shorts)
                halves.append(_pair_products(builder, wanted[half], key))
            step = _spread(builder, _load(builder, entry, _F32), floats.count)
            return builder.fmul(builder.sitofp(builder.add(*halves), floats), step)

        def sums(first: int, count: int) -> Any:
            """Adding up several tokens' lanes together takes a third of the shuffles."""
            if count == 1:
                return products(first)
            both = sums(first, count // 2), sums(first + count // 2, count // 2)
            return builder.fadd(*(_pick(builder, range(odd, 2 * floats.count, 2), *both) for odd in (0, 1)))

        _store(builder, scores, builder.fadd(sums(0, TOKENS), _load(builder, scores, floats)))

    return types.void(form, *[types.int64] * 4), lower


@intrinsic
def weigh_values(
    _: Any, weights: Any, entries: Any, offset: Any, count: Any, scale: Any, out: Any
) -> Lowering:
    """Write `scale` times the weighted sum of the LANE bytes at `offset` in each of `count` entries.

    An entry's second float is its value's step.
    """

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        weights, entries, offset, count, scale, out = arguments
        floats = _Vector(_F32, LANE)
        running = cgutils.alloca_once_value(builder, floats(None))
        with cgutils.for_range(builder, count) as token:
            entry = _load(builder, _at(builder, entries, token.index, 8), _I64)
            step = _load(builder, _at(builder, entry, 1, 4), _F32)
            weight = builder.fmul(_load(builder, _at(builder, weights, token.index, 4), _F32), step)
            value = builder.sitofp(_load(builder, builder.add(entry, offset), _Vector(_I8, LANE)), floats)
            builder.store(
                _multiply_add(builder, _spread(builder, weight, LANE), value, builder.load(running)), running
            )
        _store(builder, out, builder.fmul(builder.load(running), _spread(builder, scale, LANE)))

    return types.void(*[types.int64] * 4, types.float32, types.int64), lower


@intrinsic
def soften(_: Any, scores: Any, count: Any, peak: Any, scale: Any) -> Lowering:
    """Replace each of a multiple of TOKENS scores by `exp((score - peak) * scale)`."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        peak, scale = (_spread(builder, it, TOKENS) for it in arguments[2:])
        with cgutils.for_range(builder, builder.udiv(arguments[1], _I64(TOKENS))) as part:
            place = _at(builder, arguments[0], part.index, 4 * TOKENS)
            x = builder.fmul(builder.fsub(_load(builder, place, peak.type), peak), scale)
            _store(builder, place, _exp(builder, x))

    return types.void(types.int64, types.int64, types.float32, types.float32), lower


@intrinsic
def gate(_: Any, both: Any, count: Any, out: Any) -> Lowering:
    """Write SiLU of the first `count` floats times the next `count`."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        both, count, out = arguments
        floats = _Vector(_F32, CHUNK)
        with cgutils.for_range(builder, builder.udiv(count, _I64(CHUNK))) as chunk:
            place = _at(builder, both, chunk.index, 4 * CHUNK)
            x, up = _load(builder, place, floats), _load(builder, _at(builder, place, count, 4), floats)
            result = builder.fdiv(
                builder.fmul(x, up), builder.fadd(floats(1), _exp(builder, builder.fneg(x)))
            )
            _store(builder, _at(builder, out, chunk.index, 4 * CHUNK), result)

    return types.void(*[types.int64] * 3), lower


@intrinsic
def write_float(_: Any, address: Any, value: Any) -> Lowering:
    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        _store(builder, *arguments)

    return types.void(types.int64, types.float32), lower
