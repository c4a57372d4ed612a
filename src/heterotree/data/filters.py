"""Choosing sites: --keep-sites."""

import re
from collections.abc import Callable

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.summary import informative_sites, invariant_sites, missing_by_site
from heterotree.errors import InputError

Rates = Callable[[Alignment], Floats]  # estimates each site's rate

_RANGE = re.compile(r"(\d{1,12})(?:(-)(\d{1,12}|\.|end)?)?(?:[/\\](\d{1,12}))?")
_CODON = re.compile(r"codons?:?([123]{1,3})")
_AMOUNT = re.compile(r"(\d{1,12})|(\d{1,3}(?:\.\d*)?|\.\d+)%")
_UNITS = {"max-gaps": "taxa", "least-gappy": "sites", "random": "sites", "slowest": "sites"}
_GRAMMAR = (
    "Join any of these with commas: 1-300, 3-900/3, not:40-60, codon12, variable, "
    "informative, max-gaps:50%, least-gappy:1000, slowest:50%, random:10%."
)
_SAMPLE_STREAM = 0x51735  # keeps the sample apart from other draws made with the same seed


def select_sites(alignment: Alignment, text: str, seed: int, rates: Rates | None = None) -> Ints:
    """The sites (from 0, rising) that a --keep-sites expression chooses.

    Ranges are united, as are codon positions, and a site must be in both. The other terms then
    narrow the choice from left to right.
    """
    ranges, dropped, codons, others = [], [], "", list[str]()
    for term in site_terms(text):
        if found := _RANGE.fullmatch(term):
            ranges.append(_range(found, alignment.num_sites))
        elif not others and (found := _RANGE.fullmatch(term.removeprefix("not:"))):
            dropped.append(_range(found, alignment.num_sites))  # A file may exclude thousands.
        elif found := _CODON.fullmatch(term):
            codons += found[1]
        elif term != "all":
            others.append(term)

    chosen = np.full(alignment.num_sites, not ranges)
    for part in ranges:
        chosen[part] = True
    for part in dropped:
        chosen[part] = False
    if codons:
        chosen &= _codon_positions(alignment, codons)
    sites = np.flatnonzero(chosen)
    random = np.random.default_rng([seed, _SAMPLE_STREAM])
    for term in others:
        sites = _narrow(alignment, sites, term, random, rates)
    if not len(sites):
        raise InputError(f"--keep-sites {text[:200]} leaves no site. Choose more widely.")
    return sites


def site_terms(text: str) -> list[str]:
    """The terms of a --keep-sites expression, checked as far as can be without the sites."""
    tidy = re.sub(r" ?([-/\\:]) ?| (%)", r"\1\2", " ".join(text.lower().split()))
    terms = tidy.replace("least gappy", "least-gappy").replace(",", " ").split()
    if not terms:
        raise InputError(f"--keep-sites is empty. {_GRAMMAR}")
    if grouped := re.search(r"\d,0\d\d", text):
        raise InputError(f"--keep-sites has {grouped[0]!r}. Write numbers without commas in them.")
    for term in terms:
        name, _, amount = term.partition(":")
        if name not in _UNITS:
            known = _RANGE.fullmatch(term.removeprefix("not:")) or _CODON.fullmatch(term)
            if not known and term not in ("all", "variable", "informative"):
                raise InputError(f"--keep-sites does not know {term!r}. {_GRAMMAR}")
        elif not _AMOUNT.fullmatch(amount):
            raise InputError(
                f"--keep-sites {term} needs a number of {_UNITS[name]} or a percentage, "
                f"as in {name}:3 or {name}:50%."
            )
    return terms


def _range(found: re.Match[str], sites: int) -> slice:
    first, stride = int(found[1]), int(found[4] or 1)
    last = sites if found[2] or found[4] else first
    if found[3] and found[3].isdigit():
        last = int(found[3])
    if not 1 <= first <= last <= sites or stride == 0:
        raise InputError(
            f"--keep-sites {found[0]} does not fit sites 1 to {sites}. "
            "Give a rising range within them, with a stride of at least 1."
        )
    return slice(first - 1, last, stride)


def _codon_positions(alignment: Alignment, positions: str) -> Bools:
    if alignment.alphabet.kind == "protein":
        raise InputError("--keep-sites asks for codon positions, but the data are protein.")
    if alignment.num_sites % 3:
        raise InputError(
            f"--keep-sites asks for codon positions, but {alignment.num_sites} sites are not "
            "whole codons. Give the frame with ranges, such as 1-300/3,2-300/3."
        )
    return np.tile([position in positions for position in "123"], alignment.num_sites // 3)


def _narrow(
    alignment: Alignment, sites: Ints, term: str, random: np.random.Generator, rates: Rates | None
) -> Ints:
    name = term.partition(":")[0]
    if term == "variable":
        return sites[~invariant_sites(alignment)[sites]]
    if term == "informative":
        return sites[informative_sites(alignment)[sites]]
    if name == "not" and (found := _RANGE.fullmatch(term.partition(":")[2])):
        return np.setdiff1d(
            sites, np.arange(alignment.num_sites)[_range(found, alignment.num_sites)]
        )
    if name == "max-gaps":
        most = _amount(term, alignment.num_taxa)
        return sites[missing_by_site(alignment)[sites] <= most]
    if name == "least-gappy":
        order = np.argsort(missing_by_site(alignment)[sites], kind="stable")
        return np.sort(sites[order[: _amount(term, len(sites))]])
    if name == "random":
        return np.sort(random.choice(sites, _amount(term, len(sites)), replace=False))
    if name == "slowest" and rates is not None:
        wanted = _amount(term, len(sites))
        order = np.argsort(rates(alignment.take_sites(sites)), kind="stable") if wanted else sites
        return np.sort(sites[order[:wanted]])
    raise InputError(f"--keep-sites does not know {term!r}. {_GRAMMAR}")


def _amount(term: str, total: int) -> int:
    """The count after the colon. A percentage of `total` is rounded down."""
    name, _, text = term.partition(":")
    unit, amount = _UNITS[name], float(text[:-1]) * total / 100 if "%" in text else int(text)
    if amount > total + 1e-9:
        raise InputError(f"--keep-sites {term} is more than the {total} {unit} left. Ask for less.")
    return int(amount + 1e-9)
