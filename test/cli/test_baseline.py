"""The stock jemalloc that tests and benchmarks compare with."""

import re

from command import BUILD, run


def test_it_is_built_by_the_projects_compilers():
    makefile = (BUILD / "baseline/obj/Makefile").read_text()
    for language, variable in (("C", "CC"), ("CXX", "CXX")):
        found = BUILD.glob(f"CMakeFiles/*/CMake{language}Compiler.cmake")
        facts = max(found, key=lambda path: path.stat().st_mtime).read_text()
        compiler = re.search(rf'set\(CMAKE_{language}_COMPILER "(.*)"', facts)[1]
        assert re.search(rf"^{variable} := (\S+)", makefile, re.M)[1] == compiler


def test_it_has_its_own_operator_new():
    """jemalloc's configure leaves it out, and goes on, if the C++ compiler does not work."""
    assert " T _Znwm" in run("nm", "-D", BUILD / "baseline/libjemalloc.so").stdout
