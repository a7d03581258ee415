"""Runs a batch script under bash with stand-ins for srun and its like, to see what they get."""

import os
import re
import subprocess
from dataclasses import dataclass

# It writes its name, folder, threads, input and arguments, each ended by a zero byte.
RECORDER = """#!/bin/bash
printf '%s\\0' "${0##*/}" "$PWD" "$OMP_NUM_THREADS" "$SETTING" "$(cat)" "$@" $'\\1' >> "$RECORD"
"""
QUIET = ["module", "nvidia-cuda-mps-control", "sbatch"]


@dataclass
class Started:
    name: str
    folder: str
    threads: str
    setting: str
    stdin: str
    arguments: list[str]


def job_variables(text):
    """What sbatch sets for the plain directives of these tests."""
    text = re.split(r"(?m)^[^#\s]", text)[0]

    def number(*spellings):
        found = re.findall(rf"(?m)^#SBATCH.* (?:{'|'.join(spellings)})[= ]?(\d+)", text)
        return int(found[-1]) if found else None

    nodes, per_node = number("--nodes", "-N") or 1, number("--n?tasks-per-node")
    variables = {
        "NNODES": nodes,
        "JOB_NUM_NODES": nodes,
        "NTASKS": number("--ntasks", "-n") or (per_node and per_node * nodes),
        "NTASKS_PER_NODE": per_node,
        "CPUS_PER_TASK": number("--cpus-per-task", "-c"),
    }
    return {f"SLURM_{name}": str(value) for name, value in variables.items() if value}


class Bash:
    def __init__(self, folder):
        self.folder, self.runs = folder, 0
        self.programs = folder / "bin"
        self.programs.mkdir()
        for name in ["srun", "mpirun", "mpiexec", "app", "prepare", "measured"]:
            (self.programs / name).write_text(RECORDER)
        for name in QUIET:
            (self.programs / name).write_text("#!/bin/sh\n")
        for program in self.programs.iterdir():
            program.chmod(0o755)

    def run(self, text, variables):
        """The stand-ins that the text starts, in a new folder."""
        self.runs += 1
        work, record = self.folder / f"run{self.runs}", self.folder / f"record{self.runs}"
        work.mkdir()
        record.touch()
        (work / "test_calc.in").write_text("input")
        environment = {"PATH": f"{self.programs}:/usr/bin:/bin", "RECORD": str(record)}
        environment |= {"SLURM_SUBMIT_DIR": str(work), "HOME": os.environ.get("HOME", "/")}
        subprocess.run(
            ["bash", "-c", text],
            cwd=work,
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        calls = [each.split("\0")[:-1] for each in record.read_text().split("\1\0")[:-1]]
        return [Started(c[0], os.path.relpath(c[1], work), *c[2:5], c[5:]) for c in calls]

    def job(self, text, **variables):
        return self.run(text, job_variables(text) | variables)

    def measure(self, script, layout=None):
        """Run `before`, and the command in a shell of its own, as a study does."""
        before, command, variables = (
            script.before,
            script.launch.command,
            job_variables(script.text),
        )
        if layout:
            before, command = script.before_template, script.launch.command_template
            for name, number in vars(layout).items():
                before, command = (t.replace(f"{{{name}}}", str(number)) for t in (before, command))
            variables = job_variables(
                f"#SBATCH -N{layout.nodes} -n{layout.ranks} -c{layout.threads}"
            )
        given = "".join(f"{name}={text} " for name, text in script.launch.assignments.items())
        given += f"OMP_NUM_THREADS={layout.threads} " if layout else ""
        text = f'set -a\n{before}\n[ $? = 0 ] && {given}bash -c "$COMMAND"'
        return self.run(text, variables | {"COMMAND": f"measured {command}"})


def assert_same_launch(launched, measured):
    """The measured command is the end of the launched one, in the same surroundings."""
    assert measured.name == "measured"
    assert [launched.name, *launched.arguments][-len(measured.arguments) :] == measured.arguments
    for what in ("folder", "setting", "stdin"):
        assert getattr(launched, what) == getattr(measured, what)
