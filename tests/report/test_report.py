import json
import os
import shlex
import shutil
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from runs import wait_until
from samples import BLOBS, TRUTH, read_zarr, save_csv
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from sklearn.metrics import silhouette_score

from daskclust import KMeans, figures, load_model
from daskclust.report import page, pictures
from daskclust.report.colors import cluster_colors
from daskclust.report.style import number
from daskclust.workflow import reporting

pytestmark = pytest.mark.draws

NAMES = ["<script>alert(1)</script>", "$x^{$"]
COMMON = {"centres", "medians", "distributions", "scatter", "silhouette"}


@pytest.fixture
def hostile(daskclust):
    table = pd.DataFrame(BLOBS, columns=NAMES).assign(kind=np.take(["$\\bad{$", "<b>", "c"], TRUTH))
    table[:300].to_csv("<img src=x>.csv", index=False)
    table[300:].to_csv("$b^$.csv", index=False)
    named = f"{{method: name, model: legclust, names: {{0: '{NAMES[0]}', 1: '{NAMES[1]}'}}}}"
    steps = f"[{{method: gmm, n_components: 2..4}}, {{method: legclust}}, {named}]"
    Path("sheet.txt").write_text("file,<i>who\n<img src=x>.csv,<i>$^$\n$b^$.csv,=A1\n")
    source = "{path: '*.csv', truth: kind, samples: sheet.txt}"
    Path("flow.yaml").write_text(f"input: {source}\nsteps: {steps}")
    assert "Warning" not in daskclust("run", "flow.yaml", "-o", "it's out")
    return Path("it's out/report.html").resolve()


