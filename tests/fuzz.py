"""Coverage-guided fuzzing of the parsers in `parsers.py`. It needs `pip install atheris`.

    python tests/fuzz.py [--seconds 20] [--corpus FOLDER] [PARSER ...]

Prints the executions for each parser, and an input for each place where one fails.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

SLOW = 1.0  # CPU seconds, for an input of under a kilobyte
FOUND = 3  # the exit status after any find


def fuzz(name, seconds, corpus):
    import atheris

    layers = ["formats", "data", "models", "api"]
    with atheris.instrument_imports(include=[f"heterotree.{layer}" for layer in layers]):
        import parsers

    for number, seed in enumerate(parsers.seeds_of(name)):
        (corpus / f"seed{number}").write_bytes(seed)
    found, runs, start = set(), 0, time.process_time()

    def attempt(data):
        nonlocal runs
        runs, before = runs + 1, time.process_time()
        try:
            parsers.accepts(name, data)
            assert runs == 1 or time.process_time() - before < SLOW, "slow"
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = [frame for frame in frames if "site-packages" not in frame.filename][-1]
            if (place := f"{Path(frame.filename).name}:{frame.lineno}") not in found:
                found.add(place)
                print(f"{name}: {place}: {error!r:.300}\n  {data!r}", flush=True)
        if time.process_time() - start > seconds:
            print(f"{name}: {runs:,} executions, {len(found)} finds", flush=True)
            os._exit(FOUND if found else 0)  # libFuzzer's own limit counts wall time

    # The words in the seeds let mutations reach keywords that regular expressions hide.
    words = set(re.findall(rb"[A-Za-z]{2,12}", b" ".join(parsers.seeds_of(name))))
    words |= {b"1e999", b"nan", b"inf", b"999999999999", rb"\xc2\xb2", rb"\xc3\x9f", rb"\xd9\xa3"}
    dictionary = corpus.with_suffix(".dict")
    dictionary.write_bytes(b"".join(b'"%s"\n' % word for word in sorted(words)))
    options = ["-max_len=600", "-timeout=120", "-verbosity=0", f"-dict={dictionary}"]
    atheris.Setup([sys.argv[0], str(corpus), *options, f"-artifact_prefix={corpus}-"], attempt)
    atheris.Fuzz()


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("names", nargs="*", metavar="PARSER", help="all of them by default")
    options.add_argument("--seconds", type=float, default=20, help="of CPU time for each")
    options.add_argument("--corpus", type=Path, help="where to keep inputs for the next run")
    given = options.parse_args()
    corpus = given.corpus or Path(tempfile.mkdtemp())
    if len(given.names) == 1:
        (corpus / given.names[0]).mkdir(parents=True, exist_ok=True)
        return fuzz(given.names[0], given.seconds, corpus / given.names[0])
    from parsers import PARSERS

    command, failed = [sys.executable, __file__, f"--seconds={given.seconds}"], False
    for name in given.names or PARSERS:  # libFuzzer takes one target for each process
        run = subprocess.run([*command, f"--corpus={corpus}", name], stderr=subprocess.PIPE)
        failed |= run.returncode != 0
        if run.returncode not in (0, FOUND):
            sys.stderr.buffer.write(run.stderr[-2000:])
    return failed


if __name__ == "__main__":
    sys.exit(main())
