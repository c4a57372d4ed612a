"""Quick forms of studies/calibration.py. Each score is standard normal if the sampler is right."""

from dataclasses import replace

import calibration
import numpy as np
import pytest
from calibration import EVERY_MOVE, Case, only

import heterotree
from heterotree.data.alphabet import PROTEIN
from heterotree.data.splits import inner_splits
from heterotree.methods.bayes import mixture_moves, regraft_moves
from heterotree.methods.bayes.sampler import Sampler
from heterotree.models.bayesian import make_bayes_model

LIMIT = 4.2  # about 600 scores in all, so a right sampler fails 1 set of seeds in 60
MRBAYES = {"branch_prior": "exp:0.1"}


def worst(scores):
    assert len(scores) >= 3
    return max(map(abs, scores.values()))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(
    "case", [Case("CAT-GTR+G4"), Case("nCAT4-F81+G4", PROTEIN), Case("HKY+G4", **MRBAYES)], ids=str
)
def test_no_data_give_the_prior(case, rng):
    assert worst(calibration.prior(case, EVERY_MOVE, 1500, rng)) < LIMIT


@pytest.mark.parametrize(
    ("case", "plan"),
    [
        (Case("CAT-F81+G4"), EVERY_MOVE),
        (Case("CAT-GTR+G4"), EVERY_MOVE),
        (Case("CAT-GTR+G4", **MRBAYES), EVERY_MOVE),
        (Case("CAT-F81+G4"), only("quartets")),
        (Case("HKY", **MRBAYES, taxa=7, sites=60), only("quartets")),
        (Case("nCAT3-GTR+G4"), only("splits")),
        (Case("JC", **MRBAYES, taxa=10), only("edges")),
        (Case("JC", **MRBAYES, taxa=10), only("regrafts")),
    ],
)
def test_moves_keep_the_joint_distribution(case, plan, rng):
    assert worst(calibration.invariance(case, plan, 350, rng)) < LIMIT


@pytest.mark.parametrize("text", ["HKY", "CAT-F81+G4"])
def test_screened_regrafts_keep_it_too(text, rng, monkeypatch):
    monkeypatch.setattr(regraft_moves, "_NEAR", 0.7)  # so that the screen rules out likely places
    case = Case(text, **MRBAYES, taxa=8, screened=True)
    assert (
        worst(calibration.invariance(case, replace(only("regrafts"), regrafts=6), 300, rng)) < LIMIT
    )


def test_so_do_splits_that_are_tried_less_often_when_large(rng, monkeypatch):
    monkeypatch.setattr(mixture_moves, "_SPLIT_SITES", 0.0)
    plan = replace(only("splits"), splits=20)
    assert worst(calibration.invariance(Case("CAT-F81+G4"), plan, 300, rng)) < LIMIT


def test_that_check_notices_a_wrong_prior(rng, monkeypatch):
    monkeypatch.setattr(mixture_moves, "HYPERPRIOR_RATE", 0.2)
    scores = calibration.invariance(Case("CAT-F81+G4"), only("allocations"), 350, rng)
    assert worst(scores) > LIMIT


def test_the_truth_ranks_anywhere_in_a_chain(rng):
    case = Case("CAT-F81+G4", taxa=5, sites=12)
    assert worst(calibration.ranks(case, 60, rng, draws=7, every=3)) < LIMIT


@pytest.mark.parametrize("text", ["JC", "nCAT2-F81+G4"])
def test_topologies_match_integration(text, rng):
    case = Case(text, taxa=4, sites=6, **MRBAYES)
    assert worst(calibration.integration(case, 8000, 1500, rng)) < LIMIT


def test_rival_resolutions_of_a_long_alignment_take_turns(rng):
    """Swapping b and c leaves the data as they are, so both trees are equally probable."""
    tree = "((((a:.2,e:.3):.2,b:.5):.04,c:.5):.1,d:.4,f:.3);"
    half = heterotree.simulate(tree, model="JC+G4{0.5}", sites=25_000, seed=1).alignment
    data = replace(half, codes=np.hstack([half.codes, half.codes[[0, 2, 1, 3, 4, 5]]]))
    sampler = Sampler(data, make_bayes_model("JC", data.alphabet, None, None))
    sampler.plan = replace(sampler.plan, copies=0)
    splits = [
        inner_splits(sampler.tree(state)) for state in calibration.run_chain(sampler, 600, rng)
    ]
    with_b, with_c = (np.array([split in s for s in splits]) for split in (0b101100, 0b101010))
    assert (with_b ^ with_c).all()
    assert np.count_nonzero(np.diff(with_b)) > 40
    assert 0.3 < with_b.mean() < 0.7
