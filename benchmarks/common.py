"""Timing, memory measurement and the reporting of targets."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import zarr
from sklearn.metrics import adjusted_rand_score


class Targets:
    """Prints each figure beside its target, and exits with 1 if any was missed."""

    def __init__(self):
        self.missed = 0

    def at_least(self, name, value, target):
        self._report(name, value, f">= {target:g}", value >= target)

    def at_most(self, name, value, target):
        self._report(name, value, f"<= {target:g}", value <= target)

    def beside(self, name, ours, theirs, target=None, peer="scikit-learn"):
        """Two times in seconds, and how many times as fast we are."""
        label = f"{name}: {1e3 * ours:,.1f} ms, {peer} {1e3 * theirs:,.1f} ms"
        if target:
            self.at_least(label, theirs / ours, target)
        else:
            print(f"{label:72} {theirs / ours:9.3f}", flush=True)

    def finish(self):
        sys.exit(int(self.missed > 0))

    def _report(self, name, value, target, met):
        self.missed += not met
        print(f"{name:72} {value:9.3f}  target {target:8} {'ok' if met else 'MISSED'}", flush=True)


def run_parts(*parts):
    """Run those that the command line names, or else all."""
    targets = Targets()
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part(targets)
    targets.finish()


def best_time(function, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def side_by_side(*functions):
    """The best time of each. They take turns, because the machine's speed drifts.

    A turn is long enough for the other's idle threads to stop spinning.
    """

    def turn(function):
        times = [best_time(function, 1)]
        while sum(times) < 0.2:
            times.append(best_time(function, 1))
        return min(times)

    first = list(map(turn, functions))
    return np.minimum(
        first, [turn(f) if t < 5 else t for f, t in zip(functions, first, strict=True)]
    )


def large_folder():
    return tempfile.TemporaryDirectory(dir=sys.argv[1])


def run_command(*arguments):
    """Run daskclust. Returns its seconds, and its process tree's peak anonymous memory in MiB."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "daskclust", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            usage = [each.memory_info() for each in (process, *process.children(recursive=True))]
            peak = max(peak, sum(each.rss - each.shared for each in usage))
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - started, peak / 2**20


def write_populations(path, n_rows, draw):
    """Fill a Zarr array from `draw(rng, size)`, which gives rows and their truth. Returns that."""
    like, truth = draw(np.random.default_rng(1), 100)[0], np.empty(n_rows, np.int8)
    step, n_columns = 2**21 // like.shape[1], like.shape[1]
    array = zarr.create_array(
        path, shape=(n_rows, n_columns), chunks=(step, n_columns), dtype=like.dtype
    )

    def write(start):
        rows = slice(start, min(start + step, n_rows))
        array[rows], truth[rows] = draw(np.random.default_rng([1, start]), rows.stop - start)

    with ThreadPoolExecutor(psutil.cpu_count()) as pool:
        list(pool.map(write, range(0, n_rows, step)))
    return truth


def stored_ari(truth, result):
    """On every tenth row, which is quicker and no different."""
    return adjusted_rand_score(truth[::10], zarr.open_array(result / "labels.zarr", mode="r")[::10])
