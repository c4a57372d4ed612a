"""Time a whole process."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("heterotree")


def timed(command, env=None):
    """Run a command; return its wall seconds, CPU seconds and peak memory in MB."""
    with tempfile.TemporaryFile("w+") as output:
        begin = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - begin
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()[-2000:]}")
    return {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "mb": usage.ru_maxrss / 1024}


def capped(line, folder, cap=None):
    """Run a shell line in a folder. Return its output, CPU seconds and peak memory in MB, or
    None if one of its processes was stopped after `cap` CPU seconds."""
    # A child's peak memory is at least its parent's, so the small GNU time stands between.
    limit = f"ulimit -c 0; ulimit -S -t {cap or 'unlimited'}"
    command = ["time", "-f", "%M", "-o", "peak", "bash", "-c", f"{limit}; {line}"]
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        process = subprocess.Popen(command, cwd=folder, **streams)
        _, status, usage = os.wait4(process.pid, 0)
        file.seek(0)
        output = file.read()
    if os.waitstatus_to_exitcode(status) == 128 + signal.SIGXCPU:
        return None
    if status:
        raise RuntimeError(f"{line} failed:\n{output[-2000:]}")
    megabytes = int(Path(folder, "peak").read_text()) / 1024
    return {"output": output, "cpu": usage.ru_utime + usage.ru_stime, "mb": megabytes}
