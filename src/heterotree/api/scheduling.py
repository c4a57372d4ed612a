"""What a request can send to a scheduler, whose workers cannot read the user's files."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from heterotree.api.model_files import model_paths


def named_files(model: str) -> dict[str, bytes]:
    """The matrix and profile files in a model string, by their paths as written there."""
    return {path: Path(path).read_bytes() for path in model_paths(model).values()}


@contextmanager
def copies_of(files: Mapping[str, bytes]) -> Iterator[dict[str, str]]:
    """On a worker: the path of a temporary copy of each file."""
    if not files:
        yield {}
        return
    with tempfile.TemporaryDirectory() as folder:
        copies = {path: Path(folder, str(k), Path(path).name) for k, path in enumerate(files)}
        for path, copy in copies.items():
            copy.parent.mkdir()
            copy.write_bytes(files[path])
        yield {path: copy.as_posix() for path, copy in copies.items()}
