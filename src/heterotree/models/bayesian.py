"""The models of `bayes`, from their strings. The priors are PhyloBayes's."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from heterotree.data.alphabet import Alphabet, state_alphabet
from heterotree.data.arrays import Floats, Ints
from heterotree.errors import InputError
from heterotree.models.additions import make_frequencies, make_rates, sort_additions
from heterotree.models.exchangeabilities import Exchangeabilities
from heterotree.models.families import Family, is_automatic, make_family
from heterotree.models.grammar import Term, parse_terms
from heterotree.models.model import naming_model

DEFAULT_MODEL = "CAT-GTR+G4"
MAX_COMPONENTS = 5000
MAX_CLASSES = 16
_MOST_STEPS = 3
LONGEST = 100.0  # the prior on raw lengths ends here, since a history's cost grows with the length
HYPERPRIOR_RATE = 0.1  # of the exponential priors on the lengths' rate and on the concentration

# B-bin. The codings are MrBayes's names for the columns that the data can hold.
Coding = Literal["noabsencesites", "all"]
CATEGORIES = 5
BINARY = state_alphabet("01")
_PRESENCE = re.compile(r"\s*B[-_ ]?bin\s*(\+.*)?", re.I)

# Papers also write CAT+GTR and CATGTR, and a bare CAT for CAT-F81.
_MIXTURE = re.compile(r"\s*(N?)CAT(\d{0,9})\s*(-|\+(?!\s*([GRI]\d*|F[OQ]?|ASC|NH\w*)\b))?", re.I)


@dataclass(frozen=True, eq=False)
class BayesModel:
    """`components` is None for a Dirichlet process. Whatever else is None or NaN is sampled.

    Pair p of states (upper triangle, row by row) exchanges at `exchange[ties[p]]`.
    `branch_mean` is the prior mean of lengths in substitutions, in place of the usual hyperprior.
    """

    name: str
    alphabet: Alphabet
    components: int | None
    ties: Ints
    exchange: Floats
    frequencies: Floats | None
    classes: int
    alpha: float | None
    branch_mean: float | None
    file: Path | None

    @property
    def is_mixture(self) -> bool:
        return self.components != 1

    @property
    def is_f81(self) -> bool:
        return bool((self.exchange == 1).all())

    @property
    def free_exchange(self) -> bool:
        return bool(np.isnan(self.exchange).any())


@dataclass(frozen=True, eq=False)
class PresenceModel(BayesModel):
    """B-bin: two states, whose frequencies vary across characters as Beta(alpha, alpha)."""

    coding: Coding


def is_presence(text: str) -> bool:
    return _PRESENCE.fullmatch(text) is not None


def make_presence_model(
    text: str, coding: Coding | None, branch_prior: str | None
) -> PresenceModel:
    """With the priors of Höhl and Ragan (2007), unless `branch_prior` says otherwise."""
    with naming_model(text):
        if "+" in text:
            raise InputError("B-bin takes no additions; --coding says what it corrects for")
    if coding not in (None, "noabsencesites", "all"):
        raise InputError(f"--coding is '{coding}', but must be noabsencesites or all.")
    return PresenceModel(
        "B-bin",
        BINARY,
        components=1,
        ties=np.zeros(1, np.int64),
        exchange=np.full(1, 2.0),  # so that raw lengths count changes
        frequencies=np.full(2, 0.5),
        classes=CATEGORIES,
        alpha=None,
        branch_mean=0.1 if branch_prior is None else _branch_mean(branch_prior),
        file=None,
        coding=coding or "noabsencesites",
    )


def make_bayes_model(
    text: str, alphabet: Alphabet, counts: Floats | None, branch_prior: str | None
) -> BayesModel:
    """A model string as for `infer`, whose matrix may follow CAT- or nCAT60-."""
    branch_mean = None if branch_prior is None else _branch_mean(branch_prior)
    with naming_model(text):
        if alphabet.size < 2:
            raise InputError("the data have only one state, and a model needs at least two")
        components, prefix, rest = _mixture(DEFAULT_MODEL if _is_auto(text) else text)
        first, *terms = parse_terms(rest)
        if any(re.fullmatch(r"C[1-6]0|PM\d+|PMSF", term.key) for term in (first, *terms)):
            raise InputError("bayes samples its own profiles; use CAT-LG+G4, or nCAT20-LG+G4")
        additions = sort_additions(terms)
        family = _family(first, alphabet)
        _refuse_unsupported(additions, family, components)
        rates = make_rates(additions.get("rates"), None)
        if rates.count > MAX_CLASSES:
            raise InputError(f"bayes takes at most {MAX_CLASSES} rate classes; use +G4")
        frequencies = make_frequencies(additions.get("frequencies"), family, alphabet, counts)

    exchange, shape = family.exchangeabilities, additions.get("rates")
    sampled = components != 1 or frequencies.source in ("counted", "estimated")
    name = prefix + {"GTR20": "GTR", "GTR2": "F81"}.get(exchange.name, exchange.name)
    if not sampled and frequencies.source == "equal" and family.equal_label:
        name = family.equal_label + exchange.name.removeprefix(exchange.label)
    elif not sampled:
        name += frequencies.name
    elif components == 1 and family.default not in ("counted", "estimated"):
        name += "+F"
    values = exchange.given
    if not np.isnan(values).any():
        values = values / values[exchange.ties].mean()
    alpha = None if shape is None or shape.values is None else float(shape.values[0])
    return BayesModel(
        name + rates.name,
        alphabet,
        components,
        exchange.ties,
        values,
        None if sampled else frequencies.values(np.empty(0)),
        rates.count,
        1.0 if shape is None else alpha,
        branch_mean,
        family.file,
    )


def _is_auto(text: str) -> bool:
    if not is_automatic(text):
        return False
    if "+" in text:
        raise InputError(f"name the whole model, as in {DEFAULT_MODEL}")
    return True


def _prefix(text: str) -> re.Match[str] | None:
    return None if os.path.isfile(text.partition("+")[0]) else _MIXTURE.match(text)


def without_mixture(text: str) -> str:
    """The string less its CAT- or nCAT60-."""
    return text[found.end() :] if (found := _prefix(text)) else text


def _mixture(text: str) -> tuple[int | None, str, str]:
    """The number of components, the start of the name, and the rest of the string."""
    found, rest = _prefix(text), without_mixture(text)
    if not found:
        return 1, "", text
    rest = "F81" + rest if rest.lstrip()[:1] in ("", "+") else rest
    if not found[1] and not found[2]:
        return None, "CAT-", rest
    if not found[2] or not 1 <= int(found[2]) <= MAX_COMPONENTS:
        raise InputError(f"nCAT needs 1 to {MAX_COMPONENTS:,} components, as in nCAT60-F81+G4")
    if int(found[2]) == 1:  # one profile, which is sampled
        return 1, "", rest + "+F"
    return int(found[2]), f"nCAT{int(found[2])}-", rest


def _family(term: Term, alphabet: Alphabet) -> Family:
    if term.key not in ("F81", "POISSON"):
        return make_family(term, alphabet)
    term.forbid_values()
    ties = np.zeros(alphabet.size * (alphabet.size - 1) // 2, np.int64)
    equal = Exchangeabilities("F81", alphabet.size, ties, np.ones(1))
    label = "JC" if alphabet.kind == "dna" else "Poisson"
    return Family(equal, "counted" if term.key == "F81" else "equal", equal_label=label)


def _refuse_unsupported(additions: dict[str, Term], family: Family, components: int | None) -> None:
    for role, term in additions.items():
        if role == "frequencies" and components != 1:
            raise InputError(f"a mixture samples its own profiles; leave out +{term.text}")
        if role != "frequencies" and (role != "rates" or not term.key.startswith("G")):
            raise InputError(f"bayes does not take +{term.text}; the additions are +G4 and +F")
    exchange = family.exchangeabilities
    if exchange.label == "T92":
        raise InputError("bayes does not take T92; use HKY")
    # The chance of a change that takes many steps is lost to rounding on short branches.
    matrix = exchange.matrix(exchange.box.start)
    linked = (matrix > 1e-6 * matrix.max()) | np.eye(len(matrix), dtype=bool)
    if not np.linalg.matrix_power(linked, _MOST_STEPS).all():
        raise InputError(
            f"bayes needs a path of at most {_MOST_STEPS} changes between any two states, and "
            "this model's rates of 0 allow none; use GTR or F81"
        )


def _branch_mean(text: str) -> float:
    number = r"(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d+)?"
    found = re.fullmatch(rf"\s*exp(?:onential)?\s*:\s*({number})\s*", text, re.I)
    if not found or not 1e-6 <= float(found[1]) <= 10:
        raise InputError(
            f"--branch-prior is '{text}', but takes exp:MEAN with a mean from 0.000001 to 10. "
            "MrBayes's exponential(10) gives a rate, and is exp:0.1 here."
        )
    return float(found[1])
