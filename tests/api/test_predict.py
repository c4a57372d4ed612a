import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from twins import random_tree

import heterotree
from heterotree import InputError, bayes, predict
from heterotree.data.alphabet import DNA
from heterotree.models.generator import make_generators
from heterotree.models.process import Process
from heterotree.runs.reporter import Reporter
from heterotree.statistics.composition import composition_statistics, state_counts
from heterotree.statistics.simulation import simulate_alignment
from heterotree.workflows.predict_summary import preference

SITES = 400


def simulated(profiles, seed):
    """Twelve taxa whose sites follow F81, each with one of `profiles`."""
    rng, count = np.random.default_rng(seed), len(profiles)
    generators = make_generators(np.ones((4, 4)) - np.eye(4), profiles)
    weights = np.full(count, 1 / count)
    process = Process(generators[None], profiles[None], profiles, np.ones(count), weights)
    return simulate_alignment(random_tree(12, rng), process, DNA, SITES, rng)


def short_run(data, model="GTR+G4", cycles=10, **options):
    return bayes(data, model=model, cycles=cycles, seed=1, threads=1, **options)


def table(path):
    with path.open(newline="") as handle:
        return list(csv.DictReader(handle, delimiter="\t"))


@pytest.fixture(scope="module")
def mixed():
    """Each site all but keeps to two bases, and a tenth of the cells are gaps."""
    pairs = [[a in pair for a in range(4)] for pair in zip(*np.triu_indices(4, 1), strict=True)]
    data = simulated(np.where(pairs, 0.495, 0.005), 1)
    gaps = np.random.default_rng(2).random(data.codes.shape) < 0.1
    return replace(data, codes=np.where(gaps, DNA.symbols.index("-"), data.codes).astype(np.uint8))


@pytest.fixture(scope="module")
def gtr(mixed, tmp_path_factory):
    return short_run(mixed, cycles=150, out=tmp_path_factory.mktemp("runs") / "gtr.bayes")


