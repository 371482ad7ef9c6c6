"""What is said when a program crashes. test/compat/crashes.c checks that it dies as it would."""

import json
import signal
from pathlib import Path

import pytest
from command import ABORTED, HERE, functions, minesweeper, reports, run

CRASHED = -signal.SIGSEGV
BUILDS = ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"]

# Each with how its message goes on.
LIKELY = {
    "call_through_global": "call at 0x0",
    "call_through_local": "call at 0x0",
    "tail_call": "call at 0x0",
    "late_tail_call": "call at 0x0",
    "read_field": "read at 0x8",
    "write_field": "write at 0x8",
    "through_a_live_object": "read at 0x0",
    "after_a_branch": "write at 0x8",
    "invalid_address": "access at an invalid address",
    "as_an_argument": "read at 0x0",
    "in_libc": "read at 0x0",
    "in_a_tail_call_to_libc": "read at 0x0",
    "long_after_a_write": "read at 0x0 crashed, holding",
}
PLAIN = [
    "null_global",
    "null_call",
    "null_tail_call",
    "null_field_of_a_live_object",
    "null_field_after_another_free",
    "null_argument",
    "null_read_before_the_free",
    "null_passed_before_the_free",
]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashes")
    programs = {build: folder / build.replace(" ", "") for build in BUILDS}
    for build, program in programs.items():
        run(*build.split(), "-D_GNU_SOURCE", "-w", "-rdynamic", "-o", program, HERE / "crashes.c")
    return programs


@pytest.fixture
def crash(builds):
    def reports_of(*words, options="", build="gcc -O2", status=CRASHED):
        return reports(options, *words, program=builds[build], status=status)

    return reports_of


@pytest.mark.parametrize("access", ["read", "write"])
def test_a_fault_in_freed_memory_is_certain(crash, access):
    [report] = crash(f"large_{access}", options="stats=stats.json,backtraces=1")
    assert report["kind"] == "use-after-free"
    assert report["message"] == f"use-after-free: {access} at {report['address']}"
    assert int(report["address"], 16) - int(report["object"], 16) == 5000
    assert functions(report["stack"])[:2] == [f"large_{access}", "main"]
    assert "freed_block" in functions(report["freed"])
    assert json.loads(Path("stats.json").read_text())["errors"] == 1


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("case", LIKELY)
def test_a_fault_on_what_freed_memory_held_is_likely(crash, case, build):
    [report] = crash(case, build=build)
    assert report["kind"] == "likely-use-after-free"
    assert report["message"].startswith(f"likely use-after-free: {LIKELY[case]} ")
    assert report["usable_size"] == 47
    assert case in functions(report["stack"])


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("case", PLAIN)
def test_a_plain_null_pointer_gets_no_message(crash, case, build):
    assert crash(case, build=build) == []


@pytest.mark.parametrize("options", ["crash_reports=0", "crash_reports=0,guard=1"])
def test_the_option_turns_it_off(crash, options):
    assert crash("large_read", options=options) == []


@pytest.mark.parametrize("case", ["large_read", "call_through_local", "in_libc", "null_global"])
@pytest.mark.parametrize(
    "ending",
    [
        "return",
        "raise",
        "raise nodefer onstack",
        "pthread",
        "pthread nodefer",
        "kill",
        "abort",
        "abort onstack",
        "exit",
        "_exit onstack",
        "once",
        "once raise",
    ],
)
def test_a_handler_that_ends_the_process_still_gets_the_report(builds, case, ending):
    status = ABORTED if "abort" in ending else 3 if "exit" in ending else CRASHED
    result = minesweeper("run", builds["gcc -O2"], case, ending, status=status)
    assert result.stdout == "handled\n"
    assert result.stderr.count("minesweeper: ") == (case not in PLAIN)
    assert case in PLAIN or f" {case} " in result.stderr


def test_a_handler_may_kill_the_process_from_another_thread(crash):
    [report] = crash("on_a_thread", "kill nodefer")
    assert functions(report["stack"])[0] == "crash_with_others"


def test_a_handler_that_recovers_gets_a_report_only_with_guards(crash):
    assert crash("large_read", "jump", status=0) == []
    [report] = crash("read_field", "jump", options="guard=1", status=0)
    assert report["kind"] == "use-after-free"


def test_threads_that_crash_together_get_a_whole_report(crash):
    found = crash("on_many_threads")
    assert functions(found[0]["stack"])[0] == "crash_with_others"


def test_a_lock_that_is_never_released_leaves_a_brief_report(crash):
    assert crash("loader_is_locked")[-1]["message"].startswith("use-after-free: read at 0x")


@pytest.mark.parametrize("on_error", ["report", "abort"])
@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("write_and_abort", ABORTED),
        ("write_and_assert", ABORTED),
        ("write_and_crash", -signal.SIGBUS),
    ],
)
def test_a_write_that_no_sweep_has_seen_is_reported_first(crash, case, status, on_error):
    options = f"check_writes=1,on_error={on_error}"
    [report] = crash(case, options=options, status=status)
    assert report["kind"] == "write-after-free"
    assert crash(case, options=f"{options},crash_reports=0", status=status) == []
