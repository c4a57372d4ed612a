"""The record of `audit` in sentences."""

import re
from collections.abc import Iterable, Mapping, Sequence

from heterotree.data.names import listing
from heterotree.runs.folder import Record
from heterotree.workflows.audit import rule
from heterotree.workflows.audit.conflicts import distinct_conflicts
from heterotree.workflows.audit.labels import INGROUP, MOST_TERMS
from heterotree.workflows.check_summary import foremost
from heterotree.workflows.text import show

_CONFLICTS_TOLD = 4
_MODELS = {
    "homogeneous": "the homogeneous model",
    "nonhomogeneous": "the non-homogeneous model",
    "mixture": "the profile mixture",
    "joint": "the joint model",
}


def reason(clade: Record, record: Record) -> str:
    """Why the clade has its verdict, in a sentence or a few."""
    analyses: list[Record] = record["analyses"]
    if clade["cause"] == "conflict":
        return _conflict(clade, {each["name"]: each for each in analyses})
    if clade["cause"] == "agreement":
        return "Every model of the unrecoded data supports it, and no counted analysis opposes it."
    if clade["cause"] == "missing":
        failed = _names(each for each in analyses if each["status"] == "failed")
        return f"It is well supported, but could not be tested under {failed}, which failed."
    if clade["cause"] == "doubt":
        doubting = [each for each in analyses if each["name"] in clade["doubted_by"]]
        return (
            "Every model of the unrecoded data supports it, but a conflicting clade has "
            f"{_support(doubting, clade['conflict'])}."
        )
    if clade["contradicted"]:
        return "A robust clade contradicts it."
    return _weak(clade, analyses)


def _name(analysis: Record) -> str:
    title = analysis["title"] + " recoding" * (analysis["role"] == "recoded")
    return _MODELS.get(analysis["name"], title)


