"""A whole LEGClust fit beside Genie and fast_hdbscan, and its wide search beside faiss HNSW.

Usage: python benchmarks/legclust_speed.py [fits | search]
"""

import time
from functools import partial

import faiss
import numpy as np
from common import best_time, run_parts
from fast_hdbscan import HDBSCAN
from genieclust import Genie
from sklearn.base import clone
from sklearn.datasets import make_blobs

from daskclust import LEGClust
from daskclust.runtime import progress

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


def search(targets):
    X, sample = blobs(1_000_000, 50), np.s_[::500]
    LEGClust().fit(X[:5000])
    with progress.timing() as seconds:
        model = LEGClust().fit(X)
    ours, count = seconds["index"] + seconds["neighbours"], model.n_neighbors_ + 1
    X = X.astype(np.float32)
    truth = faiss.knn(X[sample], X, count)[1][:, 1:]

    def recall(found):
        return (truth[:, :, None] == found[:, None]).any(axis=2).mean()

    our_recall = recall(model.layers_[sample])
    print(
        f"ours: search {ours:.1f} s at recall {our_recall:.3f}, fit {sum(seconds.values()):.1f} s"
    )
    targets.at_least("recall", our_recall, 0.95)
    started, peer = time.perf_counter(), faiss.IndexHNSWFlat(X.shape[1], 32)
    peer.add(X)
    building = time.perf_counter() - started
    # The peer never reaches the recall of an exact search. It keeps the last effort at which it
    # is still below its goal, which favours it.
    effort = peer.hnsw.efSearch = count
    while recall(peer.search(X[sample], count)[1]) < min(our_recall, 0.99):
        effort, peer.hnsw.efSearch = peer.hnsw.efSearch, round(peer.hnsw.efSearch * 1.1)
    peer.hnsw.efSearch = effort
    theirs = building + 10 * best_time(partial(peer.search, X[::10].copy(), count), repeats=1)
    targets.at_least(f"1,000,000 x 50: HNSW {theirs:.0f} s (efSearch {effort})", theirs / ours, 1)


if __name__ == "__main__":
    run_parts(fits, search)
