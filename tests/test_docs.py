"""The examples in the manual run as written."""

import re
import shlex
import shutil

import pytest


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)


def command_lines(path):
    lines = "".join(blocks(path, "sh")).replace("\\\n", " ").splitlines()
    found = (re.search(r"(?:^|/)heterotree (.*)", line) for line in lines)
    return [shlex.split(match[1]) for match in found if match]


PAGES = ["commands", "python", "nonhomogeneous", "check", "recoding", "simulation"]
PAGES += ["bayes", "diagnose", "predict", "mixtures"]
PAGES += ["select", "partitions", "support", "topology", "dating"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_a_page(page, examples, tmp_path, command):
    shutil.copytree(examples, tmp_path / "examples")
    lines, programs = (
        command_lines(examples.parent / page),
        blocks(examples.parent / page, "python"),
    )
    assert lines or programs
    for line in lines:
        assert command(*line).status == 0
    for program in programs:
        exec(program, {})


def test_the_example_is_what_its_stated_command_makes(examples, tmp_path, command):
    shutil.copy(examples / "simulated.nwk", tmp_path)
    assert command(*command_lines(examples / "README.md")[0]).status == 0
    made = (tmp_path / "simulated.simulate/alignment.fasta").read_text()
    assert made == (examples / "simulated.fasta").read_text()
