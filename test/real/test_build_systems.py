"""`minesweeper cc` as the compiler of a project with a shared library, installed and then run."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("MINESWEEPER_BUILD", Path(__file__).parents[2] / "build")).resolve()

FILES = {
    "part.c": "int first(const int *numbers) { return numbers[0]; }\n",
    "main.cpp": """#include <vector>
extern "C" int first(const int *);
int main(int count, char **) {
    std::vector<int> numbers(1);
    const int *old = numbers.data();
    numbers.resize(count * count * count);
    return first(old);
}
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(example C CXX)
set(CMAKE_INSTALL_RPATH ${CMAKE_INSTALL_PREFIX}/lib)
add_library(part SHARED part.c)
add_executable(main main.cpp)
target_precompile_headers(main PRIVATE <vector>)
target_link_libraries(main part)
install(TARGETS main part)
""",
    "meson.build": """project('example', 'c', 'cpp')
part = shared_library('part', 'part.c', install: true)
executable('main', 'main.cpp', link_with: part, install: true, install_rpath: '$ORIGIN/../lib')
""",
    "configure.ac": """AC_INIT([example], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CXX
LT_INIT
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""",
    "Makefile.am": """lib_LTLIBRARIES = libpart.la
libpart_la_SOURCES = part.c
bin_PROGRAMS = main
main_SOURCES = main.cpp
main_LDADD = libpart.la
""",
}
STEPS = {
    "cmake": 'cmake -B out --install-prefix "$PWD/tree" && make -C out install',
    "meson": 'meson setup out --prefix "$PWD/tree" --libdir lib && meson install -C out',
    "autotools": 'autoreconf -i && ./configure --prefix "$PWD/tree" && make install',
}


@pytest.mark.parametrize("compilers", [("gcc", "g++"), ("clang", "clang++")], ids=["gcc", "clang"])
@pytest.mark.parametrize("system", STEPS)
def test_a_bug_in_the_library_is_caught(system, compilers, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    c, cxx = (f"{BUILD}/bin/minesweeper cc {name}" for name in compilers)
    env = {**os.environ, "CC": c, "CXX": cxx}
    subprocess.run(STEPS[system], shell=True, cwd=tmp_path, env=env, check=True)

    program = tmp_path / "tree/bin/main"
    correct = subprocess.run([program], capture_output=True, text=True, check=False)
    assert (correct.returncode, correct.stderr) == (0, "")
    wrong = subprocess.run([program, "grow"], capture_output=True, text=True, check=False)
    assert "use-after-free: read of 4 bytes" in wrong.stderr
    assert "libpart.so" in wrong.stderr
