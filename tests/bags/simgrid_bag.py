"""Runs a bag on SimGrid: tasks and nodes as JSON on standard input, the outcome on standard output.

Needs the system's Python, which has the bindings. They have no energy calls, hence ctypes.
"""

import ctypes
import ctypes.util
import json
import sys
import tempfile

import simgrid

bag = json.load(sys.stdin)
library = ctypes.CDLL(ctypes.util.find_library("simgrid"))
library.sg_host_by_name.restype = ctypes.c_void_p
library.sg_host_get_consumed_energy.restype = ctypes.c_double
engine = simgrid.Engine(["bag", "--log=root.thres:error"])
library.sg_host_energy_plugin_init()

hosts = "".join(
    f'<host id="{name}" core="{node["slots"]}" speed="{node["speed"]!r}Gf">'
    f'<prop id="wattage_per_state" value="{node["idle"]}:{node["awake"]}:{node["full"]}"/>'
    f'<prop id="wattage_off" value="{node["off_w"] or 0}"/></host>'
    for name, node in enumerate(bag["nodes"])
)
with tempfile.NamedTemporaryFile("w", suffix=".xml") as platform:
    # SimGrid matches the DOCTYPE as text, and downloads nothing.
    platform.write(
        '<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
        f'<platform version="4.1"><zone id="all" routing="None">{hosts}'
        '<host id="control" speed="1Gf"><prop id="wattage_per_state" value="0:0:0"/></host>'
        "</zone></platform>"
    )
    platform.flush()
    engine.load_platform(platform.name)
tasks = iter(bag["runtimes"])


def work(finished):
    for runtime in tasks:
        simgrid.this_actor.execute(runtime * 1e9)
    finished.release()


def switch_off(handle, slots, finished):
    """Runs on the control host, because turning a host off kills its actors."""
    for _ in range(slots):
        finished.acquire()
    simgrid.this_actor.yield_()
    library.sg_host_turn_off(handle)


handles, semaphores = [], []
for name, node in enumerate(bag["nodes"]):
    handles.append(ctypes.c_void_p(library.sg_host_by_name(str(name).encode())))
    semaphores.append(simgrid.Semaphore(0))
    for _ in range(node["slots"]):
        simgrid.Actor.create("slot", simgrid.Host.by_name(str(name)), work, semaphores[-1])
    if node["off_w"] is not None:
        control = simgrid.Host.by_name("control")
        simgrid.Actor.create("off", control, switch_off, handles[-1], node["slots"], semaphores[-1])
engine.run()
energy = sum(map(library.sg_host_get_consumed_energy, handles))
print(json.dumps({"makespan_s": engine.clock, "energy_j": energy}), flush=True)
