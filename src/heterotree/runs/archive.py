"""JSON values and NumPy arrays in one .npz file, with no pickle."""

import json
import math
import time
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

INTERVAL_SECONDS = 2.0
_ARRAY = "__array__"
_POOLED = "__pooled__"


class UnreadableArchiveError(Exception):
    """The file is damaged, or in another format."""


def write_archive(
    handle: IO[bytes], version: int, content: dict[str, Any], pool_below: int = 0
) -> None:
    """Arrays of under `pool_below` bytes share one member, since thousands would be slow."""
    arrays: dict[str, Any] = {}
    pool = bytearray()

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"an archive cannot hold a {type(value).__name__}")
        if value.nbytes < pool_below and not value.dtype.hasobject:
            place = len(pool)
            pool.extend(value.tobytes())
            return {_POOLED: [place, value.dtype.str, value.shape]}
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {_ARRAY: name}

    text = json.dumps({"format": version, **content}, default=set_aside)
    if pool_below:
        arrays["pool"] = np.frombuffer(pool, np.uint8)
    np.savez(handle, allow_pickle=False, json=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: Path, version: int, *keys: str) -> dict[str, Any]:
    """The values of `keys`, bit for bit as they were written."""
    try:
        with path.open("rb") as handle, np.load(handle, allow_pickle=False) as archive:
            # NumPy stops reading where an array's header says, and so may never reach a checksum.
            if name := archive.zip.testzip():
                raise ValueError(f"{name} fails its checksum")
            pool = cache(lambda: archive["pool"])

            def put_back(item: dict[str, Any]) -> object:
                if _POOLED in item:
                    place, dtype, shape = item[_POOLED]
                    flat = np.frombuffer(pool(), dtype, math.prod(shape), place)
                    return flat.reshape(shape).copy()
                return archive[item[_ARRAY]] if _ARRAY in item else item

            content = json.loads(archive["json"].tobytes(), object_hook=put_back)
        if content["format"] == version:
            return {key: content[key] for key in keys}
    except MemoryError:
        raise
    # Damage can surface as almost any error of zipfile, NumPy or json.
    except Exception as error:
        raise UnreadableArchiveError(f"{path} is damaged") from error
    raise UnreadableArchiveError(f"{path} is in another version's format")


def next_due(began: float) -> float:
    """When to repeat a chore that ran from `began` until now, to keep it under 2% of the run."""
    now = time.monotonic()
    return now + max(INTERVAL_SECONDS, 50 * (now - began))
