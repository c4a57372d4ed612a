"""The options of the alignment-free methods: which method takes which, and their defaults."""

from dataclasses import dataclass, replace
from typing import Any

from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.methods.distance.mash import mash_settings
from heterotree.methods.distance.spaced import spaced_settings
from heterotree.methods.distance.words import check_range, check_words, longest_word, word_length

OPTIONS = {
    "euclidean": ("k", "strands"),
    "standardized": ("k", "background", "strands"),
    "fractional": ("k", "strands"),
    "fractional-scaled": ("k", "strands"),
    "word-poisson": ("k", "background", "strands"),
    "composition": ("k", "vector", "strands"),
    "w-metric": (),
    "lempel-ziv": ("strands",),
    "acs": ("strands",),
    "pattern-ml": ("pattern", "budget"),
    "pattern-sim": ("pattern", "budget"),
    "mash": ("k", "sketch"),
    "spaced-words": ("k", "spaces", "masks", "threshold", "sketch"),
}
PATTERN = (4, 16)
BUDGET = 5000
MAX_PATTERN_WIDTH = 32
MAX_PATTERN_TAXA = 1000
MAX_SUBSTRING_LENGTH = 50_000_000


@dataclass(frozen=True)
class Settings:
    """None asks for the default. `pattern` is L and W, and `budget` is in millions of steps."""

    k: int | None = None
    background: str | None = None
    vector: str | None = None
    strands: str | None = None
    pattern: tuple[int, int] | None = None
    budget: int | None = None
    sketch: int | None = None
    spaces: int | None = None
    masks: int | None = None
    threshold: int | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def check_options(method: str, settings: Settings) -> None:
    """Refuse an unknown method, and options that the method has no use for."""
    if method not in OPTIONS:
        raise InputError(f"--method is '{method}', but must be one of {', '.join(OPTIONS)}.")
    for name in settings.given():
        if name not in OPTIONS[method]:
            users = ", ".join(other for other, names in OPTIONS.items() if name in names)
            raise InputError(
                f"{'-' if name == 'k' else '--'}{name} does not apply to {method}. "
                f"Leave it out, or give --method one of {users}."
            )


def complete(sequences: Sequences, method: str, settings: Settings) -> Settings:
    """The settings, checked against the sequences, with a value for each option that applies."""
    check_options(method, settings)
    if method in ("mash", "spaced-words"):
        check = mash_settings if method == "mash" else spaced_settings
        found: dict[str, Any] = check(sequences, **settings.given())
        return Settings(**found)
    _check_data(sequences, method)
    names, kind = OPTIONS[method], sequences.residues.alphabet.kind
    if "k" in names:
        shorter = method == "composition"
        k = word_length(sequences, shorter) if settings.k is None else settings.k
        check_range("-k", k, 3 if shorter else 1, longest_word(sequences.alphabet.size))
        check_words(sequences, k)
        settings = replace(settings, k=int(k))
    if "background" in names:
        choices = ("jtt", "jtt-first") * (kind == "protein") + ("observed", "equal")
        settings = replace(settings, background=_pick("background", settings.background, choices))
    if "vector" in names:
        settings = replace(settings, vector=_pick("vector", settings.vector, ("seen", "all")))
    if "strands" in names and kind == "dna":
        # Contigs come in either orientation, and genes in one.
        contigs = any(sequences.break_code in codes for codes in sequences.codes)
        choices = ("both", "given") if contigs else ("given", "both")
        settings = replace(settings, strands=_pick("strands", settings.strands, choices))
    elif settings.strands is not None:
        raise InputError("--strands is for DNA, and these are not DNA sequences. Leave it out.")
    if "pattern" in names:
        least, width = settings.pattern or PATTERN
        check_range("The W of --pattern", width, 2, MAX_PATTERN_WIDTH)
        check_range("The L of --pattern", least, 2, width)
        budget = BUDGET if settings.budget is None else settings.budget
        check_range("--budget", budget, 1, 10**9)
        settings = replace(settings, pattern=(int(least), int(width)), budget=int(budget))
    return settings


def _pick(name: str, value: str | None, choices: tuple[str, ...]) -> str:
    """The first choice is the default."""
    if value is None:
        return choices[0]
    if value.lower() not in choices:
        raise InputError(
            f"--{name} is '{value}', but for these sequences must be one of {', '.join(choices)}."
        )
    return value.lower()


def _check_data(sequences: Sequences, method: str) -> None:
    patterns = method.startswith("pattern")
    if (patterns or method == "w-metric") and sequences.residues.alphabet.kind != "protein":
        raise InputError(
            f"{method} scores amino acids, but the data are "
            f"{sequences.residues.alphabet.describe()}. Give proteins, or leave out --method."
        )
    if method == "w-metric" and sequences.scheme:
        raise InputError(
            "w-metric scores amino acids, not their classes. Leave out --recode, or use "
            "--method euclidean -k 1."
        )
    if patterns and sequences.num_taxa > MAX_PATTERN_TAXA:
        raise InputError(
            f"{method} takes at most {MAX_PATTERN_TAXA:,} taxa, and there are "
            f"{sequences.num_taxa:,}. Use --method fractional-scaled."
        )
    if method in ("acs", "lempel-ziv") and sequences.lengths.max() > MAX_SUBSTRING_LENGTH:
        raise InputError(
            f"{method} takes at most {MAX_SUBSTRING_LENGTH:,} residues in a taxon, and "
            f"'{sequences.names[sequences.lengths.argmax()]}' has more. Use --method mash."
        )
