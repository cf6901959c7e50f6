"""Input for the manual's worked guides, and what must come of it."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from field_files import CELL_TYPES, SERIES, SMILES, STATES, cells, library, peptide
from samples import TRUTH, ari, read, read_zarr, save_fcs

from daskclust import open_result

MARKERS = ["CD3", "CD19", "CD56", "CD4", "CD8", "Viability"]
BRIGHT = {"CD4 T cells": [0, 3], "CD8 T cells": [0, 4], "B cells": [1], "NK cells": [2], "": [0, 5]}
COUNTS = {"control": [200, 60, 130, 70, 40], "treated": [140, 120, 130, 70, 40]}
KINDS = [np.repeat(list(BRIGHT), COUNTS[each]) for each in ("control", "treated") * 2]


def write_blood():
    rng, channels = np.random.default_rng(0), [f"FL{number}-A" for number in range(6)]
    for folder in ("blood", "later"):
        Path(folder).mkdir()
        for name, kinds in zip(("a1", "a2", "b1", "b2"), KINDS, strict=True):
            is_bright = np.array([np.isin(range(6), BRIGHT[kind]) for kind in kinds])
            events = rng.normal(is_bright * rng.lognormal(9.5, 0.3, is_bright.shape), 100)
            markers = [each + "a" * (each == "CD8" and name == "b2") for each in MARKERS]
            save_fcs(f"{folder}/{name}.fcs", events, channels, markers)


def check_blood():
    subsets = open_result("results")["subsets"]
    np.testing.assert_array_equal(subsets.names, np.concatenate(KINDS))
    shares = subsets.tables["abundance"].pivot_table("share", "name", "condition")
    assert shares.loc["CD8 T cells"].tolist() == pytest.approx([60 / 260, 120 / 260])
    assert set(open_result("batch2").tables["clusters"]["name"]) == {
        "T cells",
        "B cells",
        "NK cells",
    }


def write_runs():
    """The last of three basins lies 9 kJ/mol above the other two together."""
    rng, sampled = np.random.default_rng(0), np.array([0.45, 0.33, 0.22])
    bias = 2.494339 * np.log([0.6, 0.4, np.exp(-9 / 2.494339)] / sampled)
    header = "#! FIELDS time phi psi opes.bias"
    header += "".join(f"\n#! SET min_{name} -pi\n#! SET max_{name} pi" for name in ("phi", "psi"))
    for name in ("opes", "replica"):
        states = rng.choice(3, 1500, p=sampled)
        angles = rng.vonmises(np.array([[-1.4, 1], [-2.7, 3], [1, -0.7]])[states], 30)
        table = np.c_[np.arange(1500), angles, bias[states]]
        np.savetxt(f"{name}.COLVAR", table, header=header, comments="")


def check_runs():
    for folder in ("named", "replica"):
        _, axial = open_result(folder).tables["clusters"].itertuples()
        assert axial.name == "axial"
        assert abs(axial.free_energy - 9) < 3 * axial.free_energy_error < 1


def write_cells():
    data = cells()
    data.obsm["X_harmony"] = read(data, normalize="sum", log1p=True, pca=5)
    data.write_h5ad("cells.h5ad")


def write_cube():
    spectra = np.exp(-(((np.arange(40) - 12 * TRUTH[:, None]) / 6) ** 2))
    np.save("cube.npy", np.random.default_rng(0).normal(spectra, 0.03).reshape(20, 30, 40))


def write_trajectories():
    frames = peptide()
    frames[0].save("protein.pdb"), frames.save("longer.xtc")
    frames[:300].save("run1.xtc"), frames[300:].save("run2.xtc")


def write_molecules():
    library().to_csv("library.csv", index=False)
    Path("candidates.smi").write_text("\n".join(SMILES))
    np.save("fingerprints.npy", np.packbits(read("candidates.smi") > 0, axis=1))


def check_labels(truth, *folders):
    for folder in folders:
        assert ari(truth, read_zarr(f"{folder}/labels.zarr").ravel()) == 1


GUIDES = {
    "single-cells.md": (write_cells, partial(check_labels, CELL_TYPES, "types", "corrected")),
    "images.md": (write_cube, partial(check_labels, TRUTH, "regions", "materials")),
    "trajectories.md": (write_trajectories, partial(check_labels, STATES, "states", "longer")),
    "molecules.md": (
        write_molecules,
        partial(check_labels, SERIES, "series", "candidates", "packed"),
    ),
    "cytometry-study.md": (write_blood, check_blood),
    "simulation-study.md": (write_runs, check_runs),
}
