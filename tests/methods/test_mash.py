import math
import shutil
import subprocess

import numpy as np
import pytest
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

from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.recoding import named_scheme
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.methods.distance.free import Settings, free_distances
from heterotree.methods.distance.mash import mash_settings


def mash_distances(sequences, *, seed=0, threads=None, monitor=None, **options):
    how = {"seed": seed, "threads": threads, "monitor": monitor}
    return free_distances(sequences, "mash", Settings(**options), **how)


def words_of(text, k, alphabet):
    words = {text[start : start + k] for start in range(len(text) - k + 1)}
    words = {word for word in words if set(word) <= set(alphabet.states)}
    return {min(word, reverse_complement(word)) for word in words} if alphabet is DNA else words


def distance_of(jaccard, k):
    return min(-math.log(2 * jaccard / (1 + jaccard)) / k, 1) if jaccard else math.inf


def hash_of(word, alphabet, seed):
    bits, whole = (alphabet.size - 1).bit_length(), 2**64
    x = sum(alphabet.states.index(s) << bits * at for at, s in enumerate(reversed(word)))
    x = (x + int(np.random.default_rng(seed).integers(whole, dtype=np.uint64))) % whole
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % whole
    x = (x ^ x >> 27) * 0x94D049BB133111EB % whole
    return x ^ x >> 31


@settings(max_examples=40)
@given(st.booleans(), st.integers(1, 32), st.sampled_from([1, 7, 60, 10**4]), st.integers(0, 99))
def test_distances_are_those_of_the_smallest_hashes_of_the_union(dna, k, sketch, seed):
    alphabet, k = (DNA, k) if dna else (PROTEIN, k % 12 + 1)
    texts = awkward_family(alphabet, 200, seed)
    sets = [{hash_of(word, alphabet, seed) for word in words_of(t, k, alphabet)} for t in texts]
    found = mash_distances(as_sequences(texts, alphabet), k=k, sketch=sketch, seed=seed, threads=1)
    assert (found == found.T).all()
    assert not found.diagonal().any()
    for i, j in zip(*np.triu_indices(len(texts), 1), strict=True):
        union = set(sorted(sets[i] | sets[j])[:sketch])
        jaccard = len(union & sets[i] & sets[j]) / len(union)
        assert found[i, j] == pytest.approx(distance_of(jaccard, k), abs=1e-12)


def test_the_shared_hashes_are_hypergeometric():
    rng, k, sketch, seeds = np.random.default_rng(1), 11, 200, 400
    texts = [root := random_text(3000, "ACGT", rng), mutated(root, 0.08, "ACGT", rng)]
    one, other = (words_of(text, k, DNA) for text in texts)
    union, pair = len(one | other), as_sequences(texts)
    jaccard = len(one & other) / union
    found = [
        mash_distances(pair, k=k, sketch=sketch, seed=s, threads=1)[0, 1] for s in range(seeds)
    ]
    variance = jaccard * (1 - jaccard) / sketch * (union - sketch) / (union - 1)
    z = (1 / (2 * np.exp(k * np.array(found)) - 1) - jaccard) / math.sqrt(variance)
    assert abs(z.mean()) < 4 / math.sqrt(seeds)
    assert abs(z.var() - 1) < 4 * math.sqrt(2 / seeds)


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN], ids=["dna", "protein"])
def test_the_default_estimates_minus_the_log_of_the_identity(alphabet):
    rng, shares = np.random.default_rng(2), np.array([0.02, 0.08, 0.15])
    root = random_text(100_000, alphabet.states, rng)
    texts = [root, *(mutated(root, share, alphabet.states, rng) for share in shares)]
    found = mash_distances(as_sequences(texts, alphabet), threads=1)[0, 1:]
    assert found == pytest.approx(-np.log(1 - shares * (1 - 1 / alphabet.size)), rel=0.1)


@pytest.mark.skipif(not shutil.which("mash"), reason="mash is not installed")
@pytest.mark.parametrize(("alphabet", "k"), [(DNA, 17), (PROTEIN, 8)], ids=["dna", "protein"])
def test_whole_sketches_give_the_distances_of_the_program(alphabet, k, tmp_path):
    texts = awkward_family(alphabet, 3000, 3)
    paths = [tmp_path / f"{number}.fa" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text("".join(f">r{n}\n{part}\n" for n, part in enumerate(text.split("-"))))
    line = ["mash", "triangle", "-k", str(k), "-s", "20000", *["-a"] * (alphabet is PROTEIN)]
    out = subprocess.run([*line, *paths], capture_output=True, text=True, check=True).stdout
    theirs = [float(d) for row in out.splitlines()[1:] for d in row.split("\t")[1:]]
    found = mash_distances(as_sequences(texts, alphabet), k=k, sketch=20_000, threads=1)
    found[np.isinf(found)] = 1
    assert found[np.tril_indices(len(texts), -1)] == pytest.approx(theirs, rel=1e-5)


@pytest.mark.parametrize(
    ("alphabet", "length", "k"),
    [(DNA, 1000, 9), (DNA, 16_500, 11), (DNA, 5_000_000, 19), (PROTEIN, 330, 4), (DNA, 1, 4)],
)
def test_the_default_word_grows_with_the_sequences(alphabet, length, k):
    sequences = Sequences(("a",), (np.zeros(length, np.uint8),), alphabet)
    assert mash_settings(sequences) == {"k": k, "sketch": 10_000}


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 33}, {"k": 2.5}, {"sketch": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"-{next(iter(options))} is .* whole number"):
        mash_settings(as_sequences(["ACGT"]), **options)


def test_taxa_with_nothing_to_share_are_infinitely_far():
    monitor, texts = Remembering(), ["ACGTTGCAAC", "ACGTTGCAAC", "AAAAAAAAAA", "ACNNNNNNGT"]
    found = mash_distances(as_sequences(texts), k=5, monitor=monitor)
    apart = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0]])
    assert (found == np.where(apart, np.inf, 0)).all()
    assert "no word of 5 known residues in 't3'" in monitor.warnings[0]


def test_too_short_a_word_is_warned_of():
    mash_distances(as_sequences(awkward_family(DNA, 300, 1)), k=4, monitor=(told := Remembering()))
    assert "shared by chance" in told.warnings[0]


@pytest.mark.parametrize(("scheme", "both"), [("ry", 1), ("sw", 1), ("km", 1), ("agy", 0)])
def test_recoded_dna_is_read_on_both_strands_if_bins_have_complements(scheme, both):
    text, monitor = random_text(500, "ACGT", np.random.default_rng(4)), Remembering()
    recoded = as_sequences([text, reverse_complement(text)]).recoded(named_scheme(scheme, DNA))
    assert mash_distances(recoded, k=30, monitor=monitor)[0, 1] == (0 if both else math.inf)
    assert any("given strand only" in warning for warning in monitor.warnings) != both


def test_threads_and_an_interruption_change_nothing():
    sequences = as_sequences(awkward_family(DNA, 2000, 5))
    whole, stopped = mash_distances(sequences, sketch=99, threads=1), Remembering(saves=3)
    with pytest.raises(KeyboardInterrupt):
        mash_distances(sequences, sketch=99, threads=1, monitor=stopped)
    resumed = Remembering(states=stopped.states)
    assert (mash_distances(sequences, sketch=99, threads=3, monitor=resumed) == whole).all()
    assert resumed.saved == 1
