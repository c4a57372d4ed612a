"""Recognise a taxon whose name another program has changed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from heterotree.errors import InputError

_PUNCTUATION = re.compile(r"[^A-Za-z0-9]")


def match_names(given: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Map each given name to the known name that it stands for, leaving out those with none.

    Tree programs put underscores for blanks and punctuation, and cut FASTA descriptions at the
    first blank. Either change is accepted, in either direction, if only one name fits.
    """
    exact = set(given) & set(known)
    matches = {name: name for name in exact}
    if len(exact) in (len(given), len(known)):
        return matches
    taken = set(exact)
    for view_given, view_known in ((_whole, _whole), (_whole, _first_word), (_first_word, _whole)):
        candidates = _by_outline(known, view_known)
        for outline, names in _by_outline(given, view_given).items():
            others = candidates.get(outline, [])
            if len(names) != 1 or len(others) != 1 or names[0] in matches or others[0] in taken:
                continue
            pairs = zip(view_given(names[0]), view_known(others[0]), strict=True)
            if all(a == b or "_" in (a, b) for a, b in pairs):
                matches[names[0]] = others[0]
                taken.add(others[0])
    return matches


def find_names(given: Iterable[str], known: Sequence[str], role: str, source: str) -> list[str]:
    """The known names that `given` stands for, without repeats. `role` is for the message."""
    wanted = list(dict.fromkeys(given))
    matches = match_names(wanted, known)
    if missing := [name for name in wanted if name not in matches]:
        raise InputError(
            f"{role} names taxa that are not in {source}: {list_names(missing)}. "
            f"Its taxa are {list_names(known)}. Correct the names or leave them out."
        )
    return [matches[name] for name in wanted]


def list_names(names: Iterable[str], most: int = 10) -> str:
    """Names for a message, cut short if there are many."""
    ordered = sorted(names)
    shown = ", ".join(f"'{name}'" for name in ordered[:most])
    return shown if len(ordered) <= most else f"{shown} and {len(ordered) - most:,} more"


def _whole(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _first_word(name: str) -> str:
    return next(iter(_whole(name).split()), "")


def _by_outline(names: Iterable[str], view: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[_PUNCTUATION.sub("_", view(name))].append(name)
    return groups
