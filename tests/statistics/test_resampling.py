import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from heterotree.formats.alignments import alignment_from_sequences
from heterotree.statistics.rell import Rell
from heterotree.statistics.resampling import Resampler, subsample

SCHEMES = ["bootstrap", "jackknife", "gene-jackknife"]
PARTS = [np.array([0, 3, 6]), np.array([1, 4, 7, 8]), np.array([2, 5])]


def sample(scheme, count=3000, parts=PARTS):
    resampler = Resampler(9, 1, parts)
    return np.array([resampler.weights(r, scheme) for r in range(count)])


@given(st.lists(st.integers(0, 4), min_size=1, max_size=40), st.integers(0, 2**32))
def test_each_scheme_keeps_its_share_of_each_part(part_of_site, seed):
    parts = [np.flatnonzero(np.array(part_of_site) == k) for k in set(part_of_site)]
    resampler, sizes = Resampler(len(part_of_site), seed, parts), np.array([*map(len, parts)])
    boot, half, genes = (resampler.weights(3, scheme) for scheme in SCHEMES)
    assert [boot[part].sum() for part in parts] == sizes.tolist()
    assert set(half) | set(genes) <= {0, 1}
    assert np.abs([half[part].sum() for part in parts] - sizes / 2).max() <= 0.5
    assert all(np.ptp(genes[part]) == 0 for part in parts)
    assert abs(sum(genes[part[0]] for part in parts) - len(parts) / 2) <= 0.5
    assert half.any()
    assert genes.any()


@pytest.mark.parametrize(("parts", "size"), [(None, 9), (PARTS, 4)])
def test_a_sites_bootstrap_weight_is_binomial(parts, size):
    seen = np.bincount(sample("bootstrap", parts=parts)[:, 8].astype(int).clip(0, 3))
    chances = stats.binom.pmf(range(3), size, 1 / size)
    assert stats.chisquare(seen, 3000 * np.append(chances, 1 - chances.sum())).pvalue > 0.001


@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_a_jackknife_keeps_every_site_half_of_the_time(scheme):
    assert sample(scheme).mean(0) == pytest.approx(0.5, abs=4 * 0.5 / 3000**0.5)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_replicate_depends_on_the_seed_and_its_number_alone(scheme):
    shuffled = Resampler(9, 1, [part[::-1] for part in PARTS[::-1]])
    backward = [shuffled.weights(r, scheme) for r in reversed(range(20))]
    assert (sample(scheme, 20) == backward[::-1]).all()
    assert (
        sample(scheme, 20) != [Resampler(9, 2, PARTS).weights(r, scheme) for r in range(20)]
    ).any()


def test_scaled_replicates_have_the_scale_as_each_sites_mean():
    resampler = Resampler(9, 1, PARTS)
    weights = np.array([resampler.scaled(first, 5, 0.6) for first in range(0, 5000, 5)])
    assert weights.mean((0, 1)) == pytest.approx(0.6, abs=0.05)
    assert set(weights[:, :, PARTS[1]].sum(2).ravel()) == {2, 3}


def test_rell_sums_the_replicates_sites_whether_or_not_weights_are_kept(monkeypatch):
    monkeypatch.setattr("heterotree.statistics.rell._BLOCK_WEIGHTS", 12)
    monkeypatch.setattr("heterotree.statistics.rell._KEPT_WEIGHTS", 30)
    pattern_of_site = np.array([0, 1, 2, 0, 3, 3, 1, 0, 2])
    scores = np.random.default_rng(1).normal(size=(2, 4))
    rell = Rell(Resampler(9, 1, PARTS), 20, pattern_of_site)
    expected = scores[:, pattern_of_site] @ sample("bootstrap", 20).T
    for _ in range(2):
        assert rell.totals(scores) == pytest.approx(expected, abs=1e-5)


def test_a_subsample_keeps_sites_in_order_and_each_as_often():
    alignment, rng = alignment_from_sequences({"a": "ACGT"}), np.random.default_rng(1)
    assert subsample(alignment, 4, rng) is alignment
    drawn = [subsample(alignment, 2, rng).sequences()["a"] for _ in range(600)]
    pairs, counts = np.unique(drawn, return_counts=True)
    assert pairs.tolist() == ["AC", "AG", "AT", "CG", "CT", "GT"]
    assert stats.chisquare(counts).pvalue > 1e-4
