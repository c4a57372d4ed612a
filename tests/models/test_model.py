import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_cases import BINARY, CASES, FIVE_STATES, Case, random_values
from scipy import integrate, stats
from twins import log_likelihood

from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.models.frequencies import count_frequencies
from heterotree.models.model import make_model
from heterotree.models.process import ProcessGradient

PARTLY_FIXED = [
    Case(text, DNA)
    for text in ["TN{?,4}+FO", "HKY{2}+FO+I{0.2}+R3", "JC+I+G4{0.5}", "JC+I+R3{0.2,0.3,0.5}"]
]


def model_of(case):
    counts = np.arange(len(case.alphabet.masks), 0.0, -1)
    return make_model(case.text, case.alphabet, counts)


def assert_same_process(found, expected):
    assert found.generators == pytest.approx(expected.generators, rel=1e-9, abs=1e-12)
    assert found.root == pytest.approx(expected.root, rel=1e-9)
    for name in ("rates", "weights"):
        first, second = (getattr(p, name)[p.rates.argsort()] for p in (found, expected))
        assert first == pytest.approx(second, rel=1e-8)


@pytest.mark.parametrize("case", [*CASES, *PARTLY_FIXED], ids=str)
def test_gradient_matches_finite_differences(case):
    model, rng = model_of(case), np.random.default_rng(1)
    x = random_values(model, rng)
    process = model.process(x)
    generators, root = (
        rng.normal(size=process.generators.shape),
        rng.normal(size=process.root.shape),
    )
    log_rates, weights = rng.normal(size=(2, len(process.rates)))

    def value(x):
        p = model.process(x)
        moving = p.rates > 0
        rest = log_rates[moving] @ np.log(p.rates[moving]) + weights @ p.weights
        return np.vdot(generators, p.generators) + np.vdot(root, p.root) + rest

    expected = [(value(x + step) - value(x - step)) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    matrix = (generators, root) if model.fits_matrix else (None, None)
    found = model.gradient(x, ProcessGradient(*matrix, log_rates, weights))
    assert found == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("case", [*CASES, *PARTLY_FIXED], ids=str)
def test_names_read_back(case):
    model = model_of(case)
    x = random_values(model, np.random.default_rng(2))
    again = model_of(Case(model.name, case.alphabet))
    assert again.name == model.name
    assert_same_process(again.process(x), model.process(x))
    fixed = make_model(model.fixed_name(x), case.alphabet, None)
    assert (fixed.free_parameters, len(fixed.start)) == (0, 0)
    assert fixed.ascertainment == model.ascertainment
    assert_same_process(fixed.process(fixed.start), model.process(x))


@given(st.sampled_from([*CASES, *PARTLY_FIXED]), st.integers(0, 2**32))
def test_process_is_normalised_everywhere_in_the_box(case, seed):
    model, rng = model_of(case), np.random.default_rng(seed)
    place = rng.uniform(-0.5, 1.5, len(model.start)).clip(0, 1)  # half of them on a bound
    x = model.lower + place * (model.upper - model.lower)
    process = model.process(x)
    pi, flow = process.root[0], process.root[0][:, None] * process.generators[0, 0]
    assert pi.min() > 0
    assert process.weights.min() > 0
    assert flow == pytest.approx(flow.T)
    assert flow.sum(axis=1) == pytest.approx(0, abs=1e-12)
    totals = [pi.sum(), -flow.trace(), process.weights.sum(), process.weights @ process.rates]
    assert totals == pytest.approx([1, 1, 1, 1])
    assert (model.curvature > 0).all()
    json.dumps(model.parameters(x), allow_nan=False)
    assert make_model(model.fixed_name(x), case.alphabet, None).free_parameters == 0


@pytest.mark.parametrize("alpha", [0.3, 1.0, 7.0])
def test_gamma_rates_are_the_means_of_their_slices(alpha):
    density = stats.gamma(alpha, scale=1 / alpha)
    cuts = density.ppf(np.arange(6) / 5)
    means = [
        5 * integrate.quad(lambda r: r * density.pdf(r), *cuts[k : k + 2])[0] for k in range(5)
    ]
    model = make_model(f"JC+I{{0.2}}+G5{{{alpha}}}", DNA, None)
    parameters = model.parameters(model.start)
    assert parameters["rates"] == pytest.approx([0, *(np.array(means) / 0.8)], rel=1e-6)
    assert parameters["weights"] == pytest.approx([0.2, *[0.16] * 5])
    assert (parameters["alpha"], parameters["invariant"]) == (alpha, 0.2)


def test_rates_are_reported_relative_to_g_t():
    model = make_model("GTR{2,4,6,8,10,2}", DNA, None)
    expected = {"A-C": 1, "A-G": 2, "A-T": 3, "C-G": 4, "C-T": 5, "G-T": 1}
    assert model.parameters(model.start)["exchangeabilities"] == expected


def test_gtr20_lists_the_lower_triangle():
    model = make_model("GTR20{" + ",".join(map(str, range(1, 190))) + "}", PROTEIN, None)
    pairs = model.parameters(model.start)["exchangeabilities"]
    assert [pairs[pair] for pair in ["A-R", "A-N", "R-N", "A-D", "W-V", "Y-V"]] == [
        1,
        2,
        3,
        4,
        189,
        1,
    ]


def test_t92_counts_one_frequency():
    counts = np.zeros(len(DNA.masks))
    counts[:4] = 10, 20, 50, 20
    model = make_model("T92", DNA, counts)
    assert model.process(model.start).root[0] == pytest.approx([0.15, 0.35, 0.35, 0.15])
    assert model.free_parameters == 2


def test_counting_nothing_gives_equal_frequencies():
    assert count_frequencies(DNA, np.zeros(len(DNA.masks))).tolist() == [0.25] * 4


def test_an_absent_state_keeps_a_positive_frequency():
    model = make_model("F81", DNA, np.array([5.0, 5.0, 0.0, 10.0]))
    assert 0 < model.process(model.start).root[0, 2] < 1e-8


@pytest.mark.parametrize(
    ("text", "alphabet", "nested"),
    [
        ("GTR+G4", DNA, ""),
        ("K80+I", DNA, ""),
        ("HKY+FO+I+G4", DNA, "HKY+FO+G4 HKY+FO+I"),
        ("JC+I+G4{0.5}", DNA, ""),
        ("GTR+R2", DNA, "GTR+F+G2"),
        ("SYM+R4+ASC", DNA, "SYM+G4+ASC SYM+R3+ASC"),
        ("JC+I+R2", DNA, "JC+R2 JC+I+G2"),
        ("JC+I+R3", DNA, "JC+R3 JC+I+G3 JC+I+R2"),
        ("JC+I{0.1}+R3", DNA, "JC+I{0.1}+G3 JC+I{0.1}+R2"),
        ("JC+I+R2{0.4,0.6}", DNA, "JC+R2{0.4,0.6}"),
        ("GTR+FO+R3", PROTEIN, "LG+FO+R3"),
        ("GTR2+I+G4", BINARY, "GTR2+FO+G4 GTR2+FO+I"),
        ("MK+R3", FIVE_STATES, "MK+G3 MK+R2"),
    ],
)
def test_first_start_keeps_the_nested_likelihood(text, alphabet, nested):
    alignment, tree, model, _ = Case(text, alphabet).example()
    assert [simpler.name for simpler in model.nested()] == nested.split()
    rng = np.random.default_rng(3)
    for simpler in model.nested():
        x = random_values(simpler, rng)
        starts = model.starts_from(simpler, x)
        expected = log_likelihood(alignment, tree, simpler, x)
        assert log_likelihood(alignment, tree, model, starts[0]) == pytest.approx(
            expected, abs=1e-4
        )
        assert len({start.tobytes() for start in starts}) == len(starts)
        for corner in (x, simpler.lower, simpler.upper):
            for start in model.starts_from(simpler, corner):
                assert ((model.lower <= start) & (start <= model.upper)).all()


def test_free_rates_get_a_start_away_from_a_vanished_gamma_class():
    model = make_model("JC+R2", DNA, None)
    [gamma] = model.nested()
    slowest = [model.process(x).rates.min() for x in model.starts_from(gamma, gamma.lower)]
    assert slowest[0] < 1e-6 < 0.01 < max(slowest)


@pytest.mark.parametrize(("term", "axes", "learnt"), [("+GARP", 1, 0), ("+AX2", 2, 2 * 17)])
def test_learnt_axes_count_by_the_space_that_they_span(term, axes, learnt):
    counts = np.random.default_rng(1).integers(10, 99, (6, 20)).astype(float)
    assert make_model(f"LG+NH{term}", PROTEIN, counts).free_parameters == axes + learnt
