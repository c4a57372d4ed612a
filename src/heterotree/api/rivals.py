"""What `fit` compares: given trees, values of the root's G+C, or the places of a clade."""

import hashlib
import re
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from heterotree.api import likelihood, lineages, outcome
from heterotree.data.alignment import Alignment
from heterotree.data.names import list_names
from heterotree.data.placements import has_clade
from heterotree.data.splits import MAX_TAXA, inner_splits
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import unroot
from heterotree.errors import InputError
from heterotree.models.model import Model
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor

MAX_RIVALS = 5000  # the tests' memory grows with the square of their number
_MAX_GC_VALUES = 200
_NUMBER = r"\d{0,9}\.?\d{1,9}"
_RANGE = re.compile(rf"({_NUMBER}):({_NUMBER}):({_NUMBER})")


@dataclass(frozen=True, eq=False)
class Rival:
    """A tree and a model to fit. `labels` go into its entry of result.json."""

    tree: Tree
    model: Model
    title: str
    labels: Record = field(default_factory=dict)

    def identity(self, keep_lengths: bool) -> object:
        """Equal for rivals that pose the same problem, and so need one fit between them."""
        tree, rooted = self.tree, self.model.lineages is not None and self.tree.rooted
        if keep_lengths or tree.compositions is not None or tree.num_tips > MAX_TAXA:
            return self
        size = tree.num_tips // 8 + 1
        packed = b"".join(split.to_bytes(size) for split in sorted(inner_splits(tree, rooted)))
        return self.model, rooted, hashlib.sha256(packed).digest()


def read_gc_values(given: lineages.RootComposition | None) -> list[float]:
    """Those of "gc=0.4,0.5" or "gc=0.3:0.7:0.05". There are none in any other spelling."""
    if not isinstance(given, str) or not (found := re.match(r"(?i)\s*g\+?c\s*[=:]", given)):
        return []
    values: list[float] = []
    for word in given[found.end() :].replace(",", " ").split():
        if span := _RANGE.fullmatch(word):
            first, last, step = map(Decimal, span.groups())
            count = int((last - first) / step) + 1 if step and last >= first else 0
            steps = range(min(count, _MAX_GC_VALUES + 1))
            values += [float(first + k * step) for k in steps] or [0]
        else:
            values.append(float(word) if re.fullmatch(_NUMBER, word) else 0)
    if not 0 < len(values) <= _MAX_GC_VALUES or not all(0 < value < 1 for value in values):
        raise InputError(
            f"--root-composition is '{given[:80]}', but gc= takes 1 to {_MAX_GC_VALUES} G+C "
            "contents above 0 and below 1: a list such as gc=0.4,0.5,0.6, or first:last:step "
            "as in gc=0.3:0.7:0.05."
        )
    return list(dict.fromkeys(values))


def _check_lengths(trees: list[Tree], path: object) -> None:
    for index, tree in enumerate(trees):
        if missing := int(np.isnan(tree.lengths[:-1]).sum()):
            raise InputError(
                "--keep-lengths needs a length on every branch, but "
                f"{likelihood.tree_title(path, index, len(trees))} lacks {missing}. "
                "Add them, or leave out --keep-lengths."
            )


