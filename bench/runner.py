"""Schedules runs: a warm-up per workload, then rounds with the configurations in random order."""

import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench import account
from bench.errors import RunError
from bench.results import Config, Profile, Results, Run, Sample
from bench.workload import Workload, attempt

WARM_UP_TIMEOUT_S = 24 * 3600.0
# Keeps a scheduling hiccup from timing out a very short program.
SHORTEST_TIMEOUT_S = 5.0


def progress(message: str) -> None:
    """Tells the user what is going on; standard output is kept for the report."""
    print(message, file=sys.stderr, flush=True)


@dataclass
class Runner:
    """Fills `results`. `label` sets this invocation's rounds apart from any other's."""

    results: Results
    label: str
    repetitions: Callable[[str], int]
    timeout_factor: float
    counter_library: str
    order: random.Random

    def run(self, suite: str, workloads: Sequence[Workload], configs: Sequence[Config]) -> None:
        """Measures every workload under every configuration."""
        baseline = next(config for config in configs if config.name == "baseline")
        warm_ups = {w.name: self._warm_up(suite, w, baseline) for w in workloads}
        # A reference runs in every round in which something is divided by it.
        counts = {config.name: self.repetitions(config.name) for config in configs}
        for config in configs:
            counts[config.reference] = max(counts[config.reference], counts[config.name])
        failed: set[tuple[str, str]] = set()
        rounds = max(counts.values())
        for index in range(rounds):
            for workload in workloads:
                due = [
                    config
                    for config in configs
                    if index < counts[config.name] and (workload.name, config.name) not in failed
                ]
                self.order.shuffle(due)
                notes = []
                samples = self._measure(workload, due, warm_ups[workload.name])
                for config, sample in zip(due, samples, strict=True):
                    if index:
                        sample.rss_series = []
                    if sample.failure:
                        failed.add((workload.name, config.name))
                    run = Run(suite, workload.name, config.name, f"{self.label}/{index}", sample)
                    self.results.runs.append(run)
                    notes.append(f"{config.name} {_brief(sample)}")
                progress(f"[{suite} {index + 1}/{rounds}] {workload.name}: {', '.join(notes)}")

    def _warm_up(self, suite: str, workload: Workload, baseline: Config) -> Sample:
        """An uncounted baseline run: fixes the expected output, time limit and allocation rate."""
        with tempfile.TemporaryDirectory(prefix="minesweeper-bench-") as folder:
            counter = Path(folder, "allocations")
            counter.write_bytes(bytes(8))
            if workload.unprivileged:
                account.hand_over(Path(folder))
            environment = {**workload.environment, "BENCH_ALLOCATION_COUNT": str(counter)}
            counting = replace(baseline, preload=f"{self.counter_library}:{baseline.preload}")
            counted = replace(workload, environment=environment)
            sample = attempt(lambda: counted.measure(counting, WARM_UP_TIMEOUT_S))
            allocations = int.from_bytes(counter.read_bytes(), sys.byteorder)
        rate = allocations / sample.cpu_s if sample.cpu_s else 0.0
        self.results.profiles.append(Profile(suite, workload.name, workload.description, rate))
        progress(f"[{suite} warm-up] {workload.name}: {_brief(sample)}")
        return sample

    def _timeout_s(self, config: Config, warm_up: Sample) -> float:
        # On one CPU, a parallel program needs its CPU time rather than its wall time.
        expected_s = max(warm_up.wall_s, warm_up.cpu_s if config.one_cpu else 0.0)
        return max(SHORTEST_TIMEOUT_S, self.timeout_factor * expected_s)

    def _measure(self, workload: Workload, due: Sequence[Config], warm_up: Sample) -> list[Sample]:
        if warm_up.failure:
            return [Sample(failure=f"the baseline fails: {warm_up.failure}") for _ in due]
        try:
            samples = workload.measure_round({c: self._timeout_s(c, warm_up) for c in due})
        except RunError as error:
            return [Sample(failure=f"the round fails: {error}") for _ in due]
        return [
            sample
            if sample.failure or sample.digest == warm_up.digest
            else Sample(failure="output differs from the baseline's")
            for sample in samples
        ]


def _brief(sample: Sample) -> str:
    if sample.failure:
        return f"FAILED ({sample.failure})"
    if sample.load_cpu_s and sample.mean_pss:
        cost_us = sample.load_cpu_s / sample.work * 1e6
        return f"{cost_us:.1f} CPU µs {sample.mean_pss / 2**20:.0f} MiB"
    speed = f"{sample.rate:.3g}/s" if sample.rate else f"{sample.wall_s:.2f} s"
    return f"{speed} {sample.mean_rss / 2**20:.0f} MiB"
