"""The columns of the result tables. A column, once released, keeps its name and meaning."""

import pyarrow as pa

from joulefront.store.parquet import column

TEXT, WHOLE, REAL, TRUTH = pa.string(), pa.int64(), pa.float64(), pa.bool_()
TIME = pa.timestamp("us", tz="UTC")

_LAUNCH_ID = column("launch_id", TEXT, "The launch.")
_CASE_ID = column("case_id", TEXT, "Digests program and factors; equal across studies.")
_PROGRAM = column("program", TEXT, "The program's or benchmark's name in the config.")
_FINGERPRINT = column("fingerprint", TEXT, "Digests all else that affects the result.")
_BAG = column("bag", TEXT, "The bag's name in the config.")
_GROUP = column("group", TEXT, "Program and work. Only cases of one group are ranked together.")
_LABEL = column("label", TEXT, "What sets the case apart from its rivals.")
_FACTORS = column("factors", TEXT, "All the case's factors, as a JSON object.")
_THREADS = column("threads", WHOLE, "Threads for each rank.")
_GPUS = column("gpus", WHOLE, "GPUs for each rank.")
_REGION = column("region", TEXT, "The marked region, or `launch` for the whole launch.")
_WARNINGS = column("warnings", pa.list_(TEXT), "What a reader of the figures should know.")
_ENERGY_KIND = [
    column("energy_method", TEXT, "`counter`, `integrated`, `modelled`, or `mixed` with a rest."),
    column("energy_boundary", TEXT, "What the energy covers, such as `node` or `package+dram`."),
    column("energy_source", TEXT, "The kind of sensor, `model`, or both joined by `+`."),
    column("energy_flags", TEXT, "The energy's flags, separated by commas."),
]


_SAMPLED = "Its 95% interval's lower end; null below 6 launches."
_CARRIED = "The same if every task were at the lower end of its case's interval."


def interval_columns(name: str, unit: str, what: str, low: str = _SAMPLED) -> list[pa.Field]:
    """A figure and the ends of its interval. `what` and `low` describe the first two."""
    return [
        column(f"{name}{unit}", REAL, what),
        column(f"{name}_low{unit}", REAL, low),
        column(f"{name}_high{unit}", REAL, "The upper end."),
    ]


_PER_WORK = [
    column("rate_metric", TEXT, "With `rate`: its metric. Ranks and savings are then per work."),
    column("rate_unit", TEXT, "The rate's unit, such as `ns/day`; null where it is unknown."),
    column("work_unit", TEXT, "One unit of the work, such as `ns`; null likewise."),
    *interval_columns("work_rate", "", "The median rate, as the program states it."),
    *interval_columns("time_per_work", "_s", "The median time for one `work_unit`."),
    *interval_columns("energy_per_work", "_j", "The median of mean power times that time."),
    *interval_columns("relative_energy", "", "Energy per work, over its group's least median."),
]

_BY_RATIO = "Its 95% interval's lower end, from that of the two cases' ratio."
_ONE_RUN = [
    column("baseline_time_s", REAL, "The time of one run of the baseline's whole command."),
    column("baseline_node_hours", REAL, "The node-hours of that run."),
    column("baseline_energy_j", REAL, "Its energy; null where the model cannot judge it."),
    *interval_columns(
        "saved_time", "_s", "The part of that time saved; with `rate`, for equal work.", _BY_RATIO
    ),
    *interval_columns("saved_node_hours", "", "The same for the node-hours.", _BY_RATIO),
    *interval_columns("saved_energy", "_j", "The same for the energy.", _BY_RATIO),
]

