import numpy as np
import pytest
from fcs_files import CELLS, CHANNELS, KINDS, SPILL, described, matrix_text, write_fcs
from samples import ari, read

from daskclust import InputError, KMeans, load_model, open_data, save_model

NOISE = np.random.default_rng(0).normal(size=(6000, 3))
STAINS = 100_000 * np.eye(3)[np.tile(KINDS, 10)]


def cofactors(data, **options):
    return open_data(data, fcs="raw", **options).outline.preprocessing.units


@pytest.mark.parametrize("lowest", [-np.inf, 0])
def test_each_cofactor_follows_its_channels_negative_population(lowest):
    widths = np.array([5, 100, 3000])
    path = write_fcs("x.fcs", (STAINS + NOISE * widths).clip(lowest))
    np.testing.assert_allclose(cofactors(path), 3 * widths, rtol=0.12)


def test_widths_are_those_after_compensation():
    events = (STAINS + NOISE * 500) @ SPILL
    path = write_fcs("x.fcs", events, keywords={"SPILL": matrix_text()})
    np.testing.assert_allclose(cofactors(path), 1500, rtol=0.1)


def test_strays_and_zeros_are_no_negative_population():
    events = np.tile(CELLS, (10, 1))
    events[:8, 0], events[::3, 1], events[7, 2] = -1e5, 0, np.nan
    events[:, 1] *= events[:, 1] > 1000
    assert cofactors(write_fcs("x.fcs", events)) == [150] * 3


def test_all_files_share_cofactors_whatever_their_order():
    files = [
        write_fcs(f"{width}.fcs", np.tile(STAINS + NOISE * width, (4, 1))) for width in (10, 400)
    ]
    assert cofactors(files) == cofactors(files[::-1])
    np.testing.assert_allclose(cofactors(files), 3 * 400 * 1.645 / 1.96, rtol=0.1)


def test_the_option_overrides():
    path = write_fcs("x.fcs", STAINS + NOISE * 500)
    assert described(path, arcsinh=7)["preprocessing"] == {"arcsinh(x / 7)": []}
    assert cofactors(path, arcsinh={CHANNELS[0]: 7}) == [7, *cofactors(path)[1:]]


def test_a_model_keeps_its_cofactors():
    wide, narrow = (write_fcs(f"{width}.fcs", STAINS + NOISE * width) for width in (900, 20))
    save_model(KMeans(3).fit(open_data(wide, standardize=True)), "model")
    model = load_model("model")
    assert list(model.preprocessing_.units) == cofactors(wide) != cofactors(narrow)
    assert ari(np.tile(KINDS, 10), model.predict(open_data(narrow, standardize=True))) == 1
    np.testing.assert_array_equal(
        model.transform(open_data(narrow, standardize=True)), model.transform(narrow)
    )
    with pytest.raises(InputError, match="other preprocessing"):
        model.predict(open_data(narrow, standardize=True, arcsinh=150))


def test_a_wide_negative_population_keeps_one_peak():
    values = read(write_fcs("x.fcs", STAINS + NOISE * 900))[STAINS[:, 0] == 0, 0]
    counts, _ = np.histogram(values, np.linspace(-1, 1, 6) * np.quantile(values, 0.95))
    assert counts.argmax() == 2
