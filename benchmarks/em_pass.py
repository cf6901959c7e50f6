"""Seconds per EM pass beside scikit-learn: a whole `fit` from equal starts, over its passes.

The components overlap, so that every row has a share in every one. That is the slow case here,
because the kernel skips negligible shares.
"""

import warnings
from functools import partial
from statistics import geometric_mean

import dask.array as da
import numpy as np
from common import Targets, best_time
from sklearn import mixture

from daskclust import GaussianMixture

SHAPES = [(1_000_000, 2, 8), (1_000_000, 16, 16), (200_000, 64, 32)]
PASSES = 10


def unit_precisions(covariance_type, k, d):
    return {
        "spherical": np.ones(k),
        "diag": np.ones((k, d)),
        "full": np.tile(np.eye(d), (k, 1, 1)),
    }[covariance_type]


def main():
    warnings.simplefilter("ignore")  # scikit-learn warns whenever tol is 0
    targets, ratios = Targets(), []
    rng = np.random.default_rng(0)
    for n, d, k in SHAPES:
        means = rng.normal(size=(k, d)) * 2 / np.sqrt(d)
        X = means[rng.integers(k, size=n)] + rng.normal(size=(n, d))
        lazy = da.from_array(X, chunks=(n // 8, d))
        for covariance_type in ("spherical", "diag", "full"):
            options = {
                "covariance_type": covariance_type,
                "tol": 0,
                "max_iter": PASSES,
                "reg_covar": 1e-6,
                "weights_init": np.full(k, 1 / k),
                "means_init": means,
                "precisions_init": unit_precisions(covariance_type, k, d),
            }
            ours, peer = GaussianMixture(k, **options), mixture.GaussianMixture(k, **options)
            our_time = best_time(partial(ours.fit, lazy), repeats=5) / PASSES
            peer_time = best_time(partial(peer.fit, X), repeats=2) / PASSES
            np.testing.assert_allclose(ours.means_, peer.means_, atol=1e-8)
            ratios.append(peer_time / our_time)
            case = (
                f"{n:,} x {d}, k={k}, {covariance_type}: {our_time:.4f} s, peer {peer_time:.3f} s"
            )
            targets.at_least(case, ratios[-1], 10)
    targets.at_least("geometric mean", geometric_mean(ratios), 25)
    targets.finish()


if __name__ == "__main__":
    main()
