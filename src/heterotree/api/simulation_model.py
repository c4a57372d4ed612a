"""The model of a simulation: what `make_model` knows, and what only simulation can do."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from heterotree.api.inputs import check_number
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.files import naming
from heterotree.models.additions import make_rates
from heterotree.models.flow import process_on
from heterotree.models.frequencies import floored
from heterotree.models.grammar import Term, format_values, parse_terms
from heterotree.models.mixture import MixtureModel
from heterotree.models.model import make_model
from heterotree.models.process import Process
from heterotree.models.tilts import tilted, tilts_reaching
from heterotree.statistics.branch_draws import BranchDraws, Range
from heterotree.statistics.simulation import simulate_alignment

# The ranges of Boussau and Gouy (2006).
ROOT_GC, BRANCH_GC = (0.2, 0.8), (0.1, 0.8)
SPREAD, STEP = 0.5, 0.2

_CONTINUOUS = re.compile(r"\+\s*(GC\s*(?:\{[^{}]*\}\s*)?)(?=\+|$)", re.IGNORECASE)
_ONE_KAPPA = ("HKY", "HKY85", "K80", "K2P", "T92", "GG98", "NHHKY")
_TRANSITIONS = np.eye(4, k=2, dtype=bool) | np.eye(4, k=-2, dtype=bool)
_WEAK_STRONG = np.eye(2)[[0, 1, 1, 0]]  # adds up A+T and G+C


def without_continuous_gamma(text: str) -> str:
    return _CONTINUOUS.sub("", text)


class SimulationModel:
    """A model with all its values settled. `has_defaults` says whether the text left any open."""

    def __init__(
        self, text: str, alphabet: Alphabet, ts_tv: float | None, tree_gives_compositions: bool
    ) -> None:
        rest = without_continuous_gamma(text)
        model = make_model(rest, alphabet, None)
        if model.pmsf:
            raise InputError("+PMSF takes each site's profile from data. Simulate without it.")
        self._terms, self._ts_tv, self._shape = parse_terms(rest), ts_tv, None
        if tree_gives_compositions and model.lineages is None:
            for term in () if model.is_mixture else self._terms[1:]:  # there +F adds a profile
                if re.fullmatch("F.?", term.key) and (term.key != "F" or term.values is not None):
                    raise InputError(
                        f"Both +{term.text} and the tree's [&pi=...] comments give the "
                        "frequencies. Leave one out."
                    )
            model = make_model(rest + "+NH", alphabet, None)
        self.model, self.name = model, model.fixed_name(model.start)
        self.parameters: dict[str, Any] = model.parameters(model.start)
        open_values = model.free_parameters
        if model.lineages is not None:
            # These are drawn or read from the tree, and never take defaults.
            open_values -= model.lineages.free_parameters
            for key in ("root_composition", "levels", "shrinkage"):
                self.parameters.pop(key, None)
        if ts_tv is not None:
            self._check_ts_tv()
            self.name = re.sub(r"^(\w+)\{[^}]*\}", r"\1", self.name)
            self.parameters.pop("exchangeabilities", None)
            self.parameters["ts_tv"] = ts_tv
            open_values -= 1
        for found in _CONTINUOUS.finditer(text):
            with naming(f"Model '{text[:80]}'"):
                open_values += self._add_continuous_gamma(parse_terms(found[1])[0])
        self.has_defaults = open_values > 0

    def draw(self, tree: Tree, sites: int, rng: np.random.Generator) -> Alignment:
        """An alignment on `tree`, under its compositions if it has any."""
        model = self.model
        process, groups = process_on(tree, model, model.start)
        if self._ts_tv is not None:
            process = _with_ts_tv(process, self._ts_tv)
        return simulate_alignment(
            tree,
            process,
            model.alphabet,
            sites,
            rng,
            groups=groups,
            variable_only=model.ascertainment,
            gamma_shape=self._shape,
        )

    def equilibria(self, drawn: Floats) -> Floats:
        """Shifts are drawn along the axes, while G+C contents are drawn as they are to be."""
        model, x = self.model, self.model.start
        assert model.lineages is not None
        if not (model.lineages.gc_only and isinstance(model, MixtureModel)):
            return model.equilibria(x, drawn)
        # Only G+C is shifted, so a profile keeps its own A against T and C against G.
        profiles, weights = model.profiles(x), model.weights(x)
        tilts = tilts_reaching(profiles @ _WEAK_STRONG, weights, floored(drawn @ _WEAK_STRONG))
        return weights @ tilted(profiles, tilts @ _WEAK_STRONG.T)

    def check_compositions(self, compositions: Floats, source: str) -> None:
        """Refuse a tree's compositions if the model contradicts them."""
        size, alphabet = compositions.shape[1], self.model.alphabet
        if size != alphabet.size:
            raise InputError(
                f"The compositions in {source} have {size} states, and {self.model.name} has "
                f"{alphabet.size}. Choose a model for {size} states with -m or --states."
            )
        if self._ts_tv is not None:
            present = compositions[:-1] > 0
            if not (present[:, :2] & present[:, 2:]).any(axis=1).all():
                raise InputError(
                    f"A composition in {source} allows no transition, so --ts-tv cannot hold "
                    "there. Give every branch both A and G, or both C and T."
                )

    def branch_draws(
        self, root_gc: Range | None, branch_gc: Range | None, spread: float | None
    ) -> BranchDraws | None:
        """How to draw compositions, or None for a homogeneous model."""
        lineages = self.model.lineages
        given = {"--root-gc": root_gc, "--branch-gc": branch_gc, "--spread": spread}
        if lineages is None:
            refuse_unused(given, f"{self.model.name} is homogeneous", "use GG98 or add +NH")
            return None
        if lineages.axes_name.startswith("+AX"):
            raise InputError(
                f"The axes of {lineages.axes_name} are learnt from data, and there are none here. "
                "Leave it out, or give the compositions in the tree, as a fit's model.nwk does."
            )
        _check_range("--root-gc", root_gc)
        _check_range("--branch-gc", branch_gc)
        check_number("--spread", spread, 0, 10)
        if lineages.fixed_shrinkage is not None:
            refuse_unused({"--spread": spread}, "+NHS{...} sets the steps", "drop the braces")
            # The penalty of this strength is the log density of such steps.
            spread = lineages.fixed_shrinkage[0] ** -0.5
        elif spread is None:
            spread = STEP if lineages.kind == "shrunk" else SPREAD
        levels = None if lineages.count else lineages.levels(self.model.start)
        draws = BranchDraws(lineages, root_gc or ROOT_GC, branch_gc or BRANCH_GC, spread, levels)
        used = ["--" + key.replace("_", "-") for key in draws.settings()]
        refuse_unused(
            {option: value for option, value in given.items() if option not in used},
            f"{self.model.name} does not draw its compositions that way",
            f"use {' and '.join(used)}",
        )
        return draws

    def _check_ts_tv(self) -> None:
        check_number("--ts-tv", self._ts_tv, 1e-6, 1e6)
        if self._terms[0].key not in _ONE_KAPPA or self._terms[0].values is not None:
            raise InputError(
                "--ts-tv sets the rate of transitions, so it needs HKY, K80, T92 or GG98 "
                "with no value in braces after the name."
            )

    def _add_continuous_gamma(self, term: Term) -> int:
        """Returns the number of values that the term leaves open."""
        if re.search(r"\+([GR]\d|GC)", self.name):
            raise InputError("+GC and another term both set the rates. Keep one.")
        if term.values is not None:
            term.numbers((1,), "one value, the shape alpha,")
        gamma = make_rates(Term("G4", term.values), None)
        self._shape = self.parameters["alpha"] = gamma.parameters(gamma.box.start)["alpha"]
        ending = "+ASC" * self.model.ascertainment
        self.name = f"{self.name.removesuffix(ending)}+GC{format_values([self._shape])}{ending}"
        return gamma.free_parameters


def refuse_unused(options: dict[str, Any], reason: str, remedy: str) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{option} has no effect, since {reason}. Leave it out, or {remedy}.")


def _check_range(option: str, ends: Range | None) -> None:
    if ends is not None and not (len(ends) == 2 and 0 <= ends[0] <= ends[1] <= 1):
        raise InputError(
            f"{option} is {' '.join(map(str, ends))}, but must be the lowest and the highest "
            "G+C content, from 0 to 1, as in 0.2 0.8."
        )


def _with_ts_tv(process: Process, ratio: float) -> Process:
    """Give every generator `ratio` transitions per transversion at its own equilibrium."""
    generators = np.zeros_like(process.generators)
    transversions = ~(_TRANSITIONS | np.eye(4, dtype=bool))
    for cells, share in ((_TRANSITIONS, ratio / (1 + ratio)), (transversions, 1 / (1 + ratio))):
        part = process.generators * cells
        flow = np.einsum("gci,gcij->gc", process.stationary, part)
        generators += part * (share / flow)[..., None, None]
    generators -= np.eye(4) * generators.sum(axis=-1, keepdims=True)
    return replace(process, generators=generators)
