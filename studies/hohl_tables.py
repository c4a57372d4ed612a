"""The tables and figures of hohl.py, from whichever of its parts have run."""

import json
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats

DATA = {"control": ("JTT", 1000), "ASRV": ("JTT+GC{0.5}", 1000), "short": ("JTT", 300)}
LETTERS = ("AA", "CE")


def published():
    """By kind of data and analysis: the paper's rank sum, and its mean error in each set."""
    text = Path(__file__).with_name("hohl_published.tsv").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in text.splitlines()[2:])
    return {
        (data, name): (float(total), np.array(sets, float) / 1000)
        for data, name, total, *sets in rows
    }


PAPER = published()
TABLED = [name for data, name in PAPER if data == "control"]
PAPER_FRIEDMAN = {"control": 4758, "ASRV": 4873, "short": 3693}
# Tables 5 and 6: the median and quartiles of the burn-in, in samples, and of the delta ratio.
PAPER_CHAINS = {
    ("control", "B-bin AA 3"): ("149 (126 to 176)", "1.002 (0.978 to 1.023)"),
    ("control", "B-bin CE 4"): ("129 (108 to 152)", "1.001 (0.976 to 1.027)"),
    ("ASRV", "B-bin AA 3"): ("132 (110 to 158)", "1.000 (0.971 to 1.029)"),
    ("ASRV", "B-bin CE 4"): ("117 (96 to 141)", "0.998 (0.972 to 1.028)"),
    ("short", "B-bin AA 3"): ("99 (82 to 119)", "1.000 (0.980 to 1.021)"),
    ("short", "B-bin CE 4"): ("88 (72 to 106)", "0.999 (0.979 to 1.020)"),
}


def tables(study):
    found = defaultdict(dict)
    for path in sorted(study.folder.glob("*.json")):
        for key, values in json.loads(path.read_text()).items():
            found[key] |= {name: np.array(each) for name, each in values.items()}
    # Each is indexed by kind of data, replicate and set.
    if errors := {name: found["errors"][name] for name in TABLED if name in found["errors"]}:
        accuracy(study, errors)
        rankings(study, errors)
        word_lengths(study, found["errors"])
    if found["rule_burnin"].keys() & set(TABLED):
        chains(study, found)
    if found["false_negatives"]:
        alphabets(study, found["false_negatives"])


def estimate(errors):
    """The mean x 1000 of errors[replicate, set], and half its 95% interval. The sets are fixed."""
    count, sets = errors.shape
    if count == 1:
        return f"{1000 * errors.mean():.0f}"
    spread = np.sqrt(errors.var(axis=0, ddof=1).mean() / errors.size)
    half = spread * stats.t.isf(0.025, (count - 1) * sets)
    return f"{1000 * errors.mean():.0f} ± {1000 * half:.0f}"


def accuracy(study, errors):
    def cell(data, name, ours, sets):
        return f"{estimate(ours[:, sets])} ({1000 * PAPER[data, name][1][sets].mean():.0f})"

    for kind, data in enumerate(DATA):
        sets = range(next(iter(errors.values())).shape[2])
        rows = [
            [name, len(each[kind]), *(cell(data, name, each[kind], [n]) for n in sets)]
            for name, each in errors.items()
        ]
        header = [f"{data}: RF x 1000 (paper)", "Trees", *(f"Set {n + 1}" for n in sets)]
        study.table(data, header, rows, show=False)
    rows = [
        [name, each[0].size]
        + [cell(data, name, ours, slice(None)) for data, ours in zip(DATA, each, strict=True)]
        for name, each in errors.items()
    ]
    study.table("overall", ["RF x 1000 (paper)", "Trees", *DATA], rows)

    def draw(axes):
        shown = ("ml AA", "pattern-ml AA", "pattern-ml CE", "word-poisson AA 4", "acs CE")
        for kind, (data, panel) in enumerate(zip(DATA, axes[0], strict=True)):
            for colour, name in enumerate((*shown, "composition AA 3", "w-metric AA")):
                panel.plot(range(1, 8), PAPER[data, name][1], f"C{colour}:", label=name)
                if name in errors:
                    means = errors[name][kind].mean(axis=0)
                    panel.plot(np.arange(len(means)) + 1, means, f"C{colour}o-")
            panel.set(title=f"{data} (dotted: paper)", xlabel="Set", ylabel="Normalised RF")
        axes[0, 0].legend(fontsize="x-small")

    study.figure("accuracy", draw, columns=len(DATA))


def friedman(errors):
    """For errors[analysis, tree]: the test, the rank sums, and the least gap that differs at 5%."""
    analyses, trees = errors.shape
    quantile = stats.studentized_range.isf(0.05, analyses, np.inf)
    gap = quantile * np.sqrt(trees * analyses * (analyses + 1) / 12)
    return stats.friedmanchisquare(*errors), stats.rankdata(errors, axis=0).sum(axis=1), gap


