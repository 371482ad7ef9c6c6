"""Which reports are written, where they go, and what they do to the exit status."""

import json
import re
import socket
import subprocess
import threading
from collections import Counter
from pathlib import Path

import pytest
from command import (
    ABORTED,
    BUGS,
    BUILD,
    COMMAND,
    HERE,
    LIBRARY,
    functions,
    minesweeper,
    reports,
    run,
)

REPEATS = BUILD / "test/cli/cli_repeats"
CONTAINERS = BUILD / "test/cli/cli_containers"


def found(options, *words, **others):
    return reports(options, *words, program=REPEATS, **others)


def innermost(all_reports, stack="stack"):
    return Counter(functions(report[stack])[0] for report in all_reports)


def test_a_noisy_bug_hides_no_other():
    assert innermost(found("", "two_bugs")) == {"known_bug": 5, "other_bug": 1}
    result = minesweeper("run", REPEATS, "two_bugs")
    assert (result.stdout, result.stderr.count("only counted")) == ("301 0\n", 1)


def test_wrappers_of_free_do_not_merge_bugs():
    assert [each["occurrence"] for each in found("", "through_wrappers")] == [1, 2, 3, 4, 5, 1]


@pytest.mark.parametrize("pace", ["", "min_quarantine=4K,threshold=1"])
def test_a_noisy_write_hides_no_other(pace):
    writes = found(f"check_writes=1,backtraces=1,{pace}", "two_writes")
    assert Counter("pool_free" in functions(each["freed"]) for each in writes) == {
        False: 5,
        True: 1,
    }


def test_a_child_has_limits_of_its_own():
    assert list(Counter(each["pid"] for each in found("", "in_a_child_too")).values()) == [5, 5]


def test_the_standard_library_does_not_merge_bugs():
    places = {
        report["holders"][0]["variable"]: functions(report["freed"])
        for report in reports("dangling=1", program=CONTAINERS)
    }
    assert "read_settings()" in places["first_holder"][3:]
    assert "close_connection()" in places["second_holder"][3:]
    run("strip", "-o", "stripped", CONTAINERS)
    assert [each["objects"] for each in reports("dangling=1", program="./stripped")] == [1, 1]


def test_a_correct_program_has_no_dangling_pointer():
    assert found("dangling=1", "correct") == []
    assert len(found("dangling=1,dangling_all=1", "correct")) >= 2
    assert found("dangling=1,dangling_all=1", "correct_until_exit") == []


def test_variables_come_before_the_heap():
    kinds = [
        [each["kind"] for each in one["holders"]] for one in found("dangling=1", "two_holders")
    ]
    assert kinds == [["global", "heap"], ["heap"]]


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ("double-free:known_bug", {"other_bug"}),
        ("double-free:own_b", {"other_bug"}),
        ("double-free:^own_b", {"known_bug", "other_bug"}),
        ("double-free:^o*r_bug$", {"known_bug"}),
        ("double-free:other_bu$", {"known_bug", "other_bug"}),
        ("double-free:KNOWN_BUG", {"known_bug", "other_bug"}),
        ("*:drop_again", {"other_bug"}),
        ("double-free:cli/repeats.c$", set()),
        ("double-free:cli_repeats$", set()),
        ("dangling:known_bug", {"known_bug", "other_bug"}),
    ],
)
def test_a_suppression_matches_functions_files_and_modules(rule, left):
    Path("known").write_text(f"# accepted\n\n{rule}\n")
    assert set(innermost(found("suppressions=known", "two_bugs"))) == left


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_suppressions_as_people_save_them(encoding):
    text = "# ours\r\n Double_Free : \u201cknown_bug\u201d  # why\r\ndouble-free:other_bug\u00a0"
    Path("known").write_bytes(text.encode(encoding))
    result = minesweeper("run", "-o", "suppressions=known,exit_code=9", REPEATS, "two_bugs")
    assert (result.stdout, result.stderr) == ("301 301\n", "")


def test_other_kinds_can_be_suppressed():
    Path("known").write_text("dangling:^current_session$\nwrite-after-free:*\n")
    assert reports("dangling=1,suppressions=known", "global") == []
    assert len(reports("dangling=1,suppressions=known", "heap")) == 1
    assert reports("check_writes=1,on_error=abort,suppressions=known", "write_and_keep", 64) == []


def test_every_documented_kind_can_be_named():
    page = (HERE.parents[1] / "docs/reports.md").read_text()
    kinds = re.findall(r"`([\w-]+)`", re.search(r"^\| `kind` \| (`.*);", page, re.M)[1])
    assert len(kinds) >= 8
    Path("known").write_text("".join(f"{kind}:x\n" for kind in kinds))
    minesweeper("options", "-o", "suppressions=known")


