"""An alignment-free distance matrix as a user asks for it: options checked, and input read."""

import re
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from heterotree.api.inputs import Names
from heterotree.api.sequence_source import SequenceSource, UnalignedSource
from heterotree.data.alphabet import Kind
from heterotree.data.distances import DistanceMatrix
from heterotree.errors import InputError
from heterotree.methods.distance.free import default_method, free_cost, free_distances
from heterotree.methods.distance.free_settings import Settings, check_options, complete
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor

_PATIENCE_SECONDS = 120


class FreeOptions(TypedDict, total=False):
    k: int | None
    background: str | None
    vector: str | None
    strands: str | None
    pattern: str | Sequence[int] | None
    budget: int | None
    sketch: int | None
    spaces: int | None
    masks: int | None
    threshold: int | None


class FreeRequest:
    """With no `method`, one is chosen to suit the sequences. `threads` read the files.

    `prepare` comes first, then `plan` and `matrix`.
    """

    def __init__(
        self,
        sequences: UnalignedSource,
        method: str | None,
        *,
        alphabet: Kind | None = None,
        keep_taxa: Names | None = None,
        drop_taxa: Names | None = None,
        recode: str | None = None,
        threads: int | None = None,
        **options: Unpack[FreeOptions],
    ) -> None:
        given: dict[str, Any] = {**options, "pattern": _read_pattern(options.get("pattern"))}
        self._settings = Settings(**given)
        if method is not None:
            check_options(method, self._settings)
        self.source = SequenceSource(sequences, alphabet, keep_taxa, drop_taxa, recode, threads)
        self.method = method or default_method(self.source.whole, recode is not None)
        check_options(self.method, self._settings)
        self.name, self.all_names = self.source.name, self.source.whole.names
        self.inputs = {"sequences": self.source.input}
        self.options: Record = {
            "method": self.method,
            **self.source.options,
            **_as_record(self._settings),
        }

    def prepare(self, seed: int, monitor: Monitor) -> None:
        self._kept = kept = self.source.filtered(seed)
        self._settings = complete(kept, self.method, self._settings)
        self._record: Record = {"method": self.method, "data": self.source.report(kept, monitor)}
        self._record["settings"] = _as_record(self._settings)
        used = [f"{name} = {value}" for name, value in self._record["settings"].items()]
        monitor.note(f"Alignment-free distances: {', '.join([self.method, *used])}.")

    def plan(self, threads: int | None) -> Record:
        seconds, megabytes = free_cost(self._kept, self.method, self._settings)
        return self._record | {
            "steps": [f"Measure the distances by {self.method}"],
            "seconds": seconds / (threads or 1),
            "megabytes": megabytes + float(self._kept.lengths.sum()) / 1e6,
            "threads": threads or 1,
        }

    def matrix(
        self, seed: int, threads: int | None, monitor: Monitor
    ) -> tuple[DistanceMatrix, Record]:
        kept, method, settings = self._kept, self.method, self._settings
        seconds = free_cost(kept, method, settings)[0]
        if method in ("acs", "lempel-ziv") and seconds > _PATIENCE_SECONDS:
            monitor.note(
                f"{method} reads every taxon once for each other one, which will take about "
                f"{seconds / 60:,.0f} CPU minutes. --method mash reads each just once."
            )
        values = free_distances(kept, method, settings, seed=seed, threads=threads, monitor=monitor)
        return DistanceMatrix(kept.names, values), self._record


def _as_record(settings: Settings) -> Record:
    pattern = {"pattern": list(settings.pattern)} if settings.pattern else {}
    return settings.given() | pattern


def _read_pattern(pattern: str | Sequence[int] | None) -> tuple[int, int] | None:
    if pattern is None:
        return None
    text = pattern if isinstance(pattern, str) else ",".join(map(str, pattern))
    if found := re.fullmatch(r"[\s(<\[]*(\d{1,9})[\s,]+(\d{1,9})[\s)>\]]*", text):
        return int(found[1]), int(found[2])
    raise InputError(
        f"--pattern is '{text}', but must be L,W such as 4,16: any L literals in a row span at "
        "most W residues."
    )
