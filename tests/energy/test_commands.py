"""IPMI, a meter command and sacct. Scripts that print captured output stand in for IPMI tools."""

import math
import os
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from energy.fake_sysfs import LiveCounters, rapl_zone
from energy.properties import FEW, texts_of
from energy.readings import found, present_values, sample, watts_by_boundary
from joulefront.energy.sensors import command
from joulefront.energy.sensors.ipmi import dcmi_watts
from joulefront.energy.sensors.meter import printed_watts
from joulefront.schedulers.slurm.sacct import step_energy
from support import shared


def ipmi_values(scripts, tmp_path, monkeypatch):
    """What is read once the device exists. A tool without a script fails."""
    for folder in ("sys/class/ipmi/ipmi0", "dev", "bin"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("ipmitool", "ipmi-dcmi", "ipmiutil"):  # all three, so that no real one is run
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{scripts.get(name, 'exit 1')}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    assert "container" in found(tmp_path / "sys", "ipmi").status.reason
    (tmp_path / "dev/ipmi0").touch()
    return present_values(tmp_path / "sys", "ipmi")


@pytest.mark.parametrize(
    ("tool", "capture", "watts"),
    [("ipmitool", "ipmitool", 2578), ("ipmi-dcmi", "freeipmi", 332), ("ipmiutil", "ipmiutil", 49)],
)
def test_captured_ipmi_output(tool, capture, watts, tmp_path, monkeypatch):
    scripts = {tool: f"cat '{shared(f'energy/ipmi/{capture}.txt')}'"}
    assert ipmi_values(scripts, tmp_path, monkeypatch) == {"ipmi": ("node", watts)}


DCMI = {
    "ipmitool": "Instantaneous power reading:  410 Watts\nMinimum during sampling period: 7 Watts\n"
    "Power reading state is:  activated",
    "ipmi-dcmi": "Current Power  : 420 Watts\nAverage Power over sampling duration : 7 watts\n"
    "Power Measurement  : Active",
    "ipmiutil": "DCMI Power Management: Supported\n Current Power: 430 Watts\n"
    " Power reading state is: active\n Power Limit: 7 Watts (inactive)",
}


@pytest.mark.parametrize(
    ("working", "watts"), [([*DCMI], 410), ([*DCMI][1:], 420), (["ipmiutil"], 430)]
)
def test_the_first_ipmi_tool_that_answers_is_used(working, watts, tmp_path, monkeypatch):
    scripts = {name: f"echo '{DCMI[name]}'" for name in working}
    assert ipmi_values(scripts, tmp_path, monkeypatch) == {"ipmi": ("node", watts)}


@pytest.mark.parametrize(
    "sign",
    ["bus/platform/devices/ipmi_bmc.0", "bus/acpi/devices/IPI0001:00", "firmware/dmi/entries/38-0"],
)
def test_a_controller_without_its_driver_gets_the_hint_to_load_it(sign, tmp_path):
    assert found(tmp_path, "ipmi").status.fix == ""
    (tmp_path / sign).mkdir(parents=True)
    assert "ipmi_devintf" in found(tmp_path, "ipmi").status.fix


@pytest.mark.parametrize(
    "output",
    [
        "Instantaneous power reading: 0 Watts\nPower reading state is: deactivated",
        "Instantaneous power reading: 90 Watts\nPower reading state is: deactivated",
        "Current Power : 90 Watts\nPower Measurement : Not Available",
        "  Current Power:   90 Watts\n  Power reading state is:   not active",
        "Instantaneous power reading: 0 Watts\nPower reading state is: activated",
        "",
    ],
)
def test_ipmi_that_does_not_measure_is_unknown(output):
    with pytest.raises(ValueError, match="controller"):
        dcmi_watts(output)


@pytest.mark.parametrize("output", ["231.5\n", "connected\n231,5 W\r\n", "0.2315 kW", "231500mW"])
def test_watts_as_meters_print_them(output):
    assert printed_watts(output) == approx(231.5)


@pytest.mark.parametrize("output", ["", "0", "-5", "nan", "1,234", "230 V", "5 W 7 W", "offline"])
def test_what_is_not_watts(output):
    with pytest.raises(ValueError, match="not watts"):
        printed_watts(output)


def test_a_meter_command_measures_its_boundary(tmp_path):
    rows, _ = sample(tmp_path, 0.5, meter_command=("echo", "80"), meter_boundary="gpu")
    assert watts_by_boundary(rows) == approx({"gpu": 80}, rel=1e-3)
    assert rows[0].flags == ("short",)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (("sh", "-c", "echo no plug >&2; exit 3"), "failed with status 3: no plug"),
        (("no-such-meter",), "no-such-meter: no such file"),
        (("sleep", "60"), "did not answer"),
    ],
)
def test_a_meter_command_that_fails(words, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "TIMEOUT_S", 0.05 if "sleep" in words else 60)
    assert reason in found(tmp_path, "meter", meter_command=words).status.reason


