"""The rules of sbatch, from its manual and its source, and bare command lines."""

import pytest

from joulefront.errors import BadInput
from joulefront.schedulers import read_launch


def script(*directives, launch="srun app"):
    return "\n".join(["#!/bin/bash", *(f"#SBATCH {each}" for each in directives), launch, ""])


def test_directives_are_read_as_sbatch_reads_them(read):
    found = read(
        "#!/bin/bash\n\n# a comment\n#SBATCH -J 'my #1 job' -Aone # --qos=no\n##SBATCH -N 9\n"
        '#SBATCH\t--part big --constraint="a&b"\n  #SBATCH -N 8\n# SBATCH -N 7\n#SBATCH -N 3\n'
        "#SBATCH --nodes=2#two\n#SBATCH --reservation r -L x:1 --site=1 --gres=nvme:9,gpu:a100:2\n"
        "#SBATCH --mail-type=END -o out -d afterok:1 --begin=now --array=3-9%2 --mem 2G\n"
        "echo\n#SBATCH -N 6\nsrun app\n"
    )
    assert (found.name, found.account, found.partition) == ("my #1 job", "one", "big")
    assert (found.qos, found.constraint, found.layout.nodes) == (None, "a&b", 2)
    assert (found.gpu_type, found.memory_mb, found.reservation) == ("a100", 2048, "r")
    assert found.submit_arguments == (
        "--reservation=r",
        "--licenses=x:1",
        "--site=1",
        "--gres=nvme:9",
    )
    assert found.before.startswith("export SLURM_ARRAY_TASK_ID=3\n")
    assert [note.split(":")[0] for note in found.notes[:2]] == ["Line 7", "Line 14"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("90", 5400), ("90:30", 5430), ("1:2:3", 3723), ("2-3", 183600), ("2-3:4", 183840)],
        *[("2-03:04:05", 183845), ("0", None), ("UNLIMITED", None)],
    ],
)
def test_every_form_of_a_time(text, seconds, read):
    assert read(script(f"-t {text}")).wall_s == seconds


@pytest.mark.parametrize(
    ("directives", "launch", "expected"),  # nodes, ranks, threads and GPUs a rank
    [
        ("-N 2-4 --ntasks-per-node=8", "srun app", (None, None, 1, 0)),
        ("-N 2-2 --tasks-per-node 8", "srun app", (2, 16, 1, 0)),
        ("-n 20 --ntasks-per-node=8", "srun app", (3, 20, 1, 0)),
        ("-N 2 --exclusive", "mpirun app", (2, None, 1, 0)),
        ("-N 2 --exclusive", "srun app", (2, 2, 1, 0)),
        ("-N 2 --exclusive", "srun -c 4 app", (2, None, 4, 0)),
        ("-N 2 --ntasks-per-socket=4", "srun app", (2, None, 1, 0)),
        ("-N 2 --ntasks-per-socket=4 --sockets-per-node=2", "srun app", (2, 16, 1, 0)),
        ("-N 2 --gpus-per-node=4 --ntasks-per-gpu=2", "srun app", (2, 16, 1, 1)),
        ("-N 1 -n 2 --gpus-per-task=2 --cpus-per-gpu=3", "srun app", (1, 2, 6, 2)),
        ("--gpus=6", "srun --ntasks=3 app", (None, 3, 1, 2)),
        ("--gres=gpu", "app", (1, 1, 1, 1)),
        ("-w n[01-03],m1 --ntasks-per-node=2", "srun app", (4, 8, 1, 0)),
        ("-N 4 --ntasks-per-node=8", "srun -N2 -n4 -c2 app", (2, 4, 2, 0)),
        ("-N 4 --ntasks-per-node=8", "mpirun -np 16 app", (2, 16, 1, 0)),
        ("-N 4 --exclusive", "mpirun --map-by ppr:2:node:PE=8 app", (4, 8, 8, 0)),
        ("-N 2 -n 8", "mpirun -np $(wc -l < hosts) app", (2, 8, 1, 0)),
    ],
)
def test_the_layout_is_what_the_script_fixes(directives, launch, expected, read):
    layout = read(script(directives, launch=launch)).layout
    assert (layout.nodes, layout.ranks, layout.threads, layout.gpus) == expected


@pytest.mark.parametrize(
    ("directive", "message"),
    [
        ("hetjob", "heterogeneous job"),
        ("--ntasks-per=2", "`--ntasks-per` may mean"),
        ("--nodes=two", "needs a whole number"),
        ("--nodes=$N", "needs a whole number"),
        ("--time=1h", "is not a time"),
        ("--mem=1.5G", "is not an amount of memory"),
        ("-J my job", "sbatch would refuse `job`"),
        ("-J 'job", "the quote ' in this directive is not closed"),
        ("--account", "needs a value"),
        ("-A YOUR_ACCOUNT", "placeholder `YOUR_ACCOUNT`"),
    ],
)
def test_a_bad_directive_is_refused_with_its_line(directive, message, read):
    with pytest.raises(BadInput, match=f"job.sh, line 3: .*{message}"):
        read(script("-p a", directive))


def test_every_placeholder_is_named_with_its_line(read):
    message = r"line 2: fill in the placeholder `\[your account\]`, and `<flags>` on line 4$"
    with pytest.raises(BadInput, match=message):
        read(script("--account=[your account]", "-N 1", launch="srun app <flags>"))


def test_workers_that_are_counted_over_all_ranks_keep_the_ranks_fixed(read):
    launches = (
        read(script("-n1 -c6", launch=f"srun app {w} in")).launch for w in ("+p6", "+ppn 6")
    )
    assert [launch.can_vary("ranks") for launch in launches] == [False, True]


def test_a_clock_is_read_from_an_option_or_a_variable(read):
    assert read(script("--cpu-freq=2000000")).layout.cpu_mhz == 2000
    assert (
        read(script("-n1", launch="export SLURM_CPU_FREQ_REQ=2250000\nsrun app")).layout.cpu_mhz
        == 2250
    )


@pytest.mark.parametrize(
    ("line", "launcher", "layout", "options"),  # nodes, ranks, threads and binding
    [
        ("mpirun -np 4 --bind-to core", "mpirun", (None, 4, 1, "compact"), ()),
        (
            "srun -N2 -c4 -un6 --mpi pmix --cpu-bind=none",
            "srun",
            (2, 6, 4, "none"),
            ("--unbuffered", "--mpi", "pmix"),
        ),
        ("OMP_NUM_THREADS=2 /opt/bin/mpiexec -n 4 -ppn 2", "/opt/bin/mpiexec", (2, 4, 2, None), ()),
        ("mpirun", "mpirun", (None, None, 1, None), ()),
        ("", None, (1, 1, None, None), ()),
    ],
)
def test_a_bare_command_line(line, launcher, layout, options):
    program = ("./a.out", "-n", "a b", "$HOME", ">", "*", "<x>", "{{y}}")
    launch = read_launch([*line.split(), *program])
    found = launch.layout
    assert (launch.launcher, launch.options) == (launcher, options)
    assert (found.nodes, found.ranks, found.threads, found.bind) == layout
    assert (launch.words, launch.needs_shell) == (program, False)


@pytest.mark.parametrize("words", [[], ["mpirun", "-np", "4"], ["srun", "-n"]])
def test_a_command_line_without_a_program_is_refused(words):
    with pytest.raises(BadInput, match=r"^the command"):
        read_launch(words)
