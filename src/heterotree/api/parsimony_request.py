"""Checking a request for parsimony: what a change costs, and how to search."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heterotree.api.inputs import FilePath, TreeSource, check_count, load_trees
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.filters import select_sites
from heterotree.data.splits import MAX_TAXA
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.assumptions import Assumptions
from heterotree.formats.costs import CostMatrix, check_cost, read_costs
from heterotree.formats.partitions import format_ranges
from heterotree.methods.parsimony import plan
from heterotree.methods.parsimony.characters import GAP, Characters, make_characters, with_gap_state
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

MAX_EXACT_TAXA = 50
MAX_STAR_TAXA = 2000
MAX_KEPT_TREES = 100_000
MAX_WEIGHT = 10_000

_TRANSVERSION = re.compile(r"(?:transversions?|tv)(?:\s*[:=]\s*(\d+\.?\d*|\.\d+))?")


def choose(option: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value is not None and value.lower() not in choices:
        raise InputError(f"{option} is '{value[:40]}'. Choose from {', '.join(choices)}.")
    return value and value.lower()


class CostRequest:
    """The options that say what a change costs. Where one is None, a NEXUS file may say."""

    def __init__(
        self, costs: FilePath | None, ordered: str | None, gaps: str | None, file: Assumptions
    ) -> None:
        if file.other_types and costs is None and ordered is None:
            raise InputError(
                f"The file gives some characters the type {file.other_types[0]}. Give a symmetric "
                "matrix as --costs, for all sites that are not ordered, or set the types aside "
                "with --ordered none."
            )
        self._from_file = ordered is None and len(file.ordered) > 0
        if self._from_file:
            ordered = ",".join(format_ranges(file.ordered))
        elif ordered is not None and ordered.strip().lower() == "none":
            ordered = None
        self.inputs: dict[str, Input] = {}
        self._path, self._ordered, self._weights = costs, ordered, file.weights
        gaps = gaps or ("state" if file.gap_state else "missing")
        self._gaps = choose("--gaps", gaps, ("missing", "state"))
        self._given: CostMatrix | None = None
        name = costs.strip().lower() if isinstance(costs, str) else ""
        if named := _TRANSVERSION.fullmatch(name):
            self._given = _transversion_costs(named[1], self._gaps == "state")
        elif costs is not None and not os.path.exists(costs):
            raise InputError(
                f"--costs is '{costs}', which is neither a file nor transversion or "
                "transversion:WEIGHT. For ordered characters, use --ordered all."
            )
        elif costs is not None:
            self._given = given = read_costs(costs)
            piped = Input.of_text(f"{given.states}{given.costs.tolist()}")
            self.inputs["costs"] = Input.of_file(Path(costs)) if os.path.isfile(costs) else piped
        self.options: Record = {"ordered": ordered, "gaps": self._gaps}
        self.options |= {"costs": name} if named else {}
        self.options |= {} if file.weights is None else {"weighted": True}

    def describe(self) -> str:
        """For the summary."""
        words = self.options.get("costs") or (f"from {self._path}" if self._path else "equal")
        if self._ordered is not None:
            everywhere = self._ordered.strip().lower() == "all"
            words = "ordered" if everywhere else f"{words}, but ordered at {self._ordered}"
        words += "" if self._weights is None else "; sites weighted as in the file"
        return f"{words}; gaps {'are a state' if self._gaps == 'state' else 'count as missing'}"

    def characters(self, kept: Alignment, source: Source, monitor: Monitor) -> Characters:
        if not 3 <= kept.num_taxa <= MAX_TAXA:
            raise InputError(
                f"Parsimony takes 3 to {MAX_TAXA:,} taxa, but {source.name} gives "
                f"{kept.num_taxa:,}. Change the taxa, or the filters."
            )
        ordered = self._ordered_sites(kept, source)
        data = with_gap_state(kept) if self._gaps == "state" else kept
        matrix = None if self._given is None else self._matrix(self._given, data, monitor)
        characters = make_characters(data, matrix, ordered, self._site_weights(source))
        if max(costs.matrix.max() for _, costs in characters.groups) * (kept.num_taxa + 3) >= 2**31:
            raise InputError("The costs have too many digits for so many taxa. Round them.")
        return characters

    def _site_weights(self, source: Source) -> Ints | None:
        if self._weights is None:
            return None
        weights = self._weights[source.kept_sites]
        if (odd := weights[(weights % 1 > 0) | (weights > MAX_WEIGHT)]).size:
            raise InputError(
                f"{source.name} gives a site the weight {odd[0]:g}, but weights must be whole and "
                f"at most {MAX_WEIGHT:,}. Scale them, or remove the * of WTSET."
            )
        return weights.astype(np.int64)

    def _ordered_sites(self, kept: Alignment, source: Source) -> Bools | None:
        """Sites are numbered as in the input, whatever --keep-sites leaves."""
        if self._ordered is None:
            return None
        undo = " The file orders some sites; --ordered none sets that aside." * self._from_file
        if kept.alphabet.kind != "states" or source.options["recode"]:
            raise InputError(
                "--ordered is for numbered states, such as morphology: residues and their bins "
                f"have no order. Give a matrix to --costs instead.{undo}"
            )
        if self._gaps == "state":
            raise InputError(
                f"A gap has no place in an order. Leave out --ordered or --gaps state.{undo}"
            )
        sites = "1-" if self._ordered.strip().lower() == "all" else self._ordered
        try:
            ordered = np.isin(source.kept_sites, select_sites(source.whole, sites, source.seed))
        except InputError as error:
            raise InputError(str(error).replace("--keep-sites", "--ordered")) from None
        if self._given is not None and ordered.all():
            raise InputError(f"--ordered leaves no site for --costs. Leave one of them out.{undo}")
        return ordered

    def _matrix(self, given: CostMatrix, data: Alignment, monitor: Monitor) -> Floats:
        """The costs in the order of the alphabet's states.

        A state that is declared but never used needs none. It gets the highest, so that it is
        no ancestor's state and no short cut.
        """
        alphabet = data.alphabet
        states = given.states.replace("U", "T") if alphabet.kind == "dna" else given.states
        if "costs" in self.options and alphabet.kind != "dna":
            raise InputError(
                f"--costs {self._path} is for DNA, but the data are {alphabet.describe()}. "
                "Give a file of costs."
            )
        if not states and (alphabet.kind == "protein" or len(given.costs) != alphabet.size):
            raise InputError(
                f"{self._path} does not name its {len(given.costs)} states, and the data have "
                f"{alphabet.states}. Add a first line that gives the state of each column."
            )
        states = states or alphabet.states
        used = _used_states(data)
        if absent := [state for state in used if state not in states]:
            raise InputError(
                f"{self._path} has no costs for {', '.join(absent)}. "
                f"Give a row and a column for each of {used}."
            )
        if GAP in states and GAP not in alphabet.states:
            monitor.warn(f"The costs of gaps in {self._path} are not used without --gaps state.")
        if spare := [state for state in states if state not in alphabet.states + GAP]:
            monitor.warn(
                f"The costs of {', '.join(spare)} in {self._path} are not used, since the data are "
                f"{alphabet.describe()}."
                + " To let ancestors have more states, list them as SYMBOLS in a NEXUS alignment."
                * (alphabet.kind == "states" and not alphabet.recoded)
            )
        order = [states.find(state) for state in alphabet.states]
        costs = np.pad(given.costs, (0, 1), constant_values=given.costs.max())[np.ix_(order, order)]
        np.fill_diagonal(costs, 0)
        return costs


def _used_states(data: Alignment) -> str:
    """All those of residues. Of numbered states, those that a taxon has, alone or in a set."""
    alphabet, used = data.alphabet, 0
    if alphabet.kind != "states":
        return alphabet.states
    for code in np.flatnonzero(data.code_counts_by_taxon().sum(0)):
        used |= alphabet.masks[code] * (alphabet.masks[code] != alphabet.unknown_mask)
    return alphabet.spell(used)


def _transversion_costs(weight: str | None, gaps: bool) -> CostMatrix:
    """With no weight, transitions are free. A change to or from a gap costs as a transversion."""
    kinds = np.array([0, 1, 0, 1, 2][: 4 + gaps])
    across, within = (1.0, 0.0) if weight is None else (check_cost(float(weight), "--costs"), 1.0)
    costs = np.where(kinds == kinds[:, None], within, across) * (1 - np.eye(len(kinds)))
    return CostMatrix("ACGT" + GAP * gaps, costs)


@dataclass(frozen=True)
class SearchRequest:
    """The options of a search. Each is None or False unless the user gave it."""

    start: TreeSource | None
    swap: str | None
    ratchet: int | None
    runs: int | None
    max_trees: int | None
    exact: bool
    budget: int | None

    @property
    def builder(self) -> str | None:
        """`start`, unless it gives trees."""
        word = self.start.lower() if isinstance(self.start, str) else None
        return word if word in ("stepwise", "star") else None

    @property
    def options(self) -> Record:
        """The budget does not change a result, so a run that has spent it can be given more."""
        options = {"start": self.builder, "swap": self.swap and self.swap.lower()}
        options |= {name: getattr(self, name) for name in ("ratchet", "runs", "max_trees", "exact")}
        return options

    def check(self, given_trees: bool, replicates: bool) -> None:
        swap = choose("--swap", self.swap, tuple(plan.SWAPS))
        check_count("--ratchet", self.ratchet, least=0)
        check_count("--runs", self.runs)
        check_count("--max-trees", self.max_trees, MAX_KEPT_TREES)
        check_count("--budget", self.budget)
        if self.budget is not None and not self.exact:
            raise InputError("--budget limits --exact. Add that, or leave out both.")
        if swap == "none" and self.ratchet:
            raise InputError("--ratchet needs moves. Leave it out, or choose another --swap.")
        asked = {name for name, value in vars(self).items() if value not in (None, False)}
        asked |= {"ratchet"} if self.ratchet is not None else set()
        if replicates:  # their searches have a use for these
            asked -= {"swap", "ratchet", "exact", "budget", *(["start"] if self.builder else [])}
        for name in sorted(asked) if given_trees else ():
            raise InputError(
                f"--{name.replace('_', '-')} is for a search, but -t only measures the trees "
                "given. Leave one out, or search from those trees with --start."
            )

    def load_starts(self) -> tuple[list[Tree], dict[str, Input]]:
        if self.start is None or self.builder:
            return [], {}
        if isinstance(self.start, str) and self.start.isalpha() and not os.path.exists(self.start):
            raise InputError(f"--start is '{self.start}'. Give stepwise, star or a file of trees.")
        trees, identity = load_trees(self.start)
        return trees, {"start": identity}

    def settings(self, characters: Characters, starts: int) -> plan.Settings:
        """The defaults filled in, or a refusal of what could not finish."""
        taxa, swap = len(characters.names), (self.swap or "tbr").lower()
        if self.exact:
            _check_exact(characters)
        if self.builder == "star" and taxa > MAX_STAR_TAXA:
            raise InputError(
                f"--start star takes at most {MAX_STAR_TAXA:,} taxa, and there are {taxa:,}. "
                "Use --start stepwise."
            )
        patience = plan.default_patience(characters) * (swap != "none")
        settings = plan.Settings(
            star=self.builder == "star",
            swap=swap,
            patience=patience if self.ratchet is None else int(self.ratchet),
            runs=int(self.runs or (1 if starts else plan.RUNS)),
            max_trees=int(self.max_trees or plan.MAX_TREES),
        )
        budget = int(self.budget or plan.default_budget(characters))
        return replace(settings, exact=True, budget=budget) if self.exact else settings


def _check_exact(characters: Characters) -> None:
    if len(characters.names) > MAX_EXACT_TAXA:
        raise InputError(
            f"--exact takes at most {MAX_EXACT_TAXA} taxa, and seldom finishes with over 20. "
            f"There are {len(characters.names):,}. Leave it out for a heuristic search."
        )
    for _, costs in characters.groups:
        if (shortcut := costs.shortcut()) is not None:
            first, via, last = (characters.states[state] for state in shortcut)
            raise InputError(
                f"--exact needs costs with no short cuts, but {first} to {last} is cheaper by way "
                f"of {via}. Lower that cost, or leave out --exact."
            )
