"""Every parser, with valid inputs to mutate: for `test_bad_input.py` and `fuzz.py`.

Each function takes any text. It raises `InputError`, or checks that what it read is sound and,
where there is a writer, that it reads back.
"""

import atexit
import bz2
import gzip
import lzma
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from alignment_examples import BODY, SPELLINGS, nexus

from heterotree.api import inputs, lineages, rivals
from heterotree.api.recoder import Recoder
from heterotree.api.tree_scores import NamedSplits
from heterotree.data.alphabet import DNA, PROTEIN, state_alphabet
from heterotree.data.filters import select_sites
from heterotree.data.recoding import named_scheme, recode_alignment
from heterotree.errors import InputError
from heterotree.formats import alignments, calibrations, chains, matrices, partitions, profiles
from heterotree.formats.clades import parse_clades
from heterotree.formats.costs import parse_costs
from heterotree.formats.newick import format_newick
from heterotree.formats.ragged import read_ragged
from heterotree.formats.sequences import read_genome, read_sequences
from heterotree.formats.trees import parse_annotation, parse_trees
from heterotree.models.bayesian import make_bayes_model
from heterotree.models.matrices import read_matrix as read_paml
from heterotree.models.model import make_model
from heterotree.models.part_names import names_a_model

NAMES = ["A", "B", "C d", "1", "e,f"]
ALIGNMENT = alignments.alignment_from_sequences({"A": "ACGTAC-TA", "B": "ACCTRCGTA"})
PARSERS = {}

_folder = tempfile.TemporaryDirectory()
atexit.register(_folder.cleanup)


def parser(*seeds):
    def register(function):
        PARSERS[function.__name__] = function, seeds
        return function

    return register


def accepts(name, data):
    """Whether the parser reads these bytes. Anything but a result or a refusal is raised."""
    with warnings.catch_warnings(action="error"), suppress(InputError):
        if name == "packed":
            packed(data)
        else:  # as `read_text` gives it
            text = data.decode(errors="replace")
            PARSERS[name][0](text.replace("\r\n", "\n").replace("\r", "\n"))
        return True
    return False


def seeds_of(name):
    return [seed.encode() if isinstance(seed, str) else seed for seed in PARSERS[name][1]]


def saved(content):
    path = Path(_folder.name, "input")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def spellings(*formats):
    return [text for name, text in SPELLINGS.items() if name.startswith(formats)]


def reads_back(read, *arguments):
    """What we wrote must not be refused."""
    try:
        return read(*arguments)
    except InputError as error:
        raise AssertionError(f"{error} In: {arguments[0]!r}") from None


def parse_alignment(text):
    return alignments.alignment_file(*alignments.parse_rows(text), None)


def alignment(text):
    file = parse_alignment(text)
    data = file.alignment
    assert data.codes.shape[0] == len(set(data.names))
    assert data.codes.max() < len(data.alphabet.symbols)
    assert set(file.assumptions.excluded) <= set(range(data.num_sites))
    for format in {file.format, "nexus"}:
        with suppress(InputError):  # The format may not hold these names.
            written = alignments.format_alignment(data, format)
            assert reads_back(parse_alignment, written).alignment.sequences() == data.sequences()


PARSERS["fasta"] = alignment, [*spellings("fasta"), ">a [alphabet=recoded:012]\n0{01}2\n"]
PARSERS["phylip"] = alignment, [*spellings("phylip"), "#SPECIALALPHABET\n2 3 ABC\na AB*\nb CCX\n"]
PARSERS["blocks"] = alignment, spellings("clustal", "stockholm")
PARSERS["nexus"] = (
    alignment,
    [*spellings("nexus"), nexus("'a b' 0{12}\nc (01)?\n", 'datatype=standard symbols="0~3"', 2, 2)],
)


@parser(
    "charset a = 1-3 9-.\\2; taxset t = 1 Wren_2; exclude a 5 /only; include 2; delete t;",
    "exset * x (vector) = 0101010101010101; typeset b = ord: 1-2, irrev: 3; assume typeset=b;",
    "wtset * w (characters='m') = 2: 1-4, 0.5: 7; weights 0: 8; options deftype=ord gapmode=new;",
)
def assumptions(text):
    alignment(f"{nexus(BODY)}begin paup; {text}")


@parser(*(module.compress(SPELLINGS["fasta"].encode()) for module in (gzip, bz2, lzma)))
def packed(data):
    assert alignments.read_alignment(saved(data)).alignment.num_sites


