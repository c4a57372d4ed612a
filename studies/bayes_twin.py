"""The Bayesian models written the slow and obvious way, to judge the sampler by."""

from itertools import combinations

import numpy as np
from scipy import stats

from heterotree.data.alignment import Alignment
from heterotree.data.planted import PlantedTree
from heterotree.methods.bayes.state import State
from heterotree.models.bayesian import LONGEST


def random_ends(taxa, rng):
    """The branches of a uniform topology: each taxon joins a random branch."""
    ends = [[0, 1]]
    for tip in range(2, taxa):
        branch, joint = ends[rng.integers(len(ends))], taxa + tip - 2
        ends += [[joint, branch[1]], [joint, tip]]
        branch[1] = joint
    return np.array(ends)


def draw_allocation(components, concentration, sites, rng):
    if components:
        drawn = rng.choice(components, sites, p=rng.dirichlet(np.ones(components)))
        return np.unique(drawn, return_inverse=True)[1]
    allocation = []
    for site in range(sites):  # the Chinese restaurant
        alone = rng.random() * (site + concentration) >= site
        allocation.append(len(set(allocation)) if alone else allocation[rng.integers(site)])
    return np.array(allocation)


def draw_prior(model, taxa, sites, rng):
    size = model.alphabet.size
    while True:
        base = rng.exponential(1, size) if model.is_mixture else np.ones(size)
        concentration = rng.exponential(10)
        allocation = draw_allocation(model.components, concentration, sites, rng)
        profiles = np.maximum(rng.dirichlet(base, allocation.max() + 1), 1e-100)
        if model.frequencies is not None:
            profiles = model.frequencies[None]
        drawn = rng.exponential(1, len(model.exchange))
        exchange = np.where(np.isnan(model.exchange), drawn, model.exchange)
        if model.branch_mean is None:
            mean = 1 / rng.exponential(10)
        else:
            leaving = -np.einsum("kxx->kx", generators(model, exchange, profiles))
            speed = np.average((profiles * leaving).sum(1), weights=np.bincount(allocation) + 1)
            mean = model.branch_mean / speed
        lengths = rng.exponential(mean, 2 * taxa - 3)
        if lengths.max() <= LONGEST:
            break
    tree = PlantedTree.from_branches(random_ends(taxa, rng), lengths)
    shape = tree.topology.parent, tree.topology.kids, tree.lengths
    alpha = model.alpha or rng.exponential(1)
    # Any tuning must do. These sides are those of another tree, with uneven weights.
    other = PlantedTree.from_branches(random_ends(taxa, rng), lengths).topology.split_keys
    keys = np.unique([other, ~other])
    steps = np.array([0.6, 0.1, 0.8]) * [1, model.alpha is None, model.alpha is None]
    tuning = steps, 24.0, keys, rng.random(len(keys)) ** 3 + 0.01, None
    return State(
        10**6, 0.0, *shape, alpha, exchange, profiles, allocation, base, concentration, *tuning
    )


def generators(model, exchange, profiles):
    size = model.alphabet.size
    q = np.zeros((len(profiles), size, size))
    for (x, y), tie in zip(combinations(range(size), 2), model.ties, strict=True):
        q[:, x, y], q[:, y, x] = exchange[tie] * profiles[:, y], exchange[tie] * profiles[:, x]
    return q - q.sum(2)[..., None] * np.eye(size)


def gamma_rates(alpha, classes):
    """The mean of each equally likely slice of a gamma density of mean 1."""
    cuts = stats.gamma.ppf(np.linspace(0, 1, classes + 1), alpha)
    return np.diff(stats.gamma.cdf(cuts, alpha + 1)) * classes


def transitions(model, state):
    """P[branch, component, class, from, to], by a power series and repeated squaring."""
    rates = gamma_rates(state.alpha, model.classes) if model.classes > 1 else np.ones(1)
    q = generators(model, state.exchange, state.profiles)
    a = np.einsum("b,g,kxy->bkgxy", state.lengths, rates, q)
    halvings = int(np.log2(1 + np.abs(a).max())) + 7
    a, identity = a / 2**halvings, np.eye(model.alphabet.size)
    p = identity
    for order in range(6, 0, -1):
        p = identity + a @ p / order
    for _ in range(halvings):
        p = p @ p
    return p


def simulate(model, state, missing, rng):
    """An alignment whose names sort in the order of the tips, with gaps where `missing`."""
    p, own = transitions(model, state), state.allocation
    classes = rng.integers(model.classes, size=len(own))

    def draw(chances):
        return (chances.cumsum(1)[:, :-1] < rng.random((len(own), 1))).sum(1)

    states = np.zeros((len(state.parent), len(own)), np.uint8)
    states[0] = draw(state.profiles[own])
    for node in range(len(states) - 1, 0, -1):
        states[node] = draw(p[node, own, classes, states[state.parent[node]]])
    gap = np.uint8(model.alphabet.symbols.index("-"))
    codes = np.where(missing, gap, states[: len(missing)])
    return Alignment(tuple(f"t{tip:03}" for tip in range(len(missing))), codes, model.alphabet)


def site_likelihoods(alignment, state, p):
    """By (site, component, class), with ambiguity codes as sets. `p` is from `transitions`."""
    masks = np.array(alignment.alphabet.masks)[alignment.codes]
    tips = (masks[..., None] >> np.arange(alignment.alphabet.size) & 1).astype(float)
    below = np.ones((len(p), alignment.num_sites, *p.shape[1:-1]))
    below[: len(tips)] = tips[:, :, None, None]
    for node in range(1, len(p)):
        below[state.parent[node]] *= np.einsum("kgxy,ikgy->ikgx", p[node], below[node])
    return np.einsum("ikgx,kx->ikg", below[0], state.profiles)


def log_likelihood(model, alignment, state):
    """Given the allocation."""
    likelihoods = site_likelihoods(alignment, state, transitions(model, state)).mean(2)
    return np.log(likelihoods[np.arange(len(likelihoods)), state.allocation]).sum()
