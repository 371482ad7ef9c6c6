"""Connections that are opened, used once, and then only held."""

import contextlib
import resource
import select
import socket
import struct
from collections.abc import Callable, Iterator

from bench.errors import RunError, UsageError
from bench.servers import HOST


def allow_descriptors(count: int) -> None:
    """Raises this process's limit, which the servers inherit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise UsageError(f"{count} open files are needed, but `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


@contextlib.contextmanager
def connections(
    port: int, count: int, greet: Callable[[socket.socket], None], timeout_s: float
) -> Iterator[None]:
    """Holds them during the block, and fails the run if the server has dropped any."""
    with contextlib.ExitStack() as held:
        watch = select.poll()
        try:
            for _ in range(count):
                connection = held.enter_context(socket.create_connection((HOST, port), timeout_s))
                # Closing by a reset leaves no port in TIME_WAIT; a few runs would use them all up.
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                greet(connection)
                watch.register(connection, select.POLLRDHUP)
        except OSError as error:
            raise RunError(f"cannot open {count} connections: {error}") from error
        yield
        if dropped := watch.poll(0):
            raise RunError(f"the server dropped {len(dropped)} of {count} idle connections")
