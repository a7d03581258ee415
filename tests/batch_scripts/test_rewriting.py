"""A rewritten script differs from the user's only where it must."""

import pytest

from joulefront.errors import BadInput
from joulefront.machine.layout import Layout

BY_CORES = ["--distribution=block:block", "--threads-per-core=1", "--cpu-bind=cores", "--mem=0"]
# The script, the change, and the script after it. A line that starts with a dash is a directive.
CHANGES = {
    "spelling": (
        '-N2 --ntasks-per-n "8"  # eight\n-c 1\n-t 1-00:00\nsrun --ntasks "16" -c1 app',
        {"layout": Layout(1, 4, 2), "wall_s": 3601},
        '-N1 --ntasks-per-n "4"  # eight\n-c 2\n-t 0-01:01\nexport OMP_NUM_THREADS=2\n'
        'srun --ntasks "4" -c2 app',
    ),
    "only the last counts": (
        "-N 9\n-N 2 -n 2\n-t 30 --time-min=20\nsrun app",
        {"layout": Layout(1, 2), "wall_s": 600},
        "-N 9\n-N 1 -n 2\n-t 10 --time-min=10\nsrun app",
    ),
    "a variable with two meanings": (
        "-N1 -n4 -c4\nN=4\nexport OMP_NUM_THREADS=$N\nmpirun -np $N app",
        {"layout": Layout(1, 8, 2)},
        "-N1 -n8 -c2\nN=4\nexport OMP_NUM_THREADS=2\nmpirun -np 8 app",
    ),
    "libraries' threads": (
        "-N1 -n2 -c4\nexport OMP_NUM_THREADS=4 MKL_NUM_THREADS=4 BLIS_NUM_THREADS=1\nmpirun app",
        {"layout": Layout(1, 4, 2)},
        "-N1 -n4 -c2\nexport OMP_NUM_THREADS=2 MKL_NUM_THREADS=2 BLIS_NUM_THREADS=1\nmpirun app",
    ),
    "spread": (
        "-N1 -n4 -c4 --exclusive\nexport OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK OMP_PLACES=threads\n"
        "srun --cpu-bind=none \\\n  --hint=multithread \\\n  app +ppn $((SLURM_CPUS_PER_TASK - 1))",
        {
            "layout": Layout(1, 2, 4),
            "options": ["--cpus-per-task=8", *BY_CORES],
            "variables": {"OMP_PLACES": "cores", "OMP_PROC_BIND": "spread"},
        },
        "-N1 -n2 -c8 --exclusive\nexport OMP_NUM_THREADS=4 OMP_PLACES=cores\n"
        "export OMP_PROC_BIND=spread\nsrun --cpus-per-task=8 --distribution=block:block "
        "--threads-per-core=1 --cpu-bind=cores \\\n  app +ppn 3",
    ),
    "a hint that says the same": (
        "-N1 -n4 --hint=nomultithread\nsrun --hint=nomultithread -m block:block app",
        {"layout": Layout(1, 2), "options": BY_CORES},
        "-N1 -n2 --hint=nomultithread\nsrun --hint=nomultithread -m block:block app",
    ),
    "hardware threads": (
        "-N1 -n4\n--hint=nomultithread\nsrun app",
        {"layout": Layout(1, 8), "options": ["--cpu-bind=threads"]},
        "-N1 -n8\nsrun --cpu-bind=threads app",
    ),
    "Open MPI": (
        "-N2 -n8 --exclusive\nmpirun -np 8 -npernode 4 --bind-to socket --mca a 1 app",
        {
            "layout": Layout(1, 2),
            "options": [
                "-n",
                "2",
                "--map-by",
                "ppr:2:node:PE=1",
                "--bind-to",
                "core",
                "--mca",
                "a",
                "2",
            ],
        },
        "-N1 -n2 --exclusive\nmpirun --map-by ppr:2:node:PE=1 -np 2 --bind-to core --mca a 2 app",
    ),
    "memory in bare megabytes": (
        "-N1 -n8 --mem-per-cpu=1500\nsrun app",
        {"layout": Layout(1, 4)},
        "-N1 -n4 --mem-per-cpu=3000\nsrun app",
    ),
    "a hint that says less": (
        "-N1 -n4\nsrun --hint=nomultithread app",
        {"layout": Layout(1, 2), "options": ["--cpu-bind=cores"]},
        "-N1 -n2\n--threads-per-core=1\nsrun --cpu-bind=cores app",
    ),
    "a node's GPUs and memory stay as it gets a neighbour": (
        "-N1 --ntasks-per-node=2 --gpus-per-node=2 --mem=8G\nsrun app",
        {"layout": Layout(2, 4, 1, 1)},
        "-N2 --ntasks-per-node=2 --gpus-per-node=2 --mem=8G\nsrun app",
    ),
    "a mask that is put together in a variable": (
        "-N1 -n2\nM=mask_cpu:f\nM=$M,f0\nsrun --cpu-bind=$M app",
        {"layout": Layout(1, 4), "options": ["--cpu-bind=threads"]},
        "-N1 -n4\nM=mask_cpu:f\nM=$M,f0\nsrun --cpu-bind=threads app",
    ),
    "a mapping that stays": (
        "-N1 -n4 -c2\nmpirun --map-by ppr:2:socket:PE=2 -np 4 -x OMP_NUM_THREADS=2 app",
        {"layout": Layout(1, 2, 4)},
        "-N1 -n2 -c4\nmpirun --map-by ppr:1:socket:PE=4 -np 2 -x OMP_NUM_THREADS=4 app",
    ),
    "a clock and settings": (
        "-n1\nexport SLURM_CPU_FREQ_REQ=2250000\nif true; then srun app; fi",
        {"layout": Layout(), "options": ["--cpu-freq=2000000"], "variables": {"A": "$b c"}},
        "-n1\nexport SLURM_CPU_FREQ_REQ=2000000\nif true; then export A='$b c'; srun app; fi",
    ),
    "memory of fewer CPUs": (
        "-N1 -n8 --mem-per-cpu=2G\nsrun app",
        {"layout": Layout(1, 2)},
        "-N1 -n2 --mem-per-cpu=8G\nsrun app",
    ),
    "memory of more CPUs than a node has it for": (
        "-N1 -n2 --mem-per-cpu=8G\nsrun app",
        {"layout": Layout(1, 16), "node_memory_mb": 64000},
        "-N1 -n16 --mem-per-cpu=4000M\nsrun app",
    ),
    "memory of fewer nodes": (
        "-N2 -n2 --mem=10G\nsrun --mem=8G app",
        {"layout": Layout(1, 2)},
        "-N1 -n2 --mem=20G\nsrun --mem=16G app",
    ),
    "GPUs": (
        "-N1 -n4 --gres=gpu:a100:4,nvme:9 --mem-per-gpu=10G\nsrun --gpus=4 app",
        {"layout": Layout(1, 2, 1, 1)},
        "-N1 -n2 --gres=gpu:a100:2,nvme:9 --mem-per-gpu=20G\nsrun --gpus=2 app",
    ),
    "GPUs that come to be shared": (
        "-N1 -n4\n--gpus-per-task=a100:1\nsrun app",
        {"layout": Layout(1, 8, 1, 1), "node_gpus": 4},
        "-N1 -n8\n--gpus-per-node=a100:4\nsrun app",
    ),
    "counts by GPU": (
        "-N1 --gres=gpu --ntasks-per-gpu=2 --cpus-per-gpu=2\nsrun app",
        {"layout": Layout(1, 2, 1, 1), "options": ["-c2"], "node_gpus": 4},
        "-N1 --gres=gpu\n--ntasks-per-node=2\n--cpus-per-task=2\nexport OMP_NUM_THREADS=1\n"
        "srun --cpus-per-task=2 app",
    ),
    "a range of nodes": (
        "-N 2-4 --ntasks-per-node=8 --ntasks-per-socket=4\nsrun app",
        {"layout": Layout(3, 12)},
        "-N 3 --ntasks-per-node=4 --ntasks-per-socket=2\nsrun app",
    ),
    "no directives": (
        "time app x > out",
        {
            "layout": Layout(threads=2),
            "wall_s": 60,
            "wrapper": ["taskset", "-c", "0-1"],
            "arguments": ["-y"],
        },
        "--cpus-per-task=2\n--time=00:01:00\nexport OMP_NUM_THREADS=2\n"
        "time taskset -c 0-1 app x -y > out",
    ),
}


