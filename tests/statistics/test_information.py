import math

import numpy as np
import pytest
from scipy.stats import chi2, kstest

import heterotree
from heterotree.data.patterns import find_patterns
from heterotree.statistics.information import criteria, ratio_p_value, weights
from heterotree.statistics.lineage_screen import departure_p_value, departure_scores

GC = np.array([[0.0, 1, 1, 0]])


def test_criteria_by_their_definitions():
    found = criteria(-100.0, 5, 50, surcharge=3.0)
    assert found == pytest.approx(
        {"aic": 213, "aicc": 213 + 60 / 44, "bic": 203 + 5 * math.log(50)}
    )
    assert criteria(-100.0, 5, 6)["aicc"] is None


def test_weights_leave_out_undefined_scores():
    assert weights([1e6, None, 1e6 + 2 * math.log(3)]) == pytest.approx([0.75, None, 0.25])
    assert weights([None]) == [None]


def test_a_boundary_mixes_two_chi_squares():
    assert ratio_p_value(3.0, 2, False) == pytest.approx(chi2.sf(3, 2))
    assert ratio_p_value(2.7055, 1, True) == pytest.approx(0.05, abs=1e-5)
    assert ratio_p_value(3.0, 3, True) == pytest.approx((chi2.sf(3, 2) + chi2.sf(3, 3)) / 2)
    assert ratio_p_value(0.0, 1, True) == 1


def test_departures_are_standard_normal_among_close_relatives_with_gaps():
    tree = "((a:0.01,b:0.02):0.3,(c:0.6,d:0.1):0.05,e:0.2);"
    made = heterotree.simulate(tree, "HKY{4}+F{.4,.1,.2,.3}+G4{0.5}", sites=200_000, seed=1)
    made.alignment.codes[1, ::3] = made.alignment.alphabet.symbols.index("-")
    pieces = (made.alignment.take_sites(sites) for sites in np.arange(200_000).reshape(400, -1))
    scores = np.array([departure_scores(find_patterns(piece)[0], GC)[0] for piece in pieces])
    assert min(kstest(column, "norm").pvalue for column in scores.T) > 1e-3


def test_a_shifted_taxon_stands_out():
    tree = "((a:0.1,b[&pi=0.8]:0.4):0.1,(c:0.1,d:0.1):0.1)[&pi=0.5];"
    alignment = heterotree.simulate(tree, "HKY", sites=1000, seed=1).alignment
    scores = departure_scores(find_patterns(alignment)[0], GC)
    assert scores.argmax() == 1
    assert departure_p_value(scores) < 1e-6
