"""Twelve raw FCS files with known populations, made of the gated events of FlowSOM's sample."""

import csv
from array import array

import flowio
import numpy as np
import pandas as pd

EVENTS, DEAD, RARE = 50_000, 0.08, 0.001
# Shares of the live cells in controls, and how many times as frequent treatment makes them.
POPULATIONS = {
    "B cells": (0.30, 0.5),
    "NK cells": (0.05, 2.0),
    "CD4 T cells": (0.39, 1.0),
    "CD8 T cells": (0.12, 1.6),
    "gd T cells": (0.09, 0.8),
    "NK T cells": (0.05, 1.0),
    "rare cells": (RARE, 1.0),
}


def write_study(real, folder):
    """Also writes samples.csv. Returns each event's file, condition and population."""
    source = flowio.FlowData(real / "flowsom_raw.fcs")
    with (real / "flowsom_gating_result.csv").open() as lines:
        gates = np.array([row[0] for row in csv.reader(lines)])
    events, truths, sheet = source.as_array(preprocess=False), [], []
    for number in range(12):
        rng, condition = np.random.default_rng(number), ("control", "treated")[number % 2]
        kinds = _draw_kinds(rng, condition)
        # Between two real events of a kind. Copies of single ones would be clusters of their own.
        a, b = (events[_draw_events(rng, kinds, gates)] for _ in "ab")
        values = a + (b - a) * rng.uniform(0, 1, (EVENTS, 1))
        for kind, marker, level in (("dead", "l/d", 25_000), ("rare cells", "CD8", 5000)):
            amounts = (kinds == kind) * level * rng.lognormal(0, 0.3, EVENTS)
            values += np.outer(amounts, _dye(source, marker))
        values = rng.normal(values, np.hypot(0.03 * values, 20))
        markers = ["CD8a" if each == "CD8" and number >= 9 else each for each in source.pns_labels]
        with (folder / (name := f"mouse{number + 1}.fcs")).open("wb") as file:
            stored = array("f", values.astype(np.float32).tobytes())
            flowio.create_fcs(
                file, stored, source.pnn_labels, markers, {"spill": source.text["spill"]}
            )
        sheet.append({"file": name, "condition": condition, "batch": 1 + number // 4})
        truths.append(pd.DataFrame({"file": name, "condition": condition, "population": kinds}))
    pd.DataFrame(sheet).to_csv(folder / "samples.csv", index=False)
    return pd.concat(truths, ignore_index=True)


def _draw_kinds(rng, condition):
    shares, shifts = np.transpose(list(POPULATIONS.values()))
    shares = shares * shifts ** (condition == "treated") * rng.lognormal(0, 0.08, len(shares))
    return rng.choice([*POPULATIONS, "dead"], EVENTS, p=[*(1 - DEAD) * shares / shares.sum(), DEAD])


def _draw_events(rng, kinds, gates):
    """Dead cells are of any kind, gated or not. Rare ones are B cells that will get CD8."""
    drawn = rng.integers(len(gates), size=EVENTS)
    for kind in POPULATIONS:
        own = np.flatnonzero(gates == kind.replace("rare", "B"))
        drawn[kinds == kind] = rng.choice(own, np.count_nonzero(kinds == kind))
    return drawn


def _dye(source, marker):
    """What each channel records of one unit of that marker's dye."""
    count, *entries = source.text["spill"].split(",")
    channels = [source.pnn_labels.index(name) for name in entries[: int(count)]]
    spill = np.array(entries[int(count) :], float).reshape(len(channels), -1)
    signal = np.zeros(len(source.pnn_labels))
    signal[channels] = spill[channels.index(source.pns_labels.index(marker))]
    return signal
