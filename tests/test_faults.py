"""Every long command against every fault. None may lose work or leave a wrong result.

Faults strike at a run's operations on files, in this process. benchmarks/faults.py sends real
signals to real workers, and sets real limits.
"""

import errno
import os
import random
import shutil
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from long_commands import COMMANDS, FILES, ROWS, contents, results, write_inputs

from heterotree.cli.app import run
from heterotree.data.memory import VARIABLE
from heterotree.runs.checkpoint import Checkpoints

OUT = Path("out")
STATES = ("checkpoint.npz", "samples.npz", "genes.jsonl")
MOMENTS = 4


@contextmanager
def before_each_write(strike):
    """Call `strike` with the number of each operation that changes the folder."""
    numbers, busy = count(), []

    def watch(owner, name, writes=lambda *_: True):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if not busy and writes(*arguments):
                busy.append(True)
                try:
                    strike(next(numbers))
                finally:
                    busy.clear()
            return original(*arguments, **options)

        patch.setattr(owner, name, watched)

    def inside(path, *_):
        return path.parts[:1] == OUT.parts

    with pytest.MonkeyPatch.context() as patch:
        watch(Path, "open", lambda path, mode="r", *_: inside(path) and "r" not in mode)
        watch(Path, "unlink", lambda path: inside(path) and path.exists())
        watch(Path, "replace", inside)
        watch(Path, "mkdir", inside)
        watch(os, "fsync")
        yield


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch):
    """By the count and not the clock, so that every attempt makes the same operations."""
    write = Checkpoints.write

    def now_and_then(self):
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls <= 2 or self.calls % 20 == 0:
            write(self)

    monkeypatch.setattr(Checkpoints, "write_if_due", now_and_then)
    monkeypatch.setattr("heterotree.methods.bayes.chains.next_due", lambda _: 0)
    monkeypatch.setattr("heterotree.methods.bayes.chains.ROUND_SECONDS", 1e9)
    monkeypatch.setattr("heterotree.runs.reporter._LINE_SECONDS", 1e9)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def restore(files):
    shutil.rmtree(OUT, ignore_errors=True)
    for name, data in files.items():
        (OUT / name).parent.mkdir(parents=True, exist_ok=True)
        (OUT / name).write_bytes(data)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    write_inputs(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run([*COMMANDS["bayes"].split(), "-o", "chains", "--quiet"]) == 0
    return SimpleNamespace(folder=folder, cases={})


@pytest.fixture(params=COMMANDS)
def case(request, home, command, monkeypatch):
    """`states` has the folder before each operation of an unbroken run: what a kill would leave."""
    monkeypatch.chdir(home.folder)
    name = request.param
    if name not in home.cases:
        found, said = SimpleNamespace(name=name), "Compiling"
        while "Compiling" in said:  # That note is one more operation.
            restore({})
            found.states = []
            with before_each_write(lambda _: found.states.append(contents(OUT))):
                done = command(*COMMANDS[name].split(), "-o", OUT)
            assert done.status == 0
            said = done.err
        found.finished, found.results = contents(OUT), results(OUT)
        home.cases[name] = found
    restore({})
    found = home.cases[name]
    found.run = lambda *more: command(*COMMANDS[name].split(), "-o", OUT, *more)
    found.unfinished = [state for state in found.states if "result.json" not in state]
    chosen = random.Random(request.node.name).sample(range(len(found.unfinished)), MOMENTS)
    found.moments = sorted(chosen)
    return found


def assert_resumes(case):
    """Whatever is there is right so far, and the same command completes it."""
    left = results(OUT)
    if "result.json" in left:
        assert left.items() >= case.results.items()
    saved = "checkpoint.npz" in left and "result.json" not in left
    again = case.run()
    assert again.status == 0, again.err
    assert ("Resuming from the checkpoint" in again.err) == saved
    assert results(OUT) == case.results


def test_a_kill(case):
    for moment in {*case.moments, len(case.unfinished) - 1}:
        restore(case.states[moment])
        assert_resumes(case)


def test_ctrl_c(case):
    for moment in case.moments:

        def strike(number, moment=moment):
            if number == moment:
                raise KeyboardInterrupt

        restore({})
        with before_each_write(strike):
            assert case.run().status == 130
        assert_resumes(case)


def failing(code, since=0):
    def strike(number):
        if number >= since:
            raise OSError(code, os.strerror(code))

    return before_each_write(strike)


def test_a_full_disk(case):
    for moment in case.moments:
        restore({})
        with failing(errno.ENOSPC, since=moment):
            stopped = case.run()
        assert stopped.status == 2
        assert f"Cannot write to the folder out: {os.strerror(errno.ENOSPC)}" in stopped.err
        assert_resumes(case)


def test_an_unwritable_folder(case):
    for files, more in ({}, []), (case.unfinished[-1], []), (case.finished, ["--force"]):
        restore(files)
        with failing(errno.EACCES):
            refused = case.run(*more)
        assert refused.status == 2
        assert "Cannot write to the folder out" in refused.err
        assert contents(OUT) == files
    with failing(errno.EACCES):
        assert case.run().status == 0


def test_a_replacement_that_fails_spares_the_finished_run(case):
    for moment in case.moments[:2]:
        restore(case.finished)
        with failing(errno.ENOSPC, since=moment):
            assert case.run("--force").status == 2
        kept = contents(OUT) | contents(OUT / ".replaced")
        assert kept.items() >= case.finished.items()


def flip(data):
    changed = np.frombuffer(data, np.uint8).copy()
    changed[len(data) // 3 :: 97] ^= 1
    return changed.tobytes()


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], flip, lambda _: b""])
def test_a_damaged_checkpoint(case, damage):
    files = case.unfinished[-1]
    # With no checkpoint, run.json is all the state that there is.
    name = next(filter(files.__contains__, STATES), "run.json")
    restore(damaged := files | {name: damage(files[name])})
    again = case.run()
    if name in ("samples.npz", "run.json"):  # Only the user may give these up.
        assert again.status == 2
        assert name in again.err or "different run" in again.err
        assert contents(OUT) == damaged
    else:
        assert again.status == 0
        assert "is damaged" in again.err or name == "genes.jsonl"
        assert results(OUT) == case.results


