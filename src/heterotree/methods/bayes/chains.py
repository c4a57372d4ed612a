"""Chains run side by side until they agree.

They advance in rounds. In a round every chain runs the same cycles, as one batch in any worker.
Rounds are sized by the clock, which cannot change a sample: each cycle has a generator of its own.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from heterotree.errors import InputError
from heterotree.methods.bayes import schedule
from heterotree.methods.bayes.batches import Batch, Job, Stretch, load_code, run_batch, warm_up
from heterotree.methods.bayes.plan import Team
from heterotree.methods.bayes.samples import History, read_history
from heterotree.methods.bayes.schedule import Stop
from heterotree.methods.bayes.storage import Chain, Posterior, Stored, chain_files, save_posterior
from heterotree.runs import growing
from heterotree.runs.archive import next_due
from heterotree.runs.executor import Executor, is_remote
from heterotree.runs.folder import Folder
from heterotree.runs.monitor import Monitor
from heterotree.statistics.convergence import Convergence

# Long enough to hide the cost of a batch, and short enough for live progress.
ROUND_SECONDS = 0.5


class Chains:
    """The chains of a run. `posterior` is replaced whole, so it is sound whenever Ctrl-C comes.

    `burnin` gives the burn-in for a number of samples, or None if it would leave none.
    """

    def __init__(
        self,
        job: Job,
        posterior: Posterior,
        burnin: Callable[[int], int | None],
        folder: Folder | None,
        monitor: Monitor,
    ) -> None:
        self.posterior = self._saved = posterior
        self._job, self._burnin, self._folder, self._monitor = job, burnin, folder, monitor
        self._most_kept = schedule.most_kept(*job.alignment.codes.shape)
        self._assessed: tuple[int, Convergence] | None = None
        self._assessment_due = self._save_due = next_due(time.monotonic())
        self._round_cycles = 1
        if folder is None:
            self.history = History(job.alignment.names, len(posterior.chains))
            return
        for number, chain in enumerate(posterior.chains, 1):
            for name, mark in zip(chain_files(number), chain.marks, strict=True):
                growing.cut_back(folder, name, mark)
        if posterior.cycles < 0:
            # From here on, samples with no states beside them mean that a file was lost.
            save_posterior(folder, posterior)
        self.history = read_history(folder.path, posterior, monitor)

    def run(self, stop: Stop, team: Team) -> None:
        """Sample until `stop`, which may already have been reached, and save the states."""
        if not self._is_over(stop):
            setup = partial(self._job.sampler, team.threads)
            with Executor(team.workers, setup) as executor:
                try:
                    self._sample(stop, executor)
                except BaseException:
                    with suppress(InputError):  # A full disk must not hide the first error.
                        self._save_for_later()
                    raise
        if not self.posterior.halted:
            self.posterior = replace(self.posterior, halted=True)
        self._save()

    def assess(self) -> Convergence | None:
        """The diagnostics at the present cycle. None within the burn-in."""
        cycles, began = self.posterior.cycles, time.monotonic()
        if (burnin := self._burnin(cycles + 1)) is None:
            return None
        if self._assessed is None or self._assessed[0] != cycles:
            found = self.history.assess(burnin, fixed_topology=self._job.fixed_topology)
            self._assessed, self._assessment_due = (cycles, found), next_due(began)
        return self._assessed[1]

    def _is_over(self, stop: Stop) -> bool:
        cycles = self.posterior.cycles
        if cycles >= stop.limit:
            return True
        # A run is never judged where it merely happened to be interrupted.
        if stop.goal and (self.posterior.halted or cycles == stop.next_halt(cycles - 1)):
            found = self.assess()
            return found is not None and found.reaches(stop.goal)
        return False

    def _sample(self, stop: Stop, executor: Executor) -> None:
        if not is_remote():  # A cluster's workers compile for their own processors.
            if executor.workers > 1:
                # The workers load their code while this process compiles, if it has to.
                executor.map(load_code, range(executor.workers))
            warm_up(self._job, self._monitor.note)
        while not self._is_over(stop):
            halt = stop.next_halt(self.posterior.cycles)
            for cycles, stretches in self._rounds(executor, halt):
                self._record(cycles, stretches)
                self._show(stop, at_halt=cycles[-1] == halt)
                if time.monotonic() >= self._save_due:
                    self._save()

    def _rounds(self, executor: Executor, halt: int) -> Iterator[tuple[range, list[Stretch]]]:
        """The rounds up to `halt`. Each is handed over once the workers are busy with the next."""
        first, states = self.posterior.cycles + 1, [chain.last for chain in self.posterior.chains]
        cycles, coming = self._begin_round(executor, first, halt, states)
        while True:
            done, stretches = cycles, list(coming)
            seconds = max(stretch.seconds for stretch in stretches) / len(done)
            self._round_cycles = max(min(int(ROUND_SECONDS / seconds), 8 * self._round_cycles), 1)
            if done[-1] < halt:
                states = [stretch.last for stretch in stretches]
                cycles, coming = self._begin_round(executor, done.stop, halt, states)
            yield done, stretches
            if done[-1] == halt:
                return

    def _begin_round(
        self, executor: Executor, first: int, halt: int, states: list[Stored | None]
    ) -> tuple[range, Iterator[Stretch]]:
        job, cycles = self._job, range(first, min(first + self._round_cycles, halt + 1))
        stride = schedule.stride(cycles[-1], self._most_kept)
        batches = [
            Batch(number, cycles, state, stride, job.seed, None if first else job.tree)
            for number, state in enumerate(states, 1)
        ]
        return cycles, executor.map_shared(run_batch, batches)

    def _record(self, cycles: range, stretches: list[Stretch]) -> None:
        stride, chains = schedule.stride(cycles[-1], self._most_kept), []
        for index, (chain, new) in enumerate(zip(self.posterior.chains, stretches, strict=True)):
            self.history.columns = new.columns
            self.history.add(index, new.values, new.splits)
            marks = chain.marks
            if self._folder:
                trace, trees = chain_files(index + 1)
                marks = (
                    growing.append(self._folder, trace, marks[0], "".join(new.trace)),
                    growing.append(self._folder, trees, marks[1], "".join(new.trees)),
                )
            kept = tuple(item for item in (*chain.kept, *new.kept) if item[0] % stride == 0)
            chains.append(Chain(new.last, kept, marks))
        self.posterior = replace(
            self.posterior, chains=tuple(chains), cycles=cycles[-1], halted=False
        )

    def _show(self, stop: Stop, *, at_halt: bool) -> None:
        # Between checks the figures are only for show, so the clock may decide when.
        if at_halt or time.monotonic() >= self._assessment_due:
            self.assess()
        if self._assessed and self._assessed[1].columns:
            detail = self._assessed[1].brief()
        else:
            detail = "loglik " + ", ".join(f"{x:.0f}" for x in self.history.latest("loglik")[:4])
        self._monitor.progress("Cycles", self.posterior.cycles, stop.limit, detail)

    def _save(self) -> None:
        if self._folder and self.posterior is not self._saved:
            began = time.monotonic()
            save_posterior(self._folder, self.posterior)
            self._saved, self._save_due = self.posterior, next_due(began)

    def _save_for_later(self) -> None:
        self._save()
        if self._folder and (cycles := self.posterior.cycles) > 0:
            self._monitor.note(
                f"The chains are saved at cycle {cycles:,}. To summarise them as they are, "
                f"give --cycles {cycles} as the rule for stopping."
            )
