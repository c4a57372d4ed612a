"""Candidates beyond the homogeneous winner: profile mixtures, and composition by lineage.

Each costs many plain fits, so each must first look promising.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Bools
from heterotree.data.planted import PlantedTree, given_branches, plant_rooted
from heterotree.errors import InputError
from heterotree.methods.likelihood import lineage_fit
from heterotree.methods.likelihood.analysis import make_problem
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.problem import Problem
from heterotree.methods.likelihood.rooting import walk_roots
from heterotree.methods.likelihood.scored import Scored, best_of
from heterotree.methods.likelihood.search import Search
from heterotree.methods.likelihood.shrinkage import choose_shrinkage
from heterotree.models.mixture import MixtureModel
from heterotree.models.model import Model
from heterotree.models.relations import starts_like
from heterotree.runs.folder import Record
from heterotree.statistics.information import assignment_cost
from heterotree.statistics.lineage_screen import departure_p_value, departure_scores
from heterotree.workflows.select_bench import WINDOW, Bench, Entry, Stage
from heterotree.workflows.select_candidates import (
    JOINT_CELLS,
    MIN_MIXTURE_SITES,
    MIXTURE_CELLS,
    Grid,
    affordable_mixtures,
)
from heterotree.workflows.select_tree import SharedTree

_SCREEN_LEVEL = 0.05
_EVEN = "no taxon's composition departs from the others'"
_OUTRUN = "the differences in composition are too small to catch up with the mixture"
_UNLIKE_SHRUNK = "too far behind, judging by the fit of +NHS"


def try_mixtures(bench: Bench, grid: Grid, matrix: str) -> Scored | None:
    """Ever more profiles under the best `matrix`, for as long as they win and are affordable.

    Returns the fit of the winner, if it is a mixture.
    """
    alignment, reason, winner = bench.alignment, "", None
    if alignment.alphabet.kind != "protein" or grid.ending:
        return None
    name, plus, frequencies = matrix.partition("+")
    rates = "+G4" if "+G4" in grid.rates else grid.rates[0]
    like = bench.fit(bench.model(grid.text(matrix, rates)), bench.best_plain)
    for profiles, most in MIXTURE_CELLS.items():
        model = bench.model(f"{name}+{profiles}{'+F' * (plus + frequencies == '+F')}{rates}")
        if profiles not in affordable_mixtures(alignment):
            reason = f"unless listed, tried only with up to {most:,} taxa times sites"
            if alignment.num_sites < MIN_MIXTURE_SITES:
                reason = f"unless listed, tried only on {MIN_MIXTURE_SITES:,} sites or more"
        if reason:
            bench.skipped[model.name] = reason
            continue
        bench.stage.show(len(bench.entries), None, model.name)
        assert like.scored is not None
        plain = model.nested()[0]
        values = model.starts_from(plain, starts_like(plain, like.model, like.scored.values)[0])[0]
        engine = make_problem(alignment, model, bench.threads).quick_engine()
        fitter = Fitter(engine, bench.stage, model.name, bench.frame.free)
        end = fitter.run(Scored(like.scored.tree, model, values), "", 0.2)
        if bench.add(Entry(model, end.log_likelihood, bench.parameters(model))) is not bench.best:
            reason = "a mixture of fewer profiles did not win"
        else:
            winner = end
    return winner


def try_joint(
    bench: Bench, shared: SharedTree, mixture: Scored, exhaustive: bool, axes: str = ""
) -> Entry | None:
    """The winning `mixture` with +NHS, if any amino acid's share differs among the taxa."""
    alignment = bench.alignment
    model = bench.model(mixture.model.name + "+NHS" + axes)
    assert isinstance(model, MixtureModel)
    scores = departure_scores(bench.problem.patterns, np.eye(alignment.alphabet.size))
    if departure_p_value(scores) > _SCREEN_LEVEL and not exhaustive:
        bench.skipped[model.name] = _EVEN
        return None
    if alignment.codes.size * model.count > JOINT_CELLS:
        reason = (
            f"unless listed, tried only with up to {JOINT_CELLS:,} taxa times sites times profiles"
        )
        bench.skipped[model.name] = reason
        return None
    problem, tree = (
        make_problem(alignment, model, bench.threads).rooted(),
        _planted(shared, mixture),
    )

    def work() -> Scored:
        engine = problem.near(mixture.with_tree(tree))[0]
        return lineage_fit.first_fit(engine, tree, model, mixture.values, _free(tree))

    return bench.add(_entry(problem, _kept(bench, model, "first", work)))


