"""Gauge files, sound and damaged, and what a study refuses before it starts."""

import json
import math
import struct
import sys

import numpy as np
import pytest

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Point
from joulefront.workloads.qcd import gauge
from joulefront.workloads.qcd.benchmark import BENCHMARK
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.io.headers import read_header
from joulefront.workloads.qcd.io.links import read_links
from joulefront.workloads.qcd.lattice import rank_grid
from joulefront.workloads.ranks import Alone
from support import mpiexec, run, shared

MODULE = [sys.executable, "-m", BENCHMARK.module]


def load(path):
    header = read_header(path)
    domain = Domain.divide(header.lattice, Alone())
    return domain, read_links(header, domain)


def random_links(lattice=(2, 4, 2, 6)):
    return gauge.random_links(Domain.divide(lattice, Alone()), 5)


def nersc(links, dtype=">c16", rows=3, newline="\n", **changes):
    payload = links[..., :rows, :].astype(dtype).tobytes()
    order = {">": "BIG", "<": "LITTLE"}[dtype[0]]
    fields = {f"DIMENSION_{n}": extent for n, extent in enumerate(links.shape[3::-1], 1)} | {
        "DATATYPE": "4D_SU3_GAUGE" + "_3x3" * (rows == 3),
        "FLOATING_POINT": f"IEEE{4 * int(dtype[2:])}{order}",
        "CHECKSUM": f"{sum(np.frombuffer(payload, dtype[0] + 'u4').tolist()) % 2**32:x}",
    }
    lines = [f"{key} = {value}" for key, value in (fields | changes).items() if value is not None]
    return newline.join(["BEGIN_HEADER", *lines, "END_HEADER", ""]).encode() + payload


def milc(links):
    payload = links.astype("<c8").tobytes()
    sums = [0, 0]
    for i, word in enumerate(np.frombuffer(payload, "<u4").tolist()):
        for n, turn in enumerate((i % 29, i % 31)):
            sums[n] ^= (word << turn | word >> 32 - turn) % 2**32
    return struct.pack("<5i64xi2I", 20103, *links.shape[3::-1], 0, *sums) + payload


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def with_link_times(factor):
    links = random_links()
    links[5, 1, 2, 0, 1] *= factor
    return links


def test_reads_a_two_row_nersc_file():
    name = "glu_4x4x4x8.nersc"
    expected = json.loads(shared("gauge/reference.json").read_text())[name]["as_stored"]["plaq"]
    assert gauge.plaquette(*load(shared(f"gauge/{name}"))) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "write",
    [
        milc,
        lambda links: nersc(links, "<c16", newline="\r\n"),
        lambda links: nersc(links, "<c8"),
        lambda links: nersc(links, ">c8", rows=2, FLOATING_POINT=None),
    ],
)
def test_reads_back_each_form(tmp_path, write):
    (tmp_path / "field").write_bytes(write(random_links()))
    np.testing.assert_allclose(load(tmp_path / "field")[1], random_links(), atol=1e-6)