@dataclass(frozen=True, eq=False)
class Comparison:
    """The given `trees`, from the file at `path`, and the options that make rivals of them."""

    trees: list[Tree]
    path: object
    outgroup: list[str] | None
    gc_values: list[float]
    clade: list[str] | None
    keep_lengths: bool
    all_roots: bool
    root_interval: bool

    def count(self, model: Model) -> int:
        """The number of rivals; with a clade to move, at most."""
        if self.clade is None:
            return len(self.trees) * max(len(self.gc_values), 1)
        return 2 * (self.trees[0].num_tips - len(self.clade)) - (1 if model.lineages else 3)

    @property
    def can_root(self) -> bool:
        """Whether the options leave room for a non-homogeneous model."""
        rooted = self.outgroup is not None or all(tree.rooted for tree in self.trees)
        return (rooted or not self.keep_lengths) and self.root_obstacle() is None

    def root_obstacle(self) -> str | None:
        """Why the clade cannot be moved while the root is held, if it cannot."""
        if self.clade is None:
            return None
        if set(self.clade) == set(self.outgroup or ()):
            return (
                "--regraft moves the whole --outgroup, so that cannot hold the root. Give another "
                "outgroup, or a rooted tree and none."
            )
        tree = outcome.place_root(self.trees[0], self.outgroup, "the tree", Monitor(), assumed=True)
        if tree.rooted and not has_clade(tree, self.clade):
            return (
                f"The root of {likelihood.tree_title(self.path, 0, 1)} lies among the taxa of "
                "--regraft, so they are no clade. Name a clade, or move the root with --outgroup."
            )
        return None

    def lists_rootings(self) -> bool:
        open_root = self.outgroup is None and not all(tree.rooted for tree in self.trees)
        return self.all_roots or (open_root and self.clade is None)

    def check(self, model: Model, kept: Alignment) -> None:
        if self.keep_lengths:
            _check_lengths(self.trees, self.path)
        if model.lineages is not None and self.keep_lengths and self.lists_rootings():
            raise InputError(
                "Moving the root changes branch lengths, which --keep-lengths forbids. Give a "
                "rooted tree or --outgroup, without --all-roots; or leave out --keep-lengths."
            )
        if self.clade is not None:
            self._check_clade(self.clade, model, kept)
        if self.count(model) > MAX_RIVALS:
            raise InputError(
                f"That makes {self.count(model):,} trees to compare, and the limit is "
                f"{MAX_RIVALS:,}. Give fewer trees or values, or with --regraft fewer taxa."
            )
        self.rivals(model, Monitor())

    def rivals(self, model: Model, monitor: Monitor) -> list[Rival]:
        """Each given tree with each G+C content. Roots are placed if the model needs them."""
        if model.lineages is None and any(tree.compositions is not None for tree in self.trees):
            monitor.warn(f"{model.name} is homogeneous, so the tree's compositions are not used.")
        models = {gc: lineages.apply_options(model, [gc], False) for gc in self.gc_values}
        rivals, count = [], len(self.trees)
        for index, tree in enumerate(self.trees):
            if model.lineages is not None:
                title = likelihood.tree_title(self.path, index, count)
                tree = outcome.place_root(tree, self.outgroup, title, monitor, assumed=True)
            title = likelihood.tree_title(None, index, count)
            labels = {"input_tree": index + 1} if count > 1 else {}
            each = [Rival(tree, m, title, labels | {"fixed_gc": gc}) for gc, m in models.items()]
            rivals += each or [Rival(tree, model, title)]
        return rivals

    def _check_clade(self, clade: list[str], model: Model, kept: Alignment) -> None:
        if self.keep_lengths:
            raise InputError(
                "--regraft makes new branches, whose lengths --keep-lengths cannot keep. "
                "Leave one of them out."
            )
        if len(self.trees) > 1 or self.gc_values:
            raise InputError(
                "--regraft starts from one tree and one model, but there are several "
                f"{'G+C contents' if self.gc_values else 'trees'}. Give one at a time."
            )
        if lost := set(clade) - set(kept.names):
            raise InputError(
                f"--regraft names {list_names(lost)}, which --keep-taxa or --drop-taxa removes. "
                "Keep those taxa, or name only the rest of the clade."
            )
        if kept.num_taxa - len(clade) < 3:
            raise InputError(
                f"--regraft leaves {kept.num_taxa - len(clade)} taxa for the clade to move among. "
                "Name fewer, so that at least 3 are left."
            )
        if not has_clade(unroot(self.trees[0]), clade):
            raise InputError(
                f"No branch of {likelihood.tree_title(self.path, 0, 1)} parts the taxa of "
                f"--regraft ({list_names(clade, 5)}) from the rest. Name every taxon of one clade."
            )
        if model.lineages is not None and (obstacle := self.root_obstacle()):
            raise InputError(obstacle)
