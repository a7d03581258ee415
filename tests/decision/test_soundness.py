"""Only cases that did their work are recommended, confirmed, or allowed to end a race."""

import shutil

import pytest

from joulefront.decision.copies import may_share_work
from joulefront.decision.early_exit import Transcript, early_exit, kinds_of
from joulefront.decision.ranking import without_idle_policy
from joulefront.machine.topology import usable_cpus
from joulefront.report.results import Results
from joulefront.report.sections import advice
from joulefront.report.summary import summarise
from studies import ONCE, TWICE, succeeded
from support import run

BANNER = "Solver 2.1\nreading mesh.dat\n"
WHOLE = BANNER + "step 1 residual 0.5\nstep 2 residual 1e-9\nconverged after 2 steps\n"
TWO = {"ranks": 2, "oversubscribe": True}
FLAT = {"idle_w": 100, "full_w": 100}


def _marking(seconds):
    """Shell that marks a region of known length, so that the machine's noise plays no part."""
    marks = '{printf "begin timed %.6f\\nend timed %.6f\\n", $1, $1 + $2}'
    return f"now=$(date +%s.%N); sleep 0.02; echo $now {seconds} | awk '{marks}' >$JOULEFRONT_MARKS"


@pytest.fixture
def nth(tmp_path_factory):
    """Shell that counts a script's launches in $n."""
    path = tmp_path_factory.mktemp("outside") / "count"
    return lambda name: f"echo >> {path}-{name}; n=$(wc -l < {path}-{name})"


def _cases(study, program="p"):
    return {case["v"]: case for case in study.rows("cases") if case["program"] == program}


def _choices(study):
    return {row["program"]: row for row in study.rows("recommendations")}


@pytest.mark.parametrize(
    ("output", "time_s", "complete", "is_early"),
    [
        ("", 0.1, WHOLE, True),
        (BANNER, 4, WHOLE, True),
        (BANNER + "step 1 residual 0.5\n", 4, WHOLE, True),
        (BANNER + "step 1 residual NaN\n", 7, WHOLE, True),
        (BANNER + "ERROR: no decomposition for 7 ranks\n", 8, WHOLE, True),
        (BANNER + "not converged after 2 steps\n", 1, WHOLE, True),
        (BANNER + "nothing to do\n", 1, WHOLE, True),
        (BANNER + "Fatal: out of memory\njob ended\n", 1, WHOLE + "job ended\n", True),
        ("solver starting\n", 1, "solver starting\nsolver done\n", True),
        ("error: bad layout\n", 1, "", True),
        ("", 1, "3.14159\n", True),
        ("", 0.1, "", False),
        (BANNER, 9.5, WHOLE, False),
        (WHOLE, 0.01, WHOLE, False),
        (BANNER + "\x1b[32mconverged\x1b[0m after 1 step\r\n", 0.01, WHOLE, False),
        (BANNER + "factorised\nconverged after 0 steps\nerror = 1e-12\n", 0.1, WHOLE, False),
        (WHOLE + "0 errors, 0 failed\n", 0.1, WHOLE, False),
        ("cannot open the cache\n" + WHOLE, 0.1, WHOLE, False),
        (WHOLE, 0.1, WHOLE + "WARNING: this layout is slow\n", False),
        ("LU solved the system in 3 s\n", 0.1, "CG solved the system in 9 s\n", False),
        ("quick\n", 0.1, "slow\n", False),
        (BANNER + "all is well\n", 4, WHOLE, False),
    ],
)
def test_what_counts_as_an_early_exit(study, output, time_s, complete, is_early):
    program = {"run": "echo {v}", "alternatives": {"v": ["quick", "slow"]}}
    quick, slow = study.configure(programs={"p": program}).plan().cases.values()
    own = Transcript("quick", time_s, kinds_of(output, quick))
    found = early_exit(quick, own, [Transcript("slow", 10, kinds_of(complete, slow))])
    assert bool(found) == is_early, found


def test_a_check_vouches_for_another_ending_and_a_random_ending_is_not_expected(study):
    programs = {"checked": {"run": "true", "check": "mesh"}, "plain": {"run": "true"}}
    checked, plain = study.configure(programs=programs).plan().cases.values()

    def transcript(time_s, output, again=None):
        return Transcript("it", time_s, kinds_of(output, plain), again and kinds_of(again, plain))

    whole = [transcript(10, WHOLE)]
    assert not early_exit(checked, transcript(1, BANNER), whole)
    assert early_exit(checked, transcript(1, BANNER + "aborting"), whole)
    quoting = transcript(10, WHOLE + "Carpe diem", again=WHOLE + "Less is more")
    assert not early_exit(plain, transcript(1, WHOLE + "Know thyself"), [quoting])


