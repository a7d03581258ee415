"""Output is read as a terminal shows it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from joulefront.launch.terminal import plain_text


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a = \n\tb\n", "a = \n\tb\n"),
        ("one\r\ntwo\r\r\nthree\r", "one\ntwo\nthree"),
        ("res 0.5\rres 0.05\rres 0.001\n", "res 0.001\n"),
        ("res 0.125\rres 0.5\n", "res 0.5\n"),
        ("\rworking\rdone    \n", "done\n"),
        ("working\r\x1b[K\n", "\n"),
        ("working\x1b[2K\x1b[1Gdone\n", "done\n"),
        ("step  9\b\b10\n", "step 10\n"),
        ("done|\b/\b \b\n", "done\n"),
        ("\b\bN\bNo", "No"),
        ("x = 1.25\x1b[4D3.75", "x = 3.75"),
        ("x = 125\r\x1b[4C7\x1b[K", "x = 7"),
        ("a\x1b[3Cb", "a   b"),
        ("\x1b[1;38:5:9mError\x1b(B\x1b[m: x", "Error: x"),
        ("\x1b]0;error 5\x07a\x1b]8;;file:b\x1b\\b\x1b]8;;\x1b\\", "ab"),
        ("\x1b]0;a title with no end\nnext", "\nnext"),
        ("\ufeffd\0o\0ne\a\0\n\fpage", "done\n\npage"),
        ("\x1b[?25la 1\nb 1\n\x1b[2Aa 22\nb 22\nend\x1b[?25h", "a 22\nb 22\nend"),
        ("a\nb\nc\n\x1b[2F\x1b[Jd\n", "a\nd\n"),
        ("t = \x1b710\x1b820", "t = 20"),
        ("start\n\x1b[H\x1b[2Jone\ntwo\x1b[2;2Hoo", "start\none\ntoo"),
        ("cut\x1b[3", "cut"),
    ],
)
def test_what_is_shown(output, shown):
    assert plain_text(output) == shown


pieces = st.sampled_from([*"ab \n\r\b\0\x1b[];?ABCDHJKPXsu78\a\x9b", "\x1b[", "2", "999999999"])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(pieces, max_size=30).map("".join))
def test_any_output_becomes_plain_and_stays_small(output):
    shown = plain_text(output)
    assert shown.replace("\n", "").isprintable()
    assert len(shown) <= 100 * len(output)
    assert plain_text(shown) == shown
