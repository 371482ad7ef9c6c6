"""Files, lines and inlined functions: in a live report, and added to a saved one."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from command import BUILD, COMMAND, HERE, LIBRARY, minesweeper, reports, run

SOURCE = HERE / "inlined.c"
REPEATS = BUILD / "test/cli/cli_repeats"
EXPECTED = [
    (match[1], "inlined.c", number)
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (match := re.search(r"// in (\w+)", line))
]


def build(*flags, compiler="gcc"):
    run(compiler, "-g", "-O2", "-Wl,--build-id", *flags, SOURCE, "-o", "server")


def sources(report):
    frame = report["stack"][0]
    return [
        (each["function"], Path(each["file"]).name, each["line"])
        for each in [*frame.get("inlined", []), frame]
        if "file" in each
    ]


def sources_in_text(text):
    return [(f, n, int(line)) for f, n, line in re.findall(r"#0 (\w+) \S*/(\S+):(\d+) \(", text)]


def save_log(options=""):
    """Leaves the log of a stripped program that is gone, and its debug file in `symbols`."""
    Path("symbols/deep").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "server", "symbols/deep/any-name")
    run("strip", "server")
    minesweeper("run", "-o", f"log=log,{options}", "./server")
    Path("server").rename("shipped")
    text = Path("log").read_text()
    assert "inlined.c" not in text
    # libc's debug information is slow to read.
    Path("log").write_text(re.sub(r".*#\d.*libc\.so.*\n", "", text))
    return Path("log").read_text()


@pytest.mark.parametrize(
    "way", ["gcc", "gcc -gdwarf-4 -no-pie -gz", "gcc -flto", "gcc -gsplit-dwarf", "clang"]
)
def test_frames_have_lines_and_inlined_functions(way):
    compiler, *flags = way.split()
    build(*flags, compiler=compiler)
    assert sources(reports("", program="./server")[0]) == EXPECTED
    assert sources_in_text(minesweeper("run", "./server").stderr) == EXPECTED
    assert sources(reports("symbolize=0", program="./server")[0]) == []


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_linked_debug_file_is_used_unless_it_is_stale(build_id):
    build(f"-Wl,--build-id={build_id}")
    run("objcopy", "--only-keep-debug", "server", "server.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=server.debug", "server", "shipped")
    assert sources(reports("", program="./shipped")[0]) == EXPECTED
    build(f"-Wl,--build-id={build_id}", "-O1")
    run("objcopy", "--only-keep-debug", "server", "server.debug")
    assert sources(reports("", program="./shipped")[0]) == []


def test_the_program_sees_no_child():
    [report] = reports("", "children_are_undisturbed", program=REPEATS)
    assert sources(report)


def test_a_report_does_not_wait_for_the_loaders_lock():
    assert sources(reports("backtraces=1", "under_the_loaders_lock", program=REPEATS)[0])


def test_the_documents_show_what_the_example_does():
    root = HERE.parents[1]
    run("gcc", "-g", root / "examples/sessions.c", "-o", "sessions")
    text = minesweeper("run", "-o", "backtraces=1", "./sessions", status=-signal.SIGSEGV).stderr
    frame = r"(#\d \w+) \S*/(sessions\.c:\d+)"
    for page in ("README.md", "docs/reports.md"):
        shown = set(re.findall(frame, (root / page).read_text()))
        assert shown
        assert shown <= set(re.findall(frame, text))


def test_a_sandbox_gets_names_only():
    [report] = reports("backtraces=1", "in_a_sandbox", program=REPEATS)
    assert (report["stack"][0]["function"], sources(report)) == ("known_bug", [])


def test_a_launchers_filter_does_not_get_in_the_way():
    result = run(BUILD / "bench/filtered", COMMAND, "run", REPEATS, "children_are_undisturbed")
    assert "repeats.c:" in result.stderr


def test_nothing_is_run_under_another_root():
    if subprocess.run(["unshare", "-r", "true"], capture_output=True, check=False).returncode:
        pytest.skip("no user namespace")
    shutil.copytree(LIBRARY.parent, "lib", symlinks=True, ignore=shutil.ignore_patterns("*-check*"))
    planted = Path(f"jail{Path.cwd()}/lib/minesweeper-symbolize")
    planted.parent.mkdir(parents=True)
    source = '#include <fcntl.h>\nint main(void) { return creat("/ran", 0600); }'
    run("gcc", "-static", "-xc", "-", "-o", planted, input=source)
    settings = [f"LD_PRELOAD={Path.cwd()}/lib/minesweeper.so", "MINESWEEPER_OPTIONS=backtraces=1"]
    assert "#0 " in run("unshare", "-r", "env", *settings, REPEATS, "in_a_jail").stderr
    assert not Path("jail/ran").exists()


def test_no_server_is_asked():
    build()
    save_log()
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"}
        minesweeper("run", "./shipped", env=env)
        minesweeper("symbolize", "log", env=env)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("script", [None, "kill -SEGV $$", "echo nonsense", "exec /bin/sleep 600"])
def test_a_report_needs_no_working_symbolizer(script):
    for name in ("minesweeper.so", "jemalloc.so"):
        shutil.copy(LIBRARY.parent / name, name)
    if script:
        Path("minesweeper-symbolize").write_text(f"#!/bin/sh\n: >ran\n{script}\n")
        Path("minesweeper-symbolize").chmod(0o755)
    text = run(REPEATS, "children_are_undisturbed", env={"LD_PRELOAD": "./minesweeper.so"}).stderr
    assert "#0 known_bug (" in text
    assert Path("ran").exists() == bool(script)
    assert ("took over" in text) == ("sleep" in str(script))


def test_a_text_log_is_completed_by_build_id():
    build()
    log = save_log()
    result = minesweeper("symbolize", "log")
    assert (result.stdout, "no ELF file found with build id" in result.stderr) == (log, True)
    result = minesweeper("symbolize", "log", "-d", "symbols")
    assert (sources_in_text(result.stdout), result.stderr) == (EXPECTED, "")
    assert minesweeper("symbolize", "-d", "symbols", input=result.stdout).stdout == result.stdout


def test_a_json_log_is_completed_and_loses_nothing():
    build()
    before = json.loads(save_log("log_format=json"))
    del before["stack"][1:]
    for text in (json.dumps(before, separators=(",", ":")), json.dumps(before, indent=2)):
        output = minesweeper(
            "symbolize", "-d", "symbols", input=f"{{ own\nhost: {text}\nend"
        ).stdout
        after = json.loads(re.fullmatch(r"\{ own\nhost: (.*)\nend", output, re.S)[1])
        assert sources(after) == EXPECTED
        for key in ("function", "file", "line", "inlined"):
            del after["stack"][0][key]
        assert after == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_as_a_daemon_and_an_editor_leave_it(encoding):
    build()
    lines = save_log().splitlines()
    other = "Jan 1 host server[8]: minesweeper: free(0x10): not allocated by malloc"
    text = "".join(f"Jan 1 host server[7]: {line} \r\n{other}\r\n" for line in lines)
    Path("log").write_bytes(text.encode(encoding))
    output = minesweeper("symbolize", "-d", "symbols", "log").stdout
    assert sources_in_text(output) == EXPECTED
    assert output.count(other) == len(lines)


def test_another_build_is_refused():
    build()
    log = save_log()
    build("-O1")
    result = minesweeper("symbolize", "log", status=1)
    assert result.stdout == log
    assert re.search(r"refused \S*/server: it is another build \(its id is \w{40}", result.stderr)
    assert sources_in_text(minesweeper("symbolize", "-d", "symbols", "log").stdout) == EXPECTED


def test_a_log_without_build_ids_still_opens():
    build()
    offset = reports("symbolize=0", program="./server")[0]["stack"][0]["offset"]
    frame = {"address": "0x1", "module": "/gone/server", "offset": offset, "function": "finish"}
    old = {"format": "minesweeper-report", "version": 1, "kind": "double-free", "stack": [frame]}
    result = minesweeper("symbolize", "-d", ".", input=json.dumps(old))
    assert sources(json.loads(result.stdout)) == EXPECTED
    assert "no build id to check" in result.stderr
    text = minesweeper(
        "symbolize", "-d", ".", input=f"    #0 finish (/gone/server+{offset})"
    ).stdout
    assert sources_in_text(text) == EXPECTED


def test_bad_input_is_named():
    assert "No such file" in minesweeper("symbolize", "none", status=2).stderr
    assert "No such file" in minesweeper("symbolize", "-d", "none", input="", status=2).stderr
    assert "not text" in minesweeper("symbolize", LIBRARY, status=2).stderr
    Path("huge").touch()
    os.truncate("huge", 1 << 31)
    assert "too large" in minesweeper("symbolize", "huge", status=2).stderr
    assert "nothing to add" in minesweeper("symbolize", input="hello").stderr
    os.mkfifo("pipe")
    cut = f'{{"format":"minesweeper-report","stack":[\n  #0 ? ({Path.cwd()}/pipe+0x10)\n'
    result = minesweeper("symbolize", input=cut)
    assert (result.stdout, "cut short" in result.stderr) == (cut, True)
