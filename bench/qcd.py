"""The QCD kernels on all cores, against Grid, the streaming read bandwidth and each other.

Every rate is that of the mean iteration. The launches of a ratio take turns, and each side is its
median launch. $JOULEFRONT_GRID is a command that times Grid's Dslash.

That command is given `--grid 8.8.8.8 --threads 2 --iterations 4000`, or the like. After a warm-up
it must apply DhopEO and DhopOE of NaiveStaggeredFermion so many times, in double and then in
single. It prints the mean rates, at 570 flop a site, as a line such as `GFLOPS 34.8 65.1`.

That command is given `--grid 8.8.8.8 --threads 2 --iterations 4000`, or the like. After a warm-up
it must apply `DhopEO` and `DhopOE` of `NaiveStaggeredFermion` that many times, in double and then
in single precision. It prints the mean rates, at 570 flop a site, in a line such as
`GFLOPS 34.8 65.1`.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median

from bench import Figure
from joulefront.machine.mpi import own_tool
from joulefront.machine.topology import usable_cores

GRID = "JOULEFRONT_GRID"
PRECISIONS = ("double", "single")
LARGE, SMALL = "--lattice 32x32x32x32", "--lattice 8x8x8x8"

Launch = dict[str, float]
Launches = list[Launch]


def _launch(words: str, ranks: int = 1) -> Launch:
    workload, *arguments = words.split()
    command = [sys.executable, "-m", f"joulefront.workloads.{workload}", *arguments, "--json"]
    if "--threads" not in arguments:
        command += ["--threads", str(usable_cores())]
    if ranks > 1 and (launcher := own_tool("mpiexec")):
        command = [launcher, "-n", str(ranks), *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:  # a workload whose answer is wrong exits with 1
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return dict(json.loads(output)) | {"peak_bytes": 1024 * usage.ru_maxrss}


def _qcd(words: str, ranks: int = 1) -> Callable[[], Launch]:
    return partial(_launch, f"qcd {words}", ranks)


def grid_gflops(extent: int, iterations: int) -> Launch:
    """In each precision."""
    options = f"--grid {'.'.join(4 * [str(extent)])} --threads {usable_cores()}"
    command = shlex.split(f"{os.environ[GRID]} {options} --iterations {iterations}")
    try:
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{GRID}: {error}") from error
    if not (found := re.search(r"^GFLOPS +([\d.]+) +([\d.]+) *$", output, re.MULTILINE)):
        raise SystemExit(f"{GRID}: {shlex.join(command)} printed no line 'GFLOPS DOUBLE SINGLE'")
    return dict(zip(PRECISIONS, map(float, found.groups()), strict=True))


def _dslash_commands(extent: int, iterations: int) -> dict[str, Callable[[], Launch]]:
    """Ours by precision, with Grid's between them if there is one."""
    words = f"dslash --lattice {'x'.join(4 * [str(extent)])} --iterations {iterations}"
    grid = {"grid": partial(grid_gflops, extent, iterations)} if os.environ.get(GRID) else {}
    return {"double": _qcd(words), **grid, "single": _qcd(f"{words} --precision single")}


def _in_turns(commands: Mapping[str, Callable[[], Launch]], rounds: int) -> dict[str, Launches]:
    turns = [{name: launch() for name, launch in commands.items()} for _ in range(rounds)]
    return {name: [turn[name] for turn in turns] for name in commands}


def _median(launches: Launches, name: str) -> float:
    return median(launch[name] for launch in launches)


def _against_grid(launches: Mapping[str, Launches], extent: int, target: float) -> Iterator[Figure]:
    for precision in PRECISIONS:
        name, ours = f"Dslash on {extent}^4, {precision}", _median(launches[precision], "gflops")
        if "grid" in launches:
            theirs = _median(launches["grid"], precision)
            note = f"{ours:.1f} against {theirs:.1f} Gflop/s"
            yield Figure(f"{name}: over Grid's", ours / theirs, at_least=target, note=note)
        else:
            yield Figure(f"{name}: Gflop/s", ours, note=f"set {GRID} to compare it with Grid's")


def in_cache() -> Iterator[Figure]:
    cg = _qcd(f"cg {SMALL} --precision single --iterations 5000")
    launches = _in_turns(_dslash_commands(8, 4000) | {"cg": cg}, rounds=5)
    yield from _against_grid(launches, 8, target=1)
    share, gflops = (_median(launches["cg"], name) for name in ("compiled_share", "gflops"))
    name = "CG on 8^4, single: share of time in kernels"
    yield Figure(name, share, at_least=0.9, note=f"{gflops:.1f} Gflop/s")


def in_memory() -> Iterator[Figure]:
    cg, cores = f"cg {LARGE} --iterations 20", usable_cores()
    commands = _dslash_commands(32, 30)
    commands |= {
        "read": partial(_launch, "ceilings bandwidth"),
        "eight": _qcd(f"dslash {LARGE} --iterations 4 --rhs 8"),
        "cg": _qcd(cg),
    }
    if own_tool("mpiexec") and cores > 1:
        commands["ranks"] = _qcd(f"{cg} --threads {cores // 2}", ranks=2)
    launches = _in_turns(commands, rounds=3)
    yield from _against_grid(launches, 32, target=2)
    read = _median(launches["read"], "read_gbs")
    for name, side, target in (
        ("Dslash on 32^4, double", "double", 0.55),
        ("Dslash on 32^4, single", "single", 1.15),
        ("CG on 32^4, double", "cg", 0.47),
    ):
        gflops = _median(launches[side], "gflops")
        note = f"{gflops:.1f} Gflop/s, {read:.1f} GB/s"
        yield Figure(f"{name}: Gflop/s over read GB/s", gflops / read, at_least=target, note=note)
    for name, slow, fast, target in (
        ("Dslash on 32^4: 8 right-hand sides over 1, per vector", "double", "eight", 2.2),
        ("CG on 32^4: 2 ranks over 1, on the same cores", "cg", "ranks", 0.9),
    ):
        if fast in launches:
            below, above = (_median(launches[side], "gflops") for side in (slow, fast))
            note = f"{above:.1f} against {below:.1f} Gflop/s"
            yield Figure(name, above / below, at_least=target, note=note)


def solves() -> Iterator[Figure]:
    commands = {name: _qcd(f"solve {LARGE} --precision {name}") for name in ("double", "mixed")}
    launches = _in_turns(commands, rounds=3)
    double, mixed = (_median(launches[name], "kernel_s") for name in commands)
    note = f"{mixed:.2f} against {double:.2f} s"
    yield Figure("Solve on 32^4 to 1e-10: mixed over double", double / mixed, 2.5, note=note)
    peak = max(launch["peak_bytes"] for each in launches.values() for launch in each)
    yield Figure("Solve on 32^4: peak memory, GB", peak / 1e9, at_most=3)


def trajectory() -> Iterator[Figure]:
    found = _launch("qcd trajectory --lattice 16x16x16x16")
    note = f"{found['kernel_s']:.1f} s, {found['gflops']:.1f} Gflop/s"
    name = "Trajectory on 16^4: share of time in compiled kernels"
    yield Figure(name, found["compiled_share"], at_least=0.9, note=note)


def figures() -> Iterator[Figure]:
    for group in (in_cache, in_memory, solves, trajectory):
        yield from group()
