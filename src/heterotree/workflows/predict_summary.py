"""The record of `predict` in words and tables."""

from collections.abc import Iterator, Sequence

from heterotree.data.recoding import USUAL_SCHEME
from heterotree.formats.tables import format_table
from heterotree.runs.folder import Record
from heterotree.statistics.predictive import ACCEPTABLE, band
from heterotree.statistics.site_scores import LOW_ESS
from heterotree.workflows.check import LEVEL
from heterotree.workflows.check_summary import STATISTICS, TAXA_SHOWN, deviants, next_model
from heterotree.workflows.predict import Prediction
from heterotree.workflows.text import aligned, show

SCORE_NAMES = {"loo": "LOO-CV", "waic": "wAIC"}
_ACROSS_SITES, _ACROSS_TAXA = ("div", "conv", "var"), ("max", "mean")
_RICHEST = "CAT-GTR+G4"
_CLEAR = 2  # standard errors by which one score must beat another


def conclusions(record: Record) -> list[str]:
    """What the model of one run misses, why that matters, and what to run next."""
    kind, lines, options = record["data"]["alphabet"], [], []
    recode = f"--recode {USUAL_SCHEME[kind]}" if kind in USUAL_SCHEME else None
    line, missed = _judge(record, _ACROSS_SITES, "sites")
    lines.append(line)
    if missed:
        lines.append(
            "Such a model expects too little convergent change, and can draw long branches "
            "together with high support."
        )
        if record["model"].startswith(_RICHEST.removesuffix("4")):
            lines.append("bayes has no richer model, so treat clades of long branches with care.")
        else:
            options.append(f"bayes with -m {_RICHEST}")
        options += [f"bayes with {recode}"] if kind == "protein" else []
    line, missed = _judge(record, _ACROSS_TAXA, "taxa")
    lines.append(line)
    if missed:
        lines.append("Taxa of similar composition may be grouped though they are not related.")
    deviant = [taxon["name"] for taxon in record["taxa"] if _deviates(taxon)]
    if deviant:
        lines.append(deviants({**record, "verdict": {"taxa": deviant}}))
    if missed:
        options += [f"bayes with {recode}"] if recode else []
        options += ["bayes with --drop-taxa for the taxa of highest z"]
        options += [f"infer with -m {next_model(record)}"]
    if options:
        steps = ", or ".join(dict.fromkeys(options))
        lines.append(f"Next, run heterotree {steps}, and see which clades change.")
    return lines


def _deviates(taxon: Record) -> bool:
    return bool(taxon["p_adjusted"] <= LEVEL and (taxon["z"] or 0) >= ACCEPTABLE)


def _judge(record: Record, names: Sequence[str], among: str) -> tuple[str, bool]:
    """A sentence on the worst of some checks, and whether the model misses heterogeneity."""
    scores = {name: z for name in names if (z := record["checks"][name]["z"]) is not None}
    if not scores:
        return f"The replicates do not vary across {among}, so that fit cannot be judged.", False
    missed = max(scores.values()) >= ACCEPTABLE
    name = max(scores, key=lambda name: scores[name] if missed else abs(scores[name]))
    z = scores[name]
    line = f"Across {among}, the fit of {record['model']} is {band(z)} "
    line += f"({_label(name)}, z = {z:z.1f})"
    if abs(z) >= ACCEPTABLE:
        line += f": {among} differ {'more' if missed else 'less'} in composition than it predicts"
    return line + ".", missed


def preference(comparison: Sequence[Record]) -> str:
    """Which run predicts best, and whether its lead is more than noise."""
    best, *others = comparison
    level = [
        _title(row)
        for row in others
        if -row["loo_difference"] <= _CLEAR * (row["loo_difference_se"] or float("inf"))
    ]
    if level:
        return (
            f"{_title(best)} has the best LOO-CV, but is within {_CLEAR} standard errors of "
            f"{' and '.join(level)}, so the data do not choose among them."
        )
    second = others[0]
    return (
        f"LOO-CV prefers {_title(best)}, by {-second['loo_difference']:.3g} per site (standard "
        f"error {second['loo_difference_se']:.2g}) over {_title(second)}. The best of these "
        "models can still fit badly, so read its checks too."
    )


