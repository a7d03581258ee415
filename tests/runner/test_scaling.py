"""Declared scaling, and what is read from Slurm to plan it."""

import csv

import pytest

from joulefront.cases.expansion.scaling import grown, ladder
from joulefront.config.programs import Scaling
from joulefront.errors import BadInput
from joulefront.schedulers.base import Shape
from joulefront.schedulers.slurm.commands import count_gpus
from studies import ONCE

NODE = Shape(cpus=256, cores=128, gpus=4)


@pytest.mark.parametrize(
    ("scaling", "threads", "gpus", "nodes_and_ranks"),
    [
        ({"max_nodes": 6}, 1, 0, [(1, 128), (2, 256), (4, 512), (6, 768)]),
        ({"max_nodes": 8, "start": 4}, 16, 0, [(4, 32), (8, 64)]),
        ({"max_nodes": 2}, 8, 1, [(1, 4), (2, 8)]),
        ({"max_ranks": 512, "start": 64}, 1, 0, [(1, 64), (1, 128), (2, 256), (4, 512)]),
        ({"max_ranks": 16, "start": 4, "ranks_per_node": 6}, 1, 0, [(1, 4), (2, 8), (4, 16)]),
    ],
)
def test_counts_double(scaling, threads, gpus, nodes_and_ranks):
    layouts = ladder(Scaling(**scaling), threads, gpus, NODE)
    assert [(layout.nodes, layout.ranks) for layout in layouts] == nodes_and_ranks


@pytest.mark.parametrize(
    ("work", "scale", "expected"),
    [
        ({"n": "1000"}, 6, {"n": "6000"}),
        ({"lattice": "8x8x8x16"}, 4, {"lattice": "8x8x16x32"}),
        ({"lattice": "8x8x8x8"}, 32, {"lattice": "16x16x16x32"}),
        ({"nx": "10", "ny": "10"}, 6, {"nx": "20", "ny": "30"}),
    ],
)
def test_work_grows_in_proportion(work, scale, expected):
    assert grown(work, list(work), scale) == expected


def test_only_a_size_can_grow():
    with pytest.raises(BadInput, match="'large' is not a size"):
        grown({"case": "large"}, ["case"], 2)


@pytest.mark.slow
def test_weak_scaling_reaches_the_report(study):
    scaling = {"kind": "weak", "max_ranks": 2, "ranks_per_node": 2, "grow": "lattice"}
    qcd = {"lattice": "4x4x4x4", "kernel": "solve", "scaling": scaling, "oversubscribe": True}
    study.configure(benchmarks={"qcd": qcd}, repeats=ONCE).measure()
    study.report("Weak scaling")
    cases = study.rows("cases")
    assert [(c["ranks"], c["lattice"], c["status"]) for c in cases] == [
        (1, "4x4x4x4", "ok"),
        (2, "4x4x4x8", "ok"),
    ]
    assert study.rows("recommendations") == []
    (data,) = study.results.glob("figures/weak*.csv")
    *_, last = csv.DictReader(data.read_text().splitlines())
    assert float(last["efficiency"]) == pytest.approx(cases[0]["time_s"] / cases[1]["time_s"])


@pytest.mark.parametrize(
    ("gres", "gpu_type", "count"),
    [
        ("(null)", None, 0),
        ("gpu:4", None, 4),
        ("gpu:a100:4(S:0-1,3)", None, 4),
        ("gpu:a100:2(S:0),gpu:v100:1,mps:200", None, 3),
        ("gpu:a100:2(S:0),gpu:v100:1", "v100", 1),
        ("gpu:tesla:no_consume:8,gpumem:16G", None, 8),
    ],
)
def test_gpus_are_counted_in_each_form_of_gres(gres, gpu_type, count):
    assert count_gpus(gres, gpu_type) == count
