import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.models.model import make_model
from heterotree.models.relations import contains, place, starts_like

MATRICES = ["JC", "K2P", "SYM", "F81", "HKY", "TN", "K3Pu", "TPM2u", "TIM", "TIM3", "TVM", "GTR"]
MATRICES += ["HKY{3}", "T92", "T92+FO", "HKY+FO", "GTR+FO"]
RATES = ["", "+I", "+G4", "+G4{0.5}", "+I+G4", "+R2", "+R4", "+I+R3"]


def model(text):
    if text.startswith(("LG", "WAG", "GTR20")):
        return make_model(text, PROTEIN, np.arange(1.0, 21))
    return make_model(text, DNA, np.array([4.0, 1, 2, 3]))


@pytest.mark.parametrize(
    ("outer", "inner", "where", "bounds"),
    [
        ("GTR+G4", "HKY+G4", "inside", True),
        ("TIM", "K3Pu", "inside", True),
        ("TVM", "TN", None, False),
        ("TIM2", "TPM3u", None, False),
        ("HKY", "HKY{2}", "inside", True),
        ("HKY{2}", "HKY{3}", None, False),
        ("HKY", "K2P", "inside", False),  # counted frequencies may fit worse than equal ones
        ("HKY+FO", "K2P", "inside", True),
        ("T92+FO", "HKY", None, False),
        ("K2P", "HKY", None, False),
        ("JC+G4", "JC", "boundary", True),
        ("GTR+I+G4", "HKY+G4", "boundary", True),
        ("JC+I+G4", "JC+I", "boundary", True),
        ("JC+I+G4", "JC", "irregular", True),
        ("JC+R4", "JC+G4", "inside", True),
        ("JC+R3", "JC+R2", "irregular", True),
        ("JC+R3", "JC+G4", None, False),
        ("JC+G8", "JC+G4", None, False),
        ("JC+G4", "JC+I", None, False),
        ("GTR+NH", "GTR", None, False),
        ("LG+F", "LG", "inside", False),
        ("LG+F", "WAG", None, False),
        ("GTR20", "WAG+F", "inside", True),
    ],
)
def test_nesting(outer, inner, where, bounds):
    assert place(model(outer), model(inner)) == where
    assert contains(model(outer), model(inner)) == bounds


def moments(process):
    return [process.weights @ process.rates**power for power in (1, 2, 3)]


@given(st.sampled_from(MATRICES), st.sampled_from(RATES), st.integers(0, 2**32))
def test_a_model_starts_with_the_matrix_of_any_that_it_contains(matrix, rates, seed):
    inner = model(matrix + rates)
    x = inner.start + np.random.default_rng(seed).uniform(-1, 1, len(inner.start))
    wanted = inner.process(x)
    for outer in (model(other + rates) for other in MATRICES):
        found = outer.process(starts_like(outer, inner, x)[0])
        assert moments(found) == pytest.approx(moments(wanted))
        if contains(outer, inner):
            assert found.generators == pytest.approx(wanted.generators, abs=1e-7)


@pytest.mark.parametrize("inner", RATES)
@pytest.mark.parametrize("outer", ["+I", "+G4", "+I+G4", "+R4", "+R5", "+I+R4"])
def test_a_model_starts_with_the_rates_of_any_that_it_contains(outer, inner):
    outer, inner = model("JC" + outer), model("JC" + inner)
    x = inner.start + 0.3
    starts = starts_like(outer, inner, x)
    assert all(start.shape == outer.start.shape for start in starts)
    if contains(outer, inner):
        wanted = moments(inner.process(x))
        assert moments(outer.process(starts[0])) == pytest.approx(wanted, rel=1e-3)
