"""Posterior predictive checks of `bayes` runs, and their comparison by cross-validation."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, burnin_count, check_count, check_threads
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.errors import InputError
from heterotree.methods.bayes.storage import Posterior, load_posterior
from heterotree.models.bayesian import PresenceModel
from heterotree.runs.cluster import Address
from heterotree.runs.folder import Folder, Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor
from heterotree.statistics.site_scores import LOW_ESS, Summary
from heterotree.workflows import predict_summary
from heterotree.workflows.predict import Job, data_difference, make_job, rank, run_job
from heterotree.workflows.predict_cost import plan_predict

if TYPE_CHECKING:
    from heterotree.api.bayes_result import BayesResult

_FEW_REPLICATES = 50  # z is then uncertain by a tenth of itself
_MANY_LOW_SITES = 0.1


@dataclass(frozen=True, eq=False)
class PredictResult(Result):
    """The checks and scores of one run. Of several, the properties give the one of best LOO-CV,
    or the first if the scores were skipped, and `runs` gives them all.
    """

    @property
    def model(self) -> str:
        return str(self.record["model"])

    @property
    def checks(self) -> dict[str, dict[str, Any]]:
        """For each statistic: `observed`, `expected`, `sd`, `z`, `p`, and the `fit` in words."""
        return dict(self.record["checks"])

    @property
    def taxa(self) -> dict[str, dict[str, Any]]:
        """The same for each taxon's departure from the mean composition, the highest z first."""
        return {taxon["name"]: taxon for taxon in self.record["taxa"]}

    @property
    def scores(self) -> dict[str, Summary]:
        """`loo` and `waic`, per site and with their errors. Empty if they were skipped."""
        return dict(self.record["scores"])

    @property
    def conclusions(self) -> tuple[str, ...]:
        return tuple(self.record["conclusions"])

    @property
    def runs(self) -> tuple[dict[str, Any], ...]:
        """The `model`, `checks`, `taxa` and `scores` of each run, in the order given."""
        return tuple(self.record.get("runs", [self.record]))

    @property
    def comparison(self) -> tuple[dict[str, Any], ...]:
        """Several runs ranked by LOO-CV, with their paired differences from the best."""
        return tuple(self.record["comparison"])

    def findings(self) -> list[str]:
        return predict_summary.overview(self.record)


class _Options(TypedDict, total=False):
    burnin: float | str | None
    samples: int | None
    skip_scores: bool
    seed: int | None
    threads: int | None
    scheduler: Address | None
    out: FilePath | None
    force: bool
    quiet: bool


