import sys

import pytest

from heterotree.data import memory
from heterotree.data.memory import VARIABLE, processes_that_fit, require_memory
from heterotree.errors import InputError, MemoryLimitError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="has no such limits")


def test_the_message_gives_both_sizes_and_the_workers_that_fit(monkeypatch):
    monkeypatch.setenv(VARIABLE, "1000")
    require_memory(1000, processes=8)
    with pytest.raises(MemoryLimitError, match=r"2,400 MB .* 8 processes.* 1,000 MB.*--threads 3,"):
        require_memory(2400, processes=8)
    with pytest.raises(MemoryLimitError, match=r"^The matrix needs .*\. Use less, or"):
        require_memory(2400, "The matrix", "Use less", processes=2)
    assert [processes_that_fit(8, each) for each in (10, 300, 5000)] == [8, 3, 1]


def test_the_machines_memory_counts_unless_overruled(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    with pytest.raises(MemoryLimitError):
        require_memory(1e12)
    monkeypatch.setenv(VARIABLE, "inf")
    require_memory(1e12)
    monkeypatch.setenv(VARIABLE, "8G")
    with pytest.raises(InputError, match="must be a number of megabytes"):
        require_memory(1)


def test_a_limit_on_address_space_is_for_each_process(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setattr("resource.getrlimit", lambda _: (340e6, 340e6))
    require_memory(300, processes=4)
    with pytest.raises(MemoryLimitError, match="ulimit -v leaves it 100 MB"):
        require_memory(300, processes=2)


@pytest.mark.parametrize(
    ("line", "top", "name", "none"),
    [("0::", "", "memory.max", "max"), ("4:memory:", "memory", "memory.limit_in_bytes", 2**62)],
)
def test_a_control_group_has_the_least_limit_above_it(tmp_path, line, top, name, none):
    job = tmp_path / "sys/fs/cgroup" / top / "slurm/job"
    for folder in (job / "step", tmp_path / "proc/self"):
        folder.mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"5:cpu,cpuacct:/other\n{line}/slurm/job/step\n")
    for folder, limit in ((job / "step", none), (job, 4000), (job.parent, 9000)):
        (folder / name).write_text(f"{limit}\n")
    assert memory._group_bytes(tmp_path) == 4000
