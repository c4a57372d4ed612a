"""Recognise a taxon whose name another program has changed."""

import difflib
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from heterotree.data.names import list_names
from heterotree.errors import InputError

_PUNCTUATION = re.compile(r"\W")


def match_names(given: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Map each given name to the known name that it stands for, leaving out those with none.

    Tree programs put underscores for blanks and punctuation, and cut FASTA descriptions at the
    first blank. Either change is accepted, in either direction, if only one name fits.
    """
    exact = set(given) & set(known)
    matches = {name: name for name in exact}
    if len(exact) in (len(given), len(known)):
        return matches
    settled_given, settled_known = set(exact), set(exact)
    for view_given, view_known in ((_whole, _whole), (_whole, _first_word), (_first_word, _whole)):
        candidates = _by_outline(known, view_known)
        fits = [
            (name, other)
            for outline, names in _by_outline(given, view_given).items()
            for name, other in itertools.product(names, candidates.get(outline, ()))
            if _differ_by_underscores(view_given(name), view_known(other))
        ]
        per_given, per_known = Counter(fit[0] for fit in fits), Counter(fit[1] for fit in fits)
        for name, other in fits:
            unique = per_given[name] == per_known[other] == 1
            if unique and name not in settled_given and other not in settled_known:
                matches[name] = other
        # A name that was in doubt must not be matched by a looser rule.
        settled_given.update(per_given)
        settled_known.update(per_known)
    return matches


def find_names(given: Iterable[str], known: Sequence[str], role: str, source: str) -> list[str]:
    """The known names that `given` stands for, without repeats. `role` is for the message."""
    wanted = list(dict.fromkeys(given))
    matches = match_names(wanted, known)
    if missing := [name for name in wanted if name not in matches]:
        raise InputError(
            f"{role} names taxa that are not in {source}: {list_names(missing)}. "
            f"{_hint(min(missing), known)} Correct the names or leave them out."
        )
    return [matches[name] for name in wanted]


def _hint(name: str, known: Sequence[str]) -> str:
    folded = {other.casefold(): other for other in known}
    if near := difflib.get_close_matches(name.casefold(), folded, n=2):
        return f"For '{name}', did you mean {' or '.join(repr(folded[other]) for other in near)}?"
    return f"Its taxa are {list_names(known)}."


def _whole(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _first_word(name: str) -> str:
    return next(iter(_whole(name).split()), "")


def _by_outline(names: Iterable[str], view: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[_PUNCTUATION.sub("_", view(name))].append(name)
    return groups


def _differ_by_underscores(first: str, second: str) -> bool:
    return all(a == b or "_" in (a, b) for a, b in zip(first, second, strict=True))