def _joined(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def _names(analyses: Iterable[Record]) -> str:
    return _joined(map(_name, analyses))


def _fit(analyses: Sequence[Record]) -> str:
    return f"{_names(analyses)} fit{'s' * (len(analyses) == 1)} the data"


def _support(analyses: Iterable[Record], values: Mapping[str, float]) -> str:
    """Analyses that give the same value share it."""
    by_value: dict[int, list[Record]] = {}
    for each in analyses:
        by_value.setdefault(int(values[each["name"]]), []).append(each)
    parts = [f"{value}% under {_names(same)}" for value, same in by_value.items()]
    shared = any(len(same) > 1 for same in by_value.values())
    return ", and ".join(parts) if shared else _joined(parts)


def _weak(clade: Record, analyses: Sequence[Record]) -> str:
    support = clade["support"]
    full = [a for a in analyses if a["counted"] and a["role"] in rule.ALL_STATES]
    if not (full := [each for each in full if support[each["name"]] is not None]):
        return "No model of the unrecoded data has scored it."
    text = f"Its support is {_support(full, support)}. A robust clade needs "
    if any(support[each["name"]] < rule.HOLDS for each in full):
        return f"{text}{rule.HOLDS:g}% under every model of the unrecoded data."
    if strong := [each for each in full if support[each["name"]] >= rule.STRONG]:
        return f"{text}{rule.STRONG:g}% under a model other than {_names(strong)}."
    return f"{text}{rule.STRONG:g}% under at least one."


def _conflict(clade: Record, analyses: Mapping[str, Record]) -> str:
    ours, theirs = ([analyses[name] for name in clade[side]] for side in ("for", "against"))
    support, rival = clade["support"], clade["rival"]
    keenest = max(theirs, key=lambda each: rival["support"][each["name"]] or 0)
    lines = [
        f"Its support is {_support(ours, support)}, but {_support(theirs, support)}.",
        f"Its rival, {rival['label']}, has {_support([keenest], rival['support'])}.",
        *_difference(clade),
        _preference(clade, ours, theirs),
    ]
    if clade["composition"]["shared"]:
        lines.append("The clade groups taxa of like composition, a common cause of false clades.")
    if (series := clade["series"]) and series["trend"] != "level":
        values = ", ".join(f"{value:.0f}%" for value in series["support"])
        lines.append(
            "From amino acids through the random recodings to Dayhoff-6, its support "
            f"{series['trend']}: {values}."
        )
    return " ".join(lines)


def _difference(clade: Record) -> list[str]:
    """The labels of large clades are cut short, and may not show it."""
    rival = clade["rival"]
    if max(len(clade["taxa"]), len(rival["taxa"])) <= MOST_TERMS:
        return []
    shared, theirs, ours = rival["joins"], rival["with"], rival["instead_of"]
    return [f"The rival joins {shared} with {theirs} rather than with {ours}."]


def _preference(clade: Record, ours: Sequence[Record], theirs: Sequence[Record]) -> str:
    def fitting(side: Sequence[Record]) -> list[Record]:
        return [each for each in side if each["name"] in clade["fitting"]]

    preferred = clade["preferred"]
    if not clade["fitting"]:
        if preferred is None:
            return "None of these analyses is known to fit the data, so neither side is preferred."
        return f"None of these analyses fits the data, but the closest favours the {preferred}."
    if preferred is None:
        return f"Neither side is preferred, because {_fit(fitting([*ours, *theirs]))}."
    winners, losers = (ours, theirs) if preferred == "clade" else (theirs, ours)
    text = f"The {preferred} is more credible, because "
    if fitting(losers):  # only recoded ones can fit and still lose
        full = [each for each in fitting(winners) if each["role"] in rule.ALL_STATES]
        return f"{text}{_fit(full)} without the loss of information that recoding brings."
    text += _fit(fitting(winners))
    return f"{text}, unlike {_names(losers)}."


def conclusions(record: Record) -> list[str]:
    """The most important first."""
    counts, total = record["counts"], len(record["clades"])
    robust, sensitive, unresolved = (
        {0: "none is", 1: "1 is"}.get(counts[verdict], f"{counts[verdict]:,} are")
        for verdict in ("robust", "sensitive", "unresolved")
    )
    lines = [
        f"Of {total:,} clade{'s' * (total != 1)} that any analysis found, {robust} robust, "
        f"{sensitive} sensitive to the model and {unresolved} unresolved."
        if total
        else "No analysis found any clade."
    ]
    if failed := [each["title"] for each in record["analyses"] if each["status"] == "failed"]:
        lines.append(f"The verdicts lack the analyses that failed: {listing(failed, 8)}.")
    lines += [
        f"{each['title']} is not counted: {each['message']}"
        for each in record["analyses"]
        if each["status"] == "done" and each["message"]
    ]
    told = distinct_conflicts(record["clades"])
    lines += map(_sensitive, told[:_CONFLICTS_TOLD], [None, *told])
    if left := told[_CONFLICTS_TOLD:]:
        lines.append(f"clades.tsv has {len(left):,} more such conflict{'s' * (len(left) > 1)}.")
    lines += [_adequacy(record), *_richer_mixture(record), *_cautions(record)]
    return [*lines, *map(_recoding, record["recoding"])]


def _cautions(record: Record) -> list[str]:
    """The warnings of the analyses behind the verdicts, less advice on other commands' options."""
    lines, doubters = [], {name for clade in record["clades"] for name in clade["doubted_by"]}
    for each in (a for a in record["analyses"] if a["counted"] or a["name"] in doubters):
        sentences = (s for note in each["notes"] for s in re.split(r"(?<=\.) ", note))
        if findings := [sentence for sentence in sentences if " --" not in f" {sentence}"]:
            lines.append(f"Under {_name(each)}: {' '.join(findings)}")
    return lines


def _richer_mixture(record: Record) -> list[str]:
    pmsf = next((each for each in record["analyses"] if each["name"] == "pmsf"), None)
    if pmsf is None or pmsf["fits_sites"] is not False or "+C60" in pmsf["model"]:
        return []
    return [
        "Sites hold fewer states than even the profile mixture predicts, so long branches may "
        "attract each other in every analysis. Repeat with --mixture C60, and trust the clades "
        "that stay robust."
    ]


def _sensitive(clade: Record, previous: Record | None) -> str:
    name = "ingroup" if clade["label"] == INGROUP else f"clade {clade['label']}"
    text = f"The {name} is sensitive"
    if previous and all(set(clade[side]) == set(previous[side]) for side in ("for", "against")):
        text += " too, with the same analyses on each side."
        return " ".join([text, f"Its rival is {clade['rival']['label']}.", *_difference(clade)])
    return f"{text}. {clade['reason']}"


def _adequacy(record: Record) -> str:
    first, *others = record["analyses"]
    if first["checks"] is None:
        return "The homogeneous model could not be tested."
    text = f"The homogeneous model, {first['model']}, "
    if first["fits_taxa"] and first["fits_sites"]:
        return (
            f"{text}fits the variation in composition among taxa and among sites, so recoding "
            "cannot make a clade sensitive."
        )
    faults = {
        "fits_taxa": f"taxa differ in composition more than it predicts{_extremes(record)}",
        "fits_sites": "sites hold fewer states than it predicts",
    }
    text += f"does not fit: {', and '.join(v for key, v in faults.items() if not first[key])}. "
    fitting = [a for a in others if a["counted"] and a["fits_taxa"] and a["fits_sites"]]
    if not fitting:
        return f"{text}No other analysis fits both among taxa and among sites."
    return f"{text}Of the other analyses, {_fit(fitting)}."


def _extremes(record: Record) -> str:
    named = [taxon["name"] for taxon in foremost(record["check"])] if record["check"] else []
    return f" (most of all {_joined(named)})" if named else ""


def _recoding(entry: Record) -> str:
    taxa, sites = (" to ".join(show(z, "z.1f") for z in entry[key]) for key in ("chi2_z", "div_z"))
    lost = "" if entry["lost"] is None else f"discards {entry['lost']:.0%} of the changes, and "
    return (
        f"{entry['title']} recoding {lost}takes the misfit (a z-score; a model fits if it is "
        f"under {rule.FAILS:g}) from {taxa} among taxa and from {sites} among sites."
    )
