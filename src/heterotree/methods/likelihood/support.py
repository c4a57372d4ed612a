"""Support for the branches of a fitted tree, by any of the methods."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.splits import is_inner, splits
from heterotree.methods.likelihood.analysis import computing, scored_of
from heterotree.methods.likelihood.constrained import constraint_of
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.replicates import (
    Job,
    as_numbered,
    least_length,
    replicate_tree,
    search_replicates,
)
from heterotree.methods.likelihood.rivals import Rivals
from heterotree.methods.likelihood.ultrafast import Ultrafast
from heterotree.runs.monitor import Monitor
from heterotree.statistics.assessment import Assessment
from heterotree.statistics.branch_support import sh_alrt
from heterotree.statistics.concordance import site_concordance
from heterotree.statistics.node_splits import node_splits
from heterotree.statistics.rell import Rell
from heterotree.statistics.resampling import Scheme

_MISSED = 1.0  # in lnL: a rival that gains more is worth telling of


def assess(
    job: Job, counts: Mapping[str, int], threads: int | None, monitor: Monitor
) -> Assessment:
    """`counts` gives the methods, each with its number of replicates."""
    found, tree = Assessment(), job.fit.tree
    schemes = {"bootstrap" if method == "tbe" else method: n for method, n in counts.items()}
    with computing(monitor):
        if "alrt" in counts or "ufboot" in counts:
            _Neighbourhood(job, threads).assess(counts, found, monitor)
        for scheme in get_args(Scheme):
            if scheme in schemes:
                found.trees[scheme] = search_replicates(
                    job, scheme, schemes[scheme], threads, monitor
                )
    found.count_trees(tree, counts)
    real = _real_branches(job)
    if "scf" in counts:
        parts = [part.take(job.alignment) for part in getattr(job.model, "parts", ())]
        rng = job.resampler().stream(1, "bootstrap", use=2)
        found.concordance = site_concordance(tree, parts or [job.alignment], counts["scf"], rng)
        found.values["scf"] = {s: each.concordant for s, each in found.concordance.items()}
    found.values = {
        # Concordance is a count of sites, which holds whatever length the branch was given.
        method: {s: found.values[method].get(s, 0.0) * (real[s] or method == "scf") for s in real}
        for method in counts
    }
    if "alrt" in counts and 0 < len(real) < tree.num_tips - 3:
        monitor.warn(
            "The tree has polytomies. Beside one, SH-aLRT tries only two of the many rivals, so it "
            "may be too high. Resolve them first, with `heterotree infer --constraint`."
        )
    return found


def _real_branches(job: Job) -> dict[int, bool]:
    """Whether each inner branch has a length, and on each side two taxa that have data."""
    data, tips = job.alignment, job.alignment.num_taxa
    unknown = np.array(data.alphabet.masks) == data.alphabet.unknown_mask
    rows = sorted(range(tips), key=data.names.__getitem__)
    known = sum(1 << bit for bit, row in enumerate(rows) if not unknown[data.codes[row]].all())
    least = least_length(job.fit.tree, data.num_sites, job.model.ascertainment)
    return {
        split: length >= least and is_inner(split & known, known.bit_count())
        for split, length in splits(job.fit.tree).items()
        if is_inner(split, tips)
    }


class _Neighbourhood:
    """The two methods that resample the site likelihoods of trees near the fitted one."""

    def __init__(self, job: Job, threads: int | None) -> None:
        self._job, self._problem = job, job.problem(threads)
        self._rooted = job.model.lineages is not None
        planted_on: Problem = self._problem.rooted() if self._rooted else self._problem
        scored = scored_of(self._problem, job.model, job.fit)
        engine, host = planted_on.near(scored)
        exact = (planted_on.quick_engine(), scored) if engine.stands_in else None
        # Rivals get their best lengths, so the tree must too, even if the user's were kept.
        self._rivals = Rivals(engine, optimize(engine, host, tolerance=0.002), exact)

    def assess(self, counts: Mapping[str, int], found: Assessment, monitor: Monitor) -> None:
        job, problem = self._job, self._problem
        replicates = max(counts.get("alrt", 0), counts.get("ufboot", 0))
        rell = Rell(job.resampler(), replicates, problem.pattern_of_site)
        pool = None
        if "ufboot" in counts:
            fixed_root = self._rooted and job.outgroup is not None
            pool = Ultrafast(self._rivals, rell, constraint_of(problem, self._rooted), fixed_root)
        split_of = node_splits(as_numbered(problem, self._rivals.host.tree), problem.names)
        by_split: dict[int, list[tuple[float, Floats]]] = {}
        for done, (rivals, sites) in enumerate(self._rivals.neighbours()):
            monitor.progress("Rival resolutions", done, None)
            if pool:
                pool.add_neighbours(rivals, sites)
            for rival, totals in zip(rivals, rell.totals(sites), strict=True):
                by_split.setdefault(split_of[rival.region[0]], []).append((rival.gain, totals))
        found.values["alrt"] = {
            split: sh_alrt(*map(np.array, zip(*pair, strict=True)))
            for split, pair in by_split.items()
        }
        if pool:
            planted, kinds = pool.run(monitor)
            sampled = job.alignment.num_sites, job.model.ascertainment
            trees = [replicate_tree(problem, tree, *sampled) for tree in planted]
            found.trees["ufboot"] = [trees[kind] for kind in kinds]
            found.ultrafast = _report(pool, monitor)


def _report(pool: Ultrafast, monitor: Monitor) -> dict[str, Any]:
    if not pool.converged:
        monitor.warn(
            f"The ultrafast supports were still moving after {pool.climbs} climbs, so some may be "
            "too high. --support bootstrap is slower, but has no such limit."
        )
    if (gain := max((rival.gain for rival in pool.pool), default=0.0)) > _MISSED:
        monitor.warn(
            f"The ultrafast bootstrap met a tree that is better by {gain:.1f} in log-likelihood. "
            "Search further, with more --runs and without --fast."
        )
    return {"rivals": len(pool.pool), "climbs": pool.climbs, "converged": pool.converged}
