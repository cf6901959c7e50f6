"""The other tests of this folder, compiled for other processors and with bounds checks."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

FOLDER = Path(__file__).parent
HOST = {name for name, is_present in get_host_cpu_features().items() if is_present}
AVX2 = "+avx2,+fma" if {"avx2", "fma"} <= HOST else ""
# The lanes, and LLVM's features. Of two that conflict it takes the later, so a processor without
# AVX-512 still gets eight lanes, in several registers.
WIDTHS = {"AVX-512": (8, f"{AVX2},+avx512f,-avx512f"), "AVX2": (4, AVX2), "128-bit": (4, "")}
OWN_WIDTH = "AVX-512" if "avx512f" in HOST else "AVX2" if AVX2 else "128-bit"


def run_tests(width, *options, **variables):
    lanes, features = WIDTHS[width]
    variables |= {
        "EXPECTED_LANES": str(lanes),
        "NUMBA_CPU_NAME": "x86-64" if platform.machine() in ("x86_64", "AMD64") else "generic",
        "NUMBA_CPU_FEATURES": features.lstrip(","),
    }
    files = [FOLDER / "test_vectors.py", FOLDER / "test_oracles.py"]
    command = [sys.executable, "-m", "pytest", "-n0", "-q", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [*command, *files, *options],
        check=False,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.mark.parametrize("width", [each for each in WIDTHS if each != OWN_WIDTH])
def test_kernels_agree_with_numpy_at_other_widths(width):
    """Without AVX2 the kernels have the same four lanes, and only the vectors differ."""
    chosen = "vectors" if width == "128-bit" else "not whole"
    assert "passed" in run_tests(width, "-k", chosen, NUMBA_OPT="1")


def test_kernels_stay_within_their_arrays():
    """The widest vectors leave the least padding. Without optimisation they compile faster."""
    assert "skipped" not in run_tests("AVX-512", NUMBA_BOUNDSCHECK="1", NUMBA_OPT="0")
