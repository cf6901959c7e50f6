"""A whole LEGClust fit in few columns, beside Genie and fast_hdbscan."""

from functools import partial

from common import best_time, run_parts
from fast_hdbscan import HDBSCAN
from genieclust import Genie
from sklearn.base import clone
from sklearn.datasets import make_blobs

from daskclust import LEGClust

BLOBS = 16
# Rows, columns, and how many times as fast as Genie and as fast_hdbscan.
FITS = [(1_000_000, 2, 2, 6), (1_000_000, 3, 2, 6), (100_000, 8, 2, 2), (50_000, 16, 2, 2)]


def blobs(n_rows, n_columns):
    return make_blobs(n_rows, n_columns, centers=BLOBS, random_state=0)[0]


def fit_afresh(peer, X):
    clone(peer).fit(X)  # Genie reuses its tree when it is fitted to the same array again


def fits(targets):
    HDBSCAN().fit(blobs(1000, 2))  # it compiles on first use
    for n, d, *wanted in FITS:
        X, model = blobs(n, d), LEGClust(BLOBS)
        ours = best_time(partial(model.fit, X))
        peers = {
            "Genie": Genie(n_clusters=BLOBS),
            "fast_hdbscan": HDBSCAN(min_samples=10, min_cluster_size=100),
        }
        for (name, peer), ratio in zip(peers.items(), wanted, strict=True):
            theirs = best_time(partial(fit_afresh, peer, X), repeats=2)
            targets.at_least(
                f"{n:,} x {d}: {ours:.2f} s, {name} {theirs:.2f} s", theirs / ours, ratio
            )
        predicting = best_time(partial(model.predict, X + 0.01))
        targets.at_most(f"{n:,} x {d}: predict over fit", predicting / ours, 1)


if __name__ == "__main__":
    run_parts(fits)
