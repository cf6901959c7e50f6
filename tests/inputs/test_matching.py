"""Finding a model's columns in new data."""

import numpy as np
import pandas as pd
import pytest
from samples import BLOBS, TRUTH, ari, save_csv

from daskclust import InputError, KMeans, open_data

FRAME = pd.DataFrame(BLOBS, columns=["x", "y"]).assign(a=BLOBS[::-1, 0] / 99, b=BLOBS[:, 1] / 99)


def test_repeated_names_are_never_matched_by_position_alone(tmp_path):
    names, order = np.array(["x", "y", "twice", "twice"]), [2, 3, 0, 1]
    first = save_csv(tmp_path / "a.csv", FRAME, names)
    reordered = save_csv(tmp_path / "b.csv", FRAME.iloc[:, order], names[order])
    model = KMeans(3).fit(first)
    assert ari(TRUTH, model.predict(first)) == 1
    with pytest.raises(InputError, match="several columns named 'twice'"):
        model.predict(reordered)
    with pytest.raises(InputError, match="in the order of the fit"):
        model.predict(open_data(reordered, columns="0..3"))
    by_position = model.predict(open_data(reordered, columns=order))
    np.testing.assert_array_equal(np.asarray(by_position), np.asarray(model.predict(first)))


def test_a_renamed_column_does_not_hide_that_others_have_moved():
    model, renamed = KMeans(3).fit(FRAME), FRAME.rename(columns={"b": "c"})
    assert ari(TRUTH, model.predict(open_data(renamed, columns=["x", "y", "a", "c"]))) == 1
    with pytest.raises(InputError, match="takes 'y' as its column 1"):
        model.predict(open_data(renamed, columns=["y", "x", "a", "c"]))
