"""The monitor of a real run: terminal, log and checkpoints."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from heterotree.runs.checkpoint import Checkpoints
from heterotree.runs.display import Display
from heterotree.runs.folder import Folder
from heterotree.runs.monitor import Monitor, State

_WARNINGS_KEY = "__warnings__"
_LINE_SECONDS = 5.0
_muted = ContextVar("muted", default=False)


@contextmanager
def muted() -> Iterator[None]:
    """Runs made in here leave even their warnings to the result, for a larger run to report."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


class Reporter(Monitor):
    """Shows notes and progress, and once given a folder keeps a log and checkpoints there.

    `quiet` leaves only warnings on the terminal. The log gets everything.
    """

    def __init__(self, *, quiet: bool) -> None:
        self.warnings: list[str] = []
        self.findings: dict[str, object] = {}
        self._quiet, self._muted = quiet, _muted.get()
        self._display = Display()
        self._began = time.monotonic()
        self._line_due = self._began + _LINE_SECONDS
        self._unlogged: list[str] = []
        self._folder: Folder | None = None
        self._checkpoints: Checkpoints | None = None
        self._restored: dict[str, State] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def attach(self, folder: Folder) -> None:
        """Start to use `folder`, taking up what an interrupted run left there."""
        self._folder = folder
        self._checkpoints = Checkpoints(folder)
        self._flush_log()
        # Not kept as a warning: the result is the same as that of an unbroken run.
        self._restored = self._checkpoints.load(lambda why: self._say(f"Warning: {why}", show=True))
        if self._restored:
            self.note("Resuming from the checkpoint.")
            for message in self._restored[_WARNINGS_KEY]["messages"]:
                self.warn(message)

    def close(self, *, keep_state: bool) -> None:
        self._display.close()
        if keep_state and self._checkpoints:
            self._checkpoints.write()

    def log(self, message: str) -> None:
        """A line for the log alone."""
        self._unlogged += [f"[{self.seconds:8.1f} s] {line}\n" for line in message.splitlines()]
        self._flush_log()

    def note(self, message: str) -> None:
        self._say(message, show=not self._quiet)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self._say(f"Warning: {message}", show=True)

    def keep(self, key: str, value: object) -> None:
        self.findings[key] = value

    def progress(self, stage: str, done: int, total: int | None, detail: str = "") -> None:
        if not self._quiet:
            self._display.bar(stage, done, total, detail)
        if time.monotonic() >= self._line_due:
            # Lines thin out as a run grows long, so that a week's log stays readable.
            self._line_due = time.monotonic() + min(max(_LINE_SECONDS, self.seconds / 10), 600)
            count = f"{done}" if total is None else f"{done}/{total}"
            line = f"{stage}: {count} {detail}".rstrip()
            self._say(line, show=not (self._quiet or self._display.has_bar))
        if self._checkpoints:
            self._checkpoints.write_if_due()

    def save(self, key: str, state: State) -> None:
        if self._checkpoints:
            self._checkpoints.offer({key: state, _WARNINGS_KEY: {"messages": self.warnings[:]}})

    def restore(self, key: str) -> State | None:
        return self._restored.get(key)

    def _say(self, message: str, *, show: bool) -> None:
        if show and not self._muted:
            self._display.line(message)
        self.log(message)

    def _flush_log(self) -> None:
        if self._folder:
            text, self._unlogged = "".join(self._unlogged), []
            self._folder.log(text)
