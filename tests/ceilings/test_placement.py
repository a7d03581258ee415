import os
import sys

import pytest

from joulefront.errors import JoulefrontError
from joulefront.machine.memory import available_bytes
from joulefront.workloads.ceilings.memory import MIB, working_set_bytes
from joulefront.workloads.ceilings.team import spread
from support import run

GIB = 1024 * MIB
SHOW_AFFINITIES = """
import os
from joulefront.workloads.ceilings.team import started
with started(2):
    print(sorted(len(os.sched_getaffinity(int(task))) for task in os.listdir("/proc/self/task")))
print(len(os.sched_getaffinity(0)))
"""


@pytest.mark.parametrize(
    ("threads", "cpus"),
    [(2, [0, 2]), (4, [0, 1, 2, 3]), (6, [0, 1, 2, 3, 4, 5]), (8, [0, 1, 2, 3, 4, 5, 6, 0])],
)
def test_threads_take_distant_cores_before_siblings(threads, cpus):
    assert spread(threads, [[0, 4], [1, 5], [2, 6], [3]]) == cpus


@pytest.mark.parametrize("binding", [{}, {"OMP_PROC_BIND": "false"}])
def test_threads_are_pinned_unless_the_user_decides(binding):
    allowed = len(os.sched_getaffinity(0))
    each = allowed if binding else 1
    done = run(sys.executable, "-c", SHOW_AFFINITIES, env=binding)
    assert done.stdout.splitlines() == [f"[{each}, {each}]", str(allowed)]


@pytest.mark.parametrize(
    ("cache", "available", "expected"),
    [
        (8 * MIB, 64 * GIB, 512 * MIB),
        (256 * MIB, 64 * GIB, 4 * GIB),
        (256 * MIB, 4 * GIB, 2 * GIB),
        (None, None, GIB),
    ],
)
def test_arrays_exceed_the_cache_and_fit_the_memory(cache, available, expected):
    assert working_set_bytes(cache, available) == expected


def test_arrays_that_the_cache_would_hold_are_refused():
    with pytest.raises(JoulefrontError, match="1,024 MiB are available, and 2,048 MiB are needed"):
        working_set_bytes(256 * MIB, GIB)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8 * GIB),
        (
            {
                "proc/self/cgroup": "0::/job/step\n",
                "sys/fs/cgroup/job/step/memory.max": "max\n",
                "sys/fs/cgroup/job/memory.max": f"{2 * GIB}\n",
                "sys/fs/cgroup/job/memory.stat": f"anon {GIB}\nfile 99\n",
            },
            GIB,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu,cpuacct:/\n4:memory:/job\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{2**63 - 4096}\n",
                "sys/fs/cgroup/memory/job/memory.limit_in_bytes": f"{3 * GIB}\n",
            },
            3 * GIB,
        ),
    ],
)
def test_a_jobs_memory_limit_counts(tmp_path, files, expected):
    meminfo = {"proc/meminfo": f"MemTotal: 99999999 kB\nMemAvailable: {8 * MIB} kB\n"}
    for name, text in (meminfo | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_bytes(tmp_path) == expected
