"""The matrix of distances between aligned sequences."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.methods.distance import codons, formulas
from heterotree.methods.distance.builders import name_order
from heterotree.methods.distance.counting import (
    MOST_BIT_STATES,
    PairCounter,
    Tally,
    block_size,
    pair_blocks,
    pairs_of,
    replicate_tables,
)
from heterotree.methods.distance.likelihood import PairLikelihood
from heterotree.models.process import Process
from heterotree.runs.monitor import Monitor

_Measured = tuple[Floats, Floats]  # the distances of some pairs, and the columns behind each

BATCH = 32  # as many replicates as `replicate_tables` takes
_MOST_BATCH_TAXA = 1000  # whose batch of matrices takes 256 MB
_MOST_BATCH_SITES = 2**21  # and likewise of weights
_FEW_SITES = 100  # an overlap below this, and below a quarter, may look saturated by chance
_SATURATED = 1e6  # a gamma correction of small shape can give any finite number
_USUAL_RATIO = 2.0  # for GG95, if no pair gives one


@dataclass(frozen=True)
class Method:
    """`kind` is the only kind of data that it is for, if any."""

    title: str
    tally: Tally
    kind: Kind | None = None
    takes_gamma: bool = True


METHODS = {
    "p": Method("share of sites that differ", "matches", takes_gamma=False),
    "jc69": Method("Jukes-Cantor", "matches"),
    "k80": Method("Kimura's two parameters", "changes", "dna"),
    "f81": Method("Felsenstein 1981", "matches"),
    "f84": Method("Felsenstein 1984", "changes", "dna"),
    "hky": Method("Hasegawa-Kishino-Yano", "changes", "dna"),
    "t92": Method("Tamura 1992", "changes", "dna"),
    "tn93": Method("Tamura-Nei", "changes", "dna"),
    "gg95": Method("Galtier-Gouy", "changes", "dna", takes_gamma=False),
    "logdet": Method("log determinant", "table", takes_gamma=False),
    "paralinear": Method("log determinant, scaled by composition", "table", takes_gamma=False),
    "transversion": Method("share of sites with a transversion", "changes", "dna", False),
    "ml": Method("maximum likelihood", "table"),
    "poisson": Method("Poisson correction", "matches"),
    "kimura": Method("Kimura's formula for proteins", "matches", "protein", False),
    "dn": Method("non-synonymous, Nei-Gojobori", "codons", "dna"),
    "ds": Method("synonymous, Nei-Gojobori", "codons", "dna"),
}
CODON_METHODS = ("dn", "ds")


@dataclass(frozen=True, eq=False)
class PairModel:
    """What `ml` needs. Under +ASC, `unseen[state]` constant sites stand behind each one seen."""

    process: Process
    unseen: Floats | None = None


class Measure:
    """One method on one alignment. Pairs are worked in the order of the names, so the order of
    the rows changes no digit.

    A column is a site or, for dN and dS, a codon under the genetic `code`.
    """

    def __init__(
        self,
        alignment: Alignment,
        method: str,
        *,
        gamma: float | None = None,
        model: PairModel | None = None,
        code: int = 1,
    ) -> None:
        self.names, self.order = alignment.names, name_order(alignment.names)
        self._method, self._gamma, self._code = method, gamma, code
        self._tally = METHODS[method].tally
        self._codes, self._states = alignment.codes[self.order], alignment.alphabet.size
        if method in CODON_METHODS:
            self._codes, self._states = codons.codon_states(self._codes, code), codons.STATES
        elif method in ("logdet", "paralinear"):
            self._codes, self._states = _without_absent_states(self._codes, self._states)
        elif method == "ml":
            assert model is not None
            self._likelihood, self._unseen = PairLikelihood(model.process), model.unseen
        taxa, self.columns = self._codes.shape
        by_site = self._tally == "table" and self._states > MOST_BIT_STATES
        fits = taxa <= _MOST_BATCH_TAXA and self.columns <= _MOST_BATCH_SITES
        # The replicates that are best given to `replicates` at once.
        self.batch = BATCH if by_site and fits else 1

    def matrix(self, threads: int = 1, monitor: Monitor | None = None) -> Floats:
        """Square, in the alignment's order. Saturated pairs are infinite, and unknown ones NaN."""
        return self._matrix(self._codes, threads, monitor or Monitor())

    def replicates(self, weights: Floats) -> Iterator[Floats]:
        """The matrix for each row of whole `weights[replicate, column]`."""
        if self.batch == 1:
            for row in weights:
                columns = np.arange(self.columns).repeat(row.astype(np.int64))
                yield self._matrix(self._codes.take(columns, axis=1), 1, Monitor())
            return
        matrices = np.zeros((len(weights), len(self.order), len(self.order)))
        for first, second, tables in replicate_tables(self._codes, self._states, weights):
            with np.errstate(all="ignore"):
                found = self._marked(*self._of_tables(tables))
            rows, columns = self.order[first], self.order[second]
            matrices[:, rows, columns] = matrices[:, columns, rows] = found.T
        yield from matrices

    def _matrix(self, codes: Codes, threads: int, monitor: Monitor) -> Floats:
        blocks = pair_blocks(len(codes), block_size(self._states, self._tally, codes.shape[1]))
        between, distances = self._between(codes, blocks), np.zeros((len(codes), len(codes)))

        def work(block: range) -> None:
            first, second = pairs_of(block)
            with np.errstate(all="ignore"):
                found = self._marked(*between(first, second))
            rows, columns = self.order[first], self.order[second]
            distances[rows, columns] = distances[columns, rows] = found

        with ThreadPoolExecutor(threads) as pool:
            each = pool.map if min(threads, len(blocks)) > 1 else map
            for done, _ in enumerate(each(work, blocks), 1):
                if len(blocks) > 1:
                    monitor.progress("Distances", done, len(blocks))
        return distances

    def _marked(self, found: Floats, compared: Floats) -> Floats:
        found = np.where(found > _SATURATED, np.inf, found)
        too_few = np.isinf(found) & (compared < min(_FEW_SITES, self.columns / 4))
        return np.where(too_few | (compared == 0), np.nan, np.maximum(found, 0.0) + 0.0)

    def _between(self, codes: Codes, blocks: list[range]) -> Callable[[Ints, Ints], _Measured]:
        """From pairs of rows to their distances."""
        if self._tally == "codons":
            how = self._code, self._method == "ds", self._gamma
            return lambda first, second: codons.nei_gojobori(codes, first, second, *how)
        counter = PairCounter(codes, self._states, self._tally)
        if self._tally == "table":
            return lambda first, second: self._of_tables(counter.count(first, second))
        formula = self._formula(counter, blocks)

        def of_counts(first: Ints, second: Ints) -> _Measured:
            counts = counter.count(first, second).T
            found = formula(counts[1:] / counts[0], first, second)
            return np.where(np.isfinite(found), found, np.inf), counts[0]

        return of_counts

    def _of_tables(self, tables: Floats) -> _Measured:
        compared = np.einsum("...ij->...", tables)
        if self._method != "ml":
            return formulas.log_determinant(tables, self._method == "paralinear"), compared
        if self._unseen is not None:
            tables += compared[..., None, None] * np.diag(self._unseen)
        return self._likelihood.distances(tables), compared

    def _formula(
        self, counter: PairCounter, blocks: list[range]
    ) -> Callable[[Floats, Ints, Ints], Floats]:
        """From the shares of a tally's counts, and the pairs' rows, to distances."""
        gamma, own = self._gamma, counter.compositions()
        pi = own.sum(0) / max(float(own.sum()), 1)
        if self._method == "gg95":
            gc, ratio = own[:, 1:3].sum(1) / np.maximum(own.sum(1), 1), _mean_ratio(counter, blocks)
            return lambda x, first, second: formulas.gg95(x[2], gc[first], gc[second], ratio)
        tamura_nei = partial(formulas.tamura_nei, pi=pi, gamma=gamma)
        choices: dict[str, Callable[[Floats], Floats]] = {
            "p": lambda x: 1 - x[0],
            "jc69": lambda x: formulas.equal_input(1 - x[0], 1 - 1 / len(pi), gamma),
            "f81": lambda x: formulas.equal_input(1 - x[0], 1 - (pi * pi).sum(), gamma),
            "poisson": lambda x: formulas.equal_input(1 - x[0], 1.0, gamma),
            "kimura": lambda x: formulas.kimura_protein(1 - x[0]),
            "transversion": lambda x: x[2],
            "k80": lambda x: formulas.t92(x[0] + x[1], x[2], 0.5, gamma),
            "t92": lambda x: formulas.t92(x[0] + x[1], x[2], pi[1] + pi[2], gamma),
            "f84": lambda x: formulas.f84(x[0] + x[1], x[2], pi, gamma),
            "hky": lambda x: tamura_nei(x[0], x[1], x[2], one_rate=True),
            "tn93": lambda x: tamura_nei(x[0], x[1], x[2], one_rate=False),
        }
        return lambda x, *_: choices[self._method](x)


def _mean_ratio(counter: PairCounter, blocks: list[range]) -> float:
    total, count = 0.0, 0
    for block in blocks:
        sites, ag, ct, q = counter.count(*pairs_of(block)).T
        with np.errstate(all="ignore"):
            ratios = formulas.rate_ratios((ag + ct) / sites, q / sites)
        total, count = total + ratios[np.isfinite(ratios)].sum(), count + np.isfinite(ratios).sum()
    return max(total / count, 0.0) if count else _USUAL_RATIO


def _without_absent_states(codes: Codes, states: int) -> tuple[Codes, int]:
    """A state that no taxon has would make every determinant 0."""
    present = np.zeros(256, bool)
    for row in codes:
        present[row] = True
        if present[:states].all():
            return codes, states
    present[states:] = False
    count = max(int(present.sum()), 1)
    return np.where(present, present.cumsum() - 1, count).astype(np.uint8)[codes], count
