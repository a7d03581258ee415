"""A command does what its author meant or is refused, and does the same when it is pasted."""

import pytest

from joulefront.cases.plan import Plan
from joulefront.cases.spec import Spec
from joulefront.errors import BadInput
from studies import ONCE, succeeded
from support import run


@pytest.fixture
def folder(study, monkeypatch):
    study.script("args", 'for a; do printf "[%s]" "$a"; done')
    for name in ("b.dat", "a.dat", "x*/c.dat", "xy/d.dat"):
        study.write(name, "")
    variables = {"HOME": "/home/a b", "FLAGS": "-a  -b", "ODD": "it's {n} $x *", "LIBS": "/site"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UNSET", raising=False)
    monkeypatch.chdir(study.folder)
    return study


def only_case(study, **program):
    plan = study.configure(programs={"p": program}).plan()
    (case,) = plan.cases.values()
    return plan, case


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("./args a \\\n  b \\\n  c\n", ["a", "b", "c"]),
        ("./args a \\ b c\\ d", ["a", "b", "c d"]),
        ("# why\n./args a#b # it's so\n# more\n", ["a#b"]),
        ('./args $HOME/x ${LIBS}y "$FLAGS"', ["/home/a b/x", "/sitey", "-a  -b"]),
        ("./args $FLAGS ${UNSET:-4} ${UNSET:-}", ["-a", "-b", "4"]),
        ('./args "$ODD" x$ODD', ["it's {n} $x *", "xit's {n} $x *"]),
        ("./args $OWN $OMP_NUM_THREADS", ["/site/own", "1"]),
        (
            "./args ~ ~/x --in=~/x a~ '~'",
            ["/home/a b", "/home/a b/x", "--in=/home/a b/x", "a~", "~"],
        ),
        ("./args *.dat '*.dat' *.none 'x*'/*", ["a.dat", "b.dat", "*.dat", "*.none", "x*/c.dat"]),
        ("./args '$HOME' \\$HOME '<in' \"a|b;c\" '`x`'", ["$HOME", "$HOME", "<in", "a|b;c", "`x`"]),
        ("./args 'a\nb' '' f(x) ^a$ \"{print $1}\"", ["a\nb", "", "f(x)", "^a$", "{print $1}"]),
        (["./args", "$HOME", "*.dat", ">"], ["$HOME", "*.dat", ">"]),
    ],
)
def test_a_line_without_a_shell_gets_the_arguments_that_were_meant(folder, line, arguments):
    plan, case = only_case(folder, run=line, env={"OWN": "$LIBS/own"})
    assert list(case.argv[1:]) == arguments
    pasted = succeeded(run("bash", "-c", plan.target.to_paste(case, None)))
    assert pasted.stdout == "".join(f"[{word}]" for word in arguments)


def test_a_factor_is_text_beside_a_wildcard(folder):
    _, case = only_case(folder, run="./args {d}/*.dat {v}", sweep={"d": "x*", "v": "$HOME *"})
    assert case.argv[1:] == ("x*/c.dat", "$HOME *")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("./args <in", "'<' needs a shell"),
        ("./args a>out", "'>' needs a shell"),
        ("./args 2>&1", "'2>&1' needs a shell"),
        ("./args &>log", "'&>' needs a shell"),
        ("./args a|wc", "'|' needs a shell"),
        ("./args a; ./args b", "';' needs a shell"),
        ("./args&", "'&' needs a shell"),
        ("./args a\n./args b", "a second line needs a shell"),
        ("./args a # why\n./args b", "a second line needs a shell"),
        ("./args `date`", "'`' needs a shell"),
        ('./args "$(date)"', "'$(' needs a shell"),
        ("./args ${HOME%/*}", "'${' needs a shell"),
        ("./args $$", "'$$' needs a shell"),
        ("./args in{1..3}", "'{1..3}' needs a shell"),
        ("./args #fff", "'#' starts a comment"),
        ("./args $UNSET/x", "$UNSET is not set"),
        ("N=1 ./args", "'N=' sets a variable"),
        ("ulimit -s unlimited", "'ulimit' needs a shell"),
        ("./args 'a", "no closing quotation"),
    ],
)
def test_what_needs_a_shell_is_refused(folder, line, cause):
    with pytest.raises(BadInput, match=r"config.yaml:\d+: programs.p.run: ") as error:
        only_case(folder, run=line)
    assert cause in str(error.value)


def test_env_extends_variables_as_they_were_where_the_study_was_started(folder, monkeypatch):
    env = {
        "LIBS": "~/lib:${LIBS}",
        "UNSET": "/mine:$UNSET",
        "BOTH": "$LIBS {threads} $PWD",
        "TEXT": r"\$ORIGIN 5$ a~ $ODD",
    }
    plan, case = only_case(folder, run="./args", env=env)
    assert case.env == {
        "LIBS": "/home/a b/lib:/site",
        "UNSET": "/mine",
        "BOTH": f"/home/a b/lib:/site 1 {folder.folder}",
        "TEXT": "$ORIGIN 5$ a~ it's {n} $x *",
    }
    monkeypatch.setenv("LIBS", "/of/the/job")
    in_job = Plan(Spec.read(folder.write("study.json", plan.spec.dumps())))
    assert in_job.fingerprint == plan.fingerprint != folder.plan().fingerprint


@pytest.mark.parametrize(
    ("value", "cause"), [("$UNSET/x", "is not set"), ("$(nproc)", "needs a shell")]
)
def test_an_env_value_that_cannot_be_expanded_is_refused(folder, value, cause):
    with pytest.raises(BadInput, match=rf"programs.p.env.N: .*{cause}"):
        only_case(folder, run="./args", env={"N": value})


def test_a_meters_command_has_no_shell_either(folder):
    with pytest.raises(BadInput, match=r"energy.meter_command: '\|' needs a shell"):
        folder.configure(energy={"meter_command": "cat w|cut -c1"}, benchmarks="qcd").plan()


def test_only_scripts_that_did_all_their_work_count(study):
    study.script("crash", "ulimit -c 0; kill -SEGV $$")
    study.script("slow", "sleep 0.3; echo solved")
    scripts = {
        "pipe": "./crash | tee log",
        "earlier": "./crash\n./slow",
        "job": "./crash & ./slow",
        "head": "yes | head -1 && ./slow",
        "background": "./slow &",
        "bash": "./slow &> log; [[ -s log ]]; cat log",
    }
    programs = {k: {"run": v, "shell": True, "check": "solved"} for k, v in scripts.items()}
    del programs["pipe"]["check"]
    programs["built"] = {"build": "./crash | tee {build}/log", "run": "true"}
    study.configure(programs=programs, repeats=ONCE).measure()
    cases = {row["program"]: row for row in study.rows("cases")}
    sound = {name for name, row in cases.items() if row["status"] == "ok"}
    assert sound == {"head", "background", "bash"}
    for name in sound:
        assert cases[name]["time_s"] >= 0.3
        assert "solved" in run("sh", "-c", cases[name]["command"], cwd=study.folder).stdout


def test_a_script_that_was_stored_under_sh_is_kept_apart(study):
    study.configure(programs={"p": {"run": "sh -c 'true | cat'"}}, repeats=ONCE).measure()
    study.configure(programs={"p": {"run": "true | cat", "shell": True}}, repeats=ONCE).measure()
    assert [row["current"] for row in study.rows("launches")] == [False, True]
