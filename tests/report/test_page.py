"""The page and its files as a whole."""

import re
from xml.etree import ElementTree

import pytest

from joulefront.errors import JoulefrontError
from joulefront.report import folder as figure_folder
from joulefront.report import page as report_page
from joulefront.report.blocks import Code, Plot, Ranking, RankingEntry, Subheading
from report.constructed import AWKWARD, text_of


def test_names_stay_text_everywhere(study):
    case = study.case(1, 1, AWKWARD, label="_$a$ & <b>", warnings=[AWKWARD])
    study.recommend(case, command="./a <in >out")
    study.unmeasured(AWKWARD, status="failed", reason=AWKWARD)
    study.add("works", work_id="w", title=AWKWARD, authors=[AWKWARD])
    study.fact("host", AWKWARD)
    page = study.page()
    assert page.count("<script") == 1
    assert "$ &amp; <b>" not in page and "$ & <b>" not in page
    assert "\x1b" not in page
    assert "./a <in >out" in text_of(page)
    (svg,) = study.folder.rglob("*.svg")
    assert svg.parent == study.folder / "figures"
    assert re.fullmatch("[a-z0-9-]+", svg.stem)
    text = " ".join(ElementTree.parse(svg).getroot().itertext())
    assert "$\\frac$ <script>x</script>" in text
    assert "_$a$ & <b>" in text
    caption = (svg.parent / "captions" / f"{svg.stem}.html").read_text()
    assert "<script>x</script>" in text_of(caption) and "_$a$ & <b>" in text_of(caption)
    assert study.data(svg.stem)[0]["group"] == f"'{AWKWARD}"


def test_like_names_keep_their_own_files_and_stale_files_go(study):
    for group in ("a/b", "A b"):
        study.recommend(study.case(1, 1, group))
    folder = study.folder / "figures"
    figure_folder.save_all(folder, [Plot("old", "", "", [], lambda axes: axes.set_axis_off())])
    (folder / "mine.txt").touch()
    page = study.page()
    assert {study.data(path.stem)[0]["group"] for path in folder.glob("*.csv")} == {"a/b", "A b"}
    assert len(list(folder.rglob("*.*"))) == 2 * 5 + 1
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in folder.glob("*.png"))

    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    for link in re.findall(r'(?:href|src)="([^"]+)"', page):
        assert link.startswith("data:") or link[1:] in ids or (study.folder / link).is_file()


def test_failures_pending_cases_notes_and_works_are_listed(study):
    study.unmeasured("crash", status="failed", reason="exit status 3")
    study.case(1, 1, "flaky", on_front=None, failures=2, reason="signal 9")
    study.unmeasured("later")
    study.add("notes", kind="skipped", text="no MPI was found")
    study.add("works", work_id="a", title="On joules", year=2009)
    study.add("works", work_id="b", title="On watts", is_retracted=True)
    for cited in ("a", "elsewhere"):
        study.add("citations", citing_id="b", cited_id=cited)
    text = text_of(study.page())
    for expected in (
        "failed exit status 3",
        "2 launches failed, 7 ok signal 9",
        "--config remeasure=failed",
        "1 case not measured yet: later",
        "no MPI was found",
        "2 works with 2 citations, 1 of them to a work in this list",
        "On watts (retracted)",
    ):
        assert expected in text


@pytest.mark.slow
def test_ten_thousand_cases_give_a_small_page_that_keeps_the_best(study):
    for number in range(9999):
        study.case(2 + number % 100, 2 + number // 100, variant=f"tile={number}")
    study.recommend(study.case(1, 1, variant="tile=best"))
    page = study.page()
    assert len(page) < 500_000
    assert "Only 300 of 10,000 cases" in page
    assert "tile=best" in page[page.index('id="all-cases"') :]
    assert len(study.data("front-solver")) == 10_000


def test_subheadings_code_and_rankings_are_shown_as_text(study, monkeypatch):
    entries = [
        RankingEntry("<i>Bind", ["a < b", Code("./a <in")], ["unconfirmed"]),
        RankingEntry("Wait", []),
    ]
    blocks = [Subheading("<u>"), Code("x & y"), Ranking(entries)]
    monkeypatch.setattr(report_page, "SECTIONS", {"Advice": lambda _: blocks})
    assert "<u> x & y <i>Bind unconfirmed a < b ./a <in Wait" in text_of(study.page())


def test_a_section_whose_table_is_absent_says_so(study):
    (study.write() / "tables/power.parquet").unlink()
    report_page.build_report(study.folder)
    text = text_of((study.folder / "report.html").read_text())
    assert "Power over time This section needs tables/power.parquet" in text


def test_a_rebuild_changes_no_file(study):
    study.recommend(study.case(1, 1))
    builds = [
        [study.page(), *(path.read_bytes() for path in sorted(study.folder.glob("figures/*.*")))]
        for _ in range(2)
    ]
    assert builds[0] == builds[1]


def test_a_figure_that_another_process_fails_to_draw_fails_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(figure_folder, "usable_cores", lambda: 2)
    plots = [Plot(f"p{n}", "", "", [], lambda axes: axes.set_axis_off()) for n in range(7)]
    plots.insert(1, Plot("broken", "", "", [], lambda axes: 1 / 0))
    with pytest.raises(JoulefrontError, match="some figures could not be written"):
        figure_folder.save_all(tmp_path, plots)
