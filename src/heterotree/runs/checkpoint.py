"""The states from which an interrupted run resumes."""

import time

from heterotree.runs.archive import INTERVAL_SECONDS, next_due, read_archive, write_archive
from heterotree.runs.folder import CHECKPOINT, Folder
from heterotree.runs.monitor import State

# Raise this when a method changes what it saves, so that old states are not misread.
FORMAT = 2


class Checkpoints:
    """The latest state under each key, written out now and then."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._states: dict[str, State] = {}
        self._unwritten = False
        self._due = time.monotonic() + INTERVAL_SECONDS

    def load(self) -> dict[str, State]:
        """The states that an interrupted run left. They stay in the file until replaced."""
        path = self._folder.path / CHECKPOINT
        if not path.exists():
            return {}
        self._states = read_archive(path, FORMAT, "states")["states"]
        return dict(self._states)

    def offer(self, states: dict[str, State]) -> None:
        self._states.update(states)
        self._unwritten = True
        self.write_if_due()

    def write_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.write()

    def write(self) -> None:
        if not self._unwritten:
            return
        began = time.monotonic()
        with self._folder.create(CHECKPOINT) as handle:
            write_archive(handle, FORMAT, {"states": self._states})
        self._unwritten = False
        self._due = next_due(began)