def _planted(shared: SharedTree, like: Scored) -> PlantedTree:
    """The shared tree with a root, and the lengths of `like`."""
    planted, node = plant_rooted(shared.rooted(like))
    return planted.with_lengths(np.maximum(planted.lengths, 1e-8) * given_branches(planted, node))


def _free(tree: PlantedTree) -> Bools:
    """The open branches of a rooted tree that has no traits yet."""
    return (tree.lengths > 0) & (np.arange(len(tree.lengths)) % (len(tree.lengths) - 1) > 0)


def _kept(bench: Bench, model: Model, name: str, work: Callable[[], Scored]) -> Scored:
    stage, key = bench.stage, f"{model.name}/{name}"
    if (state := stage.restore(key)) is None:
        stage.show(len(bench.entries), None, model.name)
        state = work().to_state()
        stage.save(key, state)
    return Scored.from_state(state, model)


def _entry(problem: Problem, scored: Scored) -> Entry:
    model, real = scored.model, scored.tree.open
    branches = int(real.sum())
    shifts = lineage_fit.shift_parameters(problem.quick_engine(), scored, real)
    unpenalised = evaluate(problem.exact_engine, scored.tree, scored.spectrum)
    parameters = model.free_parameters + branches + shifts
    surcharge = assignment_cost(model, scored.values, branches)
    return Entry(model, unpenalised.log_likelihood, parameters, surcharge=surcharge)


