"""CUDA against OpenACC: the built-in suite, and a user's own two ports."""

from collections.abc import Iterator, Sequence

from joulefront.cases.case import spelled
from joulefront.report import drawing, words
from joulefront.report.blocks import Block, Cell, Subheading, Table, first_rows
from joulefront.report.results import Results
from joulefront.report.sections.offload_plot import rows_plot
from joulefront.report.sections.offload_ratios import PortComparison, energy_note, ratio_cell
from joulefront.report.sections.offload_samples import ENERGY, TIME, Sampled, quotient, sampled
from joulefront.store.parquet import Row
from joulefront.store.rows import factors, grouped
from joulefront.units import three_digits
from joulefront.workloads.offload import suite
from joulefront.workloads.offload.suite import CUDA, MODEL_NAMES, NAMES, Variant

_OWN_FACTORS = ("name", "model", "version", "size")
_OPENACC_LEVELS = ("acc", "openacc")


def blocks(results: Results) -> Iterator[Block]:
    cases = results.rows("cases")
    if ours := [case for case in cases if _is_of_suite(case)]:
        yield from _suite(sampled(results, ours))
    if pairs := list(_ports([case for case in cases if not _is_of_suite(case)])):
        yield from _own_ports(results, pairs)


def _is_of_suite(case: Row) -> bool:
    own = factors(case)
    return case["program"] == "offload" and own.get("name") in NAMES and "version" in own


def _suite(cases: list[Sampled]) -> Iterator[Block]:
    yield (
        "Each benchmark has a CUDA and an OpenACC port, both plain and optimised, and every output "
        "is checked against a NumPy or SciPy oracle. The choice of benchmarks and the ratio, "
        "CUDA's time over OpenACC's, are this project's own. Below 1, OpenACC is the slower."
    )
    compilers = {
        name.removeprefix("compiler.").replace(".", " ", 1): MODEL_NAMES[one.factors["model"]]
        for one in cases
        for name in one.samples
        if name.startswith("compiler.")
    }
    if compilers:
        yield f"Compilers: {'; '.join(f'{name} for {of}' for name, of in compilers.items())}."
    timed = [one for one in cases if "total_s" in one.samples]
    if not timed:
        yield "Nothing was timed on a GPU, so there is no ratio. The table tells what was verified."
    for setting, alike in _by_setting(timed).items():
        yield from PortComparison(alike, setting).blocks()
    yield from _versions(cases)


def _by_setting(cases: list[Sampled]) -> dict[str, list[Sampled]]:
    """Cases at different clocks, say, are compared apart."""
    names = dict.fromkeys(name for one in cases for name in one.factors if name not in _OWN_FACTORS)
    varied = [name for name in names if len({one.factors.get(name) for one in cases}) > 1]
    return grouped(cases, lambda one: spelled({name: one.factors.get(name) for name in varied}))


def _versions(cases: list[Sampled]) -> Iterator[Block]:
    from joulefront.workloads.offload.code_lines import code_lines  # it imports SciPy

    found = grouped(cases, lambda one: Variant(*(one.factors[key] for key in _OWN_FACTORS[:3])))
    names = [name for name in NAMES if any(variant.name == name for variant in found)]
    columns = {
        f"{version.capitalize()} {MODEL_NAMES[model]}": [Variant(n, model, version) for n in names]
        for model in suite.MODELS
        for version in suite.VERSIONS
    }
    lines = {variant: code_lines(variant) for column in columns.values() for variant in column}
    rows = [
        [name, *(Cell(_standing(found.get(v, [])), f"{lines[v]} lines of code") for v in variants)]
        for name, *variants in zip(names, *columns.values(), strict=True)
    ]
    yield Subheading("What was verified, and how much code it takes")
    yield Table(["Benchmark", *columns], rows)
    if any(not one.is_sound and one.case["status"] != "pending" for one in cases):
        yield "A version with a failed launch is in no ratio. The list of failures has the reasons."
    yield from rows_plot(
        "offload lines of code",
        "Lines of code",
        "The gap from a plain to an optimised mark is what the optimisations cost to write. The "
        "exact counts hold kernels, host code and the arithmetic that both ports share, without "
        "comments and lone braces. A wrapped line counts once. CUDA's host code is Python.",
        "Lines of code (count)",
        {
            label: {(variant.name, ""): drawing.exact(lines[variant]) for variant in variants}
            for label, variants in columns.items()
        },
        quantity="lines",
    )


def _standing(cases: Sequence[Sampled]) -> str:
    """How far one version was verified, over all its sizes."""
    measured = [one for one in cases if one.case["status"] != "pending"]
    if not measured:
        return "not run"
    if all(suite.ONLY_COMPILED in (one.case["reason"] or "") for one in measured):
        return "compiled, not run"
    if not all(one.is_sound for one in measured):
        return "not verified"
    if all("total_s" in one.samples for one in measured):
        return "verified on the GPU"
    return "verified without a GPU"


def _ports(cases: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Rivals that differ only in one factor, which is `cuda` in one and `acc` in the other."""
    places: dict[tuple[str, str, str], dict[bool, Row]] = {}
    for case in cases:
        for name, level in (own := factors(case)).items():
            if str(level).lower() in (CUDA, *_OPENACC_LEVELS):
                rest = spelled(own | {name: None})
                places.setdefault((case["group"], name, rest), {})[level.lower() == CUDA] = case
    return ((pair[True], pair[False]) for pair in places.values() if len(pair) == 2)


def _own_ports(results: Results, pairs: list[tuple[Row, Row]]) -> Iterator[Block]:
    found = sampled(results, [case for pair in pairs for case in pair])
    by_id = {one.case["case_id"]: one for one in found}
    rows: list[list[str | Cell]] = []
    for pair in pairs:
        cuda, openacc = (by_id[case["case_id"]] for case in pair)
        for name in dict.fromkeys([TIME, ENERGY, *cuda.samples]):
            if figure := quotient(cuda, openacc, name):
                medians = (three_digits(one.median(name)) for one in (cuda, openacc))
                unit = {TIME: " (s)", ENERGY: " (J)"}.get(name, "")
                rows.append([words.case_name(cuda.case), name + unit, *medians, ratio_cell(figure)])
    if rows:
        yield Subheading("Your own ports")
        yield "Each figure of the CUDA port, over that of the OpenACC port."
        headings = ("Case", "Figure", "CUDA", "OpenACC", "Ratio")
        yield from first_rows(headings, rows, "ratios", "metrics", note_last=True)
        yield energy_note(found)
