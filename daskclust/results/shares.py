"""How much of the data each cluster of a finished step stands for."""

from typing import Any, NamedTuple


class Shares(NamedTuple):
    """Lists by cluster. The last entry is for rows that count, but have no cluster."""

    sizes: list[int]
    shares: list[float]  # of the total weight
    is_weighted: bool

    @staticmethod
    def of(summary: dict[str, Any]) -> Shares:
        unlabelled = summary["rows_without_cluster"] - summary.get("rows_skipped", 0)
        sizes = [*summary["cluster_sizes"], unlabelled]
        if weighted := summary.get("weighted_shares"):
            return Shares(sizes, [*weighted, max(1 - sum(weighted), 0.0)], is_weighted=True)
        total = sum(sizes)
        return Shares(sizes, [size / total for size in sizes], is_weighted=False)
