"""PostgreSQL with 1 GiB of filled buffers, under pgbench."""

import contextlib
import math
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.errors import RunError, UsageError
from bench.process import CLEAN_ENVIRONMENT, Process
from bench.production import databases
from bench.real import SOURCES
from bench.results import Config
from bench.servers import HOST, Load, Server, client, free_port
from bench.workload import positive_number

BUFFERS = 2**30 // 8192
# The accounts and their index are then a little larger than the buffers.
SCALE = 70
SET_UP_TIMEOUT_S = 3600.0

_SETTINGS = (
    f"shared_buffers={BUFFERS}",
    "work_mem=64MB",
    f"listen_addresses={HOST}",
    "unix_socket_directories=",
    # Neither the disk nor a chance vacuum should decide a figure.
    "fsync=off",
    "autovacuum=off",
    # Leaves nothing in /dev/shm after a kill.
    "dynamic_shared_memory_type=mmap",
)
_FILL_BUFFERS = "select pg_prewarm('pgbench_accounts') + pg_prewarm('pgbench_accounts_pkey');\n"
_CHECK = (
    "select count(*), sum(delta), (select sum(bbalance) from pgbench_branches), "
    "(select md5(string_agg(aid || ':' || abalance, ',' order by md5(aid::text))) "
    "from pgbench_accounts where aid <= 20000) from pgbench_history"
)


def parse_pgbench(output: str, log: str) -> Load:
    """Reads pgbench's summary, and its log of each transaction's microseconds."""
    try:
        latencies = sorted(int(line.split()[2]) / 1000 for line in log.splitlines())
    except (IndexError, ValueError) as error:
        raise RunError(f"unexpected line in pgbench's log: {error}") from error
    count = len(latencies)
    if count != positive_number(r"actually processed: (\d+)", output):
        raise RunError("pgbench's log lacks transactions")
    p99_ms = latencies[math.ceil(count * 99 / 100) - 1]
    return Load(positive_number(r"tps = ([\d.]+)", output), p99_ms, count, latencies[-1])


def _programs() -> Path:
    found = Path("/usr/lib/postgresql").glob("*/bin/postgres")
    newest = max(found, key=lambda path: float(path.parts[-3]), default=None)
    if not newest:
        raise UsageError("no PostgreSQL server in /usr/lib/postgresql")
    return newest.parent


def _server(folder: Path, port: int) -> list[str]:
    settings = [f"--{setting}" for setting in _SETTINGS]
    return [str(_programs() / "postgres"), "-D", str(folder / "data"), "-p", str(port), *settings]


def _login(cluster: Path, port: int) -> dict[str, str]:
    login = {"PGHOST": HOST, "PGPORT": str(port), "PGUSER": "bench", "PGDATABASE": "postgres"}
    return {**CLEAN_ENVIRONMENT, **login, "PGPASSWORD": (cluster / "password").read_text()}


def _run(login: dict[str, str], timeout_s: float, name: str, *words: str) -> str:
    return client([str(_programs() / name), *words], timeout_s, login)


@dataclass(frozen=True, kw_only=True)
class _PostgreSQL(Server):
    cache: Path
    pgbench: Sequence[str]

    @property
    def _cluster(self) -> Path:
        return self.cache / f"postgresql-{_programs().parent.name}-scale-{SCALE}"

    def prepare(self) -> None:
        databases.provide(self._cluster, self._create)

    def _create(self, folder: Path) -> None:
        folder.chmod(0o700)
        (folder / "password").write_text(secrets.token_hex())
        (folder / "password").chmod(0o644)
        access = ["--username=bench", "--auth=scram-sha-256", "--pwfile=password"]
        databases.set_up([str(_programs() / "initdb"), "--no-sync", *access, "data"], folder)
        port = free_port()
        login = _login(folder, port)
        # A short log keeps the copy that each run makes small.
        command = [*_server(folder, port), "--wal_level=minimal", "--max_wal_senders=0"]
        plain = Config("none", preload="")
        with Process(command, plain, SET_UP_TIMEOUT_S, cwd=folder, unprivileged=True) as server:
            self.await_start(server, port)
            _run(login, SET_UP_TIMEOUT_S, "pgbench", "--initialize", "--quiet", f"--scale={SCALE}")
            _run(login, SET_UP_TIMEOUT_S, "psql", "-Xc", "create extension pg_prewarm")
            server.terminate()
            server.finish()

    def command(self, folder: Path, port: int) -> list[str]:
        shutil.copytree(self._cluster / "data", folder / "data")
        return _server(folder, port)

    def accepts(self, port: int) -> bool:
        command = [str(_programs() / "pg_isready"), "-q", "-h", HOST, "-p", str(port)]
        return not subprocess.run(command, env=CLEAN_ENVIRONMENT, check=False).returncode

    @contextlib.contextmanager
    def setting(self, server: Process, port: int, timeout_s: float) -> Iterator[None]:
        # The session that fills the buffers stays open: PSS counts only pages that someone maps.
        with subprocess.Popen(
            [str(_programs() / "psql"), "-XAt", "--set=ON_ERROR_STOP=1"],
            env=_login(self._cluster, port),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as session:
            assert session.stdin and session.stdout
            print(_FILL_BUFFERS, file=session.stdin, flush=True)
            reply = session.stdout.readline().strip()
            if not reply.isdecimal() or int(reply) < BUFFERS:
                raise RunError(f"the buffers were not filled: {reply}"[:200])
            yield

    def load(self, port: int, timeout_s: float) -> Load:
        with tempfile.TemporaryDirectory(prefix="minesweeper-bench-") as folder:
            words = ["--no-vacuum", "--random-seed=1", "--log", f"--log-prefix={folder}/log"]
            output = _run(_login(self._cluster, port), timeout_s, "pgbench", *words, *self.pgbench)
            return parse_pgbench(output, "".join(log.read_text() for log in Path(folder).iterdir()))

    def answer(self, port: int, timeout_s: float) -> bytes:
        return _run(_login(self._cluster, port), timeout_s, "psql", "-XAtc", _CHECK).encode()


def servers(cache: Path) -> list[Server]:
    """Many short transactions, and long ones that allocate."""
    sort = [f"--file={SOURCES}/sort.pgbench", f"--scale={SCALE}", "--transactions=100"]
    loads = (
        ("postgres-oltp", "8 clients' transactions", ["--client=8", "--transactions=500"]),
        ("postgres-sort", "one backend's sorts of 50,000 rows", sort),
    )
    return [
        _PostgreSQL(
            name=name,
            description=f"{work} beside 1 GiB of filled buffers",
            services=["postgresql"],
            cache=cache,
            pgbench=words,
        )
        for name, work, words in loads
    ]