_FIGURES = [
    column("n", WHOLE, "The number of launches behind the figures."),
    _REGION,
    *interval_columns("time", "_s", "The median time of the region; with `steps`, the full run's."),
    *interval_columns("energy", "_j", "The same for its energy."),
    *_ENERGY_KIND,
    *interval_columns("measured_energy", "_j", "Of a `mixed` energy, the part that was measured."),
    column("measured_boundary", TEXT, "What that part covers."),
    column("measured_method", TEXT, "`counter` or `integrated`."),
    column("rest_energy_j", REAL, "The other part: the modelled rest of the nodes."),
    column("rest_w", REAL, "The rest's mean power, over all nodes."),
    column("rest_low_w", REAL, "The low end of that model's range."),
    column("rest_high_w", REAL, "Its high end."),
    column("rest_basis", TEXT, "What was added to the sensor's or the model's figure, in words."),
    column("launch_time_s", REAL, "The median time of the whole command, which limits apply to."),
    column("launch_energy_j", REAL, "The median energy of the whole command."),
    *interval_columns("node_hours", "", "The whole command's time, times its nodes."),
    column("energy_systematic_low_j", REAL, "The low end of the sensor's or model's own error."),
    column("energy_systematic_high_j", REAL, "Its high end. Both are null where it is unknown."),
    column("power_w", REAL, "The median of the launches' mean power, over all nodes."),
    column("idle_w", REAL, "The idle power of those nodes, on the same boundary."),
    column("energy_above_idle_j", REAL, "The energy without idle power."),
    column("projected", TRUTH, "Whether the times and energies are the full run's, from probes."),
    column("full_steps", WHOLE, "The program's `steps`."),
    column("probed_steps", REAL, "The steps that its longest probe took."),
    column("probe_error", REAL, "The probes' relative standard error, for ratios between cases."),
    *_PER_WORK,
]

LAUNCHES = pa.schema(
    [
        _LAUNCH_ID,
        _PROGRAM,
        _CASE_ID,
        _FINGERPRINT,
        column("current", TRUTH, "Whether it belongs to the present study and fingerprint."),
        column("session_id", TEXT, "The measuring job; see `provenance`."),
        column(
            "phase",
            TEXT,
            "`measure` or `probe`; or `build`, `warmup`, `profile`, `confirm`, `trial`.",
        ),
        column("round", WHOLE, "The shuffled round within the job."),
        column("started", TIME, "When it started."),
        column(
            "status",
            TEXT,
            "`ok`, `failed`, `timeout`, `invalid` for a failed check, or `stopped` on purpose.",
        ),
        column("reason", TEXT, "Why it is not `ok`."),
        column("nodes", WHOLE, "The distinct hosts that its ranks reported from."),
        column("ranks", WHOLE, "The ranks that reported; a killed one cannot."),
        _THREADS,
        _GPUS,
        _FACTORS,
        column("hosts", TEXT, "The hosts' names, separated by commas."),
        column("binding", TEXT, "The CPUs that each rank was allowed, as `host:cpus`."),
        column("knobs", TEXT, "Clocks and caps as read back, as a JSON object."),
        column("time_s", REAL, "The wall time of the whole launch."),
        column("cpu_s", REAL, "The CPU time of all its processes."),
        column("max_rss_bytes", WHOLE, "The peak resident memory of its largest process."),
        column(
            "energy_j",
            REAL,
            "The whole launch's energy, at the widest boundary known, with no rest.",
        ),
        *_ENERGY_KIND,
        _WARNINGS,
    ]
)

ENERGY = pa.schema(
    [
        _LAUNCH_ID,
        column("host", TEXT, "The node; for `sacct`, all the launch's, separated by commas."),
        column("source", TEXT, "The kind of sensor, or `model`."),
        column("channel", TEXT, "The sensor, such as `package-0`. Rows overlap: do not add them."),
        column("boundary", TEXT, "What it covers."),
        column("method", TEXT, "`counter`, `integrated` or `modelled`."),
        _REGION,
        column("time_s", REAL, "The region's time on that node."),
        column("energy_j", REAL, "Its energy; null where unknown."),
        column("flags", TEXT, "Its flags, separated by commas."),
        column("reason", TEXT, "Why it is flagged or null."),
    ]
)

METRICS = pa.schema(
    [
        _LAUNCH_ID,
        column("name", TEXT, "The metric."),
        column("value", REAL, "Its value."),
        column("unit", TEXT, "Its unit; empty for a metric that a pattern found."),
    ]
)

_RANK = column("rank", WHOLE, "The rank, in a launch that is profiled or has a `wait` policy.")

RANKS = pa.schema(
    [
        _LAUNCH_ID,
        _RANK,
        column("host", TEXT, "Its node."),
        column("wall_s", REAL, "Its time from MPI_Init to MPI_Finalize."),
        column("cpu_s", REAL, "Its CPU time in that span."),
        column("mpi_s", REAL, "Its time in MPI calls, summed over its threads."),
        column("waiting_s", REAL, "The part of that in blocking calls, transfers included."),
        column("asleep_s", REAL, "The part of that in which it slept."),
        column("slowed_s", REAL, "The part in which its core had the lowest clock."),
    ]
)

