import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from tree_examples import newick
from twins import code_counts, random_tree

import heterotree
from heterotree.data.planted import PlantedTree
from heterotree.data.splits import inner_splits
from heterotree.methods.likelihood import mixture_problems, replicates
from heterotree.methods.likelihood.analysis import fit_tree, scored_of, search_tree
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.replicates import Job, replicate_tree, search_replicates
from heterotree.methods.likelihood.rivals import Rivals, climb_with_compositions, with_rivals
from heterotree.methods.likelihood.support import assess
from heterotree.methods.likelihood.ultrafast import Ultrafast
from heterotree.models.model import make_model
from heterotree.runs.monitor import Monitor
from heterotree.statistics.rell import Rell


def job_for(text, taxa=9, sites=120):
    tree = random_tree(taxa, np.random.default_rng(taxa))
    protein = text.startswith("LG")
    data = heterotree.simulate(tree, "LG" if protein else "K80{3}", sites=sites, seed=1).alignment
    if "ASC" in text:
        data = data.take_sites(np.flatnonzero(np.ptp(data.codes, axis=0)))
    model = make_model(text, data.alphabet, code_counts(data), data)
    fit = search_tree(data, model, fast=True, seed=1, threads=1, monitor=Monitor())
    return Job(data, model, fit, 1)


def rivals_for(job):
    problem = job.problem(1)
    host = scored_of(problem, job.model, job.fit)
    return problem, Rivals(*(problem.rooted() if job.model.lineages else problem).near(host))


def site_logs(engine, scored):
    return evaluate(engine, scored.tree, scored.spectrum).pattern_log_likelihoods


@pytest.mark.parametrize("text", ["HKY+G4", "K80+ASC", "LG+C10"])
def test_a_rivals_site_gains_are_those_of_its_whole_tree(text):
    _, rivals = rivals_for(job_for(text))
    engine, host, count = rivals.engine, rivals.host, 0
    for batch, sites in rivals.neighbours():
        for rival, found in zip(batch, sites, strict=True):
            whole = host.with_tree(with_rivals(host.tree, [rival]))
            expected = site_logs(engine, whole) - site_logs(engine, host)
            assert found == pytest.approx(expected, abs=2e-3)
            assert rival.gain == pytest.approx(found @ engine.weights)
            count += 1
    assert count == 12


def test_a_neighbours_five_branches_are_at_their_optimum():
    _, rivals = rivals_for(job_for("HKY+G4", 9, 600))
    engine, host = rivals.engine, rivals.host
    base = site_logs(engine, host)

    def loss(lengths, rival):
        tree = with_rivals(host.tree, [replace(rival, lengths=lengths)])
        return (base - site_logs(engine, host.with_tree(tree))) @ engine.weights

    for rival in (rival for batch, _ in rivals.neighbours() for rival in batch):
        bounds, options = [(1e-8, 10)] * 5, {"eps": 1e-4}
        best = minimize(loss, rival.lengths, (rival,), bounds=bounds, options=options)
        assert rival.gain == pytest.approx(-best.fun, abs=0.002)


def test_a_rivals_gain_includes_the_change_in_the_models_penalty():
    _, rivals = rivals_for(job_for("T92+NHS", 6))
    engine, host = rivals.engine, optimize(rivals.engine, rivals.host, tolerance=1, steps=0)
    (swap, *_), _ = next(Rivals(engine, host).neighbours())
    (rival,), _ = rivals.taken_from(with_rivals(host.tree, [replace(swap, traits=swap.traits + 1)]))
    whole = optimize(engine, host.with_tree(with_rivals(host.tree, [rival])), tolerance=1, steps=0)
    assert rival.gain == pytest.approx(whole.log_likelihood - host.log_likelihood, abs=0.01)


def test_close_neighbours_are_scored_by_the_mixture_and_not_by_its_stand_in():
    job = job_for("LG+C10", 6, 40)
    problem, near = rivals_for(job)
    engine, state = problem.quick_engine(), scored_of(problem, job.model, job.fit)
    pairs = zip(
        near.neighbours(), Rivals(near.engine, near.host, (engine, state)).neighbours(), strict=True
    )
    gaps = []
    for (rough, _), (batch, _) in pairs:
        for estimate, rival in zip(rough, batch, strict=True):
            if estimate.gain > -4:
                whole = state.with_tree(with_rivals(state.tree, [rival]))
                gain = (site_logs(engine, whole) - site_logs(engine, state)) @ engine.weights
                assert rival.gain == pytest.approx(gain, abs=1e-3)
                gaps.append(abs(estimate.gain - gain))
    assert max(gaps) > 0.01


@pytest.mark.parametrize(("text", "taxa"), [("JC", 4), ("JC", 12), ("T92+NHS", 4), ("T92+NH", 8)])
def test_the_neighbours_are_the_two_other_resolutions_of_every_unrooted_branch(text, taxa):
    problem, rivals = rivals_for(job_for(text, taxa))

    def shape(*chosen):
        tree = with_rivals(rivals.host.tree, chosen)
        tree = tree.with_lengths(tree.lengths + 1)
        return frozenset(inner_splits(replicate_tree(problem, tree, 1)))

    shapes = [shape(rival) for batch, _ in rivals.neighbours() for rival in batch]
    assert len(set(shapes)) == len(shapes)
    assert sorted(s for each in shapes for s in shape() - each) == sorted([*shape()] * 2)


