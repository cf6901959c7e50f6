"""Small data sets as each field stores them."""

import anndata
import mdtraj
import numpy as np
import pandas as pd
from scipy import sparse

CELL_TYPES = np.arange(300) % 3
GENES = [f"g{number}" for number in range(600)]
STATES = np.arange(600) // 100 % 2


def draw_counts():
    """Each type has ten marker genes, and cells are sequenced to very different depths."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.3, 2, 600)
    rates = np.where(np.arange(600) < 30, 5 * (np.arange(600) // 10 == CELL_TYPES[:, None]), rates)
    return sparse.csr_matrix(rng.poisson(rates * rng.lognormal(0, 0.4, (300, 1))).astype("f4"))


COUNTS = draw_counts()


def cells(matrix=COUNTS):
    obs = pd.DataFrame({"type": CELL_TYPES.astype(str)}, [f"c{number}" for number in range(300)])
    return anndata.AnnData(matrix, obs, pd.DataFrame(index=GENES))


def peptide():
    """A backbone of four residues that hops between two shapes, as it drifts and turns."""
    topology, rng = mdtraj.Topology(), np.random.default_rng(0)
    chain = topology.add_chain()
    for number in range(4):
        residue = topology.add_residue("ALA", chain, number + 1)
        for name in ("N", "CA", "C"):
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    shapes = rng.normal(0, 0.1, (2, 12, 3)).cumsum(axis=1)
    turns = np.linalg.qr(rng.normal(size=(600, 3, 3)))[0]
    turns *= np.linalg.det(turns)[:, None, None]
    xyz = (shapes[STATES] + rng.normal(0, 0.004, (600, 12, 3))) @ turns + rng.normal(
        size=(600, 1, 3)
    )
    return mdtraj.Trajectory(xyz, topology, time=2.0 * np.arange(600))


CORES = (
    "O=C(Nc1nc2ccc({})cc2s1)C1CCN(S(=O)(=O){})CC1",
    "CC12CCC3C(CCC4=CC(=O)C({})CC34C)C1CCC2(O){}",
    "Nc1ncnc2c1nc({})n2C1OC(CO{})C(O)C1O",
)
SIDES = ("C", "CC", "CCC", "C(C)C", "CCO", "CF", "CCl")
SMILES = [core.format(a, b) for core in CORES for a in SIDES for b in SIDES]
SERIES = np.repeat(range(3), len(SIDES) ** 2)


def library():
    """Three chemical series, each of its own activity."""
    names = [f"compound {number}" for number in range(len(SMILES))]
    return pd.DataFrame({"name": names, "smiles": SMILES, "activity": SERIES + 5.5})