MPI_CALLS = pa.schema(
    [
        _LAUNCH_ID,
        _RANK,
        column("name", TEXT, "The call, such as `Allreduce`."),
        column("blocking", TRUTH, "Whether it waits for other ranks."),
        column("count", WHOLE, "How often the rank made it."),
        column("time_s", REAL, "The time in it; null for polls, which are only counted."),
        column("bytes", WHOLE, "What the rank sent by it."),
    ]
)

CASES = pa.schema(
    [
        _CASE_ID,
        _PROGRAM,
        _FINGERPRINT,
        _GROUP,
        _LABEL,
        column("variant", TEXT, "The label without the layout."),
        column("nodes", WHOLE, "Nodes."),
        column("ranks", WHOLE, "Ranks in all."),
        _THREADS,
        _GPUS,
        _FACTORS,
        column("weak_series", TEXT, "In weak scaling, the group of the smallest work."),
        column("command", TEXT, "The command, or the sbatch script, to paste."),
        column(
            "status",
            TEXT,
            "`ok`, `pending`, `untried`, `failed`, `timeout`, `invalid` or `unverified`.",
        ),
        column("reason", TEXT, "Why it is not `ok`, or else why its last failed launch failed."),
        column("failures", WHOLE, "The launches that failed, ended early or gave another answer."),
        column("dropped", TRUTH, "Stopped early, as clearly slower and hungrier than a rival."),
        column("current", TRUTH, "It is how the program is run today, by the key `current`."),
        *_FIGURES,
        column("expected_time_s", REAL, "Of an untried case, the time that the search expected."),
        column("expected_energy_j", REAL, "The energy that it expected. Both are rough."),
        column("times_s", pa.list_(REAL), "The region's time in each launch."),
        column("cpu_times_s", pa.list_(REAL), "Its CPU time in each; null where that is unknown."),
        column("energies_j", pa.list_(REAL), "Its energy in each; null where that is unknown."),
        column(
            "measured_energies_j", pa.list_(REAL), "Of a `mixed` energy, the measured part in each."
        ),
        column("work_rates", pa.list_(REAL), "With `rate`: the rate in each."),
        column("rounds", pa.list_(TEXT), "The round of each of those; rivals share their rounds."),
        column("energy_mean_j", REAL, "The mean energy, which is what many runs add up to."),
        column("metric_names", pa.list_(TEXT), "Its `metrics`, and a user's program's JSON ones."),
        column("cores_per_node", WHOLE, "The physical cores of the nodes that it ran on."),
        column("on_front", TRUTH, "On its group's Pareto front. Null where it is not ranked."),
        column("ties_with_front", TRUTH, "Off the front, but by less than the noise."),
        column("fastest", TRUTH, "The fastest, or tied with it."),
        column("least_energy", TRUTH, "The least energy, or tied with it."),
        column("least_edp", TRUTH, "The least energy times delay, or tied with it."),
        column("within_limits", TRUTH, "The medians of its whole command meet all the limits."),
        column("recommended", TRUTH, "The choice of its group; see `recommendations`."),
        column("ties_with_recommended", TRUTH, "As safely within the limits, and tied in energy."),
        _WARNINGS,
    ]
)