def rankings(study, errors):
    """A test for each replicate count, among all the analyses that reached it."""
    summary = []
    for count, (kind, data) in product(
        sorted({each.shape[1] for each in errors.values()}), enumerate(DATA)
    ):
        names = [name for name, each in errors.items() if each.shape[1] >= count]
        if len(names) < 3:
            continue
        block = np.array([errors[name][kind, :count].ravel() for name in names])
        test, sums, gap = friedman(block)
        theirs = [PAPER[data, name][0] for name in names]
        places, rows = stats.rankdata(theirs, "ordinal"), []
        for place, n in enumerate(np.argsort(sums, kind="stable"), 1):
            tied = np.sum(sums <= sums[n] + gap)
            beaten = f"{tied + 1} on" if tied < len(names) else ""
            rows.append([place, places[n], names[n], sums[n], beaten])
        header = ["Place", "In the paper", "Analysis", "Rank sum", "Better than places"]
        study.table(f"friedman-{data}-{count}", header, rows, show=False)
        chance = "< 1e-10" if test.pvalue < 1e-10 else f"{test.pvalue:.1g}"
        comparable = block.shape == (len(TABLED), 700)
        statistic = f"{test.statistic:.0f}" + f" ({PAPER_FRIEDMAN[data]})" * comparable
        differ = np.subtract.outer(sums, sums) > gap
        alike = differ & np.greater.outer(theirs, theirs)
        agreement = f"{stats.spearmanr(sums, theirs).statistic:.2f}"
        pairs = f"{differ.sum()} of {len(names) * (len(names) - 1) // 2}"
        summary.append([data, *block.shape, statistic, chance, agreement, pairs, alike.sum()])
    header = ["Data", "Analyses", "Trees", "Friedman (paper)", "P", "Spearman with the paper"]
    study.table("friedman", [*header, "Pairs that differ", "In the paper's order"], summary)


def by_length(values):
    """From {"METHOD LETTERS k": value} to {"METHOD LETTERS": {k: value}}, with k = 0 for none."""
    scans = defaultdict(dict)
    for name in sorted(values):
        method, letters, *k = name.split()
        scans[f"{method} {letters}"][int(*k)] = values[name]
    return scans


def best_length(scan):
    """The k of least rank sum."""
    ranks = stats.rankdata([each.ravel() for each in scan.values()], axis=0)
    return list(scan)[ranks.sum(axis=1).argmin()]


def word_lengths(study, errors):
    scans = {name: scan for name, scan in by_length(errors).items() if len(scan) > 1}
    if not scans:
        return
    for scan in scans.values():  # B-bin's lengths come from two parts.
        count = min(each.shape[1] for each in scan.values())
        scan |= {k: each[:, :count] for k, each in scan.items()}
    theirs, rows = by_length(dict.fromkeys(TABLED)), []
    for (name, scan), (kind, data) in product(scans.items(), enumerate(DATA)):
        ours = {k: each[kind] for k, each in scan.items()}
        means = [f"{1000 * ours[k].mean():.0f}" if k in ours else "" for k in range(1, 10)]
        rows.append([name, data, ours[min(ours)].size, best_length(ours), *theirs[name], *means])
    header = ["RF x 1000", "Data", "Trees", "Best k", "In the paper", *range(1, 10)]
    study.table("word-lengths", header, rows, show=False)
    best = defaultdict(list)
    for start in range(0, len(rows), len(DATA)):
        name, _, trees, _, paper, *_ = rows[start]
        lengths = ", ".join(str(row[3]) for row in rows[start : start + len(DATA)])
        best[name.split()[0], trees] += [lengths, paper]
    header = [cell for each in LETTERS for cell in (f"{each}: {', '.join(DATA)}", "Paper")]
    rows = [[*key, *cells] for key, cells in best.items()]
    study.table("best-lengths", ["Best k", "Trees", *header], rows)
    if study.tiny:  # Drawing every panel would take longer than the analyses.
        scans = dict([scans.popitem()])
    methods = sorted({name.split()[0] for name in scans})

    def draw(axes):
        for (name, scan), (kind, data) in product(scans.items(), enumerate(DATA)):
            method, letters = name.split()
            panel = axes[methods.index(method), kind]
            means = np.array([each[kind].mean(axis=0) for each in scan.values()])
            for n in range(1, means.shape[1], 2):
                style = f"C{n // 2}" + ("o-" if letters == "AA" else "s--")
                panel.plot(list(scan), means[:, n], style, label=f"Set {n + 1}, {letters}")
            panel.set(title=f"{method}, {data}", xlabel="k", ylabel="Normalised RF")
        axes[0, 0].legend(fontsize="x-small")

    study.figure("word-lengths", draw, len(methods), len(DATA))


def chains(study, found):
    """Quartiles over chains. One that never changed its topology has no delta ratio."""
    rows = []
    for (data, name), theirs in PAPER_CHAINS.items():
        kind = list(DATA).index(data)
        converged = found["converged"][name][kind]
        row = [data, name, found["cycles"][name], converged.size, f"{100 * converged.mean():.0f}"]
        for key, digits, paper in zip(("rule_burnin", "delta_ratio"), (0, 3), theirs, strict=True):
            values = found[key][name][kind]
            known = values[~np.isnan(values)]
            points = np.percentile(known, [50, 25, 75]) if known.size else [np.nan] * 3
            row += ["{} ({} to {})".format(*(f"{each:.{digits}f}" for each in points)), paper]
        rows.append(row)
    header = ["Data", "Analysis", "Cycles", "Runs", "Converged, %", "Burn-in, cycles"]
    study.table("chains", [*header, "Paper, samples", "δ ratio", "Paper"], rows)


def alphabets(study, rates):
    """Each method at its best k, on the families that it finished with both alphabets."""
    scans, rows = by_length(rates), []
    for method in sorted({name.split()[0] for name in scans if name.endswith("CE")}):
        pair = [scans[f"{method} {letters}"] for letters in LETTERS]
        lengths = [best_length(scan) for scan in pair]
        best = np.array([scan[k] for scan, k in zip(pair, lengths, strict=True)])
        aa, ce = best[:, ~np.isnan(best).any(axis=0)]
        row = [method, len(aa), *(k or "" for k in lengths), f"{aa.mean():.3f}", f"{ce.mean():.3f}"]
        rows.append([*row, estimate((ce - aa)[:, None])])
    header = ["False negatives", "Families", "k, AA", "k, CE", *LETTERS, "(CE - AA) x 1000"]
    study.table("swisstree", header, rows)
