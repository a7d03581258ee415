"""How a case is started on the nodes that a scheduler offers."""

import math
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from joulefront import schedulers
from joulefront.cases.case import Allocation, Case
from joulefront.config.hiding import named_in_script
from joulefront.config.programs import Paste, Program, whole_words
from joulefront.errors import BadInput
from joulefront.launch.command import Command
from joulefront.machine import shell
from joulefront.machine.binding import DEFAULT, Binding
from joulefront.machine.launchers import Mpi, Request
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.machine.topology import Core
from joulefront.schedulers.base import Scheduler, Shape, WallTime
from joulefront.units import counted

_CARDS = "CUDA_VISIBLE_DEVICES"


def _short_name(launcher: str) -> str:
    """Its name alone, if PATH finds it. Our own environment may not be on the user's PATH."""
    path = Path(launcher)
    is_found = shutil.which(path.name) == launcher and path.parent != Path(sys.executable).parent
    return path.name if is_found else launcher


def _own_gpus(case: Case, present: int, mpi: Mpi) -> list[str]:
    """A wrapper that shows each rank only its own GPUs. Built-in benchmarks choose theirs."""
    each, ranks = case.layout.gpus, case.layout.ranks_per_node
    if not each or ranks == 1 or case.builtin or _CARDS in case.env:
        return []
    first = ",".join(map(str, range(min(each * ranks, present))))
    own = ",".join(f"${{{n + 1}}}" for n in range(each))
    choose = f"shift $(({mpi.local_rank} % ($# / {each}) * {each})); export {_CARDS}={own}"
    return [
        "sh",
        "-c",
        f'own() {{ {choose}; }}; IFS=,; own ${{{_CARDS}:-{first}}}; exec "$@"',
        "gpus",
    ]


