"""Ishikawa, Inagaki and Hashimoto (2012): two long branches that drift to the same composition.

difference   Figure 3A and B: the difference in A+T between long and short branches
ratio        Figure 3C: the ratio of transitions to transversions
length       Figure 4: the number of sites, and the chi-square test of RY against GG98
skew         Figure 5: a composition in which A differs from T, and G from C
regraft      Figure 6, on simulated data: one clade in 15 places
roots        not in the paper: GG98 with a searched root
"""

import zlib
from dataclasses import replace

import numpy as np
from harness import Study, mean, share

import heterotree

# The true tree, that of the long branches, and the third. The root is on the central branch.
TREES = ["((1,3),(2,4));", "((1,2),(3,4));", "((1,4),(2,3));"]
METHODS = {"HKY": "HKY", "RY": "CFN", "GG98": "GG98"}  # and the model of each
TIE = 0.001  # in lnL, ten times the tolerance of a fit
# For each ratio, the equilibrium frequency of A and of T on the long branches. The first and last
# are from the paper's Table 1. It omits the others, so they are set to end at 70% A+T.
LARGEST = {0.2: 0.45, 0.5: 0.4204, 1.0: 0.4116, 1.5: 0.4075, 2.0: 0.40}
SKEWED = [0.6143, 0.0914, 0.0917, 0.2026]  # ends at the paper's 45% A, 17% C, 13% G and 25% T
OUTCOMES = ["Correct, %", "Long branches joined, %"]

# For each method, what the paper's text gives. At 1,000 sites its ranges cover all the steps.
PAPER_LENGTHS = {
    (2.0, 1000): ["about 30", "69 to 77", "67 to 76"],
    (2.0, 5000): [14, 96, 95],
    (0.2, 1000): ["under 10", "53 to 60", "63 to 72"],
    (0.2, 5000): [0, 84, 98],
}
PAPER_STEPS = {
    2.0: [("Falls to about 30", "Most"), ("69 to 77", "Under 18"), ("67 to 76", "Under 23")],
    0.2: [("Falls below 10", "Most"), ("53 to 60", "Under 29"), ("63 to 72", "")],
}

# The clade `a` belongs among the red taxa, and shares a high A+T content with green4.
CLADE = ["a1", "a2", "a3", "a4", "a5"]
PLASTIDS = (
    "(out:0.2,(((green1:0.15,green2:0.15):0.05,(green3:0.15,green4[&pi=0.08]:0.8):0.03):0.02,"
    "((red1:0.15,red2:0.15):0.05,(red3:0.15,(red4:0.15,(((a1:0.1,a2:0.1):0.05,a3:0.15):0.05,"
    "(a4:0.15,a5:0.15):0.05)[&pi=0.08]:0.6):0.02):0.02):0.02):0.05)[&pi=0.4];"
)


def even(a_and_t):
    return np.round([a_and_t, 0.5 - a_and_t, 0.5 - a_and_t, a_and_t], 4).tolist()


def four_taxa(ratio, pi, sites, replicate):
    long = f"[&pi={{{','.join(map(str, pi))}}}]:0.8"
    tree = f"((1:0.025,3{long}):0.0125,(2:0.025,4{long}):0.0125)[&pi=0.5];"
    seed = zlib.crc32(repr([ratio, pi, sites, replicate]).encode())
    return heterotree.simulate(tree, "HKY+G4{0.8}", ts_tv=ratio, sites=sites, seed=seed).alignment


def quartet(model, ratio, pi, sites, replicate):
    """The lnL of each of the three trees, and the difference in A+T."""
    data, trees = four_taxa(ratio, pi, sites, replicate), TREES
    counts = np.array([[data.sequences()[taxon].count(x) for x in "ACGT"] for taxon in "1234"])
    a, c, g, t = counts.sum(0) / counts.sum()
    kappa = ratio * (a + g) * (c + t) / (a * g + c * t)  # holds the ratio of counts at its truth
    options = {
        "HKY": {"model": f"HKY{{{kappa}}}+F+G4{{0.8}}"},
        "CFN": {"model": "CFN+G4", "recode": "ry"},
        "CFN true shape": {"model": "CFN+G4{0.8}", "recode": "ry"},
    }.get(model, {"model": f"{model.split()[0]}+G4", "skip_root_interval": True})
    if model.endswith("any root"):
        trees = ["((1,3),2,4);", "((1,2),3,4);", "((1,4),2,3);"]
    # One at a time, since together they would also be tested against each other.
    scores = [heterotree.fit(data, tree, seed=1, **options).log_likelihood for tree in trees]
    return [*scores, 100 * (counts[2:] - counts[:2])[:, [0, 3]].sum() / (2 * sites)]


