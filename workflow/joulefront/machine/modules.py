"""Load environment modules into this process."""

import os
import subprocess
from collections.abc import Sequence

from joulefront.errors import BadInput

# Some versions of `module` exit with 0 after failing, so the load is checked.
_SCRIPT = """
type module >/dev/null 2>&1 || . /etc/profile >&2
type module >/dev/null 2>&1 || { echo "there is no module command here" >&2; exit 1; }
for name; do module load "$name" >&2 && module is-loaded "$name" || exit 1; done
env -0
"""


def load(names: Sequence[str]) -> None:
    """Load the modules. All that this process starts inherits them, submitted jobs too."""
    if not names:
        return
    command = ["bash", "-c", _SCRIPT, "bash", *names]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:300]
        raise BadInput(said or f"could not load all of {', '.join(names)}")
    pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
    loaded = {name: value for name, _, value in pairs}
    for name in os.environ.keys() - loaded.keys():
        del os.environ[name]
    os.environ.update(loaded)
