"""Options in, one public function called, errors to exit codes."""

import gc
import os
import sys


def main() -> None:
    """The `heterotree` command. Settings that suit only a process of our own are made here."""
    # Our matrices are tiny, so a BLAS thread pool would only cost time to start.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Importing Numba makes many objects and little garbage.
    gc.set_threshold(500_000)
    try:
        from heterotree.cli.app import run

        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)
