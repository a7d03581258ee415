"""Finds where a program is told its number of threads or ranks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from joulefront.schedulers.batch_script import Quantity, StatedCount, StatedLayout
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand
from joulefront.schedulers.slurm.scripts.layouts import launch_options
from joulefront.schedulers.slurm.scripts.options import last
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit, TextSpan
from joulefront.schedulers.slurm.scripts.words import ShellWord, computed, joined

OPENMP = "OMP_NUM_THREADS"
JOB_QUANTITIES: dict[str, Quantity] = {
    "SLURM_CPUS_PER_TASK": "threads",
    "SLURM_CPUS_ON_NODE": "threads",
    "SLURM_JOB_CPUS_PER_NODE": "threads",
    "SLURM_NTASKS": "ranks",
    "SLURM_NPROCS": "ranks",
    "SLURM_NTASKS_PER_NODE": "ranks",
    "SLURM_TASKS_PER_NODE": "ranks",
    "SLURM_NNODES": "nodes",
    "SLURM_JOB_NUM_NODES": "nodes",
}
# The patterns apply to a command's words, each with a space in front.
_VALUE = r"([0-9]+|\0)(?= |$)"
_THREADS = rf" (?:-ntomp |{OPENMP}=|-(?:pk|package) omp |-(?:k|kokkos) on (?:g \S+ )?t |"
_THREADS += rf"--?(?:n|num[-_]?|omp[-_])?threads[ =]){_VALUE}"
_TOTAL_THREADS = rf" mdrun(?: \S+)*? -nt {_VALUE}"
_WORKERS = rf" (?:\+\+?ppn ?|\+p ?){_VALUE}"  # Charm++ may leave a CPU for communication
_MAYBE_THREADS = (
    rf" (?:-[tTjpc@] ?|-n[tp]? |--(?:n?cpus?|n?cores|n?procs?|jobs|workers)[ =]){_VALUE}"
)
_PINNED = r" \+(?:pemap|commap) \S+| taskset \S+| numactl(?: -\S+)* (?:-C|--physcpubind)\S*"
_TIED: dict[str, Quantity] = {
    r" -parallel(?= |$)": "ranks",  # OpenFOAM's mesh is split for one number of ranks
    r" -(?:dd \d+ \d+ \d+|npme [1-9]\d*|multidir|partition \S+)": "ranks",
    r" -(?:nk|npools?|ni|nimage|nb|nband|nd|ndiag) (?:[2-9]|\d\d+)": "ranks",
    rf" -(?:gputasks|gpu_id) \d\d+|{_PINNED}": "ranks",
    rf" -ntomp_pme \S+|{_PINNED}": "threads",
}


@dataclass(frozen=True)
class CountSite:
    """A word that holds a count."""

    quantity: Quantity
    value: ShellWord
    text: str
    position: int
    can_vary: bool = True
    offset: int = 0
    assignment: TextSpan | None = None  # of a variable's value, if the word is one
    key: str | int = ""  # the variable's name, or the word's place among the program's

    @property
    def follows_job(self) -> bool:
        """Whether the script works it out from the job's own number of this quantity."""
        exact = {"SLURM_CPUS_PER_TASK", "SLURM_NTASKS", "SLURM_NPROCS"}
        used = {use.name for use in self.value.uses}
        return bool(used) and all(n in exact and JOB_QUANTITIES[n] == self.quantity for n in used)

    def stated(self, source: ScriptText) -> StatedCount:
        line = source.line(self.position)
        return StatedCount(self.quantity, self.text, line, self.can_vary, self.offset)

    def replaced(self, text: str) -> list[TextEdit]:
        return [TextEdit(*self.assignment, text)] if self.assignment else self.value.replaced(text)


def _line(command: ScriptCommand) -> ShellWord:
    return joined(each for word in command.program for each in (computed(" "), word))


def stated_threads(command: ScriptCommand) -> ShellWord | None:
    """The number of threads that the program is told to start, if it is told."""
    line = _line(command)
    patterns = [_THREADS] + [_TOTAL_THREADS] * (" -ntmpi" not in line.text)
    for found in (re.search(pattern, line.text) for pattern in patterns):
        if found and found[1] != "0":
            return line.part(*found.span(1))
    if value := command.variable(OPENMP):
        return value.part(0, len(value.text.split(",")[0]))
    found = re.search(_WORKERS, line.text) if command.launcher is None else None
    return line.part(*found.span(1)) if found else None


def _in_variables(command: ScriptCommand, layout: StatedLayout, every: bool) -> Iterator[CountSite]:
    variables = command.call.state.variables
    for name in dict.fromkeys([*variables, *command.assignments]):
        value = command.variable(name) if re.fullmatch(r"\w+_NUM_THREADS", name) else None
        if not value or not (every or name == OPENMP or 1 != value.number == layout.threads):
            continue
        at = None if name in command.assignments else variables[name].assignment
        text = f"{name}={command.call.state.source[at] if at else value.shown}"
        position = at.start if at else command.call.start
        yield CountSite("threads", value, text, position, "," not in value.text, 0, at, name)


