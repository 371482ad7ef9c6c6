"""Measures a running process tree over one stretch of its life."""

import statistics
import threading
import time

from bench import tree
from bench.errors import RunError
from bench.results import Sample

PERIOD_S = 0.2
# Reading PSS walks the page tables, so a large tree is read less often.
REST_PER_READING = 20


class Meter:
    """The CPU time that a tree takes during the `with` block, and its PSS meanwhile."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._cpu_s = 0.0
        self._readings: list[tuple[int, int]] = []
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._watch)

    def __enter__(self) -> "Meter":
        self._cpu_s = -tree.cpu_s(self._pid)
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._sampler.join()
        self._cpu_s += tree.cpu_s(self._pid)
        if not self._readings:
            self._readings.append(tree.proportional(self._pid))

    def _watch(self) -> None:
        rest_s = PERIOD_S
        while not self._ended.wait(rest_s):
            start = time.thread_time()
            self._readings.append(tree.proportional(self._pid))
            rest_s = max(PERIOD_S, REST_PER_READING * (time.thread_time() - start))

    def record(self, sample: Sample) -> None:
        """Adds the figures to a sample."""
        whole, anonymous = zip(*self._readings, strict=True)
        if not all(whole):
            raise RunError("cannot read the PSS of the process tree")
        sample.load_cpu_s = self._cpu_s
        sample.mean_pss, sample.peak_pss = statistics.fmean(whole), max(whole)
        sample.anonymous_pss = statistics.fmean(anonymous)
