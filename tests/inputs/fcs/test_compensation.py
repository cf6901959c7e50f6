import numpy as np
import pytest
from fcs_files import CELLS, CHANNELS, KINDS, MARKERS, SPILL, matrix_text, write_fcs
from samples import ari, read, save_csv

from daskclust import InputError, KMeans, open_data

KEPT = {"SPILL": matrix_text()}
REWRITTEN = {"flowCore_$P1Rmax": 2**18}
EVEN = np.random.default_rng(0).uniform(9000, 11_000, (600, 3))  # shows no spill, nor its lack


def assert_compensated(data, **options):
    np.testing.assert_allclose(read(data, arcsinh=0, **options), CELLS, atol=0.01)


@pytest.mark.parametrize(
    "keywords",
    [
        {"$COMP": matrix_text()},
        {"$COMP": matrix_text(names=())},
        {"$COMP": matrix_text(np.linalg.inv(SPILL), names=())},
        {"$SPILLOVER": matrix_text(100 * SPILL)},
        {"$SPILLOVER": matrix_text(names=MARKERS)},
        {"$SPILLOVER": matrix_text(names=[2, 3, 4])},
        {"$SPILLOVER": matrix_text(np.eye(3))} | KEPT,
        KEPT | REWRITTEN,
    ],
)
def test_each_form_of_the_matrix(keywords):
    events = np.c_[EVEN[:, 0], CELLS @ SPILL]
    assert_compensated(write_fcs("x.fcs", events, ["FSC-A", *CHANNELS], ["", *MARKERS], keywords))


def test_what_the_electronics_subtracted_is_not_subtracted_again():
    assert_compensated(write_fcs("x.fcs", keywords={"$COMP": "3,0,-0.1,0,-40,0,-0.6,0,-36.4,0"}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (matrix_text(names="XYZ"), "names the channel 'X'"),
        (matrix_text()[:-4], "wrong number of entries"),
        (matrix_text(np.ones((3, 3))), "no inverse"),
        (matrix_text(SPILL[:2, :2], names=()), "which channels"),
    ],
)
def test_a_matrix_that_cannot_be_applied(text, cause):
    path = write_fcs("x.fcs", keywords={"SPILL": text})
    with pytest.raises(InputError, match=cause):
        read(path)
    assert_compensated(path, fcs="compensated")


@pytest.mark.parametrize("channels", [CHANNELS, [f"Comp-{name}" for name in CHANNELS]])
@pytest.mark.parametrize("more", [{}, REWRITTEN])
def test_a_compensated_file_that_kept_its_matrix(channels, more):
    assert_compensated(write_fcs("x.fcs", CELLS, channels, keywords=KEPT | more))


@pytest.mark.parametrize("more", [REWRITTEN, {"$ORIGINALITY": "DataModified"}])
def test_where_values_tell_nothing_only_an_instruments_file_is_raw(more):
    path = write_fcs("x.fcs", EVEN, keywords=KEPT)
    np.testing.assert_allclose(read(path, arcsinh=0) @ SPILL, EVEN, rtol=1e-6)
    doubtful = write_fcs("y.fcs", EVEN, keywords=KEPT | more)
    for files in ([doubtful], [path, doubtful]):
        with pytest.raises(InputError, match=r"cannot be told .*y.fcs.*--fcs"):
            read(files)


@pytest.mark.parametrize("options", [{}, {"fcs": "raw"}])
def test_a_file_without_the_matrix_is_never_pooled(options):
    files = write_fcs("a.fcs", CELLS @ SPILL, keywords=KEPT), write_fcs("b.fcs", CELLS @ SPILL)
    with pytest.raises(InputError, match=r"a.fcs has a spillover matrix and .*b.fcs has none"):
        read(files, **options)
    for fitted, new in (files, files[::-1]):
        with pytest.raises(InputError, match="treated alike"):
            KMeans(3).fit(fitted).predict(open_data(new, **options))


def test_raw_values_are_pooled_with_no_others():
    raw, done = write_fcs("a.fcs", CELLS @ SPILL, keywords=KEPT), write_fcs("b.fcs", keywords=KEPT)
    with pytest.raises(InputError, match=r"a.fcs looks raw and .*b.fcs looks compensated"):
        read([raw, done])
    with pytest.raises(InputError, match="one format"):
        read([save_csv("c.csv", CELLS, CHANNELS), raw])
    assert ari(KINDS, KMeans(3).fit(raw).predict(open_data(done, fcs="compensated"))) == 1


def test_a_model_that_says_only_raw_takes_any_raw_file():
    raw = write_fcs("a.fcs", CELLS @ SPILL, keywords=KEPT)
    model = KMeans(3).fit(raw)
    model.input_layout_ = model.input_layout_._replace(fcs_state="raw")
    assert ari(KINDS, model.predict(raw)) == ari(KINDS, model.predict(write_fcs("b.fcs"))) == 1
