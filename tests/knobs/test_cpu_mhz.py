import os
import shutil

import pytest

from energy.fake_sysfs import captured_tree, write_files
from joulefront.energy.knobs import base
from joulefront.energy.knobs.base import SETTLE_S
from joulefront.energy.knobs.control import Controls
from knobs.kernel import AMD_STEPS, CPU, file_modes_apply, number, policy, snapshot

pytestmark = pytest.mark.usefixtures("two_cpus")


def limits(folder):
    return number(folder / "scaling_min_freq"), number(folder / "scaling_max_freq")


def refusal(sysfs, mhz):
    """The reason, having seen that nothing stays changed during or after the block."""
    before = snapshot(sysfs)
    with Controls(sysfs).applied({"cpu_mhz": mhz}) as found:
        assert snapshot(sysfs) == before
    assert not found["cpu_mhz"].effective
    return found["cpu_mhz"].reason


@pytest.mark.parametrize("driver", ["intel_pstate", "intel_cpufreq", "amd-pstate-epp"])
@pytest.mark.parametrize("mhz", [1000, 2100, 3000])
def test_limits_below_between_and_above_the_present_ones_never_cross(sysfs, kernel, driver, mhz):
    present = {"scaling_min_freq": 2_000_000, "scaling_max_freq": 2_200_000}
    ours = [policy(sysfs, [cpu], driver, **present) for cpu in (0, 1)]
    others = policy(sysfs, [2], driver, **present)
    before, kernel.is_old = snapshot(sysfs), True
    with Controls(sysfs).applied({"cpu_mhz": mhz}) as found:
        assert [limits(folder) for folder in ours] == [(mhz * 1000, mhz * 1000)] * 2
        assert limits(others) == (2_000_000, 2_200_000)
    assert (found["cpu_mhz"].effective, found["cpu_mhz"].actual) == (True, mhz)
    assert "only the request was read back" in found["cpu_mhz"].reason
    assert snapshot(sysfs) == before


@pytest.mark.parametrize(("asked", "actual"), [(1800, 2000), (1700, 1500), (1480, 1500)])
def test_a_request_snaps_to_the_nearest_step(sysfs, kernel, asked, actual):
    folder = policy(sysfs, [0, 1], "acpi-cpufreq", AMD_STEPS)
    with Controls(sysfs).applied({"cpu_mhz": asked}) as found:
        assert limits(folder) == (actual * 1000, actual * 1000)
    assert (found["cpu_mhz"].effective, found["cpu_mhz"].actual) == (True, actual)


def test_the_userspace_governor_is_given_a_speed(sysfs, kernel):
    userspace = {"scaling_governor": "userspace", "scaling_setspeed": 2_000_000}
    folder = policy(sysfs, [0, 1], "acpi-cpufreq", AMD_STEPS, **userspace)
    with Controls(sysfs).applied({"cpu_mhz": 1500}):
        assert number(folder / "scaling_setspeed") == 1_500_000
    assert number(folder / "scaling_setspeed") == 2_000_000


@pytest.mark.parametrize("switch", ["cpufreq/boost", "cpufreq/policy0/boost"])
def test_turbo_is_off_at_the_top_step_only(sysfs, kernel, switch):
    policy(sysfs, [0, 1], "acpi-cpufreq", AMD_STEPS)
    boost = sysfs / CPU / switch
    boost.write_text("1\n")
    for mhz, during in [(2000, 1), (2250, 0)]:
        with Controls(sysfs).applied({"cpu_mhz": mhz}) as found:
            assert (number(boost), found["cpu_mhz"].actual) == (during, mhz)
        assert number(boost) == 1
    kernel.ignored.add(boost)
    assert "turbo stayed on" in refusal(sysfs, 2250)


def test_other_jobs_keep_their_turbo(sysfs, kernel):
    for cpu in range(4):
        policy(sysfs, [cpu], "acpi-cpufreq", AMD_STEPS)
    write_files(sysfs / CPU / "cpufreq", boost=1)
    assert "for the whole node" in refusal(sysfs, 2250)


def test_intels_turbo_step_is_never_chosen(sysfs, kernel):
    folder = policy(sysfs, [0, 1], "acpi-cpufreq", (2_401_000, 2_400_000, 1_200_000))
    with Controls(sysfs).applied({"cpu_mhz": 2420}):
        assert limits(folder) == (2_400_000, 2_400_000)


