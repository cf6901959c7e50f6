"""LEGClust on millions of wide rows, beside FlowSOM, pynndescent with Leiden, and faiss.

Usage: python benchmarks/legclust_wide.py [million | ten_million | graph | search]

`ten_million` needs 12 GB of memory.
"""

import time
from functools import cache, partial

import faiss
import igraph
import numpy as np
from common import best_time, run_parts
from cytometry_like import cytometry_like, draw_events, draw_populations
from peers.clusterers import flowsom
from pynndescent import NNDescent
from sklearn.metrics import adjusted_rand_score

from daskclust import LEGClust
from daskclust.runtime import progress

RARE_SHARE = 1e-4
LEIDEN_NEIGHBORS = 15  # scanpy's default


@cache
def rows():
    """It also has everything compiled."""
    X, truth = cytometry_like(1_000_000)
    LEGClust().fit(X[:70_000]), flowsom(X[:5000], 24), NNDescent(X[:5000])
    return X, truth


def beside_flowsom(targets, X, truth):
    clocks = (time.perf_counter, time.process_time, time.thread_time)
    before = [clock() for clock in clocks]
    with progress.timing() as stages:
        model = LEGClust().fit(X)
    ours, work, driver = np.subtract([clock() for clock in clocks], before)
    print({stage: round(each, 1) for stage, each in stages.items()}, f"recall {model.recall_:.2f}")
    print(f"seconds of CPU: {work:.1f}, of which the driver {driver:.2f}")
    score = adjusted_rand_score(truth, labels := model.labels_)
    targets.at_least(f"{len(X):,} x 32, {model.n_clusters_} clusters: ARI", score, 0.98)
    del model
    theirs = best_time(partial(flowsom, X, truth.max() + 1), 1)
    targets.beside(f"{len(X):,} x 32", ours, theirs, 3, "FlowSOM")
    return labels, driver / work


def million(targets):
    beside_flowsom(targets, *rows())


def ten_million(targets):
    """With one more population, which differs from the largest in two markers."""
    rows()
    levels, shares = draw_populations(rng := np.random.default_rng(0))
    rare = levels[shares.argmax()].copy()
    rare[np.flatnonzero(rare == 0)[:2]] = 3.5
    draw = partial(draw_events, np.r_[levels, [rare]], np.r_[shares * (1 - RARE_SHARE), RARE_SHARE])
    X, truth = map(np.concatenate, zip(*(draw(rng, 100_000) for _ in range(100)), strict=True))
    labels, driver = beside_flowsom(targets, X, truth)
    targets.at_most("the driver's percentage of the CPU time", 100 * driver, 1)
    is_rare = truth == len(levels)
    is_found = labels == np.bincount(labels[is_rare]).argmax()
    f1 = 2 * (is_rare & is_found).sum() / (is_rare.sum() + is_found.sum())
    targets.at_least(f"F1 of a population of {is_rare.sum():,} rows", f1, 0.9)


def graph(targets):
    X, _ = rows()

    def leiden():
        near = NNDescent(X, n_neighbors=LEIDEN_NEIGHBORS).neighbor_graph[0]
        edges = np.c_[np.repeat(near[:, 0], LEIDEN_NEIGHBORS - 1), near[:, 1:].ravel()]
        igraph.Graph(len(X), edges).community_leiden("modularity")

    times = best_time(partial(LEGClust().fit, X), 1), best_time(leiden, 1)
    targets.beside("1,000,000 x 32", *times, 10, "pynndescent and Leiden")


def search(targets):
    """Our time includes the index and the entropy ranking. A peer may stay below the recall."""
    X, sample = rows()[0], np.s_[::500]
    LEGClust(neighbors="approximate").fit(X[:5000])
    with progress.timing() as seconds:
        model = LEGClust(neighbors="approximate").fit(X)
    ours, count = seconds["index"] + seconds["neighbours"], model.n_neighbors_ + 1
    truth = faiss.knn(X[sample], X, count)[1][:, 1:]

    def recall(found):
        return (truth[:, :, None] == found[:, None]).any(axis=2).mean()

    targets.at_least("our recall", recall(model.layers_[sample]), 0.95)

    started, lists = time.perf_counter(), faiss.index_factory(X.shape[1], "IVF4096,Flat")
    lists.train(X[::6])
    lists.add(X)
    building = time.perf_counter() - started
    while (reached := recall(lists.search(X[sample], count)[1])) < 0.95:
        lists.nprobe = int(1.15 * lists.nprobe) + 1
    theirs = building + 20 * best_time(partial(lists.search, X[::20].copy(), count), 1)
    targets.beside("search", ours, theirs, 2, f"faiss IVF at {reached:.3f}")

    for effort in (count, 32, 40, 50):
        started, found = time.perf_counter(), NNDescent(X, n_neighbors=effort).neighbor_graph[0]
        theirs, reached = time.perf_counter() - started, recall(found[sample, :count])
        if reached >= 0.95 or theirs > 3 * ours:
            break
    targets.beside("search", ours, theirs, 2, f"pynndescent at {reached:.3f}")


if __name__ == "__main__":
    run_parts(million, ten_million, graph, search)
