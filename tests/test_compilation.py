import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import TypingError, njit

import daskclust
from daskclust.runtime.jit import kernel

PROGRAM = """
import sys, numpy
from daskclust.data.missing import _count_unusable as count
for dtype in sys.argv[1:]:
    assert count(numpy.array([1, numpy.nan, numpy.inf, 2], dtype), False) == 2
print(sum(count.stats.cache_hits.values()))
"""

# A kernel that reaches a constant and a named tuple through helpers in two other files.
SOURCES = {
    "constants": "STEP = 1\nUNUSED = 0",
    "records": "import collections\nPair = collections.namedtuple('Pair', 'a b')",
    "inner": "from constants import STEP\n@inline\ndef up(x): return x + STEP",
    "outer": "from inner import up\n@kernel\ndef twice(x): return 2 * up(x)",
    "top": "import outer\nfrom records import Pair\n@kernel\ndef run(p): return outer.twice(p.a)",
}


def test_the_cache_follows_what_a_kernel_depends_on_and_nothing_else(tmp_path):
    def result_and_hits(**edits):
        for name, (old, new) in edits.items():
            (path := tmp_path / f"{name}.py").write_text(path.read_text().replace(old, new))
        program = "from top import *; print(run(Pair(10, 20)), sum(run.stats.cache_hits.values()))"
        variables = os.environ | {"PYTHONPATH": str(Path(daskclust.__file__).parents[1])}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).strip()

    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(f"from daskclust.runtime.jit import *\n{source}")
    assert result_and_hits() == "22 0"
    assert result_and_hits(constants=("UNUSED = 0", "UNUSED = 1")) == "22 1"
    assert result_and_hits(constants=("STEP = 1", "STEP = 2")) == "24 0"
    assert result_and_hits(inner=("x + STEP", "x - STEP")) == "16 0"
    assert result_and_hits(records=("a b", "b a")) == "36 0"


def test_the_cache_keeps_widths_and_compiler_settings_apart(tmp_path):
    def lanes_and_hits(**variables):
        program = "from lanes import *; print(lanes(), sum(lanes.stats.cache_hits.values()))"
        variables |= {"PYTHONPATH": str(Path(daskclust.__file__).parents[1])}
        environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", **variables}
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    (tmp_path / "lanes.py").write_text(
        "from daskclust.runtime.jit import kernel\nfrom daskclust.runtime.simd import LANES\n"
        "@kernel\ndef lanes(): return LANES"
    )
    assert lanes_and_hits() == "4 0"
    assert lanes_and_hits(NUMBA_CPU_FEATURES="+avx512f,-avx512f") == "8 0"
    assert lanes_and_hits(NUMBA_BOUNDSCHECK="1") == "4 0"
    assert lanes_and_hits(NUMBA_OPT="0") == "4 0"
    assert lanes_and_hits() == "4 1"


def test_kernels_are_compiled_without_numbas_runtime():
    """This pins the private option `_nrt`."""

    @kernel
    def allocate():
        return np.empty(3)

    assert len(njit(allocate.py_func)()) == 3
    with pytest.raises(TypingError):
        allocate()


def test_processes_that_compile_at_once_get_files_of_their_own(tmp_path):
    """This pins the private names by which numba numbers its cache files."""

    def start(*dtypes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *dtypes], env=environment, stdout=subprocess.PIPE
        )

    for process in [start("f4"), start("f8")]:
        process.communicate()
    numbers = [int(path.suffixes[-2][1:]) for path in tmp_path.rglob("*.nbc")]
    assert len(numbers) == 2
    assert min(numbers) > 2  # whether or not the two happened to overlap
    assert int(start("f4", "f8").communicate()[0]) >= 1


@pytest.mark.parametrize(("has_home", "hits"), [(True, 1), (False, 0)])
def test_a_read_only_installation_caches_at_home_if_it_can(tmp_path, has_home, hits):
    package, home = tmp_path / "daskclust", tmp_path / "home"
    shutil.copytree(Path(daskclust.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # A file in the place of a folder also stops root.
    for folder in package.glob("**/"):
        (folder / "__pycache__").touch()
    home.mkdir() if has_home else home.touch()
    environment = {"PYTHONPATH": str(tmp_path), "HOME": str(home)}
    command = [sys.executable, "-c", PROGRAM, "f8"]
    runs = [subprocess.check_output(command, env=environment, cwd=tmp_path) for _ in range(2)]
    assert list(map(int, runs)) == [0, hits]
