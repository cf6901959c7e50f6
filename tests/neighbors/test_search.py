import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from daskclust import LEGClust, configure


@given(
    n_rows=st.integers(12, 900),
    n_columns=st.integers(1, 20),
    offset=st.sampled_from([0, 1e5]),
    workers=st.integers(1, 4),
)
def test_neighbors_equal_brute_force(n_rows, n_columns, offset, workers):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, n_columns)) + offset
    with configure(workers=workers):
        layers = LEGClust(n_neighbors=9).fit(X).layers_
    nearest = np.argsort(cdist(X, X), axis=1)[:, 1:10]
    np.testing.assert_array_equal(np.sort(layers), np.sort(nearest))


def test_new_rows_take_the_label_of_the_nearest_fitted_row():
    X, new = np.random.default_rng(0).uniform(size=(2, 900, 3))
    model = LEGClust(12).fit(X)
    np.testing.assert_array_equal(model.predict(new), model.labels_[cdist(new, X).argmin(axis=1)])
    np.testing.assert_array_equal(model.predict(X), model.labels_)
