"""Fits and searches under a non-homogeneous model, on rooted trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from heterotree.data.arrays import Bools, Ints
from heterotree.data.planted import given_branches, plant_rooted
from heterotree.data.tree import Tree, build_tree
from heterotree.data.tree_edit import (
    canonical,
    prune,
    root_at_midpoint,
    root_near_outgroup,
    unroot,
)
from heterotree.methods.likelihood import homogeneous, lineage_fit, shrinkage
from heterotree.methods.likelihood.constrained import constraint_of, obeying_start
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.mixture_search import search_unrooted
from heterotree.methods.likelihood.objective import rescored
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.result import Fit, Rooting
from heterotree.methods.likelihood.rivals import climb_with_compositions
from heterotree.methods.likelihood.rooting import compare_roots, root_key, walk_roots
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.methods.likelihood.search import Search
from heterotree.models.model import Model
from heterotree.runs.monitor import Monitor

_RIVALS = 3  # other rootings whose fits are finished, for the table
_CONTENDER = 15.0  # in lnL: a tree further behind is not worth a thorough fit
_FEW_TAXA = 30  # up to here, each close NNI gets a refit of its own
_CLOSE = 2.0  # in lnL: a rival this near may still win


@dataclass(eq=False)
class Analysis:
    """Checkpoints go under `key`. With `all_roots`, the table of rootings lists every branch."""

    unrooted: Problem
    model: Model
    all_roots: bool
    monitor: Monitor
    key: str
    root_interval: bool = True

    def __post_init__(self) -> None:
        assert self.model.lineages is not None
        self.lineages, self.plain = self.model.lineages, self.model.with_lineages(None)
        self.problem = self.unrooted.rooted()
        self.engine = self.problem.quick_engine()

    def fit(self, tree: Tree, keep_lengths: bool) -> Fit:
        """On a rooted tree the root stays; on an unrooted one it is searched for."""
        best, real = self._start(self._guess_root(tree), keep_lengths, "")
        if not tree.rooted:
            key = f"{self.key}/walk"
            best = self._near(best, lambda e, s: best_of(*walk_roots(e, s, self.monitor, key)))
        return self._finish(best, tree.rooted, real if keep_lengths else None)

    def fit_from(self, start: Scored, in_full: bool) -> Fit:
        """Keep the root of a `start` that comes with the values and lnL of another tree's fit."""
        free = start.tree.open

        def work() -> Scored:
            rough = self._near(start, partial(lineage_fit.refit, tolerance=0.02, free=free))
            close = rough.log_likelihood + rough.penalty > start.log_likelihood - _CONTENDER
            return (
                self._near(rough, partial(lineage_fit.thorough_fit, free=free)) if close else rough
            )

        best = self._stage("warm", work)
        return self._finish(best, True, None) if in_full else self._report(best, free, free, [])

    def search(
        self,
        start: Sequence[Tree],
        outgroup: Sequence[str] | None,
        fast: bool,
        seeds: Sequence[tuple[int, int]],
    ) -> tuple[Fit, list[list[float]]]:
        """From the best of the `start` trees, or else from the homogeneous model's best tree."""
        best, traces = self.explore(start, outgroup, fast, seeds)
        return self._finish(best, bool(outgroup), None), traces

    def explore(
        self,
        start: Sequence[Tree],
        outgroup: Sequence[str] | None,
        fast: bool,
        seeds: Sequence[tuple[int, int]],
        patience: int = 1,
    ) -> tuple[Scored, list[list[float]]]:
        """The search without the final fit. With no `patience` it makes no escapes."""
        constraint = constraint_of(self.problem, rooted=True)
        ends: list[Scored] = []
        traces = []
        for seed in seeds:
            trees = start
            if not start:
                plain, _ = search_unrooted(
                    self.unrooted, self.plain, (), fast, seed, self.monitor, patience
                )
                trees = [plain.tree.to_tree(self.problem.names)]
            if outgroup and all(root_near_outgroup(tree, outgroup)[1] for tree in trees):
                self.monitor.warn(
                    "The outgroup is not a clade of the starting tree, but the search holds it "
                    "together. If it may not be one, give a single taxon to --outgroup."
                )
            rooted = [self._guess_root(obeying_start(self.problem, t, outgroup)) for t in trees]
            fits = [self._start(t, False, f"{seed[1]}.{k}")[0] for k, t in enumerate(rooted)]
            # Penalised likelihoods compare only under one penalty.
            standard = (*ends, *fits)[0]
            alike = partial(shrinkage.shrunk_like, other=standard)
            engine, first = self.problem.near(best_of(*(self._near(f, alike) for f in fits)))
            run = Search(engine, seed, self.monitor, fast, constraint)
            # A mixture's escapes were made without lineages, at a fraction of the cost.
            end, trace = run.rooted(first, bool(outgroup), 2 * patience * (not engine.stands_in))
            if engine.stands_in:
                end = self._no_worse(self._judged(engine, end), first)
                trace = [first.log_likelihood, end.log_likelihood]
            if patience:
                many = len(self.problem.names) > _FEW_TAXA and not engine.stands_in
                climb = partial(self.climb_neighbours, end, bool(outgroup), together=many)
                end = self._stage(f"neighbours{seed[1]}", climb)
            ends.append(end)
            traces.append(trace)
        return best_of(*ends), traces

    def climb_neighbours(self, start: Scored, fixed_root: bool, together: bool = False) -> Scored:
        constraint = constraint_of(self.problem, rooted=True)

        def climb(engine: Engine, best: Scored) -> Scored:
            if not engine.stands_in:
                return climb_with_compositions(
                    engine, best, constraint, fixed_root, together=together
                )
            best = lineage_fit.refit(engine, best, 0.05)  # or rivals would win by being refitted
            return climb_with_compositions(engine, best, constraint, fixed_root, self.engine)

        return self._near(start, climb)

    def _near(self, start: Scored, work: Callable[[Engine, Scored], Scored]) -> Scored:
        """Work on the fastest engine that serves near `start`. The model itself scores the end."""
        engine, start = self.problem.near(start)
        return self._judged(engine, work(engine, start))

    def _judged(self, engine: Engine, end: Scored) -> Scored:
        return rescored(self.engine, end) if engine.stands_in else end

    def _no_worse(self, end: Scored, start: Scored) -> Scored:
        """A stand-in can mislead. A new one tells whether it was in the tree or only in its fit."""
        if end.log_likelihood >= start.log_likelihood:
            return end
        return best_of(start, self._near(end, partial(lineage_fit.refit, tolerance=0.05)))

    def _guess_root(self, tree: Tree) -> Tree:
        if tree.rooted:
            return tree
        tree = unroot(tree)
        return root_at_midpoint(replace(tree, lengths=np.nan_to_num(tree.lengths, nan=0.05)))

    def _stage(self, name: str, work: Callable[[], Scored]) -> Scored:
        key = f"{self.key}/{name}"
        if (state := self.monitor.restore(key)) is not None:
            return Scored.from_state(state, self.model)
        self.monitor.progress("Fitting compositions", 0, None)
        done = work()
        self.monitor.save(key, done.to_state())
        return done

    def _start(self, tree: Tree, keep_lengths: bool, name: str) -> tuple[Scored, Bools]:
        """A first fit on a rooted tree, and which planted branches the tree really has."""
        if (np.bincount(tree.parent[:-1]) == 1).any():  # planted trees have no one-child nodes
            tree = prune(tree, tree.names)
        tree = canonical(tree)
        planted, node = plant_rooted(tree)
        real = given_branches(planted, node)
        key, free = f"{self.key}/plain{name}", real & (not keep_lengths)
        tolerance = 0.5 if self.model.is_mixture else 0.05  # it is only a start
        plain = homogeneous.fit_planted(
            self.problem, self.plain, planted, real, keep_lengths, self.monitor, key, tolerance
        )

        def work(engine: Engine, plain: Scored) -> Scored:
            if tree.compositions is None:
                return lineage_fit.first_fit(engine, plain.tree, self.model, plain.values, free)
            values = np.append(self.problem.settled(plain).values, self.lineages.box.start)
            shifts = self.lineages.axes.project(self.model.aims(values, tree.compositions[node]))
            known = np.append(plain.values, shifts[-1])
            own = np.where(np.isnan(planted.lengths) | ~free, plain.tree.lengths, planted.lengths)
            start = planted.with_lengths(own)
            return lineage_fit.from_shifts(engine, start, self.model, known, shifts, free)

        return self._stage(f"start{name}", partial(self._near, plain, work)), real

    def _finish(self, best: Scored, fixed_root: bool, kept: Bools | None) -> Fit:
        """`kept` marks the tree's branches if their lengths are to stay as they are."""

        def free(scored: Scored) -> Bools:
            return scored.tree.open & (kept is None)

        def thorough(engine: Engine, start: Scored) -> Scored:
            chosen = shrinkage.choose_shrinkage(engine, start, free(start))
            return lineage_fit.thorough_fit(engine, chosen, free(start))

        best = self._stage("thorough", partial(self._near, best, thorough))
        rootings = self._rootings(best) if self.all_roots or not fixed_root else []
        best = best if fixed_root else rootings[0]

        interval = None
        if (
            self.root_interval
            and self.model.alphabet.kind == "dna"
            and self.lineages.root_is_free
            and not self.model.is_mixture
        ):
            self.monitor.progress("Root G+C interval", 0, None)
            interval = lineage_fit.root_gc_interval(self.engine, best, free(best))
        real = best.tree.open if kept is None else kept
        return replace(self._report(best, free(best), real, rootings), root_gc_interval=interval)

    def _report(self, best: Scored, free: Bools, real: Bools, rootings: list[Scored]) -> Fit:
        parameters = int(free.sum()) + lineage_fit.shift_parameters(self.engine, best, real)
        best = Fitter(self.problem.exact_engine, self.monitor, self.key, free).polish(best)
        best = self.problem.settled(best)
        tree, node_of = self.draw(best, real)
        fit = self.problem.report(best, tree, parameters)
        return replace(fit, rootings=self._table(best, node_of, rootings))

    def _rootings(self, start: Scored) -> list[Scored]:
        """Finished fits of `start` and its closest rivals, or of all rootings; the best first."""
        engine, best = self.problem.near(start)
        if engine.stands_in:
            best = self._stage("rooting", partial(_finish_rival, engine, best, False))
        fitted = {root_key(best.tree): best}
        for turn in count():
            key, everywhere = f"{self.key}/roots{turn}", self.all_roots
            _, *others = walk_roots(engine, best, self.monitor, key, everywhere=everywhere)
            others.sort(key=lambda other: -other.log_likelihood)
            for other in others if everywhere else others[:_RIVALS]:
                if (place := root_key(other.tree)) not in fitted:
                    close = other.log_likelihood > best.log_likelihood - _CLOSE
                    work = partial(_finish_rival, engine, other, close)
                    fitted[place] = self._stage(f"root{place}", work)
            walked_from, best = best, best_of(*fitted.values())
            if best is walked_from or everywhere:
                break
        ends = list(fitted.values())
        if engine.stands_in:  # which suits one rooting, and has the others' peaks in other places
            ends = [
                self._stage(f"full{place}", partial(self._in_full, end))
                for place, end in fitted.items()
            ]
        return sorted(ends, key=lambda other: -other.log_likelihood)

    def _in_full(self, rooting: Scored) -> Scored:
        free = rooting.tree.open
        fitted = lineage_fit.refit(self.engine, rooting, 0.05, free)
        fresh = self._near(fitted, partial(lineage_fit.relevel, free=free))
        if fresh.log_likelihood < fitted.log_likelihood + _CLOSE / 10:
            return fitted
        return lineage_fit.refit(self.engine, fresh, 0.05, free)

    def draw(self, best: Scored, real: Bools) -> tuple[Tree, Ints]:
        """The canonical tree with its compositions, and its node for each planted one."""
        topology, process = best.tree.topology, best.spectrum.process
        nodes = topology.num_nodes
        kept = real.copy()
        kept[[0, -1]] = True
        # Nodes that only resolved a polytomy lose their children, and so are dropped.
        parent = topology.nearest_above(kept)[topology.parent[1:]] - 1
        compositions = process.profile_weights @ np.vstack(
            [process.stationary[1:-1], process.root[None]]
        )
        numbers = np.arange(1.0, nodes)  # carried in place of lengths, to tell the nodes apart
        tree = build_tree(self.problem.names, parent, numbers, None, True, compositions)
        planted = tree.lengths.astype(np.int64)
        node_of = np.full(nodes, -1)
        node_of[planted] = np.arange(tree.num_nodes)
        lengths = np.append(best.tree.lengths[planted[:-1]], np.nan)
        return replace(tree, lengths=lengths), node_of

    def _table(self, best: Scored, node_of: Ints, rootings: list[Scored]) -> tuple[Rooting, ...]:
        if not rootings:
            return ()
        keys = best.tree.topology.split_keys.tolist()
        node_of_key = {key: int(node) for key, node in zip(keys, node_of, strict=True) if node >= 0}
        listed = []
        for rooting in rootings:
            topology = rooting.tree.topology
            sides = topology.split_keys[topology.kids[-1]].tolist()
            if nodes := [node_of_key[side] for side in sides if side in node_of_key]:
                listed.append((min(nodes), rooting))
        sites = self.problem.pattern_of_site
        tests = compare_roots(self.engine, sites, [each for _, each in listed], self.all_roots)
        # Rivals that were picked for being close make no fair set for the other tests.
        return tuple(
            Rooting(node, each.log_likelihood, found["bp"], found if self.all_roots else None)
            for (node, each), found in zip(listed, tests, strict=True)
        )


def _finish_rival(engine: Engine, rival: Scored, close: bool) -> Scored:
    if close:
        return lineage_fit.thorough_fit(engine, rival, rival.tree.open)
    free = rival.tree.open
    return lineage_fit.relevel(engine, lineage_fit.refit(engine, rival, 0.02, free), free)
