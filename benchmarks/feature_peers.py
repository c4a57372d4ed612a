"""The other programs' side of features.py: shell commands, which run in an empty folder.

A peer leaves its tree in tree.nwk. One that runs in an interpreter prints its own CPU time,
so that loading its libraries does not count.
"""

import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.util import find_spec

from feature_inputs import CHAIN_CYCLES


@dataclass(frozen=True)
class Peer:
    name: str
    needs: str  # a program, `python:MODULE` or `R:PACKAGE`
    command: str
    reports: str | None = None  # finds the quality figure in its output, if it is not in a file
    prepare: str | None = None  # runs first, untimed

    def installed(self):
        language, _, name = self.needs.rpartition(":")
        if language == "python":
            return find_spec(name) is not None
        if language == "R" and shutil.which("Rscript"):
            probe = ["Rscript", "-e", f"quit(status = system.file(package = '{name}') == '')"]
            return subprocess.run(probe, check=False).returncode == 0
        return not language and shutil.which(name) is not None


def program(name, command, **options):
    return Peer(name, command.split()[0], command, **options)


def python(name, module, imports, work):
    script = f"import time\n{imports}\nbegin = time.process_time()\n{work}\n"
    script += "print('CPU seconds:', time.process_time() - begin)"
    return Peer(name, f"python:{module}", f"{sys.executable} -c {shlex.quote(script)}")


def r(package, *steps):
    script = f"library({package}); set.seed(1); used <- system.time({{{{ {'; '.join(steps)} }}}})"
    script += "; cat('CPU seconds:', used[1] + used[2])"
    return Peer(package, f"R:{package}", f"Rscript -e {shlex.quote(script)}")


def iqtree(options, name="IQ-TREE", reports=None):
    command = f"iqtree2 {options} -T 1 -seed 1 --prefix run && ln -s run.treefile tree.nwk"
    return program(name, command, reports=reports)


def iqtree_fast(options):
    return iqtree(f"{options} --fast", "IQ-TREE `--fast`")


def iqtree_fit(options):
    return iqtree(options, reports=r"BEST SCORE FOUND : (\S+)")


def modelfinder(data):
    command = f"iqtree2 -s {data} -m MF -T 1 -seed 1 --prefix run && cat run.iqtree"
    return program("IQ-TREE", command, reports=r"w-BIC\n\S+(?: +[-+ ]*[\d.e-]+){5} +([\d.]+)")


def raxml(options, tree="RAxML_result.run", reports=None):
    command = f"raxmlHPC-PTHREADS-AVX -T 1 -p 1 -n run {options} && ln -s {tree} tree.nwk"
    return program("RAxML", command, reports=reports)


def veryfasttree(options):
    binary = "VeryFastTree"
    if find_spec("veryfasttree"):
        binary = distribution("veryfasttree").locate_file("veryfasttree/bin/VeryFastTree-avx2")
    return program("VeryFastTree", f"{binary} -threads 1 -nosupport {options} > tree.nwk")


# The coordinator and one worker share a core and yield it when idle, so waiting costs nothing.
_MPI = "taskset -c 0 mpirun --allow-run-as-root --oversubscribe --bind-to none "
_MPI += "--mca mpi_yield_when_idle 1 -np 2"


def phylobayes(options, cycles):
    command = f"{_MPI} pb_mpi -d {{protein_phylip}} {options} -x 1 {cycles} chain"
    return Peer("PhyloBayes", "pb_mpi", command)


READPB = Peer(
    "PhyloBayes",
    "readpb_mpi",
    f"{_MPI} readpb_mpi -x 2 1 -allppred chain",
    prepare=phylobayes("-cat -poisson -T {tree}", CHAIN_CYCLES).command,
)
BPCOMP = program(
    "bpcomp, tracecomp",
    "bpcomp -x 0 {chains}/c1 {chains}/c2 && tracecomp -x 0 {chains}/c1 {chains}/c2",
)


def mrbayes(samples):
    """One unheated chain, with 25 generations for each taxon between samples."""
    lines = [
        "set autoclose=yes nowarn=yes seed=1 swapseed=1",
        "execute data.nex",
        "lset nst=6 rates=gamma",
        f"mcmc nruns=1 nchains=1 ngen=$((25 * {{taxa}} * {samples})) samplefreq=$((25 * {{taxa}}))"
        " printfreq=1000000 filename=run",
        "quit",
    ]
    text = "\n".join(lines)
    prepare = f'ln -s {{dna_nexus}} data.nex && echo "{text}" > commands'
    return program("MrBayes", "mb < commands", prepare=prepare)


BPPML = program(
    "bppml",
    "bppml alphabet=DNA input.sequence.file={shifted} input.sequence.sites_to_use=all "
    "input.sequence.max_gap_allowed=100% input.tree.file={rooted} 'model=T92(kappa=2,theta=0.5)' "
    "nonhomogeneous=one_per_branch nonhomogeneous_one_per_branch.shared_parameters=T92.kappa "
    "'nonhomogeneous.root_freq=GC(theta=0.5)' 'rate_distribution=Gamma(n=4,alpha=1)' "
    "'optimization=FullD(derivatives=Newton)' optimization.tolerance=0.001 "
    "optimization.profiler=none optimization.message_handler=none output.estimates=estimates "
    "&& cat estimates",
    reports=r"# Log likelihood = (\S+)",
)
EVOLVER = program(
    "PAML evolver",
    "paml-evolver 5 settings",
    prepare="echo 0 1 {taxa} {sites} 1 -1 $(cat {rooted}) 7 1.2 0.3 0.3 0.4 0.1 0.7 4 "
    "0.27 0.19 0.31 0.23 | tr ' ' '\\n' > settings",
)
PIQTREE_NJ = python(
    "piqtree (RapidNJ)",
    "piqtree",
    "import numpy; from _piqtree import iq_nj_tree",
    "rows = [line.split(None, 1) for line in open('{matrix}')][1:]\n"
    "values = numpy.loadtxt([row[1] for row in rows]).ravel()\n"
    "open('tree.nwk', 'w').write(iq_nj_tree([row[0] for row in rows], values))",
)
SKBIO_NJ = python(
    "scikit-bio",
    "skbio",
    "import skbio; from skbio.alignment import align_dists",
    "data = skbio.TabularMSA.read('{dna}', constructor=skbio.DNA)\n"
    "data.reassign_index(minter='id')\n"
    "matrix = align_dists(data, 'tn93', shared_by_all=False)\n"
    "matrix.write('matrix'); skbio.tree.nj(matrix).write('tree.nwk')",
)
ALFPY = python(
    "alfpy",
    "alfpy",
    "from alfpy import word_distance, word_pattern, word_vector\n"
    "from alfpy.utils import distmatrix, seqrecords",
    "data = seqrecords.read_fasta(open('{unaligned}'))\n"
    "counts = word_vector.Counts(data.length_list, word_pattern.create(data.seq_list, 4))\n"
    "matrix = distmatrix.create(data.id_list, word_distance.Distance(counts, 'google'))\n"
    "matrix.write_to_file(open('matrix', 'w'))",
)
FAMSA = python(
    "FAMSA",
    "pyfamsa",
    "from pyfamsa import Aligner, Sequence",
    "words = open('{unaligned}', 'rb').read().split()\n"
    "given = [Sequence(name[1:], text) for name, text in zip(words[::2], words[1::2])]\n"
    "rows = Aligner(threads=1).align(given)\n"
    "open('alignment.fasta', 'wb').writelines(b'>%b\\n%b\\n' % (x.id, x.sequence) for x in rows)",
)
