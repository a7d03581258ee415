"""A copied or moved results folder, or study, is a study of its own."""

import shutil

import pytest

from studies import ONCE, StudyFolder, succeeded
from support import joulefront


def _contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _launches(study, results):
    study.results = study.folder / results
    return [row for row in study.rows("launches") if row["phase"] == "measure"]


@pytest.mark.slow
def test_a_copy_gets_its_own_launches_and_a_renamed_folder_keeps_them(study):
    study.script("solver", "true")
    study.configure(programs={"p": {"run": "./solver"}}, repeats=ONCE)
    succeeded(study.run("one/state/tables.done", "--config", "results=one"))
    shutil.copytree(study.folder / "one", study.folder / "two")
    before = _contents(study.folder / "one")
    study.script("solver", "true again")
    study.configure(programs={"p": {"run": "./solver --new"}}, repeats=ONCE)
    succeeded(study.run("--config", "results=two"))
    assert _contents(study.folder / "one") == before
    assert [row["current"] for row in _launches(study, "two")] == [False, True]
    assert study.rows("recommendations")[0]["command"].endswith("./solver --new")

    (study.folder / "two").rename(study.folder / "three")
    shutil.rmtree(study.folder / "three/tables")
    succeeded(joulefront("study", "tables", "three/state/study.json", cwd=study.folder))
    assert len(_launches(study, "three")) == 2
    assert not (study.folder / "two").exists()


@pytest.mark.slow
def test_a_moved_study_uses_no_build_that_knows_its_old_place(tmp_path):
    # As make does, this build keeps a product that exists. That holds its own path, as an rpath.
    build = "[ -e {build}/p ] || echo cat {build}/data > {build}/p; echo solved > {build}/data"
    programs = {"p": {"build": build, "run": "sh {build}/p", "check": "solved"}}
    old = StudyFolder(tmp_path / "old").configure(programs=programs, repeats=ONCE)
    succeeded(old.run())
    new = StudyFolder(old.folder.rename(tmp_path / "new"))
    succeeded(new.run())
    assert len(_launches(new, "results")) == 1
    assert str(new.results) in new.rows("recommendations")[0]["command"]
    assert str(old.folder) not in (new.results / "report.html").read_text()

    new.configure(programs=programs, repeats=ONCE | {"min": 2, "max": 2}).measure()
    assert [row["status"] for row in _launches(new, "results")] == ["ok", "ok"]
