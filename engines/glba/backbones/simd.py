"""The innermost loops of the tuned decoder, written as LLVM vector code.

Nothing here names an instruction set. Numba compiles it on first use for the CPU it finds, so the same
integer loop becomes VNNI, AVX-512, AVX2, SSE2 or NEON code.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PANEL = 16  # outputs computed side by side
TILE = 4  # rows that share each load of weights: 4 x 16 sums fill half of AVX2's registers
LANE = 64  # floats that attention handles at once; a head's size must be a multiple

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_F32 = ir.FloatType()
_FAST = ("fast",)

Lowering = tuple[Any, Callable[..., Any]]


def _pointer(builder: Any, address: Any, kind: Any, offset: Any = None) -> Any:
    pointer = builder.inttoptr(address, _I8.as_pointer())
    if offset is not None:
        pointer = builder.gep(pointer, [offset])
    return builder.bitcast(pointer, kind.as_pointer())


def _load(builder: Any, address: Any, kind: Any, offset: Any = None) -> Any:
    return builder.load(_pointer(builder, address, kind, offset), align=1)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, _I32(0))
    return _pick(builder, single, [0] * width)


def _prefetch(builder: Any, address: Any, offset: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [_pointer(builder, address, _I8, offset), _I32(0), _I32(2), _I32(1)])


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Multiply 16-bit lanes and add neighbours: the shape that LLVM turns into one instruction."""
    wide = ir.VectorType(_I32, 2 * PANEL)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    return builder.add(*(_pick(builder, products, range(first, 2 * PANEL, 2)) for first in (0, 1)))


@intrinsic(prefer_literal=True)
def multiply_tile(_: Any, rows: Any, inputs: Any, weights: Any, fetch: Any, target: Any) -> Lowering:
    """Multiply a constant number of rows of 16-bit inputs by one panel of 8-bit weights, exactly.

    `inputs` is their address, their width and the address of their scales; `weights` the addresses of the
    panel and its scales; `fetch` an address to prefetch from and the bytes to advance per pair of inputs;
    `target` the address and row stride of the resulting floats.
    """

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        (inputs, width, steps), (panel, scales), (ahead, pace), (out, stride) = (
            cgutils.unpack_tuple(builder, argument) for argument in arguments[1:]
        )
        total, halves = ir.VectorType(_I32, PANEL), ir.VectorType(_I16, 2 * PANEL)
        totals = [cgutils.alloca_once_value(builder, total(None)) for _ in range(rows.literal_value)]
        starts = [builder.add(inputs, builder.mul(width, _I64(2 * row))) for row in range(len(totals))]
        with cgutils.for_range(builder, builder.lshr(width, _I64(1))) as pair:
            _prefetch(builder, ahead, builder.mul(pair.index, pace))
            offset = builder.mul(pair.index, _I64(2 * PANEL))
            weights = builder.sext(_load(builder, panel, ir.VectorType(_I8, 2 * PANEL), offset), halves)
            for start, running in zip(starts, totals, strict=True):
                both = _load(builder, start, _I32, builder.mul(pair.index, _I64(4)))
                repeated = builder.bitcast(_spread(builder, both, PANEL), halves)
                products = _pair_products(builder, weights, repeated)
                builder.store(builder.add(builder.load(running), products), running)
        floats = ir.VectorType(_F32, PANEL)
        for row, running in enumerate(totals):
            step = _spread(builder, _load(builder, steps, _F32, _I64(4 * row)), PANEL)
            scale = builder.fmul(step, _load(builder, scales, floats))
            result = builder.fmul(builder.sitofp(builder.load(running), floats), scale)
            builder.store(result, _pointer(builder, out, floats, builder.mul(stride, _I64(row))), align=1)

    return types.void(rows, inputs, weights, fetch, target), lower


@intrinsic
def dot_each(_: Any, query: Any, records: Any, offset: Any, count: Any, scores: Any) -> Lowering:
    """Add to each of `count` scores the query times the LANE floats at `offset` in that token's record."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        query, records, offset, count, scores = arguments
        lane = ir.VectorType(_F32, LANE)
        add_up = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_F32, [_F32, lane]), f"llvm.vector.reduce.fadd.v{LANE}f32"
        )
        wanted = _load(builder, query, lane)
        with cgutils.for_range(builder, count) as token:
            record = _load(builder, records, _I64, builder.mul(token.index, _I64(8)))
            score = _pointer(builder, scores, _F32, builder.mul(token.index, _I64(4)))
            products = builder.fmul(wanted, _load(builder, record, lane, offset), flags=_FAST)
            builder.store(builder.call(add_up, [builder.load(score), products], fastmath=_FAST), score)

    return types.void(*[types.int64] * 5), lower


@intrinsic
def weigh_each(_: Any, weights: Any, records: Any, offset: Any, count: Any, out: Any) -> Lowering:
    """Write the weighted sum of the LANE floats at `offset` in each of `count` tokens' records."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        weights, records, offset, count, out = arguments
        lane = ir.VectorType(_F32, LANE)
        running = cgutils.alloca_once_value(builder, lane(None))
        with cgutils.for_range(builder, count) as token:
            record = _load(builder, records, _I64, builder.mul(token.index, _I64(8)))
            weight = _spread(builder, _load(builder, weights, _F32, builder.mul(token.index, _I64(4))), LANE)
            term = builder.fmul(weight, _load(builder, record, lane, offset), flags=_FAST)
            builder.store(builder.fadd(builder.load(running), term, flags=_FAST), running)
        builder.store(builder.load(running), _pointer(builder, out, lane), align=1)

    return types.void(*[types.int64] * 5), lower


@intrinsic
def floats_at(_: Any, address: Any) -> Lowering:
    """An address as a pointer that `numba.carray` accepts."""

    def lower(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _pointer(builder, arguments[0], _F32)

    return types.CPointer(types.float32)(types.int64), lower
