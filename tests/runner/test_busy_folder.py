"""The user goes on working in the study's folder, so files come and go while a job runs."""

import os

import pytest

from joulefront.launch import dependencies, mirror
from studies import ONCE, measure_around

CHANGED = "the program or one of its inputs changed while it was measured: "


def _outcomes(launches):
    return [(row["status"], row["reason"]) for row in launches]


def _once_listed(monkeypatch, act):
    """Act between the moment when the mirror lists the files and that when it copies them."""
    plan = mirror.Mirror._plan

    def plan_and_act(self):
        planned = plan(self)
        act()
        return planned

    monkeypatch.setattr(mirror.Mirror, "_plan", plan_and_act)


@pytest.mark.parametrize("becomes", ["nothing", "a folder", "a file for its folder"])
def test_another_programs_file_goes_before_it_is_copied(study, monkeypatch, becomes):
    swap = study.write("notes/.todo.swp", "text")

    def remove():
        swap.unlink()
        if becomes == "a folder":
            swap.mkdir()
        elif becomes == "a file for its folder":
            swap.parent.rmdir()
            swap.parent.touch()

    _once_listed(monkeypatch, remove)
    study.write("in", "1")
    launches = study.configure(programs={"p": {"run": "grep 1 in"}}).measure()
    assert _outcomes(launches) == [("ok", None)] * 2


def test_a_launch_that_missed_an_input_which_was_away_for_a_moment_does_not_count(
    study, monkeypatch
):
    path, away = study.write("in", "1"), study.beside("in")
    copy_file = mirror._copy_file

    def copy_while_away(*arguments):
        path.rename(away)
        try:
            return copy_file(*arguments)
        finally:
            away.rename(path)

    study.script("p", "cat in || echo defaults")
    with monkeypatch.context() as patched:
        patched.setattr(mirror, "_copy_file", copy_while_away)
        launches = study.configure(repeats=ONCE, programs={"p": {"run": "./p"}}).measure()
    assert _outcomes(launches) == [("failed", f"{CHANGED}in has changed")]
    assert _outcomes(study.measure()) == [("ok", None)]


def test_an_optional_file_that_no_launch_saw_is_absent_and_no_change(study, monkeypatch):
    _once_listed(monkeypatch, study.write("in", "1").unlink)
    study.script("p", "cat in || echo defaults")
    launches = study.configure(programs={"p": {"run": "./p"}}).measure()
    assert _outcomes(launches) == [("ok", None)] * 2
    assert study.measure() == []


def test_an_old_output_is_removed_while_a_launch_replaces_its_copy(study):
    log = study.write("md.log", "of the user's own run")
    launches = measure_around(study, "echo new > md.log", log.unlink)
    assert _outcomes(launches) == [("ok", None)] * 2
    assert not log.exists()


@pytest.mark.parametrize("then", ["", "; rm in"])
def test_an_input_that_is_removed_during_the_job_fails_its_launches(study, then):
    """The launch read a copy, so its time is not that of a run without the file."""
    path = study.write("in", "1")
    launches = measure_around(study, f"cat in{then}", path.unlink, repeats=ONCE)
    assert _outcomes(launches) == [("failed", f"{CHANGED}in is gone")]
    assert _outcomes(study.measure()) == [("ok", None)]


@pytest.mark.parametrize("change", ["has changed", "is gone"])
def test_an_input_that_is_too_large_to_copy_is_watched_as_well(study, monkeypatch, change):
    monkeypatch.setattr(mirror, "LARGEST_COPY_BYTES", 999)
    path = study.write("in", "1" * 1000)
    act = path.unlink if change == "is gone" else lambda: path.write_text("2" * 1001)
    launches = measure_around(study, "cat in", act, repeats=ONCE)
    assert _outcomes(launches) == [("failed", f"{CHANGED}in {change}")]
    assert _outcomes(study.measure()) == [("ok", None)]


def test_a_write_to_the_name_of_a_linked_file_that_has_gone_stays_in_the_mirror(study, monkeypatch):
    large = study.write("large.dat", "")
    os.truncate(large, mirror.LARGEST_COPY_BYTES + 1)
    _once_listed(monkeypatch, large.unlink)
    study.script("p", "echo new >> large.dat")
    launches = study.configure(programs={"p": {"run": "./p"}}).measure()
    assert _outcomes(launches) == [("ok", None)] * 2
    assert not large.exists()


def test_a_file_that_goes_while_it_is_compared_is_gone(tmp_path, monkeypatch):
    (path := tmp_path / "in").write_text("1")
    trace = dependencies.guessed([str(path)], [])
    (state,) = dependencies.states(trace, tmp_path)
    os.utime(path, (1, 1))
    digest = dependencies.content_digest
    monkeypatch.setattr(dependencies, "content_digest", lambda p: path.unlink() or digest(p))
    assert dependencies.change(state, tmp_path) == "in is gone"
