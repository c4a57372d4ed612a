"""--partitions: from a file, a folder or a word to the parts and their models."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from heterotree.api.genes import list_folder
from heterotree.api.inputs import FilePath
from heterotree.api.recoder import Recoder
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.names import list_names, listing
from heterotree.data.partitions import Part, among_kept, part_of_site
from heterotree.data.recoding import Scheme
from heterotree.errors import InputError
from heterotree.formats.files import naming, read_text
from heterotree.formats.partitions import (
    PartitionFile,
    format_ranges,
    format_sets,
    parse_models,
    parse_partitions,
    read_rate,
)
from heterotree.models.part_names import for_recoded, names_a_model, part_model
from heterotree.models.partitioned import PartitionedModel, make_partitioned
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

_CODONS = re.compile(r"codons?(?::([123]+(?:,[123]+)*))?", re.IGNORECASE)
_RECODE = re.compile(r"(?:\A|\+)\s*recode\s*\{([^{}]*)\}\s*", re.IGNORECASE)
_SCALER = re.compile(r"\+\s*B(?:U?\{([^{}]*)\})?\s*(?=\+|\Z)", re.IGNORECASE)  # RAxML-NG's


def inputs(given: FilePath | None) -> dict[str, Input]:
    if given is None or not os.path.exists(given):
        return {}
    if os.path.isdir(given):  # it must be the alignment too, whose checksum covers the parts
        return {"partitions": Input.of_text("the alignment's files")}
    if not os.path.isfile(given):
        raise InputError(f"--partitions {given} is not a regular file. Save the parts in one.")
    return {"partitions": Input.of_file(Path(given))}


def named_models(given: FilePath | None) -> list[str]:
    """The model strings in a partition file. Its faults are left to `load_parts` to report."""
    models = []
    if given is not None and os.path.isfile(given):
        with suppress(InputError):
            for text in parse_models(read_text(given), names_a_model):
                with suppress(InputError):  # such as a word for another kind of data
                    plain = _RECODE.sub("", text).lstrip("+")
                    models.append(part_model(plain, "auto", "protein", inherit=False)[0])
    return models


def options(given: FilePath | None) -> Record:
    return {} if given is None or os.path.exists(given) else {"partitions": str(given).lower()}


def load_parts(
    given: FilePath, model: str, kept: Alignment, source: Source, monitor: Monitor
) -> list[Part]:
    """Parts that hold each site of `kept` once. Those for which the file names none get `model`."""
    file = _read(given, source)
    for note in file.notes:
        monitor.warn(f"{given}: {note}")
    parts = among_kept(file.parts, source.kept_sites, source.whole.num_sites)
    if empty := [part.name for part in parts if not len(part.sites)]:
        tell = monitor.note if source.options["keep_sites"] else monitor.warn
        tell(f"Parts left out, as they have no sites: {list_names(empty, 5)}.")
    parts = [part for part in parts if len(part.sites)]
    if len(rest := np.flatnonzero(part_of_site(parts, kept.num_sites) < 0)):
        name = "unassigned"
        while name in (part.name.lower() for part in parts):
            name += "_"
        ranges = listing(format_ranges(source.kept_sites[rest]), 3)
        fault = f"{given} puts {len(rest):,} sites in no part ({ranges})"
        if any(part.rate is not None for part in parts):
            raise InputError(
                f"{fault}, and fixes the rates of the others. Leave those sites out with "
                "--keep-sites, or give them a part with a rate."
            )
        parts.append(Part(name, rest))
        monitor.warn(
            f"{fault}, so they form one of their own, '{name}'. "
            "To leave them out, use --keep-sites."
        )
    settled, used = [], model.strip().lower() == "auto"
    for part in parts:
        with naming(f"{given}, part '{part.name}'"):
            part, uses_model = _settle(part, model, file.format == "RAxML", kept, source)
        settled.append(part)
        used |= uses_model
    if not used:
        monitor.warn(
            f"{given} names a model for every part, which overrides -m {model}. The first part "
            f"has {settled[0].text}. To have -m apply, take the models out of the file."
        )
    if (free := [part.name for part in settled if part.rate is None]) and len(free) < len(parts):
        raise InputError(
            f"{given} gives a rate in braces for some parts, but none for {list_names(free, 5)}. "
            "Give one for every part, or for none."
        )
    return settled


def _read(given: FilePath, source: Source) -> PartitionFile:
    if os.path.isdir(given):
        files = [] if source.genes is None else source.genes.files
        if [p.resolve() for p in list_folder(Path(given))[0]] != [p.resolve() for p in files]:
            raise InputError(
                f"--partitions {given} makes a part of each alignment in that folder. "
                f"Give the same folder as the alignment, in place of {source.name}."
            )
        assert source.genes is not None
        return PartitionFile(source.genes.parts, "folder")
    if not os.path.exists(given) and (codons := _CODONS.fullmatch(str(given))):
        return PartitionFile(_codon_parts((codons[1] or "1,2,3").split(","), source), "codons")
    with naming(given):
        return parse_partitions(read_text(given), source.whole.num_sites, names_a_model)


def _codon_parts(groups: list[str], source: Source) -> list[Part]:
    sites = np.arange(source.whole.num_sites)
    if sorted("".join(groups)) != ["1", "2", "3"]:
        raise InputError("--partitions codons:... must name each position once, as in codons:12,3.")
    if source.whole.alphabet.kind == "protein":
        raise InputError("--partitions asks for codon positions, but the data are protein.")
    if len(sites) % 3:
        raise InputError(
            f"--partitions asks for codon positions, but {len(sites):,} sites are not whole "
            "codons. Give the frame in a partition file, with ranges such as 1-300\\3."
        )
    source.check_frames("--partitions")
    return [Part(f"codon{g}", sites[np.isin(sites % 3 + 1, list(map(int, g)))]) for g in groups]


def _settle(
    part: Part, default: str, inherit: bool, kept: Alignment, source: Source
) -> tuple[Part, bool]:
    """The part with its model in our grammar, its recoding and its rate; and whether -m counted."""
    text, scheme, rate = part.text or "", None, part.rate
    if asked := _RECODE.search(text):
        text, scheme = _RECODE.sub("", text, 1).lstrip("+"), _scheme(asked[1], part, kept, source)
        inherit = False
    elif (whole := source.scheme) and whole.positions:
        positions = np.unique(source.kept_sites[part.sites] % 3 + 1)
        if all(str(position) in whole.positions for position in positions):
            scheme = Scheme(whole.name.partition(":")[0], whole.bins)
    if scaler := _SCALER.search(text):
        text, rate = _SCALER.sub("", text), read_rate(scaler[1]) if scaler[1] else rate
    uses_default = True
    if text:
        text, uses_default = part_model(text, default, source.whole.alphabet.kind, inherit=inherit)
    text = text or default
    if scheme is not None and (uses_default or not asked):
        text = for_recoded(text, any_values=False)
    elif source.scheme and not source.scheme.positions and text != default:
        text = for_recoded(text, any_values=True)
    return replace(part, text=text, recoding=scheme, rate=rate), uses_default


def _scheme(name: str, part: Part, kept: Alignment, source: Source) -> Scheme:
    recoder = Recoder(name, kept.alphabet)
    if recoder.positions:
        raise InputError(f"recode{{{name}}} names codon positions. Make a part of them instead.")
    scheme = recoder.choose(part.take(kept), source.seed)
    if recoder.needs_data or scheme.name.startswith("random"):  # so that it can be read back
        return Scheme(",".join(scheme.bins), scheme.bins)
    return scheme


def spell(text: str, recoding: str | None) -> str:
    """A part's model as a partition file has it."""
    return text if recoding is None else f"{text}+recode{{{recoding}}}"


def format_parts(parts: Sequence[Part], source: Source) -> str:
    """A partition file for the alignment as it was given."""
    ranges = {p.name: " ".join(format_ranges(source.kept_sites[p.sites])) for p in parts}
    schemes = (part.recoding.name if part.recoding else None for part in parts)
    models = [(spell(p.text or "auto", s), p.rate) for p, s in zip(parts, schemes, strict=True)]
    return format_sets(ranges, models)


def format_fitted(record: Record) -> str:
    """The partition file of a fit, with every value fixed."""
    parts = record["partitions"]
    models = [(spell(part["fixed_model"], part["recoding"]), part["rate"]) for part in parts]
    return format_sets({part["name"]: part["ranges"] for part in parts}, models)


def recorded_model(record: Record, kept: Alignment, source: Source) -> PartitionedModel:
    """The model of a partitioned fit, with every value fixed."""
    parts = parse_partitions(format_fitted(record), source.whole.num_sites, names_a_model).parts
    parts = among_kept(parts, source.kept_sites, source.whole.num_sites)
    return make_partitioned([_settle(p, "auto", False, kept, source)[0] for p in parts], kept)
