"""The command as a process of its own: start-up, signals and pipes."""

import json
import os
import signal
import subprocess
import sys

import pytest

import heterotree

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")

# The real command, which sends itself a signal after offering a given number of checkpoints.
STOPPER = """
import os, signal, sys
from heterotree.cli import main
from heterotree.runs.checkpoint import Checkpoints

number, left = int(sys.argv.pop(1)), int(sys.argv.pop(1))
offer = Checkpoints.offer
signal.signal(signal.SIGINT, signal.default_int_handler)

def offer_then_stop(self, states):
    global left
    offer(self, states)
    left -= 1
    if left == 0:
        if number == signal.SIGKILL:
            self.write()
        os.kill(os.getpid(), number)

Checkpoints.offer = offer_then_stop
main()
"""


def python(*arguments, **options):
    line = [sys.executable, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("words", [["--help"], ["infer", "--help"], ["tree", "root", "--help"]])
def test_help_loads_no_numerical_library(words):
    outcome = python("-X", "importtime", "-m", "heterotree", *words)
    loaded = {line.split("|")[-1].strip() for line in outcome.stderr.splitlines()}
    assert (outcome.returncode, outcome.stdout[:17]) == (0, "Usage: heterotree")
    assert "cyclopts" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "Bio"}


def test_the_package_is_light_and_every_public_name_loads():
    outcome = python("-c", "import sys, heterotree; print('numpy' in sys.modules)")
    assert (outcome.stdout, outcome.stderr) == ("False\n", "")
    assert all(hasattr(heterotree, name) for name in heterotree.__all__)
    assert not hasattr(heterotree, "frobnicate")


@posix
def test_input_from_a_pipe(tmp_path):
    def convert(text):
        return python("-m", "heterotree", "convert", "/dev/stdin", input=text, cwd=tmp_path)

    assert convert(">a\nACGT\n>b\nACGA\n").returncode == 0
    assert (tmp_path / "stdin.convert/alignment.fasta").read_text() == ">a\nACGT\n>b\nACGA\n"
    assert "input has changed" in convert(">a\nACGT\n>b\nACGG\n").stderr


@posix
def test_a_run_outlives_the_reader_of_its_output(tmp_path, examples):
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-m", "heterotree", "convert", examples / "simulated.fasta"]
    status = subprocess.call(line, stdout=writer, stderr=writer, cwd=tmp_path)
    os.close(writer)
    assert status == 0
    assert (tmp_path / "simulated.convert/result.json").exists()


def test_output_is_utf8_in_any_locale(tmp_path, examples):
    line = ["-m", "heterotree", "convert", examples / "simulated.fasta", "-o", "Écho"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "Files in Écho" in python(*line, cwd=tmp_path, env=environment, encoding="utf-8").stdout


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_stopped_search_resumes_to_the_unbroken_result(
    tmp_path, examples, command, monkeypatch, name
):
    number, out = getattr(signal, name), tmp_path / "simulated.infer"
    # Few sites leave the tree uncertain, so that the result depends on the random numbers.
    options = {"model": "HKY+G4", "keep_sites": "1-80", "runs": 2, "seed": 3}
    line = ["infer", examples / "simulated.fasta"]
    line += [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    saved = []
    with monkeypatch.context() as patch:
        patch.setattr("heterotree.runs.reporter.Reporter.save", lambda *_: saved.append(1))
        unbroken = heterotree.infer(examples / "simulated.fasta", **options)
    for offers in (1, len(saved) // 2, len(saved) // 3):
        stopped = python("-c", STOPPER, int(number), offers, *line, cwd=tmp_path)
        assert stopped.returncode == (130 if name == "SIGINT" else -number)
        assert "Traceback" not in stopped.stderr
        assert not (out / "result.json").exists()
    resumed = command(*line[:-1], "--json", "--threads", 2)
    assert "Resuming" in resumed.err
    assert json.loads(resumed.out) == unbroken.record
