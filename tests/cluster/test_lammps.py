"""LAMMPS writes restart files from two nodes, and the user's folder stays as it was."""

from applications import melt
from studies import TABLES, succeeded
from user_files import user_files


def test_restart_files_reach_neither_the_next_launch_nor_the_study(plain_cluster, study):
    melt(study)
    study.write("melt.a", "the restart file of a production run")
    program = {"run": "lmp -in in.melt", "nodes": [1, 2], "mpi": "system", "check": "Total wall"}
    repeats = {"warmup": 1, "min": 1, "max": 1, "profile": 0}
    study.configure(repeats=repeats, programs={"melt": program})
    study.site("slurm", mpis={"system": "srun --mpi=pmix"})
    before = user_files(study)
    succeeded(plain_cluster.run(study, TABLES))
    launches = [(row["hosts"].count(",") + 1, row["status"]) for row in study.rows("launches")]
    assert sorted(launches) == [(1, "ok"), (1, "ok"), (2, "ok"), (2, "ok")]
    assert user_files(study) == before
    assert len(list(study.results.glob("outputs/melt-*/files/melt.final"))) == 2

    assert "measured again" not in succeeded(plain_cluster.run(study, "-n")).stderr
    study.write("potential.in", "pair_style lj/cut 3.0\npair_coeff 1 1 1.0 1.0 3.0\n")
    assert "potential.in has changed" in succeeded(plain_cluster.run(study, "-n")).stderr
