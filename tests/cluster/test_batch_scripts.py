"""Slurm itself runs scripts, and must start what joulefront read in them or wrote into them."""

import pytest

from joulefront.machine.layout import Layout
from joulefront.schedulers import read_script

RANK = '#!/bin/sh\necho "$SLURM_NODEID ${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}"\n'
BY_CORES = ["--distribution=block:block", "--threads-per-core=1", "--cpu-bind=cores"]


@pytest.mark.parametrize(
    ("text", "new"),
    [
        (
            "#SBATCH -N 1\n##SBATCH -n 1\n#SBATCH --nodes '2' --tasks-per-n=3#x\n #SBATCH -c 2\n"
            "#SBATCH --mem-per-cpu=1G -t5\ntrue\n#SBATCH -n 1\nsrun ./rank",
            Layout(1, 2, 2),
        ),
        (
            "#SBATCH -N2 --exclusive --hint=nomultithread\nsrun ./rank",
            Layout(2, 4, 2),
        ),
        (
            "#SBATCH -p gpu -N1 --gres=gpu:fake-80gb:2 --ntasks-per-gpu=2\nsrun ./rank",
            Layout(2, 2, 3, 1),
        ),
    ],
    ids=["spelling", "exclusive", "gpus"],
)
def test_slurm_starts_the_layout_that_was_read_and_the_one_that_was_written(
    text, new, cluster, tmp_path
):
    path, rank = tmp_path / "job.sh", tmp_path / "rank"
    rank.write_text(RANK)
    rank.chmod(0o755)

    def started():
        cluster.ask("env", "-u", "OMP_NUM_THREADS", "-C", tmp_path, "sbatch", "--wait", path)
        lines = [line.split() for line in (tmp_path / "ranks").read_text().splitlines()]
        (threads,) = {int(threads) for _, threads in lines}
        return len({node for node, _ in lines}), len(lines), threads

    path.write_text(f"#!/bin/bash\n{text} > ranks\n")
    script = read_script(path)
    assert started() == (script.layout.nodes, script.layout.ranks, script.layout.threads)
    path.write_text(script.rewritten(new, BY_CORES, wall_s=120, node_memory_mb=8000))
    assert started() == (new.nodes, new.ranks, new.threads)
