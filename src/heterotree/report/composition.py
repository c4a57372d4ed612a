"""Composition and saturation: the report of `check`, and the sections that others borrow."""

import numpy as np

from heterotree.report.markup import Content, tag
from heterotree.report.page import (
    MOST_ROWS,
    Page,
    Section,
    figure,
    findable,
    gallery,
    note,
    p_value,
    table,
)
from heterotree.report.plots import dot_plot, histogram, saturation_plot
from heterotree.report.subject import Subject
from heterotree.report.trees import tree_section
from heterotree.runs.folder import Record
from heterotree.workflows.text import show

_TAXA_PLOTTED = 40
_PAIRS_PLOTTED = 3000
_NO_ESTIMATE = "The simulations ran on this tree. Use infer for an estimate of the phylogeny. "


def check_page(subject: Subject) -> Page:
    record = subject.record
    facts = [*subject.facts(), ("Model tested", record["model"])]
    facts.append(("Replicates", f"{record['replicates']:,}"))
    sections = [
        composition_section(subject, record),
        Section("Tests", [checks_table(record["checks"]), _symmetry(record), _recodings(record)]),
        saturation_section(subject, record),
        tree_section(subject, title="Tree used", remark=_NO_ESTIMATE),
    ]
    doubtful = record["verdict"]["heterogeneous"]
    return Page("Composition and saturation", record["conclusions"], facts, sections, doubtful)


def composition_section(subject: Subject, check: Record | None = None) -> Section | None:
    """Each taxon's composition and, given the record of a `check`, its test."""
    if subject.composition is None:
        return None
    scale, values = subject.composition
    names = sorted(values, key=lambda name: -values[name])
    deviant = check["verdict"]["taxa"] if check and "verdict" in check else []
    mean, figures = float(np.mean(list(values.values()))), []
    caption = "The dashed line is the mean."
    if check and deviant:
        caption += f" Taxa in bold are further from the mean than {check['model']} explains."
        if 2 * len(deviant) > len(names):
            caption += " A few extreme taxa can pull the mean from all the rest: read the shifts."
    if len(names) > _TAXA_PLOTTED:
        plot = histogram(100 * np.array(list(values.values())), f"{scale.title}, %", "")
        figures.append(figure(plot, "composition-of-all", f"All {len(names):,} taxa."))
        names = [*names[:10], *names[-10:]]
        caption = f"The ten highest and the ten lowest. {caption}"
    shown = [values[name] for name in names]
    plot = dot_plot(
        names,
        shown,
        scale.colors(shown),
        scale.title,
        guides=[mean],
        span=[scale.low, scale.high],
        bold=deviant,
        taxa=True,
        style="%",
    )
    plots = figure(plot, "composition", caption)
    if check is None:
        return Section("Composition", gallery(plots, figures))
    return Section("Composition", gallery(tag("div", plots, figures), taxa_table(check["taxa"])))


def taxa_table(taxa: list[Record]) -> Content:
    rows = [
        [
            findable(taxon["name"], [taxon["name"]]),
            f"{taxon['shift']:.1%}",
            taxon["most_over"] or "",
            taxon["most_under"] or "",
            show(taxon["z"], "z.1f"),
            p_value(taxon["p_adjusted"]),
        ]
        for taxon in taxa[:MOST_ROWS]
    ]
    return tag(
        "div",
        table(["Taxon", "Shift", "More", "Less", "z", "Adjusted p"], rows, total=len(taxa)),
        note("The shift is the share of sites that would have to change to reach the mean."),
    )


def statistic_titles() -> dict[str, str]:
    from heterotree.workflows.check_summary import STATISTICS  # loads the likelihood code

    return {
        name: title.capitalize().replace("foster", "Foster") for name, title in STATISTICS.items()
    }


def checks_table(checks: Record) -> Content:
    titles, judged = statistic_titles(), all("fit" in check for check in checks.values())
    rows = [
        [
            f"{titles.get(name, name)} ({name})",
            *(show(check[key], "#.4g") for key in ("observed", "expected")),
            show(check["z"], "z.1f"),
            p_value(check["p"]),
            *([check["fit"] or "NA"] if judged else []),
        ]
        for name, check in checks.items()
    ]
    return table(["Statistic", "Observed", "Expected", "z", "p", *["Fit"] * judged], rows)


def _symmetry(check: Record) -> Content:
    keys = ("tested", "significant", "significant_adjusted")
    rows = [
        [name.title(), *(f"{found[key]:,}" for key in keys)]
        for name, found in check["symmetry"].items()
        if isinstance(found, dict)
    ]
    header = ["Test", "Pairs", "p < 0.05", "After Holm's correction"]
    apart = None
    if not check["homogeneous_model"]:
        apart = note("These tests use no model, so they are no part of the verdict on this one.")
    return [tag("h3", "Symmetry of pairs of taxa"), table(header, rows), apart]


def _recodings(check: Record) -> Content:
    rows = [
        [name, show(r["lost"], ".0%"), show(r["chi2"]["z"], "z.1f"), p_value(r["chi2"]["p"])]
        for name, r in check["recodings"].items()
    ]
    header = ["Scheme", "Parsimony steps lost", "Foster's z", "p"]
    return [tag("h3", "After recoding"), table(header, rows)] if rows else None


def saturation_section(subject: Subject, check: Record) -> Section | None:
    columns = subject.columns("pairs.tsv", _PAIRS_PLOTTED)
    if not columns or check["saturation"] is None:
        return None
    pairs = zip(columns["path_length"], columns["p_distance"], strict=True)
    known = np.array([pair for pair in pairs if "NA" not in pair], float).reshape(-1, 2)
    some = f" ({len(known):,} are shown)" * (len(known) < check["symmetry"]["pairs"])
    caption = (
        f"Each point is a pair of taxa{some}. Without multiple changes at a site, they would lie "
        f"on the dashed line. The solid line has a slope of {1 - check['saturation']:.2f}, so "
        f"about {max(check['saturation'], 0):.0%} of the substitutions are hidden."
    )
    plot = saturation_plot(known[:, 0], known[:, 1], 1 - check["saturation"])
    return Section("Saturation", figure(plot, "saturation", caption))
