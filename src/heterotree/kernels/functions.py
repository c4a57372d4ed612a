"""Functions of blocks that several kernels need, and random numbers that need no shared state."""

from typing import Any

import numpy as np

from heterotree.kernels.block import maximum
from heterotree.kernels.compiler import inline
from heterotree.kernels.lanes import binary_exponent, exp_parts, stack

LN2 = 0.6931471805599453


@inline
def log(x: Any) -> Any:
    """The natural logarithm to float32 accuracy, by the series of atanh."""
    factor, e = binary_exponent(x * 2**0.5)
    z = (x * factor - 1.0) / (x * factor + 1.0)
    zz = z * z
    return z * (((zz * (2 / 7) + 2 / 5) * zz + 2 / 3) * zz + 2.0) + e * LN2


@inline
def exp(x: Any) -> Any:
    """For x <= 0."""
    power, rest = exp_parts(x)
    return power + rest


@inline
def expm1(x: Any) -> Any:
    """For x <= 0."""
    power, rest = exp_parts(x)
    return power - 1.0 + rest


@inline
def slope_rows(like: Any, g0: Any, g1: Any, g2: Any) -> Any:
    """What SLOPES sums, from a likelihood ratio and its derivatives by three lengths."""
    scale = (like * 0.0 + 1.0) / like
    g = stack((g0, g1, g2)) * scale
    cross = g * stack((g1, g2, g0)) * scale
    return stack((log(like), g, maximum(g, g * -1.0), g * g, cross))


@inline
def random_bits(key: int, site: int, draw: int) -> Any:
    """SplitMix64 (Steele et al. 2014), with a stretch of its stream for each site.

    A site's draws are then the same whichever thread makes them.
    """
    z = np.uint64(key) + np.uint64((site << 38) + draw) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@inline
def uniform(key: int, site: int, draw: int) -> Any:
    """Strictly between 0 and 1, and exact in float32."""
    whole = np.float32(np.int32(random_bits(key, site, draw) >> np.uint64(41)))
    return (whole + np.float32(0.5)) * np.float32(2.0**-23)
