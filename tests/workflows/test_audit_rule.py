import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.workflows.audit.rule import Standing, Vote, counted, judge
from heterotree.workflows.audit.verdicts import trend

ROLES = {
    "plain": "baseline",
    "ry": "recoded",
    "logdet": "distance",
    "nhs": "model",
    "joint": "model",
    "random": "series",
}


def standings(failing=(), missing=()):
    """Those that are `failing` miss the variation among taxa, the first of them by most."""
    z = {name: 50.0 - 10 * place for place, name in enumerate(failing)}
    return [
        Standing(
            name,
            role,
            ran=name not in missing,
            taxa_z=None if name in ("logdet", *missing) else z.get(name, 0.0),
            bold=name == "joint",
            needed=name in ("plain", "nhs"),
        )
        for name, role in ROLES.items()
    ]


def votes(**support):
    """One rival has all the support that the clade lacks, unless a pair gives both."""
    return {k: Vote(*v) if isinstance(v, tuple) else Vote(v, 100 - v) for k, v in support.items()}


ALL = ("plain", "ry", "nhs", "joint")


@pytest.mark.parametrize(
    ("support", "failing", "verdict", "preferred"),
    [
        ({"plain": 100, "ry": 100, "logdet": 100, "nhs": 100}, (), "robust", None),
        ({"plain": 90, "ry": 100, "logdet": 100, "nhs": 90}, (), "unresolved", None),
        ({"plain": 99, "nhs": 60}, (), "unresolved", None),
        # A model that fails its test cannot supply the strong support.
        ({"plain": 99, "nhs": 85}, (), "robust", None),
        ({"plain": 99, "nhs": 85}, ("plain",), "unresolved", None),
        ({"plain": 85, "nhs": 85, "joint": 100}, (), "unresolved", None),
        # Fading under recoding is no conflict, whether or not the model fits.
        ({"plain": 100, "ry": (10, 45), "nhs": 100}, ("plain",), "robust", None),
        ({"plain": 100, "ry": 15, "nhs": 100}, (), "robust", None),
        ({"plain": 100, "ry": 2, "nhs": 100}, (), "unresolved", None),
        ({"plain": 100, "ry": 15, "nhs": 100}, ("plain",), "sensitive", "clade"),
        ({"plain": 100, "ry": 15, "nhs": 100}, ("plain", "nhs"), "sensitive", "rival"),
        ({"plain": 100, "ry": 15, "nhs": 100}, ALL, "sensitive", None),
        # A better model of the same data need only turn.
        ({"plain": 98, "nhs": (40, 30)}, ("plain",), "sensitive", "rival"),
        ({"plain": 98, "nhs": (40, 1)}, ("plain",), "sensitive", "rival"),
        ({"plain": 98, "nhs": (40, 0)}, ("plain",), "unresolved", None),
        ({"plain": 5, "nhs": 55}, ("plain",), "sensitive", "clade"),
        ({"plain": 98, "nhs": 10}, ALL, "sensitive", "rival"),
        ({"plain": 98, "nhs": 10}, (), "sensitive", None),
        ({"plain": 60, "nhs": 40}, ("plain",), "unresolved", None),
        ({"plain": 100, "logdet": 0, "nhs": 100}, ("plain",), "robust", None),
        # LogDet can raise a doubt if nothing fits, but it takes no side.
        ({"plain": 100, "logdet": 25, "nhs": 100}, ALL, "unresolved", None),
        ({"plain": 100, "logdet": 35, "nhs": 100}, ALL, "robust", None),
        ({"plain": 0, "logdet": 100, "nhs": 0}, ALL, "unresolved", None),
        ({"plain": 100, "nhs": 100, "joint": 20}, ("plain",), "unresolved", None),
        ({"plain": 100, "nhs": 100, "joint": 3}, ("plain", "nhs"), "sensitive", "rival"),
    ],
)
def test_the_documented_cases(support, failing, verdict, preferred):
    found = judge(votes(**support), standings(failing))
    assert (found.verdict, found.preferred) == (verdict, preferred)


def test_no_side_is_preferred_where_the_closest_model_takes_none():
    known = [
        Standing("plain", "baseline", taxa_z=100, sites_z=40),
        Standing("nhs", "model", taxa_z=25, sites_z=35),
        Standing("pmsf", "model", taxa_z=100, sites_z=26),
        Standing("joint", "model", taxa_z=20, sites_z=27, bold=True),
    ]
    support = {"plain": 80, "nhs": 86, "pmsf": 38}
    assert judge(votes(**support), known).preferred == "clade"
    assert judge(votes(**support, joint=35), known).preferred is None
    assert judge(votes(**support, joint=2), known).preferred == "rival"


def test_a_clade_is_not_robust_on_analyses_that_did_not_run():
    assert judge(votes(plain=100, ry=100), standings(missing=["nhs"])).cause == "missing"
    assert judge(votes(plain=100, nhs=100), standings(missing=["ry"])).verdict == "robust"
    assert judge(votes(plain=100, ry=0), standings(["plain"], ["nhs"])).verdict == "sensitive"
    assert "nhs" not in [each.name for each in counted(standings(missing=["nhs"]))]


percents = st.sampled_from([0, 3, 10, 25, 45, 55, 75, 90, 97, 100])
supports = st.fixed_dictionaries(dict.fromkeys(ROLES, percents))
failures = st.lists(st.sampled_from(ALL), unique=True)


@given(supports, failures)
def test_a_clade_and_its_only_rival_are_judged_alike(support, failing):
    ours = judge(votes(**support), standings(failing))
    theirs = judge(votes(**{k: 100 - v for k, v in support.items()}), standings(failing))
    assert (ours.verdict == "sensitive") == (theirs.verdict == "sensitive")
    assert (ours.backers, ours.opponents) == (theirs.opponents, theirs.backers)
    assert {ours.preferred, theirs.preferred} in ({None}, {"clade", "rival"})
    assert [ours.verdict, theirs.verdict].count("robust") < 2


@given(supports, failures, percents)
def test_neither_random_schemes_nor_fading_change_a_robust_verdict(support, failing, other):
    before = judge(votes(**support), standings(failing))
    assert judge(votes(**support | {"random": other}), standings(failing)) == before
    faded = judge(votes(**support | {"ry": (other * 0.4, 30)}), standings(failing))
    assert faded.verdict == "robust" or before.verdict != "robust"


@pytest.mark.parametrize(
    ("support", "last_conflict", "expected"),
    [
        ([20, 50, 70, 95], 5, "rises"),
        ([100, 60, 40, 5], 95, "falls"),
        ([100, 60, 40, 25], 35, "fades"),
        ([100, 90, 100, 95], 5, "level"),
    ],
)
def test_the_trend_along_the_series(support, last_conflict, expected):
    assert trend(support, np.linspace(0, last_conflict, 4)) == expected
