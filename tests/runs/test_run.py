import errno
import hashlib
import json
import os

import pytest

from heterotree.errors import InputError
from heterotree.runs.identity import Input
from heterotree.runs.run import Run


def start(out, *, command="job", text="data", size=1, inputs=None, **settings):
    return Run(
        command, inputs or {"data": Input.of_text(text)}, {"size": size}, out=out, **settings
    )


def complete(run, name="answer.txt"):
    with run.working([name]):
        run.write(name, f"seed {run.seed}")
        return run.finish({"answer": run.seed + 1})


def interrupt(run):
    with pytest.raises(KeyboardInterrupt), run.working(["answer.txt"]):  # noqa: PT012
        run.monitor.warn("before the checkpoint")
        run.monitor.save("step", {"count": 3})
        run.monitor.warn("after the checkpoint")
        raise KeyboardInterrupt


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def test_result_says_how_to_repeat_the_run(tmp_path):
    (tmp_path / "in").write_bytes(b"abc")
    out = tmp_path / "a" / "b"
    record = complete(start(out, inputs={"data": Input.of_file(tmp_path / "in")}, seed=5))
    assert json.loads((out / "result.json").read_text()) == record
    assert record["inputs"]["data"] == {
        "path": str(tmp_path / "in"),
        "sha256": hashlib.sha256(b"abc").hexdigest(),
    }
    expected = {"format_version": 1, "command": "job", "seed": 5, "options": {"size": 1}}
    assert record.items() >= expected.items()
    assert contents(out).keys() == {"answer.txt", "log.txt", "result.json", "run.json"}


def test_nothing_is_written_without_a_folder_or_before_the_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert complete(start(None, seed=1))["answer"] == 2
    start("out").monitor.note("only looking")
    assert list(tmp_path.iterdir()) == []


def test_a_finished_run_is_found_untouched(tmp_path):
    record = complete(start(tmp_path))
    before = contents(tmp_path)
    assert start(tmp_path, quiet=False).finished == record
    assert start(tmp_path, seed=record["seed"]).finished == record
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["answer.txt", "result.json"])
def test_a_deleted_output_is_made_again_with_the_same_seed(tmp_path, name):
    record = complete(start(tmp_path))
    (tmp_path / name).unlink()
    run = start(tmp_path)
    assert run.finished is None
    assert complete(run) == record


@pytest.mark.parametrize("force", [False, True])
def test_an_interrupted_run_keeps_its_seed_state_and_warnings(tmp_path, force):
    first = start(tmp_path)
    interrupt(first)
    assert not (tmp_path / "result.json").exists()
    second = start(tmp_path, force=force)
    with second.working(["answer.txt"]):
        assert second.seed == first.seed
        assert second.monitor.restore("step") == {"count": 3}
        assert second.monitor.restore("other") is None
        assert second.finish({})["warnings"] == ["before the checkpoint"]
    assert not (tmp_path / "checkpoint.npz").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"command": "other"}, "a run of 'job'"),
        ({"text": "edited"}, "data input has changed"),
        ({"size": 2}, "--size was 1 and is now 2"),
        ({"size": ["a", "b"]}, "--size was 1 and is now a,b"),
        ({"size": {"alrt": 9}}, "--size was 1 and is now 9 for alrt"),
        ({"seed": 8}, "--seed was 7 and is now 8"),
    ],
)
@pytest.mark.parametrize("end", [complete, interrupt])
def test_a_different_run_is_refused_unless_forced(tmp_path, change, words, end):
    end(start(tmp_path, seed=7))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{words}.*--force"):
        start(tmp_path, **change)
    assert contents(tmp_path) == before
    run = start(tmp_path, force=True, **change)
    with run.working(["answer.txt"]):
        assert run.monitor.restore("step") is None
        assert contents(tmp_path).keys() == {"log.txt", "run.json"}


def test_force_repeats_a_finished_run_and_spares_the_users_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    complete(start(tmp_path), "old.txt")
    run = start(tmp_path, force=True)
    assert run.finished is None
    complete(run, "new.txt")
    assert contents(tmp_path).keys() == {
        "notes.txt",
        "new.txt",
        "log.txt",
        "result.json",
        "run.json",
    }
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["answer.txt", "log.txt", "result.json", "run.json"])
def test_a_users_file_of_the_same_name_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(InputError, match=f"{name} is in the way"):
        complete(start(tmp_path, force=True))
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": true}']


