"""How many clusters a dendrogram shows.

Inside one even cloud, splits grow stronger at a steady rate: the log height falls in proportion
to the log of the number of clusters. Real borders are weaker than that, so the height falls
faster until the last of them is cut. The surplus is summed as in Page's CUSUM test.
"""

import numpy as np

from daskclust.legclust.dendrogram import SIZE_EXPONENT, Dendrogram

# Midway between a curve (2) and a cloud in many dimensions (1).
EVEN_SLOPE = 1.5 - SIZE_EXPONENT
# Steps between heights scatter by about 1 / count, but the first few are steadier than that.
STEADYING = 5
# What each step must exceed, in units of that scatter, to add to the evidence.
ALLOWANCE = 3.0
# There are more places for a chance step among many clusters than among few.
COST_PER_LOG_COUNT = 3.0
CLEAR, FAINT = 1.0, -2.0


def count_scores(dendrogram: Dendrogram) -> dict[int, float]:
    """The evidence for each count at which it peaks."""
    n_groups, n_components = len(dendrogram.group_rows), dendrogram.n_components
    heights = np.log(dendrogram.linkage[: n_groups - n_components, 2])[::-1]
    # The smallest splits are bent by the limit on a group's size.
    counts = np.arange(n_components + 1, min(n_groups, n_groups // 2 + 3))
    steps = -np.diff(heights)[: len(counts)]
    surplus = (steps / EVEN_SLOPE - np.log1p(1 / counts)) * (counts + STEADYING) - ALLOWANCE
    scores, evidence, peak = {}, 0.0, 0.0
    for count, gain in zip(counts.tolist(), surplus.tolist(), strict=True):
        evidence = max(evidence + gain, 0.0)
        if evidence > peak:
            scores[count] = evidence - COST_PER_LOG_COUNT * float(np.log(count))
        peak = max(peak, evidence) if evidence else 0.0
    return scores


def choose_count(dendrogram: Dendrogram) -> int:
    """The finest clear count. Failing that, the components, or else the best faint count."""
    scores = count_scores(dendrogram)
    if clear := [count for count, score in scores.items() if score > CLEAR]:
        return max(clear)
    if dendrogram.n_components == 1 and max(scores.values(), default=FAINT) > FAINT:
        return max(scores, key=scores.__getitem__)
    return dendrogram.n_components
