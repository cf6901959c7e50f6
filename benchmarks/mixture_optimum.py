"""How good an optimum the default mixture finds, and in how many passes.

Usage: python benchmarks/mixture_optimum.py DATA [faithful | battery | passes | rare]
"""

import sys
import time
import warnings
from pathlib import Path

import datasets
import numpy as np
from common import run_parts
from sklearn import mixture

from daskclust import GaussianMixture

ROWS, NEAR, MOST_PLAIN_PASSES = 10_000_000, 1e-6, 700
# Weights, means and covariances.
OVERLAPPING = {
    "two in 2-D": ([3 / 4, 1 / 4], [[2, 4], [0, 0]], [[[5, 2], [2, 6]], [[4, 2], [2, 3]]]),
    "three in 1-D": ([0.5, 0.3, 0.2], [[0], [2.5], [5]], [[[1]], [[1.5]], [[1]]]),
    "four in 5-D": (
        [0.4, 0.3, 0.2, 0.1],
        1.4 * np.eye(4, 5),
        [variance * np.eye(5) for variance in (1, 1.2, 0.8, 1)],
    ),
}


def faithful(targets):
    X = np.loadtxt(Path(sys.argv[1], "real/faithful.csv"), delimiter=",", skiprows=1)
    model = GaussianMixture(2, random_state=0).fit(X)
    order = model.weights_.argsort()
    found = [
        len(X) * model.score(X),
        model.bic(X),
        *model.weights_[order],
        *model.means_[order].flat,
    ]
    reference = [-1130.264, 2322.192, 0.3559, 0.6441, 2.0364, 54.4785, 4.2897, 79.9681]
    error = np.abs(np.subtract(found, reference)).max()
    targets.at_most("Old Faithful: largest difference from the reference, in 0.001", 1e3 * error, 1)


def battery(targets):
    GaussianMixture(2).fit(datasets.wine().rows)
    leads, at_floor, seconds = {}, [], np.zeros(2)
    for name, (X, references) in datasets.suite(Path(sys.argv[1], "battery")).items():
        k, times = references[0].max(), [time.perf_counter()]
        ours = GaussianMixture(k, random_state=0).fit(X)
        times.append(time.perf_counter())
        peer = mixture.GaussianMixture(k, n_init=10, tol=1e-6, random_state=0).fit(X)
        times.append(time.perf_counter())
        if np.linalg.eigvalsh(peer.covariances_).min() < 1.01 * peer.reg_covar:
            at_floor.append(name)
        else:
            leads[name] = ours.score(X) - peer.score(X)
            seconds += np.diff(times)
    behind = {name: round(lead, 4) for name, lead in leads.items() if lead < -1e-3}
    ahead = sum(lead > 1e-3 for lead in leads.values())
    print(f"left out: {at_floor}; behind: {behind}; ahead on {ahead}")
    targets.at_least(
        f"share of {len(leads)} sets at least as likely", 1 - len(behind) / len(leads), 0.95
    )
    name = f"{seconds[0]:.1f} s, scikit-learn {seconds[1]:.1f} s"
    targets.at_least(name, seconds[1] / seconds[0], 1)


def plain_passes(X, k, goal, **start):
    model, bounds = (
        GaussianMixture(k, tol=0, max_iter=20, warm_start=True, random_state=0, **start),
        [],
    )
    while not bounds or (bounds[-1] < goal and len(bounds) < MOST_PLAIN_PASSES):
        bounds += model.fit(X).lower_bounds_
    return min(1 + (np.array(bounds) < goal).sum(), MOST_PLAIN_PASSES)


def passes(targets):
    """Plain EM starts from k-means, as usual, and then also from our optimum of a sample."""
    rng = np.random.default_rng(0)
    for name, (weights, means, covariances) in OVERLAPPING.items():
        parts = zip(means, covariances, rng.multinomial(ROWS, weights), strict=True)
        X, k = np.concatenate([rng.multivariate_normal(*part) for part in parts]), len(weights)
        model = GaussianMixture(k, random_state=0).fit(X)
        ours, reached = model.n_iter_, model.lower_bound_
        optimum = model.set_params(warm_start=True, tol=1e-11).fit(X).lower_bound_
        targets.at_most(f"{name}: gap when it stops, in 1e-6", (optimum - reached) / NEAR, 1)
        usual = plain_passes(X, k, optimum - NEAR, weights_init=np.full(k, 1 / k))
        helped = plain_passes(X, k, optimum - NEAR)
        targets.at_most(
            f"{ours} passes, plain EM {usual} ({helped} from our start)", ours / usual, 0.2
        )


def rare(targets):
    rng = np.random.default_rng(0)
    truth = rng.choice(5, 20_000_000, p=[0.4, 0.3, 0.2, 0.0995, 0.0005])
    X = rng.normal(size=(len(truth), 8))
    X[np.arange(len(X)), truth] += 7
    recalls = []
    for seed in range(3):
        model = GaussianMixture(5, random_state=seed).fit(X)
        is_alone = model.weights_.min() < 0.001
        recalls.append(is_alone * (model.predict(X[truth == 4]) == model.weights_.argmin()).mean())
    targets.at_least("0.05% of 20,000,000 rows: least recall of three seeds", min(recalls), 0.99)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(faithful, battery, passes, rare)
