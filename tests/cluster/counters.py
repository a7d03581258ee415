"""A stand-in for a Cray node's counters, at a steady 100 W."""

import itertools
import sys
import time
from pathlib import Path

WATTS, HERTZ = 100, 20

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
started = time.monotonic()
for scan in itertools.count(1):
    joules = round(1000 + WATTS * (time.monotonic() - started))
    fixed = {"power": f"{WATTS} W", "raw_scan_hz": HERTZ, "generation": 1, "startup": 1}
    for name, text in {
        **(fixed if scan == 1 else {}),
        "energy": f"{joules} J",
        "freshness": scan,
    }.items():
        (folder / ".new").write_text(f"{text}\n")
        (folder / ".new").replace(folder / name)
    time.sleep(1 / HERTZ)
