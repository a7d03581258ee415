"""Bad input gets one message, with file, line and cause, before any time is spent."""

import pytest

from joulefront.errors import BadInput
from qcd.test_files import milc, random_links

PROGRAM = "programs:\n  solver:\n    run: 'true'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PROGRAM + "    rnaks: 2",
            "yaml:4: programs.solver.rnaks: unknown key; did you mean 'ranks'?",
        ),
        ("programms: {}", "yaml:1: programms: unknown key; did you mean 'programs'?"),
        ("programs:\n  solver: {ranks: 2}", "the key 'run' is required"),
        (PROGRAM + "    ranks: 0", "yaml:4: programs.solver.ranks: should be greater"),
        (PROGRAM + "    ranks: [1, 1]", "1 is listed twice"),
        (PROGRAM + "    ranks: [1, 100000]", "needs 100000 CPUs a node, and this computer has"),
        (PROGRAM + "    nodes: 2", "2 nodes are asked for, and this computer has 1"),
        (PROGRAM + "    gpus: 64", "needs 64 GPUs a node"),
        (PROGRAM + "    deadline: soon", "'soon' is not a duration"),
        (PROGRAM + "    check: '('", "not a regular expression"),
        (PROGRAM + "    metrics: {a: 'x'}", "exactly one group"),
        (PROGRAM + "    inputs: gone.dat", "gone.dat: no such file"),
        (PROGRAM + "    sweep: {n: [1]}", "{n} appears in neither"),
        (PROGRAM + "    ranks: 1\n    mpi: intle", "no MPI is named 'intle'"),
        (PROGRAM + "    run: again", "yaml:4: the key 'run' is given twice"),
        (PROGRAM + "\tranks: 2", "yaml:4: YAML does not allow tabs"),
        (PROGRAM + "    scaling: {kind: weak, max_ranks: 2}", "`grow` names the factors"),
        (PROGRAM + "    scaling: {max_ranks: 2}\n    ranks: 2", "leave out their lists"),
        (PROGRAM + "    scaling: {max_nodes: 4}", "scaling: 2 nodes are asked for"),
        (PROGRAM + "energy: {meter_boundary: nod}", "did you mean 'node'?"),
        (PROGRAM + "energy: {sysfs: .}\n" + "remeasure: solvr", "did you mean 'solver'?"),
        (PROGRAM + "    knobs: {cpu_mhz: 1}\nenergy: {sysfs: .}", "has no such control"),
        (PROGRAM + "literature: gone.txt", "gone.txt"),
        ("programs: {a: {run: ./gone}}", "'./gone' does not exist"),
        ("programs: {a: {run: 'echo {size}'}}", "{size} is no factor"),
        ("programs: {a: {run: 'echo a | wc'}}", "'|' needs a shell"),
        ("programs: {a: {run: mpiexec true, ranks: 1}}", "leave 'mpiexec' out"),
        ("programs: {a: {run: mpirun a, ranks: 1, env: {PATH: /}}}", "leave 'mpirun' out"),
        ("benchmarks: {qdc: }", "did you mean 'qcd'?"),
        ("benchmarks: {qcd: {lattice: 5x4x4x4}}", "5x4x4x4"),
        ("benchmarks: {qcd: {lattice: 4x4x4x4, ranks: 3, oversubscribe: true}}", "3 ranks"),
        ("benchmarks: {qcd: {gauge: gone.lat}}", "gone.lat"),
        ("bags: {b: {runtimes: gone.csv}}", "gone.csv"),
        ("- a\n- list", "expected lines of `key: value`"),
    ],
)
def test_a_mistake_is_named(study, text, message):
    with pytest.raises(BadInput) as refusal:
        study.configure(text).plan()
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert not study.results.exists()


def test_a_bad_checksum_is_found_before_any_launch(study):
    damaged = bytearray(milc(random_links()))
    damaged[5000] ^= 1
    (study.folder / "lat").write_bytes(damaged)
    with pytest.raises(BadInput, match="checksum"):
        study.configure(benchmarks={"qcd": {"gauge": "lat"}}).plan()


def test_too_many_cases_are_refused_at_once(study):
    sweep = {name: list(range(100)) for name in "abcd"}
    with pytest.raises(BadInput, match="100,000,000 cases are more than the limit"):
        study.configure(programs={"p": {"run": "echo {a}{b}{c}{d}", "sweep": sweep}}).plan()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_written_however_the_file_is_saved(study, encoding):
    text = "programs:\r\n  p:\r\n    run: echo {v}\r\n    sweep: {v: [1.10, 010, no, é]}\r\n"
    study.write("config/config.yaml", "").write_bytes(text.encode(encoding))
    assert [case.argv[1] for case in study.plan().cases.values()] == ["1.10", "010", "no", "é"]


def test_a_file_that_names_work_runs_only_that(study):
    assert {case.program for case in study.configure(PROGRAM).plan().cases.values()} == {"solver"}
    default = study.configure("deadline: 1h").plan()
    assert {"qcd", "ceilings"} <= {case.program for case in default.cases.values()}


@pytest.mark.parametrize(
    ("cards", "cupy", "reason"),
    [
        (0, True, "there is no GPU"),
        (1, False, "CuPy is not installed"),
        (1, True, None),
        (4, True, None),
    ],
)
def test_the_default_study_has_gpu_parts_or_says_why_not(study, monkeypatch, cards, cupy, reason):
    monkeypatch.setattr("joulefront.schedulers.local.Local._gpus", cards)
    monkeypatch.setattr("joulefront.config.default.find_spec", lambda name: cupy)
    plan = study.configure("deadline: 1h").plan()
    on_gpus = {case.program for case in plan.cases.values() if case.layout.gpus}
    assert (on_gpus >= {"qcd-gpu", "ceilings"}) if reason is None else not on_gpus
    assert (f"The GPU parts are skipped: {reason}" in plan.skipped) == bool(reason)
