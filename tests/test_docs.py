"""The manual's examples run as written, and its commands, scripts and links exist.

Fences marked `sh` and `python` are run, in order, in one folder for each page. `console` is for
what a test cannot run, such as a cluster job, and `text` for files and output.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import heterotree
from heterotree.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
SHELL = re.compile(r"[|<>&;$*#]")
CALL = re.compile(r"(?:^|\$ |\| |/)heterotree ([^|>&#]*)")


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", text_of(page))


def lines_of(code):
    return filter(None, re.sub(r"\\\n|(?<=\|)\n", " ", code).splitlines())


def examples_of(page):
    return [fence for fence in FENCE.findall(text_of(page)) if fence[0] in ("sh", "python")]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def run_line(line, command):
    """A plain command runs in this process, which saves it the start-up."""
    if line.startswith("python3 -m venv"):  # .ci/run tests the installation.
        for arguments in CALL.findall(line):
            run_line(f"heterotree {arguments}", command)
    elif line.startswith("heterotree ") and not SHELL.search(line):
        ended = command(*shlex.split(line)[1:])
        assert ended.status == 0, f"{line}\n{ended.err}"
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["bash", "-euo", "pipefail", "-c", line]
        subprocess.run(shell, env=os.environ | {"PATH": path}, check=True)


@each([page for page in PAGES if examples_of(page)])
def test_the_examples_run(page, examples, tmp_path, command):
    beside = page.parent == examples
    shutil.copytree(examples, tmp_path if beside else tmp_path / "examples", dirs_exist_ok=True)
    names = {}
    for language, code in examples_of(page):
        if language == "python":
            exec(code, names)
        else:
            for line in lines_of(code):
                run_line(line, command)
    if beside:  # Its commands have made the alignments anew.
        for made in tmp_path.glob("*.fasta"):
            assert made.read_text() == (examples / made.name).read_text()


@each(PAGES)
def test_what_cannot_be_run_is_well_formed(page):
    for language, code in FENCE.findall(text_of(page)):
        assert language in ("sh", "python", "console", "text"), code
        for line in lines_of(code) if language != "python" else ():
            assert language != "text" or not line.startswith("heterotree "), "this is an example"
            for arguments in CALL.findall(line) if language == "console" else ():
                app.parse_args(shlex.split(arguments), print_error=False, exit_on_error=False)
    scripts = re.findall(r"\b(?:benchmarks|studies|tests)/[\w/]+\.py", text_of(page))
    assert [script for script in scripts if not (ROOT / script).is_file()] == []


@each([page for page in PAGES if page.name != "CHANGELOG.md"])
def test_the_options_in_the_prose_exist(page):
    unknown = []
    for span in re.findall(r"`(?:heterotree )?([^`]+)`", prose(page)):
        chain, apps, rest = app.parse_commands(span.split())
        if chain and apps[-1].default_command and not chain[0].startswith("-"):
            known = {n for each in apps[-1].assemble_argument_collection() for n in each.names}
            options = {word for word in rest if re.fullmatch(r"--?[a-z][\w-]*", word)}
            unknown += [span] * bool(options - known - {"--help"})
    assert unknown == []


def links(page):
    """Each relative link, as its file and its anchor."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_the_links_resolve(page):
    broken = [
        f"{path.relative_to(ROOT)}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {path for path, _ in links(page) if path in PAGES} - set(reached)
    assert set(reached) == set(PAGES)


def test_every_command_and_public_name_is_documented():
    commands, python = (text_of(ROOT / f"docs/{name}.md") for name in ("commands", "python"))
    names = [name for name in app if not name.startswith("-")]
    assert [name for name in names if not re.search(rf"`{name}\b", commands)] == []
    public = set(heterotree.__all__) - set(names) - {"__version__"}
    assert [name for name in public if not re.search(rf"\b{name}\b", python)] == []
