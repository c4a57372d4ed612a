"""A stand-in method is killed before each of its operations on files in turn."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")

# Forking after the imports makes each of the many kills cost milliseconds.
DRIVER = """
import os, signal, sys
import numpy as np
from heterotree.runs import checkpoint
from heterotree.runs.run import Run

checkpoint.Checkpoints.write_if_due = checkpoint.Checkpoints.write

def job(out, size):
    run = Run("job", {}, {"size": size}, out=out, seed=1, force=True)
    with run.working([f"sum{size}.txt"]):
        random = np.random.default_rng(run.seed)
        state = run.monitor.restore("job") or {"step": 0, "total": np.zeros(2)}
        random.bit_generator.state = state.get("random", random.bit_generator.state)
        total = state["total"]
        for step in range(state["step"], size):
            total = total + random.random(2)
            run.monitor.warn(f"step {step}")
            state = {"step": step + 1, "total": total, "random": random.bit_generator.state}
            run.monitor.save("job", state)
        run.write(f"sum{size}.txt", repr(total.tolist()))
        run.finish({"total": total.tolist()})

def die_at(count):
    def hook(event, arguments):
        nonlocal count
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "fcntl.flock"):
            count -= 1
            if count < 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

job("unbroken", 3)
for count in range(1000):
    out = f"killed{count}"
    if sys.argv[1] == "replacing":
        job(out, 2)
    if (child := os.fork()) == 0:
        die_at(count)
        job(out, 3)
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
    job(out, 3)
"""


@pytest.mark.parametrize("folder", ["new", "replacing"])
def test_a_run_killed_at_any_point_resumes_to_the_same_result(tmp_path, folder):
    subprocess.run(
        [sys.executable, "-c", DRIVER, folder], cwd=tmp_path, check=True, capture_output=True
    )
    unbroken = tmp_path / "unbroken"
    killed = list(tmp_path.glob("killed*"))
    assert 20 < len(killed) < 1000
    assert any("Resuming" in (out / "log.txt").read_text() for out in killed)
    for out in killed:
        assert {path.name for path in out.iterdir()} == {path.name for path in unbroken.iterdir()}
        for name in ("result.json", "sum3.txt"):
            assert (out / name).read_text() == (unbroken / name).read_text()
