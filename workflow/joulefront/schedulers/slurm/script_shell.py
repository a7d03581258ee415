"""The shell in which a user's `before` and `after` run. They may come from a batch script."""

import shlex
from functools import cache

from joulefront.files import cache_folder, write_text
from joulefront.machine.layout import Layout

# They succeed, so that a script which queues its own continuation goes on to its launch.
_NOTHING = '#!/bin/sh\necho "joulefront: ${0##*/} does nothing during a measurement" >&2\necho 0\n'
_ONLY_SHOW = """#!/bin/sh
case " $* " in
  *" show "*) PATH=$(printf %s "$PATH" | tr : '\\n' | grep -vxF "${0%/*}" | paste -sd:)
              exec scontrol "$@";;
esac
echo "joulefront: scontrol changes nothing during a measurement" >&2
"""
_COMMANDS = dict.fromkeys(["sbatch", "salloc", "scancel", "scrontab", "qsub"], _NOTHING)
_COMMANDS["scontrol"] = _ONLY_SHOW


def layout_variables(layout: Layout) -> dict[str, str]:
    """What sbatch would tell a script that asked for the layout."""
    counts = {
        ("NTASKS", "NPROCS"): layout.ranks,
        ("NNODES", "JOB_NUM_NODES"): layout.nodes,
        ("NTASKS_PER_NODE",): layout.ranks_per_node,
        ("CPUS_PER_TASK",): layout.threads,
        ("GPUS_PER_TASK",): layout.gpus,
        ("GPUS_ON_NODE",): layout.gpus * layout.ranks_per_node,
    }
    return {f"SLURM_{name}": str(n) for names, n in counts.items() for name in names if n}


@cache
def guard() -> str:
    """Bash that keeps a script, and all that it starts, from submitting or cancelling jobs.

    Functions outlast a change of PATH. Called by its whole path, sbatch finds no such reservation.
    """
    folder = cache_folder("no-jobs")
    for name, text in _COMMANDS.items():
        if not (path := folder / name).exists() or path.read_text() != text:
            write_text(path, text)
        path.chmod(0o755)
    where = shlex.quote(str(folder))
    functions = "".join(f'{name}() {{ {where}/{name} "$@"; }}\n' for name in _COMMANDS)
    return (
        f"{functions}export -f {' '.join(_COMMANDS)}\n"
        f'export PATH={where}:"$PATH" SBATCH_RESERVATION=no-jobs-during-a-measurement\n'
        # Outside a job, srun would start one too.
        'export SALLOC_RESERVATION=$SBATCH_RESERVATION SLURM_SUBMIT_DIR="$PWD"\n'
        "[[ $SLURM_JOB_NODELIST ]] || export SLURM_RESERVATION=$SBATCH_RESERVATION"
    )
