"""How often a cycle makes each move. The numbers were chosen for effective samples per second."""

from dataclasses import dataclass, fields, replace

from heterotree.models.bayesian import BayesModel

TUNING_CYCLES = 40
SMALL_TREE = 16  # taxa
_FEW_TAXA = 8  # any two such trees are a few regrafts apart, so heat does not pay


def tuning_gain(cycle: int) -> float:
    """How far a move's settings follow what it saw, after this many cycles. 0 once tuned."""
    return float((cycle + 2) ** -0.5) if cycle < TUNING_CYCLES else 0.0


@dataclass(frozen=True)
class MovePlan:
    """A count with a fraction is rounded at random."""

    histories: int  # each is followed by `rounds` rounds of the next five
    rounds: int
    allocations: int
    profiles: int
    base: float
    exchange: float
    splits: int  # tries to split or merge
    length_histories: int  # further histories, for the lengths alone
    rescalings: int  # of exchangeabilities against lengths
    length_edges: float  # batches of edges, lengths only
    edges: int  # batches of edges, lengths and resolutions
    regrafts: int
    quartets: float  # batches of refitted edges, with allocations summed over `entries`
    entries: int
    copies: int  # heated trees
    scalings: int  # of the tree, together with alpha


def presence_plan(taxa: int, patterns: int, shared_tries: int) -> MovePlan:
    """B-bin has no histories. On a small tree, regrafts reach every peak without heating."""
    return replace(
        MovePlan(*[0] * len(fields(MovePlan))),
        edges=1 if taxa <= SMALL_TREE else 2,
        regrafts=max(min(taxa // 6, 16), 2 * shared_tries, 5),
        quartets=0.25 if patterns < 100_000 else 0,  # which hold their gains pattern by pattern
        copies=3 if taxa > SMALL_TREE else 0,
        scalings=4,
    )


def usual_plan(model: BayesModel, taxa: int, sites: int) -> MovePlan:
    # Holding allocations fixed costs a move in proportion to the number of sites, and lists undo
    # that in proportion to their length. Longer lists are drawn less often.
    entries = min(sites // 3000 + 1, 32) if model.is_mixture else 1
    long = sites >= 10_000  # then the mixture is what mixes slowly, and sides seldom leave
    return MovePlan(
        histories=5 if model.is_mixture else 2 if taxa <= _FEW_TAXA else 1,
        rounds=1 if sites < 1000 or not model.is_mixture else 2,
        allocations=1,
        profiles=1,
        base=0.6,
        exchange=1,
        splits=30 if sites < 1000 else 60,
        length_histories=0 if model.is_f81 else 1,
        rescalings=1,
        length_edges=0.5,
        edges=2,
        regrafts=min(max(taxa // (18 if long else 6), 3), 16),
        quartets=min(3 / entries, 0.5) if long else 0.5 / entries,
        entries=entries,
        copies=0 if model.is_mixture or taxa <= _FEW_TAXA else 3,
        scalings=1 if model.classes == 1 else 2 if long and model.is_mixture else 5,
    )
