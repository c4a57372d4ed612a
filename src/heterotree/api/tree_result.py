"""What the tree utilities that yield trees return."""

from dataclasses import dataclass, field

from heterotree.api.result import Result
from heterotree.data.tree import Tree


@dataclass(frozen=True, eq=False)
class TreeResult(Result):
    """The resulting trees, in the order of the input."""

    trees: tuple[Tree, ...] = field(repr=False)

    @property
    def tree(self) -> Tree:
        """The first of `trees`."""
        return self.trees[0]

    @property
    def rooted(self) -> bool:
        return self.tree.rooted

    @property
    def newick(self) -> str:
        """The text of tree.nwk: one tree on each line."""
        return "".join(f"{line}\n" for line in self.record["trees"])
