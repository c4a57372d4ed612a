"""Run PhyloBayes-MPI. Each job runs once per machine and is kept in a cache."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from datasets import data_folder
from peers import stored

import heterotree

_OPTIONS = {
    "CAT-F81+G4": "-cat -poisson",
    "CAT-GTR+G4": "-cat -gtr",
    "nCAT10-F81+G4": "-ncat 10 -poisson",
}
_FILES = {
    "ef2_small": "ef2/ef2_small.phy",
    "ef2": "ef2/ef2.ali",
    "microspo_small": "lba-microsporidia/microspo_small.fa",
}


@dataclass(frozen=True)
class Job:
    """PhyloBayes is timed over the second half of its first `cycles` cycles."""

    data: str
    model: str
    cycles: int
    recode: str | None = None
    chain: str | None = None  # the name of a long reference chain

    @property
    def name(self):
        return f"{self.data}, {self.model}" + (f", {self.recode}" if self.recode else "")

    @property
    def path(self):
        return data_folder() / _FILES[self.data]


JOBS = [
    Job("ef2_small", "CAT-F81+G4", 100, chain="cat-f81"),
    Job("ef2_small", "CAT-GTR+G4", 40, chain="cat-gtr"),
    Job("ef2_small", "CAT-GTR+G4", 60, "dayhoff6", chain="cat-gtr-dayhoff6"),
    Job("ef2", "CAT-F81+G4", 20),
    Job("ef2", "CAT-GTR+G4", 8),
    Job("microspo_small", "CAT-F81+G4", 8),
    Job("microspo_small", "CAT-GTR+G4", 4),
    Job("microspo_small", "CAT-F81+G4", 8, "dayhoff6"),
    Job("microspo_small", "CAT-GTR+G4", 6, "dayhoff6"),
    Job("microspo_small", "nCAT10-F81+G4", 6),
]


def _time_cycles(job):
    with tempfile.TemporaryDirectory() as folder:
        made = heterotree.convert(job.path, recode=job.recode, format="phylobayes", out=folder)
        launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2", "pb_mpi"]
        options = [*_OPTIONS[job.model].split(), "-x", "1", str(job.cycles)]
        command = [*launch, "-d", made.path, *options, "chain"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return np.loadtxt(Path(folder, "chain.trace"), skiprows=1)[:, 1].tolist()


def seconds_per_cycle(job):
    """With one worker beside the coordinating process, from the trace's own clock."""
    seconds = stored(f"phylobayes-{job.data}-{job.model}-{job.recode}", lambda: _time_cycles(job))
    return float(np.mean(seconds[(len(seconds) + 1) // 2 :]))
