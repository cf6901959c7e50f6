"""Which channels are clustered, what they are called, and how files are matched."""

import numpy as np
import pytest
from fcs_files import CELLS, CHANNELS, KINDS, MARKERS, described, write_fcs
from samples import ari, read

from daskclust import InputError, KMeans, open_data


def panel(labels):
    events = CELLS[:, np.arange(len(labels)) % 3]
    return write_fcs("x.fcs", events, list(labels), list(labels.values()))


@pytest.mark.parametrize(
    ("labels", "clustered"),
    [
        ({"FL1-H": "CD4", "FL2-H": "CD8", "FL2-A": None, "FL2-W": None}, ["CD4", "CD8"]),
        ({"FL1-H": None, "FL2-H": None, "FL2-A": None}, ["FL1-H", "FL2-H"]),
        ({"FL1-H": "CD4", "FL2-H": "CD8", "FL2-A": "FL2-Area"}, ["CD4", "CD8"]),
        ({"FL2-H": "CD8", "FL2-A": "DNA"}, ["CD8", "DNA"]),
        ({"B1-H": "CD4", "B1-A": "CD4", "B1-W": "CD4", "GFP-A": "GFP"}, ["CD4", "GFP"]),
        ({"FL1-HEIGHT": None, "FL1-AREA": None, "FL1-WIDTH": None}, ["FL1-AREA"]),
        ({"PE-A": "CD4", "Comp-PE-A": "CD4", "Comp-APC-A": "CD8"}, ["CD4", "CD8"]),
    ],
)
def test_each_stain_is_clustered_once(labels, clustered):
    assert described(panel(labels))["columns"] == clustered


@pytest.mark.parametrize("arcsinh", [None, 150])
def test_a_chosen_height_is_transformed(arcsinh):
    path = panel({"FL1-A": "CD4", "FL1-H": "CD4", "FSC-A": None})
    found = read(path, columns=["FL1-H", "FSC-A"], arcsinh=arcsinh)
    np.testing.assert_allclose(found, np.c_[np.arcsinh(CELLS[:, 1] / 150), CELLS[:, 2]])


def test_clocks_and_sort_channels_are_left_out():
    others = ["TIME_MSW", "TIME_LSW", "Time Stamp", "HDR-CE", "SORT", "Sort Result Bits", "Tray X"]
    others += ["Trigger Pulse Width", "Violet SSC-A", "Event Info", "SampleID", "UMAP_1"]
    stains = ["Timer-A", "TIM-3", "Sortilin", "CFSE-A"]
    labels = dict.fromkeys([*others, *stains]) | {"TIME_MSW": "TIME-", "TIME_LSW": "TIME-"}
    assert described(panel(labels))["columns"] == stains


def test_mass_cytometry_clusters_only_antibodies():
    antibodies = {
        "Pd110Di": "110Pd_CD57",
        "Pt195Di": "CD8",
        "Eu151Di": "151Eu_BCL2",
        "Ho165Di": "DNAM-1",
        "Y89Di": "89Y_CD45",
    }
    others = {
        "barcode": {"Pd102Di": "102Pd", "Pd104Di": "BC2", "Cd106Di": "106Cd_CD45_barcode"},
        "DNA": {"Ir191Di": "191Ir_DNA1", "Ir193Di": "Ir193"},
        "bead": {"Ce140Di": "140Ce", "Lu175Di": "EQ beads"},
        "viability": {"Pt194Di": "194Pt_Cisplatin", "Rh103Di": "Live/Dead", "Pt198Di": "198Pt"},
        "no marker": {"Nd142Di": "142Nd"},
    }
    path = panel(antibodies | {key: each[key] for each in others.values() for key in each})
    found = described(path)
    assert found["columns"] == list(antibodies.values())
    assert found["left_out"] == {role: list(each.values()) for role, each in others.items()}
    assert described(path, columns=["CD8", "BC2"])["preprocessing"] == {"arcsinh(x / 5)": []}


def test_mass_barcodes_without_a_word_for_them():
    assert described(panel(dict.fromkeys(["Pd102Di", "Nd142Di", "Ir191Di"])))["columns"] == [
        "Nd142Di"
    ]
    labels = {f"Cd{mass}Di": f"{mass}Cd_CD45" for mass in (106, 110, 111)} | {"Nd142Di": "CD19"}
    assert described(panel(labels))["columns"] == ["CD19"]


def test_a_marker_on_two_channels():
    path = panel({"FITC-A": "CD3", "PE-A": "CD4", "APC-A": "CD4", "APC-H": "CD4"})
    assert described(path, columns="CD*")["columns"] == ["CD3", "CD4 (PE-A)", "CD4 (APC-A)"]


def test_markers_that_are_spelt_differently():
    write_fcs("a.fcs", markers=["HLADR", "CD19", "CD14"])
    write_fcs("b.fcs", CELLS[:, ::-1], markers=["cd14", "CD19", "HLA-DR"])
    np.testing.assert_array_equal(read("?.fcs", arcsinh=0), np.r_[CELLS, CELLS])
    assert ari(KINDS, KMeans(3).fit("a.fcs").predict("b.fcs")) == 1


def test_channels_shared_under_differing_markers():
    write_fcs("a.fcs", markers=MARKERS), write_fcs("b.fcs", markers=["T cells", *MARKERS[1:]])
    with pytest.raises(InputError, match=r"'FITC-A' is 'CD3' in .* but 'T cells' in .*--columns"):
        read("?.fcs")
    np.testing.assert_array_equal(read("?.fcs", columns=CHANNELS, arcsinh=0), np.r_[CELLS, CELLS])
    assert read("?.fcs", exclude=["CD3", "T cells"]).shape == (1200, 2)
    assert ari(KINDS, KMeans(3).fit(open_data("?.fcs", columns=CHANNELS)).predict("b.fcs")) == 1
