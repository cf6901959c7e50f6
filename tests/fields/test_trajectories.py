"""Trajectories, and tICA."""

from itertools import combinations

import mdtraj
import numpy as np
import pytest
import scipy.linalg
from field_files import STATES, peptide
from samples import ari, read, read_zarr

from daskclust import InputError, open_data
from daskclust.inputs.formats import trajectories


@pytest.fixture
def frames(daskclust, monkeypatch):
    monkeypatch.setattr(trajectories, "CHUNK_BYTES", 10_000)
    (frames := peptide())[0].save("top.pdb")
    return frames


@pytest.mark.parametrize("ending", ["xtc", "trr", "dcd", "nc"])
def test_features_are_mdtrajs(frames, ending):
    frames.save(path := f"run.{ending}")
    frames = mdtraj.load(path, top="top.pdb")
    angles = np.c_[mdtraj.compute_phi(frames)[1], mdtraj.compute_psi(frames)[1]]
    found = read(path, topology="top.pdb")
    np.testing.assert_allclose(found, np.c_[np.cos(angles), np.sin(angles)], atol=1e-5)
    atoms = frames.topology.select("name CA")
    distances = mdtraj.compute_distances(frames, list(combinations(atoms, 2)))
    np.testing.assert_allclose(
        read(path, topology="top.pdb", features="distances"), distances, atol=1e-5
    )
    fitted = frames.superpose(mdtraj.load("top.pdb"), atom_indices=atoms).xyz[:, atoms]
    found = read(path, topology="top.pdb", features="positions")
    np.testing.assert_allclose(found, fitted.reshape(600, -1), atol=1e-4)


def test_states_get_structures_and_a_model_keeps_its_reference(frames, daskclust):
    frames[:400].save("a.xtc"), frames[400:].save("b.xtc"), frames[150].save("other.pdb")
    options = ("--topology", "top.pdb", "--features", "positions", "--select", "backbone")
    daskclust("kmeans", "a.xtc", "b.xtc", *options, "-k", 2, "-o", "out")
    labels = read_zarr("out/labels.zarr")
    assert ari(STATES, labels) == 1
    for label in range(2):
        assert (
            mdtraj.rmsd(frames[labels == label], mdtraj.load(f"out/states/{label}.pdb")).max()
            < 0.02
        )
    for given in ((), ("--topology", "other.pdb")):
        printed = daskclust(
            "predict", "out", "b.xtc", *given, "--noise", "--overwrite", "-o", "new"
        )
        assert "0 of 200 rows lie outside" in printed
        np.testing.assert_array_equal(read_zarr("new/labels.zarr"), labels[400:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--topology"),
        ({"topology": "top.pdb", "select": "resname GLY"}, "gives no dihedrals"),
        ({"topology": "top.pdb", "select": "name CA and"}, "cannot be read with"),
        ({"topology": "short.pdb"}, "cannot be read with"),
    ],
)
def test_what_does_not_fit_is_explained(frames, options, message):
    frames.save("run.xtc"), frames[0].atom_slice(range(6)).save("short.pdb")
    with pytest.raises(InputError, match=message):
        read("run.xtc", **options)


@pytest.mark.parametrize("where", [[], ["3 != 1"]])
def test_tica_pairs_no_frames_across_files_or_gaps(tmp_path, where):
    rng, lag = np.random.default_rng(0), 4
    runs = [
        rng.normal(size=(n, 3)).cumsum(axis=0) * [0.1, 0, 0] + rng.normal(size=(n, 3))
        for n in (500, 3, 300)
    ]
    is_left_out = [np.arange(len(run)) // 10 == 20 for run in runs]
    for number, run in enumerate(runs):
        np.save(tmp_path / f"{number}.npy", np.c_[run, is_left_out[number]])
    series = [part for run in runs for part in ((run[:200], run[210:]) if where else (run,))]
    x, y = (np.vstack([each[side] for each in series]) for side in (slice(-lag), slice(lag, None)))
    x, y = x - (mean := (x + y).mean(axis=0) / 2), y - mean
    values, axes = scipy.linalg.eigh((x.T @ y + y.T @ x) / len(x), (x.T @ x + y.T @ y) / len(x))
    slowest = np.argsort(-abs(values))[:2]
    expected = (np.vstack(series) - mean) @ (np.sqrt(2) * axes * values)[:, slowest]
    found = read(
        str(tmp_path / "*.npy"), columns="0..2", where=where, tica=2, lag=lag, standardize=True
    )
    np.testing.assert_allclose(abs(found), abs(expected), atol=1e-6)
    with pytest.raises(InputError, match="Lower the lag"):
        open_data(runs[1], tica=1, lag=3).to_dask()
