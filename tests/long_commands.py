"""A tiny request for each command that can take long, and the files that they read.

tests/released_commands.tar.xz holds runs of these requests, so changing one orphans its run.
"""

import json
from pathlib import Path

ROWS = {
    "a": "GTATCCTTGATGCTCAACAATACTTTGAATGAGGGTAGCAGTGATGGTATGTATAATTTCAACTTAAGTTACTCGAGT",
    "b": "GTATCCTCGATGCTCCACAAAACTTTGAGTGAGTGTAGGAGTGATGGTATGTATTATTTCGAGTTAAGTTACCCGAGT",
    "c": "GTATCACGTTTACCCGGAAATAAGTCGAAATTTTGTAGCAGGTATGGAACATATAATCCCAAGTTAAGTTACTCGGGC",
    "d": "GTATCATCTATGCGTTAGGATAAACTGAAGGTTCGTTGCAGTGATGGTGTTTAGAGTCCCATTTCAAGATGGTCGGAT",
    "e": "GTATCATCTATGCTTAAGGATATACTGAACGTTCGTTGCAGTGATGGTTTTTAGAATCCCAATTCAAGATTCTCGGGC",
    "f": "GTGAAATCTATGCTTGAGAATAAATGGAAGGTTCGCAGCGGGCATTGTGTTTAAAATCCCAACGCATGATAAACGGGT",
}
TREE = "(((a:0.1,b:0.1):0.1,c:0.2):0.1,((d:0.1,e:0.15):0.1,f:0.2):0.1);\n"


def fasta(part=slice(None)):
    return "".join(f">{name}\n{row[part]}\n" for name, row in ROWS.items())


FILES = {
    "dna.fa": fasta(),
    **{f"genes/{k}.fa": fasta(slice(k, None, 3)) for k in range(3)},
    "one.nwk": TREE,
    "two.nwk": TREE + TREE.translate(str.maketrans("bc", "cb")),
    "parts.txt": "DNA, x = 1-40\nDNA, y = 41-78\n",
    "profiles.nex": "#nexus\nbegin models;\nfrequency x = 0.1 0.2 0.3 0.4;\n"
    "frequency y = 0.4 0.3 0.2 0.1;\nend;\n",
    "ages.txt": "a,b 10\n",
}
_ONCE = "--seed 1 --threads 1"
COMMANDS = {
    "infer": f"infer dna.fa -m HKY --fast --support ufboot,alrt {_ONCE}",
    "bootstrap": f"infer dna.fa -m JC --fast --support bootstrap --replicates 3 {_ONCE}",
    "each": f"infer genes --each -m JC --fast {_ONCE}",
    "fit": f"fit dna.fa -t two.nwk -m HKY --replicates 1000 {_ONCE}",
    "select": f"select dna.fa --models JC,K2P,HKY {_ONCE}",
    "check": f"check dna.fa -m HKY --replicates 60 {_ONCE}",
    "bayes": f"bayes dna.fa -m F81+G4 --cycles 12 {_ONCE}",
    "b-bin": f"bayes dna.fa -m B-bin -k 3 --cycles 12 {_ONCE}",
    "predict": f"predict chains --samples 6 {_ONCE}",
    "audit": f"audit dna.fa -m HKY --outgroup e,f {_ONCE}",
    "parsimony": f"parsimony dna.fa --support bootstrap --replicates 20 {_ONCE}",
    "distance": f"distance dna.fa --support bootstrap --replicates 20 {_ONCE}",
    "align": f"align dna.fa {_ONCE}",
    "simulate": "simulate -t one.nwk -m JC --sites 30 --replicates 3 --seed 1",
    "date": "tree date two.nwk --calibrations ages.txt --sites 78 --smoothing 10",
}
# The other kinds of checkpoint.
MORE_COMMANDS = {
    "lineages": f"infer dna.fa -m T92+NH --fast {_ONCE}",
    "mixture": f"infer dna.fa -m F81+profiles.nex --fast {_ONCE}",
    "partitions": f"fit dna.fa -t one.nwk -p parts.txt -m HKY {_ONCE}",
    "merge": f"select dna.fa -p parts.txt --merge --models JC,HKY {_ONCE}",
    "cat": f"bayes dna.fa -m CAT-F81+G4 --cycles 12 {_ONCE}",
    "exact": f"parsimony dna.fa --exact {_ONCE}",
    "mash": f"distance dna.fa --method mash -k 5 {_ONCE}",
    "spaced": f"distance dna.fa --method spaced-words {_ONCE}",
}


def write_inputs(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    """Every file, hidden ones too, but for the lock."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): p.read_bytes() for p in paths if p.suffix != ".lock"}


def results(folder):
    """The same, without what may differ between two runs to one result: times."""
    found = contents(folder)
    for name in ("log.txt", "report.html", "samples.npz"):
        if name in found:
            found[name] = None
    for name in (name for name in found if name.endswith(".trace")):  # `topo` is a time too.
        found[name] = [line.split()[:1] + line.split()[3:] for line in found[name].splitlines()]
    if "result.json" in found:
        found["result.json"] = json.loads(found["result.json"])
    return found
