"""The kernel cache as clusters treat it: shared, read-only, damaged or absent."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wideboot import jit

PROGRAM = """
import pwd, sys
import numpy as np
from wideboot import jit

pwd.getpwuid = {}.__getitem__  # as for a container's user, who has no name

@jit.kernel
def double(x):
    return 2 * x

results = [double(np.dtype(name).type(2.5)) for name in sys.argv[1:]]
print(*results, sum(double.stats.cache_hits.values()))
"""
CLOSURES = """
import sys
from wideboot import jit

def scaling(factor):
    @jit.helper
    def scale(x):
        return factor * x

    @jit.kernel
    def call(x):
        return scale(x)

    return call

kernels = [scaling(int(factor)) for factor in sys.argv[1:]]
print(*(each(1) for each in kernels), sum(sum(each.stats.cache_hits.values()) for each in kernels))
"""
TYPES = {"int64": "4", "float64": "5.0", "int8": "4", "float32": "5.0"}


def start(*arguments, cache="cache"):
    """Prints the kernel's result for each type, and how many were cached."""
    if not Path("program.py").exists():
        Path("program.py").write_text(PROGRAM)
    unset = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"NUMBA_CACHE_DIR": str(Path(cache).absolute())} if cache else {}
    program = [sys.executable, "program.py", *arguments]
    if os.geteuid() == 0 and shutil.which("setpriv"):  # root would ignore permissions
        program = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *program]
    return subprocess.Popen(program, env=environment, stdout=subprocess.PIPE, text=True)


def printed(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return output.split()


def test_eight_processes_fill_an_empty_cache_at_once_and_it_serves_read_only():
    processes = [start(name) for name in 2 * list(TYPES)]
    assert [printed(process)[0] for process in processes] == 2 * list(TYPES.values())
    assert len(list(Path("cache").rglob("*.nbc"))) == len(TYPES)
    for path in Path("cache").rglob("*"):
        path.chmod(0o555)
    assert printed(start("float32", "int16")) == ["5.0", "4", "1"]
    assert len(list(Path("cache").rglob("*.nbc"))) == len(TYPES)


def test_closures_that_different_processes_cached_stay_apart():
    Path("program.py").write_text(CLOSURES)
    assert [printed(start(factor)) for factor in "23"] == [["2", "0"], ["3", "0"]]
    assert printed(start("2", "3")) == ["2", "3", "2"]


def test_without_a_home_nothing_is_written():
    assert printed(start("int64", cache=None)) == ["4", "0"]
    assert [path.name for path in Path().iterdir()] == ["program.py"]


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_file_cut_short_is_replaced(suffix, tmp_path, monkeypatch):
    def run():
        double = jit.kernel(lambda x: 2 * x)
        return double(2), sum(double.stats.cache_hits.values())

    monkeypatch.setattr(jit, "_cache_folder", lambda: tmp_path)
    run()
    (path,) = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(path.read_bytes()[:40])
    assert [run(), run()] == [(4, 0), (4, 1)]
