"""Programs with handlers of their own recover, or crash, as they do without protection."""

import resource
import subprocess

import pytest
from conftest import public_folder
from harness import INPUTS, TIMEOUT_SECONDS, Runner

JAVA = ["java", "-Xmx64m", "-XX:-UsePerfData", "-cp", "{}", "Faults"]
NODE = ["node", INPUTS / "faults.js"]
LIBRARY = "{}/freed.so"
CTYPES = f"import ctypes; ctypes.CDLL('{LIBRARY}').use_freed()"
LIKELY = "minesweeper: likely use-after-free"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    compiler = Runner(tmp_path_factory.mktemp("faults"))
    offline = {"CGO_ENABLED": "1", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    compiler.run("gcc", "-O2", "-shared", "-fPIC", "-o", "freed.so", INPUTS / "freed.c")
    compiler.run("javac", "-d", ".", INPUTS / "Faults.java")
    compiler.run("go", "build", "-o", "go", INPUTS / "faults.go", env=offline)
    compiler.run("rustc", INPUTS / "overflow.rs")
    return compiler.folder


def outcome(command, phrase, preload=None, options=""):
    """The status and our messages. The program itself must say the phrase."""
    with public_folder() as folder:
        runner = Runner(folder, preload, options)
        with runner.start(
            *command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
        ) as process:
            output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        runner.note_messages(output)
        assert phrase in output, output[-2000:]
        return process.returncode, runner.messages


CASES = {
    "java-recovers": (JAVA, "recovered 101", "", None),
    "go-recovers": (["{}/go"], "recovered 100", "", None),
    "node-recovers": (NODE, "recovered 100", "", None),
    "rust-overflows": (["{}/overflow"], "has overflowed its stack", "", None),
    "java-crashes": ([*JAVA, LIBRARY], "A fatal error has been detected", "", LIKELY),
    "node-crashes": ([*NODE, LIBRARY], "recovered 100", "", LIKELY),
    "python-crashes": (["python3", "-X", "faulthandler", "-c", CTYPES], "Fatal Python", "", LIKELY),
    # Go ends the process by a system call of its own, so only a report that comes first is seen.
    "go-crashes": (["{}/go", "crash"], "SIGSEGV", "guard=1", "minesweeper: use-after-free"),
}


@pytest.mark.parametrize("case", CASES)
def test_faults(preload, built, case):
    words, phrase, options, report = CASES[case]
    command = [str(word).replace("{}", str(built)) for word in words]
    expected, _ = outcome(command, phrase)
    status, messages = outcome(command, phrase, preload, options)
    assert status == expected
    assert (status == 0) == case.endswith("recovers")
    assert [message[: len(report or "")] for message in messages] == ([report] if report else [])
