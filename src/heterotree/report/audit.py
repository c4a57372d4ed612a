"""The report of `audit`."""

from dataclasses import replace

from heterotree.data.names import listing
from heterotree.data.splits import clade_bits
from heterotree.report.composition import composition_section, saturation_section
from heterotree.report.markup import Content, Markup, join, tag
from heterotree.report.page import (
    MOST_ROWS,
    Page,
    Section,
    figure,
    findable,
    note,
    scrolled,
    table,
)
from heterotree.report.plots import line_plot
from heterotree.report.subject import Subject
from heterotree.report.tree_figure import Style
from heterotree.report.trees import (
    SUBSTITUTIONS,
    WIDTH,
    Side,
    observed_paint,
    side_by_side,
    tree_block,
    upright,
)
from heterotree.runs.folder import Record
from heterotree.workflows.audit.conflicts import distinct_conflicts
from heterotree.workflows.audit.rule import STRONG
from heterotree.workflows.text import show

_CONFLICTS_DRAWN = 4
_FITS = {True: "passes", False: "fails", None: "not tested"}
_MAJORITY = 50
_VERDICTS = (
    "Robust: well supported under every model of the unrecoded data, and not opposed. Sensitive: "
    "one analysis supports the clade and another a rival; either may be right. Unresolved: the "
    "rest. Recoding counts only if the homogeneous model does not fit. LogDet can join long "
    "branches, so it can only leave a clade unresolved, and only if nothing else fits among taxa."
)


def audit_page(subject: Subject) -> Page:
    record = subject.record
    counts, check = record["counts"], record["check"]
    facts = subject.facts() + [(f"{name.title()} clades", f"{n:,}") for name, n in counts.items()]
    hypotheses = record.get("hypotheses")
    sections = [
        Section("Hypotheses", _grid(record, hypotheses)) if hypotheses else None,
        _conflicts(subject),
        Section("Clades", _grid(record, record["clades"])) if record["clades"] else None,
        _tree(subject),
        Section("Analyses", [_analyses(record), _recoding(record), _series(record)]),
        composition_section(subject, check),
        check and saturation_section(subject, check),
    ]
    return Page("Audit", record["conclusions"], facts, sections, doubtful=counts["sensitive"] > 0)


def _groups(record: Record) -> dict[str, str]:
    return {name: group for group, taxa in (record.get("groups") or {}).items() for name in taxa}


def _tree(subject: Subject) -> Section:
    record = subject.record
    tree, root = upright(subject.own_tree())
    paint, colors = observed_paint(subject, tree)
    bit = {name: 1 << k for k, name in enumerate(sorted(tree.names))}
    clades = {sum(bit[name] for name in clade["taxa"]): clade for clade in record["clades"]}
    bits = clade_bits(tree)
    found = [clades.get(below) or clades.get(below ^ bits[-1]) for below in bits]
    labels = [_label(clade, record["tree_from"]) if clade else "" for clade in found]
    marked = {node for node, clade in enumerate(found) if clade and clade["verdict"] == "sensitive"}
    style = Style(WIDTH, unit=SUBSTITUTIONS, paint=paint, groups=_groups(record), full="robust")
    source = next(a for a in record["analyses"] if a["name"] == record["tree_from"])
    caption = (
        f"From this analysis: {source['title']}. A dot marks a robust clade, and a heavy, ringed "
        "branch a sensitive one. The rest are unresolved. Numbers are this analysis's support. "
        f"{colors}{root}"
    )
    style = replace(style, labels=labels, marked=marked)
    return Section("Tree", tree_block(tree, style, "tree", caption))


def _label(clade: Record, analysis: str) -> str:
    support = clade["support"].get(analysis)
    text = "" if support is None else str(int(support))
    return "robust" if clade["verdict"] == "robust" else text


def _grid(record: Record, clades: list[Record]) -> Content:
    analyses = [a for a in record["analyses"] if a["role"] != "series" and a["status"] == "done"]
    remarks = (a["method"] if a["counted"] else "not counted" for a in analyses)
    heads = [
        tag("th", a["title"], tag("small", remark), class_="cell", title=a["model"])
        for a, remark in zip(analyses, remarks, strict=True)
    ]
    rows = [
        tag(
            "tr",
            tag("td", findable(clade.get("name") or clade["label"], clade["taxa"])),
            tag("td", _verdict(clade), title=clade["reason"]),
            (_cell(clade, analysis["name"]) for analysis in analyses),
            title=listing(clade["taxa"], 30),
        )
        for clade in clades[:MOST_ROWS]
    ]
    head = tag("thead", tag("tr", tag("th", "Clade"), tag("th", "Verdict"), heads))
    meanings = [
        ("strong", "100", f"support of {STRONG:g} or more"),
        ("weak", "70", f"above {_MAJORITY}"),
        ("absent", "20", "lower"),
        ("against", "\N{MULTIPLICATION SIGN} 0", "backs a conflicting clade"),
    ]
    legend = ([tag("span", sample, class_=kind), text] for kind, sample, text in meanings)
    grid = tag("table", head, tag("tbody", rows), class_="grid")
    shown = scrolled(grid, len(rows), len(clades), 24)
    return [shown, tag("p", legend, class_="note legend"), note(_VERDICTS)]


