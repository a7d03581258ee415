"""Gauge files, sound and damaged, and what a study refuses before it starts."""

import json
import math
import struct
import sys
import zlib

import numpy as np
import pytest

from joulefront.errors import BadInput, JoulefrontError
from joulefront.workloads.benchmark import Point
from joulefront.workloads.qcd import noise, twin
from joulefront.workloads.qcd.__main__ import main
from joulefront.workloads.qcd.benchmark import BENCHMARK
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.io.headers import read_header
from joulefront.workloads.qcd.io.writing import write_links
from joulefront.workloads.qcd.lattice import rank_grid
from joulefront.workloads.qcd.observables import loop_means, polyakov_loop
from joulefront.workloads.ranks import Alone
from qcd.fields import answer, assert_loops, load, reference
from support import mpiexec, run, shared

MODULE = [sys.executable, "-m", BENCHMARK.module]


def random_links(lattice=(2, 4, 2, 6)):
    return noise.random_links(Domain.divide(lattice, Alone()), 5)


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


def rotated_sums(words):
    sums = [0, 0]
    for i, word in enumerate(words):
        for n, turn in enumerate((i % 29, i % 31)):
            sums[n] ^= (word << turn | word >> 32 - turn) % 2**32
    return sums


def milc(links, order="<"):
    payload = links.astype(f"{order}c8").tobytes()
    sums = rotated_sums(np.frombuffer(payload, f"{order}u4").tolist())
    return struct.pack(f"{order}5i64xi2I", 20103, *links.shape[3::-1], 0, *sums) + payload


def lime_record(name, content):
    header = struct.pack(">IHHQ128s", 0x456789AB, 1, 0, len(content), name.encode())
    return header + content + bytes(-len(content) % 8)


def ildg(links, bits=64):
    """With its header and padding, the first record takes 160 bytes and the last 200."""
    stored = links.astype(f">c{bits // 4}")
    sums = rotated_sums(zlib.crc32(site.tobytes()) for site in stored.reshape(-1, 36))
    extents = zip("xyzt", links.shape[3::-1], strict=True)
    form = f"<field> su3gauge </field>\n<precision>{bits}</precision>\n"
    form += "".join(f"<l{mu}>{extent}</l{mu}>" for mu, extent in extents)
    records = {
        "scidac-private-record-xml": b"<scidacRecord/>",
        "ildg-format": f"<ildgFormat>{form}</ildgFormat>".encode(),
        "ildg-binary-data": stored.tobytes(),
        "scidac-checksum": b"<s><suma>%08x</suma><sumb>%08X</sumb></s>" % tuple(sums),
    }
    return b"".join(lime_record(*record) for record in records.items())


def bare_ildg(links):
    return lime_record("ildg-binary-data", links.astype(">c16").tobytes())


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def with_link_times(factor):
    links = random_links()
    links[5, 1, 2, 0, 1] *= factor
    return links


@pytest.mark.parametrize(
    "name",
    [
        "lat.sample.l4448",
        "lat.sample.l4444",
        "lat.sample.l4444.ildg",
        "glu_4x4x4x8.nersc",
        "weak_field.lime",
        "lqcdjl_l4444_b5.7_ks_m0.5.ildg",
    ],
)
def test_every_file_gives_its_reference_values_as_stored(name):
    stage, links = load(shared(f"gauge/{name}"), as_stored=True)
    found = loop_means(stage.gauge, stage.gauge.upload(links)) | polyakov_loop(stage.domain, links)
    assert_loops(found, reference(name)["as_stored"])
    assert ("warning" in stage.details) == name.startswith("lqcdjl")


def test_a_bare_ildg_file_takes_the_lattice_that_is_given(tmp_path):
    (tmp_path / "field").write_bytes(bare_ildg(random_links()))
    np.testing.assert_allclose(
        load(tmp_path / "field", (2, 4, 2, 6))[1], random_links(), atol=1e-15
    )


