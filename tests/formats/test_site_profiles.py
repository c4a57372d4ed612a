import numpy as np
import pytest

from heterotree.formats.profiles import format_for_iqtree, read_site_profiles

ROWS = [[0.1, 0.2, 0.3, 0.4], [0.7, 0.1, 0.1, 0.1]]


@pytest.mark.parametrize(
    "text",
    [
        "".join(format_for_iqtree(np.array(ROWS))),
        "# Exported for two sites\nProfiles\nsite;T;G;C;A\n1;0,4;0,3;0,2;0,1\n2;0,1;0,1;0,1;0,7",
        "1.0\t0,1\t0,2\t0,3\t0,4\n# a remark\n2.0\t0,7\t0,1\t0,1\t0,1\n",
        "1, 0.1, 0.2, 0.3, 0.4\n2 , 0.7 , 0.1 , 0.1 , 0.1\n",
    ],
)
def test_as_spreadsheets_save_them(save, text):
    np.testing.assert_allclose(read_site_profiles(save(text), "ACGT"), ROWS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("site A C G T\n", "no profile"),
        ("site fT fG fC fA\n1 0.4 0.3 0.2 0.1\n", "line 1 must name the states"),
        ("1 0.1 0.2 0.3 0.4\n\n2 inf -inf 0 1\n", "line 3: frequencies must be"),
    ],
)
def test_refusals(refusal, text, words):
    assert words in refusal(text, read_site_profiles, states="ACGT")
