"""The automatic range of the number of components."""

import numpy as np
import pytest
from samples import ari

from daskclust import GaussianMixture
from daskclust.kmeans.sample import normalized
from daskclust.mixture.counts import FIRST_COUNTS, final_counts, next_count
from daskclust.mixture.regularization import measure_columns
from daskclust.mixture.shortlist import Shortlist
from daskclust.mixture.start import start_from_kmeans

SKEWED = np.random.default_rng(0).exponential(size=(3000, 2))


def grid_of_blobs(k, size=30):
    truth = np.repeat(np.arange(k), size)
    return 12 * np.c_[divmod(truth, 7)] + np.random.default_rng(0).normal(size=(k * size, 2)), truth


def counts_grown_to(X, n_rows=None, criterion="bic"):
    """The largest count on the shortlist, from one start for each."""
    sample, rng = normalized(X, np.ones(len(X))), np.random.default_rng(0)

    def find(problem, k, *_):
        return problem.run_em(start_from_kmeans(problem, k, rng))

    shortlist = Shortlist(sample, measure_columns(X, None), n_rows or len(X), find)
    for k in FIRST_COUNTS:
        shortlist.add(k, "spherical", rng)
    shortlist.grow("spherical", criterion, rng)
    return max(k for k, *_ in shortlist)


def automatic(**options):
    return GaussianMixture("auto", covariance_type="spherical", random_state=0, **options)


@pytest.mark.parametrize("best", range(1, 36))
def test_the_search_ends_on_the_best_count(best):
    costs = {k: abs(k - best) for k in FIRST_COUNTS}
    while k := next_count(costs, 40):
        assert k not in costs
        costs[k] = abs(k - best)
    final = final_counts(costs)
    assert final[0] == best
    assert sum(final) <= sum(FIRST_COUNTS)
    assert len(costs) <= (12 if best < 10 else 23)


def test_the_range_grows():
    X, truth = grid_of_blobs(19)
    model = automatic()
    assert ari(truth, model.fit_predict(X)) == 1
    assert model.n_components_ == 19


def test_the_range_grows_by_the_chosen_criterion():
    assert counts_grown_to(SKEWED) > 12
    assert counts_grown_to(SKEWED, criterion="icl") == 12


def test_simple_data_gets_only_the_first_counts():
    model = automatic().fit(grid_of_blobs(11, size=100)[0])
    tried = [each["n_components"] for each in model.candidates_]
    assert (model.n_components_, tried) == (11, list(FIRST_COUNTS))


def test_the_range_grows_across_a_plateau_up_to_its_limit():
    with pytest.warns(UserWarning, match="automatic range ends at 40"):
        assert automatic(tol=1e-2).fit(grid_of_blobs(49)[0]).n_components_ == 40


def test_a_count_of_clusters_may_lie_beyond_the_limit():
    X, truth = grid_of_blobs(49)
    assert ari(truth, automatic(n_clusters=49).fit_predict(X)) == 1


def test_the_range_grows_only_as_far_as_the_sample_can_tell():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    assert counts_grown_to(X, n_rows=1e9) == 12
