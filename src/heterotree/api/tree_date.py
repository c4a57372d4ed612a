"""`tree date`: the ages of a tree's nodes under a relaxed clock."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from heterotree.api.calibrations import (
    Calibrated,
    CalibrationSource,
    Time,
    calibrate,
    load_calibrations,
    node_names,
    typed_calibration,
)
from heterotree.api.inputs import FilePath, TreeSource, check_count, check_number
from heterotree.api.run import Run
from heterotree.api.tree_result import TreeResult
from heterotree.api.tree_sample import Entry, load_entries
from heterotree.data.arrays import Floats
from heterotree.data.names import listing
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, prune
from heterotree.errors import InputError
from heterotree.formats.calibrations import ROOT, Calibrations, KnownNames
from heterotree.formats.files import naming
from heterotree.formats.newick import format_newick
from heterotree.formats.tables import format_table, join_taxa
from heterotree.formats.trees import parse_trees
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor, State
from heterotree.statistics.ages import common_ancestor, durations

MAX_SITES = 10**10
MAX_CHANGES = 1e11  # on one branch; beyond it rounding would hide the penalty

_DEFAULT_SITES = 1000
_SIGNIFICANT = 1.92  # half the 95% point of chi-square with one degree of freedom
_SENSITIVE = 0.05
_DETAILS = ("youngest", "oldest", "time", "length", "rate", "calibration", "at_bound")


@dataclass(frozen=True, eq=False)
class DateResult(TreeResult):
    """Trees with lengths in time. `record["datings"]` describes each; the rest here, the first."""

    @property
    def root_age(self) -> float:
        return float(self.record["root_age"])

    @property
    def smoothing(self) -> float:
        return float(self.record["smoothing"])

    @property
    def ages(self) -> Floats:
        """By node of `tree`."""
        return np.array(self.record["datings"][0]["ages"])

    @property
    def rates(self) -> Floats:
        """Substitutions per site and unit of time above each node of `tree`; NaN at the root."""
        return np.append(self.record["datings"][0]["rates"], np.nan)

    def age(self, *taxa: str) -> float:
        """The age of a tip, or of the common ancestor of several."""
        tips = [self.tree.names.index(name) for name in taxa]
        return float(self.ages[common_ancestor(self.tree.parent.tolist(), tips)])


def date(
    trees: TreeSource,
    *,
    calibrations: CalibrationSource | None = None,
    dates: CalibrationSource | None = None,
    root_age: Time | None = None,
    sites: int | None = None,
    smoothing: float | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> DateResult:
    """Date rooted trees by penalised likelihood (Sanderson 2002), on the logarithms of the rates.

    Lengths are substitutions per site of an alignment of `sites` sites. `calibrations` gives ages
    before the present, and `dates` times that count forward. Each is a file or a mapping such as
    `{("A", "B"): (60, 70), "root": "<120", "C": 0.05}`, where several taxa stand for their common
    ancestor. With no calibration the root's age is 1. A high `smoothing` tends to a strict clock;
    by default cross-validation chooses it. The ages are point estimates.
    """
    check_count("--sites", sites, MAX_SITES)
    check_number("--smoothing", smoothing, 1e-3, 1e9)
    if dates is not None and (calibrations is not None or root_age is not None):
        raise InputError(
            "--dates counts time forward, and --calibrations and --root-age count it back. Give "
            "every time one way: either file can hold tips, ancestors and the root."
        )
    (entries,), inputs = load_entries([trees])
    known = KnownNames({name for entry in entries for name in node_names(entry.tree)})
    given, forward = Calibrations([]), dates is not None
    if (source := dates if forward else calibrations) is not None:
        role = "dates" if forward else "calibrations"
        given, inputs[role] = load_calibrations(source, known, forward)
    limits = list(given.entries)
    if root_age is not None:
        limits.append(typed_calibration((ROOT,), root_age, "--root-age", known, False))
    options: Record = {"sites": sites, "smoothing": smoothing}
    options |= {"root_age": None if root_age is None else str(root_age)}
    run = Run("tree date", inputs, options, out=out, seed=0, force=force, quiet=quiet)
    if run.finished:
        return _result(run.finished, run)
    monitor = run.monitor
    sites = _sites(sites, given.settings, monitor)
    jobs = [
        calibrate(_usable(e, sites, monitor), limits, forward, e.title, monitor) for e in entries
    ]
    with run.working(["tree.nwk", "ages.tsv"]):
        lines, datings = [], []
        for job, entry in zip(jobs, entries, strict=True):
            done = monitor.restore(key := f"tree/{entry.number}")
            monitor.save(key, done := done or _date(job, entry, sites, smoothing, monitor))
            for warning in done["warnings"]:
                monitor.warn(warning)
            lines.append(done["tree"])
            datings.append(done["dating"])
            if len(entries) > 1:
                monitor.progress("Dating trees", entry.number, len(entries))
        run.write("tree.nwk", (f"{line}\n" for line in lines))
        header = ["tree", "node", "parent", "taxa", "label", "age", *["date"] * forward, *_DETAILS]
        run.write("ages.tsv", format_table(header, _rows(jobs, datings)))
        first = {key: value for key, value in datings[0].items() if key not in ("ages", "rates")}
        record = {"tree": lines[0], "rooted": True, "trees": lines, "sites": sites}
        return _result(run.finish(record | first | {"datings": datings}), run)


def _result(record: Record, run: Run) -> DateResult:
    trees = tuple(canonical(parse_trees(line)[0]) for line in record["trees"])
    return DateResult(record, run.path, trees)


def _sites(sites: int | None, settings: dict[str, str], monitor: Monitor) -> int:
    if sites is None and "numsites" in settings:
        text = settings["numsites"]
        if not (text.isdecimal() and len(text) < 11 and int(text)):
            raise InputError(f"numsites is '{text}', but must be a whole number. Or give --sites.")
        sites = int(text)
    if others := [key for key in settings if key != "numsites"]:
        monitor.warn(f"Only treePL's mrca, min, max and numsites are used, not {listing(others)}.")
    if sites is None:
        monitor.warn(
            f"The lengths are taken to come from {_DEFAULT_SITES:,} sites. Give the alignment's "
            "length with --sites: it says how far they can be trusted."
        )
    return sites or _DEFAULT_SITES


def _usable(entry: Entry, sites: int, monitor: Monitor) -> Tree:
    """The tree in one numbering, with no node of one child and no negative length."""
    if not entry.tree.rooted or entry.tree.num_tips < 2:
        raise InputError(
            f"Dating needs a rooted tree of two taxa or more, and {entry.title} is not one. Root "
            "it with `heterotree tree root`, or put [&R] before it if its top node is the root."
        )
    tree = canonical(prune(entry.tree, entry.tree.names))
    lengths = tree.lengths[:-1]
    if missing := int(np.isnan(lengths).sum()):
        raise InputError(
            f"Dating needs every branch length, and {entry.title} lacks {missing:,}. "
            "Estimate them with `heterotree fit --outgroup`."
        )
    if not 1e-3 <= lengths.max() * sites <= MAX_CHANGES:
        raise InputError(
            f"The longest branch of {entry.title} has {lengths.max() * sites:.3g} changes in "
            f"{sites:,} sites, and dating needs from 0.001 to {MAX_CHANGES:g}. Give lengths in "
            "substitutions per site, and the alignment's length with --sites."
        )
    if negative := int((lengths < 0).sum()):
        monitor.warn(f"Negative lengths in {entry.title} count as zero: {negative:,}.")
    if sites > 1 and lengths.mean() > 2:
        monitor.warn(
            f"The lengths of {entry.title} are too long for substitutions per site. "
            "If they count changes, give --sites 1."
        )
    return replace(tree, lengths=np.append(np.maximum(lengths, 0), np.nan))


def _date(
    job: Calibrated, entry: Entry, sites: int, smoothing: float | None, monitor: Monitor
) -> State:
    """The dated `tree` as Newick, its `dating` for result.json, and its `warnings`."""
    from heterotree.statistics.dating import LITTLE, date_tree  # loads SciPy

    tree, title = job.bounds.tree, entry.title
    with naming(title):
        dated = date_tree(
            job.bounds,
            tree.lengths[:-1] * sites,
            smoothing,
            partial((monitor if entry.count == 1 else Monitor()).progress, "Cross-validation"),
        )
    least, most = dated.stretches
    origin, root = float(job.bounds.low[: tree.num_tips].min()), float(dated.ages[-1])
    ends = [origin + (root - origin) * factor for factor in (least, most)]
    relative = least == 0 and most == math.inf
    record: Record = {
        "root_age": root,
        "relative": relative,
        "root_age_range": None if relative else [ends[0], ends[1] if most < math.inf else None],
        **(
            {} if job.present is None else {"present": job.present, "root_date": job.present - root}
        ),
        "smoothing": dated.smoothing,
        "cross_validation": [{"smoothing": s, "deviance": x} for s, x in dated.scores.items()],
        "penalized_log_likelihood": dated.log_likelihood - dated.smoothing * dated.roughness,
        "roughness": dated.roughness,
        "ages": dated.ages.tolist(),
        "rates": (dated.rates[:-1] / sites).tolist(),
    }
    monitor.note(
        f"Dated {title}: root at age {root:.6g}"
        + (" (ages are relative)" if relative else "")
        + ("" if job.present is None else f", date {job.present - root:.8g}")
        + f", rates from {min(record['rates']):.3g} to {max(record['rates']):.3g} per site, "
        + f"smoothing {dated.smoothing:g}{'' if smoothing else ' by cross-validation'}."
    )
    warnings = []
    if not relative and most > 1.01 * least:
        warnings.append(_open_scale(ends, least > 0, title))
    if dated.signal is not None and dated.signal < _SIGNIFICANT:
        warnings.append(
            f"The tips' ages hardly fix the time scale of {title}: a root of any greater age fits "
            "nearly as well. Give a greatest age for some ancestor, or a higher --smoothing."
        )
    if dated.shift > _SENSITIVE:
        warnings.append(
            f"The ages of {title} depend on the smoothing: --smoothing {LITTLE:g} would move them "
            f"by {dated.shift:.0%} of the root's age on average. Compare the two results."
        )
    if not dated.converged:
        warnings.append(f"The ages of {title} have not converged. Try a higher --smoothing.")
    timed = replace(tree, lengths=durations(tree, dated.ages), weight=entry.tree.weight)
    return {"tree": format_newick(timed), "dating": record, "warnings": warnings}


def _open_scale(ends: list[float], has_least: bool, title: str) -> str:
    if ends[1] == math.inf:
        span, shown, remedy = f"from {ends[0]:.6g} up", "the youngest", "Add a maximum."
    elif not has_least:
        span, shown, remedy = f"up to {ends[1]:.6g}", "the oldest", "Add a minimum."
    else:
        span, shown = f"from {ends[0]:.6g} to {ends[1]:.6g}", "at the middle"
        remedy = "ages.tsv has each node's range."
    return (
        f"The calibrations do not fix the ages of {title}: any root age {span} fits equally well, "
        f"with the other ages in proportion. Those given are {shown}. {remedy}"
    )


def _rows(jobs: Sequence[Calibrated], datings: Sequence[Record]) -> Iterator[list[object]]:
    """From the root down. An inner node is known by two taxa whose common ancestor it is."""
    for number, (job, dating) in enumerate(zip(jobs, datings, strict=True), 1):
        bounds, tree, ages = job.bounds, job.bounds.tree, np.array(dating["ages"])
        first, taxa = list(range(tree.num_nodes)), [[name] for name in tree.names]
        for node, below in enumerate(tree.children()[tree.num_tips :], tree.num_tips):
            first[node] = first[below[0]]
            taxa.append([tree.names[first[child]] for child in below[:2]])
        origin = bounds.low[: tree.num_tips].min()
        shares = (ages - origin) / (ages[-1] - origin)
        ends = dating["root_age_range"] or [None, None]
        times, rates = durations(tree, ages), [*dating["rates"], None]
        for node in reversed(range(tree.num_nodes)):
            age, low, high = ages[node], bounds.low[node], bounds.high[node]
            pressed = node in job.by_node and low < high and age in (low, high)
            yield [
                *(number, node + 1, int(tree.parent[node]) + 1 or None),
                *(join_taxa(taxa[node]), tree.labels[node], age),
                *([] if job.present is None else [f"{job.present - age:.10g}"]),
                *(None if end is None else origin + shares[node] * (end - origin) for end in ends),
                *(times[node], tree.lengths[node], rates[node]),
                " ".join(_span(each.low, each.high) for each in job.by_node.get(node, ())),
                ("youngest" if age == low else "oldest") if pressed else "",
            ]


def _span(low: float, high: float) -> str:
    ends = (f"{end:.10g}" if math.isfinite(end) else "NA" for end in dict.fromkeys((low, high)))
    return ":".join(ends)
