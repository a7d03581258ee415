"""The new script, from constructed results: a run of 100 min today, or of 150 min with 1 rank."""

import pytest

from joulefront.errors import BadInput
from joulefront.tune.answer import Answer
from joulefront.tune.new_script import write_script

HEAD = "#!/bin/bash\n#SBATCH -N 1 -n 2\n#SBATCH --time={}\n"
SCRIPT = HEAD + "srun ./app '{{x}}' > out\n"


@pytest.fixture
def written(here, understood):
    def of(text, ranks, edit=("", ""), **options):
        here.script("app", "true")
        here.write("job.sh", text)
        found = understood("job.sh", steps=1000, progress="step", **options)
        found.folder.write(found.texts())
        found.folder.config.write_text(found.folder.config.read_text().replace(*edit))
        plan, rows = found.planned().plan, {}
        for case in (case for case in plan.cases.values() if case.layout.threads == 1):
            row = {"case_id": case.case_id, "current": case.is_current, "region": "launch"}
            time_s = 6000 if case.is_current else 9000
            row |= {"time_s": time_s - 100, "time_high_s": time_s}
            if case.is_current or case.layout.ranks == 1:
                rows[case.layout.ranks] = row | {"full_steps": 1000, "rate_metric": None}
        return write_script(found, Answer(plan, rows[2], rows[ranks], {}))

    return of


def test_a_script_that_is_right_as_it_is_gets_no_copy(here, written):
    path, lines = written(SCRIPT.format("02:00:00"), ranks=2)
    assert (path.name, lines[0][:21]) == ("job.sh", "Nothing should change")
    assert not [*here.folder.glob("job.tuned*")]
    path, lines = written(SCRIPT.format("24:00:00"), ranks=2)
    assert path.read_text() == SCRIPT.format("01:55:00")
    assert lines[0].startswith("The layout should stay")


def test_the_new_script_replaces_no_file(here, written):
    mine = here.write("job.tuned.sh", "mine")
    path, lines = written(SCRIPT.format("02:00:00"), ranks=1)
    assert (path.name, mine.read_text()) == ("job.tuned-2.sh", "mine")
    assert {"+#SBATCH -N 1 -n 1", "+#SBATCH --time=02:50:00"} <= set(lines)
    assert path.read_text().endswith(" ./app '{x}' > out\n")
    assert written(SCRIPT.format("02:00:00"), ranks=1)[0] == path


def test_a_program_that_was_not_measured_keeps_its_share_of_the_time(written):
    path, _ = written(SCRIPT.format("05:00:00") + "python analyse.py\n", ranks=1)
    assert "--time=05:50:00" in path.read_text()


def test_a_study_of_another_command_does_not_change_the_script(written):
    with pytest.raises(BadInput, match="another command"):
        written(SCRIPT.format("02:00:00"), ranks=1, edit=("./app", "./app --fast"))


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("for i in 1 2 3 4 5 6 7 8 9 10; do\nsrun ./app $i\ndone", 5),
        ("srun ./app first\nsrun ./app second", 4),
        ("#SBATCH --array=1-8\nsrun ./app", None),
    ],
)
def test_the_limit_of_several_runs_grows_as_the_measured_one_does(written, body, line):
    path, _ = written(HEAD.format("18:00:00") + body, ranks=1, line=line)
    assert "--time=27:28:00" in path.read_text()  # 18 h times 9000 s over 5900 s


@pytest.mark.parametrize(
    "body",
    [
        "#SBATCH --array=1-8\nsrun ./app",
        "srun ./app\nsource ./stage2.sh",
        "srun ./app\nls | xargs -n1 ./analyse",
        "srun ./app\nfind . -exec ./analyse {} +",
        "srun ./app\nreconstructPar",
        "srun ./app\nR=$(./analyse)",
    ],
)
def test_a_limit_that_covers_unmeasured_work_is_not_lowered(written, body):
    assert written(HEAD.format("24:00:00") + body, ranks=2)[0].name == "job.sh"


def test_the_run_ends_ahead_of_the_jobs_signal(written):
    path, _ = written(HEAD.format("24:00:00") + "#SBATCH --signal=B:USR1@1800\nsrun ./app", ranks=2)
    assert "--time=02:25:00" in path.read_text()


def test_a_timeout_that_would_end_the_slower_run_is_named(written):
    with pytest.raises(BadInput, match="line 4: its `timeout` must be longer"):
        written(HEAD.format("02:00:00") + "timeout -k 9h 110m srun ./app", ranks=1)


def test_a_timeout_that_is_long_enough_stays(written):
    path, _ = written(HEAD.format("04:00:00") + "timeout -k 5 3h srun ./app", ranks=1)
    assert "timeout -k 5 3h srun" in path.read_text()


def test_the_other_uses_of_a_changed_variable_are_named(written):
    body = "N=2\nsrun -n $N ./app\nhead -n $N out\necho $NAME\ncp out out_${N}\n"
    _, lines = written(HEAD.format("02:00:00") + body, ranks=1)
    assert "N changes from 2 to 1. Check its other uses, on line 6, 8 of job.sh." in lines
