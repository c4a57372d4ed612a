"""Checkpoints: JSON values and NumPy arrays in one .npz file, with no pickle."""

import json
import time
from typing import Any

import numpy as np

from heterotree.runs.folder import CHECKPOINT, Folder
from heterotree.runs.monitor import State

# Raise this when a method changes what it saves, so that old states are not misread.
FORMAT = 1
INTERVAL_SECONDS = 2.0
_ARRAY = "__array__"


class UnreadableCheckpointError(Exception):
    """The file is damaged, or in another format."""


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
        try:
            with path.open("rb") as handle, np.load(handle, allow_pickle=False) as archive:
                content = json.loads(
                    archive["json"].tobytes(),
                    object_hook=lambda item: archive[item[_ARRAY]] if _ARRAY in item else item,
                )
            version, states = content["format"], dict(content["states"])
        # Damage can surface as almost any error of zipfile, NumPy or json.
        except Exception as error:
            raise UnreadableCheckpointError(f"{path} is damaged") from error
        if version != FORMAT:
            raise UnreadableCheckpointError(f"{path} is in another version's format")
        self._states = dict(states)
        return states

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
        arrays: dict[str, Any] = {}

        def set_aside(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")
            name = f"array{len(arrays)}"
            arrays[name] = value
            return {_ARRAY: name}

        text = json.dumps({"format": FORMAT, "states": self._states}, default=set_aside)
        with self._folder.create(CHECKPOINT) as handle:
            header = np.frombuffer(text.encode(), np.uint8)
            np.savez(handle, allow_pickle=False, json=header, **arrays)
        self._unwritten = False
        # On a slow disk, write less often rather than spend over 2% of the run on it.
        now = time.monotonic()
        self._due = now + max(INTERVAL_SECONDS, 50 * (now - began))
