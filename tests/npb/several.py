"""Several runs of a workload in one start of MPI, which is most of a small run's time."""

import importlib
import json
import os
import sys


def results(launcher, package, *lines, env=None):
    from support import run

    environment = {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive", **(env or {})}
    done = run(*launcher, sys.executable, __file__, package, *lines, env=environment)
    assert done.returncode == 0, done.stderr
    return dict(zip(lines, map(json.loads, done.stdout.splitlines()), strict=True))


def _spoil_messages():
    """A stand-in for a faulty network: one number of what rank 1 receives is slightly wrong."""
    from joulefront.workloads.npb.halo import Halo
    from joulefront.workloads.npb.team import Team
    from joulefront.workloads.ranks import world

    def spoil(owner, method, pick):
        sound = getattr(owner, method)

        def faulty(self, *arguments):
            returned = sound(self, *arguments)
            if world().rank == 1 and (received := pick(*arguments)) is not None:
                if received.dtype == "int32":
                    received[0] ^= 1
                elif received.dtype == "float64":
                    received[0] += 1e-2
            return returned

        setattr(owner, method, faulty)

    spoil(Team, "sum", lambda values: values if os.environ["SPOIL"] == "sums" else None)
    if os.environ["SPOIL"] == "data":
        spoil(Team, "gather", lambda whole, counts: whole)
        spoil(Team, "all_to_all", lambda sent, sending, room, receiving: room)
        spoil(Halo, "fill", lambda field: field[0, 1])


if __name__ == "__main__":
    if "SPOIL" in os.environ:
        _spoil_messages()
    main = importlib.import_module(f"joulefront.workloads.{sys.argv[1]}.__main__").main
    for line in sys.argv[2:]:
        main([*line.split(), "--json"])
