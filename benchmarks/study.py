"""Whole studies: cytometry with planted shifts, a biased simulation, and the cost of the tables.

Usage: python benchmarks/study.py FOLDER DATA [cytometry | dynamics | tables | umap | outside]

DATA is a folder with real/ and labelled/. `tables` needs 10 GB in FOLDER.
"""

import subprocess
import sys
import time
import warnings
from array import array
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import flowio
import numpy as np
import pandas as pd
from common import large_folder, run_command, run_parts
from cytometry_like import draw_events, draw_populations
from datasets import digits, labelled
from planted_study import POPULATIONS, write_study
from sklearn.metrics import silhouette_score

from daskclust import load_model, open_result, run
from daskclust.results import envelope
from daskclust.results.sample import Sample
from daskclust.results.status import read_status

DATA = Path(sys.argv[2])
HEAD = """
input: {path: '*.fcs', samples: samples.csv, aliases: {CD8a: CD8}, where: l/d < 5000}
steps:
"""
# For each step, the table of names that is written once it has run.
STEPS = {
    "- {method: legclust, name: clusters, exclude: [l/d, GFP]}": "lineages.csv",
    "- {method: name, name: lineages, model: clusters, names: lineages.csv}": None,
    "- {method: legclust, name: t, within: 'lineages:T cells', columns: [CD4, CD8, TCR*, NK1/1]}": (
        "subsets.csv"
    ),
    "- {method: name, name: subsets, model: t, names: subsets.csv}": None,
}


def cytometry(targets):
    """The workflow grows step by step. A cluster is named after most of its cells."""
    with large_folder() as name:
        truth, flow = write_study(DATA / "real", folder := Path(name)), Path(name, "study.yaml")
        lineage = truth["population"].str.replace(r".* T cells", "T cells", regex=True)
        for count, table in enumerate(STEPS.values(), 1):
            flow.write_text(HEAD + "\n".join(list(STEPS)[:count]))
            result = run(flow, folder / "grown", report=count == len(STEPS))
            if table:
                known = lineage if count == 1 else truth["population"]
                most = known.groupby(result[result.steps[-1]].labels.compute()).agg(_commonest)
                most.drop(-1).rename_axis("cluster").rename("name").to_csv(folder / table)
        targets.at_least("steps that were not run again", len(result.summary["kept"]), 3)
        _check_shifts(targets, result, truth, lineage)
        _check_repeats(targets, flow, result)
        targets.at_most("the page, in MB", (result.path / "report.html").stat().st_size / 1e6, 5)


def _commonest(values):
    return values.mode()[0]


def _check_shifts(targets, result, truth, lineage):
    is_live, names = truth["population"] != "dead", result["subsets"].names.compute()
    targets.at_most("dead cells with a name", np.count_nonzero(names[~is_live]), 0)
    targets.at_least(
        "live cells with their own name", (names == truth["population"])[is_live].mean(), 0.95
    )
    for step, known in (("lineages", lineage), ("subsets", truth["population"])):
        is_counted = is_live & ((lineage == "T cells") | (step == "lineages"))
        planted = pd.crosstab(
            [truth["condition"], truth["file"]], known[is_counted], normalize="index"
        )
        table = result[step].tables["abundance"]
        found = table.pivot_table("share", ["condition", "file"], "name")
        shifts = [_shifts(each) for each in (planted, found)]
        for name, shift in shifts[0].items():
            error = 100 * abs(shifts[1].get(name, 0) / shift - 1)
            targets.at_most(f"{name}: error in a shift of {shift:.2f}, in %", error, 5)
    rare = [truth["population"] == list(POPULATIONS)[-1], names == list(POPULATIONS)[-1]]
    targets.at_least("F1 of the rare cells", 2 * (rare[0] & rare[1]).sum() / np.sum(rare), 0.9)


def _shifts(shares):
    means = shares.groupby("condition").mean()
    return means.loc["treated"] / means.loc["control"]


def _check_repeats(targets, flow, result):
    killed, on_processes = flow.with_name("killed"), flow.with_name("processes")
    process = subprocess.Popen(
        [sys.executable, "-m", "daskclust", "run", flow, "-o", killed], stdout=subprocess.DEVNULL
    )
    while not ((status := read_status(killed)) and status.reached.title.startswith("t: neigh")):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill(), process.wait()
    seconds = [run_command("run", flow, "-o", killed)[0]]
    seconds += [
        run_command("run", flow, "--set", "config.cluster=processes", "-o", on_processes)[0]
    ]
    for other, took in zip((killed, on_processes), seconds, strict=True):
        pairs = ((result[step].labels, open_result(other)[step].labels) for step in result.steps)
        differing = sum(int((a != b).sum().compute()) for a, b in pairs)
        targets.at_most(f"{other.name}, {took:.0f} s: labels that differ", differing, 0)


