"""Alphabets: the states of a model, and the symbols that stand for sets of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Kind = Literal["dna", "protein", "states"]

MAX_STATES = 20
MAX_CODES = 128
STATE_SYMBOLS = "0123456789ABCDEFGHIJ"


@dataclass(frozen=True)
class Alphabet:
    """Code `k` is written `symbols[k]` and allows the states in the bit set `masks[k]`.

    The first codes are the states themselves, in order. `recoded` marks states that are bins of
    residues: unlike morphological states, they mean the same at every site.
    """

    kind: Kind
    states: str
    symbols: tuple[str, ...]
    masks: tuple[int, ...]
    recoded: bool = field(default=False, compare=False)

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def unknown_mask(self) -> int:
        return (1 << self.size) - 1

    def describe(self) -> str:
        """For messages: "DNA", "protein" or "3 states (012)"."""
        named = {"dna": "DNA", "protein": "protein"}
        return named.get(self.kind, f"{self.size} states ({self.states})")

    def spell(self, mask: int) -> str:
        """The states in a bit set."""
        return "".join(state for bit, state in enumerate(self.states) if mask >> bit & 1)

    def with_sets(self, masks: Iterable[int]) -> "Alphabet":
        """This alphabet with a further code, written like {01}, for each set that has none."""
        new = sorted(set(masks) - set(self.masks))
        symbols = ["{" + self.spell(mask) + "}" for mask in new]
        return replace(self, symbols=(*self.symbols, *symbols), masks=(*self.masks, *new))


def make_alphabet(kind: Kind, states: str, ambiguous: Mapping[str, str]) -> Alphabet:
    """An alphabet of `states`, then the `ambiguous` symbols, then the gap."""
    sets = {**{state: state for state in states}, **ambiguous, "-": states}
    masks = (sum(1 << states.index(state) for state in members) for members in sets.values())
    return Alphabet(kind, states, tuple(sets), tuple(masks))


def state_alphabet(states: str) -> Alphabet:
    """Binary, morphological or recoded characters, such as "01" or "012345"."""
    return make_alphabet("states", states, {"?": states})


_IUPAC = "R=AG Y=CT S=CG W=AT K=GT M=AC B=CGT D=AGT H=ACT V=ACG N=ACGT"
_AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"

DNA = make_alphabet("dna", "ACGT", {code[0]: code[2:] for code in _IUPAC.split()})
PROTEIN = make_alphabet(
    "protein", _AMINO_ACIDS, {"B": "DN", "Z": "EQ", "J": "IL", "X": _AMINO_ACIDS}
)
