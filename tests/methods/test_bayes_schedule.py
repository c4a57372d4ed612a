import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heterotree.methods.bayes import plan
from heterotree.methods.bayes.plan import Team, divide_threads
from heterotree.methods.bayes.schedule import Stop, most_kept, next_check, stride


def test_checks_start_at_200_and_grow_by_about_a_tenth():
    checks = [next_check(-1)]
    while checks[-1] < 30_000:
        checks.append(next_check(checks[-1]))
    assert checks[:3] == [200, 220, 240]
    assert all(1.06 < b / a <= 1.1 for a, b in itertools.pairwise(checks))
    assert all(next_check(check - 1) == check for check in checks)


def test_a_run_halts_only_at_checks_and_at_its_limit():
    assert [Stop(230, "good").next_halt(cycle) for cycle in (-1, 200, 221)] == [200, 220, 230]
    assert Stop(230).next_halt(-1) == 230


@given(st.integers(0, 10**7), st.integers(1, 1000))
def test_the_stride_is_the_least_power_of_two_that_keeps_few_enough(cycles, most):
    assert stride(cycles, most) == next(2**k for k in range(30) if cycles // 2**k <= most)


def test_long_alignments_keep_fewer_states():
    assert [most_kept(40, 3500), most_kept(97, 401_632)] == [1000, 128]


@pytest.mark.parametrize(
    ("asked", "chains", "seconds", "cycles", "team"),
    [
        (1, 2, 5.0, 1000, Team(1, 1)),
        (8, 2, 0.003, 10, Team(2, 4)),
        (2, 4, 5.0, 1000, Team(2, 1)),
        (7, 3, 5.0, 1000, Team(3, 2)),
        (None, 2, 5.0, 1000, Team(2, 8)),
        (None, 2, 0.003, 1000, Team(2, 1)),
        (None, 2, 0.003, 100, Team(1, 1)),
    ],
)
def test_threads_go_to_chains_first(monkeypatch, asked, chains, seconds, cycles, team):
    monkeypatch.setattr(plan, "available_cpus", lambda: 16)
    assert divide_threads(asked, chains, seconds, cycles) == team
