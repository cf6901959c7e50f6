"""Chunking, scheduler, workers and budget change no result."""

import subprocess
import sys
from functools import cache

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from samples import COVARIANCE_TYPES, save_zarr

from daskclust import GaussianMixture, KMeans, LEGClust, configure, open_data

UNIFORM = np.random.default_rng(1).uniform(size=(600, 3))
LATTICE = np.random.default_rng(2).integers(12, size=(600, 3)).astype(float)
ROWS = {"uniform": UNIFORM, "lattice": LATTICE}


def mixture(X, covariance_type="full"):
    model = GaussianMixture(5, covariance_type=covariance_type, max_iter=8, tol=0, random_state=0)
    return model.fit_predict(X), model.means_, model.covariances_, model.lower_bounds_


def kmeans(X):
    model = KMeans(5, random_state=0).fit(X)
    return model.labels_, model.cluster_centers_, model.inertia_


def legclust(X, **parameters):
    model = LEGClust(**parameters).fit(X)
    return model.labels_, model.layers_


FITS = [
    *(lambda X, name=name: mixture(X, name) for name in COVARIANCE_TYPES),
    kmeans,
    legclust,
    lambda X: legclust(X, n_clusters=7),
    lambda X: legclust(X, n_clusters=7, neighbors="approximate", noise=True),
    lambda X: legclust(X, merge="pairwise"),
]


@cache
def in_memory(fit, name):
    return fit(ROWS[name])


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.asarray(a), b, rtol=1e-9, atol=1e-12)


@st.composite
def chunks(draw, length):
    borders = sorted(draw(st.lists(st.integers(0, length), max_size=12)))
    return tuple(np.diff([0, *borders, length]).tolist())


@pytest.mark.parametrize("fit", FITS)
@given(
    name=st.sampled_from(list(ROWS)),
    layout=st.tuples(chunks(600), chunks(3)),
    scheduler=st.sampled_from(["threads", "sync"]),
    workers=st.integers(1, 7),
)
def test_chunks_schedulers_and_workers(fit, name, layout, scheduler, workers):
    expected = in_memory(fit, name)
    with dask.config.set(scheduler=scheduler), configure(workers=workers):
        assert_same(fit(da.from_array(ROWS[name], chunks=layout)), expected)


@pytest.mark.parametrize("fit", FITS)
def test_data_larger_than_memory(fit, request, tmp_path):
    expected = in_memory(fit, "lattice")
    request.getfixturevalue("on_disk")
    with configure(memory="330MiB", scratch=tmp_path):
        assert_same(fit(save_zarr(tmp_path / "x.zarr", LATTICE, chunks=(7, 2))), expected)


def test_real_worker_processes(tmp_path):
    path = save_zarr(tmp_path / "x.zarr", UNIFORM)
    expected = [in_memory(fit, "uniform") for fit in FITS]
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        for fit, result in zip(FITS, expected, strict=True):
            assert_same(fit(path), result)
        for at in (0, 4, 5):  # one of each method
            assert_same(FITS[at](UNIFORM), expected[at])
        assert cluster.scheduler.n_tasks > 100


def test_threads_open_no_socket():
    program = """
import socket, sys, numpy, daskclust
kinds = daskclust.GaussianMixture, daskclust.KMeans, daskclust.LEGClust
used = []
sys.addaudithook(lambda event, _: event in ("socket.bind", "socket.connect") and used.append(event))
for kind in kinds:
    kind(2).fit_predict(numpy.random.default_rng(0).normal(size=(100, 2)))
print(used)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "[]\n"


@pytest.mark.parametrize("fit", [mixture, kmeans, legclust])
@pytest.mark.parametrize("options", [{"standardize": True}, {"pca": 2}])
def test_preprocessing_breaks_no_ties_in_rounded_data(fit, options):
    X = np.random.default_rng(3).normal(size=(3000, 3)).round(1)
    found = [fit(open_data(da.from_array(X, chunks=size), **options)) for size in (3000, 170)]
    assert_same(*found)
