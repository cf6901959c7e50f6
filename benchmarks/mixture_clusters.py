"""How well `gmm` finds clusters without being told their number.

python benchmarks/mixture_clusters.py DATA [labelled] [cytometry] [angles] [calibration]
"""

import sys
import warnings
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import run_parts
from cytometry_like import cytometry_like
from generated_mixtures import kinds
from sklearn.metrics import adjusted_rand_score

from daskclust import GaussianMixture, open_data
from daskclust.kmeans.sample import normalized
from daskclust.mixture import merging
from daskclust.mixture.regularization import measure_columns

MOST_COLUMNS = 22
GRID = {"VALLEY_RATIO": (0.45, 0.55, 0.65, 0.75), "LEAST_OVERLAP": (0, 0.003, 0.01, 0.03)}


def default_mixture(seed=0, **parameters):
    """The model that `daskclust gmm` fits without -k."""
    return GaussianMixture("auto", **{"n_clusters": "auto", "random_state": seed, **parameters})


def labelled_sets(folder, most_columns=MOST_COLUMNS):
    """The rows and the truth of each set in `folder`, by name. -1 marks rows without a class."""
    files = {path.stem: np.load(path) for path in sorted(folder.glob("*.npz"))}
    sets = {name: (file["X"], file["y"]) for name, file in files.items()}
    return {name: each for name, each in sets.items() if each[0].shape[1] <= most_columns}


def score(truth, labels):
    """The ARI on the labelled rows. A single cloud scores 1 if one cluster holds 99% of it."""
    if truth.max() == 0:
        return float(np.bincount(labels).max() >= 0.99 * len(labels))
    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])


def labelled(targets):
    scores = []
    for name, (rows, truth) in labelled_sets(Path(sys.argv[1], "labelled")).items():
        model = default_mixture().fit(rows)
        scores.append(score(truth, model.predict(rows)))
        counts = f"{model.n_components_} components in {model.n_clusters_} clusters"
        print(f"{name}: {counts}, ARI {scores[-1]:.3f}", flush=True)
    targets.at_least(f"mean ARI on {len(scores)} labelled sets", np.mean(scores), 0.66)


def cytometry(targets):
    rows, truth = cytometry_like(400_000)
    found = score(truth, default_mixture().fit_predict(rows))
    targets.at_least("ARI on 400,000 rows like mass cytometry", found, 0.9)


def angles(targets):
    basin = np.random.default_rng(0).vonmises([3, -1], 4, (20_000, 2))
    states = [Path(sys.argv[1], "real", f"ala2_state{each}.COLVAR") for each in "AB"]
    for name, data, wanted in (
        ("one von Mises basin", open_data(basin, periodic=[0, 1]), 1),
        ("ala2", open_data(states, columns=["phi", "psi"]), 3),
    ):
        found = default_mixture().fit(data).n_clusters_
        targets.at_most(f"{name}: {found} clusters for {wanted}, off by", abs(found - wanted), 0)


def calibration(_):
    """Choose the constants of merging on generated data, and try them on the labelled sets."""
    settings = list(product(*GRID.values()))
    by_kind = {}
    for (kind, _), data in kinds().items():
        by_kind.setdefault(kind, []).append(grid_scores(*data, settings))
    generated = np.mean([np.mean(each, axis=0) for each in by_kind.values()], axis=0)
    sets = labelled_sets(Path(sys.argv[1], "labelled")).values()
    real = np.array([grid_scores(*data, settings) for data in sets])
    print(*GRID, "generated", "labelled")
    for setting, *means in zip(settings, generated, real.mean(axis=0), strict=True):
        print(*setting, *np.round(means, 3))
    best = generated.argmax()
    print(f"Best on generated data: {settings[best]}. Labelled sets: {real[:, best].mean():.3f}")
    print({kind: round(float(np.mean(each, axis=0)[best]), 2) for kind, each in by_kind.items()})
    held_out = [own[(real.sum(axis=0) - own).argmax()] for own in real]
    print(f"Chosen on the other labelled sets, each left out in turn: {np.mean(held_out):.3f}")


def grid_scores(rows, truth, settings):
    """The mixture is fitted once, and merged under each setting."""
    with warnings.catch_warnings(action="ignore"):
        model = default_mixture(n_clusters=None, tol=1e-4).fit(rows)
    sample = normalized(rows.astype(float), np.ones(len(rows)))
    data = merging.ValleyData(sample, len(rows), measure_columns(sample.values, None).steps)
    scores = []
    for setting in settings:
        with patch.multiple(merging, **dict(zip(GRID, setting, strict=True))):
            model.merge_tree_ = merging.merge_tree(model._mixture, data)
        scores.append(score(truth, model.cut("auto", rows)))
    return scores


if __name__ == "__main__":
    run_parts(labelled, cytometry, angles, calibration)
