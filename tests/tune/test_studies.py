"""The study that `tune` makes of a command or a script. Nothing is launched here."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from applications import water_box
from joulefront.config.reading import YamlDocument
from joulefront.config.study import Study
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.machine.topology import usable_cpus
from joulefront.report.words import RETRY
from joulefront.schedulers.base import Pool
from joulefront.tune import layouts, tuning
from joulefront.tune.length import Question
from joulefront.tune.options import TuneOptions
from joulefront.tune.run_line import RunLine
from support import tool

LONG = "variable n index 90000\nthermo 100\nrun ${n}\n"
HEAD = "#!/bin/bash\n#SBATCH --ntasks=1\n#SBATCH --time=2:00:00\n"
CLUSTER = Pool("partition 'p'", nodes=12, cpus=256, cores=128, sockets=2, partition="p")


def program(found):
    if found.obstacle:
        raise found.obstacle
    return found.config["programs"][found.job.name]


def cases(found):
    program(found)
    return list(found.planned().plan.cases.values())


def on_a_cluster(found, **options):
    given, line = TuneOptions(**options), RunLine(found.job)
    now = layouts.today(found.job, found.facts, given, CLUSTER, is_held=False)
    return layouts.layouts(found.job, found.facts, given, CLUSTER, now, line).keys | line.keys()


def test_a_known_code_needs_no_option_and_gets_the_launcher_of_its_own_mpi(here, understood):
    tool("lmp")
    here.write("in.lj", LONG)
    found = understood("lmp", "-in", "in.lj", "-var", "n", "5000", deadline="8h")
    assert program(found) == {
        "run": "lmp -in in.lj -var n 5000",
        "layout": "ranks",
        "current": {"nodes": 1, "ranks": 1, "threads": 1},
        "steps": 5000,
        "progress": "lammps",
    }
    assert found.config["deadline"] == 8 * 3600
    assert identify(found.profile.site.data["launcher"]).family == "openmpi"
    named = understood("mpirun.openmpi", "--mca", "btl", "self", "-np", "2", "lmp", "-in", "in.lj")
    assert named.today == Layout(1, 2, 1)
    assert named.profile.site.data["launcher"].endswith("mpirun.openmpi --mca btl self")
    assert named.folder.path != found.folder.path


def test_counts_inside_a_gromacs_command_follow_the_layout(here, understood):
    water_box(here, 50_000)
    found = understood("mpirun", "-np", "1", "gmx_mpi", "mdrun", "-deffnm", "md", "-ntomp", "2")
    assert (found.today, program(found)["layout"]) == (Layout(1, 1, 2), "auto")
    assert all(case.argv[-1] == str(case.layout.threads) for case in cases(found))
    assert "ns_per_day" in program(found)["metrics"]
    assert understood("gmx_mpi", "mdrun", "-s", "md").today.threads == len(usable_cpus())

    threaded = understood(tool("gmx"), "mdrun", "-ntmpi", "2", "-s", "md", "-ntomp", "1")
    assert {(case.mpi, case.bind) for case in cases(threaded)} == {(None, None)}
    (today,) = (case for case in cases(threaded) if case.is_current)
    assert shlex.join(today.argv).endswith("gmx mdrun -s md -nt 2 -ntomp 1")
    assert today.argv[:3] == ("env", "-u", "OMP_NUM_THREADS")

    timed = understood("gmx_mpi", "mdrun", "-s", "md", "-maxh", "24", deadline="12h")
    assert program(timed)["rate"] == {"metric": "ns_per_day", "at_least": 0.2}
    assert program(timed)["run"].endswith("-maxh 0.04")
    plan = timed.planned().plan
    assert all(
        plan.target.to_paste(case, None).endswith("-maxh 24") for case in plan.cases.values()
    )
    assert "deadline" not in timed.config


def test_node_counts_lie_around_todays_and_tied_counts_stay(here, understood):
    head = "#!/bin/bash\n#SBATCH --nodes=4 --ntasks-per-node={} --cpus-per-task={}\n"
    here.write("md.sh", head.format(32, 4) + "srun gmx_mpi mdrun -ntomp 4\n")
    keys = on_a_cluster(understood("md.sh"))
    assert (keys["nodes"], keys["run"]) == ([1, 2, 4, 8], "gmx_mpi mdrun -ntomp {threads}")
    assert keys["current"] == {"nodes": 4, "ranks": 128, "threads": 4}
    assert on_a_cluster(understood("md.sh"), deadline=60)["nodes"] == [1, 2, 4, 8, 12]

    here.write("foam.sh", head.format(64, 1) + "srun icoFoam -parallel\n")
    keys = on_a_cluster(understood("foam.sh"))
    assert (keys["ranks"], keys["nodes"]) == (256, [2, 4, 8])
    here.write("system/decomposeParDict", "numberOfSubdomains 8;")
    with pytest.raises(BadInput, match=r"foam\.sh, line 3: it starts 256 ranks.* is for 8"):
        understood("foam.sh")

    here.write("namd.sh", head.format(16, 8) + "srun namd3 +ppn 7 a.namd\n")
    keys = on_a_cluster(understood("namd.sh"))
    assert keys["threads"] == 8
    assert keys["run"] in ("namd3 +ppn 7 a.namd", "namd3 +ppn $((8 - 1)) a.namd")
    assert "login node" in str(understood("namd.sh", whole=True).obstacle)


def test_it_asks_only_for_what_it_cannot_tell(here, understood):
    here.script("app", "true")
    assert understood("./app").length.doubt
    assert not understood("./app", whole=True).length.doubt
    assert program(understood("./app", "-n", "{steps}", steps=9))["run"] == "./app -n '{steps}'"
    assert program(understood("./app", "--n=900", "7", steps="900"))["run"] == "./app --n={steps} 7"
    with pytest.raises(Question, match="Give --progress"):
        program(understood("./app", "900", "900", steps=900))
    with pytest.raises(Question, match=r"Give --steps N, the steps of the full run\. If"):
        program(understood("./app", progress="step"))
    here.write("in.lj", "fix 1 all halt 1 tlimit > 9\nrun 5")
    with pytest.raises(Question, match=r"in\.lj, line 1: `fix halt`.* Give --steps N"):
        program(understood(tool("lmp"), "-in", "in.lj"))
    here.write("long.sh", HEAD + "srun ./app\n")
    with pytest.raises(Question, match=r"long\.sh, line 4: .*--steps.*--progress.*--whole"):
        program(understood("long.sh"))


def test_the_users_text_stays_text_in_the_written_study(here, understood):
    here.script("app", "true")
    words = [
        "{threads}",
        "{{x}}",
        "$HOME",
        "a b",
        "*",
        "it's",
        "#",
        "~",
        "",
        "{a,b}",
        "é: \\",
        "`x`",
        "a\xa0b\n",
    ]
    found = understood("env", "V=${x} {ranks}", "./app", *words, whole=True)
    found.folder.write(found.texts())
    written = YamlDocument.read([found.folder.config])
    assert written.parse(Study) == Study.model_validate(found.config)
    assert {(case.argv[1:], case.env["V"]) for case in cases(found)} == {
        (tuple(words), "${x} {ranks}")
    }

    staging = "true\n  echo {threads} '{x}' ${HOME}\t\n\nexport OMP_NUM_THREADS=1\n"
    here.write("a job.sh", f"{HEAD}#SBATCH -J '{{n}}'\n{staging}srun ./app {{ranks}} > out\n")
    found = understood("a job.sh", whole=True)
    found.folder.write(found.texts())
    assert YamlDocument.read([found.folder.config]).parse(Study) == Study.model_validate(
        found.config
    )
    for case in cases(found):
        assert staging.replace("=1", f"={case.layout.threads}") in case.before
        assert case.argv == ("./app", "{ranks}")


@pytest.mark.parametrize(
    ("staging", "steps"),
    [
        ("cd inputs", 90_000),
        ("mkdir run\ncp inputs/* run\ncd run", 90_000),
        ("W=/scratch/$SLURM_JOB_ID\nmkdir -p $W && cp inputs/in.lj $W && cd $W", 90_000),
        ("cp inputs/in.lj .", 90_000),
        ("cp -r inputs work; cd work", 90_000),
        ("echo in.lj", 4000),
        ("sed -i s/4000/9/ in.lj", None),
        ("sed s/4000/9/ inputs/in.lj > in.lj", None),
        ("cat > in.lj <<END\nrun 9\nEND", None),
        ("if [ -f flag ]; then cp inputs/in.lj .; fi", None),
        ("cd $(mktemp -d)", None),
    ],
)
def test_a_scripts_input_is_the_one_that_its_staging_leaves(here, understood, staging, steps):
    here.write("inputs/in.lj", LONG)
    here.write("in.lj", "thermo 10\nrun 4000")
    here.write("job.sh", f"{HEAD}{staging}\nsrun lmp -in in.lj\n")
    assert understood("job.sh").facts.steps == steps


def test_a_launcher_is_found_through_the_scripts_modules(here, understood, monkeypatch):
    monkeypatch.setenv("MODULEPATH", here.module("mpirun", "true")["MODULEPATH"])
    here.write("setup", "touch staged\nmodule load mpirun\n")
    here.write("job.sh", HEAD.replace("=1", "=2") + ". ./setup\nmpirun ./solver\n")
    launcher = understood("job.sh", whole=True).profile.site.data["launcher"]
    assert shlex.split(launcher) == [str(here.folder / "tools/mpirun")]
    assert not Path("staged").exists()


def test_only_files_that_tune_wrote_and_nobody_edited_are_replaced(here, understood):
    here.script("app", "true")
    first, later = understood("./app", whole=True), understood("./app", whole=True, deadline=9)
    folder = first.folder
    folder.write(first.texts())
    folder.write(later.texts())
    edited = folder.config.read_text().replace("deadline: 9", "deadline: 7")
    folder.config.write_text(edited)
    folder.write(later.texts())
    assert later.planned().plan.study.deadline == 7
    assert "another --deadline" in folder.how_to_try_more([])
    assert folder.how_to_try_more(folder.edited(later.texts())).endswith("repeat this command.")
    with pytest.raises(BadInput, match=r"has been edited.* repeat tune with its earlier options"):
        folder.write(first.texts())
    assert folder.config.read_text() == edited

    with pytest.raises(BadInput, match="other work"):
        understood("./app", "x", study=folder.path)
    own = here.write("config/config.yaml", "programs: {}")
    mine = replace(first, folder=understood("./app", study="config").folder)
    with pytest.raises(BadInput, match="not written by tune"):
        mine.folder.write(mine.texts())
    assert [*own.parent.iterdir()] == [own]


def test_reading_a_script_runs_only_vendors_files_and_not_in_the_users_folder(here, understood):
    kept = here.write("kept", "")
    here.write("run_vars.sh", f"rm {kept}\nexport OWN=$PWD/own\n")
    here.write("venv/bin/activate", "rm -f kept\nexport VENDOR=yes\n")
    here.write("job.sh", HEAD + "source ./run_vars.sh\n. venv/bin/activate\nsrun ./app\n")
    variables = understood("job.sh").job.call.variables
    assert kept.exists()
    assert (variables["OWN"], variables["VENDOR"]) == (str(here.folder / "own"), "yes")


def test_the_hint_to_try_failed_cases_again_names_the_study(here, understood):
    here.script("app", "true")
    found = understood("./app", whole=True)
    command = shlex.split(tuning._summary(RETRY, None, found).split("`")[1])
    assert command[2:] == [*found.folder.run_arguments(), "--config", "remeasure=failed"]
