"""Profiles and lineage shifts together, against their special cases and a sum over profiles."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import heterotree
from heterotree.data.alphabet import PROTEIN
from heterotree.data.planted import plant_rooted, plant_tree
from heterotree.data.splits import inner_splits
from heterotree.data.tree_edit import match_taxa, unroot
from heterotree.errors import InputError
from heterotree.formats.trees import parse_trees
from heterotree.methods.likelihood.analysis import make_problem, search_tree
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.objective import Objective
from heterotree.methods.likelihood.regraft import score_moves
from heterotree.methods.likelihood.replicates import Job, search_replicates
from heterotree.methods.likelihood.scored import Scored
from heterotree.models.axes import directions_within_sites, learnt_directions
from heterotree.models.model import make_model
from heterotree.models.tilts import tilted, tilts_reaching
from heterotree.runs.monitor import Monitor

NEWICK = "[&R]((a:0.3,b:0.1):0.1,((c:0.2,(d:0.4,e:0.1):0.15):0.05,f:0.3):0.2);"
PROFILES = "0.4,0.6,0.6,0.1,0.1,0.2,0.05,0.45,0.4,0.1"


@pytest.fixture(scope="module")
def proteins():
    made = heterotree.simulate(NEWICK, "LG+C10+NH+G4{0.8}", spread=1.5, sites=150, seed=1).alignment
    gaps = np.random.default_rng(1).random(made.codes.shape) < 0.1
    return replace(made, codes=np.where(gaps, np.uint8(PROTEIN.symbols.index("-")), made.codes))


@pytest.fixture(scope="module")
def dna():
    return heterotree.simulate(
        NEWICK, f"HKY{{3}}+PM2{{{PROFILES}}}+NH", sites=400, seed=1
    ).alignment


def model_for(text, data):
    return make_model(text, data.alphabet, data.code_counts_by_taxon().astype(float), data)


def state_of(model, data, spread=0.7):
    """Values and traits drawn away from their starts."""
    rng, lineages = np.random.default_rng(2), model.lineages
    tree = plant_rooted(match_taxa(parse_trees(NEWICK)[0], data.names))[0]
    values = model.start + rng.normal(0, spread / 3, len(model.start))
    if lineages.kind == "shrunk":
        values[-2:] = 0.6, 1.0
    shifts = lineages.centre + rng.normal(0, spread, (len(tree.lengths), lineages.num_axes))
    traits = lineages.nearest_traits(values, shifts)
    return Scored(replace(tree, lengths=np.nan_to_num(tree.lengths), traits=traits), model, values)


def site_logs(data, state):
    problem = make_problem(data, state.model, 1)
    engine = (problem if state.tree.traits is None else problem.rooted()).exact_engine
    logs = evaluate(engine, state.tree, state.spectrum).pattern_log_likelihoods
    return logs[problem.pattern_of_site]


def test_the_likelihood_is_that_of_pruning_with_tilted_profiles(proteins):
    model = model_for("LG+C10{" + ",".join(["0.1"] * 10) + "}+NH+AX2+G2{0.5}", proteins)
    state = state_of(model, proteins)
    tree, x, directions = state.tree, state.values, model.lineages.axes.directions
    rates = model.plain.process(x).rates
    tips = np.vstack([np.eye(20), np.ones((len(PROTEIN.symbols) - 20, 20))])[proteins.codes]

    def below(node, profile, rate):
        if node < tree.topology.num_tips:
            return tips[node - 1]
        product = 1.0
        for child in tree.topology.kids[node]:
            pi = profile * np.exp(tree.traits[child] @ directions)
            pi /= pi.sum()
            q = model.exchange_matrix(x) * pi
            q -= np.diag(q.sum(1))
            step = expm(q / -(pi @ q.diagonal()) * rate * tree.lengths[child])
            product = product * (below(child, profile, rate) @ step.T)
        return product

    total = 0.0
    for profile in model.profiles(x):
        root = profile * np.exp(model.lineages.root_shift(x) @ directions)
        for rate in rates:
            total += below(len(tree.lengths) - 1, profile, rate) @ root / root.sum() / 20
    np.testing.assert_allclose(site_logs(proteins, state), np.log(total), atol=1e-8)


@pytest.mark.parametrize("text", ["LG+C10+NHS+G4", "C10+F+NH+AX2+I+G4"])
def test_with_no_shifts_it_is_the_mixture(text, proteins):
    state = state_of(model_for(text, proteins), proteins, spread=0)
    mixture = state.model.with_lineages(None)
    tree = plant_tree(unroot(match_taxa(parse_trees(NEWICK)[0], proteins.names)))[0]
    expected = site_logs(proteins, Scored(tree, mixture, mixture.start))
    np.testing.assert_allclose(site_logs(proteins, state), expected, atol=1e-6)


@pytest.mark.parametrize(("plain", "kind"), [("HKY", "dna"), ("T92", "dna"), ("GTR", "dayhoff6")])
def test_with_one_profile_it_is_the_non_homogeneous_model(plain, kind, proteins, dna):
    data = dna if kind == "dna" else heterotree.recode(proteins, kind).alignment
    axes = "" if kind == "dna" else "+NH"
    single = state_of(model_for(f"{plain}+NH+G4", data), data)
    lineages = single.model.lineages
    profile = ",".join(map(str, lineages.compositions(lineages.centre)))
    joint = model_for(f"{plain}+PM2{{0.5,0.5,{profile},{profile}}}+G4{axes}", data)
    both = Scored(single.tree, joint.with_lineages(lineages), single.values)
    np.testing.assert_allclose(site_logs(data, both), site_logs(data, single), atol=1e-8)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("LG+C10+NHS+GARP+G4", "protein"),
        ("F81+C10+NH2+AX1", "protein"),
        ("GTR+PM3+NH+G2", "dayhoff6"),
        ("HKY+PM2+NHS+R2", "dna"),
        ("T92+PM2+NH3+I", "dna"),
    ],
)
def test_slopes_match_finite_differences(text, kind, proteins, dna):
    data = {"dna": dna, "protein": proteins}.get(kind) or heterotree.recode(
        proteins, kind
    ).alignment
    state = state_of(model_for(text, data), data)
    engine = make_problem(data, state.model, 1).rooted().exact_engine
    objective = Objective(engine, state, True, state.tree.real)
    point = objective.at(state)
    steps = np.eye(len(point.slope)) * 1e-3
    if state.model.lineages.kind == "shrunk":  # the penalty's own two values are never climbed
        last = len(state.tree.lengths) + len(state.values)
        steps = np.delete(steps, [last - 1, last], 0)
    for step in steps[np.flatnonzero(state.tree.real)[0] :]:
        if step[len(state.tree.lengths) - 1]:  # the root has no branch
            continue
        ends = [objective.after(point, sign * step).scored.log_likelihood for sign in (1, -1)]
        assert (ends[0] - ends[1]) / 2e-3 == pytest.approx(point.slope @ step * 1e3, abs=0.05)


def test_a_moves_gain_is_the_change_in_likelihood(proteins):
    model = model_for("LG+C10{" + ",".join(["0.1"] * 10) + "}+NH+G4", proteins)
    state, problem = state_of(model, proteins), make_problem(proteins, model, 1).rooted()
    engine, moves = problem.quick_engine(), np.array([[1, 4], [2, 6], [3, 1]])
    gains, new = score_moves(engine, state, moves, sweeps=2, hopeless=-np.inf)
    for move, gain, row in zip(moves, gains, new, strict=True):
        moved = state.with_tree(state.tree.regraft(move[None], row[None])[0])
        change = site_logs(proteins, moved).sum() - site_logs(proteins, state).sum()
        assert gain == pytest.approx(change, abs=0.1)


def test_the_stand_in_has_the_likelihood_and_a_fair_sample_of_the_profiles():
    data = heterotree.simulate(NEWICK, "LG+C10+G4", sites=3000, seed=2).alignment
    state = state_of(model_for("LG+C10+NH+G4", data), data)
    problem = make_problem(data, state.model, 1).rooted()
    engines = problem.quick_engine(), problem.near(state)[0]
    (logs, full, _), (same, near, _) = (
        e.posteriors_on(state.tree, state.spectrum) for e in engines
    )
    np.testing.assert_allclose(same, logs, atol=1e-9)
    assert (near > 1e-50).sum(0).mean() < 4
    # Independent draws would have this variance, and systematic ones have less.
    weights = problem.patterns.weights
    assert (np.abs((near - full) @ weights) < 3 * np.sqrt(full * (1 - full) @ weights / 3)).all()


@given(st.integers(0, 10**6), st.sampled_from([2, 4, 20]), st.integers(1, 30))
def test_any_mean_composition_can_be_reached(seed, size, count):
    rng = np.random.default_rng(seed)
    profiles, means = (np.maximum(rng.dirichlet([0.3] * size, n), 1e-9) for n in (count, 3))
    means, weights = means / means.sum(1, keepdims=True), rng.dirichlet([1] * count)
    found = weights @ tilted(profiles, tilts_reaching(profiles, weights, means))
    np.testing.assert_allclose(found, means, rtol=1e-6)


def test_a_simulated_tip_has_the_composition_that_its_branch_names():
    pi = np.random.default_rng(1).dirichlet([3] * 20, 3)
    a, b, root = ("[&pi={" + ",".join(map(str, row)) + "}]" for row in pi)
    data = heterotree.simulate(f"[&R](a{a}:300,b{b}:0){root};", "LG+C20", sites=40_000, seed=1)
    counts = data.alignment.code_counts_by_taxon()[:, :20]
    for found, expected in zip(counts, pi[[0, 2]] * 40_000, strict=True):
        assert ((found - expected) ** 2 / expected).sum() < 43.8  # chi-square, 19 df, p = 0.001


@pytest.mark.parametrize("levels", ["", "{0.8}"])
def test_t92_simulates_the_asked_gc_and_shifts_nothing_else(levels):
    ranges = {"root_gc": (0.3, 0.3)} | ({} if levels else {"branch_gc": (0.8, 0.8)})
    text = f"T92+PM2{{{PROFILES}}}+NH{levels}"
    pi = heterotree.simulate(NEWICK, text, sites=1, seed=1, **ranges).tree.compositions[-2:]
    np.testing.assert_allclose(pi[:, 1:3].sum(1), [0.8, 0.3])
    values = np.array(PROFILES.split(","), float)
    tilts = tilts_reaching(values[2:].reshape(2, 4), values[:2], pi)
    np.testing.assert_allclose(tilts, tilts[:, ::-1], rtol=1e-6)


def test_a_further_profile_does_not_contradict_the_trees_compositions():
    tree = heterotree.simulate(NEWICK, "HKY+NH", sites=1, seed=1).tree
    text = "HKY+PM2{0.3,0.3,0.4,0.6,0.1,0.1,0.2,0.05,0.45,0.4,0.1}+F{0.1,0.2,0.3,0.4}"
    plain, named = (heterotree.simulate(tree, text + end, seed=1) for end in ("", "+NH"))
    np.testing.assert_array_equal(plain.alignment.codes, named.alignment.codes)


def test_a_profile_may_lack_a_state_wherever_it_is_listed(dna):
    lacking, other = "0.7,0,0.1,0.2", "0.05,0.45,0.4,0.1"
    first, second = (
        heterotree.fit(dna, NEWICK, model=f"HKY+PM2{{0.5,0.5,{a},{b}}}+NH2")
        for a, b in ((lacking, other), (other, lacking))
    )
    assert first.log_likelihood == pytest.approx(second.log_likelihood, abs=0.05)
    with pytest.raises(InputError, match="frequency of 0"):
        heterotree.fit(dna, NEWICK, model=f"HKY+PM2{{0.5,0.5,{lacking},{lacking}}}+NH")


def test_a_fit_recovers_the_equilibria_and_its_files_give_it_back(tmp_path):
    newick = "[&R]((a:0.5,b:0.4):0.3,(c:0.5,d:0.4):0.3);"
    made = heterotree.simulate(newick, f"HKY{{3}}+PM2{{{PROFILES}}}+NH", sites=30_000, seed=3)
    fit = heterotree.fit(made.alignment, newick, model="HKY+PM2+NH", out=tmp_path, seed=1)
    found = fit.model_tree.compositions
    np.testing.assert_allclose(found[:4], made.tree.compositions[:4], atol=0.04)
    assert fit.root_gc == pytest.approx(made.tree.compositions[-1, 1:3].sum(), abs=0.03)
    again = heterotree.fit(
        made.alignment, tmp_path / "model.nwk", model=fit.fixed_model, keep_lengths=True
    )
    assert again.log_likelihood == pytest.approx(fit.log_likelihood, abs=0.02)
    assert again.free_parameters == fit.free_parameters - 6 - 1 - 1 - 6 + 3


@pytest.fixture(scope="module")
def convergent():
    """Long branches a and c have both become rich in G+C."""
    rich, even = "[&pi={0.06,0.44,0.44,0.06}]", "[&pi={0.28,0.22,0.22,0.28}]"
    left, right = (f"({x}{rich}:0.7,{y}{even}:0.08){even}:0.02" for x, y in ("ab", "cd"))
    newick = f"[&R](({left},{right}){even}:0.1,o{even}:0.1){even};"
    return heterotree.simulate(newick, f"HKY{{3}}+PM2{{{PROFILES}}}", sites=6000, seed=1)


def test_it_parts_the_lineages_that_the_mixture_joins(convergent):
    options = {"outgroup": "o", "seed": 1, "threads": 1}
    mixture = heterotree.infer(convergent.alignment, model="HKY+PM2", **options)
    joint = heterotree.infer(
        convergent.alignment,
        model="HKY+PM2+NHS",
        support="alrt,ufboot,bootstrap",
        replicates=4,
        **options,
    )
    assert 0b11010 in inner_splits(mixture.tree)  # a with c
    assert inner_splits(joint.tree) == inner_splits(convergent.tree)
    labels = [label for label in joint.tree.labels if label]
    assert labels
    assert all(float(value) > 50 for label in labels for value in label.split("/"))


def test_a_stand_in_cannot_lead_a_search_downhill():
    newick = "[&R]((a:0.3,b:0.1):0.1,((c:0.2,d:0.4):0.15,e:0.3):0.2);"
    data = heterotree.simulate(
        newick, f"HKY{{3}}+PM2{{{PROFILES}}}+NH", sites=300, spread=1, seed=1
    )
    found = heterotree.infer(
        data.alignment, model="HKY+PM2+NHS", constraint="((a,c),b,d,e);", seed=1, threads=1
    )
    start, end = found.record["search"]["runs"][0]["log_likelihoods"]
    assert end >= start  # the stand-in alone loses 10 here


class Recorder(Monitor):
    """Keeps what a run killed at each checkpoint would have left."""

    def __init__(self, states):
        self.restored, self.moments = states, [states]

    def save(self, key, state):
        self.moments.append(self.moments[-1] | {key: state})

    def restore(self, key):
        return self.restored.get(key)


def test_neither_an_interruption_nor_a_worker_changes_a_bit(dna):
    model = model_for("HKY+PM2+NHS", dna)

    def search(monitor):
        fit = search_tree(dna, model, fast=True, seed=1, threads=1, monitor=monitor)
        rootings = [each.log_likelihood for each in fit.rootings]
        return fit, [fit.log_likelihood, *fit.values, *fit.tree.lengths[:-1], *rootings]

    whole = Recorder({})
    fit, expected = search(whole)
    for moment in np.linspace(1, len(whole.moments) - 1, 6).astype(int)[1:]:
        assert search(Recorder(whole.moments[moment]))[1] == expected
    job = Job(dna, model, fit, 1, outgroup=["f"])
    (here,), (there,) = (
        search_replicates(each, "bootstrap", 1, 1, Monitor())
        for each in (job, pickle.loads(pickle.dumps(job)))
    )
    np.testing.assert_array_equal(here.lengths, there.lengths)


def test_check_accepts_the_joint_model_and_not_the_mixture(convergent):
    tree = replace(convergent.tree, compositions=None)
    mixture, joint = (
        heterotree.check(convergent.alignment, tree=tree, model=text, seed=1)
        for text in ("HKY+PM2", "HKY+PM2+NHS")
    )
    assert mixture.heterogeneous
    assert not joint.heterogeneous
    assert "accounts for the differences" in joint.conclusions[0]
    assert joint.tree.rooted


@pytest.mark.parametrize(("spread", "wins"), [(0, False), (1.5, True)])
def test_select_adds_lineages_to_a_winning_mixture_if_they_differ(spread, wins):
    newick = "[&R]((a:0.9,b:0.8):0.3,(c:0.9,(d:0.7,e:0.8):0.3):0.3);"
    data = heterotree.simulate(newick, "LG+C20+NH+G4", spread=spread, sites=1200, seed=1).alignment
    found = heterotree.select(data, tree=newick, matrices="LG", rates="G4", seed=1, threads=1)
    assert re.fullmatch(r"LG\+C.0(\+F)?" + r"\+NHS\+GARP" * wins + r"\+G4", found.model)


def test_without_profiles_the_axes_are_those_that_earlier_fits_had():
    """A model.nwk gives its likelihood back only along the same axes."""
    counts = np.array([[9.0, 1, 0, 4], [3, 6, 1, 2], [5, 2, 0, 9]])
    expected = [[-0.291435, 0.855337, 0.87888, -0.329228]]
    np.testing.assert_allclose(learnt_directions(counts, 1), expected, atol=1e-6)


def test_learnt_axes_see_through_taxa_that_lack_different_sites():
    """Half the taxa lack the sites of K and R, and a third of all prefer I to V."""
    rng, size = np.random.default_rng(1), (12, 3000)
    pairs = np.array([[PROTEIN.states.index(s) for s in pair] for pair in ("KR", "IV", "DE")])
    kind, chance = np.arange(size[1]) % 3, np.full(size, 0.5)
    chance[::3, kind == 1] = 0.3
    codes = pairs[kind, (rng.random(size) < chance).astype(int)].astype(np.uint8)
    codes[::2, kind == 0] = PROTEIN.symbols.index("-")
    counts = np.array([np.bincount(row, minlength=21)[:20] for row in codes], float)
    (pooled,), (by_site,) = learnt_directions(counts, 1), directions_within_sites(counts, 1, codes)
    assert set(np.argsort(np.abs(pooled))[-2:]) == set(pairs[0])
    assert {by_site.argmin(), by_site.argmax()} == set(pairs[1])
    np.testing.assert_array_equal(directions_within_sites(counts[::-1], 1, codes[::-1])[0], by_site)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "LG+C10+PMSF+NHS"}, "drop \\+PMSF"),
        ({"model": "LG+C10+NHS", "root_composition": [0.05] * 20}, "with a profile mixture"),
    ],
)
def test_refusals(options, message, proteins):
    with pytest.raises(InputError, match=message):
        heterotree.fit(proteins, NEWICK, **options)


def test_fixed_levels_are_not_fitted_under_profiles(dna):
    with pytest.raises(InputError, match="\\+NH2 estimates the levels"):
        heterotree.fit(dna, NEWICK, model="T92+PM2+NH{0.3,0.7}")


def test_rootings_are_listed_at_the_full_models_peak():
    tree = heterotree.random_tree(7, mean_length=0.3, seed=1)
    data = heterotree.simulate(tree, "LG+C20+NH+G4{0.8}", spread=1.5, sites=500, seed=1).alignment
    fit = heterotree.fit(data, unroot(tree), model="LG+C10+NH", threads=1, seed=1)
    # The stand-in's peak is 0.8 lower.
    assert fit.rootings[0]["log_likelihood"] == pytest.approx(fit.log_likelihood, abs=0.15)
