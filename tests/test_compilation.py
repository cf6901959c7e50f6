import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import daskclust

PROGRAM = """
import sys, numpy
from daskclust.data.gaps import _count_unusable as count
for dtype in sys.argv[1:]:
    assert count(numpy.array([1, numpy.nan, numpy.inf, 2], dtype), False) == 2
print(sum(count.stats.cache_hits.values()))
"""


def test_processes_that_compile_at_once_get_files_of_their_own(tmp_path):
    def start(*dtypes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *dtypes], env=environment, stdout=subprocess.PIPE
        )

    for process in [start("f4"), start("f8")]:
        process.communicate()
    assert len(list(tmp_path.rglob("*.nbc"))) == 2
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
