"""Labelled data: public sets from a folder, and generated ones of any size."""

from typing import NamedTuple

import flowio
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

FLOWSOM_MARKERS = ["CD8", "TCRyd", "TCRb", "NK1/1", "CD4", "CD19", "CD3"]


class Labelled(NamedTuple):
    rows: np.ndarray
    references: list[np.ndarray]  # in each, 0 marks rows that are left out of the score

    def score(self, labels_for):
        """The best ARI over the references. `labels_for` takes the number of clusters."""
        return max(
            adjusted_rand_score(truth[truth > 0], labels_for(int(truth.max()))[truth > 0])
            for truth in self.references
        )


def suite(folder):
    """Sets in the layout of Gagolewski's clustering-data-v1."""
    names = sorted(path.name.removesuffix(".data.gz") for path in folder.glob("*.data.gz"))
    return {
        name: Labelled(
            np.loadtxt(folder / f"{name}.data.gz", ndmin=2),
            [np.loadtxt(path, dtype=int) for path in sorted(folder.glob(f"{name}.labels*.gz"))],
        )
        for name in names
    }


def labelled(folder):
    """Sets with rows `X` and classes `y`, in which -1 is unlabelled."""
    files = {path.stem: np.load(path) for path in sorted(folder.glob("*.npz"))}
    return {name: Labelled(file["X"], [file["y"] + 1]) for name, file in files.items()}


def flowsom(folder):
    file = flowio.FlowData(folder / "flowsom_ff.fcs")
    events = file.as_array(preprocess=False)[:, [*map(file.pns_labels.index, FLOWSOM_MARKERS)]]
    gates = pd.read_csv(folder / "flowsom_gating_result.csv", header=None).iloc[-len(events) :, -1]
    return Labelled(events, [pd.factorize(gates.mask(gates == "Unlabeled"))[0] + 1])


def wine():
    rows, truth = load_wine(return_X_y=True)
    return Labelled(scale(rows), [truth + 1])


def digits():
    rows, truth = load_digits(return_X_y=True)
    return Labelled(rows, [truth + 1])


def moons(rng, size):
    truth, angle = rng.integers(2, size=size), rng.uniform(0, np.pi, size)
    arcs = np.c_[np.cos(angle), np.sin(angle)]
    rows = np.where(truth[:, None], [1, 0.5] - arcs, arcs)
    return rows + rng.normal(scale=0.05, size=(size, 2)), truth


def rings(rng, size):
    truth, angle = rng.integers(3, size=size), rng.uniform(0, 2 * np.pi, size)
    rows = (truth[:, None] + 1) * np.c_[np.cos(angle), np.sin(angle)]
    return rows + rng.normal(scale=0.1, size=(size, 2)), truth


def unequal_blobs(rng, size):
    """Five unit Gaussians, five standard deviations apart, that hold 5% to 45% of the rows."""
    centers = 5 * np.array([[0, 0], [1, 0], [0.5, 0.866], [2, 0], [0.5, -0.866]])
    truth = rng.choice(5, size, p=[0.45, 0.25, 0.15, 0.1, 0.05])
    return centers[truth] + rng.normal(size=(size, 2)), truth


def blobs(n_rows, n_columns, k, spread=2.0):
    """`spread` is about half the distance between two centres."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(k, n_columns)) * spread * np.sqrt(2 / n_columns)
    return means[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns))
