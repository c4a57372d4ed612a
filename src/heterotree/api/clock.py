"""`fit --clock`: a strict clock on a rooted tree, tested against the fit with free lengths."""

import math
from collections.abc import Sequence

from heterotree.api.likelihood import tree_title
from heterotree.api.run import Run
from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import adds_branch, root_on_outgroup
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.methods.likelihood.heights import MAX_HEIGHT
from heterotree.methods.likelihood.result import Fit
from heterotree.models.model import Model
from heterotree.runs.folder import Record

_TREE_FILE = "clock.nwk"
CLOCK_FILES = [_TREE_FILE]


def check(
    model: Model, trees: Sequence[Tree], outgroup: list[str] | None, keep_lengths: bool
) -> list[Tree]:
    """Refuse what a clock cannot be fitted to, and return the trees with their roots."""
    if keep_lengths:
        raise InputError(
            "--clock estimates the branch lengths, which --keep-lengths forbids. Leave one out."
        )
    if model.lineages is not None:
        raise InputError(
            f"--clock needs a homogeneous model, and {model.name} is not one. Choose another, or "
            "fit it without --clock and give its tree to `heterotree tree date`."
        )
    titles = [tree_title(None, index, len(trees)) for index in range(len(trees))]
    if outgroup is not None:
        return [_rooted_on(t, outgroup, name) for t, name in zip(trees, titles, strict=True)]
    for tree, title in zip(trees, titles, strict=True):
        if not tree.rooted:
            raise InputError(
                f"--clock needs a root, and {title} is unrooted. Give --outgroup, root it with "
                "`heterotree tree root`, or put [&R] before it if its top node is the root."
            )
    return list(trees)


def _rooted_on(tree: Tree, outgroup: list[str], title: str) -> Tree:
    rooted = root_on_outgroup(tree, outgroup, title)
    if adds_branch(tree, rooted):
        raise InputError(
            f"The outgroup is part of a polytomy of {title}, so the clock would have a branch that "
            "the free fit lacks. Add it with `heterotree tree root --outgroup`, and give that tree."
        )
    return rooted


def fit_and_test(
    run: Run,
    kept: Alignment,
    model: Model,
    rooted_tree: Tree,
    free_fit: Fit,
    threads: int | None,
) -> Record:
    """Write the ultrametric tree, and return the `clock` entry of result.json."""
    from scipy.special import chdtrc

    from heterotree.methods.likelihood.clock import fit_clock  # loads Numba

    monitor = run.monitor
    monitor.note("Fitting a strict clock.")
    fit = fit_clock(kept, model, rooted_tree, free_fit, threads, monitor)
    loss = free_fit.log_likelihood - fit.log_likelihood
    statistic, freedom = max(2 * loss, 0.0), free_fit.free_parameters - fit.free_parameters
    height = _height(fit.tree)
    if loss < -0.05:
        monitor.warn(
            f"The clock fits better than free lengths, by {-loss:.2f}, so the free fit stopped at "
            f"a lesser peak and the test is void. Fit again with {_TREE_FILE} as the tree."
        )
    if height > 0.99 * MAX_HEIGHT:
        monitor.warn(
            f"Under the clock the root is at the limit of {MAX_HEIGHT:g} substitutions per site. "
            "The sequences are too far apart to measure its height."
        )
    elif height > 0 and (fit.tree.lengths[fit.tree.parent == fit.tree.root] == 0).any():
        monitor.warn(
            "Under the clock a branch at the root has length 0. The root may be misplaced, or "
            "the outgroup may evolve more slowly than the rest."
        )
    newick = format_newick(fit.tree)
    run.write(_TREE_FILE, newick + "\n")
    return {
        "log_likelihood": float(fit.log_likelihood),
        "free_log_likelihood": float(free_fit.log_likelihood),
        "statistic": float(statistic),
        "degrees_of_freedom": int(freedom),
        "p": float(chdtrc(freedom, statistic)),
        "free_parameters": int(fit.free_parameters),
        "parameters": model.parameters(fit.values),
        "fixed_model": model.fixed_name(fit.values),
        "root_height": height,
        "tree": newick,
    }


def findings(record: Record) -> list[str]:
    """The lines for the terminal, if the result has a clock."""
    if (clock := record.get("clock")) is None:
        return []
    verdict = "rejected" if clock["p"] < 0.05 else "not rejected"
    p = f"= {clock['p']:.3g}" if clock["p"] > 1e-300 else "< 1e-300"
    return [
        f"Strict clock     log-likelihood {clock['log_likelihood']:.4f}, "
        f"root at height {clock['root_height']:.4g}",
        f"Clock test       {verdict} at 5%: statistic {clock['statistic']:.2f}, "
        f"df {clock['degrees_of_freedom']}, p {p}",
    ]


def _height(tree: Tree) -> float:
    path = [0]
    while path[-1] != tree.root:
        path.append(int(tree.parent[path[-1]]))
    return math.fsum(tree.lengths[path[:-1]])
