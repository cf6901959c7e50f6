import dask.array as da
import numpy as np
import pandas as pd
import pytest
from samples import BLOBS, TRUTH, ari
from sklearn import cluster, mixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from daskclust import GaussianMixture, InputError, KMeans, LEGClust

KINDS = [GaussianMixture, KMeans, LEGClust]


def departures(estimator):
    reason = "weights give the populations, and do not shape the clusters"
    is_legclust = isinstance(estimator, LEGClust)
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks if is_legclust and estimator.n_clusters else (), reason)


@parametrize_with_checks(
    [GaussianMixture(), KMeans(), LEGClust(), LEGClust(2)], expected_failed_checks=departures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_works_in_a_pipeline(kind):
    pipeline = make_pipeline(StandardScaler(), kind(3))
    assert ari(TRUTH, pipeline.fit_predict(BLOBS)) == 1
    assert ari(TRUTH, pipeline.predict(BLOBS + 0.01)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_are_lazy_only_for_lazy_input(kind):
    lazy = da.from_array(BLOBS, chunks=100)
    model = kind(3)
    assert type(model.fit_predict(BLOBS)) is np.ndarray
    assert isinstance(model.predict(lazy), da.Array)
    assert isinstance(model.fit_predict(lazy), da.Array)
    assert type(model.predict(BLOBS)) is np.ndarray


@pytest.mark.parametrize("kind", KINDS)
def test_predict_matches_columns_by_name(kind):
    frame = pd.DataFrame(BLOBS * [1, 2], columns=["x", "y"])
    model = kind(3).fit(frame)
    np.testing.assert_array_equal(model.predict(frame[["y", "x"]]), model.predict(frame))
    with pytest.raises(InputError, match="no column 'y'"):
        model.predict(frame.rename(columns={"y": "z"}))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GaussianMixture(0), "n_components=0"),
        (GaussianMixture(True), "n_components=True"),
        (GaussianMixture(covariance_type="round"), "'full', 'tied'"),
        (GaussianMixture(2, means_init=[[0, 0]]), r"shape \(2, 2\)"),
        (GaussianMixture(2, means_init=[[0, 0], [0, 0]]), "equal rows"),
        (GaussianMixture(2, weights_init=[0.5, 0.6]), "sum to 1"),
        (GaussianMixture(1, precisions_init=[[[1, 2], [2, 1]]]), "positive definite"),
        (KMeans(init="best"), "'k-means..', 'random'"),
        (KMeans(601), "at least as many rows"),
        (LEGClust(bandwidth=-1), "positive number"),
        (LEGClust(3, merge="pairwise"), "takes neither"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(BLOBS)


@pytest.mark.parametrize("kind", [GaussianMixture, LEGClust])
def test_too_few_distinct_rows_are_counted(kind):
    with pytest.raises(InputError, match="only 2 distinct rows"):
        kind(5).fit(np.repeat([[0.0, 1.0], [2.0, 3.0]], 500, axis=0))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "X",
    [
        pytest.param(np.float32(BLOBS + 1e5), id="far from the origin"),
        pytest.param(BLOBS * 1e-4, id="small"),
        pytest.param(BLOBS * 1e-10, id="tiny"),
        pytest.param(np.c_[BLOBS, np.full(600, 7.0)], id="constant column"),
        pytest.param(np.c_[BLOBS, BLOBS.sum(axis=1)] * 1e6, id="dependent column"),
    ],
)
def test_awkward_scales_give_the_blobs(kind, X):
    assert ari(TRUTH, kind(3).fit_predict(X)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_only_a_verbose_fit_shows_its_stages(kind, capsys):
    kind(3).fit(BLOBS)
    assert capsys.readouterr() == ("", "")
    kind(3, verbose=True).fit(BLOBS)
    assert ("neighbours" if kind is LEGClust else "start") in capsys.readouterr().err


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans])
def test_every_parameter_of_scikit_learn_is_taken(kind):
    theirs = getattr(mixture if kind is GaussianMixture else cluster, kind.__name__)
    assert ari(TRUTH, kind(**theirs(3).get_params()).fit_predict(BLOBS)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_that_fails_late_leaves_the_model_as_it_was(kind, monkeypatch):
    model = kind(3).fit(BLOBS)
    monkeypatch.setattr(kind, "_warn_of_few_effective_rows", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(BLOBS[:, :1])
    assert ari(TRUTH, model.predict(BLOBS)) == 1
