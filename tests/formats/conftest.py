import pytest

from heterotree.errors import InputError
from heterotree.formats.alignments import read_alignment


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Writes text or bytes to a file whose name says nothing about its format."""
    path = tmp_path_factory.mktemp("formats") / "input"

    def write(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def read(save):
    return lambda content, **options: read_alignment(save(content), **options)


@pytest.fixture(scope="session")
def refusal(save):
    """The message with which a reader refuses some content, without the file's name."""

    def message(content, reader=read_alignment, **options):
        path = save(content)
        with pytest.raises(InputError) as caught:
            reader(path, **options)
        assert str(caught.value).startswith(f"{path}: ")
        return str(caught.value).removeprefix(f"{path}: ")

    return message
