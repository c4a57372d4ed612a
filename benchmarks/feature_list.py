"""What features.py times: each feature with its small input, its peers and its measure."""

from dataclasses import dataclass

import feature_peers as peers
import feature_quality as quality
from feature_peers import iqtree, iqtree_fast, iqtree_fit, program, r, raxml, veryfasttree
from feature_quality import FITTED, MISSED, Measure


@dataclass(frozen=True)
class Feature:
    """`call` is a command line whose options all have long names, and so are keywords too."""

    name: str
    call: str
    taxa: int
    sites: int = 0  # 0 if the input has no second dimension
    peers: tuple = ()
    measure: Measure | None = None
    unit: str = ""  # what `sites` counts, if not sites
    powers: tuple = (1, 1)  # of taxa and of sites, in the time that the algorithm needs
    large: tuple | None = None

    def sizes(self):
        """Small, ten times the sites, ten times the taxa, and large. None where there is none."""
        small, tall = (self.taxa, self.sites), (10 * self.taxa, self.sites)
        if not self.sites:
            return [small, None, tall, None]
        return [small, (self.taxa, 10 * self.sites), tall, self.large or (tall[0], 10 * self.sites)]


def search(name, options, taxa, sites, *peers, measure=MISSED, **more):
    """More taxa need more rounds of moves, each of which costs more."""
    return Feature(name, options, taxa, sites, peers, measure, powers=(2, 1), **more)


GTR, LG = "GTR+F+G4", "LG+G4"
DNA_LNL, PROTEIN_LNL = quality.rescored("dna", GTR), quality.rescored("protein", LG)
PAIRWISE = {"powers": (2, 1)}
TREES = {"unit": "trees"}

