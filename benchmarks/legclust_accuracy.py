"""LEGClust's adjusted Rand index beside Genie's and HDBSCAN's, with default settings.

Usage: python benchmarks/legclust_accuracy.py DATA   (a folder with battery/, large/ and real/)
"""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import datasets
import numpy as np
from common import Targets
from genieclust import Genie
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from daskclust import LEGClust


def ours(data):
    return data.score(lambda k: LEGClust(k).fit_predict(data.rows))


def ours_unaided(data):
    return data.score(lambda _: LEGClust().fit_predict(data.rows))


def genie(data):
    return data.score(lambda k: Genie(n_clusters=k).fit_predict(data.rows))


def hdbscan(data):
    size = max(len(data.rows) // 100, 5)
    peer = HDBSCAN(min_cluster_size=size, min_samples=min(size, 10), copy=True)
    return data.score(lambda _: peer.fit_predict(data.rows))


def mean(method, sets):
    return np.mean([method(data) for data in sets.values()])


def check_public_sets(targets, folder):
    battery = datasets.suite(folder / "battery")
    targets.at_least(
        f"battery with k (Genie {mean(genie, battery):.3f})", mean(ours, battery), 0.82
    )
    name = f"battery without k (HDBSCAN {mean(hdbscan, battery):.3f})"
    targets.at_least(name, mean(ours_unaided, battery), 0.75)
    with patch("daskclust.legclust.layers.rank_by_entropy", lambda _, found, __: found.points):
        with_k, without = mean(ours, battery), mean(ours_unaided, battery)
    print(f"battery with Euclidean ranking: {with_k:.3f} with k, {without:.3f} without")

    others = datasets.suite(folder / "large") | {
        "wine": datasets.wine(),
        "digits": datasets.digits(),
    }
    for name, data in others.items():
        label = f"{name} with k, against Genie (without k {ours_unaided(data):.3f})"
        targets.at_least(label, ours(data), round(genie(data), 3))
    cells = datasets.flowsom(folder / "real")
    score = cells.score(lambda _: LEGClust(10).fit_predict(cells.rows))
    targets.at_least(f"FlowSOM, 10 clusters (without k {ours_unaided(cells):.3f})", score, 0.95)

    skin = np.loadtxt(folder / "real/Skin_NonSkin.txt", delimiter=",", skiprows=1)
    model = LEGClust().fit(skin[:, :3])
    majority = np.bincount(model.labels_, skin[:, 3] == 1) > np.bincount(model.labels_) / 2
    purity = (majority[model.labels_] == (skin[:, 3] == 1)).mean()
    print(f"Skin: {model.n_clusters_} clusters, in which {purity:.1%} of rows share the main class")


def check_generated_sets(targets):
    for n_rows in (1000, 1_000_000):
        X, truth = make_moons(n_rows, noise=0.05, random_state=0)
        score = adjusted_rand_score(truth, LEGClust().fit_predict(X))
        targets.at_least(f"two moons without k, {n_rows:,} rows", score, 0.99)
    for shape in (datasets.moons, datasets.rings, datasets.unequal_blobs):
        draw = partial(shape, np.random.default_rng(0))
        small, large = (
            ours(datasets.Labelled(X, [y + 1])) for X, y in map(draw, (5000, 5_000_000))
        )
        targets.at_least(f"{shape.__name__} with k, 5,000 rows", small, 0.9)
        targets.at_least(f"{shape.__name__} with k, 5,000,000 rows", large, max(0.9, small - 0.03))
    X = np.random.default_rng(0).normal(size=(1_000_000, 2))
    X[:500] = X[:500] / 4 + [8, 0]
    score = adjusted_rand_score(np.arange(len(X)) < 500, LEGClust().fit_predict(X))
    targets.at_least("500 separate rows among a million, without k", score, 0.99)


def main():
    targets = Targets()
    check_public_sets(targets, Path(sys.argv[1]))
    check_generated_sets(targets)
    targets.finish()


if __name__ == "__main__":
    main()
