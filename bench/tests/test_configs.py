"""The built-in configurations against the product that they describe."""

import re
import subprocess

from bench import configs
from bench.project import ROOT, Build


def test_the_tuned_baseline_has_the_products_settings():
    source = "".join(path.read_text() for path in ROOT.glob("lib/**/hooks.c"))
    for setting in configs.TUNED_MALLOC_CONF.split(",")[1:]:
        assert re.search(re.escape(setting) + '[",]', source)


def test_each_mode_has_a_configuration_and_the_default_takes_no_options():
    known = configs.built_in(Build.from_environment(True))
    options = [known[name].options for name in ("auto", "concurrent", "strict")]
    assert options == ["", "mode=concurrent", "mode=strict"]


def test_the_slab_sizes_are_those_that_the_compiler_sees():
    command = ["gcc", "-E", "-P", "-include", configs.SLAB_SIZES_HEADER, "-"]
    expanded = subprocess.check_output(command, input="SLAB_SIZES", text=True)
    sizes = re.sub(r'["\s]', "", expanded)
    assert configs.TUNED_MALLOC_CONF.startswith(f"slab_sizes:{sizes},")
