"""A fit in Python goes on where it was cut off, but only if it is the same fit."""

import gc
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from samples import save_csv

from daskclust import GaussianMixture, InputError, KMeans, LEGClust, configure, open_data
from daskclust.data.rows import Rows

X = np.random.default_rng(0).normal(size=(2000, 2)).round(3)


def new_model(seed=0):
    return GaussianMixture(4, tol=0, max_iter=12, random_state=seed)


@pytest.fixture
def scratch(tmp_path):
    with configure(scratch=tmp_path / "scratch", resume=True):
        yield tmp_path / "scratch"


@pytest.fixture
def count_passes(monkeypatch):
    """Fits a model, and interrupts it at the `last` pass."""
    original = Rows.reduce

    def fit(model, data, last=None, **options):
        names = []

        def counted(rows, reduction):
            names.append(reduction.name)
            if names.count("expectation") == last:
                raise KeyboardInterrupt
            return original(rows, reduction)

        monkeypatch.setattr(Rows, "reduce", counted)
        model.fit(data, **options)
        return names.count("expectation")

    return fit


@pytest.mark.parametrize("is_file", [False, True])
def test_an_interrupted_fit_goes_on(is_file, scratch, count_passes, tmp_path):
    data = save_csv(tmp_path / "x.csv", X) if is_file else X
    n_passes = count_passes(whole := new_model(), data)
    with pytest.raises(KeyboardInterrupt):
        count_passes(new_model(), data, last=9)
    resumed = new_model()
    assert count_passes(resumed, data) == n_passes - 8
    np.testing.assert_array_equal(resumed.means_, whole.means_)
    gc.collect()
    assert not any(scratch.iterdir())


def test_another_fit_starts_again(scratch, count_passes, tmp_path):
    n_passes, path = count_passes(new_model(), X), save_csv(tmp_path / "x.csv", X)
    for data in (X, path):
        with pytest.raises(KeyboardInterrupt):
            count_passes(new_model(), data, last=9)
    assert count_passes(new_model(seed=1), X) == n_passes
    assert count_passes(new_model(), X[::-1]) == n_passes
    assert count_passes(new_model(), X, sample_weight=np.arange(len(X))) == n_passes
    assert count_passes(new_model(), save_csv(path, X[::-1])) == n_passes


def test_the_folder_lasts_as_long_as_the_labels(scratch, on_disk, tmp_path):
    labels = LEGClust(3).fit_predict(save_csv(tmp_path / "x.csv", X))
    gc.collect()
    assert set(labels.compute()) == {0, 1, 2}
    del labels
    gc.collect()
    assert not any(scratch.iterdir())


def test_results_outlast_the_traceback_of_an_interrupted_fit(scratch, count_passes, tmp_path):
    path = save_csv(tmp_path / "x.csv", X)
    with pytest.raises(KeyboardInterrupt) as interruption:
        count_passes(new_model(), path, last=9)
    labels = (model := new_model()).fit_predict(path)
    del interruption
    gc.collect()
    np.testing.assert_array_equal(labels, model.predict(X))


def test_opened_data_outlasts_a_refused_fit(scratch, tmp_path):
    data = open_data(save_csv(tmp_path / "x.csv", X))
    with pytest.raises(InputError, match="at least as many rows"):
        KMeans(len(X) + 1, random_state=0).fit(data)
    np.testing.assert_allclose(new_model().fit(data).means_, new_model().fit(X).means_)
    del data
    gc.collect()
    assert not any(scratch.iterdir())


def test_a_fit_that_cannot_be_repeated_is_refused(scratch):
    with pytest.raises(InputError, match="whole number as its random_state"):
        KMeans(2, random_state=None).fit(X)
    with pytest.raises(InputError, match="only on files"):
        KMeans(2, random_state=0).fit(da.from_array(X))


def test_scratch_behind_a_url_is_removed_while_threads_can_still_start():
    """This pins `threading._register_atexit`."""
    program = """
from concurrent.futures import ThreadPoolExecutor
from daskclust import configure
from daskclust.data import scratch

scratch.remove_tree = lambda _: ThreadPoolExecutor().submit(print, "removed").result()
configure(scratch="memory://tmp")
kept = scratch.Scratch(on_disk=True)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "removed\n"