def compare(study, name, points, methods=METHODS, paper=500):
    """Analyse `points` of (ratio, composition, sites). Ties count as failures.

    Returns whether a tree won, by (point, method, tree, replicate), and each point's A+T gap.
    """
    replicates = study.replicates(paper, tiny=1)
    tasks = [(m, *point, k) for k in replicates for point in points for m in methods.values()]
    found = np.reshape(study.map(quartet, tasks), (len(replicates), len(points), len(methods), 4))
    scores, gaps = np.moveaxis(found[..., :3], 0, -1), found[..., 3].mean((0, 2))
    wins = scores > np.sort(scores, axis=2)[:, :, 1:2] + TIE
    header = ["Ts/Tv", "A+T difference", "Sites", "Replicates", "Method", *OUTCOMES, "Tied, %"]
    rows = []
    for (ratio, _, sites), gap, by_method in zip(points, gaps, wins, strict=True):
        for method, won in zip(methods, by_method, strict=True):
            shares = map(share, (won[0], won[1], ~won.any(0)))
            rows.append([ratio, f"{gap:.1f}", sites, len(replicates), method, *shares])
    study.table(f"{name}-points", header, rows, show=False)
    return wins, gaps


def titled(first, wins):
    return f"{first} ({wins.shape[-1]} replicates)"


def curves(study, name, label, panels):
    """`panels` maps a title to the values along x and their wins."""

    def draw(axes):
        for column, (title, (x, wins)) in zip(axes.T, panels.items(), strict=True):
            for tree, text in enumerate(OUTCOMES):
                column[tree].plot(x, 100 * wins[:, :, tree].mean(-1), "o-", label=list(METHODS))
                column[tree].set(title=title, xlabel=label, ylabel=text, ylim=(-2, 102))
        axes[0, 0].legend()

    study.figure(name, draw, 2, len(panels))


def difference(study):
    panels, rows = {}, []
    for r in (2.0, 0.2):
        steps = np.linspace(0.25, LARGEST[r], 1 if study.tiny else 11)
        wins, gaps = compare(study, f"difference-{r}", [(r, even(x), 1000) for x in steps])
        panels[f"Ts/Tv {r}"] = gaps, wins
        for k, method in enumerate(METHODS):
            (correct, joined), paper = wins[:, k, :2].swapaxes(0, 1), PAPER_STEPS[r][k]
            row = [f"{r:g}", method, share(correct[0]), share(correct[-1])]
            row += [f"{100 * correct.mean(1).min():.0f} to {100 * correct.mean(1).max():.0f}"]
            rows.append([*row, paper[0], share(joined[joined.mean(1).argmax()]), paper[1]])
    header = [titled("Ts/Tv", wins), "Method", "Correct: first step", "Last step", "Range", "Paper"]
    study.table("difference", [*header, "Long branches joined, at most", "Paper"], rows)
    curves(study, "difference", "Difference in A+T, points", panels)


def ratio(study):
    ratios = [1.0] if study.tiny else list(LARGEST)
    wins, gaps = compare(study, "ratio", [(r, even(LARGEST[r]), 1000) for r in ratios])
    rows = [
        [f"{r:g}", f"{gap:.1f}", *map(share, won[:, 0])]
        for r, gap, won in zip(ratios, gaps, wins, strict=True)
    ]
    rows.append(["Paper", "About 20", "Under 10; about 30 at Ts/Tv 2", "56 to 70", "63 to 72"])
    study.table("ratio", [titled("Ts/Tv", wins), "Difference in A+T", *METHODS], rows)
    curves(study, "ratio", "Ts/Tv", {"About 20 points of A+T": (ratios, wins)})


def chi_square(first, second):
    """Pearson's p that two equally long series of outcomes have the same rate of success."""
    from scipy.special import chdtrc

    spread = 2 * np.var([first, second]) / len(first)
    return chdtrc(1, (np.mean(first) - np.mean(second)) ** 2 / spread) if spread else 1.0


