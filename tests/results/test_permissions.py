"""Results are no more readable than their input."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from samples import BLOBS, save_csv, save_zarr

from daskclust import KMeans, LEGClust, load_model, save_model

GROUP, OTHERS = 0o040, 0o004


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def readers(folder):
    """Who besides the owner may read each file and folder in it."""
    return {path.stat().st_mode & 0o044 for path in (Path(folder), *Path(folder).rglob("*"))}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_result_has_the_readers_of_its_input(daskclust, mode):
    save_csv("a.csv", BLOBS), save_csv("b.csv", BLOBS)
    Path("b.csv").chmod(mode)
    daskclust("legclust", "?.csv", "--labels-per-file", "--no-report", "-o", "out")
    daskclust("report", "out")
    Path("b.csv").unlink()
    daskclust("cut", "out", "-k", 2, "-o", "cut")
    daskclust("predict", "out", "a.csv", "-o", "new")
    assert readers("out") == readers("cut") == readers("new") == {mode & 0o044}


def test_a_closed_folder_counts_unless_it_also_holds_the_result(daskclust):
    Path("private").mkdir(0o700)
    save_zarr("private/x.zarr", BLOBS)
    daskclust("kmeans", "private/x.zarr", "-k", 3, "-o", "out")
    daskclust("kmeans", "private/x.zarr", "-k", 3, "-o", "private/out")
    assert (readers("out"), readers("private/out")) == ({0}, {GROUP | OTHERS})


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_another_group_is_not_admitted(daskclust):
    np.save("x.npy", BLOBS)
    os.chown("x.npy", -1, 4242)
    Path("x.npy").chmod(0o640)
    daskclust("kmeans", "x.npy", "-k", 3, "-o", "out")
    assert readers("out") == {0}


@pytest.mark.draws
def test_saved_figures_are_as_closed_as_the_result(daskclust):
    np.save("x.npy", BLOBS)
    Path("x.npy").chmod(0o600)
    daskclust("kmeans", "x.npy", "-k", 3, "--no-report", "-o", "out")
    daskclust("report", "out", "--figures", "pictures")
    assert {path.stat().st_mode & 0o077 for path in Path("pictures").iterdir()} == {0}


def test_a_model_remembers_who_could_read_its_rows(tmp_path):
    np.save(tmp_path / "x.npy", BLOBS)
    (tmp_path / "x.npy").chmod(0o600)
    save_model(pickle.loads(pickle.dumps(LEGClust().fit(tmp_path / "x.npy"))), tmp_path / "first")
    save_model(load_model(tmp_path / "first"), tmp_path / "second")
    save_model(KMeans(3).fit(BLOBS), tmp_path / "open")
    assert readers(tmp_path / "first") == readers(tmp_path / "second") == {0}
    assert readers(tmp_path / "open") == {GROUP | OTHERS}


def test_a_memory_map_counts_as_its_file(tmp_path):
    np.save(tmp_path / "x.npy", BLOBS)
    (tmp_path / "x.npy").chmod(0o600)
    save_model(KMeans(3).fit(np.load(tmp_path / "x.npy", mmap_mode="r")), tmp_path / "model")
    assert readers(tmp_path / "model") == {0}
