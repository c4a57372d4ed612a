"""One example of every model family, with data, for comparing any likelihood with IQ-TREE's."""

import zlib
from dataclasses import dataclass

import numpy as np
from iqtree_oracle import iqtree_log_likelihood, paml_text
from twins import code_counts, random_tree

from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import DNA, PROTEIN, Alphabet, state_alphabet
from heterotree.models.matrices import PROTEIN_MATRICES
from heterotree.models.model import make_model
from heterotree.statistics.simulation import simulate_alignment

BINARY, FIVE_STATES = state_alphabet("01"), state_alphabet("01234")


@dataclass(frozen=True)
class Case:
    """`by_file` marks exchangeabilities that IQ-TREE 2.0.7 can only read from a matrix file."""

    text: str
    alphabet: Alphabet
    by_file: bool = False

    def __str__(self):
        return f"{self.alphabet.size}:{self.text}"

    def example(self, taxa=7, sites=300):
        """(alignment, tree, model, x): simulated data with gaps and ambiguity, and random x."""
        rng = np.random.default_rng(zlib.crc32(str(self).encode()))
        tree, blank = random_tree(taxa, rng), make_model(self.text, self.alphabet, None)
        process = blank.process(random_values(blank, rng))
        codes = simulate_alignment(tree, process, self.alphabet, sites, rng).codes
        blurred = rng.random(codes.shape) < 0.1
        codes[blurred] = rng.integers(self.alphabet.size, len(self.alphabet.masks), blurred.sum())
        if blank.ascertainment:
            codes = codes[:, np.bitwise_and.reduce(np.array(self.alphabet.masks)[codes]) == 0]
        alignment = Alignment(tuple(sorted(tree.names)), codes, self.alphabet)
        alignment = Alignment(
            tree.names, codes[[alignment.names.index(name) for name in tree.names]], self.alphabet
        )
        model = make_model(self.text, self.alphabet, code_counts(alignment))
        return alignment, tree, model, random_values(model, rng)

    def iqtree(self, alignment, tree, model, x):
        """IQ-TREE's lnL with the lengths and every value fixed."""
        name, files = model.fixed_name(x), None
        if self.by_file:
            name = "+".join(["matrix.paml", *(t for t in name.split("+")[1:] if t[0] != "F")])
            files = {"matrix.paml": paml_text(model.process(x))}
        return iqtree_log_likelihood(alignment, tree, name, files=files)


def random_values(model, rng):
    return (model.start + rng.normal(0, 0.5, len(model.start))).clip(model.lower, model.upper)


_DNA = (
    "JC F81 K80 HKY T92 TN93 TNe K81 K81u TPM2 TPM2u TPM3 TPM3u TIM TIMe TIM2 TIM2e TIM3 TIM3e "
    "TVM TVMe SYM GTR GTR+FO GTR+FQ T92+FO+G4 GTR+I GTR+G4 HKY+G8 GTR+FO+I+G4 TN+R3 GTR+I+R3 "
    "GTR+ASC HKY+G4+ASC JC+R2+ASC"
)
_PROTEIN = "Poisson Poisson+F LG+G4 LG+F+I+G4 WAG+FO+R3 JTT+FQ+I LG+G4+ASC"
CASES = [
    *(Case(text, DNA) for text in _DNA.split()),
    *(Case(text, PROTEIN) for text in [*PROTEIN_MATRICES.values(), *_PROTEIN.split()]),
    Case("GTR20+G4", PROTEIN, by_file=True),
    *(Case(text, BINARY) for text in ["JC2", "GTR2", "GTR2+I+G4", "CFN+ASC"]),
    *(Case(text, FIVE_STATES) for text in ["MK", "MK+G4+ASC", "ORDERED", "MK+I"]),
    *(Case(text, FIVE_STATES, by_file=True) for text in ["GTR+FO+G4", "MK+F"]),
]
