"""Goes through a step's labelled rows, and writes the tables and the profile that describe them."""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from daskclust.inputs.dataset import Dataset
from daskclust.inputs.table import spans_of
from daskclust.locations import LABELS
from daskclust.results.arrays import open_array, read_lazily, write_array, write_labels
from daskclust.results.batches import lopsided_clusters
from daskclust.results.census import Census, take_census
from daskclust.results.energies import free_energies, measure_surface, seldom_visited
from daskclust.results.envelope import rows_outside
from daskclust.results.exports import FileLabels, short_names, smiles_of, write_states
from daskclust.results.fingerprints import medoids
from daskclust.results.labelled import LabelledRows
from daskclust.results.medians import LARGEST_ERROR, measure_medians
from daskclust.results.profile import PROFILE, Profile, write_profile
from daskclust.results.sample import Sample
from daskclust.results.tables import Tables
from daskclust.runtime.budget import current_budget
from daskclust.workflow.steps import OUTSIDE, Outcome

# Columns dominate if they are this much wider than the median one, and hold this much variance.
DOMINANT_WIDTH, DOMINANT_SHARE = 10, 0.9
MOST_REMARKS = 5  # of one kind
NOTABLE_OUTSIDE = 0.02  # of a file. Of rows like those of the fit, fewer are


def mark_outside(
    outcome: Outcome, data: Dataset, labelled: LabelledRows, folder: Path
) -> list[int]:
    """Write which rows lie outside what the model has seen. Returns their number in each file."""
    assert outcome.envelope
    write_array(folder / OUTSIDE, rows_outside(labelled, outcome.envelope))
    flags = FileLabels(data, open_array(folder / OUTSIDE))
    return [
        sum(int((flags.of(file, *span) == 1).sum()) for span in spans_of(size, 1))
        for file, size in enumerate(flags.sizes)
    ]


def unlabel_outside(folder: Path) -> dict[int, int]:
    """Returns the number of rows with each label."""
    labels, flags = (read_lazily(folder / name) for name in (LABELS, OUTSIDE))
    found = write_labels(new := folder / f".{LABELS}", da.where(flags == 1, np.int32(-1), labels))
    shutil.rmtree(folder / LABELS)
    new.rename(folder / LABELS)
    return found


def describe(
    outcome: Outcome, data: Dataset, labelled: LabelledRows, summary: dict[str, Any], folder: Path
) -> None:
    """The findings are added to the summary."""
    model, rows = outcome.model, data.rows(outcome.model.missing)
    n_skipped = rows.n_input - rows.n_rows
    sizes = [*summary["cluster_sizes"], summary["rows_without_cluster"] - n_skipped]
    census = take_census(labelled, sizes)
    medians = measure_medians(labelled, census, _has_room_for_medians_by_file(census))
    profile = Profile.of(labelled, census, medians.overall)
    thermal_energy = data.reading.thermal_energy
    energies = free_energies(census.block_masses, thermal_energy) if thermal_energy else None
    if labelled.n_unlisted:
        packed = data.outline.but(missing=model.missing)
        chosen = medoids(packed, census.sample.rows, census.sample.labels, summary["n_clusters"])
    else:
        chosen = profile.representatives()
    smiles, names = smiles_of(data, chosen), model.cluster_names_
    tables = Tables(folder, data, labelled, census, profile, names, energies, chosen, smiles)
    tables.write(medians.by_file)
    write_states(folder, data, chosen)
    if "rows_outside" in summary:
        tables.write_outside(np.array(summary["rows_outside"]))
    summary["input"] = data.describe() | {"rows": data.file_sizes}
    summary["median_error"] = LARGEST_ERROR
    optional = {
        "rows_skipped": n_skipped,
        "weighted_shares": rows.weights and profile.shares[:-1].tolist(),
        "samples": data.contents.sheet,
        "representative_smiles": smiles,
    }
    summary |= {key: value for key, value in optional.items() if value}
    sample, surface = Sample(summary, profile, labelled.steps), None
    summary["scores"]["silhouette"] = sample.silhouette
    if energies:
        pairs = np.transpose(energies)
        summary["free_energies"] = np.where(np.isnan(pairs), None, pairs).tolist()  # type: ignore[call-overload]
        summary["thermal_energy"] = [thermal_energy, data.reading.energy_unit or "kJ/mol"]
        surface = measure_surface(rows, sample.projection())
    write_profile(folder / PROFILE, profile, labelled.steps, surface)
    summary["remarks"] = list(_remarks(summary, census))
    is_by_distance = model._uses_distances or data.preprocess.pca
    if is_by_distance and not (
        data.fitted or data.preprocess.tica or labelled.ranking or data.holds_raw_counts
    ):
        _warn_of_dominance(profile, labelled.names[: labelled.n_features])


def _has_room_for_medians_by_file(census: Census) -> bool:
    if len(census.counts) == 1:
        return False
    if 4 * 8 * census.counts.size * census.ends.shape[1] <= current_budget().driver:
        return True
    warnings.warn("The medians by file were left out. Raise --memory for them.", stacklevel=1)
    return False


def _remarks(summary: dict[str, Any], census: Census) -> Iterator[str]:
    files = short_names(summary["input"]["files"], "/")
    names = summary.get("cluster_names") or list(map(str, range(summary["n_clusters"])))
    lopsided = lopsided_clusters(census.counts, files, summary.get("samples", {}), names)
    yield from _some(list(lopsided), "more clusters come from one file or batch")
    if outside := summary.get("rows_outside"):
        yield from _on_outside(outside, census.counts.sum(axis=1), files)
    if "thermal_energy" in summary and len(seldom := seldom_visited(census.block_masses)):
        listed = ", ".join(names[label] for label in seldom[:MOST_REMARKS])
        yield (
            f"The weight of cluster {listed}{' and others' * (len(seldom) > MOST_REMARKS)} comes "
            "from a short stretch of time, so its free energy is less certain than its error says."
        )


def _on_outside(counts: Sequence[int], sizes: np.ndarray, files: Sequence[str]) -> Iterator[str]:
    yield f"{sum(counts):,} of {sizes.sum():,} rows lie outside what the model has seen."
    shares = counts / np.maximum(sizes, 1)
    notable = [at for at in np.argsort(-shares, kind="stable") if shares[at] > NOTABLE_OUTSIDE]
    lines = [f"{shares[at]:.1%} of {files[at]} lies outside." for at in notable if len(files) > 1]
    yield from _some(lines, f"more files have over {NOTABLE_OUTSIDE:.0%} outside")


def _some(remarks: Sequence[str], more: str) -> Iterator[str]:
    yield from islice(remarks, MOST_REMARKS)
    if len(remarks) > MOST_REMARKS:
        yield f"{len(remarks) - MOST_REMARKS:,} {more}."


def _warn_of_dominance(profile: Profile, labels: list[str]) -> None:
    variances = profile.overall.variance
    if len(varying := np.sort(variances[variances > 0])) < 2:
        return
    is_wide = variances > DOMINANT_WIDTH**2 * varying[(len(varying) - 1) // 2]
    if (share := variances[is_wide].sum() / variances.sum()) > DOMINANT_SHARE:
        widest = [labels[at] for at in np.argsort(-variances[: len(labels)]) if is_wide[at]]
        warnings.warn(
            f"{share:.1%} of the variance lies in {', '.join(map(repr, widest[:5]))}"
            f"{' and others' if len(widest) > 5 else ''}, so the other columns hardly count. Use "
            "--standardize, or leave out what is no measurement with --exclude.",
            stacklevel=1,
        )
