"""Tables as people save them give the clean file's rows, or an error that names the cause."""

import gc
import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import read

from daskclust import InputError, open_data
from daskclust.inputs.text import stream

RNG = np.random.default_rng(0)
WAVELENGTHS = [str(400 + 2 * i) for i in range(12)]
TABLES = {
    "assay": (["sample", "µ-conc", "pH", "mass"], RNG.normal(size=(40, 3)).round(4) * [1, 1, 500]),
    "spectra": (["name", *WAVELENGTHS], RNG.uniform(size=(15, 12)).round(5)),
    "counts": (["well", "a", "b", "c"], RNG.integers(500, size=(60, 3)).astype(float)),
}


@settings(max_examples=150)
@given(
    table=st.sampled_from(list(TABLES)),
    marks=st.sampled_from(
        [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("  ", ".")]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    habits=st.sets(
        st.sampled_from(
            ["title", "comment", "blank", "no header", "R", "quoted", "trailing", "gzip", "joined"]
        )
    ),
)
def test_every_way_of_saving_gives_the_same_rows(
    tmp_path_factory, table, marks, encoding, ending, habits
):
    (names, values), (delimiter, decimal) = TABLES[table], marks
    rows = [
        [f"Zürich-{i}", *(f"{v:.10g}".replace(".", decimal) for v in row)]
        for i, row in enumerate(values)
    ]
    is_r = "R" in habits and table != "spectra"
    lines = [*([] if "no header" in habits else [names[is_r:]]), *rows]
    if "joined" in habits and "no header" not in habits:
        lines.insert(9, lines[0])
    if "blank" in habits:
        lines += [[""] * len(names), []]
    if "quoted" in habits:
        lines = [[f'"{cell}"' for cell in line] for line in lines]
    lines = [delimiter.join(line) + delimiter * ("trailing" in habits) for line in lines]
    if "blank" in habits:
        lines.insert(5, "")
    if "comment" in habits:
        lines[0:0], lines[8:8] = ["# made on 2 May, by hand"], ["# recalibrated; 3, 4"]
    if "title" in habits:
        lines[0:0] = ["Results of the run of 12 March 2026", ""]
    content = (ending.join(lines) + ending).encode(encoding)
    path = tmp_path_factory.mktemp("text") / ("x.txt" + ".gz" * ("gzip" in habits))
    path.write_bytes(gzip.compress(content) if "gzip" in habits else content)
    np.testing.assert_allclose(read(path), values)
    if "no header" not in habits:
        assert open_data(path).layout.names == names[1:]


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("x\n1,5\n2,25\n", {}, [[1.5], [2.25]]),
        ("x,y\n1,5\n2,25\n", {}, [[1, 5], [2, 25]]),
        ("1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]]),
        ("1,5\n2,25\n", {"delimiter": ","}, [[1, 5], [2, 25]]),
        ("1,5 2,5\n3,5 4,5\n", {}, [[1.5, 2.5], [3.5, 4.5]]),
        ('a,b\n"1,234.5",2\n7,3\n', {}, [[1234.5, 2], [7, 3]]),
        ("a;b\n1.234,5;2\n7;3\n", {}, [[1234.5, 2], [7, 3]]),
        ("a b\n1.0D+02 \N{MINUS SIGN}2\n7 3\n", {}, [[100, -2], [7, 3]]),
        ("0,1\n0.5,0.25\n1.5,3.5\n", {}, [[0.5, 0.25], [1.5, 3.5]]),
        ("t,T\n(s),(K)\n0.5,300\n0.7,310\n", {"columns": "T"}, [[300], [310]]),
        ("# u v\n1.5 2\n3 4\n", {"columns": "v"}, [[2], [4]]),
        ("Title,,\n,,\na,b,c\n1.5,2,3\n", {"columns": "c"}, [[3]]),
        ('id,a\n"two\nlines",1.5\n#12,2.5\nx,3.5\n', {}, [[1.5], [2.5], [3.5]]),
        (
            "a,b\nNA,NA\n#N/A,2\n1.5, NA\n3,4\n",
            {"missing": "drop"},
            [[np.nan] * 2, [np.nan, 2], [1.5, np.nan], [3, 4]],
        ),
        ("  a    b\n1.5    2\n  a    b\n  3    4\n", {}, [[1.5, 2], [3, 4]]),
        ("run,,found,\nid,day,x,y\n7,mon,1.5,2\n3,tue,3,4\n", {"columns": "y"}, [[2], [4]]),
        ("# gain 25\nS1 1.5 2\n# gain 30\nS2 3 4\n", {}, [[1.5, 2], [3, 4]]),
        ("9,9\na,b\n1.5,2\n", {"skip_rows": 1}, [[1.5, 2]]),
    ],
)
def test_small_tables(saved, content, options, rows):
    np.testing.assert_array_equal(read(saved(content), **options), rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1,5\n2,25\n", "two columns, or one with a decimal comma"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "--decimal"),
        ("0,1,2\n5,3,1\n2,2,7\n", "--header if they are"),
        ("a,b\n1.5,2.5,3.5\n4.5,5.5,6.5\n", "2 names, but the rows have 3"),
        ("a,b\n1.5,2\n3\n4,5\n6,7\n", "line 3: it has 1 cell"),
        ("a,b\n1.5,\n2,3\n", "Row 0 .* column 'b' .* missing value"),
        ("a,b\n1.5,n.d.\n2,3\n4,5\n", "line 2: 'n.d.' in column 'b'"),
        ("1.5,oops\n2.5,3\n4.5,5\n", "line 1: 'oops' in column '1'"),
        ("a,b\n1,2.5\n#DIV/0!,3\n4,5\n", "line 3: '#DIV/0!'"),
        ("a,b\n" + "1.5,<LOD\n" * 20 + "2,3\n", "line 2: '<LOD'"),
        ('a,b\n1.5,x\n2.5,x\n2,"y\n3,z\n', "line 4: a quotation mark"),
        ("#! FIELDS time a\n0 1\n#! FIELDS time b\n1 2\n", "line 3: the header changes"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "is not text"),
        pytest.param("1" * (stream.LONGEST_LINE + 2**17), "has a line of over", id="long"),
        pytest.param("1.5," * 100_001 + "1\n", "limit is 100,000", id="wide"),
    ],
)
def test_a_bad_or_ambiguous_table_is_explained(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


GAP = [np.nan, np.nan]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a,b\n1.5,2\n,\n\n3,4\n,\n,", [[1.5, 2], GAP, [3, 4]]),
        ("a;b\r\n;\r\n1,5;2\r\n;;;\r\n3;4\r\n;\r\n# end;\r\n;\r\n", [GAP, [1.5, 2], GAP, [3, 4]]),
        ("a\tb\n1.5\t2\n\t\n \n3\t4\n\t\n", [[1.5, 2], GAP, [3, 4]]),
        ("a b\n1.5 2\n \t \n3 4\n", [[1.5, 2], [3, 4]]),
        ('a\n1.5\n""\n3\n""\n', [[1.5], [np.nan], [3]]),
        ('a,b,c\n1.5,2,"x\n"\n,,\n3,4,"y\n"\n,,\n', [[1.5, 2], GAP, [3, 4]]),
    ],
)
def test_bare_delimiters_are_a_row_of_gaps_except_at_the_end(saved, content, rows):
    np.testing.assert_array_equal(read(saved(content), "drop"), rows)
    cells = open_data(saved(content)).tables[0].cells([0])
    assert sum(len(column) for (column,) in cells) == len(rows)


