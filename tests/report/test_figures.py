"""Figures say what the data say."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_examples import awkward_trees, bipartition, bipartitions, depths, newick, random_tree

import heterotree
from heterotree.models.matrices import PROTEIN_MATRICES
from heterotree.report import trees
from heterotree.report.build import report_html
from heterotree.report.citations import Citations
from heterotree.report.colors import FAINT, SHADES, TWO_SIDED
from heterotree.report.drawing import Dots, Lines, Text
from heterotree.report.markup import tag
from heterotree.report.paint import measure
from heterotree.report.plots import Axis, heat_map
from heterotree.report.subject import Subject
from heterotree.report.tree_figure import Style, draw_tree

NO_RUN = Subject({"options": {}}, None)


def tips(drawing):
    return {mark.text: mark for mark in drawing.marks if isinstance(mark, Text) and mark.taxa}


@settings(max_examples=40)
@given(awkward_trees())
def test_names_stand_at_their_depths_by_the_scale_bar_and_inside_the_figure(tree):
    drawing = draw_tree(tree, Style())
    at = tips(drawing)
    assert len({mark.y for mark in at.values()}) == tree.num_tips
    assert all(0 < m.x < drawing.width and 0 < m.y < drawing.height for m in at.values())
    if max(deep := depths(tree)) > 0:
        bar, title = drawing.marks[-2:]
        (start, _), (end, _) = bar.paths[0]
        measured = [
            (at[name].x - 6 - start) / (end - start) * float(title.text) for name in tree.names
        ]
        assert measured == pytest.approx(deep)


@settings(max_examples=40)
@given(awkward_trees(least=3))
def test_no_branches_cross(tree):
    drawing = draw_tree(tree, Style(cladogram=True))
    lines = [path for mark in drawing.marks if isinstance(mark, Lines) for path in mark.paths]
    elbows = [path for path in lines if len(path) == 3]
    assert len(elbows) == tree.num_nodes - 1
    for (x, top), (_, bottom), _ in elbows:
        for _, (left, y), (right, _) in elbows:
            assert not (left < x < right and min(top, bottom) < y < max(top, bottom))
    assert len({mark.x for mark in tips(drawing).values()}) == 1


@pytest.fixture
def drawn(monkeypatch):
    """The trees and styles that a report draws."""
    calls = []
    monkeypatch.setattr(trees, "draw_tree", lambda *call: calls.append(call) or draw_tree(*call))
    return calls


@pytest.mark.parametrize("size", [4, 5, 12, 60])
def test_side_by_side_marks_exactly_the_differing_branches_and_folds_none_of_them(size, drawn):
    first = random_tree(np.random.default_rng(size), size, sizes=(2, 2, 3) if size > 5 else (2,))
    swaps = (
        replace(
            first, names=(first.names[k], *first.names[1:k], first.names[0], *first.names[k + 1 :])
        )
        for k in range(size - 1, 0, -1)
    )
    second = next(tree for tree in swaps if bipartitions(tree) != bipartitions(first))
    trees.side_by_side(NO_RUN, trees.Side("", first), trees.Side("", second))
    for (tree, style), own, other in zip(drawn, (first, second), (second, first), strict=True):
        assert bipartitions(tree) == bipartitions(own)
        marked = {bipartition(tree, node) for node in style.marked}
        assert marked == bipartitions(own) - bipartitions(other)
        folded = [set(taxa) for _, taxa in style.folded.values()]
        assert bool(folded) == (size == 60)
        assert not any(side <= wedge for split in marked for side in split for wedge in folded)
        listed = [name for mark in tips(draw_tree(tree, style)).values() for name in mark.taxa]
        assert sorted(listed) == sorted(own.names)


def test_an_audits_verdicts_stay_on_their_branches_when_its_tree_is_redrawn(odd_alignment, drawn):
    result = heterotree.audit(odd_alignment, model="HKY", seed=1, threads=1)
    report_html(Subject(result.record, None))
    tree, style = drawn[-1]
    verdicts = {frozenset(clade["taxa"]): clade["verdict"] for clade in result.record["clades"]}
    checked = set()
    for node in range(tree.num_tips, tree.root):
        for side in bipartition(tree, node) & verdicts.keys():
            assert (style.labels[node] == style.full) == (verdicts[side] == "robust")
            assert style.labels[node].isdigit() == (verdicts[side] != "robust")
            assert (node in style.marked) == (verdicts[side] == "sensitive")
            checked.add(verdicts[side])
    assert {"robust", "sensitive"} <= checked


def test_branches_take_the_colours_of_their_taxas_composition(drawn, tmp_path):
    rows = {
        "rich": "GGGCCCGA" * 5,
        "poor": "AATTATAG" * 5,
        "even": "ACGTAC-T" * 5,
        "none": "-" * 40,
    }
    tree = newick("((rich,poor),even,none);")
    heterotree.fit(rows, tree, model="JC", out=tmp_path)
    tree, style = drawn[0]
    colors = dict(zip(tree.names, style.paint.colors, strict=False))
    notes = dict(zip(tree.names, style.paint.notes, strict=True))
    assert (colors["poor"], colors["rich"]) == (TWO_SIDED[0], TWO_SIDED[-1])
    assert notes == {"rich": "88%", "poor": "12%", "even": "43%", "none": ""}


def test_proteins_are_summed_up_by_their_codons_richness():
    states = "ARNDCQEGHILKMFPSTWYV"
    counts = np.array([["GGAFLLL".count(state) for state in states]])
    assert measure(counts, states)[1] == [0.75]


@given(st.floats(-1e9, 1e9), st.floats(0, 1e9))
@settings(max_examples=60)
def test_an_axis_holds_its_values_and_has_ticks(low, span):
    axis = Axis([low, low + span], 0, 100)
    assert axis.low <= low <= low + span <= axis.high
    assert 2 <= len(axis.ticks) <= 8


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"])))
@settings(max_examples=60)
def test_any_text_survives_as_content_and_as_an_attribute(text):
    element = ElementTree.fromstring(tag("text", text, data_taxa=text))
    assert (element.text or "", element.get("data-taxa")) == (text, text)


def test_characters_that_xml_cannot_hold_are_replaced():
    assert ElementTree.fromstring(tag("text", "a\x01\udc80")).text == "a\ufffd\ufffd"


def test_each_part_of_a_model_is_cited_once():
    cite = Citations()
    assert cite.models("LG+C20+PMSF+G4{0.5}", "LG+I") == (
        " (Le and Gascuel 2008; Quang et al. 2008; Wang et al. 2018; Yang 1994)"
    )
    assert cite.models("nCAT60-F81") == " (Lartillot and Philippe 2004; Felsenstein 1981)"
    assert cite.recoding("sr6") == " (Susko and Roger 2007)"
    assert len(cite.references) == 7
    assert [name for name in PROTEIN_MATRICES.values() if not cite.models(name)] == []


def test_each_cell_of_a_heat_map_has_the_shade_of_its_value():
    values = np.array([[0, 1, 2], [3, 0, 1], [1, 1, 0]], float)
    squares = [mark for mark in heat_map("abc", values, "").marks if isinstance(mark, Dots)]
    cells = sorted((y, x, mark.color) for mark in squares for x, y in mark.points)
    low, middle, high = SHADES[::8]
    assert [cell[2] for cell in cells] == [FAINT, low, middle, high, FAINT, low, low, low, FAINT]
    assert 2 * squares[0].radius == pytest.approx(cells[1][1] - cells[0][1], abs=0.5)