def test_a_bare_ildg_file_that_fits_equal_extents_is_read_with_a_warning(tmp_path):
    (tmp_path / "field").write_bytes(bare_ildg(links := random_links((2, 2, 2, 2))))
    stage, found = load(tmp_path / "field")
    np.testing.assert_allclose(found, links, atol=1e-15)
    assert "equal extents is assumed" in stage.details["warning"]


def test_links_are_reunitarised_unless_they_are_wanted_as_stored(tmp_path):
    (tmp_path / "field").write_bytes(ildg(stretched := with_link_times(1 + 1e-5)))
    np.testing.assert_array_equal(load(tmp_path / "field", as_stored=True)[1], stretched)
    np.testing.assert_allclose(load(tmp_path / "field")[1], random_links(), rtol=0, atol=1e-15)


@pytest.mark.parametrize(("name", "write"), [("copy.ildg", ildg), ("copy.nersc", nersc)])
def test_a_written_file_has_the_bytes_and_checksum_of_a_plain_writer(tmp_path, name, write):
    (tmp_path / "plain").write_bytes(write(links := random_links()))
    write_links(tmp_path / name, Domain.divide((2, 4, 2, 6), Alone()), links, {})
    plain, ours = read_header(tmp_path / "plain"), read_header(tmp_path / name)
    assert (ours.format, ours.lattice, ours.checksum) == (
        name[5:].upper(),
        (2, 4, 2, 6),
        plain.checksum,
    )
    assert ours.path.read_bytes()[ours.offset :][: links.nbytes] == links.astype(">c16").tobytes()
    assert {path.name for path in tmp_path.iterdir()} == {"plain", name}


@pytest.mark.parametrize(
    ("original", "copy"),
    [("weak_field.lime", "copy.ildg"), ("derived_l4448_reunit.3x3.nersc", "copy.nersc")],
)
def test_a_written_file_has_the_bytes_and_checksum_that_another_code_wrote(
    tmp_path, original, copy
):
    stage, links = load(shared(f"gauge/{original}"), as_stored=True)
    write_links(tmp_path / copy, stage.domain, links, {})
    theirs, ours = read_header(shared(f"gauge/{original}")), read_header(tmp_path / copy)
    assert (ours.format, ours.lattice, ours.checksum) == (
        theirs.format,
        (4, 4, 4, 8),
        theirs.checksum,
    )
    payloads = [h.path.read_bytes()[h.offset :][: links.nbytes] for h in (ours, theirs)]
    assert payloads[0] == payloads[1]
    assert list(tmp_path.iterdir()) == [tmp_path / copy]


@pytest.mark.parametrize(
    "write",
    [
        milc,
        lambda links: milc(links, ">"),
        ildg,
        lambda links: ildg(links, bits=32),
        lambda links: nersc(links, rows=2, PLAQUETTE=f"{twin.plaquette(links):.6f}"),
        lambda links: nersc(links, "<c16", newline="\r\n"),
        lambda links: nersc(links, "<c8"),
        lambda links: nersc(links, ">c8", rows=2, FLOATING_POINT=None),
    ],
)
def test_reads_back_each_form(tmp_path, write):
    (tmp_path / "field").write_bytes(write(random_links()))
    np.testing.assert_allclose(load(tmp_path / "field")[1], random_links(), atol=1e-6)