RECOMMENDATIONS = pa.schema(
    [
        _GROUP,
        _PROGRAM,
        column("limits", TEXT, "The limits, in words; empty if there are none."),
        column("deadline_s", REAL, "The deadline."),
        column("energy_budget_j", REAL, "The energy budget."),
        column("power_limit_w", REAL, "The power limit."),
        column("least_rate", REAL, "The `at_least` of `rate`."),
        column("case_id", TEXT, "The recommended case; null if nothing fits."),
        _LABEL,
        column("command", TEXT, "What to paste."),
        column("remedy", TEXT, "If nothing fits, what would."),
        *_FIGURES,
        column("ties", pa.list_(TEXT), "The labels of the cases that tie with it."),
        column("baseline", TEXT, "The label of the case that it is set against."),
        column(
            "baseline_role",
            TEXT,
            "`current`; without that `fastest`, or `runner-up` if it is itself the fastest.",
        ),
        column("baseline_case_id", TEXT, "That case."),
        column("change", TEXT, "The factors that differ from the `current` case's, in words."),
        *_ONE_RUN,
        column("baseline_within_limits", TRUTH, "Whether the baseline's medians meet the limits."),
        column("current", TRUTH, "It is how the program is run today. Null without `current`."),
        *interval_columns(
            "saving", "", "The share of the baseline's energy saved, for equal work."
        ),
        *interval_columns(
            "measured_saving", "", "The same by the measured part of a `mixed` energy."
        ),
        column(
            "rest_doubts",
            pa.list_(TEXT),
            "The ends of the rest's range at which the choice changes.",
        ),
        *interval_columns("slowdown", "", "The share by which it takes longer, for equal work."),
        column("paired", TRUTH, "Whether the two shared their rounds, which cancels drift."),
        column("risk", REAL, "The chance that one more launch breaks a limit."),
        column("risk_high", REAL, "A 95% upper bound on that chance."),
        column("safer", TEXT, "Null, since a case with at most 5% risk is itself recommended."),
        column(
            "too_risky", TEXT, "A case that needs less energy, but is more likely to miss a limit."
        ),
        column("failures", WHOLE, "Its failed launches; above 0 only if no rival is without."),
        column("confirmation", TEXT, "`unconfirmed`, `confirmed`, `inconclusive`, `contradicted`."),
        *interval_columns("confirmed_saving", "", "The saving in the confirming launches alone."),
        column("cases_tried", WHOLE, "The cases that a search launched; null without a search."),
        column("cases_untried", WHOLE, "Those that it ruled out untried."),
        column("tuning_node_hours", REAL, "What the search held, with its jobs' own start."),
        column("tuning_energy_j", REAL, "The energy of that time, at its launches' mean power."),
        column("payback_runs", REAL, "The runs whose saving repays it; null without a clear one."),
        column("energy_kwh", REAL, "The energy in kWh."),
        column("cost", REAL, "Its cost at the config's `price_per_kwh`."),
        column("currency", TEXT, "The currency of that cost."),
        column("price_per_kwh", REAL, "The config's price of a kWh."),
        column("price_per_node_hour", REAL, "The config's price of a node-hour."),
        column("co2_g", REAL, "Its CO2 at the config's `co2_g_per_kwh`."),
        _WARNINGS,
    ]
)

SCHEDULES = pa.schema(
    [
        _BAG,
        _GROUP,
        column("case_id", TEXT, "The configuration of each task; null for runtimes as recorded."),
        column("label", TEXT, "The schedule in words."),
        column("tasks", WHOLE, "The number of tasks."),
        column("nodes", WHOLE, "The nodes that the bag runs on."),
        column("tasks_at_once", WHOLE, "Tasks that share a node, or a task's set of nodes."),
        column("contention_measured", TRUTH, "False where tasks are assumed not to slow others."),
        *interval_columns(
            "makespan", "_s", "The simulated time until the last task ends.", _CARRIED
        ),
        *interval_columns(
            "energy", "_j", "The simulated energy of all nodes, until then.", _CARRIED
        ),
        *_ENERGY_KIND[:2],
        column("idle_energy_j", REAL, "The part of it that nodes with no task draw."),
        column("tail_energy_j", REAL, "The part drawn after the first slot ran out of tasks."),
        column("utilisation", REAL, "The share of the slots' time that went to tasks."),
        column("deadline_s", REAL, "The bag's deadline."),
        column("on_front", TRUTH, "On the Pareto front. Null where it is not ranked."),
        column("recommended", TRUTH, "The least-energy schedule within the bag's limits."),
        column("remedy", TEXT, "If no schedule fits, what would."),
        _WARNINGS,
    ]
)

_FORECAST = [
    column("label", TEXT, "The schedule in words."),
    column("makespan_s", REAL, "The predicted time until the last task ends."),
    column("makespan_upper_s", REAL, "Its one-sided 95% upper bound."),
    column("energy_j", REAL, "The predicted energy of all nodes, until then."),
    column("energy_upper_j", REAL, "Its one-sided 95% upper bound, without systematic error."),
    *_ENERGY_KIND[:2],
]

BAG_PLANS = pa.schema(
    [
        _BAG,
        column("tasks", WHOLE, "The tasks that were left after the sample."),
        column("nodes", WHOLE, "The nodes that they would run on."),
        *_FORECAST,
        column("on_front", TRUTH, "On the Pareto front of the estimates."),
        column("recommended", TRUTH, "The choice within the bag's limits."),
    ]
)

