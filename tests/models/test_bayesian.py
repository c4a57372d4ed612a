import numpy as np
import pytest

from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.errors import InputError
from heterotree.models.bayesian import make_bayes_model
from heterotree.models.model import make_model

SIX = state_alphabet("012345")


@pytest.mark.parametrize(
    ("text", "alphabet", "name", "components", "sampled"),
    [
        ("auto", PROTEIN, "CAT-GTR+G4", None, True),
        ("cat+gtr+g", SIX, "CAT-GTR+G4", None, True),
        ("CATGTR", DNA, "CAT-GTR", None, True),
        ("CAT+G4", PROTEIN, "CAT-F81+G4", None, True),
        ("CAT-Poisson+G8", DNA, "CAT-F81+G8", None, True),
        ("CAT-LG+G4", PROTEIN, "CAT-LG+G4", None, True),
        ("nCAT60-F81+G4", SIX, "nCAT60-F81+G4", 60, True),
        ("nCAT1-LG", PROTEIN, "LG+F", 1, True),
        ("GTR+F+G4", DNA, "GTR+G4", 1, True),
        ("GTR+G4", PROTEIN, "GTR+G4", 1, True),
        ("LG+G4{0.5}", PROTEIN, "LG+G4{0.5}", 1, False),
        ("auto", state_alphabet("01"), "CAT-F81+G4", None, True),
        ("K80", DNA, "K2P", 1, False),
        ("JC69", DNA, "JC", 1, False),
    ],
)
def test_spellings(text, alphabet, name, components, sampled):
    for spelling in (text, name):
        model = make_bayes_model(spelling, alphabet, None, None)
        assert (model.name, model.components) == (name, components)
        assert (model.frequencies is None) == sampled


def test_fixed_exchangeabilities_have_mean_one():
    model = make_bayes_model("HKY{4}", DNA, None, None)
    np.testing.assert_allclose(model.exchange[model.ties], [0.5, 2, 0.5, 0.5, 2, 0.5])


@pytest.mark.parametrize(
    ("text", "prior", "message"),
    [
        ("GTR+I+G4", None, r"does not take \+I"),
        ("GTR+R4", None, r"does not take \+R4"),
        ("CAT-GTR+NH", None, r"does not take \+NH"),
        ("CAT-GTR+F", None, "samples its own profiles"),
        ("nCAT-F81", None, "1 to 5,000 components"),
        ("CAT-LG", None, "protein data"),
        ("GTR{0,1,0,0,1,0}", None, "rates of 0"),
        ("C20", None, "nCAT20"),
        ("T92", None, "use HKY"),
        ("GTR+G32", None, "at most 16"),
        ("GTR", "exp(10)", "exp:0.1 here"),
        ("GTR", "exp:0", "exp:MEAN"),
    ],
)
def test_refusals(text, prior, message):
    with pytest.raises(InputError, match=message):
        make_bayes_model(text, DNA, None, prior)


def test_long_chains_of_steps_are_refused():
    assert make_bayes_model("ORDERED", state_alphabet("0123"), None, None).name == "ORDERED"
    assert make_bayes_model("CAT-mtMAM", PROTEIN, None, None).name == "CAT-mtMAM"
    with pytest.raises(InputError, match="at most 3 changes"):
        make_bayes_model("ORDERED", SIX, None, None)


def test_maximum_likelihood_points_to_bayes():
    with pytest.raises(InputError, match="heterotree bayes"):
        make_model("CAT-GTR+G4", PROTEIN, None)
