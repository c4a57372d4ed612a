"""The output folder: who owns its files, who may write to it, and writing them whole."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

from heterotree.errors import InputError

Record = dict[str, Any]

MANIFEST = "run.json"
RESULT = "result.json"
LOG = "log.txt"
REPORT = "report.html"
CHECKPOINT = "checkpoint.npz"
EARLIER_CHECKPOINT = ".checkpoint.earlier.npz"
REPLACED = ".replaced"
MATRIX = "distances"  # the key in a record of the square of distances, as lists
_LOCK = ".heterotree.lock"
_BUFFER_BYTES = 1 << 19  # Many small writes cost the system more than a few large ones.
_MANIFEST_KEYS = {"format_version", "command", "seed", "inputs", "options", "files"}


def format_record(record: Record) -> str:
    """The text of result.json."""
    rows = record.get(MATRIX)
    if not rows or list(zip(*rows, strict=True)) != list(map(tuple, rows)):
        return json.dumps(record, indent=2, allow_nan=False) + "\n"
    # Spelling a float is slow, and indenting it slower. So a row is a line, and half are mirrored.
    lower = [
        json.dumps(row[:k], allow_nan=False)[1:-1].split(", ") for k, row in enumerate(rows, 1)
    ]
    columns = enumerate(zip_longest(*lower))
    lines = ",\n".join(f"    [{', '.join([*lower[k][:k], *column[k:]])}]" for k, column in columns)
    key = f'\n  "{MATRIX}": ['
    return format_record(record | {MATRIX: []}).replace(key, f"{key}\n{lines}\n  ")


def as_saved(record: Record) -> Record:
    """What result.json gives back. A matrix is that already, and is large."""
    matrix = {MATRIX: record[MATRIX]} if MATRIX in record else {}
    saved: Record = json.loads(json.dumps(record | dict.fromkeys(matrix), allow_nan=False))
    return saved | matrix


class Folder:
    """A folder that holds at most one run.

    The manifest is written before anything else and lists every file that the run may write.
    A file that it does not list is the user's, and is never replaced or removed.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def manifest(self) -> Record | None:
        """The description of the run that the folder holds, if any."""
        record = self._read(MANIFEST)
        return record if record and record.keys() >= _MANIFEST_KEYS else None

    def result(self, manifest: Record) -> Record | None:
        """The run's result, if it finished and its files are all still there."""
        if all((self.path / name).exists() for name in manifest["files"] if name != REPORT):
            return self._read(RESULT)
        return None

    def check_free(
        self, files: Collection[str], old: Record | None, inputs: Collection[Path]
    ) -> None:
        """Refuse a run whose `files` would replace one of its inputs or a file of the user's."""
        owned = set(_names(old["files"]) if old else [])
        for name in reversed(_names(files)):
            path = self.path / name
            if _is_among(path, inputs):
                raise InputError(
                    f"{path} is an input of this run, which would write a file of that name. "
                    "Choose another output folder with -o."
                )
            if name not in owned and os.path.lexists(path):
                cause = "heterotree has no record of writing it"
                if name == MANIFEST:
                    cause = "is either damaged or not heterotree's"
                raise InputError(
                    f"{path} is in the way, and {cause}. "
                    "Move it, or choose another output folder with -o."
                )

    def holds_work(self, files: Collection[str]) -> bool:
        """Whether a run that writes `files` has anything to show."""
        paths = (self.path / name for name in (CHECKPOINT, *files))
        return any(os.path.exists(path) and os.path.getsize(path) for path in paths)

    def clear(self, files: Collection[str], inputs: Collection[Path]) -> None:
        """Remove a run, but for any of its files that is among `inputs`."""
        for name in _names(files):
            if not _is_among(self.path / name, inputs):
                self.remove(name)

    def set_aside(self, old: Record, inputs: Collection[Path]) -> None:
        """Make way for another run, which may yet fail, by moving this one to `REPLACED`."""
        aside = Folder(self.path / REPLACED)
        if earlier := aside.manifest():
            if aside.result(earlier) and not self.result(old):
                self.clear(old["files"], inputs)
                return
            self.drop_replaced(inputs)
        with self.writing_errors():
            aside.path.mkdir(exist_ok=True)
            try:
                for name in _names(old["files"]):
                    path, target = self.path / name, aside.path / name
                    self._partial(name).unlink(missing_ok=True)
                    if _is_among(target, inputs) and not _is_among(path, inputs):
                        path.unlink(missing_ok=True)
                    elif os.path.lexists(path) and not _is_among(path, inputs):
                        path.replace(target)
            except OSError:
                self.put_back()
                raise

    def put_back(self) -> None:
        """Undo `set_aside`."""
        self._empty_replaced(lambda path: path.replace(self.path / path.name))

    def drop_replaced(self, inputs: Collection[Path]) -> None:
        def drop(path: Path) -> None:
            if not _is_among(path, inputs):
                path.unlink()

        self._empty_replaced(drop)

    def _empty_replaced(self, take: Callable[[Path], object]) -> None:
        aside = self.path / REPLACED
        if aside.is_dir():
            with self.writing_errors():
                for path in sorted(aside.iterdir(), key=lambda path: path.name != MANIFEST):
                    take(path)
            with suppress(OSError):
                aside.rmdir()

    def remove(self, name: str) -> None:
        with self.writing_errors():
            (self.path / name).unlink(missing_ok=True)
            self._partial(name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and keep other runs out. The lock dies with the process."""
        lock = self.path / _LOCK
        with self.writing_errors():
            is_new = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            handle = lock.open("ab")
        with handle:
            if not _try_lock(handle):
                raise InputError(
                    f"{self.path} is in use by another run of heterotree. "
                    "Wait for it to end, or choose another output folder with -o."
                )
            try:
                yield
            except InputError:
                with suppress(OSError):
                    if is_new and list(self.path.iterdir()) == [lock]:
                        lock.unlink()
                        self.path.rmdir()
                raise

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """Write a file that appears whole or not at all."""
        partial = self._partial(name)
        try:
            with self.writing_errors():
                with partial.open("wb", _BUFFER_BYTES) as handle:
                    yield handle
                    handle.flush()
                    os.fsync(handle.fileno())
                partial.replace(self.path / name)
        finally:
            with suppress(OSError):
                partial.unlink()

    def write(self, name: str, text: str) -> None:
        with self.create(name) as handle:
            handle.write(text.encode())

    def log(self, text: str) -> None:
        with self.writing_errors(), (self.path / LOG).open("ab") as handle:
            handle.write(text.encode(errors="backslashreplace"))

    @contextmanager
    def writing_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write to the folder {self.path}: {error.strerror}. Put that right and "
                "run the same command again, or choose another output folder with -o."
            ) from error

    def _partial(self, name: str) -> Path:
        return self.path / f".{name}.partial"

    def _read(self, name: str) -> Record | None:
        try:
            record = json.loads((self.path / name).read_bytes())
        except (OSError, ValueError):
            return None
        return record if isinstance(record, dict) else None


def _names(files: Collection[str]) -> list[str]:
    """In the order of removal: half a run never looks finished, and its files keep their owner."""
    own = (Path(name).name for name in files)
    return [RESULT, *own, CHECKPOINT, EARLIER_CHECKPOINT, LOG, MANIFEST]


def _is_among(path: Path, inputs: Collection[Path]) -> bool:
    return os.path.exists(path) and any(map(path.samefile, filter(os.path.exists, inputs)))


def _try_lock(handle: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(handle.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # Some cluster file systems have no locks, and runs must work there too.
    return True
