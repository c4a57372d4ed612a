"""What a report is about: a record, and whatever else is at hand."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree
from heterotree.formats.trees import parse_trees
from heterotree.report.drawing import Drawing
from heterotree.report.paint import Scale, composition_scale, measure
from heterotree.runs.folder import Record

_ALPHABETS = {"dna": "DNA", "protein": "Protein"}


class Subject:
    """`trees` are those of the input that the record does not hold; `tree draw` gives `drawing`."""

    def __init__(
        self,
        record: Record,
        folder: Path | None,
        alignment: Alignment | None = None,
        trees: Sequence[Tree] = (),
        drawing: Drawing | None = None,
    ) -> None:
        self.record, self.folder, self.alignment, self.trees = record, folder, alignment, trees
        self.drawing = drawing
        self.options: Record = record["options"]
        self.data: Record = record.get("data") or record.get("sequences") or {}
        self.column = "word" if self.data.get("k") else "site"
        self.tree = lru_cache(None)(_parse)

    def own_tree(self, entry: Record | None = None) -> Tree:
        """The tree of the record, or of an entry in it."""
        entry = entry or self.record
        return self.tree(entry["tree"], entry.get("rooted"))

    def file(self, name: str) -> Path | None:
        path = self.folder and self.folder / name
        return path if path and name in self.record["files"] and path.is_file() else None

    def columns(self, name: str, most: int | None = None) -> dict[str, Sequence[str]]:
        """The columns of one of the run's tables, from at most `most` evenly spread rows."""
        if (path := self.file(name)) is None:
            return {}
        with path.open("rb") as lines:  # Only the lines that are kept get decoded.
            header, step = next(lines), 1
            if most:
                length = max(len(next(lines, b"")), len(header) // 2)
                step = max(path.stat().st_size // length // most, 1)
                lines.seek(0)
                next(lines)
            # A cell that lists taxa can be longer than the csv module allows by default.
            kept = map(bytes.decode, [header, *islice(lines, 0, None, step)])
            usual = csv.field_size_limit(2**31 - 1)
            try:
                rows = list(csv.reader(kept, delimiter="\t"))
            finally:  # The limit is the whole process's.
                csv.field_size_limit(usual)
            return {column[0]: column[1:] for column in zip(*rows, strict=True)}

    @cached_property
    def composition(self) -> tuple[Scale, dict[str, float]] | None:
        """One number for each taxon that sums up its composition, and its colours."""
        taxa = (self.record.get("check") or self.record).get("taxa")
        if isinstance(taxa, list) and "frequencies" in taxa[0]:
            names, states = [taxon["name"] for taxon in taxa], "".join(taxa[0]["frequencies"])
            counts = np.array([list(taxon["frequencies"].values()) for taxon in taxa])
        elif self.alignment is not None:
            alphabet = self.alignment.alphabet
            if alphabet.kind == "states" and not alphabet.recoded:
                return None  # A morphological state means something else at every site.
            names, states = list(self.alignment.names), alphabet.states
            counts = self.alignment.state_counts_by_taxon()
        else:
            return None
        title, values = measure(counts, states)
        known = {name: v for name, v in sorted(zip(names, values, strict=True)) if not np.isnan(v)}
        return (composition_scale(title, values), known) if known else None

    def facts(self) -> list[tuple[str, str]]:
        data = self.data
        titles = {"taxa": "Taxa", "sites": f"{self.column.title()}s"}
        found = [(title, f"{data[key]:,}") for key, title in titles.items() if key in data]
        if "recoding" in data:
            return [*found, ("Recoding", data["recoding"]["scheme"])]
        if "alphabet" in data:
            states = f"{len(data.get('states', ''))} states"
            found.append(("Data", _ALPHABETS.get(data["alphabet"], states)))
        return found


def _parse(newick: str, rooted: bool | None = None) -> Tree:
    tree = parse_trees(newick)[0]
    return tree if rooted is None else replace(tree, rooted=rooted)
