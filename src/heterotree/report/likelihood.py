"""The reports of `infer`, `fit` and `select`."""

import numpy as np

from heterotree.data.names import listing
from heterotree.report.composition import composition_section
from heterotree.report.markup import Content, tag
from heterotree.report.page import (
    MOST_ROWS,
    Page,
    Section,
    count,
    figure,
    note,
    p_value,
    table,
)
from heterotree.report.plots import histogram
from heterotree.report.subject import Subject
from heterotree.report.trees import Side, side_by_side, tree_section
from heterotree.runs.folder import Record
from heterotree.statistics.information import TITLES
from heterotree.statistics.support_kinds import KINDS
from heterotree.workflows.text import show

_PARAMETERS = {"rates": "Rates of the classes", "weights": "Weights of the classes"}
_TESTS = {"au": "AU", "kh": "KH", "sh": "SH", "bp": "BP", "elw": "ELW"}


def likelihood_page(subject: Subject) -> Page:
    record = subject.record
    if "genes" in record:
        return _genes_page(subject)
    searched, model = record["command"] == "infer", record["model"]
    several = len(record.get("trees", ())) > 1
    what = "The best tree found" if searched else "The tree"
    lines = [f"{what} has a log-likelihood of {record['log_likelihood']:,.2f} under {model}."]
    if several:
        rejected = len(record["topology_tests"]["rejected"])
        best = f"Tree {record['best']} of {len(record['trees']):,}"
        best += "".join(f", with {gc} G+C at the root," for gc in _given_gc(subject, record))
        others = f"the AU test rejects {rejected or 'none'} of the others"
        lines.insert(0, f"{best} fits best, and {others}.")
    elif record.get("support"):
        lines = [*support_lines(record), *lines]
    elif searched:
        lines.append("Its branches have not been tested: --support ufboot would do that.")
    lines += _asides(record)
    facts = [*subject.facts(), ("Model", model), ("Tree length", f"{record['tree_length']:.4g}")]
    selection = record.get("selection", {})
    sections = [
        tree_section(subject, *support_labels(record)),
        _topology_section(subject) if several else None,
        Section("Model", [_fitted(record), _parts(record.get("partitions")), _ranking(selection)]),
        _root_section(record),
        composition_section(subject),
    ]
    title = "Maximum-likelihood tree" if searched else "Likelihood of given trees"
    return Page(title, lines, facts, sections)


def support_lines(record: Record) -> list[str]:
    """How many branches are well supported, by the last method."""
    if not (support := record.get("support")):
        return []
    kind, strong = KINDS[support["methods"][-1]], support["strong"][support["methods"][-1]]
    branches = count(support["branches"], "inner branch", "inner branches")
    return [f"{strong:,} of {branches} reach{'es' * (strong == 1)} {kind.strong}% by {kind.title}."]


def support_labels(record: Record) -> tuple[str, str | None]:
    """What the labels of the record's tree are, and the highest that they can be."""
    methods = (record.get("support") or {}).get("methods", [])
    if not methods:
        return "", None
    titles = " / ".join(KINDS[method].title for method in methods)
    return f"{titles}, in percent", "/".join(["100"] * len(methods))


def _asides(record: Record) -> list[str]:
    lines = []
    if (gc := record.get("root_gc")) and gc["interval"]:
        low, high = gc["interval"]
        lines.append(
            f"G+C content at the root is estimated at {gc['estimate']:.1%} "
            f"(95% interval {low:.1%} to {high:.1%})."
        )
    if clock := record.get("clock"):
        lines.append(
            f"A strict clock is {'rejected' if clock['p'] < 0.05 else 'not rejected'} at 5% "
            f"(statistic {clock['statistic']:.2f} on {clock['degrees_of_freedom']} degrees of "
            f"freedom, p-value {p_value(clock['p'])})."
        )
    screen = record.get("selection", record).get("composition_screen") or {}
    if screen.get("p", 1) <= 0.05:
        lines.append(
            f"The composition of {screen['taxon']} departs from the others'. "
            "heterotree audit shows which clades depend on that."
        )
    return lines


def _fitted(record: Record) -> Content:
    rows = [
        ["Log-likelihood", show(record["log_likelihood"], ",.4f")],
        ["Free parameters", str(record["free_parameters"])],
        ["AIC, AICc, BIC", ";  ".join(show(record[key]) for key in ("aic", "aicc", "bic"))],
    ]
    for name, value in {} if "partitions" in record else record["parameters"].items():
        if text := _values(value):
            rows.append([_PARAMETERS.get(name, name.replace("_", " ").capitalize()), text])
    return table(["Model", record["model"]], rows)


def _values(value: object) -> str:
    """A number or a short run of them. Tables of hundreds are left to result.json."""
    if isinstance(value, int | float):
        return f"{value:.4g}"
    if isinstance(value, dict | list) and 0 < len(value) <= 20:
        named = value.items() if isinstance(value, dict) else (("", each) for each in value)
        items = [f"{k}\N{NO-BREAK SPACE}{v:.4g}".strip() for k, v in named if isinstance(v, float)]
        return ";  ".join(items)
    return ""


def _parts(parts: list[Record] | None) -> Content:
    if not parts:
        return None
    rows = [
        [p["name"], p["model"], f"{p['sites']:,}", f"{p['rate']:.3f}", show(p["log_likelihood"])]
        for p in parts
    ]
    return [tag("h3", "Parts"), table(["Part", "Model", "Sites", "Rate", "Log-likelihood"], rows)]


