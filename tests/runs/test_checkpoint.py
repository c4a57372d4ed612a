import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from heterotree.runs import checkpoint
from heterotree.runs.archive import UnreadableArchiveError, read_archive, write_archive
from heterotree.runs.checkpoint import Checkpoints
from heterotree.runs.folder import Folder
from heterotree.runs.reporter import Reporter

DTYPES = st.sampled_from([np.float32, np.float64, np.int64, np.uint8, np.bool_])
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers(-(2**130), 2**130)
    | st.floats()
    | st.text()
    | arrays(DTYPES, array_shapes(min_dims=0, min_side=0, max_side=3))
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner), max_leaves=8
)


def exactly(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: exactly(item) for key, item in value.items()}
    return [exactly(item) for item in value] if isinstance(value, list) else repr(value)


def store(path, states):
    checkpoints = Checkpoints(Folder(path))
    checkpoints.offer(states)
    checkpoints.write()


@settings(max_examples=50)
@given(VALUES)
def test_states_come_back_bit_for_bit(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("state")
    store(path, {"key": {"value": value}})
    assert exactly(Checkpoints(Folder(path)).load(pytest.fail)) == exactly(
        {"key": {"value": value}}
    )


@settings(max_examples=50)
@given(st.lists(VALUES), st.integers(1, 100))
def test_pooled_arrays_come_back_bit_for_bit(tmp_path_factory, values, limit):
    path = tmp_path_factory.mktemp("pool") / "values.npz"
    with path.open("wb") as handle:
        write_archive(handle, 7, {"values": values}, pool_below=limit)
    assert exactly(read_archive(path, 7, "values")["values"]) == exactly(values)


def test_states_of_earlier_stages_survive_a_second_interruption(tmp_path):
    store(tmp_path, {"first": {"x": np.int64(1)}})
    checkpoints = Checkpoints(Folder(tmp_path))
    checkpoints.load(pytest.fail)
    checkpoints.offer({"second": {"x": 2}})
    checkpoints.write()
    assert Checkpoints(Folder(tmp_path)).load(pytest.fail) == {
        "first": {"x": 1},
        "second": {"x": 2},
    }


def load_after_damage(folder):
    """The states, and the warnings."""
    warnings = []
    return Checkpoints(Folder(folder)).load(warnings.append), warnings


def test_damage_anywhere_is_noticed_or_harmless(tmp_path):
    states = {"key": {"x": np.arange(5.0), "n": 12345}}
    store(tmp_path, states)
    path = tmp_path / "checkpoint.npz"
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place])
        assert load_after_damage(tmp_path)[1]
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        loaded, warnings = load_after_damage(tmp_path)
        assert exactly(loaded) == ({} if warnings else exactly(states))


def test_damage_to_the_shape_of_a_large_array_is_noticed(tmp_path):
    store(tmp_path, {"key": {"x": np.zeros(30_000)}})
    path = tmp_path / "checkpoint.npz"
    path.write_bytes(path.read_bytes().replace(b"(30000,)", b"(20000,)"))
    with pytest.raises(UnreadableArchiveError, match="damaged"):
        read_archive(path, checkpoint.FORMAT, "states")


def test_damage_costs_only_the_last_interval(tmp_path):
    for step in range(3):
        store(tmp_path, {"key": {"step": step}})
    (tmp_path / "checkpoint.npz").write_bytes(b"")
    loaded, [warning] = load_after_damage(tmp_path)
    assert loaded == {"key": {"step": 1}}
    assert "goes back to the one before" in warning
    assert load_after_damage(tmp_path) == (loaded, [])


def test_another_format_is_not_read(tmp_path, monkeypatch):
    store(tmp_path, {"key": {}})
    monkeypatch.setattr(checkpoint, "FORMAT", checkpoint.FORMAT + 1)
    loaded, [warning] = load_after_damage(tmp_path)
    assert loaded == {}
    assert "another version" in warning


def test_objects_are_never_pickled(tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        store(tmp_path, {"key": {"x": np.array([{}])}})
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_checkpoint_is_reported_and_the_run_restarts(tmp_path, capsys):
    (tmp_path / "checkpoint.npz").write_bytes(b"PK torn")
    monitor = Reporter(quiet=True)
    monitor.attach(Folder(tmp_path))
    assert monitor.restore("key") is None
    assert "checkpoint.npz is damaged" in capsys.readouterr().err
    assert monitor.warnings == []


def test_writes_wait_for_the_interval_and_progress_triggers_them(tmp_path, monkeypatch):
    now = 0.0
    monkeypatch.setattr(checkpoint.time, "monotonic", lambda: now)
    monitor = Reporter(quiet=True)
    monitor.attach(Folder(tmp_path))
    monitor.save("key", {"step": 1})
    assert Checkpoints(Folder(tmp_path)).load(pytest.fail) == {}
    now += checkpoint.INTERVAL_SECONDS
    monitor.progress("stage", 1, 2)
    monitor.save("key", {"step": 2})
    assert Checkpoints(Folder(tmp_path)).load(pytest.fail)["key"] == {"step": 1}
