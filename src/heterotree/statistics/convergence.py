"""Whether chains have converged, by PhyloBayes's criteria, and the verdict in words."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.names import list_names, listing
from heterotree.statistics import mixing
from heterotree.statistics.mixing import MIN_SAMPLES, effective_size
from heterotree.statistics.tree_samples import SplitAgreement, TreeSamples

Level = Literal["good", "acceptable", "not converged"]

# What maxdiff and rel_diff must stay below, and what effective sizes must exceed.
_LIMITS = {"good": (0.1, 300), "acceptable": (0.3, 50)}
# Vehtari et al. ask for 1.01 with four chains. It is above this that a remark is worth making.
_HIGH_RHAT = 1.05
# A Newick comment, to go before the consensus of chains that have not converged.
PROVISIONAL = "[provisional - the chains have not converged] "


@dataclass(frozen=True)
class Column:
    """One trace column. The figures are NaN if it holds a value that is not finite.

    `ess` and tracecomp's `effsize` are per chain, averaged over the chains.
    """

    name: str
    mean: float
    sd: float
    ess: float
    effsize: float
    rel_diff: float
    rhat: float

    @property
    def constant(self) -> bool:
        return self.sd == 0


@dataclass(frozen=True)
class Convergence:
    """The diagnostics of `chains` chains, each of at least `samples` samples after the burn-in.

    `splits` is None without trees. With too few samples there are no `columns` or `splits`.
    `copies` says that two chains are the same, sample for sample.
    """

    chains: int
    burnin: int
    samples: int
    columns: tuple[Column, ...] = ()
    splits: SplitAgreement | None = None
    copies: bool = False

    @property
    def level(self) -> Level:
        if self.reaches("good"):
            return "good"
        return "acceptable" if self.reaches("acceptable") else "not converged"

    def reaches(self, level: str) -> bool:
        return not self.reasons(level)

    def reasons(self, level: str) -> list[str]:
        """What keeps the chains from "good" or "acceptable": clauses, with no full stop."""
        gap, size = _LIMITS[level]
        found = []
        if self.splits and self.splits.maxdiff >= gap:
            found.append(f"maxdiff is {self.splits.maxdiff:.3g}, and must be below {gap}")
        apart = sorted((-c.rel_diff, c.name) for c in self.columns if c.rel_diff >= gap)
        if apart:
            which = listing([f"{name} ({-value:.3g})" for value, name in apart])
            found.append(f"rel_diff must be below {gap}, and is not for {which}")
        slow = sorted((value, name) for name, value in self._sizes().items() if value <= size)
        if self.samples <= size:
            found.append(
                f"a chain needs more than {size} samples after the burn-in, "
                f"and has {self.samples} so far"
            )
        elif slow:
            which = listing([f"{name} ({value:.0f})" for value, name in slow])
            found.append(f"the effective size must be above {size}, and is not for {which}")
        if broken := [column.name for column in self.columns if math.isnan(column.mean)]:
            found.append(f"there are values of {listing(broken)} that are not finite numbers")
        if self.columns and all(column.constant for column in self.columns):
            found.append("no parameter ever changes, so the sampler is not moving")
        if level == "good" and (self.chains == 1 or self.copies):
            found.append("it takes two or more independent chains")
        return found

    def verdict(self) -> list[str]:
        """The level, what keeps it from being higher, and what to make of unusual cases."""
        level = self.level
        if level == "not converged":
            lines = ["Not converged. Do not rely on the consensus or the means yet:"]
            lines += [f"  - {reason}" for reason in self.reasons("acceptable")]
        elif level == "acceptable":
            lines = ["Convergence is acceptable: enough for a qualitative picture. To be good:"]
            lines += [f"  - {reason}" for reason in self.reasons("good")]
        else:
            lines = ["Convergence is good: the chains agree, and each has enough samples."]
        return lines + self._about_splits() + self._cautions()

    def brief(self) -> str:
        """The worst figure of each kind, for a progress line."""
        parts = [f"maxdiff {self.splits.maxdiff:.2f}"] if self.splits else []
        if gaps := [c.rel_diff for c in self.columns if not math.isnan(c.rel_diff)]:
            parts.append(f"rel_diff {max(gaps):.2f}")
        if sizes := self._sizes():
            parts.append(f"ESS {min(sizes.values()):.0f}")
        return ", ".join(parts) or "too few samples"

    def record(self) -> dict[str, Any]:
        """JSON values, with None for whatever is unknown or not finite."""
        splits, level = self.splits, self.level
        figures = {"means": "mean", "sds": "sd"} | {
            name: name for name in ("ess", "effsize", "rel_diff", "rhat")
        }
        return {
            "converged": level != "not converged",
            "level": level,
            "verdict": self.verdict(),
            "chains": self.chains,
            "burnin": self.burnin,
            "samples": self.samples,
            "maxdiff": splits.maxdiff if splits else None,
            "meandiff": splits.meandiff if splits else None,
            "split_ess": splits.least_ess if splits else None,
            "worst_split": (
                {"taxa": list(splits.worst_taxa), "frequencies": list(splits.worst_frequencies)}
                if splits and splits.worst_taxa
                else None
            ),
            **{
                key: {column.name: _finite(asdict(column)[name]) for column in self.columns}
                for key, name in figures.items()
            },
        }

    def _sizes(self) -> dict[str, float]:
        """Splits count too: chains that seldom cross between two trees can agree by chance."""
        sizes = {c.name: c.ess for c in self.columns if not (c.constant or math.isnan(c.ess))}
        if self.splits and self.splits.least_ess is not None:
            sizes[f"the group of {list_names(self.splits.slowest_taxa, 3)}"] = self.splits.least_ess
        return sizes

    def _about_splits(self) -> list[str]:
        splits = self.splits
        if splits is None or splits.maxdiff < _LIMITS["good"][0]:
            return [_MAXDIFF_ZERO] if splits and splits.maxdiff == 0 and not self.copies else []
        shares, taxa = splits.worst_frequencies, list_names(splits.worst_taxa, 6)
        part = "half" if self.chains == 1 else "chain"
        high, low = (f"{part} {shares.index(pick(shares)) + 1}" for pick in (max, min))
        if splits.maxdiff < 1:
            return [
                f"The group of {taxa} is the most disputed: it is in {max(shares):.0%} of the "
                f"trees of {high} and {min(shares):.0%} of those of {low}."
            ]
        return [
            f"maxdiff is 1: the group of {taxa} is in every tree of {high} and in none of {low}.",
            "Early in a run this passes. If it lasts for thousands of samples, a chain is stuck "
            "on a local optimum, and running on seldom frees it: start more chains, and distrust "
            "any whose mean loglik is clearly lower.",
        ]

    def _cautions(self) -> list[str]:
        lines = []
        if self.chains == 1:
            lines.append(
                "There is one chain, so its halves were compared. That is a weaker test: a chain "
                "stuck on the wrong tree agrees with itself. Run a second chain."
            )
        if self.copies:
            lines.append(
                "Two chains hold the same samples, so their agreement shows nothing. "
                "Run each chain with a seed of its own."
            )
        if self.level == "not converged":
            return lines
        if drifting := [f"{c.name} ({c.rhat:.2f})" for c in self.columns if c.rhat > _HIGH_RHAT]:
            lines.append(
                f"R-hat is high for {listing(drifting)}. If the chains are still drifting, "
                "a longer burn-in lowers it."
            )
        return lines


_MAXDIFF_ZERO = (
    "maxdiff is 0: every split is equally frequent throughout. That is usual where long "
    "alignments leave no doubt about the tree, and means agreement only if the chains started "
    "from different trees and the topology was free."
)


def assess(
    columns: Sequence[str],
    traces: Sequence[Floats],
    trees: TreeSamples | None,
    burnin: int | None = None,
) -> Convergence:
    """Judge chains by their traces, each (samples, columns), by their trees, or by both.

    `burnin` is a count, by default a fifth of the shortest chain. As in tracecomp, traces are cut
    to the length of the shortest; as in bpcomp, every tree after the burn-in counts.
    """
    sizes = [*map(len, traces), *(trees.sizes if trees else ())]
    chains = len(trees.sizes) if trees else len(traces)
    burnin = min(sizes) // 5 if burnin is None else burnin
    samples = max(min(sizes) - burnin, 0)
    if samples < MIN_SAMPLES:
        return Convergence(chains, burnin, samples)
    splits = trees.agreement(burnin) if trees else None
    if not traces:
        return Convergence(chains, burnin, samples, splits=splits)
    end = min(map(len, traces))
    values = np.array([trace[burnin:end] for trace in traces], dtype=np.float64)
    copies = len({chain.tobytes() for chain in values}) < chains
    return Convergence(chains, burnin, samples, _columns(columns, values), splits, copies)


def _columns(names: Sequence[str], chains: Floats) -> tuple[Column, ...]:
    # Larger values, such as a failed likelihood, have no finite variance.
    usable = (np.abs(chains) < 1e150).all(axis=(0, 1))
    chains = np.where(usable, chains, 0)
    moving = mixing.varies(chains)
    chains = np.where(moving, chains, chains[0, 0])
    figures = [
        np.where(moving, chains.mean(axis=(0, 1)), chains[0, 0]),
        np.where(moving, chains.std(axis=(0, 1), ddof=1), 0),
        np.mean([effective_size(chain) for chain in chains], axis=0),
        np.mean([mixing.windowed_size(chain) for chain in chains], axis=0),
        mixing.relative_difference(chains if len(chains) > 1 else mixing.halves(chains)),
        mixing.split_rhat(chains),
    ]
    rows = np.where(usable, figures, np.nan).T.tolist()
    return tuple(Column(name, *row) for name, row in zip(names, rows, strict=True))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