def test_empty_rows_may_fill_whole_blocks(saved):
    n_empty = stream.BLOCK_BYTES // 50
    empty = ("," * 99 + "\n") * n_empty
    path = saved(("1.5," * 99 + "2\n") * 200 + empty + "3," * 99 + "4\n" + empty)
    expected = np.r_[[1.5] * 200, [np.nan] * n_empty, 3]
    np.testing.assert_array_equal(read(path, "drop", columns=0)[:, 0], expected)
    assert sum(len(column) for (column,) in open_data(path).tables[0].cells([0])) == len(expected)


def test_empty_rows_above_a_table_without_names_are_mentioned(saved):
    assert "begin at line 2" in open_data(saved(",\n1.5,2.5\n3.5,4.5\n")).describe()["notes"][0]


def test_a_stray_word_far_down_has_its_line(saved):
    lines = ["a;b", *["1,5;2"] * 900_000]
    lines[700_000], lines[3] = "1,5;high", "# note"
    with pytest.raises(InputError, match=r"table.csv, line 700001: 'high' in column 'b'"):
        read(saved("\n".join(lines)))


def test_a_gzipped_file_that_is_cut_short(saved):
    text = "\n".join(map(str, RNG.normal(size=50_000)))
    with pytest.raises(InputError, match="cut short"):
        read(saved(gzip.compress(text.encode())[:-5000], "x.csv.gz"))


