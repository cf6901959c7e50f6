"""Fits the weights of LEGClust's evidence, and scores them on sets that were left out of the fit.

Usage: python benchmarks/legclust_calibration.py DATA   (a folder with labelled/ and battery/)

Each set's tree and signs are measured once. The cross-entropy method then searches for the weights
with the best mean score. They are jittered on the way, so that none rests on one set's luck.
"""

import sys
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import datasets
import generated
import numpy as np
from numba import njit, typed

from daskclust import LEGClust
from daskclust.legclust import evidence, hierarchy
from daskclust.legclust.evidence import Signs

# The signs that are weighed in few dimensions and in many, and where the search starts.
START = (
    Signs(
        one=-1.1, valley=1.3, summit=0.4, width=1.5, neck=0.2, weakness=1.1, apart=-1.6, share=0.1
    ),
    Signs(one=-0.6, neck=0.5, conductance=-0.5, share=1.4, dip=9),
)
SOURCE_WEIGHTS = {
    "labelled": 0.6,
    "subsampled": 0.6,
    "battery": 0.6,
    "generated": 0.5,
    "large": 0.3,
    "cloud": 0.4,
}
FOLDS, SEARCHES, ROUNDS, POPULATION = 4, 3, 20, 32


class Tree(NamedTuple):
    source: str
    name: str  # a set and its subsamples share one, and so a fold
    children: np.ndarray
    signs: np.ndarray  # (splits, 2 * signs), already blended by the dimension
    is_apart: np.ndarray
    tables: list[np.ndarray]  # for each reference, the rows of each node by class


def all_sets(folder):
    rng = np.random.default_rng(0)
    for name, data in datasets.labelled(folder / "labelled").items():
        yield "labelled", name, data
        for share in (0.4, 0.7):
            rows = np.flatnonzero(rng.random(len(data.rows)) < share)
            yield "subsampled", name, datasets.Labelled(data.rows[rows], [data.references[0][rows]])
    for name, data in datasets.suite(folder / "battery").items():
        yield "battery", name, data
    small, large = generated.suite(0, 16, 600, 16_000), generated.suite(1, 4, 30_000, 100_000)
    for name, data in (small | large).items():
        yield "cloud" if data.references[0].max() == 1 else "generated", name, data
    for name, data in generated.narrow_suite(2, 500_000).items():
        yield "large", name, data


def measure(source, name, data):
    with (
        patch.object(evidence, "HOPELESS_DEBT", np.inf),  # which would favour the present weights
        patch.object(hierarchy, "weigh", wraps=evidence.weigh) as weigh,
        patch.object(hierarchy, "split_gains", wraps=hierarchy.split_gains) as split_gains,
    ):
        groups = LEGClust().fit(data.rows).group_of_row_
    (signs, dimension, is_apart), linkage = weigh.call_args.args, split_gains.call_args.args[0]
    children, many = linkage[:, :2].astype(np.intp), evidence.share_of_many(dimension)
    blended = np.r_[(1 - many) * np.array(signs), many * np.array(signs)].T
    tables = [node_table(children, groups[y > 0], y[y > 0]) for y in data.references]
    return Tree(source, name, children, blended, is_apart, tables)


def node_table(children, groups, truth):
    classes = np.unique(truth, return_inverse=True)[1]
    table = np.zeros((2 * len(children) + 1, classes.max() + 1))
    np.add.at(table, (groups, classes), 1)
    for node, pair in enumerate(children, len(children) + 1):
        table[node] = table[pair].sum(axis=0)
    return table


@njit
def best_pruning(children, gains):
    n_groups = len(children) + 1
    worth = np.zeros(2 * n_groups - 1)
    for split, (a, b) in enumerate(children):
        worth[n_groups + split] = max(gains[split] + worth[a] + worth[b], 0)
    pending, clusters = [2 * n_groups - 2], []
    while pending:
        node = pending.pop()
        if worth[node] > 0:
            pending.append(children[node - n_groups, 0])
            pending.append(children[node - n_groups, 1])
        else:
            clusters.append(node)
    return np.array(clusters)


