"""Input past the stated limits is refused by the real command, in little time and memory."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import pytest
from alignment_examples import BODY, FASTA, nexus

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")

MEGABYTE = 1 << 20
BILLION = 10**9


def bomb(module, start, unit, megabytes=10_000):
    """Each of these formats lets compressed pieces follow one another."""
    size = min(megabytes, 8)
    piece = module.compress(unit * (size * MEGABYTE // len(unit)))
    return module.compress(start) + piece * (megabytes // size)


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.fasta", ">a\n" + "A" * (20 * MEGABYTE))
    return buffer.getvalue()


CASES = {
    "phylip taxa": ("convert in", f"{BILLION} 16\n{BODY}", "says 1,000,000,000 taxa"),
    "phylip sites": ("convert in", f"3 {BILLION}\n{BODY}", "says 1,000,000,000 sites"),
    "nexus": ("convert in", nexus(BODY, taxa=BILLION, sites=BILLION), "nchar says 1,000,000,000"),
    "nexus words": ("convert in", nexus("a " * 400_000), "far more than"),
    "nexus format": ("convert in", "begin data; format " + "a " * 60_000, "FORMAT runs on"),
    "exclusion": ("convert in", f"{nexus(BODY)}exclude 1-999999999999;", "does not fit"),
    "matrix": ("distance in", f"{BILLION}\na 0\n", "from 2 to 50,000"),
    "matrix for memory": ("distance in", "50000\na\nb 1\n", "50,000 taxa needs about 20,000 MB"),
    "site range": (f"convert a.fa --keep-sites 1-{10**12}", "", "--keep-sites"),
    "partition": ("fit a.fa -t a.nwk -m JC -p in", "DNA, a = 1-999999999999", "does not fit"),
    "components": (f"bayes a.fa -m nCAT{BILLION}-F81", "", "nCAT needs 1 to 5,000"),
    "rate classes": (f"infer a.fa -m GTR+G{BILLION}", "", f"Model 'GTR+G{BILLION}'"),
    "parentheses": ("tree consensus in", lambda: bomb(gzip, b"", b"(", 96), "2,000,000 nodes"),
    "comments": ("tree consensus in", lambda: bomb(gzip, b"", b"[", 96), "nested over 1,000"),
    "semicolons": ("convert in", lambda: bomb(gzip, b"#NEXUS ", b";", 96), "no MATRIX"),
    "statements": ("convert in", lambda: bomb(gzip, b"#NEXUS ", b"a;", 8), "next to nothing"),
    "records": ("convert in", lambda: bomb(gzip, b"", b">a\n", 96), "2,000,000 sequences"),
    "lines": ("convert in", lambda: bomb(gzip, b"2 4", b"\n", 96), "lines needs about"),
    "gzip": ("convert in", lambda: bomb(gzip, b">a\n", b"A"), "characters needs about"),
    "bzip2": ("tree consensus in", lambda: bomb(bz2, b"(", b"a"), "characters needs about"),
    "xz": ("convert a.fa --keep-taxa in", lambda: bomb(lzma, b"", b"a"), "100,000,000 characters"),
    "zip": ("convert in", zipped, "must be unpacked"),
    "endless row": ("distance in", lambda: bomb(gzip, b"2\n", b"0 "), "10,000,000 characters"),
    "endless gap": ("distance in", lambda: bomb(gzip, b"2\n", b"\n"), "100,000 empty lines"),
}


@pytest.mark.parametrize("case", CASES)
def test_refused_under_a_cap_of_2_gb(case, tmp_path, monkeypatch):
    line, content, words = CASES[case]
    (tmp_path / "in").write_bytes(content() if callable(content) else content.encode())
    (tmp_path / "a.fa").write_text(FASTA)
    (tmp_path / "a.nwk").write_text("(Heron,Kingfisher,Wren_2);")
    monkeypatch.delenv("HETEROTREE_MEGABYTES", raising=False)
    # The limit on CPU time stops a run that would go on and on. Each needs a few seconds at most.
    capped = f'ulimit -v 2000000 -t 60; exec "$0" -m heterotree {line}'
    run = subprocess.run(
        ["bash", "-c", capped, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 2, run.stderr
    assert words in run.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in", "a.fa", "a.nwk"}
