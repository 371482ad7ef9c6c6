"""A host of a test's own: PID and mount namespaces, in which it sees only what it has started."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from command import BUILD, COMMAND, LIBRARY, run

FAMILY = BUILD / "test/cli/cli_family"
IS_ROOT = os.geteuid() == 0


class Master:
    """A running family.c."""

    def __init__(self, process):
        self.process = process
        self.pid = int(process.stdout.readline())

    def tell(self, verb, number=0):
        print(verb, number, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


class Host:
    """Process 1 is a protected `cat`, since `status` waits for one that is young and is not."""

    def __init__(self, stack):
        self.stack = stack
        user = [] if IS_ROOT else ["--map-root-user"]
        unshare = ["unshare", *user, "--pid", "--fork", "--mount-proc", "--kill-child"]
        first = self.spawn(*unshare, COMMAND, "run", "sh", "-c", "echo; exec cat")
        if not first.stdout.readline():
            pytest.skip("namespaces are forbidden here")
        self.first = first
        space = f"/proc/{first.pid}/ns"
        user = [] if IS_ROOT else [f"--user={space}/user", "--preserve-credentials"]
        spaces = [f"--pid={space}/pid_for_children", f"--mount={space}/mnt"]
        self.enter = ["nsenter", *user, *spaces, "env", f"--chdir={Path.cwd()}"]

    def spawn(self, *words):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return self.stack.enter_context(subprocess.Popen(words, **pipes))

    def start(self, program=FAMILY, name=None, options="", preload=LIBRARY, before=()):
        settings = [f"LD_PRELOAD={preload}", f"MINESWEEPER_OPTIONS=on_error=ignore,{options}"]
        words = ["bash", "-c", 'exec -a "$0" "$1" serve', name, program] if name else None
        return Master(
            self.spawn(*self.enter, *before, "env", *settings, *(words or [program, "serve"]))
        )

    def run(self, *words, **options):
        return run(*self.enter, *words, **options)

    def status(self, *words, **options):
        return self.run(COMMAND, "status", *words, **options)

    def json(self, *words, **options):
        return json.loads(self.status("--json", *words, **options).stdout)

    def metrics(self, *words, **options):
        return samples(self.status("--prometheus", *words, **options).stdout)

    def pretend(self, pid, file, content):
        """Covers a file of /proc/PID, in this host alone."""
        Path(f"{file}-{pid}").write_text(content)
        self.run("mount", "--bind", f"{file}-{pid}", f"/proc/{pid}/{file}")

    def place(self, pid, path):
        self.pretend(pid, "cgroup", f"0::{path}\n")


@contextlib.contextmanager
def own_host():
    with contextlib.ExitStack() as stack:
        host = Host(stack)
        try:
            host.place(1, "/init.scope")
            yield host
        finally:
            host.first.stdin.close()  # Everything ends with process 1.


def samples(text):
    """Maps (name without its prefix, labels) to the value."""
    found = re.findall(r"^minesweeper_group_(\w+)\{(.*)\} (\S+)$", text, re.M)
    assert len(found) == len(re.findall(r"^[^#]", text, re.M))
    result = {(name, labels): float(value) for name, labels, value in found}
    assert len(result) == len(found), "a series is there twice"
    return result


def values(metrics, name):
    return [value for (each, _), value in metrics.items() if each == name]


def by_pid(listing):
    return {process["pid"]: process for process in listing["processes"]}


def promtool_accepts(text):
    result = run("promtool", "check", "metrics", input=text)
    assert result.stdout + result.stderr == ""
