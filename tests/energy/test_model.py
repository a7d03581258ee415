import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import nnls

from joulefront.energy import model, tdp
from joulefront.energy.model import (
    Calibration,
    fit_calibration,
    load_calibration,
    model_for,
    save_calibration,
)
from joulefront.errors import BadInput
from joulefront.machine.topology import Node
from support import shared

LOADS = np.linspace(0, 1, 11)
SERVER = Node("AMD EPYC 7763 64-Core Processor", "x86_64", 2, 128, 256, 256 * 2**30, None)


@pytest.fixture(scope="module")
def servers():
    table = pd.read_csv(shared("energy/specpower/specpower_single_node.csv"))
    return table[(table.Hardware_Availability_Year >= 2017) & table.TDP.notna()]


def true_watts(servers):
    return servers[["ActiveIdle", *(f"{n}_AvgPower" for n in range(10, 101, 10))]].to_numpy()


def terms(servers):
    sizes = np.stack([servers.TDP * servers.CPUChips, servers.HW_MemAmountGB], -1)[:, None, :]
    return np.concatenate([sizes * np.ones((11, 1)), sizes * LOADS[:, None]], -1)


def fit(servers):
    relative = (terms(servers) / true_watts(servers)[..., None]).reshape(-1, 4)
    return nnls(relative, np.ones(len(relative)))[0]


def held_out_ratios(servers):
    """True / predicted power, by the CPU model that was left out of the fit."""
    return {
        name: (true_watts(own) / (terms(own) @ fit(servers[servers.CPUName != name]))).ravel()
        for name, own in servers.groupby("CPUName")
    }


def within(ratios, band):
    return (band[0] <= ratios) & (ratios <= band[1])


def test_error_and_coverage_with_each_cpu_model_held_out(servers):
    by_model = held_out_ratios(servers)
    ratios = np.concatenate(list(by_model.values()))
    assert (len(servers), len(by_model)) == (212, 43)
    assert np.median(abs(1 / ratios - 1)) <= 0.15
    assert np.quantile(ratios, [0.05, 0.95]) == approx(model.SERVER_BAND, abs=0.01)
    covered = []
    for name, own in by_model.items():  # the band, too, is made without the model that it is for
        others = np.concatenate([by_model[other] for other in by_model if other != name])
        covered.extend(within(own, np.quantile(others, [0.05, 0.95])))
    assert 0.85 <= np.mean(covered) <= 0.95


def shipped_watts(servers, with_tdp):
    rows = []
    for s in servers.itertuples():
        node = Node(s.HW_CPUName, "x86_64", s.CPUChips, s.CPUCores, 0, s.HW_MemAmountGB * 2**30, 0)
        line = model_for(node, tdp_w=s.TDP if with_tdp else None)
        rows.append([line.energy("a", "launch", 1, u * s.CPUCores).energy_j for u in LOADS])
    return np.array(rows)


def test_the_shipped_model_is_the_fit(servers):
    shipped = [model.IDLE_PER_TDP, model.IDLE_PER_GB, model.LOAD_PER_TDP, model.LOAD_PER_GB]
    assert shipped == approx(fit(servers), abs=5e-4)
    assert shipped_watts(servers, True) == approx(terms(servers) @ fit(servers), rel=2e-3)


def test_the_assumed_tdp_is_the_fit_and_its_band_holds(servers):
    cores = servers.CPUCores / servers.CPUChips
    exponent, log_scale = np.polyfit(np.log(cores), np.log(servers.TDP), 1)
    fitted = np.exp(log_scale), exponent, np.median(servers.TDP / cores)
    assert fitted == approx((tdp.SOCKET_SCALE_W, tdp.SOCKET_EXPONENT, tdp.CORE_W), rel=2e-3)
    ratios = true_watts(servers) / shipped_watts(servers, False)
    assert within(ratios, model.UNVALIDATED_BAND).mean() >= 0.9


def test_the_band_of_a_machine_s_own_line(servers):
    watts = true_watts(servers)
    ratios = watts / (watts[:, :1] + LOADS * (watts[:, -1:] - watts[:, :1]))
    assert np.quantile(ratios[:, 1:-1], [0.05, 0.95]) == approx(model.OWN_LINE_BAND, abs=0.005)


def test_a_server_s_line_is_the_sum_of_its_sockets_and_its_memory():
    line = model_for(SERVER, tdp_w=200)
    assert (line.idle_w, line.full_w) == approx(
        (0.106 * 400 + 0.169 * 256, 0.732 * 400 + 0.413 * 256)
    )
    assert (line.systematic, line.boundary) == ((0.75, 1.54), "node")
    assumed = model_for(SERVER, tdp_w=38.5 * 64**0.47)
    assert model_for(SERVER).full_w == approx(assumed.full_w)
    assert model_for(SERVER, idle_w=100, full_w=500).systematic == (0.79, 1.32)


