import math
from itertools import product

import numpy as np
import pytest
import word_twins as twins
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammainc

import heterotree
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.recoding import named_scheme
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.formats.sequences import sequences_from_text
from heterotree.methods.distance import pair_rows
from heterotree.methods.distance.free import METHODS, Settings, free_distances
from heterotree.methods.distance.free_settings import complete
from heterotree.methods.distance.letters import background_frequencies
from heterotree.methods.distance.motifs import BudgetError, pattern_tables
from heterotree.methods.distance.pair_rows import Rows
from heterotree.methods.distance.substrings import complexities
from heterotree.methods.distance.words import word_length, word_presence
from heterotree.runs.monitor import Monitor

X, Y, Z = "MKTAYIAKQRQ", "MKSAYLAKHRQ", "GKTAWIAKQ"
CE = named_scheme("ce", PROTEIN)
PAPER_METHODS = [method for method in METHODS if method not in ("mash", "spaced-words")]


def make(texts, alphabet=PROTEIN):
    """A dash is a break between records."""
    codes = (np.array([alphabet.symbols.index(x) for x in text], np.uint8) for text in texts)
    return Sequences(tuple(f"t{i:02}" for i in range(len(texts))), tuple(codes), alphabet)


def distances(sequences, method, **options):
    return free_distances(sequences, method, Settings(**options), threads=1)


def texts_of(letters, start="", most=30):
    text = st.text(letters, min_size=1, max_size=most).map(start.__add__)
    return st.lists(text, min_size=2, max_size=4)


@pytest.fixture(scope="module")
def family():
    """Related proteins of unequal lengths."""
    aligned = heterotree.simulate(model="JTT", taxa=6, sites=150, height=0.4, seed=1).alignment
    return [text[: 150 - 9 * i] for i, text in enumerate(aligned.sequences().values())]


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("euclidean", {"k": 2}, 12),
        ("fractional", {"k": 2}, math.log(2)),
        ("acs", {}, 0.744329),
        ("lempel-ziv", {}, 4 / 7),
    ],
)
def test_worked_values(method, options, expected):
    found = distances(make([X, Y]), method, **options)
    assert found == pytest.approx(np.array([[0, expected], [expected, 0]]), abs=5e-7)


def test_worked_phrase_counts():
    binary = "0001101001000101".translate(str.maketrans("01", "AC"))
    alone, joined = complexities(make([X, Y, "AACGTACCATTG", binary, "ACDE", "AAAA"]), Rows())
    assert alone.tolist() == [10, 10, 7, 6, 4, 2]
    assert joined[0, 1] == joined[1, 0] == 14


def test_worked_patterns():
    sequences, pairs = make([X, Y, Z]), np.tril_indices(3, -1)
    found = twins.maximal_patterns([X, Y, Z], 3, 5, sorted(set(X + Y + Z)))
    assert set(found) == {"MK.AY.AK.RQ", "KTA.IAKQ", "A..AK"}
    tables = pattern_tables(sequences, (3, 5), 1, 1, Monitor())
    assert tables.sum(axis=(1, 2)).tolist() == [16, 13, 5]
    similarity = distances(sequences, "pattern-sim", pattern=(3, 5))[pairs]
    assert similarity == pytest.approx([28 / 16, 28 / 13, 18 / 5])
    likelihood = distances(sequences, "pattern-ml", pattern=(3, 5))[pairs]
    assert likelihood == pytest.approx([0.2709, 0.1567, 0.5242], abs=5e-5)


@pytest.mark.parametrize("scheme", [None, CE])
@pytest.mark.parametrize("method", ["euclidean", "standardized", "fractional", "composition"])
def test_words_match_alfpy(family, method, scheme):
    pytest.importorskip("alfpy")
    from alfpy import word_distance, word_pattern, word_vector

    # alfpy's form of the fractional distance holds for equal lengths only.
    sequences = make([text[:100] for text in family] if method == "fractional" else family)
    sequences = sequences.recoded(scheme) if scheme else sequences
    texts, k = list(sequences.sequences().values()), complete(sequences, method, Settings()).k
    lengths, words = [len(text) for text in texts], word_pattern.create(texts, k)
    if method == "composition":
        shorter = (word_pattern.create(texts, k - less) for less in (1, 2))
        vector, name = word_vector.Composition(lengths, words, *shorter), "angle_cos_diss"
    elif method == "standardized":
        chances = background_frequencies(sequences, "jtt")
        model = word_vector.EquilibriumFreqs(
            dict(zip(sequences.alphabet.states, chances, strict=True))
        )
        vector, name = word_vector.FreqsStd(lengths, words, model), "euclid_squared"
    else:
        vector = word_vector.Counts(lengths, words)
        name = "google" if method == "fractional" else "euclid_squared"
    theirs = word_distance.Distance(vector, name).pairwise_distance
    convert = (lambda x: -math.log(1.1 - x)) if method == "fractional" else float
    expected = twins.square(range(len(texts)), lambda i, j: convert(theirs(i, j)))
    np.testing.assert_allclose(distances(sequences, method), expected, rtol=1e-9, atol=0)