def overview(record: Record) -> list[str]:
    """What the command prints: each run's tables and conclusions, then the ranking."""
    if "runs" not in record:
        return _run_overview(record)
    lines = []
    for run in record["runs"]:
        lines += [f"Run {run['run']}", "", *_run_overview(run), ""]
    if record["comparison"]:
        lines += aligned(
            ["Run", *(cell for n in SCORE_NAMES.values() for cell in (n, "Difference", "SE"))],
            [
                [_title(row), *(show(row[key], ".4f") for key in list(row)[2:])]
                for row in record["comparison"]
            ],
        )
        lines.append(record["preference"])
    return lines


def _run_overview(record: Record) -> list[str]:
    taxa = record["taxa"]
    lines = aligned(
        ["Taxon", "Shift", "z", "p", "Adjusted p", "Fit"],
        [
            [
                t["name"],
                f"{t['shift']:.1%}",
                show(t["z"], "z.1f"),
                *(f"{t[key]:.2g}" for key in ("p", "p_adjusted")),
                t["fit"] or "NA",
            ]
            for t in taxa[:TAXA_SHOWN]
        ],
    )
    if len(taxa) > TAXA_SHOWN:
        lines.insert(-1, f"and {len(taxa) - TAXA_SHOWN:,} more, with lower z")
    title = f"{record['replicates']:,} replicates of {record['model']}"
    lines += aligned(
        [title, "Observed", "Expected", "z", "p", "Fit"],
        [
            [
                f"{_label(name):8}  {STATISTICS[name]}",
                *(f"{c[key]:.4g}" for key in ("observed", "expected")),
                show(c["z"], "z.1f"),
                f"{c['p']:.2g}",
                c["fit"] or "NA",
            ]
            for name in (*_ACROSS_SITES, *_ACROSS_TAXA)
            for c in [record["checks"][name]]
        ],
    )
    if record["scores"]:
        title = f"Per site, from {record['scored_samples']:,} samples"
        lines += aligned(
            [title, "Score", "SE", "Chain SE", f"ESS < {LOW_ESS}"],
            [
                [
                    SCORE_NAMES[name],
                    *(show(s[key], ".4f") for key in ("score", "se", "chain_se")),
                    f"{s['low_ess']:.1%}",
                ]
                for name, s in record["scores"].items()
            ],
        )
    return [*lines, *record["conclusions"]]


def tables(found: Sequence[Prediction], comparison: Sequence[Record]) -> dict[str, Iterator[str]]:
    """The lines of each TSV file, by its name. A table with no rows is not to be written."""
    checks, taxa, scores, replicates = [], [], [], []
    for prediction in found:
        record = prediction.record
        run = {"run": record["run"]}
        checks += [{**run, "statistic": name, **c} for name, c in record["checks"].items()]
        taxa += [run | {k: t[k] for k in t if k != "frequencies"} for t in record["taxa"]]
        scores += [{**run, "criterion": name, **s} for name, s in record["scores"].items()]
        replicates += [run | row for row in prediction.replicates]
    return {
        "checks.tsv": _table(checks),
        "taxa.tsv": _table(taxa),
        "replicates.tsv": _table(replicates),
        "scores.tsv": _table(scores),
        "sites.tsv": format_table(
            ["run", "site", *(name + part for name in SCORE_NAMES for part in ("", "_ess"))],
            (row for prediction in found for row in _site_rows(prediction)),
        ),
        "comparison.tsv": _table(comparison),
    }


def _table(rows: Sequence[Record]) -> Iterator[str]:
    yield from format_table(list(rows[0]), (list(row.values()) for row in rows))


def _site_rows(found: Prediction) -> Iterator[list[object]]:
    columns = [part.tolist() for s in found.scores.values() for part in (s.sites, s.ess)]
    for site, values in enumerate(zip(*columns, strict=True), 1):
        yield [found.record["run"], site, *values]


def _label(name: str) -> str:
    return f"PPA-{name.upper()}"


def _title(row: Record) -> str:
    return f"{row['run']} ({row['model']})"
