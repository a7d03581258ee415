"""The docs and examples follow the code."""

import re
import runpy

import pytest
import yaml

from joulefront.config.reading import YamlDocument
from joulefront.config.site import Site
from joulefront.config.study import Study
from support import ROOT

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "config/README.md", *MANUAL]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_is_up_to_date():
    generated = runpy.run_path(str(ROOT / "scripts/reference.py"))["files"]()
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


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in readme] == []
