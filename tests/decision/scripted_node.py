"""A server with scripted sensors, as this machine has none, and studies that are ranked on it."""

from joulefront.machine.topology import Node
from scripted import SIX, Outcome, Sensor, play

SERVER = Node("AMD EPYC 7763 64-Core Processor", "x86_64", 1, 64, 128, 256 * 2**30, None)
HOST_W = 0.106 * 280 + 0.169 * 256  # at idle, by the model
BOARD_W = 0.106 * 280
TWO_WAYS = {"run": "true {way}", "alternatives": {"way": ["slow", "fast"]}}


def card(watts, name="GPU-a", **more):
    return Sensor("gpu", watts, "nvml", name, **more)


def ranked(study, outcome_of, program=TWO_WAYS, idle=(), repeats=SIX, **energy):
    study.configure(programs={"p": program}, repeats=repeats, energy={"tdp_w": 280} | energy)
    play(study, outcome_of, idle=idle, noise=0.0005)
    row = study.rows("recommendations")[0]
    return row | {"label": row["label"].rpartition(", ")[2]}


def two_ways(case, *beside):
    """The package alone favours the slow way: 3,000 J against 3,600 J."""
    time_s, watts = {"slow": (30, 100), "fast": (12, 300)}[case.factors["way"]]
    sensors = [Sensor("package", watts), *(each(watts) for each in beside)]
    return Outcome(time_s, None, sensors=sensors, busy_cores=0)
