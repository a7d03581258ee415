"""The columns of the tables that say why a program is slow."""

import pyarrow as pa

from joulefront.store.parquet import column
from joulefront.store.schemas import REAL, TEXT, TRUTH, WHOLE, interval_columns

_ABOUT = [
    column("group", TEXT, "Program and work."),
    column("case_id", TEXT, "The case."),
    column("label", TEXT, "What sets it apart from its rivals."),
]
_LEVEL = column("level", TEXT, "`system`, `application` or `core`.")
_N = column("n", WHOLE, "The number of profiled launches.")


def _ranged(name: str, what: str) -> list[pa.Field]:
    return [
        column(name, REAL, f"{what} The median of the profiled launches."),
        column(f"{name}_least", REAL, "The least of them."),
        column(f"{name}_most", REAL, "The greatest."),
    ]


EFFICIENCIES = {
    "global": "Parallel efficiency times computation scaling.",
    "parallel": "Useful time over all the cores' time.",
    "mpi_parallel": "The mean rank's time outside MPI over the span.",
    "load_balance": "The mean rank's time outside MPI over the busiest rank's.",
    "communication": "The busiest rank's time outside MPI over the span.",
    "thread_parallel": "Useful time over the threads' time outside MPI.",
    "thread_serial": "The part of that which serial sections leave.",
    "thread_balance": "The part which imbalance and scheduling leave.",
    "computation_scaling": "The reference's useful time over this case's, for equal work.",
}

TABLES = {
    "advice": pa.schema(
        [
            *_ABOUT,
            column("position", WHOLE, "Its place in the group's list, from 1."),
            _LEVEL,
            column("finding", TEXT, "The fault's fixed name, such as `rank_imbalance`."),
            column("title", TEXT, "The fault in words."),
            column("evidence", TEXT, "What shows it."),
            column("action", TEXT, "The change to make."),
            _N,
            *_ranged("gain", "The most that a cure can gain, as a share of a whole launch."),
            column("gain_of", TEXT, "`time`, `CPU time`, `cores` or `GPUs`."),
            column("command", TEXT, "The changed case, where joulefront can make the change."),
            column(
                "confirmation",
                TEXT,
                "Then `unconfirmed`, `confirmed`, `inconclusive`, `contradicted` or `failed`.",
            ),
            column("reason", TEXT, "Why the trial failed."),
            *interval_columns("measured_gain", "", "The gain that the target `confirm` measured."),
        ]
    ),
    "checks": pa.schema(
        [
            *_ABOUT,
            _LEVEL,
            column("name", TEXT, "What was examined. A check of the machine has no case."),
            column("status", TEXT, "`ok`, `warning`, `fault` or `not assessed`."),
            column("text", TEXT, "What was found, or why nothing could be."),
        ]
    ),
    "efficiencies": pa.schema(
        [
            *_ABOUT,
            _N,
            column("launch_id", TEXT, "The median one; see `ranks`, `mpi_calls` and `threads`."),
            column("span_s", REAL, "Its time from MPI_Init to MPI_Finalize; without MPI, in all."),
            *(field for name, what in EFFICIENCIES.items() for field in _ranged(name, what)),
            column(
                "reference", TEXT, "The label of the case that computation scaling starts from."
            ),
            column("thread_source", TEXT, "What tells threads' work: `regions` or `cpu_time`."),
            column("memory_gbs", REAL, "A node's memory traffic."),
            column("memory_source", TEXT, "`declared` by metrics, or estimated from `pages`."),
            column("gflops", REAL, "A node's rate, where a metric declares it."),
            column("ceiling_gbs", REAL, "A node's memory bandwidth on as many threads."),
            column("ceiling_gflops", REAL, "Its peak in double precision."),
            column("ipc", REAL, "Instructions a cycle, in user mode."),
            column("cache_misses_per_1000", REAL, "Cache misses for 1,000 instructions."),
        ]
    ),
    "threads": pa.schema(
        [
            column("launch_id", TEXT, "A case's median profiled launch."),
            column("rank", WHOLE, "The rank; null without MPI."),
            column("host", TEXT, "Its node."),
            column("is_main", TRUTH, "Whether the thread is the first of its process."),
            column("cpu_s", REAL, "Its CPU time. Threads with under 0.5 ms are left out."),
            column("queued_s", REAL, "The time in which it was ready to run, but had no CPU."),
            column("work_s", REAL, "Its time in OpenMP's parallel regions, without barriers."),
            column("io_bytes", WHOLE, "What it read and wrote."),
            column("cpus", TEXT, "The CPUs that it was allowed."),
        ]
    ),
    "scaling": pa.schema(
        [
            *_ABOUT,
            column("variant", TEXT, "The label without the layout. Each has its own fit."),
            column("cores", WHOLE, "Ranks times threads. The case is the fastest on so many."),
            column("base_cores", WHOLE, "Those of the base case, which counts as one processor."),
            *interval_columns("speedup", "", "The base case's time over this one's."),
            *interval_columns(
                "karp_flatt", "", "The serial fraction that would explain this speed-up."
            ),
            *interval_columns(
                "amdahl", "", "The serial fraction that best explains all the variant's."
            ),
        ]
    ),
}
