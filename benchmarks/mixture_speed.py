"""A whole default mixture fit beside scikit-learn's, and the reads that choosing a model takes.

Usage: python benchmarks/mixture_speed.py [fit | choice]
"""

import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import zarr
from common import best_time, run_parts
from sklearn import mixture

from daskclust import GaussianMixture
from daskclust.data.rows import Rows
from daskclust.inputs.formats import zarr_arrays


def tilted_clusters(n_rows, n_columns, k, spread):
    rng = np.random.default_rng(0)
    X = np.empty((n_rows, n_columns))
    truth = rng.choice(k, n_rows, p=rng.dirichlet(np.full(k, 5)))
    for label in range(k):
        shape = np.eye(n_columns) + rng.normal(size=(n_columns, n_columns)) / n_columns
        noise = rng.normal(size=((truth == label).sum(), n_columns))
        X[truth == label] = spread * rng.normal(size=n_columns) + noise @ shape
    return X


def fit(targets):
    for name, spread in (("separate", 3), ("touching", 1)):
        X = tilted_clusters(2_000_000, 16, 16, spread)
        ours, peer = (
            GaussianMixture(16, random_state=0),
            mixture.GaussianMixture(16, random_state=0),
        )
        our_time, peer_time = best_time(partial(ours.fit, X)), best_time(partial(peer.fit, X), 1)
        label = f"2,000,000 x 16, {name}: {our_time:.2f} s, scikit-learn {peer_time:.1f} s"
        targets.at_least(label, peer_time / our_time, 10)
        targets.at_least("lead in log-likelihood per row", ours.score(X) - peer.score(X), 0)


def choice(targets):
    def reads(n_components):
        with (
            patch.object(Rows, "fits_in_memory", lambda _: False),
            patch.object(zarr_arrays, "_read_rows", side_effect=zarr_arrays._read_rows) as calls,
        ):
            model = GaussianMixture(n_components, random_state=0).fit(path)
        return model, sum(call.args[-1] - call.args[-2] for call in calls.call_args_list) // 500_000

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.zarr")
        zarr.create_array(path, data=tilted_clusters(500_000, 4, 6, 3), chunks=(50_000, 4))
        model, together = reads("1..20")
        slowest = max(model.candidates_, key=lambda each: each["n_iter"])["n_components"]
        alone = reads(slowest)[1]
    label = (
        f"k = 1..20 chose {model.n_components_} in {together} reads, k = {slowest} takes {alone}"
    )
    targets.at_most(label, together / alone, 2)


if __name__ == "__main__":
    run_parts(fit, choice)