def test_energy_follows_the_cpu_time_used():
    line = model_for(SERVER, idle_w=100, full_w=500)
    joules = [line.energy("a", "launch", 10, cpu_s).energy_j for cpu_s in (0, 320, 1280, 2560)]
    assert joules == [1000, 2000, 5000, 5000]
    row = line.energy("a", "timed", 10, None)
    assert (row.energy_j, row.method, row.flags) == (5000, "modelled", ("assumed_load",))
    assert line.energy("a", "timed", 0, 0).energy_j is None


def test_one_of_the_user_s_figures_is_kept_and_the_other_follows():
    plain = model_for(SERVER, tdp_w=280)
    idle, full = model_for(SERVER, tdp_w=280, idle_w=900), model_for(SERVER, tdp_w=280, full_w=50)
    assert (idle.idle_w, idle.full_w) == (900, approx(900 + plain.full_w - plain.idle_w))
    assert 0 < full.idle_w < full.full_w == 50


@pytest.mark.parametrize("watts", [{"tdp_w": 0}, {"idle_w": np.nan}, {"idle_w": 9, "full_w": 5}])
def test_impossible_watts(watts):
    with pytest.raises(BadInput, match="_w"):
        model_for(SERVER, **watts)


@pytest.mark.parametrize(
    ("name", "cores", "words"),
    [
        ("AMD EPYC 7763 64-Core Processor", 64, "272 W a socket is assumed"),
        ("AMD EPYC 7763 64-Core Processor", 16, "virtual slice"),
        ("Intel(R) Xeon(R) Platinum 8375C CPU @ 2.90GHz", 2, "virtual slice"),
        ("Intel(R) Core(TM) i7-8650U CPU @ 1.90GHz", 4, "15 W is assumed"),
        ("AMD Ryzen 7 7840HS w/ Radeon 780M Graphics", 8, "45 W is assumed"),
    ],
)
def test_an_unknown_tdp_says_what_is_assumed(name, cores, words):
    line = model_for(replace(SERVER, cpu_model=name, sockets=1, cores=cores))
    assert words in line.assumptions
    assert "not validated" in line.assumptions
    assert line.systematic == (0.5, 2.0)


def test_a_slice_is_not_charged_the_whole_socket_s_tdp():
    whole = replace(SERVER, sockets=1, cores=64, memory_bytes=0)
    quarter = model_for(replace(whole, cores=16), tdp_w=280)
    assert quarter.full_w == approx(model_for(whole, tdp_w=280).full_w / 4)


def test_a_calibration_s_band_holds_for_another_kind_of_load():
    def points(machine, kind):
        runs = pd.read_csv(shared(f"energy/rapl_load/{machine}__{kind}_cores.csv"))
        return runs.cpu_load / 100, runs.rapl_energy * 3.6e6 / runs.duration

    covered = []
    for machine in ("E5-2620", "E3-1240", "AMD_Threadripper", "AMD_EPYC_8024P_8C"):
        for fitted, other in (("all", "some"), ("some", "all")):
            seen = zip(*points(machine, fitted), strict=True)
            if calibration := fit_calibration(seen, "package", "powercap"):
                line = model_for(SERVER, tdp_w=85, calibration=calibration)
                assert line.energy("a", "launch", 1, 1).boundary == "package"
                loads, watts = points(machine, other)
                covered.extend(within(watts / line.watts(loads), line.systematic))
    assert len(covered) == 77
    assert np.mean(covered) >= 0.9


def test_a_calibration_comes_before_the_tdp_and_after_the_user_s_watts():
    points = [(u, 40 + 160 * u + error) for u in (0, 0.5, 1) for error in (-3, 3)]
    calibration = fit_calibration(points, "package", "powercap")
    line = model_for(SERVER, tdp_w=85, calibration=calibration)
    row = line.energy("a", "launch", 10, 320)  # a quarter of the cores
    assert (row.energy_j, row.boundary, row.systematic) == (approx(800), "package", (0.5, 2))
    assert "6 measurements of package by powercap" in line.assumptions
    own = model_for(SERVER, idle_w=90, calibration=calibration)
    assert (own.idle_w, own.boundary) == (90, "node")


@pytest.mark.parametrize(
    "points",
    [
        [(0, 50), (1, 200)],
        [(0.9, 190), (0.95, 195), (1, 200), (1, 201)],
        [(0, 200), (0.3, 150), (0.6, 100), (1, 50)],
        [(0, 50), (0.1, 190), (0.9, 60), (1, 220)],
    ],
)
def test_poorly_determined_calibrations_are_refused(points):
    assert fit_calibration(points, "package", "powercap") is None


def test_a_calibration_is_kept_by_node_type(tmp_path, monkeypatch):
    monkeypatch.setenv("JOULEFRONT_CACHE", str(tmp_path))
    calibration = fit_calibration([(u, 50 + 150 * u) for u in (0, 0.25, 0.5, 1)], "node", "ipmi")
    assert (calibration.idle_w, calibration.full_w) == approx((50, 200))
    assert Calibration.from_json(json.loads(json.dumps(calibration.to_json()))) == calibration
    save_calibration("one", calibration)
    assert (load_calibration("one"), load_calibration("other")) == (calibration, None)
    (tmp_path / "calibrations/one.json").write_text("[1")
    assert load_calibration("one") is None