BAGS = pa.schema(
    [
        _BAG,
        column("tasks", WHOLE, "The number of tasks."),
        column("done", WHOLE, "Those that have finished."),
        column("failed", WHOLE, "Those whose last attempt failed or timed out."),
        column("failures", pa.list_(TEXT), "The first of them, each with its cause and its log."),
        column("changed", WHOLE, "Finished tasks whose inputs have changed since they ran."),
        column("changes", pa.list_(TEXT), "What changed for which, and the command to redo them."),
        column("sampled", WHOLE, "The tasks that the estimate rests on."),
        column("censored", WHOLE, "Those of them that failed or timed out."),
        column("more_needed", WHOLE, "Further tasks that would bound the work within 5%."),
        column("probes", WHOLE, "The search's trials of a configuration."),
        column("survey_time_s", REAL, "The time of search and sample."),
        column("survey_energy_j", REAL, "Their energy."),
        column("wasted_j", REAL, "The search's energy beyond the worth of the tasks it finished."),
        column("run_tasks", WHOLE, "The tasks of the last run that ended; null if none has."),
        *_FORECAST,
        column("actual_makespan_s", REAL, "The time that this run took."),
        column("actual_energy_j", REAL, "The energy that it took."),
        column("deadline_s", REAL, "The bag's deadline."),
        column("limits", TEXT, "The bag's limits in words."),
        column("remedy", TEXT, "If no schedule fits, what would; or why the choice is in doubt."),
        _WARNINGS,
    ]
)

POWER = pa.schema(
    [
        _LAUNCH_ID,
        _CASE_ID,
        column("host", TEXT, "The node."),
        column("kind", TEXT, "`sensor` for a point of a power curve, `region` for a marked phase."),
        column("name", TEXT, "The sensor or the region."),
        column("time_s", REAL, "The point, or the region's start, from the launch's start."),
        column("end_s", REAL, "The region's end."),
        column("power_w", REAL, "The power; null for a region or a gap."),
    ]
)

PROBES = pa.schema(
    [
        _LAUNCH_ID,
        _CASE_ID,
        _GROUP,
        _LABEL,
        column("position", WHOLE, "Its place among the group's probes, in time."),
        column(
            "kind", TEXT, "`short`, `cut short`, the winner's `longer` one, or the `whole` run."
        ),
        column("launch_time_s", REAL, "How long the probe took."),
        column("steps", REAL, "The steps that it took."),
        column("warm_up_steps", REAL, "Those of them that count as warm-up."),
        column("warm_up_s", REAL, "The time of start-up and warm-up."),
        column("step_s", REAL, "The mean time of a step after that."),
        column("power_w", REAL, "The mean power of those steps, over all nodes."),
        column("time_s", REAL, "The full run's time by this probe, set against the longest."),
        column("energy_j", REAL, "The same for its energy."),
        column("error", REAL, "The relative standard error of those, for ratios between cases."),
    ]
)

PROVENANCE = pa.schema(
    [
        column("session_id", TEXT, "The measuring job."),
        column("current", TRUTH, "Whether the present study uses launches of it."),
        column("name", TEXT, "The fact, such as `cpu_model`, `mpi.default` or `sensor.powercap`."),
        column("value", TEXT, "Its value."),
    ]
)

NOTES = pa.schema(
    [
        column("kind", TEXT, "`skipped` for a part that was left out, `journal` for damage."),
        column("text", TEXT, "What happened, and why."),
    ]
)

SCOPE = pa.schema(
    [
        column("benchmarks", TRUTH, "Whether the study has built-in benchmarks. It has one row."),
        column("literature", TRUTH, "Whether its config names `literature`."),
        column("claims", TRUTH, "Whether its config names `claims`."),
    ]
)

TABLES = {
    "launches": LAUNCHES,
    "energy": ENERGY,
    "metrics": METRICS,
    "ranks": RANKS,
    "mpi_calls": MPI_CALLS,
    "cases": CASES,
    "recommendations": RECOMMENDATIONS,
    "schedules": SCHEDULES,
    "bag_plans": BAG_PLANS,
    "bags": BAGS,
    "power": POWER,
    "probes": PROBES,
    "provenance": PROVENANCE,
    "notes": NOTES,
    "scope": SCOPE,
}
