"""An S3 server and a web server, both on loopback."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer
from samples import BLOBS, TRUTH, ari, read, read_zarr, save_csv, save_fcs, save_zarr

from daskclust import load_model
from daskclust.errors import shown

SECRET = "open-sesame"


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        store = fsspec.filesystem("s3")
        store.mkdir("lab")
        yield store
    server.stop()


def test_formats_are_read_from_urls(s3, tmp_path):
    np.save(tmp_path / "x.npy", BLOBS)
    pd.DataFrame(BLOBS, columns=["x", "y"]).to_parquet(tmp_path / "x.parquet")
    save_zarr(tmp_path / "x.zarr", BLOBS), save_csv(tmp_path / "x.csv.gz", BLOBS)
    save_fcs(tmp_path / "x.fcs", BLOBS, ["x", "y"])
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = BLOBS
    for path in tmp_path.iterdir():
        s3.put(str(path), f"lab/formats/{path.name}", recursive=True)
        np.testing.assert_allclose(read(f"s3://lab/formats/{path.name}"), BLOBS, rtol=1e-7)


def test_a_run_from_and_to_s3(s3, daskclust):
    for name, rows in (("a2", BLOBS[:250]), ("a10", BLOBS[250:])):
        s3.put(str(save_csv(f"{name}.csv", rows)), f"lab/in/{name}.csv")
    s3.pipe("lab/out/mine.txt", b"kept")
    command = ("legclust", "s3://lab/in/a*.csv", "-o", "s3://lab/out")
    daskclust(*command, "--layers")
    assert ari(TRUTH, read_zarr("s3://lab/out/labels.zarr")) == 1
    assert ari(TRUTH, load_model("s3://lab/out").predict(BLOBS)) == 1
    assert "Nothing to do" in daskclust(*command, "--layers")
    assert "--overwrite" in daskclust(*command, code=2)
    daskclust(*command, "--overwrite")
    assert (s3.exists("lab/out/layers.zarr"), s3.cat("lab/out/mine.txt")) == (False, b"kept")
    assert not any(SECRET.encode() in each for each in s3.cat(s3.find("lab/out")).values())
    assert sorted(path.name for path in Path().iterdir()) == ["a10.csv", "a2.csv"]


def test_credentials_in_a_url_reach_no_log_or_result(daskclust, tmp_path):
    save_csv("x.csv", BLOBS)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:{SECRET}@127.0.0.1:{server.server_port}/x.csv?token={SECRET}"
        printed = daskclust("kmeans", url, "-k", 3, "-o", "out")
        printed += daskclust("kmeans", url.replace("x.csv", "y.csv"), "-k", 3, "-o", "no", code=2)
        server.shutdown()
    assert ari(TRUTH, read_zarr("out/labels.zarr")) == 1
    assert "y.csv" in printed
    assert SECRET not in "".join(
        line for line in printed.splitlines() if '"GET' not in line and '"HEAD' not in line
    )
    assert not any(SECRET.encode() in p.read_bytes() for p in Path("out").rglob("*") if p.is_file())


def test_a_secret_with_a_slash_is_hidden():
    assert shown("see s3://key:wJal/K7MD@bucket/x.csv?sig=1 now") == "see s3://bucket/x.csv now"
