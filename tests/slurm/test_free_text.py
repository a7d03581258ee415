"""Saved output of sacct whose names and submit lines hold pipes, quotes and line breaks."""

import pytest

from joulefront.bags.runtimes import read_runtimes
from joulefront.errors import BadInput
from joulefront.inputs.table import read_table
from joulefront.schedulers import quote_free_text

TEXTS = ["left|right", "a|b|c|d|e|f", "two\nlines", "./a &&\n./b | c\n\nd", '"open', 'say "a|b"']


def saved(tmp_path, headings, column, text, banner=""):
    job = {"JobName": "scan", "State": "COMPLETED", "SubmitLine": "sbatch a.sh", "Comment": ""}
    jobs = [job | {"JobID": f"70{n}", "Elapsed": f"00:0{n}:00"} for n in range(1, 6)]
    jobs[2][column] = jobs[4][column] = text
    lines = ["|".join(each[name] for name in headings.split("|")) for each in jobs]
    (path := tmp_path / "sacct.txt").write_text("\n".join([banner + headings, *lines, ""]))
    return path


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    ("headings", "column"),
    [
        ("JobID|JobName|Elapsed|State", "JobName"),
        ("JobName|JobID|State|Elapsed", "JobName"),
        ("JobID|JobName|Elapsed|State|SubmitLine", "SubmitLine"),
        ("JobID|Elapsed|Comment|State", "Comment"),
    ],
)
def test_every_job_is_read_with_its_text(tmp_path, headings, column, text):
    path = saved(tmp_path, headings, column, text, "Welcome to Example2\n")
    assert read_runtimes(path).seconds == [60, 120, 180, 240, 300]
    assert read_table(path, ["Elapsed"], quote_free_text).texts(column)[2::2] == [text, text]


def test_a_row_that_is_cut_short_is_still_refused_on_its_own_line(tmp_path):
    path = saved(tmp_path, "JobID|JobName|Elapsed|State|SubmitLine", "SubmitLine", "a\nb")
    path.write_text(path.read_text() + "706|sc")
    with pytest.raises(BadInput, match=r"line 9: the runtime .* is missing"):
        read_runtimes(path)
