"""Workers parse ranges of a text file, and get what one process gets."""

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from samples import read, save_csv, save_fcs

from daskclust import InputError, configure
from daskclust.inputs.text import ranges

X = np.random.default_rng(0).normal(size=(300, 2)).round(3)
LINES = [f"{a},{b}" for a, b in X]
TEXTS = {
    "plain": "\n".join(["a,b", *LINES, ""]),
    "from Windows": "\ufeff" + "\r\n".join([*LINES, ""]),
    "a long preamble": "\n".join([*["# a remark"] * 90, "a,b", *LINES, ""]),
    "joined": "\n".join(["a,b", *LINES[:100], "a,b", "# more", *LINES[100:], ""]),
    "empty rows": "\n".join(["a,b", *LINES[:99], *[","] * 500, *LINES[99:], *[","] * 500, ""]),
    "an ID": "\n".join(["id,a,b", *(f"{i},{line}" for i, line in enumerate(LINES)), ""]),
    "cells of several lines": "a,b,note\n"
    + "".join(f'{line},"see\n1,2,x\n""3"",4,y"\n' for line in LINES),
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=2, processes=False, memory_limit="4GB", **options) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def client(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "SMALLEST_RANGE", 400)
    monkeypatch.chdir(tmp_path)
    with Client(cluster) as client, configure(scratch=tmp_path / "scratch"):
        yield client


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ranges_give_the_rows_of_one_pass(text, encoding, tmp_path):
    (path := tmp_path / "x.csv").write_bytes(text.encode(encoding))
    with dask.config.set(scheduler="threads"):
        expected = read(path, "drop")
    np.testing.assert_array_equal(expected[~np.isnan(expected[:, 0])], X)
    np.testing.assert_array_equal(read(path, "drop"), expected)


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (200, "1.5,high", "line 202: 'high' in column 'b'"),
        (250, "1.5,", r"Row 250 \(counting from 0\)"),
        (299, "Total,12", "line 301"),
    ],
)
def test_a_mistake_has_its_place_in_the_file(line, text, message, tmp_path):
    lines = ["a,b", *LINES[:line], text, *LINES[line + 1 :], ""]
    (path := tmp_path / "x.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=message):
        read(path)


def test_a_guess_is_held_to_all_ranges(tmp_path):
    ids = [*range(1500), *np.random.default_rng(0).random(500)]
    (path := tmp_path / "x.csv").write_text("id,a\n" + "".join(f"{i},{i % 7.5}\n" for i in ids))
    with pytest.raises(InputError, match="has the name of an ID"):
        read(path)


@pytest.mark.parametrize(("ending", "n_files"), [("csv", 1), ("csv.gz", 12), ("fcs", 12)])
def test_every_worker_decodes(ending, n_files):
    for number, part in enumerate(np.split(X, n_files)):
        name = f"x{number:02}.{ending}"
        save_fcs(name, part, ["a", "b"]) if ending == "fcs" else save_csv(name, part)
    with get_task_stream() as stream:
        np.testing.assert_allclose(read(f"x*.{ending}"), X, rtol=1e-6)
    assert len({task["worker"] for task in stream.data if "read-" in str(task["key"])}) == 2