def _ranking(selection: Record, heading: bool = True) -> Content:
    if not selection.get("models"):
        return None
    key, models = selection["criterion"], selection["models"]
    best, name = models[0][key], TITLES[key]
    rows = [
        [
            row["model"],
            show(row["log_likelihood"]),
            str(row["free_parameters"]),
            show(row[key]),
            show(None if row[key] is None else row[key] - best),
            show(row[f"{key}_weight"], ".3f"),
        ]
        for row in models
    ]
    header = ["Model", "Log-likelihood", "Parameters", name, f"Δ{name}", "Weight"]
    skipped = [
        note(f"Not fitted ({group['reason']}): {listing(group['models'], 6)}.")
        for group in selection.get("skipped", ())
    ]
    title = tag("h3", "Models compared") if heading else None
    return [title, table(header, rows, best=True), skipped]


def _test_cells(entry: Record) -> list[str]:
    tests = entry.get("tests")
    return [show(tests[key], ".3f") for key in _TESTS] if tests else []


def _given_gc(subject: Subject, entry: Record) -> list[str]:
    """The root's G+C content, where that is what tells the trees apart."""
    return [f"{entry['root_gc']['estimate']:.1%}"] if subject.options.get("root_gc_values") else []


def _topology_section(subject: Subject) -> Section:
    entries = sorted(subject.record["trees"], key=lambda entry: -entry["log_likelihood"])
    best, rejected = entries[0], set(subject.record["topology_tests"]["rejected"])
    rows = [
        [
            str(entry["number"]),
            *_given_gc(subject, entry),
            show(entry["log_likelihood"]),
            show(best["log_likelihood"] - entry["log_likelihood"]),
            *_test_cells(entry),
            "rejected" if entry["number"] in rejected else "kept",
        ]
        for entry in entries[:MOST_ROWS]
    ]
    header = ["Tree", "Log-likelihood", "Below best", *_TESTS.values(), "By AU at 5%"]
    header[1:1] = ["Root G+C"] * len(_given_gc(subject, best))
    content: list[Content] = [table(header, rows, total=len(entries), best=True)]
    sides = [
        Side(f"Tree {entry['number']} ({rank})", subject.own_tree(entry))
        for entry, rank in zip(entries, ("the best", "the next best"), strict=False)
    ]
    rooted = "model_tree" in best
    return Section("Tests of trees", [content, side_by_side(subject, *sides, rooted=rooted)])


def _root_section(record: Record) -> Section | None:
    if not (rootings := record.get("rootings")):
        return None
    rows = [
        [r["branch"], show(r["log_likelihood"]), f"{r['support']:.0%}", *_test_cells(r)]
        for r in rootings
    ]
    tests = list(_TESTS.values()) if rootings[0].get("tests") else []
    header = ["On the branch to", "Log-likelihood", "Support", *tests]
    where = note("Inner nodes are named as in model.nwk, and rootings.tsv lists their taxa.")
    return Section("Root", [table(header, rows, best=True), where])


def select_page(subject: Subject) -> Page:
    record = subject.record
    key, models = record["criterion"], record["models"]
    best, name = models[0], TITLES[key]
    lines = [f"{best['model']} is the best of {count(len(models), 'model')} by {name}."]
    if len(models) > 1 and models[1][key] is not None:
        gap = models[1][key] - best[key]
        lines.append(f"The next best, {models[1]['model']}, is {gap:,.1f} units behind.")
    if record.get("model", best["model"]) != best["model"] and "parts" not in record:
        lines.append(f"To search for a tree, use {record['model']}.")
    tests = [
        [t["null"], t["alternative"], show(t["statistic"]), f"{t['df']:g}", p_value(t["p"])]
        for t in record.get("tests", ())
    ]
    header = ["Simpler model", "Richer model", "Statistic", "df", "p"]
    sections = [
        Section("Models", [_ranking(record, heading=False), _parts(record.get("parts"))]),
        Section("Likelihood-ratio tests", table(header, tests)) if tests else None,
        tree_section(subject, title="Tree used"),
        composition_section(subject),
    ]
    return Page("Model selection", [*lines, *_asides(record)], subject.facts(), sections)


def _genes_page(subject: Subject) -> Page:
    genes = subject.record["genes"]
    done = [gene for gene in genes if not gene["error"]]
    failed = [[gene["name"], gene["error"]] for gene in genes if gene["error"]]
    rows = [
        [
            *(gene["name"], f"{gene['taxa']:,}", f"{gene['sites']:,}", gene["model"]),
            *(show(gene["log_likelihood"]), show(gene["tree_length"], ".3f")),
        ]
        for gene in done
    ]
    header = ["Gene", "Taxa", "Sites", "Model", "Log-likelihood", "Tree length"]
    sections = [
        Section("Failures", table(["Gene", "Cause"], failed)) if failed else None,
        Section("Genes", table(header, rows)) if rows else None,
    ]
    if len(done) >= 10:
        lengths = np.array([gene["tree_length"] for gene in done])
        plot = histogram(lengths, "Substitutions per site", "")
        caption = "A gene far from the rest may be misaligned, or hold a paralogue."
        sections.append(Section("Tree lengths", figure(plot, "tree-lengths", caption)))
    lines = [f"Trees were found for {len(done):,} of {count(len(genes), 'gene')}."]
    return Page("Gene trees", lines, [], sections, doubtful=bool(failed))
