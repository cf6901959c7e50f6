"""Calls from Python, on threads and on a cluster of processes."""

from functools import partial

import dask.array as da
import genieclust
import numpy as np
import zarr
from common import best_time, large_folder, side_by_side
from datasets import blobs, wine
from distributed import Client, LocalCluster
from sklearn import cluster, mixture, neighbors

from daskclust import GaussianMixture, KMeans, LEGClust, configure
from daskclust.methods import method_of

SHAPES = [
    (10_000, 1, 2, "float64"), (10_000, 3, 5, "float64"), (10_000, 30, 6, "float64"),
    (10_000, 200, 4, "float64"), (10_000, 2000, 3, "float32"), (50_000, 3, 500, "float64"),
    (100_000, 7, 10, "integers"), (100_000, 30, 8, "float32"), (1_000_000, 7, 10, "Fortran"),
]  # fmt: skip
FORMS = {
    "float64": np.asarray,
    "float32": np.float32,
    "integers": np.int32,
    "Fortran": np.asfortranarray,
}


def calls(targets):
    for n, d, k, form in SHAPES:
        X = FORMS[form](100 * blobs(n, d, k, spread=4 * k ** (1 / d) if k > 100 else 4))
        _compare(targets, f"{n:,} x {d} {form}, k={k}", X, X, k)


def small(targets):
    for name, X, k in (
        ("200 x 7, separate", blobs(200, 7, 3, spread=4), 3),
        ("200 x 3, overlapping", blobs(200, 3, 5), 5),
        ("200 x 200", blobs(200, 200, 2, spread=8), 2),
        ("the wines", wine().rows, 3),
    ):
        seconds = {call: best_time(ours, 5) for call, ours, *_ in _calls(X, X, k)}
        slowest = max(seconds, key=seconds.get)
        targets.at_most(f"{name}: the slowest call, {slowest}, in ms", 1e3 * seconds[slowest], 50)


def chunks(targets):
    X = blobs(300_000, 7, 5, spread=4)
    for rows in (300, len(X)):
        _compare(targets, f"Dask, chunks of {rows:,} rows", da.from_array(X, (rows, 7)), X, 5)


def processes(targets):
    """Our workers and the peers read the same Zarr array."""
    X = blobs(300_000, 7, 5, spread=4)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        large_folder() as folder,
        LocalCluster(threads_per_worker=1, **loopback) as workers,
        Client(workers),
    ):
        _compare(targets, "processes", zarr.create_array(folder, data=X), X, 5, target=None)


def options(targets):
    X = blobs(200_000, 7, 5, spread=4)
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.02, np.nan, X)
    plain = partial(mixture.GaussianMixture(5, random_state=0).fit, X)
    for name, model, arguments in (
        ("drop", GaussianMixture(5, missing="drop", random_state=0), [gappy]),
        ("marginalize", GaussianMixture(5, missing="marginalize", random_state=0), [gappy]),
        ("weights", GaussianMixture(5, random_state=0), [X, None, np.linspace(0, 1, len(X))]),
    ):
        times = side_by_side(partial(model.fit, *arguments), plain)
        targets.beside(f"200,000 x 7, {name}", *times, 1, "scikit-learn's plain fit")
    with large_folder() as folder, configure(resume=True, scratch=folder):
        times = side_by_side(partial(GaussianMixture(5, random_state=0).fit, X), plain)
    targets.beside("200,000 x 7, resume", *times, 1, "scikit-learn's plain fit")
    times = side_by_side(
        partial(GaussianMixture("1..6", random_state=0).fit, X),
        lambda: [mixture.GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 7)],
    )
    targets.beside("200,000 x 7, choice among 1..6", *times, 1)
    times = side_by_side(partial(LEGClust().fit(X).cut, 9), X.sum)
    targets.beside("200,000 x 7, cut", *times, peer="a read")


def _compare(targets, case, data, X, k, target=1):
    for call, ours, theirs, peer in _calls(data, X, k):
        goal = target if peer == "scikit-learn" else None
        targets.beside(f"{case}, {call}", *side_by_side(ours, theirs), goal, peer)


def _calls(data, X, k):
    """Both sides are timed on `data`. `X` holds the same rows in memory."""

    def pair(ours, theirs, method, **options):
        def our_call():
            result = getattr(ours, method)(data, **options)
            return result if result is ours else np.asarray(result)

        name = f"{method_of(ours)} {'weighted' if options else method}"
        return name, our_call, partial(getattr(theirs, method), data, **options), "scikit-learn"

    shape = {"covariance_type": "full" if 10 * k * X.shape[1] <= len(X) else "diag"}
    ours = GaussianMixture(k, random_state=0, **shape).fit(X)
    theirs = _as_good(partial(mixture.GaussianMixture, k, **shape), X, ours.score(X) - 1e-3)
    for method in ("fit", "predict", "predict_proba", "score_samples"):
        yield pair(ours, theirs, method)
    ours = KMeans(k, random_state=0).fit(X)
    theirs = _as_good(partial(cluster.KMeans, k), X, 1.0001 * ours.score(X))
    for method in ("fit", "predict", "transform"):
        yield pair(ours, theirs, method)
    yield pair(ours, theirs, "fit", sample_weight=np.random.default_rng(0).uniform(size=len(X)))
    if len(X) <= 100_000 and X.size <= 2_000_000:  # beyond, Genie takes minutes
        ours, wide = LEGClust(k).fit(X), X if X.shape[1] > 1 else np.c_[X, 0 * X]
        # Genie needs two columns, and a fitted one would reuse its tree.
        yield (
            "legclust fit",
            partial(ours.fit, data),
            lambda: genieclust.Genie(k).fit(wide),
            "Genie",
        )
        yield pair(ours, neighbors.KNeighborsClassifier(1).fit(X, ours.predict(X)), "predict")


def _as_good(kind, X, goal):
    """With as many starts as it needs to score as well as we do, up to a limit."""
    for n_init in (1, 3, 10) if len(X) * kind.args[0] <= 10**7 else (1,):
        if (model := kind(n_init=n_init, random_state=0).fit(X)).score(X) >= goal:
            break
    return model
