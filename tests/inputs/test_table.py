import csv
import io
import zipfile
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from energy.properties import FEW
from joulefront.errors import BadInput
from joulefront.inputs.table import read_table
from support import shared

CLEAN = "app,time,energy\nlu,1.5,1200.5\ncg,2.25,900\n"
ROWS = [{"app": "lu", "time": 1.5, "energy": 1200.5}, {"app": "cg", "time": 2.25, "energy": 900}]
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "german": "app;time;energy\r\nlu;1,5;1.200,5\r\ncg;2,25;900\r\n",
    "french": "app;time;energy\nlu;1,5;1\N{NO-BREAK SPACE}200,5\ncg;2,25;900\n",
    "marks by column": "app;time;energy\nlu;1,5;1'200.5\ncg;2,25;900\n",
    "quoted": '"app","time","energy"\n"lu","1,5","1,200.5"\n"cg","2,25","900"\n',
    "declared": "sep=:\n" + CLEAN.replace(",", ":"),
    "titles": "Runs of May, by node\nDate:,2024-05-01\n\n" + CLEAN,
    "comments": "# a, b, c\n" + CLEAN.replace("cg", "# again\ncg"),
    "header as comment": "# made by a script\n# " + CLEAN,
    "empty rows and columns": ",,,,\n,app,time,,energy\n,lu,1.5,,1200.5\n,,,,\n,cg,2.25,,900\n",
    "padded": CLEAN.replace(",", " , "),
    "repeated header": CLEAN.replace("cg", "\N{BYTE ORDER MARK}APP,Time,energy\ncg"),
    "markdown": "|app|time|energy|\n|---|--:|---|\n|lu|1.5|1200.5|\n|cg|2.25|900|\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,3.75,2100.5\n",
    "summaries": CLEAN + "sum,3.75,2100.5\nmean,1.875,1050.25\n\nExported on Monday\n",
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, wanted=()):
        path = tmp_path / "runs.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, wanted)

    return save_and_read


@pytest.mark.parametrize("wanted", [(), ("time", "energy")])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_like_the_clean_one(read, form, wanted):
    assert read(SAVED[form], wanted).records() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    assert read(CLEAN.replace("lu", "müll").encode(encoding)).texts("app") == ["müll", "cg"]


def test_real_sweeps_read_as_a_plain_reader_reads_them():
    paths = list(shared("sweeps").glob("*.csv"))
    assert paths
    for path in paths:
        table = read_table(path)
        header, *rows = csv.reader(path.read_text().splitlines())
        assert table.columns == header
        assert table.numbers(header[-1]) == [float(row[-1]) if row[-1] else None for row in rows]


def test_lines_count_everything_in_the_file(read):
    assert read('sep=,\nTitle\nnote,time\n"two\nlines",1\n\nb,2\n').lines == [4, 7]


def test_a_total_is_reported_and_a_kernel_called_sum_is_kept(read):
    assert "line 4: left out 'Total'" in read(SAVED["total"]).warnings[0]
    assert read(CLEAN + "sum,7,10\n").texts("app") == ["lu", "cg", "sum"]
    assert read("id,time\n1,2\n2,3\n3,4\n,9\n").numbers("time") == [2, 3, 4]


def test_settings_above_and_remarks_below_two_columns(read):
    table = read("Nodes,4\ncores,time\n1,10\nmax,3\n\nMeasured on a Monday, by script\n")
    assert (table.columns, table.numbers("time")) == (["cores", "time"], [10, 3])


@pytest.mark.parametrize("above", ["Runs of May\n\n", "# by Kim\n", "# a\n\nRuns\n\n"])
def test_a_single_column_with_any_name_is_found_under_a_title(read, above):
    assert read(above + "wall_ms\n1500\n2500\n", ["runtime"]).durations("wall_ms") == [1.5, 2.5]


@pytest.mark.parametrize("cells", [["1", "error", "3"], ["NA", "2", "3"]])
def test_no_cell_of_a_bare_column_is_taken_for_its_header(read, cells):
    assert read("\n".join(cells), ["runtime"]).texts("column 1") == cells


def test_a_gap_in_a_single_column_is_reported(read):
    assert "line 3" in read("time\n1\n\n2\n").warnings[0]
    assert "line 2" in read("time\n\n1\n2\n").warnings[0]


def test_find(read):
    table = read("Run Time (s),a,a\n1,2,3\n")
    assert table.find("wall", "runtime_s") == "Run Time (s)"
    with pytest.raises(BadInput, match="did you mean 'Run Time"):
        table.find("run tme")
    with pytest.raises(BadInput, match="2 columns are called 'a'"):
        table.numbers("a")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1,234;1\n0,5;1", [1.234, 0.5]),
        ("x;y\n1,234;1\n0.5;1", [1234, 0.5]),
        ("x;y\n1.234;1\n1.234.567;1", [1234, 1234567]),
        ("x;y\n1,234;2,5", [1.234]),
        ("x;y\n1.234;2,5\n987;1", [1234, 987]),
        ("x,y\n1.234,1", [1.234]),
        ('x,y\n"1,234",2.5', [1234]),
        ("x;y\n1,5E-3;1\n\N{MINUS SIGN}2;1\n+.5;1", [0.0015, -2, 0.5]),
        ("x,y\nNA,1\n,1\nnan,1\n#N/A,1\n3,1", [None, None, None, None, 3]),
        ("x,y\n5 kJ,1\n6kJ,1", [5, 6]),
    ],
)
def test_numbers(read, text, expected):
    assert read(text, ["x"]).numbers("x") == expected


