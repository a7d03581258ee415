"""A mistake in a claims file is one message, with file, line and cause."""

import re

import pytest

from joulefront.claims.claim_files import read_claims
from joulefront.errors import BadInput
from support import ROOT

SOUND = "mine:\n  says: It is quick.\n  below: 1\n"
TIMED = SOUND + "  quantity: time_s\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TIMED + "  selct: {}", ":5: mine.selct: unknown key; did you mean 'select'?"),
        (SOUND, ":1: mine: the key 'quantity' is required"),
        (TIMED.replace("  below: 1\n", ""), ":1: mine: give a threshold"),
        (TIMED.replace("1", "5%"), ":3: mine.below: should be a valid number"),
        (TIMED.replace("1", "nan"), ":3: mine.below: should be a finite number"),
        (TIMED + "  above: 1", "no number is above 1 and below 1"),
        (TIMED + "  at_most: 1", "give `below` or `at_most`, not both"),
        (TIMED + "  table: case", ":5: mine.table: 'case' is no table; did you mean 'cases'?"),
        (TIMED + "  table: bags", ":4: mine.quantity: 'time_s' is no column of numbers in bags"),
        (
            TIMED + "  table: launches\n  select: {round: 1}",
            ":6: mine.select: 'round' is no column",
        ),
        (TIMED + "  table: recommendations\n  select: {grup: a}", "did you mean 'group'?"),
        (TIMED + "  table: recommendations\n  against: {group: a}", ":6: mine.against: rows of"),
        (TIMED + "  select:\n    ranks: {abov: 1}", ":6: mine.select.ranks.abov: unknown key"),
        (TIMED + "  select:\n    ranks:", ":6: mine.select.ranks: give a value"),
        (TIMED + "  select: {ranks: {above: }}", ":5: mine.select.ranks: give a value"),
        (TIMED + "  select: {a: {like: '('}}", ":5: mine.select.a.like: not a regular expression"),
        (TIMED + "  select: {a: {pick: most}}", "`pick` goes only with `against`"),
        (TIMED + "  compare: difference", "`compare` goes only with `against`"),
        (TIMED + "  against: {a: b}\n  above: -0.1", "a ratio is above 0"),
        (TIMED + "  combine: best", ":5: mine.combine: should be 'all', 'any', 'mean' or 'median'"),
        (TIMED + "  work: Smith 2020", ":5: mine.work: 'Smith 2020' is neither a DOI nor an IRI"),
        (TIMED + "  to_test:\n    benchmarks: {qdc: }", ":6: benchmarks.qdc: unknown key"),
        (TIMED + TIMED, ":5: the key 'mine' is given twice"),
        (
            TIMED.replace("mine", "early-ranks-can-rest"),
            ":1: early-ranks-can-rest: the name is taken",
        ),
        ("says: It is quick.\nbelow: 1", ":1: says: expected a claim's name"),
        ("# nothing yet", ": it holds no claim"),
        (SOUND + "  quantity: label", ":4: mine.quantity: 'label' is no column of numbers"),
        (SOUND + "  quantity: 2 + 2", ":4: mine.quantity: '2 + 2' names no column or metric"),
        *(
            (f"{SOUND}  quantity: '{formula}'", ":4: mine.quantity: cannot read")
            for formula in (
                "a +",
                "a ** 2",
                "max(a)",
                "a < 1",
                "abs(a, b)",
                "a b",
                "a #b",
                "1e999*a",
            )
        ),
    ],
    ids=lambda value: value[-40:],
)
def test_a_mistake_is_located(tmp_path, text, message):
    (tmp_path / "first.yaml").write_text(TIMED.replace("mine", "early-ranks-can-rest"))
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(BadInput) as caught:
        read_claims([path], founding=tmp_path / "first.yaml")
    assert str(caught.value).startswith(str(path)) and message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_the_manuals_examples_are_sound(tmp_path):
    page = (ROOT / "docs/how-to/literature.md").read_text()
    blocks = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    (path := tmp_path / "manual.yaml").write_text("".join(b for b in blocks if "says:" in b))
    assert len(read_claims([], founding=path)) == path.read_text().count("says:") > 1
