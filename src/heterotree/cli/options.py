"""Options that several commands share, and the printing of a result.

Nothing under cli/ imports NumPy when it is loaded, so that --help is quick: each command
imports its public function when it is called.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from heterotree.api.result import Result

_COMPRESSED = {".gz", ".bz2", ".xz"}
_DATA = Group("Data", sort_key=1)
_OUTPUT = Group("Output", sort_key=2)
_SITES_HELP = (
    "Use only these sites. Join any of these with commas: 1-300, 3-900/3, not:40-60, codon12, "
    "variable, informative, max-gaps:50%, least-gappy:1000, slowest:50%, random:10%."
)
SCHEMES = (
    "For DNA: ry, sw, km, agy, rct, or ry:3 for third codon positions only. For protein: dayhoff6 "
    "(also 2, 4, 9, 12, 15, 18), sr2 to sr19, kgb6, ce, random, random:90. For any data: minmax, "
    "minmax:K, or bins such as AG,CT."
)

TREE = Parameter(name=["--tree", "-t"])
MODEL = Parameter(name=["--model", "-m"])
Kind = Literal["dna", "protein", "states"]

Recode = Annotated[
    str | None, Parameter(group=_DATA, help=f"Merge the states into bins first. {SCHEMES}")
]
Format = Annotated[str, Parameter(help="fasta, phylip, nexus, clustal, stockholm or phylobayes.")]
Seed = Annotated[
    int | None, Parameter(help="Seed of the random numbers. By default one is chosen and recorded.")
]
Threads = Annotated[
    int | None, Parameter(help="By default the CPUs available, or fewer on small data.")
]
Scheduler = Annotated[
    str | None,
    Parameter(help="Send the work to this Dask scheduler: an address, or a scheduler file."),
]
DryRun = Annotated[
    bool, Parameter(group=_OUTPUT, help="Print the plan, time and memory, and write nothing.")
]


@Parameter(name="*", group=_DATA)
@dataclass(frozen=True, kw_only=True)
class Data:
    alphabet: Annotated[Kind | None, Parameter(help="By default it is detected.")] = None
    keep_taxa: Annotated[
        str | None, Parameter(help="Use only these: A,B,C or a file with one name on each line.")
    ] = None
    drop_taxa: Annotated[str | None, Parameter(help="Leave these out, given likewise.")] = None
    keep_sites: Annotated[str | None, Parameter(help=_SITES_HELP)] = None

    def arguments(self) -> dict[str, Any]:
        return dict(vars(self))


@Parameter(name="*", group=_OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    out: Annotated[
        Path | None,
        Parameter(name=["--out", "-o"], help="Output folder. By default INPUT_STEM.COMMAND."),
    ] = None
    json: Annotated[bool, Parameter(help="Print result.json instead of the summary.")] = False
    quiet: Annotated[bool, Parameter(help="Print no progress, notes or summary.")] = False
    force: Annotated[bool, Parameter(help="Replace the run that the folder holds.")] = False

    def arguments(self, source: str | Path, command: str) -> dict[str, Any]:
        """`out`, `force` and `quiet` for a public function whose main input is `source`."""
        path = Path(os.path.abspath(source))  # "." has a name too
        stem = Path(path.stem).stem if path.suffix.lower() in _COMPRESSED else path.stem
        out = self.out or Path(f"{stem}.{command}")
        return {"out": out, "force": self.force, "quiet": self.quiet}

    def show(self, result: "Result") -> None:
        if self.json:
            sys.stdout.write(result.to_json())
        elif not self.quiet or result.record.get("dry_run"):
            print(result.describe())


ALL_DATA = Data()
DEFAULT_OUTPUT = Output()
