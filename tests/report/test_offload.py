"""The section on CUDA against OpenACC, from tables with made-up times."""

import itertools
import json

import pytest

from joulefront.report import page
from joulefront.report.sections import offload
from joulefront.report.sections.offload_samples import mean_of
from joulefront.stats.intervals import Estimate
from joulefront.workloads.offload.suite import MODELS, NAMES, ONLY_COMPILED, VERSIONS
from report.constructed import launched, text_of, version

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def only_this_section(monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", {"CUDA against OpenACC": offload.blocks})


def whole_suite(study):
    """At the large size, optimised OpenACC kernels take 2 and 8 times as long by turns."""
    for (index, name), model, kind in itertools.product(enumerate(NAMES), MODELS, VERSIONS):
        slower = (2, 8)[index % 2] if model == "openacc" else 1
        gain = 1 if kind == "optimised" else {"cuda": 3, "openacc": 1.5}[model]
        version(study, name, model, kind, 1e-3 * slower * gain)
        version(study, name, model, kind, 1e-5 * slower**0.5 * gain, size="small")


def figures(study, name):
    rows = study.data(f"offload-{name}")
    return {(row["series"], row["benchmark"], row["kernel"]): row for row in rows}


@pytest.mark.slow
def test_the_whole_suite(study):
    whole_suite(study)
    text = text_of(study.page())

    kernels = figures(study, "kernels")
    assert len(kernels) == 2 * (19 + 1 + 1)
    row = kernels["optimised", "bfs", "expand"]
    ends = [float(row[name]) for name in ("ratio_low", "ratio", "ratio_high")]
    assert ends == pytest.approx([1 / 8 / 1.04, 1 / 8, 1 / 8 / 0.96])  # the drift has cancelled

    benchmarks = figures(study, "benchmarks-optimised")
    assert float(benchmarks["kernels", "geo. mean", ""]["ratio"]) == pytest.approx(1 / 4)
    assert float(benchmarks["energy", "nn", ""]["ratio"]) == pytest.approx(0.011 / 0.012)
    assert "geometric mean of 10, without dslash 0.250" in text
    assert "copies: 2 up, 2 MiB; 1 down, 1 MiB" in text
    assert "Energies are measured (counter, boundary: gpu)" in text

    assert float(
        figures(study, "gains-of-kernels")["CUDA", "lud", "internal"]["ratio"]
    ) == pytest.approx(3)
    assert float(
        figures(study, "gains-of-transfers")["OpenACC: data region", "nw", ""]["ratio"]
    ) == pytest.approx(10)
    assert "lud, internal shared-memory tiling, register tiling 3.00" in text

    by_size = figures(study, "kernel-time-by-size")
    means = [
        float(by_size[size, "geo. mean", ""]["ratio"]) for size in ("small: 4 KiB", "large: 4 MiB")
    ]
    assert means == pytest.approx([1 / 2, 1 / 4])
    assert text.count("verified on the GPU") == 44


def test_with_no_gpu_it_tells_what_was_verified_and_shows_no_ratio(study):
    version(study, "nn", "openacc", "plain", None)
    factors = {"name": "nn", "model": "cuda"}
    for kind, reason in (("plain", "no GPU"), ("optimised", f"{ONLY_COMPILED}: no GPU")):
        described = json.dumps(factors | {"version": kind})
        study.unmeasured("offload", status="failed", factors=described, reason=reason)
    text = text_of(study.page())
    assert "Nothing was timed on a GPU, so there is no ratio" in text
    assert "nn not verified 12 lines of code compiled, not run 14 lines of code verified" in text
    assert "Compilers: gcc 12.2 for OpenACC" in text
    assert {path.stem for path in study.folder.glob("figures/*.*")} == {"offload-lines-of-code"}


def test_a_version_that_failed_once_and_a_modelled_energy_are_in_no_ratio(study):
    model = {"boundary": "node", "method": "modelled", "source": "model"}
    for name, failures in (("nn", 0), ("srad", 1)):
        version(study, name, "cuda", "plain", 1e-3, sensor=model)
        version(study, name, "openacc", "plain", 2e-3, sensor=model, failures=failures)
    text = text_of(study.page())
    shown = {key[:2] for key in figures(study, "benchmarks-plain")}
    assert shown == {("kernels", "nn"), ("transfers", "nn"), ("total", "nn")}
    assert "No sensor measured the GPU" in text and "is in no ratio" in text


def test_cases_at_different_clocks_are_compared_apart(study):
    for mhz, slower in ((900, 2), (1400, 4)):
        version(study, "nn", "cuda", "plain", 1e-3, extra={"gpu_mhz": mhz})
        version(study, "nn", "openacc", "plain", 1e-3 * slower, extra={"gpu_mhz": mhz})
    study.page()
    found = [
        figures(study, f"kernels-gpu-mhz-{mhz}")["plain", "nn", "distances"] for mhz in (900, 1400)
    ]
    assert [float(row["ratio"]) for row in found] == pytest.approx([1 / 2, 1 / 4])


def test_a_users_own_ports(study):
    for port, ranks, solve_s in (("cuda", 1, 1), ("ACC", 1, 4), ("acc", 2, 100)):
        factors = {"port": port, "ranks": ranks}
        launched(
            study, "solver", factors, {}, {"solve_s": solve_s}, [1] * 7, variant=f"port={port}"
        )
    text = text_of(study.page())
    assert "port=cuda solve_s 1.00 4.00 0.250 95%: 0.250 to 0.250" in text
    assert "energy of the region (J) 500 500 1.00" in text
    assert text.count("solve_s") == 1


def test_the_means_interval_narrows_as_independent_errors_do():
    mean = mean_of([Estimate(2, 2 / 1.21, 2 * 1.21, 6)] * 4)
    assert (mean.low, mean.value, mean.high) == pytest.approx((2 / 1.1, 2, 2.2))
    assert mean_of([Estimate(2, 1, 3, 6), Estimate(8, None, None, 2)]).low is None
