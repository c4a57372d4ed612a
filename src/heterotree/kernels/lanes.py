"""What kernels can do with a `Block`, beyond arithmetic.

Offsets count elements from the start of an array's data. Nothing is bounds-checked.
Row counts must be compile-time constants.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from heterotree.kernels.block import FUSED, I32, Block, constant, pack, shuffle, splat, unpack
from heterotree.kernels.compiler import VECTOR_BYTES

# LLVM does not reliably find these from portable code. Narrower vectors go lane by lane.
_PERMUTE = {64: "llvm.x86.avx512.permvar.sf.512", 32: "llvm.x86.avx2.permps"}


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast("Callable[..., Any]", extending.intrinsic(prefer_literal=True)(definition))


def _pointer(context: Any, b: Any, array_type: Any, array: Any, offset: Any, to: Any) -> Any:
    data = context.make_array(array_type)(context, b, array).data
    return b.bitcast(b.gep(data, [offset]), to.as_pointer())


def _integers(block: Block) -> Any:
    return ir.VectorType(ir.IntType(block.dtype.bitwidth), block.lanes)


def _mantissa_and_bias(block: Block) -> tuple[int, int]:
    return (23, 127) if block.dtype.bitwidth == 32 else (52, 1023)


@intrinsic
def load(_: Any, array: Any, offset: Any, rows: Any) -> Any:
    if not isinstance(rows, types.IntegerLiteral):
        return None
    block = Block(array.dtype, rows.literal_value)

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        at = _pointer(context, b, array, args[0], args[1], block.vector)
        return pack(b, [b.load(b.gep(at, [I32(i)]), align=4) for i in range(block.rows)])

    return block(array, types.intp, rows), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, block: Any) -> Any:
    """Write a block, narrowing float64 to float32 if the array asks for it."""

    def emit(context: Any, b: Any, _: Any, args: Any) -> None:
        stored = ir.VectorType(context.get_value_type(array.dtype), block.lanes)
        at = _pointer(context, b, array, args[0], args[1], stored)
        for i, row in enumerate(unpack(b, args[2])):
            b.store(b.fptrunc(row, stored), b.gep(at, [I32(i)]), align=4)

    return types.void(array, types.intp, block), emit


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """One row of zeros, of the array's type."""
    block = Block(array.dtype, 1)
    return block(array), lambda _, b, *__: pack(b, [ir.Constant(block.vector, None)])


@intrinsic
def repeat(_: Any, x: Any, rows: Any) -> Any:
    """A one-row block, several times over."""
    if not isinstance(rows, types.IntegerLiteral):
        return None
    block = Block(x.dtype, rows.literal_value)
    return block(x, rows), lambda _, b, __, args: pack(b, unpack(b, args[0]) * block.rows)


@intrinsic
def spread(_: Any, array: Any, offset: Any, rows: Any) -> Any:
    """Row i holds array[offset + i] in every lane."""
    if not isinstance(rows, types.IntegerLiteral):
        return None
    block = Block(array.dtype, rows.literal_value)

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        at = _pointer(context, b, array, args[0], args[1], block.vector.element)
        values = (b.load(b.gep(at, [I32(i)])) for i in range(block.rows))
        return pack(b, [splat(b, value, block.lanes) for value in values])

    return block(array, types.intp, rows), emit


@intrinsic
def has_bit(_: Any, masks: Any, offset: Any, bit: Any, like: Any) -> Any:
    """One row of the type of the array `like`: 1 where a lane's 32-bit mask has the bit."""
    block = Block(like.dtype, 1)

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        words = ir.VectorType(I32, block.lanes)
        sets = b.load(_pointer(context, b, masks, args[0], args[1], words), align=4)
        wanted = splat(b, b.shl(I32(1), b.trunc(args[2], I32)), block.lanes)
        found = b.icmp_unsigned("!=", b.and_(sets, wanted), constant(words, 0))
        return pack(b, [b.uitofp(found, block.vector)])

    return block(masks, types.intp, types.intp, like), emit


@intrinsic
def stack(_: Any, blocks: Any) -> Any:
    """One block with the rows of a tuple of blocks."""

    def emit(_: Any, b: Any, __: Any, args: Any) -> Any:
        parts = cgutils.unpack_tuple(b, args[0])
        return pack(b, [row for part in parts for row in unpack(b, part)])

    return Block(blocks[0].dtype, sum(block.rows for block in blocks))(blocks), emit


@intrinsic
def state_sum(_: Any, x: Any) -> Any:
    def emit(_: Any, b: Any, __: Any, args: Any) -> Any:
        rows = unpack(b, args[0])
        chains = 1 if len(rows) <= 6 else 4  # a chain fuses with products; four hide latency
        totals = rows[:chains]
        for i, row in enumerate(rows[chains:]):
            totals[i % chains] = b.fadd(totals[i % chains], row, flags=FUSED)
        while len(totals) > 1:
            totals = [b.fadd(p, q) for p, q in zip(totals[::2], totals[1::2], strict=True)]
        return pack(b, totals)

    return Block(x.dtype, 1)(x), emit


