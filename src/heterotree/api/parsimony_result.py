"""What `parsimony` reports of its trees: the record, the files and the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from heterotree.api import ancestors
from heterotree.api.outcome import place_root, recorded_tree
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.api.support import Support, findings
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats, Ints
from heterotree.data.splits import split_taxa
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import root_on_outgroup, unroot
from heterotree.formats.alignments import format_alignment, read_alignment
from heterotree.formats.newick import format_newick
from heterotree.formats.tables import format_table, join_taxa
from heterotree.formats.trees import parse_trees, read_trees
from heterotree.methods.parsimony.characters import Characters
from heterotree.methods.parsimony.reconstruction import Reconstruction, reconstruct
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.consensus import Method, consensus_tree, count_splits
from heterotree.statistics.node_splits import node_splits

TREES_FILE = "trees.nwk"
SITES_FILE = "site_steps.tsv"
BRANCHES_FILE = "branch_steps.tsv"
LENGTHS_FILE = "tree_lengths.tsv"
CHANGES_FILE = "changes.tsv"
ANCESTRAL_FILES = [ancestors.SEQUENCES_FILE, ancestors.TABLE_FILE, CHANGES_FILE]
CONSENSUS_FILES: dict[Method, str] = {
    "strict": "consensus_strict.nwk",
    "majority": "consensus_majority.nwk",
}
_TREES_SHOWN = 10


@dataclass(frozen=True, eq=False)
class ParsimonyResult(Result):
    """The shortest trees found, or the lengths of those given.

    `tree` is the first of the shortest, and its branch lengths and `site_steps` are in steps.
    `ancestors` has each named inner node's sequence; it and `support` are None unless asked for.
    """

    trees: Sequence[Tree] = field(repr=False)
    site_steps: Floats = field(repr=False)
    ancestors: dict[str, str] | None = field(repr=False)
    support: Support | None = field(repr=False)

    @cached_property
    def tree(self) -> Tree:
        return recorded_tree(self.record)

    @property
    def newick(self) -> str:
        return str(self.record["tree"])

    @property
    def length(self) -> float:
        """The steps of `tree`: an int, unless some costs are not whole."""
        length: float = self.record["length"]
        return length

    @property
    def lengths(self) -> list[float]:
        """The steps of each of the `trees`."""
        return [row["length"] for row in self.record.get("trees", [self.record] * len(self.trees))]

    @property
    def consistency_index(self) -> float | None:
        """None if no site has a step."""
        index: float | None = self.record["consistency_index"]
        return index

    @property
    def retention_index(self) -> float | None:
        """None if no site is informative."""
        index: float | None = self.record["retention_index"]
        return index

    def consensus(self, rule: Method = "strict") -> Tree:
        """The strict, majority or extended majority consensus of the `trees`."""
        if rule in self.record.get("consensus", {}):
            return parse_trees(self.record["consensus"][rule])[0]
        return consensus_tree(count_splits(self.trees), rule)

    def findings(self) -> list[str]:
        record = self.record
        ci, ri, informative = (
            "undefined" if record[key] is None else f"{record[key]:.4f}"
            for key in ("consistency_index", "retention_index", "informative_consistency_index")
        )
        return [
            f"Length           {self.length:,} steps",
            *(_search_findings(record) if "search" in record else _given_findings(record)),
            f"Costs            {record['costs']}",
            f"Consistency      {ci} ({informative} on {record['informative_sites']:,} "
            "informative sites)",
            f"Retention        {ri}",
            *findings(record),
            f"Seed             {self.seed}",
        ]


def _search_findings(record: Record) -> list[str]:
    search = record["search"]
    hits = search["run_lengths"].count(record["length"])
    how = f"heuristic; reached by {hits} of {len(search['run_lengths'])} runs"
    if not hits:
        how = "heuristic; reached only in the last rearrangements"
    more = "; there may be more" if search["more_trees"] else ""
    return [
        f"Search           {'exact; no tree is shorter' if search['exact'] else how}",
        f"Shortest trees   {search['trees']:,}{more}",
    ]


def _given_findings(record: Record) -> list[str]:
    rows = record["trees"]
    lines = [
        f"  Tree {row['number']}: {row['length']:,}" + " (best)" * (row["number"] == record["best"])
        for row in rows[:_TREES_SHOWN]
    ]
    if len(rows) > _TREES_SHOWN:
        lines.append(f"  ... {len(rows):,} in all; the best is tree {record['best']}")
    return lines if len(rows) > 1 else []


def finished_parts(run: Run) -> tuple[list[Tree], Floats, dict[str, str] | None]:
    """The `trees`, `site_steps` and `ancestors` of a finished run, from its folder."""
    assert run.path is not None
    assert run.finished is not None
    steps = np.loadtxt(run.path / SITES_FILE, skiprows=1, usecols=1, ndmin=1)
    sequences = None
    if ancestors.SEQUENCES_FILE in run.finished["files"]:
        sequences = read_alignment(run.path / ancestors.SEQUENCES_FILE).alignment.sequences()
    return read_trees(run.path / TREES_FILE), steps, sequences


def indices(characters: Characters, lengths: Ints) -> Record:
    """A tree's length and indices (Kluge and Farris 1969; Farris 1989), from its patterns'."""
    weights, rows = characters.weights, np.array([lengths, characters.least, characters.most])
    steps, least, most = (rows @ weights).tolist()
    its_steps, its_least, _ = (rows @ (weights * characters.informative)).tolist()
    ci, ri = _ratio(least, steps), _ratio(most - steps, most - least)
    return {
        "length": characters.as_steps(steps),
        "consistency_index": ci,
        "retention_index": ri,
        "rescaled_consistency_index": None if ci is None or ri is None else ci * ri,
        "informative_consistency_index": _ratio(its_least, its_steps),
    }


def limits(characters: Characters) -> Record:
    """The keys that are the same for every tree."""
    return {
        "least_length": characters.as_steps(int(characters.least @ characters.weights)),
        "star_length": characters.as_steps(int(characters.most @ characters.weights)),
        "informative_sites": int(characters.informative[characters.of_site].sum()),
    }


def _ratio(above: int, below: int) -> float | None:
    return above / below if below else None


def write_lengths(run: Run, rows: Sequence[Record]) -> None:
    cells = ([row["number"], str(row["length"]), *list(row.values())[2:]] for row in rows)
    run.write(LENGTHS_FILE, format_table(["tree", *list(rows[0])[1:]], cells))


def write_consensus(run: Run, trees: Sequence[Tree], outgroup: list[str] | None) -> Record:
    sample, found = count_splits(trees), {}
    for rule, name in CONSENSUS_FILES.items():
        tree = consensus_tree(sample, rule)
        if rule == "strict":
            tree = replace(tree, labels=("",) * tree.num_nodes)
        monitor = run.monitor if len(trees) > 1 else Monitor()
        found[rule] = format_newick(place_root(tree, outgroup, f"the {rule} consensus", monitor))
        run.write(name, found[rule] + "\n")
    return {"consensus": found}


def write_sites(run: Run, characters: Characters, lengths: Ints) -> None:
    def lines() -> Iterator[str]:
        # Far fewer kinds of row than sites.
        columns = np.column_stack([lengths, characters.least, characters.most])
        kinds, kind = np.unique(columns, axis=0, return_inverse=True)
        rows = (
            [*(str(characters.as_steps(n)) for n in (s, m, g)), _ratio(m, s), _ratio(g - s, g - m)]
            for s, m, g in kinds.tolist()
        )
        header, *texts = format_table(["steps", "least", "most", "consistency", "retention"], rows)
        yield f"site\t{header}"
        of_site = kind.ravel()[characters.of_site].tolist()
        yield "".join(f"{site}\t{texts[k]}" for site, k in enumerate(of_site, 1))

    run.write(SITES_FILE, lines())


class Changes:
    """The changes on one unrooted tree. Their direction is from the outgroup, if there is one."""

    def __init__(
        self,
        characters: Characters,
        tree: Tree,
        outgroup: list[str] | None,
        early: bool,
        ancestral: bool,
    ) -> None:
        tree = unroot(root_on_outgroup(tree, outgroup[:1])) if outgroup else tree
        self._characters = characters
        self._found: Reconstruction = reconstruct(characters, tree, early, ancestral)
        tree = replace(tree, lengths=np.append(self._found.steps[:-1] / characters.scale, np.nan))
        self.tree = ancestors.name_ancestors(tree) if ancestral else tree
        self._names = [*tree.names, *(self.tree.labels[tree.num_tips :])]

    def write_branches(self, run: Run) -> None:
        found, names = self._found, self._characters.names

        def rows() -> Iterator[list[Any]]:
            for node, split in enumerate(node_splits(self.tree)[:-1]):
                costs = found.steps[node], found.least[node], found.most[node]
                steps = (str(self._characters.as_steps(cost)) for cost in costs)
                yield [join_taxa(split_taxa(split, names)), *steps]

        run.write(BRANCHES_FILE, format_table(["taxa", "steps", "least", "most"], rows()))

    def write_ancestors(self, run: Run, alphabet: Alphabet) -> dict[str, str]:
        """Returns the sequences. `alphabet` is the alignment's, in which a gap is no state."""
        characters, tips = self._characters, self.tree.num_tips
        codes = np.array([alphabet.symbols.index(state) for state in characters.states], np.uint8)
        rows = codes[self._found.states[tips:]][:, characters.of_site]
        sequences = Alignment(tuple(self._names[tips:]), rows, alphabet)
        if run.path:
            run.write(ancestors.SEQUENCES_FILE, format_alignment(sequences, "fasta"))
        header = format_table(["node", "site", "state", "possible"], [])
        run.write(ancestors.TABLE_FILE, chain(header, self._state_lines()))
        run.write(
            CHANGES_FILE, format_table(["parent", "node", "site", "from", "to"], self._changes())
        )
        return sequences.sequences()

    def _state_lines(self) -> Iterator[str]:
        found, states, of_site = self._found, self._characters.states, self._characters.of_site
        assert found.possible is not None
        for node in range(self.tree.num_tips, self.tree.num_nodes):
            keys = found.possible[node] * np.int64(len(states)) + found.states[node]
            kinds, kind = np.unique(keys, return_inverse=True)
            texts = [
                states[state] + "\t" + "".join(s for bit, s in enumerate(states) if mask >> bit & 1)
                for mask, state in (divmod(key, len(states)) for key in kinds.tolist())
            ]
            name, sites = self._names[node], enumerate(kind[of_site].tolist(), 1)
            yield "".join(f"{name}\t{site}\t{texts[k]}\n" for site, k in sites)

    def _changes(self) -> Iterator[list[Any]]:
        states, of_site = self._characters.states, self._characters.of_site
        for node, parent in enumerate(self.tree.parent[:-1].tolist()):
            old, new = self._found.states[[parent, node]][:, of_site]
            ends = self._names[parent], self._names[node]
            for site in np.flatnonzero(old != new).tolist():
                yield [*ends, site + 1, states[old[site]], states[new[site]]]