@pytest.mark.parametrize(
    "cell", ["1,234", "1.234", "12abc", "1_000", "inf", "1e999", "1.2.3", "1 2", "#DIV/0!", "5 kJ"]
)
def test_garbage_and_ambiguity_name_the_line_and_value(read, cell):
    with pytest.raises(BadInput) as error:
        read(f"x;y\n7;1\n{cell};1\n8;1\n").numbers("x")
    assert f"runs.csv, line 3: '{cell}' in column 'x'" in str(error.value)


def test_durations_and_energies_are_converted(read):
    cells = ["2", "5 min", "1,5 h", "01:00:02,5", "1-00:00:00", "1m30s", "1 day, 0:00:01", "NA"]
    table = read("t;e_kJ\n" + "".join(f"{cell};2\n" for cell in cells) + "3;1 Wh\n")
    assert table.durations("t", "min") == [120, 300, 5400, 3602.5, 86400, 90, 86401, None, 180]
    assert table.energies("e_kJ")[-2:] == [2000, 3600]


def test_the_name_gives_the_unit_only_where_it_is_clear(read):
    table = read("time_min,time_max,wait_min,energy_mj\n1,2,3,4\n")
    assert (table.durations("time_min"), table.durations("wait_min")) == ([1], [180])
    with pytest.raises(BadInput, match="energy_mj"):
        table.energies("energy_mj")


@pytest.mark.parametrize(
    "name",
    [
        *("wall_time_ms", "Total wall time (ms)", "time in ms", "time_ms_mean", "time_ms_min"),
        *("wallTimeMs", "ms", "Milliseconds", "time_milli_seconds", "timeInMilliSeconds"),
    ],
)
def test_milliseconds_however_the_name_says_so(read, name):
    assert read(f"n,{name}\n1,2500\n", [name]).durations(name) == [2.5]


@pytest.mark.parametrize(
    ("name", "joules"),
    {
        **{"total_gpu_energy_kj": 2e3, "EnergykWh": 7.2e6, "kilowatt hours": 7.2e6},
        **{"pkg_energy_uJ": 2e-6, "energy_mWh": 7.2, "dramJ": 2, "energy_min": 2},
    }.items(),
)
def test_the_unit_in_an_energy_s_name(read, name, joules):
    assert read(f"n,{name}\n1,2\n", [name]).energies(name) == [pytest.approx(joules)]


def test_watts_are_never_taken_for_joules(read):
    table = read("n,mean_power_w\n1,2\n")
    with pytest.raises(BadInput, match="the unit 'w' is none of"):
        table.energies("mean_power_w")
    assert table.energies("mean_power_w", "J") == [2]


def test_records_lose_nothing(read):
    table = read("id,big,size,clock_mhz,bind,gap\n007,9007199254740993,4 GB,1200 MHz,none,NA\n")
    assert [*table.records()[0].values()] == ["007", 2**53 + 1, "4 GB", 1200, "none", None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# nothing\n", "empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote opens"),
        pytest.param("a," * 2000 + "b\n1\n", "limit of 2,000 columns", id="wide"),
        pytest.param(
            ("a," * 1500 + "b\n1,2\n").ljust(33_000, "\n"), "30,000,000 cells", id="cells"
        ),
        (b"PAR1\x15\x04 cut short", "damaged Parquet"),
    ],
)
def test_broken_files(read, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_a_workbook_gets_advice(read):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(BadInput, match="save the sheet as CSV"):
        read(workbook.getvalue())


def test_parquet_is_known_by_its_content(read):
    file = io.BytesIO()
    columns = {"x": [1.234, None], "n": [1, 2], "t": [timedelta(seconds=90), None]}
    pq.write_table(pa.table(columns), file)
    table = read(file.getvalue())
    assert (table.numbers("x"), table.numbers("n")) == ([1.234, None], [1, 2])
    assert table.durations("t") == [90, None]


def test_a_damaged_parquet_schema_does_not_abort_the_process(read):
    file = io.BytesIO()
    pq.write_table(pa.table({"app": ["a", "b"]}), file)
    with pytest.raises(BadInput, match="damaged Parquet"):
        read(file.getvalue().replace(b"%\x02\x18\x03app", b"%\x0b\x18\x03app"))


@FEW
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'.", "\N{NO-BREAK SPACE},"]),
    st.sampled_from(",;\t|"),
)
def test_numbers_in_any_locale_are_read_back(tmp_path_factory, cents, marks, separator):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    path = tmp_path_factory.getbasetemp() / "locale.csv"
    with path.open("w") as file:
        csv.writer(file, delimiter=separator).writerows([("app", "x"), *(("lu", c) for c in cells)])
    assert read_table(path, ["x"]).numbers("x") == [n / 100 for n in cents]


@settings(FEW, max_examples=400)
@given(st.lists(st.sampled_from([*'ab10,;.:\t|"# \n\n', "total", "s", "e9", "sep="])).map("".join))
def test_any_text_gives_a_whole_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        table = read_table(path, ["a"])
        assert len(table.records()) == len(table.lines)
        assert all(len(table.durations(column)) == len(table.lines) for column in table.columns)
    except BadInput as error:
        assert str(error).startswith(str(path))
