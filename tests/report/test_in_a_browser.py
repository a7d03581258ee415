"""The page in headless Chromium, mailed alone: no other file lies beside it."""

import gzip
import itertools
import re
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from decision.test_rate import METRICS, WAYS, timed
from joulefront.report.page import build_report
from report.cluster import Cluster
from report.constructed import AWKWARD, MODELLED
from report.test_one_run import tuned
from scripted import SIX, on_cluster, play
from studies import StudyFolder
from support import tool

PHONE, TABLET, DESKTOP = (360, 740), (820, 1180), (1280, 720)
A4_BETWEEN_MARGINS = (672, 1000)
LEAST_PIXELS = 10
SPARE_LINE = 24

# For each figure: its box, and each text's box and size on the screen.
FIGURES = """() => [...document.querySelectorAll("figure svg")].map(svg => ({
    name: svg.closest("figure").id,
    box: svg.getBoundingClientRect().toJSON(),
    texts: [...svg.querySelectorAll("text")].map(text => ({
        text: text.textContent,
        box: text.getBoundingClientRect().toJSON(),
        pixels: parseFloat(text.style.fontSize) * svg.clientWidth / svg.viewBox.baseVal.width,
    })),
}))"""
OVERFLOWING = """() => [...document.querySelectorAll("html, .table, .savings, pre")]
    .filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText.slice(0, 80))"""


@contextmanager
def opened(study, size, **options):
    study.page()
    (study.folder / "mail").mkdir()
    url = shutil.copy(study.folder / "report.html", study.folder / "mail/report.html").as_uri()
    errors, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=tool("chromium")).new_page(**options)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        resize(page, size)
        page.goto(url)
        yield page
    assert errors == []
    assert requests == [url]


def resize(page, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def downloaded(page, figure):
    with page.expect_download() as download:
        page.locator(f"#figure-{figure}").get_by_text("Data as CSV").click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def overlap(a, b):
    """In pixels. A line's box is a little taller than its letters."""
    sides = (("left", "right"), ("top", "bottom"))
    return min(min(a[end], b[end]) - max(a[start], b[start]) for start, end in sides)


def check_figures(page):
    for figure in page.evaluate(FIGURES):
        assert figure["texts"]
        for each in figure["texts"]:
            place, box = (figure["name"], each["text"]), each["box"]
            assert each["pixels"] >= LEAST_PIXELS, place
            assert all(box[side] >= figure["box"][side] - 1 for side in ("left", "top")), place
            assert all(box[side] <= figure["box"][side] + 1 for side in ("right", "bottom")), place
        for a, b in itertools.combinations(figure["texts"], 2):
            assert overlap(a["box"], b["box"]) < a["pixels"] / 3, (figure["name"], a, b)


def check_first_screen(page, height):
    for text in (
        "Run with 512 ranks",
        re.compile(r"It saves [\d.]+ kWh \([\d.]+%\)"),
        re.compile(r"With 95% confidence it saves [\d.]+% to [\d.]+% of the energy"),
        "Energy is measured by cray",
        "The risk that a launch misses a limit",
        "1 case had failures",
        "recommended/ocean",
    ):
        box = page.locator("header .decision").get_by_text(text).first.bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] <= height - SPARE_LINE, text


