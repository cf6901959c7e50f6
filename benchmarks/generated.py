"""Generated sets of many kinds with known clusters, on which LEGClust's evidence is calibrated.

Each kind takes a generator and a number of rows, and gives the rows and their clusters.
"""

import datasets
import numpy as np
from cytometry_like import cytometry_like
from scipy.signal import lfilter


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _noise(rng, size, d):
    """Gaussian, uniform, skewed or heavy-tailed, with a variance near 1."""
    shape = (size, d)
    return [
        lambda: rng.normal(size=shape),
        lambda: rng.normal(size=shape),
        lambda: rng.uniform(-1.7, 1.7, shape),
        lambda: (rng.gamma(3, size=shape) - 3) / np.sqrt(3),
        lambda: rng.normal(size=shape) / np.sqrt(rng.chisquare(6, (size, 1)) / 4),
    ][rng.integers(5)]()


def _unequal(rng, size, k):
    shares = rng.lognormal(0, rng.uniform(0, 1.3), k)
    return rng.choice(k, size, p=(shares / shares.sum() + 0.1 / k) / 1.1)


def _centers(rng, k, d, gap):
    """Each lies about `gap` from the nearest earlier one."""
    centers = [np.zeros(d)]
    while len(centers) < k:
        step = rng.normal(size=d)
        step *= gap * rng.uniform(1, 1.5) / np.linalg.norm(step)
        center = centers[rng.integers(len(centers))] + step
        if np.linalg.norm(centers - center, axis=1).min() >= gap:
            centers.append(center)
    return np.array(centers)


def cloud(rng, size):
    d = round(_log_uniform(rng, 2, 50))
    widths = np.arange(1, d + 1) ** -rng.choice([0, 0, 0.5, 1])
    return _noise(rng, size, d) * widths, np.zeros(size, int)


def low_blobs(rng, size):
    d, k = rng.integers(2, 5), round(_log_uniform(rng, 2, min(40, size / 60)))
    truth = _unequal(rng, size, k)
    widths = rng.uniform(0.6, 1.1, (k, d))[truth]
    return _centers(rng, k, d, rng.uniform(4, 7))[truth] + _noise(rng, size, d) * widths, truth


def noisy_blobs(rng, size):
    """Clusters in a few of many columns, each with directions of its own in which it is wide."""
    d, k = rng.integers(10, 51), round(_log_uniform(rng, 2, min(20, size / 100)))
    truth, X, used = _unequal(rng, size, k), _noise(rng, size, d), rng.integers(3, 11)
    for label in range(k):
        own, rank = truth == label, rng.integers(0, 4)
        X[own] *= rng.uniform(0.7, 1.2)
        X[own] += _noise(rng, own.sum(), rank) @ rng.normal(size=(rank, d)) * 1.5 / np.sqrt(d)
    X[:, :used] += _centers(rng, k, used, rng.uniform(4.5, 8))[truth]
    return X, truth


def cytometry(rng, size):
    d, k = rng.integers(10, 41), rng.integers(5, 25)
    return cytometry_like(size, d, k, seed=rng.integers(2**31))


def curves(rng, size):
    """Moons, rings, spirals or a single ring, from noise-free to thick."""
    along, k = rng.random(size), rng.integers(1, 4)
    truth, kind = rng.integers(k, size=size), rng.integers(3)
    if kind == 0:
        return datasets.moons(rng, size)
    angle = 2 * np.pi * along if kind == 1 else 2 * np.pi * (1.1 * along + truth / k)
    radius = 4 + 3 * truth if kind == 1 else 4 + 3.3 * k * along
    X = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return X + rng.normal(size=(size, 2)) * rng.choice([0.02, 0.15, 0.35]), truth


def bent_blobs(rng, size):
    """Blobs of few dimensions, bent through many columns, as images and spectra are."""
    d, k = rng.integers(2, 7), round(_log_uniform(rng, 2, min(12, size / 100)))
    truth = _unequal(rng, size, k)
    hidden = _centers(rng, k, d, rng.uniform(4, 6))[truth] + _noise(rng, size, d)
    X = np.sin(hidden @ rng.normal(size=(d, 30)) * 0.3 / np.sqrt(d) + rng.uniform(0, 7, 30))
    return X + rng.normal(size=X.shape) * rng.uniform(0.02, 0.15), truth


def tiles(rng, size):
    """Evenly filled bars, from square to long, with narrow gaps between them."""
    k = rng.integers(1, 6)
    truth, length = rng.integers(k, size=size), _log_uniform(rng, 1, 15)
    X = rng.random((size, 2)) * [length, 1]
    X[:, 1] += truth * (1 + rng.uniform(3, 8) * np.sqrt(k * length / size))
    return X, truth


def rare(rng, size):
    """One or two large clouds, and a few distinct clusters of 30 to 100 rows."""
    d, n_large, n_small = round(_log_uniform(rng, 2, 40)), rng.integers(1, 3), rng.integers(1, 4)
    small = np.repeat(np.arange(n_small), rng.integers(30, 100, n_small))
    truth = np.r_[n_small + rng.integers(n_large, size=size), small]
    centers = _centers(rng, n_large + n_small, d, rng.uniform(6, 9))
    return centers[truth] + rng.normal(size=(len(truth), d)) * rng.uniform(0.8, 1), truth


KINDS = (
    *(cloud, low_blobs, noisy_blobs) * 2,
    *(cytometry, curves, bent_blobs, tiles, rare),
)


def suite(seed, each, fewest_rows, most_rows):
    """`each` sets for each entry of `KINDS`, by name."""
    rng, sets = np.random.default_rng(seed), {}
    for number in range(each * len(KINDS)):
        kind = KINDS[number % len(KINDS)]
        X, truth = kind(rng, round(_log_uniform(rng, fewest_rows, most_rows)))
        sets[f"{kind.__name__} {seed}.{number}"] = datasets.Labelled(X, [truth + 1])
    return sets


def narrow_suite(seed, size):
    """Sets of few columns, which are quick enough to be large."""
    rng, sets = np.random.default_rng(seed), {}
    for d in (2, 3, 4, 6):
        for draw in (rng.normal, rng.uniform):
            sets[f"{draw.__name__} {d}"] = draw(size=(size, d)), np.zeros(size, int)
    for kind in (datasets.moons, datasets.rings, datasets.unequal_blobs, low_blobs, curves, tiles):
        sets[f"large {kind.__name__}"] = kind(rng, size)
    return {name: datasets.Labelled(X, [truth + 1]) for name, (X, truth) in sets.items()}


def spirals():
    """Three noise-free arms of 100 points."""
    along, truth = np.tile(np.linspace(0, 1, 100), 3), np.repeat(np.arange(3), 100)
    angle = 2.4 * np.pi * along + 2 * np.pi * truth / 3
    return (3 + 11 * along)[:, None] * np.c_[np.cos(angle), np.sin(angle)], truth


def many_blobs(rng, count, size):
    """Unit Gaussians on a square grid, twelve standard deviations apart."""
    truth = np.repeat(np.arange(count), size)
    return 12.0 * np.c_[divmod(truth, round(count**0.5))] + rng.normal(size=(len(truth), 2)), truth


def time_series(rng, size, visits, d=20, memory=100):
    """Two basins, eight standard deviations apart, in which each row is much like the last."""
    kept, truth = np.exp(-1 / memory), np.arange(size) * visits // size % 2
    shocks = rng.normal(size=(size + 10 * memory, d)) * np.sqrt(1 - kept**2)
    X = lfilter([1], [1, -kept], shocks, axis=0)[-size:]
    X[:, 0] += 8 * truth
    return X, truth
