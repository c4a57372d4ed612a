"""Distances between aligned sequences, as a user asks for them."""

import math
from typing import TYPE_CHECKING

import numpy as np

from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Alphabet
from heterotree.data.distances import DistanceMatrix
from heterotree.data.names import listing
from heterotree.data.translation import genetic_code, translate_alignment
from heterotree.errors import InputError
from heterotree.methods.distance.aligned import CODON_METHODS, METHODS, Measure
from heterotree.methods.distance.analysis import matrix_seconds, matrix_threads
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor

if TYPE_CHECKING:
    from heterotree.api.distance_model import DistanceModel

_LEAST_SHAPE = 0.01


def default_method(alphabet: Alphabet) -> str:
    return {"dna": "tn93", "protein": "ml"}.get(
        alphabet.kind, "f81" if alphabet.recoded else "jc69"
    )


class AlignedRequest:
    """With no `method`, the model, the genetic code or the alphabet decides.

    `prepare` comes first, then `plan` and `matrix`, which sets `measure`.
    """

    def __init__(
        self,
        source: Source,
        method: str | None,
        model: str | None,
        gamma: float | None,
        code: int | str | None,
    ) -> None:
        method = "ml" if method is None and model is not None else method
        if model is not None and method != "ml":
            raise InputError(f"-m is for --method ml, not {method}. Leave one of them out.")
        if code is not None and method not in CODON_METHODS:
            raise InputError("--code is for --method dn and ds. Choose one, or leave it out.")
        if gamma is not None and not _LEAST_SHAPE <= gamma < math.inf:
            raise InputError(
                f"--gamma is {gamma:g}, but must be a shape from {_LEAST_SHAPE} up, such as 0.5."
            )
        if gamma is not None and method is not None and not METHODS[method].takes_gamma:
            others = [name for name, each in METHODS.items() if each.takes_gamma]
            raise InputError(
                f"--method {method} has no gamma correction. Leave out --gamma, or choose from "
                f"{', '.join(others)}."
            )
        self._source, self._method, self._text, self._gamma = source, method, model, gamma
        self._code = None if code is None else genetic_code(code).number
        self._model: DistanceModel | None = None
        self.name, self.all_names = source.name, source.whole.names
        self.inputs = {"alignment": source.input}
        if model is not None:
            from heterotree.api.model_files import model_inputs

            self.inputs |= model_inputs(model)
        self.options: Record = {"method": method, "model": model, "gamma": gamma}
        self.options |= {"code": self._code, **source.options}

    def prepare(self, seed: int, monitor: Monitor) -> None:
        """Filter the alignment, and refuse what cannot be done with it."""
        self.kept = kept = self._source.filtered(seed)
        self.method = method = self._method or default_method(kept.alphabet)
        self._record: Record = {"data": self._source.report(kept, monitor, method == "ml")}
        if METHODS[method].kind not in (None, kept.alphabet.kind):
            fitting = [n for n, each in METHODS.items() if each.kind in (None, kept.alphabet.kind)]
            raise InputError(
                f"--method {method} is not for these data, which are {kept.alphabet.describe()}. "
                f"Choose from {', '.join(fitting)}."
            )
        if method in CODON_METHODS:
            self._check_codons(kept, monitor)
        if method == "ml":
            from heterotree.api.distance_model import DistanceModel

            self._model = DistanceModel(self._text, self._gamma, kept, self._source)
        self._record |= {"method": method, "gamma": self._gamma}
        monitor.note(f"Distances by {method}: {METHODS[method].title}.")

    def plan(self, threads: int | None) -> Record:
        kept, method = self.kept, self.method
        fit = self._model.plan(threads) if self._model else None
        cost = fit or {"steps": [], "seconds": 0.0, "megabytes": 0.0}
        threads = matrix_threads(kept, method, threads)
        return self._record | {
            "steps": [*cost["steps"], f"Measure the distances by {method}"],
            "seconds": cost["seconds"] + matrix_seconds(kept, method) / threads,
            "megabytes": cost["megabytes"] + 5 * kept.codes.size / 1e6,
            "threads": threads,
        }

    def matrix(
        self, seed: int, threads: int | None, monitor: Monitor
    ) -> tuple[DistanceMatrix, Record]:
        kept, method = self.kept, self.method
        model, fitted = self._model.fit(seed, threads, monitor) if self._model else (None, {})
        self.measure = Measure(kept, method, gamma=self._gamma, model=model, code=self._code or 1)
        values = self.measure.matrix(matrix_threads(kept, method, threads), monitor)
        return DistanceMatrix(kept.names, values), self._record | fitted

    def _check_codons(self, kept: Alignment, monitor: Monitor) -> None:
        source, option = self._source, f"--method {self.method}"
        source.check_frames(option)
        whole, left = divmod(kept.num_sites, 3)
        sites = source.kept_sites[: 3 * whole].reshape(-1, 3)
        if not whole or (np.diff(sites) != 1).any():
            raise InputError(
                f"{option} needs whole codons, and the sites that are kept do not make them. "
                "Give --keep-sites ranges that start at a codon and end at one."
            )
        if left:
            monitor.warn(f"The last codon has only {left} of its 3 sites, and was left out.")
        code = genetic_code(self._code or 1)
        if stops := translate_alignment(kept, code).inner_stops:
            taxa = listing([f"{name} ({count:,})" for name, count in stops.items()])
            monitor.warn(
                f"Stop codons inside {taxa} were left out. Check the genetic code (--code), and "
                "that the first site starts a codon."
            )
        self._record["code"] = {"number": code.number, "name": code.name}
