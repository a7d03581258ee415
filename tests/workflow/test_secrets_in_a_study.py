"""A program gets its secrets, and nothing that a study stores or prints holds them."""

import pytest

from joulefront import secrets
from joulefront.cases.plan import Plan
from joulefront.cases.spec import Spec
from joulefront.errors import BadInput
from joulefront.store.parquet import read_table
from studies import ONCE
from support import run

INHERITED = {
    "MINE": "HUSH-mine",
    "HF_TOKEN": "HUSH-hf",
    "DATABASE": "pg://me:HUSH-db@host",
    "OMPI_MCA_orte_precondition_transports": "HUSH-ompi",
}


@pytest.fixture
def folder(study, monkeypatch):
    study.script("args", 'for a in "$@" $API_KEY; do printf "[%s]" "$a"; done')
    for name, value in (INHERITED | {secrets.VARIABLE: ""}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(study.folder)
    return study


@pytest.mark.parametrize(
    ("program", "output"),
    [
        ({"run": "./args --token=HUSH1 --token HUSH2"}, "[--token=HUSH1][--token][HUSH2]"),
        ({"run": "./args --password 'HUSH $a'\\''b'c d"}, "[--password][HUSH $a'bc][d]"),
        ({"run": ["./args", "--password", "HUSH 'a"]}, "[--password][HUSH 'a]"),
        ({"run": "./args https://me:HUSH@host/{threads}"}, "[https://me:HUSH@host/1]"),
        ({"run": "./args --token=$MINE $HF_TOKEN"}, "[--token=HUSH-mine][HUSH-hf]"),
        ({"run": "./args $DATABASE"}, "[pg://me:HUSH-db@host]"),
        ({"run": "./args --token $A", "env": {"A": "$B", "B": "HUSH"}}, "[--token][HUSH]"),
        ({"run": "./args", "env": {"API_KEY": "HUSH$word{x}"}}, "[HUSH$word{x}]"),
        ({"run": "./args", "env": {"API_KEY": "${MINE}"}}, "[HUSH-mine]"),
        ({"run": "./args --token {t}", "sweep": {"t": "HUSH;"}}, "[--token][HUSH;]"),
        ({"run": "./args {t}|cat", "sweep": {"t": "x://a:HUSH;@b"}, "shell": 1}, "[x://a:HUSH;@b]"),
        ({"run": "# it's\nAPI_KEY='HUSH;' ./args | cat", "shell": True}, "[HUSH;]"),
        ({"run": './args --token "HUSH\\$ a"', "shell": True}, "[--token][HUSH$ a]"),
        ({"run": "T=HUSH; ./args --token $T", "shell": True}, "[--token][HUSH]"),
        ({"run": 'echo "$(./args --token HUSH)"', "shell": True}, "[--token][HUSH]\n"),
        ({"run": './args --token "$(echo ab)"', "shell": True}, "[--token][ab]"),
    ],
)
def test_the_program_gets_the_secret_and_the_command_to_paste_names_it(folder, program, output):
    plan = folder.configure(programs={"p": program}).plan()
    (case,) = plan.cases.values()
    command, pasted = plan.target.command(case), plan.target.to_paste(case, None)
    assert "HUSH" not in f"{plan.spec.dumps()} {plan.entry(case)} {case} {pasted}"
    assert secrets.VARIABLE not in command.environment()
    assert run(*command.argv, env=command.variables).stdout == output
    named = {secrets.MARKER.sub(r"\1", marker): value for marker, value in secrets.kept().items()}
    assert run("bash", "-c", pasted, env=named).stdout == output


def test_another_secret_in_the_config_is_another_command_but_a_renewed_token_is_not(
    folder, monkeypatch
):
    def fingerprint(password):
        line = f"./args --password {password} --token $MINE"
        return folder.configure(programs={"p": {"run": line}}).plan().fingerprint

    first = fingerprint("HUSH1")
    monkeypatch.setenv("MINE", "HUSH-renewed")
    assert fingerprint("HUSH1") == first != fingerprint("HUSH2")


def test_a_stored_study_is_read_without_its_secrets_but_not_launched(folder, monkeypatch):
    first = folder.configure(programs={"p": {"run": "./args --token HUSH"}}).plan()
    monkeypatch.delenv(secrets.VARIABLE)
    plan = Plan(Spec.read(folder.write("study.json", first.spec.dumps())))
    assert plan.fingerprint == first.fingerprint
    with pytest.raises(BadInput, match="the secret TOKEN is not stored"):
        plan.target.command(*plan.cases.values()).environment()


def test_the_meter_and_a_bag_get_their_secrets(folder):
    meter, task = "./args -u me:HUSH1", "./args --token 'HUSH 2' {n}"
    bags = {"b": {"run": task, "sweep": {"n": [1, 2]}}}
    spec = folder.configure(energy={"meter_command": meter}, bags=bags).plan().spec
    assert "HUSH" not in spec.dumps()
    assert (spec.study.energy.meter_command, spec.study.bags["b"].run) == (meter, task)


def test_a_mistake_is_quoted_without_its_secret(folder):
    with pytest.raises(BadInput, match=r"got './args --token=\$\{TOKEN\}"):
        folder.configure(programs={"p": "./args --token=HUSH"}).plan()


@pytest.mark.slow
def test_no_file_of_a_study_and_no_line_on_the_terminal_holds_a_secret(folder, tmp_path_factory):
    seen = tmp_path_factory.mktemp("outside") / "seen"
    folder.script("echo", f'echo "$* $API_KEY $HF_TOKEN" | tee -a {seen}; [ "$1" != fail ]')
    programs = {
        "plain": {"run": "./echo --token=HUSH1 $DATABASE", "env": {"API_KEY": "HUSH2"}, "ranks": 1},
        "script": {"run": "./echo fail --password $MINE | cat", "shell": True},
        "built": {"build": "./echo --password HUSH3 > {build}/made", "run": "cat {build}/made"},
    }
    given = "programs={given: {run: ./echo --token HUSH4}}"
    done = folder.configure(programs=programs, repeats=ONCE).run("-p", "--config", given)
    assert set(seen.read_text().splitlines()) == {
        "--token=HUSH1 pg://me:HUSH-db@host HUSH2 HUSH-hf",
        "fail --password HUSH-mine  HUSH-hf",
        "--password HUSH3  HUSH-hf",
        "--token HUSH4  HUSH-hf",
    }
    assert "HUSH" not in done.stdout + done.stderr
    commands = {row["program"]: row["command"] for row in folder.rows("cases")}
    assert 'API_KEY="$API_KEY"' in commands["plain"] and '--token="$TOKEN"' in commands["plain"]
    files = [p for name in ("results", ".snakemake") for p in (folder.folder / name).rglob("*")]
    holding = [p.name for p in files if p.is_file() and b"HUSH" in p.read_bytes()]
    assert holding == ["made"]  # the program's own file
    for path in folder.results.glob("tables/*.parquet"):
        assert "HUSH" not in str(read_table(path).to_pylist()), path
