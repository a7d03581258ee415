"""GROMACS, which backs up every file that it would replace, through the whole pipeline."""

import re

import pytest

from applications import water_box
from studies import TWICE, succeeded
from support import QUICK_MPI
from user_files import user_files


@pytest.mark.slow
def test_a_study_of_gromacs_changes_no_file_and_notices_a_new_input(study):
    water_box(study, steps=100)
    study.write("md.log", "the log of a production run")
    program = {
        "run": "gmx_mpi mdrun -deffnm md",
        "layout": "auto",
        "mpi": "system",
        "knobs": {"wait": ["stock", "lowpower"]},
        "metrics": {"ns_per_day": r"Performance:\s+(\S+)"},
    }
    # This allows one backup, of the user's log. Any launch that found another's files would fail.
    variables = QUICK_MPI | {"GMX_MAXBACKUP": "2"}
    before = user_files(study.configure(repeats=TWICE, programs={"water": program}))
    succeeded(study.run(env=variables))
    launches = study.rows("launches")
    assert {(row["status"], row["reason"]) for row in launches} == {("ok", None)}
    assert len(launches) == len(study.rows("metrics")) >= 4
    assert user_files(study) == before
    logs = list(study.results.glob("outputs/water-*/files/md.log"))
    assert len(logs) == len(study.rows("cases"))
    assert all("Finished mdrun" in path.read_text() for path in logs)

    assert "measured again" not in succeeded(study.run("-n", env=variables)).stderr
    with (study.folder / "md.tpr").open("ab") as file:
        file.write(b"\0")
    said = succeeded(study.run("-n", env=variables)).stderr
    assert re.search(r"water: \d+ cases must be measured again: md.tpr has changed", said)
