"""The `Block` type: a few SIMD registers, one row per state and one lane per site.

This file makes it a Numba value with arithmetic. In `a * b` and its relatives, a scalar or a
one-row block on the right applies to every row.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from heterotree.kernels.compiler import VECTOR_BYTES

I32 = ir.IntType(32)
FUSED = ("contract",)


class Block(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, rows: int) -> None:
        self.dtype, self.rows, self.lanes = dtype, rows, 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Block({dtype},{rows})")

    @property
    def vector(self) -> Any:
        """The LLVM type of one row."""
        floats = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        return ir.VectorType(floats.get(self.dtype, ir.IntType(self.dtype.bitwidth)), self.lanes)


@register_model(Block)
class _BlockModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, block: Block) -> None:
        super().__init__(manager, block, ir.ArrayType(block.vector, block.rows))


def unpack(b: Any, block: Any) -> list[Any]:
    return [b.extract_value(block, i) for i in range(block.type.count)]


def pack(b: Any, rows: list[Any]) -> Any:
    return cgutils.pack_array(b, rows)


def shuffle(b: Any, x: Any, y: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return b.shuffle_vector(x, y, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def splat(b: Any, scalar: Any, lanes: int) -> Any:
    one = b.insert_element(ir.Constant(ir.VectorType(scalar.type, lanes), None), scalar, I32(0))
    return shuffle(b, one, one, [0] * lanes)


def constant(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def maximum(x: Any, y: Any) -> Any:
    """The larger of two blocks, lane by lane."""
    raise NotImplementedError("only inside kernels")


def below(x: Any, y: Any) -> Any:
    """1 where x < y, and 0 elsewhere."""
    raise NotImplementedError("only inside kernels")


def equal(x: Any, y: Any) -> Any:
    """1 where x == y, and 0 elsewhere."""
    raise NotImplementedError("only inside kernels")


def and_not(x: Any, y: Any) -> Any:
    """The bits of x that y lacks."""
    raise NotImplementedError("only inside kernels")


def _elementwise(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    def result(x: Any, y: Any) -> Block | None:
        return x if isinstance(x, Block) and isinstance(y, Block | types.Number) else None

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        if isinstance(right, Block):
            ys = unpack(b, args[1])
        else:
            ys = [splat(b, context.cast(b, args[1], right, left.dtype), left.lanes)]
        ys = ys * left.rows if len(ys) == 1 else ys
        return pack(b, [emit(b, x, y) for x, y in zip(unpack(b, args[0]), ys, strict=True)])

    type_callable(function)(lambda _: result)
    lower_builtin(function, Block, Block)(lower)
    lower_builtin(function, Block, types.Number)(lower)


_elementwise(operator.add, lambda b, x, y: b.fadd(x, y, flags=FUSED))
_elementwise(operator.sub, lambda b, x, y: b.fsub(x, y, flags=FUSED))
_elementwise(operator.mul, lambda b, x, y: b.fmul(x, y, flags=FUSED))
_elementwise(operator.truediv, lambda b, x, y: b.fdiv(x, y))
_elementwise(maximum, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_elementwise(below, lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), x.type))
_elementwise(equal, lambda b, x, y: b.uitofp(b.fcmp_ordered("==", x, y), x.type))
_elementwise(operator.and_, lambda b, x, y: b.and_(x, y))
_elementwise(operator.or_, lambda b, x, y: b.or_(x, y))
_elementwise(and_not, lambda b, x, y: b.and_(x, b.not_(y)))
