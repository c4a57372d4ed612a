import gzip
import io
import re

import numpy as np
import pytest
from Bio import Phylo, SeqIO

from heterotree.errors import InputError
from heterotree.formats.alignments import read_alignment
from heterotree.formats.trees import read_trees

UNALIGNED = {"swisstree", "fish-mito"}


def matching(folder, pattern):
    paths = [path for path in sorted(folder.glob("*/*")) if re.search(pattern, path.name)]
    assert paths
    return paths


def text_of(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


def test_fasta_files_agree_with_biopython(data_folder):
    for path in matching(data_folder, r"\.(fa|fasta)(\.gz)?$"):
        if path.parent.name in UNALIGNED:
            with pytest.raises(InputError, match="look unaligned"):
                read_alignment(path)
            continue
        alignment = read_alignment(path).alignment
        unknown = "N" if alignment.alphabet.kind == "dna" else "X"
        table = str.maketrans(dict.fromkeys("?*XUO", unknown))
        records = SeqIO.parse(io.StringIO(text_of(path)), "fasta")
        expected = {record.id: str(record.seq).upper().translate(table) for record in records}
        differ = [name for name, row in alignment.sequences().items() if row != expected.pop(name)]
        assert (differ, list(expected)) == ([], []), path


def test_phylip_and_nexus_files_have_their_declared_size(data_folder):
    for path in matching(data_folder, r"\.(phy|ali)(\.gz)?$|thermus\d\.nex"):
        counts = re.search(r"(?is)ntax=(\d+).*?nchar=(\d+)|^\D{0,20}(\d+)\s+(\d+)", text_of(path))
        expected = tuple(int(count) for count in counts.groups() if count)
        assert read_alignment(path).alignment.codes.shape == expected, path


def test_wrapped_and_one_line_phylip_agree(data_folder):
    wrapped, plain = (data_folder / "lsu" / name for name in ("LSU.phy.gz", "lsu_oneline.phy"))
    expected = read_alignment(plain).alignment.sequences()
    assert read_alignment(wrapped).alignment.sequences() == expected


def test_trees_agree_with_biopython(data_folder):
    for path in matching(data_folder, r"\.(nwk|tre|tree|treefile)$|trees\.nex$"):
        others = Phylo.parse(path, "nexus" if path.suffix == ".nex" else "newick")
        for tree, other in zip(read_trees(path), others, strict=True):
            names = [tip.name.strip('"') for tip in other.get_terminals()]  # Biopython keeps them
            assert list(tree.names) == names, path
            assert np.nansum(tree.lengths) == pytest.approx(other.total_branch_length()), path