@parser(">a\nMKTAY*\n>b x\nMK-SL\nEF\n", ">a\nACGT{AG}\n>b\n..C.T\n", SPELLINGS["nexus"])
def unaligned(text):
    path = saved(text)
    with suppress(InputError):
        assert read_genome(path, "a").sequences.num_taxa == 1
    with suppress(InputError):
        padded = read_ragged(path).alignment
        assert padded.letters.shape == padded.codes.shape
    assert read_sequences(path).sequences.lengths.all()


@parser(
    "((A:0.1,'C d':1e-3)95/0.9:0.2,B:-1,\"e,f\");\n[&R] [&W 1/3] (A,(B,C)n);",
    "(A[&pi={0.4,0.1,0.2,0.3},x=1]:1,B[a [b]]:2)[&pi=0.6];",
    "#NEXUS\nbegin taxa; taxlabels A B C; end;\nbegin trees; translate 1 A, 2 'B b', 3 C;\n"
    "tree * t = [&U] (1:1,2:2,3:3); utree u = (1,(2,3));\nend;",
)
def trees(text):
    found = parse_trees(text)
    with suppress(InputError):
        assert all(node < found[0].num_nodes for node in parse_annotation(text, "x", 0))
    for tree in found:
        assert (tree.parent[:-1] > np.arange(tree.root)).all()
        if 0 < np.isnan(tree.lengths[:-1]).sum() < tree.root and any(
            name[0].isdigit() for name in tree.names
        ):
            continue  # (A:1,2,B:3) is refused, since it looks like decimal commas.
        (again,) = reads_back(parse_trees, format_newick(tree))
        assert (again.names, again.labels, again.rooted) == (tree.names, tree.labels, tree.rooted)


@parser(
    "3\nA 0 0.1 0.2\n'C d' 0.1 0 NA\nB 0.2 NA 0\n",
    " 3\nA\nC d       0.1\nB         0.2\n 0.3\n",
    'A title\n;A;B;"e,f"\nA;0;0,1;0,2\nB;0,1;0;0,3\n"e,f";0,2;0,3;0\n',
    "A\tB\n0\t1e-3\n1e-3\t0\n",
)
def distances(text):
    matrices.is_matrix(text)
    matrix = matrices.parse_matrix(text)
    assert np.array_equal(matrix.values, matrix.values.T, equal_nan=True)
    if np.isfinite(matrix.values).all() and (matrix.values >= 0).all():
        again = reads_back(matrices.parse_matrix, "".join(matrices.format_matrix(matrix)))
        assert again.names == matrix.names


@parser(
    "DNA, one = 1-10, 21-30\\3 # a remark\nGTR+G{0.5}, 'two b' = 11-20\n",
    "#nexus\nbegin sets; charset a = g.phy: DNA, 1-9; charset b = 10-.\\2;\n"
    "charpartition * p = HKY{2}+G: a{1.5}, JC: b{0.5}, JC: remainder{1}; end;",
    "begin mrbayes; charset a = 1-9; partition p = 2: a, 10-30; set partition = p; end;",
)
def parts(text):
    with suppress(InputError):
        partitions.parse_models(text, names_a_model)
    found = partitions.parse_partitions(text, 30, names_a_model).parts
    ranges = {part.name: " ".join(partitions.format_ranges(part.sites)) for part in found}
    again = reads_back(partitions.parse_partitions, partitions.format_sets(ranges), 30, bool).parts
    assert [part.sites.tolist() for part in again] == [part.sites.tolist() for part in found]


@parser(
    "2\nA,B 60-70 Ma\nroot <100 # a remark\n'C d' b(1,2)\n",
    "A 2019-03-14\nB\t2018-XX-XX\n1 2001.5:2003\n",
    'taxa;min age;max\n"A,B";6,5;NA\n',
    "mrca = X A B\nmin = X 3\nmax = X 5\nsmooth = 10\n",
)
def times(text):
    def read(dates):
        found = calibrations.parse_calibrations(text, calibrations.KnownNames(NAMES), dates)
        assert all(each.names and each.low <= each.high for each in found.entries)

    with suppress(InputError):
        return read(dates=True)
    return read(dates=False)


@parser("taxon\tclade\nA\tx\nC_d\tx\nB\ty\nH = x + 'e,f'\n", 'A,x\n"e,f",y\n', "A x\nB y z\n")
def clades(text):
    found = parse_clades(text, NAMES)
    assert all(taxa <= set(NAMES) for taxa in (found.groups | found.hypotheses).values())


@parser(
    "Costs\n A C G\nA 0 1 2.5\nC 1 . 1\nG 2.5 1 0\n",
    "0;1;gap\n0\n1,5;0\n2;1;0\n",
    "#NEXUS\nbegin assumptions; usertype t (stepmatrix) = 2\n01\n. 1\n1 .; end;",
)
def costs(text):
    found = parse_costs(text)
    assert np.array_equal(found.costs, found.costs.T)
    assert len(found.states) in (0, len(found.costs))


