import time

import pytest

from heterotree.runs.run import Run


class Finalizer:
    def __del__(self):
        raise KeyboardInterrupt


def wrapped():
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt as error:
        raise SystemError("returned a result with an exception set") from error


def dropped_in_long_work():
    Finalizer()
    for _ in range(3000):
        time.sleep(0.01)
    pytest.fail("The work went on.")


def dropped_to_a_callers_harm():
    Finalizer()
    raise RuntimeError("no compiled object yet")


@pytest.mark.parametrize(
    "work", [wrapped, Finalizer, dropped_in_long_work, dropped_to_a_callers_harm]
)
def test_ctrl_c_in_compiled_code_stops_the_run_and_keeps_its_state(tmp_path, work):
    run = Run("job", {}, {}, out=tmp_path)
    with pytest.raises(KeyboardInterrupt), run.working([]):  # noqa: PT012
        run.monitor.save("step", {})
        work()
    assert (tmp_path / "checkpoint.npz").exists()


def test_another_system_error_is_a_bug():
    with pytest.raises(SystemError), Run("job", {}, {}, out=None).working([]):
        raise SystemError
