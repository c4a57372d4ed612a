"""What `predict` will take: threads, time and memory. Nothing here loads Numba."""

from collections.abc import Sequence

from heterotree.methods.bayes.cost import estimate
from heterotree.methods.likelihood.cost import Plan
from heterotree.runs.executor import available_cpus
from heterotree.workflows.predict import Job

_PASSES_PER_CYCLE = 30
_SECONDS_PER_THREAD = 5e-4  # the least work in one likelihood pass for which a thread pays


def plan_predict(jobs: Sequence[Job], threads: int | None) -> Plan:
    """The steps, with a rough time and peak memory."""
    steps, seconds, slowest, chain_megabytes, replicate_bytes = [], 0.0, 0.0, 0.0, 0
    for job in jobs:
        data, cells = job.data, job.data.codes.size
        checked, scored = (sum(map(len, part)) for part in (job.checked, job.scored))
        passes = sum(len(state.profiles) for chain in job.scored for state in chain)
        steps.append(f"Simulate {checked:,} replicates of {job.name} with the gaps of the data")
        if scored:
            steps.append(f"Score {scored:,} samples, in about {passes:,} passes of the likelihood")
        cycle, megabytes = estimate(data, job.posterior.model)
        one_pass = cycle / _PASSES_PER_CYCLE
        replicate = 3 * one_pass + 2e-8 * cells + 8e-5 * data.num_taxa
        seconds += passes * one_pass + checked * replicate
        slowest, chain_megabytes = max(slowest, one_pass), max(chain_megabytes, megabytes)
        replicate_bytes = max(replicate_bytes, 3 * cells + 20 * data.num_sites * data.alphabet.size)
    if len(jobs) > 1 and jobs[0].scored:
        steps.append("Rank the runs by LOO-CV")
    threads = int(threads or max(min(available_cpus(), slowest // _SECONDS_PER_THREAD), 1))
    megabytes = chain_megabytes + threads * replicate_bytes / 1e6
    return Plan(steps, 1 + seconds / threads, megabytes, threads)
