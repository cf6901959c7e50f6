"""Times other values of the constants that only affect speed.

Usage: python benchmarks/constants.py
"""

import warnings
from functools import partial
from unittest.mock import patch

import scipy.sparse
from common import best_time
from datasets import blobs

from daskclust import GaussianMixture, KMeans, open_data
from daskclust.centers import nearest
from daskclust.data import sparse
from daskclust.kmeans import swaps
from daskclust.runtime import tiles


def compare(module, name, values, cases):
    """A line of milliseconds for each case."""
    print(f"{f'{name} is {getattr(module, name):g}':36}", *(f"{each:9g}" for each in values))
    for case, call in cases.items():
        times = []
        for value in values:
            with patch.object(module, name, value):
                times.append(best_time(call, 4))
        print(f"  {case:34}", *(f"{1e3 * each:9.1f}" for each in times), flush=True)


def components(counts):
    return open_data(counts, pca=10).rows("error")


def fits(make, shapes):
    return {f"{n:,} x {d}, k={k}": partial(make(k).fit, blobs(n, d, k)) for n, d, k in shapes}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    kmeans = partial(KMeans, random_state=0)
    wide = [(20_000, 100, 3), (10_000, 200, 3), (10_000, 500, 6), (5000, 2000, 12)]
    compare(nearest, "DIRECT_COLUMNS", (16, 32, 64, 128, 256), fits(kmeans, wide))
    mixture = partial(GaussianMixture, covariance_type="diag", random_state=0)
    compare(tiles, "CACHED_VALUES", [2**power for power in range(13, 18)], fits(mixture, wide))
    narrow = [(10_000, 3, 5), (10_000, 30, 6), (10_000, 200, 4)]
    compare(swaps, "SPLIT_TOL", (1e-4, 1e-3, 1e-2, 1e-1), fits(kmeans, narrow))
    counts = {
        share: scipy.sparse.random_array((10_000, 1000), density=share, rng=0).tocsr()
        for share in (0.05, 0.1, 0.2, 0.4)
    }
    cases = {f"{share:.0%} stored": partial(components, each) for share, each in counts.items()}
    compare(sparse, "DENSEST", (0, 1), cases)