@pytest.mark.alone
def test_a_meter_that_hangs_holds_nothing_up_and_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "TIMEOUT_S", 3600)
    script = 'cd "$0"; [ -e tried ] && echo $$ > pid && exec sleep 3600; touch tried; echo 80'
    with LiveCounters({rapl_zone(tmp_path, "0", "package-0"): 100}):
        rows, _ = sample(tmp_path, 0.5, meter_command=("sh", "-c", script, str(tmp_path)))
    assert watts_by_boundary(rows) == approx({"package": 100}, rel=0.2)
    process = Path("/proc", (tmp_path / "pid").read_text().strip())
    deadline = time.monotonic() + 10
    while process.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not process.exists()


def as_parsable(name, energy_column):
    """The ids and energies of a captured listing, in the fields that are asked of sacct."""
    rows = map(str.split, shared(f"energy/sacct/{name}.txt").read_text().splitlines())
    return "\n".join(f"{row[0]}|COMPLETED|545|2|{row[energy_column]}" for row in rows)


@pytest.mark.parametrize(
    ("name", "column", "step", "joules"),
    [
        ("archer2", 3, "2658300.0", approx(4.57e6)),
        ("autosubmit_zero_step", 7, "15994954.1", approx(844_900)),
        ("autosubmit_zero_step", 7, "15994954.0", None),
        ("autosubmit_zero_step", 7, "15994954.2", None),
    ],
)
def test_sacct_gives_the_step_and_never_a_sum(name, column, step, joules):
    assert step_energy(as_parsable(name, column), step, "ipmi", True, "n1").energy_j == joules


@pytest.mark.parametrize(
    ("step", "joules"), [("7.0", None), ("7.1", 31_250), ("7.10", 2.5e6), ("7.2", None)]
)
def test_sacct_s_other_rows_never_stand_in_for_a_step(step, joules):
    energies = {"7": "3M", "7.batch": "1M", "7.10": "2.50M", "7.0": "0", "7.1": "31.25K"}
    listing = "\n".join(f"{name}|COMPLETED|900|2|{energy}" for name, energy in energies.items())
    assert step_energy(listing, step, "ipmi", True, "n1").energy_j == joules


@pytest.mark.parametrize("field", ["", "0", "4294967294", "18446744073709551614", "energy=794"])
def test_sacct_values_that_mean_unknown(field):
    row = step_energy(f"7.0|COMPLETED|400|1|{field}", "7.0", "ipmi", True, "n1")
    assert (row.energy_j, row.flags) == (None, ("unreadable",))


def test_sacct_by_rapl_and_on_shared_nodes_is_flagged():
    row = step_energy("7.0|COMPLETED|128|1|101630", "7.0", "acct_gather_energy/rapl", False, "n1")
    assert (row.energy_j, row.boundary) == (101_630, "package+dram")
    assert row.flags == ("inflated", "shared", "short")


@pytest.mark.parametrize(
    ("plugins", "boundary"),
    [
        (["pm_counters"], "node"),
        (["rapl", "gpu"], "package+dram+gpu"),
        (["ipmi", "gpu"], "unknown"),
    ],
)
def test_slurm_adds_up_a_list_of_plugins(plugins, boundary):
    setting = ",".join(f"acct_gather_energy/{plugin}" for plugin in plugins)
    row = step_energy("7.0|COMPLETED|400|1|9000", "7.0", setting, True, "n1")
    assert (row.boundary, "inflated" in row.flags) == (boundary, "rapl" in plugins)


@FEW
@given(st.lists(texts_of("0", "45", ".", "K", "-", "e9", " ", "9" * 400), min_size=2, max_size=3))
def test_any_sacct_row_gives_joules_or_a_reason(fields):
    row = step_energy("7.0|COMPLETED|" + "|1|".join(fields), "7.0", "ipmi", True, "n1")
    assert math.isfinite(row.time_s)
    assert row.reason if row.energy_j is None else 0 < row.energy_j < math.inf


@FEW
@given(st.integers(0, 2000), st.sampled_from(["activated", "deactivated"]), st.booleans())
def test_dcmi_gives_the_present_power_only_while_activated(watts, state, reverse):
    lines = [
        f"    Instantaneous power reading:  {watts:>6} Watts",
        "    Average power reading over sample period:  77 Watts",
        f"    Power reading state is:   {state}",
    ]
    output = "\n".join(reversed(lines) if reverse else lines)
    if watts and state == "activated":
        assert dcmi_watts(output) == watts
    else:
        with pytest.raises(ValueError, match="controller"):
            dcmi_watts(output)


@FEW
@given(texts_of("0", "23", ",", ".", " ", "W", "k", "e", "-", "\n", "999"))
def test_whatever_a_meter_prints_is_watts_or_refused(output):
    try:
        assert 0 < printed_watts(output) < math.inf
    except ValueError as error:
        assert "not watts" in str(error)
