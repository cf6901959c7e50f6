import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import BLOBS, TRUTH, read_zarr, save_csv
from selenium import webdriver

from daskclust import figures
from daskclust.report import page
from daskclust.report.style import number

pytestmark = pytest.mark.draws

NAMES = ["<script>alert(1)</script>", "$x^{$"]
COMMON = {"centres", "scatter", "silhouette"}


@pytest.fixture
def hostile(daskclust):
    table = pd.DataFrame(BLOBS, columns=NAMES).assign(kind=np.take(["$\\bad{$", "<b>", "c"], TRUTH))
    table[:300].to_csv("<img src=x>.csv", index=False)
    table[300:].to_csv("$b^$.csv", index=False)
    steps = "[{method: gmm, n_components: 2..4}, {method: legclust}]"
    Path("flow.yaml").write_text(f"input: {{path: '*.csv', truth: kind}}\nsteps: {steps}")
    assert "Warning" not in daskclust("run", "flow.yaml", "-o", "it's out")
    return Path("it's out/report.html").resolve()


def test_users_text_stays_text(hostile):
    text = hostile.read_text()
    assert "&lt;script&gt;" in text
    assert not any(tag in text for tag in ("<script", "<img src=x"))
    assert "daskclust cut &#39;it&#39;&#34;&#39;&#34;&#39;s out/legclust&#39;" in text
    both = {*COMMON, "truth", "files"}
    expected = {
        f"gmm-{n}" for n in (*both, "contours", "surface", "candidates", "certainty", "likelihood")
    }
    assert set(figures(hostile.parent)) == expected | {
        f"legclust-{n}" for n in (*both, "dendrogram")
    }


@pytest.mark.browser
def test_a_browser_finds_no_error_and_asks_for_nothing(hostile, tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = "headless disable-gpu no-first-run disable-sync "
    quiet += "disable-background-networking disable-component-update"
    for flag in (
        *quiet.split(),
        f"user-data-dir={tmp_path / 'browser'}",
        *(["no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get(hostile.as_uri())
        events = [
            json.loads(entry["message"])["message"] for entry in browser.get_log("performance")
        ]
        urls = {
            e["params"]["request"]["url"]
            for e in events
            if e["method"] == "Network.requestWillBeSent"
        }
        assert [url.partition(":")[0] for url in urls if not url.startswith("data:")] == ["file"]
        assert browser.get_log("browser") == []
        assert all(name in browser.find_element("tag name", "body").text for name in NAMES)
        assert browser.execute_script(
            "return [...document.images].every(i => i.naturalWidth > 200)"
        )


@pytest.mark.parametrize(
    ("rows", "options", "more"),
    [
        (BLOBS[:, :1], ["gmm", "-k", 2], {"certainty", "likelihood"}),
        (BLOBS, ["legclust", "--merge", "pairwise"], {"layers"}),
        (
            BLOBS / 5,
            ["gmm", "-k", 3, "--periodic", "0", "--standardize"],
            {"certainty", "likelihood"},
        ),
        (
            np.where(np.eye(600, 3), np.nan, np.c_[BLOBS, 0 * TRUTH]),
            ["gmm", "-k", 3, "--missing", "marginalize", "--covariance-type", "spherical"],
            {"certainty", "likelihood"},
        ),
        (
            np.where(np.eye(600, 50), np.nan, BLOBS.repeat(25, axis=1)),
            ["kmeans", "-k", 120, "--missing", "drop", "--pca", 2],
            {"spectra"},
        ),
        (np.ones((5, 2)), ["gmm", "-k", 1], {"certainty", "likelihood", "contours", "surface"}),
    ],
    ids=["one column", "pairwise", "angle", "gaps", "many", "constant"],
)
def test_awkward_results_are_drawn(daskclust, rows, options, more):
    np.save("x.npy", rows)
    assert "could not be drawn" not in daskclust(*options, "x.npy", "-o", "out")
    assert set(figures("out")) | {"silhouette"} == COMMON | more
    assert Path("out/report.html").stat().st_size < 5_000_000


def test_the_report_is_skipped_drawn_later_and_saved_as_figures(daskclust):
    daskclust("gmm", save_csv("x.csv", BLOBS), "-k", 4, "--no-report", "-o", "out")
    Path("x.csv").unlink()
    Path("out/report.html").write_text("mine")
    assert "not part of this result" in daskclust("report", "out", code=2)
    Path("out/report.html").unlink()
    daskclust("report", "out", "--figures", "pictures", "--format", "svg", "--animate", "em.gif")
    assert "4 clusters" in Path("out/report.html").read_text()
    assert "<svg" in Path("pictures/surface.svg").read_text()
    assert Image.open("em.gif").n_frames > 3


def test_a_failure_to_draw_keeps_the_result(daskclust, monkeypatch):
    command = ("kmeans", save_csv("x.csv", BLOBS), "-k", 3, "-o", "out")
    with monkeypatch.context() as patch:
        patch.setattr(page, "_picture", lambda _: 1 / 0)
        assert "could not be drawn" in daskclust(*command)
    assert len(read_zarr("out/labels.zarr")) == 600
    assert "Nothing to do" in daskclust(*command)
    assert Path("out/report.html").exists()


def test_a_rare_cluster_stays_visible(daskclust):
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[-30:] += 300
    np.save("x.npy", X)
    daskclust("kmeans", "x.npy", "-k", 2, "--no-report", "-o", "out")
    points = figures("out")["scatter"].axes[0].collections[0].get_offsets()
    assert ((points[:, 0] > 20).sum(), len(points) < 15_000) == (30, True)


@pytest.mark.parametrize(
    ("value", "resolution", "text"),
    [
        (13.456, 0, "13.5"),
        (5403123.4, 300, "5,403,123"),
        (13.456, 0.2, "13.456"),
        (-1e-9, 5, "0.00"),
        (2e-9, 0, "2e-09"),
    ],
)
def test_numbers_show_what_differs(value, resolution, text):
    assert number(value, resolution) == text


def test_pictures_shrink_to_keep_the_page_small(daskclust, monkeypatch):
    monkeypatch.setattr(page, "LARGEST_PICTURE_BYTES", 20_000)
    daskclust("kmeans", save_csv("x.csv", BLOBS), "-k", 3, "-o", "out")
    assert Path("out/report.html").stat().st_size < 35_000
