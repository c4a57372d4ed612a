from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from Bio.Align import substitution_matrices
from genome_examples import (
    Remembering,
    as_sequences,
    awkward_family,
    mutated,
    random_text,
    reverse_complement,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import heterotree
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.recoding import named_scheme
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.methods.distance import spaced
from heterotree.methods.distance.free import Settings, free_distances
from heterotree.methods.distance.spaced import (
    draw_mask,
    match_totals,
    spaced_settings,
)
from heterotree.runs.monitor import Monitor

SCORES = {
    alphabet: dict(substitution_matrices.load(name).items())
    for alphabet, name in ((DNA, "HOXD70"), (PROTEIN, "BLOSUM62"))
}


def spaced_distances(sequences, *, seed=0, threads=None, monitor=None, **options):
    how = {"seed": seed, "threads": threads, "monitor": monitor}
    return free_distances(sequences, "spaced-words", Settings(**options), **how)


def windows_of(text, cares, alphabet):
    """For each spaced word, the spaces of its windows."""
    found, span = defaultdict(list), cares[-1] + 1
    for start in range(len(text) - span + 1):
        window = text[start : start + span]
        strands = [window, reverse_complement(window)] if alphabet is DNA else [window]
        words = ["".join(strand[at] for at in cares) for strand in strands]
        if set(window) <= set(alphabet.states) and len(set(words)) == len(words):
            word, strand = min(zip(words, strands, strict=True))
            found[word].append([strand[at] for at in range(span) if at not in cares])
    return {word: spaces for word, spaces in found.items() if len(spaces) <= 64}


def slow_totals(ones, others, alphabet, threshold):
    matches, mismatches, scores = 0, 0, SCORES[alphabet]
    for word in ones.keys() & others.keys():
        ranked = []
        for (a, x), (b, y) in product(enumerate(ones[word]), enumerate(others[word])):
            pairs = list(zip(x, y, strict=True))
            ranked.append((-sum(map(scores.get, pairs)), sum(p != q for p, q in pairs), a, b))
        used_a, used_b = set(), set()
        for cost, differing, a, b in sorted(ranked):
            if -cost >= threshold and a not in used_a and b not in used_b:
                used_a.add(a)
                used_b.add(b)
                matches, mismatches = matches + 1, mismatches + differing
    return [matches, mismatches]


def totals_of(texts, masks, alphabet=DNA, threshold=0, sketch=10**9, seed=0):
    return match_totals(as_sequences(texts, alphabet), masks, threshold, sketch, seed, 1, Monitor())


@settings(max_examples=25)
@given(
    st.sampled_from([DNA, PROTEIN]),
    st.integers(3, 12),
    st.sampled_from([2, 14, 40, 64, 70, 130]),
    st.sampled_from([0, 30, -500]),
    st.integers(0, 99),
)
def test_matches_are_those_of_the_definition(alphabet, k, spaces, threshold, seed):
    texts = awkward_family(alphabet, 200, seed)
    mask = draw_mask(k, spaces, alphabet is DNA, np.random.default_rng(seed))
    windows = [windows_of(text, mask.tolist(), alphabet) for text in texts]
    pairs = zip(*np.tril_indices(len(texts), -1), strict=True)
    expected = [slow_totals(windows[i], windows[j], alphabet, threshold) for i, j in pairs]
    assert totals_of(texts, [mask], alphabet, threshold).tolist() == expected


@given(st.integers(2, 32), st.integers(1, 50), st.booleans())
def test_a_mask_has_its_size_and_for_dna_is_its_own_mirror(k, spaces, mirrored):
    spaces += mirrored and k * spaces % 2
    mask = draw_mask(k, spaces, mirrored, np.random.default_rng(k)).tolist()
    assert (mask[0], mask[-1], len(set(mask)), len(mask)) == (0, k + spaces - 1, k, k)
    assert not mirrored or mask == [mask[-1] - at for at in reversed(mask)]


@pytest.mark.parametrize(("copies", "matches"), [(64, 64), (65, 0)])
def test_a_word_that_is_repeated_too_often_is_passed_over(copies, matches):
    texts = ["A" * (copies + 5), "T" * 69]
    assert totals_of(texts, [np.array([0, 5])]).tolist() == [[matches, 0]]


def test_words_whose_keys_collide_do_not_match(monkeypatch):
    texts, masks = awkward_family(DNA, 200, 1), [np.array([0, 1, 4, 11, 14, 15])]
    expected, real = totals_of(texts, masks), spaced._Text.of

    def cramped(*arguments):
        return spaced._Text(**vars(real(*arguments)) | {"low_bits": 59})

    monkeypatch.setattr(spaced._Text, "of", cramped)
    assert (totals_of(texts, masks) == expected).all()


def test_chunks_passes_threads_and_an_interruption_change_nothing(monkeypatch):
    sequences = as_sequences(awkward_family(DNA, 3000, 2))
    whole = spaced_distances(sequences, threads=1)
    monkeypatch.setattr(spaced, "_CHUNK", 777)
    monkeypatch.setattr(spaced, "_KEYS_PER_PASS", 9000)
    with pytest.raises(KeyboardInterrupt):
        spaced_distances(sequences, threads=2, monitor=(stopped := Remembering(saves=4)))
    resumed = Remembering(states=stopped.states)
    assert (spaced_distances(sequences, threads=3, monitor=resumed) == whole).all()
    assert resumed.saved == 5 * 3 - 4


def test_a_sketch_is_the_same_sample_in_every_taxon():
    text = random_text(40_000, "ACGT", np.random.default_rng(3))
    mask = draw_mask(14, 20, True, np.random.default_rng(3))
    [[matches, mismatches]] = totals_of([text, reverse_complement(text)], [mask], sketch=4000)
    assert abs(matches - 4000) < 4 * 4000**0.5
    assert mismatches == 0


def test_dna_distances_are_near_the_truth_despite_foreign_sequence_and_strand():
    rng, truth = np.random.default_rng(4), np.array([0.02, 0.1, 0.3, 0.6])
    root = random_text(60_000, "ACGT", rng)
    texts = [mutated(root, share, "ACGT", rng) for share in 1 - np.exp(-4 / 3 * truth)]
    texts = [random_text(30_000, "ACGT", rng) + reverse_complement(text) for text in texts]
    found = spaced_distances(as_sequences([root, *texts]), threads=1)[0, 1:]
    assert found == pytest.approx(truth, rel=0.08)


def test_protein_distances_are_near_the_truth():
    made = heterotree.simulate("(a:0,b:0.05,c:0.3,d:0.7);", model="JTT", sites=40_000, seed=5)
    sequences = Sequences.of_alignment(made.alignment)
    found = spaced_distances(sequences, threads=1)[0, 1:]
    assert sequences.names == ("a", "b", "c", "d")
    assert found == pytest.approx([0.05, 0.3, 0.7], rel=0.08)


def test_pairs_with_no_match_are_infinitely_far():
    rng, monitor = np.random.default_rng(6), Remembering()
    root = random_text(600, "ACGT", rng)
    texts = [root, mutated(root, 0.2, "ACGT", rng), random_text(600, "ACGT", rng), "ACGT"]
    found = spaced_distances(as_sequences(texts), monitor=monitor)
    assert np.inf == found[0, 2] == found[0, 3] > found[0, 1] > 0
    assert "'t3'" in monitor.warnings[0]
    assert "--spaces" in monitor.warnings[0]


def test_sequences_with_no_match_at_all_are_refused():
    with pytest.raises(InputError, match="-k"):
        spaced_distances(as_sequences(["A" * 20, "C" * 20, "AG" * 10]))


@pytest.mark.parametrize(
    ("alphabet", "length", "expected"),
    [
        (DNA, 5_000_000, (12, 100, 1)),
        (DNA, 16_500, (8, 100, 5)),
        (PROTEIN, 1_300_000, (6, 40, 5)),
        (PROTEIN, 60, (2, 20, 5)),
    ],
)
def test_defaults_are_the_published_ones_for_bacteria(alphabet, length, expected):
    found = spaced_settings(Sequences(("a",), (np.zeros(length, np.uint8),), alphabet))
    assert (found["k"], found["spaces"], found["masks"]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "-k is 1"),
        ({"spaces": 0}, "--spaces is 0"),
        ({"masks": -1}, "--masks is -1"),
        ({"k": 9, "spaces": 33}, "both be odd"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        spaced_settings(as_sequences(["ACGT"]), **options)


def test_recoded_data_are_refused():
    with pytest.raises(InputError, match="--recode"):
        spaced_settings(as_sequences(["ACGT"]).recoded(named_scheme("ry", DNA)))
