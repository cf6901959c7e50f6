import os
import subprocess
import sys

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
