import csv
import json
import re

import numpy as np
import pytest

import heterotree
from heterotree.errors import InputError
from heterotree.runs.reporter import Reporter
from heterotree.workflows import null

AMINO_ACIDS = "ARNDCQEGHILKMFPSTWYV"


def star(odd=None, states="ACGT", sites=1500, taxa=8):
    """Sequences that redraw 30% of a root's sites: evenly, but the last from the states `odd`."""
    rng = np.random.default_rng(0)
    root, rows = rng.choice(list(states), sites), {}
    for taxon in range(taxa):
        own = rng.choice(list(odd if odd and taxon == taxa - 1 else states), sites)
        rows[f"t{taxon}"] = "".join(np.where(rng.random(sites) < 0.3, own, root))
    return rows


def check(data, **options):
    return heterotree.check(data, **{"seed": 1, "threads": 1, **options})


def table(path):
    with path.open(newline="") as handle:
        return list(csv.DictReader(handle, delimiter="\t"))


def test_a_gc_rich_taxon_is_named_and_ry_removes_its_bias():
    result = check(star("GC"))
    assert result.heterogeneous
    assert result.deviant_taxa[0] == "t7"
    # G+C rises by 0.3 / 2, and the mean follows by an eighth of that.
    assert result.taxa["t7"]["shift"] == pytest.approx(0.15 * 7 / 8, abs=0.025)
    assert result.recodings["ry"]["chi2"]["z"] < 3 < result.recodings["sw"]["chi2"]["z"]
    assert "t7 by" in result.conclusions[1]
    assert all(text in result.conclusions[-1] for text in ("-m T92+NHS+G4", "--recode ry"))
    assert not check(star("GC"), recode="ry").heterogeneous


