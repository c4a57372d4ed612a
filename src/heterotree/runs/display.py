"""Notes and progress on standard error."""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# A run shorter than this shows no bar, and so never pays for importing rich.
BAR_DELAY_SECONDS = 1.0


class Display:
    """Plain lines, and below them a progress bar if standard error is a terminal."""

    def __init__(self) -> None:
        self.has_bar = sys.stderr.isatty()
        self._bar_due = time.monotonic() + BAR_DELAY_SECONDS
        self._bar: Progress | None = None
        self._stage: str | None = None

    def line(self, text: str) -> None:
        if self._bar is None:
            with suppress(OSError):  # The run goes on when its reader, such as head, has left.
                print(text, file=sys.stderr, flush=True)
        else:
            self._bar.console.out(text, highlight=False)

    def bar(self, stage: str, done: int, total: int | None, detail: str) -> None:
        if not self.has_bar or time.monotonic() < self._bar_due:
            return
        if self._bar is None:
            self._bar = _new_bar()
            self._bar.start()
        if stage != self._stage:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(stage, total=total, detail=detail)
            self._stage = stage
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, detail=detail)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = self._stage = None


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeElapsedColumn,
    )
    from rich.table import Column

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        # On a narrow terminal the bar gives way, not the figures.
        MofNCompleteColumn(table_column=Column(no_wrap=True)),
        TimeElapsedColumn(table_column=Column(no_wrap=True)),
        TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    )
