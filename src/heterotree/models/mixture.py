"""Models whose sites differ in their frequencies: profile mixtures, and a profile for each site."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats
from heterotree.errors import InputError
from heterotree.models.additions import make_frequencies, make_rates
from heterotree.models.coordinates import FIXED, make_box, softmax
from heterotree.models.exchangeabilities import Exchangeabilities
from heterotree.models.families import Family
from heterotree.models.frequencies import Frequencies, floored
from heterotree.models.generator import make_generators
from heterotree.models.grammar import Term, format_values
from heterotree.models.lineages import Lineages
from heterotree.models.model import Model
from heterotree.models.process import Process, ProcessGradient
from heterotree.models.profile_sets import is_estimated, profile_set
from heterotree.models.rates import Rates
from heterotree.models.tilts import tilted, tilts_reaching


class MixtureModel(Model):
    """Each profile has a matrix of its own, scaled to one substitution per unit of length.

    Class k * G + g has profile k and rate g. `x` holds the values of `plain`, which is the model
    with one profile, then the logits of any free weights and of any estimated profiles, then the
    values of any `lineages`. The weights get no gradient, since engines solve for them.
    A lineage tilts every profile by the ratio of its aim to the centre of the axes.
    `extra` is the further profile of +F, which comes last. `pmsf` asks for the mixture only as a
    way to `site_model`.
    """

    is_mixture = True

    def __init__(
        self,
        plain: Model,
        term: Term,
        profiles: Floats,
        weights: Floats,
        extra: Frequencies | None,
        pmsf: bool,
        lineages: Lineages | None = None,
    ) -> None:
        vars(self).update(vars(plain))
        self._given, self.lineages = (plain, term, profiles.copy(), weights, extra, pmsf), lineages
        self.plain, self.pmsf, self._term, self._extra = plain, pmsf, term, extra
        listed, size = profiles.shape
        if extra is not None:
            profiles = np.vstack([profiles, extra.values(np.empty(0))])
            weights = np.append(weights, weights.sum() / 9)
        self.count = count = len(profiles)
        self._free_profiles = listed * is_estimated(term)
        if term.values is not None:
            counts = (count, count + listed * size) if is_estimated(term) else (count,)
            values = term.numbers(counts, f"a weight for each of its {count} profiles")
            if abs(values[:count].sum() - 1) > 0.01:
                raise InputError(f"the weights of +{term.text} must sum to 1")
            weights = values[:count]
            if len(values) > count:
                profiles[:listed], self._free_profiles = values[count:].reshape(listed, size), 0
        self._profiles, self._weights = floored(profiles), floored(weights, 1e-100)

        share = self._weights[: self._free_profiles, None] * self._profiles[: self._free_profiles]
        weights_box = make_box(np.log(self._weights * count), -20.0, 10.0, 1.0)
        profiles_box = make_box(
            np.log(self._profiles[: self._free_profiles] * size).ravel(),
            -16.0,
            8.0,
            share.ravel() / 2 + 0.003 / count,
        )
        weights_box = weights_box if self.free_weights else FIXED
        self._set_box(plain.box, weights_box, profiles_box, lineages.box if lineages else FIXED)
        self._of_weights = slice(plain.box.size, plain.box.size + weights_box.size)
        self._of_profiles = slice(self._of_weights.stop, self._of_weights.stop + profiles_box.size)
        self.free_parameters = plain.free_parameters - plain._frequencies.free_parameters
        self.free_parameters += (count - 1) * self.free_weights + self._free_profiles * (size - 1)
        self.free_parameters += 0 if extra is None else extra.free_parameters
        self.num_classes = count * plain.num_classes
        self.fits_matrix = plain.fits_matrix or self._free_profiles > 0 or lineages is not None
        if lineages is not None:  # estimated profiles can take up a shift of all lineages
            self.free_parameters += lineages.free_parameters
            self.free_parameters -= lineages.num_axes * (self._free_profiles > 0)
        given = "" if term.values is None else format_values(term.values)
        self.name = self._name(self._exchange.name, given, extra, self._rates.name)

    @property
    def free_weights(self) -> bool:
        return self._term.values is None

    def weights(self, x: Floats) -> Floats:
        return softmax(x[self._of_weights]) if self.free_weights else self._weights

    def with_weights(self, x: Floats, weights: Floats) -> Floats:
        changed = x.copy()
        if self.free_weights:
            changed[self._of_weights] = np.log(np.maximum(weights * self.count, 1e-8))
        return changed

    def profiles(self, x: Floats) -> Floats:
        profiles = self._profiles.copy()
        if self._free_profiles:
            free = np.exp(x[self._of_profiles]).reshape(self._free_profiles, -1)
            profiles[: len(free)] = free / free.sum(1, keepdims=True)
        return profiles

    def process(self, x: Floats) -> Process:
        profiles = self._at_root(x)
        return self._process_of(x, profiles[None], profiles)

    def equilibria(self, x: Floats, aims: Floats) -> Floats:
        return self.weights(x) @ self._tilted(x, aims)

    def aims(self, x: Floats, equilibria: Floats) -> Floats:
        tilts = tilts_reaching(self.profiles(x), self.weights(x), equilibria)
        return tilted(self._centre()[None], tilts)[..., 0, :]

    def _aimed_process(self, x: Floats, aims: Floats, root: Floats) -> Process:
        return self._process_of(x, self._tilted(x, aims), self._tilted(x, root))

    def _at_root(self, x: Floats) -> Floats:
        return self.profiles(x) if self.lineages is None else self._tilted(x, self._root(x))

    def _reported(self, x: Floats) -> Floats:
        """Estimated profiles can trade a tilt with all lineages, so those at the root stand."""
        return self._at_root(x) if self._free_profiles else self.profiles(x)

    def _centre(self) -> Floats:
        assert self.lineages is not None
        return self.lineages.compositions(self.lineages.centre)

    def _tilted(self, x: Floats, aims: Floats) -> Floats:
        return tilted(self.profiles(x), aims / self._centre())

    def _process_of(self, x: Floats, stationary: Floats, root: Floats) -> Process:
        rates, shares = self._rates.classes(x[self._of_rates])
        generators = make_generators(self.exchange_matrix(x), stationary)
        weights = np.outer(self.weights(x), shares).ravel()
        return Process(generators, stationary, root, np.tile(rates, self.count), weights)

    def gradient(self, x: Floats, by: ProcessGradient) -> Floats:
        if not self.fits_matrix:
            return self._rate_gradient(x, by)
        return self._shared_gradient(x, self.process(x), by)[0]

    def _shared_gradient(
        self, x: Floats, process: Process, by: ProcessGradient
    ) -> tuple[Floats, Floats]:
        result, by_logits = super()._shared_gradient(x, process, by)
        result[self._of_profiles] = by_logits.sum(0)[: self._free_profiles].ravel()
        return result, by_logits

    def _rate_gradient(self, x: Floats, by: ProcessGradient) -> Floats:
        by_log_rates = by.log_rates.reshape(self.count, -1).sum(0)
        by_shares = self.weights(x) @ by.weights.reshape(self.count, -1)
        return super()._rate_gradient(x, ProcessGradient(None, None, by_log_rates, by_shares))

    def parameters(self, x: Floats) -> dict[str, Any]:
        result, weights, profiles = self.plain.parameters(x), self.weights(x), self._reported(x)
        states = self.alphabet.states
        if self.lineages is None:
            result["frequencies"] = dict(zip(states, (weights @ profiles).tolist(), strict=True))
        else:
            del result["frequencies"]
            root = self.equilibria(x, self._root(x)).tolist()
            result["root_composition"] = dict(zip(states, root, strict=True))
            result.update(self.lineages.parameters(x, states, partial(self.equilibria, x)))
        result["profile_weights"] = weights.tolist()
        if is_estimated(self._term):
            result["profiles"] = profiles.tolist()
        return result

    def fixed_name(self, x: Floats) -> str:
        profiles = self._reported(x)
        listed = profiles[: self.count - (self._extra is not None)]
        values = np.append(self.weights(x), listed if is_estimated(self._term) else [])
        extra = None if self._extra is None else Frequencies("given", profiles[-1])
        exchange = self._exchange.fixed_name(x[self._of_exchange])
        return self._name(
            exchange, format_values(values), extra, self._rates.fixed_name(x[self._of_rates])
        )

    def nested(self) -> list[Model]:
        return [self.plain] if self.lineages is None else []

    def starts_from(self, nested: Model, x: Floats) -> list[Floats]:
        return [np.append(x, self.start[len(x) :])]

    def with_lineages(self, lineages: Lineages | None) -> "MixtureModel":
        return self if lineages is self.lineages else MixtureModel(*self._given, lineages)

    def held(self, x: Floats) -> tuple[Model, Floats]:
        """`plain` with its exchangeabilities fixed as in `x`, and its values there."""
        pairs = self._exchange.values(x[self._of_exchange])[self._exchange.ties]
        return hold_exchange(self.plain, pairs), x[self._of_rates]

    def site_model(self, x: Floats, profiles: Floats) -> "SiteModel":
        return SiteModel(self.held(x)[0], profiles, self.name)

    def _name(self, exchange: str, values: str, extra: Frequencies | None, rates: str) -> str:
        term = self._term.text if "." in self._term.text else self._term.key
        profiles = f"+{term}{values}{extra.name if extra else ''}{'+PMSF' * self.pmsf}"
        return f"{exchange}{profiles}{self.lineages.name if self.lineages else ''}{rates}"


class SiteModel(Model):
    """Site i has the frequencies `profiles[i]`. As a `Model` it gives only rates and a matrix."""

    is_mixture = True

    def __init__(
        self, plain: Model, profiles: Floats, name: str | None = None, cautions: Sequence[str] = ()
    ) -> None:
        vars(self).update(vars(plain))
        self.profiles = floored(profiles)
        self.name, self.cautions = name or f"{self._exchange.label}+SSF{self._rates.name}", cautions
        self.free_parameters -= self._frequencies.free_parameters

    def parameters(self, x: Floats) -> dict[str, Any]:
        mean = dict(zip(self.alphabet.states, self.profiles.mean(0).tolist(), strict=True))
        return super().parameters(x) | {"frequencies": mean}

    def fixed_name(self, x: Floats) -> str:
        """To be used with the profiles' file."""
        return f"{self._exchange.name}+SSF{self._rates.fixed_name(x)}"

    def with_lineages(self, lineages: object) -> Model:
        assert lineages is None
        return self

    def _with(self, family: Family, rates: Rates) -> Model:
        return SiteModel(super()._with(family, rates), self.profiles)


