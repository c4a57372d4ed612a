"""Messages when each site, and so each lane, has a profile of its own.

A block's rows are the G rate classes here, and states are looped over, so one kernel serves every
alphabet. A slot holds the binary exponents that have been divided out, then a block per state.
Rates are those of PhyloBayes: Q[x, y] = exchange[x, y] * profile[y], not normalised.

Under F81 a site needs only the states that it shows and one that stands for all the others.
Otherwise P = I + D^-1/2 V expm1(values t) V' D^1/2, with the profile on the diagonal of D.
"""

from typing import Any

from heterotree.kernels.block import maximum
from heterotree.kernels.compiler import inline
from heterotree.kernels.functions import expm1
from heterotree.kernels.lanes import binary_exponent, has_bit, load, repeat, spread, store, zeros
from heterotree.kernels.opcodes import INVERSE_ROOT, ROOT, VALUES, VECTORS

# The least transition probability: a product of three must still be a normal number.
FLOOR = {"float32": 1e-11, "float64": 1e-90}


@inline
def gather(
    table: Any, components: Any, first: int, shown: Any, site: int, rows: int, own: Any, W: int
) -> None:
    """Copy each lane's row of `table` into that lane of `own`.

    Under F81 `shown[site]` lists a site's states, padded with the index of a zero in `table`.
    """
    if shown.shape[1] == 0:
        for lane in range(W):
            component = components[first + lane]
            # A last row says which component the lane holds already.
            if own[table.shape[1] * W + lane] != component:
                own[table.shape[1] * W + lane] = component
                for entry in range(table.shape[1]):
                    own[entry * W + lane] = table[component, entry]
        return
    for lane in range(W):
        component = components[first + lane]
        for row in range(rows - 1):
            own[row * W + lane] = table[component, shown[site + lane, row]]
    others = zeros(own) + 1.0
    for row in range(rows - 1):
        others = others - load(own, row * W, 1)
    store(own, (rows - 1) * W, maximum(others, 0.0))


@inline
def send_f81_tip(
    slots: Any,
    out: int,
    masks: Any,
    at: int,
    rows: int,
    own: Any,
    redraw: Any,
    floor: float,
    G: int,
    W: int,
) -> None:
    """`redraw` is the chance, in each class, that the branch draws a new state."""
    mean = zeros(own)
    store(slots, out, repeat(mean, G))
    for row in range(rows):
        mean = mean + has_bit(masks, at, row, own) * load(own, row * W, 1)
    keep, drawn = redraw * -1.0 + 1.0, maximum(redraw * mean, floor)
    for row in range(rows):
        store(slots, out + (row + 1) * G * W, keep * has_bit(masks, at, row, own) + drawn)


@inline
def send(
    tip: bool,
    slots: Any,
    out: int,
    a: int,  # a slot's offset or, for a tip, that of its masks
    b: int,
    masks: Any,
    rows: int,
    width: int,  # of each part of the table; 0 under F81
    own: Any,
    work: Any,
    times: Any,  # by (branch, class): rate times length or, under F81, the chance of a redraw
    branch: int,
    floor: float,
    G: int,
    W: int,
) -> None:
    """Carry a tip's states, or the product of two messages, across a branch."""
    B, time = G * W, spread(times, branch * G, G)
    if tip and width == 0:
        send_f81_tip(slots, out, masks, a, rows, own, time, floor, G, W)
        return
    total = mean = repeat(zeros(own), G)
    if tip:
        store(slots, out, total)
        for row in range(rows):
            allowed = has_bit(masks, a, row, own)
            store(slots, out + (row + 1) * B, repeat(allowed, G))
            store(work, row * W, allowed * load(own, (ROOT * width + row) * W, 1))
        # A tip is the same in every class, so one product serves them all.
        for j in range(0, rows, 2):
            y, z = _two_sums(own, (VECTORS * width + j) * W, width * W, W, work, 0, rows, 1, W)
            store(work, (rows + j) * B, repeat(y, G))
            store(work, (rows + j + 1) * B, repeat(z, G))
        factor = total + 1.0
    else:
        for row in range(rows):
            x = load(slots, a + (row + 1) * B, G) * load(slots, b + (row + 1) * B, G)
            total, mean = total + x, mean + x * load(own, row * W, 1)
            store(slots, out + (row + 1) * B, x)
        factor, e = binary_exponent(total)
        store(slots, out, e + load(slots, a, G) + load(slots, b, G))
    if width == 0:
        keep, drawn = factor - time * factor, maximum(time * mean * factor, floor)
        for row in range(rows):
            store(slots, out + (row + 1) * B, load(slots, out + (row + 1) * B, G) * keep + drawn)
        return
    if not tip:
        to_eigenbasis(slots, out, rows, width, own, work, G, W)
    for j in range(rows):
        at = (rows + j) * B
        store(work, at, load(work, at, G) * expm1(time * load(own, (VALUES * width + j) * W, 1)))
    for row in range(0, rows, 2):
        start = (VECTORS + row) * width * W
        y, z = _two_sums(own, start, W, width * W, work, rows * B, rows, G, W)
        at, scale = out + (row + 1) * B, (INVERSE_ROOT * width + row) * W
        y = load(slots, at, G) + y * load(own, scale, 1)
        z = load(slots, at + B, G) + z * load(own, scale + W, 1)
        store(slots, at, maximum(y * factor, floor))
        store(slots, at + B, maximum(z * factor, floor))


@inline
def to_eigenbasis(
    slots: Any, slot: int, rows: int, width: int, own: Any, work: Any, G: int, W: int
) -> None:
    """Put V' D^1/2 x after the first `rows` blocks of `work`."""
    B = G * W
    for row in range(rows):
        x = load(slots, slot + (row + 1) * B, G)
        store(work, row * B, x * load(own, (ROOT * width + row) * W, 1))
    for j in range(0, rows, 2):
        y, z = _two_sums(own, (VECTORS * width + j) * W, width * W, W, work, 0, rows, G, W)
        store(work, (rows + j) * B, y)
        store(work, (rows + j + 1) * B, z)


@inline
def _two_sums(
    own: Any, start: int, step: int, apart: int, work: Any, at: int, rows: int, G: int, W: int
) -> Any:
    """Two entries of a matrix product at once: enough independent sums to hide FMA's latency."""
    y = z = repeat(zeros(own), G)
    for k in range(rows):
        x = load(work, at + k * G * W, G)
        y = y + x * load(own, start + k * step, 1)
        z = z + x * load(own, start + k * step + apart, 1)
    return y, z
