"""What a run would do, and what it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.errors import InputError
from heterotree.runs.folder import Record


@dataclass(frozen=True, eq=False)
class DryRun(Result):
    """The plan of a run. Time and memory are rough estimates, and nothing has been written."""

    @property
    def steps(self) -> tuple[str, ...]:
        return tuple(self.record["steps"])

    @property
    def seconds(self) -> float:
        return float(self.record["seconds"])

    @property
    def megabytes(self) -> float:
        return float(self.record["megabytes"])

    @property
    def threads(self) -> int:
        return int(self.record["threads"])

    def findings(self) -> list[str]:
        lines = [f"{number}. {step}" for number, step in enumerate(self.steps, 1)]
        lines += [
            f"Time: about {_duration(self.seconds)}",
            f"Memory: about {self.megabytes:,.0f} MB",
            f"Threads: {self.threads}",
        ]
        if self.record["out"]:
            lines.append(f"Output: {', '.join(self.record['files'])} in {self.record['out']}")
        return ["Plan (nothing has been written):", *lines]


def describe_plan(run: Run, files: Sequence[str], plan: Record) -> DryRun:
    """`plan` has at least `steps`, `seconds`, `megabytes` and `threads`."""
    run.check_files(files)
    try:
        run.check_memory(plan)
    except InputError as error:  # The plan may be for another machine.
        run.monitor.warn(str(error))
    out = None if run.path is None else str(run.path)
    return DryRun(run.record({"dry_run": True, **plan, "out": out}, files), None)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
