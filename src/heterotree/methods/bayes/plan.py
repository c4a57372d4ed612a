"""What a run of chains will take: processes, threads, time and space. Nothing here loads Numba."""

import math
from dataclasses import dataclass
from typing import Any

from heterotree.data.memory import processes_that_fit
from heterotree.methods.bayes import schedule
from heterotree.methods.bayes.batches import Job
from heterotree.methods.bayes.cost import estimate
from heterotree.methods.bayes.schedule import Stop
from heterotree.methods.bayes.storage import Posterior
from heterotree.runs.executor import available_cpus, is_remote

# A cycle must offer a thread this much work, and a whole chain must offer a process that much.
_THREAD_SECONDS, _PROCESS_SECONDS = 0.02, 1.0
_PARENT_MEGABYTES = 250


@dataclass(frozen=True)
class Team:
    """`workers` processes, each with `threads` threads."""

    workers: int
    threads: int


@dataclass(frozen=True)
class Plan:
    """`seconds` and `disk_megabytes` are for a run that goes on to its limit."""

    outline: str
    team: Team
    cycle_seconds: float
    seconds: float
    megabytes: float
    disk_megabytes: float

    def record(self) -> dict[str, Any]:
        return {
            "steps": [
                self.outline.rstrip("."),
                f"Take about {self.cycle_seconds:.2g} s a cycle; the time below is for every cycle",
                f"Summarise the samples, which fill up to about {self.disk_megabytes:,.0f} MB",
            ],
            "cycle_seconds": self.cycle_seconds,
            "seconds": self.seconds,
            "megabytes": self.megabytes,
            "disk_megabytes": self.disk_megabytes,
            "processes": self.team.workers,
            "threads": self.team.workers * self.team.threads,
        }


def divide_threads(asked: int | None, chains: int, cycle_seconds: float, cycles: int) -> Team:
    """A core gains more as a chain's process than as one of its threads, so chains come first."""
    if is_remote():
        return Team(chains, max((asked or 1) // chains, 1))
    total = asked or available_cpus()
    workers = min(total, chains)
    if asked is not None:
        return Team(workers, total // workers)
    if cycle_seconds * cycles < _PROCESS_SECONDS:
        workers = 1
    return Team(workers, max(min(total // workers, int(cycle_seconds / _THREAD_SECONDS)), 1))


def plan_chains(job: Job, posterior: Posterior, stop: Stop, threads: int | None) -> Plan:
    """The plan for taking the chains from where `posterior` has them."""
    chains, (taxa, sites) = len(posterior.chains), job.alignment.codes.shape
    seconds, megabytes = estimate(job.alignment, job.model)
    left = max(stop.limit - posterior.cycles, 0)
    states = chains * min(schedule.most_kept(taxa, sites), stop.limit) * (2 * sites + 32 * taxa)
    lines = chains * stop.limit * (sum(map(len, job.alignment.names)) + 30 * taxa + 100)
    # With a goal, a huge limit only says "do not give up", and must not get the run refused.
    likely = min(stop.limit, posterior.cycles + schedule.MAX_CYCLES) if stop.goal else stop.limit
    held = states + chains * likely * (16 * taxa + 64)
    fitting = processes_that_fit(chains, megabytes, _PARENT_MEGABYTES + held / 1e6)
    team = divide_threads(threads, chains if threads or is_remote() else fitting, seconds, left)
    seconds *= math.ceil(chains / team.workers) / team.threads
    return Plan(
        _outline(chains, posterior.cycles, stop),
        team,
        seconds,
        1 + seconds * left,
        _PARENT_MEGABYTES * (team.workers > 1) + team.workers * megabytes + held / 1e6,
        (taxa * sites + states + lines) / 1e6,
    )


def _outline(chains: int, done: int, stop: Stop) -> str:
    who = "1 chain" if chains == 1 else f"{chains} chains"
    if done >= stop.limit:
        return f"Keep {who} at cycle {done:,}: no more were asked for."
    verb = f"Continue {who} from cycle {done:,}" if done > 0 else f"Run {who}"
    if stop.goal:
        return f"{verb} until convergence is {stop.goal}, or to cycle {stop.limit:,} at most."
    return f"{verb} to cycle {stop.limit:,}."