@pytest.fixture(scope="module")
def cat(mixed, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "cat.bayes"
    return short_run(mixed, "CAT-F81+G4", cycles=150, out=out)


@pytest.fixture(scope="module")
def both(gtr, cat, tmp_path_factory):
    out = tmp_path_factory.mktemp("both")
    return predict(gtr.folder, cat.folder, burnin=60, samples=40, seed=1, out=out)


def test_mixed_sites_fail_under_one_profile_and_pass_under_cat(both, mixed):
    one, many = both.runs
    assert one["checks"]["div"]["z"] > 5
    assert one["checks"]["div"]["p"] == 1 / 81
    assert "-m CAT-GTR+G4" in one["conclusions"][-1]
    assert all(abs(check["z"]) < 3 for check in many["checks"].values())
    assert not any("Next" in line for line in many["conclusions"])
    observed = composition_statistics(*state_counts(mixed))
    assert {name: c["observed"] for name, c in one["checks"].items()} == pytest.approx(observed)


def test_cross_validation_prefers_cat_for_mixed_sites(both):
    best, other = both.comparison
    assert (both.model, best["model"], other["model"]) == ("CAT-F81+G4", "CAT-F81+G4", "GTR+G4")
    assert both.checks == both.runs[1]["checks"]
    for name in ("loo", "waic"):
        assert other[f"{name}_difference"] < -4 * other[f"{name}_difference_se"]
    assert f"LOO-CV prefers {best['run']}" in both.describe()


def test_the_tables_add_up_to_the_result(both):
    sites, replicates = table(both.folder / "sites.tsv"), table(both.folder / "replicates.tsv")
    loo = np.array([float(row["loo"]) for row in sites]).reshape(2, SITES)
    assert loo.mean(axis=1) == pytest.approx([r["scores"]["loo"]["score"] for r in both.runs])
    apart = loo[0] - loo[1]
    assert [both.comparison[1][f"loo_difference{part}"] for part in ("", "_se")] == pytest.approx(
        [apart.mean(), apart.std(ddof=1) / SITES**0.5], rel=1e-4
    )
    div = np.array([float(row["div"]) for row in replicates]).reshape(2, 80)[1]
    check = both.checks["div"]
    assert check["z"] == pytest.approx((div.mean() - check["observed"]) / div.std(), abs=1e-3)
    assert len({(row["run"], row["chain"], row["cycle"]) for row in replicates}) == 160
    assert min(int(row["cycle"]) for row in replicates) > 60
    assert max(int(row["cycle"]) for row in replicates) == 150
    for key in ("observed", "expected"):
        mean = np.mean([taxon[key] for taxon in both.taxa.values()])
        assert mean == pytest.approx(both.checks["mean"][key])
    for taxon in both.taxa.values():
        assert taxon["z"] == pytest.approx((taxon["observed"] - taxon["expected"]) / taxon["sd"])


def test_a_taxon_of_odd_composition_is_named_and_an_empty_one_is_not_scored():
    rows = simulated(np.full((1, 4), 0.25), 3).sequences()
    rows["odd [one]"] = rows.pop("t3").replace("A", "G", 70)
    rows["empty"] = "-" * SITES
    result = predict(short_run(rows, cycles=100), burnin=40, skip_scores=True, seed=1)
    assert result.checks["max"]["z"] > 3
    assert abs(result.checks["div"]["z"]) < 3
    names = list(result.taxa)
    assert (names[0], names[-1], result.taxa["empty"]["z"]) == ("odd [one]", "empty", None)
    assert "odd [one] by" in result.describe()
    assert "--recode ry" in result.conclusions[-1]
    assert result.scores == {}


def test_threads_company_and_the_form_of_the_run_change_nothing(cat, both):
    alone = predict(cat, burnin="40%", samples=40, seed=1, threads=3)
    assert (alone.checks, alone.taxa, alone.scores) == (both.checks, both.taxa, both.scores)
    other = predict(cat, burnin=60, samples=40, seed=2, skip_scores=True)
    assert other.checks["div"]["expected"] != both.checks["div"]["expected"]


@pytest.mark.parametrize(("stage", "at"), [("Simulating", 5), ("Cross-validating", 9)])
def test_an_interrupted_run_goes_on_to_the_same_result(stage, at, cat, tmp_path, monkeypatch):
    options, seen = {"samples": 6, "seed": 1}, []
    whole = predict(cat, **options, threads=1)

    def progress(self, *step):
        seen.append(step[:2])
        if step[:2] == (stage, at):
            raise KeyboardInterrupt

    monkeypatch.setattr(Reporter, "progress", progress)
    with pytest.raises(KeyboardInterrupt):
        predict(cat, **options, threads=2, out=tmp_path)
    assert predict(cat, **options, threads=3, out=tmp_path).record == whole.record
    assert predict(cat, **options, out=tmp_path).record == whole.record
    assert len(seen) == len(set(seen)) == 24


def test_scores_are_not_compared_across_different_data(gtr, mixed):
    rows = mixed.sequences()
    for data, options, cause in [
        (mixed, {"recode": "ry"}, "alphabets differ"),
        (mixed, {"drop_taxa": ["t0"]}, "taxa differ"),
        (mixed, {"keep_sites": "1-300"}, "400 and 300 sites"),
        ({**rows, "t0": rows["t0"].replace("A", "C", 1)}, {}, "sequences or recodings differ"),
    ]:
        other = short_run(data, **options)
        with pytest.raises(InputError, match=f"{cause}.*--skip-scores"):
            predict(gtr, other)
    result = predict(gtr, other, skip_scores=True, samples=3)
    assert (len(result.runs), result.comparison) == (2, ())


def test_row_order_and_the_spelling_of_gaps_do_not_make_other_data(gtr, mixed):
    rows = {name: row.replace("-", "N") for name, row in reversed(mixed.sequences().items())}
    assert len(predict(gtr, short_run(rows), samples=2).comparison) == 2


def test_runs_that_read_ambiguity_codes_differently_are_not_compared(mixed):
    rows = mixed.sequences()
    rows["t0"] = "R" + rows["t0"][1:]
    with pytest.raises(InputError, match="ambiguity codes as missing"):
        predict(short_run(rows), short_run(rows, partial_ambiguity=True))


def test_the_burnin_is_by_default_the_runs_own(mixed):
    result = predict(short_run(mixed, burnin=7), skip_scores=True)
    assert (result.record["burnin"], result.record["replicates"]) == (7, 6)


def test_a_lead_within_two_standard_errors_is_no_preference():
    def verdict(difference):
        best = {"run": "a", "model": "GTR"}
        other = {"run": "b", "model": "HKY", "loo_difference": difference}
        return preference([best, {**other, "loo_difference_se": 0.1}])

    assert "do not choose" in verdict(-0.19)
    assert verdict(-0.21).startswith("LOO-CV prefers a (GTR), by 0.21 per site")


def test_doubtful_runs_are_warned_of(mixed, tmp_path):
    run = short_run(mixed, out=tmp_path)
    text = " ".join(predict(tmp_path, samples=99).warnings)
    for words in ("had not converged", "only 8 stored", "16 replicates", "fewer than 10 effective"):
        assert words in text
    assert "cycles that tune" in text
    (tmp_path / "result.json").write_text(json.dumps({**run.record, "converged": True}))
    assert "provisional" not in " ".join(predict(tmp_path).warnings)
    (tmp_path / "result.json").unlink()
    assert "unfinished" in " ".join(predict(tmp_path).warnings)


def test_mistakes_are_refused(gtr, mixed, tmp_path):
    for runs, options, message in [
        ([], {}, "needs a run"),
        ([tmp_path], {}, "holds no run"),
        ([[gtr]], {}, "argument of its own"),
        ([heterotree.convert(mixed)], {}, "is a ConvertResult"),
        ([gtr, gtr.folder], {}, "same run"),
        ([gtr], {"burnin": 150}, "leaves none"),
        ([gtr], {"burnin": 149}, "fewer than two stored"),
        ([gtr], {"samples": 1}, "--samples is 1"),
        ([gtr], {"out": gtr.folder, "force": True}, "folder of the run"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(*runs, **options)


def test_the_command_writes_beside_the_runs(gtr, cat, command, tmp_path, monkeypatch):
    for run in (gtr, cat):
        shutil.copytree(run.folder, tmp_path / run.folder.name)
    before = sorted((tmp_path / "cat.bayes").iterdir())
    plan = command("predict", "gtr.bayes", "cat.bayes/", "--dry-run")
    assert "in gtr_vs_cat.predict" in plan.out
    assert not (tmp_path / "gtr_vs_cat.predict").exists()
    monkeypatch.chdir("cat.bayes")
    done = command("predict", ".", "--samples", 3, "--skip-scores", "--burnin", "50%", "--json")
    assert json.loads(done.out)["burnin"] == 75
    assert (tmp_path / "cat.predict/result.json").read_text() == done.out
    assert sorted((tmp_path / "cat.bayes").iterdir()) == before
