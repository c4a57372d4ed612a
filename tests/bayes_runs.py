"""A small `bayes` run, and what must be the same in two folders that hold it."""

import json

import heterotree
from heterotree.methods.bayes.storage import load_posterior

SEQUENCES = {
    "ant": "ACGTACGTTAGCCATGGCATTACGGATCCATG",
    "bee": "ACGTACGTTAGCCATGGCATTACGGATTCATA",
    "cod": "ACGAACGCTAGCCTTGGCGTTACGGACCCAT-",
    "dab": "ACGAACGCTAGTCTTGGCGTTATGGACCCRTG",
    "eel": "ATGAACGCTGGCCTTAGCATTACGGGCCCACG",
}
TREE = "((ant,bee),(cod,(dab,eel)));"
MODEL = "CAT-F81+G4"


def sample(out=None, sequences=SEQUENCES, **options):
    return heterotree.bayes(
        sequences, out=out, **{"model": MODEL, "seed": 5, "threads": 1, **options}
    )


def write_fasta(path):
    path.write_text("".join(f">{name}\n{row}\n" for name, row in SEQUENCES.items()))
    return path


def plain(state):
    return repr({key: getattr(x, "tolist", lambda x=x: x)() for key, x in vars(state).items()})


def outcome(folder):
    """Everything in the folder but paths and times."""
    record = json.loads((folder / "result.json").read_text())
    found = {"record": {**record, "inputs": None}}
    for name in set(record["files"]) - {"samples.npz"}:
        lines = (folder / name).read_text().splitlines()
        if name.endswith(".trace"):
            lines = [cells[:1] + cells[3:] for cells in map(str.split, lines)]
        found[name] = lines
    posterior = load_posterior(folder)
    found["states"] = [list(map(plain, chain)) for chain in posterior.states(0)]
    found["digest"] = posterior.digest
    return found
