"""Real faults against real processes: each command must still end with its unbroken result.

python benchmarks/faults.py [NAME ...]

Every command runs once unbroken on one thread. Then, in another folder and with two workers, it
meets a limit on file size, a rival, Ctrl-C and kills at random moments, and is run to its end.
"""

import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import heterotree

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from long_commands import results

REQUESTS = {
    "infer": "infer dna.fa -m GTR+G4 --support ufboot",
    "bootstrap": "infer dna.fa -m HKY --fast --support bootstrap --replicates 40",
    "each": "infer genes --each -m HKY",
    "fit": "fit dna.fa -t trees.nwk -m GTR+G4",
    "select": "select dna.fa --exhaustive --homogeneous",
    "check": "check dna.fa -m HKY --replicates 600",
    "bayes": "bayes dna.fa -m F81+G4 --cycles 80",
    "b-bin": "bayes dna.fa -m B-bin -k 5 --cycles 120 --keep-taxa six.txt",
    "predict": "predict bayes.whole",
    "audit": "audit dna.fa -m HKY --keep-taxa six.txt",
    "parsimony": "parsimony dna.fa --support bootstrap --replicates 300",
    "distance": "distance dna.fa --support bootstrap --replicates 2000",
    "align": "align dna.fa",
    "simulate": "simulate -t true.nwk -m JC --sites 300 --replicates 400",
    "date": "tree date trees.nwk --sites 1000",
}


def write_inputs():
    def draw(seed, taxa, sites):
        model = "HKY{3}+F{0.3,0.2,0.2,0.3}+G4{0.7}"
        return heterotree.simulate(model=model, taxa=taxa, sites=sites, seed=seed)

    drawn, genes = draw(0, 24, 1000), Path("genes")
    Path("dna.fa").write_text(heterotree.format_alignment(drawn.alignment, "fasta"))
    Path("true.nwk").write_text(heterotree.format_newick(drawn.tree))
    Path("six.txt").write_text("\n".join(drawn.alignment.names[:6]))
    trees = (heterotree.format_newick(draw(k, 24, 1).tree) for k in range(8))
    Path("trees.nwk").write_text("\n".join(trees))
    genes.mkdir()
    for k in range(40):
        text = heterotree.format_alignment(draw(k, 8, 300).alignment, "fasta")
        (genes / f"{k}.fa").write_text(text)


def start(name, out, threads, file_bytes=resource.RLIM_INFINITY):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits deafness.
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    line = [sys.executable, "-m", "heterotree", *REQUESTS[name].split(), "-o", out]
    line += ["--seed", "1"] * (name != "date")
    line += ["--threads", str(threads)] * (name not in ("date", "simulate"))
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(line, start_new_session=True, preexec_fn=prepare, **pipes)


def ended(process, *statuses):
    """Workers share the pipe, so this also waits for the last of them."""
    said = process.communicate(timeout=600)[1]
    assert process.returncode in statuses, (process.args, process.returncode, said)
    assert "Traceback" not in said, said
    return said


def working(name, out, threads):
    """A run that has claimed its folder, or ended."""
    log = Path(out, "log.txt")
    before = log.stat().st_size if log.exists() else 0
    process = start(name, out, threads)
    while process.poll() is None and not (log.exists() and log.stat().st_size > before):
        time.sleep(0.005)
    return process


def sweep(name, rng):
    whole, out = f"{name}.whole", f"{name}.broken"
    process, began = working(name, whole, 1), time.monotonic()
    ended(process, 0)
    seconds, expected, struck = time.monotonic() - began, results(whole), 0
    assert "File too large" in ended(start(name, out, 2, file_bytes=1500), 2)
    blows = [(os.killpg, signal.SIGINT), (os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL)]
    for number, (send, kind) in enumerate([*blows, rng.choice(blows)]):
        process = working(name, out, 2)
        if number == 0 and process.poll() is None:
            os.killpg(process.pid, signal.SIGSTOP)
            said = ended(start(name, out, 1), 0, 2)
            assert "in use by another run" in said or "finished" in said, said
            os.killpg(process.pid, signal.SIGCONT)
        time.sleep(rng.uniform(0, seconds * 0.7))
        if process.poll() is None:
            send(process.pid, kind)
        ended(process, 0, 130, -kind)
        if Path(out, "result.json").exists():
            break
        struck += 1
    else:
        ended(start(name, out, 2), 0)
    assert results(out).items() >= expected.items(), name
    print(f"{name}: the same result after a full disk, a rival and {struck} signals", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        for each in sys.argv[1:] or REQUESTS:
            if each == "predict" and not Path("bayes.whole").exists():
                ended(start("bayes", "bayes.whole", 1), 0)
            sweep(each, random.Random())
