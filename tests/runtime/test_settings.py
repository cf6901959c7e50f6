from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import fsspec
import pytest
from samples import BLOBS, TRUTH, ari, read_zarr, save_csv

from daskclust import InputError, KMeans, configure
from daskclust.data import objects
from daskclust.runtime import settings
from daskclust.runtime.settings import Settings, current_settings


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    monkeypatch.setattr(settings, "_in_process", [])


def in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(current_settings).result()


def test_a_plain_call_holds_for_later_cells_and_other_threads():
    copy_context().run(configure, memory="100MiB")
    copy_context().run(configure, workers=3)
    assert dict(in_another_thread()) == dict(Settings(memory="100MiB", workers=3))
    with pytest.raises(InputError, match=r"budget is 100\.00 MiB"):
        KMeans(3).fit(BLOBS)
    configure(memory=None)
    assert KMeans(3).fit(BLOBS).labels_.max() == 2


def test_a_block_holds_for_its_thread_and_restores():
    configure(workers=3)
    with configure(workers=5, memory=10**9):
        assert (current_settings().workers, in_another_thread().workers) == (5, 3)
        configure(workers=7)
        with configure(memory=None):
            assert (current_settings().workers, current_settings().memory) == (7, None)
        assert current_settings().memory == 10**9
    assert (current_settings().workers, current_settings().memory) == (3, None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({"memory": size}, "such as 4GiB") for size in ("much", "", "GiB", -1, 0, True, [1])),
        ({"workers": 0}, "workers"),
        ({"workers": 2, "memroy": "4GiB"}, "Did you mean 'memory'"),
        ({"scratch": Path("memory://bucket/x")}, "a URL as text"),
        ({"scratch": __file__}, "is a file"),
    ],
)
def test_bad_values_are_refused_and_change_nothing(changes, message):
    with pytest.raises(InputError, match=message):
        configure(**changes)
    assert not any(dict(current_settings()).values())


@pytest.mark.parametrize(
    "option", [("--scratch", "memory://fast"), ("--config", "c.yaml")], ids=["option", "config"]
)
def test_scratch_may_be_any_url_and_is_left_empty(daskclust, option, on_disk, monkeypatch):
    memory, written = fsspec.filesystem("memory"), []
    write = objects.write_whole
    monkeypatch.setattr(objects, "write_whole", lambda *each: written.append(write(*each)))
    Path("c.yaml").write_text("scratch: memory://fast")
    daskclust("legclust", save_csv("x.csv", BLOBS), "-o", "out", *option)
    assert ari(TRUTH, read_zarr("out/labels.zarr")) == 1
    assert (len(written) > 10, memory.find("fast")) == (True, [])
    assert {path.name for path in Path().iterdir()} == {"c.yaml", "x.csv", "out"}
