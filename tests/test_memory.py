"""What the plan and the budget predict, beside what tracemalloc measures."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import peaks
import pytest

from daskclust import GaussianMixture, KMeans, LEGClust

kmeans = partial(KMeans, max_iter=3, random_state=0)
mixture = partial(GaussianMixture, max_iter=3, random_state=0)
legclust = partial(LEGClust, random_state=0)

# A model, and the rows, columns and clusters of its data.
FITS = {
    "k-means": (kmeans(5), (400_000, 7, 5)),
    "k-means, wide": (kmeans(3), (3000, 1000, 3)),
    "k-means, many clusters": (kmeans(1000), (20_000, 2, 1000)),
    "k-means, one column": (kmeans(5), (300_000, 1, 5)),
    "k-means, on disk": (kmeans(5), (1_000_000, 7, 5)),
    "mixture": (mixture(5), (400_000, 7, 5)),
    "mixture, wide": (mixture(2), (3000, 150, 2)),
    "mixture, wide and diagonal": (mixture(3, covariance_type="diag"), (1500, 1000, 3)),
    "mixture, many clusters": (mixture(50, covariance_type="diag"), (20_000, 7, 50)),
    "mixture, automatic": (mixture("auto"), (20_000, 5, 4)),
    "mixture, on disk": (mixture(5), (1_000_000, 7, 5)),
    "LEGClust": (legclust(), (50_000, 3, 5)),
    "LEGClust, wide": (legclust(), (8000, 100, 5)),
    "LEGClust, many clusters": (legclust(), (50_000, 3, 500)),
    "LEGClust, pairwise": (legclust(merge="pairwise"), (10_000, 3, 5)),
    "LEGClust, on disk": (legclust(), (100_000, 3, 5)),
}
PASSES = {
    "distances to many centres": (kmeans(300), "transform", (40_000, 7, 300)),
    "wide labels": (kmeans(3), "predict", (6000, 1000, 3)),
    "many probabilities": (mixture(50, covariance_type="diag"), "predict_proba", (10**5, 7, 50)),
    "wide densities": (mixture(2), "score_samples", (40_000, 90, 2)),
    "nearest fitted rows": (legclust(), "predict", (500_000, 3, 5)),
}


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("case", FITS)
def test_a_fit_takes_no_more_memory_than_planned_and_not_far_less(case, process, tmp_path):
    memory = "416MiB" if (on_disk := "on disk" in case) else "1GiB"
    usage = process.submit(peaks.of_fit, *FITS[case], memory, tmp_path).result()
    assert usage.on_disk == on_disk
    assert usage.predicted / 8 < usage.measured <= usage.predicted <= usage.allowed


@pytest.mark.parametrize("case", PASSES)
def test_a_task_keeps_to_its_share_of_the_smallest_budget(case, process, tmp_path):
    measured, share = process.submit(peaks.of_pass, *PASSES[case], "320MiB", tmp_path).result()
    assert share / 10 < measured <= share
