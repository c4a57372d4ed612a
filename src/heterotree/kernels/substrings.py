"""Longest matches between two sequences, by suffix automata (Blumer et al. 1985).

An automaton has a row for each state: where each letter leads (0 for nowhere), then the state's
suffix link, the length of its longest string, and whether its strings end the sequence.

A genome's automaton is far larger than the cache, so each step through it waits for memory. Several
sequences therefore take a step each in turn, and fetch their next rows ahead.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from heterotree.kernels.compiler import bare_kernel, inline, kernel
from heterotree.kernels.lanes import intrinsic

EXTRA_COLUMNS = 3

u64 = np.uint64
_TURNS = 16  # sequences that are read side by side


@intrinsic
def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, b: Any, _: Any, args: Any) -> None:
        data, word = context.make_array(array)(context, b, args[0]).data, ir.IntType(32)
        address = b.bitcast(b.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        call = b.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        b.call(call, [address, word(0), word(3), word(1)])  # to read, and keep, as data

    return types.void(array, types.int64), emit


@inline
def _fetch_row(table: Any, state: int) -> None:
    _prefetch(table, state * table.shape[1])
    _prefetch(table, (state + 1) * table.shape[1] - 1)


@bare_kernel
def build(text: Any, table: Any, repeats: Any) -> int:
    """Fill the zeroed `table`, of `2 * len(text) + 1` rows, with the automaton of `text`.

    `repeats[i]` becomes the length of the longest string that ends at `i` and also ends earlier.
    Returns the number of rows used.
    """
    link = table.shape[1] - EXTRA_COLUMNS
    length, final = link + 1, link + 2
    table[0, link] = -1
    last, size = 0, 1
    for place in range(len(text)):
        letter, state = text[place], last
        last, size = size, size + 1
        table[last, length] = place + 1
        while state >= 0 and table[state, letter] == 0:
            table[state, letter] = last
            state = table[state, link]
        repeats[place] = 0
        if state < 0:
            continue
        target = table[state, letter]
        repeats[place] = table[state, length] + 1
        table[last, link] = target
        if table[target, length] > repeats[place]:
            clone, size = size, size + 1
            for column in range(length):
                table[clone, column] = table[target, column]
            table[clone, length] = repeats[place]
            table[target, link] = table[last, link] = clone
            while state >= 0 and table[state, letter] == target:
                table[state, letter] = clone
                state = table[state, link]
    while last > 0:
        table[last, final] = 1
        last = table[last, link]
    return size


@bare_kernel
def complete(table: Any, size: int, stack: Any) -> None:
    """Follow the links in advance, so that reading any of the `size` letters is one step.

    The automaton must have `2 * size + 1` letters. Letter `size` stands for unknown residues and
    breaks, and gets -1 in each finished row. Column `size + 1 + letter` is given the longest that
    a match can be after that letter. `stack` is work space, as long as the table.
    """
    link = table.shape[1] - EXTRA_COLUMNS
    for state in range(len(table)):
        if state + _TURNS < len(table):
            _fetch_row(table, max(table[state + _TURNS, link], 0))
        depth, waiting = 0, state
        while waiting >= 0 and table[waiting, size] >= 0:
            stack[depth], depth, waiting = waiting, depth + 1, table[waiting, link]
        for place in range(depth - 1, -1, -1):
            row = table[stack[place]]
            shorter = table[max(row[link], 0)]
            for letter in range(size):
                limit, has = u64(size + 1 + letter), row[letter] > 0
                row[limit] = row[link + 1] + 1 if has else shorter[limit]
                row[letter] = row[letter] if has else shorter[letter]
            row[size] = -1


@kernel
def match_sums(table: Any, size: int, text: Any, starts: Any, sums: Any) -> None:
    """For each sequence of `text`, add up its longest matches in a `complete` automaton.

    Matches that end at each place have the same sum as those that start there.
    """
    walks = np.empty((_TURNS, 3), np.int64)
    for first in range(0, len(sums), _TURNS):
        count, longest = min(len(sums) - first, _TURNS), 0
        for k in range(count):
            walks[k, 0] = walks[k, 1] = walks[k, 2] = 0
            longest = max(longest, starts[first + k + 1] - starts[first + k])
        for step in range(longest):
            for k in range(count):
                place = starts[u64(first + k)] + step
                if place < starts[u64(first + k + 1)]:
                    state, letter = u64(walks[k, 0]), text[u64(place)]
                    limit = table[state, u64(size + 1 + letter)] * (letter < size)
                    walks[k, 0] = onward = max(table[state, letter], 0)
                    _fetch_row(table, onward)
                    walks[k, 1] = matched = min(walks[k, 1] + 1, limit)
                    walks[k, 2] += matched
        for k in range(count):
            sums[first + k] = walks[k, 2]


@bare_kernel
def prefix_matches(text: Any, matches: Any) -> None:
    """For each place but the first, how far `text` from there equals its own start."""
    left, right = 0, 0
    for place in range(1, len(text)):
        length = min(right - place, matches[place - left]) if place < right else 0
        while place + length < len(text) and text[length] == text[place + length]:
            length += 1
        matches[place] = length
        if place + length > right:
            left, right = place, place + length


@bare_kernel
def phrases(repeats: Any) -> tuple[int, int]:
    """The finished Lempel-Ziv phrases of a sequence, and where the unfinished one starts."""
    count, start = 0, 0
    for place in range(len(repeats)):
        if repeats[place] <= place - start:
            count, start = count + 1, place + 1
    return count, start


@kernel
def further_phrases(
    table: Any, unfinished: Any, text: Any, starts: Any, repeats: Any, prefixes: Any, counts: Any
) -> None:
    """The phrases that end in each sequence Y of `text`, when it follows the automaton's X.

    A phrase copies from X, from Y (`repeats`), or from an end of X that runs on into the start of
    Y (`prefixes`), so XY needs no automaton of its own. `unfinished` is X's last, open phrase.
    """
    final = table.shape[1] - 1
    opening = 0
    for letter in unfinished:
        opening = table[opening, letter]
    walks = np.empty((_TURNS, 5), np.int64)
    for first in range(0, len(counts), _TURNS):
        count = min(len(counts) - first, _TURNS)
        for k in range(count):
            walks[k, 0] = walks[k, 1] = walks[k, 2] = starts[first + k]
            walks[k, 3], walks[k, 4], counts[first + k] = starts[first + k + 1], opening, 0
        busy = True
        while busy:
            busy = False
            for k in range(count):
                # The phrase from `place` has a match in X up to `reach`, and any up to `copied`.
                place, reach, copied, end = walks[k, 0], walks[k, 1], walks[k, 2], walks[k, 3]
                if place >= end:
                    continue
                state, onward, busy = u64(walks[k, 4]), 0, True
                if reach < end:
                    if table[state, u64(final)] and reach > place:
                        copied = max(copied, reach + prefixes[reach])
                    onward = table[state, text[u64(reach)]]
                if onward:
                    _fetch_row(table, onward)
                    reach += 1
                else:
                    copied = max(copied, reach)
                    while copied < end and repeats[copied] > copied - place:
                        copied += 1
                    walks[k, 0] = reach = copied = copied + 1
                    counts[first + k] += 1
                walks[k, 1], walks[k, 2], walks[k, 4] = reach, copied, onward
