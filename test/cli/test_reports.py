"""Reports of bad frees, dangling pointers and writes after free."""

import json
import os
import re
from pathlib import Path

import pytest
from command import ABORTED, BUGS, BUILD, functions, minesweeper, reports, run


def test_a_bad_free_shows_where_it_happened():
    [report] = reports("", "double_free")
    assert report["kind"] == "double-free"
    assert functions(report["stack"])[:2] == ["drop_session", "case_double_free"]
    assert "allocated" not in report
    frame = report["stack"][0]
    assert "bugs.c" in run("addr2line", "-e", frame["module"], frame["offset"]).stdout


def test_backtraces_add_the_allocation_and_the_first_free():
    [report] = reports("backtraces=1", "double_free")
    assert functions(report["freed"])[0] == "close_session"
    assert functions(report["allocated"])[0] == "open_session"
    assert "allocated" not in reports("backtraces=1000000000", "double_free")[0]
    text = minesweeper("run", "-o", "backtraces=1", BUGS, "double_free").stderr
    assert re.search(r"double free\n.*#0 drop_session.*freed at:\n +#0 close_session", text, re.S)


def test_a_report_takes_no_heap_memory_and_no_descriptor():
    assert reports("", "report_leaves_the_heap_alone")[0]["stack"]


def test_libunwind_is_loaded_only_when_needed():
    assert minesweeper("run", BUGS, "is_libunwind_loaded").stdout == "no\n"
    assert minesweeper("run", "-o", "backtraces=9", BUGS, "is_libunwind_loaded").stdout == "yes\n"


@pytest.mark.parametrize("options", ["backtraces=0", "backtraces=1"])
def test_exceptions_stay_with_the_programs_own_runtime(options):
    result = minesweeper("run", "-o", options, BUILD / "test/cli/cli_cxx_bugs")
    assert re.fullmatch(r"caught\ncaught\n\S*libgcc_s\S*\n", result.stdout)
    assert re.search(r"#0 shop::Basket::discard\(shop::Basket\*\) \S*bugs.cpp:\d+ ", result.stderr)


def test_the_log_file_is_appended_to():
    Path("log").write_text("earlier\n")
    assert minesweeper("run", "-o", "log=log", BUGS, "double_free").stderr == ""
    assert re.match(r"earlier\ncli_bugs\[\d+\]: minesweeper: free", Path("log").read_text())
    assert reports("log=%p.json", "double_free") == []
    [path] = Path().glob("*.json")
    assert json.loads(path.read_text())["pid"] == int(path.stem)
    failure, report = reports("log=no/folder", "double_free")
    assert "no/folder: No such file" in failure["message"]
    assert report["kind"] == "double-free"


def only_holder(*words, options=""):
    [report] = reports(f"dangling=1,{options}", *words)
    assert (report["kind"], report["objects"]) == ("dangling", 1)
    assert functions(report["freed"])[0] == "close_session"
    assert functions(report["allocated"])[0] == "open_session"
    assert "integer" in report["note"]
    [holder] = report["holders"]
    return holder


@pytest.mark.parametrize("options", ["", "mode=strict", "marking=transitive", "helpers=3"])
def test_holders_are_named(options):
    holder = only_holder("global", options=options)
    assert (holder["kind"], holder["variable"], holder["pointers"]) == (
        "global",
        "current_session",
        1,
    )
    holder = only_holder("heap", options=options)
    assert (holder["kind"], holder["object_offset"]) == ("heap", 24)
    assert functions(holder["allocated"])[0] == "make_cache"
    holder = only_holder("stack", "worker", options=f"dangling_all=1,{options}")
    assert (holder["kind"], holder["thread_name"]) == ("stack", "worker")


def test_other_holders():
    assert only_holder("thread_local")["variable"] == "own_session"
    assert only_holder("epoll")["kind"] == "epoll"
    assert reports("dangling=1", "mapping") == []
    assert only_holder("mapping", options="dangling_all=1")["kind"] == "mapping"
    assert only_holder("global_at_exit")["variable"] == "current_session"


def test_objects_are_grouped_by_the_place_that_freed_them():
    found = {functions(each["freed"])[0]: each for each in reports("dangling=1", "two_places")}
    assert {name: each["objects"] for name, each in found.items()} == {
        "close_session": 5,
        "drop_session": 1,
    }
    [holder] = found["close_session"]["holders"]
    assert (holder["variable"], holder["variable_offset"], holder["pointers"]) == ("table", 8, 5)


def test_what_the_program_cannot_use_is_not_reported():
    assert reports("dangling=1", "cleared_in_time") == []
    assert len(reports("dangling=1,dangling_sweeps=2", "cleared_in_time")) == 1
    assert reports("dangling=1,dangling_all=1", "dead_frame") == []
    assert reports("backtraces=1", "global") == []


def test_names_from_the_program_stay_text():
    name = 'a"\x1b[2J\\'
    program = Path("x\nminesweeper: y").absolute()
    program.write_bytes(BUGS.read_bytes())
    program.chmod(0o755)
    [report] = reports("dangling=1,dangling_all=1", "stack", name, program=program)
    assert report["holders"][0]["thread_name"] == name
    assert report["freed"][0]["module"] == os.fspath(program)
    text = minesweeper("run", "-o", "dangling=1,dangling_all=1", program, "stack", name).stderr
    assert "\x1b" not in text
    assert len(re.findall(r"^\S", text, re.M)) == 1


@pytest.mark.parametrize("size", [64, 40000])
def test_a_write_after_free_is_reported_once(size):
    assert reports("", "write_then_forget", size) == []
    for case in ("write_then_forget", "write_and_keep"):
        [report] = reports("check_writes=1,backtraces=1", case, size)
        assert (report["kind"], report["bytes"]) == ("write-after-free", 2)
        assert report["address"] == report["object"]
        assert functions(report["freed"])[0] == "close_session"
    reports("check_writes=1,on_error=abort", "write_and_keep", size, status=ABORTED)
    result = minesweeper(
        "run", "-o", "check_writes=1,on_error=ignore", BUGS, "write_and_keep", size
    )
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_recording_a_stack_unblocks_no_signal():
    assert reports("backtraces=1", "timer_signal_is_pending") == []