def test_a_clock_clamped_by_turbo_being_off_is_dropped(sysfs, kernel):
    folder = policy(sysfs, [0, 1], base_frequency=2_100_000)
    write_files(sysfs / CPU / "intel_pstate", no_turbo=1)
    kernel.limit(folder / "scaling_max_freq", 2_100_000)
    reason = refusal(sysfs, 3000)
    assert "2100 MHz for 3000 MHz" in reason
    assert "turbo is off" in reason
    with Controls(sysfs).applied({"cpu_mhz": 2000}) as found:
        assert found["cpu_mhz"].effective
    kernel.limit(folder / "scaling_max_freq", None)  # turbo is switched on again
    assert limits(folder) == (800_000, 3_500_000)


@pytest.mark.parametrize("driver", ["intel_pstate", "intel_cpufreq"])
def test_a_xeon_without_hardware_p_states_and_with_turbo_off(sysfs, kernel, driver):
    """An E5-2680 v4: 13 of its 22 steps are not turbo, which Linux shows as 42% that are."""
    folder = policy(sysfs, [0, 1], driver, cpuinfo_min_freq=1_200_000, scaling_min_freq=1_200_000)
    write_files(folder, cpuinfo_max_freq=3_300_000, scaling_max_freq=3_300_000)
    write_files(sysfs / CPU / "cpu0/firmware_node")
    write_files(sysfs / CPU / "intel_pstate", no_turbo=1, num_pstates=22, turbo_pct=42)
    kernel.limit(folder / "scaling_max_freq", 2_400_000)
    with Controls(sysfs).applied({"cpu_mhz": 2000}) as found:
        assert found["cpu_mhz"].effective, found
    kernel.limit(folder / "scaling_max_freq", 2_300_000)
    assert "a limit of the firmware" in refusal(sysfs, 2000)
    kernel.limit(folder / "scaling_max_freq", None)
    assert limits(folder) == (1_200_000, 3_300_000)


def cooling(sysfs, state, kind="Processor"):
    write_files(sysfs / "class/thermal/cooling_device3", type=kind, cur_state=state)


OTHER_LIMITS = {
    "thermal": ("amd-pstate", lambda sysfs, _: cooling(sysfs, 2)),
    "thermal limit": ("cppc_cpufreq", lambda sysfs, _: cooling(sysfs, 1, "cpufreq-cpu0")),
    "the firmware's": ("acpi-cpufreq", lambda _, folder: write_files(folder, bios_limit=2_000_000)),
    "does not show": (
        "intel_pstate",
        lambda sysfs, _: write_files(sysfs / CPU / "cpu0/firmware_node"),
    ),
    "max_perf_pct": (
        "intel_cpufreq",
        lambda sysfs, _: write_files(sysfs / CPU / "intel_pstate", max_perf_pct=57),
    ),
}


@pytest.mark.parametrize("words", OTHER_LIMITS)
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_request_that_another_limit_hides_is_not_touched(sysfs, kernel, words, by_hand):
    driver, show_its_sign = OTHER_LIMITS[words]
    userspace = {"scaling_governor": "userspace", "scaling_setspeed": 3_000_000} if by_hand else {}
    folder = policy(sysfs, [0, 1], driver, scaling_max_freq=3_000_000, **userspace)
    before = snapshot(folder)
    kernel.limit(folder / "scaling_max_freq", 2_000_000)
    show_its_sign(sysfs, folder)
    assert words in refusal(sysfs, 1500)
    kernel.limit(folder / "scaling_max_freq", None)
    assert limits(folder) == (800_000, 3_000_000)
    assert before.items() <= snapshot(folder).items()


def test_a_site_s_ceiling_is_restored_where_nothing_else_explains_it(sysfs, kernel):
    folder = policy(sysfs, [0, 1], scaling_max_freq=3_000_000, base_frequency=2_100_000)
    write_files(sysfs / CPU / "cpu0/firmware_node")
    cooling(sysfs, 3, "Fan")
    with Controls(sysfs).applied({"cpu_mhz": 1500}):
        assert limits(folder) == (1_500_000, 1_500_000)
    assert limits(folder) == (800_000, 3_000_000)


