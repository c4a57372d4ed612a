"""One gene of a batch, as any worker runs it."""

import json
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from heterotree.api.batch_genes import Gene
from heterotree.api.infer import infer
from heterotree.api.scheduling import copies_of
from heterotree.data.alignment import Alignment
from heterotree.data.taxon_match import match_names
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import prune, unroot
from heterotree.errors import InputError, MemoryLimitError
from heterotree.formats.alignments import AlignmentFile
from heterotree.runs.folder import Record
from heterotree.runs.interrupts import interrupts_kept
from heterotree.runs.reporter import muted

OUT_OF_MEMORY = "Out of memory. The same command tries again, and fewer --threads need less."
# The same for every gene, or of use only to one who studies a single gene.
_LEFT_OUT = {"format_version", "version", "command", "seed", "inputs", "options", "files"}
_LEFT_OUT |= {"data", "selection", "search", "node_compositions"}


@dataclass(frozen=True, eq=False)
class Recipe:
    """`options` of `infer` that suit any gene, and the taxa and trees to be cut down to each.

    `files` has the content of those that the model names, if they have to travel.
    """

    options: Mapping[str, Any]
    taxa: Mapping[str, list[str] | None]
    starts: Sequence[Tree] = ()
    constraints: Sequence[Tree] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)

    def with_threads(self, threads: int | None) -> "Recipe":
        return replace(self, options={**self.options, "threads": threads})

    def run(self, gene: Gene) -> Record:
        """What was found. What goes wrong with the gene is in its `error`."""
        try:
            record = self.infer(gene)
        except MemoryLimitError as error:
            return failure(gene, f"{OUT_OF_MEMORY} {error}")
        except InputError as error:
            return failure(gene, str(error))
        except MemoryError:
            return failure(gene, OUT_OF_MEMORY)
        except OSError:
            raise  # A full disk, say, is no fault of this gene.
        except Exception as error:
            message = f"A bug in heterotree ({error!r}). Please report it, with log.txt."
            return failure(gene, message) | {"traceback": traceback.format_exc()}
        sizes = {key: record["data"][key] for key in ("taxa", "sites", "alphabet")}
        found = {key: value for key, value in record.items() if key not in _LEFT_OUT}
        return {"error": None, **sizes, **found}

    def infer(self, gene: Gene, *, dry_run: bool = False) -> Record:
        if gene.alignment is None:
            raise InputError(gene.error)
        options, notes = {**self.options, "dry_run": dry_run}, list(gene.notes)
        options |= self._cut_down(gene.alignment, gene.assumptions.deleted, notes)
        file: Any = AlignmentFile(gene.alignment, "", (), gene.assumptions)
        with interrupts_kept(), muted(), copies_of(self.files) as copies:
            for path, copy in copies.items():
                options["model"] = options["model"].replace(path, copy, 1)
            text = infer(gene.alignment if options["align"] else file, **options).to_json()
        for path, copy in copies.items():
            text = text.replace(json.dumps(copy)[1:-1], json.dumps(path)[1:-1])
        record: Record = json.loads(text)
        return record | {"warnings": notes + record["warnings"]}

    def _cut_down(
        self, gene: Alignment, deleted: Sequence[str], notes: list[str]
    ) -> dict[str, Any]:
        names = gene.names
        keep, drop, outgroup = (self.taxa[key] for key in ("keep_taxa", "drop_taxa", "outgroup"))
        left = (
            set(names).intersection(keep or names).difference(drop or (), () if keep else deleted)
        )
        if len(left) < 3:
            after = " after --keep-taxa and --drop-taxa" * (len(left) < len(names))
            raise InputError(f"A tree needs at least 3 taxa, but the gene has {len(left)}{after}.")
        with_data = left.intersection(compress(names, gene.codes.min(axis=1) < gene.alphabet.size))
        if len(with_data) < 3:
            raise InputError(
                f"A tree needs at least 3 taxa with data, but {len(left) - len(with_data)} of the "
                f"gene's {len(left)} have only gaps and ambiguity codes."
            )
        group = sorted(left.intersection(outgroup or ()))
        if outgroup and not group:
            notes.append("The gene has no taxon of the outgroup, so that does not root its tree.")
        held = [_among(tree, left) for tree in self.constraints]
        held = [tree for tree in held if unroot(tree).num_nodes > tree.num_tips + 1]
        return {
            "keep_taxa": sorted(left) if keep else None,
            "drop_taxa": None if keep else sorted(set(names).intersection(drop or ())) or None,
            "outgroup": group or None,
            "tree": [_among(tree, left) for tree in self.starts] or None,
            "constraint": [tree for tree in held if left.issuperset(tree.names)] or None,
        }


def failure(gene: Gene, error: str) -> Record:
    return {"error": error, "warnings": list(gene.notes)}


def _among(tree: Tree, taxa: set[str]) -> Tree:
    """The tree on those of its tips that are `taxa`, unless that leaves too few for a tree."""
    kept = list(match_names(tree.names, sorted(taxa)))
    return prune(tree, kept) if 3 <= len(kept) < tree.num_tips else tree
