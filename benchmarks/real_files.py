"""Every public file clusters with one short command, or says what to add or why it cannot.

Usage: python benchmarks/real_files.py DATA   (a folder with real/)
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import Targets, stored_ari

# For each file, the option that its first message must name.
NEEDS = {
    "corn.mat": ["--array", "trnX"],
    "penguins.csv": ["--missing", "drop"],
}
# For each file that is not read, the cause that its message must name.
REFUSED = {
    "SalinasA_corrected.mat": "Reshape",
    "tenx_filtered.h5": "10x",
    "tenx_matrix.mtx.gz": "Matrix Market",
}
ONLY_LABELS = ("coffee_labels.csv", "flowsom_gating_result.csv", "SalinasA_gt.mat")


def run(*arguments):
    command = [sys.executable, "-m", "daskclust", *map(str, arguments), "--no-report"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def main():
    targets, real = Targets(), Path(sys.argv[1], "real")
    with tempfile.TemporaryDirectory() as folder:
        for file in sorted(set(real.iterdir()) - {real / name for name in ONLY_LABELS}):
            command = ["legclust", file, "-o", out := Path(folder, file.name)]
            if cause := REFUSED.get(file.name):
                assert cause in run(*command).stderr
                continue
            if needed := NEEDS.get(file.name, []):
                assert needed[0] in run(*command).stderr
            done = run(*command, *needed)
            assert done.returncode == 0, done.stderr
            summary = json.loads((out / "summary.json").read_text())
            print(
                file.name,
                *needed,
                f"{len(summary['input']['columns'])} columns, {summary['n_clusters']} clusters",
            )
        for method in ("gmm", "legclust"):
            run(
                method,
                real / "ala2_state*",
                "--columns",
                "phi,psi",
                "-k",
                2,
                "-o",
                out := Path(folder, method),
            )
            targets.at_least(
                f"ala2 states by {method}: ARI", stored_ari(np.repeat([0, 1], 5001), out), 0.99
            )
    targets.finish()


if __name__ == "__main__":
    main()
