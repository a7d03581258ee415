"""The command, its terminal output and its page."""

import json
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from jobs.dumps import month, reviewed, table
from joulefront.cli import app
from joulefront.errors import BadInput
from joulefront.report.jobs.page import free_path, write_page
from report.test_in_a_browser import OVERFLOWING
from support import joulefront, tool


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "month.txt").write_text(month())
    return lambda *words: CliRunner().invoke(app, ["jobs", *words], catch_exceptions=False).stdout


@pytest.mark.slow
def test_the_terminal_is_short_and_a_users_file_stays(tmp_path):
    (mine := tmp_path / "joulefront-jobs.html").write_text("mine")
    done = joulefront("jobs", "-", input=month(), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "48% of the measured energy went to jobs that did not complete" in done.stdout
    assert "\x1b" not in done.stdout
    assert len(done.stdout.splitlines()) <= 35
    assert done.stdout.endswith("joulefront-jobs-2.html\n")
    assert mine.read_text() == "mine"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        assert free_path().name == "joulefront-jobs-2.html"  # our own page is written anew


def test_since_keeps_the_jobs_that_ended_later(jobs, tmp_path):
    ends = ((datetime.now() - timedelta(days)).isoformat(timespec="seconds") for days in (5, 200))
    rows = ([number, "FAILED", end] for number, end in enumerate(ends))
    (tmp_path / "two.txt").write_text(table("JobID State End", *rows))
    for words, count in (
        ("two.txt", 2),
        ("two.txt --since 1w", 1),
        ("month.txt --since 2025-03-30", 4),
    ):
        assert json.loads(jobs(*words.split(), "--json", "--no-page"))["jobs"] == count


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.txt", "absent.txt: no such file"),
        ("month.txt --since 90", "not a time such as 90d"),
        ("month.txt --since 2025-04-02", "the last is from 2025-03-30"),
        ("month.txt --core-watts 0", "above 0 W"),
        ("month.txt --user ada", "take no file"),
        ("month.txt --page month.txt", "not made by joulefront"),
        ("", "sacct is not on PATH"),
    ],
)
def test_mistakes(jobs, monkeypatch, words, message):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInput, match=message):
        jobs(*words.split())


def test_a_page_with_next_to_no_columns(tmp_path):
    write_page(reviewed(tmp_path, table("JobID State", "1 FAILED")), path := tmp_path / "a.html")
    assert "1 of 1 job did not complete" in path.read_text()


@pytest.mark.slow
def test_the_page_in_a_browser(tmp_path):
    write_page(reviewed(tmp_path, month()), path := tmp_path / "jobs.html")
    trouble, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=tool("chromium")).new_page()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert (page.locator("figure svg").count(), page.locator("img").count()) == (5, 0)
        assert "<img src=x onerror=alert(1)>|$(id) `ls`" in page.locator("#groups").inner_text()
        with page.expect_download() as download:
            page.locator("#figure-groups").get_by_text("Data as CSV").click()
        assert '"\'=1+1"' in download.value.path().read_text()
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 720})
            assert page.evaluate(OVERFLOWING) == []
    assert (trouble, requests) == ([], [path.as_uri()])
