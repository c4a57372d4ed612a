"""Score the contested regions of a tree by RELL, under a model that is too slow to search with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.planted import PlantedTree, plant_rooted, plant_tree
from heterotree.data.splits import inner_splits, splits, tree_from_splits
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import (
    canonical,
    names_below,
    root_at_midpoint,
    root_near_outgroup,
    unroot,
)
from heterotree.methods.likelihood import nonhomogeneous
from heterotree.methods.likelihood.analysis import make_problem
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.homogeneous import OPEN_START
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.lineages import MAX_SHIFT
from heterotree.runs.monitor import Monitor
from heterotree.statistics.branch_support import Values
from heterotree.statistics.rell import ResampledSums
from heterotree.statistics.site_table import SiteTable
from heterotree.workflows.audit import rule
from heterotree.workflows.audit.conflicts import Change, changes
from heterotree.workflows.audit.outcome import Outcome
from heterotree.workflows.audit.plan import REPLICATES, model_for
from heterotree.workflows.audit.searches import Work
from heterotree.workflows.null import Null

MOST_CONTESTS = 12
# The first that has a tree is the host. Where contests are too many, the earlier donors' go first.
_SOURCES = ("pmsf", "homogeneous", "nonhomogeneous", "dayhoff6", "sr6", "logdet")
_TOLERANCE, _HOST_STEPS, _RIVAL_STEPS = 0.1, 25, 10


class NothingContestedError(Exception):
    """The trees differ in no clade that any of them supports."""


def contests(found: Mapping[str, Outcome], taxa: int) -> tuple[Outcome, dict[Change, Outcome]]:
    """The host, and the changes to it that could decide a verdict, each with its donor."""
    sources = [name for name in _SOURCES if name in found]
    if len(sources) < 2:
        raise NothingContestedError
    host, chosen = found[sources[0]], dict[Change, Outcome]()
    for name in sources[1:]:
        donor, firm = found[name], rule.FIRM / 100
        for change in changes(inner_splits(host.tree), inner_splits(donor.tree), taxa):
            theirs = max(donor.support.get(split, 0) for split in change.added)
            ours = max((host.support.get(split, 0) for split in change.removed), default=0)
            if theirs >= firm or (ours >= firm and name in _SOURCES[:3]):
                chosen.setdefault(change, donor)
    if not chosen:
        raise NothingContestedError
    return host, chosen


def rell_support(
    scores: Sequence[tuple[float, Floats]], made: Sequence[Change], seed: int
) -> Values:
    """Each changed split's share of wins, among the host and the rivals for its region.

    `scores` has the total and the sites' log-likelihoods of the host, then of each rival.
    """
    table = SiteTable(len(scores), len(scores[0][1]))
    for row, (_, sites) in enumerate(scores):
        table[row] = sites
    totals = np.array([total for total, _ in scores])
    drawn = ResampledSums(table, 0, seed).deviations(REPLICATES["rell"]) + (totals - totals[0])
    support = {}
    for split in sorted({split for change in made for split in change.removed | change.added}):
        region = {s for c in made if split in c.removed | c.added for s in c.removed | c.added}
        near = [k for k, c in enumerate(made) if region & (c.removed | c.added)]
        in_host = any(split in change.removed for change in made)
        has = [split not in made[k].removed if in_host else split in made[k].added for k in near]
        winners = drawn[:, [0, *(k + 1 for k in near)]].argmax(1)
        support[split] = float(np.array([in_host, *has])[winners].mean())
    return support


def score_contests(work: Work) -> Outcome:
    data, joint = work.subject.alignment, work.analysis.kind == "joint"
    host, donors = contests(work.earlier, data.num_taxa)
    made, fits = list(donors)[:MOST_CONTESTS], _Fits(work, joint)
    if len(made) < len(donors):
        work.monitor.warn(f"Only {len(made)} of {len(donors):,} contested regions were scored.")
    first = fits.host(host.tree)
    scores = [fits.site_scores(first)]
    for number, change in enumerate(made):
        rival = fits.rival(_changed(host.tree, {change: donors[change]}), first, f"rival{number}")
        scores.append(fits.site_scores(rival))

    won: dict[Change, Outcome] = {}
    for k in np.argsort([-total for total, _ in scores[1:]], kind="stable"):
        if scores[k + 1][0] > scores[0][0] and not any(made[k].removed & c.removed for c in won):
            won[made[k]] = donors[made[k]]
    best = fits.rival(_changed(host.tree, won), first, "best") if won else first
    best = fits.problem.settled(best)
    tree, total = fits.draw(best), float(fits.site_scores(best)[1].sum())
    null = Null(tree, fits.model, best.values, total)
    return Outcome(
        fits.model.name,
        null.in_substitutions,
        rell_support(scores, made, work.subject.seed),
        partial=True,
        log_likelihood=total,
        checks=work.test_fit(data, null),
    )


def _changed(tree: Tree, donors: Mapping[Change, Outcome]) -> Tree:
    """With the changes made. New branches have their donors' lengths, on the tree's scale."""
    lengths = splits(tree)
    for change, donor in donors.items():
        theirs = splits(donor.tree)
        scale = np.nansum(tree.lengths) / max(np.nansum(donor.tree.lengths), OPEN_START)
        lengths = {s: t for s, t in lengths.items() if s not in change.removed}
        lengths |= {split: theirs[split] * scale for split in change.added}
    return tree_from_splits(sorted(tree.names), {s: (t, "") for s, t in lengths.items()})


class _Fits:
    """Starts from the mixture that PMSF fitted, and from the non-homogeneous analysis's shifts."""

    def __init__(self, work: Work, joint: bool) -> None:
        data, self._work = work.subject.alignment, work
        self.model = model_for(work.model_text(profiles=True, lineages=joint), data)
        problem = self._unrooted = make_problem(data, self.model, work.threads)
        self.problem = problem.rooted() if joint else problem
        self._engine = self._fitting = self.problem.quick_engine()
        self._shifted = work.earlier.get("nonhomogeneous")

    def host(self, tree: Tree) -> Scored:
        values, planted, lineages = self.model.start.copy(), self._plant(tree), self.model.lineages
        if guide := self._work.earlier.get("pmsf"):
            values[: len(guide.values)] = guide.values
        if lineages is not None:
            traits = np.tile(lineages.centre, (len(planted.lengths), 1))
            if self._shifted:
                theirs, node = plant_rooted(self._shifted.tree)
                assert self._shifted.tree.compositions is not None
                aims = self.model.aims(values, self._shifted.tree.compositions[node])
                shifts = lineages.axes.project(aims).clip(-MAX_SHIFT, MAX_SHIFT)
                match = planted.topology.find_splits_in(theirs.topology)
                traits[match >= 0] = shifts[match[match >= 0]]
                lineages.root_shift(values)[:] = shifts[-1]
            planted = replace(planted, traits=traits)
        start = Scored(planted, self.model, values)
        self._stand_near(start)
        best = self.problem.settled(self._fit(start, "host", _HOST_STEPS, shared=True))
        self._stand_near(best)
        return self._fit(best, "again", _RIVAL_STEPS, shared=False)  # as the rivals will be

    def _stand_near(self, scored: Scored) -> None:
        """The joint model is fitted on a stand-in. Only the model itself gives the scores."""
        if self.model.lineages is not None:
            self._fitting = self.problem.near(scored)[0]

    def rival(self, tree: Tree, host: Scored, key: str) -> Scored:
        """Its lengths and compositions are fitted, and the model's values are the host's."""
        planted, known = self._plant(tree), host.tree
        match = planted.topology.find_splits_in(known.topology)
        lengths = np.where(match < 0, planted.lengths, known.lengths[match])
        traits = None
        if known.traits is not None:
            traits = np.where(match[:, None] < 0, known.traits[1:-1].mean(0), known.traits[match])
        start = host.with_tree(PlantedTree(planted.topology, lengths, traits))
        return self._fit(start, key, _RIVAL_STEPS, shared=False)

    def site_scores(self, scored: Scored) -> tuple[float, Floats]:
        """The log-likelihood less any penalty, and that of each site."""
        found = evaluate(self._engine, scored.tree, scored.spectrum)
        sites = found.pattern_log_likelihoods[self.problem.pattern_of_site]
        return found.log_likelihood - scored.penalty, sites

    def draw(self, scored: Scored) -> Tree:
        if scored.tree.traits is None:
            return canonical(scored.tree.to_tree(self.problem.names))
        analysis = nonhomogeneous.Analysis(self._unrooted, self.model, False, Monitor(), "")
        return analysis.draw(scored, scored.tree.real)[0]

    def _plant(self, tree: Tree) -> PlantedTree:
        tree = replace(unroot(tree), compositions=None)
        tree = replace(tree, lengths=np.maximum(tree.lengths, OPEN_START))
        if self.model.lineages is None:
            return plant_tree(canonical(tree))[0]
        side = self._work.subject.outgroup
        if self._shifted:
            side = tuple(names_below(self._shifted.tree, self._shifted.tree.children()[-1][:1]))
        rooted = root_near_outgroup(tree, sorted(side))[0] if side else root_at_midpoint(tree)
        planted = plant_rooted(canonical(rooted))[0]
        return planted.with_lengths(np.nan_to_num(planted.lengths))

    def _fit(self, start: Scored, key: str, steps: int, *, shared: bool) -> Scored:
        monitor = self._work.monitor
        if (state := monitor.restore(f"{key}/end")) is None:
            state = optimize(
                self._fitting,
                start,
                shared=shared,
                tolerance=_TOLERANCE,
                steps=steps,
                patience=2,
                monitor=monitor,
                key=key,
            ).to_state()
            monitor.save(f"{key}/end", state)
        return Scored.from_state(state, self.model)
