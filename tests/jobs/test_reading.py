"""The forms in which people save sacct's output."""

import csv
import gzip
import io
import json

import pytest

from jobs.dumps import HOSTILE, by_name, month, reviewed, table
from joulefront.errors import BadInput
from joulefront.schedulers.history import read_history, script_of
from joulefront.schedulers.slurm.history import sources

ROWS = [
    "JobID JobName Partition State Elapsed AllocCPUS ConsumedEnergy",
    "1 café cpu COMPLETED 1-00:00:00 2 1.50M",
    "1.batch batch . COMPLETED 1-00:00:00 2 1.49M",
    ["2", "melt", "cpu", "CANCELLED by 77", "30:00", "4", "500K"],
]
PLAIN = table(*ROWS)
BANNER = "*** Welcome | jobs, state ***\n$ sacct -P -o JobID,JobName,State,Elapsed\n\n"
FIXED = """\
JobID           JobName  Partition      State    Elapsed  AllocCPUS ConsumedEnergy
------------ ---------- ---------- ---------- ---------- ---------- --------------
1                 café        cpu  COMPLETED 1-00:00:00          2          1.50M
1.batch           batch             COMPLETED 1-00:00:00          2          1.49M
2                  melt        cpu CANCELLED+   00:30:00          4           500K
"""
RENAMED = """\
job_id,name,status,run_time (min),cpus,energy_kJ
1,café,completed,1440,2,1500
2,melt,CA,30,4,500
"""
FORMS = {
    "-P": PLAIN,
    "-p": table(*ROWS, end="|"),
    "tabs": table(*ROWS, separator="\t"),
    "a long delimiter": table(*ROWS, separator=";;"),
    "an odd delimiter": table(*ROWS, separator="@"),
    "quoted": "".join(f'"{line}"\n' for line in table(*ROWS, separator='","').splitlines()),
    "a banner": BANNER + PLAIN,
    "joined dumps": PLAIN + PLAIN,
    "Windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": PLAIN.encode("utf-16"),
    "no last line end": PLAIN.rstrip(),
    "fixed width": FIXED,
    "fixed width below a banner": BANNER + FIXED + FIXED,
    "renamed": RENAMED,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_figures(tmp_path, form):
    found = reviewed(tmp_path, FORMS[form])
    assert (found["jobs"], found["core_hours"]) == (2, 50)
    assert (found["energy_j"], found["unfinished_energy_j"]) == (2e6, 5e5)
    assert list(by_name(found)) == ["melt", "café"]


@pytest.mark.parametrize("joules", ["9875", "9875.0", "9,875", "9.875", "9 875", "9.875e3"])
def test_raw_joules_as_a_spreadsheet_saves_them(tmp_path, joules):
    assert reviewed(tmp_path, f"State;ConsumedEnergyRaw\nFAILED;{joules}\n")["energy_j"] == 9875


def test_a_compressed_file(tmp_path):
    (path := tmp_path / "jobs.gz").write_bytes(data := gzip.compress(PLAIN.encode()))
    assert list(read_history(path).attempts["energy_j"]) == [1.5e6, 5e5]
    path.write_bytes(data[:-12])
    with pytest.raises(BadInput, match="cut short"):
        read_history(path)


@pytest.mark.parametrize("name", ["a|b", "a\nb", "|||", "a\n\n|b|\nc", HOSTILE, '"half'])
def test_a_name_can_hold_separators_and_line_breaks(tmp_path, name):
    line = f"sbatch -J {name} job.sh"
    rows = [[n, name, 60, "/work", line, 100, "FAILED"] for n in (1, 2)]
    header = "JobID JobName ElapsedRaw WorkDir SubmitLine ConsumedEnergyRaw State"
    found = reviewed(tmp_path, table(header, *rows, "3 other 60 /work . 50 COMPLETED"))
    assert (found["jobs"], found["energy_j"], found["unfinished_energy_j"]) == (3, 250, 200)
    assert found["groups"][0]["name"] == name


def test_commas_in_lists_and_quoted_names(tmp_path):
    header = ["JobID", "JobName", "AllocTRES", "NodeList", "ElapsedRaw", "State"]
    row = ["1", 'a,"b', "cpu=8,energy=900,gres/gpu=2,node=2", "n[1,3]", "3600", "FAILED"]
    csv.writer(quoted := io.StringIO()).writerows([header, row])
    for text in (quoted.getvalue(), table(header, row, separator=",")):
        (group,) = reviewed(tmp_path, text)["groups"]
        sizes = [group[key] for key in ("name", "cores", "nodes", "gpus", "energy_j")]
        assert sizes == ['a,"b', 8, 2, 2, 900]


def test_fields_that_the_default_form_cuts_short(tmp_path):
    rows = [
        ("JobID", "JobName", "Partition", "State", "ElapsedRaw", "AllocCPUS", "TimelimitR"),
        ("-" * 12, *["-" * 10] * 6),
        ("123456789_1+", "a_long_na+", "cpu", "OUT_OF_ME+", 3600, 1, 120),
        ("123456789_1+", "batch", "", "OUT_OF_ME+", 3600, 1, ""),
        ("123456789_1+", "a_long_na+", "cpu", "OUT_OF_ME+", 3600, 1, 120),
        ("123456790", "two\nlines", "cpu", "COMPLETED", 3600, 1, 120),
        ("123456790.b+", "batch", "", "COMPLETED", 3600, 1, ""),
    ]
    text = "".join(f"{job:<12} {''.join(f'{c:>10} ' for c in cells)}\n" for job, *cells in rows)
    found = reviewed(tmp_path, text)
    assert {name: own["jobs"] for name, own in found["outcomes"].items()} == {
        "completed": 1,
        "out_of_memory": 2,
    }
    assert (found["core_hours"], found["median_time_used_share"]) == (3, 0.5)


@pytest.mark.parametrize("is_new", [False, True])
def test_json_of_old_and_new_versions(tmp_path, is_new):
    def number(value):
        return {"set": True, "infinite": False, "number": value} if is_new else value

    step = {
        "step": {"name": "batch"},
        "time": {"elapsed": 3600, "total": {"seconds": 3599, "microseconds": 1_000_000}},
        "statistics": {"energy": {"consumed": number(700)}},
    }
    job = {
        "job_id": 7,
        "name": "melt",
        "state": {"current": ["COMPLETED"] if is_new else "COMPLETED"},
        "time": {"elapsed": 3600, "limit": number(240)},
        "tres": {"allocated": [{"type": "cpu", "count": 4}, {"type": "node", "count": 1}]},
        "steps": [step],
    }
    found = reviewed(tmp_path, BANNER + json.dumps({"jobs": [job]}, indent=2))
    keys = ("energy_j", "core_hours", "idle_share", "median_time_used_share")
    assert [found[key] for key in keys] == [700, 4, 0.75, 0.25]


def test_a_file_read_in_pieces_gives_the_same(tmp_path, monkeypatch):
    whole = reviewed(tmp_path, month())
    assert whole["jobs"] == 120
    for size in (701, 1500):
        monkeypatch.setattr(sources, "PIECE_BYTES", size)
        assert reviewed(tmp_path, month().replace("\n", "\r\n")) == whole


def test_a_row_that_is_cut_off_is_reported(tmp_path):
    found = reviewed(tmp_path, PLAIN + "3|melt|cpu|FAI")
    assert found["jobs"] == 2
    assert "1 line, from line 5" in found["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (b"\x7fELF\x02\x01\0\0\0", "not a text file"),
        (table(*ROWS[1:]), "without --noheader"),
        (table(ROWS[0]), "no job below the header"),
        (PLAIN.replace("30:00", "soon"), "line 4: Elapsed is 'soon'"),
        (PLAIN.replace("500K", "lots"), "line 4: ConsumedEnergy is 'lots'"),
        ('{"jobs": [', "line 1 of its JSON"),
        ('{"nodes": []}', "has no `jobs`"),
        ('{"jobs": []}', "no job below"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        reviewed(tmp_path, text)


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("/usr/bin/sbatch run", "run"),
        ("sbatch -N 2 -n4 --exclusive --time 10 --mem=1G -H a/job.sh in.lj", "a/job.sh"),
        ("sbatch -J two words job.sh", None),
        ("sbatch --wrap ./run.sh", None),
        ("sbatch -N 2", None),
        ("sbatch -N 2 /dev/stdin", None),
        ("sbatch /dev/fd/63", None),
        ("srun ./run.sh", None),
    ],
)
def test_the_script_of_a_submit_line(line, script):
    assert script_of(line) == script
