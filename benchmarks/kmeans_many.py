"""k-means with thousands of centres, beside 25 passes of faiss over all rows.

Usage: python benchmarks/kmeans_many.py [thousand | five_thousand]
"""

import warnings
from functools import partial

import faiss
from common import best_time, run_parts
from cytometry_like import cytometry_like

from daskclust import KMeans


def compare(targets, n_rows, n_columns, k):
    X, case = cytometry_like(n_rows, n_columns)[0], f"{n_rows:,} x {n_columns}, k={k:,}"
    peer = faiss.Kmeans(n_columns, k, niter=25, max_points_per_centroid=n_rows)
    theirs = best_time(partial(peer.train, X), 1)
    goal = faiss.knn(X, peer.centroids, 1)[0].sum(dtype=float)
    KMeans(200).fit(X[:30_000])  # it may have to compile
    for passes in (2, 4, 6, 8, 10, 12, 16, 25):
        ours = best_time(partial((model := KMeans(k, max_iter=passes, random_state=0)).fit, X), 1)
        if model.inertia_ <= goal:
            break
    targets.at_most(f"{case}: inertia after {passes} passes over faiss's", model.inertia_ / goal, 1)
    targets.beside("  those passes", ours, theirs, 2, "faiss")
    ours = best_time(partial((model := KMeans(k, random_state=0)).fit, X), 1)
    name = f"  default, {model.n_iter_} passes to {model.inertia_ / goal:.4f}"
    targets.beside(name, ours, theirs, 0.5, "faiss")


def thousand(targets):
    compare(targets, 400_000, 32, 1000)


def five_thousand(targets):
    compare(targets, 5_000_000, 8, 5000)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(thousand, five_thousand)
