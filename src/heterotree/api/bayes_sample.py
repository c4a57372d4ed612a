"""One sample of a `bayes` run, from which new alignments can be simulated."""

from dataclasses import dataclass

import numpy as np

from heterotree.api.inputs import TreeSource, check_count, load_trees
from heterotree.api.simulate import MAX_CELLS, usable_tree
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats
from heterotree.data.planted import PlantedTree, Topology
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.methods.bayes.state import State
from heterotree.methods.bayes.storage import Posterior
from heterotree.models.bayesian import PresenceModel
from heterotree.models.rates import Gamma
from heterotree.runs.identity import check_seed
from heterotree.statistics.simulation import simulate_alignment


@dataclass(frozen=True, eq=False)
class BayesSample:
    """A tree and a model. It holds no data, so it is cheap to send to a worker.

    `weights` are the shares of the sites that have each of the `profiles`, and the `rates` are
    equally likely. State i becomes j at `rate * exchangeabilities[i, j] * profile[j]` for each
    unit of length, and that unit is the one of the run's trees.
    """

    tree: Tree
    alphabet: Alphabet
    profiles: Floats
    weights: Floats
    exchangeabilities: Floats
    rates: Floats

    def simulate(
        self, tree: TreeSource | None = None, *, sites: int = 1000, seed: int | None = None
    ) -> Alignment:
        """An alignment with no gaps, on the sample's own tree or on one of any taxa.

        Each site draws its profile and its rate anew.
        """
        from heterotree.methods.bayes.mixture import mixture_process  # loads Numba

        trees, given = load_trees(self.tree if tree is None else tree)
        chosen = usable_tree(trees, str(given.path or "the tree"))
        if chosen.compositions is not None:
            raise InputError(
                "The tree has [&pi=...] comments, but a sample of bayes has the same profiles on "
                "every branch. Give a tree without them."
            )
        check_count("sites", sites, MAX_CELLS // chosen.num_tips)
        rng = _generator(seed)
        weights = np.repeat(self.weights / len(self.rates), len(self.rates))
        process = mixture_process(self.profiles, self.exchangeabilities, self.rates, weights)
        classes = rng.choice(len(weights), int(sites), p=weights)
        return simulate_alignment(chosen, process, self.alphabet, int(sites), rng, classes=classes)


def draw_sample(posterior: Posterior, burnin: int, seed: int | None) -> BayesSample:
    """One of the stored states after the burn-in, of any chain, at random."""
    from heterotree.methods.bayes.mixture import Mixture, exchange_matrix  # loads Numba

    model = posterior.model
    if isinstance(model, PresenceModel):
        raise InputError("B-bin describes words, not sites. Take a sample of another model.")
    stored = [state for chain in posterior.chains for cycle, state in chain.kept if cycle > burnin]
    if not stored:
        raise InputError("The run has no stored sample after its burn-in. Run it for more cycles.")
    state = State.from_state(stored[_generator(seed).integers(len(stored))])
    exchange = state.exchange, exchange_matrix(model, state.exchange)
    prior = state.base, state.concentration
    mixture = Mixture(model, state.profiles, state.allocation, *exchange, *prior)
    tree = PlantedTree(Topology(state.parent, state.kids), state.lengths * mixture.speed)
    return BayesSample(
        tree.to_tree(tuple(sorted(posterior.alignment.names))),
        model.alphabet,
        state.profiles,
        mixture.sizes / len(state.allocation),
        mixture.matrix / mixture.speed,
        Gamma(model.classes).rates_at(state.alpha) if model.classes > 1 else np.ones(1),
    )


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else check_seed(seed))
