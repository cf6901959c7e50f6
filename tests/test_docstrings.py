"""Every public name has a numpydoc docstring, with an example that runs."""

import doctest
import inspect
import re

import pytest
from samples import REPOSITORY

import daskclust
from daskclust.data.preprocessing import Preprocessing
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.options import PreprocessOptions, Reading

PAGES = set((REPOSITORY / "docs").glob("*.md")) - {REPOSITORY / "docs/architecture.md"}
MANUAL = "".join(page.read_text() for page in PAGES)


def members(kind):
    """Its methods and properties that are ours and have no underscore in front."""
    for name, member in inspect.getmembers_static(kind):
        function = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(function) and function.__module__.startswith("daskclust")
        if is_ours and not name.startswith("_"):
            yield name, function


def public_names():
    for name in daskclust.__all__:
        yield name, (value := getattr(daskclust, name))
        if inspect.isclass(value):
            yield from ((f"{name}.{each}", function) for each, function in members(value))
    # Users are handed these two, whose members are public only if the manual calls them.
    for kind in (Dataset, Preprocessing):
        yield kind.__name__, kind
        for name, function in members(kind):
            if f".{name}(" in MANUAL:
                yield f"{kind.__name__}.{name}", function


PUBLIC = dict(public_names())


def sections(value):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(section):
    lines = re.findall(r"^(\w[\w, ]*?)(?: :.*)?$", section, re.MULTILINE)
    return [name for line in lines for name in line.split(", ")]


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - {"Dataset", "Preprocessing"}))
def test_the_parameters_and_the_result_are_described(name):
    value, found = PUBLIC[name], sections(PUBLIC[name])
    signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    if not any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        parameters = [each for each in signature.parameters if each != "self"]
        assert entries(found.get("Parameters", "")) == parameters
    assert ("Returns" in found) == (signature.return_annotation not in (None, "None"))
    if re.match(r"[\w. :]*(array|Array)\b", found.get("Returns", "")):
        assert "shape" in found["Returns"].lower()


def test_every_option_of_open_data_is_described():
    described = entries(sections(daskclust.open_data)["Other Parameters"])
    assert set(described) == {*Reading.model_fields, *PreprocessOptions.model_fields}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        sections(PUBLIC[name])["Examples"], {}, name, "", 0
    )
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed
