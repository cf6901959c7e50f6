"""Each field's data as it comes, beside that field's own tools.

Usage: python benchmarks/fields.py FOLDER DATA [PART...]

DATA is a folder with real/. The parts are the functions at the end. They need 25 GB in FOLDER.
"""

import sys
import warnings
from importlib.metadata import distribution
from itertools import combinations
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io
from anndata.io import write_elem
from common import best_time, large_folder, run_command, run_parts, side_by_side
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from daskclust import load_model, open_data, open_result

REAL, WORKFLOWS = Path(sys.argv[2], "real"), Path(__file__).parents[1] / "workflows"
GENES, STRATUM, TYPES = 20_000, 20, 16


def run_workflow(name, data, out, *options):
    return run_command(
        "run", WORKFLOWS / f"{name}.yaml", "--set", f"input={data}", "-o", out, *options
    )


def scanpy_labels(path):
    """The recipe of its tutorial."""
    import scanpy as sc  # noqa: PLC0415

    cells = sc.read_h5ad(path)
    sc.pp.normalize_total(cells), sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells), sc.pp.neighbors(cells)
    sc.tl.leiden(cells, flavor="igraph", n_iterations=2)
    return cells.obs["leiden"]


def counts(targets):
    import scanpy as sc  # noqa: PLC0415

    cells = sc.read_h5ad(path := REAL / "worm_counts.h5ad")
    with large_folder() as out:
        run_workflow("single-cells", path, out, "--no-report")
        labels, steps = open_result(out).labels.compute(), load_model(out).preprocessing_
    ours, theirs = (
        adjusted_mutual_info_score(cells.obs["cell_type"], each)
        for each in (labels, scanpy_labels(path))
    )
    targets.at_least("AMI on the worm's cells, beside scanpy's", ours, round(theirs, 3))
    cells.X = cells.X.astype(float)
    sc.pp.normalize_total(cells), sc.pp.log1p(cells)
    expected = sc.pp.pca(cells[:, steps.kept].X, dtype="float64")
    found = open_data(path, normalize="sum", log1p=True, top_variance=2000, pca=50).to_dask()
    targets.at_most(
        "largest difference from its PCA, in millionths",
        1e6 * abs(abs(found.compute()) - abs(expected)).max(),
        100,
    )
    for name in ("tenx_filtered.h5", "tenx_matrix.mtx.gz"):
        targets.at_most(
            f"{name}: cells off 1,107", abs(len(open_data(REAL / name).to_dask()) - 1107), 0
        )


