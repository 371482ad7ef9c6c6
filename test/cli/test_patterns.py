"""What each level does with the shapes of the bugs in docs/real-bugs.md."""

import json
import signal

import pytest
from command import ABORTED, HERE, functions, minesweeper, run

CRASHED = -signal.SIGSEGV
COMPILERS = {"patterns.c": ["gcc"], "patterns.cpp": ["g++", "-std=c++17"]}

# Each pattern's source, and the function that makes its first access to freed memory.
PATTERNS = {
    "aliased_argument": ("patterns.c", "set_name"),
    "moved_buffer": ("patterns.c", "moved_buffer"),
    "shared_with_child": ("patterns.c", "shared_with_child"),
    "collected_in_use": ("patterns.c", "collected_in_use"),
    "callback_then_read": ("patterns.c", "callback_then_read"),
    "callback_then_call": ("patterns.c", "callback_then_call"),
    "pooled": ("patterns.c", "pooled"),
    "consumed_reference": ("patterns.c", "consume"),
    "pruned_node": ("patterns.c", "pruned_node"),
    "stale_cursor": ("patterns.c", "stale_cursor"),
    "outlived_local": ("patterns.cpp", "outlived_local"),
    "deleted_itself": ("patterns.cpp", "disconnect"),
    "stale_view": ("patterns.cpp", "stale_view"),
}
FREED = [name for name in PATTERNS if name != "pooled"]
FOLLOW_A_POINTER = ["shared_with_child", "collected_in_use", "callback_then_call"]
READ_DATA = [name for name in FREED if name not in [*FOLLOW_A_POINTER, "consumed_reference"]]


def build(folder, compile_with):
    for source, compiler in COMPILERS.items():
        compile_with(*compiler, "-O2", "-g", HERE / source, "-o", folder / source)
    return {name: folder / source for name, (source, _) in PATTERNS.items()}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"), run)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return build(tmp_path_factory.mktemp("checked"), lambda *words: minesweeper("cc", *words))


def preloaded(programs, name, *words, options="", status=0):
    options = f"log_format=json,{options}"
    return minesweeper("run", "-o", options, programs[name], name, *words, status=status)


def only_report(result, name):
    assert result.stdout == ""
    report = json.loads(result.stderr)
    assert any(PATTERNS[name][1] in function for function in functions(report["stack"]))
    return report


@pytest.mark.parametrize("name", READ_DATA)
def test_the_preload_gives_zeros_where_glibc_gives_another_objects_data(plain, name):
    result = preloaded(plain, name)
    assert (result.stdout, result.stderr) == ("0\n", "")
    assert int(run(plain[name], name).stdout) not in (0, 7)


@pytest.mark.parametrize("name", FOLLOW_A_POINTER)
def test_the_preload_explains_a_crash_that_glibc_does_not(plain, name):
    report = only_report(preloaded(plain, name, status=CRASHED), name)
    assert report["kind"] == "likely-use-after-free"
    assert run(plain[name], name, status=CRASHED).stderr == ""


def test_the_preload_explains_a_failed_assertion(plain):
    name = "consumed_reference"
    first, own = preloaded(plain, name, status=ABORTED).stderr.splitlines(keepends=True)
    report = json.loads(first)
    assert report["kind"] == "likely-use-after-free"
    assert functions(report["stack"])[0] == name
    assert own == run(plain[name], name, status=ABORTED).stderr
    assert own == preloaded(plain, name, options="crash_reports=0", status=ABORTED).stderr


def test_an_assertion_that_fails_beside_an_untouched_freed_object_gets_no_report(plain):
    result = minesweeper("run", plain["pooled"], "plain_assertion", status=ABORTED)
    [line] = result.stderr.splitlines()
    assert "Assertion" in line


@pytest.mark.parametrize("name", FREED)
def test_guards_stop_the_access(plain, name):
    report = only_report(preloaded(plain, name, options="guard=1", status=CRASHED), name)
    assert report["kind"] == "use-after-free"
    assert report["freed"]
    assert report["allocated"]


@pytest.mark.parametrize("options", ["", "guard=1"])
def test_a_programs_own_pool_hides_the_bug_without_a_rebuild(plain, options):
    result = preloaded(plain, "pooled", options=options)
    assert (result.stdout, result.stderr) == ("-1\n", "")


@pytest.mark.parametrize("name", PATTERNS)
def test_access_checks_stop_the_access(checked, name):
    env = {"MINESWEEPER_OPTIONS": "log_format=json"}
    report = only_report(run(checked[name], name, env=env, status=ABORTED), name)
    assert report["kind"] == "use-after-free"


@pytest.mark.parametrize("name", PATTERNS)
def test_no_level_reports_the_fixed_program(plain, checked, name):
    for result in (
        preloaded(plain, name, "fixed"),
        preloaded(plain, name, "fixed", options="guard=1"),
        run(checked[name], name, "fixed"),
    ):
        assert (result.stdout, result.stderr) == ("7\n", "")
