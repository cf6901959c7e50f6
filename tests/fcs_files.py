"""FCS files written byte by byte, in any layout and with any fault."""

from pathlib import Path

import numpy as np

from daskclust import open_data

CHANNELS, MARKERS = ["FITC-A", "PE-A", "APC-A"], ["CD3", "CD19", "CD14"]
SPILL = np.array([[1, 0.3, 0], [0.05, 1, 0.2], [0, 0.1, 1]])
KINDS = np.random.default_rng(0).permutation(np.arange(600) % 3)
# Whole numbers. Each kind of cell is bright in one channel.
CELLS = np.round(
    (300 + 20_000 * np.eye(3))[KINDS] * np.random.default_rng(1).lognormal(0, 0.2, (600, 3))
)
DATA_START = 4096


def matrix_text(matrix=SPILL, names=CHANNELS):
    return ",".join(map(str, [len(matrix), *names, *matrix.ravel()]))


def write_fcs(
    path,
    events=CELLS,
    channels=CHANNELS,
    markers=(),
    keywords=None,
    *,
    types=None,
    order="little",
    delimiter="|",
    header_shift=(0, 0),
    text_shift=(0, 0),
):
    """`types` are such as F32 and I24. A keyword that is None is left out."""
    types = types or ["F32"] * len(channels)
    data = np.hstack([_stored(*each, order) for each in zip(events.T, types, strict=True)])
    span = np.array([DATA_START, DATA_START + data.size - 1])
    pairs = dict(zip(("$BEGINDATA", "$ENDDATA"), span + text_shift, strict=True))
    pairs |= {"$BYTEORD": "1,2,3,4" if order == "little" else "4,3,2,1", "$MODE": "L"}
    pairs |= {"$DATATYPE": types[0][0], "$PAR": len(channels), "$TOT": len(events)}
    for n, (channel, kind) in enumerate(zip(channels, types, strict=True), 1):
        pairs[f"$P{n}S"] = markers[n - 1] if markers else None
        pairs |= {f"$P{n}N": channel, f"$P{n}B": kind[1:], f"$P{n}E": "0,0", f"$P{n}R": 2**18}
        pairs[f"$P{n}DATATYPE"] = kind[0] if kind[0] != types[0][0] else None
    words = [
        str(word).replace(delimiter, 2 * delimiter)
        for pair in (pairs | (keywords or {})).items()
        if pair[1] is not None
        for word in pair
    ]
    text = delimiter.join(["", *words, ""]).encode()
    offsets = "".join(f"{n:8}" for n in (58, 57 + len(text), *(span + header_shift), 0, 0))
    head = f"FCS3.1    {offsets}".encode() + text
    Path(path).write_bytes(head.ljust(DATA_START) + data.tobytes() + b"0" * 8)
    return path


def _stored(values, kind, order):
    size = int(kind[1:]) // 8
    numbers = values.astype("<u8" if kind[0] == "I" else f"<f{size}")
    in_bytes = numbers.view("u1").reshape(len(values), numbers.itemsize)[:, :size]
    return in_bytes if order == "little" else in_bytes[:, ::-1]


def described(data, **options):
    return open_data(data, **options).describe()
