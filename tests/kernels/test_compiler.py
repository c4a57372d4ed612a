"""Kernels in fresh processes: other vector widths, and the disk cache."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import heterotree
from heterotree.kernels.compiler import VECTOR_BYTES

TESTS = Path(__file__).parents[1]
_SSE = "+64bit,+sse,+sse2"
_AVX2 = f"{_SSE},+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma"


def python(*arguments, cwd=TESTS.parent, **env):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features named are x86's")
@pytest.mark.parametrize(
    ("width", "cpu", "features"), [(32, "haswell", _AVX2), (16, "x86-64", _SSE)]
)
def test_the_engine_on_narrower_vectors(width, cpu, features):
    if width >= VECTOR_BYTES:
        pytest.skip("the other tests cover this processor's own width, and it has no wider")
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    show = "from heterotree.kernels.compiler import VECTOR_BYTES; print(VECTOR_BYTES)"
    assert int(python("-c", show, **target).stdout) == width
    files = [f"tests/methods/test_{name}.py" for name in ("engine", "moves", "starts")]
    python("-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *files, **target)


def test_the_cache_is_outside_the_install_and_follows_the_sources(tmp_path, examples):
    package = tmp_path / "site/heterotree"
    shutil.copytree(Path(heterotree.__file__).parent, package)
    before = sorted(package.rglob("*"))
    env = {
        "PYTHONPATH": str(package.parent),
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "NUMBA_CACHE_DIR": "",
    }

    def compiles():
        files = [examples / "simulated.fasta", "-t", examples / "simulated.nwk"]
        words = ["-m", "heterotree", "fit", *files, "-m", "JC", "--keep-lengths", "--force"]
        return "Compiling" in python(*words, cwd=tmp_path, **env).stderr

    assert compiles()
    assert not compiles()
    assert sorted(package.rglob("*")) == before
    with (package / "kernels/lanes.py").open("a") as file:
        file.write("# changed\n")
    assert compiles()
