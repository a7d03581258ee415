"""joulefront deletes or replaces only what it made."""

import errno
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from joulefront.cli.claims import claims
from joulefront.cli.literature import export, ingest
from joulefront.cli.run import init
from joulefront.cli.study import report
from joulefront.errors import BadInput
from joulefront.files import replacing
from joulefront.machine import disks
from joulefront.pipeline.files import Files
from joulefront.report.blocks import Plot
from joulefront.report.folder import save_all
from joulefront.store import manifest
from studies import ONCE, fell_short, succeeded
from support import ROOT, run

STORED = ROOT / "tests/promises/format-1/results"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("precious")
    return {folder / name: b"precious" for name in names}


@pytest.mark.slow
def test_a_study_among_the_users_files_and_its_copy(study):
    programs = {"late": {"run": "true", "deadline": "1ns"}, "broken": {"run": "false"}}
    study.configure(programs=programs, repeats=ONCE)
    plant(study.results, "figures/plot.py", "figures/paper/1.pdf", "figures/front-late.png")
    plant(study.results, "tables/mine.parquet", "tuning/mine.env", "logs/mine.log", "state/mine")
    theirs, paths = contents(study.folder), set(study.folder.rglob("*"))
    succeeded(study.run("-n"))
    assert set(study.folder.rglob("*")) == paths

    done = fell_short(study.run())
    errors = [line for line in done.stderr.splitlines() if line.startswith("error:")]
    assert errors == ["error: broken has no usable case: 1 case failed."]
    assert sorted(path.name for path in study.folder.iterdir()) == ["config", "results"]
    assert theirs.items() <= contents(study.folder).items()
    assert (study.results / "figures/front-late-2.png").exists()

    # Snakemake has no record of the copy's files, and so cannot see that the config differs.
    original, before = study.results, contents(study.results)
    study.results = Path(shutil.copytree(original, study.folder / "two"))
    folders = [path for path in study.results.rglob("*") if path.is_dir()]
    added = plant(
        study.results, *(path / "added.svg" for path in folders if ".sn" not in str(path))
    )
    study.write("refs.bib", "@book{a, title={On joules}, author={Doe, J.}, year=2009}")
    programs["broken"]["run"] = "true"
    study.configure(programs=programs, repeats=ONCE, results="two", literature=["refs.bib"])
    succeeded(study.run())
    assert [case["status"] for case in study.rows("cases")] == ["ok", "ok"]
    assert len(study.rows("works")) == 1
    assert contents(original) == before

    plain = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile"]
    succeeded(run(*plain, "--delete-all-output", cwd=study.folder))
    assert not (study.results / "report.html").exists()
    assert added.items() <= contents(study.results).items()


def test_a_collision_is_refused_before_any_launch(study, tmp_path):
    study.configure(programs={"p": {"run": ["touch", str(tmp_path / "launched")]}}, results=".")
    plant(study.folder, "report.html")
    before = contents(tmp_path)
    for arguments, cure in (([], "another `results`"), (["--report"], "--report another file")):
        done = study.run(*arguments)
        assert done.returncode == 2
        assert "report.html was not made by joulefront" in done.stderr and cure in done.stderr
    with pytest.raises(BadInput, match=r"report\.html was not made"):
        report(study.folder)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name",
    [
        *("report.html", "knowledge.ttl", "tables/cases.parquet", "tables/changes.parquet"),
        "logs/snakemake.log",
        *("logs/report.log", "logs/measure-cpu-1-1.log", "state/study.json", "figures", "outputs"),
        "tables/works.parquet/part-0",
    ],
)
def test_each_name_that_a_rule_writes_is_checked(tmp_path, name):
    plant(tmp_path, name)
    with pytest.raises(BadInput, match=f"{name.removesuffix('/part-0')} was not made"):
        Files(tmp_path).require_own()


