"""Refusing work that cannot fit in the memory that this process may use."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from heterotree.errors import InputError, MemoryLimitError

VARIABLE = "HETEROTREE_MEGABYTES"
_LESS_DATA = "Use fewer taxa or sites (--keep-taxa, --keep-sites)"
_UNUSED_ADDRESSES = 240  # megabytes that LLVM and BLAS map and never touch


def require_memory(
    megabytes: float, what: str = "This run", remedy: str = _LESS_DATA, *, processes: int = 1
) -> None:
    """Refuse unless `processes` that need `megabytes` in all can fit.

    `what` begins a sentence, and `remedy` is one without its full stop.
    """
    for limit, source, shared in _limits():
        need = megabytes if shared else megabytes / processes
        if need <= limit:
            continue
        each = "" if processes == 1 else f" in {'' if shared else 'each of '}{processes} processes"
        if shared and (fitting := int(limit * processes // megabytes)):
            remedy = f"Use --threads {fitting}"
        raise MemoryLimitError(
            f"{what} needs about {need:,.0f} MB of memory{each}, but {source} {limit:,.0f} MB. "
            f"{remedy}, or run it with more memory. To try anyway, set {VARIABLE}=inf."
        )


def processes_that_fit(wanted: int, megabytes_each: float, beside: float = 0) -> int:
    """For choosing a default number of workers, `beside` other megabytes. It is at least 1."""
    limits = [(limit - beside) / megabytes_each for limit, _, shared in _limits() if shared]
    return max(int(min([wanted, *limits])), 1)


def _limits() -> Iterator[tuple[float, str, bool]]:
    """Each limit in megabytes, whose it is, and whether workers share it."""
    if text := os.environ.get(VARIABLE):
        limit = math.nan
        with suppress(ValueError):
            limit = float(text)
        if not limit > 0:
            raise InputError(f"{VARIABLE} is '{text}', but must be a number of megabytes, or inf.")
        yield limit, f"{VARIABLE} allows", True
    elif sys.platform != "win32":
        import resource

        for kind, flag, unused in (
            (resource.RLIMIT_AS, "-v", _UNUSED_ADDRESSES),
            (resource.RLIMIT_DATA, "-d", 0),
        ):
            if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield max(size / 1e6 - unused, 0), f"ulimit {flag} leaves it", False
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        job = _group_bytes(Path("/"))
        source = "this job or container may use" if job < machine else "this machine has"
        yield min(job, machine) / 1e6, source, True


@cache
def _group_bytes(root: Path) -> float:
    """The least limit of this process's control groups, which Slurm and Docker set."""
    sizes = [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):  # Version 2 writes "max" for none.
                    file = root / "sys/fs/cgroup" / controllers / level / name
                    sizes.append(int(file.read_text()))
    return min(sizes)
