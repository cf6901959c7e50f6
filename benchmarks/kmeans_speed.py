"""Seconds per k-means iteration beside scikit-learn and dask-ml, and the default fit's inertia.

An iteration's time is the difference between a long and a short fit from equal centres.
"""

import warnings
from functools import partial

import dask.array as da
import dask_ml.cluster
import numpy as np
from common import Targets, best_time
from sklearn import cluster

from daskclust import KMeans

SHAPES = [(2_000_000, 2, 8), (2_000_000, 16, 16), (400_000, 64, 32)]
SHORT, LONG = 2, 22


def iteration_time(kind, X, centers, repeats=5):
    short, long = (
        kind(len(centers), init=centers, n_init=1, max_iter=count, tol=0) for count in (SHORT, LONG)
    )
    seconds = best_time(partial(long.fit, X), repeats) - best_time(partial(short.fit, X), repeats)
    return seconds / (long.n_iter_ - short.n_iter_)


def main():
    warnings.simplefilter("ignore")
    targets, rng = Targets(), np.random.default_rng(0)
    for n, d, k in SHAPES:
        means = rng.normal(size=(k, d)) * 4 / np.sqrt(d)
        X = means[rng.integers(k, size=n)] + rng.normal(size=(n, d))
        lazy, case = da.from_array(X, chunks=(n // 8, d)).persist(), f"{n:,} x {d}, k={k}"
        ours = iteration_time(KMeans, lazy, X[:k])
        for name, theirs, ratio in (
            ("scikit-learn", iteration_time(cluster.KMeans, X, X[:k]), 2),
            ("dask-ml", iteration_time(dask_ml.cluster.KMeans, lazy, X[:k], repeats=1), 6),
        ):
            label = f"{case}: {1e3 * ours:.1f} ms, {name} {1e3 * theirs:.1f} ms"
            targets.at_least(label, theirs / ours, ratio)
        fits = [kind(k, random_state=0) for kind in (KMeans, cluster.KMeans)]
        seconds = [best_time(partial(each.fit, X), 1) for each in fits]
        label = f"{case}: extra inertia in ppm ({seconds[0]:.2f} s, {seconds[1]:.2f} s)"
        targets.at_most(label, round(1e6 * (fits[0].inertia_ / fits[1].inertia_ - 1), 3), 0)
    targets.finish()


if __name__ == "__main__":
    main()
