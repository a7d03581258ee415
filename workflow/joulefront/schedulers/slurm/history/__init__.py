"""Past jobs, from sacct or from its saved output.

Reference: formats, Saved sacct output

`joulefront jobs` reads sacct's default form, its output with `-P`, `-p`, `--delimiter` or `--json`,
and CSV, also compressed with gzip. JSON must fit in memory. Dumps with the same columns may be
joined, even if they overlap. Common names from other exports, such as `status`, `run_time` and
`energy_kWh`, are understood too.

A plain number is in minutes under Timelimit, and otherwise in seconds or joules, unless the heading
has a unit. Dates must start with the year, or be Unix times.
"""
