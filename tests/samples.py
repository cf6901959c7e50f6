"""Small data sets whose right answer is known."""

import json
from pathlib import Path

import numpy as np
import zarr
from sklearn.metrics import adjusted_rand_score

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
