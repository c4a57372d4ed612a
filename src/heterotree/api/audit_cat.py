"""The Bayesian analysis of a thorough audit."""

from heterotree.api.bayes import bayes
from heterotree.api.predict import predict
from heterotree.api.run import Run
from heterotree.workflows.audit import plan
from heterotree.workflows.audit.labels import Naming
from heterotree.workflows.audit.outcome import Outcome

_FOLDER = "cat"
_PREDICTIVE_SAMPLES = 50  # from each chain


def sample_cat(
    subject: plan.Subject, run: Run, threads: int | None, force: bool, quiet: bool
) -> Outcome:
    """A run of `bayes` in a folder of its own, where it resumes. It shares the scheduler."""
    # --force replaces the chains of an earlier audit, but not those that this one has begun.
    force = force and run.monitor.restore("cat begun") is None
    run.monitor.save("cat begun", {})
    sampled = bayes(
        subject.alignment,
        model=plan.cat_model(subject),
        until="acceptable",
        max_cycles=plan.MAX_CYCLES,
        seed=subject.seed,
        threads=threads,
        out=run.path and run.path / _FOLDER,
        force=force,
        quiet=quiet,
    )
    predicted = predict(
        sampled, samples=_PREDICTIVE_SAMPLES, skip_scores=True, seed=subject.seed, threads=threads
    )
    naming = Naming(subject.alignment.names, None, {})
    return Outcome(
        sampled.model,
        sampled.tree,
        {naming.split(split.taxa): split.frequency for split in sampled.splits},
        checks=predicted.record["checks"],
        caveat=None if sampled.converged else "its chains have not converged.",
        more={"cycles": sampled.cycles, "maxdiff": sampled.maxdiff},
    )
