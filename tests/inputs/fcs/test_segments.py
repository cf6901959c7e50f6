"""Keywords, offsets and stored values: read right, or refused with the cause."""

from pathlib import Path

import flowio
import numpy as np
import pytest
from fcs_files import (
    CELLS,
    CHANNELS,
    DATA_START,
    MARKERS,
    SPILL,
    described,
    matrix_text,
    write_fcs,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import read

from daskclust import InputError, open_data


def test_an_empty_value_swallows_no_keyword():
    keywords = {"$COM": "", "$SRC": "", "SPILL": matrix_text(), "$OP": ""}
    path = write_fcs("x.fcs", CELLS @ SPILL, markers=["CD3", "", "CD14"], keywords=keywords)
    assert described(path)["columns"] == ["CD3", "CD14"]
    np.testing.assert_allclose(read(path, arcsinh=0), CELLS[:, [0, 2]], atol=0.01)


@pytest.mark.parametrize("delimiter", "|/\\*^\f")
def test_delimiters_within_values(delimiter):
    markers = [f"CD3{delimiter}CD19", f"{delimiter}CD4", f"CD8{delimiter * 2}x{delimiter}"]
    path = write_fcs("x.fcs", markers=markers, delimiter=delimiter)
    assert described(path)["columns"] == [marker.strip() for marker in markers]


def test_a_stray_delimiter_does_not_hide_the_matrix():
    path = Path(write_fcs("x.fcs", keywords={"$COM": "a?b", "SPILL": matrix_text()}))
    path.write_bytes(path.read_bytes().replace(b"a?b", b"a|b"))
    with pytest.raises(InputError, match="stray delimiter before SPILL"):
        read(path)


def test_keywords_in_the_supplemental_text():
    more = f"|$SPILLOVER|{matrix_text()}|".encode()
    where = {"$BEGINSTEXT": 2000, "$ENDSTEXT": 1999 + len(more)}
    content = Path(write_fcs("x.fcs", CELLS @ SPILL, keywords=where)).read_bytes()
    Path("x.fcs").write_bytes(content[:2000] + more + content[2000 + len(more) :])
    np.testing.assert_allclose(read("x.fcs", arcsinh=0), CELLS, atol=0.01)


@pytest.mark.parametrize("side", ["header_shift", "text_shift"])
@pytest.mark.parametrize("shift", [(-4, 0), (4, 0), (-12, 0), (0, 1), (0, -12), (400, 400)])
def test_the_offsets_that_fit_the_file_are_used(side, shift):
    np.testing.assert_array_equal(read(write_fcs("x.fcs", **{side: shift}), arcsinh=0), CELLS)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"header_shift": (-4, -4)}, "HEADER and its TEXT disagree"),
        ({"header_shift": (-4, 0), "text_shift": (-4, 0)}, "do not fill"),
        ({"keywords": {"$TOT": 599}}, "599 events"),
        ({"keywords": {"$TOT": 0}}, "0 events"),
        ({"keywords": {"$PAR": 2}}, "events .* of 8 bytes"),
        ({"keywords": {"$PAR": 2, "$TOT": None}}, "more channels than"),
        ({"keywords": {"$PAR": 4}}, r"lacks the keyword \$P4B"),
        ({"keywords": {"$P1G": "high"}}, "P1G has the value 'high'"),
        ({"keywords": {"$p1n": "other"}}, r"two values for \$P1N"),
        ({"keywords": {"$DATATYPE": "A"}}, "rare form"),
        ({"keywords": {"$BYTEORD": "3,4,1,2"}}, "rare form"),
    ],
)
def test_a_file_that_contradicts_itself(fault, cause):
    with pytest.raises(InputError, match=cause):
        read(write_fcs("x.fcs", **fault))


