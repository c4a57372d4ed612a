"""The ultrafast bootstrap: each replicate takes the best trees' parts that are on offer.

Replicates are scored by RELL, as in Minh et al. (2013). A pool of whole trees would seldom hold
a replicate's best one, which differs from the best tree in many places at once. So this pool holds
rivals for regions of the best tree, and a replicate combines any that do not overlap.
"""

from collections.abc import Iterator

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.constraint import Constraint
from heterotree.data.patterns import distinct_rows
from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood.climb import NARROW, WIDE, Climber
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.patches import gains_above, open_length
from heterotree.methods.likelihood.regraft import score_moves
from heterotree.methods.likelihood.rivals import Rival, Rivals, is_allowed, with_rivals
from heterotree.methods.likelihood.search import make_guide
from heterotree.runs.monitor import Monitor
from heterotree.statistics.rell import Rell

_NEAR_MISS = -25.0  # in lnL
_MOVES_PER_TAXON = 8
_TIE = 0.3  # in lnL: chance decides between resolutions this close
_CLIMBS = 10  # in a round
_FRESH_EVERY = 4  # one climb in this many starts from a parsimony tree
_MOST_ROUNDS = 20
_CALM_ROUNDS = 2
_STRONG, _CALM = 0.9, 0.025  # in a calm round, no strong branch loses more support than this
_MAX_WAITING = 2**24  # site gains that wait to be resampled together


