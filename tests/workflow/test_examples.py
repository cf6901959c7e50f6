"""Each example in workflows/ runs as it is, on generated data."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from field_files import CELL_TYPES, SERIES, STATES, cells, library, peptide
from samples import BLOBS, REPOSITORY, TRUTH, ari, read_zarr, save_fcs

RNG = np.random.default_rng(0)


@pytest.fixture
def run(daskclust):
    shutil.copytree(REPOSITORY / "workflows", "workflows")
    for folder in ("cytometry", "dynamics"):
        Path("data", folder).mkdir(parents=True)
    return lambda name: daskclust("run", f"workflows/{name}.yaml")


def test_cytometry(run):
    events = np.c_[RNG.uniform(0, 1e5, (600, 2)), 150 * np.sinh(BLOBS / 2.5)]
    for donor, rows in enumerate(np.split(events, 2)):
        markers = ["", "Viability", "CD3", "CD19"]
        save_fcs(f"data/cytometry/{donor}.fcs", rows, ["FSC-A", "V1-A", "B1-A", "R1-A"], markers)
    run("cytometry")
    assert ari(TRUTH, read_zarr("results/cytometry/labels.zarr")) == 1
    assert Path("results/cytometry/fcs/1.fcs").exists()


def test_dynamics(run):
    state = np.arange(600) % 2
    angles = np.angle(np.exp(1j * RNG.normal(np.where(state, np.pi, 1), 0.2, (2, 600))))
    header = "#! FIELDS time phi psi opes.bias" + "".join(
        f"\n#! SET min_{name} -pi\n#! SET max_{name} pi" for name in ("phi", "psi")
    )
    table = np.c_[np.arange(600), angles.T, 2.494339 * np.log(3) * state]
    np.savetxt("data/dynamics/COLVAR.0", table, header=header, comments="")
    run("dynamics")
    assert ari(state, read_zarr("results/dynamics/labels.zarr")) == 1
    shares = pd.read_csv("results/dynamics/clusters.csv")["weighted_share"]
    assert sorted(shares) == pytest.approx([0.25, 0.75])


def test_spectra(run):
    wavelengths = np.arange(400, 700, 2)
    peaks = np.exp(-(((wavelengths - 450 - 90 * TRUTH[:, None]) / 20) ** 2))
    spectra = pd.DataFrame(peaks + RNG.normal(0, 0.05, peaks.shape), columns=wavelengths)
    spectra.to_csv("data/spectra.csv", index=False)
    assert "agree with an ARI of 1.00" in run("spectra")
    assert ari(TRUTH, read_zarr("results/spectra/gmm/labels.zarr")) == 1


def test_single_cells(run):
    cells().write_h5ad("data/cells.h5ad")
    run("single-cells")
    assert ari(CELL_TYPES, read_zarr("results/single-cells/labels.zarr")) == 1


def test_image(run):
    np.save("data/cube.npy", (BLOBS @ RNG.normal(size=(2, 40)) + 50).reshape(20, 30, 40))
    run("image")
    assert ari(TRUTH, read_zarr("results/image/labels.zarr").reshape(20 * 30)) == 1


def test_trajectory(run):
    frames = peptide()
    frames.save("data/dynamics/run1.xtc"), frames[0].save("data/dynamics/protein.pdb")
    run("trajectory")
    assert ari(STATES, read_zarr("results/trajectory/labels.zarr")) == 1


def test_molecules(run):
    library().to_csv("data/molecules.csv")
    run("molecules")
    assert ari(SERIES, read_zarr("results/molecules/labels.zarr")) == 1
