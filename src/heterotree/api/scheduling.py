"""What a request can send to a scheduler, whose workers cannot read the user's files."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from heterotree.api.likelihood import ModelRequest
from heterotree.api.model_files import model_paths
from heterotree.models.families import is_automatic
from heterotree.models.model import Model
from heterotree.models.partitioned import PartitionedModel


def compares_models(request: ModelRequest, checked: Model) -> bool:
    """`checked` is from the request's `check`."""
    if isinstance(checked, PartitionedModel):
        return any(is_automatic(part.text or request.model) for part in checked.parts)
    return is_automatic(request.model) and request.site_profiles is None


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
