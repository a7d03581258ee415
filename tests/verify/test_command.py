"""The whole command, on this computer."""

import json
import os
import pwd
import signal
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest

from joulefront.config.reading import YamlDocument
from joulefront.errors import BadInput
from joulefront.pipeline.resolve import resolve
from joulefront.runner import job
from joulefront.verify import kernels, placement, privacy
from joulefront.verify.study import ProbeStudy
from joulefront.verify.verification import Verification
from studies import await_that
from support import QUICK_MPI, joulefront, mpiexec

VERIFY = ["doctor", "--verify", "--load=1"]


@pytest.mark.slow
def test_this_computer_passes_and_no_file_is_replaced(checker, study):
    study.write("joulefront-verify.json", "mine")
    secret = "hunter2hunter2hunter2"
    own = {"USER": "mallory", "API_TOKEN": secret, "OMPI_MCA_note": f"/home/mallory/{secret}"}
    done = joulefront(*VERIFY, "--json", f"--sysfs={checker.sysfs}", env=own)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    states = {check["name"]: check["state"] for check in found["checks"]}
    assert {states[name] for name in ("ranks on cores", "threads on cores", "MPI")} == {"passed"}
    assert {states[name] for name in ("two nodes", "sensors", "cpu_mhz")} == {"skipped"}
    assert done.stderr.startswith("CPUs of this computer: ")
    assert "  skipped  sensors            because none can be read" in done.stderr
    assert sorted(path.name for path in study.folder.iterdir()) == [
        found["file"],
        "joulefront-verify.json",
    ]
    assert (study.folder / "joulefront-verify.json").read_text() == "mine"
    text = (study.folder / found["file"]).read_text()
    assert not any(word in text for word in ("mallory", secret, str(study.folder.parent)))
    (section,) = json.loads(text)["sections"]
    assert section["launches"][0]["ranks_said"][0]["host"] == "<node 1>"
    assert section["checks"][1]["text"] == found["checks"][2]["text"]  # our own words are kept


@pytest.mark.slow
def test_a_hang_hides_no_other_check(checker, study, monkeypatch):
    """The launcher hangs in the placement check, another is not there, and a judge raises."""
    hanging = 'case "$*" in *" place"*) exec sleep 60;; esac'
    study.script("launcher", f'{hanging}\nexec {mpiexec(2)[len(QUICK_MPI) + 1]} "$@"')
    study.site(launcher="./launcher", mpis={"other": "/nowhere/mpiexec"})
    own = placement.programs

    def one_brief(nodes):
        return {"default-binding": own(nodes)["default-binding"] | {"timeout": 0.5}}

    def in_this_process(probe):
        probe.write()
        with chdir(probe._folder):
            site, config = (
                YamlDocument.read([Path(name)])
                for name in ("profile/site.yaml", "config/config.yaml")
            )
            plan = resolve(config, site)
            job.run(plan, plan.allocations()["cpu-1"], None)

    monkeypatch.setattr(ProbeStudy, "start", in_this_process)
    monkeypatch.setattr(ProbeStudy, "status", 0)
    monkeypatch.setattr(placement, "programs", one_brief)
    monkeypatch.setattr(kernels, "judge", lambda *_: {}["speed"])
    found = Verification.plan(None, checker.sysfs, 1)
    report = json.loads(found.run(lambda *_: None).read_text())
    checks = {each["name"]: each for each in report["checks"] + report["sections"][0]["checks"]}
    assert "still running after" in checks["launches"]["text"]
    assert {name: checks[name]["state"] for name in ("launcher", "launches", "MPI")} == {
        "launcher": "failed",
        "launches": "failed",
        "MPI": "passed",
    }
    assert checks["kernels"]["text"] == "it could not be judged: KeyError: 'speed'"
    assert (checks["ranks on cores"]["state"], found.status) == ("skipped", 1)


@pytest.mark.slow
def test_ctrl_c_still_writes_the_file(checker, study):
    command = [sys.executable, "-m", "joulefront", *VERIFY]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        await_that(lambda: list(study.folder.glob("*/*/*/results/journal/*.raw")), child)
        child.send_signal(signal.SIGINT)
        said, _ = child.communicate(timeout=120)
    assert child.returncode == 130
    assert "Interrupted. " in said and "the run ended before this check" in said
    assert "FAILED" not in said
    assert [path.name for path in study.folder.iterdir()] == ["joulefront-verify.json"]


def test_a_scheduler_that_does_not_answer_is_a_failed_check(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    study.script("bin/sinfo", "echo 'Ask Jane Roe about project zq417' >&2; exit 1")
    monkeypatch.setenv("PATH", str(study.folder / "bin"))
    found = Verification.plan("slurm", None, 1)
    (check,) = json.loads(found.run(lambda *_: None).read_text())["checks"]
    assert (found.status, check["state"]) == (1, "failed")
    assert (found.general[0].text, check["text"]) == (
        "Ask Jane Roe about project zq417",
        "Ask * * about project *",
    )
    with pytest.raises(BadInput, match="did you mean 'slurm'"):
        Verification.plan("slurn", None, 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/will/runs/a.out", "<home>/runs/a.out"),
        ("/scratch/WILL2/x on willsbox", "/scratch/<user>2/x on <this host>"),
        ("ssh will-login.example.org", "ssh <user>-login.example.org"),
        ("mail to w.field@uni.example or Field", "mail to <e-mail> or <user>"),
        ("job 'my first test' of account e42", "job '<job_name>' of account <account>"),
        ("user bartholomew (uid 734001) on 10.1.2.3", "user * (uid *) on <address>"),
        ("group Müller-Lüdenscheid", "group *-*"),
        ("cn17.site and cn17, not cn171", "<node 1> and <node 1>, not *"),
        ("GPU-0a1b2c3d-11 GPU-ffffffff-22 GPU-0a1b2c3d-11", "<card 1> <card 2> <card 1>"),
        ("failed with correct horse battery", "failed with ${*_TOKEN}"),
        ("PMIX_ERR_UNREACH: Permission denied", "PMIX_ERR_UNREACH: Permission denied"),
    ],
)
def test_a_text_names_nobody(monkeypatch, text, expected):
    """The user's names are ordinary words, which only knowing them can take out."""
    entry = SimpleNamespace(pw_name="will", pw_dir="/home/will", pw_gecos="Will Field,,,")
    monkeypatch.setattr(pwd, "getpwuid", lambda _: entry)
    monkeypatch.setattr(socket, "gethostname", lambda: "willsbox")
    own = {"SLURM_JOB_NAME": "my first test", "ZQ_TOKEN": "correct horse battery"}
    monkeypatch.setattr(os, "environ", own)
    assert privacy.Anonymiser(["cn17.site"], {"e42": "<account>"})(text) == expected
