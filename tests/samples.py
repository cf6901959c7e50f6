"""Small data sets whose right answer is known."""

import csv
import json
from pathlib import Path

import flowio
import numpy as np
import zarr
from sklearn.metrics import adjusted_rand_score

from daskclust import open_data

CENTERS = np.array([[0.0, 0.0], [10.0, 0.0], [0.0, 10.0]])
TRUTH = np.repeat(np.arange(3), 200)
BLOBS = CENTERS[TRUTH] + np.random.default_rng(0).normal(size=(600, 2))
COVARIANCE_TYPES = ["spherical", "diag", "tied", "full"]
REPOSITORY = Path(__file__).parents[1]


def ari(truth, labels):
    return adjusted_rand_score(truth, np.asarray(labels))


def references(method):
    """Outputs of the MATLAB programs under Octave."""
    paths = sorted((REPOSITORY / "tests/reference").glob(f"{method}_*.json"))
    return [json.loads(path.read_text()) for path in paths]


def save_zarr(path, values, chunks=(100, 2), **options):
    zarr.create_array(path, data=values, chunks=chunks, **options)
    return path


def save_csv(path, values, names=("x", "y")):
    np.savetxt(path, values, delimiter=",", header=",".join(names), comments="")
    return path


def read_zarr(path):
    return zarr.open_array(path, mode="r")[:]


def read(data, missing="error", **options):
    """The rows as a model would see them."""
    rows = open_data(data, **options).rows(missing)
    return np.concatenate(rows.blocks(rows.plan(None)).compute())


def read_table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_fcs(path, events, channels, markers=None, **keywords):
    with Path(path).open("wb") as file:
        flowio.create_fcs(file, np.ravel(events).tolist(), channels, markers, keywords)
    return path
