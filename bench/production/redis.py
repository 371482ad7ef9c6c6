"""Redis writing a snapshot from a forked child while its keys are overwritten."""

import contextlib
import time
from collections.abc import Iterator

from bench.errors import RunError
from bench.process import Process
from bench.servers import HOST, Load, Redis, Server, client, parse_redis_benchmark

KEYS = 1_000_000
VALUE_BYTES = 256
WRITES = 600_000


def _ask(port: int, timeout_s: float, *words: str) -> str:
    return client(["redis-cli", "-h", HOST, "-p", str(port), *words], timeout_s)


def store_keys(port: int, count: int, timeout_s: float) -> None:
    """The names are those that redis-benchmark draws from."""
    script = (
        f"local value = string.rep('v', {VALUE_BYTES}) for i = 0, {count - 1} do "
        "redis.call('set', string.format('key:%012d', i), value) end"
    )
    _ask(port, timeout_s, "eval", script, "0")
    if _ask(port, timeout_s, "dbsize").strip() != str(count):
        raise RunError("Redis did not store its keys")


def overwrite_keys(port: int, count: int, writes: int, timeout_s: float) -> Load:
    """Pipelined SETs of keys chosen at random."""
    command = f"redis-benchmark -h {HOST} -p {port} -n {writes} -r {count} -d {VALUE_BYTES}"
    command += " -c 32 -P 8 -t set --csv"
    return parse_redis_benchmark(client(command.split(), timeout_s), writes)


class _Snapshot(Redis):
    @contextlib.contextmanager
    def setting(self, server: Process, port: int, timeout_s: float) -> Iterator[None]:
        store_keys(port, KEYS, timeout_s)
        yield

    def load(self, port: int, timeout_s: float) -> Load:
        if "started" not in _ask(port, timeout_s, "bgsave"):
            raise RunError("Redis started no snapshot")
        load = overwrite_keys(port, KEYS, WRITES, timeout_s)
        while "rdb_bgsave_in_progress:1" in (state := _ask(port, timeout_s, "info", "persistence")):
            time.sleep(0.05)
        if "rdb_last_bgsave_status:ok" not in state:
            raise RunError("the snapshot failed")
        return load


def servers() -> list[Server]:
    """The one workload."""
    return [
        _Snapshot(
            name="redis-snapshot",
            description=f"one snapshot of {KEYS:,} keys, and {WRITES:,} pipelined writes",
            packages=["redis-tools"],
            services=["redis-server"],
        )
    ]
