"""Checking a request for an audit."""

import os
import re
from pathlib import Path

from heterotree.api import likelihood
from heterotree.api.inputs import FilePath
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.names import list_names
from heterotree.data.splits import MAX_TAXA
from heterotree.errors import InputError
from heterotree.formats.clades import Clades, read_clades
from heterotree.models.families import AUTOMATIC, is_automatic
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

Groups = dict[str, frozenset[str]]


def check_data(kept: Alignment, source: Source) -> None:
    if kept.alphabet.kind not in ("dna", "protein"):
        raise InputError(
            f"audit needs DNA or protein, which it recodes itself, but {source.name} holds "
            f"{kept.alphabet.describe()}. Give the original sequences, or use infer and check."
        )
    informed = int((kept.codes.min(axis=1) < kept.alphabet.size).sum())
    if informed < 4:
        raise InputError(
            f"A clade needs at least 4 taxa that have data, but {source.name} gives {informed}. "
            "Add sequences, or filter fewer out."
        )
    if kept.num_taxa > MAX_TAXA:
        raise InputError(
            f"{source.name} has {kept.num_taxa:,} taxa, and audit takes at most {MAX_TAXA:,}. "
            "Choose some with --keep-taxa."
        )


def check_model(text: str, kept: Alignment, source: Source) -> str:
    """The baseline, as `auto`, as `auto+ASC` or in its usual spelling."""
    name, ending, rest = text.strip().upper().partition("+ASC")
    if name in AUTOMATIC and not rest:
        if ending:
            likelihood.prepare_model(text, kept, source)  # refuses invariant sites
        return "auto" + ending
    model = None if is_automatic(text) else likelihood.prepare_model(text, kept, source)
    if model is None or model.lineages or model.is_mixture:
        raise InputError(
            f"-m names the homogeneous model that audit compares the others with, so it cannot be "
            f"{text}. Leave it out, or give a plain model such as GTR+G4 or LG+G4."
        )
    return model.name


def check_mixture(text: str | None, source: Source) -> str | None:
    if text is None:
        return None
    if source.whole.alphabet.kind != "protein":
        raise InputError(f"--mixture is for proteins, which {source.name} is not. Leave it out.")
    if not re.fullmatch("C[1-6]0", name := text.strip().removeprefix("+").upper()):
        raise InputError(f"--mixture is '{text}', but must be C10, C20, C30, C40, C50 or C60.")
    return name


def load_clades(path: FilePath | None, source: Source) -> Clades:
    return Clades({}, {}) if path is None else read_clades(path, source.whole.names)


def identify(path: FilePath, clades: Clades) -> Input:
    if os.path.isfile(path):
        return Input.of_file(Path(path))
    # A pipe cannot be read a second time.
    every = clades.groups | clades.hypotheses
    return Input.of_text(repr([(name, sorted(taxa)) for name, taxa in every.items()]))


def narrow_clades(
    asked: Clades, path: FilePath | None, kept: Alignment, monitor: Monitor
) -> tuple[Groups, Groups]:
    """The groups among the taxa that are `kept`, and all that can be judged: hypotheses first."""
    if asked.absent:
        monitor.warn(f"{path} lists taxa that the alignment lacks: {list_names(asked.absent, 5)}.")
    names = frozenset(kept.names)
    groups = {name: taxa & names for name, taxa in asked.groups.items() if taxa & names}
    hypotheses = {name: taxa & names for name, taxa in asked.hypotheses.items()}
    for name, taxa in hypotheses.items():
        if not 1 < len(taxa) < len(names) - 1:
            raise InputError(
                f"{path}: the hypothesis '{name}' holds {len(taxa)} of the {len(names)} taxa, and "
                "so is true of every unrooted tree. It needs two taxa inside and two outside."
            )
    testable = {name: taxa for name, taxa in groups.items() if 1 < len(taxa) < len(names) - 1}
    return groups, hypotheses | testable
