"""FCS files of real instruments, populations in raw flow data, and the constants behind both.

Usage: python benchmarks/cytometry.py DATA [instruments | gating | cofactors | compensation]

DATA is a folder with real/. `instruments` needs `pip install --no-deps fcsparser`, which brings
both the files and an independent reader.
"""

import csv
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import flowio
import numpy as np
import zarr
from common import run_command, run_parts
from sklearn.metrics import adjusted_rand_score

from daskclust import InputError, LEGClust, open_data
from daskclust.inputs.formats.fcs.cofactors import WIDTHS, negative_width

CORRUPT = ("corrupted.fcs", "sample_header.fcs")  # the second has no events, on purpose
# For each kind of panel: the negatives' centre, their width, and the levels of stained cells.
PANELS = {
    "narrow negatives": (0, 8, (100, 3000)),
    "usual negatives": (30, 60, (750, 30_000)),
    "wide negatives": (0, 700, (9000, 150_000)),
    "spectral scale": (500, 3000, (40_000, 1_000_000)),
    "scale to 1,000": (0.1, 0.3, (4, 200)),
    "no negative values": (400, 50, (3000, 60_000)),
    "clipped at zero": (0, 700, (9000, 150_000)),
    "logarithmic amplifiers": (4, 1, (60, 2000)),
}


class OldArray(np.ndarray):
    """With a method that fcsparser calls and NumPy 2 has dropped."""

    def newbyteorder(self):
        return np.asarray(self).view(self.dtype.newbyteorder())


def instruments(targets):
    import fcsparser  # noqa: PLC0415

    fromfile = fcsparser.api.fromfile
    fcsparser.api.fromfile = lambda *arguments, **named: fromfile(*arguments, **named).view(
        OldArray
    )
    folder = Path(fcsparser.__file__).parent / "tests/data"
    files = [file for file in sorted(folder.rglob("*")) if file.suffix in (".fcs", ".lmd")]
    outcomes = Counter()
    for file in (file for file in files if file.name not in CORRUPT):
        options = {}
        try:
            open_data(file).describe()
        except InputError as error:
            options = {"fcs": "raw"} if "--fcs raw" in str(error) else {}
        keywords, frame = fcsparser.parse(str(file), channel_naming="$PnN", dtype="float64")
        data = open_data(file, columns=f"0..{frame.shape[1] - 1}", arcsinh=0, **options)
        rows = data.rows("error")
        ours = np.concatenate(rows.blocks(rows.plan(None)).compute())
        is_same = np.allclose(ours, scaled(keywords, frame), rtol=1e-6, atol=1e-6)
        outcome = "differs" if not is_same else "same with --fcs" if options else "same unaided"
        outcomes[outcome] += 1
        print(f"{file.name:72} {outcome}")
    targets.at_most(f"files that differ, of {dict(outcomes)}", outcomes["differs"], 0)


def scaled(keywords, frame):
    """fcsparser gives the values as stored. This applies what the standard says of them."""
    for number, name in enumerate(frame, 1):
        decades, lowest = map(float, keywords[f"$P{number}E"].split(","))
        if decades and keywords["$DATATYPE"] == "I":
            exponent = decades * frame[name] / float(keywords[f"$P{number}R"])
            frame[name] = (lowest or 1) * 10**exponent
        elif name.lower() in ("time", "hdr-t"):
            frame[name] *= float(keywords.get("$TIMESTEP", 1))
        else:
            frame[name] /= float(keywords.get(f"$P{number}G", 1))
    if "SPILL" in keywords:
        count, *entries = keywords["SPILL"].split(",")
        names, matrix = entries[: int(count)], np.array(entries[int(count) :], float)
        frame[names] = np.linalg.solve(matrix.reshape(len(names), -1).T, frame[names].T).T
    return frame.to_numpy()


def gating(targets):
    """300,000 events, each a real one with noise in proportion to its values and beside them."""
    real = Path(sys.argv[1], "real")
    file = flowio.FlowData(real / "flowsom_raw.fcs")
    with (real / "flowsom_gating_result.csv").open() as lines:
        gates = np.array([row[0] for row in csv.reader(lines)])
    for seed, (relative, absolute) in enumerate([(0.01, 5), (0.02, 10), (0.03, 20), (0.05, 30)]):
        rng = np.random.default_rng(seed)
        drawn = rng.integers(len(gates), size=300_000)
        events = file.as_array(preprocess=False)[drawn]
        events = rng.normal(events, np.hypot(relative * events, absolute))
        with tempfile.TemporaryDirectory() as folder:
            path, out = Path(folder, "x.fcs"), Path(folder, "out")
            save(path, events, file.pnn_labels, file.pns_labels, spill=file.text["spill"])
            run_command("legclust", path, "--fcs", "raw", "--no-report", "-o", out)
            labels, truth = zarr.open_array(out / "labels.zarr", mode="r")[:], gates[drawn]
        name, is_gated = f"noise of {relative:.0%} and {absolute}", truth != "Unlabeled"
        score = adjusted_rand_score(truth[is_gated], labels[is_gated])
        targets.at_least(f"{name}: ARI against the gating", score, 0.95)
        cd4 = Counter(labels[truth == "CD4 T cells"].tolist())
        targets.at_least(f"{name}: CD4 cells in one cluster", max(cd4.values()) / cd4.total(), 0.95)


