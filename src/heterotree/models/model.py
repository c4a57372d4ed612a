"""A substitution model: exchangeabilities, frequencies and rates behind one vector `x`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet, Kind
from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.errors import InputError
from heterotree.models.additions import make_frequencies, make_rates, sort_additions
from heterotree.models.coordinates import FIXED, Box, join_boxes
from heterotree.models.families import AUTOMATIC, Family, default_model, make_family, usual_kind
from heterotree.models.frequencies import Frequencies, StrandFrequencies
from heterotree.models.generator import make_generators, pull_back
from heterotree.models.grammar import Term, parse_terms
from heterotree.models.lineages import Lineages, make_lineages
from heterotree.models.nesting import nested_rates, rate_starts
from heterotree.models.process import Process, ProcessGradient
from heterotree.models.rates import Rates

_ALIASES = {"GG98": "T92", "NHHKY": "HKY"}  # each with +NH


class Model:
    """Maps coordinates `x`, within `lower` and `upper`, to a `Process`, and gradients back.

    `curvature` is a rough guess of -d2 lnL/dx2 per site. `fits_matrix` says whether `x` moves
    the generator or the root frequencies. `free_parameters` counts as IQ-TREE does: counted
    frequencies are included and branch lengths are not. It is not the length of `x`.
    `lineages` is None for a homogeneous model; the traits of branches are not part of `x`.
    """

    is_mixture = False  # whether sites differ in their frequencies
    pmsf = False  # whether the mixture is only a way to a profile for each site

    def __init__(
        self,
        alphabet: Alphabet,
        family: Family,
        frequencies: Frequencies,
        rates: Rates,
        ascertainment: bool,
        lineages: Lineages | None = None,
    ) -> None:
        self.alphabet, self.ascertainment, self.lineages = alphabet, ascertainment, lineages
        self._family, self._frequencies, self._rates = family, frequencies, rates
        self._exchange = family.exchangeabilities
        parts = (self._exchange, frequencies, rates)
        self._set_box(*(part.box for part in parts), lineages.box if lineages else FIXED)
        self.free_parameters = sum(part.free_parameters for part in parts)
        self._uses_frequencies = lineages is None or not lineages.replaces_frequencies
        if lineages is not None:
            unused = 0 if self._uses_frequencies else frequencies.free_parameters
            self.free_parameters += lineages.free_parameters - unused
        self.name = self._spell(self._exchange.name, frequencies, rates.name)
        first = self._exchange.box.size
        second = first + frequencies.box.size
        self._of_exchange, self._of_frequencies = slice(first), slice(first, second)
        self._of_rates = slice(second, second + rates.box.size)
        self.num_classes = rates.count
        self.fits_matrix = second > 0 or lineages is not None
        self._fixed_generator = None if self.fits_matrix else self._generator(self.start)

    def _set_box(self, *boxes: Box) -> None:
        self.box = box = join_boxes(boxes)
        self.start, self.curvature = box.start, box.curvature
        self.lower, self.upper = box.lower, box.upper

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def process(self, x: Floats) -> Process:
        """The process at `x`, with one expected substitution per unit of length.

        For a non-homogeneous model, it is that of a lineage that keeps the root's composition.
        """
        generator, pi = self._fixed_generator or self._generator(x)
        rates, weights = self._rates.classes(x[self._of_rates])
        return Process(generator[None, None], pi[None, None], pi[None], rates, weights)

    def exchange_matrix(self, x: Floats) -> Floats:
        return self._exchange.matrix(x[self._of_exchange])

    def process_with(self, x: Floats, compositions: Floats, root: Floats) -> Process:
        """The exchangeabilities and rates at `x`, with a group for each of `compositions`."""
        aims = self.aims(x, np.vstack([compositions, root]))
        return self._aimed_process(x, aims[:-1], aims[-1])

    def lineage_process(self, x: Floats, traits: Floats) -> Process:
        """A group for each row of `traits`. Nothing happens in group 0, which leads to the root."""
        assert self.lineages is not None
        aims = self.lineages.compositions(self.lineages.shifts(x, traits))
        process = self._aimed_process(x, aims, self._root(x))
        process.generators[0] = 0
        return process

    def equilibria(self, x: Floats, aims: Floats) -> Floats:
        """The composition over all sites of lineages whose axes give the frequencies `aims`.

        The two differ only under a mixture.
        """
        return aims

    def aims(self, x: Floats, equilibria: Floats) -> Floats:
        """The inverse of `equilibria`."""
        return equilibria

    def _aimed_process(self, x: Floats, aims: Floats, root: Floats) -> Process:
        generators = make_generators(self.exchange_matrix(x), aims)
        rates, weights = self._rates.classes(x[self._of_rates])
        return Process(generators[:, None], aims[:, None], root[None], rates, weights)

    def gradient(self, x: Floats, by: ProcessGradient) -> Floats:
        """The derivatives of lnL by `x`, from those by the entries of `process(x)`."""
        result = self._rate_gradient(x, by)
        if not self.fits_matrix:
            return result
        assert by.generators is not None
        assert by.root is not None
        generator, pi = self._generator(x)
        by_logs, by_log_pi = pull_back(generator, pi, by.generators[0, 0])
        result[self._of_exchange] = self._exchange.gradient(by_logs)
        if self._frequencies.box.size:
            by_pi = by_log_pi / pi + by.root[0]
            result[self._of_frequencies] = self._frequencies.gradient(pi, by_pi)
        return result

    def lineage_gradient(
        self, x: Floats, traits: Floats, parent: Ints, process: Process, by: ProcessGradient
    ) -> tuple[float, Floats, Floats]:
        """For a planted tree's `lineage_process`: the penalty, and the derivatives of lnL less
        the penalty by `x` and by each branch's shifts."""
        lineages = self.lineages
        assert lineages is not None
        result, by_logits = self._shared_gradient(x, process, by)
        shifts = lineages.shifts(x, traits)
        if self.is_mixture:
            aims = lineages.compositions(np.vstack([shifts, lineages.root_shift(x)]))
        else:
            aims = np.concatenate([process.stationary[:, 0], process.root])
        by_all = (lineages.axes.slopes(aims) * by_logits.sum(1)[:, None]).sum(-1)
        penalty, pull = lineages.penalty(x, shifts, parent)
        by_root, by_shifts = by_all[-1] - pull[-1], by_all[:-1]
        by_shifts[:-1] -= pull[:-1]
        lineages.own(result)[:] = lineages.gradient(traits, by_root, by_shifts)
        return penalty, result, by_shifts

    def _shared_gradient(
        self, x: Floats, process: Process, by: ProcessGradient
    ) -> tuple[Floats, Floats]:
        """The derivatives by what all lineages share, and those by the logits of the frequencies,
        indexed by (group and last the root, profile, state)."""
        assert by.generators is not None
        assert by.root is not None
        by_logs, by_log_pi = pull_back(process.generators, process.stationary, by.generators)
        by_log_pi = np.concatenate([by_log_pi, (by.root * process.root)[None]])
        pi = np.concatenate([process.stationary, process.root[None]])
        result = self._rate_gradient(x, by)
        result[self._of_exchange] = self._exchange.gradient(by_logs.sum((0, 1)))
        return result, by_log_pi - pi * by_log_pi.sum(-1, keepdims=True)

    def _rate_gradient(self, x: Floats, by: ProcessGradient) -> Floats:
        result = np.zeros(len(x))
        result[self._of_rates] = self._rates.gradient(x[self._of_rates], by.log_rates, by.weights)
        return result

    def with_lineages(self, lineages: Lineages | None) -> "Model":
        """The same exchangeabilities and rates, whose coordinates come first in both models."""
        parts = self.alphabet, self._family, self._frequencies, self._rates, self.ascertainment
        return Model(*parts, lineages)

    def parameters(self, x: Floats) -> dict[str, Any]:
        """The values at `x`, ready for JSON. Rate classes run from slowest to fastest."""
        process, states = self.process(x), self.alphabet.states
        result: dict[str, Any] = {}
        if self._exchange.listed:
            values = self._exchange.relative(x[self._of_exchange])[self._exchange.ties]
            pairs = map("-".join, combinations(states, 2))
            result["exchangeabilities"] = dict(zip(pairs, values.tolist(), strict=True))
        key = "frequencies" if self.lineages is None else "root_composition"
        result[key] = dict(zip(states, process.root[0].tolist(), strict=True))
        if self.lineages is not None:
            result.update(self.lineages.parameters(x, states, partial(self.equilibria, x)))
        result.update(self._rates.parameters(x[self._of_rates]))
        if len(process.rates) > 1:
            order = np.argsort(process.rates, kind="stable")
            result["rates"] = process.rates[order].tolist()
            result["weights"] = process.weights[order].tolist()
        return result

    def fixed_name(self, x: Floats) -> str:
        """A model string with every value fixed at `x`."""
        exchange = self._exchange.fixed_name(x[self._of_exchange])
        if self._exchange.label == "T92" and self.lineages is None:  # IQ-TREE lacks the name
            exchange = "HKY" + exchange.removeprefix("T92")
        frequencies = self._frequencies.fixed(x[self._of_frequencies])
        rest = self._rates.fixed_name(x[self._of_rates])
        counted_there = self.lineages is None and self._family.equal_label in ("TPM2", "TPM3")
        if frequencies.source == "equal" and counted_there:
            rest = "+FQ" + rest  # older versions of IQ-TREE count these two models' frequencies
        return self._spell(exchange, frequencies, rest)

    def nested(self) -> list["Model"]:
        """The simpler models to fit first, whose fits `starts_from` turns into starts."""
        if self.lineages is not None:  # it starts from the homogeneous fit
            return []
        if self._exchange.name == "GTR20":
            return [self._with(make_family(Term("LG"), self.alphabet), self._rates)]
        return [self._with(self._family, rates) for rates in nested_rates(self._rates)]

    def starts_from(self, nested: "Model", x: Floats) -> list[Floats]:
        """Starts from the fit `x` of one of `nested()`. The first keeps that fit's likelihood."""
        # The exchangeabilities differ only between GTR20 and LG, which is GTR20's start.
        source = x if nested._exchange.name == self._exchange.name else self.start
        matrix = np.concatenate([source[self._of_exchange], x[nested._of_frequencies]])
        starts = rate_starts(self._rates, nested._rates, x[nested._of_rates])
        return [np.append(matrix, rates).clip(self.lower, self.upper) for rates in starts]

    def _with(self, family: Family, rates: Rates) -> "Model":
        return Model(self.alphabet, family, self._frequencies, rates, self.ascertainment)

    def _root(self, x: Floats) -> Floats:
        if self.lineages is None:
            return self._frequencies.values(x[self._of_frequencies])
        return self.lineages.compositions(self.lineages.root_shift(x))

    def _generator(self, x: Floats) -> tuple[Floats, Floats]:
        pi = self._root(x)
        return make_generators(self.exchange_matrix(x), pi), pi

    def _spell(self, exchange: str, frequencies: Frequencies, rates: str) -> str:
        matrix = exchange + frequencies.name
        if not self._uses_frequencies:
            matrix = exchange
        elif frequencies.source == "equal" and self._family.equal_label:
            matrix = self._family.equal_label + exchange.removeprefix(self._exchange.label)
        return (
            matrix
            + (self.lineages.name if self.lineages else "")
            + rates
            + "+ASC" * self.ascertainment
        )