def test_unsound_front_runners_neither_win_nor_end_the_race(study, nth):
    study.script(
        "work",
        f"""case $1 in
        quits) {_marking(0.001)}; exit 0;;
        crashes) {nth("a")}; [ $n -le 3 ] || kill -SEGV $$; {_marking(0.002)};;
        tires) {nth("b")}; {_marking(0.002)}; [ $n -le 1 ] || [ $n -gt 2 ] || exit 0; sleep 0.4;;
        sound) {_marking(0.015)}; sleep 0.4;;
        esac; echo converged""",
    )
    ways = {"v": ["quits", "crashes", "tires", "sound"]}
    program = {"run": "./work {v}", "alternatives": ways, "drop_losers": True}
    repeats = TWICE | {"min": 4, "max": 4}
    study.configure(programs={"p": program}, repeats=repeats, energy=FLAT).measure()
    cases = _cases(study)
    assert {v: (c["status"], c["n"], c["failures"], c["dropped"]) for v, c in cases.items()} == {
        "quits": ("invalid", 0, 4, False),
        "crashes": ("ok", 3, 3, False),
        "tires": ("ok", 3, 1, False),
        "sound": ("ok", 4, 0, False),
    }
    assert "ended early, without a line like 'converged'" in cases["quits"]["reason"]
    assert [v for v, case in cases.items() if case["on_front"] is not None] == ["sound"]
    assert _choices(study)["p"]["case_id"] == cases["sound"]["case_id"]


def test_an_honest_front_runner_wins_unless_it_fails_when_confirmed(study, nth):
    study.script(
        "work",
        f"""case $1 in
        quick) {nth("a")}; [ $n -le 2 ] || exit 0; {_marking(0.002)};;
        slow) {_marking(0.015)}; sleep 0.2; echo step 1;;
        esac; echo $1 converged after $$ steps""",
    )
    study.script("only", f"{nth('b')}; [ $n != 2 ]")
    program = {"run": "./work {v}", "alternatives": {"v": ["quick", "slow"]}}
    study.configure(programs={"only": {"run": "./only"}, "p": program}, energy=FLAT).measure()
    assert "v=quick" in _choices(study)["p"]["label"]
    assert _choices(study)["only"]["failures"] == 1
    assert "It is not reliable: 1 launch of it failed" in summarise(study.results)
    study.measure(confirm=True)
    assert "v=slow" in _choices(study)["p"]["label"]
    assert _choices(study)["only"]["confirmation"] == "inconclusive"


def test_a_dropped_case_is_measured_on_once_its_rival_has_failed(study, nth):
    quick = f"{nth('a')}; [ $n -le 4 ] || exit 1; s=0.002"
    study.script("work", f"s=0.015; [ $1 = slow ] || {{ {quick}; }}; {_marking('$s')}")
    program = {"run": "./work {v}", "alternatives": {"v": ["quick", "slow"]}, "drop_losers": True}
    study.configure(programs={"p": program}, repeats=TWICE | {"min": 4, "max": 4}, energy=FLAT)
    study.measure()
    assert _cases(study)["slow"]["dropped"]
    study.measure(confirm=True)
    study.measure()
    slow = _cases(study)["slow"]
    assert (slow["dropped"], slow["n"], slow["recommended"]) == (False, 4, True)


def test_a_timeout_that_was_only_too_short_is_not_held_against_a_case(study):
    study.configure(
        programs={"p": {"run": "sleep 0.5", "timeout": "0.05s"}}, repeats=ONCE
    ).measure()
    study.configure(programs={"p": {"run": "sleep 0.5"}}, repeats=ONCE).measure()
    assert (study.rows("cases")[0]["failures"], _choices(study)["p"]["failures"]) == (1, 0)


def test_agree_recommends_nothing_without_its_reference(study):
    study.script("work", "case $1 in crash) exit 1;; mute) ;; *) echo norm = $1;; esac")
    shared = {"run": "./work {v}", "metrics": {"norm": "norm = (.+)"}, "agree": {"norm": 1e-9}}
    programs = {v: shared | {"alternatives": {"v": [v, 99, 1]}} for v in ("crash", "mute")}
    study.configure(programs=programs, repeats=ONCE).measure()
    for name, status in (("crash", "failed"), ("mute", "invalid")):
        cases = _cases(study, name)
        assert [case["status"] for case in cases.values()] == [status, "unverified", "unverified"]
        assert f"v={name}) failed" in cases["1"]["reason"]
    assert study.rows("recommendations") == [] == study.measure(confirm=True)


