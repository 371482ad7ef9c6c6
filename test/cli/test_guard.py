"""Reports of accesses to freed objects that were guarded."""

import json
import signal
import sys
from pathlib import Path

import pytest
from command import BUILD, functions, minesweeper, reports

GUARDED = BUILD / "test/cli/cli_guarded"
FAULTED = -signal.SIGSEGV


@pytest.mark.parametrize(
    ("case", "size", "user", "freer"),
    [
        ("read", 24, "peek", "discard"),
        ("read", 5000, "peek", "discard"),
        ("read", 1000000, "peek", "discard"),
        ("write", 100000, "poke", "discard"),
        ("read_after_realloc", 24, "peek", "extend"),
        ("read_much_later", 24, "peek", "discard"),
    ],
)
def test_a_report_has_three_stacks_and_the_size(case, size, user, freer):
    [report] = reports("guard=1", case, size, program=GUARDED, status=FAULTED)
    assert (report["kind"], report["size"]) == ("use-after-free", size)
    assert int(report["address"], 16) == int(report["object"], 16) + 5
    assert size <= report["usable_size"] < 1.5 * size
    stacks = [functions(report[key])[0] for key in ("stack", "freed", "allocated")]
    assert stacks == [user, freer, "compose"]


def test_without_guards_the_same_reads_go_unnoticed():
    assert reports("", "read_many", 24, program=GUARDED) == []


@pytest.mark.parametrize("options", ["guard=1000", "guard=1000,backtraces=1000000000"])
def test_sampling_finds_a_bug_that_repeats(options):
    [report] = reports(options, "read_many", 24, program=GUARDED, status=FAULTED)
    assert functions(report["freed"])[0] == "discard"
    assert functions(report["allocated"])[0] == "compose"


@pytest.mark.parametrize(("memory", "depths"), [("1M", [6]), ("16M", range(14, 25))])
def test_stacks_are_cut_short_rather_than_outgrow_the_bound(memory, depths):
    options = f"guard=1,guard_memory={memory}"
    [report] = reports(options, "read_after_many_stacks", 24, program=GUARDED, status=FAULTED)
    assert functions(report["freed"])[:2] == ["discard", "descend"]
    assert len(report["freed"]) in depths


def test_a_double_free_has_the_stacks_too():
    [report] = reports("guard=1", "free_twice", 24, program=GUARDED)
    assert report["kind"] == "double-free"
    assert functions(report["allocated"])[0] == "compose"


def test_an_interpreter_runs_with_every_object_guarded():
    script = "import json; print(len(json.loads(json.dumps([[n] for n in range(5000)]))))"
    words = ["run", "-o", "guard=1,stats=stats.json", sys.executable, "-S", "-c", script]
    result = minesweeper(*words, env={"PYTHONMALLOC": "malloc"})
    assert (result.stdout, result.stderr) == ("5000\n", "")
    stats = json.loads(Path("stats.json").read_text())
    assert stats["guards"] > 20000
    assert stats["guards_skipped"] == stats["guards_unsealed"] == stats["sweeps_failed"] == 0