@parser("iter\ttime\tloglik\talpha\n0\t0\t-10.5\t1\n1\t2\t-9e1\t0.5\n", '#cycle,"lnL"\n1,-2\n2,-')
def trace(text):
    found = chains.parse_trace(text)
    assert found.values.shape[1] == len(found.columns)


@parser("(A:1,B:2,C:3);\n(A,C,B);\n(A,(", "#NEXUS\nbegin trees;\ntree a = (A,B,C);\ntree b = (A,")
def treelist(text):
    chains.is_treelist(text)
    found = chains.TreeList(text, "chain")
    assert all(found[index].num_tips for index in range(len(found)))


@parser("1 0.1 0.2 0.3 0.4\n2 0.25 0.25 0.25 0.25\n", "site\tT\tG\tC\tA\n1\t0.1\t0.2\t0.3\t0.4\n")
def site_profiles(text):
    assert np.allclose(profiles.read_site_profiles(saved(text), "ACGT").sum(axis=1), 1)


@parser(
    "#nexus\nbegin models; frequency a = 0.1 0.2 0.3 0.4; frequency b = .4,.3,.2,.1;\n"
    "frequency m = FMIX{a:1:0.3,b:1:0.7}; end;"
)
def profile_set(text):
    found, weights = profiles.read_profile_set(saved(text), None, 4)
    assert np.allclose(found.sum(axis=1), 1)
    assert np.isfinite(weights.sum())
    assert (weights > 0).all()


@parser("# a remark\n1\n2 1\n1 2 1\n\n0.1 0.2 0.3 0.4\nA C G T\n")
def rate_matrix(text):
    read_paml(saved(text), 4)


def for_any_alphabet(read):
    for alphabet in (DNA, state_alphabet("012")):
        with suppress(InputError):
            return read(alphabet)
    return read(PROTEIN)


@parser(
    *("GTR{1,2,?,1,2}+F{0.1,0.2,0.3,0.4}+I{0.1}+G4{0.5}", "T92+NH{0.25,0.5}", "HKY+FO+NHS+R3"),
    *("LG+C10+F+G", "MK+ASC", "auto+R2{0.5,0.2,0.5,1.8}", "GG98", "TN93+NH3"),
)
def model(text):
    def read(alphabet):
        made = make_model(text, alphabet, None)
        assert np.isfinite(made.start).all()
        assert reads_back(make_model, made.name, alphabet, None).name

    for_any_alphabet(read)


@parser("CAT-GTR+G4", "nCAT60-F81+G4{0.5}\nexp:0.1", "HKY{2}+F{0.1,0.2,0.3,0.4}", "CAT-LG")
def bayes_model(text):
    name, _, prior = text.partition("\n")
    found = for_any_alphabet(lambda alphabet: make_bayes_model(name, alphabet, None, prior or None))
    assert found.branch_mean is None or 0 < found.branch_mean < np.inf


@parser("ry:13", "dayhoff6", "minmax:3", "AG,CT:3", "AGPST,DENQ,HKR,ILMV,FWY,missing=C", "random")
def scheme(text):
    def read(alphabet):
        recoder = Recoder(text, alphabet)
        if not recoder.needs_data:
            found = reads_back(named_scheme, recoder.name, alphabet)
            assert found == named_scheme(text, alphabet)
            assert alphabet != DNA or recode_alignment(ALIGNMENT, found).num_sites == 9

    for_any_alphabet(read)


@parser("1-6,8-./2,not:3", "codon13,variable", "max-gaps:50%, least-gappy:4,random:50%", "all")
def sites(text):
    found = select_sites(ALIGNMENT, text, 1).tolist()
    assert found == sorted(set(found) & set(range(9)))


@parser("A,'C d',\"e,f\"", ">A, B 1", "x = A,B")
def taxa(text):
    class Entry:
        (tree,) = parse_trees("(A,B,'C d',1,'e,f');")

    assert all(set(g) <= set(NAMES) for g in NamedSplits(text, None, [Entry]).groups.values())


@parser("100", "0.25", "25%", "1/3")
def burnin(text):
    assert 0 <= inputs.burnin_count(text, 1000) < 1000


@parser("0.6", "0.1,0.2,0.3,0.4", "gc=0.4,0.5", "gc=0.3:0.7:0.05")
def root_composition(text):
    values = rivals.read_gc_values(text) or lineages.read_composition(text)
    assert all(0 < value < 1 for value in values)