def dynamics(targets):
    path = DATA / "real/ala2_opes.COLVAR"
    workflow = Path(__file__).parents[1] / "workflows/dynamics.yaml"
    options = ("--columns", "phi,psi", "--bias", "opes.bias", "--temperature", 300)
    commands = {
        "the command": ("legclust", path, *options),
        "dynamics.yaml": ("run", workflow, "--set", f"input={path}"),
    }
    for name, command in commands.items():
        with TemporaryDirectory() as folder:
            run_command(*command, "--no-report", "-o", folder)
            table = open_result(folder).tables["clusters"]
        share = table["weighted_share"][table["phi"].between(0, 2.3)].sum()
        energy = 2.494 * np.log((1 - share) / share)
        targets.at_most(f"{name}: {energy:.2f} kJ/mol, off 8.8 by", abs(energy - 8.8), 1)


def tables(targets):
    """20,000,000 x 32 in 200 raw FCS files. One read is the run's own, into its copy."""
    rng, names = np.random.default_rng(0), [f"CD{number}" for number in range(32)]
    populations = draw_populations(rng)
    with large_folder() as name:
        for number in range(200):
            events = 150 * np.sinh(draw_events(*populations, rng, 100_000)[0])
            with Path(name, f"{number}.fcs").open("wb") as file:
                flowio.create_fcs(file, array("f", events.tobytes()), names)
        files, out = f"{name}/*.fcs", Path(name, "out")
        options = ("--fcs", "raw", "--memory", "1GiB", "--max-iter", 3, "-o", out)
        _, peak = run_command("kmeans", files, "-k", 24, *options, "--no-report")
        stages = open_result(out).summary["seconds"]
        (drawing, drawing_peak), starting = (
            run_command("report", out),
            run_command("status", out)[0],
        )
        read, seconds, report = stages["read"], stages["tables"], drawing - starting
        title = f"tables {seconds:.1f} s and report {report:.1f} s, over one read of {read:.1f} s"
        targets.at_most(title, (seconds + report) / read, 2)
        targets.at_most("peak MiB", max(peak, drawing_peak), 1024)
        _check_medians(targets, Path(name), open_result(out))


def _check_medians(targets, folder, result):
    parts = [flowio.FlowData(folder / f"{n}.fcs").events for n in range(200)]
    events = pd.DataFrame(np.concatenate(parts, dtype=np.float32).reshape(-1, 32))
    labels, ranges = result.labels.compute(), (events.max() - events.min()).to_numpy()
    groups = {"medians": [labels], "medians_by_file": [np.arange(len(labels)) // 100_000, labels]}
    for name, keys in groups.items():
        found = result.tables[name].dropna().iloc[:, -32:].to_numpy()
        errors = np.abs(found - events.groupby(keys).median().to_numpy())
        targets.at_most(
            f"{name}: largest error, in % of the range", 100 * (errors / ranges).max(), 0.5
        )


def umap(targets):
    """On the digits, whose classes it should keep apart better than two straight axes do."""
    rows, (truth,) = digits()
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), rows)
        seconds, _ = run_command("legclust", path, "--embedding", "umap", "-o", f"{folder}/out")
        table = open_result(f"{folder}/out").tables["embedding"]
    score = silhouette_score(table[["umap_1", "umap_2"]], truth[table["row"]])
    targets.at_least(f"UMAP in {seconds:.0f} s: silhouette of the classes", score, 0.5)


def outside(targets):
    """Each labelled set is fitted on half of its rows, without one class at a time."""
    cases = []
    for rows, (truth,) in labelled(DATA / "labelled").values():
        is_seen = np.random.default_rng(0).random(len(rows)) < 0.5
        for unseen in np.argsort(-np.bincount(truth)[1:])[1:4] + 1:
            cases.append(_fitted_without(rows, is_seen & (truth != unseen), truth == unseen))
    for margin, covered in product((1, 1.15, envelope.MARGIN), (envelope.COVERED, 0.998)):
        with patch.multiple(envelope, MARGIN=margin, COVERED=covered):
            rates = np.array([_flagged(*case) for case in cases])
        print(
            f"margin {margin}, covering {covered}: known rows {rates[:, 0].mean():.2%} (worst "
            f"{rates[:, 0].max():.2%}), rows of the unseen class {rates[:, 1].mean():.1%}"
        )
    worst = max(_flagged(*case)[0] for case in cases)
    targets.at_most("known rows that lie outside, in % and at worst", 100 * worst, 5)


def _fitted_without(rows, is_fitted, is_unseen):
    with TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), rows[is_fitted])
        result = run(
            {"input": path, "steps": [{"method": "legclust"}]}, f"{folder}/out", report=False
        )
        labels = load_model(result.path).predict(new := rows[~is_fitted].astype(float))
        return Sample.read(result.path, result.summary).profile, new, labels, is_unseen[~is_fitted]


def _flagged(profile, rows, labels, is_unseen):
    flags = envelope.Envelope.of(profile).outside(rows, labels)
    return flags[~is_unseen].mean(), flags[is_unseen].mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(cytometry, dynamics, tables, umap, outside)
