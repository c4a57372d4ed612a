"""The non-homogeneous fits that are compared with Bio++'s."""

from dataclasses import replace

import datasets
from peers import stored_bppml

import heterotree
from heterotree.formats.alignments import format_alignment

THERMUS_TREE = "((Aquifex:.1,Thermotoga:.1):.05,((Deinococcus:.1,Thermus:.1):.05,Bacillus:.1):.05);"


def bppml_cases():
    """Each data set under a model, with the rooted tree and Bio++'s result."""
    lsu_tree = (datasets.data_folder() / "lsu/lsu_rooted.nwk").read_text()
    for dataset, newick, models in [
        (datasets.THERMUS, THERMUS_TREE, ["GG98+G4", "HKY+NH+G4", "GTR+NH+G4"]),
        (datasets.LSU, lsu_tree, ["GG98+G4"]),
    ]:
        fasta = format_alignment(heterotree.read_alignment(dataset.path()).alignment, "fasta")
        for model in models:
            theirs = stored_bppml(dataset.name, model, fasta, newick)
            yield replace(dataset, model=model), newick, theirs
