"""The models that partition files name: RAxML's words, and RAxML-NG's terms."""

import os
import re

from heterotree.data.alphabet import Kind
from heterotree.errors import InputError
from heterotree.models.additions import sort_additions
from heterotree.models.families import AUTOMATIC, suits_any_alphabet, usual_kind
from heterotree.models.grammar import Term, parse_terms, split_terms
from heterotree.models.matrices import PROTEIN_MATRICES
from heterotree.models.model import naming_model

# Words for a kind of data, and the matrix that they stand for when further terms follow.
_DATA_TYPES: dict[str, tuple[Kind, str]] = {
    **dict.fromkeys(["DNA", "NT", "RNA"], ("dna", "GTR")),
    **dict.fromkeys(["AA", "PROT", "PROTEIN"], ("protein", "auto")),
    **dict.fromkeys(["BIN", "BINARY"], ("states", "GTR2")),
    **dict.fromkeys(["MULTI", "MORPH"], ("states", "MK")),
}
_SUFFIXES = {"F": "F", "X": "FO"}
_RESPELT = {
    r"PROTGTR|GTR_UNLINKED|MULTI\d*_GTR": "GTR",
    r"MULTI\d*_MK": "MK",
    r"\[(.*)\]": r"\1",
    r"(G\d*)M(\{.*)?": r"\1\2",
    r"I[OU](\{.*)?": r"I\1",
    r"ASC_LEWIS": "ASC",
}


def names_a_model(text: str) -> bool:
    """Whether a label in a CHARPARTITION is a model, and not the name of a part."""
    if re.search("[+{]", text) or re.fullmatch(r"(?i)POISSON|GTR20|C[1-6]0|GG98", text):
        return True
    if not re.fullmatch(r"\w+", text) and os.path.isfile(text):
        return True
    return text.upper() in PROTEIN_MATRICES or usual_kind(Term(text)) != "protein"


def part_model(text: str, default: str, kind: Kind, *, inherit: bool) -> tuple[str, bool]:
    """The model string that a file's `text` stands for, and whether that honours `default`.

    With `inherit`, a bare name takes its further terms from `default`, as in RAxML and IQ-TREE.
    """
    first, *rest = (_respell(term.strip()) for term in _terms(text))
    bare, extra = not rest and "{" not in first, []
    if first.upper().startswith("ASC_"):
        first, extra = first[4:], ["ASC"]
    key = first.upper()
    if key[-1:] in _SUFFIXES and key[:-1] in (*_DATA_TYPES, *PROTEIN_MATRICES, "AUTO", "GTR"):
        first, key, extra = first[:-1], key[:-1], [_SUFFIXES[key[-1]], *extra]
    if re.fullmatch(r"(CODON|NT2AA)\d*", key):
        raise InputError(
            f"{key} data are not supported. Make a part of each codon position, "
            "or translate the alignment with convert."
        )
    if key in _DATA_TYPES:
        wanted, first = _DATA_TYPES[key]
        if wanted != kind:
            raise InputError(
                f"it is marked {key}, but the alignment's alphabet is {kind}. Correct the file, "
                "or set --alphabet. Different kinds of data cannot be combined."
            )
        if bare:
            return _overridden(default, extra), True
    if not (bare and inherit):
        return "+".join([first, *extra, *rest]), False
    matrix, *terms = _terms(default)
    varies = _additions(default).keys() & {"invariant sites", "rates"}
    if not varies and _key(matrix) in AUTOMATIC and key in PROTEIN_MATRICES:
        terms.append("G4")  # such files are written for RAxML's PROTGAMMA
    return _overridden("+".join([first, *terms]), extra), _key(matrix) in (key, *AUTOMATIC)


def for_recoded(text: str, *, any_values: bool) -> str:
    """`text` with the general matrix in place of one that needs the states before recoding.

    With `any_values`, values in the braces of GTR are taken to be for the new states.
    """
    first, *rest = _terms(text)
    term = Term(_key(first))
    general = suits_any_alphabet(term) and (any_values or "{" not in text)
    if general or term.key in AUTOMATIC or usual_kind(term) == "states":
        return text
    return "+".join(["GTR", *(term for term in rest if not re.match(r"(?i)\s*F\w?\s*\{", term))])


def _terms(text: str) -> list[str]:
    return [term for term in split_terms(text) if term] or [""]


def _additions(text: str) -> dict[str, Term]:
    with naming_model(text):
        return sort_additions(parse_terms(text)[1:])


def _key(term: str) -> str:
    return term.partition("{")[0].strip().upper()


def _respell(term: str) -> str:
    for pattern, ours in _RESPELT.items():
        if found := re.fullmatch(pattern, term, re.IGNORECASE):
            return found.expand(ours)
    return term


def _overridden(text: str, additions: list[str]) -> str:
    """`text` with `additions` in place of its own terms of the same roles."""
    if not additions:
        return text
    first, *rest = _terms(text)
    own = _additions(text)
    new = sort_additions(parse_terms("+".join(additions)))
    lost = [own[role].key for role in new if role in own]
    return "+".join([first, *additions, *(term for term in rest if _key(term) not in lost)])
