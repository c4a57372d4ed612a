"""Recoding: merging the states of an alphabet into a few bins."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, STATE_SYMBOLS, Alphabet, state_alphabet
from heterotree.data.recoding_random import DAYHOFF6, random_bins
from heterotree.errors import InputError

USUAL_SCHEME = {"dna": "ry", "protein": "dayhoff6"}
_NUCLEOTIDE = {"ry": "AG CT", "sw": "CG AT", "km": "GT AC", "agy": "A G CT", "rct": "AG C T"}
# Amino acids that a scheme does not list each have a bin of their own.
_AMINO_ACID = {
    "dayhoff2": "ACFGILMVW DEHKNPQRSTY",
    "dayhoff4": "AGPST DENQ HKR FILMVWY",
    "dayhoff6": " ".join(DAYHOFF6),
    "dayhoff9": "DEHNQ ILMV FY AST KR G P C W",
    "dayhoff12": "DEQ ILMV FY HKR",
    "dayhoff15": "DEQ LM IV FY",
    "dayhoff18": "FY LM",
    "kgb6": "AGPS DEHKNQRT ILM W FY CV",
    "ce": "AG DE FY KR ILMV NQ ST",
    "sr2": "ADEGKNPQRST CFHILMVWY",
    "sr3": "ADEGNPST CHKQRW FILMVY",
    "sr4": "AGNPST CHWY DEKQR FILMV",
    "sr5": "AGPST CFWY DEN HKQR ILMV",
    "sr6": "APST CW DEGN FHY ILMV KQR",
    "sr7": "AGST CW DEN FY HP ILMV KQR",
    "sr8": "AST CG DEN FY HP ILV KQR MW",
    "sr9": "AST CW DE FY GN HQ ILV KR MP",
    "sr10": "AST CW DE FY GN HQ IV KR LM",
    "sr11": "AST DE FY GN HQ IV KR LM",
    "sr12": "AST DE FY HQ IV KR LM",
    "sr13": "AST DE FY IV KR LM",
    "sr14": "AST DE FL IV KR",
    "sr15": "AST DE IV KR",
    "sr16": "AT DE IV KR",
    "sr17": "AT DE IV",
    "sr18": "DE IV",
    "sr19": "IV",
}
_LEFT_OUT = {"dayhoff4": "C"}
_SYNONYMS = {"hp": "dayhoff2", "dayhoff": "dayhoff6", "yr": "ry", "ws": "sw", "mk": "km"}
_CHOICES = {
    "dna": "ry, sw, km, agy, rct, ry:3 (third codon positions only), minmax, or bins such as AG,CT",
    "protein": "dayhoff6 (also 2, 4, 9, 12, 15, 18), sr2 to sr19, kgb6, ce, minmax, minmax:6, "
    "random, random:90, or bins such as AGPST,DENQ,HKR,ILMV,FWY,C",
    "states": "minmax, or bins of the states such as 01,23",
}


@dataclass(frozen=True)
class Scheme:
    """Bin `k` becomes state `k`. A state that is in no bin becomes unknown.

    With `positions`, such as "3", only those codon positions change and the data stay DNA.
    """

    name: str
    bins: tuple[str, ...]
    positions: str = ""

    def symbols(self) -> list[str]:
        """What each bin is written as."""
        if self.positions:
            return [DNA.symbols[DNA.masks.index(_mask(members, DNA))] for members in self.bins]
        return list(STATE_SYMBOLS[: len(self.bins)])

    def left_out(self, alphabet: Alphabet) -> str:
        return alphabet.spell(~_mask("".join(self.bins), alphabet))


def named_scheme(name: str, alphabet: Alphabet, seed: int = 0) -> Scheme:
    """The scheme that `name` stands for or spells out. Only random schemes use `seed`."""
    head, colon, value = (part.strip() for part in name.lower().partition(":"))
    key = re.sub(r"[-_&\s]", "", head)
    key = _SYNONYMS.get(key, key)
    if key in _NUCLEOTIDE:
        _require(name, DNA, alphabet)
        scheme = Scheme(key, tuple(_NUCLEOTIDE[key].split()))
    elif key == "random":
        _require(name, PROTEIN, alphabet)
        percent = _percent(name, value) if colon else None
        return Scheme(f"random:{percent}" if colon else key, random_bins(seed, percent))
    elif key in _AMINO_ACID:
        _require(name, PROTEIN, alphabet)
        alone = set(PROTEIN.states) - set(_AMINO_ACID[key] + _LEFT_OUT.get(key, ""))
        scheme = Scheme(key, (*_AMINO_ACID[key].split(), *sorted(alone)))
    elif len(words := head.upper().replace(",", " ").split()) > 1:
        scheme = _spelt_out(name, words, alphabet)
    else:
        close = difflib.get_close_matches(key[:40], [*_NUCLEOTIDE, *_AMINO_ACID, "minmax"], n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"There is no recoding scheme {name!r}.{hint} {_choices(alphabet)}")
    return _at_positions(name, scheme, value, alphabet) if colon else scheme


def recode_alignment(alignment: Alignment, scheme: Scheme) -> Alignment:
    """Gaps stay gaps, and an ambiguous symbol is unknown unless one bin holds all its states."""
    old = alignment.alphabet
    new = old
    if not scheme.positions:
        new = replace(state_alphabet("".join(scheme.symbols())), recoded=True)
    elif alignment.num_sites % 3:
        raise InputError(
            f"The scheme {scheme.name} asks for codon positions, but {alignment.num_sites:,} sites "
            "are not whole codons. Cut the alignment to its frame with convert --keep-sites."
        )
    table = np.full(len(old.symbols), new.masks.index(new.unknown_mask), dtype=np.uint8)
    for members, symbol in zip(scheme.bins, scheme.symbols(), strict=True):
        table[np.array(old.masks) & ~_mask(members, old) == 0] = new.symbols.index(symbol)
    table[old.symbols.index("-")] = new.symbols.index("-")
    parts = [slice(int(position) - 1, None, 3) for position in scheme.positions] or [slice(None)]
    codes = alignment.codes.copy()
    for row in codes:  # by rows, since indexing widens the codes to 64 bits
        for part in parts:
            row[part] = table[row[part]]
    return Alignment(alignment.names, codes, new)


def _mask(members: Iterable[str], alphabet: Alphabet) -> int:
    return sum(1 << alphabet.states.index(state) for state in members)


def _choices(alphabet: Alphabet) -> str:
    return f"For {alphabet.describe()}, use {_CHOICES[alphabet.kind]}."


def _require(name: str, wanted: Alphabet, alphabet: Alphabet) -> None:
    if alphabet.kind != wanted.kind:
        remedy = " Codons can be translated with convert --translate." * (alphabet.kind == "dna")
        raise InputError(
            f"The scheme {name} is for {wanted.describe()}, but the data are "
            f"{'already recoded to ' * alphabet.recoded}{alphabet.describe()}. "
            f"{_choices(alphabet)}{remedy}"
        )


def _percent(name: str, value: str) -> int:
    found = re.fullmatch(r"([0-9]{1,3})(?:\.0*)?\s*%?", value)
    if not found:
        raise InputError(f"The scheme {name} needs a whole percentage, as in random:90.")
    return int(found[1])


def _spelt_out(name: str, words: list[str], alphabet: Alphabet) -> Scheme:
    if alphabet.kind == "dna":
        words = [word.replace("U", "T") for word in words]
    bins = tuple("".join(sorted(word)) for word in words if not word.startswith("MISSING="))
    dropped = "".join(word.partition("=")[2] for word in words if word.startswith("MISSING="))
    listed = "".join(bins) + dropped
    if foreign := sorted(set(listed) - set(alphabet.states)):
        fault = f"has {', '.join(foreign)}, but the states are {alphabet.states}. Use only those"
    elif twice := sorted({state for state in listed if listed.count(state) > 1}):
        fault = f"lists {', '.join(twice)} more than once. Put each state in one bin"
    elif absent := "".join(sorted(set(alphabet.states) - set(listed))):
        fault = f"leaves out {absent}. Put every state in a bin, or add ,missing={absent}"
    elif len(bins) < 2:
        fault = "has fewer than two bins. Give at least two"
    else:
        return Scheme(",".join(bins) + f",missing={dropped}" * bool(dropped), bins)
    raise InputError(f"The scheme {name} {fault}.")


def _at_positions(name: str, scheme: Scheme, value: str, alphabet: Alphabet) -> Scheme:
    found = re.fullmatch(r"(?:codons?)?([123][123, ]*)", value)
    if alphabet.kind != "dna" or not found:
        raise InputError(
            f"The scheme {name} is not understood: a colon gives the codon positions of a "
            f"nucleotide scheme, as in ry:3 or ry:13. {_choices(alphabet)}"
        )
    positions = "".join(position for position in "123" if position in found[1])
    if positions == "123":
        return scheme
    return Scheme(f"{scheme.name}:{positions}", scheme.bins, positions)