def test_a_deadline_counts_the_start_up_in_the_race_and_in_the_choice(study):
    program = {"run": "./work {v}", "alternatives": {"v": ["lazy", "eager"]}}
    study.script("work", f"[ $1 = lazy ] && sleep 1 && s=0.002 || s=0.015; {_marking('$s')}")
    program |= {"deadline": "1s", "drop_losers": True}
    study.configure(programs={"p": program}, repeats=TWICE | {"max": 3, "min": 3}, energy=FLAT)
    study.measure()
    lazy, eager = _cases(study).values()
    assert lazy["time_s"] < eager["time_s"] < 1 < lazy["launch_time_s"]
    assert (lazy["within_limits"], eager["recommended"], eager["dropped"]) == (False, True, False)


def test_copies_keep_their_figures_but_are_not_recommended(study):
    study.compile_mpi_program()
    study.script("split", "echo part ${OMPI_COMM_WORLD_RANK:-$PMI_RANK}")
    programs = {"copies": "true", "split": "./split", "mpi": "./hello"}
    study.configure(programs={k: TWO | {"run": v} for k, v in programs.items()}, repeats=ONCE)
    assert {row["status"] for row in study.measure()} == {"ok"}
    copies = study.rows("cases")[0]
    assert (copies["status"], copies["n"], copies["recommended"]) == ("invalid", 1, None)
    assert "2 ranks are copies" in copies["reason"]
    assert set(_choices(study)) == {"split", "mpi"}


def test_programs_whose_ranks_may_share_work_unseen(study, monkeypatch):
    sources = {
        "bin/static": "int MPI_Init(void) { return 0; } int main(void) { return MPI_Init(); }",
        "by_rank": '#include <stdlib.h>\nint main(void) { return !getenv("SLURM_PROCID"); }',
    }
    (study.folder / "bin").mkdir()
    for name, source in sources.items():
        succeeded(run("cc", "-xc", "-", "-o", study.folder / name, input=source))
    shutil.copy(shutil.which("sleep"), study.folder / "serial")
    study.script("bin/wrapper", 'exec "$(dirname "$0")/static"')
    study.script("boxed", "apptainer exec image.sif solver")
    study.script("plain", "# It has no MPI_Init.\nenv ./serial 1 | sort")
    study.write("main.py", "import parts")
    study.write("parts.py", "import os; mine = os.environ['PMI_RANK']")
    study.write("alone.py", "import time; time.sleep(1)")
    sharing = ["bin/static", "env ./by_rank", "bin/wrapper", "./boxed", "python3 main.py"]
    copies = ["./serial 1", "./plain", "python3 alone.py"]
    programs = {f"p{n}": TWO | {"run": text} for n, text in enumerate(sharing + copies)}
    cases = study.configure(programs=programs).plan().cases.values()
    monkeypatch.chdir(study.folder)
    assert [case.settings.run for case in cases if may_share_work(case)] == sharing


def test_one_rank_is_never_told_to_wait_in_low_power(study):
    study.compile_mpi_program(name="late_rank")
    one = {"run": "./late_rank", "ranks": 1}
    programs = {
        "both": one | {"knobs": {"wait": ["lowpower", "stock"]}},
        "only": one | {"knobs": {"wait": "lowpower"}},
    }
    study.configure(programs=programs, repeats=ONCE).measure()
    assert [case["recommended"] for case in study.rows("cases")] == [None, True, True]
    assert ["lowpower" in row["label"] + row["command"] for row in _choices(study).values()] == [
        False,
        False,
    ]
    (two,) = study.configure(programs={"p": programs["only"] | TWO}).plan().cases.values()
    assert without_idle_policy(two).wait == "lowpower"


def test_a_trial_of_advice_that_makes_the_program_quit_is_not_confirmed(study):
    many = 2 * len(usable_cpus())
    study.script("work", f"[ $OMP_NUM_THREADS = {many} ] || exit 0; sleep 0.2; echo converged")
    program = {"run": "./work", "threads": many, "oversubscribe": True}
    study.configure(programs={"p": program}, repeats=ONCE).measure()
    study.measure(confirm=True)
    (item,) = study.rows("advice")
    assert (item["confirmation"], "ended early" in item["reason"]) == ("failed", True)


@pytest.mark.parametrize("status", [3, 0])
def test_advice_finds_no_fault_only_where_it_could_look(study, status):
    refusal = f"{{ echo cannot be traced; exit {status}; }}"
    study.script("shy", f'test -z "$JOULEFRONT_THREADS" || {refusal}; sleep 0.5; echo done')
    study.configure(programs={"p": {"run": "./shy"}}, repeats=ONCE | {"profile": 1}).measure()
    text = " ".join(b for b in advice.blocks(Results(study.results)) if isinstance(b, str))
    assert "could not be examined. Its profiled launch failed" in text
    assert "No fault" not in text
