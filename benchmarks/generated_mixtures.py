"""Generated data with known clusters, of the kinds that need several Gaussians for each."""

from itertools import product

import numpy as np
from datasets import moons, rings
from scipy.stats import ortho_group


def _gaussian(rng, shape):
    return rng.normal(size=shape)


def _skewed(rng, shape):
    return (rng.gamma(3, size=shape) - 3) / np.sqrt(3)


def _heavy_tailed(rng, shape):
    return rng.normal(size=shape) / np.sqrt(rng.chisquare(4, (shape[0], 1)) / 3)


def _uniform(rng, shape):
    return rng.uniform(-np.sqrt(3), np.sqrt(3), shape)


def _bent(rng, shape):
    rows = rng.normal(size=shape)
    rows[:, 1] = 0.5 * rows[:, 1] + 0.6 * (rows[:, 0] ** 2 - 1)
    return rows


SHAPES = {each.__name__[1:]: each for each in (_gaussian, _skewed, _heavy_tailed, _uniform, _bent)}


def clouds(rng, shape, n_rows, n_columns, k, gap, inequality=0.3):
    """Turned and stretched clouds. Each lies `gap` deviations from the nearest earlier one.

    They differ in at most five columns, and the rest is noise.
    """
    centers, telling = [np.zeros(n_columns)], np.arange(n_columns) < 5
    while len(centers) < k:
        step = rng.normal(size=n_columns) * telling
        center = centers[rng.integers(len(centers))] + gap * step / np.linalg.norm(step)
        if np.linalg.norm(centers - center, axis=1).min() > 0.999 * gap:
            centers.append(center)
    sizes = rng.lognormal(0, inequality, k)
    truth = rng.choice(k, n_rows, p=sizes / sizes.sum())
    rows = SHAPES[shape](rng, (n_rows, n_columns))
    for label, center in enumerate(centers):
        turn = ortho_group.rvs(n_columns, random_state=rng) * rng.uniform(0.7, 1.2, n_columns)
        rows[truth == label] = rows[truth == label] @ turn + center
    return rows, truth


def basins(rng, n_rows, centers, concentration):
    """Von Mises basins, as the cosines and sines that periodic columns become."""
    truth = rng.integers(len(centers), size=n_rows)
    angles = rng.vonmises(np.array(centers, float)[truth], concentration)
    return np.c_[np.cos(angles), np.sin(angles)], truth


def with_derived_column(rows, truth):
    """Moved to about (200, 200), with the geometric mean of the first two columns."""
    rows = 200 + 3 * rows
    return np.c_[rows, np.sqrt(rows[:, 0] * rows[:, 1])], truth


def kinds(seed=0):
    """The rows and the truth of each set, by its kind and a description."""
    rng, sets = np.random.default_rng(seed), {}
    for n, d in ((1500, 2), (20_000, 3), (4000, 8), (15_000, 20)):
        size = f"{n} x {d}"
        for shape in SHAPES:
            sets["single", f"{shape} {size}"] = clouds(rng, shape, n, d, 1, 0)
        for shape in ("skewed", "heavy_tailed", "uniform", "bent"):
            sets[shape, size] = clouds(rng, shape, n, d, 5, 5)
        for gap in (2.7, 3.2):
            sets["touching", f"{size}, gap {gap}"] = clouds(rng, "gaussian", n, d, 5, gap)
        sets["unequal", size] = clouds(rng, "skewed", n, d, 7, 5.5, inequality=1.5)
        sets["derived", size] = with_derived_column(*clouds(rng, "gaussian", n, d, 3, 6))
    for n, concentration in ((2000, 2), (20_000, 4), (5000, 20)):
        size = f"{n} rows, concentration {concentration}"
        sets["single", f"basin {size}"] = basins(rng, n, [[3, -1]], concentration)
        sets["angles", size] = basins(rng, n, [[3, -1], [0.5, 2], [-1.5, -2]], 2 * concentration)
    for n, shape in product((1000, 5000), (moons, rings)):
        sets["curved", f"{shape.__name__} {n}"] = shape(rng, n)
    return sets