def make_model(
    text: str, alphabet: Alphabet, counts: Floats | None, alignment: Alignment | None = None
) -> Model:
    """The model that `text` names, in IQ-TREE's grammar.

    `counts[code]` is the number of cells that hold each code of `alphabet`; axes can be learnt
    only from `counts[taxon, code]`. Without data, +F and +FO stand at the matrix's own
    frequencies, or at equal ones. Profiles that are to be estimated start from `alignment`.
    """
    with naming_model(text):
        if alphabet.size < 2:
            raise InputError("the data have only one state, and a model needs at least two")
        first, *rest = _expand_aliases(parse_terms(text))
        additions = sort_additions(rest)
        if first.key in AUTOMATIC:
            first.forbid_values()
            first, *rest = parse_terms(default_model(alphabet))
            additions = sort_additions(rest) | additions
        if first.key == "F81" and "profiles" in additions and alphabet.kind != "dna":
            first = Term("POISSON" if alphabet.kind == "protein" else "MK", first.values)
        family = make_family(first, alphabet)
        by_taxon = None if counts is None else np.atleast_2d(counts)
        pooled = None if by_taxon is None else by_taxon.sum(0)
        if additions.keys() & {"profiles", "site profiles"}:
            from heterotree.models.mixture import make_mixture  # which builds on this module

            mixture = make_mixture(family, additions, alphabet, pooled, alignment)
            sites = None if alignment is None else alignment.codes
            lineages = _lineages(additions, mixture._frequencies, alphabet, by_taxon, sites)
            return mixture.with_lineages(lineages)
        frequencies = make_frequencies(additions.get("frequencies"), family, alphabet, pooled)
        rates = make_rates(additions.get("rates"), additions.get("invariant sites"))
        if lineages := _lineages(additions, frequencies, alphabet, by_taxon):
            frequencies = _base_frequencies(frequencies, additions, lineages)
    return Model(alphabet, family, frequencies, rates, "ascertainment" in additions, lineages)


