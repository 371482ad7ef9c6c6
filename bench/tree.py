"""What /proc says about a process and its descendants, any of which may end meanwhile."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from bench.errors import RunError

_CPU_ATTEMPTS = 100


def members(pid: int) -> Iterator[int]:
    """The process, then its descendants."""
    yield pid
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            try:
                with open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as file:
                    children = file.read().split()
            except OSError:
                continue
            for child in children:
                yield from members(int(child))


def resident(pid: int) -> tuple[int, int]:
    """One process's resident bytes and their high-water mark; zeros once it has ended."""
    try:
        with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
            words = file.read().partition(b"VmHWM:")[2].split(maxsplit=4)
        return int(words[3]) * 1024, int(words[0]) * 1024
    except (OSError, IndexError):
        return 0, 0


def proportional(pid: int) -> tuple[int, int]:
    """The tree's PSS in bytes, and the part of it that is private anonymous memory."""
    sizes = {"Pss:": 0, "Pss_Anon:": 0}
    for member in members(pid):
        with contextlib.suppress(OSError):
            for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines():
                name, kib, *_ = line.split()
                if name in sizes:
                    sizes[name] += int(kib) * 1024
    return sizes["Pss:"], sizes["Pss_Anon:"]


def _cpu_s(pid: int) -> float:
    """Of all a process's threads, past and present, and of the children that it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    reaped_s = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    # The clock that clock_getcpuclockid names, which is finer than the ticks in `stat`.
    return time.clock_gettime(~pid << 3 | 2) + reaped_s


def cpu_s(pid: int) -> float:
    """The tree's CPU time so far."""
    # A child that is reaped during the count would be missed, or counted twice.
    for _ in range(_CPU_ATTEMPTS):
        before = list(members(pid))
        with contextlib.suppress(OSError):
            total = sum(map(_cpu_s, before))
            if list(members(pid)) == before:
                return total
    raise RunError("cannot read the CPU time of the process tree")
