"""Rank models on one alignment, and test the nested pairs among them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree
from heterotree.formats.newick import format_newick
from heterotree.methods.likelihood.analysis import computing
from heterotree.models.model import Model
from heterotree.models.relations import place
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics import information
from heterotree.workflows import select_tree
from heterotree.workflows.select_bench import Bench, Entry, Stage
from heterotree.workflows.select_beyond import LineageTrials, try_joint, try_mixtures
from heterotree.workflows.select_candidates import Candidates, Grid
from heterotree.workflows.select_grid import search_grid
from heterotree.workflows.select_team import TeamBench


@dataclass(frozen=True)
class Settings:
    """Unless `complete`, only the choice is wanted, and fits that cannot change it are left out."""

    tree: Tree | None
    seed: int
    threads: int | None
    criterion: information.Name = "bic"
    keep_lengths: bool = False
    exhaustive: bool = False
    complete: bool = True


def rank_models(
    alignment: Alignment, candidates: Candidates, settings: Settings, monitor: Monitor
) -> Record:
    """The keys of result.json. `model` is the one to search with."""
    grid = candidates.grid
    stage = Stage(monitor, "select", "Comparing models")
    if (state := stage.restore("done")) is not None:
        return state
    with computing(monitor):
        criterion = information.Criterion(settings.criterion, alignment.num_sites)
        bench = TeamBench(alignment, candidates.first, criterion, settings.threads, stage)
        shared = select_tree.begin(bench, settings.tree, settings.keep_lengths, settings.seed)
        with bench.working(settings.exhaustive):
            more = _search(bench, grid, shared, settings) if grid else {}
            models = sorted(map(bench.model, candidates.listed), key=lambda m: m.free_parameters)
            bench.fit_afresh([model for model in models if _is_plain(model)])
            bench.finish()
            plain = bench.best_plain.scored
            assert plain is not None
            tree = shared.with_lengths_of(plain)
            bench.fit_alone([m for m in models if not _is_plain(m)], settings.tree or tree)
    entries = bench.ranked(candidates)
    fits = ((e.model.name, e.log_likelihood, e.parameters, e.surcharge) for e in entries)
    record = {
        "criterion": settings.criterion,
        "model": _for_searching(entries),
        "models": make_table(fits, alignment.num_sites),
        "tests": _ratio_tests(entries) if settings.complete else [],
        "skipped": _by_reason(bench.skipped),
        "tree": format_newick(tree).strip(),
        "rooted": False,
        **more,
    }
    stage.save("done", record)
    return record


def _search(bench: Bench, grid: Grid, shared: select_tree.SharedTree, settings: Settings) -> Record:
    matrix, rates = search_grid(bench, grid, settings.exhaustive)
    if grid.imposed:
        return {"model": grid.text(matrix, rates, grid.imposed)}
    if not grid.extended:
        return {}
    mixture = try_mixtures(bench, grid, matrix)
    joint = try_joint(bench, shared, mixture, settings.exhaustive) if mixture else None
    trials = LineageTrials(bench, shared, settings.seed, settings.complete, settings.exhaustive)
    screen = trials.run(grid, matrix, rates)
    if mixture and joint and (joint is not bench.best or settings.exhaustive):
        # It may have lost only by the cost of learning its axes, and this one is given.
        try_joint(bench, shared, mixture, settings.exhaustive, "+GARP")
    return {"composition_screen": screen} if screen else {}


def _is_plain(model: Model) -> bool:
    return model.lineages is None and not model.is_mixture


def _for_searching(entries: list[Entry]) -> str:
    """The best model or, if that is non-homogeneous, the +NHS form, which finds the best trees."""
    best = entries[0].model
    if best.lineages is None or best.lineages.kind == "shrunk":
        return best.name
    return re.sub(r"\+NH\d*(\{.*?\})?", "+NHS", best.name)


def make_table(fits: Iterable[tuple[str, float, int, float]], sites: int) -> list[Record]:
    """From each model's name, lnL, free parameters and surcharge."""
    table: list[Record] = [
        {
            "model": name,
            "log_likelihood": float(log_likelihood),
            "free_parameters": count,
            "assignment_cost": surcharge,
            **information.criteria(log_likelihood, count, sites, surcharge),
        }
        for name, log_likelihood, count, surcharge in fits
    ]
    for name in information.TITLES:
        for row, weight in zip(table, information.weights([r[name] for r in table]), strict=True):
            row[f"{name}_weight"] = weight
    return table


def _ratio_tests(entries: list[Entry]) -> list[Record]:
    """Each model against those just above it: with no other testable model in between."""
    above = {
        inner: {
            outer: where
            for outer in entries
            if outer.parameters > inner.parameters
            and (where := place(outer.model, inner.model)) in ("inside", "boundary")
        }
        for inner in entries
    }
    tests = []
    for inner, outers in above.items():
        further = {far for outer in outers for far in above[outer]}
        for outer in (outer for outer in outers if outer not in further):
            statistic = max(2 * (outer.log_likelihood - inner.log_likelihood), 0.0)
            df, boundary = outer.parameters - inner.parameters, outers[outer] == "boundary"
            names = {"null": inner.model.name, "alternative": outer.model.name}
            p = information.ratio_p_value(statistic, df, boundary)
            tests.append({**names, "statistic": statistic, "df": df, "boundary": boundary, "p": p})
    return tests


def _by_reason(skipped: dict[str, str]) -> list[Record]:
    groups: dict[str, list[str]] = {}
    for name, reason in sorted(skipped.items()):
        groups.setdefault(reason, []).append(name)
    return [{"reason": reason, "models": names} for reason, names in sorted(groups.items())]
