"""Runs of every kind that version 0.3 finished, or left unfinished, still open and resume."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from long_commands import COMMANDS, MORE_COMMANDS, contents, write_inputs

REQUESTS = COMMANDS | MORE_COMMANDS


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("released_commands.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def again(stored, command, tmp_path):
    """Repeat a request in a copy of its stored folder."""
    write_inputs(tmp_path)
    shutil.copytree(stored / "finished/bayes", "chains")

    def call(stage, name):
        shutil.copytree(stored / stage / name, "out")
        done = command(*REQUESTS[name].split(), "-o", "out")
        assert done.status == 0, done.err
        return done

    return call


@pytest.mark.parametrize("name", REQUESTS)
def test_a_finished_run_is_shown_and_left_alone(name, again, stored):
    done = again("finished", name)
    assert "holds this run, finished" in done.err
    assert done.out
    assert contents("out") == contents(stored / "finished" / name)


@pytest.mark.parametrize("name", REQUESTS)
def test_an_unfinished_run_goes_on_from_its_state(name, again, stored):
    done, before = again("stopped", name), contents(stored / "stopped" / name)
    assert "starts again" not in done.err
    assert ("Resuming from the checkpoint" in done.err) == ("checkpoint.npz" in before)
    assert ("Keeping the trees of 2 genes" in done.err) == (name == "each")
    for chain in (file for file in before if file.startswith("chain")):
        assert Path("out", chain).read_bytes().startswith(before[chain])
    now, then = (
        json.loads((folder / "result.json").read_text())
        for folder in (Path("out"), stored / "finished" / name)
    )
    assert now.keys() >= then.keys()
    # Another version or vector width may stop at another point near the same optimum.
    for key in {"model", "length", "cycles", "log_likelihood"}.intersection(then):
        assert now[key] == pytest.approx(then[key], abs=0.05)
