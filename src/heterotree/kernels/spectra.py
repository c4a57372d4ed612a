"""Between rate matrices and the sweep: eigensystems on the way in, gradients on the way out.

Arrays are indexed by (group, profile, ...), as in a `Process`. With few sites, or many matrices,
these steps would cost more than the sweep itself if NumPy took them.
"""

from typing import Any

from heterotree.kernels.compiler import VECTOR_BYTES, bare_kernel
from heterotree.kernels.eigensystems import diagonalise
from heterotree.kernels.lanes import load, store, zeros
from heterotree.kernels.opcodes import TABLE, TRANSPOSED

_W = VECTOR_BYTES // 8
_CLOSE = 1e-4  # exponents this near each other count as equal, to within a part in 10^9


@bare_kernel
def decompose(
    generators: Any,
    roots: Any,  # square roots of the stationary frequencies
    space: Any,  # 2 S S + 1 registers
    values: Any,  # out, as are the rest
    vectors: Any,
    inverse: Any,
) -> None:
    """Each reversible generator as vectors diag(values) inverse."""
    groups, profiles, S = roots.shape
    count = groups * profiles
    for first in range(0, count, _W):
        for lane in range(_W):
            g, k = divmod(min(first + lane, count - 1), profiles)
            for x in range(S):
                for y in range(S):
                    entry = generators[g, k, x, y] * roots[g, k, x] / roots[g, k, y]
                    space[(x * S + y) * _W + lane] = entry
                    space[((S + x) * S + y) * _W + lane] = x == y
        diagonalise(space, S)
        for lane in range(min(_W, count - first)):
            (g, k), top = divmod(first + lane, profiles), 0
            for x in range(S):
                values[g, k, x] = min(space[(x * S + x) * _W + lane], 0.0)
                top = x if values[g, k, x] > values[g, k, top] else top
                for y in range(S):
                    entry = space[((S + x) * S + y) * _W + lane]
                    vectors[g, k, y, x] = entry / roots[g, k, y]
                    inverse[g, k, x, y] = entry * roots[g, k, y]
            values[g, k, top] = 0.0  # the stationary mode, which rounding would let drift


@bare_kernel
def fill_factors(
    vectors: Any,
    inverse: Any,
    root: Any,
    allowed: Any,  # (state, code)
    left: Any,  # out: these three as `fill_propagators` takes them; zeros at first
    right: Any,
    base: Any,
) -> None:
    groups, profiles, S, _ = vectors.shape
    codes = allowed.shape[1]
    for k in range(profiles):
        for i in range(S):
            base[0, k, i, i] = base[TRANSPOSED, k, i, i] = 1.0
            for j in range(codes):
                base[TABLE, k, i, j] = allowed[i, j]
                base[TABLE + TRANSPOSED, k, i, j] = allowed[i, j] * root[k, i]
        for g in range(groups):
            for i in range(S):
                for j in range(S):
                    down, up = inverse[g, k, i, j], vectors[g, k, j, i]
                    left[g, 0, k, j, i], left[g, TRANSPOSED, k, j, i] = up, down
                    right[g, 0, k, i, j] = right[g, TABLE, k, i, j] = down
                    right[g, TRANSPOSED, k, i, j] = up
                    right[g, TABLE + TRANSPOSED, k, i, j] = up * root[k, j]
                for j in range(S, codes):  # the codes for more than one state
                    down = up = 0.0
                    for state in range(S):
                        down += inverse[g, k, i, state] * allowed[state, j]
                        up += vectors[g, k, state, i] * base[TABLE + TRANSPOSED, k, state, j]
                    right[g, TABLE, k, i, j], right[g, TABLE + TRANSPOSED, k, i, j] = down, up


@bare_kernel
def fill_generators(generators: Any, rates: Any, out: Any) -> None:
    """`out` is as the sweep takes it."""
    groups, profiles, S, _ = generators.shape
    for g in range(groups):
        for c in range(len(rates)):
            k = c * profiles // len(rates)
            for i in range(S):
                for j in range(S):
                    out[g, 0, c, i, j] = out[g, TRANSPOSED, c, j, i] = (
                        generators[g, k, i, j] * rates[c]
                    )


@bare_kernel
def _product(first: Any, second: Any, out: Any) -> None:
    """Of square matrices whose rows are padded to whole registers."""
    S, width = out.shape
    for i in range(S):
        for j in range(0, width, _W):
            x = zeros(out)
            for k in range(S):
                x = x + load(second, k * width + j, 1) * first[i, k]
            store(out, i * width + j, x)


@bare_kernel
def _copy(source: Any, transposed: bool, out: Any) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = source[j, i] if transposed else source[i, j]


@bare_kernel
def carry_back(
    by_transition: Any,  # d lnL / d P by (branch, class); branch 0 leads to the root
    lengths: Any,
    groups: Any,
    z: Any,  # (branch, class, S): eigenvalue times rate times length
    grown: Any,  # exp(z)
    rates: Any,
    vectors: Any,
    inverse: Any,
    space: Any,  # five padded matrices
    by_generators: Any,  # out; zeros at first
    by_log_root: Any,  # out: (profile, S); zeros at first
) -> None:
    branches, classes, S = z.shape
    run = classes // vectors.shape[1]
    left, right, given, half, whole = space[0], space[1], space[2], space[3], space[4]
    for b in range(branches):
        g = groups[b]
        for c in range(classes):
            k, time = c // run, lengths[b] * rates[c]
            if c % run == 0:
                _copy(vectors[g, k], True, left)
                _copy(inverse[g, k], True, right)
            _copy(by_transition[b, c], False, given)
            _product(given, right, half)
            _product(left, half, whole)
            for i in range(S):
                if b == 0:
                    by_log_root[k, i] += given[i, i]
                    for j in range(S):
                        by_log_root[k, i] += left[j, i] * (grown[b, c, j] - 1) * half[i, j]
                own, here = grown[b, c, i], z[b, c, i]
                for j in range(S):  # the divided differences of exp
                    gap, other = here - z[b, c, j], grown[b, c, j]
                    slope = (own - other) / gap if abs(gap) > _CLOSE else (own + other) / 2
                    by_generators[g, k, i, j] += whole[i, j] * slope * time
    for g in range(len(vectors)):
        for k in range(vectors.shape[1]):
            _copy(vectors[g, k], True, left)
            _copy(inverse[g, k], True, right)
            _copy(by_generators[g, k], False, given)
            _product(given, left, half)
            _product(right, half, whole)
            for i in range(S):
                for j in range(S):
                    by_generators[g, k, i, j] = whole[i, j]
