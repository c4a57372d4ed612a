"""The states from which an interrupted run resumes."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from heterotree.runs.archive import (
    INTERVAL_SECONDS,
    UnreadableArchiveError,
    next_due,
    read_archive,
    write_archive,
)
from heterotree.runs.folder import CHECKPOINT, EARLIER_CHECKPOINT, Folder
from heterotree.runs.monitor import State

# Raise this when a method changes what it saves, so that old states are not misread.
FORMAT = 2
_POOL_BELOW_BYTES = 1 << 16


class Checkpoints:
    """The latest state under each key, written out now and then.

    The file before the latest is kept too, so that damage costs seconds and not the run.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._states: dict[str, State] = {}
        self._unwritten = False
        self._due = time.monotonic() + INTERVAL_SECONDS

    def load(self, warn: Callable[[str], None]) -> dict[str, State]:
        """The states that an interrupted run left. They stay in the file until replaced."""
        path, earlier = self._folder.path / CHECKPOINT, self._folder.path / EARLIER_CHECKPOINT
        try:
            if path.exists():
                self._states = read_archive(path, FORMAT, "states")["states"]
        except UnreadableArchiveError as error:
            try:
                self._states = read_archive(earlier, FORMAT, "states")["states"]
            except UnreadableArchiveError:
                warn(f"{error}, so the run starts again from the beginning.")
            else:
                warn(f"{error}, so the run goes back to the one before it.")
                with self._folder.writing_errors():
                    earlier.replace(path)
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
            write_archive(handle, FORMAT, {"states": self._states}, _POOL_BELOW_BYTES)
            self._folder.remove(EARLIER_CHECKPOINT)
            with suppress(OSError):  # There is none yet, or the file system has no links.
                os.link(self._folder.path / CHECKPOINT, self._folder.path / EARLIER_CHECKPOINT)
        self._unwritten = False
        self._due = next_due(began)
