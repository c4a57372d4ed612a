"""What the studies share."""

import numpy as np
import pytest
from harness import Study, mean, share
from scipy.stats import binomtest


def test_a_study_takes_up_its_finished_tasks(tmp_path):
    calls = []

    def square(number):
        calls.append(number)
        return {"square": np.int64(number**2)}

    study = Study("squares", "", {}, ["--out", str(tmp_path), "--workers", "1"])
    study.map(square, [[1], [2]])
    with (tmp_path / "square.jsonl").open("a") as file:
        file.write('[[3], {"squ')
    for _ in range(2):
        assert study.map(square, [[3], [2]]) == [{"square": 9}, {"square": 4}]
    assert calls == [1, 2, 3]


@pytest.mark.parametrize("right", [0, 7, 40])
def test_a_share_has_wilsons_interval(right):
    low, high = binomtest(right, 40).proportion_ci(method="wilson")
    assert share(np.arange(40) < right).endswith(f"({100 * low:.0f} to {100 * high:.0f})")


def test_a_share_over_two_groups_has_newcombes_interval():
    # His example (1998): 56/70 - 48/80 lies in 0.0524 to 0.3339. The share is half of 1 more.
    assert share(np.arange(70) < 56, np.arange(80) >= 48) == "60 (53 to 67)"


def test_a_mean_has_students_interval():
    assert mean([1, 3]) == "2.00 ± 12.71"  # the standard error is 1
    assert mean([2]) == "2.00"
