"""A web application that keeps its records in LMDB. Run as `store_app.py FOLDER GIB`, it makes
the database."""

import json
import random
import sys
import zlib
from collections.abc import Callable
from typing import Any

import lmdb  # type: ignore[import-not-found]

# A record fills one page.
RECORD_BYTES = 4000
RECORDS_PER_GIB = 2**30 // 4096
# Requests go to the newest records.
RECENT = 16_384
READS = 20
REQUESTS_PER_WRITE = 10


def key(number: int) -> bytes:
    return b"%012d" % number


def record(number: int) -> bytes:
    return (b"record %012d, " % number * 200)[:RECORD_BYTES]


def open_store(folder: str, gib: int, **options: bool) -> Any:
    return lmdb.open(folder, map_size=(gib + 1) << 30, **options)


def create(folder: str, gib: int) -> None:
    with open_store(folder, gib) as store:
        for first in range(0, gib * RECORDS_PER_GIB, RECENT):
            with store.begin(write=True) as transaction:
                for number in range(first, first + RECENT):
                    transaction.put(key(number), record(number), append=True)


def load(folder: str, gib: int) -> Callable[..., list[bytes]]:
    # A writable map could hold pointers, which makes it the harder kind for a sweep.
    store = open_store(folder, gib, writemap=True, sync=False, create=False)
    store.reader_check()
    count = store.stat()["entries"]
    visitors = random.Random(1)

    def application(request: dict[str, Any], respond: Callable[..., object]) -> list[bytes]:
        chooser = random.Random(1) if request["PATH_INFO"] == "/check" else visitors
        numbers = [count - 1 - chooser.randrange(RECENT) for _ in range(READS)]
        if chooser.randrange(REQUESTS_PER_WRITE) == 0:
            # The same contents again, so that every run finds the same records.
            with store.begin(write=True) as transaction:
                transaction.put(key(numbers[0]), record(numbers[0]))
        with store.begin() as transaction:
            sums = {number: zlib.crc32(transaction.get(key(number))) for number in numbers}
        body = json.dumps(sums).encode()
        respond(
            "200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        )
        return [body]

    return application


if __name__ == "__main__":
    create(sys.argv[1], int(sys.argv[2]))