@overload
def predict(
    *runs: "FilePath | BayesResult", dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def predict(
    *runs: "FilePath | BayesResult", dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> PredictResult: ...
def predict(
    *runs: "FilePath | BayesResult",
    burnin: float | str | None = None,
    samples: int | None = None,
    skip_scores: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Address | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> PredictResult | DryRun:
    """Test whether the model of a `bayes` run reproduces the data, and score it for comparison.

    Each run is an output folder or a result of `bayes`. An alignment is simulated from each of
    up to `samples` stored samples per chain, and the variation in composition across its sites
    and taxa is compared with the data's. LOO-CV and wAIC then rank runs on the same alignment.
    They cost a likelihood for every profile of a mixture, and `skip_scores` leaves them out.
    `burnin` is a number of cycles, a proportion or a percentage, and by default the run's own.
    With a Dask `scheduler`, the samples are shared among its workers.

    Files are written only if `out` names a folder, and the same call then resumes an
    interrupted run or returns a finished one.

    >>> predict("genes.bayes", seed=1).checks["div"]["z"]  # doctest: +SKIP
    """
    check_threads(threads)
    check_count("--samples", samples, least=2)
    samples = None if samples is None else int(samples)
    sources = _load(runs, out)
    jobs = [_job(source, burnin, samples, not skip_scores) for source in sources]
    if not skip_scores:
        _check_comparable(jobs)
    inputs = {
        "run" if len(sources) == 1 else f"run{number}": Input(source.posterior.digest, source.path)
        for number, source in enumerate(sources, 1)
    }
    cycles = [job.burnin for job in jobs]
    options = {"burnin": cycles if len(jobs) > 1 else cycles[0], "samples": samples}
    options["skip_scores"] = skip_scores
    run = Run(
        "predict",
        inputs,
        options,
        out=out,
        seed=seed,
        force=force,
        quiet=quiet,
        scheduler=scheduler,
    )
    for source, job in zip(sources, jobs, strict=True):
        _introduce(source, job, samples, run.monitor)
    if run.finished and not dry_run:
        return PredictResult(run.finished, run.path)
    compared = len(jobs) > 1 and not skip_scores
    files = ["checks.tsv", "taxa.tsv", "replicates.tsv"]
    files += ["scores.tsv", "sites.tsv"] * (not skip_scores) + ["comparison.tsv"] * compared
    cost = plan_predict(jobs, threads)
    if dry_run:
        return describe_plan(run, files, asdict(cost))

    each = (threads or 1) if scheduler else cost.threads  # threads in each process
    with run.working(files, plan=asdict(cost)):
        found = []
        for role, source, job in zip(inputs, sources, jobs, strict=True):
            found.append(run_job(job, role, run.seed, int(each), run.monitor))
            _conclude(found[-1].record, source, run.monitor)
            run.monitor.log(" ".join(found[-1].record["conclusions"]))
        comparison = rank(found) if compared else []
        records = {prediction.record["run"]: prediction.record for prediction in found}
        record = {**records[comparison[0]["run"] if compared else jobs[0].name]}
        record["comparison"] = comparison
        if compared:
            record["preference"] = predict_summary.preference(comparison)
            run.monitor.log(record["preference"])
        if len(jobs) > 1:
            record["runs"] = list(records.values())
        tables = predict_summary.tables(found, comparison)
        for name in files:
            run.write(name, tables[name])
        return PredictResult(run.finish(record), run.path)


@dataclass(frozen=True, eq=False)
class _Source:
    """`result` is the content of the run's result.json, which an unfinished run lacks."""

    name: str
    path: Path | None
    posterior: Posterior
    result: Record | None


def _load(runs: Sequence["FilePath | BayesResult"], out: FilePath | None) -> list[_Source]:
    if not runs:
        raise InputError("predict needs a run. Give the output folder of 'heterotree bayes'.")
    sources: list[_Source] = []
    for number, given in enumerate(runs, 1):
        if isinstance(given, str | os.PathLike):
            posterior, folder = load_posterior(given), Folder(Path(given))
            result = folder.result(folder.manifest() or {"files": []})
            source = _Source(str(folder.path), folder.path, posterior, result)
        elif isinstance(given, Result) and given.record["command"] == "bayes":
            if isinstance(given, DryRun):
                raise InputError(f"Run {number} is only a plan. Call bayes without dry_run.")
            name = str(given.folder or f"run {number}")
            source = _Source(name, given.folder, given.posterior, given.record)
        else:
            raise InputError(
                f"Run {number} is a {type(given).__name__}. Give each run as an argument of its "
                "own: the output folder or the result of bayes."
            )
        for other in sources:
            if other.name == source.name or other.posterior.digest == source.posterior.digest:
                raise InputError(f"{other.name} and {source.name} are the same run. Give it once.")
        # With --force, the samples themselves would be removed.
        if out and source.path and Path(out).resolve() == source.path.resolve():
            raise InputError(
                f"{out} is the folder of the run to be checked. "
                "Choose another output folder with -o."
            )
        sources.append(source)
    return sources


def _job(source: _Source, burnin: float | str | None, samples: int | None, score: bool) -> Job:
    posterior = source.posterior
    if isinstance(posterior.model, PresenceModel):
        raise InputError(
            f"{source.name} is a run of B-bin. predict checks the composition of aligned sites and "
            "scores them as independent, and neither suits words. Give a run of another model, or "
            "use 'heterotree diagnose' on this one."
        )
    if burnin is None and source.result:
        burnin = source.result["burnin"]
    dropped = burnin_count(burnin, posterior.cycles, f"cycles of {source.name}")
    job = make_job(source.name, posterior, dropped, samples, score)
    if min(map(len, job.checked)) < 2:
        raise InputError(
            f"A chain of {source.name} has fewer than two stored samples after a burn-in of "
            f"{dropped:,} of its {posterior.cycles:,} cycles. Lower --burnin, or extend the run "
            "with a larger --cycles."
        )
    if job.data.codes.min() >= job.data.alphabet.size:
        raise InputError(
            f"The alignment of {source.name} holds only gaps and ambiguity codes, so there is "
            "nothing to predict. Give a run on data."
        )
    return job


def _check_comparable(jobs: Sequence[Job]) -> None:
    for job in jobs[1:]:
        if cause := data_difference(jobs[0], job):
            raise InputError(
                f"LOO-CV and wAIC cannot compare {jobs[0].name} with {job.name}: {cause}. "
                "Give runs on the same data, or add --skip-scores for the predictive checks alone."
            )


def _introduce(source: _Source, job: Job, samples: int | None, monitor: Monitor) -> None:
    """Say what will be used of a run, and what makes it less than trustworthy."""
    name, replicates = source.name, sum(map(len, job.checked))
    scored = f" and {sum(map(len, job.scored)):,} for the scores" if job.scored else ""
    monitor.note(
        f"{name}: {source.posterior.model.name}, cycles {job.burnin + 1:,} to "
        f"{source.posterior.cycles:,}; {replicates:,} samples for the checks{scored}."
    )
    if source.result is None or not source.result["converged"]:
        state = "had not converged" if source.result else "are unfinished"
        monitor.warn(
            f"The chains of {name} {state}, so its checks and scores are provisional. "
            "'heterotree diagnose' shows what is missing."
        )
    if samples and samples > (stored := min(map(len, job.checked))):
        monitor.warn(
            f"--samples is {samples:,}, but {name} has only {stored:,} stored samples per chain "
            "after the burn-in. All are used."
        )
    if replicates < _FEW_REPLICATES:
        monitor.warn(
            f"{name} gives only {replicates} replicates, so z and p are rough. "
            f"Use {_FEW_REPLICATES} or more, by a longer run or a larger --samples."
        )


def _conclude(record: Record, source: _Source, monitor: Monitor) -> None:
    record["converged"] = None if source.result is None else source.result["converged"]
    record["conclusions"] = predict_summary.conclusions(record)
    if not record["scores"]:
        return
    if record["chains"] == 1:
        monitor.warn(
            f"{source.name} has one chain, so its scores are not corrected for bias. "
            "Run bayes with two or more chains."
        )
    if (low := record["scores"]["loo"]["low_ess"]) > _MANY_LOW_SITES:
        monitor.warn(
            f"In {source.name}, the LOO-CV of {low:.0%} of the sites rests on fewer than {LOW_ESS} "
            "effective samples, so the score may be too high. Use more, by a larger --samples "
            "or a longer run."
        )
