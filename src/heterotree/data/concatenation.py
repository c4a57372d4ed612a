"""Joining alignments side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import MAX_CODES, MAX_STATES, Alphabet, state_alphabet
from heterotree.data.memory import require_memory
from heterotree.errors import InputError

MAX_CELLS = 2_000_000_000


def concatenate(alignments: Sequence[Alignment]) -> Alignment:
    """Alignments of one kind. Taxa come in the order first seen, with gaps where absent."""
    names = tuple(dict.fromkeys(name for each in alignments for name in each.names))
    row_of = {name: row for row, name in enumerate(names)}
    sites = sum(each.num_sites for each in alignments)
    if len(names) * sites > MAX_CELLS:
        raise InputError(
            f"Together the files have {len(names):,} taxa and {sites:,} sites, over {MAX_CELLS:,} "
            "cells. Check that each taxon has the same name in every file."
        )
    joining = f"Joining {len(names):,} taxa by {sites:,} sites"
    require_memory(2e-6 * len(names) * sites, joining, "Give fewer files")
    alphabets = list(dict.fromkeys(each.alphabet for each in alignments))
    alphabet = _common(alphabets)
    alphabet = replace(alphabet, recoded=all(each.alphabet.recoded for each in alignments))
    tables = {
        own: np.array([_code(own, k, alphabet) for k in range(len(own.masks))], np.uint8)
        for own in alphabets
    }
    codes, start = np.full((len(names), sites), alphabet.symbols.index("-"), np.uint8), 0
    for each in alignments:
        rows = [row_of[name] for name in each.names]
        own = each.codes if each.alphabet == alphabet else tables[each.alphabet][each.codes]
        codes[rows, start : start + each.num_sites] = own
        start += each.num_sites
    return Alignment(names, codes, alphabet)


def _common(alphabets: list[Alphabet]) -> Alphabet:
    """One that has every state and every set of states."""
    common, states = alphabets[0], {state for own in alphabets for state in own.states}
    if len(states) > MAX_STATES:
        raise InputError(f"Together the files have over {MAX_STATES} states. Use the same in all.")
    if states != set(common.states):
        common = state_alphabet("".join(sorted(states)))
    common = common.with_sets(
        _mask(own, mask, common)
        for own in alphabets
        for symbol, mask in zip(own.symbols, own.masks, strict=True)
        if len(symbol) > 1
    )
    if len(common.symbols) > MAX_CODES:
        raise InputError("Together the files have too many sets of states. Write some as '?'.")
    return common


def _mask(own: Alphabet, mask: int, common: Alphabet) -> int:
    return sum(1 << common.states.index(state) for state in own.spell(mask))


def _code(own: Alphabet, code: int, common: Alphabet) -> int:
    if len(own.symbols[code]) == 1:
        return common.symbols.index(own.symbols[code])
    return common.masks.index(_mask(own, own.masks[code], common))
