"""What aligned and unaligned input share: its identity, its taxa, and the note on reading it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from heterotree.api.inputs import Names, load_names
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.formats.symbols import check_kind
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

Data = TypeVar("Data", Alignment, Sequences)


class TaxaSource(Generic[Data]):
    """`whole` is the data as they were given, and `name` is what messages call them."""

    whole: Data

    def __init__(self, name: str, alphabet: Kind | None) -> None:
        check_kind(alphabet)
        self.name = name
        self.format: str | None = None
        self.options: Record = {"alphabet": alphabet}
        self._notes: tuple[str, ...] = ()

    def taxa(self, names: Names | None, option: str) -> list[str] | None:
        """The taxa that the value of `option` names, if it has one."""
        if names is None:
            return None
        return sorted(load_names(names, self.whole.names, option, self.name))

    def _identify(self, source: object, checksum: Callable[[], str]) -> None:
        """A file is known by its bytes. Anything else, even a pipe, is known by its data."""
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if path and path.is_file():
            self.input = Input.of_file(path)
        else:
            self.input = Input(checksum(), path if path and path.is_dir() else None)

    def _choose_taxa(self, keep_taxa: Names | None, drop_taxa: Names | None) -> None:
        self.options["keep_taxa"] = self.taxa(keep_taxa, "--keep-taxa")
        self.options["drop_taxa"] = self.taxa(drop_taxa, "--drop-taxa")

    def chosen_taxa(self) -> Data:
        """`whole` with only the taxa that the options keep, in their order."""
        names, options = self.whole.names, self.options
        wanted = set(options["keep_taxa"] or names) - set(options["drop_taxa"] or ())
        if not wanted:
            raise InputError("--keep-taxa and --drop-taxa leave no taxon. Keep more of them.")
        if len(wanted) == len(names):
            return self.whole
        return self.whole.take_taxa([row for row, name in enumerate(names) if name in wanted])

    def _report_reading(self, files: Sequence[Path], many: str, monitor: Monitor) -> Record:
        """`many` says how several `files` were read."""
        if files or self.format:
            monitor.note(f"Read {many if files else self.name}: {self.format} format.")
        for note in self._notes:
            monitor.warn(note)
        return {"files": [os.path.abspath(path) for path in files]} if files else {}
