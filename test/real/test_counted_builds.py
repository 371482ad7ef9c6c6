"""`minesweeper cc --count` as the compiler of test_build_systems.py's project."""

import json
import os
import subprocess

import pytest
from test_build_systems import BUILD, FILES, STEPS

MAIN = """#include <vector>
extern "C" int first(const int *);
int main() {
    int sum = 0;
    for (int i = 0; i < 100000; i++)
        sum += first(std::vector<int>(100, 1).data());
    return sum != 100000;
}
"""


@pytest.mark.parametrize("system", STEPS)
def test_what_is_passed_to_the_library_stays_trusted(system, tmp_path):
    for name, text in {**FILES, "main.cpp": MAIN}.items():
        (tmp_path / name).write_text(text)
    c, cxx = (f"{BUILD}/bin/minesweeper cc --count {name}" for name in ("clang", "clang++"))
    env = {**os.environ, "CC": c, "CXX": cxx}
    subprocess.run(STEPS[system], shell=True, cwd=tmp_path, env=env, check=True)

    env = {"MINESWEEPER_OPTIONS": f"stats={tmp_path}/stats.json"}
    subprocess.run([tmp_path / "tree/bin/main"], env=env, check=True)
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["sweeps"] == 0
    assert stats["bytes_released_by_counts"] > 39 * 10**6