def test_users_text_stays_text(hostile):
    text = hostile.read_text()
    assert "&lt;script&gt;" in text
    assert not any(tag in text for tag in ("<script>alert", "<img src=x", "<i>"))
    assert "daskclust cut &#39;it&#39;&#34;&#39;&#34;&#39;s out/legclust&#39;" in text
    both = {*COMMON, "truth", "files", "abundance-0"}
    expected = {
        f"gmm-{n}" for n in (*both, "contours", "surface", "candidates", "certainty", "likelihood")
    }
    expected |= {f"{step}-{n}" for step in ("legclust", "name") for n in both}
    assert set(figures(hostile.parent)) == {*expected, "legclust-dendrogram"}


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = "headless disable-gpu no-first-run disable-sync window-size=1200,900 "
    quiet += "disable-background-networking disable-component-update"
    for flag in (
        *quiet.split(),
        f"user-data-dir={tmp_path / 'browser'}",
        *(["no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.get("about:blank")
        browser.get_log("performance")
        yield browser


@pytest.mark.browser
def test_a_browser_finds_no_error_and_asks_for_nothing(hostile, browser):
    browser.get(hostile.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    }
    assert [url.partition(":")[0] for url in urls if not url.startswith("data:")] == ["file"]
    assert browser.get_log("browser") == []
    assert all(name in browser.find_element("tag name", "body").text for name in NAMES)
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 200)")
    typed = browser.find_elements("css selector", "#step-3 .list input")
    assert [each.get_property("value") for each in typed] == [*NAMES, "cluster 2"]


@pytest.mark.browser
@pytest.mark.parametrize("method", [("legclust",), ("gmm", "-k", 5, "--clusters", 3)])
def test_each_control_of_the_page(daskclust, browser, method):
    rows = np.c_[BLOBS, 1e6 + np.arange(600) % 7 / 10]
    daskclust(*method, save_csv("x.csv", rows, [*NAMES, "z"]), "-o", "out")
    browser.get(Path("out/report.html").resolve().as_uri())
    root = browser.find_element("class name", "explorer")
    find = partial(root.find_elements, "css selector")

    def dots():
        return pd.DataFrame(
            browser.execute_script("return arguments[0].explorer.source.data", root)
        )

    Select(find(".x")[0]).select_by_visible_text("z")
    Select(find(".y")[0]).select_by_visible_text(NAMES[0])
    np.testing.assert_allclose(np.sort(dots()[["x", "y"]], 0), np.sort(rows[:, [2, 0]], 0), 0, 0.01)
    labels = read_zarr("out/labels.zarr")
    find(".list button")[1].click()
    assert dots().query("alpha > 0.5")["y"].mean() == pytest.approx(
        rows[labels == 1, 0].mean(), abs=0.01
    )
    find(".list button")[1].click()
    assert dots()["alpha"].nunique() == 1

    find(".list input")[0].send_keys('=1, "é" <b>')
    find(".cut")[0].send_keys(Keys.LEFT)
    daskclust(*shlex.split(find(".commands")[0].text.splitlines()[0])[1:], "--no-report")
    assert sorted(dots()["color"].value_counts()) == sorted(
        np.bincount(read_zarr("out-2/labels.zarr"))
    )
    find(".list input")[1].send_keys("coarse")
    find(".save")[0].click()
    wait_until(Path("NAMES.csv").exists, 20)
    daskclust("name", "out-2", Path("NAMES.csv").rename("two.csv"), "--no-report", "-o", "two")
    find(".cut")[0].send_keys(Keys.RIGHT)
    find(".save")[0].click()
    wait_until(Path("NAMES.csv").exists, 20)
    assert "0,\"'=1" in Path("NAMES.csv").read_text()
    daskclust(*shlex.split(find(".commands")[0].text)[1:], "--no-report")
    assert load_model("out-named").cluster_names_ == ['=1, "é" <b>', "cluster 1", "cluster 2"]
    assert browser.get_log("browser") == []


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
        patch.setattr(pictures, "_picture", lambda _: 1 / 0)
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
    daskclust("kmeans", save_csv("x.csv", BLOBS), "-k", 3, "-o", "out")
    size = Path("out/report.html").stat().st_size - 80_000
    monkeypatch.setattr(page, "LARGEST_PAGE_BYTES", size)
    daskclust("report", "out")
    assert Path("out/report.html").stat().st_size <= size


def test_each_cluster_has_a_colour_of_its_own_however_many_there_are():
    assert len(set(many := cluster_colors(300))) == 301
    assert cluster_colors(20)[:-1].tolist() == many[:20].tolist()


def test_the_overview_separates_clusters_that_wider_noise_would_hide(daskclust):
    noise = np.random.default_rng(0).normal(0, 30, (600, 8))
    np.save("x.npy", np.c_[BLOBS, noise])
    np.save("start.npy", np.c_[BLOBS, 0 * noise])
    daskclust("kmeans", "start.npy", "-k", 3, "--no-report", "-o", "model")
    daskclust("predict", "model", "x.npy", "--no-report", "-o", "out")
    dots = figures("out")["scatter"].axes[0].collections[0]
    colors = np.unique(dots.get_facecolors(), axis=0, return_inverse=True)[1]
    assert silhouette_score(dots.get_offsets(), colors) > 0.7


def test_umap_is_an_extra_whose_coordinates_are_saved_without_a_new_fit(daskclust, monkeypatch):
    command = ("kmeans", save_csv("x.csv", BLOBS), "-k", 3, "--no-report", "-o", "out")
    monkeypatch.setattr(reporting, "find_spec", lambda _: None)
    assert "daskclust[umap]" in daskclust(*command, "--embedding", "umap", code=2)
    daskclust(*command)
    # The real one takes a minute to compile. benchmarks/study.py runs it.
    mirror = SimpleNamespace(UMAP=lambda *_, **__: SimpleNamespace(fit_transform=np.negative))
    monkeypatch.setitem(sys.modules, "umap", mirror)
    monkeypatch.setattr(reporting, "find_spec", sys.modules.get)
    monkeypatch.setattr(KMeans, "_fit", None)
    daskclust(*command, "--embedding", "umap")
    saved = pd.read_csv("out/embedding.csv")
    np.testing.assert_allclose(saved[["umap_1", "umap_2"]], -BLOBS[saved["row"]])
    drawn = figures("out")["scatter"].axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(-BLOBS, axis=0))
