"""minesweeper cc --tags. test_checks.py runs its own cases with tags too."""

import platform
from pathlib import Path

import pytest
from command import HERE, minesweeper, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="--tags is for x86-64")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("tags") / "tagged"
    flags = ["-O2", "-pthread", "-D_GNU_SOURCE", f"-I{HERE}/../../include"]
    minesweeper("cc", "--tags", "clang", *flags, HERE / "tagged.c", "-o", path)
    return path


def answer(program, case, options=""):
    result = run(program, case, env={"MINESWEEPER_OPTIONS": options})
    assert result.stderr == ""
    return result.stdout.strip()


def test_a_slot_serves_fifteen_times_and_every_old_pointer_is_caught(program):
    assert answer(program, "reuse") == f"15 uses, {sum(range(16))} caught"
    assert answer(program, "reuse", "tag_reuse=0") == f"1 uses, {sum(range(16))} caught"


def test_unchecked_code_reaches_a_reused_slot_unless_the_quarantine_is_kept(program):
    assert answer(program, "unchecked") == "7"
    assert answer(program, "unchecked", "tag_reuse=0") == "0"


def test_a_stale_free_leaves_the_new_object_alone(program):
    result = run(program, "stale_free")
    assert result.stdout == "intact 0\n"
    assert result.stderr.count("double free") == 2


@pytest.mark.parametrize(
    "options",
    ["", "kernel=portable", "mode=strict,helpers=2", "marking=transitive", "unaligned=1"]
    + ["kernel=avx2"] * ("avx2" in Path("/proc/cpuinfo").read_text()),
)
def test_a_tag_comes_back_only_once_no_pointer_remains(program, options):
    assert answer(program, "pin", options) == "0 1"


def test_sweeps_are_many_times_rarer(program):
    pace = "background=0,max_threshold=15"
    with_reuse = int(answer(program, "sweeps", pace))
    assert 1 <= with_reuse <= int(answer(program, "sweeps", f"{pace},tag_reuse=0")) // 10


def test_aliases_take_no_memory_of_their_own_and_it_goes_back(program):
    peak, after = map(int, answer(program, "memory").split())
    assert 15 <= peak <= 20
    assert after <= 2


def test_an_idle_program_gives_its_pools_back(program):
    assert answer(program, "idle") == "1"


def test_jemalloc_is_asked_about_the_pointer_without_its_tag(program):
    assert answer(program, "lookup") == "0"


def test_whole_pages_stay_private(program):
    assert answer(program, "pages") == "0"


@pytest.mark.parametrize("case", ["forks", "fork_with_threads"])
def test_a_child_gets_a_heap_of_its_own(program, case):
    assert answer(program, case) == "0"


def test_a_mixture_is_refused():
    Path("part.c").write_text("int part(int *p) { return *p; }")
    Path("main.c").write_text("int part(int *); int main(int n, char **w) { return part(&n); }")
    minesweeper("cc", "gcc", "-shared", "-fPIC", "part.c", "-o", "part.so")
    minesweeper("cc", "--tags", "gcc", "main.c", "./part.so", "-o", "mixed")
    assert "build it all one way" in run("./mixed", status=127).stderr
    assert "cannot be combined" in minesweeper("cc", "--tags", "--count", "clang", status=2).stderr
