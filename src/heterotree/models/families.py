"""The named substitution models: the first term of a model string."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heterotree.data.alphabet import Alphabet, Kind
from heterotree.data.arrays import Floats
from heterotree.errors import InputError
from heterotree.models.exchangeabilities import Exchangeabilities
from heterotree.models.frequencies import Source
from heterotree.models.grammar import Term
from heterotree.models.matrices import (
    PROTEIN_MATRICES,
    Matrix,
    lower_triangle_places,
    protein_matrix,
    read_matrix,
)

# The class of A-C, A-G, A-T, C-G, C-T and G-T, numbered as the values in braces are; then the
# names with equal frequencies, and with unequal ones. The first of each is the one we write.
_DNA_TABLE = (
    ("000000", "JC JC69", "F81"),
    ("101101", "K2P K80", "HKY HKY85"),
    ("202212", "TNe TNef TrNe TrNef TN93e TN93ef", "TN TN93 TrN"),
    ("201102", "K3P K81 TPM1", "K3Pu K3Puf K81u K81uf TPM1u TPM1uf"),
    ("010212", "TPM2", "TPM2u TPM2uf"),
    ("012012", "TPM3", "TPM3u TPM3uf"),
    ("301123", "TIMe TIMef TIM1e TIM1ef", "TIM TIM1"),
    ("010323", "TIM2e TIM2ef", "TIM2"),
    ("013023", "TIM3e TIM3ef", "TIM3"),
    ("012314", "TVMe TVMef", "TVM"),
    ("012345", "SYM", "GTR"),
    ("101101", "", "T92"),
)
_DNA = {
    name.upper(): (ties, equal.split(), unequal.split()[0])
    for ties, equal, unequal in _DNA_TABLE
    for name in f"{equal} {unequal}".split()
}
AUTOMATIC = ("AUTO", "MFP")
_GENERAL = ("GTR", "REV")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_DNA, "dna"),
    **dict.fromkeys([*PROTEIN_MATRICES, "POISSON", "GTR20"], "protein"),
    **dict.fromkeys(["JC2", "CFN", "GTR2", "MK", "ORDERED", "GTRX"], "states"),
}
_KIND_WORDS = {"dna": "DNA", "protein": "protein", "states": "discrete-state"}
_EXAMPLES = {"dna": "GTR+F+G4", "protein": "LG+G4", "states": "MK+G4"}

_LATER = {
    r"C[FK]\d+|EX[23]|EHO|EX_EHO|UL[23]|LG4[MX]?|F?MIX|H\d*": ("mixtures of this kind are"),
    r"UNREST|NONREV|NQ\..*|(RY|WS|MK)?\d+\.\d+[A-Z]?": "non-reversible models are",
    r"GY\w*|MG\w*|KOSI07|SCHN05|ECM\w*|F1X4|F3X4": "codon models are",
}


@dataclass(frozen=True, eq=False)
class Family:
    """What the first term settles.

    `default` is the source of frequencies when no +F term is given, `own` the frequencies that
    come with a matrix, and `equal_label` a name that already implies equal frequencies.
    """

    exchangeabilities: Exchangeabilities
    default: Source
    own: Floats | None = None
    equal_label: str | None = None
    file: Path | None = None


def is_automatic(text: str) -> bool:
    return text.partition("+")[0].strip().upper() in AUTOMATIC


def suits_any_alphabet(term: Term) -> bool:
    return term.key in (*_GENERAL, *AUTOMATIC)


def is_built_in(term: Term) -> bool:
    """Any other matrix is read from the file of that name."""
    return suits_any_alphabet(term) or term.key in _KINDS


def usual_kind(term: Term) -> Kind:
    """The kind of data that a model is meant for. A matrix file is taken to be for proteins."""
    return "dna" if suits_any_alphabet(term) else _KINDS.get(term.key, "protein")


def default_model(alphabet: Alphabet) -> str:
    if alphabet.size == 2:
        return "GTR2+FO+G4"
    # Bins differ in frequency and in how readily they exchange, which MK denies.
    return "GTR+F+G4" if alphabet.recoded else _EXAMPLES[alphabet.kind]


def refuse_if_unsupported(term: Term) -> None:
    if re.fullmatch(r"N?CAT\d*(-.*)?", term.key):
        raise InputError(f"{term.text} is a Bayesian mixture; use it with `heterotree bayes`")
    if re.fullmatch(r"MF|TEST\w*|MERGE", term.key):
        how = "-p FILE --merge" if term.key == "MERGE" else "or -m auto"
        raise InputError(f"in place of {term.text}, use the select command {how}")
    for pattern, what in _LATER.items():
        if re.fullmatch(pattern, term.key):
            raise InputError(f"{term.text}: {what} not supported yet; use a model such as GTR+F+G4")


def make_family(term: Term, alphabet: Alphabet) -> Family:
    key, size = term.key, alphabet.size
    if key in _GENERAL:
        key = {"dna": "GTR", "protein": "GTR20"}.get(alphabet.kind, "GTR2" if size == 2 else "REV")
    elif key not in _KINDS:
        return _from_file(term, alphabet)
    elif _KINDS[key] != alphabet.kind or (key in ("JC2", "CFN", "GTR2") and size != 2):
        wanted = "two-state" if key in ("JC2", "CFN", "GTR2") else _KIND_WORDS[_KINDS[key]]
        if alphabet.recoded:
            raise InputError(
                f"{term.text} is a model for {wanted} data, but these are recoded to {size} "
                f"states; use a model such as {default_model(alphabet)}"
            )
        raise InputError(
            f"{term.text} is a model for {wanted} data, but the alphabet is "
            f"{_KIND_WORDS[alphabet.kind]} with {size} states; use a model such as "
            f"{default_model(alphabet)}, or set --alphabet"
        )
    if key in _DNA:
        return _dna_family(key, term)
    pairs = size * (size - 1) // 2
    if key == "GTR20":
        # Unlike those of GTR on DNA, its values are listed in the order of a PAML file.
        ties = lower_triangle_places(size)
        guess = protein_matrix("LG").pairs[ties.argsort()]
        values = _values(term, pairs)
        return Family(Exchangeabilities(key, size, ties, values, guess, listed=True), "counted")
    if key in ("GTRX", "REV") and pairs > 1:
        values = _values(term, pairs)
        general = Exchangeabilities("GTR", size, np.arange(pairs), values, listed=True)
        return Family(general, "equal" if key == "GTRX" else "counted")
    term.forbid_values()
    if key in PROTEIN_MATRICES:
        return _empirical(PROTEIN_MATRICES[key], protein_matrix(key))
    if key in ("JC2", "CFN", "GTR2", "GTRX"):
        default: Source = "estimated" if key == "GTR2" else "equal"
        return Family(_fixed("GTR2", 2, np.ones(1)), default, equal_label="JC2")
    rows, columns = np.triu_indices(size, 1)
    values = (columns - rows == 1).astype(float) if key == "ORDERED" else np.ones(pairs)
    label = "Poisson" if key == "POISSON" else key
    return Family(_fixed(label, size, values), "equal", equal_label=label)


def _fixed(label: str, size: int, pairs: Floats) -> Exchangeabilities:
    return Exchangeabilities(label, size, np.arange(len(pairs)), pairs)


def _dna_family(key: str, term: Term) -> Family:
    digits, equal_names, label = _DNA[key]
    ties = np.array([int(digit) for digit in digits])
    count = int(ties.max()) + 1
    if count == 1:
        term.forbid_values()
    guess = np.ones(count)
    guess[ties[[1, 4]]] = 3.0  # transitions
    values = _values(term, count) if count > 1 else np.ones(1)
    return Family(
        Exchangeabilities(label, 4, ties, values, guess, listed=count > 1),
        "equal" if key in map(str.upper, equal_names) else "counted",
        equal_label=equal_names[0] if equal_names else None,
    )


def _values(term: Term, count: int) -> Floats:
    """The value of each class. The last, the reference, is 1 unless it is given too."""
    if term.values is None:
        return np.full(count, np.nan)
    meaning = f"{count - 1} relative rate{'s' * (count > 2)} (or {count}, with the reference)"
    return np.append(term.numbers((count - 1, count), meaning, free=True), 1.0)[:count]


def _empirical(label: str, matrix: Matrix, file: Path | None = None) -> Family:
    exchangeabilities = _fixed(label, len(matrix.frequencies), matrix.pairs)
    return Family(exchangeabilities, "matrix", matrix.frequencies, file=file)


def _from_file(term: Term, alphabet: Alphabet) -> Family:
    if os.path.isfile(term.text):
        term.forbid_values()
        path = Path(term.text)
        return _empirical(term.text, read_matrix(path, alphabet.size), path)
    refuse_if_unsupported(term)
    if term.key in ("FLU", "FLAVI", "HIVB", "HIVW", "PMB", "EAL", "ELM", "Q.LG", "Q.PFAM_GB"):
        raise InputError(f"the {term.text} matrix is not included; give the path of its PAML file")
    known = ["GTR", *(key for key, kind in _KINDS.items() if kind == alphabet.kind)]
    close = difflib.get_close_matches(term.key[:40], known, n=1)
    remedy = f"did you mean {close[0]}?" if close else f"try {default_model(alphabet)}"
    if any(re.fullmatch(re.escape(name) + r"[\d.?]+", term.key) for name in known):
        remedy = "if the shell removed its braces, put the model string in quotes"
    raise InputError(f"'{term.text}' is neither a known model nor a matrix file; {remedy}")