def length(study):
    sizes, panels, rows = [5000] if study.tiny else [500, 1000, 2500, 5000], {}, []
    for r in (2.0, 0.2):
        wins, _ = compare(study, f"length-{r}", [(r, even(LARGEST[r]), n) for n in sizes])
        panels[f"Ts/Tv {r}"] = sizes, wins
        for sites, won in zip(sizes, wins, strict=True):
            cells = list(map(share, won[:, 0]))
            for k, paper in enumerate(PAPER_LENGTHS.get((r, sites), ())):
                cells[k] += f" / {paper}"
            p = chi_square(*won[1:, 0])
            rows.append([f"{r:g}", f"{sites:,}", *cells, f"{p:.1g}", share(won[0, 1])])
    header = [titled("Ts/Tv", wins), "Sites", *METHODS, "p", "HKY joins the long branches"]
    study.table("length", header, rows)
    curves(study, "length", "Sites", panels)


def one_point(study, name, point, methods, published, paper=500):
    (wins,), _ = compare(study, name, [point], methods, paper)
    rows = [
        [method, *map(share, won[:2]), text]
        for method, won, text in zip(methods, wins, published, strict=True)
    ]
    study.table(name, [titled("Method", wins), *OUTCOMES, "Paper"], rows)
    return wins


def skew(study):
    methods = {"RY": "CFN", "RY, true shape": "CFN true shape", "GG98": "GG98", "nhHKY": "nhHKY"}
    published = ["Mostly joined", "", "Mostly joined", "Far better than both"]
    wins = one_point(study, "skew", (2.0, SKEWED, 1000), methods, published)

    def draw(axes):
        for tree, text in enumerate(OUTCOMES):
            axes[0, tree].bar(list(methods), 100 * wins[:, tree].mean(-1))
            axes[0, tree].set(ylabel=text, ylim=(0, 100))

    study.figure("skew", draw, 1, 2)


def roots(study):
    methods = {"GG98, central root": "GG98", "GG98, searched root": "GG98 any root"}
    point = (0.2, even(LARGEST[0.2]), 1000)
    one_point(study, "roots", point, methods, ["63 to 72 correct", ""], paper=100)


def places(sites, replicate):
    """The lnL of each place under HKY, and then under GG98 from the tree that HKY prefers."""
    made = heterotree.simulate(PLASTIDS, "HKY+G4{0.8}", ts_tv=2, sites=sites, seed=replicate)
    options = {"regraft": CLADE, "outgroup": "out", "skip_root_interval": True, "seed": 1}
    options["replicates"] = 1000  # the fewest allowed, since the tests among places go unused
    tree, found = replace(made.tree, compositions=None), {}
    for model in ("HKY", "GG98"):
        result = heterotree.fit(made.alignment, tree, model=f"{model}+G4", **options)
        tree, entries = result.tree, result.record["trees"]
        found[model] = {" ".join(each["beside"]): each["log_likelihood"] for each in entries}
    return found


def regraft(study):
    sites = 500 if study.tiny else 2226
    found = study.map(places, [[sites, k] for k in study.replicates(50, tiny=1)])
    rows, behind = [], {}
    for model in found[0]:
        names = sorted(found[0][model])
        scores = np.array([[each[model][name] for name in names] for each in found])
        behind[model] = dict(zip(names, (scores.max(1)[:, None] - scores).T, strict=True))
        best = [names[k] for k in scores.argmax(1)]
        green = [all(taxon.startswith("green") for taxon in place.split()) for place in best]
        gap = mean(behind[model]["green4"] - behind[model]["red4"], 1)
        paper = "Green" if model == "HKY" else "Red"
        rows.append([model, share([place == "red4" for place in best]), share(green), gap, paper])
    header = [f"Model ({len(found)} replicates)", "True place is best, %", "A green one is, %"]
    study.table("regraft", [*header, "lnL: true place less green taxon's", "Paper"], rows)

    def draw(axes):
        for axis, (model, losses) in zip(axes[:, 0], behind.items(), strict=True):
            labels = [place.replace("reen", "").replace("ed", "") for place in losses]
            axis.barh(labels, np.mean(list(losses.values()), 1))
            axis.set(title=model, xlabel="Mean lnL below the best place")

    study.figure("regraft", draw, 2, 1)


PARTS = {f.__name__: f for f in (difference, ratio, length, skew, regraft, roots)}

if __name__ == "__main__":
    Study("ishikawa", __doc__, PARTS).run()