def test_ranks_read_blocks_cut_along_x_and_in_many_pieces(tmp_path):
    lattice = (48, 16, 6, 2)
    assert rank_grid(lattice, 2) == (2, 1, 1, 1)
    links = random_links(lattice)
    (tmp_path / "field").write_bytes(milc(links))
    done = run(*mpiexec(2), *MODULE, "measure", tmp_path / "field", "--mass", 9, "--json")
    expected = gauge.plaquette(Domain.divide(lattice, Alone()), links)
    assert json.loads(done.stdout)["plaquette"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (lambda u: b"", "empty"),
        (lambda u: b"plaquette,0.5\n", "not a MILC or NERSC"),
        (lambda u: shared("gauge/weak_field.lime").read_bytes(), "ILDG"),
        (lambda u: milc(u)[:50], "truncated inside"),
        (lambda u: milc(u)[:-4], "truncated: 27,740 bytes"),
        (lambda u: milc(u) + b"\0", "too long"),
        (lambda u: flipped(milc(u), 5000), "checksum"),
        (lambda u: flipped(milc(u), 92), "checksum"),
        (lambda u: flipped(milc(u), 7), "truncated"),
        (lambda u: flipped(milc(u), 84), "checkpoint"),
        (lambda u: nersc(u)[:40], "no END_HEADER"),
        (lambda u: flipped(nersc(u), 5000), "checksum"),
        (lambda u: nersc(u, CHECKSUM=None), "no CHECKSUM"),
        (lambda u: nersc(u, DIMENSION_1=10**15), "more sites than"),
        (lambda u: nersc(u, DIMENSION_1=-2), "DIMENSION_1 is '-2'"),
        (lambda u: nersc(u, DATATYPE="4D_SU2_GAUGE"), "DATATYPE"),
        (lambda u: nersc(u, PLAQUETTE=0.6), "plaquette"),
        (lambda u: nersc(with_link_times(1.01)), r"y link at .* \(0, 2, 1, 5\) is not unitary"),
        (lambda u: nersc(with_link_times(-1)), "not unitary"),
        (lambda u: nersc(with_link_times(0), rows=2), "not unitary"),
        (lambda u: milc(with_link_times(math.nan)), "not unitary"),
    ],
)
def test_damage_is_named(tmp_path, damaged, message):
    (tmp_path / "field").write_bytes(damaged(random_links()))
    with pytest.raises(BadInput, match=f"field: .*{message}"):
        load(tmp_path / "field")


def test_damage_in_the_last_ranks_block_stops_all(tmp_path):
    (tmp_path / "field").write_bytes(nersc(with_link_times(2)))
    done = run(*mpiexec(2), *MODULE, "measure", tmp_path / "field", timeout=60)
    assert (done.returncode, done.stderr.count("is not unitary")) == (2, 1)


def point(ranks=1, **options):
    defaults = {name: o.default[0] for name, o in BENCHMARK.options.items() if o.default}
    return Point(defaults | options, ranks, threads=1)


@pytest.mark.parametrize("kernel", BENCHMARK.options["kernel"].choices)
def test_a_studys_arguments_run(tmp_path, kernel):
    (tmp_path / "a field").write_bytes(milc(random_links()))
    case = point(kernel=kernel, gauge=str(tmp_path / "a field"), mass="0.5", iterations="7")
    found = json.loads(run(*MODULE, *BENCHMARK.arguments(case)).stdout)
    assert (found["kernel"], found["lattice"], found["verified"]) == (kernel, "2x4x2x6", True)
    assert (found["iterations"] == 7) == (kernel != "solve")


def test_default_work_does_not_depend_on_the_ranks():
    assert BENCHMARK.arguments(point(ranks=1)) == BENCHMARK.arguments(point(ranks=8))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (point(ranks=3), "between 3 ranks; use 2 or 4"),
        (point(ranks=16, lattice="6x6x6x6"), "cannot be divided"),
        (point(lattice="0x4x4x4"), "at least 2"),
        (point(lattice="256x256x256x256"), "too large for 1 rank"),
        (point(lattice="9998x9998x9998x9998"), "more sites than"),
        (point(gauge="nowhere"), "no such file"),
        (point(mass="heavy"), "mass 'heavy'"),
        (point(iterations="0"), "iterations: '0'"),
    ],
)
def test_a_study_refuses_impossible_points(case, message):
    with pytest.raises(BadInput, match=message):
        BENCHMARK.arguments(case)


def test_a_study_checks_its_gauge_file(tmp_path):
    (tmp_path / "field").write_bytes(flipped(milc(random_links()), 5000))
    with pytest.raises(BadInput, match="checksum"):
        BENCHMARK.arguments(point(gauge=str(tmp_path / "field")))
    with pytest.raises(BadInput, match="its lattice is 2x4x2x6, not 4x4x4x4"):
        BENCHMARK.arguments(point(gauge=str(tmp_path / "field"), lattice="4x4x4x4"))


def test_describing_the_benchmark_imports_no_numpy():
    code = f"import sys, {BENCHMARK.module}.benchmark; print('numpy' in sys.modules)"
    assert run(sys.executable, "-c", code).stdout == "False\n"