def _verdict(clade: Record) -> Markup:
    verdict = tag("span", clade["verdict"], class_=f"verdict {clade['verdict']}")
    return join(verdict, tag("small", "ruled out") if clade.get("contradicted") else None)


def _cell(clade: Record, analysis: str) -> Markup:
    support = clade["support"].get(analysis)
    conflict = clade.get("conflict", {}).get(analysis)
    text = "" if support is None else f"{int(support)}"
    opposes = clade["verdict"] == "sensitive" and analysis in clade["against"]
    if opposes or (conflict or 0) >= STRONG:
        kind, text = "against", f"\N{MULTIPLICATION SIGN} {text}"
    elif support is None:
        kind = ""
    else:
        kind = "strong" if support >= STRONG else "weak" if support > _MAJORITY else "absent"
    hint = None if conflict is None else f"The best conflicting clade has {int(conflict)}"
    return tag("td", text, class_=f"cell {kind}", title=hint)


def _conflicts(subject: Subject) -> Section | None:
    record = subject.record
    analyses = {a["name"]: a for a in record["analyses"] if a["tree"]}
    conflicts = distinct_conflicts(record["clades"])
    content: list[Content] = []
    for clade in conflicts[:_CONFLICTS_DRAWN]:
        rival = clade["rival"]
        sides = [
            _side(subject, [analyses[name] for name in names if name in analyses], group)
            for names, group in ((clade["for"], clade), (clade["against"], rival))
        ]
        pair = None
        if sides[0] and sides[1]:
            pair = side_by_side(subject, sides[0], sides[1], groups=_groups(record), full="100")
        title = tag("h3", f"Is {clade['label']} a clade?")
        content.append([title, tag("p", clade["reason"]), pair])
    if len(conflicts) > _CONFLICTS_DRAWN:
        content.append(note("The table of clades has the other sensitive ones."))
    return Section("Conflicts", content) if content else None


def _side(subject: Subject, analyses: list[Record], clade: Record) -> Side | None:
    """The first of the analyses whose tree has the clade."""
    taxa = set(clade["taxa"])
    for analysis in analyses:
        tree = subject.own_tree(analysis)
        wanted = sum(1 << k for k, name in enumerate(sorted(tree.names)) if name in taxa)
        if {wanted, wanted ^ (1 << tree.num_tips) - 1} & set(clade_bits(tree)):
            unit = "" if analysis["role"] == "distance" else SUBSTITUTIONS
            return Side(f"{analysis['title']}: {analysis['model']}", tree, taxa, unit)
    return None


def _analyses(record: Record) -> Content:
    def fit(analysis: Record, verdict: str, statistic: str) -> str:
        z = (analysis["checks"] or {}).get(statistic, {}).get("z")
        return _FITS[analysis[verdict]] + ("" if z is None else f" (z = {z:z.1f})")

    listed = [a for a in record["analyses"] if a["role"] != "series" or a["status"] != "done"]
    rows = [
        [
            *(a["title"], a["model"] or "", show(a["log_likelihood"]).replace("NA", "")),
            *(fit(a, "fits_taxa", "chi2"), fit(a, "fits_sites", "div")),
        ]
        for a in listed
        if a["status"] == "done"
    ]
    header = ["Analysis", "Model", "Log-likelihood", "Fit across taxa", "Fit across sites"]
    return [
        table(header, rows),
        note("Likelihoods of differently coded data cannot be compared."),
        [note(f"{a['title']}, {a['status']}: {a['message']}") for a in listed if a["message"]],
    ]


def _recoding(record: Record) -> Content:
    rows = [
        [entry["scheme"], show(entry["lost"], ".0%")]
        + [" → ".join(show(z, "z.1f") for z in entry[key]) for key in ("chi2_z", "div_z")]
        for entry in record.get("recoding") or ()
    ]
    header = ["Scheme", "Parsimony steps lost", "z across taxa", "z across sites"]
    return [tag("h3", "What recoding changes"), table(header, rows)] if rows else None


def _series(record: Record) -> Content:
    clades = [*(record.get("hypotheses") or ()), *record["clades"]]
    traced = [c for c in clades if c.get("series") and c["verdict"] != "robust"][:7]
    if not (record.get("series") and traced):
        return None
    lines = [
        (
            f"{clade.get('name') or clade['label']} ({clade['series']['trend']})",
            [float("nan") if value is None else value for value in clade["series"]["support"]],
        )
        for clade in traced
    ]
    plot = line_plot([step["step"] for step in record["series"]], lines, "Mean support")
    caption = "Along this series, support tends to rise for true clades and to fall for artefacts."
    return [tag("h3", "From amino acids to Dayhoff-6"), figure(plot, "series", caption)]