def test_w_metric_and_phrases_match_alfpy(family):
    pytest.importorskip("alfpy")
    from alfpy import lempelziv, wmetric
    from alfpy.utils import seqrecords
    from alfpy.utils.data import subsmat

    sequences = make(family)
    records = seqrecords.SeqRecords(list(sequences.names), family)
    theirs = wmetric.Distance(records, subsmat.get("blosum62")).pairwise_distance
    expected = twins.square(range(len(family)), theirs)
    np.testing.assert_allclose(distances(sequences, "w-metric"), expected, rtol=1e-9, atol=0)
    joined = [[lempelziv.complexity1(a + b) for b in family] for a in family]
    assert complexities(sequences, Rows())[1].tolist() == joined


@given(texts_of("AACGN-", start="ACGTA"), st.integers(1, 5))
def test_counts_skip_breaks_and_unknown_residues(texts, k):
    def words(text):
        return twins.words(text, k, "ACGT")

    def euclidean(a, b):
        return sum((words(a)[word] - words(b)[word]) ** 2 for word in words(a) | words(b))

    def fractional(a, b):
        common = (words(a) & words(b)).total()
        return -math.log(0.1 + common / min(words(a).total(), words(b).total()))

    sequences = make(texts, DNA)
    for twin in (euclidean, fractional):
        found = distances(sequences, twin.__name__, k=k, strands="given")
        np.testing.assert_allclose(found, twins.square(texts, twin), atol=1e-12)
    seen = sorted(set().union(*map(words, texts)))
    assert word_presence(sequences, k).tolist() == [[w in words(t) for w in seen] for t in texts]


def test_the_longest_words_are_told_apart():
    stem = "TGCATTGACCAGTAGGCTAACGTTAGCAAT"
    found = distances(make(["T" + stem, "G" + stem, "T" + stem + "A"], DNA), "euclidean", k=31)
    assert found[0].tolist() == [0, 2, 1]


@pytest.mark.parametrize("texts", [["AAAAC", "ACACA"], ["AAA", "AAAA"]])
def test_standardized_uses_the_exact_variance(texts):
    sequences = make(texts, DNA)
    chances = dict(zip("ACGT", background_frequencies(sequences, "observed"), strict=True))

    def score(text, word):
        places = len(text) - 2
        variance = twins.count_variance(word, places, chances)
        return twins.words(text, 3, "ACGT")[word] / places / math.sqrt(variance)

    seen = twins.words("-".join(texts), 3, "ACGT")
    expected = sum((score(texts[0], word) - score(texts[1], word)) ** 2 for word in seen)
    assert distances(sequences, "standardized", k=3)[0, 1] == pytest.approx(expected, rel=1e-10)


@given(texts_of("AAACGTN", start="ACG", most=80), st.integers(1, 3))
def test_word_poisson_matches_the_gamma_function(texts, k):
    seen = twins.words("-".join(texts), k, "ACGT")

    def twin(*pair):
        one, other = both = [twins.words(text, k, "ACGT") for text in pair]
        tails = [gammainc(c, own.total() / 4**k) for c in (one & other).values() for own in both]
        return math.exp(np.log(tails).sum() / len(seen))

    found = distances(make(texts, DNA), "word-poisson", k=k, background="equal")
    np.testing.assert_allclose(found, twins.square(texts, twin), rtol=1e-9)


def test_word_poisson_survives_long_repeats(family):
    found = distances(make([text + "W" * 400 for text in family]), "word-poisson")
    assert 0 < found[0, 1] < 1e-3


