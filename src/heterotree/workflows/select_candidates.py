"""The models that `auto` stands for. Nothing here loads Numba."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.errors import InputError
from heterotree.models.additions import make_rates, sort_additions
from heterotree.models.families import is_automatic
from heterotree.models.grammar import Term, format_values, parse_terms
from heterotree.models.matrices import PROTEIN_MATRICES
from heterotree.models.model import make_model

# The most general come first, so that their likelihoods bound those of the rest.
_UNEQUAL = "GTR TVM TIM TIM2 TIM3 TN K3Pu TPM2u TPM3u HKY F81"
_EQUAL = "SYM TVMe TIMe TIM2e TIM3e TNe K3P TPM2 TPM3 K2P JC"
_FREE = (4, 3, 2, *range(5, 11))
_RATES = ("+G4", "+I+G4", *(f"{i}+R{count}" for i in ("", "+I") for count in _FREE), "+I", "")

# A mixture needs many sites to pay, and costs as much as a plain model for each profile.
MIN_MIXTURE_SITES = 1000
MIXTURE_CELLS = {"C20": 5_000_000, "C60": 500_000}  # the most taxa times sites
JOINT_CELLS = 10_000_000  # the most taxa times sites times profiles for a mixture with +NHS


@dataclass(frozen=True)
class Grid:
    """Each of `matrices` (with its frequencies) under each of `rates`, and `ending` after both.

    `imposed` holds terms such as +NHS or +C20, which the winner is to take. Otherwise, if
    `extended`, non-homogeneous models and mixtures compete with it, and with `tries_t92` also
    those that vary G+C content alone.
    """

    matrices: tuple[str, ...]
    rates: tuple[str, ...]
    ending: str = ""
    imposed: str = ""
    extended: bool = False
    tries_t92: bool = False

    def text(self, matrix: str, rates: str, more: str = "") -> str:
        return matrix + more + rates + self.ending


@dataclass(frozen=True)
class Candidates:
    """A grid to search, and models that are all to be fitted. The plain model `first` leads."""

    first: str
    grid: Grid | None
    listed: tuple[str, ...] = ()

    def conditioned(self) -> "Candidates":
        """The same with +ASC, unless the user has named models or terms that rule it out."""
        grid = self.grid
        if grid is None or self.listed:
            return self
        rates = tuple(each for each in grid.rates if not each.startswith("+I"))
        if not rates or not admits_ascertainment("auto" + grid.imposed):
            return self
        grid = replace(grid, rates=rates, ending="+ASC")
        return Candidates(grid.text(grid.matrices[0], rates[0]), grid)


def make_candidates(
    models: Sequence[str],
    alphabet: Alphabet,
    *,
    matrices: Sequence[str] = (),
    rates: Sequence[str] = (),
    extended: bool = False,
) -> Candidates:
    """One of `models` may be `auto`, which `matrices` and `rates` narrow down."""
    listed = tuple(text for text in models if not is_automatic(text))
    for text in filter(is_automatic, models):
        grid = _make_grid(text, alphabet, matrices, _read_rates(rates), extended)
        return Candidates(grid.text(grid.matrices[0], grid.rates[0]), grid, listed)
    return Candidates("auto" + "+ASC" * has_ascertainment(listed[0]), None, listed)


def affordable_mixtures(alignment: Alignment) -> list[str]:
    if alignment.alphabet.kind != "protein" or alignment.num_sites < MIN_MIXTURE_SITES:
        return []
    return [name for name, most in MIXTURE_CELLS.items() if alignment.codes.size <= most]


def has_ascertainment(text: str) -> bool:
    return any(term.key == "ASC" for term in parse_terms(text)[1:])


def admits_ascertainment(text: str) -> bool:
    """Whether the model is to be chosen, and has no addition that rules out +ASC."""
    if not is_automatic(text):
        return False
    return not sort_additions(parse_terms(text)[1:]).keys() & {"invariant sites", "profiles"}


def _make_grid(
    text: str, alphabet: Alphabet, matrices: Sequence[str], rates: Sequence[str], extended: bool
) -> Grid:
    terms = {role: _spell(term) for role, term in sort_additions(parse_terms(text)[1:]).items()}
    frequencies, ending = terms.pop("frequencies", ""), terms.pop("ascertainment", "").upper()
    invariant, variable = terms.pop("invariant sites", ""), terms.pop("rates", "")
    if rates and (invariant or variable):
        raise InputError(f"{text} and --rates both set the rates. Leave out one of them.")
    if variable:
        rates = _read_rates([invariant + variable])
    elif invariant:
        rates = _read_rates([invariant + each.removeprefix("+I") for each in _RATES])
    elif not rates:
        # Under a mixture each further class costs as much again for every profile.
        rates = ["+G4"] if "profiles" in terms else _RATES
        rates = [each for each in rates if not (ending and each.startswith("+I"))]
    names = dict.fromkeys(_matrices(alphabet, matrices, frequencies))
    imposed = "".join(terms.values())
    if "lineages" in terms and alphabet.kind != "protein" and not (matrices or frequencies):
        names = {name: None for name in names if name.endswith("+F")} or {next(iter(names)): None}
    extended &= not (imposed or frequencies)  # the rivals bring frequencies of their own
    t92 = not matrices or any(parse_terms(name)[0].key == "T92" for name in matrices)
    return Grid(tuple(names), tuple(rates), ending, imposed, extended, t92)


def _read_rates(given: Sequence[str]) -> list[str]:
    """Their usual spellings, in the order of the search. As in IQ-TREE, R is R2 to R10."""
    names = []
    for text in (text.strip().removeprefix("+").upper() for text in given):
        if text in ("R", "I+R"):
            names += [f"+{text}{count}" for count in range(2, 11)]
            continue
        try:
            terms = {} if text in ("E", "") else sort_additions(parse_terms(text))
            names.append(
                make_rates(terms.pop("rates", None), terms.pop("invariant sites", None)).name
            )
            if terms:
                raise InputError("it holds more than rates")
        except InputError as error:
            raise InputError(
                f"'{text}' is not a model of rates such as E (equal), I, G4, I+G4 or R: {error}."
            ) from None
    return [name for name in _RATES if name in names] + sorted(set(names) - set(_RATES))


def _spell(term: Term) -> str:
    return f"+{term.text}{'' if term.values is None else format_values(term.values)}"


def _matrices(alphabet: Alphabet, given: Sequence[str], frequencies: str) -> list[str]:
    for name in given:
        model = make_model(name, alphabet, None)
        if is_automatic(name) or model.num_classes > 1 or model.lineages or model.ascertainment:
            raise InputError(f"--matrices takes plain matrices, but has {name}. Use --models.")
    if alphabet.kind == "protein":
        endings = [frequencies] if frequencies else ["", "+F"]
        names = given or PROTEIN_MATRICES.values()
        return [name + end * ("+" not in name) for name in names for end in endings]
    if given:
        return [name + frequencies * ("+" not in name) for name in given]
    if alphabet.kind == "dna":
        unequal = [name + (frequencies or "+F") for name in _UNEQUAL.split()]
        return unequal if frequencies else unequal + _EQUAL.split()
    if alphabet.size == 2:
        return ["GTR2" + frequencies] if frequencies else ["GTR2+FO", "JC2"]
    if not alphabet.recoded:  # a morphological state means something else at every site
        return ["MK" + frequencies]
    endings = [frequencies] if frequencies else ["+F", "+FQ"]
    return [name + ending for ending in endings for name in ("GTR", "MK")]
