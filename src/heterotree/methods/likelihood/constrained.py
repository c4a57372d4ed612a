"""What a constraint means for the taxa of a problem, its identical sequences and its starts."""

from collections.abc import Sequence

import numpy as np

from heterotree.data.constraint import Constraint
from heterotree.data.patterns import distinct_rows
from heterotree.data.planted import plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, force_outgroup, root_on_outgroup, unroot
from heterotree.methods.likelihood.duplicates import Duplicates
from heterotree.methods.likelihood.problem import Problem


def constraint_of(problem: Problem, rooted: bool = False) -> Constraint | None:
    """For the problem's planted trees. If they are `rooted`, the root's marker is a free taxon."""
    if problem.constraint is None:
        return None
    constraint = Constraint.from_tree(unroot(problem.constraint), problem.names)
    return constraint.with_home(np.append(-1, constraint.home)) if rooted else constraint


def set_twins_aside(problem: Problem) -> tuple[Duplicates, Constraint | None]:
    """The taxa that a search needs, and the constraint on them.

    Identical sequences that the constraint parts stay in the search. A free one joins a named twin.
    """
    constraint = constraint_of(problem)
    if constraint is None:
        return Duplicates(problem.patterns), None
    home, kind = constraint.home, distinct_rows(problem.patterns.codes)[1]
    home_of_kind = np.full(len(kind), -1)
    np.maximum.at(home_of_kind, kind, home)
    home = np.where(home < 0, home_of_kind[kind], home)
    duplicates = Duplicates(problem.patterns, groups=home)
    return duplicates, constraint.with_home(home[duplicates.kept])


def obeying_start(problem: Problem, tree: Tree, outgroup: Sequence[str] | None) -> Tree:
    """`tree` changed as needed to obey the constraint, and rooted on any outgroup."""
    held = problem.constraint
    if held is None:
        return tree if outgroup is None else force_outgroup(tree, outgroup)
    named = sorted(set(outgroup or ()) & set(held.names))
    if 0 < len(named) < held.num_tips:  # the outgroup's split joins those of the constraint
        held = root_on_outgroup(held, named, "the constraint")
    planted, branch, _ = plant_tree(canonical(unroot(tree)))
    imposed = Constraint.from_tree(held, problem.names).imposed_on(planted)
    # Polytomies are resolved now, since another resolution might not obey.
    if imposed is not planted or (branch[1:] < 0).any():
        tree = imposed.to_tree(problem.names)
    return tree if outgroup is None else force_outgroup(tree, outgroup, held.names)