def test_force_never_removes_an_input(tmp_path):
    complete(start(tmp_path, seed=1))
    inputs = {"data": Input.of_file(tmp_path / "answer.txt")}
    with pytest.raises(InputError, match="is an input of this run"):
        complete(start(tmp_path, inputs=inputs, force=True))
    complete(start(tmp_path, inputs=inputs, force=True), "second.txt")
    assert (tmp_path / "answer.txt").read_text() == "seed 1"


def test_two_runs_cannot_share_a_folder(tmp_path):
    first = start(tmp_path)
    with first.working(["answer.txt"]):
        with pytest.raises(InputError, match="in use by another run"):
            complete(start(tmp_path, size=2, force=True))
        first.write("answer.txt", "first")
        record = first.finish({})
    assert start(tmp_path).finished == record


def test_a_run_that_slipped_in_before_the_lock_is_not_overwritten(tmp_path):
    late = start(tmp_path, size=2)
    complete(start(tmp_path))
    with pytest.raises(InputError, match="holds a different run"):
        complete(late)


def test_the_same_run_that_slipped_in_is_not_taken_apart(tmp_path):
    late = start(tmp_path, seed=1)
    complete(start(tmp_path, seed=1))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="has just finished this very run"):
        complete(late)
    assert contents(tmp_path) == before


def refuse(run):
    with pytest.raises(InputError, match="late"), run.working(["answer.txt"]):
        raise InputError("A late refusal.")


def test_a_late_refusal_leaves_all_as_it_was(tmp_path):
    out = tmp_path / "out"
    refuse(start(out))
    assert not out.exists()
    complete(start(out))
    before = contents(out)
    refuse(start(out, size=2, force=True))
    assert contents(out) == before
    assert not (out / ".replaced").exists()


def test_a_finished_run_is_kept_until_its_replacement_finishes(tmp_path):
    record = complete(start(tmp_path))
    for size in (2, 3):
        interrupt(start(tmp_path, size=size, force=True))
        assert start(tmp_path / ".replaced").finished == record
    complete(start(tmp_path, size=3))
    assert not (tmp_path / ".replaced").exists()


def test_an_unfinished_run_that_was_replaced_by_mistake_resumes(tmp_path):
    first = start(tmp_path)
    interrupt(first)
    interrupt(start(tmp_path, size=2, force=True))
    again = start(tmp_path, force=True)
    with again.working(["answer.txt"]):
        assert (again.seed, again.monitor.restore("step")) == (first.seed, {"count": 3})
        assert not (tmp_path / ".replaced").exists()


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("heterotree.runs.run.FORMAT_VERSION", 99)
        interrupt(start(tmp_path))
    with pytest.raises(InputError, match="a format that this version lacks"):
        start(tmp_path)


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write to the folder .*file"):
        complete(start(tmp_path / "file" / "out"))


def test_a_full_disk_leaves_no_partial_file_and_the_run_can_go_on(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run = start(tmp_path)
    with pytest.raises(InputError, match="No space left"), run.working(["answer.txt"]):  # noqa: PT012
        monkeypatch.setattr(os, "fsync", full)
        run.write("answer.txt", "text")
    monkeypatch.undo()
    assert not list(tmp_path.glob("*answer*"))
    complete(start(tmp_path))
    assert (tmp_path / "answer.txt").exists()


@pytest.mark.parametrize("seed", [-1, 2**63, 1.5])
def test_bad_seeds(seed):
    with pytest.raises(InputError, match="--seed"):
        start(None, seed=seed)


def test_files_declared_while_working_stay_the_runs_own(tmp_path):
    def attempt(stop):
        run = Run("infer", {}, {}, out=tmp_path, seed=1)
        with run.working(["early.txt"]):
            run.write("early.txt", "")
            run.declare(["early.txt", "late.txt"])
            run.write("late.txt", "")
            if stop:
                raise KeyboardInterrupt
            return run.finish({})

    (tmp_path / "late.txt").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        attempt(False)
    (tmp_path / "late.txt").unlink()
    with pytest.raises(KeyboardInterrupt):
        attempt(True)
    assert attempt(False)["files"] == ["early.txt", "late.txt"]
