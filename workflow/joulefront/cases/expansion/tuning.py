"""The settings of each MPI library that are tried, one at a time, against its defaults.

Reference: rules, MPI settings

The key `tune` tries each algorithm of the calls that you name, and eager limits of 2, 32 and
128 KiB. The table `tuning` lists the variables of every setting. Intel MPI has no eager limit
within a node. For Open MPI, choosing an algorithm also turns off components such as HCOLL and UCC,
and overrides the site's file of rules, for all calls.

A program is judged on its time. The `collectives` benchmark is judged on the geometric mean of the
call's latencies, so give it the `sizes` that you use. Its launches stop at `repeats.min`, so raise
that on a noisy machine.

A program with several workloads or MPIs gets a file in `results/tuning/` for each, with a case id
in its name.
"""

from collections.abc import Iterator
from dataclasses import replace

from joulefront.cases.case import Case
from joulefront.cases.target import Target
from joulefront.config.programs import Program
from joulefront.config.site import DEFAULT_MPI
from joulefront.errors import BadInput
from joulefront.machine.launchers import FAMILIES, Mpi
from joulefront.machine.mpi import identify, own_tool
from joulefront.workloads.collectives.cases import parse_cases
from joulefront.workloads.collectives.imbalance import DEFAULT_OPERATION

EAGER = "eager"
_EAGER_KIB = (2, 32, 128)


def settings_of(mpi: Mpi, topic: str, nodes: int) -> dict[str, dict[str, str]]:
    """The variables of each setting, by its name."""
    if topic == EAGER:
        limits = {f"{EAGER}:{kib}KiB": mpi.eager_limits(kib * 2**10, nodes) for kib in _EAGER_KIB}
        return {name: variables for name, variables in limits.items() if variables}
    tables = [mpi.algorithms, *[mpi.algorithms_between_nodes] * (nodes > 1)]
    names = (name for table in tables for name in table.get(topic, "").split())
    return {f"{topic}:{name}": mpi.algorithm(topic, name) for name in names}


def _library(name: str, target: Target) -> Mpi:
    mpi = identify(target.launcher_of(name)[0])
    if mpi.is_step and name == DEFAULT_MPI and (own := own_tool("mpiexec")):
        mpi = identify(own)
    if not mpi.algorithms:
        known = ", ".join(each.family for each in FAMILIES if each.algorithms)
        raise BadInput(
            f"MPI '{name}' is none of those that can be tuned ({known}). Name it by its own "
            "mpiexec in the profile's site.yaml"
        )
    return mpi


def _topics(case: Case) -> list[str]:
    """What to tune. For the collectives benchmark, that is only the collectives it times."""
    topics: list[str] = [*(case.settings.tune or [])]
    if isinstance(case.settings, Program) or case.program != "collectives":
        return topics
    operations = case.work.get("operations", DEFAULT_OPERATION if case.ranked else None)
    timed = {each.operation for each in parse_cases(operations, None, 1)}
    return [topic for topic in topics if topic in (*timed, EAGER)]


def tuned_cases(cases: list[Case], target: Target, notes: list[str]) -> Iterator[Case]:
    """For each work and MPI, every setting on the first of the cases with the most ranks."""
    if not (cases and cases[0].settings.tune):
        return
    widest: dict[tuple[str, str], Case] = {}
    for case in sorted(cases, key=lambda each: (-each.layout.nodes, -each.layout.ranks)):
        if case.mpi and case.layout.ranks > 1:
            widest.setdefault((case.weak_series or case.group, case.mpi), case)
    if not widest:
        raise BadInput("there is nothing to tune without MPI and two ranks or more")
    for (_, mpi), case in widest.items():
        library = _library(mpi, target)
        for topic in _topics(case):
            found = settings_of(library, topic, case.layout.nodes)
            if not found:
                notes.append(f"{case.program}: {library} has nothing to tune for `{topic}` here")
            for name, variables in found.items():
                yield replace(case, tuning=name, env={**case.env, **variables})