def test_each_replicate_takes_the_best_set_of_rivals_that_do_not_overlap():
    job = job_for("JC", 9, 40)
    problem, rivals = rivals_for(job)
    pool = Ultrafast(rivals, Rell(job.resampler(), 60, problem.pattern_of_site), None, False)
    for batch in rivals.neighbours():
        pool.add_neighbours(*batch)
    taken, gains = pool._choose(), np.array(pool._gains)

    def apart(some):
        nodes = [node for k in some for node in pool.pool[k].region]
        return len(set(nodes)) == len(nodes)

    sets = [list(some) for k in range(4) for some in itertools.combinations(range(12), k)]
    best = np.max([gains[some].sum(0) for some in filter(apart, sets)], axis=0)
    assert (gains * taken).sum(0) == pytest.approx(best, abs=1e-4)
    assert all(apart(np.flatnonzero(column)) for column in taken.T)
    assert taken.sum(0).max() > 1


def test_the_ultrafast_bootstrap_follows_the_standard_one_on_the_same_replicates():
    found = assess(job_for("JC", 12), {"ufboot": 60, "bootstrap": 60}, 1, Monitor()).values
    fast, slow = (np.array(list(values.values())) for values in found.values())
    assert slow.min() < 0.8
    assert np.abs(fast - slow).mean() < 0.06


@pytest.mark.parametrize("together", [False, True])
def test_refitted_compositions_lead_from_the_homogeneous_tree_to_the_right_one(
    together, data_folder
):
    data = heterotree.read_alignment(data_folder / "thermus/thermus5.nex").alignment
    model = make_model("GG98+G4", data.alphabet, code_counts(data))
    wrong = newick("((Aquifex,Thermotoga),((Bacillus,Deinococcus),Thermus));")
    job = Job(data, model, fit_tree(data, model, wrong, threads=1, monitor=Monitor()), 1)
    problem, rivals = rivals_for(job)
    best = climb_with_compositions(rivals.engine, rivals.host, None, True, together=together)
    right = newick("((Aquifex,Thermotoga),Bacillus,(Deinococcus,Thermus));")
    assert inner_splits(replicate_tree(problem, best.tree, 1268)) == inner_splits(right)


def lengths_of(trees):
    return [(tree.parent.tolist(), tree.lengths[:-1].tolist()) for tree in trees]


def test_a_standard_replicate_does_not_depend_on_the_best_tree_or_on_workers(monkeypatch):
    job = job_for("HKY")
    expected = lengths_of(search_replicates(job, "bootstrap", 4, 1, Monitor()))
    other = replace(job, fit=replace(job.fit, tree=random_tree(9, np.random.default_rng(0))))
    monkeypatch.setattr("heterotree.runs.executor.WORTH_WORKERS", 0.0)
    assert lengths_of(search_replicates(other, "bootstrap", 4, 2, Monitor())) == expected


class Recorder(Monitor):
    def __init__(self, states=()):
        self.restored, self.saved = dict(states), {}

    def save(self, key, state):
        self.saved[key] = state

    def restore(self, key):
        return self.restored.get(key)


@pytest.mark.parametrize("method", ["ufboot", "jackknife"])
def test_a_run_resumes_to_the_same_trees_without_repeating_work(method):
    job, whole = job_for("HKY"), Recorder()
    expected = assess(job, {method: 8}, 1, whole).trees[method]
    resumed = Recorder(list(whole.saved.items())[:5])
    assert lengths_of(assess(job, {method: 8}, 1, resumed).trees[method]) == lengths_of(expected)
    repeated = [key for key, state in resumed.saved.items() if state is not whole.saved[key]]
    assert repeated == list(whole.saved)[5:]


def test_a_mixtures_replicate_ends_where_the_mixture_finds_no_better_neighbour(monkeypatch):
    """With one profile for each site the stand-in is at its worst."""
    monkeypatch.setattr(mixture_problems, "_MOST_ENTRIES", 1)
    true = heterotree.random_tree(8, mean_length=0.8, seed=1)
    data = heterotree.simulate(true, "C10", sites=150, seed=1).alignment
    model = make_model("C10", data.alphabet, code_counts(data), data)
    job = Job(data, model, fit_tree(data, model, true, threads=1, monitor=Monitor()), 1)
    whole, searcher = job.problem(1), replicates._Searcher(job, 1)
    for replicate in range(6):
        tree = PlantedTree.from_state(searcher.search(("bootstrap", replicate)))
        weights = job.resampler().pattern_weights(whole.pattern_of_site, replicate, "bootstrap")
        problem = whole.reweighted(weights)
        state = scored_of(problem, job.model, job.fit).with_tree(tree)
        rivals = Rivals(*problem.near(state), (problem.quick_engine(), state))
        assert max(rival.gain for rival in rivals.every_neighbour()) < 0.15
