"""Simulated alignments of shapes that are hard for a search. Each is made once and kept."""

from dataclasses import dataclass

import numpy as np
from datasets import CACHE

import heterotree


@dataclass(frozen=True)
class Simulated:
    name: str
    model: str
    truth: str
    taxa: int
    sites: int
    inner: float  # mean length of inner branches; tips' are twice that
    long_tips: float = 0.0  # the share of tips that are twenty times longer still
    missing: float = 0.0  # the share of (taxon, gene) cells that are empty, over ten genes
    ladder: bool = False

    def path(self):
        path = CACHE / f"{self.name}.fasta"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng(1)
            made = heterotree.simulate(self._tree(rng), model=self.truth, sites=self.sites, seed=1)
            rows = made.alignment.sequences()
            path.write_text("".join(f">{n}\n{self._blank(s, rng)}\n" for n, s in rows.items()))
        return path

    def _tree(self, rng):
        tips = rng.exponential(2 * self.inner, self.taxa)
        tips[rng.random(self.taxa) < self.long_tips] = 40 * self.inner
        loose = [f"t{k}:{length}" for k, length in enumerate(tips)]
        while len(loose) > 3:
            a, b = (loose.pop(-1 if self.ladder else rng.integers(len(loose))) for _ in range(2))
            loose.append(f"({a},{b}):{rng.exponential(self.inner)}")
        return f"({','.join(loose)});"

    def _blank(self, sequence, rng):
        size = self.sites // 10
        present = rng.random(10) >= self.missing
        present[rng.integers(10)] = True
        genes = (sequence[k * size : (k + 1) * size] for k in range(10))
        return "".join(g if keep else "-" * size for g, keep in zip(genes, present, strict=True))


_DNA = "GTR{1.5,4,0.8,1.2,5}+F{0.3,0.2,0.22,0.28}+G4{0.6}"
HARD_SETS = [
    Simulated("long_branches", "GTR+F+G4", _DNA, 60, 2000, 0.03, long_tips=0.25),
    Simulated("two_thirds_missing", "GTR+F+G4", _DNA, 80, 3000, 0.02, missing=0.7),
    Simulated("short_gene", "LG+G4", "LG+G4{0.8}", 70, 120, 0.06),
]
LADDER = Simulated("ladder5000", "GTR+F+G4", _DNA, 5000, 500, 0.02, ladder=True)