def test_two_runs_in_one_folder(case):
    statuses = []

    def strike(number):
        if number == len(case.unfinished) // 2:
            before = contents(OUT)
            for second in (case.run(), case.run("--force")):
                statuses.append((second.status, "in use" in second.err))
            assert contents(OUT) == before

    with before_each_write(strike):
        assert case.run().status == 0
    assert statuses == [(2, True)] * 2
    assert results(OUT) == case.results


def test_too_little_memory(case, monkeypatch):
    if case.name in ("date", "simulate"):
        pytest.skip("makes no plan")
    restore(case.finished)
    monkeypatch.setenv(VARIABLE, "5")
    refused = case.run("--force")
    assert refused.status == 2
    assert "MB of memory" in refused.err
    assert contents(OUT) == case.finished


def test_a_changed_main_input(case):
    name = {"each": "genes/0.fa", "simulate": "one.nwk", "date": "two.nwk"}.get(case.name, "dna.fa")
    path = Path("chains" if case.name == "predict" else name)
    shutil.move(path, "original")
    try:
        if case.name == "predict":
            run([*COMMANDS["bayes"].replace("+G4", "").split(), "-o", "chains"])
        else:
            path.write_text(FILES[name].replace("\nG", "\nA", 1).replace(":0.2", ":0.3", 1))
        for files in (case.unfinished[-1], case.finished):
            restore(files)
            refused = case.run()
            assert refused.status == 2
            assert "changed" in refused.err
            assert contents(OUT) == files
    finally:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.move("original", path)


