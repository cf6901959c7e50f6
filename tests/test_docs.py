"""The examples in the manual run as they stand, and its schemas and links are current."""

import json
import re
import shlex
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import scipy.io
from guides import GUIDES
from ruamel.yaml import YAML
from samples import BLOBS, REPOSITORY, save_csv, save_fcs, save_zarr
from sklearn.datasets import load_wine

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def examples(page):
    return re.findall(
        r"^```(sh|python|yaml|csv \S+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )


@pytest.fixture
def files(daskclust):
    for folder in ("workflows", "configs"):
        shutil.copytree(REPOSITORY / folder, folder)
    wine = load_wine()
    for name in ("wines.csv", "new_wines.csv"):
        save_csv(name, np.c_[wine.data, wine.target], [*wine.feature_names, "cultivar"])
    save_zarr("cells.zarr", BLOBS), save_zarr("more_cells.zarr", BLOBS + 0.1)
    scipy.io.savemat("data.mat", {"X": BLOBS})
    for name in ("COLVAR", "COLVAR.2"):
        np.savetxt(name, BLOBS / 5, header="#! FIELDS phi psi", comments="")
    Path("study").mkdir()
    events = 150 * np.sinh(np.c_[BLOBS, BLOBS[::-1, 0]] / 2.5)
    save_fcs("study/a.fcs", events, ["B1-A", "R1-A", "V1-A"], ["CD3", "CD4", "Viability"])


def drawn_if_it_shows_figures(page):
    shows = page.name in (*GUIDES, "results.md", "README.md")
    return pytest.param(page, marks=[pytest.mark.draws] if shows else [], id=page.name)


@pytest.mark.parametrize("page", [drawn_if_it_shows_figures(p) for p in PAGES if examples(p)])
def test_examples_run(page, files, daskclust):
    if page.name == "results.md":
        daskclust("gmm", "cells.zarr", "-k", 3, "--no-report", "-o", "mixture")
    write_input, check_result = GUIDES.get(page.name, (list, list))
    write_input()
    for language, text in examples(page):
        if language == "python":
            exec(text, {})
        elif language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language.startswith("csv"):
            Path(language.removeprefix("csv ")).write_text(text)
        for line in re.findall(r"^daskclust (.*)", text, re.MULTILINE):
            assert "could not be drawn" not in daskclust(*shlex.split(line))
    check_result()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or f"#-{anchor}\n" in path.read_text().lower().replace(" ", "-")


@pytest.mark.parametrize("kind", ["workflow", "config"])
def test_the_schemas_are_current_and_fit_the_examples(kind, daskclust):
    def keys(schema):
        return [set(each["properties"]) for each in (schema, *schema["$defs"].values())]

    stored = json.loads((REPOSITORY / f"docs/{kind}.schema.json").read_text())
    assert keys(stored) == keys(json.loads(daskclust("schema", kind)))
    for path in (REPOSITORY / f"{kind}s").glob("*.yaml"):
        values = YAML(typ="safe", pure=True).load(path)
        jsonschema.validate(values, stored)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(values | {"misspelt": 1}, stored)
