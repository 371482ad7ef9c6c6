"""Programs that take turns, and servers that get bursts of load in turn."""

import os
import sys
from dataclasses import dataclass, field

import pytest

from bench import pinned
from bench.process import CPUS
from bench.results import Config
from bench.servers import Load
from bench.workload import Command

PLAIN = [Config(name, preload="") for name in ("one", "two")]

# Appends the process's id to a file whenever that ends with another's.
NOTE_TURNS = """
import os, time
while time.process_time() < 0.3:
    with open('turns', 'a+') as file:
        file.seek(0)
        if file.read().split()[-1:] != [str(os.getpid())]:
            print(os.getpid(), file=file)
"""


@pytest.mark.parametrize(("turn_s", "alternates"), [(0.01, True), (0, False)])
def test_the_runs_of_a_round_alternate_only_if_asked(tmp_path, turn_s, alternates):
    command = [sys.executable, "-c", NOTE_TURNS]
    workload = Command(name="", description="", command=command, cwd=tmp_path, turn_s=turn_s)
    samples = workload.measure_round(dict.fromkeys(PLAIN, 60))
    assert [sample.failure for sample in samples] == ["", ""]
    assert all(sample.wall_s >= 0.25 for sample in samples)
    assert (len((tmp_path / "turns").read_text().split()) > 2) == alternates


def test_one_failure_in_a_round_leaves_the_others_their_figures():
    command = ["sh", "-c", 'test -z "$MALLOC_CONF"']
    workload = Command(name="", description="", command=command, turn_s=0.01)
    samples = workload.measure_round({PLAIN[0]: 60, Config("bad", "", malloc_conf="x"): 60})
    assert [sample.failure for sample in samples] == ["", "exit status 1"]


@dataclass(frozen=True, kw_only=True)
class Idle(pinned.Pinned):
    bursts: list = field(default_factory=list)
    cpus: list = field(default_factory=list)

    def command(self, folder, port):
        script = "import signal, sys; signal.signal(15, lambda *_: sys.exit()); open('up', 'w')"
        self.cpus.append(folder)
        return [sys.executable, "-c", f"{script}; signal.pause()"]

    def await_start(self, server, port):
        while not (self.cpus[-1] / "up").exists():
            assert server.running()
        self.cpus[-1] = os.sched_getaffinity(server.pid)

    def load(self, port, timeout_s):
        self.bursts.append((port, os.sched_getaffinity(0)))
        return Load(rate=10, p99_ms=1, requests=100, longest_ms=2)

    def answer(self, port, timeout_s):
        return b""


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_pinned_servers_get_bursts_in_turn_from_another_cpu():
    workload = Idle(name="", description="")
    samples = workload.measure_round(dict.fromkeys(PLAIN, 60))
    assert [sample.work for sample in samples] == [100 * pinned.BURSTS] * 2
    assert workload.bursts == workload.bursts[:2] * (pinned.WARM_BURSTS + pinned.BURSTS)
    assert workload.cpus == [{max(CPUS)}] * 2
    assert workload.bursts[0][1] == {min(CPUS)}
