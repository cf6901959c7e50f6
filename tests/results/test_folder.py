import json
from itertools import count
from pathlib import Path

import pytest

from daskclust import InputError
from daskclust.locations import RESULT_MARKS
from daskclust.results.folder import ResultFolder

OLD, NEW = ["a", "step/b", "gone/c"], ["a", "step/b", "d"]


def write(path, files, text, overwrite=False):
    folder = ResultFolder(path, files, fingerprint=text)
    with folder.writing(overwrite) as staging:
        for name in files:
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
        folder.publish({})


def contents(path):
    files = (file for file in path.rglob("*") if file.is_file() and file.name not in RESULT_MARKS)
    return {file.relative_to(path).as_posix(): file.read_text() for file in files}


def test_overwriting_touches_only_our_files(tmp_path):
    write(tmp_path, OLD, "old")
    mine = {"notes.txt": "mine", "gone/notes.txt": "mine"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, NEW, "new")
    write(tmp_path, NEW, "new", overwrite=True)
    assert contents(tmp_path) == mine | dict.fromkeys(NEW, "new")


@pytest.mark.parametrize("name", ["a", "step", "summary.json"])
def test_a_users_file_of_the_same_name_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="never replaced"):
        write(tmp_path, NEW, "new", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_summary_cannot_claim_files_outside_its_folder(tmp_path):
    write(tmp_path / "out", OLD, "old")
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out/summary.json").write_text(
        json.dumps({"format_version": 1, "files": ["../mine"]})
    )
    with pytest.raises(InputError, match="never replaced"):
        write(tmp_path / "out", ["d"], "new", overwrite=True)
    assert (tmp_path / "mine").exists()


def test_a_failed_run_keeps_the_old_result(tmp_path):
    write(tmp_path, OLD, "old")
    with pytest.raises(ZeroDivisionError), ResultFolder(tmp_path, NEW).writing(True) as staging:
        (staging / "a").write_text(str(1 / 0))
    assert contents(tmp_path) == dict.fromkeys(OLD, "old")
    assert ResultFolder(tmp_path, OLD, "old").is_finished()


@pytest.mark.parametrize("moves", range(2, 8))
def test_a_run_killed_while_moving_is_completed_by_the_next(moves, tmp_path, monkeypatch):
    write(tmp_path, OLD, "old")
    replace, calls = Path.replace, count()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *a: replace(*a) if next(calls) < moves else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            write(tmp_path, NEW, "new", overwrite=True)
    assert not ResultFolder(tmp_path, NEW, "new").is_finished()
    with ResultFolder(tmp_path, NEW, "new").writing(overwrite=False):
        pass
    assert contents(tmp_path) == dict.fromkeys(NEW, "new")
    assert ResultFolder(tmp_path, NEW, "new").is_finished()


def test_two_runs_cannot_write_at_once(tmp_path):
    with ResultFolder(tmp_path, NEW).writing(False), pytest.raises(InputError, match="Another run"):
        write(tmp_path, OLD, "old")
