"""An S3 server and a web server, both on loopback."""

import os
import pickle
import socket
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from fsspec.implementations.memory import MemoryFileSystem
from remote import SECRET, s3_server
from samples import BLOBS, TRUTH, ari, read, read_zarr, save_csv, save_fcs, save_zarr
from stores import save_hdf5, save_virtual
from upath import UPath

from daskclust import InputError, KMeans, configure, load_model, open_data, save_model
from daskclust.errors import shown


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def s3():
    with s3_server() as store:
        yield store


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


def test_a_scratch_url_that_cannot_be_written_keeps_its_password_secret(s3):
    scratch = configure(scratch=f"s3://me:{SECRET}@lab/tmp", resume=True)
    with scratch, pytest.raises(InputError, match="cannot be written") as caught:
        KMeans(3, random_state=0).fit(BLOBS)
    assert SECRET not in str(caught.value)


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


def test_changes_to_a_bucket_are_seen_by_the_next_call(s3):
    other = fsspec.filesystem("s3", skip_instance_cache=True)  # as another program would
    other.put(str(save_csv("a.csv", BLOBS[:100])), "lab/growing/a.csv")
    assert len(read("s3://lab/growing/*.csv")) == 100
    for name, rows in (("a.csv", BLOBS[:400]), ("b.csv", BLOBS[400:])):
        other.put(str(save_csv(name, rows)), f"lab/growing/{name}")
    np.testing.assert_array_equal(read("s3://lab/growing/*.csv"), BLOBS)


def test_storage_options_reach_the_tasks_and_no_result(s3, monkeypatch):
    s3.put(str(save_zarr("x.zarr", BLOBS)), "lab/options/x.zarr", recursive=True)
    options = {"endpoint_url": os.environ["AWS_ENDPOINT_URL"], "key": "me", "secret": SECRET}
    with socket.socket() as closed:  # without the options, requests go to this port and fail
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        type(s3).clear_instance_cache()
        path = UPath("s3://lab/options/x.zarr", **options)
        sent = pickle.dumps(open_data(path).outline.source)
        type(s3).clear_instance_cache()
        np.testing.assert_array_equal(pickle.loads(sent).read_rows(0, 600), BLOBS)
        array = zarr.open_array(str(path), mode="r", storage_options=options)
        assert open_data(array).tables[0].files == [path]
        save_model(KMeans(3, random_state=0).fit(path), path.with_name("model"))
        assert ari(TRUTH, load_model(path.with_name("model")).predict(path)) == 1
    assert not any(SECRET.encode() in each for each in s3.cat(s3.find("lab/options")).values())


def test_an_output_may_look_like_a_pattern(s3):
    s3.pipe("lab/odd/o1/summary.json", b"kept")
    for k in (2, 3):
        save_model(KMeans(k).fit(BLOBS), "s3://lab/odd/o[1]", overwrite=True)
    assert load_model("s3://lab/odd/o[1]").n_clusters == 3
    assert s3.cat("lab/odd/o1/summary.json") == b"kept"
    assert not [name for name in s3.find("lab/odd") if "probe" in name or "upload" in name]


def test_an_upload_that_loses_bytes_spares_the_old_result(monkeypatch, tmp_path):
    put_file, url = MemoryFileSystem.put_file, f"memory://{tmp_path.name}/out"

    def lossy(store, local, remote):
        put_file(store, local, remote)
        if "labels.zarr/c" in remote:
            store.pipe_file(remote, b"")

    with configure(scratch=tmp_path):
        for k in (2, 3):
            save_model(KMeans(k, random_state=0).fit(BLOBS), url, overwrite=True)
        monkeypatch.setattr(MemoryFileSystem, "put_file", lossy)
        with pytest.raises(OSError, match="did not arrive whole"):
            save_model(KMeans(4).fit(BLOBS), url, overwrite=True)
    assert ari(TRUTH, load_model(url).labels_) == 1


def test_hdf5_links_are_not_followed_from_a_url(s3):
    save_hdf5("part.h5", BLOBS), save_virtual("v.h5", {"part.h5": 600})
    s3.put(["part.h5", "v.h5"], "lab/links/")
    with pytest.raises(InputError, match="cannot follow a link from a URL"):
        read("s3://lab/links/v.h5")


class Unlisted(SimpleHTTPRequestHandler):
    def list_directory(self, _):
        self.send_error(403)

    def log_message(self, *_):
        pass


@contextmanager
def served(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("handler", [Unlisted, SimpleHTTPRequestHandler])
def test_zarr_is_read_from_a_web_server(handler, daskclust):
    save_zarr("x.zarr", BLOBS, chunks=(300, 2))
    zarr.open_group("group", zarr_format=2).create_array("a/b", data=BLOBS)
    with served(handler) as site:
        np.testing.assert_array_equal(read(f"{site}/group", array="a/b"), BLOBS)
        command = ("kmeans", f"{site}/x.zarr", "-k", 3, "-o", "out")
        daskclust(*command)
        assert ari(TRUTH, read_zarr("out/labels.zarr")) == 1
        assert "Nothing to do" in daskclust(*command)
        zarr.open_array("x.zarr")[300:] = 1
        assert "other input" in daskclust(*command, code=2)
        Path("x.zarr/c/1/0").unlink()
        with pytest.raises(InputError, match="lacks chunk c/1/0"):
            read(f"{site}/x.zarr")


def test_a_failed_request_names_its_cause():
    Path("closed").mkdir()
    with served(Unlisted) as site:
        for name, cause in (("closed/", "permission is denied"), ("x.csv", "does not exist")):
            with pytest.raises(InputError, match=cause):
                read(f"{site}/{name}")
    with pytest.raises(InputError, match="request to its server failed"):
        read(f"{site}/x.csv")


def test_credentials_in_a_url_reach_no_log_or_result(daskclust):
    save_csv("x.csv", BLOBS)
    with served(SimpleHTTPRequestHandler) as site:
        url = site.replace("//", f"//me:{SECRET}@") + f"/x.csv?token={SECRET}"
        printed = daskclust("kmeans", url, "-k", 3, "-o", "out")
        printed += daskclust("kmeans", url.replace("x.csv", "y.csv"), "-k", 3, "-o", "no", code=2)
    assert ari(TRUTH, read_zarr("out/labels.zarr")) == 1
    assert "y.csv" in printed
    assert SECRET not in "".join(
        line for line in printed.splitlines() if '"GET' not in line and '"HEAD' not in line
    )
    assert not any(SECRET.encode() in p.read_bytes() for p in Path("out").rglob("*") if p.is_file())


def test_a_secret_with_a_slash_is_hidden():
    assert shown("see s3://key:wJal/K7MD@bucket/x.csv?sig=1 now") == "see s3://bucket/x.csv now"