def script(text):
    lines = ("#SBATCH " * line.startswith("-") + line for line in text.split("\n"))
    return "\n".join(["#!/bin/bash", *lines, ""])


@pytest.mark.parametrize("name", CHANGES)
def test_only_what_must_change_does(name, read):
    old, change, new = CHANGES[name]
    assert read(script(old)).rewritten(**change) == script(new)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("windows-1252"),
        lambda text: text.replace(" ", "\t").rstrip().encode(),
    ],
)
def test_a_file_stays_as_it_was_saved(saved, read):
    found = read(saved(script("-N1 -n4\n# größer\nsrun \\\n -n 4 app")))
    changed = found.rewritten(Layout(1, 12), variables={"A": "1"}).encode(found.encoding)
    expected = saved(script("-N1 -n12\n# größer\nexport A=1\nsrun \\\n -n 12 app"))
    assert changed == expected.replace(b"export\t", b"export ")
    assert "\r" not in found.before + found.launch.command


def test_other_launches_follow_the_job_or_must_fit_into_it(read):
    text = "-N1 -n8\nsrun -n 8 app\nsrun -n 8 app again\nsrun -n 4 post"
    found = read(script(text), line=3)
    assert found.rewritten(Layout(1, 6)) == script(text.replace("8", "6"))
    with pytest.raises(BadInput, match="line 5: this launch would not fit"):
        found.rewritten(Layout(1, 2))


def test_a_list_of_cpus_is_not_kept_for_another_layout(read):
    found = read(script("-N1 -n2\nsrun --cpu-bind=map_cpu:0,8 app"))
    assert found.layout.bind == "custom"
    with pytest.raises(BadInput, match="line 3: its binding lists CPUs"):
        found.rewritten(Layout(1, 4))


def test_a_variable_that_srun_would_not_pass_on_is_refused(read):
    with pytest.raises(BadInput, match=r"line 3: `export A=1` would not reach the program"):
        read(script("-n1 --export=NONE\nsrun app")).rewritten(Layout(), variables={"A": "1"})
    found = read(script("-n1 --export=NONE\nunset SLURM_EXPORT_ENV\nsrun app"))
    assert "export A=1\nsrun" in found.rewritten(Layout(), variables={"A": "1"})