# fmt: off
FEATURES = [
    search("audit", "audit {shifted}", 6, 300, measure=None),
    search("infer", "infer {dna}", 10, 400, iqtree("-s {dna}")),
    search("infer GTR", f"infer {{dna}} --model {GTR}", 15, 500,
           iqtree(f"-s {{dna}} -m {GTR}"), measure=DNA_LNL),
    search("infer --fast GTR", f"infer {{dna}} --model {GTR} --fast", 30, 500,
           iqtree_fast(f"-s {{dna}} -m {GTR}"), veryfasttree("-nt -gtr {dna}"),
           measure=DNA_LNL),
    search("infer --fast LG", f"infer {{protein}} --model {LG} --fast", 10, 200,
           iqtree_fast(f"-s {{protein}} -m {LG}"), veryfasttree("-lg {protein}"),
           measure=PROTEIN_LNL),
    search("infer --fast C20", "infer {protein} --model LG+C20+G4 --fast", 6, 100,
           iqtree_fast("-s {protein} -m LG+C20+G4 -mwopt")),
    search("infer NHS", "infer {shifted} --model T92+NHS+G4", 10, 400),
    search("infer --fast partitions", f"infer {{dna}} --model {GTR} --partitions {{parts}} --fast",
           10, 500, iqtree_fast(f"-s {{dna}} -m {GTR} -p {{parts}}")),
    search("infer alrt,ufboot", f"infer {{dna}} --model {GTR} --support alrt,ufboot", 10, 400,
           iqtree(f"-s {{dna}} -m {GTR} -alrt 1000 -B 1000")),
    search("infer bootstrap", f"infer {{dna}} --model {GTR} --support bootstrap --replicates 20",
           6, 200, raxml("-s {dna} -m GTRGAMMA -f a -x 1 -N 20", "RAxML_bestTree.run")),
    search("infer --each", f"infer {{genes}} --each --model {GTR} --fast", 6, 10,
           iqtree_fast(f"-S {{genes}} -m {GTR}"),
           measure=quality.MEAN_MISSED, unit="genes", large=(6, 1000)),
    Feature("fit GTR", f"fit {{dna}} --tree {{tree}} --model {GTR}", 30, 1000,
            (iqtree_fit(f"-s {{dna}} -te {{tree}} -m {GTR}"),), FITTED),
    Feature("fit LG --ancestral", f"fit {{protein}} --tree {{tree}} --model {LG} --ancestral",
            10, 200, (iqtree_fit(f"-s {{protein}} -te {{tree}} -m {LG} -asr"),), FITTED),
    Feature("fit GG98", "fit {shifted} --tree {rooted} --model GG98+G4", 10, 400,
            (peers.BPPML,), FITTED),
    Feature("fit 5 trees", f"fit {{dna}} --tree {{rivals}} --model {GTR}", 10, 400,
            (iqtree(f"-s {{dna}} -te {{tree}} -m {GTR} -z {{rivals}} -zb 10000 -au"),)),
    Feature("select DNA", "select {dna}", 10, 400, (peers.modelfinder("{dna}"),), quality.BIC),
    Feature("select protein", "select {protein}", 6, 90,
            (peers.modelfinder("{protein}"),), quality.BIC),
    Feature("check", f"check {{dna}} --model {GTR}", 15, 500, **PAIRWISE),
    Feature("bayes CAT-F81", "bayes {protein} --model CAT-F81+G4 --chains 1 --cycles 20", 8, 100,
            (peers.phylobayes("-cat -poisson", 10),)),
    Feature("bayes CAT-GTR", "bayes {protein} --model CAT-GTR+G4 --chains 1 --cycles 10", 8, 100,
            (peers.phylobayes("-cat -gtr", 5),)),
    Feature("bayes GTR", "bayes {dna} --model GTR+G4 --chains 1 --cycles 300", 6, 200,
            (peers.mrbayes(300),), quality.SAMPLES),
    Feature("diagnose", "diagnose {chains} --burnin 0", 20, 300, (peers.BPCOMP,), **TREES),
    Feature("predict", "predict {run} --skip-scores", 8, 100, (peers.READPB,)),
    Feature("distance TN93", "distance {dna}", 200, 500,
            (peers.SKBIO_NJ, veryfasttree("-nt -noml -nome {dna}")),
            MISSED, **PAIRWISE),
    Feature("distance LG", "distance {protein}", 30, 300,
            (r("phangorn", "x <- read.phyDat('{protein}', 'fasta', type = 'AA')",
               "write.tree(nj(dist.ml(x, 'LG')), 'tree.nwk')"),), MISSED, **PAIRWISE),
    Feature("distance bootstrap", "distance {dna} --method p --support bootstrap", 20, 300,
            (program("QuickTree", "quicktree -boot 100 {dna_stockholm} > tree.nwk"),),
            MISSED, **PAIRWISE),
    Feature("distance matrix", "distance {matrix}", 300, 0,
            (peers.PIQTREE_NJ,
             program("Clearcut", "clearcut --distance --seed=1 --in={matrix} --out=tree.nwk")),
            MISSED, **PAIRWISE),
    Feature("distance fractional", "distance {unaligned} --method fractional", 50, 300,
            (peers.ALFPY,), **PAIRWISE),
    Feature("distance mash", "distance {genomes} --method mash -k 21 --sketch 1000", 10, 50_000,
            (program("Mash", "mash triangle -i {genomes} > matrix"),), **PAIRWISE),
    Feature("distance spaced-words", "distance {genomes} --method spaced-words", 4, 20_000,
            (program("andi", "andi -t 1 {genomes} > matrix"),), **PAIRWISE),
    search("parsimony", "parsimony {dna}", 20, 500,
           r("phangorn", "x <- read.phyDat('{dna}', 'fasta')",
             "write.tree(pratchet(x, trace = 0), 'tree.nwk')"), measure=quality.STEPS),
    Feature("align", "align {unaligned}", 30, 100,
            (peers.FAMSA, program("Kalign 3", "kalign -n 1 -i {unaligned} -o alignment.fasta")),
            quality.PAIRS, powers=(1, 2)),
    Feature("recode", "recode {dna} --scheme ry", 100, 3000,
            (program("phyx", "pxrecode -s {dna} -r RY -o out"),)),
    Feature("simulate", "simulate --tree {rooted} --sites {sites} --model "
            "GTR{{2.1,5.3,0.7,1.4,6.2}}+F{{0.31,0.19,0.23,0.27}}+G4{{0.7}}", 100, 3000,
            (peers.EVOLVER,)),
    Feature("convert FASTA", "convert {dna} --format fasta", 100, 3000,
            (program("SeqKit", "seqkit seq -j 1 -v -w 0 {dna} > out"),)),
    Feature("convert to PHYLIP", "convert {dna} --format phylip", 100, 3000,
            (program("phyx", "pxs2phy -s {dna} -o out"),)),
    Feature("convert NEXUS", "convert {dna_nexus} --format fasta", 100, 3000,
            (program("phyx", "pxs2fa -s {dna_nexus} -o out"),)),
    Feature("convert genes", "convert {genes}", 20, 100,
            (program("phyx", "pxcat -s {genes}/* -p parts -o out"),), unit="genes"),
    Feature("tree compare", "tree compare {trees}", 30, 30,
            (raxml("-f r -z {trees} -m GTRGAMMA"),), powers=(1, 2), **TREES),
    Feature("tree consensus", "tree consensus {trees}", 50, 200,
            (raxml("-J MR -z {trees} -m GTRGAMMA"),), **TREES),
    Feature("tree root", "tree root {trees} --outgroup {tip}", 50, 100,
            (program("phyx", "pxrr -t {trees} -g {tip} -o out"),), **TREES),
    Feature("tree prune", "tree prune {trees} --drop-taxa {tip}", 50, 100,
            (program("phyx", "pxrmt -t {trees} -n {tip} -o out"),), **TREES),
    Feature("tree date", "tree date {rooted} --sites 1000 --root-age 100", 30, 0,
            (r("ape", "write.tree(chronos(read.tree('{rooted}'), quiet = TRUE), 'out')"),)),
    Feature("tree draw", "tree draw {rooted}", 500, 0,
            (r("ape", "svg('out.svg')", "plot(read.tree('{rooted}'))", "dev.off()"),)),
]
# fmt: on
