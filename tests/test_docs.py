"""The docs and examples follow the code."""

import re

import pytest
import yaml
from scripts import reference

from joulefront.config.reading import YamlDocument
from joulefront.config.site import Site
from joulefront.config.study import Study
from support import ROOT, run

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "config/README.md", *MANUAL]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def generated():
    return reference.files()


def test_the_reference_is_up_to_date(generated):
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert not stale, "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_configs_are_valid(page, tmp_path):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists() and (not anchor or anchor in anchors(linked)), (target, anchor)
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "block.yaml").write_text(block)
        for model in (Study, Site):
            if yaml.safe_load(block).keys() & model.model_fields.keys():
                YamlDocument.read([tmp_path / "block.yaml"]).parse(model)


def test_the_index_lists_every_page():
    index = ROOT / "docs/index.md"
    names = [page.relative_to(index.parent) for page in MANUAL if page != index]
    assert [name for name in names if f"]({name})" not in index.read_text()] == []


def test_the_manual_stays_short(generated):
    written = [page for page in MANUAL if page not in generated]
    assert 20 < len(written) < len(MANUAL)
    assert sum(len(page.read_text().split()) for page in written) <= 22_000


def test_the_source_names_only_pages_that_exist():
    named = run("git", "grep", "-hoE", r"docs/[a-z/-]+\.md", cwd=ROOT).stdout.split()
    assert named
    assert [name for name in set(named) if not (ROOT / name).exists()] == []
