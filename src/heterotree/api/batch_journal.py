"""The genes of a batch that are done. Each is added to a file at once, so a kill loses none."""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress

from heterotree.api.batch_genes import Gene
from heterotree.api.batch_result import JOURNAL_FILE
from heterotree.api.run import Run
from heterotree.data.names import list_names
from heterotree.errors import InputError
from heterotree.runs import growing
from heterotree.runs.folder import Record

_FORMAT = 2  # 1 had no checksum


class Journal:
    def __init__(self, run: Run, genes: list[Gene]) -> None:
        self.entries: dict[str, Record] = {}
        self._run, self._genes = run, {gene.name: gene for gene in genes}

    def look(self, force: bool) -> None:
        """Take up the folder's trees. Only `force` may drop those of genes that have changed."""
        run, stale = self._run, []
        for entry in self._read():
            gene = self._genes.get(entry["name"])
            if gene and gene.input.sha256 == entry["sha256"]:
                self.entries[gene.name] = entry | gene.input.record()
            else:
                stale.append(entry["name"])
        if stale and not force:
            raise InputError(
                f"{run.path} holds trees of genes that have since changed or gone: "
                f"{list_names(stale, 5)}. Choose another output folder with -o, or replace that "
                "run with --force."
            )
        if self.entries:
            run.monitor.note(f"Keeping the trees of {len(self.entries):,} genes from before.")

    def add(self, gene: Gene, found: Record) -> None:
        run, entry = self._run, {"name": gene.name, **gene.input.record(), **found}
        trace = entry.pop("traceback", "")
        self.entries[gene.name] = entry
        if run.folder:
            growing.append(run.folder, JOURNAL_FILE, growing.Mark(), _line(entry))
        if entry["error"]:
            run.monitor.log(f"{gene.name}: {entry['error']}\n{trace}")
        run.monitor.progress("Genes", len(self.entries), len(self._genes))

    def rewrite(self) -> None:
        known = (self.entries[name] for name in self._genes if name in self.entries)
        self._run.write(JOURNAL_FILE, map(_line, known))

    def _read(self) -> Iterator[Record]:
        """The entries with a tree. A damaged line, or one of a later format, is passed over."""
        if not (self._run.path and self._run.has(JOURNAL_FILE)):
            return
        for line in (self._run.path / JOURNAL_FILE).read_bytes().splitlines():
            with suppress(ValueError, TypeError, KeyError):
                entry = dict(json.loads(line))
                stamp = entry.pop("format_version"), entry.pop("crc32", None)
                if stamp[0] == 1 and self._leaves_out(entry["name"]):
                    continue
                if stamp in ((1, None), (_FORMAT, _checksum(entry))) and entry["error"] is None:
                    yield entry

    def _leaves_out(self, name: str) -> bool:
        """Whether the gene's file excludes sites or taxa, which trees of format 1 ignored."""
        gene = self._genes.get(name)
        return bool(gene and (len(gene.assumptions.excluded) or gene.assumptions.deleted))


def _line(entry: Record) -> str:
    return json.dumps({"format_version": _FORMAT, **entry, "crc32": _checksum(entry)}) + "\n"


def _checksum(entry: Record) -> int:
    return zlib.crc32(json.dumps(entry).encode())
