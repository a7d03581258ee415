"""The tables that only some studies have: those with `tune`, and those with `baseline`."""

import pyarrow as pa

from joulefront.store.parquet import column
from joulefront.store.schemas import REAL, TEXT, TRUTH, WHOLE, interval_columns

_JOINT = "The lower end. All the table's intervals hold together with 95%."


TUNING = pa.schema(
    [
        column("case_id", TEXT, "The case that tries the setting."),
        column("default_id", TEXT, "The same case with the library's defaults."),
        column("group", TEXT, "Program and work."),
        column("label", TEXT, "The layout and variant on which it was tried."),
        column("setting", TEXT, "Such as `allreduce:ring` or `eager:32KiB`."),
        column("variables", pa.list_(TEXT), "What it sets, each as `NAME=VALUE`."),
        column("figure", TEXT, "`time`, or `latency` for the geometric mean over message sizes."),
        column("n", WHOLE, "Its launches that were compared."),
        *interval_columns("ratio", "", "Its figure over the default's.", _JOINT),
        column(
            "worst_ratio", REAL, "For latencies, the median ratio at the size where it is worst."
        ),
        column(
            "verdict",
            TEXT,
            "`faster`, `slower`, `same` within the noise, `dropped`, `failed` or `unknown`.",
        ),
        column("reason", TEXT, "Why it failed, or why it was passed over."),
        column("chosen", TRUTH, "The best of its topic among the faster, and so in the file."),
        column("file", TEXT, "The environment file, within the results folder."),
    ]
)

CHANGES = pa.schema(
    [
        column("baseline", TEXT, "The earlier results folder."),
        column("case_id", TEXT, "The case."),
        column("group", TEXT, "Program and work."),
        column("label", TEXT, "What sets the case apart from its rivals."),
        column(
            "figure", TEXT, "`time`, `energy`, `metric`; with `rate`, `rate`, `energy_per_work`."
        ),
        column("metric", TEXT, "The name of the metric, or of the rate."),
        column(
            "verdict",
            TEXT,
            "`slower`, `faster`, `hungrier`, `thriftier`, `fails`, `fixed`, `same` or `unknown`; "
            "for a metric, `higher` or `lower`.",
        ),
        *interval_columns("ratio", "", "Now over then.", _JOINT),
        column("old", REAL, "The median of the metric or the rate in the baseline."),
        column("new", REAL, "Its median now."),
        column("energy_method", TEXT, "For an energy: `counter`, `integrated` or `modelled`."),
        column("reason", TEXT, "Why it fails, or cannot be compared."),
        column("drift", REAL, "The standard deviation that each study's level was allowed."),
    ]
)

DIFFERENCES = pa.schema(
    [
        column("name", TEXT, "A fact of `provenance`, or a program's command."),
        column("old", TEXT, "Its value in the baseline; null if it had none."),
        column("new", TEXT, "Its value now."),
    ]
)

TABLES = {"tuning": TUNING, "changes": CHANGES, "differences": DIFFERENCES}
