"""Options in, one public function called, errors to exit codes."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn, cast


def main() -> NoReturn:
    """The `heterotree` command, which owns its process. To embed it, call `app.run` instead."""
    # Our matrices are tiny, so a BLAS thread pool would only cost time to start.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Importing Numba makes many objects and little garbage.
    gc.set_threshold(500_000)
    # Trees sent to a file must read back, whatever the locale.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")
    status = 1

    # Registered first, so it runs after the libraries' handlers. Taking Numba's and LLVM's
    # objects apart one by one would be a noticeable part of a short run.
    @atexit.register
    def leave_at_once() -> None:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)

    try:
        from heterotree.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)
