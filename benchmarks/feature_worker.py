"""Time one of our commands, and its function, in this process. features.py starts it.

    feature_worker.py TINY_COMMAND COMMAND with-function|without

The tiny command loads the code and the kernels. The figures are printed last, as JSON.
"""

import gc
import json
import resource
import shlex
import shutil
import sys
import time
from functools import partial, reduce

import heterotree
from heterotree.api.run import Run
from heterotree.cli.app import app, run


def seconds(work):
    """The CPU time of one call or, since short ones are noisy, of the quicker of two."""
    times = []
    while not times or (len(times) == 1 and times[0] < 0.5):
        shutil.rmtree("out", ignore_errors=True)
        begin = time.process_time()
        work()
        times.append(time.process_time() - begin)
    return min(times)


def command(words):
    if run([*words, "--quiet", "-o", "out"]):
        sys.exit(f"heterotree {shlex.join(words)} failed")


def function(words):
    """The same request as a call of the public function, which writes nothing."""
    names, _, rest = app.parse_commands(words)
    pieces = [piece.split() for piece in f" {' '.join(rest)}".split(" -")]
    options = {key.lstrip("-").replace("-", "_"): _value(*value) for key, *value in pieces[1:]}
    if options.pop("each", False):
        names = ["infer_each"]
    call = partial(reduce(getattr, names, heterotree), *pieces[0], **options)
    return (lambda: call().alignment) if "simulate" in names else call  # which draws on demand


def _value(text=None):
    return True if text is None else int(text) if text.isdigit() else text


def main(tiny, words, with_function):
    write_report, reports = Run._write_report, []

    def timed_report(*arguments):
        begin = time.process_time()
        write_report(*arguments)
        reports.append(time.process_time() - begin)

    Run._write_report = timed_report
    usual = gc.get_threshold()
    gc.set_threshold(500_000)  # as the command does
    command(tiny)
    figures = {"startup": time.process_time()}
    reports.clear()
    figures["cpu"] = seconds(lambda: command(words))
    figures["report"] = min(reports)
    figures["mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    shutil.move("out", "result")
    if with_function:
        gc.set_threshold(*usual)
        figures["function"] = seconds(function(words))
    print(f"\n{json.dumps(figures)}")


if __name__ == "__main__":
    main(shlex.split(sys.argv[1]), shlex.split(sys.argv[2]), sys.argv[3] == "with-function")