def test_a_suppressed_bug_aborts_only_if_it_must():
    Path("known").write_text("double-free:*\n")
    assert found("on_error=abort,suppressions=known", "one_bug") == []
    [report] = found("suppressions=known", "bad_realloc", status=ABORTED)
    assert "suppressed" in report["message"]


def test_a_bad_line_gets_its_number_and_cause():
    Path("known").write_text("known_bug\n\nleak:x\ndangling:\ndouble-free:known_bug\n")
    causes = (
        r"line 1: expected KIND:PATTERN.*\n.*line 3: unknown kind 'leak'.*\n.*line 4: no pattern"
    )
    assert re.search(
        causes, minesweeper("run", "-o", "suppressions=known", "true", status=2).stderr
    )
    env = {"LD_PRELOAD": LIBRARY, "MINESWEEPER_OPTIONS": "suppressions=known"}
    errors = run(REPEATS, "one_bug", env=env).stderr
    assert re.search(causes, errors)
    assert len(errors.splitlines()) == 3
    assert "No such file" in minesweeper("options", "-o", "suppressions=none", status=2).stderr


def test_suppressions_follow_a_program_to_another_folder():
    Path("known").write_text("double-free:known_bug\n")
    script = 'cd / && "$0" one_bug'
    assert minesweeper("run", "-o", "suppressions=known", "sh", "-c", script, REPEATS).stderr == ""


@pytest.mark.parametrize("way", ["return", "exit", "destructor", "pthread_exit"])
def test_exit_code_still_flushes(way):
    result = minesweeper("run", "-o", "exit_code=9", REPEATS, "end_by", way, status=9)
    assert result.stdout == "buffered\n"


@pytest.mark.parametrize("way", ["_exit", "_Exit", "quick_exit", "exit_group"])
def test_exit_code_applies_to_sudden_ends(way):
    assert minesweeper("run", "-o", "exit_code=9", REPEATS, "end_by", way, status=9).stdout == ""
    minesweeper("run", REPEATS, "end_by", way, status=3)


def test_exit_code_is_for_the_process_that_reported():
    result = minesweeper("run", "-o", "exit_code=9", REPEATS, "children", status=9)
    assert result.stdout.split() == ["3", "4", "9", "5"]
    minesweeper("run", "-o", "exit_code=9,dangling=1", BUGS, "global_at_exit", status=9)
    minesweeper("run", "-o", "exit_code=9,check_writes=1", BUGS, "write_and_keep", 64, status=9)
    minesweeper("run", "-o", "exit_code=9,on_error=ignore", REPEATS, "one_bug")


@pytest.fixture
def with_own_dev():
    """Runs a case where /dev is the folder `dev` here, so that the machine's log sees nothing."""
    Path("dev").mkdir()
    Path("dev/null").touch()
    words = ["unshare", "-rm", "sh", "-c", 'mount --bind dev /dev && exec "$@"', "sh"]
    if subprocess.run([*words, "true"], capture_output=True, check=False).returncode:
        pytest.skip("no mount namespace")
    return lambda options, case: run(*words, COMMAND, "run", "-o", options, REPEATS, case)


def listen(kind):
    server = socket.socket(socket.AF_UNIX, kind)
    server.bind("dev/log")
    return server


def test_syslog_gets_each_line(with_own_dev):
    with listen(socket.SOCK_DGRAM) as server:
        lines = []
        reader = threading.Thread(target=lambda: lines.extend(iter(lambda: server.recv(9999), b"")))
        reader.start()
        try:
            result = with_own_dev("syslog=1,log=copy", "one_bug")
        finally:
            server.sendto(b"", "dev/log")
            reader.join()
    assert result.stderr == ""
    assert re.match(rb"<11>cli_repeats\[\d+\]: .*minesweeper: free\(.*double free$", lines[0])
    bare = [line.decode().split("]: ", 1)[1] for line in lines]
    assert bare[1:] == Path("copy").read_text().splitlines()[1:]


def test_syslog_over_a_stream_and_in_json(with_own_dev):
    with listen(socket.SOCK_STREAM) as server:
        server.listen()
        assert with_own_dev("syslog=1,log_format=json", "one_bug").stderr == ""
        with server.accept()[0] as connection:
            message, rest = connection.recv(1 << 16).split(b"\0")
    assert (json.loads(message.split(b": ", 1)[1])["kind"], rest) == ("double-free", b"")


def test_without_syslog_nothing_is_lost(with_own_dev):
    assert re.search(
        "/dev/log: No such.*\n.*double free", with_own_dev("syslog=1", "one_bug").stderr
    )
    with listen(socket.SOCK_DGRAM) as server:
        assert "double free" in with_own_dev("syslog=1", "in_a_sandbox").stderr
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
                    other.sendto(b"x", socket.MSG_DONTWAIT, "dev/log")
        assert with_own_dev("syslog=1", "two_bugs").stderr.count("double free") == 6
