"""Taxon names in checks and messages."""

from collections import Counter
from collections.abc import Iterable, Sequence

from heterotree.errors import InputError


def listing(items: Sequence[str], most: int = 5) -> str:
    """The first few items, then how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def list_names(names: Iterable[str], most: int = 10) -> str:
    """A `listing` of taxon names, sorted and in quotes."""
    return listing([f"'{name}'" for name in sorted(names)], most)


def check_names(names: Sequence[str]) -> None:
    """Refuse names that are empty or used twice."""
    distinct = set(names)
    if "" in distinct:
        raise InputError(f"taxon number {names.index('') + 1} has no name. Give it one.")
    if len(distinct) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"duplicate names: {listing(repeated)}. Give each taxon its own name.")
