"""nginx under the same load with many idle connections and with none."""

import socket
from contextlib import AbstractContextManager
from dataclasses import dataclass

from bench.errors import RunError
from bench.process import Process
from bench.production import idle
from bench.servers import Nginx, Server

CROWDED, ALONE = "nginx-10k-idle", "nginx-no-idle"
IDLE_CONNECTIONS = 10_000


def _request(connection: socket.socket) -> None:
    connection.sendall(b"HEAD /index.html HTTP/1.1\r\nHost: bench\r\n\r\n")
    if not connection.recv(4096).startswith(b"HTTP/1.1 200"):
        raise RunError("nginx refused an idle connection's request")


@dataclass(frozen=True, kw_only=True)
class _Holding(Nginx):
    idle_connections: int

    # nginx closes idle connections once fewer than a sixteenth of its slots are free.
    SLOTS = IDLE_CONNECTIONS * 6 // 5
    LOAD_S = 3

    def prepare(self) -> None:
        idle.allow_descriptors(self.SLOTS)

    def setting(self, server: Process, port: int, timeout_s: float) -> AbstractContextManager[None]:
        return idle.connections(port, self.idle_connections, _request, timeout_s)


def servers() -> list[Server]:
    """Both have the same configuration."""
    return [
        _Holding(
            name=name,
            description=f"a filtered 4 KiB page; 64 busy connections and {count:,} idle ones",
            packages=["wrk"],
            services=["nginx"],
            idle_connections=count,
        )
        for name, count in ((CROWDED, IDLE_CONNECTIONS), (ALONE, 0))
    ]
