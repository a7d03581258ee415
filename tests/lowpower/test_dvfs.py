"""dvfs on a constructed cpufreq tree: the files change as they should, but no clock does."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import support
from energy.fake_sysfs import write_files
from joulefront.energy.knobs import originals
from joulefront.energy.knobs.base import settles
from joulefront.energy.knobs.control import Controls, recover
from joulefront.energy.knobs.cpu_mhz import CpuClock
from joulefront.launch.process import supervisor, world_probe
from joulefront.lowpower import environment, library_for, read_profile
from knobs import kernel
from lowpower.launching import LOWPOWER, launch, mix, output, verdicts

CPUS = sorted(os.sched_getaffinity(0))[:2]
TIMED_OUT = 124


class Node:
    def __init__(self, mpi, folder):
        self.mpi, self.sysfs, self.profile = mpi, folder / "sys", folder
        self.program = mix(mpi)
        self.record = originals.path_for(CpuClock(self.sysfs))

    def add_policies(self, **files):
        """Returns the folder of rank 1, which waits."""
        return [kernel.policy(self.sysfs, [cpu], **files) for cpu in CPUS][1]

    def command(self, *arguments, cpus=CPUS, before=()):
        library = library_for([str(self.program)])
        variables = self.mpi.env(environment(library, "dvfs", self.profile, sysfs=self.sysfs))
        first, second = (
            ["taskset", "-c", cpu, *variables, *before, self.program, *arguments] for cpu in cpus
        )
        return list(map(str, [*self.mpi.mpiexec(1), *first, ":", "-n", 1, *second]))

    def refusal(self, **options):
        done = launch(*self.command("errors", **options))
        assert done.returncode and "afterwards" not in done.stdout
        return done.stderr


@pytest.fixture
def node(mpich, tmp_path):
    if len(CPUS) < 2:
        support.missing("two ranks need two CPUs of their own")
    node = Node(mpich, tmp_path)
    yield node
    node.record.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("scaling_max_freq", {}),
        ("scaling_setspeed", {"scaling_governor": "userspace", "scaling_setspeed": 2_000_000}),
    ],
)
@pytest.mark.alone
def test_the_clock_is_low_in_every_wait_and_back_after_it(node, name, files):
    file = node.add_policies(**files) / name
    before = kernel.snapshot(node.sysfs)
    supervised = [supervisor(), "rank", node.profile, world_probe()]
    seen = verdicts(output(*node.command("each", 9000, file, before=supervised)))
    assert seen.keys() == {"rested"}
    assert kernel.snapshot(node.sysfs) == before
    assert not node.record.exists()
    early = read_profile(node.profile).ranks[1]
    assert early.asleep_s == 0 < early.slowed_s < early.waiting_s
    usages = [path.read_text() for path in node.profile.glob("*.rank")]
    assert len(usages) == 2 and all('"survivors":false' in usage for usage in usages)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV, signal.SIGUSR1])
def test_the_clock_is_back_when_a_waiting_rank_dies(node, how):
    file = node.add_policies() / "scaling_max_freq"
    before = kernel.snapshot(node.sysfs)
    done = launch(*node.command("die", int(how), file), cwd=node.profile)
    assert done.returncode not in (0, TIMED_OUT) and "lowered" in done.stdout
    assert settles(lambda: kernel.snapshot(node.sysfs) == before, within_s=20)
    if how == signal.SIGUSR1:  # exit(), which still leaves a profile
        assert [rank.finalized for rank in read_profile(node.profile).ranks] == [False]


def stopped_at_a_low_clock(rank, file):
    """A rank that loses its CPU in a poll takes that for work, and raises the clock a while."""
    os.kill(rank, signal.SIGSTOP)
    assert settles(lambda: ") T " in Path(f"/proc/{rank}/stat").read_text(), within_s=20)
    if file.read_text() == "800000\n":
        return True
    os.kill(rank, signal.SIGCONT)
    return False


def kill_rank_and_guardian(node, file):
    with subprocess.Popen(node.command("die", 0, file), stdout=subprocess.PIPE) as job:
        try:
            rank = int(job.stdout.readline().split()[1])
            assert settles(lambda: stopped_at_a_low_clock(rank, file), within_s=20)
            for guardian in Path(f"/proc/{rank}/task/{rank}/children").read_text().split():
                os.kill(int(guardian), signal.SIGKILL)
            os.kill(rank, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                job.communicate(timeout=60)
        finally:
            job.terminate()
    assert kernel.number(file) == 800_000


@pytest.mark.slow
def test_after_all_is_killed_the_next_command_or_launch_restores_it(node):
    file = node.add_policies() / "scaling_max_freq"
    before = kernel.snapshot(node.sysfs)
    kill_rank_and_guardian(node, file)
    assert any(f"Restored cpu_mhz under {node.sysfs}" in sentence for sentence in recover())
    assert kernel.snapshot(node.sysfs) == before

    kill_rank_and_guardian(node, file)
    output(*node.command("errors"))
    assert kernel.snapshot(node.sysfs) == before
    assert not node.record.exists()


def test_no_cpufreq(node):
    (node.sysfs / kernel.CPU).mkdir(parents=True)
    rank = [*LOWPOWER, "--policy", "dvfs", "--sysfs", node.sysfs, node.program, "errors"]
    done = launch(*node.mpi.mpiexec(1), *rank)
    assert done.returncode and "no cpufreq driver" in done.stderr


def test_no_permission(node):
    (node.add_policies() / "scaling_max_freq").chmod(0o444)
    without_roots_rights = ["setpriv", "--bounding-set=-dac_override"] if not os.geteuid() else []
    assert "may not write" in node.refusal(before=without_roots_rights)


def test_it_slows_no_working_rank(node):
    kernel.policy(node.sysfs, CPUS)
    assert "shares its clock" in node.refusal()
    assert "bind each to its own" in node.refusal(cpus=[CPUS[0], CPUS[0]])


def test_it_makes_no_limit_of_the_kernel_s_own_a_lasting_request(node):
    file = (
        node.add_policies(scaling_max_freq=2_000_000, base_frequency=2_000_000) / "scaling_max_freq"
    )
    write_files(node.sysfs / "class/thermal/cooling_device0", type="Processor", cur_state=1)
    assert "a thermal limit" in node.refusal()
    write_files(node.sysfs / kernel.CPU / "intel_pstate", no_turbo=1)
    output(*node.command("each", 9000, file))
    assert kernel.number(file) == 2**31 - 1


def test_it_leaves_the_clock_to_the_knob(node):
    node.add_policies()
    with Controls(node.sysfs).applied({"cpu_mhz": 2000}):
        assert "the cpu_mhz knob" in node.refusal()
