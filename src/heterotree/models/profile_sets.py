"""Where a mixture's profiles come from: a published set, a file, or clusters of columns."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats
from heterotree.errors import InputError
from heterotree.formats.profiles import read_profile_set
from heterotree.models.grammar import Term

MAX_PROFILES = 5000
MAX_ESTIMATED = 200
# A state seen in n taxa has arisen about n to this power times.
ORIGINS = 0.4
_MAX_COLUMNS = 20_000


@cache
def _published(name: str) -> Floats:
    lines = (
        Path(__file__).with_name("protein_profiles.tsv").read_text(encoding="ascii").splitlines()
    )
    return np.array([line.split()[1:] for line in lines if line.startswith(name)], float)


def profile_file(term: Term) -> tuple[Path, str | None] | None:
    """The NEXUS file that a term names, if any, and the mixture asked for in it."""
    found = re.fullmatch(r"(.+\.nex(?:us)?)(?::(.+))?", term.text, re.IGNORECASE)
    return None if found is None else (Path(found[1]), found[2])


def is_estimated(term: Term) -> bool:
    return re.fullmatch(r"PM\d+", term.key) is not None


def profile_set(
    term: Term, alphabet: Alphabet, alignment: Alignment | None
) -> tuple[Floats, Floats]:
    """The profiles and their usual weights or, for +PM, starts for both."""
    if file := profile_file(term):
        profiles, weights = read_profile_set(*file, alphabet.size)
        if len(profiles) > MAX_PROFILES:
            raise InputError(f"a mixture takes at most {MAX_PROFILES:,} profiles")
        return profiles, weights
    if not is_estimated(term):
        if alphabet.kind != "protein":
            raise InputError(
                f"{term.text} is for protein data; +PM10 estimates ten profiles instead"
            )
        table = _published(term.key)
        return table[:, 1:], table[:, 0]
    count = int(term.key[2:])
    if not 2 <= count <= MAX_ESTIMATED:
        raise InputError(f"+PM needs 2 to {MAX_ESTIMATED} profiles, as in +PM20")
    if term.values is not None and len(term.values) > count * alphabet.size:
        return np.empty((count, alphabet.size)), np.ones(count)  # all are in the braces
    if alignment is None:
        raise InputError(f"+{term.text} needs data to estimate its profiles from; use +C20")
    return _cluster(alignment, count)


def _cluster(alignment: Alignment, count: int) -> tuple[Floats, Floats]:
    """A mixture of multinomials, fitted by EM to how often each state arose in each column."""
    size = alignment.alphabet.size
    codes = alignment.codes[:, :: alignment.num_sites // _MAX_COLUMNS + 1]
    columns = np.array([(codes == state).sum(axis=0) for state in range(size)]).T ** ORIGINS
    # Start from equal slices of the columns, sorted by their two commonest states.
    ranked = np.argsort(-columns, axis=1, kind="stable")
    place = np.lexsort((ranked[:, 1], ranked[:, 0])).argsort()
    shares = np.eye(count)[place * count // len(columns)]
    for _ in range(50):
        profiles = shares.T @ columns + 1.0
        profiles = profiles / profiles.sum(axis=1, keepdims=True) * 0.9 + 0.1 / size
        weights = shares.sum(axis=0) + 1.0
        logs = columns @ np.log(profiles.T) + np.log(weights)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
    return profiles, weights
