"""A run has nothing to do only if its result is intact and its input unchanged."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from samples import BLOBS, REPOSITORY, TRUTH, ari, read_zarr, save_csv, save_fcs

from daskclust.inputs import versions
from daskclust.results import record

RUN = ("kmeans", "x.npy", "-k", 3, "-o", "out")


@pytest.fixture
def finished(daskclust):
    np.save("x.npy", BLOBS)
    daskclust(*RUN)
    assert "Nothing to do" in daskclust(*RUN)


def test_hidden_files_of_other_programs_are_no_damage(daskclust, finished):
    Path("out/labels.zarr/.DS_Store").write_text("icons")
    assert "Nothing to do" in daskclust(*RUN)


def test_a_summary_that_is_cut_short_is_made_again_but_another_is_spared(daskclust, finished):
    os.truncate("out/summary.json", 100)
    assert "Wrote out" in daskclust(*RUN)
    assert "Nothing to do" in daskclust(*RUN)
    Path("out/summary.json").write_text('{"mine": true}')
    assert "never replaced" in daskclust(*RUN, "--force", code=2)


def flip_a_bit(path):
    content = bytearray(Path(path).read_bytes())
    content[-5] ^= 1
    Path(path).write_bytes(content)


def test_force_runs_regardless(daskclust, finished):
    assert "3 clusters" in daskclust(*RUN, "--force")
    assert "2 clusters" in daskclust(*RUN, "-k", 2, "--force")


def test_a_large_input_is_changed_although_it_keeps_its_size_and_time(daskclust, monkeypatch):
    monkeypatch.setattr(versions, "LARGEST_HASHED_BYTES", 0)
    np.save("x.npy", BLOBS)
    daskclust(*RUN)
    assert "Nothing to do" in daskclust(*RUN)
    before, order = Path("x.npy").stat(), np.random.default_rng(0).permutation(600)
    np.save("x.npy", BLOBS[order])
    os.utime("x.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    daskclust(*RUN, "--overwrite")
    assert ari(TRUTH[order], read_zarr("out/labels.zarr")) == 1


@pytest.mark.parametrize("is_hashed", [True, False])
@pytest.mark.parametrize(
    "lost", ["labels.zarr/c/0", "model.zarr/cluster_centers_/c/0/0", "profile.npz", "summary.json"]
)
def test_a_result_that_has_lost_a_part_is_made_again(daskclust, lost, is_hashed, monkeypatch):
    monkeypatch.setattr(record, "LARGEST_HASHED_BYTES", 2**30 * is_hashed)
    np.save("x.npy", BLOBS)
    daskclust(*RUN)
    Path("out", lost).unlink()
    assert "3 clusters" in daskclust(*RUN)
    assert Path("out", lost).exists()


@pytest.mark.parametrize("altered", ["labels.zarr/c/0", "clusters.csv"])
def test_an_altered_result_is_made_again_only_on_request(daskclust, finished, altered):
    flip_a_bit(path := Path("out", altered))
    edited = path.read_bytes()
    assert "edited or damaged" in daskclust(*RUN, code=2)
    assert path.read_bytes() == edited
    assert "3 clusters" in daskclust(*RUN, "--overwrite")
    assert path.read_bytes() != edited


def test_a_copied_result_is_still_finished(daskclust, finished):
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    assert "Nothing to do" in daskclust(*RUN, "-o", "copy")


def test_an_emptied_folder_holds_no_result_and_its_new_files_are_the_users(daskclust, finished):
    for path in Path("out").glob("[!.]*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    Path("out/clusters.csv").write_text("mine")
    assert "never replaced" in daskclust(*RUN, "--force", code=2)
    Path("out/clusters.csv").unlink()
    assert "2 clusters" in daskclust(*RUN, "-k", 2)


def test_another_result_without_its_summary_still_needs_overwrite(daskclust, finished):
    Path("out/summary.json").unlink()
    assert "--overwrite" in daskclust(*RUN, "-k", 2, code=2)


def test_a_damaged_step_is_not_resumed(daskclust, monkeypatch):
    save_csv("x.csv", BLOBS)
    Path("flow.yaml").write_text(
        "input: x.csv\nsteps: [{method: kmeans, n_clusters: 3}, {method: gmm}]\noutput: out"
    )
    with monkeypatch.context() as patch:
        patch.setattr("daskclust.GaussianMixture._fit", lambda *_: Path("absent").read_text())
        daskclust("run", "flow.yaml", code=1)
    Path("out/.daskclust-staging/kmeans/labels.zarr/c/0").unlink()
    daskclust("run", "flow.yaml")
    assert ari(TRUTH, read_zarr("out/kmeans/labels.zarr")) == 1


def link_externally(file):
    file["X"] = h5py.ExternalLink("part.h5", "X")


def link_virtually(file):
    layout = h5py.VirtualLayout(BLOBS.shape, float)
    layout[:] = h5py.VirtualSource("part.h5", "X", BLOBS.shape)
    file.create_virtual_dataset("X", layout)


@pytest.mark.parametrize("link", [link_externally, link_virtually])
def test_a_linked_file_is_a_source(daskclust, link):
    with h5py.File("x.h5", "w") as file:
        link(file)
    for order in (np.arange(600), np.random.default_rng(0).permutation(600)):
        with h5py.File("part.h5", "w") as file:
            file["X"] = BLOBS[order]
        daskclust("kmeans", "x.h5", "-k", 3, "--overwrite", "-o", "out")
        assert ari(TRUTH[order], read_zarr("out/labels.zarr")) == 1


def test_the_manuals_snakemake_rule_runs_twice(tmp_path):
    manual = (REPOSITORY / "docs/clusters.md").read_text()
    rule = re.search(r"^rule .*?(?=^```)", manual, re.MULTILINE | re.DOTALL)[0]
    (tmp_path / "Snakefile").write_text(rule.replace("--overwrite", "--overwrite --no-report"))
    (tmp_path / "data").mkdir()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    for n_rows in (600, 400):
        save_fcs(tmp_path / "data/a.fcs", BLOBS[:n_rows], ["B1-A", "R1-A"], ["CD3", "CD4"])
        command = [sys.executable, "-m", "snakemake", "--cores=1", "results/a/summary.json"]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        assert ari(TRUTH[:n_rows], read_zarr(tmp_path / "results/a/labels.zarr")) == 1