@dataclass(eq=False)
class LineageTrials:
    """Tries +NHS and its kin. Unless `complete`, it stops once +NHS is known to be the choice."""

    bench: Bench
    shared: SharedTree
    seed: int
    complete: bool
    exhaustive: bool

    def run(self, grid: Grid, matrix: str, rates: str) -> Record | None:
        """Beside the homogeneous model of `matrix` and `rates`. Returns the screen's outcome."""
        bench, alphabet = self.bench, self.bench.alignment.alphabet
        if alphabet.kind == "states" and not alphabet.recoded and alphabet.size > 2:
            return None
        like = bench.entries[bench.model(grid.text(matrix, rates)).name]
        try:
            names = [bench.model(grid.text(matrix, rates, "+NHS")).name]
        except InputError:  # the frequencies are fixed
            return None
        if alphabet.kind == "dna" and grid.tries_t92:
            names.append(grid.text("T92", rates, "+NHS"))  # G+C content alone
        models = [bench.model(name) for name in dict.fromkeys(names)]
        assert models[0].lineages is not None
        axes = models[0].lineages.axes.slopes(models[0].process(models[0].start).root[0])
        scores = departure_scores(bench.problem.patterns, axes)
        p = departure_p_value(scores)
        screen = {"p": p, "taxon": bench.problem.names[int(np.abs(scores).max(0).argmax())]}
        hope = like.log_likelihood + 2 * float(np.square(scores).sum())
        reason = _EVEN if p > _SCREEN_LEVEL else ""
        if bench.best.model.is_mixture and bench.hopeless(hope, like.parameters):
            reason = reason or _OUTRUN
        if reason and not self.exhaustive:
            bench.skipped |= {name: reason for model in models for name in _kin(model)}
        else:
            self._fit_all(models, like)
        return screen

    def _fit_all(self, models: list[Model], like: Entry) -> None:
        bench = self.bench
        assert like.scored is not None
        self._start = _planted(self.shared, like.scored)
        self._problem = bench.problem.rooted()
        self._engine = self._problem.quick_engine()
        ends: dict[Entry, Scored] = {}
        gain = np.inf
        for model in models:
            control = self._control(model, like)
            if bench.hopeless(control.log_likelihood + gain, control.parameters + 2):
                bench.skipped |= dict.fromkeys(_kin(model), _UNLIKE_SHRUNK)
                continue
            entry, ends[entry] = self._fit_shrunk(model, control, next(iter(ends.values()), None))
            gain = np.inf if self.exhaustive else 1.2 * entry.log_likelihood + WINDOW
            gain -= 1.2 * control.log_likelihood
        leader = min(ends, key=bench.score)
        for entry in ends.keys() - {leader}:
            bench.skipped |= dict.fromkeys(
                _kin(entry.model)[1:], "other axes fit better under +NHS"
            )
        self._fit_kin(leader, ends[leader])

    def _control(self, model: Model, like: Entry) -> Entry:
        """+NHS estimates its frequencies, and must not win by that alone over counted ones."""
        assert model.lineages is not None
        if not model.lineages.replaces_frequencies:
            return like
        return self.bench.fit(self.bench.model(model.name.replace("+NHS", "+FO")), like)

    def _fit_shrunk(self, model: Model, like: Entry, other: Scored | None) -> tuple[Entry, Scored]:
        """On the tree and root of `other`, if another model has settled those."""
        engine, stage = self._engine, Stage(self.bench.stage, model.name, "")
        assert like.scored is not None
        values = starts_like(model.with_lineages(None), like.model, like.scored.values)[0]
        tree = self._start if other is None else replace(other.tree, traits=None)
        free = _free(tree)
        end = _kept(
            self.bench,
            model,
            "first",
            lambda: lineage_fit.first_fit(engine, tree, model, values, free),
        )
        if other is None and not self.shared.has_root and self._promising(end, like):
            start = end

            def walk() -> Scored:
                return best_of(*walk_roots(engine, start, stage, "roots"))

            end = _kept(self.bench, model, "root", walk)
        # The homogeneous model's tree may be the wrong one, for the very reason to use this model.
        behind = self.bench.score(_entry(self._problem, end)) > self.bench.score(self.bench.best)
        if other is None and self.shared.given is None and behind and self._promising(end, like):
            end = Search(engine, (self.seed, 0), stage, True).rooted(end, False)[0]
        last = end
        end = _kept(
            self.bench, model, "end", lambda: choose_shrinkage(engine, last, last.tree.open)
        )
        return self.bench.add(_entry(self._problem, end)), end

    def _promising(self, scored: Scored, control: Entry) -> bool:
        """Whether twice the gain so far would bring the model near the best."""
        entry = _entry(self._problem, scored)
        hope = 2 * entry.log_likelihood - control.log_likelihood
        return self.exhaustive or not self.bench.hopeless(hope, entry.parameters)

    def _fit_kin(self, leader: Entry, shrunk: Scored) -> None:
        bench, tree, lineages = self.bench, shrunk.tree, leader.model.lineages
        assert lineages is not None
        assert tree.traits is not None
        known = shrunk.values[: len(shrunk.values) - lineages.box.size + lineages.num_axes]
        shifts, branches, last = tree.traits, int(tree.open.sum()), leader
        for name in _kin(leader.model)[1:]:
            model, reason = bench.model(name), ""
            assert model.lineages is not None
            if bench.best is leader and not self.complete:
                reason = "+NHS has won, and is used for any non-homogeneous winner"
            elif model.lineages.count > 2 and (last is leader or self._behind(last)):
                reason = "too far behind with fewer levels"
            elif model.lineages.kind == "free":
                # A parameter that fits only noise gains half a unit; allow it three times that.
                parameters = model.free_parameters + branches * (1 + lineages.num_axes)
                hope = leader.log_likelihood + 1.5 * (parameters - leader.parameters)
                reason = _UNLIKE_SHRUNK * bench.hopeless(hope, parameters)
            if reason and not self.exhaustive:
                bench.skipped[name] = reason
                continue

            def work(model: Model = model) -> Scored:
                return lineage_fit.from_shifts(self._engine, tree, model, known, shifts, tree.open)

            last = bench.add(_entry(self._problem, _kept(self.bench, model, "end", work)))

    def _behind(self, entry: Entry) -> bool:
        """Whether half as much gain again over the homogeneous models would still be too little."""
        plain = max(e.log_likelihood for e in self.bench.entries.values() if e.scored)
        hope = 1.5 * entry.log_likelihood - 0.5 * plain - entry.surcharge * 0.8
        return self.bench.hopeless(hope, entry.parameters)


def _kin(shrunk: Model) -> list[str]:
    """The name of a +NHS model, then those of the others along the same axes."""
    return [shrunk.name.replace("+NHS", term) for term in ("+NHS", "+NH2", "+NH3", "+NH")]
