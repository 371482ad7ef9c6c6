"""Runs the programs in microbenchmarks/. Each prints lines of `case<TAB>value[<TAB>subject]`."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.errors import RunError
from bench.process import Process
from bench.project import Build
from bench.results import Config, Figure, Results, Run, Sample

TIMEOUT_S = 300.0


@dataclass(frozen=True)
class Microbenchmark:
    """A program, and the one configuration that it runs under if it compares no allocators."""

    name: str
    title: str
    only_under: str = ""
    # The arguments of shapes.c, if that is the program.
    shape: str = ""

    @property
    def target(self) -> str:
        """The CMake target."""
        return "micro_shapes" if self.shape else f"micro_{self.name}"


MICROBENCHMARKS = (
    Microbenchmark("pair", "A malloc and its free, in nanoseconds"),
    Microbenchmark("idle", "Replacing a short-lived object beside a mostly idle 1 GiB heap"),
    Microbenchmark("scan", "Scan kernels on one thread, in GB/s", only_under="baseline"),
    Microbenchmark("pause", "Strict mode's pause with a 1 GiB heap, in ms", only_under="strict"),
)
# Those with one title share a table.
_GARBAGE = "CPU time for each freed byte beside an idle heap, in picoseconds"
SHAPES = (
    Microbenchmark("garbage-100m", _GARBAGE, shape="garbage 100"),
    Microbenchmark("garbage-10g", _GARBAGE, shape="garbage 10240"),
    Microbenchmark("forked", "A worker forked from a 512 MiB master", shape="forked 512"),
    Microbenchmark("threads", "Garbage beside 4,000 idle threads", shape="threads 4000"),
    Microbenchmark("epoll", "Garbage beside 10,000 idle epoll descriptors", shape="epoll 10000"),
    Microbenchmark("trim", "malloc_trim beside a 512 MiB heap", shape="trim 512"),
    Microbenchmark("file", "Garbage beside an untouched 2 GiB shared file", shape="file 2048"),
    Microbenchmark("ring", "A ring of 4,096 freed 64 KiB buffers' addresses", shape="ring 4096"),
)


def parse(benchmark: Microbenchmark, config: Config, output: str) -> list[Figure]:
    """The subject is the configuration, unless the line names another."""
    figures = []
    for line in output.splitlines() or [""]:
        try:
            case, value, subject, *_ = [*line.split("\t"), config.name]
            figures.append(Figure(benchmark.title, case, subject, float(value)))
        except ValueError as error:
            raise RunError(f"unexpected output: {line!r}") from error
    return figures


def run(build: Build, benchmark: Microbenchmark, configs: Sequence[Config], to: Results) -> None:
    """Runs one repetition under each configuration."""
    command = [build.program(benchmark.target), *benchmark.shape.split()]
    for config in configs:
        try:
            with Process(command, config, TIMEOUT_S) as process:
                process.finish()
                to.figures += parse(benchmark, config, process.output().decode())
        except RunError as error:
            to.runs.append(Run("micro", benchmark.name, config.name, "", Sample(str(error))))
