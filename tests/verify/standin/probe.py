"""The real probe, on a machine whose power and speed follow the load and the knobs.

$STANDIN_STATE is a folder. The probe notes its load there, for the test's sensors to follow, and
its speed is the one that the file `speed` gives, which the test's knobs write.
"""

import os
import sys
from pathlib import Path

from joulefront.verify import probe

state, timed = Path(os.environ["STANDIN_STATE"]), probe._timed


def timed_on_the_stand_in(work, options):
    (note := state / f"{options.part}-{os.getpid()}").touch()
    assert timed(work, options) > 0
    note.unlink()
    return float((state / "speed").read_text())


if "survey" in sys.argv and os.environ.get("STANDIN_GPU_KNOBS"):
    from joulefront.energy.knobs import nvidia
    from knobs.test_gpu_knobs import Card, Driver

    sys.modules["pynvml"], nvidia.is_administrator = Driver(Card("GPU-aa11")), lambda: True
probe._timed = timed_on_the_stand_in
sys.exit(probe.main())
