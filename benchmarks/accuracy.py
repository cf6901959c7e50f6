"""How well the default settings find known clusters, beside Leiden, Genie and FlowSOM.

Usage: python benchmarks/accuracy.py DATA [PART...]

DATA is a folder with labelled/, battery/, large/ and real/. The parts are the functions at the end.
"""

import sys
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import datasets
import generated
import mixture_clusters
import numpy as np
from common import run_parts
from cytometry_like import cytometry_like
from peers.clusterers import flowsom, genie, hdbscan, leiden
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from daskclust import LEGClust

DATA = Path(sys.argv[1])
FEWEST_IN_A_CLASS = 20
JITTER = 0.5  # in root mean square deviations of the columns


def legclust(rows, k):
    return LEGClust(k).fit_predict(rows)


def unaided(rows, _):
    return LEGClust().fit_predict(rows)


def by_distance():
    """Inside this block, neighbours are ranked by distance instead of entropy."""
    return patch("daskclust.legclust.layers.rank_by_entropy", lambda _, found, __: found.points)


def matched_f1(truth, labels):
    """The mean over the classes, each matched to a cluster of its own."""
    table = contingency_matrix(truth, labels)
    scores = 2 * table / (table.sum(axis=0) + table.sum(axis=1, keepdims=True))
    scores = scores[table.sum(axis=1) >= FEWEST_IN_A_CLASS]
    return scores[linear_sum_assignment(scores, maximize=True)].sum() / len(scores)


def three_scores(method, data):
    (truth,) = data.references
    labels, truth = method(data.rows, int(truth.max()))[truth > 0], truth[truth > 0]
    scores = (adjusted_rand_score, adjusted_mutual_info_score, matched_f1)
    return [score(truth, labels) for score in scores]


def ari(method, data):
    return data.score(cache(partial(method, data.rows)))


def mean(method, sets):
    return np.mean([ari(method, data) for data in sets.values()])


def labelled(targets):
    sets = datasets.labelled(DATA / "labelled")

    def table(name, method):
        scores = np.array([three_scores(method, data) for data in sets.values()])
        print(f"{name:40} ARI, AMI, F1 {scores.mean(axis=0).round(3)}", flush=True)
        return scores

    without, with_k = table("LEGClust", unaided), table("LEGClust, told k", legclust)
    with by_distance():
        table("LEGClust by distance", unaided), table("LEGClust by distance, told k", legclust)
    for resolution in (0.3, 1):
        table(f"Leiden at {resolution}", lambda rows, _, r=resolution: leiden(rows, r))
    table("Genie, told k", genie), table("FlowSOM, told k", flowsom)
    for name, first, second in zip(sets, without, with_k, strict=True):
        print(f"  {name:16} ARI {first[0]:.2f}, told k {second[0]:.2f}")
    wanted = {"without k": (without, (0.64, 0.74, 0.7)), "with k": (with_k, (0.69, 0.74, 0.71))}
    for name, (scores, goals) in wanted.items():
        for score, value, goal in zip(("ARI", "AMI", "F1"), scores.mean(0), goals, strict=True):
            targets.at_least(f"labelled sets {name}, {score}", value, goal)
    targets.at_least("pbmc3k without k", without[list(sets).index("pbmc3k"), 0], 0.8)


def bounded(targets):
    """The search and the contraction of large wide data, forced on. Seeds change their results."""
    sets = datasets.labelled(DATA / "labelled").values()

    def means(seed):
        methods = (
            lambda rows, _: LEGClust(random_state=seed).fit_predict(rows),
            lambda rows, k: LEGClust(k, random_state=seed).fit_predict(rows),
        )
        return np.mean([[three_scores(each, data) for each in methods] for data in sets], axis=0)

    usual = means(0)
    with patch("daskclust.neighbors.choice.BOUNDED_ROWS", 0):
        falls = usual - [means(seed) for seed in range(4)]
    print(f"the largest fall for one seed: {falls.max():.3f}")
    for name, fall in zip(("without k", "with k"), falls.mean(axis=0), strict=True):
        targets.at_most(f"fall in ARI, AMI, F1 {name} {fall.round(3)}", fall.max(), 0.01)


def _jittered(data, n_rows):
    """Rows drawn from the set, with noise in each column."""
    (rows, (truth,)), rng = data, np.random.default_rng(0)
    drawn = rng.integers(len(rows), size=n_rows)
    noise = rng.normal(0, JITTER * rows.var(axis=0).mean() ** 0.5, (n_rows, rows.shape[1]))
    return datasets.Labelled(np.float32(rows[drawn] + noise), [truth[drawn]])


def specks(_):
    """The two constants that keep small clumps from hiding or outranking large clusters."""
    plain = list(datasets.labelled(DATA / "labelled").values())
    copies = [_jittered(data, 100_000) for data in plain if data.rows.shape[1] <= 64]

    def without_and_with_k(data):
        model = LEGClust().fit(data.rows)
        told = data.score(lambda k: model.cut(min(k, len(model.linkage_) + 1)))
        return data.score(lambda _: model.labels_), told

    for speck, contact in product((0.01, 0.05, 0.1), (0, 0.05, 0.2)):
        with (
            patch("daskclust.legclust.evidence.SPECK_SHARE", speck),
            patch("daskclust.legclust.cluster_graph.CONTACT_SHARE", contact),
        ):
            means = [np.mean([*map(without_and_with_k, sets)], axis=0) for sets in (plain, copies)]
        print(f"speck {speck}, contact {contact}: plain, jittered {np.round(means, 3).tolist()}")