def test_a_stored_study_is_ours_until_the_user_puts_a_file_in_place_of_one(tmp_path):
    results = Path(shutil.copytree(STORED, tmp_path / "results"))
    plant(results, "logs/tables.log")  # as every run leaves one
    Files(results).require_own()
    pq.write_table(pa.table({"mine": [1]}), results / "tables/energy.parquet")
    with pytest.raises(BadInput, match=r"energy\.parquet was not made"):
        Files(results).require_own()
    (results / "report.html").symlink_to("elsewhere")
    with pytest.raises(BadInput, match=r"report\.html was not made"):
        Files(results).require_own()


def draw(folder, *names):
    return save_all(
        folder, [Plot(n, "T", "C", [], lambda axes: axes.set_axis_off()) for n in names]
    )


@pytest.mark.parametrize("has_list", [True, False])
def test_only_our_figures_are_removed(tmp_path, has_list):
    draw(tmp_path, "old", "new")
    if not has_list:
        (tmp_path / manifest.NAME).unlink()
    shutil.copy(tmp_path / "old.pdf", tmp_path / "for-the-paper.pdf")
    theirs = plant(tmp_path, "mine.png", "captions/mine.html")
    assert draw(tmp_path, "new") == ["new"]
    stems = {path.stem for path in contents(tmp_path)}
    assert stems == {"new", "mine", "for-the-paper", manifest.NAME}
    assert theirs.items() <= contents(tmp_path).items()
    assert not manifest.figures(tmp_path).lacks_files()
    (tmp_path / "new.pdf").unlink()
    assert manifest.figures(tmp_path).lacks_files()


def test_an_edited_figure_is_the_users(tmp_path, capsys):
    draw(tmp_path, "a")
    theirs = plant(tmp_path, "a.svg")
    assert draw(tmp_path, "a") == draw(tmp_path, "a") == ["a-2"]
    assert "a.svg is yours and is kept" in capsys.readouterr().err
    draw(tmp_path)
    assert contents(tmp_path) == theirs | {tmp_path / manifest.NAME: b""}


def test_a_copy_of_our_mpi_settings_is_the_users(tmp_path):
    for name in ("solver.env", "solver-0123abcd.env", "solver-best.env"):
        (tmp_path / name).write_text("# MPI settings for solver\n")
    manifest.mpi_settings(tmp_path).keep_only([])
    assert [path.name for path in tmp_path.glob("*.env")] == ["solver-best.env"]


def test_only_our_half_written_files_are_removed(tmp_path):
    theirs = plant(tmp_path, ".0123456789ab.notes")
    plant(tmp_path, ".0123456789ab.report.html", "state/.0123456789ab.study.json")
    Files(tmp_path).remove_scratch()
    assert contents(tmp_path) == theirs


def test_init_keeps_a_link_whose_target_is_absent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config").mkdir()
    Path("config/config.yaml").symlink_to("/not/mounted.yaml")
    init()
    assert Path("config/config.yaml").is_symlink()


def test_a_failed_write_names_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(disks, "_written_to", [])
    with pytest.raises(OSError, match="No space") as failure, replacing(tmp_path / "a/b"):
        Path("/dev/full").write_text("more")
    assert f"quota of {tmp_path / 'a'} is full" in disks.explained(failure.value)

    monkeypatch.setattr(disks, "_is_full", lambda folder: folder == tmp_path / "bag")
    disks.writes_to(tmp_path / "bag")
    assert f"quota of {tmp_path / 'bag'} is full" in disks.explained(OSError(errno.EDQUOT, "Quota"))


def test_commands_replace_their_own_output_and_no_other(tmp_path):
    source, ours = tmp_path / "in.bib", tmp_path / "ours"
    for title in ("On joules", "On watts"):
        source.write_text(f"@book{{a, title={{{title}}}, year=2009}}")
        ingest([source], ours)
        export([source], ours / "refs.bib")
    assert "On watts" in (ours / "refs.bib").read_text()
    theirs = plant(tmp_path, "a/works.parquet", "b/knowledge.ttl", "ours/refs.bib")
    for command in (
        lambda: ingest([source], tmp_path / "a"),
        lambda: ingest([source], tmp_path / "b"),
        lambda: claims(tmp_path / "b"),
        lambda: export([source], ours / "refs.bib"),
    ):
        with pytest.raises(BadInput, match="was not made by joulefront"):
            command()
    assert theirs.items() <= contents(tmp_path).items()