class Target:
    def __init__(self, scheduler: Scheduler, seen: Mapping[str, list[Core]]) -> None:
        """`seen` holds the cores that earlier jobs have found, by place."""
        self.scheduler, self._seen = scheduler, seen
        self.launcher_of = cache(scheduler.site.launcher_of)
        self._pool, self._cores = cache(scheduler.pool), cache(scheduler.cores)
        self._knob_status = cache(scheduler.knob_status)

    def shape(self, device: str) -> Shape:
        return self._pool(device).shape

    def longest_run_s(self, device: str) -> float:
        return self._pool(device).longest_run_s or math.inf

    def cores(self, device: str) -> list[Core]:
        """The cores that a launch may use on one node. On a cluster, the last job knows best."""
        if not self.scheduler.is_local and (seen := self._seen.get(self.scheduler.place(device))):
            return seen[: self.shape(device).cores]
        return self._cores(device)

    def place(self, allocation: Allocation) -> str:
        return self.scheduler.place(allocation.device)

    def obstacle(self, layout: Layout, oversubscribe: bool) -> str | None:
        """Why the layout cannot run here."""
        pool = self._pool(layout.device)
        title, shape, most = pool.title, pool.shape, pool.nodes
        gpus = layout.ranks_per_node * layout.gpus
        if layout.gpus and shape.gpus < (layout.gpus if oversubscribe else gpus):
            return f"{layout} needs {counted(gpus, 'GPU')} a node, and {title} has {shape.gpus}"
        if layout.nodes > most:
            return f"{layout.nodes} nodes are asked for, and {title} has {most}"
        if layout.cpus_per_node > shape.cpus and not oversubscribe:
            return (
                f"{layout} needs {layout.cpus_per_node} CPUs a node, and {title} has {shape.cpus} "
                "(`oversubscribe: true` allows it)"
            )
        return None

    def require(self, knob: str) -> None:
        """Raise if the hardware is known to lack the knob."""
        if (status := self._knob_status(knob)) and status.state == "absent":
            raise BadInput(f"{self._pool('cpu').title} has no such control: {status.reason}")

    def refusal(self, knob: str) -> str | None:
        """Why the knob may not be turned, where that is known beforehand."""
        if (status := self._knob_status(knob)) and status.state == "denied":
            return f"it is not permitted ({status.reason}); `joulefront doctor` shows the cure"
        return None

    def _binding(self, case: Case, mpi: Mpi | None) -> Binding | None:
        """Where a case names none, a known launcher binds the ranks if the cores suffice."""
        layout = case.layout
        fits = layout.cpus_per_node <= self.shape(layout.device).cores
        by_default = fits and mpi and mpi.family != Mpi.family and self.scheduler.launchers_may_bind
        style = case.bind or (DEFAULT if by_default else "none")
        return None if style == "none" else Binding(style, layout, self.cores(layout.device))

    def _launcher(self, case: Case) -> list[str]:
        return self.launcher_of(case.mpi) if case.mpi else [*self.scheduler.serial_launcher]

    def command(self, case: Case) -> Command:
        command = self._command(case)
        if (case.before or case.after) and not case.is_building:
            command = replace(command, before=case.before, after=case.after)
        return command.revealed()

    def _command(self, case: Case, to_paste: bool = False) -> Command:
        """The command with markers in place of its secrets."""
        if case.is_building:
            case = self._as_build(case)
        layout, launcher = case.layout, self._launcher(case)
        mpi = identify(launcher[0]) if launcher else None
        binding = self._binding(case, mpi)
        openmp = binding.variables() if binding else {"OMP_PROC_BIND": "false"} if case.bind else {}
        variables = {"OMP_NUM_THREADS": str(layout.threads), **openmp, **case.env}
        if not mpi:
            pinned = binding.wrapper(Mpi.local_rank) if binding else []
            return Command(case.argv, variables, layout, pinned, knobs=case.knobs, binding=binding)
        shape = self.shape(layout.device)
        clocks = {name: mhz for name, mhz in case.knobs.items() if name in mpi.clocks}
        request = Request(layout, False, layout.cpus_per_node > shape.cpus, [*variables], clocks)
        if clocks:
            request = replace(request, governor=self.scheduler.governor)
        # In a job, any launcher but the scheduler's own must be told how many ranks a node takes.
        if to_paste and (self.scheduler.is_local or mpi.is_step):
            request = replace(request, is_brief=True)
            if mpi.is_step or not self._preparations(case):  # which might change PATH
                launcher = [_short_name(launcher[0]), *launcher[1:]]
        if binding and self.scheduler.launchers_may_bind and mpi.can_bind(binding):
            arguments = mpi.arguments(replace(request, bind=binding))
        else:
            arguments = mpi.arguments(request) + (
                binding.wrapper(mpi.local_rank) if binding else []
            )
        return Command(
            [*_own_gpus(case, shape.gpus, mpi), *case.argv],
            variables,
            layout,
            [*launcher, *arguments],
            is_step=mpi.is_step,
            is_mpi=bool(case.mpi),
            bind=bool(binding),
            knobs={name: value for name, value in case.knobs.items() if name not in clocks},
            clocks=clocks,
            policy=case.policy,
            binding=binding if case.bind else None,
        )

    def _as_build(self, case: Case) -> Case:
        """The case that runs the build. On several nodes, only the first task builds."""
        assert case.build
        nodes, script = case.layout.nodes, case.build.script
        if nodes > 1:
            script = f'test "{self.scheduler.task_number}" = 0 || exit 0\n{script}'
        layout = Layout(nodes, nodes, self.shape(case.layout.device).cores, case.layout.gpus)
        return Case(case.program, case.settings, layout, tuple(shell.argv(script)), bind="none")

    def to_paste(self, case: Case, wall: WallTime | None) -> str:
        """The shell lines that make the real run in the way that the case was measured."""
        paste = case.settings.paste if isinstance(case.settings, Program) else Paste()
        if paste.script:  # what surrounds its launch, such as saving the results, is unknown here
            return f"# `joulefront tune` writes this layout into a copy of {paste.script!r}"
        wall = WallTime.of_projection(paste.time) if paste.time else wall
        command = self._command(case, to_paste=True)
        script = self.scheduler.script(command, self._preparations(case), wall)
        for short, full in paste.replace.items():
            script = full.join(re.split(whole_words(short), script))
        return f"{script}\n{named_in_script(case.after).rstrip()}" if case.after else script

    def _preparations(self, case: Case) -> list[str]:
        modules = self.scheduler.site.modules
        lines = [shlex.join(["module", "load", *modules])] if modules else []
        if build := case.build:
            if str(build.folder) in build.script:
                lines.append(shlex.join(["mkdir", "-p", str(build.folder)]))
            script = named_in_script(build.script)
            is_plain = not re.search(r"[\n;&]", script)  # else it may change the user's shell
            lines.append(script if is_plain else shell.to_paste(script))
        if case.before:
            known = schedulers.layout_variables(case.layout).items()
            texts = " ".join([case.before, case.after, *case.argv])
            lines += [f"export {name}={value}" for name, value in known if name in texts]
            if "OMP_NUM_THREADS" in case.before:
                lines.append(f"export OMP_NUM_THREADS={case.layout.threads}")
            lines += ["set -a", named_in_script(case.before).rstrip()]
        return lines
