"""Raw, compensated and transformed values."""

import flowio
import numpy as np
import pytest
from samples import BLOBS, TRUTH, ari, read, read_table, read_zarr, save_fcs

from daskclust import GaussianMixture, InputError, open_data

CHANNELS, MARKERS = ["Time", "FSC-A", "FITC-A", "PE-A", "APC-A"], ["", "", "CD3", "CD4", ""]
SPILL = np.array([[1, 0.2], [0.05, 1]])
SIGNAL = 150 * np.sinh(BLOBS / 2.5)
PARTLY, REWRITTEN = np.c_[SIGNAL[:, 0], BLOBS[:, 1]], {"flowCore_$P1Rmax": "9"}  # transformed
OTHERS = np.random.default_rng(0).uniform(1e4, 1e5, size=(600, 3))


def save(path, values=SIGNAL @ SPILL, **keywords):
    events = np.c_[OTHERS[:, :2], values, OTHERS[:, 2]]
    return save_fcs(path, events, CHANNELS, MARKERS, spill="2,PE-A,FITC-A,1,0.05,0.2,1", **keywords)


def test_raw_markers_are_compensated_and_transformed(tmp_path):
    path = save(tmp_path / "x.fcs")
    np.testing.assert_allclose(read(path, arcsinh=150), BLOBS / 2.5, atol=1e-5)
    np.testing.assert_allclose(
        read(path, columns=["PE-A", "CD3"], arcsinh=0), SIGNAL[:, ::-1], atol=0.01
    )
    found = open_data(path).describe()
    assert found["left_out"] == {"time": ["Time"], "scatter": ["FSC-A"], "no marker": ["APC-A"]}
    assert "Compensated" in found["notes"][0]


def test_transformed_values_are_left_alone_despite_the_keyword(tmp_path):
    path = save(tmp_path / "x.fcs", BLOBS / 3)
    np.testing.assert_allclose(read(path), BLOBS / 3, atol=1e-6)
    raw = save(tmp_path / "raw.fcs")
    with pytest.raises(InputError, match="FCS values that were raw"):
        GaussianMixture(3).fit(raw).predict(path)
    with pytest.raises(InputError, match=r"x.fcs looks transformed and .*raw.fcs looks raw"):
        read([path, raw])


def test_the_scale_is_judged_over_the_whole_file(tmp_path):
    values = np.r_[np.tile(BLOBS / 3, (10, 1)), SIGNAL]
    path = save_fcs(tmp_path / "x.fcs", values, ["A", "B"])
    np.testing.assert_allclose(read(path, arcsinh=0), values, rtol=1e-6)
    assert open_data(path).outline.preprocessing.curves == ["arcsinh"] * 2


def test_an_original_file_on_a_small_scale_is_raw(tmp_path):
    path = save_fcs(tmp_path / "x.fcs", SIGNAL / 50, ["A", "B"], originality="Original")
    assert open_data(path).outline.preprocessing.curves == ["arcsinh"] * 2


@pytest.mark.parametrize(("values", "keywords"), [(BLOBS * 60, {}), (PARTLY, REWRITTEN)])
def test_a_doubtful_file_needs_the_option(tmp_path, values, keywords):
    path = save(tmp_path / "x.fcs", values, **keywords)
    with pytest.raises(InputError, match="--fcs raw"):
        read(path)
    np.testing.assert_allclose(
        read(path, fcs="compensated", arcsinh=150), np.arcsinh(values / 150), atol=1e-6
    )


def test_a_doubtful_file_follows_no_other_and_predict_does_not_guess(tmp_path):
    doubtful = save(tmp_path / "x.fcs", PARTLY, **REWRITTEN)
    for other in (save(tmp_path / "raw.fcs"), save(tmp_path / "done.fcs", BLOBS / 3)):
        with pytest.raises(InputError, match="cannot be told"):
            read([other, doubtful])
    assert len(read([save(tmp_path / "dim.fcs", BLOBS @ SPILL * 60), tmp_path / "raw.fcs"])) == 1200
    model = GaussianMixture(3).fit(open_data(tmp_path / "raw.fcs", fcs="compensated"))
    with pytest.raises(InputError, match="that were compensated"):
        model.predict(tmp_path / "raw.fcs")


@pytest.mark.parametrize("second_bits", [16, 32])
def test_version_2_with_log_amplifiers_and_flag_bits(tmp_path, second_bits):
    stored = np.array([(256, 0), (512 + 2**15, 768)], f">u2,>u{second_bits // 8}")
    text = "/$BYTEORD/2,1/$DATATYPE/I/$MODE/L/$NEXTDATA/0/$PAR/2/$TOT/2/" + "".join(
        f"$P{n}N/FL{n}-H/$P{n}B/{bits}/$P{n}R/1024/$P{n}E/4,0/"
        for n, bits in ((1, 16), (2, second_bits))
    )
    ends = (58, 57 + len(text), 58 + len(text), 57 + len(text) + stored.nbytes, 0, 0)
    head = "FCS2.0    " + "".join(f"{n:8}" for n in ends) + text
    (path := tmp_path / "x.fcs").write_bytes(head.encode() + stored.tobytes())
    np.testing.assert_allclose(read(path, arcsinh=0), [[10, 1], [100, 1000]])


def test_gains_are_undone_and_time_is_in_seconds(tmp_path):
    path = save(tmp_path / "x.fcs", SIGNAL, p4g="4", timestep="0.5")
    found = read(path, columns=["CD4", "Time"], fcs="compensated", arcsinh=0)
    np.testing.assert_allclose(found, np.c_[SIGNAL[:, 1] / 4, OTHERS[:, 0] / 2], rtol=1e-6)


def test_compensation_spreads_no_gap_from_an_unused_channel(tmp_path):
    events = np.c_[SIGNAL @ SPILL, np.full(600, np.nan)]
    spill = "2,A,B,1,0.2,0.05,1"
    path = save_fcs(tmp_path / "x.fcs", events, ["A", "B", "Ratio"], spill=spill)
    np.testing.assert_allclose(
        read(path, exclude="Ratio", fcs="raw", arcsinh=150), BLOBS / 2.5, atol=1e-5
    )


def test_a_file_that_is_cut_short_after_it_was_opened(tmp_path):
    (data := open_data(path := save(tmp_path / "x.fcs"))).describe()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short since"):
        data.rows("error")


def test_copies_gain_a_cluster_channel(daskclust):
    save("a 1.fcs"), save("b.fcs")
    daskclust("gmm", "*.fcs", "-k", 3, "--fcs-copies", "--labels-per-file", "-o", "out")
    labels, copy = read_zarr("out/labels.zarr")[600:], flowio.FlowData("out/fcs/b.fcs")
    assert ari(TRUTH, labels) == 1
    assert len(read(".")) == 1200  # the copies are no input
    assert (copy.pnn_labels, copy.pns_labels) == ([*CHANNELS, "cluster"], [*MARKERS, ""])
    np.testing.assert_array_equal(
        copy.as_array(), np.c_[flowio.FlowData("b.fcs").as_array(), labels]
    )
    np.testing.assert_array_equal(read("out/fcs/a 1.fcs"), read("a 1.fcs"))
    assert [int(row["cluster"]) for row in read_table("out/labels/b.fcs.csv")] == labels.tolist()
