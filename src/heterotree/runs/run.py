"""One run of one command, from its request to its result.

run = Run("convert", inputs, options, out=out, seed=seed, force=force, quiet=quiet)
...                                   # check the request; nothing is written yet
if run.finished:
    return run.finished
with run.working(["alignment.fasta"]):
    run.write("alignment.fasta", text)
    return run.finish({"format": "fasta"})
"""

import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from heterotree.errors import InputError
from heterotree.runs.cluster import Address, using
from heterotree.runs.folder import (
    CHECKPOINT,
    EARLIER_CHECKPOINT,
    MANIFEST,
    REPLACED,
    RESULT,
    Folder,
    Record,
    as_saved,
    format_record,
)
from heterotree.runs.identity import Input, check_seed, choose_seed, differences
from heterotree.runs.interrupts import interrupts_kept
from heterotree.runs.reporter import Reporter
from heterotree.version import __version__

FORMAT_VERSION = 1


class Run:
    """Making one only looks at the folder: it settles `seed` and `finished`, or refuses.

    `options` holds, as JSON values, every option that can change the result (so not threads).
    Those, and inputs, named in `adjustable` may differ from the folder's run: it is then taken up
    rather than refused, and `resumes` is set as it is for an interrupted one.
    With `out=None` nothing is ever written, and the rest works alike.
    With a Dask `scheduler`, every `Executor` made while `working` sends its tasks there.
    """

    def __init__(
        self,
        command: str,
        inputs: Mapping[str, Input],
        options: Record,
        *,
        out: str | os.PathLike[str] | None,
        seed: int | None = None,
        force: bool = False,
        quiet: bool = True,
        adjustable: Collection[str] = (),
        scheduler: Address | None = None,
    ) -> None:
        self.path = None if out is None else Path(out)
        self.monitor = Reporter(quiet=quiet)
        self.finished: Record | None = None
        self.folder = None if self.path is None else Folder(self.path)
        self.resumes = False
        self._force = force
        self._scheduler = scheduler
        self._adjustable = adjustable
        self._input_paths = [item.path for item in inputs.values() if item.path]
        self._files: dict[str, None] = {}  # an ordered set
        self._inherited: list[str] = []
        self._request: Record = {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "command": command,
            "seed": None if seed is None else check_seed(seed),
            "inputs": {role: item.record() for role, item in inputs.items()},
            "options": json.loads(json.dumps(options)),
        }
        if self.folder and (old := self.folder.manifest()) and self._continues(self.folder, old):
            self._request["seed"] = old["seed"]
            self.resumes = True
            self.finished = self._result(self.folder, old)
        elif seed is None:
            waiting = self._waiting()
            self._request["seed"] = waiting["seed"] if waiting else choose_seed()
        self.seed: int = self._request["seed"]
        if self.finished:
            self.monitor.note(f"{self.path} holds this run, finished. --force would run it again.")

    def check_files(self, files: Sequence[str]) -> None:
        """Refuse if the run could not write `files` without harm."""
        if self.folder:
            self.folder.check_free(files, self.folder.manifest(), self._input_paths)

    @contextmanager
    def working(
        self, files: Sequence[str], inspect: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """Take the folder for the work. `files` names all that the run will write.

        `inspect` sees the folder locked but still untouched, and so may refuse without harm,
        or have the earlier run replaced by unsetting `resumes`.
        """
        self._files = dict.fromkeys(files)
        self.check_files(files)
        with ExitStack() as stack:
            stack.enter_context(using(self._scheduler, self.monitor))
            if self.folder:
                stack.enter_context(self.folder.locked())
                stack.enter_context(self._claimed(self.folder, inspect))
            try:
                with interrupts_kept():
                    yield
            except BaseException as error:
                with suppress(InputError):  # A full disk must not hide the first error.
                    self.monitor.close(keep_state=True)
                    self.monitor.log(f"Stopped by {type(error).__name__}. {error}")
                raise
            self.monitor.close(keep_state=False)

    def declare(self, files: Sequence[str]) -> None:
        """While working, add files whose need has only now turned out."""
        new = [name for name in files if name not in self._files]
        self.check_files(new)
        self._files |= dict.fromkeys(new)
        if self.folder and new:
            self._write_manifest(self.folder)

    def has(self, name: str) -> bool:
        """Whether this run wrote the file before it was interrupted."""
        return self.resumes and self.path is not None and (self.path / name).exists()

    def write(self, name: str, text: str | Iterable[str]) -> None:
        """Write one of the run's files. Text in pieces is streamed, or unread with no folder."""
        if name not in self._files:
            raise ValueError(f"{name} was not declared to working()")
        if self.folder:
            with self.folder.create(name) as handle:
                for piece in [text] if isinstance(text, str) else text:
                    handle.write(piece.encode())

    def record(self, results: Record, files: Iterable[str]) -> Record:
        """`results` among the keys that every result.json has."""
        found = {**self._request, **results, **self.monitor.findings}
        return {**found, "warnings": self.monitor.warnings, "files": list(files)}

    def finish(self, results: Record) -> Record:
        """Write result.json, which marks the run as finished, and return what it holds."""
        found = self.record(results, self._files)
        record = as_saved(found)
        self.monitor.log("Finished.")
        if self.folder:
            for name in set(self._inherited) - set(self._files):
                self.folder.remove(Path(name).name)
            self._inherited = []
            self._write_manifest(self.folder)
            self.folder.write(RESULT, format_record(record))
            with suppress(InputError):  # The run has succeeded, whatever is left lying.
                self.folder.remove(EARLIER_CHECKPOINT)
                self.folder.remove(CHECKPOINT)
                self.folder.drop_replaced(self._input_paths)
        return record

    def _continues(self, folder: Folder, old: Record) -> bool:
        """Whether this run takes up the one in the folder, rather than replacing it."""
        found = differences(old, self._request, self._adjustable)
        if found and not self._force:
            raise InputError(
                f"{folder.path} holds a different run: {'; '.join(found)}. "
                "Choose another output folder with -o, or replace that run with --force."
            )
        # A job that is requeued with --force in its command line must not lose its progress.
        return not found and not (self._force and folder.result(old))

    def _waiting(self) -> Record | None:
        """The manifest of this very run, if it was unfinished when another began to replace it."""
        if not (self.path and (old := (aside := Folder(self.path / REPLACED)).manifest())):
            return None
        same = not differences(old, self._request, self._adjustable)
        return old if same and not aside.result(old) else None

    def _result(self, folder: Folder, old: Record) -> Record | None:
        """The folder's result, if it answers this very request."""
        result = folder.result(old)
        return result if result and not differences({**old, **result}, self._request) else None

    def _write_manifest(self, folder: Folder) -> None:
        files = list(dict.fromkeys([*self._files, *self._inherited]))
        folder.write(MANIFEST, format_record({**self._request, "files": files}))

    @contextmanager
    def _claimed(self, folder: Folder, inspect: Callable[[], None]) -> Iterator[None]:
        """A new run that is refused before it has anything to show leaves the folder as it was."""
        # Look again: another run may have come and gone before the lock was ours.
        old = folder.manifest()
        self.resumes = old is not None and self._continues(folder, old)
        if not self.resumes and (waiting := self._waiting()):  # A --force is being taken back.
            folder.clear(old["files"] if old else (), self._input_paths)
            folder.put_back()
            old, self.resumes = waiting, True
        if old and self.resumes and not self.finished and self._result(folder, old):
            raise InputError(
                f"Another process has just finished this very run in {folder.path}. "
                "The same command prints its result."
            )
        inspect()
        if old and not self.resumes:
            folder.set_aside(old, self._input_paths)
        # Files that the interrupted run declared along the way are still ours.
        self._inherited = old["files"] if old and self.resumes else []
        try:
            self._write_manifest(folder)
            folder.remove(RESULT)
            folder.log(
                f"heterotree {__version__} {self._request['command']}, seed {self.seed}, "
                f"{time.strftime('%Y-%m-%d %H:%M:%S %z')}\n"
            )
            self.monitor.attach(folder)
            yield
        except BaseException as error:
            refused = isinstance(error, InputError) and not self.resumes
            with suppress(InputError):
                if refused and not folder.holds_work(self._files):
                    folder.clear(self._files, self._input_paths)
                    folder.put_back()
                elif os.path.isdir(aside := folder.path / REPLACED):
                    self.monitor.note(f"Until this run ends, the one it replaces is in {aside}.")
            raise
