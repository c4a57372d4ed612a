"""A model for each part of an alignment. The parts share a tree, and each has a rate of its own.

These are the edge-proportional partition models of Chernomor et al. (2016).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats, Ints
from heterotree.data.partitions import Part
from heterotree.errors import InputError
from heterotree.models.coordinates import FIXED, make_box
from heterotree.models.lineages import Lineages
from heterotree.models.model import Model, make_model
from heterotree.models.process import Process, ProcessGradient
from heterotree.models.propagators import Spectrum

_MAX_LOG_RATE = 9.0
_MOST_BLUR = 0.3  # measured: a few discrete classes pin a rate better than their variance suggests
_MODELS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class ModelPart(Part):
    model: Model = field(kw_only=True)
    blank: bool = field(default=False, kw_only=True)  # it holds only gaps and unknown states


@dataclass(frozen=True, eq=False)
class JointProcess:
    """Stands in for a `Process`. Each part's classes already run at that part's rate."""

    parts: tuple[Process, ...]
    rates: Floats  # of the parts
    fits_matrix: tuple[bool, ...]


class PartitionedModel(Model):
    """`x` holds each part's own values in turn, then the logarithms of the parts' rates.

    The rates are scaled to a mean of 1 over sites. They are fixed if the parts bring them.
    `alphabet` is that of the alignment before any part is recoded. `site_numbers` are those
    that its sites had (from 0) before any were filtered out, or None if none were.
    """

    def __init__(
        self, parts: Sequence[ModelPart], alphabet: Alphabet, site_numbers: Ints | None = None
    ) -> None:
        self.parts, self.alphabet = tuple(parts), alphabet
        models = [part.model for part in parts]
        self.lineages = None
        self.ascertainment = any(model.ascertainment for model in models)
        self.fits_matrix = any(model.fits_matrix for model in models)
        self.num_classes = max(model.num_classes for model in models)
        self.name = _summary([model.name for model in models])
        # Nothing fixes the rate of a blank part, so it must not move the mean.
        sizes = np.array([1e-9 if part.blank else len(part.sites) for part in parts])
        self.shares: Floats = sizes / sizes.sum()
        self.site_numbers = site_numbers
        self.fits_rates = self._has_free_rates()
        own = [model.box for model in models]
        log_rates = make_box(np.zeros(len(parts)), -_MAX_LOG_RATE, _MAX_LOG_RATE, 1.0)
        self._set_box(*own, log_rates if self.fits_rates else FIXED)
        counts = [each.size for each in own]
        self._ends = np.cumsum(counts)
        self.owner = np.append(
            np.arange(len(parts)).repeat(counts), np.arange(len(parts) * self.fits_rates)
        )
        self.curvature = self.box.curvature * self.shares[self.owner]
        self.free_parameters = sum(model.free_parameters for model in models)
        self.free_parameters += (len(parts) - 1) * self.fits_rates

    def _has_free_rates(self) -> bool:
        return len(self.parts) > 1 and self.parts[0].rate is None

    def part_values(self, x: Floats) -> list[Floats]:
        return np.split(x, self._ends)[:-1]

    def rates(self, x: Floats) -> Floats:
        given = np.array([part.rate or 1.0 for part in self.parts])
        rates = np.exp(x[self._ends[-1] :]) if self.fits_rates else given
        scaled: Floats = rates / rates.dot(self.shares)
        return scaled

    def coordinates(self, values: Sequence[Floats], rates: Floats) -> Floats:
        """Where the parts have these values and, unless they are fixed, these rates."""
        x = np.concatenate([*values, np.log(rates)[: len(rates) * self.fits_rates]])
        return x.clip(self.lower, self.upper)

    def _with_values(self, x: Floats) -> Iterator[tuple[Model, Floats]]:
        return zip((part.model for part in self.parts), self.part_values(x), strict=True)

    def process(self, x: Floats) -> JointProcess:  # type: ignore[override]
        rates, plain = self.rates(x), (model.process(own) for model, own in self._with_values(x))
        scaled = (replace(p, rates=p.rates * rate) for p, rate in zip(plain, rates, strict=True))
        return JointProcess(tuple(scaled), rates, tuple(p.model.fits_matrix for p in self.parts))

    def gradient(self, x: Floats, by: Sequence[ProcessGradient]) -> Floats:  # type: ignore[override]
        pairs = zip(self._with_values(x), by, strict=True)
        slopes = [model.gradient(own, part) for (model, own), part in pairs]
        if self.fits_rates:
            slopes.append(self._rate_slopes(x, np.array([part.log_rates.sum() for part in by])))
        return np.concatenate(slopes)

    def _rate_slopes(self, x: Floats, by_log_rates: Floats) -> Floats:
        # Raising one rate lowers all, to keep their mean at 1.
        slopes: Floats = by_log_rates - by_log_rates.sum() * self.shares * self.rates(x)
        return slopes

    def curvature_at(self, spectrum: Spectrum, tree_length: float) -> Floats:
        """Roughly -d2 lnL/dx2 for each site of the whole. Each part has its own tree length."""
        process: JointProcess = spectrum.process  # type: ignore[assignment]
        lengths = tree_length * process.rates
        curvature: Floats = self.curvature * (1 + np.sqrt(lengths))[self.owner]
        if self.fits_rates:
            # A site tells of its part's rate by its changes, blurred by the spread of sites' rates.
            squares = np.array([part.weights.dot(part.rates**2) for part in process.parts])
            spread = np.minimum(squares / process.rates**2 - 1, _MOST_BLUR)
            curvature[self._ends[-1] :] = self.shares / (1 / (lengths + 1e-3) + spread + 0.02)
        return curvature

    def parameters(self, x: Floats) -> dict[str, Any]:
        each = zip(self.parts, self._with_values(x), self.rates(x).tolist(), strict=True)
        return {part.name: {"rate": rate, **m.parameters(own)} for part, (m, own), rate in each}

    def fixed_name(self, x: Floats) -> str:
        """No one string can hold the values: they go into a partition file."""
        return self.name

    def with_lineages(self, lineages: Lineages | None) -> Model:
        assert lineages is None
        return self

    def nested(self) -> list[Model]:
        """Every part under its simplest model. From there each part goes on by itself."""
        simpler = [part.model.nested() for part in self.parts]
        if not any(simpler):
            return []
        pairs = zip(self.parts, simpler, strict=True)
        parts = [replace(part, model=inner[0]) if inner else part for part, inner in pairs]
        model = PartitionedModel(parts, self.alphabet)
        model.name = "the simplest models"
        return model.nested() or [model]


class LonePart(PartitionedModel):
    """One part by itself, with a rate that is not scaled to 1: for fits with the lengths held."""

    def __init__(self, part: ModelPart, alphabet: Alphabet) -> None:
        super().__init__([part], alphabet)
        self.name = part.model.name

    def _has_free_rates(self) -> bool:
        return self.parts[0].rate is None

    def rates(self, x: Floats) -> Floats:
        return np.exp(x[-1:]) if self.fits_rates else np.array([self.parts[0].rate])

    def _rate_slopes(self, x: Floats, by_log_rates: Floats) -> Floats:
        return by_log_rates

    def nested(self) -> list[Model]:
        part = self.parts[0]
        return [LonePart(replace(part, model=m), self.alphabet) for m in part.model.nested()]

    def starts_from(self, nested: Model, x: Floats) -> list[Floats]:
        assert isinstance(nested, LonePart)
        starts = self.parts[0].model.starts_from(nested.parts[0].model, nested.part_values(x)[0])
        return [self.coordinates([start], nested.rates(x)) for start in starts]


def _summary(names: list[str]) -> str:
    kinds = list(dict.fromkeys(names))
    shown = ", ".join(kinds) if len(kinds) <= _MODELS_SHOWN else f"{len(kinds):,} models"
    if len(shown) > 80:
        shown = "models with given values"
    return f"{shown} in {len(names):,} part{'s' * (len(names) > 1)}"


def part_counts(own: Alignment) -> Floats:
    """The codes' counts. As in IQ-TREE, the gaps of taxa that the part lacks are among them."""
    return own.code_counts().astype(float)


def with_model(part: Part, own: Alignment, counts: Floats) -> ModelPart:
    """`part` with the model that its `text` names. `own` is its alignment, with these `counts`."""
    model = make_model("auto" if part.text is None else part.text, own.alphabet, counts, own)
    if model.lineages is not None or model.is_mixture:
        kind = "a profile mixture" if model.is_mixture else "a non-homogeneous model"
        raise InputError(
            f"{model.name} is {kind}, which cannot be combined with partitions. "
            "Use it without --partitions, or give the parts plain models."
        )
    blank = not counts[np.array(own.alphabet.masks) != own.alphabet.unknown_mask].any()
    return ModelPart(
        part.name, part.sites, part.text, part.recoding, part.rate, model=model, blank=blank
    )


def make_partitioned(parts: Sequence[Part], alignment: Alignment) -> PartitionedModel:
    """The model with each part's `text`. The parts must hold each site of `alignment` once."""
    owns = (part.take(alignment) for part in parts)
    fitted = [with_model(p, own, part_counts(own)) for p, own in zip(parts, owns, strict=True)]
    return PartitionedModel(fitted, alignment.alphabet)