@intrinsic
def row_maximum(_: Any, x: Any) -> Any:
    def emit(_: Any, b: Any, __: Any, args: Any) -> Any:
        rows = unpack(b, args[0])
        return pack(b, [reduce(lambda p, q: b.select(b.fcmp_ordered(">", p, q), p, q), rows)])

    return Block(x.dtype, 1)(x), emit


@intrinsic
def matvec(_: Any, matrices: Any, offset: Any, x: Any) -> Any:
    """y[i] = sum of M[i, j] x[j], with M row-major at `offset`."""

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        matrix = _pointer(context, b, matrices, args[0], args[1], x.vector.element)
        xs = unpack(b, args[2])
        out: dict[int, Any] = {}
        for first in range(0, x.rows, 10):  # ten independent sums hide the latency of FMA
            for j, xj in enumerate(xs):
                for i in range(first, min(first + 10, x.rows)):
                    entry = splat(b, b.load(b.gep(matrix, [I32(i * x.rows + j)])), x.lanes)
                    term = b.fmul(entry, xj, flags=FUSED)
                    out[i] = b.fadd(out[i], term, flags=FUSED) if j else term
        return pack(b, list(out.values()))

    return x(matrices, types.intp, x), emit


def _call(b: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), args)


@intrinsic
def square_root(_: Any, x: Any) -> Any:
    def emit(_: Any, b: Any, __: Any, args: Any) -> Any:
        name = f"llvm.sqrt.v{x.lanes}f{x.dtype.bitwidth}"
        return pack(b, [_call(b, name, x.vector, row) for row in unpack(b, args[0])])

    return x(x), emit


