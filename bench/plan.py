"""Decides from the command line what is measured under what, before anything is built or run."""

import argparse
import os
import shlex
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench import configs, micro, mimalloc_bench, pinned, real, servers
from bench.errors import UsageError
from bench.micro import Microbenchmark
from bench.production import suite as production
from bench.project import Build
from bench.results import Config
from bench.workload import Command, Workload

_QUICK_CONFIGS = ["control", "auto"]
_DEFAULT_CONFIGS = {
    "command": ["control", "auto", "strict"],
    "real": ["control", "tuned", "auto", "concurrent", "strict", "one-cpu"],
    "servers": ["control", "auto", "strict"],
    "pinned": ["control", "auto"],
    "production": ["control", "auto"],
    "production-filtered": ["control", "auto"],
    "stress": ["control", "auto"],
    "security": ["auto"],
    "studies": [
        "control",
        "auto",
        "concurrent",
        "strict",
        *configs.THRESHOLD_STUDY,
        *configs.SWITCH_STUDY,
        *(name for name in configs.FEATURES if name != "dangling"),
    ],
    "micro": ["tuned", "auto", "no-partial"],
    "shapes": ["control", "auto"],
    "blocks": ["control", "auto"],
}


@dataclass
class Plan:
    """The work of one invocation."""

    timed: dict[str, tuple[list[Workload], list[Config]]] = field(default_factory=dict)
    micro: dict[Microbenchmark, list[Config]] = field(default_factory=dict)
    security: dict[Path, list[Config]] = field(default_factory=dict)

    def configs(self) -> list[Config]:
        """Every configuration that is used."""
        lists = [*(c for _, c in self.timed.values()), *self.micro.values()]
        return list(dict.fromkeys(c for each in [*lists, *self.security.values()] for c in each))

    def workloads(self) -> list[Workload]:
        """Every timed workload."""
        return [workload for workloads, _ in self.timed.values() for workload in workloads]

    def names(self) -> set[str]:
        """The name of everything that will run."""
        return {
            *(workload.name for workload in self.workloads()),
            *(benchmark.name for benchmark in self.micro),
            *(program.name for program in self.security),
        }

    def targets(self, build: Build) -> set[str]:
        """The CMake targets that are needed."""
        targets = configs.targets(build, self.configs()) | {b.target for b in self.micro}
        if self.timed:
            targets.add("count_allocations")
        if self.timed.keys() & {"real", "studies"}:
            targets.add("bench_workloads")
        if "production-filtered" in self.timed:
            targets.add(production.LAUNCHER)
        return targets


def _suites(arguments: argparse.Namespace) -> list[str]:
    if arguments.command:
        return ["command"]
    if arguments.suites:
        return list(arguments.suites)
    suites = ["real", "servers"]
    if arguments.mimalloc_bench:
        suites += ["stress", "security"]
    if not arguments.quick:
        suites += ["micro"] if arguments.workloads else ["studies", "micro"]
    return suites


def _checkout(arguments: argparse.Namespace, suite: str) -> Path:
    if not arguments.mimalloc_bench:
        raise UsageError(f"the {suite} suite needs --mimalloc-bench DIR")
    return Path(arguments.mimalloc_bench).resolve()


def _users_command(arguments: argparse.Namespace) -> Workload:
    if not shutil.which(arguments.command[0]):
        raise UsageError(f"no such command: {arguments.command[0]}")
    if arguments.stdin and not arguments.stdin.is_file():
        raise UsageError(f"--stdin: no such file: {arguments.stdin}")
    return Command(
        name=Path(arguments.command[0]).name,
        description=f"`{' '.join(shlex.join(arguments.command).split())}`",
        command=arguments.command,
        environment=dict(os.environ),
        stdin=arguments.stdin,
        repeatable=not arguments.ignore_output,
    )


def _workloads(arguments: argparse.Namespace, build: Build, suite: str) -> list[Workload]:
    if suite == "command":
        return [_users_command(arguments)]
    if suite == "servers":
        return servers.workloads()
    if suite == "pinned":
        return pinned.workloads()
    if suite in production.SUITES:
        return production.workloads(build, suite)
    if suite == "stress":
        return mimalloc_bench.workloads(_checkout(arguments, suite))
    if suite == "studies" and not arguments.workloads:
        return [workload for workload in real.workloads(build) if workload.name in real.STUDIED]
    return real.workloads(build)


def make(arguments: argparse.Namespace, build: Build) -> Plan:
    """Raises UsageError for a name or path that does not exist."""
    added = configs.added(build, arguments.allocator, arguments.options)
    known = configs.built_in(build) | added

    def wanted(name: str) -> bool:
        return not arguments.workloads or name in arguments.workloads

    plan = Plan()
    for suite in _suites(arguments):
        names = arguments.configs
        if names is None:
            shortened = arguments.quick and suite in ("command", "real", "servers")
            names = _QUICK_CONFIGS if shortened else _DEFAULT_CONFIGS[suite]
        chosen = configs.select(known, [*names, *([] if suite == "studies" else added)])
        if suite in micro.SUITES:
            plan.micro |= {
                benchmark: [known[benchmark.only_under]] if benchmark.only_under else chosen
                for benchmark in micro.SUITES[suite]
                if wanted(benchmark.name)
            }
        elif suite == "security":
            programs = mimalloc_bench.security_programs(_checkout(arguments, suite))
            plan.security = {program: chosen for program in programs if wanted(program.name)}
        elif workloads := [w for w in _workloads(arguments, build, suite) if wanted(w.name)]:
            turn_s = arguments.turns / 1000
            plan.timed[suite] = (
                [replace(w, turn_s=turn_s) if isinstance(w, Command) else w for w in workloads],
                chosen,
            )
    if unknown := set(arguments.workloads or ()) - plan.names():
        raise UsageError(f"not in the chosen suites: {', '.join(sorted(unknown))}; see --list")
    for config in added.values():
        if not configs.targets(build, [config]):
            configs.require_libraries(config)
    return plan