@pytest.mark.parametrize(
    ("odd", "states", "model"),
    [
        ("GC", "ACGT", "T92+NHS+G4"),
        ("AG", "ACGT", "GTR+NHS+G4"),
        ("GARP", AMINO_ACIDS, "LG+NHS+G4"),
        ("DEST", AMINO_ACIDS, "LG+NHS+AX2+G4"),
        ("0", "01", "GTR+NHS+G4"),
    ],
)
def test_the_advice_follows_the_differences_and_runs(command, tmp_path, odd, states, model):
    rows = star(odd, states, taxa=4)
    (tmp_path / "a.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    options = re.findall(r"with (-\S+) ([^\s,]+)", check(rows).conclusions[-1])
    assert options[0] == ("-m", model)
    for option in options:
        assert command("infer", "a.fa", *option, "--fast", "--threads", 1, "--force").status == 0


def test_gaps_alone_raise_no_alarm_and_widen_the_null():
    rows = star()
    gappy = check(rows | {"t0": rows["t0"][:30].ljust(1500, "-"), "t1": "-" * 1500})
    assert not gappy.heterogeneous
    assert gappy.deviant_taxa == ()
    assert gappy.taxa["t1"]["z"] is None
    assert gappy.checks["max"]["expected"] > 10 * check(rows).checks["max"]["expected"]


def test_sites_with_few_states_fail_the_diversity_check():
    rng = np.random.default_rng(0)
    columns = [rng.choice(rng.choice(list(AMINO_ACIDS), 2), 12) for _ in range(300)]
    result = check({f"t{k}": "".join(row) for k, row in enumerate(np.transpose(columns))})
    assert result.checks["div"]["z"] > 5
    assert "--recode dayhoff6" in result.conclusions[-1]


def test_unusual_frequencies_alone_are_no_variation_among_sites():
    shares = ",".join(["0.17"] * 4 + ["0.02"] * 16)
    data = heterotree.simulate(taxa=12, model=f"LG+F{{{shares}}}+G4{{1}}", sites=1000, seed=1)
    assert check(data.alignment, model="LG+G4").checks["var"]["p"] > 0.99
    assert all(abs(each["z"]) < 3 for each in check(data.alignment).checks.values())


def test_differences_that_a_model_follows_do_not_hide_those_that_it_cannot():
    # Large differences in G+C, and a smaller one in purines, which T92 has no way to express.
    pi = (
        "[&pi={0.05,0.45,0.45,0.05}]",
        "[&pi={0.45,0.05,0.05,0.45}]",
        "[&pi={0.31,0.19,0.31,0.19}]",
    )
    tree = "((a{}:0.5,b:0.1):0.1,((c{}:0.5,d:0.1):0.1,e{}:0.5):0.1)[&pi=0.5];".format(*pi)
    data = heterotree.simulate(tree=tree, model="HKY{2}", sites=3000, seed=1).alignment
    tests = check(data, model="T92+NHS").record["verdict"]["tests"]
    assert tests["residual"] < 0.05 / 3 < tests["chi2"]
    assert not check(data, model="GTR+NHS").heterogeneous


def test_ry_loses_a_third_of_rare_even_changes():
    rng, rows = np.random.default_rng(0), {}
    root = rng.integers(4, size=20_000)
    for name in "abcd":
        changed = (root + (rng.random(len(root)) < 0.02) * rng.integers(1, 4, len(root))) % 4
        rows[name] = "".join(np.array(list("ACGT"))[changed])
    result = check(rows, model="JC")
    assert result.recodings["ry"]["lost"] == pytest.approx(1 / 3, abs=0.04)
    assert result.saturation == pytest.approx(1 - 0.75 * -np.expm1(-0.04 / 0.75) / 0.04, abs=0.015)


def test_identical_sequences_give_no_nan():
    result = check(dict.fromkeys("abc", "ACGTACGGTA"))
    assert (result.heterogeneous, result.saturation) == (False, None)
    assert "nan" not in result.describe()


def test_threads_and_row_order_do_not_matter():
    rows = star("GC")
    first, second = check(rows), check(dict(reversed(rows.items())), threads=2)
    assert first.record | {"inputs": 0} == second.record | {"inputs": 0}


def test_long_alignments_are_sampled_for_the_null_only(monkeypatch):
    monkeypatch.setattr(null, "MAX_CELLS", 8 * 1100)
    result = check(star("GC"))
    assert (result.record["simulated_sites"], result.taxa["t7"]["sites"]) == (1100, 1500)
    assert result.deviant_taxa[0] == "t7"


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    def interrupt(self, stage, *rest):
        if stage == "Simulating":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "progress", interrupt)
        with pytest.raises(KeyboardInterrupt):
            check(star(), out=tmp_path)
    assert (tmp_path / "checkpoint.npz").exists()
    assert check(star(), out=tmp_path).record == check(star()).record


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "HKY+PM2+PMSF"}, "no profiles for"),
        ({"replicates": 20}, "--replicates is 20"),
        ({"tree": "(t0,t1,(t2,t3));(t0,t2,(t1,t3));"}, "takes one tree"),
        ({"keep_taxa": "t0,t1"}, "at least 3 taxa"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        check(star(taxa=4), **options)


def test_the_command_writes_its_tables(command, tmp_path):
    rows = star("GC", taxa=4)
    rows['"odd"[one]'] = rows.pop("t3")
    (tmp_path / "a.fa").write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    (tmp_path / "a.nwk").write_text("""((t0,t2),(t1,'"odd"[one]'));""")
    line = ("check", "a.fa", "-t", "a.nwk", "-m", "HKY", "--threads", 1)
    assert "Simulate 100 replicates" in command(*line, "--dry-run").out
    assert not (tmp_path / "a.check").exists()
    record = json.loads(command(*line, "--json").out)
    assert set(record["checks"]["div"]) == {"observed", "expected", "sd", "z", "p"}
    assert heterotree.tree.compare(record["tree"], tmp_path / "a.nwk").rf == 0
    assert table(tmp_path / "a.check/composition.tsv")[0]["name"] == '"odd"[one]'
    pairs = table(tmp_path / "a.check/pairs.tsv")
    assert len(pairs) == 6
    for pair in pairs:
        differ = np.mean(
            [a != b for a, b in zip(rows[pair["first"]], rows[pair["second"]], strict=True)]
        )
        assert float(pair["p_distance"]) == pytest.approx(differ, 1e-5)
    assert record["conclusions"][-1] in command(*line).out


def test_thermus_is_flagged(data_folder):
    result = check(data_folder / "thermus/thermus5.nex")
    assert result.heterogeneous
    assert result.symmetry["stuart"]["significant_adjusted"] >= 6  # 3 G+C-rich taxa against 2


def test_a_tenth_of_whelan2017_is_enough_to_flag_it(data_folder):
    path = data_folder / "whelan2017/whelan2017_strict.fa.gz"
    result = check(path, keep_sites="random:10%", replicates=60)
    assert result.heterogeneous
    assert result.checks["div"]["z"] > 5
    # Giacomelli et al. (2022) report that Dayhoff-6 loses about half of the steps.
    assert result.recodings["dayhoff6"]["lost"] == pytest.approx(0.49, abs=0.03)