def test_only_measurements_are_features(saved):
    rows = (f"{i},{i + 7},{900 + i * i},M,{i / 7},{i % 3},{i % 2}.5," for i in range(9))
    header = ",n,Patient ID,sex,lipid,NO,refractive index,remarks\n"
    assert open_data(saved(header + "\n".join(rows))).describe()["left_out"] == {
        "row number": ["0", "n"],
        "ID": ["Patient ID"],
        "text": ["sex"],
        "empty": ["remarks"],
    }


def test_a_short_header_is_aligned_as_in_r_and_says_so(saved):
    data = open_data(saved(",area,oleic\n1,North,3,7823\n2,South,1,7709\n"))
    assert data.layout.names == ["area", "oleic"]
    assert "3 names for 4 columns" in data.describe()["notes"][0]


def test_colvar(saved):
    head = "#! FIELDS time phi d metad.bias\n#! SET min_phi -pi\n#! SET max_phi pi\n"
    path = saved(f"{head} 0.0 0.0 2 9\n{head} 0.2  3.14159265 4 9 \n", "COLVAR")
    np.testing.assert_allclose(read(path), [[1, 2, 0], [-1, 4, 0]], atol=1e-8)
    np.testing.assert_allclose(read(path, periodic=[], columns="phi"), [[0], [np.pi]])


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ('# gmx\n@ xaxis label "Time (ps)"\n@ s0 legend "Rg"\n@ s1 legend "RgX"\n', ["Rg", "RgX"]),
        ('@ xaxis label "Phi"\n@ yaxis label "Psi"\n', ["Phi", "Psi", "2"]),
        ("", ["1", "2"]),
    ],
)
def test_xvg(saved, head, names):
    assert open_data(saved(f"{head}  0  5.5  6\n 10  4.5  3\n", "x.xvg")).layout.labels == names


