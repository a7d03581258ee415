"""`joulefront lowpower`, without the time that the rest of the command line takes to load."""

import argparse
import sys
from pathlib import Path

from joulefront.errors import JoulefrontError
from joulefront.lowpower.loader import POLICIES, REAL_SYSFS, become

parser = argparse.ArgumentParser(
    prog="python -m joulefront.lowpower", description="Run one MPI rank with low-power waiting."
)
parser.add_argument("--policy", default="lowpower", help=", ".join(POLICIES))
parser.add_argument("--profile", type=Path, metavar="FOLDER")
parser.add_argument("--sysfs", type=Path, default=REAL_SYSFS, metavar="ROOT")
parser.add_argument("command", nargs=argparse.REMAINDER, metavar="CMD...")
options = parser.parse_args()
command = options.command[options.command[:1] == ["--"] :]
if not command:
    parser.error("no command was given")
try:
    become(command, options.policy, options.profile, options.sysfs)
except JoulefrontError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(error.exit_status)