@pytest.mark.parametrize("thermal_khz", [1_200_000, 3_000_000])
def test_a_thermal_limit_that_comes_during_a_launch_leaves_nothing(sysfs, kernel, thermal_khz):
    folder = policy(sysfs, [0, 1], scaling_min_freq=1_400_000)
    with Controls(sysfs).applied({"cpu_mhz": 2000}):
        cooling(sysfs, 1)
        kernel.limit(folder / "scaling_max_freq", thermal_khz)
    kernel.limit(folder / "scaling_max_freq", None)
    assert limits(folder) == (1_400_000, 3_500_000)


@pytest.mark.parametrize("site_khz", [1_200_000, 3_000_000])
def test_a_ceiling_that_the_site_sets_during_a_launch_stays(sysfs, kernel, site_khz):
    folder = policy(sysfs, [0, 1])
    with Controls(sysfs).applied({"cpu_mhz": 2000}):
        kernel.write(folder / "scaling_max_freq", site_khz)
    assert limits(folder) == (800_000, site_khz)


def test_the_driver_s_own_floor_does_not_become_a_request(sysfs, kernel):
    folder = policy(sysfs, [0, 1], "intel_cpufreq")
    write_files(sysfs / CPU / "intel_pstate", min_perf_pct=60)
    kernel.limit(folder / "scaling_min_freq", 2_100_000)
    assert "min_perf_pct" in refusal(sysfs, 3000)
    with Controls(sysfs).applied({"cpu_mhz": 1500}):
        assert limits(folder) == (1_500_000, 1_500_000)
    kernel.limit(folder / "scaling_min_freq", None)
    assert limits(folder) == (800_000, 3_500_000)


@pytest.mark.parametrize(("driver", "actual"), [("intel_pstate", 2200), ("amd-pstate", 2190)])
def test_intel_s_clocks_are_multiples_of_100_mhz(sysfs, kernel, driver, actual):
    folder = policy(sysfs, [0, 1], driver)
    with Controls(sysfs).applied({"cpu_mhz": 2190}) as found:
        assert (found["cpu_mhz"].actual, limits(folder)[1]) == (actual, actual * 1000)


def test_turbo_and_a_shared_clock_are_noted(sysfs, kernel):
    policy(sysfs, [0, 1, 2, 3], base_frequency=2_100_000)
    with Controls(sysfs).applied({"cpu_mhz": 3000}) as found:
        assert "above 2100 MHz is turbo" in found["cpu_mhz"].reason
        assert "outside this job" in found["cpu_mhz"].reason


def test_ignored_partial_refused_and_far_requests_are_dropped_and_undone(sysfs, kernel):
    first, second = (policy(sysfs, [cpu]) for cpu in (0, 1))
    assert "above the highest setting, 3500 MHz" in refusal(sysfs, 2_000_000)
    assert "below the lowest setting, 800 MHz" in refusal(sysfs, 2.0)
    kernel.ignored = {first, second}
    assert "unchanged" in refusal(sysfs, 2000)
    kernel.ignored = {second}
    assert "2 of 4 settings did not take" in refusal(sysfs, 2000)
    kernel.refused = {second / "scaling_max_freq"}
    assert refusal(sysfs, 2000).endswith("policy1/scaling_max_freq: permission denied")


def test_cpus_without_a_common_step_are_dropped(sysfs, kernel):
    policy(sysfs, [0], "acpi-cpufreq", AMD_STEPS)
    policy(sysfs, [1], "acpi-cpufreq", (2_400_000, 1_700_000, 1_000_000))
    assert "1700 MHz to 2000 MHz" in refusal(sysfs, 2000)


def test_a_limit_that_shows_late_is_waited_for(sysfs, kernel, monkeypatch):
    monkeypatch.setattr(base, "SETTLE_S", SETTLE_S)
    folder = policy(sysfs, [0, 1])
    kernel.delay_s = 0.02
    with Controls(sysfs).applied({"cpu_mhz": 2000}) as found:
        assert found["cpu_mhz"].effective
    assert limits(folder) == (800_000, 3_500_000)


@pytest.mark.parametrize("file", ["cpuinfo_cur_freq", "cpuinfo_avg_freq"])
def test_the_hardware_clock_has_the_last_word(sysfs, kernel, file):
    policy(sysfs, [0, 1], **{file: 1_996_000})
    affinity = os.sched_getaffinity(0)
    with Controls(sysfs).applied({"cpu_mhz": 2000}) as found:
        assert found["cpu_mhz"].reason == "CPU 0 ran at 1996 MHz under load"
        assert os.sched_getaffinity(0) == affinity
    assert "accepted, but CPU 0 ran at 1996 MHz" in refusal(sysfs, 1200)