_AMINO = "ARNDCQEGHILKMFPSTWYV"
_MATRIX = "".join("1 " * k + "\n" for k in range(1, 20)) + "\n" + "0.05 " * 20 + "\n"
# Each file, and a change that leaves it valid.
OTHER_INPUTS = {
    "one.nwk": (FILES["one.nwk"], "a:0.1,b:0.1):0.1,c", "a:0.1,c:0.1):0.1,b"),
    "parts.txt": (FILES["parts.txt"], "40\nDNA, y = 41", "50\nDNA, y = 51"),
    "profiles.nex": (FILES["profiles.nex"], "0.1 0.2", "0.2 0.1"),
    "ages.txt": (FILES["ages.txt"], "10", "20"),
    "own.dat": (_MATRIX, "1 ", "2 "),
    "sites.txt": ("".join(f"{k} 0.1 0.2 0.3 0.4\n" for k in range(1, 79)), "0.1 0.2", "0.2 0.1"),
    "taxa.txt": ("a\nb\nc\nd\ne\n", "e", "f"),
    "pair.txt": ("d\ne\n", "e", "f"),
    "clades.txt": ("a\tX\nb\tX\nc\tY\nd\tY\n", "d\tY", "e\tY"),
    "costs.txt": ("A C G T\nA 0 1 1 1\nC 1 0 1 1\nG 1 1 0 1\nT 1 1 1 0\n", " 1", " 2"),
}
_FITTING = ("infer", "fit -t two.nwk", "check", "audit", "distance --method ml")
OTHER_REQUESTS = [
    *(f"{start} protein.fa -m own.dat" for start in (*_FITTING, "bayes")),
    *(f"{start} dna.fa -m F81+profiles.nex" for start in _FITTING[:3]),
    *(f"{start} dna.fa -t one.nwk" for start in ("infer", "fit", "select", "check", "bayes")),
    *(f"{start} dna.fa -p parts.txt" for start in (*_FITTING[:2], "select")),
    *(f"{start} dna.fa -m F81 --site-profiles sites.txt" for start in _FITTING[:2]),
    *(
        f"{start} dna.fa --keep-taxa taxa.txt"
        for start in (
            "infer",
            "select",
            "check",
            "bayes",
            "audit",
            "parsimony",
            "distance",
            "align",
        )
    ),
    *(f"{start} dna.fa --outgroup pair.txt" for start in ("infer", "audit", "distance")),
    "infer dna.fa --constraint one.nwk",
    "infer genes --each -t one.nwk",
    "infer genes --each --constraint one.nwk",
    "infer genes --each -m F81+profiles.nex",
    "fit dna.fa -t fixed.tre -m JC --regraft pair.txt",
    "select protein.fa --models LG,own.dat",
    "select protein.fa --matrices LG,own.dat",
    "select dna.fa --models JC,F81+profiles.nex",
    "audit dna.fa --clades clades.txt",
    "parsimony dna.fa -t one.nwk",
    "parsimony dna.fa --start one.nwk",
    "parsimony dna.fa --costs costs.txt",
    "distance dna.fa --method mash --keep-taxa taxa.txt",
    "simulate -t fixed.tre -m own.dat",
    "simulate -t fixed.tre -m F81+profiles.nex",
    "tree date two.nwk --calibrations ages.txt",
]


@pytest.mark.parametrize("line", OTHER_REQUESTS)
def test_any_other_changed_input(line, command, tmp_path):
    write_inputs(tmp_path)
    Path("fixed.tre").write_text(FILES["one.nwk"])
    Path("protein.fa").write_text("".join(f">{name}\n{_AMINO}{ROWS[name]}\n" for name in ROWS))
    [name] = [name for name in OTHER_INPUTS if name in line]
    text, old, new = OTHER_INPUTS[name]

    def stop_at_the_start(_):
        if (OUT / "run.json").exists():
            raise KeyboardInterrupt

    Path(name).write_text(text)
    with before_each_write(stop_at_the_start):
        first = command(*line.split(), "-o", OUT)
        assert first.status == 130, first.err
        Path(name).write_text(text.replace(old, new, -1 if name == "costs.txt" else 1))
        second = command(*line.split(), "-o", OUT)
    assert second.status == 2
    assert "holds a different run" in second.err


def test_memory_that_runs_out_midway(command, tmp_path):
    def strike(_):
        if (OUT / "checkpoint.npz").exists() and not struck:
            struck.append(True)
            raise MemoryError

    write_inputs(tmp_path)
    line, struck = [*COMMANDS["select"].split(), "-o", OUT], []
    with before_each_write(strike):
        stopped = command(*line)
    assert stopped.status == 2
    assert "out of memory" in stopped.err
    assert "Resuming" in command(*line).err