@intrinsic
def look_up(_: Any, tables: Any, offset: Any, width: Any, codes: Any, at: Any, rows: Any) -> Any:
    """y[i] = T[i, the lane's code]. T has `width` columns, stored as a series of blocks."""
    if not isinstance(rows, types.IntegerLiteral):
        return None
    block = Block(tables.dtype, rows.literal_value)
    lanes = block.lanes

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        table = _pointer(context, b, tables, args[0], args[1], block.vector)
        code_bytes = ir.VectorType(ir.IntType(8), lanes)
        raw = b.load(_pointer(context, b, codes, args[3], args[4], code_bytes), align=1)
        code = b.zext(raw, ir.VectorType(I32, lanes))
        if VECTOR_BYTES in _PERMUTE:
            return pack(b, permute(b, table, code, b.trunc(args[2], I32)))
        return pack(b, fetch(b, b.bitcast(table, block.vector.element.as_pointer()), code))

    def permute(b: Any, table: Any, code: Any, width: Any) -> list[Any]:
        floats = ir.VectorType(ir.FloatType(), VECTOR_BYTES // 4)
        halves = floats.count // lanes  # a float64 moves as two 32-bit words
        code = shuffle(b, code, code, (i // halves for i in range(floats.count)))
        word = b.mul(code, constant(code.type, halves))
        word = b.add(word, ir.Constant(code.type, [i % halves for i in range(floats.count)]))

        def pick(first: Any) -> list[Any]:
            start = b.gep(table, [b.mul(b.udiv(first, I32(lanes)), I32(block.rows))])
            parts = (b.load(b.gep(start, [I32(i)]), align=4) for i in range(block.rows))
            name = _PERMUTE[VECTOR_BYTES]
            return [_call(b, name, floats, b.bitcast(part, floats), word) for part in parts]

        out = [cgutils.alloca_once_value(b, row) for row in pick(I32(0))]
        with cgutils.for_range_slice(b, I32(lanes), width, I32(lanes)) as (first, _):
            here = b.icmp_signed(">=", code, splat(b, first, floats.count))
            for picked, row in zip(pick(first), out, strict=True):
                b.store(b.select(here, picked, b.load(row)), row)
        return [b.bitcast(b.load(row), block.vector) for row in out]

    def fetch(b: Any, table: Any, code: Any) -> list[Any]:
        out = [ir.Constant(block.vector, None)] * block.rows
        for lane in map(I32, range(lanes)):
            column = b.extract_element(code, lane)
            earlier = b.mul(b.udiv(column, I32(lanes)), I32((block.rows - 1) * lanes))
            start = b.gep(table, [b.add(earlier, column)])
            for i in range(block.rows):
                out[i] = b.insert_element(out[i], b.load(b.gep(start, [I32(i * lanes)])), lane)
        return out

    return block(tables, types.intp, types.intp, codes, types.intp, rows), emit


@intrinsic
def binary_exponent(_: Any, x: Any) -> Any:
    """(2**-e, e) for each lane of a positive block, where 2**e <= x < 2**(e+1)."""
    shift, bias = _mantissa_and_bias(x)
    bits = _integers(x)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        factors, exponents = [], []
        for row in unpack(b, args[0]):
            biased = b.lshr(b.bitcast(row, bits), constant(bits, shift))
            factor = b.shl(b.sub(constant(bits, 2 * bias), biased), constant(bits, shift))
            e = b.trunc(b.sub(biased, constant(bits, bias)), ir.VectorType(I32, x.lanes))
            factors.append(b.bitcast(factor, x.vector))
            exponents.append(b.sitofp(e, x.vector))
        return context.make_tuple(b, signature.return_type, [pack(b, factors), pack(b, exponents)])

    return types.UniTuple(x, 2)(x), emit


@intrinsic
def power_of_two(_: Any, e: Any) -> Any:
    """2**e for whole e; zero where it is too small to matter, since denormals are slow."""
    shift, bias = _mantissa_and_bias(e)
    bits = _integers(e)

    def raised(b: Any, row: Any) -> Any:
        top = constant(e.vector, float(bias - 8))
        capped = b.select(b.fcmp_ordered("<", row, top), row, top)
        whole = b.sext(b.fptosi(capped, ir.VectorType(I32, e.lanes)), bits)
        power = b.shl(b.add(whole, constant(bits, bias)), constant(bits, shift))
        matters = b.fcmp_ordered(">", row, constant(e.vector, -bias / 3))
        return b.select(matters, b.bitcast(power, e.vector), ir.Constant(e.vector, None))

    return e(e), lambda _, b, __, args: pack(b, [raised(b, row) for row in unpack(b, args[0])])


@intrinsic
def exp_parts(_: Any, x: Any) -> Any:
    """(p, f) with exp(x) = p + f, for x <= 0. As p is a power of two, p - 1 + f is a good expm1."""
    shift, bias = _mantissa_and_bias(x)
    bits, degree = _integers(x), 6 if shift == 23 else 13
    magic = 1.5 * 2**shift + bias  # adding it rounds to a whole number, held in the low bits

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        def fma(p: Any, q: Any, r: Any) -> Any:
            return b.fadd(b.fmul(p, q, flags=FUSED), r, flags=FUSED)

        def number(value: float) -> Any:
            return constant(x.vector, value)

        powers, rests = [], []
        for row in unpack(b, args[0]):
            least = number(-bias / 2)  # well clear of denormals, which are slow
            row = b.select(b.fcmp_ordered(">", row, least), row, least)
            whole = fma(row, number(1 / math.log(2)), number(magic))
            rest = fma(b.fsub(whole, number(magic)), number(-math.log(2)), row)
            series = number(1 / math.factorial(degree))
            for order in range(degree - 1, 0, -1):
                series = fma(series, rest, number(1 / math.factorial(order)))
            powers.append(b.bitcast(b.shl(b.bitcast(whole, bits), constant(bits, shift)), x.vector))
            rests.append(b.fmul(b.fmul(series, rest), powers[-1], flags=FUSED))
        return context.make_tuple(b, signature.return_type, [pack(b, powers), pack(b, rests)])

    return types.UniTuple(x, 2)(x), emit


@intrinsic
def add_lane_sums(_: Any, sums: Any, offset: Any, x: Any) -> Any:
    """sums[offset + i] += the total of row i over its lanes. `sums` is float64."""

    def emit(context: Any, b: Any, _: Any, args: Any) -> None:
        rows = unpack(b, args[2])
        evens, odds = range(0, 2 * x.lanes, 2), range(1, 2 * x.lanes, 2)
        for _ in range(x.lanes.bit_length() - 1):  # each fold packs two vectors into one
            rows += rows[-1:] * (len(rows) % 2)
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [b.fadd(shuffle(b, p, q, evens), shuffle(b, p, q, odds)) for p, q in pairs]
        for first, row in zip(range(0, x.rows, x.lanes), rows, strict=True):
            wide = ir.VectorType(ir.DoubleType(), min(x.lanes, x.rows - first))
            at = _pointer(context, b, sums, args[0], b.add(args[1], args[1].type(first)), wide)
            totals = b.fpext(shuffle(b, row, row, range(wide.count)), wide)
            b.store(b.fadd(b.load(at, align=8), totals), at, align=8)

    return types.void(sums, types.intp, x), emit


@intrinsic
def count_bits(_: Any, x: Any) -> Any:
    """The number of set bits in a one-row block of integers."""

    def emit(_: Any, b: Any, __: Any, args: Any) -> Any:
        (row,) = unpack(b, args[0])
        suffix = f"v{x.lanes}i{x.dtype.bitwidth}"
        counts = _call(b, f"llvm.ctpop.{suffix}", x.vector, row)
        return _call(b, f"llvm.vector.reduce.add.{suffix}", x.vector.element, counts)

    return types.int64(x), emit
