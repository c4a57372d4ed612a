"""The record of `check` in words and tables."""

from collections.abc import Iterator

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.recoding import USUAL_SCHEME
from heterotree.formats.tables import Rows, format_table
from heterotree.models.axes import garp_direction
from heterotree.runs.folder import Record
from heterotree.statistics.symmetry import TESTS
from heterotree.workflows.check import LEVEL, Diagnosis
from heterotree.workflows.text import aligned, show

TAXA_SHOWN = 10
_TAXA_NAMED = 3
STATISTICS = {
    "chi2": "across taxa, Foster's test",
    "mean": "across taxa, mean departure",
    "max": "across taxa, largest departure",
    "div": "across sites, states per site",
    "conv": "across sites, convergence",
    "var": "across sites, variance",
}
_OTHER_AXES = (
    "Try --recode, or more axes of composition if the model has fewer than GTR+NHS for DNA or "
    "+AX3 for proteins, and see which clades change."
)


def conclusions(record: Record) -> list[str]:
    """Which taxa deviate, by how much, and what to run next."""
    verdict, kind, div = record["verdict"], record["data"]["alphabet"], record["checks"]["div"]
    lineages = not record["homogeneous_model"]
    if lineages:
        outcome = "does not account" if verdict["heterogeneous"] else "accounts"
        lines = [
            f"{record['model']} {outcome} for the differences in composition among taxa "
            f"(p = {verdict['p']:.2g})."
        ]
    elif verdict["heterogeneous"]:
        lines = [f"Composition differs among taxa (p = {verdict['p']:.2g}).", deviants(record)]
        if verdict["p"] < 1e-6:
            lines[0] = "Composition differs among taxa (p < 0.000001)."
    else:
        lines = [
            f"There is no evidence that composition differs among taxa (p = {verdict['p']:.2g})."
        ]
    if constrained := div["p"] <= LEVEL and (div["z"] or 0) > 2:
        lines.append(
            f"Sites hold fewer states than {record['model']} predicts ({div['observed']:.2f} "
            f"against {div['expected']:.2f}, z = {div['z']:.1f}), which can draw long branches "
            "together."
        )
    if record["saturation"] is not None:
        lines.append(
            f"Saturation hides about {max(record['saturation'], 0):.0%} of the substitutions "
            "between taxa."
        )
    if lineages:
        return lines + [_OTHER_AXES] * verdict["heterogeneous"]
    ending = "+ASC" * record["model"].endswith("+ASC")
    options = [f"-m {next_model(record)}{ending}"] if verdict["heterogeneous"] else []
    scheme = USUAL_SCHEME.get(kind)
    if scheme and (verdict["heterogeneous"] or (constrained and kind == "protein")):
        options.append(f"--recode {scheme}")
        lines.append(_trade(scheme, record["recodings"][scheme], verdict["heterogeneous"]))
    same = "the same recoded data" if "recoding" in record["data"] else "the same data"
    advice = f"Next, run heterotree infer on {same} with "
    if not options:
        return [*lines, f"{advice}-m {record['model']}."]
    advice += ", then with ".join(options)
    advice += f", and see which clades differ from those under {record['model']}."
    audited = scheme and "recoding" not in record["data"]
    return [*lines, advice + " heterotree audit does all that in one command." * bool(audited)]


def next_model(record: Record) -> str:
    """The +NHS model with the fewest axes that follow the differences among the taxa."""
    kind, states = record["data"]["alphabet"], record["data"]["states"]
    if kind == "dna":
        gc = np.array([float(state in "CG") for state in states])
        return "T92+NHS+G4" if _share_along(gc, record["taxa"]) > 2 / 3 else "GTR+NHS+G4"
    if kind == "protein":
        garp = garp_direction(states)[0]
        return "LG+NHS+G4" if _share_along(garp, record["taxa"]) > 1 / 3 else "LG+NHS+AX2+G4"
    return "GTR+NHS+G4"


def _share_along(scores: Floats, taxa: list[Record]) -> float:
    """The share of the chi-square of taxa by states that lies in the taxa's mean `scores`."""
    present = [taxon for taxon in taxa if taxon["sites"]]
    sites = np.array([taxon["sites"] for taxon in present], float)
    shares = np.array([list(taxon["frequencies"].values()) for taxon in present])
    pooled = sites @ shares / sites.sum()
    apart, centred = shares - pooled, scores - pooled @ scores
    whole = sites @ (apart[:, pooled > 0] ** 2 / pooled[pooled > 0]).sum(1) * (pooled @ centred**2)
    return float(sites @ (apart @ centred) ** 2 / whole) if whole > 1e-12 else 0.0


def foremost(record: Record) -> list[Record]:
    """A few extreme taxa pull the mean away from all the rest, so only large shifts are named."""
    names = set(record["verdict"]["taxa"])
    taxa = [taxon for taxon in record["taxa"] if taxon["name"] in names]
    bar = max((taxon["shift"] for taxon in taxa), default=0) / 2
    return [taxon for taxon in taxa if taxon["shift"] >= bar][:_TAXA_NAMED]