@njit
def quick_scores(table):
    """The ARI, and close stand-ins for the AMI and for the F1 of matched classes."""
    rows, classes, n = table.sum(axis=1), table.sum(axis=0), table.sum()
    if len(classes) == 1:
        return np.full(3, 1.0 * (len(rows) == 1))
    parts = (table.ravel(), rows, classes)
    both, a, b = [(each * (each - 1)).sum() for each in parts]
    joint, first, second = [-(each / n * np.log(each / n + 1e-300)).sum() for each in parts]
    pairs, bits = a * b / (n * (n - 1)), 0.35 * (len(rows) - 1) * (len(classes) - 1) / n
    matched = np.zeros(len(classes))
    for line in table:
        f1 = 2 * line / (line.sum() + classes)
        matched[f1.argmax()] = max(matched[f1.argmax()], f1.max())
    return np.array(
        [
            (both - pairs) / ((a + b) / 2 - pairs),
            (first + second - joint - bits) / ((first + second) / 2 - bits),
            matched[classes >= min(20, classes.max())].mean(),
        ]
    )


@njit
def all_scores(children, gains, starts, tables, owners):
    """For each tree, those against the reference with the best ARI."""
    scores = np.full((len(starts) - 1, 3), -1.0)
    for table, tree in zip(tables, owners):  # noqa: B905 - numba's zip has no `strict`
        own = slice(starts[tree], starts[tree + 1])
        found = quick_scores(table[best_pruning(children[own], gains[own])])
        if found[0] > scores[tree, 0]:
            scores[tree] = found
    return scores


class Calibration:
    def __init__(self, trees):
        _, names, children, signs, is_apart, tables = zip(*trees, strict=True)
        self.sources = np.array([tree.source for tree in trees])
        self.folds = np.unique(names, return_inverse=True)[1] % FOLDS
        self.children, self.signs, self.is_apart = map(np.concatenate, (children, signs, is_apart))
        self.starts = np.cumsum([0, *map(len, children)])
        self.tables = typed.List([table for each in tables for table in each])
        self.owners = np.repeat(np.arange(len(trees)), list(map(len, tables)))
        self.counts = np.array(
            [SOURCE_WEIGHTS[s] / (self.sources == s).sum() for s in self.sources]
        )

    def scores(self, weights):
        gains = evidence.squashed(self.signs @ weights, self.is_apart)
        return all_scores(self.children, gains, self.starts, self.tables, self.owners)

    def merit(self, weights, is_used):
        """The battery goes by the ARI, as is its custom. The others go by all three scores."""
        scores = self.scores(weights)
        each = np.where(self.sources == "battery", scores[:, 0], scores.mean(axis=1))
        return (self.counts * is_used) @ each

    def fit(self, is_used):
        return np.mean([self._search(is_used, seed) for seed in range(SEARCHES)], axis=0).round(2)

    def _search(self, is_used, seed):
        rng, weights = np.random.default_rng(seed), np.concatenate(START)
        thresholds = np.concatenate([Signs(one=1), Signs(one=1)])
        steps = 0.1 * np.abs(weights)
        covariance = np.diag(steps**2)
        for _ in range(ROUNDS):
            jitter = rng.uniform(0.1, 0.6) * thresholds + 0.2 * steps * rng.normal(size=len(steps))
            tried = rng.multivariate_normal(weights, covariance, POPULATION)
            merits = [sum(self.merit(w + s * jitter, is_used) for s in (-1, 1)) for w in tried]
            best = tried[np.argsort(merits)[-POPULATION // 4 :]]
            covariance = 0.7 * covariance + 0.3 * (best - weights).T @ (best - weights) / len(best)
            weights = best.mean(axis=0)
        return weights

    def held_out_scores(self):
        scores = np.zeros((len(self.folds), 3))
        for fold in range(FOLDS):
            scores[self.folds == fold] = self.scores(self.fit(self.folds != fold))[
                self.folds == fold
            ]
        return scores

    def show(self, title, scores):
        print(f"{title}: ARI, and about the AMI and F1")
        for source in SOURCE_WEIGHTS:
            print(f"  {source:12}", scores[self.sources == source].mean(axis=0).round(3))


def report(trees):
    calibration = Calibration(trees)
    weights = calibration.fit(is_used=True)
    for name, part in zip(("FEW", "MANY"), np.split(weights, 2), strict=True):
        used = (f"{sign}={value}" for sign, value in zip(Signs._fields, part, strict=True) if value)
        print(f"WEIGHTS_FOR_{name} = Signs({', '.join(used)})")
    calibration.show("Fitted to all sets", calibration.scores(weights))
    calibration.show("Each set left out of the fit", calibration.held_out_scores())
    return calibration, weights


if __name__ == "__main__":
    report([measure(*each) for each in all_sets(Path(sys.argv[1]))])
