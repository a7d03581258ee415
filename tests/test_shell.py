"""A script's status is 0 only if all its work was done."""

import subprocess

import pytest

from joulefront.machine import shell

PROGRAMS = {
    "crash": "kill -SEGV $$",
    "fail": "exit 3",
    "slow": "sleep 0.1; echo done > slow.out",
}


@pytest.fixture
def run(tmp_path):
    for name, body in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\nulimit -c 0\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "site.sh").write_text("grep absent /dev/null | cat\nSITE=read\n")
    return lambda words: subprocess.run(
        words, cwd=tmp_path, capture_output=True, text=True, timeout=30
    )


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("./crash | tee log", 139),
        ("./fail 2>&1 | cat | tee log", 3),
        ("./fail |& tee log\necho after", 3),
        ("./fail | tee log && echo after", 3),
        ("./fail | tee log; exit 0", 3),
        ("./fail | cat; true", 3),
        ("./fail\necho after", 3),
        ("./fail && echo after", 3),
        ("./crash && true x\necho after", 139),
        ("./crash || echo after", 139),
        ("./fail &> log", 3),
        ("(./fail | cat); echo after", 3),
        ("x=$(./fail | cat); echo after", 3),
        ("f() { ./fail | cat; }; f; echo after", 3),
        ("for i in 1 2; do ./fail | cat; done", 3),
        ("trap 'echo bye' EXIT; ./fail | cat", 3),
        ("yes | ./fail", 3),
        ("./crash &", 139),
        ("./fail & ./slow", 3),
        ("./fail & ./slow & wait; echo after", 3),
        ("./fail & wait $!; echo after", 3),
        ("./absent & ./slow", 127),
        ("./crash | tee log &\n./slow\nwait", 139),
        ("./fail |\n  tee log &", 3),
        ("echo 'unclosed | cat", 2),
    ],
)
def test_a_failure_anywhere_is_the_status(run, script, status):
    done = run(shell.argv(script))
    assert done.returncode == status
    assert "after" not in done.stdout


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("yes | head -1", "y\n"),
        ("yes | head -1 && echo next", "y\nnext\n"),
        ("x=$(yes | head -1); echo $x $# $0", "y 0 bash\n"),
        ("./crash || true; ./fail || echo next", "next\n"),
        ("set +e; ./fail | cat; echo next", "next\n"),
        ("[[ -f absent ]] && echo no\necho next", "next\n"),
        ("if grep x /dev/null | grep -q y; then echo no; fi; echo next", "next\n"),
        ("set -u; echo a b >/dev/null && echo $_", "b\n"),
        ("source ./site.sh; echo $SITE | cat", "read\n"),
        ("sleep 50 & echo next; kill $!", "next\n"),
        ("./fail & wait $! || echo next", "next\n"),
        ("exec > >(cat); true & echo next", "next\n"),
        ("cat <<'E' | cat\na | b &\nE", "a | b &\n"),
        ("echo 'a | b &' \"c | d &\" $((1 | 2 & 3)) # e | f &", "a | b & c | d & 3\n"),
    ],
)
def test_a_sound_script_does_what_it_does_when_pasted(run, script, output):
    done = run(shell.argv(script))
    assert (done.returncode, done.stdout) == (0, output)
    assert run(["sh", "-c", shell.to_paste(script)]).stdout == output


@pytest.mark.parametrize("script", ["./slow &", "(./slow &)", "true | ./slow &", "./slow &> log"])
def test_background_work_is_waited_for(run, tmp_path, script):
    assert run(["sh", "-c", '"$@" >/dev/null 2>&1', "sh", *shell.argv(script)]).returncode == 0
    assert (tmp_path / "slow.out").exists()


@pytest.mark.parametrize("script", ["./slow", "a | b &\nwait"])
def test_the_script_can_be_read_back(script):
    assert shell.script_of(shell.argv(script)) == script
    assert shell.script_of(["./solver", script]) is None
