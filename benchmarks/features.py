"""Time every command and its function beside the fastest peers, on simulated data.

Every run is kept, so the same command resumes, or prints the table again. It needs Linux and
GNU time. A peer that is missing or fails is skipped, with a note.
"""

import argparse
import inspect
import re
import shlex
import sys
import tempfile
from functools import partial, reduce
from itertools import takewhile
from json import loads
from pathlib import Path

import feature_table
from feature_inputs import Inputs
from feature_list import FEATURES
from peers import forget, stored
from timing import capped

import heterotree

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs/performance.md"
OLD_TABLE = re.compile(r"^With `--seed .*\n\n(\|.*\n)+", re.MULTILINE)


def command_line(feature, inputs):
    """With one thread and a seed, if the command takes them."""
    words = feature.call.format_map(inputs).split()
    function = reduce(getattr, takewhile(str.isalpha, words), heterotree)
    for option, value in (("threads", 1), ("seed", inputs.seed)):
        if option in inspect.signature(function).parameters:
            words += [f"--{option}", str(value)]
    return shlex.join(words)


def run_ours(feature, inputs, with_function):
    tiny = Inputs(5, min(feature.sites, 3 if feature.unit == "genes" else 60), inputs.seed)
    lines = (command_line(feature, size) for size in (tiny, inputs))
    worker = [sys.executable, HERE / "feature_worker.py", *lines]
    worker += ["with-function" if with_function else "without"]
    line = f"NUMBA_DEBUG_CACHE=1 {shlex.join(map(str, worker))}"
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            output = capped(line, folder)["output"]
            if "[cache] data saved" in output:  # a kernel was compiled on our clock
                continue
            run = loads(output.splitlines()[-1])
            if feature.measure:
                run["quality"] = float(feature.measure.of(inputs, Path(folder, "result")))
            return run
    sys.exit(f"{feature.name} compiles a kernel in every run. Check the kernel cache.")


def run_peer(feature, peer, inputs, cap):
    """None if the peer was stopped while it prepared its input."""
    with tempfile.TemporaryDirectory() as folder:
        if peer.prepare and not capped(peer.prepare.format_map(inputs), folder, cap):
            return None
        run = capped(peer.command.format_map(inputs), folder, cap)
        if run is None:
            return {"over": cap}
        output = run.pop("output")
        if own_clock := re.search(r"CPU seconds: (\S+)", output):
            run["cpu"] = float(own_clock[1])
        if peer.reports:
            run["quality"] = float(re.search(peer.reports, output)[1])
        elif feature.measure:
            run["quality"] = float(feature.measure.of(inputs, Path(folder)))
        return run


def key(seed, feature, program, size):
    name = re.sub(r"\W+", "-", f"{feature.name} by {program} at {size[0]}x{size[1]}")
    return f"features-{seed}/{name}"


def our_side(feature, seed):
    sizes = feature.sizes()
    ends = sizes[0], list(filter(None, sizes))[-1]
    return [
        size
        and stored(
            key(seed, feature, "ours", size),
            partial(run_ours, feature, Inputs(*size, seed), size in ends),
        )
        for size in sizes
    ]


def peer_side(feature, peer, ours, seed, cap):
    runs = {}
    for size, mine in zip(feature.sizes(), ours, strict=True):
        if size is None:
            continue
        limit, name = max(cap, round(mine["cpu"])), key(seed, feature, peer.name, size)
        smaller = [run for (t, s), run in runs.items() if t <= size[0] and s <= size[1]]
        # A peer that was stopped on less data would be stopped again.
        if stopped := [run for run in smaller if run is None or run.get("over", 0) >= limit]:
            runs[size] = stopped[0]
            continue
        work = partial(run_peer, feature, peer, Inputs(*size, seed), limit)
        if (stored(name, work) or {}).get("over", cap) < cap:
            forget(name)
        runs[size] = stored(name, work)
    return [runs.get(size) for size in feature.sizes()]


def start_again(feature, seed, whose):
    programs = ["ours"] * (whose != "peers") + [p.name for p in feature.peers if whose != "ours"]
    for program in programs:
        for size in filter(None, feature.sizes()):
            forget(key(seed, feature, program, size))


def measure(feature, seed, cap):
    ours, peers = our_side(feature, seed), {}
    for peer in feature.peers:
        try:
            if not peer.installed():
                raise RuntimeError(f"it needs {peer.needs}")
            peers[peer.name] = peer_side(feature, peer, ours, seed, cap)
        except RuntimeError as error:
            print(f"{feature.name}: skipped {peer.name}: {error}", file=sys.stderr)
    return ours, peers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the features whose names start with these")
    parser.add_argument("--seed", type=int, default=1, help="of the data; another gives new data")
    parser.add_argument("--cap", type=int, default=10, help="a peer's CPU seconds for one run")
    parser.add_argument("--again", choices=("ours", "peers", "all"), help="forget these runs first")
    parser.add_argument("--write", action="store_true", help=f"replace the table in {PAGE.name}")
    options = parser.parse_args()
    chosen = [f for f in FEATURES if f.name.startswith(tuple(options.names) or "")]
    if not chosen or (options.write and options.names):
        parser.error(f"give --write alone, or some of: {', '.join(f.name for f in FEATURES)}")
    for feature in chosen if options.again else ():
        start_again(feature, options.seed, options.again)

    table, gaps = [], []
    print(feature_table.markdown([]), end="")
    for feature in chosen:
        sides = measure(feature, options.seed, options.cap)
        rows = list(feature_table.rows(feature, *sides))
        print(*feature_table.markdown(rows).splitlines()[2:], sep="\n", flush=True)
        table += rows
        gaps += feature_table.gaps(feature, *sides)
    print("", *gaps or ["No gaps."], sep="\n")
    if options.write:
        text = f"With `--seed {options.seed} --cap {options.cap}`:\n\n"
        text += feature_table.markdown(table)
        PAGE.write_text(OLD_TABLE.sub(lambda _: text, PAGE.read_text()))


if __name__ == "__main__":
    main()