def jittered(_):
    """A million rows from each of two sets whose clusters touch."""
    sets = datasets.labelled(DATA / "labelled")
    for name in ("mnist10k", "levine13_20k"):
        data = _jittered(sets[name], 1_000_000)
        for search in ("auto", "approximate"):
            model = LEGClust(neighbors=search).fit(data.rows)
            labels = (model.labels_, model.cut(data.references[0].max()))
            scores = np.round(
                [three_scores(lambda *_, each=each: each, data) for each in labels], 2
            )
            print(f"{name}, {search} at {model.recall_:.2f}: without and with k {scores.tolist()}")


def replicates(_):
    """1,200 rows of each set, each several times over with a little noise."""
    sets, rng = datasets.labelled(DATA / "labelled").values(), np.random.default_rng(0)
    for copies in (1, 2, 3, 5, 10):
        scores = []
        for rows, (truth,) in sets:
            drawn = np.tile(rng.permutation(len(rows))[:1200], copies)
            noisy = rng.normal(rows[drawn], rows.std(axis=0) / 50)
            scores.append([adjusted_rand_score(truth[drawn], unaided(noisy, None))])
            with patch("daskclust.legclust.probe.REPLICATE_JUMP", 1e100):
                scores[-1].append(adjusted_rand_score(truth[drawn], unaided(noisy, None)))
        print(f"{copies} copies: mean ARI with the rule and without {np.mean(scores, 0).round(2)}")


def battery(targets):
    sets = datasets.suite(DATA / "battery")
    targets.at_least(f"battery with k (Genie {mean(genie, sets):.3f})", mean(legclust, sets), 0.84)
    name = f"battery without k (HDBSCAN {mean(hdbscan, sets):.3f})"
    targets.at_least(name, mean(unaided, sets), 0.76)
    with by_distance():
        with_k, without = mean(legclust, sets), mean(unaided, sets)
    print(f"battery by distance: {with_k:.3f} with k, {without:.3f} without")


def other_public_sets(targets):
    others = datasets.suite(DATA / "large") | {
        "wine": datasets.wine(),
        "digits": datasets.digits(),
    }
    for name, data in others.items():
        label = f"{name} with k, against Genie (without k {ari(unaided, data):.3f})"
        targets.at_least(label, ari(legclust, data), round(ari(genie, data), 3))
    cells = datasets.flowsom(DATA / "real")
    score = cells.score(lambda _: LEGClust(10).fit_predict(cells.rows))
    targets.at_least(f"FlowSOM, 10 clusters (without k {ari(unaided, cells):.3f})", score, 0.95)

    skin = np.loadtxt(DATA / "real/Skin_NonSkin.txt", delimiter=",", skiprows=1)
    model = LEGClust().fit(skin[:, :3])
    majority = np.bincount(model.labels_, skin[:, 3] == 1) > np.bincount(model.labels_) / 2
    purity = (majority[model.labels_] == (skin[:, 3] == 1)).mean()
    print(f"Skin: {model.n_clusters_} clusters, in which {purity:.1%} of rows share the main class")


def shapes(targets):
    for n_rows in (1000, 1_000_000):
        X, truth = make_moons(n_rows, noise=0.05, random_state=0)
        score = adjusted_rand_score(truth, LEGClust().fit_predict(X))
        targets.at_least(f"two moons without k, {n_rows:,} rows", score, 0.99)
    for shape in (datasets.moons, datasets.rings, datasets.unequal_blobs):
        draw = partial(shape, np.random.default_rng(0))
        small, large = (
            ari(legclust, datasets.Labelled(X, [y + 1])) for X, y in map(draw, (5000, 5_000_000))
        )
        targets.at_least(f"{shape.__name__} with k, 5,000 rows", small, 0.9)
        targets.at_least(f"{shape.__name__} with k, 5,000,000 rows", large, max(0.9, small - 0.03))
    X = np.random.default_rng(0).normal(size=(1_000_000, 2))
    X[:500] = X[:500] / 4 + [8, 0]
    score = adjusted_rand_score(np.arange(len(X)) < 500, LEGClust().fit_predict(X))
    targets.at_least("500 separate rows among a million, without k", score, 0.99)


def clouds(targets):
    sizes = [(n, d) for n in (2000, 20_000, 200_000) for d in (2, 3, 4, 6, 10, 20, 50)]
    _one_cluster_each(targets, [*sizes, *((1_000_000, d) for d in (2, 3, 5, 10, 50))])


def _one_cluster_each(targets, sizes):
    rng = np.random.default_rng(100)
    for n, d in sizes:
        for draw in (rng.normal, rng.uniform):
            found = LEGClust().fit(draw(size=(n, d))).n_clusters_
            targets.at_most(f"clusters in a {draw.__name__} cloud of {n:,} x {d}", found, 1)


def hard_cases(targets):
    def check(name, X, truth, k=None, goal=0.95):
        targets.at_least(name, adjusted_rand_score(truth, legclust(X, k)), goal)

    rng = np.random.default_rng(100)
    check("three spirals, told k", *generated.spirals(), k=3)
    check("three spirals", *generated.spirals())
    check("10,000 blobs of 100 rows", *generated.many_blobs(rng, 10_000, 100))
    for visits in (2, 20):
        check(f"a time series of {visits} visits", *generated.time_series(rng, 50_000, visits))
    for n_rows in (20_000, 100_000, 400_000, 3_000_000):
        check(f"cytometry_like({n_rows:,})", *cytometry_like(n_rows), goal=0.98)


def mixtures(targets):
    for part in (mixture_clusters.labelled, mixture_clusters.cytometry, mixture_clusters.angles):
        part(targets)


if __name__ == "__main__":
    run_parts(
        labelled,
        bounded,
        replicates,
        specks,
        jittered,
        battery,
        other_public_sets,
        shapes,
        clouds,
        hard_cases,
        mixtures,
    )