def cofactors(targets):
    """The ARI with the default, with a cofactor of 150, and with multiples of the width."""
    multiples = (0.1, 0.3, 1, WIDTHS, 10, 30, 100)
    print(f"{'widths:':24}", *(f"{each:5g}" for each in multiples), "  150")
    for seed, kind in enumerate(PANELS):
        events, truth = panel(kind, np.random.default_rng(seed))
        names = [f"FL{number}-A" for number in range(events.shape[1])]
        with tempfile.TemporaryDirectory() as folder:
            path = save(Path(folder, "x.fcs"), events, names)
            if kind == "logarithmic amplifiers":
                save_logarithmic(path, events)
            widths = [negative_width(values) for values in events.T]
            tried = [
                {name: each * width for name, width in zip(names, widths, strict=True) if width}
                for each in multiples
            ]
            *scores, default = (
                adjusted_rand_score(truth, fitted(open_data(path, fcs="raw", arcsinh=arcsinh)))
                for arcsinh in (*tried, 150, None)
            )
        print(f"{kind:24}", *(f"{each:5.2f}" for each in scores))
        targets.at_least(f"{kind}: ARI with the default", default, 0.95)


def panel(kind, rng, size=20_000):
    """Six populations in five channels. Two differ from the others only by a dim stain."""
    centre, width, (dim, bright) = PANELS[kind]
    levels = np.zeros((6, 5))
    levels[[0, 1, 1, 2, 3, 4], [0, 0, 1, 2, 2, 3]] = bright, bright, dim, bright, bright, bright
    levels[3, 4] = dim
    truth = rng.choice(6, size, p=[0.35, 0.15, 0.2, 0.1, 0.1, 0.1])
    stains = levels[truth] * rng.lognormal(0, 0.3, (size, 5))
    events = stains + rng.normal(centre, width, (size, 5))
    return events.clip(0) if kind == "clipped at zero" else events, truth


def compensation(targets):
    """Whether drawn panels, raw and compensated, are told apart by their values."""
    rng, outcomes = np.random.default_rng(0), Counter()
    for trial in range(300):
        signals, _ = panel(list(PANELS)[trial % 5], rng, size=5000)
        signals *= 200_000 / signals.max()
        true = np.eye(5) + (1 - np.eye(5)) * rng.exponential(0.1, (5, 5)) * (
            rng.random((5, 5)) < 0.5
        )
        stated = np.where(np.eye(5), 1, true * rng.uniform(0.8, 1.2, (5, 5)))  # never quite right
        names = list("ABCDE")
        spill = ",".join(map(str, [5, *names, *stated.ravel()]))
        raw = signals @ true
        for state, events in (("raw", raw), ("compensated", raw @ np.linalg.inv(stated))):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    data = open_data(save(Path(folder, "x.fcs"), events, names, spill=spill))
                    is_right = data.tables[0].fcs_state.startswith(state)
                    outcomes[f"{state}: {'right' if is_right else 'wrong'}"] += 1
                except InputError:
                    outcomes[f"{state}: asked"] += 1
    print(dict(sorted(outcomes.items())))
    targets.at_most("raw files taken for compensated", outcomes["raw: wrong"], 0)
    targets.at_most("compensated files taken for raw", outcomes["compensated: wrong"], 0)


def fitted(data):
    return np.asarray(LEGClust().fit_predict(data))


def save(path, events, channels, markers=None, **keywords):
    with path.open("wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), channels, markers, keywords)
    return path


def save_logarithmic(path, events):
    """As 1,024 steps over four decades, which flowio cannot write."""
    stored = (256 * np.log10(events.clip(1, 9900))).round().astype("<u2")
    text = f"/$BYTEORD/1,2/$DATATYPE/I/$PAR/{stored.shape[1]}/$TOT/{len(stored)}/" + "".join(
        f"$P{n + 1}N/FL{n}-A/$P{n + 1}B/16/$P{n + 1}R/1024/$P{n + 1}E/4,1/"
        for n in range(stored.shape[1])
    )
    ends = (58, 57 + len(text), 58 + len(text), 57 + len(text) + stored.nbytes, 0, 0)
    header = "FCS2.0    " + "".join(f"{end:8}" for end in ends)
    path.write_bytes((header + text).encode() + stored.tobytes())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(instruments, gating, cofactors, compensation)
