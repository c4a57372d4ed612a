"""The reports of the tree commands, and of those that write an alignment."""

from pathlib import PurePath

import numpy as np

from heterotree.report import utility_methods
from heterotree.report.citations import Citations
from heterotree.report.composition import composition_section
from heterotree.report.layout import lay_out
from heterotree.report.page import Page, Section, count, figure, findable, table
from heterotree.report.plots import histogram
from heterotree.report.subject import Subject
from heterotree.report.trees import Side, side_by_side, tree_section
from heterotree.runs.folder import Record
from heterotree.workflows.text import show

_MADE = {"align": "new", "convert": "converted", "recode": "recoded", "simulate": "simulated"}


def consensus_page(subject: Subject) -> Page:
    record, tree = subject.record, subject.own_tree()
    splits = count(sum(map(bool, tree.labels)), "clade" if tree.rooted else "split")
    line = f"The consensus of {count(record['trees_used'], 'tree')} has {splits}."
    section = tree_section(subject, "the share of the trees that have each split", "1", unit="")
    return Page("Consensus tree", [line], [("Taxa", f"{tree.num_tips:,}")], [section])


def tree_page(subject: Subject) -> Page:
    record, tree = subject.record, subject.own_tree()
    labels, unit, ages = "", "", None
    if record["command"] == "tree date":
        title, lines = "Dated tree", _root_age(record)
        labels, unit = "the ages of the nodes", "units of time"
        # From the lengths, since this tree's nodes need not be numbered as the record's ages are.
        depths = np.array(lay_out(tree).x)
        ages = [f"{age:.3g}" if age < 100 else f"{age:,.0f}" for age in record["root_age"] - depths]
        ages = [age * (tree.num_tips <= node < tree.root) for node, age in enumerate(ages)]
    elif record["command"] == "tree root":
        title, lines = "Rooting", list(utility_methods.root(record, Citations()))
    else:
        title, lines = "Pruning", list(utility_methods.prune(record, Citations()))
    which = "Tree" if len(record["trees"]) == 1 else "First tree"
    section = tree_section(subject, labels, unit=unit, title=which, as_given=True, texts=ages)
    return Page(title, lines, [("Taxa", f"{tree.num_tips:,}")], [section])


def _root_age(record: Record) -> list[str]:
    root = "The root" if len(record["trees"]) == 1 else "The first tree's root"
    if record["relative"]:
        return [f"The ages are relative, with {root.lower()} at {record['root_age']:.6g}."]
    date = f", which is the date {record['root_date']:.6g}" if "root_date" in record else ""
    return [f"{root} is at age {record['root_age']:.6g}{date}.", "Ages are point estimates."]


def drawing_page(subject: Subject) -> Page:
    record = subject.record
    line = f"{record['files'][0]} shows a tree of {count(record['taxa'], 'taxon', 'taxa')}."
    section = Section("Tree", figure(subject.drawing, "tree")) if subject.drawing else None
    return Page("Tree drawing", [line], [], [section])


def compare_page(subject: Subject) -> Page:
    record = subject.record
    pairs, named = record.get("pairs", []), record.get("named_splits") or []
    lines = [
        f"{s['name']} is missing from {s['missing']:,} of {count(s['trees'], 'tree')}."
        for s in named
    ]
    if len(pairs) == 1:
        rf = pairs[0]["rf"]
        lines.insert(0, f"The trees differ by {count(rf, 'split')}." if rf else "The trees agree.")
    elif record["num_pairs"]:
        mean = f"The mean Robinson-Foulds distance is {record['mean_rf']:.4g}"
        lines.insert(0, f"{mean}, over {record['num_pairs']:,} pairs of trees.")
    rows = [
        [_title(pair, "first"), _title(pair, "second"), f"{pair['taxa']:,}", f"{pair['rf']:,}"]
        + [show(pair.get(key), ".4g") for key in ("normalized_rf", "branch_score", "fn_rate")]
        for pair in pairs
    ]
    header = ["First", "Second", "Taxa", "Robinson-Foulds", "Normalised", "Branch score"]
    groups = [
        [findable(s["name"], s["taxa"]), f"{s['trees']:,}", f"{s['missing']:,}"] for s in named
    ]
    sections = [
        _two_trees(subject),
        Section("Pairs", table([*header, "False-negative rate"], rows)) if rows else None,
        Section("Groups", table(["Group", "Trees", "Missing from"], groups)) if groups else None,
    ]
    if record["num_pairs"] >= 10 and (columns := subject.columns("pairs.tsv", 10_000)):
        plot = histogram(np.array(columns["rf"], float), "Robinson-Foulds distance", "")
        sections.insert(0, Section("Distances", figure(plot, "distances")))
    return Page("Comparison of trees", lines[:10], [], sections)


def _title(pair: dict[str, object], which: str) -> str:
    """With its folder, since so many files are called tree.nwk."""
    file = "/".join(PurePath(str(pair[f"{which}_input"])).parts[-2:])
    return f"{file}, tree {pair[f'{which}_tree']}"


def _two_trees(subject: Subject) -> Section | None:
    if len(subject.trees) != 2:
        return None
    pair = subject.record["pairs"][0]
    first, second = subject.trees
    sides = [
        Side(_title(pair, "first"), first, unit=""),
        Side(_title(pair, "second"), second, unit=""),
    ]
    return Section("Trees", side_by_side(subject, *sides, rooted=subject.record["rooted"]))


def alignment_page(subject: Subject) -> Page:
    record, data = subject.record, subject.data
    size = f"{count(data['taxa'], 'taxon', 'taxa')} and {count(data['sites'], 'site')}"
    lines, facts = [f"The {_MADE[record['command']]} alignment has {size}."], subject.facts()
    sections = [composition_section(subject)]
    if record["command"] == "simulate":
        if record["replicates"] > 1:
            lines = [f"Each of {record['replicates']:,} simulated alignments has {size}."]
        lines.append(f"The model is {record['model']}.")
        title = "Tree" if record["replicates"] == 1 or "tree" in record["inputs"] else "First tree"
        sections.append(tree_section(subject, title=title, as_given=True))
    if "gaps" in record:
        facts.append(("Gaps", f"{record['gaps']:.1%}"))
    if pair := record.get("pair"):
        facts += [
            ("Score", show(pair["score"], "g")),
            ("Identity", show(pair["identity"], ".1%")),
        ]
    if recoding := data.get("recoding"):
        rows = [[f"{s} ", b] for s, b in zip(recoding["symbols"], recoding["bins"], strict=True)]
        sections.insert(0, Section("Bins", table(["Symbol", "States"], rows)))
    if ranges := record.get("partitions"):
        sections.append(Section("Genes", table(["Gene", "Sites"], [*map(list, ranges.items())])))
    titles = {"simulate": "Simulation", "recode": "Recoded alignment"}
    return Page(titles.get(record["command"], "Alignment"), lines, facts, sections)
