"""The list of the production workloads."""

from dataclasses import replace
from pathlib import Path

from bench.production import gunicorn, mariadb, nginx, postgresql, redis
from bench.project import Build
from bench.workload import Workload

SUITES = ("production", "production-filtered")
LAUNCHER = "filtered"


def workloads(build: Build, suite: str) -> list[Workload]:
    """The workloads of either suite. Their databases are kept in the build folder."""
    cache = Path(build.program("databases"))
    servers = [
        *postgresql.servers(cache),
        *gunicorn.servers(cache),
        *redis.servers(),
        *nginx.servers(),
        *mariadb.servers(cache),
    ]
    launcher = [build.program(LAUNCHER)] if suite == "production-filtered" else []
    return [
        replace(server, metered=True, unprivileged=True, launcher=launcher) for server in servers
    ]