def _in_arguments(command: ScriptCommand, layout: StatedLayout) -> Iterator[CountSite]:
    line, start, threads = _line(command), command.call.start, layout.threads
    seen: set[int] = set()

    def site(
        quantity: Quantity, found: re.Match[str], can_vary: bool, offset: int = 0
    ) -> CountSite:
        value = line.part(*found.span(found.lastindex or 0))
        seen.update(range(*found.span(found.lastindex or 0)))
        text = re.sub(r"^ mdrun.* (?=-nt )", "", line.part(*found.span()).shown).strip()
        place = line.text.count(" ", 0, found.start(found.lastindex or 0))
        return CountSite(quantity, value, text, start, can_vary, offset, key=place)

    for pattern in (_THREADS, _TOTAL_THREADS, _WORKERS):
        for found in re.finditer(pattern, line.text):
            number = line.part(*found.span(1)).number
            offset = number - threads if number and threads else 0
            if found[1] != "0":
                yield site("threads", found, offset in (0, -(pattern is _WORKERS)), offset)
            if re.match(r" \+p ?[\d\0]", found[0]) and command.launcher:  # it counts all ranks
                yield site("ranks", found, False)
    for pattern, quantity in _TIED.items():
        yield from (site(quantity, found, False) for found in re.finditer(pattern, line.text))

    # An argument that comes from the same variable as a count goes with that count.
    ranks, cpus = (last(launch_options(command), name) for name in ("ntasks", "cpus-per-task"))
    sources: dict[Quantity, ShellWord | None] = {
        "ranks": ranks.value if ranks else None,
        "threads": command.variable(OPENMP) or (cpus.value if cpus else None),
    }
    for found in re.finditer(r" (?:--?[\w-]+=|-[A-Za-z](?=[\d\0]+(?: |$)))?(\S+)", line.text):
        value = line.part(*found.span(1))
        is_output = re.search(r" --?(o|l|g|log|out|output)[ =]$", line.text[: found.start(1)])
        if found.start(1) in seen or is_output:
            continue
        tied = [JOB_QUANTITIES[use.name] for use in value.uses if use.name in JOB_QUANTITIES]
        own = {origin for each in value.characters for origin in each.trail}
        shared = [
            quantity
            for quantity, word in sources.items()
            if word
            and any(o in own and o.size <= len(word.text) for c in word.characters for o in c.trail)
        ]
        tied = shared or tied
        for quantity in sorted(set(tied)):
            meant = quantity if command.launcher else "threads"
            is_count = len(set(tied)) == 1 and value.number == getattr(layout, meant)
            trail = [each.trail[-1].span for each in value.characters if each.trail]
            written = command.call.state.source[trail[0]] if trail else value.shown
            yield replace(site(meant, found, is_count), text=written)
    for found in re.finditer(_MAYBE_THREADS, line.text):
        if found.start(1) not in seen and found[1] != "1" and found[1] == str(threads):
            yield site("threads", found, False)


def count_sites(
    command: ScriptCommand, layout: StatedLayout, every: bool = False
) -> list[CountSite]:
    """With `every`, a variable such as MKL_NUM_THREADS is listed even if it is not the threads."""
    return [*_in_variables(command, layout, every), *_in_arguments(command, layout)]


def template_edits(command: ScriptCommand, layout: StatedLayout) -> list[TextEdit]:
    """The edits that put {threads}, {ranks} and {nodes} where the script states them."""
    sites = count_sites(command, layout)
    fixed = {site.quantity for site in sites if not site.can_vary}
    by_option: dict[str, Quantity] = {"ntasks": "ranks", "nodes": "nodes"}
    sites += [
        CountSite(by_option[option.name], option.value, "", 0)
        for option in command.options
        if option.name in by_option and option.value.literal_span()
    ]
    meanings: dict[TextSpan | None, set[tuple[str, int]]] = {}
    for site in sites:
        meanings.setdefault(site.value.literal_span(), set()).add((site.quantity, site.offset))
    edits = []
    for site in sites:
        is_same = site.value.number == getattr(layout, site.quantity)
        is_openmp = site.text.startswith(OPENMP)
        is_copy = not is_openmp or (is_same and site.value.number is not None)
        if site.quantity in fixed or (site.follows_job and is_copy and _is_cpus(site, layout)):
            continue
        text = f"{{{site.quantity}}}"
        text = f"$(({text} - {-site.offset}))" if site.offset else text
        span = site.value.literal_span()
        if span and len(meanings[span]) == 1:
            edits.append(TextEdit(*span, text))
        else:
            edits += site.replaced(text)
    return edits


def _is_cpus(site: CountSite, layout: StatedLayout) -> bool:
    """Whether a count from the job's CPUs is right when each thread has one of them."""
    return site.quantity != "threads" or layout.cpus_per_rank == layout.threads
