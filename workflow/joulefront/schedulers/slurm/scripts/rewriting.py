"""Writes a script again with a new layout, in steps, and reads it again after each step.

A count that the script works out from its directives is thus changed only if it comes out wrong.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from joulefront.schedulers.batch_script import LaunchLine
from joulefront.schedulers.slurm.scripts.analysis import ScriptAnalysis, analyse
from joulefront.schedulers.slurm.scripts.change import NewLayout, ScriptChange
from joulefront.schedulers.slurm.scripts.counts import OPENMP, CountSite, count_sites
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand, passed_variables
from joulefront.schedulers.slurm.scripts.layouts import launch_options
from joulefront.schedulers.slurm.scripts.new_directives import directive_edits
from joulefront.schedulers.slurm.scripts.new_launch import (
    memory_clock_edits,
    option_edits,
    program_edits,
    variable_edits,
)
from joulefront.schedulers.slurm.scripts.resources import revisions
from joulefront.schedulers.slurm.scripts.source import TextEdit, TextSpan


@dataclass
class _Draft:
    """The script as it is so far. `launches` are the chosen one and those that go with it."""

    analysis: ScriptAnalysis
    launches: list[ScriptCommand]

    def edit(self, edits: Iterable[TextEdit]) -> None:
        edits = [each for each in dict.fromkeys(edits) if each.text or each.end > each.start]
        if not edits:
            return
        old = self.analysis
        new = analyse(old.source.with_edits(edits), old.submission)
        was, now = old.programs, new.programs
        if len(was) != len(now):
            cause = "with the new layout, the script would take another way to this launch"
            raise old.source.refusal(self.launches[0].call.start, cause)
        self.analysis, self.launches = new, [now[was.index(each)] for each in self.launches]


def _refuse_what_cannot_change(
    analysis: ScriptAnalysis, launch: ScriptCommand, described: LaunchLine, new: NewLayout
) -> None:
    source, start, layout = analysis.source, launch.call.start, new.layout
    if launch.launcher is None and layout.ranks > 1:
        raise source.refusal(start, f"this line has no launcher to start {layout.ranks} ranks")
    for count in described.counts:
        number = getattr(layout, count.quantity)
        if not count.can_vary and getattr(new.old, count.quantity) not in (number, None):
            raise source.refusal(start, f"`{count.text}` does not allow {number} {count.quantity}")
        if count.can_vary and number + count.offset < 1:
            raise source.refusal(start, f"`{count.text}` needs more {count.quantity} than {number}")
    lists_cpus = any(
        each.name in ("rankfile", "cpu-set", "cpu-list") or "_cpu:" in each.value.text
        for each in launch_options(launch)
    )
    if lists_cpus and not new.keeps_node and not new.binding:
        raise source.refusal(start, "its binding lists CPUs, which fit only the present layout")


def _companions(
    analysis: ScriptAnalysis, launch: ScriptCommand, new: NewLayout
) -> list[ScriptCommand]:
    """The other launches with the same layout. They fill the job, so they must follow it."""
    same = []
    for each in analysis.commands:
        if each is launch or not each.launcher or not each.program or new.is_same:
            continue
        own, old = analysis.layout(each), new.old
        if (own.ranks, own.cpus_per_rank) == (old.ranks, old.cpus_per_rank) and (
            each.is_work or (own.ranks or 1) > 1
        ):
            same.append(each)
    return same


def _wanted(
    draft: _Draft, original: list[list[CountSite]], new: NewLayout
) -> list[tuple[CountSite, int]]:
    """Each word that holds a count, with the number that it must have."""
    wanted, counts = [], new.counts()
    for launch, sites in zip(draft.launches, original, strict=True):
        for option in launch_options(launch):
            if option.name in counts:
                site = CountSite("ranks", option.value, option.shown, option.start)
                wanted.append((site, counts[option.name]))
        now = count_sites(launch, new.old, every=True)
        for site in sites:
            twin = next((each for each in now if each.key == site.key), None)
            if twin and site.can_vary:
                wanted.append((twin, getattr(new.layout, site.quantity) + site.offset))
    return wanted


def _count_edits(wanted: list[tuple[CountSite, int]], at_origin: bool) -> list[TextEdit]:
    """Change each count where it is used, or where it is written if it has one meaning there."""
    numbers: dict[TextSpan | None, set[int]] = {}
    for site, number in wanted:
        numbers.setdefault(site.value.literal_span(), set()).add(number)
    edits = []
    for site, number in wanted:
        span = site.value.literal_span()
        if site.value.number == number:
            continue
        if at_origin and span and len(numbers[span]) == 1:
            edits.append(TextEdit(*span, str(number)))
        elif not at_origin:
            edits += site.replaced(str(number))
    return edits


def _check(draft: _Draft, original: ScriptAnalysis, launch: ScriptCommand, new: NewLayout) -> None:
    analysis, layout = draft.analysis, new.layout
    got = analysis.layout(draft.launches[0])
    for name in ("nodes", "ranks", "threads"):
        if (number := getattr(got, name)) != getattr(layout, name):
            found = "a number that cannot be told" if number is None else number
            cause = (
                f"the script cannot be changed to {getattr(layout, name)} {name}: it gives {found}"
            )
            raise original.source.refusal(launch.call.start, cause)
    for old, each in zip(original.programs, analysis.programs, strict=True):
        if not each.launcher or each in draft.launches or new.is_same:
            continue
        nodes, ranks = (o.value.number if (o := each.get(n)) else 0 for n in ("nodes", "ntasks"))
        cpus = (ranks or 0) * (analysis.layout(each).cpus_per_rank or 1)
        if (nodes or 0) > layout.nodes or cpus > layout.ranks * new.cpus:
            raise original.source.refusal(
                old.call.start, f"this launch would not fit into {layout}"
            )


def rewrite(
    analysis: ScriptAnalysis, launch: ScriptCommand, described: LaunchLine, change: ScriptChange
) -> str:
    new = NewLayout(change, described.layout, launch.is_srun)
    _refuse_what_cannot_change(analysis, launch, described, new)
    draft = _Draft(analysis, [launch, *_companions(analysis, launch, new)])
    sites = [count_sites(each, analysis.layout(each)) for each in draft.launches]
    for each, own in zip(draft.launches[1:], sites[1:], strict=True):
        for site in own:
            if not site.can_vary and getattr(new.old, site.quantity) != getattr(
                new.layout, site.quantity
            ):
                cause = (
                    f"this launch would get the new layout too, which `{site.text}` does not allow"
                )
                raise analysis.source.refusal(each.call.start, cause)

    draft.edit(directive_edits(analysis, new))
    draft.edit(option_edits(draft.analysis, draft.launches[0], new))
    draft.edit(memory_clock_edits(draft.analysis, draft.launches[0]))
    if not new.is_same:
        source = draft.analysis.source
        draft.edit(
            edit
            for each in draft.launches
            for option, revised in revisions(launch_options(each), new.old, new, source)
            for edit in (option.removal(source) if revised is None else revised)
        )
        for at_origin in (True, False):
            draft.edit(_count_edits(_wanted(draft, sites, new), at_origin))

    threads, chosen = new.layout.threads, draft.launches[0]
    variables = {name: text for name, text in change.variables.items() if name != OPENMP}
    for option in new.options:
        variables |= {name: value.text for name, value in passed_variables(option).items()}
    is_implied = threads == new.old.threads and (new.is_same or new.cpus == threads)
    if chosen.variable(OPENMP) and not new.is_same:
        is_implied = any(not site.can_vary for site in sites[0] if site.quantity == "threads")
    if not is_implied:
        variables[OPENMP] = str(threads)
    source = draft.analysis.source
    draft.edit([*variable_edits(chosen, variables, source), *program_edits(chosen, new, source)])
    _check(draft, analysis, launch, new)
    return draft.analysis.source.raw


def side_effects(analysis: ScriptAnalysis, launch: ScriptCommand, rewritten: str) -> Iterator[str]:
    """Whether another use of a count means the count too, only the user can tell."""
    source = analysis.source
    new = analyse(replace(source, raw=rewritten), analysis.submission)
    if launch not in analysis.programs or len(new.programs) != len(analysis.programs):
        return
    now = new.programs[analysis.programs.index(launch)].call.state.variables
    own = launch.call.statement["Cmd"]
    for name, old in launch.call.state.variables.items():
        if not old.assignment or name not in now or now[name].value.text == old.value.text:
            continue
        use = re.compile(rf"\$\{{?{name}\b|\(\([^)\n]*\b{name}\b")
        lines = {
            source.line(found.start()): None
            for found in use.finditer(source.text, old.assignment.end)
            if not own.start <= found.start() < own.end
            and not source[source.line_span(found.start())].lstrip().startswith("#")
        }
        if lines:
            yield (
                f"{name} changes from {old.value.shown} to {now[name].value.shown}. Check its "
                f"other uses, on line {', '.join(map(str, lines))} of {source.name}."
            )
