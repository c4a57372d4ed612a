import numpy as np
import pytest
from iqtree_oracle import iqtree_fit, iqtree_log_likelihood, needs_iqtree, tolerance
from model_cases import BINARY, CASES, FIVE_STATES, Case
from twins import code_counts, log_likelihood

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.methods.likelihood.analysis import fit_tree
from heterotree.models.model import make_model
from heterotree.runs.monitor import Monitor

pytestmark = needs_iqtree


def assert_same_meaning(alignment, tree, text):
    model = make_model(text, alignment.alphabet, code_counts(alignment))
    assert len(model.start) == 0
    expected = iqtree_log_likelihood(alignment, tree, text)
    found = log_likelihood(alignment, tree, model, model.start)
    assert found == pytest.approx(expected, abs=tolerance(expected))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_fixed_likelihood(case):
    example = case.example()
    expected = case.iqtree(*example)
    assert log_likelihood(*example) == pytest.approx(expected, abs=tolerance(expected))
    alignment, tree, model, x = example
    fixed = make_model(model.fixed_name(x), alignment.alphabet, None)
    found = fit_tree(alignment, fixed, tree, keep_lengths=True, threads=1, monitor=Monitor())
    assert found.log_likelihood == pytest.approx(expected, abs=tolerance(expected))


@pytest.mark.parametrize(
    "case",
    [
        *(Case(text, DNA) for text in ["JC", "HKY+I", "TIM2+FO+G4", "GTR+I+G4", "TN+R3"]),
        *(Case(text, DNA) for text in ["GTR+I+R2", "HKY+G4+ASC"]),
        *(Case(text, PROTEIN) for text in ["LG+G4", "WAG+F+I+G4", "JTT+FO+R3", "GTR20"]),
        Case("GTR2+G4", BINARY),
        Case("MK+ASC", FIVE_STATES),
    ],
    ids=str,
)
def test_a_fit_is_no_worse(case):
    alignment, tree, model, _ = case.example(taxa=9, sites=400)
    theirs = iqtree_log_likelihood(alignment, tree, case.text, keep_lengths=False)
    ours = fit_tree(alignment, model, tree, threads=1, monitor=Monitor())
    assert ours.log_likelihood > theirs - 0.1


@pytest.mark.parametrize(
    "text",
    [
        "F81",
        "HKY{2.5}",
        "TrN{2,5}+G{0.4}",
        "K81uf{3,0.5}+I{0.3}",
        "TPM1{3,0.5}",
        "TIM1{2,3,4}",
        "TVM{2,3,4,5}+FQ",
        "GTR{1,2,3,4,5,6}+F{0.1,0.2,0.3,0.402}",
        "JC69+R2{0.25,1,0.75,7}",
    ],
)
def test_typed_strings_mean_the_same(text):
    alignment, tree, *_ = Case("GTR+FO", DNA).example()
    assert_same_meaning(alignment, tree, text)


@pytest.mark.parametrize(("text", "alphabet"), [("F81+F", DNA), ("LG+F", PROTEIN)])
@pytest.mark.parametrize("gaps", [0.0, 0.85])
def test_counted_frequencies_with_gaps_and_an_absent_state(text, alphabet, gaps):
    alignment, tree, *_ = Case(text + "O", alphabet).example(sites=3000)
    codes = alignment.codes.copy()
    holds_state_2 = np.array(alphabet.masks)[codes] & 4 > 0
    codes[holds_state_2] = 0
    codes[1:][np.random.default_rng(1).random(codes[1:].shape) < gaps] = len(alphabet.masks) - 1
    assert_same_meaning(Alignment(alignment.names, codes, alphabet), tree, text)


@pytest.mark.parametrize(
    "case",
    [
        *(Case(text, DNA) for text in ["K80", "HKY+G4", "TIM2e+I", "GTR+FO+I+R3", "TVM+FQ"]),
        *(Case(text, PROTEIN) for text in ["LG", "LG+F+G4{0.5}"]),
        Case("GTR2", BINARY),
        Case("MK+ASC", FIVE_STATES),
    ],
    ids=str,
)
def test_free_parameters(case):
    alignment, tree, model, _ = case.example(taxa=5, sites=100)
    _, counted = iqtree_fit(alignment, tree, case.text, keep_lengths=False)
    assert model.free_parameters + tree.num_nodes - 1 == counted
