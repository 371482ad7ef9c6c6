"""The built-in configurations against the product that they describe."""

import re
import subprocess

from bench import configs
from bench.project import ROOT


def test_the_tuned_baseline_has_the_products_settings():
    source = "".join(path.read_text() for path in ROOT.glob("lib/**/hooks.c"))
    for setting in configs.TUNED_MALLOC_CONF.split(",")[1:]:
        assert re.search(re.escape(setting) + '[",]', source)


def test_the_slab_sizes_are_those_that_the_compiler_sees():
    command = ["gcc", "-E", "-P", "-include", configs.SLAB_SIZES_HEADER, "-"]
    expanded = subprocess.check_output(command, input="SLAB_SIZES", text=True)
    sizes = re.sub(r'["\s]', "", expanded)
    assert configs.TUNED_MALLOC_CONF.startswith(f"slab_sizes:{sizes},")
