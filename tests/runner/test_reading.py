"""A program may print anything."""

import json
import math
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from joulefront.config.programs import Program
from joulefront.decision.patterns import read_output
from joulefront.launch.crash import crash
from joulefront.store.records import Reading

SETTINGS = Program(run="p", check="^done", metrics={"x": r"^x = (\S+)"})
CASE = SimpleNamespace(settings=SETTINGS, is_building=False, builtin=None)
seeded = settings(derandomize=True, deadline=None, max_examples=50)

names = st.sampled_from(["a", "b", "\ud800"])
values = st.none() | st.booleans() | st.floats() | st.integers() | names | st.just([1])
noise = st.binary(max_size=30).map(lambda data: data.decode(errors="replace"))


@seeded
@given(noise, st.dictionaries(names, values), st.dictionaries(names, values) | values, values)
@example("", {"a": 10**400, "b": True, "\ud800": 1}, {"a": "s", "b": "s", "\ud800": "s"}, True)
def test_any_output_gives_a_reading_that_the_journal_can_hold(text, figures, units, verified):
    line = json.dumps(figures | {"units": units, "verified": verified})
    reading = read_output(f"x = {text}\n{line}\ndone", CASE)
    assert msgspec.json.decode(msgspec.json.encode(reading), type=Reading) == reading
    assert bool(reading.objection) == (verified is False)
    for name, value, unit in reading.metrics:
        assert math.isfinite(value)
        assert name == "x" or (value, unit) == (float(figures[name]), units[name])


@seeded
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3),
    st.sampled_from("eEdD"),
    st.sampled_from(["\n", "\r\n"]),
    noise,
)
def test_the_last_figure_is_read_exactly(figures, exponent, newline, text):
    lines = [f"x = {figure:.17e}".replace("e", exponent) for figure in figures]
    reading = read_output(newline.join([text, *lines, "done"]), CASE)
    assert (reading.metrics, reading.objection) == ([("x", figures[-1], "")], "")


RULE = "-" * 74


@seeded
@given(noise, st.lists(st.sampled_from([RULE, "step 1", "=" * 80]), max_size=5), st.integers(0, 3))
def test_the_programs_error_is_found_among_its_own_rules_and_open_mpis(text, drawn, boxes):
    box = f"{RULE}\nMPI_ABORT was invoked on rank 0\nwith errorcode 1.\n{RULE}\n"
    output = "\n".join([text, *drawn, "\x1b[1;31mError:\x1b[0m no mesh", *drawn, box * boxes])
    assert crash([-15, 3, 1], output) == "exit status 3: Error: no mesh"
    assert crash([1], text).isprintable()
    assert crash([0, 0], output) is None


def test_a_launcher_that_starts_nothing_gives_its_first_words():
    output = f"{RULE}\nThere are not enough slots available\nin the system.\n\nMore.\n{RULE}\n"
    assert crash([1], output).startswith("exit status 1: MPI: There are not enough slots")


def _read(*values):
    settings = Program(run="p", metrics={"x": r"^x =(.*)"})
    case = SimpleNamespace(settings=settings, is_building=False, builtin=None)
    return read_output("".join(f"x = {value}\n" for value in values), case)


def test_patterns_see_what_a_terminal_shows():
    result = json.dumps({"verified": True, "t": 2, "units": {"t": "s"}})
    output = f"x = 0.125\r\x1b[32mx = 0.5\x1b[0m\r\n50%\r{result}\r\n\x1b]0;title\adone\0\r\n"
    reading = read_output(output, CASE)
    assert (reading.metrics, reading.objection) == ([("t", 2, "s"), ("x", 0.5, "")], "")
    assert "does not match" in read_output("done\rfailed\n", CASE).objection


NUMBERS = {
    "1.5D+03": 1500,
    "-.15d4": -1500,
    "1.0Q0": 1,
    "1.D-2": 0.01,
    "0.15E 04": 1500,
    "0.250000-119": 2.5e-120,
    "-2.5+120": -2.5e120,
    "250.000-123": 2.5e-121,
    "0,25-119": 2.5e-120,
    "0X1.8P+1": 3,
    "\N{MINUS SIGN}1e\N{MINUS SIGN}3": -0.001,
    "1,234,567": 1234567,
    "1,234.5": 1234.5,
    "1.234,5": 1234.5,
    "12,34,567": 1234567,
    "1'234": 1234,
    "1\N{NARROW NO-BREAK SPACE}234,5": 1234.5,
    "1_000": 1000,
    "0,125": 0.125,
    "1.234": 1.234,
    "1.5,": 1.5,
    "1.5.": 1.5,
}
QUANTITIES = {
    "900ms": (0.9, "s"),
    "1.5 kWh": (5.4e6, "J"),
    "2.4GHz": (2.4e9, "Hz"),
    "2 KiB": (2048, "B"),
    "45%": (45, "%"),
    "01:30:00": (5400, "s"),
    "1m2.500s": (62.5, "s"),
    "1d2h": (93600, "s"),
}


@pytest.mark.parametrize("text", [*NUMBERS, *QUANTITIES])
def test_every_form_of_a_number_is_read(text):
    value, unit = QUANTITIES.get(text) or (NUMBERS[text], "")
    assert _read(text).metrics == [("x", pytest.approx(value, rel=1e-15, abs=0), unit)]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("*****", "too wide for its format"),
        ("NaN", "not finite"),
        ("-Infinity", "not finite"),
        ("1e999", "not finite"),
        ("1,234", "decimals or thousands"),
        ("5M", "several units"),
        ("5 Mb", "several units"),
        ("1:30", "hours and minutes"),
        *((text, "no number") for text in ("10-200", "0.5-12", "10.5-200", "1,2,3", "1.2.3", "")),
    ],
)
def test_a_doubtful_number_is_no_metric_and_nor_is_the_one_before_it(text, why):
    reading = _read("7", text)
    assert reading.metrics == []
    assert why in reading.warnings[0]


@pytest.mark.parametrize(
    ("values", "last"),
    [
        (["999.5", "1,234"], [1234]),
        (["0,999", "1,234"], [1.234]),
        (["1.234.567", "1.234"], [1234]),
        (["15,", "1.234"], [1.234]),
        (["0.5", "0,5", "1,234"], []),
    ],
)
def test_earlier_values_show_what_a_mark_means(values, last):
    assert [value for _, value, _ in _read(*values).metrics] == last
