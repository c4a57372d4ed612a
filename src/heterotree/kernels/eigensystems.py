"""Many small eigenproblems at once, one in each lane, by Jacobi's rotations.

For 20 states this is several times quicker than a LAPACK call for each.
"""

from typing import Any

import numpy as np

from heterotree.kernels.block import below, maximum
from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel, inline, kernel
from heterotree.kernels.lanes import load, square_root, store, zeros
from heterotree.kernels.opcodes import EXIT, INVERSE_ROOT, PROFILE, ROOT, VALUES, VECTORS

_W = VECTOR_BYTES // 8


@kernel
def eigensystems(profiles: Any, exchange: Any) -> Any:
    """The table of the per-site kernels. Its parts are padded with zeros to a multiple of four."""
    count, S = profiles.shape
    width = S + -S % 4
    table = np.zeros((count, VECTORS + width, width))
    space = np.empty((2 * S * S + 1) * _W + 8)
    space = space[-(space.ctypes.data // 8) % 8 :]  # onto a cache line
    for k in range(count):
        for x in range(S):
            table[k, PROFILE, x], table[k, ROOT, x] = profiles[k, x], np.sqrt(profiles[k, x])
            table[k, INVERSE_ROOT, x] = 1 / table[k, ROOT, x]
            for y in range(S):
                table[k, EXIT, x] += exchange[x, y] * profiles[k, y]
    for first in range(0, count, _W):
        for lane in range(_W):
            k = min(first + lane, count - 1)
            for x in range(S):
                for y in range(S):
                    entry = exchange[x, y] * table[k, ROOT, x] * table[k, ROOT, y]
                    space[(x * S + y) * _W + lane] = -table[k, EXIT, x] if x == y else entry
                    space[((S + x) * S + y) * _W + lane] = x == y
        diagonalise(space, S)
        for k in range(first, min(first + _W, count)):
            for x in range(S):
                table[k, VALUES, x] = min(space[(x * S + x) * _W + k - first], 0.0)
                for y in range(S):
                    table[k, VECTORS + y, x] = space[((S + x) * S + y) * _W + k - first]
    return table.reshape(count, -1)


@inline
def _rotate(space: Any, one: int, other: int, cosine: Any, sine: Any) -> None:
    x, y = load(space, one * _W, 1), load(space, other * _W, 1)
    store(space, one * _W, x * cosine - y * sine)
    store(space, other * _W, y * cosine + x * sine)


@bare_kernel
def diagonalise(space: Any, S: int) -> None:
    """`space` holds a symmetric matrix, of which only the upper triangle is kept up, and then
    the identity, whose rows become the eigenvectors."""
    zero = zeros(space)
    for _ in range(30):
        turned = zero
        for p in range(S - 1):
            for q in range(p + 1, S):
                entry = load(space, (p * S + q) * _W, 1)
                first, second = load(space, (p * S + p) * _W, 1), load(space, (q * S + q) * _W, 1)
                gap = (second - first) * 0.5
                reach = square_root(gap * gap + entry * entry + 1e-200)
                tangent = entry / (gap + reach - reach * below(gap, 0.0) * 2.0)
                cosine = (zero + 1.0) / square_root(tangent * tangent + 1.0)
                sine, turned = tangent * cosine, maximum(turned, entry * entry)
                store(space, (p * S + p) * _W, first - tangent * entry)
                store(space, (q * S + q) * _W, second + tangent * entry)
                store(space, (p * S + q) * _W, zero)
                for r in range(p):
                    _rotate(space, r * S + p, r * S + q, cosine, sine)
                for r in range(p + 1, q):
                    _rotate(space, p * S + r, r * S + q, cosine, sine)
                for r in range(q + 1, S):
                    _rotate(space, p * S + r, q * S + r, cosine, sine)
                for r in range(S):
                    _rotate(space, (S + p) * S + r, (S + q) * S + r, cosine, sine)
        # Convergence is quadratic: after a sweep that met only small entries, none is left.
        store(space, 2 * S * S * _W, turned)
        worst = 0.0
        for lane in range(_W):
            worst = max(worst, space[2 * S * S * _W + lane])
        if worst < 1e-16:
            return
