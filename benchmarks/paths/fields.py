"""Sparse counts, trajectories, molecules and the other distances, each beside its own library."""

from functools import partial
from itertools import product
from pathlib import Path

import mdtraj
import numpy as np
import scipy.sparse
from common import large_folder, side_by_side
from datasets import blobs
from deeptime.decomposition import TICA
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn import cluster, decomposition, neighbors, preprocessing

from daskclust import KMeans, LEGClust, open_data
from paths.readers import load


def sparse(targets):
    counts = (9 * scipy.sparse.random_array((30_000, 2000), density=0.05, rng=0)).ceil().tocsr()

    def components():
        return decomposition.PCA(20).fit_transform(preprocessing.normalize(counts, "l1").log1p())

    ours = partial(load, counts, normalize="sum", log1p=True, pca=20)
    targets.beside("sparse counts to components", *side_by_side(ours, components))
    options = {"init": counts[:8].toarray(), "max_iter": 10, "tol": 0}
    fits = (partial(kind(8, **options).fit, counts) for kind in (KMeans, cluster.KMeans))
    targets.beside("k-means on sparse rows", *side_by_side(*fits))


def dynamics(targets):
    X = np.random.default_rng(0).normal(size=(500_000, 20)).cumsum(axis=0)
    times = side_by_side(
        partial(load, X, tica=3, lag=10), lambda: TICA(10, dim=3).fit_fetch(X).transform(X)
    )
    targets.beside("tica", *times, peer="deeptime")
    chain = (topology := mdtraj.Topology()).add_chain()
    for residue in (topology.add_residue("GLY", chain) for _ in range(100)):
        for name in ("N", "CA", "C", "O"):
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    frames = mdtraj.Trajectory(np.random.default_rng(0).random((10_000, 400, 3)), topology)
    with large_folder() as folder:
        frames.save(path := Path(folder, "a.xtc")), frames[0].save(top := Path(folder, "a.pdb"))

        def dihedrals():
            run = mdtraj.load(path, top=top)
            return mdtraj.compute_phi(run), mdtraj.compute_psi(run)

        times = side_by_side(partial(load, path, topology=top, periodic=[]), dihedrals)
    targets.beside("read .xtc", *times, peer="mdtraj")


def molecules(targets):
    sides = ["C" * length + end for length in range(1, 11) for end in ("", "O", "N", "F", "Cl")]
    smiles = [f"O=C(Nc1nc2ccc({a})cc2s1)C1CCN({b})CC1" for a, b in product(sides, sides)]
    morgan = GetMorganGenerator(2, fpSize=2048)
    with large_folder() as folder, Chem.SDWriter(Path(folder, "a.sdf")) as writer:
        Path(folder, "a.smi").write_text("\n".join(smiles))
        for each in smiles:
            writer.write(Chem.MolFromSmiles(each))
        writer.flush()
        suppliers = {
            "a.smi": partial(Chem.SmilesMolSupplier, titleLine=False, nameColumn=-1),
            "a.sdf": Chem.SDMolSupplier,
        }
        for name, supplier in suppliers.items():
            path = Path(folder, name)
            times = side_by_side(
                partial(load, path),
                lambda s=supplier, p=path: list(map(morgan.GetFingerprintAsNumPy, s(str(p)))),
            )
            targets.beside(f"read {path.suffix}", *times, peer="RDKit")


def metrics(targets):
    """A whole fit, beside the search for neighbours alone."""
    X, rng = blobs(20_000, 30, 6, spread=4), np.random.default_rng(0)
    series = rng.random((20, 2048)) < 0.02
    bits = series.repeat(75, axis=0) ^ (rng.random((1500, 2048)) < 0.005)
    packed = open_data(np.packbits(bits, axis=1), packed_bits=True)
    for ours, data, theirs, rows in (
        ("cosine", X, "cosine", X),
        ("correlation", X[:5000], "correlation", X[:5000]),
        ("tanimoto", packed, "jaccard", bits),
    ):
        search = neighbors.NearestNeighbors(n_neighbors=15, metric=theirs, n_jobs=-1).fit(rows)
        times = side_by_side(partial(LEGClust(metric=ours).fit, data), search.kneighbors)
        targets.beside(f"LEGClust, {ours}", *times, peer="scikit-learn's search")
