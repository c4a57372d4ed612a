"""The public alignments that the benchmarks run on, found through HETEROTREE_DATA."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "heterotree-benchmarks"


def data_folder():
    if "HETEROTREE_DATA" not in os.environ:
        sys.exit("Set HETEROTREE_DATA to the folder of public alignments (docs/performance.md).")
    return Path(os.environ["HETEROTREE_DATA"]).resolve()


@dataclass(frozen=True)
class Dataset:
    name: str
    file: str
    model: str
    first_taxa: int | None = None  # only for PHYLIP with one line per taxon

    def path(self):
        source = data_folder() / self.file
        if self.first_taxa is None:
            return source
        header, *rows = source.read_text().splitlines()
        subset = CACHE / f"{self.name}.phy"
        CACHE.mkdir(parents=True, exist_ok=True)
        lines = [f"{self.first_taxa} {header.split()[1]}", *rows[: self.first_taxa]]
        subset.write_text("\n".join(lines) + "\n")
        return subset


SEARCH_SETS = [
    Dataset("d59", "raxml/d59.phy.gz", "GTR+F+G4"),
    Dataset("d150", "raxml/d150.phy.gz", "GTR+F+G4"),
    Dataset("d354", "raxml/d354.phy", "GTR+F+G4"),
    Dataset("d500", "raxml/d500.phy.gz", "GTR+F+G4"),
    Dataset("microspo_small", "lba-microsporidia/microspo_small.fa", "LG+G4"),
    Dataset("p140_50", "raxml/p140.phy", "LG+G4", first_taxa=50),
]

OTHER_SETS = [
    Dataset("DS1", "ds/DS1.fasta", "GTR+F+I+G4"),
    Dataset("DS3", "ds/DS3.fasta", "HKY+F+R3"),
    Dataset("turtle", "turtle/turtle.fa.gz", "GTR+F+G4"),
    Dataset("ef2", "ef2/ef2.ali", "WAG+F+G4"),
]

NEMATODE = Dataset("nematode", "lba-nematode/nematode.phy.gz", "LG+G4")
D2000 = Dataset("d2000", "raxml/d2000.phy.gz", "GTR+F+G4")
SIMION = Dataset("simion2017", "simion2017/simion2017_rebuilt.fa.gz", "LG+G4")
SIMION_TREE = "simion2017/tree_97sp_LGF-PARTITION.tre"
THERMUS = Dataset("thermus5", "thermus/thermus5.nex", "GG98+G4")
LSU = Dataset("lsu", "lsu/lsu_oneline.phy", "GG98+G4")
WHELAN = Dataset("whelan2017", "whelan2017/whelan2017_strict.fa.gz", "LG+G4")