@given(texts_of("AACGTN-", start="AACAGAT"), st.integers(3, 4), st.sampled_from(["seen", "all"]))
def test_composition_vectors(texts, k, vector):
    vocabulary = list(map("".join, product("ACGT", repeat=k)))
    if vector == "seen":
        vocabulary = list(twins.words("-".join(texts), k, "ACGT"))

    def twin(*pair):
        a, b = (twins.composition_vector(text, k, "ACGT", vocabulary) for text in pair)
        return (1 - a @ b / math.sqrt((a @ a) * (b @ b))) / 2

    found = distances(make(texts, DNA), "composition", k=k, vector=vector, strands="given")
    np.testing.assert_allclose(found, twins.square(texts, twin), atol=1e-12)


@given(st.one_of(texts_of("AC"), texts_of("AAAC"), texts_of("ACGT")))
@settings(max_examples=300)
def test_phrases_of_joined_sequences(texts):
    alone, joined = complexities(make(texts, DNA), Rows())
    assert alone.tolist() == [twins.phrases(text) for text in texts]
    assert joined.tolist() == [[twins.phrases(a + b) for b in texts] for a in texts]


@given(texts_of("AAACCGN-", start="A"))
def test_average_common_substring(texts):
    def length(text):
        return sum(map(text.count, "ACGT"))

    def ratio(a, b):
        return math.log10(length(b)) * length(a) / twins.match_sum(a, b, "ACGT")

    def twin(a, b):
        return (ratio(a, b) - ratio(a, a) + ratio(b, a) - ratio(b, b)) / 2

    found = distances(make(texts, DNA), "acs", strands="given")
    np.testing.assert_allclose(found, twins.square(texts, twin), atol=1e-12)


@pytest.mark.parametrize("method", ["acs", "lempel-ziv"])
def test_taxa_that_are_read_side_by_side_do_not_affect_each_other(method):
    random = np.random.default_rng(1)
    texts = ["ACGT" + "".join(random.choice(list("AACGTN"), n)) for n in random.integers(1, 60, 37)]
    found = distances(make(texts, DNA), method)
    alone = [distances(make([texts[0], text], DNA), method)[0, 1] for text in texts[1:]]
    assert found[0, 1:].tolist() == alone


@pytest.mark.parametrize("seed", range(24))
def test_patterns_match_brute_force(seed):
    random = np.random.default_rng(seed)
    least = 2 + seed % 3
    width, letters = least + int(random.integers(4)), list("AAGDDEKKRWX-")
    root = random.choice(letters[:-2], 13)
    rows = [np.where(random.random(13) < 0.35, random.choice(letters, 13), root) for _ in range(4)]
    texts = ["".join(row[random.integers(3) :]) for row in rows]
    sequences = make(texts).recoded(CE) if seed % 2 else make(texts)
    classes = list(sequences.sequences().values())
    states = set("".join(classes)) & set(sequences.alphabet.states)
    expected = twins.pattern_tables(twins.maximal_patterns(classes, least, width, states), texts)
    assert expected.any()
    assert np.array_equal(pattern_tables(sequences, (least, width), 10, 1, Monitor()), expected)


def test_patterns_longer_and_wider_than_one_comparison():
    one, other = "W" + "A" * 30 + "CDEFGHIKLMNPQRSTV", "W" + "Y" * 30 + "CDEFGHIKLMNPQRSTV"
    sequences = make([one, other])
    assert pattern_tables(sequences, (2, 32), 1, 1, Monitor()).sum() == len(one)
    assert pattern_tables(sequences, (2, 31), 1, 1, Monitor()).sum() == 17


@pytest.mark.parametrize("threads", [1, 3])
def test_the_budget_stops_an_explosion(threads):
    close = heterotree.simulate(model="JTT", taxa=80, sites=300, height=0.2, seed=1).alignment
    with pytest.raises(BudgetError, match=r"budget of 30 million steps.*Use --method"):
        free_distances(
            Sequences.of_alignment(close), "pattern-ml", Settings(budget=30), threads=threads
        )


def test_a_pair_with_no_pattern_is_infinitely_far():
    found = free_distances(make([X, Y, "PPPPPPPP"]), "pattern-sim")
    assert np.inf == found[0, 2] == found[1, 2] > found[0, 1] > 0


def test_the_other_strand_has_the_complements_of_ambiguity_codes():
    pair = sequences_from_text({"a": "ARRCYGRRRT", "b": "AYYYCRGYYT"}, "dna")
    recoded = pair.recoded(named_scheme("ry", pair.alphabet))
    assert free_distances(recoded, "euclidean", Settings(k=3, strands="both"))[0, 1] == 0


