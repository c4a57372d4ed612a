"""Work space that starts on a cache line."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = int(np.prod(shape))
    raw = np.zeros(size + 64, dtype)
    skip = -raw.ctypes.data % 64 // raw.itemsize
    return raw[skip : skip + size].reshape(shape)


def work_space(
    kept: dict[object, NDArray[Any]], name: object, size: int, dtype: DTypeLike
) -> NDArray[Any]:
    """At least `size` entries, from those `kept` if they are enough."""
    if name not in kept or len(kept[name]) < size:
        kept[name] = aligned_zeros((size + size // 4,), dtype)
    return kept[name]