def hold_exchange(plain: Model, pairs: Floats | None) -> Model:
    """The model with only its rates left free. `pairs` settles any free exchangeabilities."""
    old, family = plain._exchange, plain._family
    if np.isnan(old.given).any():
        if pairs is None:
            raise InputError(
                f"The rates of {old.label} cannot be estimated with site profiles from a file. "
                "Give them in braces, or use a fixed matrix such as LG, or give a bayes run."
            )
        values = np.bincount(old.ties, pairs) / np.bincount(old.ties)
        held = Exchangeabilities(
            old.label, plain.alphabet.size, old.ties, values / values[-1], listed=True
        )
        family = Family(held, family.default)
    frequencies = Frequencies("given", plain.process(plain.start).root[0])
    return Model(plain.alphabet, family, frequencies, plain._rates, False)


def make_mixture(
    family: Family,
    additions: dict[str, Term],
    alphabet: Alphabet,
    pooled: Floats | None,
    alignment: Alignment | None,
) -> MixtureModel:
    """The homogeneous mixture. `pooled` counts the cells that hold each code."""
    if "profiles" not in additions:
        raise InputError("+PMSF takes its profiles from a mixture, as in LG+C60+PMSF+G4")
    if "ascertainment" in additions:
        raise InputError("+ASC cannot be combined with a profile mixture")
    if "site profiles" in additions:
        additions["site profiles"].forbid_values()
        if "lineages" in additions:
            raise InputError(f"+{additions['lineages'].text} needs the mixture itself; drop +PMSF")
    extra = None
    if "frequencies" in additions:
        extra = make_frequencies(additions["frequencies"], family, alphabet, pooled)
        if extra.source == "estimated":
            raise InputError("+FO cannot be combined with a profile mixture; +F adds a profile")
    term = additions["profiles"]
    usual = make_frequencies(Term("F"), family, alphabet, pooled)
    rates = make_rates(additions.get("rates"), additions.get("invariant sites"))
    plain = Model(alphabet, family, usual, rates, False)
    return MixtureModel(
        plain, term, *profile_set(term, alphabet, alignment), extra, "site profiles" in additions
    )
