"""A run of a public function, which ends by writing its report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from heterotree.data.memory import require_memory
from heterotree.runs import run
from heterotree.runs.folder import REPORT, Folder, Record, as_saved
from heterotree.runs.interrupts import interrupts_kept
from heterotree.runs.monitor import Monitor

_SHOWN = "shown in the report"


def show(monitor: Monitor, name: str, value: object) -> None:
    """Hand the report something that result.json does not hold: an argument of `Subject`."""
    monitor.keep(f"{_SHOWN}:{name}", value)


class Run(run.Run):
    """The run that every command makes.

    The report belongs to the run, as the log does, and like the log is not among its `files`.
    """

    def check_files(self, files: Sequence[str]) -> None:
        super().check_files([*files, REPORT])

    def check_memory(self, plan: Record) -> None:
        """The plan's `megabytes` are those of all its `processes`, of which there may be one."""
        megabytes, processes = plan["megabytes"], plan.get("processes", 1)
        if self._scheduler is None:
            require_memory(megabytes, processes=processes)
        else:
            require_memory(megabytes / processes)

    @contextmanager
    def working(
        self,
        files: Sequence[str],
        inspect: Callable[[], None] = lambda: None,
        *,
        plan: Record | None = None,
    ) -> Iterator[None]:
        """With the `plan` that a dry run would describe, refuse first if it cannot fit."""
        if plan:
            self.check_memory(plan)
        with super().working([*files, REPORT], inspect):
            if self.folder:  # A run that is taken up again must not keep its old conclusion.
                self.folder.remove(REPORT)
            yield

    def record(self, results: Record, files: Iterable[str]) -> Record:
        record = super().record(results, [name for name in files if name != REPORT])
        return {key: value for key, value in record.items() if not key.startswith(_SHOWN)}

    def finish(self, results: Record) -> Record:
        if self.folder:
            try:
                with interrupts_kept():
                    self._write_report(self.folder, self.record(results, self._files))
            except Exception as error:  # Days of work must not be lost over a figure.
                self.monitor.warn(
                    f"{REPORT} could not be written ({type(error).__name__}: {error}). "
                    "The other results are complete."
                )
        return super().finish(results)

    def _write_report(self, folder: Folder, record: Record) -> None:
        from heterotree.report.build import report_html
        from heterotree.report.subject import Subject

        shown: dict[str, Any] = {
            key.partition(":")[2]: value
            for key, value in self.monitor.findings.items()
            if key.startswith(_SHOWN)
        }
        folder.write(REPORT, report_html(Subject(as_saved(record), folder.path, **shown)))
