"""Whether a loop that streams through memory is told that bandwidth is its limit.

That depends on the machine: on its cache, and on how near two threads come to its ceiling.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import Figure
from joulefront.machine.topology import this_node
from joulefront.native.build import build
from joulefront.store.parquet import read_table

CACHES = 6
LEAST_BYTES = 192 * 2**20
SECONDS = 2


def figures() -> Iterator[Figure]:
    stream = build(Path(__file__).with_name("roofline_stream.c"), ["-O2", "-fopenmp"])
    size = max(CACHES * (this_node().last_level_cache_bytes or 0), LEAST_BYTES)
    config = {
        "programs": {"stream": {"run": [str(stream), str(size), str(SECONDS)], "threads": 2}},
        "repeats": {"warmup": 0, "min": 1, "max": 1, "profile": 3},
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config").mkdir()
        (folder / "config/config.yaml").write_text(json.dumps(config))
        command = [sys.executable, "-m", "joulefront", "run"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        advice, checks = (
            read_table(folder / f"results/tables/{table}.parquet").to_pylist()
            for table in ("advice", "checks")
        )
    is_first = [row["finding"] for row in advice[:1]] == ["memory_bandwidth"]
    note = next(row["text"] for row in checks if row["name"] == "roofline")
    title = f"a stream of {size >> 20} MiB: bandwidth is the first advice"
    yield Figure(title, float(is_first), at_least=1, note=note)
