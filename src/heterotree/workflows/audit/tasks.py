"""Run the analyses, here or on workers, so that each can be resumed and none can stop the rest.

A worker has no checkpoint file. So it works for a slice of time, hands back the states that it was
offered, and is given them again with the next slice.
"""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from heterotree.errors import InputError, MemoryLimitError
from heterotree.methods.likelihood.analysis import computing
from heterotree.runs.executor import Executor, is_remote
from heterotree.runs.interrupts import interrupts_kept
from heterotree.runs.monitor import Monitor, Section, State
from heterotree.workflows.audit import resolutions, searches
from heterotree.workflows.audit.outcome import Outcome, Results
from heterotree.workflows.audit.plan import CHECK, Analysis, Subject, expected_seconds, team

FIRST_SLICE = 60.0  # seconds
_GROWTH = 1.5  # of each further slice, which begins by redoing what checkpoints leave out
_NO_ROOM = (OSError, MemoryError, MemoryLimitError)

Function = Callable[[searches.Work], Outcome]

_FUNCTIONS: dict[str, Function] = {
    "check": searches.check,
    "homogeneous": searches.baseline,
    "recoded": searches.recoded,
    "logdet": searches.logdet,
    "nonhomogeneous": searches.lineages,
    "pmsf": searches.pmsf,
    "mixture": searches.in_full,
    "joint": searches.in_full,
}


class _SliceOver(BaseException):
    """No handler of failures must take this for one."""


@dataclass(frozen=True, eq=False)
class _Task:
    analysis: Analysis
    earlier: Mapping[str, Outcome]
    threads: int | None
    states: dict[str, State]


@dataclass(eq=False)
class _Keeper(Monitor):
    """Holds one analysis's checkpoints together, and passes them on to any `outer` monitor."""

    task: _Task
    outer: Monitor = field(default_factory=Monitor)
    deadline: float = float("inf")

    def __post_init__(self) -> None:
        self.states, self.warnings = dict(self.task.states), list[str]()

    def warn(self, message: str) -> None:
        self.warnings += [message] * (message not in self.warnings)

    def progress(self, stage: str, done: int, total: int | None, detail: str = "") -> None:
        self.outer.progress(f"{self.task.analysis.title}: {stage}", done, total, detail)

    def save(self, key: str, state: State) -> None:
        self.states[key] = state
        self.outer.save(self.task.analysis.name, {"states": dict(self.states)})
        if time.monotonic() > self.deadline and state is not self.task.states.get(key):
            raise _SliceOver

    def restore(self, key: str) -> State | None:
        return self.task.states.get(key)


def run_analyses(
    subject: Subject,
    analyses: Sequence[Analysis],
    threads: int | None,
    monitor: Monitor,
    sample_cat: Callable[[], Outcome],
) -> Results:
    """In stages, each of which starts from those before. `sample_cat` has workers of its own."""
    if subject.ascertainment:  # A checkpoint may hold the same request's analyses without it.
        monitor = Section(monitor, "asc")
    runner = _Runner(subject, threads, monitor)
    mixtures = [each for each in analyses if each.kind in ("mixture", "joint")]
    chains = [each for each in analyses if each.kind == "cat"]
    runner.run([CHECK])
    runner.run([each for each in analyses if each not in mixtures + chains])
    runner.run(mixtures)
    for task in runner.waiting(chains, threads):
        runner.record(task, _attempt(subject, task, _Keeper(task), lambda _: sample_cat()))
    return runner.results


class _Runner:
    def __init__(self, subject: Subject, threads: int | None, monitor: Monitor) -> None:
        self._subject, self._threads, self._monitor = subject, threads, monitor
        self.results = Results()

    def run(self, analyses: Sequence[Analysis]) -> None:
        subject, monitor = self._subject, self._monitor
        workers, each = (1, 1) if is_remote() else team(subject, analyses, self._threads)
        tasks = self.waiting(analyses, each)
        if workers == 1 and not is_remote():
            for task in tasks:
                with computing(monitor):
                    self.record(task, _attempt(subject, task, _Keeper(task, monitor)))
            return
        tasks.sort(key=lambda task: -expected_seconds(subject, task.analysis))
        with Executor(workers, partial(_itself, subject)) as executor:
            seconds = FIRST_SLICE
            while tasks:
                paused = []
                for index, state in executor.completed(partial(_work_for, seconds), tasks):
                    task = tasks[index]
                    if "states" in state:
                        monitor.save(task.analysis.name, state)
                        paused.append(_Task(task.analysis, task.earlier, each, state["states"]))
                    else:
                        self.record(task, state)
                    ended = sum(self.results.has(analysis.name) for analysis in analyses)
                    monitor.progress("Analyses", ended, len(analyses))
                tasks, seconds = paused, seconds * _GROWTH

    def waiting(self, analyses: Sequence[Analysis], threads: int | None) -> list[_Task]:
        """Take up the analyses that an interrupted run finished, and return the others."""
        earlier, tasks = dict(self.results.done), []
        for analysis in analyses:
            state = self._monitor.restore(analysis.name) or {"states": {}}
            if "states" in state:
                tasks.append(_Task(analysis, earlier, threads, state["states"]))
            else:
                self.record(_Task(analysis, earlier, threads, {}), state)
        return tasks

    def record(self, task: _Task, state: State) -> None:
        """A failure is kept like any other end, since later analyses have done without it."""
        name, title, monitor = task.analysis.name, task.analysis.title, self._monitor
        if "outcome" in state:
            self.results.done[name] = outcome = Outcome.from_state(state["outcome"])
            self.results.notes[name] = state["warnings"]
            monitor.note(f"{title}: done ({outcome.model}).")
        elif "skipped" in state:
            self.results.skipped[name] = state["skipped"]
            monitor.note(f"{title}: not needed, since {state['skipped']}.")
        else:
            self.results.failed[name] = state["error"]
            self.results.tracebacks[name] = state["traceback"]
            monitor.warn(f"{title} failed, and the audit goes on without it: {state['error']}")
        monitor.save(name, state)


def _itself(subject: Subject) -> Subject:
    return subject


def _work_for(seconds: float, subject: Subject, task: _Task) -> State:
    keeper = _Keeper(task, deadline=time.monotonic() + seconds)
    try:
        with computing(keeper):
            return _attempt(subject, task, keeper)
    except _SliceOver:
        return {"states": keeper.states}


def _attempt(
    subject: Subject, task: _Task, keeper: _Keeper, function: Function | None = None
) -> State:
    analysis = task.analysis
    if function is None:
        scored = analysis.method == "rell"
        function = resolutions.score_contests if scored else _FUNCTIONS[analysis.kind]
    try:
        with interrupts_kept():
            outcome = function(searches.Work(subject, analysis, task.earlier, task.threads, keeper))
    except resolutions.NothingContestedError:
        return {"skipped": "no well-supported clade is contested"}
    except Exception as error:
        # A full disk or memory is no verdict on the analysis: the run stops, and can resume.
        if isinstance(error, _NO_ROOM) or isinstance(error.__cause__, _NO_ROOM):
            raise
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return {"error": cause, "traceback": traceback.format_exc()}
    return {"outcome": outcome.to_state(), "warnings": keeper.warnings}
