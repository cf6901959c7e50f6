"""Points out clusters that come from one file, or from files that share a cell of the sheet."""

from collections.abc import Iterator, Sequence

import numpy as np

from daskclust.inputs.sheets import FILE, Sheet

# One group has so much of the cluster, and would have if all groups were equally large.
DOMINANT_SHARE = 0.9
FEWEST_EXPECTED = 10  # rows that the other files would have, were it spread evenly


def lopsided_clusters(
    counts: np.ndarray, files: Sequence[str], sheet: Sheet, names: Sequence[str]
) -> Iterator[str]:
    """`counts` is by file and cluster. Each cluster is named once, for the finest grouping."""
    groupings = [list(files)]
    groupings += sorted(
        (
            [f"the files with {name} = {cell}" for cell in sheet[name]]
            for name in sheet
            if name != FILE
        ),
        key=lambda groups: -len(set(groups)),
    )
    totals, is_named = counts.sum(axis=0), np.zeros(counts.shape[1], bool)
    for groups in groupings:
        titles, group_of_file = np.unique(groups, return_inverse=True)
        np.add.at(by_group := np.zeros((len(titles), len(totals))), group_of_file, counts)
        largest, shares = by_group.argmax(axis=0), by_group.max(axis=0) / np.maximum(totals, 1)
        usual = (by_group.sum(axis=1) / totals.sum())[largest]
        is_lopsided = (
            (shares >= DOMINANT_SHARE)
            & (shares * (1 - usual) * (1 - DOMINANT_SHARE) >= DOMINANT_SHARE * (1 - shares) * usual)
            & (totals * (1 - usual) >= FEWEST_EXPECTED)
        )
        for label in np.flatnonzero((is_lopsided & ~is_named)[: len(names)]).tolist():
            yield (
                f"{shares[label]:.0%} of cluster {names[label]} comes from "
                f"{titles[largest[label]]}, against {usual[label]:.0%} of all rows."
            )
        is_named |= is_lopsided
