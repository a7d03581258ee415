"""The case in each group that stands for how the program is run today.

Reference: rules, The current case
The case that `current` names is added if the lists do not hold it, and is never dropped early. Its
factors can stand by their own names, as in `{ranks: 128, port: acc}`, or under `knobs` and
`alternatives`. It cannot name a factor of `sweep` or go with weak scaling.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from joulefront.cases.case import Case
from joulefront.cases.expansion.layouts import obstacle
from joulefront.cases.target import Target
from joulefront.config.programs import Current, Program
from joulefront.config.reading import Keys
from joulefront.config.settling import at
from joulefront.config.site import DEFAULT_MPI
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.store.rows import grouped
from joulefront.units import counted


def with_current(
    listed: list[Case], target: Target, keys: Keys, complete: Callable[[Case], Case]
) -> list[Case]:
    """One program's cases, with one of each group marked as current, and added if need be.

    `complete` gives an added case its command. The listed cases keep their order and their ids.
    """
    program = listed[0].settings if listed else None
    if not (isinstance(program, Program) and program.current):
        return listed
    wanted = _described(listed[0], program, program.current, target, (*keys, "current"))
    cases = {case.case_id: case for case in listed}
    for group in grouped(listed, lambda case: tuple(case.work.values())).values():
        case = _listed_equal(wanted, group, target) or complete(replace(wanted, work=group[0].work))
        # Every saving is set against this case, so racing must not cut its measurement short.
        settings = case.settings.model_copy(update={"drop_losers": False})
        cases[case.case_id] = replace(case, settings=settings, is_current=True)
    return list(cases.values())


def _described(first: Case, program: Program, given: Current, target: Target, keys: Keys) -> Case:
    """The case that `current` describes, without its work and its command."""
    with at(*keys):
        layout = _layout(program, given, target)
    mpi = given.mpi or first.mpi or (DEFAULT_MPI if layout.ranks > 1 else None)
    if mpi:
        with at(*keys, "mpi" if given.mpi else "ranks"):
            target.launcher_of(mpi)
    for name in given.knobs:
        with at(*keys, name):
            target.require(name)
    wait: str | None = None if given.wait == "stock" else given.wait
    with at(*keys, "wait"):
        if wait and not mpi:
            raise BadInput("only MPI ranks wait: it needs an MPI program, and `ranks` or `nodes`")
        if wait == "dvfs":
            target.require("cpu_mhz")
    if not wait and "stock" in (program.knobs.wait or ()):
        wait = "stock"
    ways = {**first.alternatives, **given.alternatives}
    return Case(
        first.program, program, layout, (), {}, ways, given.knobs, mpi, wait, bind=given.bind
    )


def _layout(program: Program, given: Current, target: Target) -> Layout:
    """The first layout that fits, of those that `current` may mean."""
    threads = given.threads or program.threads[0]
    gpus = program.gpus[0] if given.gpus is None else given.gpus
    one_rank, reasons = Layout(1, 1, threads, gpus), []
    for ranks in _rank_counts(program, given, one_rank, target):
        for nodes in _node_counts(program, given, replace(one_rank, ranks=ranks), target):
            layout = Layout(nodes, ranks, threads, gpus)
            if not (reason := obstacle((layout, given.bind), program, target)):
                return layout
            reasons.append(reason)
    raise BadInput(reasons[0])


def _rank_counts(program: Program, given: Current, one_rank: Layout, target: Target) -> list[int]:
    """Where `current` gives no ranks: the listed ones, else full nodes, else one on each node."""
    if given.ranks:
        return [given.ranks]
    if program.ranks:
        return program.ranks
    nodes = given.nodes or (program.nodes or [1])[0]
    if given.nodes and (program.scaling or program.layout in ("hybrid", "ranks")):
        per_node = program.scaling and program.scaling.ranks_per_node
        return [nodes * (per_node or next(_ranks_that_fit(given, one_rank, target)))]
    return [nodes]


def _ranks_that_fit(given: Current, layout: Layout, target: Target) -> Iterator[int]:
    """On one node: with a core for each thread, and then with a hardware thread for each."""
    shape = target.shape(layout.device)
    uses_smt = (given.bind or "").endswith("-smt")
    by_gpus = shape.gpus // layout.gpus if layout.gpus else shape.cpus
    for units in (shape.cpus,) if uses_smt else (shape.cores, shape.cpus):
        yield max(min(units // layout.threads, by_gpus), 1)


def _node_counts(program: Program, given: Current, layout: Layout, target: Target) -> Iterator[int]:
    """Where `current` gives no nodes: the fewest that hold the ranks, spread evenly."""
    if given.nodes:
        yield given.nodes
    elif program.nodes and not given.ranks:
        yield from program.nodes
    else:
        most = max(target.scheduler.pool(layout.device).nodes, 1)
        for per_node in _ranks_that_fit(given, layout, target):
            least = min(math.ceil(layout.ranks / per_node), most)
            even = (n for n in range(least, min(2 * least, most) + 1) if layout.ranks % n == 0)
            if not (nodes := next(even, None)):
                raise BadInput(
                    f"{counted(layout.ranks, 'rank')} cannot be spread evenly over {least} nodes "
                    "or a few more. Give `nodes`, and `ranks` that are a multiple of them"
                )
            yield nodes


def _listed_equal(wanted: Case, group: list[Case], target: Target) -> Case | None:
    """The listed case that runs in the same way, although its factors may be spelled otherwise."""

    def essentials(case: Case) -> tuple[object, ...]:
        return case.layout, case.alternatives, case.knobs, case.mpi or DEFAULT_MPI, case.policy

    alike = {case.bind: case for case in group if essentials(case) == essentials(wanted)}
    return next((alike[bind] for bind in _equal_binds(wanted, target) if bind in alike), None)


def _equal_binds(case: Case, target: Target) -> list[str | None]:
    """The values of `bind` that may stand for the case's own, the closest first."""
    layout = case.layout
    has_own_cores = layout.cpus_per_node <= target.shape(layout.device).cores
    is_bound = bool(case.mpi) and has_own_cores  # by default
    if case.bind is None:
        return [None, *["none"] * (not is_bound), "compact" if has_own_cores else "compact-smt"]
    # The default binding leaves threads to OpenMP, so it equals `compact` only for one thread.
    is_default = case.bind == "compact" and layout.threads == 1 if is_bound else case.bind == "none"
    return [case.bind, *[None] * is_default]
