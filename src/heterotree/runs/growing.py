"""Text files that grow while a run works, and are cut back to its saved state when it resumes."""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

from heterotree.runs.folder import Folder

_CHUNK_BYTES = 1 << 22


class Mark(NamedTuple):
    """How far a file had come: its size, and the checksum of that much."""

    size: int = 0
    checksum: int = 0


def append(folder: Folder, name: str, mark: Mark, text: str) -> Mark:
    data = text.encode()
    with folder.writing_errors(), (folder.path / name).open("ab") as handle:
        handle.write(data)
    return Mark(mark.size + len(data), zlib.crc32(data, mark.checksum))


def flush(folder: Folder, name: str) -> None:
    """Put the file on the disk, which must come before saving a mark of it."""
    with folder.writing_errors(), (folder.path / name).open("ab") as handle:
        os.fsync(handle.fileno())


def cut_back(folder: Folder, name: str, mark: Mark) -> None:
    with folder.writing_errors(), (folder.path / name).open("ab") as handle:
        handle.truncate(mark.size)


def fault(path: Path, mark: Mark) -> str | None:
    """What is wrong with the file up to the mark, if anything."""
    if not path.is_file():
        return f"{path} is missing" if mark.size else None
    checksum, left = 0, mark.size
    with path.open("rb") as handle:
        while chunk := handle.read(min(left, _CHUNK_BYTES)):
            checksum, left = zlib.crc32(chunk, checksum), left - len(chunk)
    if left:
        return f"{path} has been cut short"
    return None if checksum == mark.checksum else f"{path} has been changed"
