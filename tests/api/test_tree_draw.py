import io
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from tree_examples import ladder

import heterotree
from heterotree.report.colors import BRANCH, RISING, SERIES, TWO_SIDED

TREE = "(((a:1,b:2)95/100:1,c:1)60/99:1,(d:1,'$e^$':3)85/70:2,f:1);"
draw = heterotree.tree.draw


def elements(result, name):
    return list(ElementTree.fromstring(result.svg).iter(f"{{http://www.w3.org/2000/svg}}{name}"))


def names(result):
    """From top to bottom."""
    found = [text for text in elements(result, "text") if text.get("data-taxa")]
    return [text.text for text in sorted(found, key=lambda text: float(text.get("y")))]


def labels(result):
    return {text.text for text in elements(result, "text") if "/" in text.text}


def branch_color(result, name):
    """That of the branch that ends just before a name."""
    (text,) = (text for text in elements(result, "text") if text.get("data-taxa") == name)
    tip = np.array([float(text.get("x")) - 6, float(text.get("y")) - 0.35 * 14])
    for path in elements(result, "path"):
        for part in path.get("d").split("M"):
            if len(numbers := part.split()) == 6 and np.allclose(
                np.array(numbers[4:], float), tip, atol=0.2
            ):
                return path.get("stroke")
    raise AssertionError(f"no branch leads to {name}")


def test_order_and_root():
    assert names(draw(TREE, keep_order=True)) == ["a", "b", "c", "d", "$e^$", "f"]
    assert names(draw(TREE)) == ["f", "d", "$e^$", "c", "a", "b"]
    rerooted = draw(TREE, outgroup="a,b")
    assert names(rerooted)[:3] == ["a", "b", "c"]
    assert [text.text for text in elements(rerooted, "text")].count("95/100") == 1
    assert names(draw(TREE + "(x,y,z);", number=2)) == ["x", "y", "z"]
    assert "first of 2 trees" in draw(TREE + "(x,y,z);").warnings[0]


def test_support_labels():
    assert labels(draw(TREE)) == {"95/100", "60/99", "85/70"}
    assert labels(draw(TREE, min_support="80/95")) == {"95/100"}
    assert labels(draw(TREE, min_support=70)) == {"95/100", "85/70"}
    assert labels(draw(TREE, hide_support=True)) == set()


def test_colours_by_groups_compositions_and_annotations(tmp_path):
    (tmp_path / "clades.tsv").write_text("a\tOne\nb\tOne\nd\tTwo\n")
    grouped = draw(TREE, clades=tmp_path / "clades.tsv")
    assert [branch_color(grouped, name) for name in "abdc"] == [*SERIES[:1], *SERIES[:2], BRANCH]
    assert {"One", "Two"} <= {text.text for text in elements(grouped, "text")}

    noted = "((a[&pi=0.8,rate=2]:1,b:1[&rate=5,host=bat]):1,c[&pi=0.2,host='a cat']:1)[&pi=0.5];"
    for options in ({}, {"outgroup": "a"}):
        by_pi, by_rate = draw(noted, **options), draw(noted, color="rate", **options)
        assert [branch_color(by_pi, name) for name in "ac"] == [TWO_SIDED[-1], TWO_SIDED[0]]
        assert [branch_color(by_rate, name) for name in "ab"] == [RISING[0], RISING[-1]]
    assert "a cat" in {text.text for text in elements(draw(noted, color="host"), "text")}
    assert branch_color(draw(noted, color="none"), "a") == BRANCH

    (tmp_path / "a.fasta").write_text(">a\nAAAT\n>b\nGGCC\n>c\nACGT\n")
    observed = draw(noted, alignment=tmp_path / "a.fasta")
    assert [branch_color(observed, name) for name in "ab"] == [TWO_SIDED[0], TWO_SIDED[-1]]


def test_png_and_pdf_hold_the_same_drawing_as_the_svg():
    from matplotlib.image import imread

    result = draw(TREE, format="png", dpi=192)
    pixels = imread(io.BytesIO(result.image))
    svg = ElementTree.fromstring(result.svg)
    size = [2 * int(svg.get(side)) for side in ("height", "width")]
    assert pixels.shape[:2] == pytest.approx(size, abs=2)
    for part in elements(result, "path")[0].get("d").split("M")[1:]:
        x, y = (round(2 * float(number)) for number in part.split()[-2:])
        assert pixels[y, x, :3].max() < 0.5
    assert (pixels[..., :3] == 1).mean() > 0.9
    pdf = draw(TREE, format="pdf").image
    assert pdf.startswith(b"%PDF")
    assert pdf == draw(TREE, format="pdf").image


def test_the_command_writes_a_folder_a_file_or_standard_output(command):
    Path("a.nwk").write_text(TREE)
    assert command("tree", "draw", "a.nwk").status == 0
    assert {"tree.svg", "report.html"} <= {path.name for path in Path("a.draw").iterdir()}
    assert command("tree", "draw", "a.nwk", "-o", "new/a.svg").status == 0
    assert [path.name for path in Path("new").iterdir()] == ["a.svg"]
    assert Path("new/a.svg").read_text() == command("tree", "draw", TREE).out

    changed = ["tree", "draw", "a.nwk", "--cladogram", "-o", "new/a.svg"]
    assert "replace it with --force" in command(*changed).err
    assert Path("new/a.svg").read_text() == Path("a.draw/tree.svg").read_text()
    assert command(*changed, "--force").status == 0
    assert Path("new/a.svg").read_text() != Path("a.draw/tree.svg").read_text()
    assert "nowhere to put" in command("tree", "draw", TREE, "--format", "png").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "gif"}, "svg, pdf or png"),
        ({"out": "a.jpg"}, "SVG, PDF or PNG"),
        ({"out": "a.png", "format": "pdf"}, "Leave out --format"),
        ({"dpi": 300}, "only to PNG"),
        ({"number": 2}, "has 1"),
        ({"outgroup": "a", "midpoint": True}, "Give one of them"),
        ({"outgroup": "a,d"}, "No branch"),
        ({"min_support": "high"}, "not a threshold"),
        ({"min_support": "1/2/3"}, "has 3 values"),
        ({"color": "rate"}, "no comment"),
        ({"color": "composition"}, "no compositions"),
        ({"font_size": float("nan")}, "from 2 to 100"),
    ],
)
def test_refusals_leave_nothing_behind(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(heterotree.InputError, match=message):
        draw(TREE, **({"out": "folder"} | options))
    assert not list(tmp_path.iterdir())


def test_a_deep_ladder_is_drawn_but_not_as_too_large_a_png():
    tree = ladder(5000)
    assert len(names(draw(tree))) == 5000
    with pytest.raises(heterotree.InputError, match=r"at most 8\d dots per inch"):
        draw(tree, format="png", dpi=300)
