"""Formulas and claims files, generated and damaged."""

import operator

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from damage import damaged, seeded
from joulefront.claims.claim_files import read_claims
from joulefront.claims.formula import Formula
from joulefront.errors import BadInput

FIGURES = {"time_s": 3.0, "latency.bcast.8": -7.0, "my name": 0.5, "e5": 11.0, "abs": 13.0}
SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
CLAIM = b"""mine:
  says: It is quick.
  work: 10.1000/example
  select: {program: solver, ranks: {at_least: 16}, label: {like: 'a.*'}}
  quantity: abs(time_s - 2.5) / {my name}
  against: {precision: [double, single]}
  at_most: 0.8
  to_test: {benchmarks: {qcd: {ranks: [1, 2]}}}
"""

# Pairs of a formula's text and its value.
leaves = st.sampled_from(
    [(f"{{{name}}}" if " " in name else name, value) for name, value in FIGURES.items()]
    + [("2", 2.0), (".5", 0.5), ("1e-2", 0.01)]
)


def joined(left, sign, right):
    return f"({left[0]}{sign}{right[0]})", SIGNS[sign](left[1], right[1])


formulas = st.recursive(
    leaves,
    lambda inner: (
        st.builds(joined, inner, st.sampled_from(list(SIGNS)), inner)
        | inner.map(lambda each: (f"abs (-{each[0]})", abs(each[1])))
    ),
    max_leaves=10,
)


@seeded
@given(formulas)
def test_a_formula_has_the_value_of_its_arithmetic(formula):
    text, value = formula
    assert Formula(f"{text} / time_s").values(FIGURES) == [pytest.approx(value / 3)]


@seeded
@given(st.text("ab_.e01 +-*/(){},#\0\n\N{SUPERSCRIPT TWO}", max_size=300) | st.text(max_size=9))
@example("a\0")
def test_any_text_is_a_formula_or_bad_input(text):
    try:
        formula = Formula(text)
    except BadInput as error:
        assert text in str(error)
    else:
        assert len(formula.values(dict.fromkeys(formula.names, (1, 2)))) == 2
        assert formula.unit(dict.fromkeys(formula.names, "")) == ""


@seeded
@given(damaged(CLAIM))
def test_a_damaged_file_gives_claims_or_a_message_that_names_it(tmp_path, data):
    (path := tmp_path / "mine.yaml").write_bytes(data)
    try:
        claims = read_claims([], founding=path)
    except BadInput as error:
        assert str(error).startswith(str(path))
    else:
        assert claims and all(stated.claim.bounds_in_words() for stated in claims)
