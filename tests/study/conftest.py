from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import BLOBS, TRUTH


@pytest.fixture
def table(daskclust):
    """Three blobs in x and y, dealt out to four files. The first blob has two parts in z."""
    rng = np.random.default_rng(0)
    part = (TRUTH == 0) & (np.arange(600) % 5 < 2)
    frame = pd.DataFrame({"x": BLOBS[:, 0], "y": BLOBS[:, 1], "z": rng.normal(20 * part)})
    frame = frame.assign(kind=np.take(["a", "b", "c"], TRUTH)).iloc[rng.permutation(600)]
    Path("data").mkdir()
    for number in range(4):
        frame[150 * number : 150 * (number + 1)].to_csv(f"data/{number}.csv", index=False)
    lines = ["file,group,dose", "3.csv,treated,10", "0.csv,control,0", "1,control,0"]
    Path("sheet.csv").write_text("\n".join([*lines, "data/2.csv,treated,2.5"]))
    return frame.assign(part=part[frame.index], file=np.arange(600) // 150).reset_index(drop=True)
