"""Ctrl-C that strikes inside compiled code, where it would be lost or taken for a bug."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """Python drops one in LLVM's finalizers and callbacks, and Numba wraps one in SystemError."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual, repeats = sys.unraisablehook, list[threading.Timer]()

    def repeat(dropped: "sys.UnraisableHookArgs") -> None:
        if not issubclass(dropped.exc_type, KeyboardInterrupt):
            usual(dropped)
            return
        # At once, it would strike this hook and be dropped again.
        repeats.append(threading.Timer(0.02, _thread.interrupt_main))
        repeats[-1].start()

    sys.unraisablehook = repeat
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if not (repeats or isinstance(cause, KeyboardInterrupt)):
            raise
        raise KeyboardInterrupt from None
    finally:
        sys.unraisablehook = usual
        for timer in repeats:
            timer.cancel()
    if repeats:
        raise KeyboardInterrupt