def test_the_scaling_clock_can_refute_a_setting_but_not_prove_it(sysfs, kernel):
    policy(sysfs, [0, 1], scaling_cur_freq=2_000_000)
    with Controls(sysfs).applied({"cpu_mhz": 2000}) as found:
        assert found["cpu_mhz"].reason.startswith("only the request")
    assert "accepted, but CPU 0 ran at 2000 MHz" in refusal(sysfs, 1200)


def test_acpi_s_current_clock_is_only_the_request(sysfs, kernel):
    policy(sysfs, [0, 1], "acpi-cpufreq", [2_400_000, 2_000_000], cpuinfo_cur_freq=2_000_000)
    with Controls(sysfs).applied({"cpu_mhz": 2000}) as found:
        assert found["cpu_mhz"].reason.startswith("only the request")


def test_file_modes_deny_and_status_changes_nothing(sysfs):
    assert Controls(sysfs).status("cpu_mhz").state == "absent"
    folder = policy(sysfs, [0, 1])
    before = snapshot(sysfs)
    assert Controls(sysfs).status("cpu_mhz").state == "ok"
    (folder / "scaling_max_freq").chmod(0o444)
    with file_modes_apply():
        status = Controls(sysfs).status("cpu_mhz")
        assert "permission denied" in refusal(sysfs, 2000)
    assert (status.state, status.low, status.high) == ("denied", 800, 3500)
    assert "/etc/tmpfiles.d/" in status.fix
    assert snapshot(sysfs) == before


def test_a_garbled_limit_is_a_reason(sysfs):
    policy(sysfs, [0, 1], scaling_min_freq="<unknown>")
    assert "'<unknown>' is not a number" in refusal(sysfs, 2000)


def test_links_out_of_the_root_are_not_followed(sysfs, tmp_path):
    outside = policy(tmp_path / "outside", [0, 1])
    before = snapshot(outside)
    inside = policy(sysfs, [0, 1])
    (inside / "scaling_min_freq").unlink()
    (inside / "scaling_min_freq").symlink_to(outside / "scaling_min_freq")
    assert "symbolic links" in refusal(sysfs, 2000)
    shutil.rmtree(inside)
    inside.symlink_to(outside)
    assert "no cpufreq driver" in refusal(sysfs, 2000)
    assert snapshot(outside) == before


@pytest.mark.parametrize("name", ["node_exporter", "ceems"])
def test_captured_intel_pstate_trees(tmp_path, name):
    sysfs = captured_tree(name, tmp_path / name, CPU)
    status = Controls(sysfs).status("cpu_mhz")
    assert (status.state, status.low, status.high) == ("ok", 800, 3700)
    write_files(sysfs / CPU / "cpu0/cpufreq", scaling_cur_freq=2_000_000)
    with Controls(sysfs).applied({"cpu_mhz": 2000}):
        during = [limits(sysfs / CPU / f"cpu{cpu}/cpufreq") for cpu in range(4)]
    assert during == [(2_000_000, 2_000_000)] * 2 + [(1000, 4_200_000)] * 2
    assert limits(sysfs / CPU / "cpu0/cpufreq") == (800_000, 3_700_000)


def test_captured_tree_with_unlike_policies_has_their_common_range(tmp_path):
    status = Controls(captured_tree("procfs", tmp_path / "procfs", CPU)).status("cpu_mhz")
    assert (status.low, status.high) == (1200, 2400)


def test_unlike_policies_have_their_common_range(sysfs):
    policy(sysfs, [0], cpuinfo_min_freq=600_000, cpuinfo_max_freq=2_600_000)
    policy(sysfs, [1], cpuinfo_min_freq=1_100_000, cpuinfo_max_freq=3_900_000)
    status = Controls(sysfs).status("cpu_mhz")
    assert (status.state, status.low, status.high) == ("ok", 1100, 2600)


def test_a_policy_that_hides_the_hardware_s_range_has_that_of_its_limits(sysfs):
    folder = policy(sysfs, [0, 1], scaling_min_freq=900_000, scaling_max_freq=2_800_000)
    for end in ("min", "max"):
        (folder / f"cpuinfo_{end}_freq").unlink()
    status = Controls(sysfs).status("cpu_mhz")
    assert (status.state, status.low, status.high) == ("ok", 900, 2800)
