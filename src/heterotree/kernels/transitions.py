"""The transition matrices and tips' tables that a linked program asks for."""

from collections.abc import Callable
from functools import cache
from typing import Any

from heterotree.kernels.block import maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel
from heterotree.kernels.lanes import load, matvec, store
from heterotree.kernels.opcodes import TABLE, TRANSPOSED

_W = VECTOR_BYTES // 8


@cache
def make_fill(S: int) -> Callable[..., None]:
    """The kernel for S states. On short proteins it has nearly as much to do as the sweep."""

    def fill_propagators(
        propagators: Any,
        groups: Any,
        decay: Any,  # (propagator, class, S): expm1 of eigenvalue times length
        left: Any,  # (group, transposed, profile, S, S)
        right: Any,  # (group, kind, profile, S, padded width)
        base: Any,  # like one group of `right`
        weights: Any,  # of the classes, which go in with the root
        codes: int,  # the columns of a table that any tip looks up
        table_width: int,
        table_lanes: int,  # tables are stored as blocks of this many columns
        floor: float,
        space: Any,  # S + 1 registers
        out: Any,  # with a register of padding at the end
    ) -> None:
        """Write base + left diag(decay) right, at least `floor`, for each propagator and class."""
        _, _, distinct, _, padded = right.shape
        aligned = (VECTOR_BYTES - int(space.ctypes.data) % VECTOR_BYTES) // 8
        for p in range(len(propagators)):
            group, kind = groups[propagators[p, 0]], propagators[p, 1]
            used, width, stride = (codes, table_width, table_lanes) if kind & TABLE else (S, S, S)
            for c in range(len(weights)):
                own = c * distinct // len(weights) if distinct > 1 else 0
                weight = weights[c] if kind == TABLE + TRANSPOSED else 1.0
                start = (kind * distinct + own) * S * padded
                source = start + group * 4 * distinct * S * padded
                matrix = ((2 * group + (kind & TRANSPOSED)) * distinct + own) * S * S
                # The last columns go first, so that what spills past a row is overwritten.
                for j in range((used - 1) // _W * _W, -1, -_W):
                    for k in range(S):
                        x = load(right, source + k * padded + j, 1) * decay[p, c, k]
                        store(space, aligned + k * _W, x)
                    store(space, aligned, matvec(left, matrix, load(space, aligned, S)))
                    earlier = j & -stride if kind & TABLE else 0
                    at = propagators[p, 2] + c * S * width + earlier * (S - 1) + j
                    for i in range(S):
                        x = load(space, aligned + i * _W, 1) + load(base, start + i * padded + j, 1)
                        store(out, at + i * stride, maximum(x * weight, floor))

    return bare_kernel(fill_propagators, f"_{S}")