@pytest.mark.parametrize("method", PAPER_METHODS)
def test_threads_blocks_and_row_order_change_no_bit(family, method, monkeypatch):
    sequences, order = make([*family, family[0]]), [3, 6, 0, 5, 1, 2, 4]
    expected = distances(sequences, method)
    monkeypatch.setattr(pair_rows, "_BLOCK_STEPS", 1000)
    found = free_distances(sequences.take_taxa(order), method, threads=3)
    assert np.array_equal(found, expected[np.ix_(order, order)])
    assert np.array_equal(found, found.T)
    assert expected[0, 6] == expected[0, 1:].min()


def test_finished_rows_are_resumed(monkeypatch):
    monkeypatch.setattr(pair_rows, "_BLOCK_STEPS", 1)
    monitor = Monitor()
    monitor.restore = lambda _: {"rows": np.full((2, 4), 9.0)}
    matrix = Rows(1, monitor).fill(4, 4, lambda first, block: block.fill(first))
    assert matrix[:, 0].tolist() == [9, 9, 2, 3]


@pytest.mark.parametrize("method", ["euclidean", "fractional", "composition", "acs"])
@pytest.mark.parametrize("scheme", [None, named_scheme("ry", DNA)])
def test_contigs_may_come_in_either_orientation(method, scheme):
    random = np.random.default_rng(1)
    a, b, c = ("".join(random.choice(list("ACGT"), 200)) for _ in range(3))
    turned = b[::-1].translate(str.maketrans("ACGT", "TGCA"))
    sequences = make([f"{a}-{b}", f"{turned}-{a}", f"{a}-{c}"], DNA)
    sequences = sequences.recoded(scheme) if scheme else sequences
    both, one = distances(sequences, method), distances(sequences, method, strands="given")
    assert both[0, 2] == pytest.approx(both[1, 2])
    assert both[0, 1] < one[0, 1]


def test_default_word_lengths(family):
    proteins = make(family)
    assert (word_length(proteins), word_length(proteins, shorter=True)) == (4, 3)
    classes = proteins.recoded(CE)
    assert (word_length(classes), word_length(classes, shorter=True)) == (5, 4)
    lengths = [word_length(make(["A" * n], DNA)) for n in (1000, 16_000, 300_000)]
    assert lengths == [9, 11, 13]


def test_backgrounds_of_classes():
    residues = dict(zip(PROTEIN.states, background_frequencies(make([X]), "jtt"), strict=True))
    classes = make([X]).recoded(CE)
    summed, first = (background_frequencies(classes, name) for name in ("jtt", "jtt-first"))
    assert summed[4] == pytest.approx(sum(residues[member] for member in "ILMV"))
    assert first == pytest.approx([residues[member] for member in "ADFKIQSCHPW"])


@pytest.mark.parametrize(
    ("texts", "method", "options", "message"),
    [
        ([X, "MK"], "euclidean", {}, "no run of 4 definite residues in 't01'"),
        ([X, "XXX"], "lempel-ziv", {}, "no definite residue in 't01'"),
        ([X, "PPP"], "acs", {}, "no residue in common"),
        ([X, Y], "euclidean", {"k": 15}, "from 1 to 14"),
        ([X, Y], "composition", {"k": 2}, "from 3 to 14"),
        ([X, Y], "acs", {"k": 4}, "-k does not apply to acs"),
        ([X, Y], "fractional", {"background": "jtt"}, "standardized, word-poisson"),
        ([X, Y], "standardized", {"background": "lg"}, "jtt, jtt-first, observed, equal"),
        ([X, Y], "acs", {"strands": "both"}, "--strands is for DNA"),
        ([X, Y], "pattern-ml", {"pattern": (5, 4)}, "The L of --pattern is 5"),
        ([X, Y], "pattern-ml", {"budget": 0}, "--budget is 0"),
    ],
)
def test_refusals(texts, method, options, message):
    with pytest.raises(InputError, match=message):
        distances(make(texts), method, **options)


@pytest.mark.parametrize("method", ["w-metric", "pattern-ml", "pattern-sim"])
def test_scores_need_amino_acids(method):
    with pytest.raises(InputError, match="scores amino acids, but the data are DNA"):
        distances(make(["ACGT", "ACGA"], DNA), method)
