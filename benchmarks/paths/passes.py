"""One EM pass, in memory and from disk."""

from functools import partial

import numpy as np
import peers
import zarr
from common import best_time, large_folder
from datasets import blobs

from daskclust import GaussianMixture, configure

PASS_SHAPES = [
    (100_000, 1, 2), (300_000, 3, 5), (100_000, 3, 500), (500_000, 7, 10), (100_000, 30, 20),
    (100_000, 17, 3),
    (10_000, 200, 2), (5000, 2000, 2),
]  # fmt: skip


def our_pass(data, means, covariance_type="full", long=5):
    options = {"covariance_type": covariance_type, "means_init": means, "tol": 0}
    return peers.per_pass(
        lambda n: GaussianMixture(len(means), max_iter=n, **options).fit(data), long=long, repeats=3
    )


def passes(targets):
    square = np.random.default_rng(0).normal(size=(3000, 3000))
    for n, d, k in PASS_SHAPES:
        X = blobs(n, d, k)
        for kind in ("diag", "full"):
            ours = our_pass(X, X[:k], kind, long=41 if n * d * k < 10**7 else 5)
            dgemm = 2 * 3000**3 / best_time(lambda: square @ square, 2)
            # The other two take minutes on wide full covariances.
            is_quick = d <= 64 or kind == "diag"
            rivals = (peers.scikit_learn, *([peers.armadillo, peers.gmmx] if is_quick else []))
            theirs, peer = min((rival(X, k, kind), rival.__name__) for rival in rivals)
            targets.beside(
                f"pass, {n:,} x {d}, k={k}, {kind}",
                ours,
                theirs,
                5 if d <= 64 else 1,
                peer,
            )
        if d >= 16:
            share = 2 * n * k * (d + 1) * (d + 2) / ours / dgemm
            targets.at_least(f"  share of DGEMM's {dgemm / 1e9:.0f} GFLOP/s", share, 0.5)


def spark(targets):
    X = blobs(500_000, 7, 10)
    targets.beside(
        "pass, 500,000 x 7, k=10, full",
        our_pass(X, X[:10]),
        peers.spark(X, 10),
        5,
        "Spark",
    )


def disk(targets):
    """The budget is too small to keep the rows."""
    X = blobs(4_000_000, 7, 10)
    in_memory = our_pass(X, X[:10])
    for name, options in {
        "8 MB chunks": {"chunks": (150_000, 7)},
        "uncompressed": {"chunks": (150_000, 7), "compressors": None},
        "100 kB chunks": {"chunks": (2000, 7)},
        "56 MB chunks": {"chunks": (1_000_000, 7)},
    }.items():
        with large_folder() as folder, configure(memory="1100MiB"):
            array = zarr.create_array(folder, data=X, **options)
            slower = max(in_memory, best_time(partial(array.__getitem__, ...), 2))
            ours = our_pass(folder, X[:10], long=3)
            targets.beside(f"pass over Zarr, {name}", ours, slower, 0.7, "read or pass")
