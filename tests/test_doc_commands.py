"""Run the commands that the manual shows, page by page. That is `make manual`."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from cluster.conftest import plain_cluster  # noqa: F401
from qcd.test_files import ildg, nersc, random_links
from studies import succeeded
from support import ROOT, joulefront, run

pytestmark = pytest.mark.manual

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# .ci/run itself makes and installs. No GPU is at hand, and `make bench` wants a quiet machine.
ELSEWHERE = re.compile(r"^(make|pip|git) |--device gpu|gpu_check|-m bench")
ON_A_CLUSTER = re.compile(r"--profile slurm|^salloc ")
SOLVER = {"run": "./solver", "ranks": 2}
QUICKLY = {"warmup": 0, "min": 1, "max": 1, "profile": 0}


def commands(page):
    blocks = re.findall(r"```(sh|console)\n(.*?)```", page.read_text(), re.DOTALL)
    lines = [
        line.removeprefix("$ ")
        for kind, block in blocks
        for line in block.replace("\\\n", "").splitlines()
        if line and (kind == "sh" or line.startswith("$ "))
    ]
    return [line for line in lines if not ELSEWHERE.search(line)]


def furnish(study, text):
    """The files that a reader is taken to have."""
    study.compile_mpi_program()
    (study.folder / "hello").rename(study.folder / "solver")
    shutil.copy(study.folder / "solver", study.folder / "app")
    shutil.copytree(ROOT / "resources", study.folder / "resources")
    tuned = {"tune": ["barrier"]} if "tuning" in text else {}
    enough = {"min": 3, "max": 3} if "compare" in text else {}
    study.configure(programs={"solver": SOLVER | tuned}, repeats=QUICKLY | enough)
    study.write("other.yaml", {"programs": {"p": {"run": "true"}}, "results": "other"})
    study.write("tasks.txt", "".join(f"sleep 0.0{n}\n" for n in range(10)))
    jobs = (f"{n}|00:0{n % 7 + 1}:00|COMPLETED\n" for n in range(400))
    study.write("sacct.txt", "JobID|Elapsed|State\n" + "".join(jobs))
    study.write("sweep.csv", "time,joules\n5,9\n7,6\n9,5\n")
    runs = {"t": [1, 2], "e": [4, 3], "ranks": [2, 1], "clock": [9, 9]}
    pd.DataFrame(runs).to_parquet(study.folder / "runs.parquet")
    (study.folder / "my.nersc").write_bytes(nersc(random_links((4, 4, 4, 8))))
    (study.folder / "my.ildg").write_bytes(ildg(random_links((4, 4, 4, 4))))
    if re.search(r"joulefront (?!run|init)[^#\n]* results\b", text):
        succeeded(joulefront("run", cwd=study.folder))


@pytest.mark.parametrize(
    "page", [*filter(commands, PAGES)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_its_commands_succeed(page, study, request, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("OMPI_MCA_rmaps_base_oversubscribe", "1")
    furnish(study, "\n".join(commands(page)))
    for name, text in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', page.read_text(), re.DOTALL):
        study.write(name, text)
    for line in commands(page):
        place = []
        if ON_A_CLUSTER.search(line):
            place = request.getfixturevalue("plain_cluster").prefix(study.folder)
        done = run(*place, "bash", "-ec", line, cwd=study.folder)
        expected = (0, 3) if "exit status 3" in line else (0,)  # two studies may well differ
        assert done.returncode in expected, f"{line}\n{done.stdout[-1000:]}{done.stderr[-2000:]}"