@pytest.mark.slow
def test_ranks_read_and_write_blocks_cut_along_x_and_in_many_pieces(tmp_path):
    lattice = (48, 16, 6, 2)
    assert rank_grid(lattice, 2) == (2, 1, 1, 1)
    links = random_links(lattice)
    (tmp_path / "field").write_bytes(milc(links))
    options = "--mass", 9, "--sources", 0, "--save", tmp_path / "copy.lime", "--json"
    done = run(*mpiexec(2), *MODULE, "measure", tmp_path / "field", *options)
    np.testing.assert_allclose(load(tmp_path / "copy.lime")[1], links, atol=1e-6)
    expected = twin.plaquette(links)
    assert json.loads(done.stdout)["plaquette"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (lambda u: b"", "empty"),
        (lambda u: b"plaquette,0.5\n", "not a MILC, NERSC or ILDG"),
        (lambda u: ildg(u)[:100], "truncated inside the LIME header"),
        (lambda u: ildg(u)[:5000], "truncated: its record 'ildg-binary-data' claims 55,296"),
        (lambda u: ildg(u)[:-200], "no record scidac-checksum"),
        (lambda u: ildg(u)[:160], "no record ildg-binary-data"),
        (lambda u: flipped(ildg(u), 5000), "checksum"),
        (lambda u: flipped(ildg(u), 8), "claims 72,057,594,037,927,951 bytes"),
        (lambda u: flipped(ildg(u), 160), "no LIME record starts at byte 160"),
        (lambda u: ildg(u).replace(b"<lt>6<", b"<lt>4<"), "do not fit the lattice 2x4x2x4"),
        (lambda u: ildg(u).replace(b"su3gauge", b"su2gauge"), "no valid <field>"),
        (lambda u: ildg(u) * 2, "several gauge fields"),
        (lambda u: bare_ildg(u), "give its lattice"),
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


@pytest.mark.parametrize(
    ("target", "status", "message"),
    [
        ("field", 2, "would overwrite"),
        ("mine", 2, "not made by"),
        (".", 2, "a folder"),
        ("no/folder", 1, "cannot be written"),
    ],
)
def test_saving_says_why_it_cannot(capsys, monkeypatch, tmp_path, target, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "field").write_bytes(original := milc(random_links()))
    (tmp_path / "mine").write_bytes(original)
    assert main(["measure", str(tmp_path / "field"), "--save", target, "--threads=1"]) == status
    assert capsys.readouterr().err.count(message) == 1
    assert (tmp_path / "field").read_bytes() == original


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(JoulefrontError, match="taken cannot be written"):
        write_links(tmp_path / "taken", Domain.divide((2, 4, 2, 6), Alone()), random_links(), {})
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def point(ranks=1, **options):
    defaults = {name: o.default[0] for name, o in BENCHMARK.options.items() if o.default}
    return Point(defaults | options, ranks, threads=1)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", BENCHMARK.options["kernel"].choices)
def test_a_studys_arguments_run(capsys, tmp_path, kernel):
    (tmp_path / "a field").write_bytes(milc(random_links()))
    case = point(kernel=kernel, gauge=str(tmp_path / "a field"), mass="0.5", iterations="3")
    found = answer(capsys, *BENCHMARK.arguments(case))
    assert (found["kernel"], found["lattice"], found["verified"]) == (kernel, "2x4x2x6", True)
    assert (found.get("trajectories", found["iterations"]) == 3) == (kernel != "solve")


def test_a_trajectory_from_the_free_field_is_verified(capsys, tmp_path):
    (tmp_path / "field").write_bytes(milc(0 * random_links() + np.eye(3)))
    case = point(kernel="trajectory", gauge=str(tmp_path / "field"), mass="30", iterations="1")
    assert answer(capsys, *BENCHMARK.arguments(case))["verified"]


@pytest.mark.slow
def test_a_study_sets_a_solves_tolerance_and_right_hand_sides(capsys):
    case = point(kernel="solve", lattice="4x4x4x4", precision="mixed", tolerance="1e-6", rhs="3")
    found = answer(capsys, *BENCHMARK.arguments(case))
    assert 1e-7 < found["residual"] <= 1e-6
    assert (found["rhs"], found["precision"], found["verified"]) == (3, "mixed", True)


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
        (point(kernel="solve", tolerance="1e-9", precision="single"), "tolerance '1e-9'"),
        (point(kernel="dslash", precision="mixed"), "only a solve"),
        (point(kernel="trajectory", rhs="2"), "at most 1 "),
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
