"""What makes two moves exact, where an error is too slight for the tests of the whole posterior."""

import numpy as np
from scipy import stats

from heterotree.methods.bayes import quartet_moves, regraft_moves


def test_a_shortlist_is_the_same_from_every_place_on_it():
    def listed(scores, here):
        others = np.delete(np.arange(len(scores)), here)
        gains, turn = scores[others] - scores[here], np.zeros(len(others), int)
        return {here, *others[regraft_moves._shortlist(gains, turn, 1, False)].tolist()}

    sizes = set()
    for scores in np.random.default_rng(0).normal(0, regraft_moves._NEAR, (50, 6)):
        found = listed(scores, 0)
        assert all(listed(scores, place) == found for place in found)
        sizes.add(len(found))
    assert sizes >= {1, 2, 3}


def test_a_quartets_lengths_are_drawn_with_the_density_that_is_reported():
    """Each length, given the later ones, is a widened normal that is cut off at zero."""
    rng = np.random.default_rng(0)
    mean, spread = np.array([0.3, -0.2, 0.1, 0.5, -0.4]), rng.normal(size=(5, 5))
    covariance, count = spread @ spread.T / 5 + 0.1 * np.eye(5), 2000
    fits = quartet_moves._Fits(
        0.0,
        np.arange(5 * count).reshape(count, 5),
        np.tile(mean, (count, 3, 1)),
        np.tile(np.linalg.cholesky(np.linalg.inv(covariance)), (count, 3, 1, 1)),
        np.tile(np.log([0.5, 0.3, 0.2]), (count, 1)),
    )
    chosen, lengths = np.ones(count, int), np.zeros(5 * count)
    forward = fits.propose(chosen, lengths, rng)
    drawn, expected = lengths.reshape(count, 5), count * np.log(0.3 * (2 * np.pi) ** 2.5)
    for j in range(5):
        later = slice(j + 1, 5)
        slopes = np.linalg.solve(covariance[later, later], covariance[later, j])
        centre = mean[j] + (drawn[:, later] - mean[later]) @ slopes
        scale = np.sqrt(covariance[j, j] - covariance[j, later] @ slopes) * quartet_moves._WIDENING
        law = stats.truncnorm(-centre / scale, np.inf, centre, scale)
        assert stats.kstest(law.cdf(drawn[:, j]), "uniform").pvalue > 1e-4
        expected += law.logpdf(drawn[:, j]).sum()
    np.testing.assert_allclose([forward, fits.propose(chosen, lengths, None)], expected)
