import pytest
from samples import REPOSITORY

from daskclust import InputError
from daskclust.cluster.config import Config
from daskclust.workflow.loader import load
from daskclust.workflow.schema import Workflow

VALID = """\
input:
  path: data.csv
  columns: [NO, CO, ON]
steps:
  - method: gmm
    n_components: 3
    tol: 1e-6
output: out
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data.csv").touch()
    return tmp_path / "flow.yaml"


def test_yaml_is_read_as_a_chemist_means_it(path):
    path.write_text(VALID)
    workflow = load(Workflow, path)
    assert workflow.input.columns == ["NO", "CO", "ON"]
    assert workflow.steps[0].tol == 1e-6
    assert workflow.output.path == path.parent / "out"


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("n_components", "n_componets", 6, "Did you mean 'n_components'"),
        ("output", "ouptut", 8, "Did you mean 'output'"),
        ("gmm", "gmn", 5, "Did you mean 'gmm'"),
        ("data.csv", "date.csv", 2, "Did you mean 'data.csv'"),
        ("tol: 1e-6", "covariance_type: diagonal", 7, "Did you mean 'diag'"),
        ("tol: 1e-6", "tol: small", 7, "tol: Input should be a valid number"),
        ("tol: 1e-6", "n_components: 4", 7, "duplicate key"),
        ("tol: 1e-6", "name: ../up", 7, "folder name"),
        (": 3", ": true", 6, "should be a count"),
        ("gmm\n    n_components: 3", "kmeans", 5, "n_clusters: This key is required"),
        ("method: gmm", "name: a", 5, "needs a method"),
        ("ON]", "1.50]", 3, "in quotes"),
        ("ON]", "ON", 4, "expected ','"),
        ("output: out", "  - {method: gmm, n_components: 2}", 4, "its own name"),
        ("output: out", "preprocess: standardize", 8, "key: value"),
    ],
)
def test_a_mistake_gets_its_line_and_a_hint(path, old, new, line, message):
    path.write_text(VALID.replace(old, new))
    with pytest.raises(InputError, match=rf"flow.yaml, line {line}: .*{message}"):
        load(Workflow, path)


@pytest.mark.parametrize("content", [b"", b"- a", b"\xff\xfe\x00", b"[" * 5000])
def test_a_file_that_is_no_workflow_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"flow\.yaml"):
        load(Workflow, path)


@pytest.mark.parametrize("config", sorted(REPOSITORY.glob("configs/*.yaml")), ids=lambda p: p.name)
def test_the_shipped_configs_load(config):
    assert f"cluster: {load(Config, config).cluster}" in config.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
        "steps: &loop [*loop]",
        "steps: " + "[" * 20 + "]" * 20,
        "# padding\n" * 30_000,
    ],
    ids=["aliases", "loop", "deep", "large"],
)
def test_yaml_past_the_limits_is_refused(path, text):
    path.write_text(text)
    with pytest.raises(InputError, match=r"Simplify it|at most"):
        load(Workflow, path)
