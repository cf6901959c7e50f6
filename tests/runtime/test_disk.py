"""A full disk is named. /dev/full stands in for it."""

import errno
import pickle
from pathlib import Path

import fsspec
import numpy as np
import pytest
import zarr
from samples import BLOBS, save_csv

from daskclust import KMeans, LEGClust, configure, save_model


@pytest.fixture
def fill(monkeypatch):
    def make_full(part_of_path, modes):
        def opened(path, mode="r", *arguments, original=Path.open, **options):
            is_full = part_of_path in str(path) and mode in modes
            return original(Path("/dev/full") if is_full else path, mode, *arguments, **options)

        monkeypatch.setattr(Path, "open", opened)

    return make_full


def test_full_scratch_is_named_also_from_a_worker(tmp_path, fill, on_disk):
    fill("daskclust-scratch-", ["r+b"])
    with configure(scratch=tmp_path), pytest.raises(OSError, match="--scratch") as caught:
        LEGClust().fit(BLOBS)
    sent = pickle.loads(pickle.dumps(caught.value))
    assert str(sent).startswith(f"No space left on device in {tmp_path}")
    assert sent.errno == errno.ENOSPC


def test_the_copy_of_a_remote_file_names_the_scratch_folder(tmp_path, fill, on_disk):
    with fsspec.open(url := f"memory://{tmp_path.name}/x.npy", "wb") as file:
        np.save(file, BLOBS)
    fill("daskclust-scratch-", ["r+b"])
    with configure(scratch=tmp_path), pytest.raises(OSError, match=f"in {tmp_path}.*--scratch"):
        KMeans(3).fit(url)


def test_a_checkpoint_names_the_scratch_folder(daskclust, fill):
    command = ("kmeans", save_csv("x.csv", BLOBS), "-k", 3, "-o", "out", "--scratch", "small")
    fill("/checkpoints/", ["wb"])
    printed = daskclust(*command, code=1)
    assert f"in {Path('small').resolve()}" in printed
    assert "--scratch" in printed


def test_a_used_up_quota_names_the_output_folder(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(zarr, "create_group", refuse)
    with pytest.raises(OSError, match=f"exceeded in {tmp_path}/model.*another output folder"):
        save_model(KMeans(3).fit(BLOBS), tmp_path / "model")