def write_counts(path, n_cells):
    """A cell counts one gene in each stratum. In a tenth of them, its type has a favourite."""
    rng, n_strata = np.random.default_rng(0), GENES // STRATUM
    truth = rng.choice(TYPES, n_cells, p=rng.dirichlet(np.full(TYPES, 2)))
    preferred, is_marked = (
        rng.integers(STRATUM, size=(TYPES, n_strata)),
        rng.random((TYPES, n_strata)) < 0.1,
    )
    with h5py.File(path, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for name, size in (("obs", n_cells), ("var", GENES)):
            write_elem(
                file, name, pd.DataFrame(index=[f"{name}{number}" for number in range(size)])
            )
        matrix = file.create_group("X")
        matrix.attrs.update(
            {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (n_cells, GENES)}
        )
        matrix["indptr"] = np.arange(n_cells + 1) * n_strata
        values, genes = (
            matrix.create_dataset(name, n_cells * n_strata, kind)
            for name, kind in (("data", "f4"), ("indices", "i4"))
        )
        for start in range(0, n_cells, 10_000):
            own, stored = (
                truth[start : start + 10_000],
                slice(start * n_strata, (start + 10_000) * n_strata),
            )
            chance, depth = rng.random((2, len(own), n_strata), np.float32)
            is_on = is_marked[own] & (depth < 0.5)
            places = np.where(is_on, preferred[own], (STRATUM * chance**2).astype(int))
            genes[stored] = (places + STRATUM * np.arange(n_strata)).ravel()
            values[stored] = np.ceil(-np.log1p(-depth) * (1 + 6 * is_on) + 1e-6).ravel()
    return truth


def many_cells(targets):
    with large_folder() as name:
        truth = write_counts(path := Path(name, "x.h5ad"), 200_000)
        ours, _ = run_workflow("single-cells", path, out := Path(name, "out"), "--memory", "2GiB")
        print(
            f"ARI {adjusted_rand_score(truth, open_result(out).labels):.3f}",
            open_result(out).summary["seconds"],
        )
        targets.beside(
            "200,000 cells", ours, best_time(lambda: scanpy_labels(path), 1), 5, "scanpy"
        )


def most_cells(targets):
    with large_folder() as name:
        truth = write_counts(path := Path(name, "x.h5ad"), 1_000_000)
        seconds, peak = run_workflow(
            "single-cells", path, out := Path(name, "out"), "--memory", "2GiB"
        )
        score = adjusted_rand_score(truth, open_result(out).labels)
        targets.at_most(
            f"1,000,000 cells in {seconds:.0f} s, ARI {score:.3f}: peak MiB", peak, 2048
        )


def image(targets):
    truth = scipy.io.loadmat(REAL / "SalinasA_gt.mat")["salinasA_gt"]
    with large_folder() as out:
        run_command("legclust", REAL / "SalinasA_corrected.mat", "-o", out)
        labels = open_result(out).labels.compute()
    targets.at_least(
        f"ARI of {labels.shape} labels",
        adjusted_rand_score(truth[truth > 0], labels[truth > 0]),
        0.8,
    )


def large_cube(targets):
    rng, side = np.random.default_rng(0), 3536
    spectra, noise = (
        rng.random((6, 200), np.float32),
        rng.standard_normal((2 * side, 200), np.float32),
    )
    truth = (np.arange(side)[:, None] // 600 + np.arange(side) // 900) % 6
    with large_folder() as name:
        with (path := Path(name, "cube.npy")).open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (side, side, 200)}
            np.lib.format.write_array_header_1_0(file, header)
            for y in range(side):
                file.write(spectra[truth[y]] + 0.1 * (noise[y : y + side] + noise[:side][::-1]))
        seconds, peak = run_command(
            "kmeans", path, "-k", 6, "--memory", "1GiB", "-o", out := Path(name, "out")
        )
        score = adjusted_rand_score(
            truth[::7].ravel(), open_result(out).labels[::7].compute().ravel()
        )
    targets.at_most(f"10 GB in {seconds:.0f} s, ARI {score:.3f}: peak MiB", peak, 1024)


def trajectory(targets):
    """Adenylate kinase, from the package MDAnalysisTests."""
    import mdtraj  # noqa: PLC0415
    from deeptime.decomposition import TICA  # noqa: PLC0415

    folder = Path(str(distribution("MDAnalysisTests").locate_file("MDAnalysisTests/data")))
    frames = mdtraj.load(folder / "adk_dims.dcd", top=folder / "adk.psf")
    with large_folder() as name:
        frames[0].save(top := Path(name, "adk.pdb"))
        mdtraj.join([frames] * 30).save(path := Path(name, "adk.xtc"))
        atoms = frames.topology.select("name CA and resid 0 to 59")
        reference, pairs = mdtraj.load(top), np.array(list(combinations(atoms, 2)))
        measures = {
            "dihedrals": lambda run: np.c_[mdtraj.compute_phi(run)[1], mdtraj.compute_psi(run)[1]],
            "distances": lambda run: mdtraj.compute_distances(run, pairs),
            "positions": lambda run: (
                run.superpose(reference, 0, atoms).xyz[:, atoms].reshape(len(run), -1)
            ),
        }
        for kind, measure in measures.items():
            select = None if kind == "dihedrals" else "name CA and resid 0 to 59"
            options = {
                "topology": top,
                "features": kind,
                "select": select,
                "periodic": [],
                "all_frames": True,
            }
            sides = (
                lambda options=options: open_data(path, **options).to_dask().compute(),
                lambda measure=measure: measure(mdtraj.load(path, top=top)),
            )
            targets.at_most(
                f"{kind}: largest difference, in millionths",
                1e6 * abs(sides[0]() - sides[1]()).max(),
                10,
            )
            ours, theirs = side_by_side(*sides)
            targets.at_most(f"{kind}: {ours:.2f} s over mdtraj's", ours / theirs, 1.2)
    options = {"topology": folder / "adk.psf", "select": "resid 0 to 6"}
    runs = [folder / "adk_dims.dcd", folder / "adk_dims2.dcd"]
    rows = [open_data(run, **options).to_dask().compute() for run in runs]
    expected = TICA(lagtime=3, dim=4, epsilon=1e-14).fit_fetch(rows).transform(np.vstack(rows))
    found = open_data(runs, **options, tica=4, lag=3).to_dask().compute()
    targets.at_most(
        "largest difference from deeptime, in millionths",
        1e6 * abs(abs(found) - abs(expected)).max(),
        1,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(counts, many_cells, most_cells, image, large_cube, trajectory)