def deviants(record: Record) -> str:
    if not (count := len(record["verdict"]["taxa"])):
        return "No single taxon stands out from the mean; pairs.tsv shows which pairs differ."
    named = []
    for taxon in foremost(record):
        shares = taxon["frequencies"]
        detail = f"more {taxon['most_over']}, less {taxon['most_under']}"
        if record["data"]["alphabet"] == "dna":
            detail += f", G+C {shares['G'] + shares['C']:.1%}"
        named.append(f"{taxon['name']} by {taxon['shift']:.1%} of its sites ({detail})")
    return (
        f"{count} of {len(record['taxa'])} taxa depart{'s' * (count == 1)} from the mean "
        f"composition{', most of all' * (count > len(named))}: {'; '.join(named)}."
    ) + " Extreme taxa can pull the mean from the rest." * (2 * count > len(record["taxa"]))


def _trade(scheme: str, entry: Record, heterogeneous: bool) -> str:
    text = f"Recoding as {scheme} loses {entry['lost'] or 0:.0%} of the parsimony steps"
    if not heterogeneous:
        return text + "."
    found = "still finds a" if entry["chi2"]["p"] <= LEVEL else "then finds no"
    return f"{text}, and Foster's test {found} difference (z = {show(entry['chi2']['z'], '.1f')})."


def overview(record: Record) -> list[str]:
    """The tables that the command prints above its conclusions."""
    taxa, symmetry = record["taxa"], record["symmetry"]
    shown = [
        [t["name"], f"{t['shift']:.1%}", show(t["z"], "z.1f"), f"{t['p_adjusted']:.2g}"]
        for t in taxa[:TAXA_SHOWN]
    ]
    lines = aligned(["Taxon", "Shift", "z", "Adjusted p"], shown)
    if len(taxa) > TAXA_SHOWN:
        lines.insert(-1, f"and {len(taxa) - TAXA_SHOWN:,} more, with smaller shifts")
    lines += aligned(
        [
            f"{record['replicates']} replicates of {record['model']}",
            "Observed",
            "Expected",
            "z",
            "p",
        ],
        [
            [
                f"{name:4}  {STATISTICS[name]}",
                *(f"{c[key]:.4g}" for key in ("observed", "expected")),
                show(c["z"], "z.1f"),
                f"{c['p']:.2g}",
            ]
            for name, c in record["checks"].items()
        ],
    )
    counts = ("tested", "significant", "significant_adjusted")
    lines += aligned(
        ["Symmetry" + " (random pairs)" * (not symmetry["all_pairs"]), "Pairs", "p < 0.05", "Holm"],
        [[test.title(), *(f"{symmetry[test][key]:,}" for key in counts)] for test in TESTS],
    )
    if record["recodings"]:
        lines += aligned(
            ["Recoding", "Steps lost", "Foster's z", "p"],
            [
                [
                    name,
                    show(r["lost"], ".0%"),
                    show(r["chi2"]["z"], "z.1f"),
                    f"{r['chi2']['p']:.2g}",
                ]
                for name, r in record["recodings"].items()
            ],
        )
    return lines


def tables(diagnosis: Diagnosis) -> dict[str, Iterator[str]]:
    """The lines of each TSV file, by its name."""
    record = diagnosis.record
    taxa, test = record["taxa"], list(record["checks"]["chi2"])
    columns = [key for key in taxa[0] if key != "frequencies"]
    return {
        "composition.tsv": format_table(
            [*columns, *taxa[0]["frequencies"]],
            ([*(t[key] for key in columns), *t["frequencies"].values()] for t in taxa),
        ),
        "checks.tsv": format_table(
            ["statistic", *test], ([name, *c.values()] for name, c in record["checks"].items())
        ),
        "pairs.tsv": format_table(
            ["first", "second", "sites", "p_distance", "path_length"]
            + [name + part for name in TESTS for part in ("", "_df", "_p", "_p_adjusted")],
            _pair_rows(diagnosis),
        ),
        "recodings.tsv": format_table(
            ["scheme", "length", "lost", *(f"chi2_{key}" for key in test)],
            (
                [k, r["length"], r["lost"], *r["chi2"].values()]
                for k, r in record["recodings"].items()
            ),
        ),
    }


def _pair_rows(diagnosis: Diagnosis) -> Rows:
    t, names = diagnosis.tests, diagnosis.names
    tests = np.stack([t.statistics, t.df, t.p, t.adjusted], axis=2).reshape(len(t.pairs), -1)
    numbers = np.column_stack([t.distances, diagnosis.paths, tests])
    for (first, second), sites, row in zip(t.pairs.tolist(), t.sites, numbers, strict=True):
        yield [names[first], names[second], sites, *row.tolist()]
