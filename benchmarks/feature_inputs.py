"""The simulated files that features.py times. Each is made when first named, and kept."""

import io
import re
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from datasets import CACHE

import heterotree
from heterotree.formats.matrices import format_matrix

DNA = "GTR{2.1,5.3,0.7,1.4,6.2}+F{0.31,0.19,0.23,0.27}+G4{0.7}"
PROTEIN = "LG+G4{0.9}"
GAPS, GAP_LENGTH, AMBIGUOUS = 0.05, 6, 0.005
GENE_SITES = 300
CHAIN_CYCLES = 10


@dataclass(frozen=True)
class Inputs:
    """`text.format_map(inputs)` turns {dna} into the path of that file, and {taxa} into a number.

    For files that hold many trees or genes, `sites` is their number.
    """

    taxa: int
    sites: int
    seed: int

    def __getitem__(self, name):
        if name in ("taxa", "sites", "seed"):
            return getattr(self, name)
        if name == "tip":
            return self.true_tree.names[0]
        path = CACHE / f"features-{self.seed}" / "inputs" / f"{self.taxa}x{self.sites}" / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            getattr(self, f"_{name}")(partial)
            partial.rename(path)
        return path

    @cached_property
    def true_tree(self):
        return heterotree.random_tree(self.taxa, height=0.4, clock_deviation=0.3, seed=self.seed)

    def _rng(self, stream=0):
        return np.random.default_rng([self.seed, self.taxa, self.sites, stream])

    def _sequences(self, model, sites=None, tree=None, stream=0, gaps=GAPS):
        rng, sites = self._rng(stream), sites or self.sites
        tree, seed = tree or self.true_tree, int(rng.integers(2**31))
        drawn = heterotree.simulate(tree, model=model, sites=sites, seed=seed)
        codes = np.frombuffer(b"BZX" if model.startswith("LG") else b"RYN", np.uint8)
        rows = {}
        for name, sequence in drawn.alignment.sequences().items():
            row = np.frombuffer(sequence.encode(), np.uint8).copy()
            unsure = np.flatnonzero(rng.random(sites) < AMBIGUOUS)
            row[unsure] = rng.choice(codes, len(unsure))
            starts = rng.random(sites) < gaps / GAP_LENGTH
            row[np.convolve(starts, np.ones(GAP_LENGTH))[:sites] > 0] = ord("-")
            rows[name] = row.tobytes().decode()
        return rows

    def _dna(self, path):
        path.write_text(_fasta(self._sequences(DNA)))

    def _protein(self, path):
        path.write_text(_fasta(self._sequences(PROTEIN)))

    def _shifted(self, path):
        """G+C content changes over the tree."""
        path.write_text(_fasta(self._sequences("T92{4}+NHS+G4{0.7}")))

    def _unaligned(self, path):
        path.write_text(self["protein"].read_text().replace("-", ""))

    def _genomes(self, path):
        """Close relatives, as these methods need."""
        close = replace(self.true_tree, lengths=self.true_tree.lengths / 10)
        rows = self._sequences("K80{4}", tree=close, gaps=0.002)
        path.write_text(_fasta(rows).replace("-", ""))

    def _reformat(self, path, source, format):
        alignment = heterotree.read_alignment(self[source]).alignment
        path.write_text(heterotree.format_alignment(alignment, format))

    def _dna_nexus(self, path):
        self._reformat(path, "dna", "nexus")

    def _dna_stockholm(self, path):
        self._reformat(path, "dna", "stockholm")

    def _protein_phylip(self, path):
        self._reformat(path, "protein", "phylip")

    def _parts(self, path):
        ends = np.linspace(0, self.sites, 11).astype(int)
        path.write_text("".join(f"DNA, g{k} = {ends[k] + 1}-{ends[k + 1]}\n" for k in range(10)))

    def _genes(self, path):
        path.mkdir(exist_ok=True)
        for gene in range(self.sites):
            rows = self._sequences(DNA, GENE_SITES, stream=gene)
            (path / f"gene{gene:04}.fa").write_text(_fasta(rows))

    def _matrix(self, path):
        matrix = heterotree.distance(self._sequences(DNA, 1000), builder="none", threads=1).matrix
        with path.open("w") as file:
            file.writelines(format_matrix(matrix))

    def _rooted(self, path):
        path.write_text(heterotree.format_newick(self.true_tree).strip() + "\n")

    def _tree(self, path):
        path.write_text(heterotree.tree.root(self.true_tree, unroot=True).newick)

    def _near_trees(self, count, stream=0):
        """The true tree, with new lengths and with a few tips swapped for the next."""
        rng, text = self._rng(stream), self["tree"].read_text()
        names = np.array(re.findall(r"[(,]([^(:]+):", text), object)
        lengths = np.array(re.findall(r":([^,)]+)", text), float)
        template = re.sub(r"(?<=[(,])[^(:]+:", "%s:", re.sub(r":[^,)]+", ":%%.6f", text))
        for _ in range(count):
            order = np.argsort(np.arange(self.taxa) + rng.normal(0, 0.45, self.taxa))
            noisy = lengths * rng.lognormal(0, 0.2, len(lengths))
            yield template % tuple(names[order]) % tuple(noisy)

    def _trees(self, path):
        path.write_text("".join(self._near_trees(self.sites)))

    def _rivals(self, path):
        path.write_text("".join(self._near_trees(5)))

    def _chains(self, path):
        """Two chains in PhyloBayes's files, with autocorrelated columns."""
        path.mkdir(exist_ok=True)
        for chain in (1, 2):
            (path / f"c{chain}.treelist").write_text("".join(self._near_trees(self.sites, chain)))
            noise = self._rng(chain).normal(size=(6, self.sites + 4))
            columns = [50 + np.convolve(column, np.ones(5), "valid") for column in noise]
            cycles = np.arange(self.sites)
            names = "iter time topo loglik length alpha Nmode statent statalpha".replace(" ", "\t")
            table = np.column_stack([cycles, 0 * cycles, 0 * cycles, *columns])
            np.savetxt(path / f"c{chain}.trace", table, "%g", "\t", header=names, comments="")

    def _run(self, path):
        options = {"chains": 1, "cycles": CHAIN_CYCLES, "seed": self.seed, "threads": 1}
        with redirect_stderr(io.StringIO()):  # which is told that so short a chain is unconverged
            heterotree.bayes(self["protein"], model="CAT-F81+G4", out=path, force=True, **options)


def _fasta(rows):
    return "".join(f">{name}\n{sequence}\n" for name, sequence in rows.items())
