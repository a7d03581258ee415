"""Run every check and benchmark that needs a GPU, in under 8 minutes, and write one JSON file."""

import argparse
import platform
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import joulefront
from gpu_checks.session import check, chosen_parts, judge_targets, print_targets
from joulefront.errors import JoulefrontError
from joulefront.native.gpu import discovery


def _machine() -> dict[str, Any]:
    """No context is made: a GPU in exclusive mode must stay free for the steps."""
    uuids, cupy = discovery.visible_uuids(), discovery.cupy_module()
    runtime = cupy.cuda.runtime
    return {
        "gpu_name": runtime.getDeviceProperties(0)["name"].decode(),
        "gpu_uuids": uuids,
        "driver_cuda": discovery.cuda_version(runtime.driverGetVersion()),
        "cupy": cupy.__version__,
        "python": platform.python_version(),
        "joulefront": joulefront.__version__,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpu_checks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--output", type=Path, default=Path("gpu-checks.json"))
    options = parser.parse_args()
    try:
        return 0 if check(chosen_parts(options.parts), _machine(), options.output) else 1
    except JoulefrontError as error:
        print(f"error: {error}", file=sys.stderr)
        if isinstance(error, discovery.NoGpu):  # no file is written: it could replace a real one
            print_targets(judge_targets(chosen_parts(options.parts), {}))
        return error.exit_status


sys.exit(main())