def _lineages(
    additions: dict[str, Term],
    frequencies: Frequencies,
    alphabet: Alphabet,
    by_taxon: Floats | None,
    sites: Codes | None = None,
) -> Lineages | None:
    if "lineages" not in additions:
        return None
    return make_lineages(
        additions["lineages"],
        additions.get("axes"),
        alphabet,
        gc_only=isinstance(frequencies, StrandFrequencies),
        base=frequencies.values(frequencies.box.start),
        counts=None if by_taxon is None else by_taxon[:, : alphabet.size],
        sites=sites,
    )


def _expand_aliases(terms: list[Term]) -> list[Term]:
    first, *rest = terms
    if re.fullmatch("C[1-6]0", first.key):  # as in IQ-TREE, this implies gamma rates
        return [Term("POISSON"), *terms, *[Term("G4")] * ("rates" not in sort_additions(rest))]
    if first.key not in _ALIASES:
        return terms
    stated = any(term.key.startswith("NH") for term in rest)
    return [Term(_ALIASES[first.key], first.values), *[Term("NH")] * (not stated), *rest]


def _base_frequencies(
    frequencies: Frequencies, additions: dict[str, Term], lineages: Lineages
) -> Frequencies:
    """The frequencies that the lineages shift away from, which are never fitted."""
    everywhere = lineages.replaces_frequencies
    if everywhere and "frequencies" in additions and frequencies.source in ("given", "equal"):
        raise InputError("+NH estimates frequencies; --root-composition fixes the root's")
    if frequencies.source != "estimated":
        return frequencies
    if not everywhere:
        raise InputError("+FO cannot be combined with +NH on this alphabet; use +F")
    return type(frequencies)("counted", frequencies.values(frequencies.box.start))


def usual_alphabet(text: str) -> tuple[Kind, int | None]:
    """With no data to say: the kind that a model is for, and the states that +F{...} lists."""
    with naming_model(text):
        first, *rest = _expand_aliases(parse_terms(text))
        given = sort_additions(rest).get("frequencies")
    if first.key == "F81" and any(re.fullmatch("C[1-6]0", term.key) for term in rest):
        first = Term("POISSON")
    return usual_kind(first), None if given is None or given.values is None else len(given.values)


@contextmanager
def naming_model(text: str) -> Iterator[None]:
    """Put the model string in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        shown = text if len(text) <= 80 else text[:77] + "..."
        ending = "" if str(error).endswith("?") else "."
        raise InputError(f"Model '{shown}': {error}{ending}") from None
