"""From what users type, a run's folder or any file of a chain, to each chain's trace and trees."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from heterotree.api.inputs import FilePath
from heterotree.data.names import listing
from heterotree.errors import InputError
from heterotree.formats.chains import is_trace, is_treelist
from heterotree.formats.files import naming, read_text
from heterotree.runs.folder import Folder

_PACKINGS = ("", ".gz", ".bz2", ".xz")
_CHAIN_FILE = re.compile(r"(.+)\.(trace|treelist)(?:\.gz|\.bz2|\.xz)?", re.DOTALL)
# What else PhyloBayes keeps under a chain's name.
_OTHER_FILE = re.compile(r"(.+)\.(?:chain|param|monitor|run)(?:\.gz|\.bz2|\.xz)?", re.DOTALL)


@dataclass(frozen=True)
class ChainFiles:
    """A chain has at least one of the two."""

    name: str
    trace: Path | None
    treelist: Path | None


def find_chains(sources: Iterable[FilePath]) -> tuple[list[ChainFiles], list[str]]:
    """The chains that `sources` name, each once, and the sources that were passed over.

    A pattern such as `run*` also catches whatever else was written under a chain's name.
    """
    found = {source: _named_by(source) for given in sources for source in _expand(given)}
    if not found:
        raise InputError("No chains were given. Give the folder of a bayes run, or chain names.")
    stems = {chain.name for chains in found.values() for chain in chains}
    stems |= {os.path.splitext(source)[0] for source in found if found[source]}
    by_place: dict[str, ChainFiles] = {}
    passed = []
    for source, chains in found.items():
        if not chains and _is_by_product(source, stems):
            passed.append(source)
            continue
        for chain in chains or [_single_file(source)]:
            by_place.setdefault(os.path.realpath(chain.name), chain)
    return list(by_place.values()), passed


def _expand(source: FilePath) -> list[str]:
    """Python and some shells leave patterns as they are."""
    path = os.fspath(source)
    matches = [] if os.path.exists(path) or _chain(path) else glob.glob(path)
    return sorted(matches, key=_numbers_in_order) or [path]


def _named_by(source: str) -> list[ChainFiles]:
    if not os.path.isdir(source):
        named = _CHAIN_FILE.fullmatch(source) or _OTHER_FILE.fullmatch(source)
        if named and os.path.exists(source):
            return _chain(named[1], source)
        return _chain(source) or _chain(source.removesuffix("."))  # as tab completion leaves it
    matches = map(_CHAIN_FILE.fullmatch, os.listdir(source))
    names = {match[1] for match in matches if match and not match[1].startswith(".")}
    paths = (os.path.join(source, name) for name in sorted(names, key=_numbers_in_order))
    return [chain for path in paths for chain in _chain(path)] or _chain(source)


def _chain(name: str, given: str = "") -> list[ChainFiles]:
    """The chain of this name, if it exists. The `given` file wins over copies packed otherwise."""
    files = []
    for kind in ("trace", "treelist"):
        paths = sorted((f"{name}.{kind}{end}" for end in _PACKINGS), key=given.__ne__)
        files.append(next((Path(path) for path in paths if os.path.exists(path)), None))
    trace, treelist = files
    if trace and _had_fixed_topology(trace):
        treelist = None  # Its trees agree by assumption.
    return [ChainFiles(name, trace, treelist)] if any(files) else []


def _had_fixed_topology(trace: Path) -> bool:
    run = Folder(trace.parent).manifest()
    return bool(run and trace.name in run["files"] and run["options"].get("fixed_topology"))


def _is_by_product(source: str, stems: set[str]) -> bool:
    prefixes = tuple(stem + mark for stem in stems for mark in "._")
    is_chain_file = _CHAIN_FILE.fullmatch(source) is not None
    return os.path.exists(source) and source.startswith(prefixes) and not is_chain_file


def _single_file(source: str) -> ChainFiles:
    """A file under any other name, which its content shows to be a trace or trees."""
    if os.path.isdir(source):
        raise InputError(
            f"The folder {source} holds no .trace or .treelist file. "
            "Give the folder of a bayes run that has started, or the names of chains."
        )
    if not os.path.exists(source):
        beside = _named_by(folder) if os.path.isdir(folder := str(Path(source).parent)) else []
        hint = f" Chains there: {listing([Path(c.name).name for c in beside])}." if beside else ""
        others = "" if _CHAIN_FILE.fullmatch(source) else f", {source}.trace or {source}.treelist"
        raise InputError(f"There is no {source}{others}. Check the path.{hint}")
    if not os.path.isfile(source):
        raise InputError(f"{source} is a pipe or a device. Give the chain's files, packed or not.")
    with naming(source):
        text = read_text(source)
    if is_treelist(text):
        return ChainFiles(source, None, Path(source))
    if is_trace(text):
        return ChainFiles(source, Path(source), None)
    raise InputError(
        f"{source} is neither a trace, with a loglik column, nor a list of trees. "
        "Give the folder of a bayes run, or the names of chains."
    )


def _numbers_in_order(name: str) -> list[str]:
    """Sorts chain2 before chain10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
