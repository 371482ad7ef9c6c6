"""The `pinned` suite: a server and its sweeps have one CPU, and the client another.

The servers of a round run side by side and get short bursts of load in turn, so that the machine's
drift meets them all alike.
"""

import contextlib
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from bench import tree
from bench.errors import RunError
from bench.process import CPUS, Process, confined
from bench.production import redis
from bench.results import Config, Sample
from bench.servers import HOST, Load, Nginx, Redis, Server, client, parse_wrk
from bench.workload import Workload, attempt, digest

# The first ones let the quarantine and the pace settle, and are not counted.
WARM_BURSTS, BURSTS = 2, 10
REDIS_KEYS = 330_000


@dataclass
class _Tally:
    """One running server, and what each of its bursts has shown."""

    server: Process
    port: int
    loads: list[Load] = field(default_factory=list)
    cpu_s: list[float] = field(default_factory=list)
    resident: list[int] = field(default_factory=list)
    proportional: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Pinned(Server):
    """A server whose `load` is one short burst."""

    metered: bool = True

    def measure(self, config: Config, timeout_s: float) -> Sample:
        """Runs once. Raises RunError if there is no result."""
        (sample,) = self.measure_round({config: timeout_s})
        return sample

    def measure_round(self, timeouts_s: Mapping[Config, float]) -> list[Sample]:
        """Runs under all the configurations side by side."""
        if len(CPUS) < 2:
            raise RunError("the pinned suite needs two CPUs")
        timeout_s = sum(timeouts_s.values())
        with confined(min(CPUS)), contextlib.ExitStack() as stack:
            tallies = []
            for config in timeouts_s:
                pinned = replace(config, one_cpu=True)
                server, port = stack.enter_context(self.started(pinned, timeout_s))
                self.await_start(server, port)
                stack.enter_context(self.setting(server, port, timeout_s))
                tallies.append(_Tally(server, port))
            for _ in range(WARM_BURSTS + BURSTS):
                for tally in tallies:
                    self._burst(tally, timeout_s)
            return [attempt(partial(self._sample, tally, timeout_s)) for tally in tallies]

    def _burst(self, tally: _Tally, timeout_s: float) -> None:
        """The CPU time is a running total, so what a server does between its bursts counts too."""
        pid = tally.server.pid
        tally.loads.append(self.load(tally.port, timeout_s))
        tally.cpu_s.append(tree.cpu_s(pid))
        tally.resident.append(sum(tree.resident(member)[0] for member in tree.members(pid)))
        tally.proportional.append(tree.proportional(pid))

    def _sample(self, tally: _Tally, timeout_s: float) -> Sample:
        answer = self.answer(tally.port, timeout_s)
        tally.server.terminate()
        loads = tally.loads[WARM_BURSTS:]
        whole, anonymous = zip(*tally.proportional[WARM_BURSTS:], strict=True)
        return replace(
            tally.server.finish(),
            digest=digest(answer),
            work=sum(load.requests for load in loads),
            rate=statistics.harmonic_mean([load.rate for load in loads]),
            p99_ms=statistics.geometric_mean(load.p99_ms for load in loads),
            longest_ms=max(load.longest_ms for load in loads),
            load_cpu_s=tally.cpu_s[-1] - tally.cpu_s[WARM_BURSTS - 1],
            mean_rss=statistics.fmean(tally.resident[WARM_BURSTS:]),
            mean_pss=statistics.fmean(whole),
            peak_pss=max(whole),
            anonymous_pss=statistics.fmean(anonymous),
        )


class _Redis(Pinned, Redis):
    @contextlib.contextmanager
    def setting(self, server: Process, port: int, timeout_s: float) -> Iterator[None]:
        redis.store_keys(port, REDIS_KEYS, timeout_s)
        yield

    def load(self, port: int, timeout_s: float) -> Load:
        return redis.overwrite_keys(port, REDIS_KEYS, 100_000, timeout_s)


class _Nginx(Pinned, Nginx):
    def load(self, port: int, timeout_s: float) -> Load:
        # wrk takes only whole seconds. Interrupted, it reports at the next tenth of one.
        command = "timeout --preserve-status --signal INT 0.15 wrk -t1 -c64 -d10s --latency"
        return parse_wrk(client([*command.split(), f"http://{HOST}:{port}/index.html"], timeout_s))


def workloads() -> list[Workload]:
    """Both servers."""
    return [
        _Redis(
            name="redis-set",
            description=f"pipelined SETs over {REDIS_KEYS:,} values of {redis.VALUE_BYTES} bytes",
            packages=["redis-tools"],
            services=["redis-server"],
        ),
        _Nginx(
            name="nginx-page",
            description="a filtered 4 KiB page; 64 keep-alive connections",
            packages=["wrk"],
            services=["nginx"],
        ),
    ]
