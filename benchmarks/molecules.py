"""Molecules and fingerprints, beside Butina's method and BitBIRCH.

Usage: python benchmarks/molecules.py FOLDER DATA [accuracy | conductance | million]

DATA is a folder with labelled/.
"""

import sys
import warnings
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from bblean import BitBirch
from common import best_time, large_folder, run_command, run_parts
from rdkit.ML.Cluster.Butina import ClusterData
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from daskclust import LEGClust, open_data, open_result

WANTED_ARI = {"mol_chembl_series": 0.88, "mol_dud": 0.55}
MUTATED_SHARE = 0.1  # of a fingerprint's bits


def path_of(name):
    return Path(sys.argv[2], "labelled", f"{name}.csv")


@cache
def labelled(name):
    """The bits and the classes of the molecules that RDKit can parse."""
    bits = open_data(path_of(name), smiles="smiles").to_dask("drop").compute()
    is_parsed = ~np.isnan(bits[:, 0])
    return bits[is_parsed] > 0, pd.read_csv(path_of(name), na_filter=False).label[is_parsed].values


def clustered(bits):
    return LEGClust().fit_predict(open_data(np.packbits(bits, axis=1), packed_bits=True))


def butina(distances, cutoff):
    labels = np.empty(len(distances), int)
    for label, members in enumerate(ClusterData(distances, len(labels), cutoff, isDistData=True)):
        labels[list(members)] = label
    return labels


def bitbirch(packed, threshold=0.3):
    """The defaults are those of its command line."""
    return BitBirch(threshold=threshold, branching_factor=254).fit(packed).get_assignments()


def accuracy(targets):
    """The peers get the best of their cutoffs."""
    for name, wanted in WANTED_ARI.items():
        (bits, truth), options = labelled(name), ("--smiles", "smiles", "--missing", "drop")
        with large_folder() as out:
            run_command("legclust", path_of(name), *options, "--no-report", "-o", out)
            labels = open_result(out).labels.compute()
        distances, packed = pairwise_distances(bits, metric="jaccard"), np.packbits(bits, axis=1)
        cutoffs = np.arange(0.4, 0.86, 0.05)
        first = max(adjusted_rand_score(truth, butina(distances, each)) for each in cutoffs)
        second = max(adjusted_rand_score(truth, bitbirch(packed, 1 - each)) for each in cutoffs)
        title = f"{name}, {labels.max() + 1} clusters (Butina {first:.2f}, BitBIRCH {second:.2f})"
        targets.at_least(title, adjusted_rand_score(truth, labels[labels >= 0]), wanted)


def conductance(_):
    """Clusters and ARI at other values of the constant, also for subsets and for mere noise."""
    rng, sets = np.random.default_rng(0), {}
    for name in WANTED_ARI:
        bits, truth = sets[name] = labelled(name)
        classes = np.unique(truth)
        some = np.isin(truth, rng.permutation(classes)[: len(classes) // 3])
        half = rng.random(len(truth)) < 0.5
        sets[f"{name}, a third of the classes"] = bits[some], truth[some]
        sets[f"{name}, half of the rows"] = bits[half], truth[half]
    for n_rows in (300, 3000, 30_000, 70_000):
        for kind, chances in (("even", 0.025), ("uneven", rng.beta(0.1, 4, 2048))):
            bits = rng.random((n_rows, 2048), np.float32) < chances
            sets[f"{n_rows:,} rows of {kind} noise"] = bits, np.zeros(n_rows)
    values = (0.01, 0.02, 0.03, 0.05, 0.07)
    print(f"{'':44}", *(f"{value:12}" for value in values))
    for name, (bits, truth) in sets.items():
        print(f"{name:44}", end="")
        for value in values:
            with patch("daskclust.legclust.conductance.EVEN_CONDUCTANCE", value):
                labels = clustered(bits)
            print(f" {labels.max() + 1:6}: {adjusted_rand_score(truth, labels):.2f}", end="")
        print(flush=True)


def mutated(n_rows):
    """Real fingerprints that lose some bits, and gain as many by their frequency. With parents."""
    rng, bits = np.random.default_rng(0), np.vstack([labelled(name)[0] for name in WANTED_ARI])
    parents, gains = rng.integers(len(bits), size=n_rows), MUTATED_SHARE * bits.mean(axis=0)
    parts = []
    for own in np.array_split(parents, n_rows // 5000):
        chances = rng.random((len(own), bits.shape[1]), np.float32)
        parts.append(np.packbits(np.where(bits[own], chances > MUTATED_SHARE, chances < gains), 1))
    return np.vstack(parts), parents


def million(targets):
    packed, parents = mutated(1_000_000)
    with large_folder() as name:
        command = ("legclust", path := Path(name, "x.npy"), "--packed-bits", "--memory", "2GiB")
        for rows in (packed[:70_000], packed):  # the first has everything compiled
            np.save(path, rows)
            ours, peak = run_command(*command, "--force", "-o", out := Path(name, "out"))
        summary, labels = open_result(out).summary, open_result(out).labels.compute()
    print({stage: round(each, 1) for stage, each in summary["seconds"].items()})
    print(f"recall {summary['scores']['recall']:.2f}")
    found = {"ours": labels}
    theirs = best_time(lambda: found.update(BitBIRCH=bitbirch(packed)), 1)
    for method, each in found.items():
        score = adjusted_rand_score(parents, each)
        print(f"{method}: {len(np.unique(each)):,} clusters, ARI {score:.2f} against the parents")
    targets.beside("1,000,000 fingerprints", ours, theirs, 2, "BitBIRCH")
    targets.at_most("peak MiB", peak, 2048)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(accuracy, conductance, million)
