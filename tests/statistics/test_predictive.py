import pytest

from heterotree import read_alignment
from heterotree.statistics.composition import composition_statistics, state_counts
from heterotree.statistics.predictive import band


@pytest.mark.parametrize(
    ("z", "words"),
    [
        (None, None),
        (-1.99, "adequate"),
        (2, "acceptable"),
        (3.01, "acceptable to fairly poor"),
        (-5.5, "poor"),
        (9.99, "poor"),
        (43.6, "very poor"),
    ],
)
def test_bands(z, words):
    assert band(z) == words


def test_observed_statistics_are_those_that_phylobayes_prints(data_folder):
    data = read_alignment(data_folder / "whelan2015/whelan2015_D20.phy.gz").alignment
    found = composition_statistics(*state_counts(data))
    assert data.num_taxa == 70
    assert {name: f"{value:.6g}" for name, value in found.items() if name != "chi2"} == {
        "div": "5.54643",
        "conv": "0.556055",
        "var": "0.0248586",
        "max": "0.00316406",
        "mean": "0.000336987",
    }
