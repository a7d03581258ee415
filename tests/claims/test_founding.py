"""Each founding claim is driven to each verdict, on the study that it says would test it."""

import pytest

from claims.constructed import MODELLED, NOISY, STEADY, Constructed
from joulefront.claims.claim_files import read_claims
from joulefront.config.study import Study
from joulefront.literature.ingest import read
from joulefront.pipeline.resolve import literature_files

FOUNDING = {stated.name: stated for stated in read_claims([])}


def by(factor, level):
    return lambda case: case.factors[factor] == level


def is_wide(case):
    return case.layout.ranks > 1


def is_threaded(case):
    return case.layout.threads > 1


# The cases that differ from the rest; their figure; its ratio if the claim is true, and if false.
OF_CASES = {
    "qcd-gains-from-more-gpus": (is_wide, "time", 0.6, 1.0),
    "qcd-scaling-has-bottlenecks": (is_wide, "time", 0.5, 0.125),
    "qcd-trades-time-for-energy": (is_wide, "energy", 0.8, 1.2),
    "early-ranks-can-rest": (by("wait", "lowpower"), "cpu", 0.6, 1.0),
    "dvfs-lowers-power-in-collectives": (by("wait", "dvfs"), "energy", 0.8, 1.0),
    "dvfs-saves-energy-in-npb": (by("wait", "dvfs"), "energy", 0.9, 0.98),
    "resting-saves-energy-in-npb": (by("wait", "lowpower"), "energy", 0.9, 0.98),
    "openacc-kernels-are-slightly-slower": (by("model", "openacc"), "kernel_s", 1.1, 1.3),
    "openacc-transfers-are-much-faster": (by("model", "openacc"), "transfer_s", 0.75, 0.9),
    "openacc-makes-more-copies": (by("model", "openacc"), "uploads", 1.1, 0.9),
    "openacc-performs-as-well": (by("model", "openacc"), "total_s", 1.05, 1.15),
    "threads-can-beat-mpi-alone": (is_threaded, "time", 0.9, 1.0),
    "tuning-for-speed-saves-energy": (is_wide, "energy", 1.2, 0.9),
}
# The column; what it is set against; the ratio if the claim is true, and if false.
OF_BAGS = {
    "bag-time-estimates-are-conservative": ("makespan_upper_s", "actual_makespan_s", 1.2, 0.98),
    "bag-time-estimates-are-within-5-percent": ("makespan_upper_s", "actual_makespan_s", 1.04, 0.9),
    "bag-energy-estimates-are-conservative": ("energy_upper_j", "actual_energy_j", 1.2, 0.98),
    "bag-energy-estimates-are-within-5-percent": ("energy_upper_j", "actual_energy_j", 1.04, 1.06),
    "bag-search-takes-little-time": ("survey_time_s", None, 0.11, 0.13),
    "bag-search-takes-little-energy": ("survey_energy_j", None, 0.11, 0.13),
    "bag-search-comes-close-to-the-best": ("actual_energy_j", None, 1.04, 1.06),
}
ABOUT_ENERGY = {name for name in FOUNDING if "energy" in name or "power" in name}
ABOUT_ENERGY.add("bag-search-comes-close-to-the-best")


def fill(tables, name, is_true, shares=STEADY):
    if name in OF_BAGS:
        return fill_bags(tables, name, is_true, shares)
    differs, figure, *ratios = OF_CASES[name]
    for case in tables.cases_of(**FOUNDING[name].claim.to_test):
        values = [ratios[not is_true] * share for share in shares] if differs(case) else 1.0
        if figure in ("time", "cpu"):
            tables.launched(case, **{figure: values})
        elif figure == "energy":
            is_slow = is_wide(case) and case.program == "qcd"
            tables.launched(case, 1.0 + is_slow, values, fastest=not is_slow)
        else:
            tables.launched(case, metrics={"downloads": 0, figure: values})


def fill_bags(tables, name, is_true, shares):
    figure, other, *ratios = OF_BAGS[name]
    for index, share in enumerate(shares):
        size, config = 10.0 * (index + 1), {"run": f"./task{index}"}
        own = {figure: size * ratios[not is_true] * share} | ({other: size} if other else {})
        tables.bag(f"bag{index}", config, probes=30, **own)
        if not other:
            tables.bag(
                f"twin{index}", config | {"search": "exhaustive"}, probes=300, **{figure: size}
            )


def row_of(tables, name):
    return tables.assessed(FOUNDING[name])[0].row


def test_every_claim_is_covered_and_every_founding_work_has_one():
    assert OF_CASES.keys() | OF_BAGS.keys() == FOUNDING.keys()
    works = {work.iri for work in read(literature_files(Study())).works}
    assert {stated.works[0] for stated in FOUNDING.values()} == works


@pytest.mark.parametrize("name", FOUNDING)
def test_a_claim_reaches_each_verdict(name, tmp_path):
    def row(folder, *arguments, **kind):
        fill(tables := Constructed(tmp_path / folder, **kind), name, *arguments)
        return row_of(tables, name)

    true, false, noisy = row("true", True), row("false", False), row("noisy", True, NOISY)
    verdicts = [each["verdict"] for each in (true, false, noisy)]
    assert verdicts == ["consistent", "contradicted", "inconclusive"]
    assert noisy["to_test"] and not true["to_test"]
    modelled = row("modelled", True, kind=MODELLED)
    if name in ABOUT_ENERGY:
        assert (modelled["verdict"], modelled["value"]) == ("not tested", None)
        assert "modelled energy" in modelled["reason"]
    else:
        assert modelled["verdict"] == "consistent"


def test_an_unrelated_study_tests_nothing_and_says_what_would(tables):
    tables.launched(*tables.cases_of(programs={"solver": {"run": "true"}}))
    rows = [each.row for each in tables.assessed(*FOUNDING.values())]
    assert {row["verdict"] for row in rows} == {"not tested"}
    assert all(row["reason"] and row["to_test"] and row["title"] for row in rows)
    row = next(row for row in rows if row["claim"] == "dvfs-saves-energy-in-npb")
    assert row["reason"] == "no case has program npb"
    assert (
        row["to_test"] == "benchmarks: {npb: {class: c, ranks: 16, knobs: {wait: [stock, dvfs]}}}"
    )


@pytest.mark.parametrize(
    ("cpu", "same", "qualified"),
    [("Intel(R) XEON(R) 8480", True, False), ("AMD EPYC", False, True)],
)
def test_a_verdict_on_other_hardware_says_so(tmp_path, cpu, same, qualified):
    tables = Constructed(tmp_path, cpu=cpu)
    tables.launched(*tables.cases_of(programs={"p": {"run": "true"}}))
    row = tables.verdict(quantity="time_s", below=2, work="10.1000/x", hardware="Xeon")
    assert (row["same_hardware"], row["qualified"]) == (same, qualified)
    assert any("other hardware" in note and cpu in note for note in row["notes"]) != same


@pytest.mark.parametrize("work_id", ["https://doi.org/10.1142/s0129626415410054", "urn:x:other"])
def test_a_work_is_found_by_any_of_its_names(tables, work_id):
    tables.add("works", work_id=work_id, doi="10.1142/s0129626415410054", title="From BibTeX")
    row = row_of(tables, "bag-search-takes-little-time")
    assert (row["work"], row["title"]) == (work_id, "From BibTeX")
