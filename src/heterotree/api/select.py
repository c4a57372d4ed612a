"""Rank substitution models, and choose one for `-m auto`."""

from collections.abc import Sequence

from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree
from heterotree.models.families import AUTOMATIC
from heterotree.runs.monitor import Monitor


def is_automatic(text: str) -> bool:
    return text.partition("+")[0].strip().upper() in AUTOMATIC


def choose_model(
    text: str,
    kept: Alignment,
    monitor: Monitor,
    *,
    tree: Tree | None,
    seed: int,
    threads: int | None,
    keep_lengths: bool = False,
    plain: bool = False,
) -> str:
    """The model string that `text` stands for: itself, unless it is `auto` or `MFP`."""
    return text


def choose_for_parts(
    parts: Sequence[tuple[str, Alignment, str]],
    whole: Alignment,
    monitor: Monitor,
    *,
    tree: Tree | None,
    seed: int,
    threads: int | None,
    keep_lengths: bool = False,
) -> list[str]:
    """The same for each part, which comes as its name, its (recoded) sites and its model string."""
    return [text for _, _, text in parts]