class Ultrafast:
    """Give it the batches of `rivals.neighbours`, which SH-aLRT also needs, before `run`."""

    def __init__(
        self, rivals: Rivals, rell: Rell, constraint: Constraint | None, fixed_root: bool
    ) -> None:
        self._rivals, self._rell, self._constraint = rivals, rell, constraint
        self._engine, self._host, self._fixed_root = rivals.engine, rivals.host, fixed_root
        self._guide = make_guide(self._engine, self._host, fixed_root, constraint)
        self._rng = rell.resampler.stream(0, "bootstrap", use=2)
        self.pool: list[Rival] = []
        self._gains: list[Floats] = []  # by replicate, for the first rivals of the pool
        self._waiting: list[Floats] = []  # by pattern, for the others
        self.climbs, self.converged = 0, False

    def add_neighbours(self, rivals: list[Rival], sites: Floats) -> None:
        tree, held = self._host.tree, (self._constraint, self._fixed_root)
        allowed = [k for k, rival in enumerate(rivals) if is_allowed(tree, rival, *held)]
        self._add([rivals[k] for k in allowed], sites[allowed])

    def run(self, monitor: Monitor) -> tuple[Iterator[PlantedTree], Ints]:
        """Grow the pool until the supports stand still.

        Returns a tree for each distinct choice of rivals, and the number of each replicate's.
        """
        monitor.progress("Ultrafast bootstrap", 0, None)
        for donor in self._near_misses():
            self._add(*self._rivals.taken_from(donor))
        taken, calm = self._choose(), 0
        while calm < _CALM_ROUNDS and self.climbs < _MOST_ROUNDS * _CLIMBS:
            before = self._kept_shares(taken)
            for _ in range(_CLIMBS):
                key = f"ultrafast/{self.climbs}"
                state = monitor.restore(key) or self._climb(taken).to_state()
                monitor.save(key, state)
                self._add(*self._rivals.taken_from(PlantedTree.from_state(state)))
                self.climbs += 1
                monitor.progress("Ultrafast bootstrap", self.climbs, None, "climbs")
            taken = self._choose()
            moved = (before - self._kept_shares(taken))[before >= _STRONG].max()
            calm = calm + 1 if moved <= _CALM + 1 / self._rell.replicates else 0
        self.converged = calm == _CALM_ROUNDS
        first, kind = distinct_rows(np.packbits(np.pad(taken, ((0, 1), (0, 0))), axis=0).T.copy())
        return (self._tree(taken, replicate) for replicate in first), kind

    def _add(self, rivals: list[Rival], sites: Floats) -> None:
        self.pool += rivals
        self._waiting += list(sites)
        if len(self._waiting) * sites.shape[1] > _MAX_WAITING:
            self._resample()

    def _resample(self) -> None:
        if self._waiting:
            gains = self._rell.totals(np.array(self._waiting, np.float32))
            gains += self._rng.uniform(-_TIE, _TIE, gains.shape)
            self._gains += list(gains)
            self._waiting = []

    def _near_misses(self) -> Iterator[PlantedTree]:
        """Trees that between them make every subtree move that costs little."""
        tree = self._host.tree
        everywhere = np.ones(len(tree.lengths), bool)
        moves, _ = self._guide.shortlist(tree, everywhere, WIDE.radius, WIDE.per_side, self._rng)
        gains, new = score_moves(self._engine, self._host, moves, sweeps=3, hopeless=_NEAR_MISS)
        best = gains_above(gains, _NEAR_MISS)[: _MOVES_PER_TAXON * tree.topology.num_tips]
        while len(best):
            donor, made = tree.regraft(moves[best], new[best])
            best = best[~made]
            yield donor

    def _climb(self, taken: Bools) -> PlantedTree:
        """A better tree for the next replicate."""
        host, replicate = self._host, self.climbs % self._rell.replicates
        engine = self._engine.reweighted(self._rell.weights(replicate))
        rng = self._rell.resampler.stream(self.climbs, "bootstrap")
        guide = make_guide(engine, host, self._fixed_root, self._constraint)
        tree = self._tree(taken, replicate)
        if self.climbs % _FRESH_EVERY == 0 and tree.traits is None:  # it may reach other islands
            tree = guide.build_tree(rng)
            match = tree.topology.find_splits_in(host.tree.topology)
            tree = tree.with_lengths(host.tree.lengths[match] * (match >= 0))
        tree = tree.with_lengths(np.maximum(tree.lengths, open_length(engine) * tree.real))
        start = optimize(engine, host.with_tree(tree), tolerance=1.0, steps=3)
        end = Climber(engine, guide, rng).climb(start, NARROW, rounds=6)
        if tree.traits is not None:  # in the pool only its lengths will be refitted
            end = optimize(self._engine, end, tolerance=0.1, steps=6)
        return end.tree

    def _choose(self) -> Bools:
        """(rival, replicate): the set of rivals without overlap that gains most, found exactly."""
        self._resample()
        kids, replicates = self._host.tree.topology.kids, self._rell.replicates
        topped: list[list[int]] = [[] for _ in kids]
        for k, rival in enumerate(self.pool):
            topped[rival.region[-1]].append(k)
        # How much more can be gained in each node's clade than in those of its children.
        own = np.zeros((len(kids), replicates), np.float32)
        choice = np.full(own.shape, -1, np.int32)
        for node in range(self._host.tree.topology.num_tips, len(kids)):
            for k in topped[node]:
                net = self._gains[k] - own[self.pool[k].region[:-1]].sum(0)
                choice[node, net > own[node]] = k
                own[node] = np.maximum(own[node], net)
        taken, covered = np.zeros((len(self.pool), replicates), bool), np.zeros(own.shape, bool)
        for node in reversed(range(len(kids))):
            for k in topped[node]:
                taken[k] = (choice[node] == k) & ~covered[node]
                covered[self.pool[k].region] |= taken[k]
        return taken

    def _kept_shares(self, taken: Bools) -> Floats:
        """For each branch of the best tree, the share of the replicates that keep it."""
        kept = np.ones(len(self._host.tree.lengths))
        for rival, share in zip(self.pool, taken.mean(1), strict=True):
            kept[rival.region[:-1]] -= share
        return kept

    def _tree(self, taken: Bools, replicate: int) -> PlantedTree:
        chosen = np.flatnonzero(taken[:, replicate])
        return with_rivals(self._host.tree, [self.pool[k] for k in chosen])
