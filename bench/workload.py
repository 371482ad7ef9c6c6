"""What the runner needs from a workload, and the usual kind: a command that runs to its end."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.errors import RunError
from bench.process import CLEAN_ENVIRONMENT, Process
from bench.results import Config, Sample


def digest(output: bytes) -> str:
    """A short fingerprint by which outputs are compared."""
    return hashlib.sha256(output).hexdigest()[:16]


def positive_number(pattern: str, text: str) -> float:
    """The figure that the pattern's group captures in a program's output."""
    match = re.search(pattern, text)
    if not match or float(match[1]) <= 0:
        raise RunError(f"no positive figure matches /{pattern}/ in the output")
    return float(match[1])


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Something that can be measured under any allocator."""

    name: str
    description: str
    packages: Sequence[str] = ()
    # Packages that would start a system service when installed.
    services: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=CLEAN_ENVIRONMENT.copy)
    # Whether root runs it as nobody.
    unprivileged: bool = False

    def prepare(self) -> None:
        """Creates the inputs, if there are any."""

    def measure(self, config: Config, timeout_s: float) -> Sample:
        """Runs once. Raises RunError if there is no result."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Command(Workload):
    """A program that runs to its end."""

    command: Sequence[str]
    cwd: Path | None = None
    stdin: Path | None = None
    # False if the output differs from run to run, as it does when it includes timings.
    repeatable: bool = True
    # For a program that reports its own speed: a pattern that captures operations per second.
    rate_pattern: str = ""
    fixed_duration: bool = False

    def measure(self, config: Config, timeout_s: float) -> Sample:
        """Runs once. Raises RunError if there is no result."""
        with Process(
            self.command, config, timeout_s, self.environment, self.cwd, self.stdin
        ) as process:
            sample = process.finish()
            output = process.output()
        if self.repeatable:
            sample.digest = digest(output)
        if self.rate_pattern:
            sample.rate = positive_number(self.rate_pattern, output.decode(errors="replace"))
            if self.fixed_duration:
                sample.work = sample.rate
        return sample
