"""Interrupted, extended and damaged runs of `bayes`."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from bayes_runs import MODEL, outcome, sample, write_fasta

from heterotree import InputError
from heterotree.methods.bayes import chains, schedule, storage
from heterotree.methods.bayes.storage import load_posterior
from heterotree.runs import growing
from heterotree.runs.reporter import Reporter

# The real command, with short rounds and frequent saves, so that a kill can fall anywhere.
HURRIED = """
import signal
from heterotree.cli import main
from heterotree.methods.bayes import chains

signal.signal(signal.SIGINT, signal.default_int_handler)
chains.ROUND_SECONDS = 0.02
chains.next_due = lambda began: began + 0.05
main()
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return sample(tmp_path_factory.mktemp("finished"), cycles=30).folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def interrupt(monkeypatch, owner, name, calls, out, **options):
    """Ctrl-C comes just after a given call of a function."""
    real, left = getattr(owner, name), [calls]

    def call(*arguments):
        result = real(*arguments)
        left[0] -= 1
        if left[0] == 0:
            raise KeyboardInterrupt
        return result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(owner, name, call)
        patch.setattr(chains, "ROUND_SECONDS", 0)
        sample(out, **options)


def test_an_extended_run_equals_a_longer_one(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "most_kept", lambda *_: 10)
    sample(tmp_path / "whole", cycles=60)
    first = sample(tmp_path / "parts", cycles=30, burnin=3, outgroup="ant")
    second = sample(tmp_path / "parts", cycles=60, threads=2)
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")
    assert [state.cycle for state in first.posterior.states(8)[1]] == [12, 16, 20, 24, 28]
    assert [state.cycle for state in second.posterior.states(8)[1]] == [16, 24, 32, 40, 48, 56]
    assert first.posterior.digest != second.posterior.digest


def test_other_summaries_leave_the_samples_alone(copy, finished):
    before = contents(copy)
    found = sample(copy, cycles=30, burnin="50%", outgroup="ant")
    assert (found.burnin, found.tree.rooted, found.record["options"]["burnin"]) == (15, True, "50%")
    changed = {name for name, data in contents(copy).items() if data != before[name]}
    assert "tree.nwk" in changed
    assert not changed & {"chain1.trace", "chain2.treelist", "samples.npz"}
    (copy / "splits.tsv").unlink()
    sample(copy, cycles=30)
    assert outcome(copy) == outcome(finished)


def test_a_finished_run_is_returned_untouched(copy):
    before, found, fresh = contents(copy), sample(copy, cycles=30), sample(cycles=30)
    assert contents(copy) == before
    assert found.traces["length"].tolist() == fresh.traces["length"].tolist()
    assert repr(found.splits) == repr(fresh.splits)


def test_a_limit_below_the_cycles_held_loses_none(copy):
    assert sample(copy, max_cycles=10).cycles == 30


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cycles": 29}, "already holds 30 cycles"),
        ({"cycles": 30, "chains": 3}, "--chains was 2"),
        ({"cycles": 40, "precision": "double"}, "--precision was"),
        ({"cycles": 40, "seed": 6}, "--seed was 5"),
    ],
)
def test_what_cannot_be_an_extension_is_refused(copy, options, words):
    before = contents(copy)
    with pytest.raises(InputError, match=words):
        sample(copy, **options)
    assert contents(copy) == before


@pytest.mark.parametrize("calls", [1, 2, 4, 7, 20])
def test_ctrl_c_between_two_files(tmp_path, monkeypatch, finished, calls):
    interrupt(monkeypatch, growing, "append", calls, tmp_path, cycles=30)
    assert not (tmp_path / "result.json").exists()
    sample(tmp_path, cycles=30)
    assert outcome(tmp_path) == outcome(finished)


def test_an_interrupted_extension_keeps_its_work_and_no_stale_summary(copy, monkeypatch):
    interrupt(monkeypatch, growing, "append", 21, copy, cycles=60)
    assert load_posterior(copy).cycles == 35
    assert not {"result.json", "tree.nwk", "splits.tsv"} & set(contents(copy))
    held = (copy / "chain2.trace").read_text()
    sample(copy, cycles=40, force=True)
    assert (copy / "chain2.trace").read_text().startswith(held)


def test_an_interruption_adds_no_check(tmp_path, monkeypatch):
    monkeypatch.setattr("heterotree.statistics.convergence.Convergence.reasons", lambda *_: [])
    interrupt(monkeypatch, Reporter, "progress", 20, tmp_path, model="JC+G4")
    assert load_posterior(tmp_path).cycles == 19
    assert sample(tmp_path, model="JC+G4").cycles == schedule.FIRST_CHECK


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "short": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "changed": lambda path: path.write_bytes(path.read_bytes().replace(b"1", b"2")),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["samples.npz", "chain1.trace", "chain2.treelist"])
def test_damage_is_refused_until_forced(copy, finished, name, damage):
    DAMAGE[damage](copy / name)
    before = contents(copy)
    for cycles in (30, 40):
        with pytest.raises(InputError, match=f"{name}.*--force"):
            sample(copy, cycles=cycles)
    assert contents(copy) == before
    (copy / "result.json").unlink()
    sample(copy, cycles=30, force=True)
    assert outcome(copy) == outcome(finished)


def test_only_a_readable_run_gives_a_posterior(copy, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no run"):
        load_posterior(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        load_posterior(copy / "tree.nwk")
    interrupt(monkeypatch, growing, "append", 1, tmp_path / "early", cycles=30)
    with pytest.raises(InputError, match="no cycle yet"):
        load_posterior(tmp_path / "early")
    monkeypatch.setattr(storage, "FORMAT", storage.FORMAT + 1)
    with pytest.raises(InputError, match="another version"):
        load_posterior(copy)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_run_killed_at_random_moments_resumes_at_any_thread_count(tmp_path):
    genes, out = write_fasta(tmp_path / "genes.fa"), tmp_path / "stopped"
    line = [sys.executable, "-c", HURRIED, "bayes", genes, "-m", MODEL, "-o", out]
    line += ["--seed", "5", "--cycles", "100000", "--threads"]
    trace, moments = out / "chain2.trace", random.Random(1)

    def rows():
        return trace.read_bytes().count(b"\n") if trace.exists() else 0

    for threads, number in [("2", signal.SIGKILL), ("4", signal.SIGINT), ("1", signal.SIGKILL)]:
        wanted = rows() + moments.randrange(30, 80)
        options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen([*line, threads], **options) as process:
            while rows() < wanted and process.poll() is None:
                time.sleep(0.005)
            time.sleep(moments.uniform(0, 0.03))
            # Ctrl-C reaches the workers too; a kill reaches only the parent.
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
            # The workers share this pipe, so it ends only when they have.
            notes = process.communicate(timeout=60)[1]
        assert process.returncode == (130 if number == signal.SIGINT else -number)
        assert "Traceback" not in notes
        assert load_posterior(out).cycles > 0
        assert not (out / "result.json").exists()
    cycles = rows() + 20
    sample(out, genes, cycles=cycles, threads=2)
    sample(tmp_path / "unbroken", genes, cycles=cycles)
    assert outcome(out) == outcome(tmp_path / "unbroken")
