"""What `predict` will take: threads, time and memory. Nothing here loads Numba."""

from collections.abc import Sequence

from heterotree.methods.bayes.cost import estimate
from heterotree.methods.likelihood.cost import Plan
from heterotree.runs.executor import available_cpus
from heterotree.workflows.predict import Job

_SECONDS_PER_THREAD = 2e-3  # the least work on one sample for which a thread pays


def plan_predict(jobs: Sequence[Job], threads: int | None) -> Plan:
    steps, seconds, megabytes, samples = [], 0.0, 0.0, 0
    for job in jobs:
        data, states = job.data, job.data.alphabet.size
        checked, scored = (sum(map(len, part)) for part in (job.checked, job.scored))
        passes = sum(len(state.profiles) for chain in job.scored for state in chain)
        steps.append(f"Simulate {checked:,} replicates of {job.name} with the gaps of the data")
        if scored:
            steps.append(f"Score its sites under {scored:,} samples: {passes:,} likelihood passes")
        one_pass = data.codes.size * 4 * (states * states + 4 * states) * 5e-11
        seconds += (passes + checked) * one_pass + checked * 2e-8 * data.codes.size
        samples += checked + scored
        megabytes = max(megabytes, estimate(data, job.posterior.model)[1])
    if len(jobs) > 1 and jobs[0].scored:
        steps.append("Rank the runs by LOO-CV")
    if threads is None:
        threads = max(min(available_cpus(), int(seconds / samples / _SECONDS_PER_THREAD)), 1)
    replicate = max(
        job.data.num_sites * (3 * job.data.num_taxa + 20 * job.data.alphabet.size) for job in jobs
    )
    return Plan(steps, 1 + seconds / threads, megabytes + threads * replicate / 1e6, int(threads))
