"""A table with a drawn layout and one drawn defect gives the right values, or is refused."""

from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import read

from daskclust import InputError

N_ROWS = 40
NAMES = ["name", "a", "b", "c"]


def marked_name(lines, at, draw):
    lines[at][0] = draw(st.sampled_from(["#12", "# 12", "% FBS 5", "@ home", "!", "//x", "mean"]))


def stray_word(lines, at, draw):
    lines[at][draw(st.integers(1, 3))] = draw(st.sampled_from(["n.d.", "<0.1", "#REF!", "1.2.3"]))


def lost_cell(lines, at, draw):
    del lines[at][draw(st.integers(1, 3))]


def stray_quotes(lines, at, draw):
    for row in {at, draw(st.integers(at, len(lines) - 1))}:
        lines[row][0] = '"' + lines[row][0]


def changed_header(lines, at, _):
    for line in lines[at:]:
        line[1:] = line[:0:-1]
    lines.insert(at, ["name", "c", "b", "a"])


def totals(lines, *_):
    lines.append(["Total", *lines[-1][1:]])


def cut_short(lines, _, draw):
    lines[-1][-1] = lines[-1][-1][: -draw(st.integers(1, 5))]


DEFECTS = [marked_name, stray_word, lost_cell, stray_quotes, changed_header, totals, cut_short]


@settings(max_examples=200)
@given(
    marks=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", "."), ("  ", ".")]),
    form=st.sampled_from([".4f", ".5e"]),
    header=st.sampled_from(["", "# ", None]),
    title=st.sampled_from(["", "# made by hand\n", "Results of 12 March\n\n"]),
    line_break=st.sampled_from(["\n", "\r\n"]),
    defect=st.sampled_from([None, *DEFECTS]),
    row=st.sampled_from([0, 1, 17, N_ROWS - 1]),
    data=st.data(),
)
def test_text(tmp_path_factory, marks, form, header, title, line_break, defect, row, data):
    (delimiter, decimal), rng = marks, np.random.default_rng(data.draw(st.integers(0, 9)))
    cells = [[f"{value:{form}}" for value in each] for each in rng.normal(size=(N_ROWS, 3))]
    lines = [
        [f"S{at}", *(cell.replace(".", decimal) for cell in each)] for at, each in enumerate(cells)
    ]
    if defect:
        defect(lines, max(row, defect is changed_header), data.draw)
    if delimiter == "  ":
        lines = [[f'"{name}"' if " " in name else name, *rest] for name, *rest in lines]
    names = "" if header is None else header + delimiter.join(NAMES) + "\n"
    content = title + names + "\n".join(map(delimiter.join, lines))
    content += "\n" if defect is not cut_short and data.draw(st.booleans()) else ""
    path = tmp_path_factory.mktemp("drawn") / "x.txt"
    path.write_bytes(content.replace("\n", line_break).encode())
    with suppress(*[InputError] if defect else []):
        np.testing.assert_array_equal(read(path), np.array(cells, float))


@settings(max_examples=30)
@given(
    ending=st.sampled_from([".csv", ".parquet", ".xlsx"]),
    name=st.sampled_from(["step", "frame", "index", "pct_id", "ID", "date", "time", "x"]),
    n_counted=st.sampled_from([0, 20, 1100]),
    place=st.integers(0, 1),
)
def test_a_measurement_is_never_left_out(tmp_path_factory, ending, name, n_counted, place):
    rng = np.random.default_rng(0)
    values = np.r_[np.arange(n_counted), rng.integers(100, size=200)]
    frame = pd.DataFrame({"a": rng.normal(size=len(values)).round(3)})
    frame.insert(place, name, values)
    path = tmp_path_factory.mktemp("drawn") / f"x{ending}"
    writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writers[ending](path, index=False)
    try:
        found = read(path)
    except InputError as error:
        found = read(path, columns="*") if "--columns" in str(error) else None
    np.testing.assert_array_equal(found, frame)