@pytest.mark.parametrize(
    "layout",
    [
        pytest.param({"types": ["F32", "D64", "I32"]}, id="FCS 3.2"),
        pytest.param({"types": ["I24"] * 3, "order": "big"}, id="Cytek"),
        pytest.param({"keywords": {"$SPILLOVER": "3,FITC-A,PE-A,APC-A"}}, id="MACSQuant"),
        pytest.param({"keywords": {"$BEGINDATA": None, "$ENDDATA": None}}, id="FlowJo"),
        pytest.param({"keywords": {"$P1R": "NA"}, "types": ["I32"] * 3}, id="flowCore"),
        pytest.param({"keywords": {"$TOT": None, "$P1N": None, "$P1E": None}}, id="FCS 2.0"),
    ],
)
def test_each_vendors_layout(layout):
    np.testing.assert_array_equal(read(write_fcs("x.fcs", **layout), arcsinh=0), CELLS)


def test_a_copy_keeps_values_that_begin_or_end_with_a_delimiter(daskclust):
    keywords = {"$FIL": "/data/run 1/", "$COM": "|", "SPILL": matrix_text()}
    mixed = np.round(CELLS @ SPILL)
    write_fcs("x.fcs", mixed, markers=MARKERS, keywords=keywords, types=["F32", "I24", "D64"])
    daskclust("kmeans", "x.fcs", "-k", 3, "--fcs-copies", "-o", "out")
    copy = flowio.FlowData("out/fcs/x.fcs")
    assert [copy.text[key] for key in ("fil", "com", "spill")] == list(keywords.values())
    np.testing.assert_array_equal(copy.as_array()[:, :3], mixed)
    np.testing.assert_array_equal(read("out/fcs/x.fcs"), read("x.fcs"))


@st.composite
def layouts(draw):
    return {
        "types": draw(
            st.lists(st.sampled_from(["F32", "D64", "I16", "I24", "I32"]), min_size=3, max_size=3)
        ),
        "order": draw(st.sampled_from(["little", "big"])),
        "delimiter": draw(st.sampled_from("|/\\\f")),
        "keywords": {"$COM": draw(st.text("|/\\$a ", max_size=4)), "SPILL": matrix_text()},
    }


SHIFTS = st.tuples(st.integers(-30, 30), st.integers(-30, 30)) | st.integers(-30, 30).map(
    lambda shift: (shift, shift)
)
VITAL = ["$PAR", "$TOT", "$BYTEORD", "$DATATYPE", "$BEGINDATA", "$ENDDATA", "$P2B", "$P2N", "$P2R"]
DEFECTS = st.one_of(
    st.fixed_dictionaries({"header_shift": SHIFTS}),
    st.fixed_dictionaries({"text_shift": SHIFTS}),
    st.fixed_dictionaries({"cut": st.integers(1, 8000)}),
    st.one_of(
        st.tuples(st.sampled_from(VITAL), st.sampled_from([None, "", "NA", "?"])),
        st.tuples(st.sampled_from(["$PAR", "$TOT", "$P1B", "$P3B"]), st.integers(0, 200)),
        st.tuples(st.just("SPILL"), st.integers(4, 30).map(lambda n: matrix_text()[:-n])),
    ).map(lambda pair: {"keywords": dict([pair])}),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(layouts(), st.integers(1, 100), DEFECTS)
def test_one_defect_gives_the_right_values_or_a_refusal(tmp_path_factory, layout, count, defect):
    def values():
        source = open_data(path, fcs="raw").outline.source
        return source.read([(0, source.shape[0])]).compute()[0]

    mixed = np.round(CELLS[:count] @ SPILL)
    right, path = mixed @ np.linalg.inv(SPILL), tmp_path_factory.getbasetemp() / "drawn.fcs"
    write_fcs(path, mixed, CHANNELS, MARKERS, **layout)
    np.testing.assert_allclose(values(), right, atol=1e-6)
    faulty = layout | defect | {"keywords": layout["keywords"] | defect.get("keywords", {})}
    cut = faulty.pop("cut", 0)
    content = write_fcs(path, mixed, CHANNELS, MARKERS, **faulty).read_bytes()
    path.write_bytes(content[: DATA_START + 1000 - cut] if cut else content)
    try:
        found = values()
    except InputError:
        return
    np.testing.assert_allclose(found, right, atol=1e-6)