@pytest.mark.slow
def test_a_clusters_report_reads_well_at_every_width_and_on_paper(tmp_path):
    """One test, since its thirty figures are slow to draw."""
    with opened(Cluster(tmp_path), DESKTOP) as page:
        titles = page.locator("h2").all_inner_texts()
        assert page.locator("nav a").all_inner_texts() == ["Recommendation", *titles]
        order = ["Machine", "Lattice QCD", "Collectives", "Low-power waiting", "CUDA and OpenACC"]
        order += [
            "Bags of tasks",
            "MPI tuning",
            "Against the baseline",
            "Literature",
            "Methods",
            "Provenance",
        ]
        assert [title for title in titles if title in order] == order
        assert {"Roofline", "NAS kernels", "Weak scaling", "Power over time"} < set(titles)
        expect(page.locator("#machine")).to_contain_text("4 \N{MULTIPLICATION SIGN} NVIDIA A100")
        expect(page.locator("#provenance")).to_contain_text("2026-03-03 09:00 to 2026-03-04 09:00")

        names = [figure["name"].removeprefix("figure-") for figure in page.evaluate(FIGURES)]
        assert len(names) >= 30
        for name, (suffix, start) in itertools.product(
            names, {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG", "csv": b"\xef\xbb"}.items()
        ):
            assert (tmp_path / f"figures/{name}.{suffix}").read_bytes().startswith(start)
        captions = page.locator("figcaption").all_inner_texts()
        assert [text for text in captions if not re.search("interval|bound|exact", text)] == []

        for size in (PHONE, TABLET, DESKTOP):
            resize(page, size)
            assert page.evaluate(OVERFLOWING) == []
            check_first_screen(page, size[1])
            check_figures(page)

        page.locator("nav").get_by_text("Bags of tasks").click()
        expect(page.locator("#bags-of-tasks h2")).to_be_in_viewport()
        expect(page.locator("nav .current")).to_have_text("Bags of tasks")
        last_case = page.locator("#all-cases tr").last
        expect(last_case).to_be_hidden()
        page.emulate_media(media="print")
        resize(page, A4_BETWEEN_MARGINS)
        expect(last_case).to_be_visible()
        expect(page.locator("nav")).to_be_hidden()
        assert page.evaluate(OVERFLOWING) == []


@pytest.mark.slow
def test_hover_tap_keys_sorting_and_data_work_with_awkward_names(study):
    study.kind = MODELLED
    study.case(0.9, 2e6, variant=AWKWARD, on_front=True)
    study.recommend(study.case(20, 950, variant="frugal"), command=f"./a '{'W' * 200}' <in")
    study.case(150, 1200, variant="W" * 150)
    study.unmeasured(variant="later")
    for number in range(20):
        study.case(200 + number, 5000, "many", "long " * 1200)
    study.recommend(study.case(1, 1, "many"))
    with opened(study, PHONE, has_touch=True) as page:
        assert page.evaluate(OVERFLOWING) == []
        check_figures(page)
        tip, figure = page.get_by_role("tooltip"), page.locator("#figure-front-solver")
        star = figure.locator("use[style*='d55e00']").first  # the mark itself, as it is drawn
        page.touchscreen.tap(*centre(star))
        expect(tip).to_contain_text("frugal (recommended)")
        expect(tip).to_contain_text("Modelled energy, node level: 950 J (95%: 912 J to 988 J)")
        expect(tip).to_be_in_viewport(ratio=1)
        figure.locator("figcaption b").tap()
        expect(tip).to_be_hidden()

        resize(page, DESKTOP)
        page.mouse.move(*centre(figure.locator(".spot").first))
        expect(tip).to_contain_text("=1+1 $\\frac$ <script>x</script> ../../格子")
        page.mouse.move(0, 0)
        expect(tip).to_be_hidden()
        page.get_by_text("Copy").first.click()
        assert page.evaluate("String(getSelection())") == f"./a '{'W' * 200}' <in"
        page.keyboard.press("Tab")
        expect(tip).to_contain_text("Time: 900 ms")
        page.keyboard.press("ArrowRight")
        expect(tip).to_contain_text("Time: 20.0 s")
        page.keyboard.press("Escape")
        expect(tip).to_be_hidden()

        table = page.locator("#all-cases")
        table.get_by_text("Show all 25 rows").click()
        for heading, figures in (
            ("Time", ["900 ms", "20.0 s", "2.50 min"]),
            ("Energy", ["950 J", "1.20 kJ", "2.00 MJ"]),
        ):
            cells = table.locator("tr:visible", has_text="solver").locator(
                f"[data-heading={heading}]"
            )
            for order in (figures, figures[::-1]):
                table.get_by_role("button", name=heading).click()
                expect(cells).to_have_text([re.compile(f"^{x}") for x in [*order, "$"]])

        files = study.folder / "figures"
        name, data = downloaded(page, "front-solver")
        assert (name, data) == ("front-solver.csv", (files / name).read_bytes())
        name, data = downloaded(page, "front-many")
        assert name == "front-many.csv.gz"
        assert gzip.decompress(data) == (files / "front-many.csv").read_bytes()


@pytest.mark.slow
def test_rates_and_metrics_fit_the_page(tmp_path):
    study = StudyFolder(tmp_path)
    program = {"run": "true {way}", "alternatives": {"way": list(WAYS)}, "current": {"way": "idle"}}
    metrics = METRICS | dict.fromkeys(("speed", "a", "b", "c"), METRICS["ns_per_day"])
    programs = {
        name: program | {"metrics": metrics, "rate": {"metric": name, "at_least": 20}}
        for name in ("ns_per_day", "speed")
    }
    with on_cluster():
        play(study.configure(programs=programs, repeats=SIX), timed())
    with opened(SimpleNamespace(page=study.report, folder=study.results), DESKTOP) as page:
        expect(page.locator("header .savings")).to_contain_text("Energy per ns")
        assert page.evaluate(OVERFLOWING) == []
        for size in (PHONE, DESKTOP):
            resize(page, size)
            check_figures(page)
        page.emulate_media(media="print")
        resize(page, A4_BETWEEN_MARGINS)
        assert page.evaluate(OVERFLOWING) == []


@pytest.mark.slow
def test_a_users_first_screen_has_the_change_the_saving_and_how_sure_it_is(tmp_path):
    with on_cluster():
        study = tuned(StudyFolder(tmp_path))
    report = SimpleNamespace(page=lambda: build_report(study.results), folder=study.results)
    with opened(report, DESKTOP) as page:
        for size in (PHONE, TABLET, DESKTOP):
            resize(page, size)
            for part in ("h1", ".savings", ".sure"):
                expect(page.locator(f"header {part}")).to_be_in_viewport(ratio=1)
            check_figures(page)
            assert page.evaluate(OVERFLOWING) == []
        page.emulate_media(media="print")
        resize(page, A4_BETWEEN_MARGINS)
        assert page.evaluate(OVERFLOWING) == []
