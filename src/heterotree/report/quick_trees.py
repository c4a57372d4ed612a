"""The reports of `distance` and `parsimony`."""

import numpy as np

from heterotree.report.composition import composition_section
from heterotree.report.layout import lay_out
from heterotree.report.likelihood import support_labels, support_lines
from heterotree.report.methods import BUILDERS
from heterotree.report.page import Page, Section, count, figure, table
from heterotree.report.plots import heat_map
from heterotree.report.subject import Subject
from heterotree.report.tree_figure import Style
from heterotree.report.trees import WIDTH, tree_block, tree_section, upright
from heterotree.workflows.text import show

_CELLS_ACROSS = 90
_INDICES = {"consistency_index": "Consistency index", "retention_index": "Retention index"}


def distance_page(subject: Subject) -> Page:
    record, method = subject.record, subject.record["method"]
    what = f"{method} distances" if method else "given distances"
    taxa = count(len(record["names"]), "taxon", "taxa")
    line = f"There are {what} between {taxa}."
    if builder := record.get("builder"):
        line = f"The tree of {taxa} was built by {BUILDERS[builder]} from {what}."
    facts = subject.facts()
    facts += [
        (f"{k.title()} distance", f"{record[f'{k}_distance']:.4g}") for k in ("mean", "largest")
    ]
    sections = [
        tree_section(subject, *support_labels(record), unit="") if builder else None,
        _matrix(subject),
        composition_section(subject),
    ]
    return Page("Distances", [*support_lines(record), line], facts, sections)


def _matrix(subject: Subject) -> Section | None:
    record = subject.record
    if not record.get("distances"):
        return None
    names, caption = sorted(record["names"]), ""
    if record.get("tree"):
        tree = upright(subject.own_tree())[0]
        names, caption = (
            [tree.names[tip] for tip in lay_out(tree).rows],
            "In the order of the tree.",
        )
    if (step := -(-len(names) // _CELLS_ACROSS)) > 1:
        names, caption = names[::step], f"One taxon in {step}. {caption}"
    row = {name: k for k, name in enumerate(record["names"])}
    order = [row[name] for name in names]
    values = np.array([record["distances"][k] for k in order], float)[:, order]
    return Section("Matrix", figure(heat_map(names, values, "Distance"), "distances", caption))


def parsimony_page(subject: Subject) -> Page:
    record, search = subject.record, subject.record.get("search")
    steps = show(record["length"], ",.10g")
    sections = [tree_section(subject, *support_labels(record), unit="steps")]
    if search is None:
        tied = sum(row["length"] == record["length"] for row in record["trees"]) > 1
        which = f"{'one of ' * tied}the shortest"
        best = f"Tree {record['best']} of {len(record['trees']):,} is {which}, with"
        lines = [f"{best if len(record['trees']) > 1 else 'The tree has'} {steps} steps."]
        rows = [
            [str(row["number"]), show(row["length"], ",.10g")]
            + [show(row[key], ".4f") for key in _INDICES]
            for row in sorted(record["trees"], key=lambda row: row["length"])
        ]
        header = ["Tree", "Steps", *_INDICES.values()]
        sections.append(Section("Lengths", table(header, rows, best=True)))
    else:
        which = "possible tree" if search["exact"] else "tree found"
        lines = [f"The shortest {which} has {steps} steps."]
        if search["trees"] > 1:
            least = "At least " * search["more_trees"]
            lines.append(f"{least}{search['trees']:,} trees are that short. One of them is drawn.")
            strict = subject.tree(record["consensus"]["strict"], record["rooted"])
            style = Style(WIDTH, cladogram=True, labels=[""] * strict.num_nodes)
            caption = "The branches that all those trees have."
            sections.append(Section("Consensus", tree_block(strict, style, "consensus", caption)))
    facts = subject.facts() + [(title, show(record[k], ".3f")) for k, title in _INDICES.items()]
    lines += support_lines(record)
    return Page("Parsimony", lines, facts, [*sections, composition_section(subject)])
