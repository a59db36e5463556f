import os
import subprocess
import sys

from tests.helpers import write

HELPER = """
from sparsebench.kernels.jit import helper

@helper
def factor():
    return {}
"""
KERNEL = """
from sparsebench.kernels.jit import jit
from demo.helpers import factor

@jit
def scaled(x):
    return factor() * x

print(scaled(1), len(scaled.stats.cache_hits))
"""


def run_kernel(**environment):
    command = [sys.executable, "-B", "-c", "import demo.kernel"]
    return subprocess.check_output(command, text=True, env={**os.environ, **environment}).split()


def test_the_cache_follows_a_helper_in_another_file(here):
    write(here / "demo/kernel.py", KERNEL)
    write(here / "demo/helpers.py", HELPER.format(2))
    assert [run_kernel(), run_kernel()] == [["2", "0"], ["2", "1"]]
    write(here / "demo/helpers.py", HELPER.format(3))
    assert run_kernel() == ["3", "0"]


def test_no_writable_folder_is_needed(here):
    write(here / "demo/kernel.py", KERNEL)
    write(here / "demo/helpers.py", HELPER.format(2))
    blocked = str(write(here / "demo/__pycache__", "a file, so no folder can be made"))
    assert run_kernel(HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked) == ["2", "0"]
