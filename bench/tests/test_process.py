"""Measuring a process tree, and recognising the ways in which a run fails."""

import json
import os
import select
import sys

import pytest

from bench.errors import RunError
from bench.process import SUMMED_COUNTERS, Process, time_average
from bench.results import Config

PLAIN = Config("plain", preload="")


def run(script, config=PLAIN, timeout_s=60):
    with Process(["sh", "-c", script], config, timeout_s) as process:
        return process.finish(), process.output()


def test_memory_and_cpu_time_include_grandchildren():
    child = "import time\nb = b'x' * (100 << 20)\nwhile time.process_time() < 0.5: pass"
    sample, _ = run(f'({sys.executable} -c "{child}"; true); true')
    assert sample.peak_rss > 100 << 20
    assert sample.cpu_s >= 0.5


def test_a_small_program_is_not_charged_the_runners_memory():
    ballast = b"x" * (200 << 20)
    assert 0 < run("sleep 0.3")[0].peak_rss < len(ballast) / 4


def test_the_mean_is_weighted_by_time():
    assert time_average([(0, 0), (1, 10), (10, 10)]) == 9.5


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo no input >&2; exit 3", "exit status 3: no input"),
        ("kill -SEGV $$", "Segmentation fault"),
        ("echo 'minesweeper: unknown option' >&2", "unknown option"),
    ],
)
def test_failures_name_their_cause(script, message):
    with pytest.raises(RunError, match=message):
        run(script)


def test_a_library_that_does_not_load_is_a_failure():
    with pytest.raises(RunError, match="cannot be preloaded"):
        run("true", Config("text", preload=__file__))


def test_a_time_out_ends_the_whole_tree(tmp_path):
    os.mkfifo(tmp_path / "held")
    reader = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(RunError, match="timed out"):
        run(f"exec >{tmp_path}/held; sleep 600 & setsid sleep 600 & wait", timeout_s=2)
    assert select.select([reader], [], [], 60)[0], "a grandchild still holds the pipe open"
    os.close(reader)


@pytest.mark.parametrize(("stalls", "longest"), [((5, 9, None), 9), ((None,), None)])
def test_the_longest_stall_is_taken_from_the_statistics_that_have_it(stalls, longest):
    script = "folder=$(dirname ${MINESWEEPER_OPTIONS#stats=})"
    for index, stall in enumerate(stalls):
        counters = dict.fromkeys(SUMMED_COUNTERS, 1) | ({"stall_max_ns": stall} if stall else {})
        script += f"; echo '{json.dumps(counters)}' >$folder/{index}.json"
    counters = run(script)[0].counters
    assert (counters["sweeps"], counters.get("stall_max_ns")) == (len(stalls), longest)


def test_one_cpu_confines_only_the_program():
    before = os.sched_getaffinity(0)
    assert run("nproc", Config("pinned", "", one_cpu=True))[1] == b"1\n"
    assert os.sched_getaffinity(0) == before
