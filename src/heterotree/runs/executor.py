"""Tasks spread over local processes.

The workers are fresh interpreters that never import the caller's script, so it needs no
`__main__` guard, and notebooks work too.
"""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Self, TypeVar

from heterotree.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_ENVIRONMENT = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
    # Loky would take a worker's growing buffers for a leak, and replace the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}
_worker: dict[str, Callable[[], Any]] = {}


def available_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cpus or 1


class Executor:
    """A context manager that keeps `workers` processes, or works in this one if that is 1.

    `setup` builds what all tasks need. It is sent to each worker once and called there once, so
    it can hold a large input, and return something that cannot be pickled.
    """

    def __init__(self, workers: int, setup: Callable[[], Any] = lambda: None) -> None:
        self.workers = workers if workers > 1 and _may_have_children() else 1
        self._setup = setup
        self._shared = cache(setup)
        self._pool: Any = None

    def __enter__(self) -> Self:
        if self.workers > 1:
            from multiprocessing import Pipe

            from loky import ProcessPoolExecutor

            self._lifeline = Pipe(duplex=False)
            self._pool = ProcessPoolExecutor(
                self.workers,
                initializer=_start_worker,
                initargs=(self._lifeline[0], self._setup),
                env=_ENVIRONMENT,
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._shared = cache(self._setup)
        if self._pool is not None:
            try:
                with warnings.catch_warnings():
                    # Without pgrep, loky cannot look for the workers' children. They have none.
                    warnings.filterwarnings("ignore", "Failed to kill subprocesses")
                    # Nobody is left to read a result, so nothing is worth waiting for.
                    self._pool.shutdown(kill_workers=True)
            finally:
                self._pool = None
                for end in self._lifeline:
                    end.close()

    def map(self, function: Callable[..., R], *iterables: Iterable[Any]) -> Iterator[R]:
        """Like the built-in `map`. Workers begin at once; this process works as it is read."""
        if self._pool is None:
            return map(function, *iterables)
        tasks = list(zip(*iterables, strict=False))
        with _deaths_explained(), _interrupts_held():
            futures = [self._pool.submit(function, *arguments) for arguments in tasks]
        return _in_order(futures)

    def map_shared(self, function: Callable[[Any, T], R], items: Iterable[T]) -> Iterator[R]:
        """`map`, with what `setup` built as the first argument of each call."""
        if self._pool is None:
            return (function(self._shared(), item) for item in items)
        return self.map(partial(_call_with_shared, function), items)


def _may_have_children() -> bool:
    """Not so in a worker of the caller's own `multiprocessing.Pool`."""
    from multiprocessing import current_process

    return not current_process().daemon


def _in_order(futures: list[Any]) -> Iterator[Any]:
    futures.reverse()
    with _deaths_explained():
        while futures:
            yield futures.pop().result()


@contextmanager
def _deaths_explained() -> Iterator[None]:
    from loky.process_executor import TerminatedWorkerError

    try:
        yield
    except TerminatedWorkerError as error:
        if not any(f"{name}(" in str(error) for name in ("SIGKILL", "SIGTERM")):
            raise  # A crash is a bug.
        raise InputError(
            "A worker process was killed, perhaps for lack of memory. --dry-run estimates what a "
            "run needs, and fewer --threads need less. The same command resumes the run."
        ) from error


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers started in here are deaf to Ctrl-C from birth, and leave it to this process."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Starting it would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(lifeline: Any, setup: Callable[[], Any]) -> None:
    def end_with_parent() -> None:
        # Nothing is ever sent: the wait ends when the other end closes, however the parent died.
        try:
            lifeline.recv_bytes()
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    # Built by the first task, so that an error in it reaches the caller.
    _worker["shared"] = cache(setup)


def _call_with_shared(function: Callable[[Any, T], R], item: T) -> R:
    return function(_worker["shared"](), item)
