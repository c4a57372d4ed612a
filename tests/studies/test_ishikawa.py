"""The study of Ishikawa et al. (2012)."""

import ishikawa
import numpy as np
import pytest
from harness import Study
from scipy.stats import chi2_contingency


def test_hky_joins_the_long_branches_and_gg98_does_not(tmp_path):
    arguments = ["--tiny", "--workers", "1", "--out", str(tmp_path)]
    Study("ishikawa", "", ishikawa.PARTS, arguments).run()
    row = (tmp_path / "tiny/length.md").read_text().splitlines()[-1].strip("| ").split(" | ")
    ratio, _, hky, _, gg98, _, joined = (cell.split()[0] for cell in row)
    assert (ratio, hky, joined, gg98) == ("0.2", "0", "100", "100")
    figures = {path.stem for path in tmp_path.glob("tiny/*.svg")}
    assert figures == {"difference", "ratio", "length", "skew", "regraft"}


@pytest.mark.parametrize("ratio", [0.5, 1.0, 1.5])
def test_the_ratios_between_end_at_70_percent_a_and_t(ratio):
    data = ishikawa.four_taxa(ratio, ishikawa.even(ishikawa.LARGEST[ratio]), 200_000, 0)
    assert sum(map(data.sequences()["3"].count, "AT")) / 200_000 == pytest.approx(0.7, abs=0.004)


def test_the_skewed_branches_end_at_the_published_composition():
    long = ishikawa.four_taxa(2.0, ishikawa.SKEWED, 200_000, 0).sequences()["4"]
    found = [long.count(base) / 200_000 for base in "ATGC"]
    assert found == pytest.approx([0.45, 0.25, 0.13, 0.17], abs=0.004)


def test_the_chi_square_is_pearsons():
    expected = chi2_contingency([[280, 220], [340, 160]], correction=False).pvalue
    found = ishikawa.chi_square(np.arange(500) < 280, np.arange(500) < 340)
    assert found == pytest.approx(expected)