def test_columns_are_chosen_by_name_pattern_or_position(saved):
    path = saved("id,CD3,CD4,b\nfirst,1,2,5\nsecond,3,4,6\n")
    assert read(path, columns=["b", 1]).tolist() == [[5, 1], [6, 3]]
    assert (
        read(path, columns="CD*").tolist()
        == read(path, columns="1..2").tolist()
        == [[1, 2], [3, 4]]
    )
    assert read(path, exclude="CD?").tolist() == [[5], [6]]
    for options, message in [
        ({"columns": "id"}, "'id' .* holds text"),
        ({"exclude": "cd3"}, "Did you mean 'CD3'"),
        ({"columns": 4}, "positions run from 0 to 3"),
        ({"exclude": "*"}, "No column"),
        ({"array": "X"}, "--array does not apply"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path, **options)


VALUES = RNG.uniform(1, 9, size=(20, 2)).round(2) + 0.001
BODY = "".join(f"S{i + 2},{a:.3f},{b:.3f}\n" for i, (a, b) in enumerate(VALUES))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (f"Sample,260,280\n{BODY}", ["260", "280"]),
        (f"Operator,Smith,Lab\nSample,0.1,10\n{BODY}", ["0.1", "10"]),
        (f",0,1\n{BODY},0,1\n", ["0", "1"]),
        (f"Sample,Glucose,Lactate\n,mmol/L,mmol/L\n{BODY}", ["Glucose", "Lactate"]),
        (f"name,Glucose,Lactate\n----,----,----\n{BODY}", ["Glucose", "Lactate"]),
        (f"Name  Abs 1   Abs 2\n{BODY.replace(',', ' ')}&\n", ["Abs 1", "Abs 2"]),
        (f"id,a,b\n{BODY.replace('S', '#')}", ["a", "b"]),
    ],
    ids=["corner", "under a title", "pandas", "units", "underline", "spaces", "numbered"],
)
def test_names_are_told_from_rows(saved, content, names):
    np.testing.assert_allclose(read(saved(content)), VALUES)
    assert open_data(saved(content)).layout.names == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"Sample,Pb,Cd\nS1,ND,ND\n{BODY}", "line 2: 'ND'"),
        (f"Sample,Pb,Cd\nS1,<0.01,<0.02\n{BODY}", "line 2: '<0.01'"),
        (f"Sample,Pb,Cd\nS1,,\n{BODY}", "Row 0 .* missing value"),
        (f"Sample,Pb,Cd\nS1,1.5\n{BODY}", "line 2: it has 2 cells"),
        (f"Gain,25,30\n\n{BODY}", "may be column names"),
        (f"Sample,a,b\n{BODY}\nTotal,100.5,99.1\n", "line 23: it seems to sum up"),
        (f"Instrument,UV,A\nTemperature,2.5,1.5\n\nSample,a,b\n{BODY}", "--skip-rows"),
        (f"n,a,b\n{BODY}".replace(",", "\t") + "x\t2,345\t1.5\n", "line 22: '2,345'"),
        ("a;b\n" + "8,81;3.502\n7,1;2.25\n9,3;1\n", "is not a number"),
        ("a,b\n" + "".join(f"{i}.5,<0.{i}\n" for i in range(30)), "line 2: '<0.0'"),
    ],
    ids=lambda value: value[-16:],
)
def test_no_row_or_column_is_lost_in_silence(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_later_files_add_what_the_first_does_not_show(saved):
    first = saved("#! FIELDS phi d\n0.5 2\n", "1.colvar")
    second = saved("#! FIELDS phi d\n#! SET min_phi -pi\n#! SET max_phi pi\n0.5 2\n", "2.colvar")
    assert read([first, second]).shape == (2, 3)
    paths = [saved("a,b\n1.5,\n", "1.csv"), saved("a,b\n1.5,2\n", "2.csv")]
    assert read(paths, "drop").shape == (2, 2)


@pytest.mark.parametrize("name", ["# 12", "#12", "% FBS 5", "@ home", "!x", "// 2"])
@pytest.mark.parametrize("header", ["Sample,a,b\n", "# Sample,a,b\n", ""])
def test_a_row_whose_name_begins_with_a_comment_mark_is_read(saved, name, header):
    for place in (0, 7, 19):
        lines = BODY.splitlines(keepends=True)
        lines[place] = lines[place].replace(f"S{place + 2}", name)
        np.testing.assert_allclose(read(saved(header + "".join(lines))), VALUES)


@pytest.mark.parametrize("mark", ["# ", "% FBS ", "@"])
def test_every_name_may_begin_with_a_comment_mark(saved, mark):
    content = "# gain: high\nname,a,b\n" + BODY.replace("S", mark)
    np.testing.assert_allclose(read(saved(content)), VALUES)


def test_a_marked_row_of_a_workbook_is_read(tmp_path):
    frame = pd.DataFrame({"name": ["S1", "# S2", "@ home"], "a": [1.5, 2.5, 4.0]})
    frame.to_excel(path := tmp_path / "x.xlsx", index=False)
    assert read(path).tolist() == [[1.5], [2.5], [4.0]]


@pytest.mark.parametrize(
    ("above", "name"), [("name,a\nS1", "# S2"), ("name,a\nS1", "#S2"), ("id,a\n7", "# 12")]
)
def test_a_row_that_may_be_commented_out_is_refused_with_advice_that_works(saved, above, name):
    with pytest.raises(InputError, match=r"line 3: .* commented out.* quotation marks"):
        read(saved(f"{above},1.5\n{name},2.5\n"))
    assert read(saved(f'{above},1.5\n"{name}",2.5\n')).tolist() == [[1.5], [2.5]]


def test_comments_without_the_shape_of_a_row_are_passed_over(saved):
    assert read(saved("a,b\n1.5,2\n# 9.5,9\n3.5,4\n")).tolist() == [[1.5, 2], [3.5, 4]]
    content = f"# gain,2,3\nname,a,b\n# first day,,\n{BODY}# checked, by, hand\n"
    np.testing.assert_allclose(read(saved(content)), VALUES)


@pytest.mark.parametrize("names", ["0,1,2,0", "0,1,0,1", "400,402,402,404"])
def test_repeated_numbers_as_names_are_not_taken_for_a_row(saved, names):
    path = saved(f"{names}\n" + "".join(f"{a},{b},{a + b},1\n" for a, b in VALUES))
    with pytest.raises(InputError, match="--header if they are"):
        read(path)
    assert len(read(path, header=True)) == len(VALUES)


@pytest.mark.parametrize("first", ["0,0,0", "0,1,0", "1,1,0"])
def test_a_first_row_with_repeats_is_a_row(saved, first):
    assert len(read(saved(f"{first}\n" + "1,0,0\n0,0,1\n1,1,1\n" * 3))) == 10


@pytest.mark.parametrize(("form", "n_lost"), [(".5e", 4), (".5e", 1), (".4f", 1), ("", 4)])
def test_a_number_that_is_cut_short_is_refused(saved, form, n_lost):
    values = np.random.default_rng(0).uniform(2e-5, 9e-5 if form != ".4f" else 9, size=(30, 2))
    content = "a,b\n" + "\n".join(f"{a:{form}},{b:{form}}" for a, b in values.tolist())
    np.testing.assert_allclose(read(saved(content)), values, rtol=1e-2)
    with pytest.raises(InputError, match=r"line 31: .* cut short"):
        read(saved(content[:-n_lost]))


@pytest.mark.parametrize("content", ["a,b\n1,2.5\n3,4", "a,b\n" + "1,2.25\n3,4\n" * 20 + "5,7"])
def test_a_table_needs_no_last_line_break(saved, content):
    assert read(saved(content))[-1, 1] == float(content[-1])


@pytest.mark.parametrize(
    "content",
    [
        f"name,a,b\n{BODY}name,b,a\n{BODY}",
        f"name,a,b\n{BODY}name,a,b,c\n" + BODY.replace("\n", ",1.5\n") * 5,
        f"name,400,402\n{BODY}name,402,404\n{BODY}",
        f"# name,a,b\n{BODY}# name,b,a\n{BODY}",
    ],
    ids=["order", "width", "numbers", "comment"],
)
def test_a_header_that_changes_is_refused(saved, content):
    with pytest.raises(InputError, match="line 22: the header changes"):
        read(saved(content))


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(stream.TextStream.blocks, "__defaults__", (0, 64, None))


@pytest.mark.usefixtures("short_blocks")
def test_a_row_named_mean_is_a_summary_only_at_the_end_of_the_file(saved):
    assert len(read(saved(f"name,a,b\n{BODY}mean,1.5,2.5\n{BODY}"))) == 41
    with pytest.raises(InputError, match="line 22: it seems to sum up"):
        read(saved(f"name,a,b\n{BODY}mean,1.5,2.5\nsd,0.5,0.5\n"))


@pytest.mark.parametrize("later", ['3.5,"two\nlines"\n', '3.5,"x\n', '3.5,"\n'])
def test_a_stray_quotation_mark_is_blamed_on_its_own_line(saved, later):
    rows = "1.5,x\n" * 9
    with pytest.raises(InputError, match="line 11: a quotation mark"):
        read(saved(f'a,note\n{rows}2.5,"open\n{rows}{later}{rows}'))


@pytest.mark.usefixtures("short_blocks")
def test_inches_do_not_disturb_cells_of_several_lines(saved):
    content = "a,note\n" + '1.5,a 5" disk\n2.5,"two\nlines"\n3.5,x\n' * 30
    assert read(saved(content))[:, 0].tolist() == [1.5, 2.5, 3.5] * 30


def test_compressed_text_leaves_no_file_open(saved):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert read(saved(gzip.compress(b"a,b\n1.5,2\n"), "x.csv.gz")).tolist() == [[1.5, 2]]
        gc.collect()
    assert not [each for each in caught if "x.csv.gz" in str(each.message)]


def test_a_wide_table_is_not_parsed_column_by_column(saved, monkeypatch):
    monkeypatch.delattr("pyarrow.csv.read_csv")  # which takes 2 GiB for 100,000 columns
    values = np.random.default_rng(0).integers(999, size=(4, 2500)) / 8
    values[2, 5] = np.nan
    lines = [["name", *(f"g{at}" for at in range(values.shape[1]))]]
    lines += [[f'"s, {at}"', *map(str, row)] for at, row in enumerate(values)]
    content = "".join(",".join(line) + "\r\n" for line in lines)
    np.testing.assert_array_equal(read(saved(content), "drop"), values)
    with pytest.raises(InputError, match="line 6: it has 2 cells"):
        read(saved(content + "s,1.5\n"))
