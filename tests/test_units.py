import pytest

from joulefront import units
from joulefront.errors import BadInput
from joulefront.inputs.text import decode, read_text


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        90: 90,
        "1e3": 1000,
        "10 Minutes": 600,
        "1h30min": 5400,
        "250 msec": 0.25,
        "5\N{MICRO SIGN}s": 5e-6,
        "90:30": 5430,
        "100:00:01.5": 360001.5,
        "2-01:00:00": 176400,
        "1-12:30": 131400,
    }.items(),
)
def test_durations(text, seconds):
    assert units.parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "text", ["", "-5", "1h30", "1,5h", "nan", "1e999", "5 kg", "1:75", "1:75:00", "1.2.3s"]
)
def test_bad_durations(text):
    with pytest.raises(BadInput):
        units.parse_duration(text)


def test_letter_case_matters_only_between_milli_and_mega():
    assert [units.parse_energy(text) for text in ("2 KWH", "2mJ", "2MJ")] == [7.2e6, 2e-3, 2e6]
    assert [units.parse_power(text) for text in ("2kw", "300 Watts")] == [2000, 300]
    with pytest.raises(BadInput, match="unknown unit 'mj'"):
        units.parse_energy("2mj")


def test_formats():
    durations = [units.format_duration(s) for s in (0, 0.0123, 9.996, 600, 7200)]
    assert durations == ["0 s", "12.3 ms", "10.0 s", "10.0 min", "2.00 h"]
    assert [units.format_energy(j) for j in (0, 0.5, 12345)] == ["0 J", "500 mJ", "12.3 kJ"]
    assert [units.counted(1, "rank"), units.counted(2000, "launch")] == ["1 rank", "2,000 launches"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_in_any_usual_encoding(encoding):
    assert decode("café 5€\r\nsecond\rthird\n".encode(encoding), "f") == "café 5€\nsecond\nthird\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text", ["", "5", "é", "µs\n", "5€;", "+AGE-\n", "\x1b[0mü", "# coding: koi8-r\né"]
)
def test_a_short_text_is_not_taken_for_another_encoding(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be"])
def test_the_byte_order_mark_gives_the_byte_order(encoding):
    assert decode("\N{BYTE ORDER MARK}é\n".encode(encoding), "f") == "é\n"


def test_files_that_cannot_be_text(tmp_path):
    binary = tmp_path / "binary"
    binary.write_bytes(b"\x7fELF\x02\x01\x01\0" * 9)
    for path, limit, cause in (
        (tmp_path / "absent", 99, "no such file"),
        (tmp_path, 2**20, "is a directory"),
        (binary, 99, "not a text file"),
        (binary, 10, "larger than"),
    ):
        with pytest.raises(BadInput, match=cause):
            read_text(path, limit)
