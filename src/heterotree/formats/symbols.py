"""From rows of text to an `Alignment`: choose the alphabet, then look up every symbol.

Each set of states such as {01} becomes one character above ASCII, so that one table of 256 bytes
gives every code.
"""

import re
import string
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import (
    DNA,
    MAX_STATES,
    PROTEIN,
    STATE_SYMBOLS,
    Alphabet,
    Kind,
    state_alphabet,
)
from heterotree.errors import InputError
from heterotree.formats.rows import STATE_SET, Rows, check_rows, has_sets

MAX_SETS = 100
INVALID = 0xFF

_FEWEST_RECODED_SITES = 50
_SAMPLE = 20_000  # symbols, taken evenly from all rows, that usually settle the alphabet
_CELLS_AT_ONCE = 1 << 16
_FIRST_SET = 0x80
_SYNONYMS = {
    "dna": {"U": "T", "?": "N", "X": "N", "*": "N"},
    "protein": {"?": "X", "U": "X", "O": "X", "*": "X"},
    "states": {},
}
_STATE_CHARACTERS = set(string.ascii_uppercase + string.digits + "!$%*+<=@^_|:/&")
_GAPS = {"~": "-", ".": "-"}
_RARE = {"dna": "*", "protein": "UO*", "states": ""}


def encode(rows: Rows, kind: Kind | None = None) -> tuple[Alignment, tuple[str, ...]]:
    """The alignment, and notes on how it was read. `kind` overrides the file and detection."""
    check_kind(kind)
    check_rows(rows.names, rows.sequences)
    texts, sets = _shorten_sets(rows)
    notes = list(rows.notes)
    if rows.dots != "gap" and any("." in text for text in texts):
        texts, note = _expand_dots(texts, certain=rows.dots == "match")
        notes.append(note)
    alphabet = detect_alphabet(texts, kind or rows.kind, rows.states, "".join(sets))
    alphabet, table = lookup_table(alphabet, sets)

    width = len(texts[0])
    cells, step = np.empty((len(texts), width), np.uint8), _CELLS_AT_ONCE // width + 1
    for top in range(0, len(texts), step):
        text = "".join(texts[top : top + step])
        codes = bytearray(text, "latin-1").translate(table)  # a third faster than bytes
        if (at := codes.find(INVALID)) >= 0:
            name, place = rows.names[top + at // width], ord(text[at]) - _FIRST_SET
            symbol = text[at].upper() if place < 0 else "{" + sets[place] + "}"
            raise _bad_symbol(name, at % width, symbol, f"a symbol of {alphabet.describe()}")
        cells[top : top + step] = np.frombuffer(codes, np.uint8).reshape(-1, width)

    if rare := {s: count for s in _RARE[alphabet.kind] if (count := _occurrences(s, texts))}:
        each = ", ".join(f"{count:,} {symbol}" for symbol, count in rare.items())
        notes.append(f"Rare symbols read as unknown: {sum(rare.values()):,} ({each}).")
    alignment = Alignment(tuple(rows.names), cells, alphabet)
    if alphabet.kind == "states" and (rows.recoded or looks_recoded(alignment)):
        alignment = replace(alignment, alphabet=replace(alphabet, recoded=True))
    return alignment, tuple(notes)


def _occurrences(symbol: str, texts: Sequence[str]) -> int:
    return sum(text.count(s) for s in {symbol, symbol.lower()} for text in texts if s in text)


def looks_recoded(alignment: Alignment) -> bool:
    """Whether over a quarter of the sites, in a long alignment, lack the first state.

    Morphologists number the states of each character afresh, so nearly every one has the first.
    """
    size = alignment.alphabet.size
    if size == 2 or alignment.num_sites < _FEWEST_RECODED_SITES:
        return False
    lowest = alignment.codes.min(axis=0)
    return bool(4 * np.count_nonzero(lowest[lowest < size]) > np.count_nonzero(lowest < size))


def check_kind(kind: Kind | None) -> None:
    if kind not in (None, *_SYNONYMS):
        raise InputError(f"--alphabet is '{kind}', but must be dna, protein or states.")


def detect_alphabet(
    texts: Sequence[str], kind: Kind | None, states: str = "", members: str = ""
) -> Alphabet:
    """The alphabet of the rows, and of the `members` of their sets."""
    if kind in ("dna", "protein"):
        return DNA if kind == "dna" else PROTEIN
    seen = _survey(lambda row, part: texts[row][part], list(map(len, texts)), every=bool(kind))
    return _choose_alphabet(dict.fromkeys(members, 1) | seen, kind, states.upper())


def evident_alphabet(alignment: Alignment) -> Alphabet:
    """What would be detected in a file of these rows, which must hold no sets."""
    lengths = [alignment.num_sites] * alignment.num_taxa
    return _choose_alphabet(_survey(alignment.text, lengths, every=False), None)


def _survey(text: Callable[[int, slice], str], lengths: Sequence[int], every: bool) -> Counter[str]:
    """Counts of the symbols in a sample of each row's `text`, if that is plain, or of them all."""
    step = sum(lengths) // _SAMPLE | 1
    # Rows may be shorter than the step, and proteins all start with M.
    sample = (text(row, slice(row % step, None, step)) for row in range(len(lengths)))
    seen = _count_symbols("".join(sample))
    if step > 1 and (every or not _is_plain(seen)):
        seen = Counter()
        for row, length in enumerate(lengths):
            for start in range(0, length, 1 << 20):
                seen.update(_count_symbols(text(row, slice(start, start + (1 << 20)))))
    return seen


def _count_symbols(text: str) -> Counter[str]:
    counts = np.bincount(np.frombuffer(text.encode("ascii", "ignore").upper(), np.uint8))
    return Counter({chr(byte): int(counts[byte]) for byte in np.flatnonzero(counts)})


def _is_plain(sample: Counter[str]) -> bool:
    """Whether the sample is so clearly DNA or protein that the rest cannot change the choice."""
    letters = sum(sample[letter] for letter in string.ascii_uppercase if letter not in "NX")
    bases = sum(sample[letter] for letter in "ACGTU")
    amino = sum(sample[letter] for letter in "EFILPQ")
    clear = bases > 0.95 * letters or amino > 0.15 * letters
    return letters > 1000 and clear and not any(sample[digit] for digit in string.digits)


def _choose_alphabet(seen: Mapping[str, int], kind: Kind | None, states: str = "") -> Alphabet:
    """The alphabet for data with these counts of upper-case symbols.

    Shares decide, so that a stray character is reported instead of changing the alphabet.
    """

    def total(symbols: str) -> int:
        return sum(seen.get(symbol, 0) for symbol in symbols)

    letters = total(string.ascii_uppercase) - total("NX")
    if kind is None:
        if 3 * total(string.digits) > letters:
            kind = "states"
        elif total("EFIJLOPQZ") == 0 or total("ACGTU") >= 0.9 * letters:
            kind = "dna"
        else:
            kind = "protein"
        if kind == "states":
            states = _numbered_states(seen) or "".join(sorted(set(seen) & set(string.digits)))
            states = states if len(states) > 1 else "01"
    if kind != "states":
        return DNA if kind == "dna" else PROTEIN
    if not 2 <= len(states) <= MAX_STATES:
        states = _numbered_states(seen) or "".join(sorted(filter(str.isalnum, seen)))
    if not 2 <= len(states) <= MAX_STATES:
        raise InputError(
            f"an alphabet has 2 to {MAX_STATES} states, but the data have {len(states)} "
            f"({states}). Write ? for unknown states, or choose another --alphabet."
        )
    if len(set(states)) < len(states) or not set(states) <= _STATE_CHARACTERS:
        raise InputError(
            f"the file declares the states {states!r}. Give each a letter or digit of its own."
        )
    return state_alphabet(states)


def _numbered_states(seen: Mapping[str, int]) -> str:
    """The run of 0-9, A-J that the data are numbered in, or "" if they do not look numbered."""
    used = [symbol for symbol in seen if symbol.isalnum()]
    if not used or not set(used) <= set(STATE_SYMBOLS) or min(used) not in string.digits:
        return ""
    first = 1 if min(used) == "1" and len(used) > 1 else 0
    run = STATE_SYMBOLS[first : max(STATE_SYMBOLS.index(max(used)) + 1, 2)]
    return run if run.isdigit() or 2 * len(used) > len(run) else ""


def _shorten_sets(rows: Rows) -> tuple[list[str], list[str]]:
    """The rows with one character for each set, and the members of each."""
    sets: dict[str, str] = {}

    def shorten(found: re.Match[str]) -> str:
        members = "".join(sorted(set(found[1].upper()) - set(",/&"))) or found[1]
        if members not in sets and len(sets) == MAX_SETS:
            raise InputError(
                f"there are over {MAX_SETS} different sets of states. Write ? for the rarest."
            )
        return sets.setdefault(members, chr(_FIRST_SET + len(sets)))

    for name, text in zip(rows.names, rows.sequences, strict=True):
        if not text.isascii():
            site = len(re.split(r"[^\0-\x7f]", text, maxsplit=1)[0])
            raise _bad_symbol(name, site, text[site], "a symbol of any alphabet")
    texts = [STATE_SET.sub(shorten, text) if has_sets(text) else text for text in rows.sequences]
    return texts, list(sets)


def _expand_dots(texts: list[str], certain: bool) -> tuple[list[str], str]:
    """The rows, with the first copied over the dots if they stand for it, and a note on that."""
    cells = [np.frombuffer(bytearray(text, "latin-1").upper(), np.uint8) for text in texts]
    first, dot = cells[0], ord(".")
    dotted = [row for row in cells if dot in row]
    matches = dot not in first
    if matches and not certain:
        # Rows that write a dot for a match do not also spell matches out.
        vague = np.zeros(256, dtype=bool)
        vague[list(b".-~?NX")] = True
        spelt = sum(np.count_nonzero(~vague[row]) for row in dotted)
        repeated = sum(np.count_nonzero(~vague[row] & (row == first)) for row in dotted)
        matches = bool(20 * repeated <= spelt)
    if not matches:
        return texts, "Dots were read as gaps."
    for row in dotted:
        np.copyto(row, first, where=row == dot)
    texts = [row.tobytes().decode("latin-1") for row in cells]
    return texts, "Dots were read as copies of the first sequence."


def lookup_table(alphabet: Alphabet, sets: Sequence[str]) -> tuple[Alphabet, bytes]:
    """The alphabet with any codes that `sets` need, and the code of each byte, in either case."""
    codes = {symbol: code for code, symbol in enumerate(alphabet.symbols)}
    synonyms = _GAPS | _SYNONYMS[alphabet.kind]
    codes = {symbol: codes[meaning] for symbol, meaning in synonyms.items()} | codes
    masks = {
        chr(_FIRST_SET + place): int(
            np.bitwise_or.reduce([alphabet.masks[codes[member]] for member in members])
        )
        for place, members in enumerate(sets)
        if set(members) <= codes.keys()
    }
    alphabet = alphabet.with_sets(masks.values())
    codes |= {symbol: alphabet.masks.index(mask) for symbol, mask in masks.items()}
    table = bytearray([INVALID]) * 256
    for symbol, code in codes.items():
        if len(symbol) == 1:
            table[ord(symbol)] = code
    return alphabet, bytes(range(256)).upper().translate(table)


def _bad_symbol(name: str, site: int, symbol: str, expected: str) -> InputError:
    return InputError(
        f"{name} has {symbol!r} at site {site + 1:,}, which is not {expected}. "
        "Correct it, write ? for an unknown state, or set --alphabet."
    )
